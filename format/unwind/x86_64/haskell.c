// SPDX-License-Identifier: BSD-2-Clause
/*
 * Code from GHC. It keeps its own stack in the heap, behind rbp, and goes from function to function
 * by jumps. So all of it runs in the one native frame that the runtime's StgRun() has made.
 */
#include "format/unwind/x86_64/sources.h"

/* sub $0x30, %rsp; mov %rsp, %rax; sub $0x4000, %rsp; mov %rbx, (%rax); mov %rbp, 8(%rax) */
#define STG_RUN \
	"\x48\x83\xec\x30\x48\x89\xe0\x48\x81\xec\x00\x40\x00\x00\x48\x89\x18\x48\x89\x68\x08"
#define SPILL_AREA 0x4000

/* The base library alone is larger than this, and the runtime is linked soon after it. */
#define HASKELL_MIN_SIZE (128 << 10)
#define RUNTIME_MAX_SIZE (1 << 20)

static bool holds_runtime(const struct loadable *image, u64 after)
{
	auto_free u8 *code = mem_resize(NULL, RUNTIME_MAX_SIZE, 1);

	return memmem(code, loadable_copy(image, after, code, RUNTIME_MAX_SIZE), STG_RUN,
		      sizeof(STG_RUN) - 1);
}

/* A call to C first takes one more word to align the stack, so the slots count from there. */
static u32 frame_of_stg_run(struct builder *builder)
{
	static const u8 order[] = { RBX, RBP, R12, R13, R14, R15, REG_PC, RSP };
	struct rule_op ops[ARRAY_SIZE(order)];

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		ops[i] = (struct rule_op){ 8 + SPILL_AREA + 8 * i, order[i], REG_CFA,
					   .load = order[i] != RSP, .align = 4 };
	return builder_rule(builder,
			    &(struct rule){ .kind = RULE_STEP,
					    .flags = RULE_GUESSED,
					    .cfa_base = RSP,
					    .cfa_index = REG_NONE,
					    .cfa_offset = 8,
					    .ops = builder_ops(builder, ops, ARRAY_SIZE(ops)) });
}

bool x86_64_add_haskell(struct builder *builder, const struct gap *gaps, size_t count)
{
	u64 large_end = 0;

	for (size_t i = 0; i < count; i++) {
		if (gaps[i].end - gaps[i].start >= HASKELL_MIN_SIZE)
			large_end = gaps[i].end;
	}

	/* In a static program, code without rules could as well be the C library's. */
	if (!large_end || !builder->image->interpreter || !holds_runtime(builder->image, large_end))
		return false;

	u32 rule = frame_of_stg_run(builder);

	for (size_t i = 0; i < count; i++) {
		if (!gaps[i].is_plt && !gaps[i].may_be_padding)
			builder_fill(builder, gaps[i].start, gaps[i].end, rule);
	}
	builder_commit(builder);
	return true;
}
