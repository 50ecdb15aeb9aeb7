/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What --off-cpu learns in the kernel beside stacks: why a thread waits, and who wakes it. */
#pragma once

#include "bpf/native/tracking.h"

#define TASK_UNINTERRUPTIBLE 2
#define PF_EXITING 4

struct task_struct___waits {
	unsigned int __state; // NOLINT(bugprone-reserved-identifier)
	unsigned in_iowait : 1;
} KERNEL_TYPE;

struct task_struct___before_5_14 {
	long state;
} KERNEL_TYPE;

#if defined(TARGET_x86_64)

WALK_INLINE void read_system_call(const struct arch_regs *saved, struct wait_state *state)
{
	struct {
		u64 si, di, orig_ax, ip, cs;
	} regs;

	if (settings.has_task_regs)
		regs = (typeof(regs)){ saved->si, saved->di, saved->orig_ax, .cs = (u16)saved->cs };
	else
		bpf_probe_read_kernel(&regs, sizeof(regs), &saved->si);
	state->system_call = (u16)regs.cs == USER32_CS ? SYSTEM_CALL_32_BIT : regs.orig_ax;
	state->zero_arguments = !regs.di | !regs.si << 1;
}

/*
 * The preemption count is out of reach here. But an interrupt of kernel code runs on a stack of its
 * own, and one of user code leaves no system call's number. Nor does a fault, which passes for one.
 */
WALK_INLINE bool in_interrupt(const struct task_struct *task, const void *on_stack)
{
	const void *stack = BPF_CORE_READ(task, stack);
	const struct arch_regs *saved = task_registers(task);
	s64 system_call;

	if ((u64)on_stack < (u64)stack || (u64)on_stack > (u64)saved)
		return true;
	bpf_probe_read_kernel(&system_call, sizeof(system_call), &saved->orig_ax);
	return system_call < 0 && !(BPF_CORE_READ(task, flags) & (PF_KTHREAD | PF_EXITING));
}

#else

#define PREEMPT_COUNT_INTERRUPTS 0xff0100 /* NMI, hard, and serving a soft one */

struct pt_regs___waits {
	s32 syscallno;
} KERNEL_TYPE;

struct thread_info___waits {
	u64 preempt_count;
} KERNEL_TYPE;

WALK_INLINE void read_system_call(const struct arch_regs *saved, struct wait_state *state)
{
	u64 arguments[2], pstate;

	bpf_probe_read_kernel(arguments, sizeof(arguments), saved->x);
	bpf_probe_read_kernel(&pstate, sizeof(pstate), &saved->pstate);
	state->system_call = BPF_CORE_READ((const struct pt_regs___waits *)saved, syscallno);
	if (pstate & PSTATE_32_BIT)
		state->system_call = SYSTEM_CALL_32_BIT;
	state->zero_arguments = !arguments[0] | !arguments[1] << 1;
}

/* A task begins with its thread_info. */
WALK_INLINE bool in_interrupt(const struct task_struct *task,
			      const void *on_stack __attribute__((unused)))
{
	return BPF_CORE_READ((const struct thread_info___waits *)task, preempt_count) &
	       PREEMPT_COUNT_INTERRUPTS;
}

#endif

WALK_INLINE void read_wait_state(const struct task_struct *task, struct wait_state *state)
{
	const struct task_struct___waits *fields = (const void *)task;
	u32 sleep = bpf_core_field_exists(fields->__state) ?
			    TASK_READ(fields, __state) :
			    BPF_CORE_READ((const struct task_struct___before_5_14 *)task, state);

	*state = (struct wait_state){
		.runnable = !sleep,
		.uninterruptible = sleep & TASK_UNINTERRUPTIBLE,
		.in_iowait = TASK_READ_BITS(fields, in_iowait),
	};
	read_system_call(task_registers(task), state);
}

/* Without CONFIG_SMP there is no such field, and the one running task is the recorder. */
WALK_INLINE bool is_on_cpu(const struct task_struct *task)
{
	return bpf_core_field_exists(task->on_cpu) && TASK_READ_BITS(task, on_cpu);
}

/*
 * Kernel frames cost as much as all the rest of a switch, and nobody knows yet whether the wait
 * will be long enough to deserve them. So a thread gets them once for each `frames_interval`, and
 * may save up for a burst. If a wait without them turns out long, they are taken as it ends.
 */
#define FRAMES_BURST 256
#define FRAMES_ALLOWANCES 4096

/* Threads that share one only get frames less often, or needlessly. */
struct frames_allowance {
	u64 spent_until;
	u64 lacking_since; /* or 0 */
};

struct {
	ARRAY_MAP(struct frames_allowance, FRAMES_ALLOWANCES, 0);
} allowances SEC(".maps");

WALK_INLINE bool frames_allowed(u32 tid, u64 now)
{
	struct frames_allowance *allowance = array_at(&allowances, tid % FRAMES_ALLOWANCES);
	u64 oldest = now - FRAMES_BURST * settings.frames_interval;

	if (!allowance)
		return false;
	if (allowance->spent_until > now) {
		allowance->lacking_since = now;
		return false;
	}
	if (allowance->spent_until < oldest)
		allowance->spent_until = oldest;
	allowance->spent_until += settings.frames_interval;
	allowance->lacking_since = 0;
	return true;
}

WALK_INLINE bool frames_owed(u32 tid, u64 now)
{
	const struct frames_allowance *allowance = array_at(&allowances, tid % FRAMES_ALLOWANCES);

	return allowance && allowance->lacking_since &&
	       (s64)(now - allowance->lacking_since) >= (s64)settings.frames_interval;
}

/* From what a helper that stores a stack returns. */
WALK_INLINE u32 frames_stored(long size)
{
	return size > 0 ? (u64)size / sizeof(u64) : 0;
}

/* The frames of a tracepoint's program and of its plumbing. */
#define TRACING_FRAMES 3

/* Kernel threads wait for nothing that a user stack could show. */
WALK_INLINE bool waits_are_wanted(const struct task_struct *task)
{
	return !(settings.user_frames && (task->flags & PF_KTHREAD)) && tracking_has_task(task);
}
