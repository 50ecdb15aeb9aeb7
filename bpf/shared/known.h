/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Known code: the executable mappings of files that earlier processes have run. With them a new
 * process is walked before it has a view, so it neither parks nor wakes the recorder.
 */
#pragma once

#include "bpf/shared/abi.h"

/* All that must repeat: the file, its contents, and the part of it that is mapped. */
struct known_key {
	u32 device; /* as the kernel packs it */
	u32 generation;
	u64 inode;
	u64 file_size;
	u64 written_at; /* the mtime, in nanoseconds; linking a file into the cache changes its
			   ctime */
	u64 first_page;
	u64 size;
};

/* In the arena, and never changed there. */
struct known_code {
	struct known_key key;
	struct view_range range; /* as for a mapping at address 0 */
	u32 id; /* in place of a view's, for the cache of rules; these count down, and those up */
};

#define KNOWN_BITS 12
#define KNOWN_WAYS 4

/* The recorder writes this. */
struct known_index {
	u64 since; /* by CLOCK_MONOTONIC, when the first entry was made; or 0 */
	u32 locations[1 << KNOWN_BITS]; /* of a struct known_code, or 0; by known_number() */
};

/* The first of the KNOWN_WAYS places where the key can be. */
static inline u64 known_number(const struct known_key *key)
{
	u64 mixed = key->inode ^ (u64)key->device << 32 ^ key->first_page << 48;

	return ALIGN_DOWN(mixed * 0x9e3779b97f4a7c15ULL >> (64 - KNOWN_BITS), KNOWN_WAYS);
}
