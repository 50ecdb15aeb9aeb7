/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * x86-64: leaving HotSpot's code where its frame may be half made, or not there at all.
 *
 * A compiled frame keeps the stack pointer a multiple of 16, so 8 more means that only the return
 * address is on the stack. The few other states each show in the instruction that is to run next.
 */
#pragma once

#include "bpf/runtimes/hotspot_cursor.h"

#define HOTSPOT_WRAPPER_SLOT 6	 /* of the call stub's frame: words below its pointer */
#define HOTSPOT_STUB_WORDS 12	 /* how far up a stub's return address is looked for */
#define HOTSPOT_LOOK_AHEAD 80	 /* instructions */
#define HOTSPOT_NATIVE_RECORDS 5 /* how many are followed from native code to Java */
#define HOTSPOT_BARRIER_MARK (~0ULL)
#define HOTSPOT_UNWIND HOTSPOT_NAME('u', 'n', 'w', 'i')

/* The interpreter's calls leave a few words between its anchor and the native frame. */
#define HOTSPOT_ANCHOR_SLACK 64

/* The interpreter's register for the current bytecode, and for the caller's sp on entry. */
WALK_INLINE u64 hotspot_bcp(const struct arch_regs *regs)
{
	return regs->r13;
}

WALK_INLINE u64 hotspot_fp(const struct arch_regs *regs)
{
	return regs->bp;
}

/* Whether the interpreter is about to take sp back from its frame, as it does after a call. */
WALK_INLINE bool hotspot_is_back(u64 pc)
{
	u32 code = script_peek(pc);

	/* mov rsp, [rbp - 16]; or mov rcx, [rbp - 16] and lea rsp, [rbp + 8 * rcx] */
	return code == 0xf0658b48 || code == 0xf04d8b48 || code == 0xcd648d48;
}

WALK_INLINE int hotspot_pop_return(struct hotspot_cursor *at)
{
	return hotspot_return_to(at, script_peek(at->sp), at->sp + sizeof(u64));
}

/* The immediate of `add rsp` (0xc4) or `sub rsp` (0xec), or -1 for another instruction. */
WALK_INLINE s64 hotspot_sp_change(u64 code, u32 operation)
{
	if ((code & 0xffffff) == (operation << 16 | 0x8348))
		return (s8)(code >> 24);
	return (code & 0xffffff) == (operation << 16 | 0x8148) ? (s32)(code >> 24) : -1;
}

/* The length of a ModRM byte and the address that follows it. */
WALK_INLINE u32 hotspot_operand_length(u8 modrm)
{
	u32 mode = modrm >> 6;

	if (mode == 3)
		return 1;
	return 1 + ((modrm & 7) == 4) + (mode == 1 ? 1 : mode == 2 || (modrm & 7) == 5 ? 4 : 0);
}

/* The length of a move, a call or vzeroupper; or 0 for any other instruction. */
WALK_STAGE int hotspot_plain_length(u64 code);
WALK_STAGE int hotspot_plain_length(u64 code)
{
	u8 first = code;
	u32 rex = first >> 4 == 4;
	u32 vex = first == 0xc5 ? 2 : first == 0xc4 ? 3 : first == 0x62 ? 4 : 0;
	u8 opcode = code >> 8 * (rex + vex), modrm = code >> 8 * (rex + vex + 1);

	if (vex && opcode == 0x77)
		return vex + 1;
	if (vex ? opcode >> 1 == 0x10 >> 1 || opcode >> 1 == 0x90 >> 1 || (opcode | 0x10) == 0x7f :
		  opcode == 0x89 || opcode == 0x8b || opcode == 0x8d ||
			    (opcode == 0xff && modrm >> 3 == 0x1a))
		return rex + vex + 1 + hotspot_operand_length(modrm);
	if (!vex && (first | 1) == 0x49 && opcode >> 3 == 0xb8 >> 3)
		return 10;
	return first == 0xe8 ? 5 : 0;
}

/*
 * Adds to the cursor's `saved` what the instruction at `pc` does to sp. Returns its length, or 0 if
 * it has no part in saving registers around a call.
 */
WALK_STAGE int hotspot_count_saved(walk_ref ref, u64 pc);
WALK_STAGE int hotspot_count_saved(walk_ref ref, u64 pc)
{
	HOTSPOT_ENTER(ref);
	u64 code = script_peek(pc);
	s64 added = hotspot_sp_change(code, 0xc4), taken = hotspot_sp_change(code, 0xec);
	u32 length = code & 0x200 ? 4 : 7;

	/* An addition that pop rbp follows is the epilogue. */
	if (added > 0 && (u8)(code >> 8 * length) == 0x5d)
		return 0;
	if (added > 0 || taken > 0) {
		at->saved += added > 0 ? added : -taken;
		return length;
	}
	length = 1 + ((u8)code == 0x41);

	u8 opcode = code >> 8 * (length - 1);

	if (opcode >> 4 != 5)
		return hotspot_plain_length(code);
	at->saved += opcode & 8 ? 8 : -8; /* pop or push */
	return length;
}

/* Slow paths save registers below the frame, and give the room back before they jump. */
WALK_INLINE int hotspot_leave_saved(walk_ref ref, struct script_area *area,
				    const struct hotspot_setup *vm, struct hotspot_cursor *at)
{
	u64 pc = at->pc;
	int length = 1;

	at->saved = 0;
#pragma nounroll
	for (int i = 0; i < HOTSPOT_LOOK_AHEAD && length; i++, pc += length)
		length = hotspot_count_saved(ref, pc);
	if (length || at->saved < 0)
		return HOTSPOT_LOST;

	/* What can be left is C1's push of one stack slot, to pop it into another. */
	return hotspot_leave_pushed(area, vm, at, ALIGN_UP(at->sp + at->saved, 16) - at->sp);
}

/* Leaves a compiled method that is running, or has called out without an anchor. */
WALK_STAGE int hotspot_leave_compiled(walk_ref ref);
WALK_STAGE int hotspot_leave_compiled(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	s64 body = at->frame_size - 2 * sizeof(u64);

	if (hotspot_is_running(at)) {
		if (at->sp % 16 && hotspot_in_cache(vm, script_peek(at->sp)))
			return hotspot_pop_return(at);

		u64 code = script_peek(at->pc);
		u32 head = code & 0xffffff;

		/* pop rbp; mov rbp, rsp, in both spellings; the sub that follows push rbp. */
		if ((u8)code == 0x5d || head == 0xec8b48 || head == 0xe58948 ||
		    hotspot_sp_change(code, 0xec) == body)
			return hotspot_return_through(at, at->sp);

		/* mov [rsp + body], rbp: the frame is there, but for that. */
		if (((u32)code == 0x246c8948 && (u8)(code >> 32) == body) ||
		    ((u32)code == 0x24ac8948 && (s64)(code >> 32) == body)) {
			at->sp += body + sizeof(u64);
			return hotspot_pop_return(at);
		}
	}
	return hotspot_leave_saved(ref, area, vm, at);
}

WALK_STAGE u64 hotspot_call_target(u64 address)
{
	u64 tail = script_peek(address - sizeof(u64));

	if (tail >> 40 == 0xd2ff41) /* mov r10, target; call r10 */
		return script_peek(address - 11);
	return (u8)(tail >> 24) == 0xe8 ? address + ((s64)tail >> 32) : 0;
}

/* Between the interpreter and compiled code, r13 keeps the caller's sp while arguments move. */
WALK_INLINE int hotspot_leave_adapter(const struct scratch *scratch, const struct hotspot_setup *vm,
				      struct hotspot_cursor *at)
{
	u64 top = script_peek(at->sp), caller_sp = scratch->regs.r13, above = caller_sp - at->sp;
	bool by_fp = hotspot_in_interpreter(vm, at, top) || top == vm->call_return;

	if (at->state != HOTSPOT_SAMPLED)
		return HOTSPOT_LOST;
	if (above > HOTSPOT_MAX_ARGUMENTS || above == sizeof(u64) || (by_fp && above <= 128))
		return hotspot_pop_return(at);

	/* Without the return address in rax too, r13 may be left over from another call. */
	return top == scratch->regs.ax ? hotspot_return_to(at, top, caller_sp) : HOTSPOT_LOST;
}

/* Without a frame, a stub's return address is the first on the stack that leads to the cache. */
WALK_INLINE int hotspot_search_return(struct script_area *area, const struct hotspot_setup *vm,
				      struct hotspot_cursor *at)
{
	for (u32 bytes = 0; bytes < HOTSPOT_STUB_WORDS * sizeof(u64); bytes += sizeof(u64)) {
		u64 word = script_peek(at->sp + bytes);

		if (!hotspot_in_cache(vm, word))
			continue;
		if (!hotspot_called_here(vm, at, word))
			break;
		hotspot_assume_pushed(area, at, 0, bytes);
		return hotspot_pop_return(at);
	}
	return HOTSPOT_LOST;
}

/* Leaves a stub that has set no anchor. Only a return address that proves itself is taken. */
WALK_STAGE int hotspot_leave_stub(walk_ref ref);
WALK_STAGE int hotspot_leave_stub(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u32 name = script_peek(at->blob_name);

	if (hotspot_is_running(at) && name == HOTSPOT_ADAPTERS)
		return hotspot_leave_adapter(scratch, vm, at);
	if (hotspot_is_running(at) && hotspot_is_frameless(name))
		return hotspot_pop_return(at);

	/* C1's stub for an exception that leaves a method has only aligned the stack for its call.
	 */
	if (at->state == HOTSPOT_CALLING_NATIVE &&
	    (name == HOTSPOT_UNWIND ||
	     (u32)script_peek(at->blob_name + sizeof("C1 Runtime")) == HOTSPOT_UNWIND)) {
		at->sp += sizeof(u64);
		return hotspot_pop_return(at);
	}
	if (at->fp >= at->sp && hotspot_called_here(vm, at, script_peek(at->fp + sizeof(u64))))
		return hotspot_return_through(at, at->fp);

	/* A method's entry barrier pushes a mark between its return address and rbp. */
	if (at->fp >= at->sp && script_peek(at->fp + sizeof(u64)) == HOTSPOT_BARRIER_MARK &&
	    hotspot_called_here(vm, at, script_peek(at->fp + 2 * sizeof(u64)))) {
		at->sp = at->fp + 2 * sizeof(u64);
		at->fp = script_peek(at->fp);
		return hotspot_pop_return(at);
	}

	/* Under an anchor, the caller is native code. */
	return at->anchor.sp ? HOTSPOT_LOST : hotspot_search_return(area, vm, at);
}

/* Leaves the interpreter while it enters or leaves a method, and fp leads to no running frame. */
WALK_STAGE int hotspot_leave_interpreter(walk_ref ref);
WALK_STAGE int hotspot_leave_interpreter(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	const struct arch_regs *regs = &scratch->regs;
	u64 top = script_peek(at->sp), code = script_peek(at->pc);

	/* The new frame has its pointer, but not yet all its slots. */
	if (at->fp - at->sp <= vm->bcp_slot * sizeof(u64)) {
		u64 caller_sp = at->fp == at->sp ? regs->r13 : script_peek(at->fp - sizeof(u64));

		return hotspot_leave_interpreted(at, caller_sp);
	}

	/* On the way in, the return address is in rax while the locals are pushed. */
	if (regs->r13 - at->sp < HOTSPOT_MAX_FRAME) {
		if (top == at->fp && (code & 0xffffff) == 0xec8b48) /* mov rbp, rsp */
			top = script_peek(at->sp + sizeof(u64));
		return hotspot_return_to(at, hotspot_in_cache(vm, top) ? top : regs->ax, regs->r13);
	}

	/* On the way out: leave; pop r13; mov rsp, rbx; jmp r13. */
	return hotspot_return_to(at, hotspot_in_cache(vm, regs->r13) ? regs->r13 : top, regs->bx);
}
