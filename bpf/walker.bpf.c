// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs: one for each kind of event, the replay, and hooks that keep state fresh. */
#define WALK_IMPLEMENTATION
#if defined(TARGET_x86_64)
#include "bpf/kernel/x86_64.h"
#elif defined(TARGET_aarch64)
#include "bpf/kernel/arm64.h"
#else
#error "perfwalk does not support this architecture"
#endif

#include "bpf/commands.h"
#include "bpf/express.h"
#include "bpf/report.h"
#include "bpf/sleepers.h"
#include "bpf/switches.h"
#include "bpf/wakes.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Off until the recorder is ready. A disabled event would not report mappings meanwhile. */
bool sampling = false;

/* For on_any_switch(), what enabling an event and its enable_on_exec would do. */
bool follows_switches = false;
bool awaits_exec = false;

/* An inherited event counts as the one that the recorder opened. */
WALK_INLINE u64 event_id(const struct bpf_perf_event_data_kern *data)
{
	const struct perf_event *event = BPF_CORE_READ(data, event);

	event = BPF_CORE_READ(event, parent) ?: event;
	return BPF_CORE_READ(event, id);
}

/* Returning 0 keeps the kernel from writing a sample of its own. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	if (!sampling)
		return 0;

	walk_ref ref = scratch_number(CONTEXT_SAMPLED);
	u64 event = settings.several_events ? event_id((void *)ctx) : 0;
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	bool in_user = arch_in_user(&ctx->regs);
	bool has_regs = in_user && settings.user_frames && !settings.precise_events;
	int start = WALK_MORE;
	u64 kernel_depth = 0;

	if (__builtin_expect(!has_regs, false)) {
		start = capture_registers(scratch, &ctx->regs);
		if (!in_user && settings.kernel_frames)
			kernel_depth = frames_stored(bpf_get_stack(
				ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));
	}
	if (__builtin_expect(start == WALK_MORE &&
				     express_sample(ctx, ref, scratch, event, kernel_depth),
			     true))
		return 0;
	report_begin(ctx, ref, event, ctx->sample_period);
	scratch->report.kernel_depth = kernel_depth;
	if (has_regs)
		arch_copy_regs(&scratch->regs, &ctx->regs);
	report_end(ctx, ref, scratch, &ctx->regs, start);
	return 0;
}

/* The context switches of --off-cpu, as an event of the recorded threads. */
SEC("perf_event")
int on_switch(struct bpf_perf_event_data *ctx)
{
	report_leaving(ctx, scratch_number(CONTEXT_SAMPLED), bpf_ktime_get_ns(), false, 0);
	return 0;
}

/* The same at a fraction of the cost, for every task on the machine. */
SEC("tp_btf/sched_switch")
int on_any_switch(u64 *ctx)
{
	if (follows_switches && !awaits_exec)
		report_switch(ctx, scratch_number(CONTEXT_TRACED));
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(u64 *ctx)
{
	if (sampling)
		report_waking(ctx, false);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waker(u64 *ctx)
{
	if (sampling)
		report_waking(ctx, true);
	return 0;
}

/*
 * The kernel writes the sample itself, with its payload and kernel frames, just behind our report.
 * Returning 0 here would hide the hit from every perf session on the machine.
 */
WALK_INLINE int on_traced(void *ctx)
{
	if (sampling && tracking_has_current()) {
		walk_ref ref = scratch_number(CONTEXT_TRACED);
		struct scratch *scratch = report_begin(ctx, ref, REPORT_TRACED, 0);

		if (scratch)
			report_end(ctx, ref, scratch, NULL, capture_registers(scratch, NULL));
	}
	return 1;
}

SEC("tracepoint")
int on_tracepoint(void *ctx)
{
	return on_traced(ctx);
}

SEC("uprobe")
int on_uprobe(void *ctx)
{
	return on_traced(ctx);
}

SEC("raw_tp/vm_unmapped_area")
int on_free_search(void *ctx __attribute__((unused)))
{
	process_observe();
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	tracking_fork((const struct task_struct *)ctx->args[1]);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *ctx)
{
	struct command_report *report = tracking_has_current() ? array_at(&commands, 0) : NULL;
	u64 size = report ? command_read(report) : 0;

	if (report) /* the current task is recorded */
		awaits_exec = false;
	if (size)
		output_at_most(ctx, report, size, sizeof(*report), false);
	return 0;
}

SEC("iter.s/task")
int find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct scratch *scratch = scratch_of(recorder_scratch_number());
	struct sleeper found = {};

	if (task && scratch && sleeper_park(task, &found, scratch->frames)) {
		u64 depth = found.kernel_depth;

		OPAQUE(depth);
		bpf_seq_write(ctx->meta->seq, &found, sizeof(found));
		bpf_seq_write(ctx->meta->seq, scratch->frames,
			      (depth & KERNEL_MAX_FRAMES) * sizeof(u64));
	}
	return 0;
}

/* The rest are attached to nothing. The recorder runs them with BPF_PROG_RUN. */

SEC("raw_tp")
int replay(const struct replay_request *request)
{
	walk_ref ref = recorder_scratch_number();
	struct scratch *scratch = scratch_of(ref);
	struct replay_result *result = array_at(&replayed, 0);
	const struct parked_page *page = pool_page(request->parked);

	if (!scratch || !result || !page)
		return -1;
	scratch->parked = request->parked;
	scratch->view = (struct view_ref){ request->view_id, request->view_location,
					   request->view_count, request->view_runtimes };
	scratch->regs = page->regs;
	bridges_unpark(scratch, page);

	int end = unwind(ref);

	if (end != WALK_WANTS_TABLE || request->final) {
		end = walk_settle(&scratch->walk, end);
		park_release(ref, scratch, scratch->parked);
	}

	u64 depth = scratch->walk.depth;

	OPAQUE(depth);
	if (depth > WALK_MAX_FRAMES)
		return -1;
	result->wanted = scratch->walk.wanted;
	result->guessed_at = scratch->report.guessed_at;
	result->end = end;
	result->depth = depth;
	bpf_probe_read_kernel(result->positions, depth * sizeof(u32), scratch->positions);
	return bpf_probe_read_kernel(result->frames, depth * sizeof(u64), scratch->frames);
}

SEC("raw_tp")
int learn_namespaces(void *ctx __attribute__((unused)))
{
	tracking_learn_namespace();
	known_learn_root();
	return 0;
}
