/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the walker's notes have said of one process's scripts, functions and code.
 *
 * Each CPU sends its own copy of a note, and any may be lost. So notes can come twice or in any
 * order, and a sequence counts only once all of it has come.
 */
#pragma once

#include "format/base/map.h"
#include "record/runtimes/runtime.h"
#include "record/runtimes/v8_tables.h"

#define V8_MAX_NAME 1024 /* in UTF-16 units; the rest of a name or a path is dropped */
#define V8_MAX_ENTRIES \
	(1 << 19)	/* then it starts afresh, and keys come again as CPUs forget them */
#define V8_MAX_DEPTH 64 /* of inlined calls */

struct v8_catalog {
	struct map entries; /* by key */
	const struct v8_encodings *encodings;
	const struct runtime_process *process;
};

/* The strings last until the catalog takes another note. */
struct v8_frame {
	const char *name;
	const char *file; /* NULL for a builtin */
	u32 line;	  /* 0 if unknown */
};

void v8_catalog_take(struct v8_catalog *catalog, struct cursor bytes);

/*
 * The functions that run at an offset in the code with that key, innermost first. Returns their
 * number, which is 0 if a name is missing. `calls_function` is false for a stack's innermost code.
 */
size_t v8_catalog_frames(struct v8_catalog *catalog, u64 key, u32 offset, bool calls_function,
			 struct v8_frame frames[V8_MAX_DEPTH]);

void v8_catalog_deinit(struct v8_catalog *catalog);
