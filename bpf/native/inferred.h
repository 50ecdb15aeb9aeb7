/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The walk's side of bpf/shared/inferred.h. Only x86-64 has such rules. */
#pragma once

#include "bpf/native/stack.h"
#include "bpf/native/tracking.h"
#include "bpf/shared/inferred.h"

/* The location of INFERRED_ENTRIES entries. The recorder sets it along with the first. */
u32 inferred_entries = 0;

#ifdef TARGET_x86_64
#define CALL_OPCODE 0xe8
#define CALL_SIZE 5
#define INFERRED_NMI_PAGES 10

/* These runtimes' code is walked by what is known of them. */
#define RUNTIMES_WITH_FRAMES (BIT(RUNTIME_HOTSPOT) | BIT(RUNTIME_V8))

/* Takes one more piece of the page in the window into `loaded`. */
WALK_STAGE int inferred_read_piece(walk_ref ref, u64 number);
WALK_STAGE int inferred_read_piece(walk_ref ref, u64 number)
{
	struct scratch *scratch = scratch_of(ref);

	if (scratch)
		scratch->walk.loaded = inferred_hash_piece(scratch->walk.loaded,
							   (const u64 *)scratch->window +
								   number % INFERRED_PIECES *
									   INFERRED_PIECE_WORDS);
	return 0;
}

/* Puts a page's fingerprint into `loaded`. It borrows the stack's window. */
WALK_STAGE int inferred_read_page(walk_ref ref, u64 start);
WALK_STAGE int inferred_read_page(walk_ref ref, u64 start)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return -1;
	scratch->walk.loaded = scratch->window_size = scratch->refilled = 0;
	if (bpf_probe_read_user(scratch->window, STACK_PAGE, (const void *)start))
		return -1;
#pragma nounroll
	for (u64 number = 0; number < INFERRED_PIECES; number++)
		inferred_read_piece(ref, number);
	return 0;
}

/* Whether the rule leads to the frame record that the frame pointer is at. A guess costs less. */
WALK_INLINE bool inferred_is_framed(const struct walk *walk, u32 location)
{
	const struct rule *rule = location ? arena_at(location) : NULL;

	return rule && rule->cfa_base == ARCH_SP && !(rule->flags & RULE_DEREF) &&
	       walk->regs[ARCH_SP] + rule->cfa_offset == walk->regs[ARCH_FP] + 16;
}

WALK_INLINE const struct inferred_entry *inferred_entry_at(u64 key)
{
	return arena_at(inferred_entries + key % INFERRED_ENTRIES * sizeof(struct inferred_entry));
}

WALK_INLINE const struct inferred_entry *inferred_entry_of(u64 key)
{
	const struct inferred_entry *entry = inferred_entries ? inferred_entry_at(key) : NULL;

	if (entry && entry->tag != inferred_tag(key))
		entry = inferred_entry_at(key ^ 1);
	return entry && entry->tag == inferred_tag(key) ? entry : NULL;
}

WALK_STAGE u32 inferred_look_up(walk_ref ref, u32 pid, u64 address);
WALK_STAGE u32 inferred_look_up(walk_ref ref, u32 pid, u64 address)
{
	struct walk *walk = walk_of(ref);
	u64 key = inferred_key(pid, address);
	const struct inferred_entry *entry = inferred_entry_of(key);

	if (!walk || !entry)
		return inferred_entry_of(inferred_key(pid, INFERRED_REFUSED)) ? FIND_NO_RULE :
										FIND_NOT_LOADED;

	u32 rule = *(const volatile u32 *)&entry->rule;
	u64 check = hash_mix(key, rule);

	if (inferred_is_framed(walk, rule))
		return FIND_NO_RULE;
	if (rule == FIND_NO_RULE) {
		bpf_probe_read_user(&walk->loaded, sizeof(u64),
				    (const void *)ALIGN_DOWN(address, 8));
		return hash_mix(check, walk->loaded) == entry->check ? rule : FIND_NOT_LOADED;
	}
#pragma nounroll
	for (u64 i = 0; i < INFERRED_PAGES && i < entry->count; i++) {
		inferred_read_page(ref, (address / STACK_PAGE + entry->pages[i]) * STACK_PAGE);
		check = hash_mix(check, walk->loaded);
	}
	return check == entry->check ? rule : FIND_NOT_LOADED;
}

/*
 * A routine that shares its caller's frame keeps its return address where a jump could keep its
 * target, so that must be seen to follow a call. Returns as inferred_find().
 */
WALK_INLINE u32 inferred_confirm(walk_ref ref, struct walk *walk, u32 location)
{
	const struct rule *rule = arena_at(location);

	walk->table = 0;
	if (!rule)
		return location;

	/* Calls are made with the stack aligned. This one never returns, and other code follows. */
	if (!walk->interrupted && rule->cfa_base == ARCH_SP && (rule->cfa_offset & 15))
		return FIND_NO_RULE;
	if ((rule->flags & (RULE_SWITCH | RULE_DEREF)) != RULE_SWITCH)
		return location;
	if (step_recover(ref, rule->ops) != WALK_MORE)
		return location;
	if (walk_load_code(ref, (walk->next[REG_PC] - CALL_SIZE) % BIT(REPLAY_RULE_BITS - 1)) !=
	    WALK_MORE)
		return FIND_NOT_LOADED;
	return (u8)walk->loaded == CALL_OPCODE ? location : FIND_NO_TABLE;
}

/*
 * The location of the rule for a frame that has none in a table. Otherwise FIND_NO_RULE to guess,
 * FIND_NO_TABLE to cut the stack, or FIND_NOT_LOADED to ask the recorder for `wanted`.
 */
WALK_STAGE u32 inferred_find(walk_ref ref);
WALK_STAGE u32 inferred_find(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);
	u32 found;

	if (!scratch)
		return FIND_NO_RULE;

	struct walk *walk = &scratch->walk;
	int stub = stub_find_return(ref, walk->regs[ARCH_SP]);

	if (stub != WALK_NO_RULE)
		return stub == WALK_MORE ? FIND_NO_RULE : FIND_NOT_LOADED;
	walk->wanted = REPLAY_RULE + walk->pc;
	if (scratch->parked) {
		found = view_search(scratch, walk->wanted) ? scratch->range.table : FIND_NOT_LOADED;
	} else {
		u32 pid = visible_pid(current_task());

		found = inferred_look_up(ref, pid, walk->pc);
		if (found == FIND_NOT_LOADED || (found != FIND_NO_RULE && !walk->inferred_at))
			walk->inferred_at = walk->pc;
	}
	return found < FIND_FIRST_LOCATION ? found : inferred_confirm(ref, walk, found);
}

/* Code that was reached by a frame pointer is taken to keep one. */
WALK_INLINE bool inferred_may_apply(const struct scratch *scratch)
{
	const struct walk *walk = &scratch->walk;

	return !(scratch->view.runtimes & RUNTIMES_WITH_FRAMES) && !walk->narrow &&
	       walk->depth < WALK_MAX_FRAMES && walk_knows(walk, ARCH_SP) &&
	       walk->regs[ARCH_SP] != walk->framed_sp;
}

/* Returns whether the page ends the fingerprints, as it lies beyond `last` or the code. */
WALK_STAGE int inferred_push_page(walk_ref ref, u64 start, u64 address, u64 last);
WALK_STAGE int inferred_push_page(walk_ref ref, u64 start, u64 address, u64 last)
{
	struct walk *walk = walk_of(ref);

	if (!walk || start > last || (inferred_read_page(ref, start) && start > address))
		return true;
	walk_push(walk, walk->loaded);
	return false;
}

/*
 * Puts a struct fingerprints in place of a parked sample's user frames. It ends with the code that
 * can be read, or `after` pages behind that of `address`.
 */
WALK_STAGE int inferred_take_fingerprints(walk_ref ref, u64 address, u64 before, u64 after);
WALK_STAGE int inferred_take_fingerprints(walk_ref ref, u64 address, u64 before, u64 after)
{
	struct scratch *scratch = scratch_of(ref);
	u64 start = (address / STACK_PAGE - before) * STACK_PAGE;

	if (!scratch)
		return -1;
	walk_push(&scratch->walk, start);
#pragma nounroll
	for (int i = 0; i < INFERRED_WINDOW; i++) {
		if (inferred_push_page(ref, start, address, address + after * STACK_PAGE))
			break;
		start += STACK_PAGE;
	}
	return 0;
}

/* An NMI must be short. Without a view, nothing says yet whether the leaf has a table. */
WALK_INLINE void inferred_park(walk_ref ref, struct scratch *scratch, int end, bool has_view,
			       bool in_nmi)
{
	const struct walk *walk = &scratch->walk;
	bool is_new = end == WALK_UNMAPPED && !walk->after_guess && !walk->inferred_at;
	u64 address = is_new ? walk->wanted : walk->inferred_at;

	if (!has_view)
		inferred_take_fingerprints(ref, arch_pc(&scratch->regs), 1, 1);
	else if (address && in_nmi)
		inferred_take_fingerprints(ref, address, 1, INFERRED_NMI_PAGES);
	else if (address)
		inferred_take_fingerprints(ref, address, INFERRED_WINDOW_BEFORE, INFERRED_WINDOW);
}
#else
#define inferred_find(ref) FIND_NO_RULE
#define inferred_may_apply(scratch) false
#define inferred_park(ref, scratch, end, has_view, in_nmi) ((void)(in_nmi))
#endif
