/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reading the user stack, live or parked, through a window. One helper call costs as much as
 * copying several hundred bytes, so a window is far cheaper than a call for each word.
 */
#pragma once

#include "bpf/native/lookup.h"
#include "bpf/native/park.h"

/* A frame's saved registers lie just below the word that is asked for first. */
#define WINDOW_BEHIND 64
#define CACHE_LINE 64

/* Beyond this, the lines that are copied in vain cost more than another call. */
#define WINDOW_LIVE_MAX 1536

WALK_INLINE int window_copy(struct scratch *scratch, u64 start, u64 size)
{
	scratch->window_size = 0;
	OPAQUE(size);
	if (size > STACK_PAGE || bpf_probe_read_user(scratch->window, size, (const void *)start))
		return -1;
	scratch->window_start = start;
	scratch->window_size = size - (sizeof(u64) - 1);
	return 0;
}

/* Where a window for `address` begins: never on the page before, which may be absent. */
WALK_INLINE u64 window_start_for(u64 address)
{
	return max_u64(ALIGN_DOWN(address - WINDOW_BEHIND, CACHE_LINE),
		       ALIGN_DOWN(address, STACK_PAGE));
}

/* A read that touches an absent page fails whole, so this one never leaves its page. */
WALK_INLINE u64 window_size_from(const struct scratch *scratch, u64 start, u64 address)
{
	u64 size = min_u64(STACK_PAGE - start % STACK_PAGE, WINDOW_LIVE_MAX);

	return address < scratch->stack_top ?
		       min_u64(size, scratch->stack_top + sizeof(u64) - start) :
		       size;
}

WALK_INLINE int window_read_live(struct scratch *scratch, u64 address)
{
	u64 start = window_start_for(address);

	return window_copy(scratch, start, window_size_from(scratch, start, address));
}

WALK_INLINE int window_move(walk_ref ref, struct scratch *scratch, u64 address)
{
	if (!scratch->parked)
		return window_read_live(scratch, address);

	const struct parked_page *page = park_find(ref, scratch, address);

	scratch->window_size = 0;
	if (!page || bpf_probe_read_kernel(scratch->window, STACK_PAGE, page->bytes))
		return -1;
	scratch->window_start = ALIGN_DOWN(address, STACK_PAGE);
	scratch->window_size = STACK_PAGE - (sizeof(u64) - 1);
	return 0;
}

WALK_INLINE u64 window_word(const struct scratch *scratch, u64 offset)
{
	OPAQUE(offset);
	return *(const u64 *)(scratch->window + (offset & (STACK_PAGE - 1)));
}

WALK_STAGE int walk_load(walk_ref ref, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return -1;
	if (address - scratch->window_start >= scratch->window_size &&
	    (window_move(ref, scratch, address) ||
	     address - scratch->window_start >= scratch->window_size))
		return -1;
	scratch->walk.loaded = window_word(scratch, address - scratch->window_start);
	return 0;
}

WALK_STAGE u32 walk_leaf_code(walk_ref ref)
{
	const struct scratch *scratch = scratch_of(ref);
	u32 code = 0;

	if (!scratch)
		return 0;
	if (scratch->parked) {
		const struct parked_page *page = pool_page(scratch->parked);

		return page ? page->leaf_code : 0;
	}
	bpf_probe_read_user(&code, sizeof(code), (const void *)arch_pc(&scratch->regs));
	return code;
}

WALK_STAGE int walk_load_code(walk_ref ref, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return WALK_NO_RULE;

	u64 *code = &scratch->walk.loaded;

	if (scratch->parked) {
		scratch->walk.wanted = REPLAY_CODE + address;
		if (!view_search(scratch, REPLAY_CODE + address))
			return WALK_WANTS_TABLE;

		const u64 *copy = arena_at(scratch->range.table + address % STACK_PAGE);

		*code = copy ? *copy : 0;
	} else if (bpf_probe_read_user(code, sizeof(*code), (const void *)address)) {
		/* The code may end with its page. */
		bpf_probe_read_user(code, sizeof(*code), (const void *)ALIGN_DOWN(address, 8));
		*code >>= address % 8 * 8;
	}
	return WALK_MORE;
}
