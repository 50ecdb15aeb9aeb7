/* SPDX-License-Identifier: BSD-2-Clause */
/* The rows of a flame graph before those that read the same are merged, and their sorting. */
#pragma once

#include "format/base/memory.h"

struct draft {
	union {
		u64 key; /* some of its labels, so that sorting seldom leaves the array */
		u64 row; /* once it is sorted */
	};
	u32 *labels;
	u32 depth;
	u32 total;
};

struct drafts {
	ARRAY(struct draft);
};

/*
 * Sorts them by their labels, which are all below `label_count`, on `parts` threads. Those that
 * read the same get the same row. Returns the number of rows.
 */
size_t drafts_sort(struct drafts *drafts, size_t label_count, u32 parts);

/* Rows that are neighbours lie anywhere in memory, so loops ask for them this many ahead. */
#define LABELS_AHEAD 8

static inline void labels_prefetch(const u32 *labels, u32 depth)
{
	__builtin_prefetch(labels);
	__builtin_prefetch(labels + depth / 2);
	__builtin_prefetch(labels + depth - 1);
}

static inline int labels_compare(const u32 *a, u32 a_depth, const u32 *b, u32 b_depth)
{
	for (u32 level = 0, shared = min_u64(a_depth, b_depth); level < shared; level++) {
		if (a[level] != b[level])
			return a[level] < b[level] ? -1 : 1;
	}
	return compare_u64(a_depth, b_depth);
}
