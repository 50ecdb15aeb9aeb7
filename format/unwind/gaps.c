// SPDX-License-Identifier: BSD-2-Clause
#include "format/unwind/gaps.h"

#include "format/elf/image.h"

#define USUAL_ALIGNMENT 16
#define ALIGNMENT_MAX 64
#define DOUBTFUL_MAX 1024
#define GAPS_MAX (1U << 20)

static int by_start(const void *a, const void *b)
{
	const struct gap *left = a, *right = b;

	return compare_u64(left->start, right->start);
}

/* A file without section headers counts as one section. */
static gap_list code_sections(const struct loadable *image)
{
	gap_list sections = {};
	GElf_Shdr header;

	image_for_each_section(section, image->elf, &header) {
		if (!(header.sh_flags & SHF_EXECINSTR))
			continue;

		const char *name = loadable_section_name(image, &header);

		array_push(&sections,
			   (struct gap){ header.sh_addr, header.sh_addr + header.sh_size,
					 .is_plt = strstr(name, ".plt") || strstr(name, ".iplt") });
	}
	if (!sections.count)
		array_push(&sections, (struct gap){ .end = ~0ULL });
	array_sort(&sections, by_start);
	return sections;
}

struct gap_search {
	gap_list *gaps;
	const struct gap *section; /* the first that may hold what is yet to come */
	const struct gap *sections_end;
	u64 entry;
	u32 doubtful;
};

/*
 * A function can start on a wide boundary by chance, and a short one before it then looks like
 * padding: musl's _start and exit do. Only a file that asks for such boundaries has many of those.
 */
static inline bool deserves_a_look(struct gap_search *search, const struct gap *gap)
{
	u64 size = gap->end - gap->start;

	return search->entry - gap->start < size ||
	       (size >= USUAL_ALIGNMENT && search->doubtful++ < DOUBTFUL_MAX);
}

static inline void add_range(struct gap_search *search, u64 from, u64 to)
{
	gap_list *gaps = search->gaps;

	for (; search->section < search->sections_end && gaps->count < GAPS_MAX;
	     search->section++) {
		const struct gap *section = search->section;
		u64 start = max_u64(from, section->start), end = min_u64(to, section->end);
		struct gap gap = { start, end, section->is_plt,
				   start != section->start &&
					   end - start < min_u64(end & -end, ALIGNMENT_MAX) };

		if (start < end && (!gap.may_be_padding || deserves_a_look(search, &gap)) &&
		    (!gaps->count || start >= gaps->items[gaps->count - 1].end))
			array_push(gaps, gap);
		if (to < section->end)
			return;
	}
}

static void search_segment(struct gap_search *search, const builder_rows *rows,
			   const struct elf_segment *segment)
{
	u64 bias = segment->address - segment->offset, end = segment->offset + segment->size;
	size_t i = rows_before(rows->items, rows->count, min_u64(segment->offset + 1, ~0U));

	if (!i || !rows->items[i - 1].rule)
		add_range(search, segment->address,
			  min_u64(i < rows->count ? rows->items[i].offset : end, end) + bias);
	for (; i < rows->count && rows->items[i].offset < end; i++) {
		if (!rows->items[i].rule)
			add_range(search, rows->items[i].offset + bias,
				  min_u64(i + 1 < rows->count ? rows->items[i + 1].offset : end,
					  end) +
					  bias);
	}
}

void gaps_find(const struct builder *builder, gap_list *gaps)
{
	gap_list sections = code_sections(builder->image);
	struct gap_search search = { gaps, sections.items, sections.items + sections.count,
				     .entry = builder->image->header.e_entry };
	u64 searched = 0;

	gaps->count = 0;
	array_for_each(segment, &builder->image->segments) {
		if (!segment->executable || segment->offset < searched)
			continue;
		search_segment(&search, &builder->rows, segment);
		searched = segment->offset + segment->size;
	}
	array_deinit(&sections);
}
