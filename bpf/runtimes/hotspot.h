/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The walk of HotSpot's frames. Java frames come in runs, each of which ends at the stub through
 * which native code called Java. That stub's frame leads to the anchor of the run before.
 *
 * An interpreted frame has a frame pointer. Any other belongs to a blob of the code cache, which
 * states its size. A run counts only if it reaches the call stub's frame.
 */
#pragma once

#if defined(TARGET_x86_64)
#include "bpf/runtimes/hotspot_x86_64.h"
#else
#include "bpf/runtimes/hotspot_arm64.h"
#endif

#define HOTSPOT_STEP_BATCH 64
#define HOTSPOT_STEP_WORDS 8

/* The call stub has its frame this near to its call. */
#define HOTSPOT_CALL_STUB_REACH 48

/* Sets the cursor's anchor to the current thread's, if that is one of the VM's. */
WALK_STAGE int hotspot_find_anchor(walk_ref ref);
WALK_STAGE int hotspot_find_anchor(walk_ref ref)
{
	HOTSPOT_ENTER(ref);

	if (script_read_keys(ref))
		return HOTSPOT_LOST;
#pragma nounroll
	for (u32 key = 0; key < SCRIPT_THREAD_KEYS; key++) {
		u64 thread = area->keys[key];

		if (!thread)
			continue;

		u64 base = script_peek(thread + vm->thread_stack_base);

		if (base - at->sp >= script_peek(thread + vm->thread_stack_size) ||
		    base - at->sp >= BIT(32))
			continue;
		hotspot_read(&at->anchor, sizeof(at->anchor), thread + vm->thread_anchor);

		/* The collector's threads have other things there. */
		if (at->anchor.sp < at->sp || at->anchor.sp >= base)
			at->anchor.sp = 0;
		break;
	}
	return HOTSPOT_DONE;
}

WALK_INLINE int hotspot_begin_run(struct script_area *area, struct hotspot_cursor *at,
				  enum hotspot_state state)
{
	at->state = state;
	at->run_sp = at->sp - (state == HOTSPOT_ANCHORED ? HOTSPOT_ANCHOR_SLACK : 0);
	hotspot_put(area, HOTSPOT_RUN, at->sp, 0, 0);
	return WALK_MORE;
}

/* Goes on to the run of the cursor's anchor. */
WALK_INLINE int hotspot_take_anchor(struct script_area *area, const struct hotspot_setup *vm,
				    struct hotspot_cursor *at)
{
	if (at->anchor.sp < at->sp)
		return HOTSPOT_DONE;
	at->pc = (at->anchor.pc ?: script_peek(at->anchor.sp - sizeof(u64))) & settings.code_mask;
	if (!hotspot_in_cache(vm, at->pc))
		return HOTSPOT_DONE;
	at->sp = at->anchor.sp;
	at->fp = at->anchor.fp;
	at->anchor.sp = 0;
	return hotspot_begin_run(area, at, HOTSPOT_ANCHORED);
}

/* The cursor has come to native code. */
WALK_STAGE int hotspot_end_run(walk_ref ref);
WALK_STAGE int hotspot_end_run(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	struct bridge bridge = { at->run_sp, at->sp, at->pc, at->sp, at->fp };

	if (!script_bridge(scratch, &bridge))
		return HOTSPOT_DONE;
	return hotspot_take_anchor(area, vm, at);
}

WALK_INLINE int hotspot_step_call_stub(walk_ref ref, const struct hotspot_setup *vm,
				       struct hotspot_cursor *at)
{
	/* The wrapper is a local variable of the stub's caller. */
	u64 wrapper = script_peek(at->fp - HOTSPOT_WRAPPER_SLOT * sizeof(u64));

	if (at->fp - at->sp > HOTSPOT_MAX_ARGUMENTS || wrapper - at->fp > HOTSPOT_MAX_ARGUMENTS ||
	    !hotspot_read(&at->anchor, sizeof(at->anchor), wrapper + vm->wrapper_anchor) ||
	    hotspot_return_through(at, at->fp) != WALK_MORE || hotspot_in_cache(vm, at->pc))
		return HOTSPOT_LOST;
	return hotspot_end_run(ref);
}

/* Sets the cursor's `code_size` and `fingerprint`. Returns where the bytecodes start, or 0. */
WALK_STAGE u64 hotspot_identify(walk_ref ref, u64 method);
WALK_STAGE u64 hotspot_identify(walk_ref ref, u64 method)
{
	HOTSPOT_ENTER(ref);
	u64 constant = script_peek(method + vm->method_const);

	if (!script_fetch(area, constant, vm->const_method_size))
		return 0;

	u64 pool = script_field(area, vm->const_method_pool);
	u64 index = (u16)script_field(area, vm->const_method_name);
	u64 name = script_peek(pool + vm->pool_size + index * sizeof(u64));

	at->code_size = (u16)script_field(area, vm->const_method_code_size);
	if (pool != at->pool) {
		u64 symbol = script_peek(script_peek(pool + vm->pool_holder) + vm->class_name);

		at->pool = hotspot_read(&at->class_hash, sizeof(u16), symbol + vm->symbol_hash) ?
				   pool :
				   0;
	}

	/* A page of the VM's archive of classes is not there until something has touched it. */
	at->fingerprint = name && at->pool ? hotspot_fingerprint(constant, name, at->class_hash,
								 at->code_size) :
					     0;
	return constant + vm->const_method_size;
}

/* Whether fp leads to the frame of the code at the cursor, and not to one further up. */
WALK_INLINE bool hotspot_owns_frame(const struct hotspot_cursor *at, u64 last_sp)
{
	/* A frame has a last sp just while it calls Java. */
	if (at->state <= HOTSPOT_CALLING_NATIVE)
		return at->sp + sizeof(u64) >= last_sp || hotspot_is_back(at->pc);
	return at->state != HOTSPOT_CALLING_JAVA ||
	       last_sp - at->sp + HOTSPOT_MAX_ARGUMENTS < 2 * HOTSPOT_MAX_ARGUMENTS;
}

WALK_STAGE int hotspot_step_interpreted(walk_ref ref);
WALK_STAGE int hotspot_step_interpreted(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u64 below = vm->bcp_slot * sizeof(u64);

	if (at->fp - at->sp <= below || at->fp - at->sp > HOTSPOT_MAX_FRAME ||
	    !script_fetch(area, at->fp - below, below))
		return HOTSPOT_LOST;

	u64 bcp = script_field(area, 0);
	u64 method = script_field(area, below - HOTSPOT_SLOT_METHOD * sizeof(u64));
	u64 last_sp = script_field(area, below - HOTSPOT_SLOT_LAST_SP * sizeof(u64));
	u64 caller_sp = script_field(area, below - HOTSPOT_SLOT_CALLER_SP * sizeof(u64));

	/* Later releases count it in words from fp. */
	if ((s64)last_sp < 0)
		last_sp = at->fp + last_sp * sizeof(u64);
	if (!hotspot_owns_frame(at, last_sp))
		return HOTSPOT_LOST;

	/* A native method has no bytecodes, and JDK 8 keeps an index there while it collects. */
	u64 start = hotspot_identify(ref, method), index = bcp < start ? bcp : bcp - start;

	if (!start || index > at->code_size)
		return HOTSPOT_LOST;

	/* The slot is brought up to date only for calls. */
	if (!last_sp && at->state != HOTSPOT_ANCHORED)
		index = at->state == HOTSPOT_SAMPLED ? hotspot_bcp(&scratch->regs) - start : ~0ULL;
	hotspot_put(area, HOTSPOT_INTERPRETED, method, at->fingerprint,
		    index < at->code_size ? index : HOTSPOT_NO_POSITION);
	at->state = HOTSPOT_CALLING_JAVA;
	return hotspot_leave_interpreted(at, caller_sp);
}

/* The blob's header is in the buffer. */
WALK_STAGE int hotspot_step_compiled(walk_ref ref);
WALK_STAGE int hotspot_step_compiled(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u64 stubs = (u32)script_field(area, vm->nmethod_stubs), offset = at->pc - at->blob;
	bool running = hotspot_is_running(at);

	/* A frame that awaits deoptimisation returns to a stub, and keeps its real address. */
	if (!running && offset > stubs) {
		s32 slot = script_field(area, vm->nmethod_original_pc);

		offset = script_peek(at->sp + slot) - at->blob;
		if (offset > stubs)
			return HOTSPOT_LOST;
	}

	/* A method's stubs pass its calls on, and the frame that they return to stands for them. */
	if (offset < stubs || !running)
		hotspot_put(area, running ? HOTSPOT_INTERRUPTED : HOTSPOT_COMPILED, at->blob,
			    script_field(area, vm->nmethod_compile_id), offset);

	int result = at->state < HOTSPOT_ANCHORED ? hotspot_leave_compiled(ref) :
						    hotspot_leave_frame(at);

	at->state = HOTSPOT_CALLING_JAVA;
	return result;
}

/*
 * Java code returns to two kinds of stub that have a frame pointer and no size: one that native
 * code has called, and one that fetches more of a virtual thread's frames. The frame pointer of the
 * second is that of the frame which mounted the thread.
 */
WALK_INLINE int hotspot_step_returned_to(walk_ref ref, struct script_area *area,
					 const struct hotspot_setup *vm, struct hotspot_cursor *at)
{
	u32 name = script_peek(at->blob_name);
	bool is_upcall = name == HOTSPOT_NAME('u', 'p', 'c', 'a');

	if ((!is_upcall && name != HOTSPOT_NAME('S', 't', 'u', 'b')) || at->fp < at->sp ||
	    hotspot_return_through(at, at->fp) != WALK_MORE ||
	    hotspot_in_cache(vm, at->pc) == is_upcall)
		return HOTSPOT_LOST;
	if (is_upcall)
		return hotspot_end_run(ref);
	hotspot_put(area, HOTSPOT_FROZEN, 0, 0, 0);
	return WALK_MORE;
}

WALK_STAGE int hotspot_step_stub(walk_ref ref);
WALK_STAGE int hotspot_step_stub(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	bool running = hotspot_is_running(at);

	if (at->state == HOTSPOT_CALLING_JAVA && !at->frame_size)
		return hotspot_step_returned_to(ref, area, vm, at);
	hotspot_put(area, HOTSPOT_STUB, at->blob_name, 0, 0);
	if (running &&
	    at->pc - vm->call_return + HOTSPOT_CALL_STUB_REACH < 2 * HOTSPOT_CALL_STUB_REACH)
		return hotspot_step_call_stub(ref, vm, at);
	if (running)
		hotspot_find_anchor(ref);

	/* The frame is complete if there is an anchor, or if fp is just where its record belongs.
	 */
	if (at->frame_size &&
	    (!running || at->anchor.sp || at->fp + 2 * sizeof(u64) == at->sp + at->frame_size)) {
		at->sp = running && at->anchor.sp ? at->anchor.sp : at->sp;
		at->anchor.sp = 0;
		at->state = HOTSPOT_CALLING_JAVA;
		return hotspot_leave_frame(at);
	}

	int left = hotspot_leave_stub(ref);

	if (left == HOTSPOT_LOST)
		return HOTSPOT_LOST;
	at->state = HOTSPOT_CALLING_STUB;
	if (left == HOTSPOT_IN_NATIVE ||
	    (hotspot_serves_native(script_peek(at->blob_name)) && !hotspot_in_cache(vm, at->pc)))
		return hotspot_end_run(ref);
	return WALK_MORE;
}

WALK_INLINE int hotspot_step_interpreter(walk_ref ref, struct script_area *area,
					 struct hotspot_cursor *at)
{
	int result = hotspot_step_interpreted(ref);

	if (result != HOTSPOT_LOST || at->state != HOTSPOT_SAMPLED)
		return result;
	hotspot_put(area, HOTSPOT_STUB, 0, 0, 0);
	result = hotspot_leave_interpreter(ref);
	at->state = HOTSPOT_CALLING_JAVA;
	return result;
}

WALK_STAGE int hotspot_step(walk_ref ref);
WALK_STAGE int hotspot_step(walk_ref ref)
{
	HOTSPOT_ENTER(ref);

	if (!script_has_room(area, HOTSPOT_STEP_WORDS))
		return HOTSPOT_FULL;
	if (at->pc == vm->call_return)
		return hotspot_step_call_stub(ref, vm, at);
	if (hotspot_in_interpreter(vm, at, at->pc))
		return hotspot_step_interpreter(ref, area, at);

	/* A small stub's blob may end where readable memory does. */
	if (hotspot_find_blob(ref, at->pc) != WALK_MORE ||
	    (!script_fetch(area, at->blob, vm->nmethod_size) &&
	     !script_fetch(area, at->blob, vm->blob_size)))
		return HOTSPOT_LOST;

	u32 words = script_field(area, vm->blob_frame_size);

	at->frame_size = words < HOTSPOT_MAX_FRAME / sizeof(u64) ? words * sizeof(u64) : 0;
	at->blob_length = script_field(area, vm->blob_length);
	at->blob_name = script_field(area, vm->blob_name);
	if ((u16)script_field(area, vm->blob_header_size) == vm->nmethod_size)
		return hotspot_step_compiled(ref);
	return hotspot_step_stub(ref);
}

REPEAT_STAGE(hotspot_steps, hotspot_step, HOTSPOT_STEP_BATCH)

WALK_INLINE void hotspot_follow(walk_ref ref, struct script_area *area, struct hotspot_cursor *at)
{
	int result = REPEAT(hotspot_steps(ref), WALK_MAX_FRAMES / HOTSPOT_STEP_BATCH);

	at->stopped = result != HOTSPOT_DONE;
	if (result == HOTSPOT_LOST)
		hotspot_put(area, HOTSPOT_ASTRAY, 0, 0, 0);
}

/*
 * Finds the first run of a thread that is in native code. Java calls short functions of the VM
 * without an anchor, but those keep frame pointers, and the call proves the record that is found.
 */
WALK_STAGE int hotspot_enter_from_native(walk_ref ref);
WALK_STAGE int hotspot_enter_from_native(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	u64 sp = at->sp;

	hotspot_find_anchor(ref);
	if (at->anchor.sp)
		return hotspot_take_anchor(area, vm, at);
#pragma nounroll
	for (int i = 0; i < HOTSPOT_NATIVE_RECORDS; i++) {
		if (at->fp < at->sp || hotspot_return_through(at, at->fp) != WALK_MORE)
			break;
		if (!hotspot_in_cache(vm, at->pc))
			continue;

		u64 target = hotspot_call_target(at->pc);

		if (!target || hotspot_in_cache(vm, target))
			break;
		return hotspot_begin_run(area, at, HOTSPOT_CALLING_NATIVE);
	}
	at->sp = sp;
	return HOTSPOT_DONE;
}

WALK_STAGE int hotspot_walk(walk_ref ref);
WALK_STAGE int hotspot_walk(walk_ref ref)
{
	HOTSPOT_ENTER(ref);

	scratch->bridges.exclusive = true;
	*at = (struct hotspot_cursor){
		.pc = arch_pc(&scratch->regs),
		.sp = arch_sp(&scratch->regs),
		.fp = hotspot_fp(&scratch->regs),
		.interpreter_size = (u32)script_peek(vm->interpreter_size_at),
	};
	if (!vm->code_end)
		return 0;
	if (hotspot_in_cache(vm, at->pc))
		hotspot_begin_run(area, at, HOTSPOT_SAMPLED);
	else if (hotspot_enter_from_native(ref) != WALK_MORE)
		return 0;
	hotspot_follow(ref, area, at);
	return 0;
}

/*
 * The native walk has stopped in generated code that neither an anchor nor frame pointers led
 * to, as below a signal handler. Returns whether there is a new bridge.
 */
WALK_STAGE int hotspot_resume(walk_ref ref);
WALK_STAGE int hotspot_resume(walk_ref ref)
{
	HOTSPOT_ENTER(ref);
	const struct walk *walk = &scratch->walk;
	u32 bridges = scratch->bridge_count;

	if (at->stopped || walk->regs[ARCH_SP] < at->sp || !hotspot_in_cache(vm, walk->pc) ||
	    !script_has_room(area, HOTSPOT_STEP_WORDS))
		return false;
	at->pc = walk->pc;
	at->sp = walk->regs[ARCH_SP];
	at->fp = walk->known & BIT(ARCH_FP) ? walk->regs[ARCH_FP] : 0;
	at->anchor.sp = 0;
	hotspot_begin_run(area, at, walk->interrupted ? HOTSPOT_SIGNALLED : HOTSPOT_CALLING_NATIVE);
	hotspot_follow(ref, area, at);
	return scratch->bridge_count > bridges;
}
