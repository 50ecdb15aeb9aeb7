/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Threads that are already waiting when --off-cpu attaches. No event fires for them, so an iterator
 * over the tasks parks their stacks, for the recorder to replay like any other.
 */
#pragma once

#include "bpf/native/park.h"
#include "bpf/waits.h"

#define SLEEPER_MAX_PAGES 64

WALK_INLINE u64 switch_count(const struct task_struct *task)
{
	return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Fills `page`, and more behind it, up to the stack's top or the first page that is not mapped. */
WALK_INLINE void sleeper_copy(struct task_struct *task, struct parked_page *page)
{
	u64 sp = arch_sp(&page->regs), top = BPF_CORE_READ(task, mm, start_stack);
	u64 address = ALIGN_DOWN(sp, STACK_PAGE);

	if (top - sp >= PARK_MAX_SPAN)
		top = arch_thread_pointer(task);
	if (page->address == PARK_DISPLACED) {
		page->next = pool_claim();
		page = pool_page(page->next);
	}
	for (int i = 0; i < SLEEPER_MAX_PAGES && page; i++, address += STACK_PAGE) {
		if (bpf_copy_from_user_task(page->bytes, STACK_PAGE, (const void *)address, task,
					    0))
			return;
		page->address = address;
		if (top - address < STACK_PAGE)
			return;
		page->next = pool_claim();
		page = pool_page(page->next);
	}
}

/* Returns whether there is anything to report. */
WALK_INLINE bool sleeper_park(struct task_struct *task, struct sleeper *found, u64 *kernel_frames)
{
	u64 switches = switch_count(task);

	found->pid = visible_pid(task);
	found->tid = visible_tid(task);
	if (!BPF_CORE_READ(task, mm) ||
	    (BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_IO_WORKER)) ||
	    !(settings.track_all || tracking_has(found->pid)) || is_on_cpu(task))
		return false;
	found->parked = pool_claim();

	struct parked_page *page = pool_page(found->parked);

	if (!page)
		return false;
	page->leaf_code = 0;
	page->tls = arch_thread_pointer(task);
	bpf_probe_read_kernel(&page->regs, sizeof(page->regs), task_registers(task));
	park_displaced(page, task);
	sleeper_copy(task, page);
	read_wait_state(task, &found->state);
	if (settings.kernel_frames)
		found->kernel_depth = frames_stored(bpf_get_task_stack(
			task, kernel_frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));
	found->thread_pointer = page->tls;
	found->switches = switches;
	found->usable =
		!is_on_cpu(task) && switch_count(task) == switches && !arch_is_32_bit(&page->regs);
	return true;
}
