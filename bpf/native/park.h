/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Parking: a sample that cannot be walked yet keeps its registers and its stacks in a list of pages
 * from the pool, until the recorder replays it.
 */
#pragma once

#include "bpf/native/displaced.h"
#include "bpf/native/park_go.h"

/* Starts a plan with the stack that the sample is on. */
WALK_STAGE int park_plan(walk_ref ref);
WALK_STAGE int park_plan(walk_ref ref)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	struct park_plan *plan = &scratch->plan;
	u64 sp = arch_sp(&scratch->regs), ids = bpf_get_current_pid_tgid();

	__builtin_memset(plan, 0, offsetof(struct park_plan, g));
	plan->main_top = BPF_CORE_READ(task, mm, start_stack);
	plan->tls = arch_thread_pointer(task);
	plan->alternate.from = BPF_CORE_READ(task, sas_ss_sp);
	plan->alternate.to = plan->alternate.from + BPF_CORE_READ(task, sas_ss_size);
	plan->is_main = (u32)ids == ids >> 32;
	plan->is_cloned = BPF_CORE_READ(task, flags) & PF_FORKNOEXEC;
	go_find(ref);
	plan_stack(ref, plan, sp);
	if (plan->go_running && !span_holds(&plan->goroutine, sp))
		plan_goroutine(ref, plan);

	/* No copy of 32-bit code's stack is searched, so what a signal interrupted is a guess. */
	if (arch_is_32_bit(&scratch->regs) && span_holds(&plan->alternate, sp) && plan->is_main)
		plan_add(ref, plan->main_top - PARK_BLIND_SPAN, plan->main_top, COPY_KNOWN);
	return 0;
}

/* Makes the plan's next copy. */
WALK_INLINE int park_advance(walk_ref ref)
{
	return park_copy(ref) == PARK_POOL_FULL ? PARK_POOL_FULL : park_search(ref);
}

/* Gives a sample's first page whatever probes have displaced in the task. */
WALK_INLINE void park_displaced(struct parked_page *first, const struct task_struct *task)
{
	if (displaced_read((struct displaced *)first->bytes, task))
		first->address = PARK_DISPLACED;
}

/* Returns the first page of the current sample, as yet without its stack, or 0. */
WALK_STAGE u32 park_registers(walk_ref ref);
WALK_STAGE u32 park_registers(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	u32 first = pool_claim();
	struct parked_page *page = pool_page(first);

	if (!page)
		return 0;
	page->regs = scratch->regs;
	page->tls = arch_thread_pointer((const void *)bpf_get_current_task());
	page->leaf_code = walk_leaf_code(ref);
	park_displaced(page, current_task());
	return first;
}

/* Copies the stack to a list that begins with the page `first`. Returns that, or frees it all. */
WALK_STAGE u32 park_behind(walk_ref ref, u32 first);
WALK_STAGE u32 park_behind(walk_ref ref, u32 first)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch || !first)
		return 0;
	scratch->page = first;
	scratch->pages_left = PARK_MAX_PAGES - 3;
	park_plan(ref);
	if (REPEAT(park_advance(ref), PARK_MAX_COPIES) != PARK_POOL_FULL)
		return first;
	park_release(ref, scratch, first);
	return 0;
}

/* Parks the current sample. Returns its first page, or 0 if the pool is full. */
WALK_INLINE u32 park(walk_ref ref)
{
	return park_behind(ref, park_registers(ref));
}
