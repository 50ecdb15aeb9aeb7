/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From an address to its rule: through the view to a table, both in the arena. */
#pragma once

#include "bpf/native/maps.h"
#include "bpf/shared/replay.h"
#include "bpf/shared/step.h"

_Static_assert(TABLE_READ_MAX <= ARENA_OVERLAP, "a read must fit in one chunk");

WALK_INLINE const void *arena_at(u32 location)
{
	u32 number = location >> ARENA_CHUNK_BITS;
	const struct arena_chunk *chunk = NULL;

	if (number < ARENA_BANK_CHUNKS) {
		chunk = array_at(&first_bank, number);
	} else {
		void *bank = array_at(&banks, number / ARENA_BANK_CHUNKS);

		if (bank)
			chunk = array_at(bank, number % ARENA_BANK_CHUNKS);
	}
	if (!chunk)
		return NULL;

	u64 offset = location;

	OPAQUE(offset);
	return chunk->bytes + (offset & (ARENA_CHUNK_SIZE - 1));
}

WALK_INLINE const void *walk_table_at(walk_ref ref __attribute__((unused)), u32 location)
{
	return arena_at(location);
}

WALK_INLINE bool range_holds(const struct view_range *range, u64 address)
{
	return address - range->start < range->end - range->start;
}

/* Forgets the range that was found last, unless it is of the view that the walk now has. */
WALK_INLINE void view_enter(struct scratch *scratch)
{
	u64 view = (u64)scratch->view.id << 32 | scratch->view.location;

	/* A replay's view changes in place, and the empty one is no process's own. */
	if (scratch->range_view != view || scratch->parked || !view)
		scratch->range.start = scratch->range.end = 0;
	scratch->range_view = view;
}

/* Copies the range that holds `address` into the scratch space. Returns whether there is one. */
WALK_INLINE bool view_search(struct scratch *scratch, u64 address)
{
	const struct view_range *range;

	if (!scratch->view.count)
		return false;

	u64 at = scratch->view.location, left = scratch->view.count;

	for (int i = 0; i < VIEW_MAX_BITS && left > 1; i++) {
		u64 half = left / 2;

		range = arena_at(at + half * sizeof(*range));
		if (!range)
			return false;
		at += half * sizeof(*range) & ~mask_if_less(address, range->start);
		left -= half;
	}
	range = arena_at(at);
	if (!range || !range_holds(range, address))
		return false;
	scratch->range = *range;
	return true;
}

WALK_STAGE u32 walk_find(walk_ref ref, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return FIND_NO_TABLE;

	const struct view_range *range = &scratch->range;

	if (address >> ADDRESS_BITS)
		return FIND_UNMAPPED;
	if (!range_holds(range, address) && !view_search(scratch, address))
		return scratch->parked || !scratch->view.id ? FIND_NOT_LOADED : FIND_UNMAPPED;
	if (range->table < FIND_FIRST_LOCATION)
		return range->table;
	return table_search(ref, &scratch->walk, range->table, range->index, address - range->base);
}
