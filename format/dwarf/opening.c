// SPDX-License-Identifier: BSD-2-Clause
#include "format/dwarf/opening.h"

#include "format/base/memory.h"

static u32 threads_running;

/* libdw learns from the descriptor where to look for .dwo files, so the file is opened anew. */
static Dwarf *open_dwarf(const char *path, const struct build_id *id)
{
	auto_close int fd = image_open_regular(path);
	Dwarf *dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);

	if (!dwarf)
		return NULL;

	struct build_id now = image_build_id(dwarf_getelf(dwarf));

	if (build_id_equal(id, &now) && !elf_cntl(dwarf_getelf(dwarf), ELF_C_FDREAD))
		return dwarf;
	dwarf_end(dwarf);
	return NULL;
}

static void open_aside(void *argument)
{
	struct dwarf_opening *opening = argument;

	opening->dwarf = open_dwarf(opening->path, &opening->id);
	__atomic_fetch_sub(&threads_running, 1, __ATOMIC_RELAXED);
}

static bool is_compressed(Elf *elf)
{
	GElf_Shdr header;

	return image_section(elf, ".debug_info", &header) && (header.sh_flags & SHF_COMPRESSED);
}

void dwarf_opening_begin(struct dwarf_opening *opening, const struct debug_file *file)
{
	u32 cpus = parallel_parts(PARALLEL_PARTS_MAX, 1);

	if (opening->under_way || cpus == 1 || !is_compressed(file->elf))
		return;
	opening->path = file->path;
	opening->id = image_build_id(file->elf);
	opening->under_way = __atomic_fetch_add(&threads_running, 1, __ATOMIC_RELAXED) < cpus;
	if (opening->under_way)
		parallel_begin(&opening->job, open_aside, opening);
	else
		__atomic_fetch_sub(&threads_running, 1, __ATOMIC_RELAXED);
}

static Dwarf *collect(struct dwarf_opening *opening)
{
	parallel_wait(&opening->job);
	opening->under_way = false;
	return take_pointer(opening->dwarf);
}

/* A failure is repeated here, since libdw keeps its cause for each thread. */
Dwarf *dwarf_opening_finish(struct dwarf_opening *opening, const struct debug_file *file)
{
	struct build_id id = image_build_id(file->elf);

	return collect(opening) ?: open_dwarf(file->path, &id);
}

void dwarf_opening_deinit(struct dwarf_opening *opening)
{
	dwarf_end(collect(opening));
}
