/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The walk of a thread's JavaScript frames.
 *
 * All of V8's frames keep frame pointers. The C++ between them may not, but the walk never enters
 * it: the isolate knows the last frame that left for C++, and each entry from C++ saves the one
 * before.
 */
#pragma once

#include "bpf/runtimes/v8_code.h"
#include "bpf/runtimes/v8_isolate.h"

/* The words around a frame pointer, in work->frame. */
enum {
	V8_FRAME_OFFSET,   /* in the bytecode, as of the last call */
	V8_FRAME_BYTECODE, /* this and the offset only in an interpreted frame */
	V8_FRAME_FUNCTION = 3,
	V8_FRAME_MARKER, /* even: the type of a frame that is no function's */
	V8_FRAME_CALLER,
	V8_FRAME_RETURN,
};

#define V8_MARKER_ENTRY 2
#define V8_MARKER_CONSTRUCT_ENTRY 4
#define V8_MARKER_EXIT 6
#define V8_BUILTINS_SIZE (2 << 20) /* no builtin is further from another */
#define V8_STEP_BATCH 128

#ifdef TARGET_x86_64
#define V8_ENTRY_EXIT_FRAME (-64)
#define V8_ENTRY_FAST_FP (-72)
#define V8_ENTRY_FAST_PC (-80)
#define v8_bytecode_register(regs) ((regs)->r12)
#define v8_offset_register(regs) ((regs)->r9)
#define v8_is_at_edge(code) (frameless_offset(code) >= 0)

WALK_INLINE bool v8_follows_call(struct v8_work *work, u64 address)
{
	u64 code = v8_word(work, address - 8);

	return (u8)(code >> 24) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff;
}

/* The return address of a leaf that has no frame yet, or 0. It may have pushed a register. */
WALK_INLINE u64 v8_leaf_return(struct v8_work *work, const struct arch_regs *regs)
{
	u64 top = v8_word(work, regs->sp);

	if (top == regs->bp || !v8_follows_call(work, top))
		top = v8_word(work, regs->sp + 8);
	return v8_follows_call(work, top) ? top : 0;
}

#define v8_frame_pointer(regs) ((regs)->bp)
#else
#define V8_ENTRY_EXIT_FRAME (-24)
#define V8_ENTRY_FAST_FP (-40)
#define V8_ENTRY_FAST_PC (-48)
#define v8_bytecode_register(regs) ((regs)->x[20])
#define v8_offset_register(regs) ((regs)->x[19])
#define v8_is_at_edge(code) (is_at_edge(code) || is_making_frame(code))

WALK_INLINE u64 v8_leaf_return(struct v8_work *work __attribute__((unused)),
			       const struct arch_regs *regs)
{
	return regs->x[ARCH_LR] & settings.code_mask;
}

#define v8_frame_pointer(regs) ((regs)->x[ARCH_FP])
#endif

WALK_INLINE bool v8_is_generated(const struct v8_work *work, u64 pc)
{
	return pc && pc - work->setup.image_start >= work->setup.image_size &&
	       pc - work->builtin + V8_BUILTINS_SIZE >= 2 * V8_BUILTINS_SIZE;
}

WALK_INLINE void v8_put_words(struct script_area *area, const struct v8_work *work, u64 key,
			      u64 anchor, u32 flags)
{
	if (script_has_room(area, 2)) {
		script_put(area, key);
		script_put(area, (anchor - work->sp) << 32 | flags);
	}
}

/*
 * Adds a frame for work->key. If that key is new, it returns false instead, and the next step reads
 * the same frame again to describe it.
 */
WALK_STAGE int v8_put(walk_ref ref, u64 anchor, u32 offset);
WALK_STAGE int v8_put(walk_ref ref, u64 anchor, u32 offset)
{
	struct script_area *area = area_of(ref);
	struct v8_work *work = v8_work_of(ref);

	if (!area || !work)
		return true;
	if (!work->describing && script_is_new(area, work->key)) {
		v8_add_job(work, V8_JOB_DONE, 0, work->key, 0);
		work->describing = true;
		work->postponed = false;
		return false;
	}
	if (work->borrower)
		v8_put_words(area, work, work->borrower, work->borrower_anchor, V8_PLACE_NATIVE);
	v8_put_words(area, work, work->key, anchor, offset << V8_PLACE_OFFSET_SHIFT);
	return true;
}

/*
 * Goes on from the frame that last called C or C++. A fast call can be made with no frame, so its
 * address does not show that the frame is interpreted.
 */
WALK_INLINE void v8_resume(struct v8_work *work, u64 exit_frame, u64 fast_fp, u64 fast_pc)
{
	bool fast = fast_fp - 1 < exit_frame - 1;

	work->fp = fast ? fast_fp : exit_frame;
	work->pc = fast && v8_is_generated(work, fast_pc) ? fast_pc : 0;
	work->borrower = fast && !work->pc ? fast_pc - 1 : 0;
	work->borrower_anchor = fast_fp;
}

/* The offset of the bytecode that a frame is at, if it is interpreted; work->key follows suit. */
WALK_INLINE u32 v8_bytecode_offset(walk_ref ref, struct v8_work *work, u64 saved)
{
	u64 offset = saved + 1 - work->setup.layout.bytecode_data;

	return offset < v8_find_bytecode(ref, work->frame[V8_FRAME_BYTECODE]) ? offset :
										V8_NO_OFFSET;
}

/* Adds the function that owns work->frame, if one does. Returns what v8_put() does. */
WALK_INLINE bool v8_put_function(walk_ref ref, struct v8_work *work, const struct arch_regs *regs,
				 u64 shared)
{
	u64 pc = work->pc - 1;
	bool generated = v8_is_generated(work, work->pc);
	bool compiled = generated && v8_find_code(ref, pc, V8_MAX_CODE_GRANULES);
	u32 offset = V8_NO_OFFSET;

	if (!v8_find_function(ref, shared))
		return true;
	if (compiled && work->code.kind == V8_IS_BASELINE) {
		if (work->code.data == work->frame[V8_FRAME_BYTECODE]) {
			v8_find_baseline(ref, work);
			offset = pc - work->code.start;
		}
	} else if (compiled) {
		if (v8_optimised_function(work) == shared) {
			v8_find_optimised(ref);
			offset = pc - work->code.start;
		}
	} else if (work->interpreting) {
		offset = v8_bytecode_offset(ref, work, v8_offset_register(regs));
	} else if (work->pc && !generated && !(u32)work->frame[V8_FRAME_OFFSET]) {
		offset = v8_bytecode_offset(ref, work, v8_integer(work->frame[V8_FRAME_OFFSET]));
	}
	return v8_put(ref, work->fp, offset);
}

/*
 * The interrupted code may not own the frame that the frame pointer leads to. If so, this adds what
 * does run, where that is JavaScript, and leaves the owner's address in work->pc, or 0.
 * Returns what v8_put() does.
 */
WALK_INLINE bool v8_leave_leaf(walk_ref ref, struct v8_work *work, const struct arch_regs *regs,
			       u64 owner)
{
	if (!v8_is_generated(work, work->pc)) {
		work->borrower = work->pc;
		work->borrower_anchor = work->sp;
		work->interpreting = v8_bytecode_register(regs) == work->frame[V8_FRAME_BYTECODE];
	} else {
		/* WebAssembly has no headers, so look no further than a prologue reaches. */
		bool optimised = v8_find_code(ref, work->pc, owner ? V8_MAX_CODE_GRANULES : 1) &&
				 work->code.kind != V8_IS_BASELINE;
		u64 shared = optimised ? v8_optimised_function(work) : owner;

		if (shared == owner && !(optimised && v8_is_at_edge(v8_word(work, work->pc)))) {
			work->pc++;
			return true;
		}
		if (v8_find_function(ref, shared) && !v8_put(ref, work->sp, V8_NO_OFFSET))
			return false;
	}
	work->pc = work->interpreting ? 0 : v8_leaf_return(work, regs);
	if (!v8_is_generated(work, work->pc))
		work->pc = 0;
	return true;
}

/* Whether an exit frame's arguments are two integers that fit an allocation: flags, and a size. */
WALK_INLINE bool v8_allocates(struct v8_work *work, u64 fp)
{
	u64 flags = v8_word(work, fp + 16), size = v8_word(work, fp + 24);

	return !(u32)(flags | size) && v8_integer(flags) < 4 && v8_integer(size) % 8 == 0;
}

WALK_INLINE void v8_go_to_caller(struct v8_work *work)
{
	u64 fp = work->fp, marker = work->frame[V8_FRAME_MARKER];

	work->fp = work->frame[V8_FRAME_CALLER];
	work->pc = work->frame[V8_FRAME_RETURN] & settings.code_mask;
	work->interpreting = false;
	work->borrower = 0;
	if (marker == V8_MARKER_EXIT && work->setup.layout.allocates_without_row &&
	    v8_allocates(work, fp))
		work->pc = 0;
	if (fp - 8 >= work->sp &&
	    (marker == V8_MARKER_ENTRY || marker == V8_MARKER_CONSTRUCT_ENTRY)) {
		u64 fast_fp = work->setup.layout.entry_saves_fast_call ?
				      v8_word(work, fp + V8_ENTRY_FAST_FP) :
				      0;
		u64 fast_pc = v8_word(work, fp + V8_ENTRY_FAST_PC);

		v8_resume(work, v8_word(work, fp + V8_ENTRY_EXIT_FRAME), fast_fp, fast_pc);
	}
	if (work->fp <= fp)
		work->fp = 0;
}

/* One job, or else one frame. */
WALK_STAGE int v8_step(walk_ref ref);
WALK_STAGE int v8_step(walk_ref ref)
{
	const struct scratch *scratch = scratch_of(ref);
	struct v8_work *work = v8_work_of(ref);

	if (!scratch || !work)
		return WALK_NO_RULE;
	if (work->job_count && !work->describing)
		return v8_run_job(ref);
	if (work->fp - work->sp >= V8_MAX_STACK || work->fp % 8 ||
	    bpf_probe_read_user(work->frame, sizeof(work->frame),
				(const u64 *)work->fp - V8_FRAME_CALLER))
		return WALK_NO_RULE;

	/* What lies below the stack pointer is left over from earlier calls. */
	bool has_function = work->fp - 16 >= work->sp && v8_is_object(work->frame[V8_FRAME_MARKER]);
	u64 shared = has_function ? v8_field(work, work->frame[V8_FRAME_FUNCTION],
					     work->setup.layout.function_shared) :
				    0;

	if (work->leaf) {
		if (!v8_leave_leaf(ref, work, &scratch->regs, shared))
			return WALK_MORE;
		work->leaf = false;
	} else {
		if (shared && !v8_put_function(ref, work, &scratch->regs, shared))
			return WALK_MORE;
		v8_go_to_caller(work);
	}
	work->describing = false;
	return WALK_MORE;
}

REPEAT_STAGE(v8_steps, v8_step, V8_STEP_BATCH)

WALK_INLINE void v8_begin(struct v8_work *work, const struct arch_regs *regs)
{
	const struct v8_layout *layout = &work->setup.layout;
	u64 exit_frame = v8_word(work, work->isolate + layout->isolate_exit_frame);
	u64 fast_fp = v8_word(work, work->isolate + layout->isolate_fast_fp);

	work->builtin = v8_word(work, work->isolate + layout->isolate_builtin);
	if (work->builtin - work->setup.image_start < work->setup.image_size)
		work->builtin = 0;
	work->salt = hash_mix(hash_mix(work->salt, work->isolate), (u32)bpf_get_current_pid_tgid());
	work->job_count = 0;
	work->interpreting = work->describing = false;
	__builtin_memset(work->maps, 0, sizeof(work->maps));

	v8_resume(work, exit_frame, fast_fp,
		  v8_word(work, work->isolate + layout->isolate_fast_pc));
	work->leaf = work->fp < work->sp;
	if (work->leaf) {
		work->fp = v8_frame_pointer(regs);
		work->pc = arch_pc(regs);
		work->borrower = 0;
	}
}

/* Returns whether the thread runs JavaScript. */
WALK_STAGE int v8_prepare(walk_ref ref);
WALK_STAGE int v8_prepare(walk_ref ref)
{
	const struct scratch *scratch = scratch_of(ref);
	struct v8_work *work = v8_work_of(ref);
	struct script_area *area = area_of(ref);

	if (!scratch || !work || !area)
		return 0;
	work->setup = *(const struct v8_setup *)area->setup.words;
	work->salt = area->salt;
	work->sp = arch_sp(&scratch->regs);
	work->thread = script_thread_pointer();
	if (!v8_find_isolate(ref, work))
		return 0;
	v8_begin(work, &scratch->regs);
	script_put(area, work->sp);
	return true;
}

/* Apart from its preparation, whose stack the steps would not have to spare. */
REPEAT_STAGE(v8_all_steps, v8_steps, V8_STEP_BATCH)

WALK_INLINE void v8_walk(walk_ref ref)
{
	if (v8_prepare(ref))
		v8_all_steps(ref);
}
