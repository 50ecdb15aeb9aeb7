/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * arm64: leaving HotSpot's code where its frame may be half made, or not there at all. The next
 * instruction that touches the frame shows how much of it there is.
 */
#pragma once

#include "bpf/runtimes/hotspot_cursor.h"

#define HOTSPOT_WRAPPER_SLOT 8 /* of the call stub's frame: words below its pointer */
#define HOTSPOT_LOOK_AHEAD 24  /* instructions */
#define HOTSPOT_RET 0xd65f03c0

/* None is followed from native code to Java: a record does not tell where its frame ends. */
#define HOTSPOT_NATIVE_RECORDS 0

/* The interpreter anchors the top of its operands, and keeps sp below all the room for them. */
#define HOTSPOT_ANCHOR_SLACK HOTSPOT_MAX_FRAME

enum hotspot_shape {
	HOTSPOT_UNDECIDED,
	HOTSPOT_NO_FRAME,    /* the return address is in x30 */
	HOTSPOT_ONLY_ROOM,   /* the same, but sp is already or still below the frame */
	HOTSPOT_ONLY_RECORD, /* x29 and x30 are saved at sp */
	HOTSPOT_WHOLE_FRAME,
	HOTSPOT_JUMPS,
};

WALK_INLINE u64 hotspot_bcp(const struct arch_regs *regs)
{
	return regs->x[22];
}

WALK_INLINE u64 hotspot_fp(const struct arch_regs *regs)
{
	return regs->x[ARCH_FP];
}

/* After a call, x30 shows the way: see hotspot_leave_interpreter(). */
WALK_INLINE bool hotspot_is_back(u64 pc __attribute__((unused)))
{
	return false;
}

/* Where a caller's sp is passed to the interpreter: x13 until JDK 19, then x19. */
WALK_INLINE u64 hotspot_caller_sp(const struct scratch *scratch, const struct hotspot_setup *vm)
{
	u64 early = scratch->regs.x[13], late = scratch->regs.x[19];

	OPAQUE(early);
	OPAQUE(late);
	return vm->release < 20 ? early : late;
}

/* Only the sample's own registers include x30. */
WALK_INLINE int hotspot_return_by_link(const struct scratch *scratch, struct hotspot_cursor *at,
				       u64 sp)
{
	if (at->state != HOTSPOT_SAMPLED)
		return HOTSPOT_LOST;
	return hotspot_return_to(at, scratch->regs.x[ARCH_LR], sp);
}

/* Of the blob whose header is in the buffer. */
WALK_INLINE u64 hotspot_code_start(const struct script_area *area, const struct hotspot_setup *vm,
				   const struct hotspot_cursor *at)
{
	u64 field = script_field(area, vm->blob_code);

	return vm->blob_code_is_offset ? at->blob + (u32)field : field;
}

/* What the instruction at `address` says of the frame before it runs. */
WALK_STAGE int hotspot_shape_before(u64 address, u32 frame_size);
WALK_STAGE int hotspot_shape_before(u64 address, u32 frame_size)
{
	u32 code = script_peek(address);
	bool by_all = (code >> 10 & 0x1fff) == frame_size;

	if (code == HOTSPOT_RET || code == 0xa9bf7bfd) /* stp x29, x30, [sp, #-16]! */
		return HOTSPOT_NO_FRAME;
	if ((code & 0xff8003ff) == 0xd10003ff) /* sub sp, sp, #n */
		return by_all					? HOTSPOT_NO_FRAME :
		       (code >> 10 & 0x1fff) == frame_size - 16 ? HOTSPOT_ONLY_RECORD :
								  HOTSPOT_WHOLE_FRAME;
	if ((code & 0xff8003ff) == 0x910003ff) /* add sp, sp, #n */
		return by_all ? HOTSPOT_ONLY_ROOM : HOTSPOT_WHOLE_FRAME;
	if ((code & 0xffc07fff) == 0xa9007bfd) /* stp x29, x30, [sp, #n] */
		return HOTSPOT_ONLY_ROOM;
	if (code == 0xa8c17bfd) /* ldp x29, x30, [sp], #16 */
		return HOTSPOT_ONLY_RECORD;
	if ((code & 0xffc07fff) == 0xa9407bfd || code == 0x910003bf || /* ldp; mov sp, x29 */
	    code >> 26 == 0x25 || (code & 0xfffffc1f) == 0xd63f0000)   /* bl; blr */
		return HOTSPOT_WHOLE_FRAME;
	if (code >> 26 == 0x05 || (code & 0xfffffc1f) == 0xd61f0000) /* b; br */
		return HOTSPOT_JUMPS;
	return HOTSPOT_UNDECIDED;
}

WALK_INLINE int hotspot_shape_ahead(const struct hotspot_cursor *at)
{
	int shape = HOTSPOT_UNDECIDED;

	for (int i = 0; i < HOTSPOT_LOOK_AHEAD && shape == HOTSPOT_UNDECIDED; i++)
		shape = hotspot_shape_before(at->pc + 4 * i, at->frame_size);
	return shape;
}

/* Leaves a compiled method that is running, or has called out without an anchor. */
WALK_STAGE int hotspot_leave_compiled(walk_ref ref);
WALK_STAGE int hotspot_leave_compiled(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u64 stubs = at->blob + (u32)script_field(area, vm->nmethod_stubs), pc = at->pc;

	if (!hotspot_is_running(at))
		return hotspot_leave_pushed(area, vm, at, 0);

	/* The method's stubs are trampolines of its calls; a method handle's code has no frame. */
	if (pc >= stubs || !at->frame_size)
		return hotspot_return_by_link(scratch, at, at->sp);

	int shape = hotspot_shape_ahead(at);

	/* A jump leaves the method from its check of the receiver, or after the frame has gone. */
	if (shape == HOTSPOT_JUMPS &&
	    (pc < hotspot_code_start(area, vm, at) +
			     (u16)script_field(area, vm->blob_frame_complete) ||
	     hotspot_shape_before(pc - 4, at->frame_size) == HOTSPOT_ONLY_ROOM))
		shape = HOTSPOT_NO_FRAME;
	if (shape == HOTSPOT_NO_FRAME)
		return hotspot_return_by_link(scratch, at, at->sp);
	if (shape == HOTSPOT_ONLY_ROOM)
		return hotspot_return_by_link(scratch, at, at->sp + at->frame_size);
	if (shape == HOTSPOT_ONLY_RECORD)
		return hotspot_return_through(at, at->sp);

	/* In a whole frame, x30 is free for other uses, or holds the return from the last call. */
	return hotspot_leave_pushed(area, vm, at, 0);
}

WALK_STAGE u64 hotspot_call_target(u64 address)
{
	u32 code[4];

	if (!hotspot_read(code, sizeof(code), address - sizeof(code)))
		return 0;
	if (code[3] >> 26 == 0x25) /* bl */
		return address - 4 + ((s64)((u64)code[3] << 38) >> 36);
	if ((code[3] & 0xfffffc1f) != 0xd63f0000) /* blr */
		return 0;
	if ((code[1] & 0x9f000000) == 0x90000000) { /* adrp; add */
		u64 pages = (code[1] >> 5 & 0x7ffff) << 2 | (code[1] >> 29 & 3);

		return ALIGN_DOWN(address - 12, 4096) + ((s64)(pages << 43) >> 31) +
		       (code[2] >> 10 & 0xfff);
	}
	if (code[0] >> 21 != 0x694 || code[1] >> 21 != 0x795 || code[2] >> 21 != 0x796)
		return 0;

	/* movz; movk; movk */
	return (code[0] >> 5 & 0xffff) | (u64)(code[1] >> 5 & 0xffff) << 16 |
	       (u64)(code[2] >> 5 & 0xffff) << 32;
}

/* Leaves a stub that has set no anchor. Only a return address that proves itself is taken. */
WALK_STAGE int hotspot_leave_stub(walk_ref ref);
WALK_STAGE int hotspot_leave_stub(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u32 name = script_peek(at->blob_name);
	u64 caller_sp = hotspot_caller_sp(scratch, vm);

	/* An adapter may have moved sp, if the register that keeps the caller's is a little above.
	 */
	if (name == HOTSPOT_ADAPTERS && caller_sp - at->sp - 1 < HOTSPOT_MAX_ARGUMENTS)
		return HOTSPOT_LOST;
	if (name == HOTSPOT_ADAPTERS || hotspot_is_frameless(name))
		return hotspot_return_by_link(scratch, at, at->sp);
	if (at->fp >= at->sp && hotspot_called_here(vm, at, script_peek(at->fp + sizeof(u64))))
		return hotspot_return_through(at, at->fp);
	if (hotspot_called_here(vm, at, scratch->regs.x[ARCH_LR]))
		return hotspot_return_by_link(scratch, at, at->sp);

	/* The VM's own code calls stubs too, for its atomic operations above all. */
	if (hotspot_shape_ahead(at) == HOTSPOT_NO_FRAME &&
	    hotspot_return_by_link(scratch, at, at->sp) == WALK_MORE &&
	    !hotspot_in_cache(vm, at->pc))
		return HOTSPOT_IN_NATIVE;
	return HOTSPOT_LOST;
}

/* Leaves the interpreter while it enters or leaves a method, and fp leads to no running frame. */
WALK_STAGE int hotspot_leave_interpreter(walk_ref ref);
WALK_STAGE int hotspot_leave_interpreter(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u64 link = scratch->regs.x[ARCH_LR] & settings.code_mask;

	/* These callers are found by fp alone. */
	if (hotspot_in_interpreter(vm, at, link) || link == vm->call_return)
		return hotspot_return_by_link(scratch, at, at->sp);

	/* On the way out: and sp, x20, #-16; ret. */
	u32 code = script_peek(at->pc);
	u64 caller_sp = hotspot_caller_sp(scratch, vm), operands = scratch->regs.x[20];

	OPAQUE(operands);
	if (code == HOTSPOT_RET)
		caller_sp = at->sp;
	else if (code == 0x927cee9f)
		caller_sp = ALIGN_DOWN(operands, 16);
	return hotspot_return_by_link(scratch, at, caller_sp);
}
