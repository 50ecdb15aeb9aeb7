// SPDX-License-Identifier: BSD-2-Clause
/* The builder, DWARF expressions and CFI, on small files made in memory. */
#include <dwarf.h>

#include "format/unwind/compile.h"
#include "format/unwind/expression.h"
#include "format/unwind/gaps.h"
#include "format/unwind/x86_64/sources.h"
#include "tests/tools/rows.h"
#include "tests/unit/unit.h"

#define BIAS 0x400000
#define EH_HEADER 0x100
#define EH_FRAME 0x108
#define CODE 0x1000
#define CODE_SIZE 0x10000
#define FUNCTION (BIAS + CODE)

#define RIP 16

#define BYTES(...) cursor_over((const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))
#define ADVANCE(bytes) (DW_CFA_advance_loc | (bytes))

/* An executable without section headers, so its CFI is found through PT_GNU_EH_FRAME. */
static struct {
	u8 bytes[CODE + CODE_SIZE];
	struct buffer frames;
	struct loadable image;
	struct table_header *table;
} file;

static void open_file(void)
{
	const Elf64_Ehdr header = {
		.e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 3,
	};
	const Elf64_Phdr segments[] = {
		{ PT_LOAD, PF_R, 0, BIAS, .p_filesz = CODE },
		{ PT_LOAD, PF_R | PF_X, CODE, FUNCTION, .p_filesz = CODE_SIZE },
		{ PT_GNU_EH_FRAME, PF_R, EH_HEADER, BIAS + EH_HEADER, .p_filesz = 8 },
	};
	const u8 eh_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, 0xff, 0xff, 4, 0, 0, 0 };
	struct error error;

	loadable_close(&file.image);
	memset(file.bytes, 0, sizeof(file.bytes));
	memcpy(file.bytes, &header, sizeof(header));
	memcpy(file.bytes + sizeof(header), segments, sizeof(segments));
	memcpy(file.bytes + EH_HEADER, eh_header, sizeof(eh_header));
	if (file.frames.size)
		memcpy(file.bytes + EH_FRAME, file.frames.data, file.frames.size);
	buffer_deinit(&file.frames);
	assert_int_equal(loadable_open_memory(&file.image, file.bytes, sizeof(file.bytes), &error),
			 0);
}

static void keep_table(struct table_header *table)
{
	assert_non_null(table);
	free(file.table);
	file.table = table;
}

/* Adds a CIE with the usual initial rules, and an FDE of `size` bytes of code. */
static void add_function(const char *augmentation, u64 start, u32 size, struct cursor program)
{
	const u8 rest[] = {
		1, 0x78, RIP, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, RSP, 8, DW_CFA_offset | RIP, 1
	};
	struct buffer *out = &file.frames;
	size_t cie = out->size;

	buffer_put_u32(out, 6 + strlen(augmentation) + sizeof(rest));
	buffer_put_u32(out, 0);
	buffer_put_u8(out, 1);
	buffer_put_string(out, augmentation);
	buffer_put(out, rest, sizeof(rest));
	buffer_put_u32(out, 13 + cursor_left(&program));
	buffer_put_u32(out, out->size - cie);
	buffer_put_u32(out, start);
	buffer_put_u32(out, size);
	buffer_put_u8(out, 0);
	buffer_put(out, program.at, cursor_left(&program));
}

static void compile(void)
{
	struct error error;

	open_file();
	keep_table(table_compile_from(&file.image, NULL, TABLE_FROM_CFI, &error));
}

static void compile_function(struct cursor program)
{
	add_function("zR", FUNCTION, 64, program);
	compile();
}

static struct caller at(u64 offset)
{
	return table_step(&unwind_x86_64, file.table, FUNCTION + offset, CODE + offset);
}

static u64 reg(u64 number)
{
	return machine_register(&unwind_x86_64, number);
}

static void assert_cfa(u64 offset, u64 cfa)
{
	assert_int_equal(at(offset).kind, RULE_STEP);
	assert_int_equal(at(offset).regs[RSP], cfa);
	assert_int_equal(at(offset).regs[REG_PC], machine_word(cfa - 8));
}

TEST(prologue)
{
	compile_function(BYTES(ADVANCE(1), DW_CFA_def_cfa_offset, 16, DW_CFA_offset | RBP, 2,
			       ADVANCE(3), DW_CFA_def_cfa_register, RBP));
	assert_cfa(0, reg(RSP) + 8);
	assert_int_equal(at(0).regs[RBP], reg(RBP));
	assert_cfa(3, reg(RSP) + 16);
	assert_cfa(63, reg(RBP) + 16);
	assert_int_equal(at(4).regs[RBP], machine_word(reg(RBP)));
	assert_false(at(4).known & BIT(RAX));
	assert_int_equal(at(64).kind, RULE_NONE);
	assert_int_equal(at(-1).kind, RULE_NONE);
}

TEST(remembered_state_includes_the_cfa)
{
	compile_function(BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | RBX, 2, ADVANCE(4),
			       DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8,
			       DW_CFA_restore | RBX, ADVANCE(1), DW_CFA_restore_state));
	assert_cfa(4, reg(RSP) + 8);
	assert_int_equal(at(4).regs[RBX], reg(RBX));
	assert_cfa(5, reg(RSP) + 32);
	assert_int_equal(at(5).regs[RBX], machine_word(reg(RSP) + 16));
}

TEST(registers_in_registers_and_by_expression)
{
	compile_function(BYTES(DW_CFA_register, RIP, RDI, DW_CFA_register, RBX, R9,
			       DW_CFA_expression, RBP, 2, DW_OP_breg6, 0, DW_CFA_val_offset, 12, 1,
			       DW_CFA_undefined, 13));
	assert_int_equal(at(0).regs[REG_PC], reg(RDI));
	assert_int_equal(at(0).regs[RBX], reg(R9));
	assert_int_equal(at(0).regs[RBP], machine_word(reg(RBP)));
	assert_int_equal(at(0).regs[12], reg(RSP));
	assert_false(at(0).known & BIT(13));
}

TEST(roots_and_signal_frames)
{
	add_function("zR", FUNCTION, 8, BYTES(ADVANCE(4), DW_CFA_undefined, RIP));
	add_function("zRS", FUNCTION + 8, 8, BYTES(DW_CFA_nop));
	compile();
	assert_false(at(3).interrupted);
	assert_int_equal(at(4).kind, RULE_ROOT);
	assert_true(at(8).interrupted);
}

TEST(damage_costs_only_what_it_touches)
{
	add_function("zR", FUNCTION, 8, BYTES(ADVANCE(2), 0x3f));
	add_function("zR", FUNCTION + 8, 8, BYTES(ADVANCE(2), DW_CFA_restore_state));
	add_function("zQ", FUNCTION + 16, 8, BYTES(DW_CFA_nop));
	add_function("zR", FUNCTION + 24, 8, BYTES(DW_CFA_def_cfa_offset, 0x80));
	add_function("zR", BIAS + 16, 8, BYTES(DW_CFA_nop));
	add_function("zR", FUNCTION + 32, ~0U, BYTES(DW_CFA_nop));
	compile();
	assert_cfa(1, reg(RSP) + 8);
	assert_int_equal(at(2).kind, RULE_UNSUPPORTED);
	assert_int_equal(at(10).kind, RULE_UNSUPPORTED);
	assert_int_equal(at(16).kind, RULE_NONE);
	assert_int_equal(at(24).kind, RULE_UNSUPPORTED);
	assert_int_equal(file.table->base, CODE);
	assert_cfa(CODE_SIZE - 1, reg(RSP) + 8);
	assert_int_equal(at(CODE_SIZE).kind, RULE_NONE);
}

TEST(cfa_expressions)
{
	compile_function(BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
			       DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl,
			       DW_OP_plus, ADVANCE(32), DW_CFA_def_cfa_expression, 10, DW_OP_breg7,
			       8, DW_OP_breg9, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref,
			       DW_OP_plus_uconst, 8));
	assert_cfa(26, reg(RSP) + 8);
	assert_cfa(27, reg(RSP) + 16);
	assert_cfa(32, machine_word(reg(RSP) + 8 + reg(R9) * 8) + 8);
}

TEST(expressions_beyond_a_rule_are_refused)
{
	const struct cursor refused[] = {
		cursor_over(NULL, 0),
		BYTES(DW_OP_lit1),
		BYTES(DW_OP_plus),
		BYTES(DW_OP_breg7),
		BYTES(DW_OP_breg7, 0x78, DW_OP_const1s, 0xc0, DW_OP_and),
		BYTES(DW_OP_breg31, 0),
		BYTES(DW_OP_breg7, 0, DW_OP_deref, DW_OP_deref),
		BYTES(DW_OP_breg7, 0, DW_OP_breg6, 0, DW_OP_plus),
		BYTES(DW_OP_breg7, 0, DW_OP_breg6, 0, DW_OP_lit4, DW_OP_mul, DW_OP_plus,
		      DW_OP_deref),
		BYTES(DW_OP_breg7, 0x80, 0x80, 0x80, 0x80, 0x10),
		BYTES(DW_OP_breg7, 0, DW_OP_skip, 0xfb, 0xff),
	};
	struct rule rule;
	struct rule_op op;

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(expression_to_cfa(refused[i], 16, &rule));
	assert_false(expression_to_op(BYTES(DW_OP_deref), 16, true, &op));
	assert_true(expression_to_op(BYTES(DW_OP_lit16, DW_OP_minus, DW_OP_deref), 16, false, &op));
	assert_true(op.base == REG_CFA && op.offset == -16 && op.load);
}

static u32 rule_of_size(struct builder *builder, s32 size)
{
	const struct rule_op pc = { -8, REG_PC, REG_CFA, true, 0 };

	return builder_rule(builder, &(struct rule){ .kind = RULE_STEP,
						     .cfa_base = RSP,
						     .cfa_index = REG_NONE,
						     .cfa_offset = size,
						     .ops = builder_ops(builder, &pc, 1) });
}

static void finish(struct builder *builder)
{
	struct error error;

	keep_table(builder_finish(builder, &error));
	builder_deinit(builder);
}

/* Dense and sparse sources laid over each other, against a plain array. */
TEST(sources_merge_at_every_byte)
{
	static u16 model[CODE_SIZE];
	struct builder builder;
	u64 seed = 1;

	open_file();
	builder_init(&builder, &file.image, &unwind_x86_64);
	for (int source = 0; source < 3; source++) {
		for (u64 start = source; start < CODE_SIZE - 4096;) {
			u64 end = start + 1 + random_below(&seed, 2000), stride = 1 + 50 * source;

			assert_true(builder_span(&builder, FUNCTION + start, FUNCTION + end));
			for (u64 i = start, size = 0; i < end; i++) {
				if ((i - start) % stride == 0) {
					size = 8 + 8 * random_below(&seed, 500);
					builder_row(&builder, FUNCTION + i,
						    rule_of_size(&builder, size));
				}
				model[i] = source == 2 ? size : model[i] ?: size;
			}
			start = end + random_below(&seed, 2000);
		}
		(source == 2 ? builder_override : builder_commit)(&builder);
	}
	finish(&builder);
	for (u64 i = 0; i < CODE_SIZE; i++)
		assert_int_equal(at(i).regs[RSP], model[i] ? reg(RSP) + model[i] : 0);
}

TEST(ordinary_padding_is_no_gap)
{
	const struct gap expected[] = { { FUNCTION, FUNCTION + 16, false, false },
					{ FUNCTION + 70, FUNCTION + 104, false, false },
					{ FUNCTION + 200, FUNCTION + 256, false, true },
					{ FUNCTION + 300, FUNCTION + CODE_SIZE, false, false } };
	struct builder builder;
	gap_list gaps = {};

	open_file();
	builder_init(&builder, &file.image, &unwind_x86_64);
	builder_fill(&builder, FUNCTION + 16, FUNCTION + 35, RULE_NUMBER_UNSUPPORTED);
	builder_fill(&builder, FUNCTION + 48, FUNCTION + 70, RULE_NUMBER_UNSUPPORTED);
	builder_fill(&builder, FUNCTION + 104, FUNCTION + 200, RULE_NUMBER_UNSUPPORTED);
	builder_fill(&builder, FUNCTION + 256, FUNCTION + 300, RULE_NUMBER_UNSUPPORTED);
	builder_commit(&builder);
	gaps_find(&builder, &gaps);
	assert_int_equal(gaps.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < gaps.count && i < ARRAY_SIZE(expected); i++) {
		assert_int_equal(gaps.items[i].start, expected[i].start);
		assert_int_equal(gaps.items[i].end, expected[i].end);
		assert_int_equal(gaps.items[i].may_be_padding, expected[i].may_be_padding);
	}
	array_deinit(&gaps);
	builder_deinit(&builder);
}

TEST(rules_beyond_the_limit_are_unsupported)
{
	struct builder builder;

	open_file();
	builder_init(&builder, &file.image, &unwind_x86_64);
	for (u64 i = 0; i < TABLE_MAX_RULES; i++)
		builder_fill(&builder, FUNCTION + i, FUNCTION + i + 1,
			     rule_of_size(&builder, 8 + 8 * i));
	builder_commit(&builder);
	finish(&builder);
	assert_cfa(TABLE_MAX_RULES - 3, reg(RSP) + 8ULL * (TABLE_MAX_RULES - 2));
	assert_int_equal(at(TABLE_MAX_RULES - 2).kind, RULE_UNSUPPORTED);
}

UNIT_MAIN(cmocka_unit_test(prologue), cmocka_unit_test(remembered_state_includes_the_cfa),
	  cmocka_unit_test(registers_in_registers_and_by_expression),
	  cmocka_unit_test(roots_and_signal_frames),
	  cmocka_unit_test(damage_costs_only_what_it_touches), cmocka_unit_test(cfa_expressions),
	  cmocka_unit_test(expressions_beyond_a_rule_are_refused),
	  cmocka_unit_test(sources_merge_at_every_byte),
	  cmocka_unit_test(ordinary_padding_is_no_gap),
	  cmocka_unit_test(rules_beyond_the_limit_are_unsupported))
