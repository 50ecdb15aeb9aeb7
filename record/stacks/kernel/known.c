// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/known.h"

#include "format/base/clock.h"

#define KERNEL_MINOR_BITS 20

/* Of one process. A program with more is not one that starts often. */
#define MAPPINGS_MAX 256

/* A file's times can be this coarse, so that a second change leaves them as they are. */
#define FILE_TIME_GRAIN (2 * SECOND)

struct known *known_create(struct programs *programs)
{
	struct known *known = mem_zalloc(sizeof(*known));

	known->programs = programs;
	known->settled_before = clock_read(CLOCK_REALTIME) - FILE_TIME_GRAIN;
	return known;
}

/*
 * A runtime needs the recorder at once. So does a new file, which may well be deleted as soon as it
 * has run.
 */
static bool can_be_known(const struct known *known, const struct binary *binary)
{
	return binary->kind == CODE_TABLE && !binary->runtimes && !binary->base &&
	       binary->seen.map.inode &&
	       clock_nanoseconds(&binary->status.st_mtim) < known->settled_before;
}

static struct known_key key_of(const struct mapping *mapping)
{
	const struct binary *binary = binary_of(mapping);
	const struct mapped *map = &binary->seen.map;

	return (struct known_key){
		.device = map->major << KERNEL_MINOR_BITS | map->minor,
		.generation = map->generation,
		.inode = map->inode,
		.file_size = binary->status.st_size,
		.written_at = clock_nanoseconds(&binary->status.st_mtim),
		.first_page = mapping->offset / getpagesize(),
		.size = mapping->end - mapping->start,
	};
}

/* With a `location` of 0 the entry is left empty. */
static void replace(struct known *known, size_t number, u32 location)
{
	u32 old = __atomic_exchange_n(&known->programs->known->locations[number], location,
				      __ATOMIC_RELEASE);

	if (old)
		arena_retire(&known->programs->arena, old, sizeof(struct known_code));
	if (!location)
		known->entries[number] = (struct known_code){};
}

/* The one that has the key, or else an empty one, or else the last. */
static size_t choose_entry(const struct known *known, const struct known_key *key)
{
	size_t first = known_number(key), chosen = first + KNOWN_WAYS - 1;

	for (size_t number = first; number < first + KNOWN_WAYS; number++) {
		if (!memcmp(&known->entries[number].key, key, sizeof(*key)))
			return number;
		if (!known->entries[number].key.size)
			chosen = number;
	}
	return chosen;
}

static void add_mapping(struct known *known, struct mapping mapping)
{
	struct known_key key = key_of(&mapping);
	size_t number = choose_entry(known, &key);
	struct known_code *entry = &known->entries[number];
	view_ranges ranges = {};
	struct error error;

	if (!memcmp(&entry->key, &key, sizeof(key)))
		return;
	mapping.start = 0;
	mapping.end = key.size;
	views_add_ranges(&ranges, &mapping);
	array_for_each(range, &ranges) {
		if (range->table < FIND_FIRST_LOCATION)
			continue;
		*entry = (struct known_code){ key, *range, --known->last_id };
		replace(known, number,
			arena_store(&known->programs->arena, entry, sizeof(*entry), &error));
	}
	array_deinit(&ranges);
	if (!known->programs->known->since)
		known->programs->known->since = clock_now();
}

void known_add(struct known *known, const struct code_map *code, u32 tables_loaded)
{
	const struct mapping *at = space_next(&code->space, 0);

	if (known->version == code->version && known->tables_loaded == tables_loaded)
		return;
	known->version = code->version;
	known->tables_loaded = tables_loaded;
	for (int i = 0; at && i < MAPPINGS_MAX; i++, at = space_next(&code->space, at->end)) {
		if (can_be_known(known, binary_of(at)))
			add_mapping(known, *at);
	}
}

void known_forget_table(struct known *known, u32 location)
{
	for (size_t number = 0; number < ARRAY_SIZE(known->entries); number++) {
		if (known->entries[number].range.table == location)
			replace(known, number, 0);
	}
}
