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
	struct task_facts facts;

	read_task_facts(&facts);
	if (!settings.user_frames || (facts.flags & (PF_KTHREAD | PF_IO_WORKER)))
		return WALK_KERNEL_THREAD;
	return facts.mm ? registers_load(scratch, interrupted) : WALK_IN_EXIT;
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
	u32 runtimes = has_view ? scratch->view.runtimes : RUNTIMES_UNKNOWN;

	scratch->report.slot = facts.slot;
	if (settings.script_frames && runtimes && !arch_is_32_bit(&scratch->regs))
		runtimes_walk(ref, visible_pid(current_task()), runtimes);
	if (has_view || known_begin(ref)) {
		scratch->report.view_id = scratch->view.id;
		scratch->stack_top = facts.stack_top;
		scratch->walk.inferred_at = 0;
		end = unwind(ref);
		if (end == WALK_NO_RULE && runtimes_resume(ref, scratch))
			end = unwind(ref);
		if (end < WALK_END_COUNT && scratch->view.id) {
			scratch->report.stamp = 0;
			return end;
		}
	} else {
		end = leaf_only(scratch, WALK_WANTS_TABLE);
	}
	if (mappings_are_changing())
		scratch->report.stamp = 0;

	/* Known code has served. The report asks for a view, but that can wait. */
	if (end == WALK_WHOLE || end == WALK_WHOLE_GUESSED)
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
