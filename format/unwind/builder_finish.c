// SPDX-License-Identifier: BSD-2-Clause
/* The builder's last step: from rows and numbered rules to the bytes of bpf/shared/table.h. */
#include <endian.h>

#include "format/base/huge.h"
#include "format/unwind/builder.h"

/* The slot's distance in words below the CFA, or 0 if a QUICK word cannot say it. */
static u32 quick_slot(const struct rule_op *op)
{
	s64 words = -(s64)op->offset / 8;

	if (!op->load || op->base != REG_CFA || op->align || op->offset % 8)
		return 0;
	return words > 0 && words <= QUICK_SLOT_MAX ? words : 0;
}

static u32 quick_word(const struct unwind_arch *arch, const struct rule *rule,
		      const struct rule_op *ops)
{
	if ((rule->flags & ~(RULE_PLT | RULE_GUESSED)) || rule->kind != RULE_STEP)
		return !rule->flags && rule->kind == RULE_ROOT ? QUICK_ROOT : 0;
	if ((rule->cfa_base != arch->sp && rule->cfa_base != arch->fp) || rule->cfa_offset <= 0 ||
	    rule->cfa_offset % 8 || (u32)rule->cfa_offset / 8 > QUICK_CFA_MAX)
		return 0;

	u32 word = (u32)rule->cfa_offset / 8 << QUICK_CFA_SHIFT |
		   (rule->flags & RULE_GUESSED ? QUICK_GUESSED : 0) |
		   (rule->cfa_base == arch->fp ? QUICK_FROM_FP : 0);

	for (const struct rule_op *op = ops; op < ops + rule->op_count; op++) {
		if (op->target == arch->sp)
			return 0;
		if (op->target != arch->fp && op->target != REG_PC)
			continue;
		if (!quick_slot(op))
			return 0;
		word |= quick_slot(op) << (op->target == REG_PC ? QUICK_PC_SHIFT : QUICK_FP_SHIFT);
	}
	return word;
}

static u8 widen(const struct unwind_arch *arch, u8 reg)
{
	return arch->wide_registers && reg < arch->register_count ? arch->wide_registers[reg] : reg;
}

static void put_ops(const struct unwind_arch *arch, const struct rule_op *ops, size_t count,
		    struct buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		struct rule_op op = ops[i];

		op.target = widen(arch, op.target);
		op.base = widen(arch, op.base);
		buffer_put(out, &op, sizeof(op));
	}
}

static void put_rules(const struct builder *builder, struct buffer *out)
{
	auto_free u32 *op_locations = mem_zalloc(intern_count(&builder->op_lists) * sizeof(u32));

	buffer_put_zeros(out, intern_count(&builder->rules) * sizeof(struct rule));
	for (u32 number = 0; number < intern_count(&builder->rules); number++) {
		struct rule rule = *(const struct rule *)intern_key(&builder->rules, number);
		const struct rule_op *ops = intern_key(&builder->op_lists, rule.ops);
		size_t size = intern_size(&builder->op_lists, rule.ops);

		if (!op_locations[rule.ops]) {
			op_locations[rule.ops] = out->size;
			put_ops(builder->arch, ops, size / sizeof(*ops), out);
		}
		rule.ops = op_locations[rule.ops];
		rule.op_count = size / sizeof(*ops);
		if (builder->arch->wide_registers && rule.kind == RULE_STEP)
			rule.flags |= RULE_NARROW;
		rule.cfa_base = widen(builder->arch, rule.cfa_base);
		rule.cfa_index = widen(builder->arch, rule.cfa_index);
		rule.quick = quick_word(builder->arch, &rule, ops);
		memcpy(out->data + rule_location(number), &rule, sizeof(rule));
	}
}

static void put_rows(const struct builder *builder, struct table_header *table)
{
	u32 *index = (u32 *)((u8 *)table + table->index);
	u8 *start = (u8 *)table, *at = (u8 *)(index + table->block_count + 1);
	const builder_rows rows = builder->rows;
	u32 block = 0, base = table->base;

	/* The row that holds as block 0 begins. */
	memset(at, 0, TABLE_ROW_SIZE);
	at += TABLE_ROW_SIZE;
	array_for_each(row, &rows) {
		u32 offset = row->offset - base;
		u32 packed = offset % TABLE_BLOCK_SIZE | row->rule << TABLE_BLOCK_BITS;

		while (block <= offset / TABLE_BLOCK_SIZE)
			index[block++] = at - start;
		packed = htole32(packed);
		memcpy(at, &packed, sizeof(packed));
		at += TABLE_ROW_SIZE;
	}
	index[block] = at - start;
}

struct table_header *builder_finish(const struct builder *builder, struct error *error)
{
	if (builder->too_large) {
		error_format(error, 0, "more than %u rows, or code beyond 4 GiB", BUILDER_MAX_ROWS);
		return NULL;
	}

	const builder_rows *rows = &builder->rows;
	struct table_header header = { .row_count = rows->count,
				       .rule_count = intern_count(&builder->rules) };
	auto_buffer struct buffer out = {};

	if (rows->count) {
		header.base = ALIGN_DOWN(rows->items[0].offset, TABLE_BLOCK_SIZE);
		header.block_count =
			(rows->items[rows->count - 1].offset - header.base) / TABLE_BLOCK_SIZE + 1;
	}
	buffer_extend(&out, sizeof(header));
	put_rules(builder, &out);
	header.index = out.size;
	header.size = header.index + (header.block_count + 1) * sizeof(u32) +
		      (rows->count + 1) * TABLE_ROW_SIZE;

	/* The last row is stored as four bytes. */
	struct table_header *table = huge_allocate(header.size + 1);

	memcpy(table, out.data, out.size);
	*table = header;
	put_rows(builder, table);
	return table;
}
