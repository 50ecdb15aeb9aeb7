/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The short walk for the common sample: one in a process with a valid view, which runs no script
 * and whose every frame has a QUICK word. Its frames go straight into a lane.
 *
 * Between two samples the workload evicts all that the walk uses, its code included, so the cost is
 * the number of cache lines touched, one after another. This tracks three registers and prepares no
 * report. Most callers were in the last few samples too, and their rules are kept in one small
 * block. At anything unusual it gives up, and the sample starts again on the full path.
 */
#pragma once

#include "bpf/express_native.h"
#include "bpf/native/process.h"
#include "bpf/native/tracking.h"
#include "bpf/native/unwind.h"
#include "bpf/shared/express.h"

#ifdef TARGET_x86_64
/* Puts the window over a stack address. Returns 0 on success. */
WALK_INLINE int express_refill(struct scratch *scratch, u64 address)
{
	/* The top of the main stack is all but sure to be there, and the walk needs it. */
	u64 start = window_start_for(address), size = scratch->stack_top + sizeof(u64) - start;

	if (address >= scratch->stack_top || size > STACK_PAGE)
		size = window_size_from(scratch, start, address);
	return window_copy(scratch, start, size) ||
	       address - scratch->window_start >= scratch->window_size;
}

/* The frame pointer's slot can lie on the page before the return address's. */
WALK_INLINE bool express_load_fp(struct express_lane *lane, const struct scratch *scratch, u64 slot)
{
	if (slot - scratch->window_start >= scratch->window_size)
		return !bpf_probe_read_user(&lane->fp, sizeof(lane->fp), (const void *)slot);
	lane->fp = window_word(scratch, slot - scratch->window_start);
	return true;
}

/* The two places for a call, the newer first. With only one, calls of one stack would clash. */
WALK_INLINE struct recent_call *recent_pair(struct scratch *scratch, u64 address)
{
	struct recent_call *pair = scratch->recent[(address ^ address >> 7) % RECENT_SETS];

	OPAQUE(pair);
	return pair;
}

/* The QUICK word, or 0. */
WALK_INLINE u64 recent_find(struct scratch *scratch, u64 address)
{
	const struct recent_call *pair = recent_pair(scratch, address);

	if (pair[0].address == address && pair[0].view_id == scratch->view.id)
		return pair[0].quick;
	if (pair[1].address == address && pair[1].view_id == scratch->view.id)
		return pair[1].quick;
	return 0;
}

WALK_INLINE void recent_add(struct scratch *scratch, u64 address, u32 quick)
{
	struct recent_call *pair = recent_pair(scratch, address);

	pair[1] = pair[0];
	pair[0] = (struct recent_call){ address, scratch->view.id, quick };
}

/* Asks for all the lines at once, so that their misses overlap. BPF has no prefetch. */
WALK_INLINE void express_warm(const struct scratch *scratch, u64 leaf)
{
	const struct cached_rule *set = scratch->cache[cache_set_number(leaf)];

	OPAQUE(set);
	(void)*(const volatile u32 *)&set->quick;
#pragma unroll
	for (int i = 0; i < RECENT_SETS; i += CACHE_LINE / sizeof(*scratch->recent))
		(void)*(const volatile u32 *)&scratch->recent[i]->quick;
}

/* One frame, whatever it takes. */
WALK_INLINE int express_step(walk_ref ref, struct express_lane *lane, struct scratch *scratch)
{
	u64 address = lane->address, next = lane->next++;
	bool is_leaf = !scratch->window_size; /* which seldom comes again */
	u64 quick = is_leaf ? 0 : recent_find(scratch, address);

	if (!quick) {
		quick = cache_find(scratch, scratch->view.id, address) ?: quick_learn(ref, address);
		if (!is_leaf)
			recent_add(scratch, address, quick);
	}
	OPAQUE(next);
	if (!quick || next >= ARRAY_SIZE(lane->words))
		return QUICK_DECLINED;
	lane->words[next] = address;
	if (quick & QUICK_ROOT)
		return WALK_WHOLE;
	if ((quick & QUICK_GUESSED) && !lane->guessed)
		lane->guessed = lane->next;

	u64 cfa = quick_cfa(quick, lane->sp, lane->fp);
	u64 pc_slot = cfa - quick_pc_below(quick), fp_below = quick_fp_below(quick);

	if (cfa <= lane->sp || (pc_slot - scratch->window_start >= scratch->window_size &&
				express_refill(scratch, pc_slot)))
		return QUICK_DECLINED;
	lane->sp = cfa;
	lane->address = window_word(scratch, pc_slot - scratch->window_start) - 1;
	return !fp_below || express_load_fp(lane, scratch, cfa - fp_below) ? WALK_MORE :
									     QUICK_DECLINED;
}

#define EXPRESS_RUN 16
#define EXPRESS_ROUNDS 128 /* of a step and a run */

/* Goes on while the calls are recent, need no guess, and have their frames in the window. */
WALK_INLINE int express_run(struct express_lane *lane, struct scratch *scratch)
{
	u64 address = lane->address, sp = lane->sp, fp = lane->fp, next = lane->next, done;

	OPAQUE(next);
	if (next > ARRAY_SIZE(lane->words) - EXPRESS_RUN)
		return QUICK_DECLINED;

	u64 *frames = lane->words + next;

#pragma nounroll
	for (done = 0; done < EXPRESS_RUN; done++) {
		u64 quick = recent_find(scratch, address);

		if (!quick)
			break;
		frames[done] = address;
		if (quick & (QUICK_ROOT | QUICK_GUESSED)) {
			if (quick & QUICK_GUESSED)
				break;
			lane->sp = sp;
			lane->next += done + 1;
			return WALK_WHOLE;
		}

		u64 cfa = quick_cfa(quick, sp, fp), at = cfa - scratch->window_start;
		u64 pc_at = at - quick_pc_below(quick), fp_below = quick_fp_below(quick);

		if (cfa <= sp || pc_at >= scratch->window_size)
			break;
		if (fp_below) {
			if (at - fp_below >= scratch->window_size)
				break;
			fp = window_word(scratch, at - fp_below);
		}
		sp = cfa;
		address = window_word(scratch, pc_at) - 1;
	}
	lane->address = address;
	lane->sp = sp;
	lane->fp = fp;
	lane->next += done;
	return WALK_MORE;
}

WALK_STAGE int express_steps(walk_ref ref);
WALK_STAGE int express_steps(walk_ref ref)
{
	struct express_lane *lane = array_at(&express_lanes, ref);
	struct scratch *scratch = scratch_of(ref);

	if (!lane || !scratch || lane->next + 1 + EXPRESS_RUN > lane->limit)
		return QUICK_DECLINED;

	int result = express_step(ref, lane, scratch);

	return result == WALK_MORE ? express_run(lane, scratch) : result;
}

/* The head of the next sample. */
WALK_INLINE struct express_sample *express_head(struct express_lane *lane)
{
	u64 first = lane->head;

	OPAQUE(first);
	return (void *)&lane->words[first & (EXPRESS_WORDS - 1)];
}

/* From the lane's registers, makes the next sample's head and frames. Returns whether it has. */
WALK_STAGE int express_walk(walk_ref ref);
WALK_STAGE int express_walk(walk_ref ref)
{
	struct express_lane *lane = array_at(&express_lanes, ref);
	struct scratch *scratch = scratch_of(ref);
	struct task_facts facts;

	if (!lane || !scratch)
		return false;
	express_warm(scratch, lane->address);
	read_task_facts(&facts);
	if (!facts.mm || !process_find_view(scratch, &facts, &lane->next) ||
	    (has_runtime(scratch) && !native_begin(scratch, &facts)))
		return false;
	scratch->stack_top = facts.stack_top;
	scratch->window_size = 0;
	view_enter(scratch);

	struct express_sample *sample = express_head(lane);
	u64 first = (lane->head & (EXPRESS_WORDS - 1)) + EXPRESS_HEAD_WORDS;

	sample->pid = facts.tgid;
	sample->tid = facts.tid;
	if (namespace_level) {
		sample->pid = visible_pid(current_task());
		sample->tid = visible_tid(current_task());
	}
	sample->view_id = scratch->view.id;
	lane->next = first;
	lane->guessed = 0;
	lane->limit = first + EXPRESS_MAX_FRAMES;
	if (REPEAT(express_steps(ref), EXPRESS_ROUNDS) != WALK_WHOLE ||
	    (has_runtime(scratch) && !native_confirm(ref, lane, scratch, &facts, first)))
		return false;
	sample->depth = lane->next - first;
	sample->kernel_words = 0;
	sample->guessed = lane->guessed ? lane->guessed - first : 0;
	return true;
}
#endif
