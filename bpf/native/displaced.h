/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Addresses that uprobes have displaced, whoever holds the probes.
 *
 * A return probe swaps a return address for that of a trampoline, and a probed instruction runs in
 * a slot beside the trampoline. The kernel keeps the true addresses with the task. A walk asks for
 * them only in code that has no rule, and a parked sample takes them along.
 */
#pragma once

#include "bpf/native/task.h"

#define DISPLACED_MAX 64 /* the kernel's own limit on nested return probes */
#define DISPLACED_SLOT_SIZE 128

struct displaced {
	u64 trampoline; /* 0 if nothing is displaced; the rest then means nothing */
	u64 slot;	/* where the instruction from `origin` is running, or 0 */
	u64 origin;
	struct {
		u64 sp; /* the caller's, after the return; 0 ends the list */
		u64 address;
	} returns[DISPLACED_MAX]; /* the innermost first */
};

/* One for each kind of walk that can be under way on a CPU, and one for replays. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CONTEXT_COUNT + 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct displaced));
} displacements SEC(".maps");

WALK_INLINE struct displaced *displaced_of(walk_ref ref)
{
	return array_at(&displacements, ref / settings.cpu_count);
}

/* NULL unless the task has hit a probe. */
WALK_INLINE const struct uprobe_task *probe_state(const struct task_struct *task)
{
	return bpf_core_field_exists(task->utask) ? TASK_READ(task, utask) : NULL;
}

/* Returns whether anything is displaced. */
WALK_INLINE bool displaced_read(struct displaced *to, const struct task_struct *task)
{
	const struct uprobe_task *state = probe_state(task);

	to->trampoline = 0;
	if (!bpf_core_field_exists(task->utask) || !state)
		return false;
	to->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	to->slot = BPF_CORE_READ(state, xol_vaddr);
	to->origin = BPF_CORE_READ(state, vaddr);

	const struct return_instance *call = BPF_CORE_READ(state, return_instances);

#pragma nounroll
	for (int i = 0; i < DISPLACED_MAX; i++) {
		to->returns[i].sp = 0;
		if (!call)
			break;
		to->returns[i].sp = BPF_CORE_READ(call, stack) + ARCH_CALL_PUSHES;
		to->returns[i].address = BPF_CORE_READ(call, orig_ret_vaddr);
		call = BPF_CORE_READ(call, next);
	}
	return to->trampoline;
}

/* Whether the frame is in a probe's page and has been moved to where it belongs. */
WALK_INLINE bool displaced_restore(const struct displaced *displaced, struct walk *walk)
{
	if (!displaced->trampoline || walk->pc - displaced->trampoline >= STACK_PAGE)
		return false;
	if (displaced->slot && walk->pc - displaced->slot < DISPLACED_SLOT_SIZE) {
		walk->pc += displaced->origin - displaced->slot;
		return true;
	}

	u64 pushed = arch_trampoline_pushes(walk->pc - displaced->trampoline);

#pragma nounroll
	for (int i = 0; i < DISPLACED_MAX && displaced->returns[i].sp; i++) {
		if (displaced->returns[i].sp - walk->regs[ARCH_SP] < pushed + 1) {
			walk->regs[ARCH_SP] = walk->floor = displaced->returns[i].sp;
			walk->pc = displaced->returns[i].address & walk->code_mask;
			return true;
		}
	}
	return false;
}
