// SPDX-License-Identifier: BSD-2-Clause
#include "format/elf/loadable.h"

#include <errno.h>
#include <sys/stat.h>

#include "format/base/huge.h"
#include "format/elf/image.h"
#include "format/elf/inflate.h"

#define NOTES_MAX (64 << 10)
#define SECTION_NAME_MAX 256

static const struct cursor absent = { .failed = true };

static struct cursor read_file(const struct loadable *image, u64 offset, u64 size)
{
	if (!size || size > LOADABLE_READ_MAX || offset > image->size ||
	    size > image->size - offset)
		return absent;

	void *bytes = huge_allocate(size);

	array_push(image->reads, bytes);
	return loadable_copy_file(image, offset, bytes, size) == size ? cursor_over(bytes, size) :
									absent;
}

static void add_segment(struct loadable *image, const GElf_Phdr *phdr)
{
	if (phdr->p_offset >= image->size)
		return;

	struct elf_segment segment = {
		.address = phdr->p_vaddr,
		.offset = phdr->p_offset,
		.size = min_u64(phdr->p_filesz, image->size - phdr->p_offset),
		.executable = phdr->p_flags & PF_X,
	};

	if (segment.address + segment.size > segment.address)
		array_push(&image->segments, segment);
}

static void read_program_header(struct loadable *image, const GElf_Phdr *phdr)
{
	if (phdr->p_type == PT_LOAD) {
		add_segment(image, phdr);
	} else if (phdr->p_type == PT_GNU_EH_FRAME) {
		image->eh_frame_header = phdr->p_vaddr;
	} else if (phdr->p_type == PT_NOTE && !image->build_id.size) {
		image->build_id = build_id_from_notes(
			read_file(image, phdr->p_offset, min_u64(phdr->p_filesz, NOTES_MAX)),
			phdr->p_align == 8 ? 8 : 4);
	} else if (phdr->p_type == PT_INTERP) {
		struct cursor path =
			read_file(image, phdr->p_offset, min_u64(phdr->p_filesz, 4096));

		image->interpreter = cursor_string(&path);
	}
}

size_t loadable_copy_file(const struct loadable *image, u64 offset, void *to, size_t size)
{
	size = offset < image->size ? min_u64(size, image->size - offset) : 0;
	if (image->fd >= 0) {
		size_t done = 0;
		ssize_t got;

		/* 9p gives one message at a time. */
		while (done < size &&
		       (got = pread(image->fd, (u8 *)to + done, size - done, offset + done)) > 0)
			done += got;
		return done;
	}
	if (size)
		memcpy(to, image->memory + offset, size);
	return size;
}

/* libelf allocates for every section as it opens a file, so count them first. */
static bool has_too_many_sections(const struct loadable *image)
{
	Elf64_Ehdr header = {};
	Elf64_Shdr first = {};

	loadable_copy_file(image, 0, &header, sizeof(header));
	if (header.e_shnum || !header.e_shoff)
		return false;
	loadable_copy_file(image, header.e_shoff, &first, sizeof(first));
	return first.sh_size > LOADABLE_MAX_SECTIONS;
}

static struct cursor read_section_names(const struct loadable *image)
{
	GElf_Shdr header;
	size_t index;

	if (elf_getshdrstrndx(image->elf, &index) ||
	    !gelf_getshdr(elf_getscn(image->elf, index), &header) ||
	    (header.sh_flags & SHF_COMPRESSED))
		return absent;
	return read_file(image, header.sh_offset, header.sh_size);
}

static int begin(struct loadable *image, struct error *error)
{
	u8 ident[EI_NIDENT] = {};
	size_t count;

	loadable_copy_file(image, 0, ident, sizeof(ident));
	if (memcmp(ident, ELFMAG, SELFMAG) != 0)
		return error_system(error, ENOEXEC, "not an ELF file");
	if (ident[EI_DATA] != ELFDATA2LSB)
		return error_set(error, "not a little-endian ELF file");
	if (ident[EI_CLASS] == ELFCLASS64 ? has_too_many_sections(image) : image->size >> 32)
		return error_set(error, "more than %u sections", LOADABLE_MAX_SECTIONS);
	image->reads = mem_zalloc(sizeof(*image->reads));
	image->elf = image->fd >= 0 ? image_over_descriptor(image->fd) :
				      image_over_memory((char *)image->memory, image->size);
	if (!gelf_getehdr(image->elf, &image->header) || elf_getphdrnum(image->elf, &count))
		return error_set(error, "damaged ELF headers: %s", elf_errmsg(-1));
	if (count > LOADABLE_MAX_SEGMENTS)
		return error_set(error, "more than %u segments", LOADABLE_MAX_SEGMENTS);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr phdr;

		if (gelf_getphdr(image->elf, i, &phdr))
			read_program_header(image, &phdr);
	}
	image->section_names = read_section_names(image);

	/* Go's linker leaves this note out of the segments. */
	if (!image->build_id.size)
		image->build_id =
			build_id_from_notes(loadable_section(image, ".note.gnu.build-id", NULL), 4);
	return 0;
}

int loadable_open(struct loadable *image, int fd, struct error *error)
{
	struct stat status;

	*image = (struct loadable){ .fd = fd };
	if (fstat(fd, &status))
		return error_system(error, errno, "cannot read its size");
	image->size = status.st_size;
	return begin(image, error);
}

int loadable_open_memory(struct loadable *image, const void *bytes, size_t size,
			 struct error *error)
{
	*image = (struct loadable){ .fd = -1, .memory = bytes, .size = size };
	return begin(image, error);
}

void loadable_close(struct loadable *image)
{
	if (image->reads) {
		array_for_each(bytes, image->reads)
			free(*bytes);
		array_deinit(image->reads);
		free(image->reads);
	}
	elf_end(image->elf);
	array_deinit(&image->segments);
	*image = (struct loadable){};
}

u64 loadable_address(const struct loadable *image, u64 offset)
{
	array_for_each(segment, &image->segments) {
		if (segment->executable && offset - segment->offset < segment->size)
			return segment->address + (offset - segment->offset);
	}
	return 0;
}

/* Clips `size` to the segment, and returns the file offset. */
static u64 locate(const struct loadable *image, u64 address, u64 *size)
{
	const struct elf_segment *segment = loadable_segment(image, address);

	*size = segment ? min_u64(*size, segment->address + segment->size - address) : 0;
	return segment ? segment->offset + (address - segment->address) : 0;
}

struct cursor loadable_read(const struct loadable *image, u64 address, u64 size)
{
	u64 offset = locate(image, address, &size);

	return read_file(image, offset, size);
}

size_t loadable_copy(const struct loadable *image, u64 address, void *to, size_t size)
{
	u64 clipped = size, offset = locate(image, address, &clipped);

	return loadable_copy_file(image, offset, to, clipped);
}

/* libelf would rewrite the section's header, which in memory is the caller's. */
static struct cursor decompress(const struct loadable *image, struct cursor packed)
{
	bool wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
	u32 method = wide ? cursor_u64(&packed) : cursor_u32(&packed);
	u64 size = wide ? cursor_u64(&packed) : cursor_u32(&packed);

	cursor_bytes(&packed, wide ? sizeof(u64) : sizeof(u32)); /* the alignment */
	if (packed.failed || !size || size > LOADABLE_READ_MAX)
		return absent;

	void *bytes = huge_allocate(size);

	array_push(image->reads, bytes);
	return inflate_exactly(method, packed, bytes, size) ? cursor_over(bytes, size) : absent;
}

static struct cursor read_section(const struct loadable *image, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS)
		return absent;

	struct cursor bytes = read_file(image, header->sh_offset, header->sh_size);

	return header->sh_flags & SHF_COMPRESSED ? decompress(image, bytes) : bytes;
}

const char *loadable_section_name(const struct loadable *image, const GElf_Shdr *header)
{
	struct cursor name = image->section_names;

	cursor_bytes(&name, header->sh_name);
	name = cursor_slice(&name, min_u64(cursor_left(&name), SECTION_NAME_MAX));
	return cursor_string(&name);
}

struct cursor loadable_section(const struct loadable *image, const char *name, u64 *address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    strcmp(loadable_section_name(image, &header), name) != 0)
			continue;
		if (address)
			*address = header.sh_addr;
		return read_section(image, &header);
	}
	return absent;
}
