// SPDX-License-Identifier: BSD-2-Clause
#include "format/unwind/cfi.h"

#include <dwarf.h>

#include "format/base/huge.h"
#include "format/base/map.h"
#include "format/unwind/cfi_program.h"

#define ENCODING_FORMAT 0x0f
#define CIE_SIZE_MAX 4096
#define CIE_COUNT_MAX 65536
#define RADIX_BITS 10
#define BYTES_PER_FDE 24 /* to reserve room by */
#define BYTES_PER_ROW 4	 /* of CFI; compilers need five or more */

/* Runs for each FDE. Inlined, its cursor stays in registers. */
#define HOT static inline __attribute__((always_inline))

struct cie {
	u32 state; /* what its FDEs start from; CFI_DAMAGED if the CIE cannot be used */
	u8 pointer_size;
	u8 address_encoding;
	bool has_augmentation_data;
};

struct fde {
	u32 start; /* of its code, as a file offset */
	u32 size;
	u32 program; /* of its instructions, as an offset in the section */
	u32 program_size;
	u32 state;
};

struct section {
	struct builder *builder;
	struct cursor bytes;
	u64 address;
	bool is_eh_frame;
	struct cfi_machine machine;
	struct map cies; /* offset -> struct cie */
	ARRAY(struct fde) fdes;
};

/* A CIE or an FDE. */
struct entry {
	struct cursor body; /* what follows the id */
	bool is_cie;
	u64 cie_offset;
};

HOT u64 read_encoded_value(struct cursor *cursor, u8 encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_sdata4:
		return (s32)cursor_u32(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	case DW_EH_PE_sdata2:
		return (s16)cursor_u16(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

/* `here` is the address of the cursor's position. */
HOT u64 read_encoded_address(struct cursor *cursor, u8 encoding, u64 here)
{
	u8 relative_to = encoding & ~ENCODING_FORMAT;

	if (relative_to && relative_to != DW_EH_PE_pcrel)
		cursor_fail(cursor);
	return read_encoded_value(cursor, encoding) + (relative_to ? here : 0);
}

/* Returns false for a terminator, and for an entry that does not fit. */
HOT bool read_entry(const struct section *section, struct cursor *cursor, struct entry *entry)
{
	u64 length = cursor_u32(cursor);
	bool wide = length == 0xffffffff;

	if (wide)
		length = cursor_u64(cursor);

	/* Not cursor_slice(), whose copy of a cursor that was just written stalls the processor. */
	const u8 *body = cursor_bytes(cursor, length);

	if (cursor->failed || !body)
		return false;
	entry->body = cursor_over(body, length);

	u64 here = entry->body.at - section->bytes.at;
	u64 id =
		wide && !section->is_eh_frame ? cursor_u64(&entry->body) : cursor_u32(&entry->body);

	entry->is_cie = section->is_eh_frame ? !id : id == (wide ? ~0ULL : 0xffffffff);
	entry->cie_offset = section->is_eh_frame ? here - id : id;
	return !entry->body.failed;
}

/* Gives a plain pointer the size that it has in a 32-bit file. */
static u8 sized(u8 encoding, u8 pointer_size)
{
	return pointer_size == 4 && (encoding & ENCODING_FORMAT) == DW_EH_PE_absptr ?
		       encoding | DW_EH_PE_udata4 :
		       encoding;
}

static bool read_augmentation(struct cie *cie, struct cfi_state *state, const char *letters,
			      struct cursor *body)
{
	if (*letters != 'z') {
		state->signal_frame = !strcmp(letters, "S");
		return !*letters || state->signal_frame;
	}

	struct cursor data = cursor_slice(body, cursor_uleb(body));

	cie->has_augmentation_data = true;
	while (*++letters) {
		if (*letters == 'R')
			cie->address_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_encoded_value(&data, sized(cursor_u8(&data), cie->pointer_size));
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			state->signal_frame = true;
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.failed;
}

/* Returns the CIE's state. */
static u32 read_cie(struct section *section, u64 offset, struct cie *cie)
{
	struct cursor cursor = section->bytes;
	struct cfi_state state = {};
	struct entry entry;

	cursor_bytes(&cursor, offset);
	if (!read_entry(section, &cursor, &entry) || !entry.is_cie ||
	    cursor_left(&entry.body) > CIE_SIZE_MAX)
		return CFI_DAMAGED;

	struct cursor *body = &entry.body;
	u8 version = cursor_u8(body);
	const char *augmentation = cursor_string(body);

	if (version != 1 && version != 3 && version != 4)
		return CFI_DAMAGED;
	cie->pointer_size = section->builder->arch->wide_registers ? 4 : 8;

	/* A byte each: the sizes of an address, and of a segment selector, 0. */
	if (version == 4 && cursor_u16(body) != cie->pointer_size)
		return CFI_DAMAGED;
	state.code_alignment = cursor_uleb(body);
	state.data_alignment = cursor_sleb(body);
	state.return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (!read_augmentation(cie, &state, augmentation, body) || body->failed)
		return CFI_DAMAGED;
	cie->address_encoding = sized(cie->address_encoding, cie->pointer_size);
	return cfi_run_initial(&section->machine, &state, *body);
}

static const struct cie *find_cie(struct section *section, u64 offset)
{
	struct cie *cie = map_get(&section->cies, offset);

	if (!cie && section->cies.count < CIE_COUNT_MAX) {
		cie = mem_zalloc(sizeof(*cie));
		cie->state = read_cie(section, offset, cie);
		map_put(&section->cies, offset, cie);
	}
	return cie && cie->state != CFI_DAMAGED ? cie : NULL;
}

static inline void list_fde(struct section *section, struct entry *entry)
{
	const struct cie *cie = find_cie(section, entry->cie_offset);
	struct cursor *body = &entry->body;

	if (!cie)
		return;

	u64 here = section->address + (body->at - section->bytes.at);
	u64 start = read_encoded_address(body, cie->address_encoding, here);
	u64 size = read_encoded_value(body, cie->address_encoding);
	const struct elf_segment *segment = loadable_segment(section->builder->image, start);

	if (cie->has_augmentation_data)
		cursor_bytes(body, cursor_uleb(body));

	/* Linkers point the entries of discarded functions at address 0. */
	if (body->failed || !start || !size || !segment || !segment->executable)
		return;
	start += segment->offset - segment->address;
	if (start > BUILDER_MAX_OFFSET || section->fdes.count == BUILDER_MAX_ROWS / 4)
		section->builder->too_large = true;
	else
		array_push(&section->fdes,
			   (struct fde){ start, min_u64(size, ~0U), body->at - section->bytes.at,
					 cursor_left(body), cie->state });
}

/*
 * Returns each FDE's start and index as start << 32 | index, sorted. This is a radix sort, because
 * qsort() would take a third of the whole build.
 */
static u64 *sort_fdes(const struct fde *fdes, size_t count)
{
	u64 *from = mem_resize(NULL, count, sizeof(u64)), bits = 0;
	auto_free u64 *to = mem_resize(NULL, count, sizeof(u64));

	for (size_t i = 0; i < count; i++)
		bits |= from[i] = (u64)fdes[i].start << 32 | i;
	for (int shift = 32; shift < 64 && bits >> shift; shift += RADIX_BITS) {
		u32 next[BIT(RADIX_BITS) + 1] = {};
		u64 *sorted = to;

		for (size_t i = 0; i < count; i++)
			next[(from[i] >> shift) % BIT(RADIX_BITS) + 1]++;
		for (size_t digit = 1; digit < BIT(RADIX_BITS); digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < count; i++)
			sorted[next[(from[i] >> shift) % BIT(RADIX_BITS)]++] = from[i];
		to = from;
		from = sorted;
	}
	return from;
}

static void run_fdes(struct section *section)
{
	auto_free u64 *order = sort_fdes(section->fdes.items, section->fdes.count);
	struct builder *builder = section->builder;

	builder_expect(builder, cursor_left(&section->bytes) / BYTES_PER_ROW);
	for (size_t i = 0; i < section->fdes.count; i++) {
		const struct fde *fde = &section->fdes.items[(u32)order[i]];
		u64 start = loadable_address(builder->image, fde->start);

		if (builder_span(builder, start, start + fde->size))
			cfi_run(&section->machine, fde->state, section->bytes.at + fde->program,
				fde->program_size, start);
	}
	builder_commit(builder);
}

/* Where the section's size is unknown, the first terminator ends it. */
static void add_section(struct section *section, bool size_known)
{
	if (!cursor_left(&section->bytes))
		return;
	cfi_machine_init(&section->machine, section->builder, cursor_left(&section->bytes));
	huge_reserve(&section->fdes,
		     min_u64(cursor_left(&section->bytes) / BYTES_PER_FDE, BUILDER_MAX_ROWS / 4));
	for (struct cursor cursor = section->bytes; cursor_left(&cursor);) {
		struct entry entry;

		if (!read_entry(section, &cursor, &entry)) {
			if (!size_known)
				break;
		} else if (!entry.is_cie) {
			list_fde(section, &entry);
		}
	}
	if (section->fdes.count)
		run_fdes(section);
	array_deinit(&section->fdes);
	map_deinit(&section->cies, free);
	cfi_machine_deinit(&section->machine);
}

static struct cursor find_through_header(const struct loadable *image, u64 *address)
{
	struct cursor header = loadable_read(image, image->eh_frame_header, 16);

	if (!image->eh_frame_header || !header.at)
		return cursor_over(NULL, 0);

	u8 version = cursor_u8(&header), encoding = cursor_u8(&header);

	cursor_u16(&header); /* how the search table is encoded */
	*address = read_encoded_address(&header, encoding, image->eh_frame_header + 4);
	if (header.failed || version != 1)
		return cursor_over(NULL, 0);
	return loadable_read(image, *address, LOADABLE_READ_MAX);
}

void cfi_add_eh_frame(struct builder *builder)
{
	struct section section = { .builder = builder, .is_eh_frame = true };

	section.bytes = loadable_section(builder->image, ".eh_frame", &section.address);

	bool size_known = !section.bytes.failed;

	if (!size_known)
		section.bytes = find_through_header(builder->image, &section.address);
	add_section(&section, size_known);
}

void cfi_add_debug_frame(struct builder *builder, const struct loadable *image)
{
	struct section section = { .builder = builder };

	section.bytes = loadable_section(image, ".debug_frame", NULL);
	add_section(&section, true);
}
