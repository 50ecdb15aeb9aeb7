/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a file's DWARF. That inflates all of it, so it can be begun early, on another CPU. */
#pragma once

#include <elfutils/libdw.h>

#include "format/base/parallel.h"
#include "format/elf/debug_file.h"

/* All zero has not begun. It must not move while it is under way. */
struct dwarf_opening {
	bool under_way; /* the rest is then the job's */
	struct parallel_job job;
	const char *path;
	struct build_id id;
	Dwarf *dwarf;
};

/* Does nothing if the file is not compressed, or no CPU is spare. `file` must outlast it. */
void dwarf_opening_begin(struct dwarf_opening *opening, const struct debug_file *file);

/*
 * Begun or not. The result is the caller's, and has an Elf of its own. NULL if the file is damaged,
 * or no longer the same.
 */
Dwarf *dwarf_opening_finish(struct dwarf_opening *opening, const struct debug_file *file);

void dwarf_opening_deinit(struct dwarf_opening *opening);
