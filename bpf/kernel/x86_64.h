/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* x86-64: where the kernel keeps a task's user registers. */
#pragma once

#include "bpf/kernel/fields.h"
#include "bpf/shared/x86_64.h"
#include "bpf/shared/x86_64_entry.h"

#define ARCH_THREAD_SIZE (16 << 10)
#define USER32_CS 0x23
#define USER64_CS 0x33

/* The tracepoint at the end of the interrupt that runs a CPU's irq_work. */
#define ARCH_INTERRUPT_END "irq_work_exit"

/* What a call puts on the stack. */
#define ARCH_CALL_PUSHES 8

/* In a signal's frame, from uc_stack to the interrupted stack pointer. */
#define ARCH_SIGNAL_STACK_TO_SP 144

/* A program's TLS lies below the thread pointer. */
#define ARCH_TLS_DIRECTION (-1)

#define arch_regs x86_64_regs

/* The registers in a perf_event program's context. */
#define arch_context_regs arch_regs

struct thread_struct___x86 {
	unsigned long fsbase;
} KERNEL_TYPE;

struct task_struct___x86 {
	struct thread_struct___x86 thread;
} KERNEL_TYPE;

WALK_INLINE u64 arch_pc(const struct arch_regs *regs)
{
	return regs->ip;
}

WALK_INLINE u64 arch_sp(const struct arch_regs *regs)
{
	return regs->sp;
}

WALK_INLINE u64 arch_fp(const struct arch_regs *regs)
{
	return regs->bp;
}

/* Where Go code keeps its current g, from Go 1.17. */
WALK_INLINE u64 arch_go_g(const struct arch_regs *regs)
{
	return regs->r14;
}

WALK_INLINE bool arch_in_user(const struct arch_context_regs *regs)
{
	return regs->cs & 3;
}

/* The verifier lets a context be read only word by word. */
WALK_INLINE void arch_copy_regs(struct arch_regs *to, const struct arch_context_regs *from)
{
#pragma unroll
	for (u32 i = 0; i < sizeof(*to) / sizeof(u64); i++)
		((u64 *)to)[i] = ((const volatile u64 *)from)[i];
}

WALK_INLINE bool arch_is_32_bit(const struct arch_regs *regs)
{
	return (u16)regs->cs == USER32_CS;
}

/* Where the task's user registers were saved, for kernels without bpf_task_pt_regs(). */
WALK_INLINE const void *arch_saved_regs(const void *kernel_stack)
{
	return kernel_stack + ARCH_THREAD_SIZE - sizeof(struct arch_regs);
}

/* Returns false if they are torn beyond repair. `interrupted` may be NULL. `spare` is memory
 * with room for as many registers. */
WALK_INLINE bool arch_read_saved_regs(struct arch_regs *regs, void *spare, u64 saved,
				      const struct arch_context_regs *interrupted)
{
	u64 unsaved = interrupted && !arch_in_user(interrupted) ?
			      entry_unsaved_bytes(interrupted->sp, saved) :
			      0;
	struct signal_regs *before = spare; /* the walks need all of the stack */

	OPAQUE(unsaved);
	if (unsaved > offsetof(struct arch_regs, ip))
		return false;
	if (interrupted && unsaved)
		arch_copy_regs(regs, interrupted);
	bpf_probe_read_kernel((void *)regs + unsaved, sizeof(*regs) - unsaved,
			      (const void *)(saved + unsaved));
	if (arch_is_32_bit(regs))
		return true;
	if (signal_has_arguments(regs) &&
	    !bpf_probe_read_user(before, sizeof(*before),
				 (void *)(regs->dx + SIGNAL_REGS_OFFSET))) {
		signal_undo_entry(regs, before);
		return true;
	}
	return !signal_is_returning(regs);
}

/* The most that the trampoline has on the stack, this far into it, while a return is displaced. */
WALK_INLINE u64 arch_trampoline_pushes(u64 offset)
{
	return offset && offset <= TRAMPOLINE_SYSCALL_END ? TRAMPOLINE_PUSHES : 0;
}

/* Whether the last instruction in eight bytes of code can be a call. */
WALK_INLINE bool arch_ends_with_call(u64 code)
{
	return (u8)(code >> 24) == 0xe8 || (code >> 48 & 0x38ff) == 0x10ff ||
	       (code >> 40 & 0x38ff) == 0x10ff || (code >> 16 & 0x38ff) == 0x10ff;
}

/* Whether an address follows a call, or may be the trampoline's. */
WALK_INLINE bool is_return_address(u64 address)
{
	u64 code = 0;

	bpf_probe_read_user(&code, sizeof(code), (const void *)(address - sizeof(code)));
	return (address && !(address % 4096)) || arch_ends_with_call(code);
}

/*
 * For a task that may hit probes. Returns false if their handling has torn the registers, or the
 * return address: the kernel swaps that by a string copy, which can be interrupted between bytes.
 *
 * A breakpoint leaves rip one byte on, which is the next instruction if the probed one is a
 * function's first push. Padding can be made of breakpoints too, but it ends aligned.
 */
WALK_INLINE bool arch_mend_probed_regs(struct arch_regs *regs,
				       const struct arch_context_regs *interrupted)
{
	u64 top[3];
	u8 before;

	if (bpf_probe_read_user(top, sizeof(top), (const void *)regs->sp))
		return true;
	if (probe_is_returning(regs, top) || interrupted->di - regs->sp - 1 < sizeof(*top) - 1)
		return false;
	if (regs->orig_ax == NO_SYSCALL && regs->ip % 16 &&
	    !bpf_probe_read_user(&before, 1, (const void *)(regs->ip - 1)) && before == 0xcc &&
	    is_return_address(top[0]))
		regs->ip--;
	return true;
}

/* Sets the three registers of an express walk. Returns whether the sample can have one. */
WALK_INLINE bool arch_start_express(const struct arch_context_regs *regs, u64 *pc, u64 *sp, u64 *fp)
{
	*pc = regs->ip;
	*sp = regs->sp;
	*fp = regs->bp;
	return (u16)regs->cs == USER64_CS;
}

WALK_INLINE u64 arch_thread_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ((const struct task_struct___x86 *)task, thread.fsbase);
}

/* Fills a walk's regs[] in DWARF's order. */
WALK_INLINE void arch_load_regs(u64 *to, const struct arch_regs *regs)
{
	to[0] = regs->ax, to[1] = regs->dx, to[2] = regs->cx, to[3] = regs->bx;
	to[4] = regs->si, to[5] = regs->di, to[6] = regs->bp, to[7] = regs->sp;
	to[8] = regs->r8, to[9] = regs->r9, to[10] = regs->r10, to[11] = regs->r11;
	to[12] = regs->r12, to[13] = regs->r13, to[14] = regs->r14, to[15] = regs->r15;
}
