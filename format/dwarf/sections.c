// SPDX-License-Identifier: BSD-2-Clause
#include "format/dwarf/sections.h"

#include "format/elf/image.h"
#include "format/elf/inflate.h"

#define RATIO_MAX 1032 /* the most that deflate can reach */

static bool is_unused(const char *name)
{
	static const char *const prefixes[] = { ".debug_loc", ".debug_mac", ".debug_frame",
						".debug_pub", ".debug_gnu_pub" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	}
	return false;
}

/* Returns the bytes and sets `*size`, or returns NULL. */
static void *inflate_one(Elf *elf, Elf_Scn *section, u64 *size)
{
	const Elf_Data *raw = elf_rawdata(section, NULL);
	GElf_Chdr header;

	if (!raw || !gelf_getchdr(section, &header) || header.ch_size / RATIO_MAX > raw->d_size)
		return NULL;

	struct cursor packed = cursor_over(raw->d_buf, raw->d_size);
	auto_free void *bytes = malloc(header.ch_size); /* a damaged size must not be fatal */

	*size = header.ch_size;
	cursor_bytes(&packed, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
	return bytes && inflate_exactly(header.ch_type, packed, bytes, *size) ?
		       take_pointer(bytes) :
		       NULL;
}

/* libdw asks for the raw data from elfutils 0.190, and before that for the converted. */
static void replace_data(Elf_Scn *section, void *bytes, u64 size)
{
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		views[i]->d_buf = bytes;
		views[i]->d_size = size;
		views[i]->d_type = ELF_T_BYTE;
	}
}

void sections_inflate(inflated_sections *sections, Elf *elf)
{
	GElf_Shdr header;

	image_for_each_section(section, elf, &header) {
		const char *name = image_section_name(elf, &header);
		void *bytes;
		u64 size;

		if (!(header.sh_flags & SHF_COMPRESSED) ||
		    strncmp(name, ".debug_", strlen(".debug_")) != 0)
			continue;
		if (is_unused(name)) {
			header.sh_type = SHT_NOBITS;
		} else if ((bytes = inflate_one(elf, section, &size))) {
			array_push(sections, bytes);
			replace_data(section, bytes, size);
			header.sh_flags &= ~SHF_COMPRESSED;
		}
		gelf_update_shdr(section, &header);
	}
}

void sections_release(inflated_sections *sections)
{
	array_for_each(bytes, sections)
		free(*bytes);
	array_deinit(sections);
}
