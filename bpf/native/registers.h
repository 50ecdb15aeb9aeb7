/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The user registers of a task that is in the kernel. */
#pragma once

#include "bpf/native/displaced.h"

/* A perf_event program's context, as <linux/bpf_perf_event.h> has it. */
struct bpf_perf_event_data {
	struct arch_context_regs regs;
	u64 sample_period;
};

#define MMF_HAS_UPROBES 19

struct mm_struct___plain_flags {
	unsigned long flags;
} KERNEL_TYPE;

struct mm_struct___from_6_18 {
	struct {
		unsigned long first;
	} flags;
} KERNEL_TYPE;

WALK_INLINE u64 memory_flags(const struct mm_struct *mm)
{
	const struct mm_struct___plain_flags *plain = (const void *)mm;
	const struct mm_struct___from_6_18 *newer = (const void *)mm;

	if (bpf_core_field_exists(plain->flags))
		return TASK_READ(plain, flags);
	if (!bpf_core_field_exists(newer->flags))
		return 0;
	return *(const u64 *)((const u8 *)mm + bpf_core_field_offset(newer->flags));
}

/* A task gets its own state only in the course of its first hit, so its memory is asked too. */
WALK_INLINE bool may_hit_probes(const struct task_struct *task)
{
	return (memory_flags(TASK_READ(task, mm)) & BIT(MMF_HAS_UPROBES)) || probe_state(task);
}

/*
 * Fills in `regs` with those that the current task had when it entered the kernel. `interrupted`
 * is a sampling event's context, or NULL. Returns WALK_MORE, or why there is no user stack.
 */
WALK_INLINE int registers_load(struct scratch *scratch, const struct arch_context_regs *interrupted)
{
	const struct task_struct *task = current_task();

	if (TASK_READ_BITS(task, in_execve))
		return WALK_IN_EXEC;

	/* Most verifiers let a pointer into arithmetic only once it has been through a map. */
	volatile u64 *saved = &scratch->walk.loaded;

	*saved = (u64)task_registers(task);
	if (!arch_read_saved_regs(&scratch->regs, scratch->walk.next, *saved, interrupted))
		return WALK_IN_TRANSIT;
	if (interrupted && may_hit_probes(task) &&
	    !arch_mend_probed_regs(&scratch->regs, interrupted))
		return WALK_IN_TRANSIT;

	/* Workers that the kernel starts inside a process have these cleared. */
	return arch_pc(&scratch->regs) ? WALK_MORE : WALK_KERNEL_THREAD;
}
