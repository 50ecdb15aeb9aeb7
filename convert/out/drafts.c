// SPDX-License-Identifier: BSD-2-Clause
/* Each thread sorts a part. Then each merges a range of rows, which has a share of every part. */
#include "convert/out/drafts.h"

#include <string.h>

#include "format/base/parallel.h"

#define INSERTION_MAX 32

struct sorting {
	struct draft *drafts;
	struct draft *spare; /* as many, and in the end the result */
	size_t count;
	u32 label_bits; /* hold any label + 1 */
	u32 parts;
};

static int compare_drafts(const struct draft *a, const struct draft *b)
{
	return labels_compare(a->labels, a->depth, b->labels, b->depth);
}

/* A radix sort from the highest bits that differ. `spare` has room for as many. */
static void sort_by_key(struct draft *drafts, struct draft *spare, size_t count)
{
	u64 differing = 0;

	if (count <= INSERTION_MAX) {
		for (size_t i = 1; i < count; i++) {
			struct draft moved = drafts[i];
			size_t at = i;

			for (; at && drafts[at - 1].key > moved.key; at--)
				drafts[at] = drafts[at - 1];
			drafts[at] = moved;
		}
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= drafts[i].key ^ drafts[0].key;
	if (!differing)
		return;

	u32 shift = 56 - min_u64(__builtin_clzll(differing), 56), ends[257] = {};

	for (size_t i = 0; i < count; i++)
		ends[(u8)(drafts[i].key >> shift) + 1]++;
	for (u32 digit = 1; digit < 256; digit++)
		ends[digit] += ends[digit - 1];
	for (size_t i = 0; i < count; i++)
		spare[ends[(u8)(drafts[i].key >> shift)]++] = drafts[i];
	memcpy(drafts, spare, count * sizeof(*drafts));
	for (u32 digit = 0, from = 0; digit < 256; from = ends[digit++]) {
		if (ends[digit] - from > 1)
			sort_by_key(drafts + from, spare, ends[digit] - from);
	}
}

/* Sorts by the labels that fit in a key, and then each run of equal keys by the next ones. */
static void sort_drafts(struct draft *drafts, struct draft *spare, size_t count, u32 level,
			u32 bits)
{
	u32 width = 64 / bits;

	while (count > 1) {
		struct draft *longest = NULL;
		size_t longest_count = 0;

		for (struct draft *draft = drafts; draft < drafts + count; draft++) {
			u64 key = 0;

			if (draft + LABELS_AHEAD < drafts + count)
				__builtin_prefetch(draft[LABELS_AHEAD].labels + level);
			for (u32 i = level; i < level + width; i++)
				key = key << bits | (i < draft->depth ? draft->labels[i] + 1 : 0);
			draft->key = key;
		}
		sort_by_key(drafts, spare, count);
		level += width;
		for (size_t from = 0, to = 1; from < count; from = to++) {
			while (to < count && drafts[to].key == drafts[from].key)
				to++;
			if (drafts[from].depth < level)
				continue;

			/* The longest run waits for the loop, which bounds the recursion. */
			struct draft *run = drafts + from;
			size_t run_count = to - from;

			if (run_count > longest_count) {
				run = longest;
				run_count = longest_count;
				longest = drafts + from;
				longest_count = to - from;
			}
			sort_drafts(run, spare, run_count, level, bits);
		}
		drafts = longest;
		count = longest_count;
	}
}

static void sort_part(void *context, u32 part __attribute__((unused)), size_t from, size_t to)
{
	const struct sorting *sorting = context;

	sort_drafts(sorting->drafts + from, sorting->spare + from, to - from, 0,
		    sorting->label_bits);
}

/* Where a range begins in a part. The first part is the sample that gives the ranges' borders. */
static size_t range_start(const struct sorting *sorting, u32 range, u32 part)
{
	u32 parts = sorting->parts;
	size_t low = parallel_start(sorting->count, parts, part);
	size_t high = parallel_start(sorting->count, parts, part + 1);

	if (!range || range == parts)
		return range ? high : low;

	const struct draft *border =
		&sorting->drafts[parallel_start(sorting->count / parts, parts, range)];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_drafts(&sorting->drafts[middle], border) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Leaves in `row` whether a draft begins one. No row straddles two ranges. */
static void merge_range(void *context, u32 range, size_t from __attribute__((unused)),
			size_t to __attribute__((unused)))
{
	const struct sorting *sorting = context;
	const struct draft *drafts = sorting->drafts;
	struct draft *first = sorting->spare;
	size_t next[PARALLEL_PARTS_MAX], end[PARALLEL_PARTS_MAX];
	u32 parts = 0;

	for (u32 part = 0; part < sorting->parts; part++) {
		next[parts] = range_start(sorting, range, part);
		end[parts] = range_start(sorting, range + 1, part);
		first += next[parts] - range_start(sorting, 0, part);
		parts += next[parts] < end[parts];
	}
	for (struct draft *merged = first; parts; merged++) {
		u32 least = 0;

		for (u32 part = 1; part < parts; part++) {
			if (compare_drafts(&drafts[next[part]], &drafts[next[least]]) < 0)
				least = part;
		}
		if (next[least] + LABELS_AHEAD < end[least]) {
			const struct draft *soon = &drafts[next[least] + LABELS_AHEAD];

			labels_prefetch(soon->labels, soon->depth);
		}
		*merged = drafts[next[least]++];
		merged->row = merged == first || compare_drafts(merged - 1, merged) != 0;
		if (next[least] == end[least]) {
			next[least] = next[--parts];
			end[least] = end[parts];
		}
	}
}

size_t drafts_sort(struct drafts *drafts, size_t label_count, u32 parts)
{
	if (!drafts->count)
		return 0;

	struct sorting sorting = {
		.drafts = drafts->items,
		.spare = mem_resize(NULL, drafts->count, sizeof(struct draft)),
		.count = drafts->count,
		.label_bits = 64 - __builtin_clzll(label_count | 1),
		.parts = parts,
	};
	size_t rows = 0;

	parallel_run(sorting.count, parts, sort_part, &sorting);
	parallel_run(parts, parts, merge_range, &sorting);
	free(drafts->items);
	drafts->items = sorting.spare;
	drafts->capacity = drafts->count;
	array_for_each(draft, drafts) {
		rows += draft->row;
		draft->row = rows - 1;
	}
	return rows;
}
