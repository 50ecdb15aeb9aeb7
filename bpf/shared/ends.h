/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Why a walk ended. Recordings store these numbers: add at the end, and never renumber. */
#pragma once

#include <stdbool.h>

enum walk_end {
	WALK_WHOLE,	       /* reached a root, by CFI alone */
	WALK_WHOLE_GUESSED,    /* reached a root, with at least one checked guess on the way */
	WALK_KERNEL_THREAD,    /* the task has no user stack */
	WALK_IN_EXEC,	       /* the old stack is gone and the new one is not yet running */
	WALK_IN_EXIT,	       /* the address space is gone */
	WALK_NO_RULE,	       /* the code has no CFI, and no guess held */
	WALK_UNSUPPORTED_RULE, /* the CFI says something that a table cannot express */
	WALK_UNKNOWN_REGISTER, /* the rule needs a register that no frame saved */
	WALK_UNREADABLE_STACK, /* the stack page is absent, or beyond what was copied */
	WALK_BAD_FRAME,	       /* the caller is not in code, or not higher on the stack */
	WALK_TOO_DEEP,	       /* more than WALK_MAX_FRAMES */
	WALK_NO_TABLE,	       /* the file could not be opened or compiled */
	WALK_POOL_FULL,	       /* there was no room to park the sample */
	WALK_STALE_MAPPING,    /* code was replaced before the walker heard of it */
	WALK_32_BIT,	       /* a 32-bit Arm process: only its leaf is known */
	WALK_BUSY,	       /* it interrupted another walk that held the scratch space */
	WALK_LOST,	 /* a tracepoint hit was recorded, but not the walk that goes with it */
	WALK_IN_TRANSIT, /* the kernel had saved or restored only some of the user registers */
	WALK_JIT_CODE,	 /* WALK_NO_RULE in generated code, as the recorder tells it */
	WALK_JVM_CODE,	 /* the same in HotSpot's, where nothing is guessed */
	WALK_PROBED, /* a probe has displaced an address, and only BPF could have asked for it */
	WALK_END_COUNT,
};

static inline bool walk_is_whole(int end)
{
	return end == WALK_WHOLE || end == WALK_WHOLE_GUESSED;
}
