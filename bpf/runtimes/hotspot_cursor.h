/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a walk of HotSpot's frames stands, and what it can find out about an address. */
#pragma once

#include "bpf/runtimes/thread_keys.h"
#include "bpf/shared/runtimes/hotspot.h"
#include "bpf/shared/step.h"

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_HOPS 48	    /* each passes up to 254 segments of 64 bytes or more */
#define HOTSPOT_MAX_FRAME (1 << 20) /* bytes */

/* How far adapters and deoptimisation may move sp from where a caller left it. */
#define HOTSPOT_MAX_ARGUMENTS 4096

/* Words from an interpreted frame's pointer, the same on x86-64 and arm64. */
enum {
	HOTSPOT_SLOT_CALLER_SP = 1,
	HOTSPOT_SLOT_LAST_SP = 2,
	HOTSPOT_SLOT_METHOD = 3
};

/* What a step returns besides WALK_MORE. */
enum {
	HOTSPOT_LOST,
	HOTSPOT_DONE,
	HOTSPOT_FULL,
	HOTSPOT_IN_NATIVE, /* a stub has been left for the native code that called it */
};

/* What the frame at the cursor is doing. */
enum hotspot_state {
	HOTSPOT_SAMPLED,	/* it was running, and the sample's registers are its own */
	HOTSPOT_SIGNALLED,	/* it was running when a signal came */
	HOTSPOT_CALLING_NATIVE, /* without an anchor: the native walk came to it */
	HOTSPOT_CALLING_STUB,
	HOTSPOT_ANCHORED,
	HOTSPOT_CALLING_JAVA,
};

struct hotspot_cursor {
	u64 pc, sp, fp;
	u64 run_sp; /* where the native walk may meet the current run of frames, at the lowest */
	u64 interpreter_size;
	u64 blob; /* the one that hotspot_find_blob() found */
	u64 blob_name;
	u64 pool;		      /* the last interpreted method's constants, or 0 */
	struct hotspot_anchor anchor; /* of the next run, if that is known */
	u32 blob_length;
	u32 frame_size;	 /* the blob's, in bytes; 0 if it has no fixed frame */
	s32 saved;	 /* bytes of registers that a slow path has put below the frame */
	u32 code_size;	 /* of the last interpreted method */
	u32 fingerprint; /* the same */
	u16 class_hash;	 /* of `pool` */
	u8 state;
	bool stopped; /* by a run that it could not finish */
};

/* Declares `scratch`, `area`, `vm` and `at`, or returns. */
#define HOTSPOT_ENTER(ref)                                                                  \
	struct scratch *scratch = scratch_of(ref);                                          \
	struct script_area *area = area_of(ref);                                            \
	if (!scratch || !area)                                                              \
		return HOTSPOT_LOST;                                                        \
	OPAQUE(area);                                                                       \
	__attribute__((unused)) const struct hotspot_setup *vm = (void *)area->setup.words; \
	__attribute__((unused)) struct hotspot_cursor *at = (void *)area->work

WALK_INLINE bool hotspot_read(void *to, u32 size, u64 address)
{
	return !bpf_probe_read_user(to, size, (const void *)address);
}

/* A step has room for its own frame, for what it assumes, and for the start or the end of a run. */
WALK_INLINE void hotspot_put(struct script_area *area, enum hotspot_kind kind, u64 address,
			     u32 identity, u32 position)
{
	script_put(area, (u64)kind << HOTSPOT_KIND_SHIFT | address);
	script_put(area, (u64)identity << 32 | position);
}

WALK_INLINE bool hotspot_in_cache(const struct hotspot_setup *vm, u64 address)
{
	return address - vm->code_start < vm->code_end - vm->code_start;
}

WALK_INLINE bool hotspot_in_interpreter(const struct hotspot_setup *vm,
					const struct hotspot_cursor *at, u64 address)
{
	return address - vm->interpreter < at->interpreter_size;
}

WALK_INLINE bool hotspot_is_running(const struct hotspot_cursor *at)
{
	return at->state <= HOTSPOT_SIGNALLED;
}

/* Moves to a caller. */
WALK_INLINE int hotspot_return_to(struct hotspot_cursor *at, u64 pc, u64 sp)
{
	if (sp < at->sp || sp - at->sp > HOTSPOT_MAX_FRAME)
		return HOTSPOT_LOST;
	at->pc = pc & settings.code_mask;
	at->sp = sp;
	return WALK_MORE;
}

/* Moves to the caller whose frame pointer and return address are saved at `record`. */
WALK_INLINE int hotspot_return_through(struct hotspot_cursor *at, u64 record)
{
	u64 saved[2];

	if (!hotspot_read(saved, sizeof(saved), record))
		return HOTSPOT_LOST;
	at->fp = saved[0];
	return hotspot_return_to(at, saved[1], record + sizeof(saved));
}

/*
 * The caller's sp is within the record where a method handle has dropped its last argument. On
 * arm64 it can be far below: the interpreter keeps sp under the room that its operands may take,
 * and a callee moves into what they leave free. Such a caller is found by fp alone.
 */
WALK_INLINE int hotspot_leave_interpreted(struct hotspot_cursor *at, u64 caller_sp)
{
	u64 record = at->fp;

	if (hotspot_return_through(at, record) != WALK_MORE)
		return HOTSPOT_LOST;
#ifndef TARGET_x86_64
	if (record - caller_sp <= HOTSPOT_MAX_FRAME)
		return WALK_MORE;
#endif
	at->sp = record;
	return hotspot_return_to(at, at->pc, caller_sp);
}

/* Leaves a complete frame of the current blob. Each ends in a record, though fp may not lead there.
 */
WALK_INLINE int hotspot_leave_frame(struct hotspot_cursor *at)
{
	if (!at->frame_size)
		return HOTSPOT_LOST;
	return hotspot_return_through(at, at->sp + at->frame_size - 2 * sizeof(u64));
}

/*
 * Moves sp above what the code at the cursor seems to have pushed. If it has pushed more, an old
 * return address may be found in place of its own. So the recorder, which can decode every
 * instruction, is given the assumption to check.
 */
WALK_INLINE void hotspot_assume_pushed(struct script_area *area, struct hotspot_cursor *at,
				       u32 compile_id, u32 bytes)
{
	hotspot_put(area, HOTSPOT_ASSUMED, at->pc, compile_id, bytes);
	at->sp += bytes;
}

/* Leaves a compiled method's frame, whose header is in the buffer, from between two points. */
WALK_INLINE int hotspot_leave_pushed(struct script_area *area, const struct hotspot_setup *vm,
				     struct hotspot_cursor *at, u32 bytes)
{
	hotspot_assume_pushed(area, at, script_field(area, vm->nmethod_compile_id), bytes);
	return hotspot_leave_frame(at);
}

/* Sets `blob` to the one that holds `address`. Returns WALK_MORE if there is one. */
WALK_STAGE int hotspot_find_blob(walk_ref ref, u64 address);
WALK_STAGE int hotspot_find_blob(walk_ref ref, u64 address)
{
	HOTSPOT_ENTER(ref);
	u64 start = 0, map = 0;

	for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
		const struct hotspot_heap *heap = &vm->heaps[i];
		u64 inside = mask_if_less(address, heap->end) & ~mask_if_less(address, heap->start);

		start |= heap->start & inside;
		map |= heap->segment_map & inside;
	}

	u64 segment = (address - start) >> (vm->segment_bits & 63);

	for (int i = 0; map && i < HOTSPOT_MAX_HOPS; i++) {
		u8 back;

		if (!hotspot_read(&back, 1, map + segment) || back == HOTSPOT_FREE_SEGMENT)
			break;
		if (!back) {
			at->blob = start + (segment << (vm->segment_bits & 63)) + vm->block_size;
			return WALK_MORE;
		}
		segment -= back;
	}
	return HOTSPOT_LOST;
}

/* Words of a blob's name, which is all that tells some stubs apart. */
#define HOTSPOT_NAME(a, b, c, d) ((u32)(a) | (b) << 8 | (c) << 16 | (d) << 24)
#define HOTSPOT_ADAPTERS HOTSPOT_NAME('I', '2', 'C', '/')

/* Whether native code calls them. */
WALK_INLINE bool hotspot_serves_native(u32 name)
{
	return name == HOTSPOT_NAME('f', 'l', 'u', 's') || /* flush_icache_stub */
	       name == HOTSPOT_NAME('j', 'n', 'i', '_');   /* jni_fast_GetIntField */
}

/* Whether the stubs in a blob of this name leave the stack and the frame pointer alone. */
WALK_INLINE bool hotspot_is_frameless(u32 name)
{
	return name == HOTSPOT_NAME('v', 't', 'a', 'b') || /* vtable chunks */
	       name == HOTSPOT_NAME('I', 'n', 'l', 'i') || /* InlineCacheBuffer */
	       name == HOTSPOT_NAME('M', 'e', 't', 'h') || /* MethodHandles adapters */
	       name == HOTSPOT_NAME('n', 'a', 't', 'i') || /* native signature handlers */
	       hotspot_serves_native(name);
}

/* By architecture: what the call before a return address calls, or 0 if the code does not say. */
WALK_STAGE u64 hotspot_call_target(u64 address);

/* Whether `address` follows a call from the code cache into the current blob. */
WALK_INLINE bool hotspot_called_here(const struct hotspot_setup *vm,
				     const struct hotspot_cursor *at, u64 address)
{
	address &= settings.code_mask;
	return hotspot_in_cache(vm, address) &&
	       hotspot_call_target(address) - at->blob < at->blob_length;
}
