// SPDX-License-Identifier: BSD-2-Clause
#include "convert/answers/picture.h"

#include "convert/out/drafts.h"
#include "convert/out/svg.h"

struct canvas {
	const struct picture *picture;
	struct flame flame;
	u32 *labels;	     /* by function */
	struct intern paths; /* by row: its labels */
	struct buffer scratch;
};

static int compare_functions(const void *left, const void *right)
{
	const struct ledger_function *const *a = left, *const *b = right;

	return strcmp((*a)->id.name, (*b)->id.name) ?: strcmp((*a)->id.module, (*b)->id.module);
}

static int compare_rows(const void *left, const void *right)
{
	const struct flame_row *a = left, *b = right;

	return labels_compare(a->labels, a->depth, b->labels, b->depth);
}

static void add_labels(struct canvas *canvas)
{
	const struct ledger *ledger = canvas->picture->ledger;
	function_list sorted = {};

	array_for_each(function, &ledger->functions)
		array_push(&sorted, function);
	array_sort(&sorted, compare_functions);
	array_for_each(function, &sorted) {
		canvas->labels[*function - ledger->functions.items] = canvas->flame.labels.count;
		array_push(&canvas->flame.labels,
			   (struct flame_label){ (*function)->id.name, (*function)->id.kind });
	}
	array_deinit(&sorted);
}

/* NULL if the filter does not take the path. */
static struct flame_row *row_of(struct canvas *canvas, const struct ledger *ledger, u32 number)
{
	const char *filter = canvas->picture->filter;
	struct ledger_path path = ledger_path(ledger, number);
	bool taken = !filter;

	canvas->scratch.size = 0;
	for (u32 i = 0; i < path.depth; i++) {
		buffer_put_u32(&canvas->scratch, canvas->labels[path.functions[i]]);
		taken = taken ||
			(i &&
			 function_matches(&ledger->functions.items[path.functions[i]].id, filter));
	}
	if (!taken)
		return NULL;

	u32 row = intern_add(&canvas->paths, canvas->scratch.data, canvas->scratch.size);

	if (row == canvas->flame.rows.count)
		array_push(&canvas->flame.rows, (struct flame_row){ .depth = path.depth });
	return &canvas->flame.rows.items[row];
}

static void add_rows(struct canvas *canvas, const struct ledger *ledger, bool is_before)
{
	array_for_each(amount, &ledger->amounts) {
		struct flame_row *row = row_of(canvas, ledger, amount - ledger->amounts.items);

		if (!row)
			continue;
		*(is_before ? &row->before : &row->weight) = amount->weight;
		row->variance += amount->variance;
		canvas->flame.weight += row->weight * !is_before;
	}
}

void picture_draw(const struct picture *picture, struct output_file *output)
{
	auto_free u32 *labels = mem_zalloc(picture->ledger->functions.count * sizeof(u32));
	struct canvas canvas = { .picture = picture, .labels = labels };
	struct flame *flame = &canvas.flame;

	add_labels(&canvas);
	add_rows(&canvas, picture->ledger, false);
	if (picture->before)
		add_rows(&canvas, picture->before, true);
	array_for_each(row, &flame->rows)
		row->labels = intern_key(&canvas.paths, row - flame->rows.items);
	array_sort(&flame->rows, compare_rows);
	svg_draw(&(struct svg_graph){ flame, picture->series, picture->title,
				      .differential = picture->before },
		 output);
	flame_deinit(flame);
	intern_deinit(&canvas.paths);
	buffer_deinit(&canvas.scratch);
}
