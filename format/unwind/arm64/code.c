// SPDX-License-Identifier: BSD-2-Clause
#include "format/unwind/arm64/code.h"

#include <endian.h>

void code_read(const struct builder *builder, u64 start, u64 end, code_words *words)
{
	size_t count =
		end > start && !(start % INSTRUCTION_SIZE) ? (end - start) / INSTRUCTION_SIZE : 0;

	array_reserve(words, count + 1);
	words->count = loadable_copy(builder->image, start, words->items, count * sizeof(u32)) /
		       sizeof(u32);
	array_for_each(word, words)
		*word = le32toh(*word);
}

u32 code_rule(struct builder *builder, const struct frame_layout *layout, u8 flags)
{
	bool from_sp = layout->sp != LAYOUT_SP_UNKNOWN;
	struct rule_op ops[ARRAY_SIZE(layout->saved)];
	size_t count = 0;

	for (int reg = X19; reg <= LR; reg++) {
		s32 depth = layout->saved[reg - X19];

		if (depth)
			ops[count++] = (struct rule_op){ -depth, reg == LR ? REG_PC : reg, REG_CFA,
							 true, 0 };
		else if (reg == LR)
			ops[count++] = (struct rule_op){ .target = REG_PC, .base = LR };
	}
	return builder_rule(builder,
			    &(struct rule){ .kind = RULE_STEP,
					    .flags = flags,
					    .cfa_base = from_sp ? SP : FP,
					    .cfa_offset = from_sp ? layout->sp : layout->fp,
					    .cfa_index = REG_NONE,
					    .ops = builder_ops(builder, ops, count) });
}

u32 code_root_rule(struct builder *builder, u8 flags)
{
	return builder_rule(builder, &(struct rule){ .kind = RULE_ROOT, .flags = flags });
}
