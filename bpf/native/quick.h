/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each CPU's cache from a code address to its QUICK word.
 *
 * Between two samples the workload pushes all of this out of the CPU's caches, so a frame costs one
 * memory access: a set is one cache line. A table takes three, each depending on the last.
 */
#pragma once

#include "bpf/native/lookup.h"

/* Neighbours share a set, so that one entry serves a whole loop. */
#define CACHE_STRETCH_BITS 7

WALK_INLINE u64 cache_set_number(u64 address)
{
	address >>= CACHE_STRETCH_BITS;
	return (address ^ address >> RULE_CACHE_BITS) & (BIT(RULE_CACHE_BITS) - 1);
}

/* The QUICK word, or 0. Most sets hold one entry, so branches cost less than trying all ways. */
WALK_INLINE u64 cache_find(const struct scratch *scratch, u32 view_id, u64 address)
{
	const struct cached_rule *set = scratch->cache[cache_set_number(address)];

	OPAQUE(set);
#pragma unroll
	for (int way = 0; way < RULE_CACHE_WAYS; way++) {
		u64 extent = set[way].extent;

		if (address - (extent >> CACHED_LENGTH_BITS) < extent % BIT(CACHED_LENGTH_BITS) &&
		    set[way].view_id == view_id)
			return set[way].quick;
	}
	return 0;
}

/* Of the row that was found last, which holds `address`. */
WALK_INLINE void cache_add(struct scratch *scratch, u32 view_id, u64 address, u32 quick)
{
	struct cached_rule *set = scratch->cache[cache_set_number(address)];
	u64 start = address - scratch->walk.row_before;
	u64 length = scratch->walk.row_before + scratch->walk.row_left;

	if (address >> (64 - CACHED_LENGTH_BITS))
		return;
#pragma unroll
	for (int way = RULE_CACHE_WAYS - 1; way; way--)
		set[way] = set[way - 1];
	set[0] = (struct cached_rule){ start << CACHED_LENGTH_BITS | length, view_id, quick };
}
