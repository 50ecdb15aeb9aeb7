/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reporting that a recorded thread leaves its CPU, and that it has one again. */
#pragma once

#include "bpf/express.h"
#include "bpf/report.h"
#include "bpf/waits.h"

struct task_struct___events {
	void *perf_event_ctxp;
} KERNEL_TYPE;

struct task_struct___before_6_2 {
	void *perf_event_ctxp[2]; /* for hardware events, and for the others */
} KERNEL_TYPE;

/* The kernel takes them from a task that exits, or that gains privilege by exec. */
WALK_INLINE bool has_events(const struct task_struct *task)
{
	const struct task_struct___events *newer = (const void *)task;
	const struct task_struct___before_6_2 *older = (const void *)task;
	const u8 *at = (const u8 *)task;

	if (bpf_core_field_exists(newer->perf_event_ctxp))
		return newer->perf_event_ctxp;

	u64 contexts[2];

	bpf_probe_read_kernel(contexts, sizeof(contexts),
			      at + bpf_core_field_offset(older->perf_event_ctxp));
	return contexts[0] | contexts[1];
}

/* Of the current task. `skipped` kernel frames are not its own. */
WALK_INLINE void report_leaving(void *ctx, walk_ref ref, u64 now, bool preempted, u64 skipped)
{
	struct scratch *scratch = report_begin(ctx, ref, REPORT_SWITCH, 0);
	const struct task_struct *task = current_task();

	if (!scratch)
		return;
	read_wait_state(task, &scratch->report.wait);
	scratch->report.wait.runnable |= preempted;
	if (settings.kernel_frames && frames_allowed(TASK_READ(task, pid), now))
		scratch->report.kernel_depth = frames_stored(bpf_get_stack(
			ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), skipped));

	int start = capture_registers(scratch, NULL);

	if (start != WALK_MORE || !express_switch(ref, scratch, now))
		report_end(ctx, ref, scratch, NULL, start);
}

WALK_INLINE void report_return(void *ctx, walk_ref ref, u64 now, const struct task_struct *task)
{
	struct scratch *scratch = scratch_of(ref);
	struct thread_ids ids = { visible_tid(task), visible_pid(task) };

	if (!scratch || !ids.tid ||
	    express_note(ref, REPORT_RETURN, (u64)ids.pid << 32 | ids.tid, now))
		return;
	scratch->report = (struct walk_report){ .event = REPORT_RETURN,
						.returned = ids,
						.end = WALK_KERNEL_THREAD };
	output(ctx, &scratch->report, sizeof(scratch->report), true);
}

WALK_INLINE bool switches_are_wanted(const struct task_struct *task)
{
	return waits_are_wanted(task) && (settings.track_all || has_events(task));
}

/*
 * At the scheduler's tracepoint. Interrupts are off there as in a wake-up, so the two can share a
 * scratch space and a lane, as long as no other tracepoint or probe is recorded.
 */
WALK_INLINE void report_switch(u64 *ctx, walk_ref ref)
{
	const struct task_struct *last = (void *)ctx[1], *next = (void *)ctx[2];
	bool leaves = switches_are_wanted(last), returns = switches_are_wanted(next);

	if (!leaves && !returns)
		return;

	u64 now = bpf_ktime_get_ns();

	if (returns)
		report_return(ctx, ref, now, next);
	if (leaves)
		report_leaving(ctx, ref, now, ctx[0], TRACING_FRAMES);
}
