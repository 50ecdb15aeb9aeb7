// SPDX-License-Identifier: BSD-2-Clause
/* Work that is shared between threads, with more of those than the machine may have CPUs. */
#include "tests/unit/unit.h"

#include <string.h>

#include "convert/out/drafts.h"
#include "format/base/parallel.h"

#define DEPTH_MAX 12

/* The labels are small, so their bytes compare as they do. */
static int compare_labels(const struct draft *a, const struct draft *b)
{
	return memcmp(a->labels, b->labels, min_u64(a->depth, b->depth) * sizeof(u32)) ?:
		       compare_u64(a->depth, b->depth);
}

static void check_sorting(u32 count, u32 label_count, u32 parts)
{
	auto_free u32 *labels = mem_resize(NULL, count, DEPTH_MAX * sizeof(u32));
	auto_free bool *seen = mem_zalloc(count);
	struct drafts drafts = {};
	u64 seed = count, row = 0;

	for (size_t i = 0; i < (size_t)count * DEPTH_MAX; i++)
		labels[i] = random_below(&seed, label_count);
	for (size_t i = 0; i < count; i++)
		array_push(&drafts, (struct draft){ .labels = labels + i * DEPTH_MAX,
						    .depth = 1 + random_below(&seed, DEPTH_MAX),
						    .total = i });

	size_t rows = drafts_sort(&drafts, label_count, parts);

	assert_int_equal(drafts.count, count);
	array_for_each(draft, &drafts) {
		int order = draft == drafts.items ? 0 : compare_labels(draft - 1, draft);

		assert_true(order <= 0);
		row += order < 0;
		assert_int_equal(draft->row, row);
		assert_false(seen[draft->total]);
		seen[draft->total] = true;
	}
	assert_int_equal(rows, row + 1);
	array_deinit(&drafts);
}

TEST(drafts_get_the_same_rows_on_any_number_of_threads)
{
	for (u32 parts = 1; parts <= PARALLEL_PARTS_MAX; parts++) {
		check_sorting(3, 2, parts);
		check_sorting(3000, 1, parts);
		check_sorting(3001, 2, parts);
		check_sorting(3002, 200, parts);
	}
}

struct counting {
	u32 taken;
	u32 delivered;
	u32 out_of_order;
	u32 refused; /* the piece whose delivery ends the work */
	u32 pieces[PARALLEL_PARTS_MAX];
};

static bool take_number(void *context, u32 part)
{
	struct counting *counting = context;

	if (counting->taken == 500)
		return false;
	counting->pieces[part] = counting->taken++;
	return true;
}

static void dawdle(void *context, u32 part)
{
	usleep(hash_u64(((struct counting *)context)->pieces[part]) % 200);
}

static bool deliver_number(void *context, u32 part)
{
	struct counting *counting = context;

	counting->out_of_order += counting->pieces[part] != counting->delivered++;
	return counting->pieces[part] != counting->refused;
}

TEST(a_stream_delivers_in_order_until_it_is_refused)
{
	const struct parallel_stream stream = { take_number, dawdle, deliver_number };
	struct counting whole = { .refused = ~0U }, cut = { .refused = 100 };

	parallel_stream_run(&stream, 8, &whole);
	assert_int_equal(whole.delivered, 500);
	parallel_stream_run(&stream, 8, &cut);
	assert_in_range(cut.taken, 101, 108);
	assert_int_equal(cut.delivered, cut.taken);
	assert_int_equal(whole.out_of_order + cut.out_of_order, 0);
}

UNIT_MAIN(cmocka_unit_test(drafts_get_the_same_rows_on_any_number_of_threads),
	  cmocka_unit_test(a_stream_delivers_in_order_until_it_is_refused))
