/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a file's DWARF. That can mean inflating it, so it can begin early, on another CPU. */
#pragma once

#include <elfutils/libdw.h>

#include "format/base/parallel.h"
#include "format/dwarf/sections.h"
#include "format/elf/debug_file.h"

/* All zero is none. */
struct opened_dwarf {
	Dwarf *dwarf;
	Elf *elf;
	inflated_sections inflated;
};

void opened_dwarf_deinit(struct opened_dwarf *opened);

/* All zero has not begun. It must not move while it is under way. */
struct dwarf_opening {
	bool under_way; /* the rest is then the job's */
	struct parallel_job job;
	const char *path;
	struct build_id id;
	struct opened_dwarf opened;
};

/* Does nothing if the file is not compressed, or no CPU is spare. `file` must outlast it. */
void dwarf_opening_begin(struct dwarf_opening *opening, const struct debug_file *file);

/* Begun or not. The result is the caller's; none if the file is damaged, or no longer the same. */
struct opened_dwarf dwarf_opening_finish(struct dwarf_opening *opening,
					 const struct debug_file *file);

void dwarf_opening_deinit(struct dwarf_opening *opening);
