/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Delivering samples, switches and wake-ups through the express lanes. */
#pragma once

#include "bpf/express_walk.h"
#include "bpf/native/registers.h"

#ifdef TARGET_x86_64
WALK_INLINE struct express_lane *express_lane_with_room(walk_ref ref)
{
	struct express_lane *lane = array_at(&express_lanes, ref);

	if (!settings.express || !lane ||
	    lane->head - lane->tail > EXPRESS_WORDS - EXPRESS_SAMPLE_WORDS_MAX)
		return NULL;
	return lane;
}

/* Returns whether a walk can start from those registers. */
WALK_INLINE bool express_start(struct express_lane *lane, const struct arch_context_regs *regs)
{
	return arch_start_express(regs, &lane->address, &lane->sp, &lane->fp);
}

/* Completes the next sample's head, and hands the sample over. */
WALK_INLINE void express_publish(struct express_lane *lane, u64 event, u64 period, u64 time)
{
	struct express_sample *sample = express_head(lane);
	u64 words = EXPRESS_HEAD_WORDS + sample->depth + sample->kernel_words;
	u64 used = lane->head - lane->tail, nothing = 0;

	sample->event = event;
	sample->period = period;
	sample->time = time;
	barrier();
	*(volatile u64 *)&lane->head += words;
	if (used < EXPRESS_WORDS / 2 && used + words >= EXPRESS_WORDS / 2)
		bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
}

/* Walks, and puts the scratch space's kernel frames behind the user's. Returns whether it has. */
WALK_INLINE bool express_fill(struct express_lane *lane, walk_ref ref,
			      const struct scratch *scratch, u64 kernel_ip, u64 kernel_depth)
{
	if (!express_walk(ref))
		return false;
	if (!kernel_depth)
		return true;

	u64 next = lane->next;

	OPAQUE(next);
	OPAQUE(kernel_depth);
	if (next > ARRAY_SIZE(lane->words) - EXPRESS_KERNEL_WORDS_MAX ||
	    kernel_depth > KERNEL_MAX_FRAMES)
		return false;
	lane->words[next] = kernel_ip;
	bpf_probe_read_kernel(lane->words + next + 1, kernel_depth * sizeof(u64), scratch->frames);
	express_head(lane)->kernel_words = 1 + kernel_depth;
	return true;
}

/*
 * Returns whether the sample has been delivered. Of one in the kernel, the scratch space has the
 * user registers and `kernel_depth` frames. Without any it may be a guest's, and is declined.
 */
WALK_INLINE bool express_sample(const struct bpf_perf_event_data *ctx, walk_ref ref,
				const struct scratch *scratch, u64 event, u64 kernel_depth)
{
	struct express_lane *lane = express_lane_with_room(ref);

	if (!lane ||
	    !(express_start(lane, &ctx->regs) ||
	      (kernel_depth && express_start(lane, &scratch->regs))) ||
	    !express_fill(lane, ref, scratch, arch_pc(&ctx->regs), kernel_depth))
		return false;
	express_publish(lane, event, ctx->sample_period, bpf_ktime_get_ns());
	return true;
}

/* The same for a thread that leaves its CPU. The report has its wait and its kernel frames. */
WALK_INLINE bool express_switch(walk_ref ref, const struct scratch *scratch, u64 now)
{
	struct express_lane *lane = express_lane_with_room(ref);

	if (!lane || !express_start(lane, &scratch->regs) ||
	    !express_fill(lane, ref, scratch, scratch->frames[0], scratch->report.kernel_depth))
		return false;
	express_publish(lane, REPORT_SWITCH, scratch->report.period, now);
	return true;
}

/* The same for a report without frames. `value` is in the place of its period. */
WALK_INLINE bool express_note(walk_ref ref, u64 event, u64 value, u64 now)
{
	struct express_lane *lane = express_lane_with_room(ref);

	if (!lane)
		return false;
	*express_head(lane) = (struct express_sample){};
	express_publish(lane, event, value, now);
	return true;
}
#else
/* Publishing a sample relies on stores being seen in order, and BPF has no barrier for that. */
#define express_sample(ctx, ref, scratch, event, kernel_depth) false
#define express_switch(ref, scratch, now) false
#define express_note(ref, event, value, now) ((void)(now), false)
#endif
