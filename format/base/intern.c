// SPDX-License-Identifier: BSD-2-Clause
#include "format/base/intern.h"

#include "format/base/map.h"

u64 hash_bytes(const void *bytes, size_t size)
{
	const u8 *at = bytes;
	u64 hash = hash_u64(size + 1), word;

	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_u64(hash ^ word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return hash_u64(hash ^ word);
}

static u32 number_mask(const struct intern *intern)
{
	return intern->slot_count - 1;
}

static u32 *probe(const struct intern *intern, const void *key, size_t size, u32 hash)
{
	u32 mask = number_mask(intern);

	for (size_t i = hash;; i++) {
		u32 *slot = &intern->slots[i & mask];

		if (!*slot)
			return slot;
		if ((*slot ^ hash) & ~mask)
			continue;

		const struct intern_key *held = &intern->keys.items[(*slot & mask) - 1];

		if (held->size == size &&
		    (!size || !memcmp(intern->bytes.data + held->offset, key, size)))
			return slot;
	}
}

static void grow(struct intern *intern)
{
	free(intern->slots);
	intern->slot_count = intern->slot_count ? intern->slot_count * 2 : 64;

	/* Fresh pages that are read before they are written would each fault twice. */
	size_t size = intern->slot_count * sizeof(*intern->slots);

	intern->slots = memset(mem_resize(NULL, size, 1), 0, size);

	u32 mask = number_mask(intern);

	for (u32 number = 0; number < intern->keys.count; number++) {
		u32 hash = intern->keys.items[number].hash, i = hash;

		while (intern->slots[i & mask])
			i++;
		intern->slots[i & mask] = (hash & ~mask) | (number + 1);
	}
}

u32 intern_add(struct intern *intern, const void *key, size_t size)
{
	return intern_add_hashed(intern, key, size, hash_bytes(key, size));
}

u32 intern_add_hashed(struct intern *intern, const void *key, size_t size, u32 hash)
{
	if (intern->keys.count * 2 >= intern->slot_count)
		grow(intern);

	u32 *slot = probe(intern, key, size, hash);

	if (!*slot) {
		array_push(&intern->keys, (struct intern_key){ intern->bytes.size, size, hash });
		buffer_put(&intern->bytes, key, size);
		buffer_put_zeros(&intern->bytes, 8 - size % 8);
		*slot = (hash & ~number_mask(intern)) | intern->keys.count;
	}
	return (*slot & number_mask(intern)) - 1;
}

s64 intern_find(const struct intern *intern, const void *key, size_t size)
{
	if (!intern->slot_count)
		return -1;
	return (s64)(*probe(intern, key, size, hash_bytes(key, size)) & number_mask(intern)) - 1;
}

void intern_deinit(struct intern *intern)
{
	buffer_deinit(&intern->bytes);
	array_deinit(&intern->keys);
	free(intern->slots);
	*intern = (struct intern){};
}
