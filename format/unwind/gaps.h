/* SPDX-License-Identifier: BSD-2-Clause */
/* The code that no source has described so far. */
#pragma once

#include "format/unwind/builder.h"

struct gap {
	u64 start;
	u64 end;
	bool is_plt;
	bool may_be_padding; /* it is no longer than what would align its end */
};

typedef ARRAY(struct gap) gap_list;

/*
 * Replaces `gaps` with the builder's, in rising order. Left out, without reading any code, are
 * data sections and the ordinary padding between functions.
 */
void gaps_find(const struct builder *builder, gap_list *gaps);
