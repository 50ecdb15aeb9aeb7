// SPDX-License-Identifier: BSD-2-Clause
#include "format/profile/totals.h"

#define BATCH_BYTES (512 << 10)
#define BATCH_BYTES_MAX (2 << 20)
#define AHEAD 8 /* samples, for which the place in the table of stacks is fetched */

void totals_deinit(struct totals *totals)
{
	array_deinit(totals);
	intern_deinit(&totals->stacks);
	array_deinit(&totals->firsts);
	intern_deinit(&totals->later_keys);
	array_deinit(&totals->laters);
}

/* A new total gets the next number. */
static u32 number_total(struct totals *totals, const struct total *key)
{
	size_t size = offsetof(struct total, samples);

	while (totals->firsts.count <= key->stack)
		array_push(&totals->firsts, 0);

	u32 *first = &totals->firsts.items[key->stack];

	if (!*first)
		return (*first = totals->count + 1) - 1;
	if (!memcmp(&totals->items[*first - 1], key, size))
		return *first - 1;

	u32 later = intern_add(&totals->later_keys, key, size);

	if (later == totals->laters.count)
		array_push(&totals->laters, totals->count);
	return totals->laters.items[later];
}

u32 totals_add(struct totals *totals, const struct total *part)
{
	u32 number = number_total(totals, part);

	if (number == totals->count) {
		array_push(totals, *part);
	} else {
		totals->items[number].samples += part->samples;
		totals->items[number].weight += part->weight;
	}
	return number;
}

static void add_batch(void *context)
{
	const struct totals_queue *queue = context;

	/* Copies, since the reading thread writes to the same cache lines. */
	struct totals totals = *queue->totals;
	struct totals_batch batch = queue->adding;
	const u8 *stack = batch.stacks.data;

	array_for_each(queued, &batch) {
		queued->hash = hash_bytes(stack, queued->size);
		stack += queued->size;
	}
	stack = batch.stacks.data;
	array_for_each(queued, &batch) {
		if (queued + AHEAD < batch.items + batch.count)
			intern_prefetch(&totals.stacks, queued[AHEAD].hash);
		queued->part.stack =
			intern_add_hashed(&totals.stacks, stack, queued->size, queued->hash);
		totals_add(&totals, &queued->part);
		stack += queued->size;
	}
	*queue->totals = totals;
}

static void turn_batches(struct totals_queue *queue)
{
	struct totals_batch full = queue->filling;

	parallel_wait(&queue->job);
	queue->filling = queue->adding;
	queue->filling.count = queue->filling.stacks.size = 0;
	queue->adding = full;
}

void totals_queue_add(struct totals_queue *queue, const struct total *part, const u32 *stack,
		      u32 depth)
{
	struct totals_batch *batch = &queue->filling;

	array_push(batch, (struct queued_total){ *part, .size = depth * sizeof(*stack) });
	buffer_put(&batch->stacks, stack, depth * sizeof(*stack));

	size_t size = batch->stacks.size + batch->count * sizeof(*batch->items);

	/* The other thread may share its CPU, and the reader should not wait for that. */
	if (size < BATCH_BYTES || (size < BATCH_BYTES_MAX && parallel_is_busy(&queue->job)))
		return;
	turn_batches(queue);
	parallel_begin(&queue->job, add_batch, queue);
}

static void batch_deinit(struct totals_batch *batch)
{
	array_deinit(batch);
	buffer_deinit(&batch->stacks);
}

void totals_queue_finish(struct totals_queue *queue)
{
	turn_batches(queue);
	add_batch(queue);
	batch_deinit(&queue->filling);
	batch_deinit(&queue->adding);
}
