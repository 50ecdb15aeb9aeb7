/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the current task to its user frames: whether it has any, and whether to walk or to park. */
#pragma once

#include "bpf/native/inferred.h"
#include "bpf/native/park_later.h"
#include "bpf/native/process.h"
#include "bpf/runtimes/runtimes.h"
#include "bpf/native/tracking.h"
#include "bpf/native/unwind.h"

WALK_INLINE int leaf_only(struct scratch *scratch, int end)
{
	scratch->walk.depth = 0;
	walk_push(&scratch->walk, arch_pc(&scratch->regs));
	return end;
}

/* As registers_load(), for any task. */
WALK_INLINE int capture_registers(struct scratch *scratch,
				  const struct arch_context_regs *interrupted)
{
	const struct task_struct *task = current_task();

	if (!settings.user_frames || (TASK_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)))
		return WALK_KERNEL_THREAD;
	return TASK_READ(task, mm) ? registers_load(scratch, interrupted) : WALK_IN_EXIT;
}

WALK_INLINE void capture_scripts(walk_ref ref, const struct scratch *scratch, u32 runtimes)
{
	if (settings.script_frames && runtimes && !arch_is_32_bit(&scratch->regs))
		runtimes_walk(ref, visible_pid(current_task()), runtimes);
}

WALK_INLINE int capture_with_view(walk_ref ref, struct scratch *scratch)
{
	capture_scripts(ref, scratch, scratch->view.runtimes);
	scratch->report.view_id = scratch->view.id;

	int end = unwind(ref);

	return end == WALK_NO_RULE && runtimes_resume(ref, scratch) ? unwind(ref) : end;
}

/* No runtime is known code, so a stack that is whole has no place for script frames. */
WALK_INLINE int capture_without_view(walk_ref ref, struct scratch *scratch)
{
	scratch->position_mask = WALK_MAX_FRAMES - 1; /* in case a runtime's walk follows */

	int end = known_begin(ref) ? unwind(ref) : leaf_only(scratch, WALK_WANTS_TABLE);

	if (!walk_is_whole(end))
		capture_scripts(ref, scratch, RUNTIMES_UNKNOWN);
	return end;
}

/*
 * Walks the current task's user stack from `regs`, or parks it. `interrupted` is a sampling event's
 * context, or NULL.
 */
WALK_INLINE int capture_at(walk_ref ref, struct scratch *scratch,
			   const struct arch_context_regs *interrupted)
{
	struct task_facts facts;
	int end;

	read_task_facts(&facts);
	if (!ARCH_WALKS_32_BIT && arch_is_32_bit(&scratch->regs))
		return leaf_only(scratch, WALK_32_BIT);

	bool has_view = process_find_view(scratch, &facts, &scratch->report.stamp);

	scratch->report.slot = facts.slot;
	scratch->stack_top = facts.stack_top;
	scratch->walk.inferred_at = 0;
	if (has_view) {
		end = capture_with_view(ref, scratch);
		if (end < WALK_END_COUNT) {
			scratch->report.stamp = 0;
			return end;
		}
	} else {
		end = capture_without_view(ref, scratch);
	}
	if (mappings_are_changing())
		scratch->report.stamp = 0;

	/* Known code has served. The report asks for a view, but that can wait. */
	if (walk_is_whole(end))
		return end;

	bool in_nmi = interrupted && should_park_later((const void *)interrupted);

	scratch->report.parked = in_nmi ? park_later(ref) : park(ref);
	if (!scratch->report.parked)
		return WALK_POOL_FULL;
	if (scratch->has_runtime && scratch->bridges.exclusive)
		bridges_park(ref, scratch->report.parked);
	scratch->walk.depth = 0;
	inferred_park(ref, scratch, end, has_view, in_nmi);
	return WALK_PARKED;
}
