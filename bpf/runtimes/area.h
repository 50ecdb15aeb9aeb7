/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a runtime's walk works with. It reads the process's memory, for parked samples too, before
 * any native walk that needs it. It leaves words for its half in the recorder, notes for what need
 * be said only once, and bridges for the native walk.
 *
 * The walks are compiled for the host too, where record/runtimes/remote_walk.c stands in for BPF.
 */
#pragma once

#include "bpf/shared/scripts.h"
#include "bpf/shared/walk.h"

#ifdef __bpf__
#include "bpf/native/maps.h"
#endif

#define SCRIPT_SEEN_BITS 12
#define SCRIPT_BUFFER_SIZE 512
#define SCRIPT_WINDOW_SIZE 1024
#define SCRIPT_THREAD_KEYS 32

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is by use
struct script_area {
	u64 salt;  /* differs between any two programs that have run */
	u64 epoch; /* rises when notes are lost, which makes all of them new again */
	u32 word_count;
	u32 note_size; /* of the notes that are complete */
	u32 note_end;  /* of the one being written; 0 once it has failed */
	s32 keys_hint; /* where libc kept a thread's keys last time, from the thread pointer */
	u64 work[64];  /* the runtime's own; it keeps its contents between samples */
	u8 buffer[SCRIPT_BUFFER_SIZE + sizeof(u64)]; /* for script_fetch() */
	u8 window[SCRIPT_WINDOW_SIZE + sizeof(u64)]; /* a second one, for the runtime to use */
	u64 keys[SCRIPT_THREAD_KEYS];		     /* see script_read_keys() */
	struct runtime_setup setup; /* the process's, for a runtime that needs one */
	struct script_report words_report;
	u64 words[8192]; /* powers of two, for masking */
	struct script_report notes_report;
	u8 notes[(64 << 10) + SCRIPT_NOTE_PIECE_MAX];
	u64 seen[1 << SCRIPT_SEEN_BITS]; /* fingerprints whose notes this CPU has sent */
};

#ifdef __bpf__
/* By walk_ref. */
struct {
	ARRAY_MAP(struct script_area, 0, BPF_F_WRONLY);
} script_areas SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RUNTIME_SETUPS_MAX);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(struct runtime_setup));
} runtime_setups SEC(".maps");

WALK_INLINE struct script_area *area_of(walk_ref ref)
{
	return array_at(&script_areas, ref);
}

WALK_INLINE u64 script_thread_pointer(void)
{
	return arch_thread_pointer((const struct task_struct *)bpf_get_current_task());
}

/* Returns whether there was room. */
WALK_INLINE bool script_bridge(struct scratch *scratch, const struct bridge *bridge)
{
	u64 at = scratch->bridge_count;

	OPAQUE(at);
	if (at >= BRIDGES_MAX)
		return false;
	scratch->bridges.items[at] = *bridge;
	scratch->bridge_count++;
	return true;
}
#endif

/* A word of the process's memory, or 0. */
WALK_INLINE u64 script_peek(u64 address)
{
	u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* Reads into `buffer`. One read of many fields costs about as much as a read of one. */
WALK_INLINE bool script_fetch(struct script_area *area, u64 address, u64 size)
{
	OPAQUE(size);
	return size <= SCRIPT_BUFFER_SIZE &&
	       !bpf_probe_read_user(area->buffer, size, (const void *)address);
}

/* The word at an offset in `buffer`. */
WALK_INLINE u64 script_field(const struct script_area *area, u64 offset)
{
	OPAQUE(offset);
	return *(const u64 *)(area->buffer + (offset & (SCRIPT_BUFFER_SIZE - 1)));
}

WALK_INLINE bool script_has_room(const struct script_area *area, u32 words)
{
	return area->word_count + words <= SCRIPT_WORDS_MAX;
}

/* Appends a word. Ask script_has_room() first. */
WALK_INLINE void script_put(struct script_area *area, u64 word)
{
	u64 at = area->word_count++;

	OPAQUE(at);
	area->words[at & (ARRAY_SIZE(area->words) - 1)] = word;
}

WALK_INLINE u64 *script_seen(struct script_area *area, u64 fingerprint)
{
	return &area->seen[hash_mix(0, fingerprint) >> (64 - SCRIPT_SEEN_BITS)];
}

/* Whether the recorder lacks this process's note of that fingerprint, as far as this CPU knows. */
WALK_INLINE bool script_is_new(struct script_area *area, u64 fingerprint)
{
	return *script_seen(area, fingerprint ^ area->salt) !=
	       (fingerprint ^ area->salt) + area->epoch;
}

/* A note is begun, gets its pieces, and is ended. If any piece fails, nothing is sent. */
WALK_INLINE void script_note_begin(struct script_area *area)
{
	area->note_end = area->note_size + sizeof(struct script_note);
}

WALK_INLINE u8 *script_notes_at(struct script_area *area, u64 offset)
{
	OPAQUE(offset);
	return area->notes + (offset & ((64 << 10) - 1));
}

/* Adds a word, then `size` bytes of the process's memory, padded to 8. */
WALK_STAGE int script_note_add(walk_ref ref, u64 word, u64 address, u64 size);
WALK_STAGE int script_note_add(walk_ref ref, u64 word, u64 address, u64 size)
{
	struct script_area *area = area_of(ref);

	if (!area || !area->note_end)
		return -1;

	u64 at = area->note_end, end = at + sizeof(word) + ALIGN_UP(size, 8);

	area->note_end = 0;
	OPAQUE(size);
	if (size > SCRIPT_NOTE_PIECE_MAX || end > SCRIPT_NOTES_MAX)
		return -1;
	*(u64 *)script_notes_at(area, end - sizeof(u64)) = 0;
	*(u64 *)script_notes_at(area, at) = word;
	if (bpf_probe_read_user(script_notes_at(area, at + sizeof(word)), size,
				(const void *)address))
		return -1;
	area->note_end = end;
	return 0;
}

WALK_INLINE void script_note_end(struct script_area *area, u64 fingerprint)
{
	if (!area->note_end)
		return;
	*(struct script_note *)script_notes_at(area, area->note_size) =
		(struct script_note){ fingerprint, area->note_end - area->note_size -
							   sizeof(struct script_note) };
	area->note_size = area->note_end;
	*script_seen(area, fingerprint ^ area->salt) = (fingerprint ^ area->salt) + area->epoch;
}
