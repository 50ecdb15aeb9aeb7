/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The control flow around a place in compiled Java. A loop polls for safepoints on its way back to
 * its start, and the compiler describes that poll, so the poll tells whose loop it is.
 */
#pragma once

#include "format/base/cursor.h"

/* Positions count from the start of the code. */
struct hotspot_flow {
	u32 poll;	/* of the innermost loop around the place that has one of its own, or 0 */
	u32 start, end; /* of that loop */
};

/* `place` is the start of an instruction of this machine. */
struct hotspot_flow hotspot_flow_at(struct cursor code, u32 place);

/* How many bytes the instructions that begin `code` pop without having pushed them: at least. */
u32 hotspot_pushed_before(struct cursor code);
