// SPDX-License-Identifier: BSD-2-Clause
#include "format/unwind/builder.h"

#include "format/base/huge.h"

void builder_init(struct builder *builder, const struct loadable *image,
		  const struct unwind_arch *arch)
{
	*builder = (struct builder){ .image = image, .arch = arch };
	builder_ops(builder, NULL, 0);
	builder_rule(builder, &(struct rule){ .kind = RULE_NONE });
	builder_rule(builder, &(struct rule){ .kind = RULE_UNSUPPORTED });
}

void builder_deinit(struct builder *builder)
{
	intern_deinit(&builder->rules);
	intern_deinit(&builder->op_lists);
	array_deinit(&builder->rows);
	array_deinit(&builder->new_rows);
}

/* Past the limit, only what is already there has a number. */
static s64 add_bounded(struct intern *intern, const void *key, size_t size)
{
	if (intern_count(intern) >= TABLE_MAX_RULES)
		return intern_find(intern, key, size);
	return intern_add(intern, key, size);
}

u32 builder_ops(struct builder *builder, const struct rule_op *ops, size_t count)
{
	s64 number = add_bounded(&builder->op_lists, ops, count * sizeof(*ops));

	return number < 0 ? 0 : number;
}

u32 builder_rule(struct builder *builder, const struct rule *rule)
{
	if (rule->kind == RULE_STEP && !rule->ops)
		return RULE_NUMBER_UNSUPPORTED;

	s64 number = add_bounded(&builder->rules, rule, sizeof(*rule));

	return number < 0 ? RULE_NUMBER_UNSUPPORTED : number;
}

u32 builder_rule_from_ops(struct builder *builder, u8 base, u8 flags, const struct rule_op *ops,
			  size_t count)
{
	return builder_rule(builder, &(struct rule){ .kind = RULE_STEP,
						     .flags = flags,
						     .cfa_base = base,
						     .cfa_index = REG_NONE,
						     .ops = builder_ops(builder, ops, count) });
}

void builder_expect(struct builder *builder, size_t count)
{
	builder_rows *rows = &builder->new_rows;

	count = min_u64(count, BUILDER_MAX_ROWS);
	if (rows->count || count <= rows->capacity)
		return;
	free(rows->items);
	huge_reserve(rows, count);
}

void builder_make_room(struct builder *builder)
{
	builder_rows *rows = &builder->new_rows;

	if (builder->rows.count + rows->count >= BUILDER_MAX_ROWS) {
		builder->too_large = true;
		rows->count = 0;
	}
	array_reserve(rows, rows->count + 1);
}

static void close_span(struct builder *builder)
{
	if (builder->span_end)
		builder_append(builder, builder->span_end, RULE_NUMBER_NONE);
	builder->span_start = builder->span_end = 0;
}

bool builder_span(struct builder *builder, u64 start, u64 end)
{
	const struct elf_segment *segment = loadable_segment(builder->image, start);

	close_span(builder);
	if (!segment || !segment->executable || end <= start || builder->too_large)
		return false;
	builder->span_bias = segment->address - segment->offset;
	end = min_u64(end, segment->address + segment->size) - builder->span_bias;
	if (end > BUILDER_MAX_OFFSET) {
		builder->too_large = true;
		return false;
	}
	builder->span_start = start - builder->span_bias;
	builder->span_end = end;
	builder_append(builder, builder->span_start, RULE_NUMBER_NONE);
	return true;
}

void builder_fill(struct builder *builder, u64 start, u64 end, u32 rule)
{
	if (builder_span(builder, start, end))
		builder_row(builder, start, rule);
}

size_t rows_before(const struct builder_row *rows, size_t count, u32 offset)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (rows[middle].offset < offset)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/*
 * Merges in place: the old rows move up to make room, and come back down among the new. Between
 * new spans, which is nearly everywhere, they move in bulk.
 */
static void merge(builder_rows *rows, const builder_rows *added, bool on_top)
{
	size_t total = rows->count + added->count;

	array_reserve(rows, total);

	struct builder_row *old = rows->items + added->count, *end = rows->items + total;
	u32 old_rule = RULE_NUMBER_NONE, new_rule = RULE_NUMBER_NONE;

	memmove(old, rows->items, rows->count * sizeof(*old));
	rows->count = 0;
	for (size_t n = 0; n < added->count || old < end;) {
		u32 new_offset = n < added->count ? added->items[n].offset : ~0U;
		size_t bulk = new_rule ? 0 : rows_before(old, end - old, new_offset);

		if (bulk) {
			old_rule = old[bulk - 1].rule;
			memmove(rows->items + rows->count, old, bulk * sizeof(*old));
			rows->count += bulk;
			old += bulk;
			continue;
		}

		u32 offset = min_u64(new_offset, old < end ? old->offset : ~0U);

		if (old < end && old->offset == offset)
			old_rule = old++->rule;
		if (new_offset == offset)
			new_rule = added->items[n++].rule;
		rows_append(rows, offset, on_top ? new_rule ?: old_rule : old_rule ?: new_rule);
	}
}

static void commit(struct builder *builder, bool on_top)
{
	close_span(builder);
	if (!builder->rows.count) {
		array_deinit(&builder->rows);
		builder->rows = builder->new_rows;
		builder->new_rows = (builder_rows){};
	} else if (builder->new_rows.count) {
		merge(&builder->rows, &builder->new_rows, on_top);
		builder->new_rows.count = 0;
	}
}

void builder_commit(struct builder *builder)
{
	commit(builder, false);
}

void builder_override(struct builder *builder)
{
	commit(builder, true);
}
