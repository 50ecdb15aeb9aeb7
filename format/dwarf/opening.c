// SPDX-License-Identifier: BSD-2-Clause
#include "format/dwarf/opening.h"

#include "format/base/memory.h"

static u32 threads_running;

void opened_dwarf_deinit(struct opened_dwarf *opened)
{
	dwarf_end(take_pointer(opened->dwarf));
	elf_end(take_pointer(opened->elf));
	sections_release(&opened->inflated);
}

/* libdw learns from the descriptor where to look for .dwo files, so the file is opened anew. */
static struct opened_dwarf open_dwarf(const char *path, const struct build_id *id)
{
	auto_close int fd = image_open_regular(path);
	struct opened_dwarf opened = { .elf = fd < 0 ? NULL :
						       elf_begin(fd, ELF_C_READ_MMAP, NULL) };

	if (!opened.elf)
		return opened;

	struct build_id now = image_build_id(opened.elf);

	if (build_id_equal(id, &now)) {
		sections_inflate(&opened.inflated, opened.elf);
		opened.dwarf = dwarf_begin_elf(opened.elf, DWARF_C_READ, NULL);
	}
	if (!opened.dwarf || elf_cntl(opened.elf, ELF_C_FDREAD))
		opened_dwarf_deinit(&opened);
	return opened;
}

/* libdw keeps what it learns of them, which the first lookup needs. */
static void read_units(Dwarf *dwarf)
{
	Dwarf_Die die;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &die, NULL);)
		dwarf_tag(&die);
}

static void open_aside(void *argument)
{
	struct dwarf_opening *opening = argument;

	opening->opened = open_dwarf(opening->path, &opening->id);
	read_units(opening->opened.dwarf);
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

static struct opened_dwarf collect(struct dwarf_opening *opening)
{
	parallel_wait(&opening->job);

	struct opened_dwarf opened = opening->opened;

	*opening = (struct dwarf_opening){};
	return opened;
}

/* A failure is repeated here, since libdw keeps its cause for each thread. */
struct opened_dwarf dwarf_opening_finish(struct dwarf_opening *opening,
					 const struct debug_file *file)
{
	struct build_id id = image_build_id(file->elf);
	struct opened_dwarf opened = collect(opening);

	return opened.dwarf ? opened : open_dwarf(file->path, &id);
}

void dwarf_opening_deinit(struct dwarf_opening *opening)
{
	struct opened_dwarf opened = collect(opening);

	opened_dwarf_deinit(&opened);
}
