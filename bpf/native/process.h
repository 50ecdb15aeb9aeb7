/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which view belongs to the current process, and whether it still holds.
 *
 * Code can change under a view by exec, which makes a new mm, or by one library taking another's
 * place. The second needs an munmap and then an mmap that searches for free space. Between them
 * the process has less executable memory than before, and a hook in that search sees it.
 */
#pragma once

#include "bpf/native/task.h"
#include "bpf/shared/slot.h"

struct task_facts {
	const struct mm_struct *mm;
	u64 exec_id;
	u32 tgid;
	u32 exec_pages;
	u64 stack_top;
	u32 tid;
	u32 slot; /* set by process_find_view() */
};

WALK_INLINE void read_task_facts(struct task_facts *facts)
{
	const struct task_struct *task = current_task();
	const struct mm_struct *mm = TASK_READ(task, mm);

	*facts = (struct task_facts){
		.mm = mm,
		.exec_id = TASK_READ(task, self_exec_id),
		.tgid = TASK_READ(task, tgid),
		.exec_pages = TASK_READ(mm, exec_vm),
		.stack_top = TASK_READ(mm, start_stack),
		.tid = TASK_READ(task, pid),
	};
}

WALK_INLINE u64 first_slot(u32 tgid)
{
	return (u64)(tgid % PROCESS_SETS) * PROCESS_WAYS;
}

WALK_INLINE struct process_slot *slot_at(struct process_table *table, u64 number)
{
	OPAQUE(number);
	return &table->slots[number % ARRAY_SIZE(table->slots)];
}

/* The number of the slot in `tgid`'s set whose owner is `owner`, or -1. */
WALK_INLINE s64 slot_find(struct process_table *table, u32 tgid, u32 owner)
{
	for (int way = 0; way < PROCESS_WAYS; way++) {
		if (slot_at(table, first_slot(tgid) + way)->tgid == owner)
			return first_slot(tgid) + way;
	}
	return -1;
}

/* A full set gives up a slot at random. That costs its owner one parked sample. */
WALK_INLINE u64 slot_take(struct process_table *table, u32 tgid)
{
	s64 number = slot_find(table, tgid, 0);

	if (number < 0)
		number = first_slot(tgid) + bpf_get_prandom_u32() % PROCESS_WAYS;
	slot_at(table, number)->tgid = tgid;
	slot_at(table, number)->epoch++;
	return number;
}

WALK_INLINE void slot_observe(struct process_slot *slot, u32 exec_pages)
{
	if (slot->exec_pages != exec_pages) {
		slot->exec_pages = exec_pages;
		slot->epoch++;
	}
}

WALK_INLINE void set_stamp(u64 *to, const struct task_facts *facts, const struct process_slot *slot)
{
	const u64 odd = 0x9e3779b97f4a7c15ULL;
	u64 stamp = ((u64)facts->tgid << 32 | slot->epoch) * odd;

	/* Most verifiers let a pointer into arithmetic only once it has been through a map. */
	*(volatile u64 *)to = (u64)facts->mm;
	stamp = (stamp ^ stamp >> 29 ^ *(volatile u64 *)to) * odd;
	stamp = (stamp ^ stamp >> 29 ^ facts->exec_id) * odd;
	*to = stamp | 1;
}

/*
 * While some thread is changing the mappings, the counters can be ahead of the MMAP2 record, and a
 * view that was published for them would be out of date.
 */
WALK_INLINE bool mappings_are_changing(void)
{
	const struct task_struct *task = current_task();
	const struct mm_struct *mm = TASK_READ(task, mm);

	return bpf_core_field_exists(mm->mmap_lock.count) &&
	       (TASK_READ(mm, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED);
}

/* `stamp` must be in a map. Returns whether `view` now holds a valid one. */
WALK_INLINE bool process_find_view(struct scratch *scratch, struct task_facts *facts, u64 *stamp)
{
	struct process_table *table = array_at(&processes, 0);

	facts->slot = 0;
	if (!table)
		return false;

	s64 number = slot_find(table, facts->tgid, facts->tgid);

	if (number < 0)
		number = slot_take(table, facts->tgid);

	struct process_slot *slot = slot_at(table, number);

	slot_observe(slot, facts->exec_pages);
	facts->slot = number;
	set_stamp(stamp, facts, slot);
	return slot_read(slot, *stamp, &scratch->view);
}

WALK_INLINE void process_observe(void)
{
	struct process_table *table = array_at(&processes, 0);
	u32 tgid = bpf_get_current_pid_tgid() >> 32;
	s64 number = table ? slot_find(table, tgid, tgid) : -1;

	if (number >= 0) {
		const struct task_struct *task = current_task();
		const struct mm_struct *mm = TASK_READ(task, mm);

		slot_observe(slot_at(table, number), TASK_READ(mm, exec_vm));
	}
}
