// SPDX-License-Identifier: BSD-2-Clause
#include "format/unwind/compile.h"

#include "format/elf/debug_file.h"
#include "format/unwind/cfi.h"
#include "format/unwind/gaps.h"
#include "format/unwind/go.h"
#include "format/unwind/sframe.h"

/* The C runtime's start files put this much code without CFI into nearly every file. */
#define START_FILES_SIZE 256

static bool lacks_rules(const gap_list *gaps)
{
	u64 size = 0;

	array_for_each(gap, gaps)
		size += gap->is_plt || gap->may_be_padding ? 0 : gap->end - gap->start;
	return size > START_FILES_SIZE;
}

/* Returns whether there was a .debug_frame to add. */
static bool add_debug_file(struct builder *builder, const struct table_origin *origin)
{
	on_exit_scope(debug_file_deinit) struct debug_file file =
		debug_file_find(builder->image->elf, origin->path ?: "", &builder->image->build_id,
				origin->root ?: "");
	GElf_Shdr header;

	if (!file.elf || !image_section(file.elf, ".debug_frame", &header))
		return false;

	auto_close int fd = image_open_regular(file.path);
	auto_loadable struct loadable image = {};
	struct error error;

	if (fd < 0 || loadable_open(&image, fd, &error))
		return false;
	cfi_add_debug_frame(builder, &image);
	return true;
}

/* Go's table comes first because Go's own .debug_frame is wrong wherever stacks are switched. */
static void add_sources(struct builder *builder, const struct table_origin *origin,
			unsigned sources)
{
	const struct unwind_arch *arch = builder->arch;
	gap_list gaps = {};

	if (sources & TABLE_FROM_GO)
		go_add_functions(builder);
	if (sources & TABLE_FROM_CFI) {
		cfi_add_eh_frame(builder);
		cfi_add_debug_frame(builder, builder->image);
	}
	gaps_find(builder, &gaps);
	if ((sources & TABLE_FROM_DEBUG_FILE) && origin && !builder->image->section_names.failed &&
	    lacks_rules(&gaps) && add_debug_file(builder, origin))
		gaps_find(builder, &gaps);
	if ((sources & TABLE_FROM_SFRAME) && lacks_rules(&gaps) && sframe_add(builder))
		gaps_find(builder, &gaps);
	if (sources & TABLE_FROM_KNOWN_CODE)
		arch->add_patterns(builder, gaps.items, gaps.count);
	if ((sources & TABLE_FROM_INFERENCE) && arch->infer)
		arch->infer(builder, gaps.items, gaps.count);
	array_deinit(&gaps);
}

struct table_header *table_compile_from(const struct loadable *image,
					const struct table_origin *origin, unsigned sources,
					struct error *error)
{
	const struct unwind_arch *arch = unwind_arch_of_file(&image->header);
	on_exit_scope(builder_deinit) struct builder builder = {};

	if (!arch) {
		error_format(error, 0, "not a file for x86-64, 32-bit x86 or arm64");
		return NULL;
	}
	builder_init(&builder, image, arch);
	add_sources(&builder, origin, sources);
	return builder_finish(&builder, error);
}

struct table_header *table_compile(const struct loadable *image, const struct table_origin *origin,
				   struct error *error)
{
	return table_compile_from(image, origin, TABLE_FROM_ALL, error);
}
