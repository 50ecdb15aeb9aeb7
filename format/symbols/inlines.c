// SPDX-License-Identifier: BSD-2-Clause
#include "format/symbols/inlines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "format/base/intern.h"
#include "format/base/map.h"
#include "format/dwarf/package.h"
#include "format/dwarf/relocated.h"
#include "format/perf/space.h"
#include "format/elf/demangle.h"
#include "format/dwarf/lines.h"

#define NO_SCOPE (~0U)

/* A function, or a call that was inlined into `parent`. */
struct scope {
	Dwarf_Die die;
	u32 parent;
	bool indexed;
};

struct unit {
	Dwarf_Die die; /* with split DWARF, the skeleton, which has the lines */
	const char *folder;
	bool indexed;
	struct packaged_unit packaged;
	struct lines lines;
	struct space scopes; /* tagged with the innermost scope's number */
};

struct inlines {
	struct inlines_owner owner;
	Dwarf *dwarf, *alternate;
	struct opened_dwarf opened;  /* owns `dwarf`, */
	struct relocated *relocated; /* or for a relocatable file this does */
	struct debug_file alternate_file, package;
	struct space_object anything;
	struct space by_address; /* tagged with a unit's number */
	ARRAY(struct unit) units;
	ARRAY(struct scope) scopes;
	struct map names, paths; /* ours, by the address of libdw's string */
	bool sought_package, warned_of_split;
};

/* Returns whether the entry has any code. */
static bool add_ranges(struct inlines *inlines, struct space *space, Dwarf_Die *die, u64 tag)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		/* Linkers move the code that they discard to 0, or make its range wrap. */
		if (!start || start >= end)
			continue;
		space_insert(space, &(struct mapping){ start, end, 0, tag, &inlines->anything });
		any = true;
	}
	return any;
}

static bool add_scope(struct inlines *inlines, struct unit *unit, Dwarf_Die *die, u32 parent)
{
	if (!add_ranges(inlines, &unit->scopes, die, inlines->scopes.count))
		return false;
	array_push(&inlines->scopes, (struct scope){ *die, parent, .indexed = parent != NO_SCOPE });
	return true;
}

static void index_functions(struct inlines *inlines, struct unit *unit, Dwarf_Die *parent,
			    u32 depth)
{
	Dwarf_Die die;

	if (depth == INLINE_DEPTH_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_scope(inlines, unit, &die, NO_SCOPE);
		if (tag != DW_TAG_inlined_subroutine)
			index_functions(inlines, unit, &die, depth + 1);
	} while (!dwarf_siblingof(&die, &die));
}

static void index_calls(struct inlines *inlines, struct unit *unit, Dwarf_Die *parent, u32 scope,
			u32 depth)
{
	Dwarf_Die die;

	if (depth == INLINE_DEPTH_MAX || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine) {
			/* A call with no code of its own may still hold calls that have some. */
			if (!add_scope(inlines, unit, &die, scope))
				array_push(&inlines->scopes, (struct scope){ die, scope, true });
			index_calls(inlines, unit, &die, inlines->scopes.count - 1, depth + 1);
		} else if (tag != DW_TAG_subprogram) {
			index_calls(inlines, unit, &die, scope, depth + 1);
		}
	} while (!dwarf_siblingof(&die, &die));
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr(die, name, &attribute), number);
}

/* libdw has decompressed the section by now. */
static void index_lines(struct inlines *inlines, struct unit *unit)
{
	Elf *elf = dwarf_getelf(inlines->dwarf);
	GElf_Shdr header;
	Elf_Scn *section = image_section(elf, ".debug_line", &header) ?:
				   image_section(elf, ".zdebug_line", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	Dwarf_Word offset;

	if (!data || !data->d_buf || !number_of(&unit->die, DW_AT_stmt_list, &offset))
		return;

	struct cursor bytes = cursor_over(data->d_buf, data->d_size);

	bytes.swap = image_bytes(elf, 0, 0).swap;
	cursor_bytes(&bytes, offset);
	lines_parse(&unit->lines, bytes);
}

static Dwarf_Die from_package(struct inlines *inlines, struct unit *unit)
{
	if (!inlines->sought_package)
		inlines->package = inlines->owner.find_package(inlines->owner.context);
	inlines->sought_package = true;
	return inlines->package.elf ?
		       package_find_unit(inlines->package.elf, &unit->die, &unit->packaged) :
		       (Dwarf_Die){};
}

static void index_unit(struct inlines *inlines, struct unit *unit)
{
	Dwarf_Die split = {};
	u8 type = 0;

	unit->indexed = true;
	index_lines(inlines, unit);
	unit->folder = string_of(&unit->die, DW_AT_comp_dir);
	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	if (type == DW_UT_skeleton && !split.addr)
		split = from_package(inlines, unit);
	if (type == DW_UT_skeleton && !split.addr && !inlines->warned_of_split) {
		inlines->warned_of_split = true;
		warnings_say(inlines->owner.warnings,
			     "cannot find %s, so %s lacks inline frames; restore its .dwo files, "
			     "or put its .dwp file beside it",
			     string_of(&unit->die, DW_AT_dwo_name)	       ?:
				     string_of(&unit->die, DW_AT_GNU_dwo_name) ?:
										 "split DWARF",
			     inlines->owner.path);
	}
	index_functions(inlines, unit, type == DW_UT_skeleton && split.addr ? &split : &unit->die,
			0);
}

static void index_units(struct inlines *inlines)
{
	Dwarf_Die die;
	u8 type;

	for (Dwarf_CU *cu = NULL;
	     !dwarf_get_units(inlines->dwarf, cu, &cu, NULL, &type, &die, NULL);) {
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			array_push(&inlines->units, (struct unit){ .die = die });
	}
	/* Where units claim the same code, the linker kept the first one's. */
	for (size_t i = inlines->units.count; i--;)
		add_ranges(inlines, &inlines->by_address, &inlines->units.items[i].die, i);
}

/* Left to itself, libdw would take the file of a dwz link without checking its build-id. */
static bool link_alternate(struct inlines *inlines, const char *path)
{
	const char *link;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(inlines->dwarf, &link, &bytes);

	if (size <= 0)
		return !size;

	struct build_id id = build_id_from_bytes(bytes, size);

	inlines->alternate_file =
		inlines->owner.find_alternate(inlines->owner.context, path, link, &id);
	if (inlines->alternate_file.elf)
		inlines->alternate =
			dwarf_begin_elf(inlines->alternate_file.elf, DWARF_C_READ, NULL);
	if (inlines->alternate)
		dwarf_setalt(inlines->dwarf, inlines->alternate);
	else
		warnings_say(inlines->owner.warnings,
			     "cannot find %s with build-id %s, so %s has no lines; "
			     "install all its debug files",
			     link, build_id_format(&id).hex, inlines->owner.path);
	return inlines->alternate;
}

struct inlines *inlines_create(struct inlines_owner owner, const struct debug_file *file,
			       struct dwarf_opening *opening)
{
	struct inlines *inlines = mem_zalloc(sizeof(*inlines));

	inlines->owner = owner;
	if (owner.relocatable)
		inlines->relocated = relocated_create(file);
	else
		inlines->opened = dwarf_opening_finish(opening, file);
	inlines->dwarf =
		inlines->relocated ? relocated_dwarf(inlines->relocated) : inlines->opened.dwarf;
	if (!inlines->dwarf)
		warnings_say(owner.warnings, "cannot read the DWARF of %s (%s), so it has no lines",
			     file->path, dwarf_errmsg(-1));
	if (!inlines->dwarf || !link_alternate(inlines, file->path)) {
		inlines_destroy(inlines);
		return NULL;
	}
	index_units(inlines);
	return inlines;
}

void inlines_destroy(struct inlines *inlines)
{
	if (!inlines)
		return;
	array_for_each(unit, &inlines->units) {
		packaged_unit_deinit(&unit->packaged);
		lines_deinit(&unit->lines);
		space_deinit(&unit->scopes);
	}
	space_deinit(&inlines->by_address);
	array_deinit(&inlines->units);
	array_deinit(&inlines->scopes);
	map_deinit(&inlines->names, free);
	map_deinit(&inlines->paths, free);
	opened_dwarf_deinit(&inlines->opened);
	relocated_destroy(inlines->relocated);
	debug_file_deinit(&inlines->package);
	dwarf_end(inlines->alternate);
	debug_file_deinit(&inlines->alternate_file);
	free(inlines);
}

Elf *inlines_alternate(const struct inlines *inlines)
{
	return inlines->alternate_file.elf;
}

u64 inlines_function_address(const struct inlines *inlines, const char *name)
{
	return relocated_address(inlines->relocated, name);
}

static u32 innermost_scope(struct inlines *inlines, struct unit *unit, u64 address)
{
	const struct mapping *range;

	while ((range = space_find(&unit->scopes, address))) {
		u32 number = range->tag;
		struct scope scope = inlines->scopes.items[number];

		if (scope.indexed)
			return number;
		inlines->scopes.items[number].indexed = true;
		index_calls(inlines, unit, &scope.die, number, 1);
	}
	return NO_SCOPE;
}

/* libdw has put the compilation folder in front of some relative paths, but not of all. */
static const char *full_path(struct inlines *inlines, const struct unit *unit, const char *file)
{
	size_t length = unit->folder ? strlen(unit->folder) : 0;

	/* That is libdw's name for file 0, which before DWARF 5 means none. */
	if (!file || !*file || !strcmp(file, "???"))
		return NULL;
	if (file[0] == '/' || !length ||
	    (!strncmp(file, unit->folder, length) && file[length] == '/'))
		return file;
	if (!map_get(&inlines->paths, (size_t)file))
		map_put(&inlines->paths, (size_t)file, mem_printf("%s/%s", unit->folder, file));
	return map_get(&inlines->paths, (size_t)file);
}

static void name_frame(struct inlines *inlines, Dwarf_Die *die, struct source_frame *frame)
{
	const char *linkage = string_of(die, DW_AT_linkage_name)	      ?:
				      string_of(die, DW_AT_MIPS_linkage_name) ?:
				      string_of(die, DW_AT_name);

	if (!linkage || !*linkage)
		return;
	if (!map_get(&inlines->names, (size_t)linkage))
		map_put(&inlines->names, (size_t)linkage, demangle(linkage) ?: mem_strdup(linkage));
	frame->linkage = linkage;
	frame->name = map_get(&inlines->names, (size_t)linkage);
}

static const char *file_of(struct inlines *inlines, struct unit *unit, u64 number)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(&unit->die, &files, NULL))
		return NULL;
	return full_path(inlines, unit, dwarf_filesrc(files, number, NULL, NULL));
}

static struct source_frame line_at(struct inlines *inlines, struct unit *unit, u64 address)
{
	const struct line_row *row = lines_find(&unit->lines, address);

	if (!row)
		return (struct source_frame){};
	return (struct source_frame){ .file = file_of(inlines, unit, row->file),
				      .line = row->line };
}

static struct source_frame call_site(struct inlines *inlines, struct unit *unit, Dwarf_Die *call)
{
	struct source_frame site = {};
	Dwarf_Word number;

	if (number_of(call, DW_AT_call_line, &number))
		site.line = number;
	if (number_of(call, DW_AT_call_file, &number))
		site.file = file_of(inlines, unit, number);
	return site;
}

u32 inlines_find(struct inlines *inlines, u64 address, struct source_frame *frames)
{
	const struct mapping *range = space_find(&inlines->by_address, address);
	u32 count = 1;

	if (!range)
		return 0;

	struct unit *unit = &inlines->units.items[range->tag];

	if (!unit->indexed)
		index_unit(inlines, unit);
	frames[0] = line_at(inlines, unit, address);
	for (u32 number = innermost_scope(inlines, unit, address); number != NO_SCOPE;) {
		struct scope *scope = &inlines->scopes.items[number];

		name_frame(inlines, &scope->die, &frames[count - 1]);
		number = scope->parent;
		if (number != NO_SCOPE)
			frames[count++] = call_site(inlines, unit, &scope->die);
	}
	return count;
}
