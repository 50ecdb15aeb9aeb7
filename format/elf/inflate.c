// SPDX-License-Identifier: BSD-2-Clause
#include "format/elf/inflate.h"

#include <elf.h>
#include <libdeflate.h>
#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */

bool inflate_exactly(u32 method, struct cursor packed, void *to, u64 size)
{
	if (method == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(to, size, packed.at, cursor_left(&packed)) == size;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool whole = method == ELFCOMPRESS_ZLIB && inflater &&
		     !libdeflate_zlib_decompress(inflater, packed.at, cursor_left(&packed), to,
						 size, NULL);

	libdeflate_free_decompressor(inflater);
	return whole;
}
