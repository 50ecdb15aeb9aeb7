/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The walk's loop.
 *
 * Nearly every frame needs only the stack pointer, the frame pointer and the return address, so
 * the loop tracks just those, from QUICK words in a cache. Any other frame takes the full step. If
 * that needs a register that the quick steps forgot, the walk starts again without them.
 */
#pragma once

#include "bpf/native/bridges.h"
#include "bpf/native/inferred.h"
#include "bpf/native/known.h"
#include "bpf/native/quick.h"

#define QUICK_BATCH 4 /* each costs the verifier 700 instructions */

/* A frame takes at most two advances when quick, and one more when careful. */
#define ADVANCE_BATCH 128
#define ADVANCE_BATCHES (3 * WALK_MAX_FRAMES / ADVANCE_BATCH + 1)

/* Why the quick steps stopped, besides WALK_MORE and the ends. */
enum {
	QUICK_OUTSIDE_WINDOW = WALK_PARKED + 1, /* `wanted` is the stack address */
	QUICK_DECLINED,
};

WALK_INLINE void store_frame(struct scratch *scratch, u64 position, u64 address)
{
	OPAQUE(position);
	scratch->frames[position & (ARRAY_SIZE(scratch->frames) - 1)] = address;
}

/* Where positions are not wanted they all go to one place, which costs less than asking. */
WALK_INLINE void push_frame(struct scratch *scratch, u64 address, u64 sp)
{
	u64 at = scratch->walk.depth & scratch->position_mask;

	OPAQUE(at);
	scratch->positions[at & (WALK_MAX_FRAMES - 1)] = stack_position(sp);
	store_frame(scratch, scratch->report.kernel_depth + scratch->walk.depth++, address);
}

WALK_INLINE void walk_push(struct walk *walk, u64 address)
{
	push_frame((void *)walk - offsetof(struct scratch, walk), address, walk_position(walk));
}

/*
 * Looks an address up in its table. Returns its QUICK word, now cached, or 0. Known code lies
 * elsewhere in each process, so its words are cached by their offset in the mapping.
 */
WALK_STAGE u32 quick_learn(walk_ref ref, u64 address);
WALK_STAGE u32 quick_learn(walk_ref ref, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	u32 view_id = scratch->view.id;
	u64 key = address;

	if (__builtin_expect(!view_id, false) && known_recall(scratch, address)) {
		view_id = scratch->known.id;
		key -= scratch->range.start;

		u32 quick = cache_find(scratch, view_id, key);

		if (quick)
			return quick;
	}

	u32 found = walk_find(ref, address);
	const struct rule *rule = found < FIND_FIRST_LOCATION ? NULL : arena_at(found);

	if (!rule || !rule_quick(rule, address))
		return 0;
	if (rule->flags & RULE_PLT) { /* the word is not the whole row's */
		scratch->walk.row_before = 0;
		scratch->walk.row_left = 1;
	}
	if (view_id)
		cache_add(scratch, view_id, key, rule->quick);
	return rule->quick;
}

/* One frame by its QUICK word. */
WALK_INLINE int quick_step(walk_ref ref, struct scratch *scratch)
{
	struct walk *walk = &scratch->walk;
	u64 address = walk_address(walk);
	u64 quick = cache_find(scratch, scratch->view.id, address) ?: quick_learn(ref, address);

	if (!quick || (quick & QUICK_GUESSED) || walk->depth >= WALK_MAX_FRAMES)
		return QUICK_DECLINED;
	if (quick & QUICK_ROOT) {
		push_frame(scratch, address, walk->regs[ARCH_SP]);
		return walk_reached_root(walk);
	}

	u64 cfa = quick_cfa(quick, walk->regs[ARCH_SP], walk->regs[ARCH_FP]);
	u64 pc_at = cfa - quick_pc_below(quick) - scratch->window_start;
	u64 fp_at = cfa - quick_fp_below(quick) - scratch->window_start;

	if (cfa <= walk->regs[ARCH_SP])
		return QUICK_DECLINED;
	if (pc_at >= scratch->window_size) {
		walk->wanted = scratch->window_start + pc_at;
		return QUICK_OUTSIDE_WINDOW;
	}
	if (quick_fp_below(quick)) {
		if (fp_at >= scratch->window_size)
			return QUICK_DECLINED;
		walk->regs[ARCH_FP] = window_word(scratch, fp_at);
	}
	push_frame(scratch, address, walk->regs[ARCH_SP]);
	walk->pc = window_word(scratch, pc_at) & settings.code_mask;
	walk->regs[ARCH_SP] = cfa;
	walk->interrupted = false;
	return WALK_MORE;
}

WALK_INLINE int quick_steps(walk_ref ref, struct scratch *scratch)
{
	struct walk *walk = &scratch->walk;
	u64 needed = BIT(ARCH_SP) | BIT(ARCH_FP);
	u32 depth = walk->depth;

	if (scratch->careful || (walk->known & needed) != needed)
		return QUICK_DECLINED;

	int result = REPEAT(quick_step(ref, scratch), QUICK_BATCH);

	if (walk->depth != depth) {
		walk->known = needed;
		walk->floor = walk->regs[ARCH_SP];
		walk->after_guess = false;
		scratch->lost_registers = true;
	}
	return result;
}

WALK_STAGE int unwind_restart(walk_ref ref, int careful);
WALK_STAGE int unwind_restart(walk_ref ref, int careful)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return WALK_NO_RULE;
	arch_load_regs(scratch->walk.regs, &scratch->regs);
	scratch->walk.narrow = arch_is_32_bit(&scratch->regs);
	walk_begin(&scratch->walk, arch_pc(&scratch->regs), BIT(ARCH_REG_COUNT) - 1);
	scratch->walk.code_mask = settings.code_mask;
	scratch->careful = careful;
	scratch->lost_registers = false;
	scratch->window_size = scratch->refilled = scratch->report.guessed_at = 0;
	view_enter(scratch);

	const struct parked_page *first = scratch->parked ? pool_page(scratch->parked) : NULL;

	scratch->walk.regs[REG_THREAD] =
		first ? first->tls : arch_thread_pointer((const void *)bpf_get_current_task());
	if (first && first->claims >= PARK_NOT_COPIED) {
		scratch->walk.wanted = REPLAY_NOT_COPIED;
		return WALK_WANTS_TABLE;
	}
	if (first && first->address == PARK_NO_ROOM) {
		walk_push(&scratch->walk, scratch->walk.pc);
		return WALK_POOL_FULL;
	}
	return WALK_MORE;
}

/* If a probe has displaced the frame's pc, puts the true one back and returns 1. */
WALK_STAGE int unwind_undo_probe(walk_ref ref);
WALK_STAGE int unwind_undo_probe(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);
	struct displaced *displaced = displaced_of(ref);

	if (!scratch || !displaced)
		return 0;
	if (scratch->parked) {
		struct parked_page *first = pool_page(scratch->parked);

		if (!first || first->address != PARK_DISPLACED)
			return 0;
		bpf_probe_read_kernel(displaced, sizeof(*displaced), first->bytes);
	} else if (!scratch->walk.asked_probes) {
		displaced_read(displaced, current_task());
		scratch->walk.asked_probes = true;
	}
	return displaced_restore(displaced, &scratch->walk);
}

/* One frame by the full step. */
WALK_STAGE int unwind_slowly(walk_ref ref);
WALK_STAGE int unwind_slowly(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return WALK_NO_RULE;

	u64 address = walk_address(&scratch->walk);
	u32 found = walk_find(ref, address);

	if (found == FIND_NOT_LOADED && !scratch->view.id && !scratch->parked &&
	    known_search(ref, address))
		return WALK_MORE;
	if (found < FIND_FIRST_LOCATION && unwind_undo_probe(ref))
		return WALK_MORE;

	/* The range's own answer is for generated code. Java's leaves stale frame pointers. */
	if (found == FIND_NO_RULE && scratch->range.table == FIND_NO_RULE &&
	    (scratch->view.runtimes & BIT(RUNTIME_HOTSPOT)) &&
	    scratch->walk.depth < WALK_MAX_FRAMES) {
		walk_push(&scratch->walk, address);
		return bridge_cross(ref) ? WALK_MORE : WALK_NO_RULE;
	}

	if (found == FIND_NO_RULE && inferred_may_apply(scratch)) {
		found = inferred_find(ref);
		if (found == FIND_NOT_LOADED || found == FIND_NO_TABLE) {
			walk_push(&scratch->walk, address);
			return found == FIND_NO_TABLE ? WALK_NO_RULE : WALK_WANTS_TABLE;
		}
	}
	scratch->walk.known |= BIT(REG_THREAD);

	int result = walk_step(ref, &scratch->walk, found);

	if (scratch->walk.guessed && !scratch->report.guessed_at)
		scratch->report.guessed_at = address;
	return result == WALK_UNKNOWN_REGISTER && scratch->lost_registers ?
		       unwind_restart(ref, true) :
		       result;
}

WALK_STAGE int unwind_advance(walk_ref ref);
WALK_STAGE int unwind_advance(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return WALK_NO_RULE;

	int result = quick_steps(ref, scratch);

	if (result < QUICK_OUTSIDE_WINDOW)
		return result;
	if (result == QUICK_OUTSIDE_WINDOW && scratch->refilled != scratch->walk.wanted) {
		scratch->refilled = scratch->walk.wanted;
		if (!window_move(ref, scratch, scratch->refilled))
			return WALK_MORE;
	}
	return unwind_slowly(ref);
}

REPEAT_STAGE(unwind_some, unwind_advance, ADVANCE_BATCH)

/* Walks from the scratch space's `regs`, with its `view`. */
WALK_INLINE int unwind(walk_ref ref)
{
	int result = unwind_restart(ref, false);

	if (result == WALK_MORE)
		result = REPEAT(unwind_some(ref), ADVANCE_BATCHES);
	return result == WALK_MORE ? WALK_TOO_DEEP : result;
}
