/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reading a task, and what it points to, with plain loads where the kernel allows them (from Linux
 * 5.11). A helper call for each field costs far more.
 */
#pragma once

#include "bpf/native/maps.h"

WALK_INLINE const struct task_struct *current_task(void)
{
	return settings.has_task_btf ? bpf_get_current_task_btf() : (void *)bpf_get_current_task();
}

/* `from` is current_task(), a program's argument, or a pointer that was read from one this way. */
#define TASK_READ(from, field) (settings.has_task_btf ? (from)->field : BPF_CORE_READ(from, field))

#define TASK_READ_BITS(from, field)                                    \
	(settings.has_task_btf ? BPF_CORE_READ_BITFIELD(from, field) : \
				 BPF_CORE_READ_BITFIELD_PROBED(from, field))

/* Where the task's user registers were saved. */
WALK_INLINE const struct arch_regs *task_registers(const struct task_struct *task)
{
	if (settings.has_task_regs)
		return (const void *)bpf_task_pt_regs((struct task_struct *)task);
	return arch_saved_regs(TASK_READ(task, stack));
}
