/* SPDX-License-Identifier: BSD-2-Clause */
/* Numbers distinct byte strings from 0, in order of first sight. All zero is empty. */
#pragma once

#include "format/base/buffer.h"

struct intern_key {
	size_t offset; /* into `bytes`; a multiple of 8 */
	u32 size;
	u32 hash;
};

struct intern {
	struct buffer bytes; /* every key, each followed by 1 to 8 NULs */
	ARRAY(struct intern_key) keys;
	u32 *slots; /* 0, or a key's number + 1 under the top bits of its hash; at most half full */
	size_t slot_count;
};

u64 hash_bytes(const void *bytes, size_t size);

/* Returns the key's number. It is new when that equals the count before the call. */
u32 intern_add(struct intern *intern, const void *key, size_t size);

/* The same, given its hash_bytes(). */
u32 intern_add_hashed(struct intern *intern, const void *key, size_t size, u32 hash);

static inline void intern_prefetch(const struct intern *intern, u32 hash)
{
	if (intern->slots)
		__builtin_prefetch(&intern->slots[hash & (intern->slot_count - 1)]);
}

/* Returns the key's number, or -1. */
s64 intern_find(const struct intern *intern, const void *key, size_t size);

void intern_deinit(struct intern *intern);

static inline u32 intern_add_string(struct intern *intern, const char *text)
{
	return intern_add(intern, text, strlen(text));
}

static inline u32 intern_count(const struct intern *intern)
{
	return intern->keys.count;
}

/* The key is aligned, NUL-terminated, and valid until the next intern_add(). */
static inline const void *intern_key(const struct intern *intern, u32 number)
{
	return intern->bytes.data + intern->keys.items[number].offset;
}

static inline size_t intern_size(const struct intern *intern, u32 number)
{
	return intern->keys.items[number].size;
}
