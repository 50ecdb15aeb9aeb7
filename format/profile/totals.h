/* SPDX-License-Identifier: BSD-2-Clause */
/* Numbers distinct stacks, and sums the samples that have the same. All zero is empty. */
#pragma once

#include "format/base/intern.h"
#include "format/base/parallel.h"

/* The samples of one series, thread, name of that thread, and stack. */
struct total {
	u32 series;
	u32 task; /* its serial */
	u32 comm; /* a string */
	u32 stack;
	u64 samples;
	u64 weight;
};

struct totals {
	ARRAY(struct total);
	struct intern stacks;
	ARRAY(u32) firsts; /* by stack: its first total + 1, or 0. Most have no other */
	struct intern later_keys;
	ARRAY(u32) laters; /* by key */
};

void totals_deinit(struct totals *totals);

/* Adds `part` to the total that has its key, and returns the number of that. */
u32 totals_add(struct totals *totals, const struct total *part);

/* A sample whose stack has no number yet. */
struct queued_total {
	struct total part;
	u32 size; /* of its stack, which lies behind that of the one before */
	u32 hash;
};

struct totals_batch {
	ARRAY(struct queued_total);
	struct buffer stacks;
};

/*
 * Adds samples on another thread, a batch at a time and in their order, so the numbers are the same
 * as without it. Set `totals`, and leave those alone until the queue is finished.
 */
struct totals_queue {
	struct totals *totals;
	struct totals_batch filling;
	struct totals_batch adding;
	struct parallel_job job;
};

void totals_queue_add(struct totals_queue *queue, const struct total *part, const u32 *stack,
		      u32 depth);

/* Adds the rest, and frees the queue's memory. */
void totals_queue_finish(struct totals_queue *queue);
