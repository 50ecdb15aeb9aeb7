/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The user registers of a task that is in the kernel. */
#pragma once

#include "bpf/native/displaced.h"

/* A perf_event program's context, as <linux/bpf_perf_event.h> has it. */
struct bpf_perf_event_data {
	struct arch_context_regs regs;
	u64 sample_period;
};

WALK_INLINE const void *registers_address(const struct task_struct *task)
{
	if (settings.has_task_regs)
		return (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	return arch_saved_regs(BPF_CORE_READ(task, stack));
}

#define MMF_HAS_UPROBES 19

struct mm_struct___plain_flags {
	unsigned long flags;
} KERNEL_TYPE;

struct mm_struct___from_6_18 {
	struct {
		unsigned long first;
	} flags;
} KERNEL_TYPE;

/* A task gets its own state only in the course of its first hit, so its memory is asked too. */
WALK_INLINE bool may_hit_probes(const struct task_struct *task, u64 *word)
{
	const struct mm_struct___plain_flags *plain = (const void *)BPF_CORE_READ(task, mm);
	const struct mm_struct___from_6_18 *newer = (const void *)plain;

	*word = 0;
	if (bpf_core_field_exists(plain->flags))
		bpf_core_read(word, sizeof(*word), &plain->flags);
	else if (bpf_core_field_exists(newer->flags))
		bpf_core_read(word, sizeof(*word), &newer->flags);
	return (*word & BIT(MMF_HAS_UPROBES)) || probe_state(task);
}

/*
 * Fills in `regs` with those that the current task had when it entered the kernel. `interrupted`
 * is a sampling event's context, or NULL. Returns WALK_MORE, or why there is no user stack.
 */
WALK_INLINE int registers_load(struct scratch *scratch, const struct arch_context_regs *interrupted)
{
	const struct task_struct *task = (void *)bpf_get_current_task();

	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return WALK_IN_EXEC;

	/* Most verifiers let a pointer into arithmetic only once it has been through a map. */
	volatile u64 *saved = &scratch->walk.loaded;

	*saved = (u64)registers_address(task);
	if (!arch_read_saved_regs(&scratch->regs, scratch->walk.next, *saved, interrupted))
		return WALK_IN_TRANSIT;
	if (interrupted && may_hit_probes(task, &scratch->walk.loaded) &&
	    !arch_mend_probed_regs(&scratch->regs, interrupted))
		return WALK_IN_TRANSIT;

	/* Workers that the kernel starts inside a process have these cleared. */
	return arch_pc(&scratch->regs) ? WALK_MORE : WALK_KERNEL_THREAD;
}
