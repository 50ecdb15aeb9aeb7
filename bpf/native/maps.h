/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps and each walk's scratch space. A max_entries of 0 is for the recorder to set. */
#pragma once

#include "bpf/kernel/mappings.h"
#include "bpf/shared/abi.h"
#include "bpf/shared/express.h"

#define RULE_CACHE_BITS 11
#define RULE_CACHE_WAYS 4

/* Remembers the QUICK word for a row of a table, as far as the row lies in one block. */
#define CACHED_LENGTH_BITS (TABLE_BLOCK_BITS + 1)

struct cached_rule {
	u64 extent; /* its first address, above its length */
	u32 view_id;
	u32 quick;
};

#define RECENT_SETS 64

/* The same for one call that an express walk has passed. These few lie together. */
struct recent_call {
	u64 address;
	u32 view_id;
	u32 quick;
};

/* In a walk through known code: the id of its range, and the range that it had before. */
struct known_ranges {
	u32 id;
	u32 earlier_id;
	struct view_range earlier;
};

/* A piece of a parked stack. Only BPF can read the pool. */
struct parked_page {
	u32 claims;    /* not 0 while in use */
	u32 next;      /* the number of the sample's next page, or 0; numbers start at 1 */
	u64 address;   /* of what `bytes` holds, or PARK_NO_BYTES or PARK_BRIDGES */
	u32 leaf_code; /* this, `tls` and `regs` only in a sample's first page */
	u64 tls;       /* the thread pointer */
	struct arch_regs regs;
	u8 bytes[STACK_PAGE];
};

#define PARK_MAX_COPIES 32

struct park_span {
	u64 from;
	u64 to; /* not included */
};

enum park_copy_kind {
	COPY_KNOWN,	/* leads to no other stack */
	COPY_THREAD,	/* ends at the thread pointer, which libc puts above a thread's stack */
	COPY_ALTERNATE, /* a signal handler's stack */
	COPY_BLIND,	/* a stack whose top is unknown */
};

struct park_copy {
	struct park_span span; /* what is wanted; once done, the pages that were passed over */
	u64 kind;
};

/* How Go's struct g begins. */
struct go_g {
	struct park_span stack;
	u64 guard; /* in g0, just above the stack's low end */
	u64 unused[3];
	u64 m;
};

/* The memory that one sample is to take to the pool. What is not known is 0. */
struct park_plan {
	u32 count; /* of `copies` */
	u32 done;
	u32 tries;	 /* to find links */
	bool is_main;	 /* the thread is its process's first */
	bool is_cloned;	 /* it has not come from exec */
	bool met_hole;	 /* in the last copy */
	u64 holes_below; /* a page at or above this that cannot be read ends the copy */
	u64 main_top;
	u64 tls; /* the thread pointer */
	struct park_span alternate;
	struct park_span goroutine;
	struct park_span go_system;
	struct park_span outgrown; /* a link to this end of a blind copy continues it */
	u64 go_slot;		   /* the word of TLS that holds go_g */
	u64 go_g, go_g0, go_running, go_m;
	struct go_g g; /* read last, like `word`. Nothing from here on starts as 0. */
	u64 word;
	u64 tried[32]; /* words that are no new links, by their low bits */
	struct park_copy copies[PARK_MAX_COPIES];
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is by use
struct scratch {
	u32 claims; /* not 0 while the walk of a tracepoint uses it */
	u32 parked; /* in a replay, the sample's first page */
	struct view_ref view;
	bool careful;	     /* track every register, and so use no QUICK words */
	bool lost_registers; /* a QUICK word has been used, which forgets most registers */
	bool has_runtime;    /* a runtime has walked this sample, and `bridges` is its */
	u8 bridge_count;
	u16 position_mask; /* all of `positions` if they are wanted, or else 0 */
	u64 stack_top;	   /* of the main thread, where a window can end */
	u64 window_start;
	u64 window_size;	 /* a word fits at any smaller offset */
	struct view_range range; /* the one found last, in the view at range_view */
	u64 range_view;
	struct recent_call recent[RECENT_SETS][2] __attribute__((aligned(64)));
	u8 native_pauses[64]; /* by tid; see express_native.h */
	u8 window[STACK_PAGE + sizeof(u64)] __attribute__((aligned(64)));

	/* An express walk touches nothing from here to the cache. */
	u64 refilled; /* the address for which the window was last moved */
	u32 page;     /* the position in a list of parked pages */
	u32 pages_left;
	u64 copy_at; /* while parking */
	u64 copy_end;
	struct arch_regs regs; /* the user registers at the sample */
	struct walk walk;
	struct walk_report report;
	u64 frames[2 * WALK_MAX_FRAMES]; /* the report's; a power of two, for masking */
	u32 positions[WALK_MAX_FRAMES];
	struct bridges bridges;
	struct known_ranges known;
	struct mapping_search search;
	struct park_plan plan;
	struct cached_rule cache[1 << RULE_CACHE_BITS][RULE_CACHE_WAYS]
		__attribute__((aligned(64)));
} __attribute__((aligned(STACK_PAGE)));

const volatile struct walker_settings settings = {};

#define ARRAY_MAP(value_type, entries, flags) \
	__uint(type, BPF_MAP_TYPE_ARRAY);     \
	__uint(max_entries, entries);         \
	__uint(map_flags, flags);             \
	__uint(key_size, sizeof(u32));        \
	__uint(value_size, sizeof(value_type))

/*
 * An ordinary array, because a per-CPU value cannot exceed 32 KiB. The last is for replays. Only a
 * mappable array begins on a page; a descriptor that is write-only still cannot be mapped.
 */
struct {
	ARRAY_MAP(struct scratch, 0, BPF_F_WRONLY | BPF_F_MMAPABLE);
} scratches SEC(".maps");

/* By walk_ref. */
struct {
	ARRAY_MAP(struct express_lane, 0, BPF_F_MMAPABLE);
} express_lanes SEC(".maps");

struct {
	ARRAY_MAP(struct parked_page, 0, BPF_F_WRONLY);
} pool SEC(".maps");

/* BPF_F_INNER_MAP lets one page stand for the shape of a bank. */
struct pool_bank {
	ARRAY_MAP(struct parked_page, 1, POOL_BANK_FLAGS);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, POOL_MAX_BANKS);
	__uint(key_size, sizeof(u32));
	__array(values, struct pool_bank);
} pool_banks SEC(".maps");

struct {
	ARRAY_MAP(struct process_table, 1, BPF_F_MMAPABLE);
} processes SEC(".maps");

struct {
	ARRAY_MAP(struct tracked_set, 1, BPF_F_MMAPABLE);
} tracked SEC(".maps");

struct {
	ARRAY_MAP(struct cpu_losses, 0, BPF_F_MMAPABLE);
} losses SEC(".maps");

struct {
	ARRAY_MAP(struct replay_result, 1, BPF_F_MMAPABLE);
} replayed SEC(".maps");

struct arena_bank {
	ARRAY_MAP(struct arena_chunk, ARENA_BANK_CHUNKS, BPF_F_MMAPABLE);
} first_bank SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, ARENA_MAX_BANKS);
	__uint(key_size, sizeof(u32));
	__array(values, struct arena_bank);
} banks SEC(".maps");

/* Unlike the shared BPF ring, these take writes from an NMI and count what they drop. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} rings SEC(".maps");

/* Wakes the recorder at once for a parked sample. Its records carry nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 << 10);
} doorbell SEC(".maps");

WALK_INLINE void *array_at(void *map, u32 index)
{
	return bpf_map_lookup_elem(map, &index);
}

WALK_INLINE struct scratch *scratch_of(walk_ref ref)
{
	return array_at(&scratches, ref);
}

WALK_INLINE struct walk *walk_of(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return NULL;

	/* clang 19 would add the offset before the test, which the verifier forbids. */
	OPAQUE(scratch);
	return &scratch->walk;
}

/*
 * Takes a lock without waiting. 5.10 has no compare-and-swap, and its atomic add returns nothing.
 * Two rivals can both fail, but never both succeed.
 */
WALK_INLINE bool claim(u32 *claims)
{
	__sync_fetch_and_add(claims, 1);
	if (*(volatile u32 *)claims == 1)
		return true;
	__sync_fetch_and_add(claims, -1);
	return false;
}

WALK_INLINE void unclaim(u32 *claims)
{
	__sync_fetch_and_add(claims, -1);
}
