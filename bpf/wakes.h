/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reporting that a recorded thread is being woken, and by whom. */
#pragma once

#include "bpf/express.h"
#include "bpf/report.h"
#include "bpf/waits.h"

/* Returns false if the waker may not be told. */
WALK_INLINE bool report_waker(u64 *ctx, walk_ref ref, struct scratch *scratch, u32 tid)
{
	enum waker_kind by = in_interrupt(current_task(), ctx) ? WAKER_INTERRUPT :
			     tracking_has_current()	       ? WAKER_RECORDED :
								 WAKER_STRANGER;
	u64 depth = 0;

	if (by != WAKER_RECORDED && !settings.sees_strangers)
		return false;
	report_begin(ctx, ref, REPORT_WAKER, 0);
	scratch->report.woken.tid = tid;
	scratch->report.woken.by = by;
	if (settings.kernel_frames || by != WAKER_RECORDED)
		depth = frames_stored(bpf_get_stack(
			ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), TRACING_FRAMES));
	scratch->report.kernel_depth = depth;
	if (by == WAKER_RECORDED) {
		report_end(ctx, ref, scratch, NULL, capture_registers(scratch, NULL));
		return true;
	}
	OPAQUE(depth);
	depth &= KERNEL_MAX_FRAMES;
	scratch->report.end = WALK_KERNEL_THREAD;
	bpf_get_current_comm(&scratch->frames[depth], WAKER_NAME_SIZE);
	output(ctx, &scratch->report,
	       sizeof(scratch->report) + depth * sizeof(u64) + WAKER_NAME_SIZE, true);
	return true;
}

WALK_INLINE void report_late_frames(u64 *ctx, struct scratch *scratch, struct task_struct *task)
{
	u64 depth = frames_stored(
		bpf_get_task_stack(task, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));

	scratch->report.kernel_depth = depth;
	OPAQUE(depth);
	output(ctx, &scratch->report,
	       sizeof(scratch->report) + (depth & KERNEL_MAX_FRAMES) * sizeof(u64), true);
}

/* Runs in the waker, for every task on the machine. It borrows the tracepoints' scratch space. */
WALK_INLINE void report_waking(u64 *ctx, bool with_waker)
{
	struct task_struct *task = (void *)ctx[0];
	u32 tid = waits_are_wanted(task) ? visible_tid(task) : 0;

	if (!tid)
		return;

	struct walk_report wake = { .event = REPORT_WAKE,
				    .woken.tid = tid,
				    .end = WALK_KERNEL_THREAD };
	u64 now = bpf_ktime_get_ns();
	bool owed = settings.kernel_frames && frames_owed(task->pid, now) && !is_on_cpu(task);
	walk_ref ref = scratch_number(CONTEXT_TRACED);
	struct scratch *scratch = scratch_of(ref);
	bool told = false;

	if ((owed || with_waker) && scratch && claim(&scratch->claims)) {
		if (owed) {
			scratch->report = wake;
			report_late_frames(ctx, scratch, task);
		}
		told = (with_waker && report_waker(ctx, ref, scratch, tid)) || owed;
		unclaim(&scratch->claims);
	}

	/* A note names no waker, and inside a PID namespace such samples are left out. */
	if (!told && (namespace_level || !express_note(ref, REPORT_WAKE, tid, now)))
		output(ctx, &wake, sizeof(wake), true);
}
