/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one contract between the BPF programs and the recorder. */
#pragma once

#include "bpf/shared/scripts.h"
#include "bpf/shared/walk.h"

#define KERNEL_MAX_FRAMES 127

/*
 * The arena holds tables and views, at 32-bit locations. It is cut into chunks, which are array
 * values. Each repeats the start of the next, so a short read never has to cross. Chunks come in
 * banks, which are maps: the first is always there, and the recorder adds others as it needs them.
 */
#define ARENA_CHUNK_BITS 21
#define ARENA_CHUNK_SIZE (1U << ARENA_CHUNK_BITS)
#define ARENA_OVERLAP 4096
#define ARENA_BANK_CHUNKS 2
#define ARENA_MAX_BANKS 512

struct arena_chunk {
	u8 bytes[ARENA_CHUNK_SIZE + ARENA_OVERLAP];
};

/*
 * A view is what a process has mapped executable: an array of these, disjoint and rising. Views
 * with the same id agree about every address. One more follows those of a published view, and spans
 * all the code of its runtimes' files.
 */
struct view_range {
	u64 start;
	u64 end;
	u64 base;  /* the address of the table's block 0 */
	u32 table; /* its location, or the FIND_ value for the whole range */
	u32 index; /* the location of its index */
};

#define VIEW_MAX_BITS 20

struct view_ref {
	u32 id; /* not 0 */
	u32 location;
	u32 count : 24;
	u32 runtimes : 8; /* a bit for each enum runtime_kind that it maps */
};

/*
 * A process's entry, in the set of PROCESS_WAYS slots that its tgid selects.
 *
 * The stamp sums up what the kernel knows of the process's code. When a sample finds that it
 * differs from the published one, the sample is parked and reports the new stamp, and the recorder
 * answers by publishing a view under it.
 */
#define PROCESS_WAYS 4
#define PROCESS_SETS 2048

struct process_slot {
	/* BPF writes these. */
	u32 tgid;  /* in the initial namespace; 0 in a free slot */
	u32 epoch; /* rises whenever the amount of executable memory is seen to change */
	u32 exec_pages;

	/* The recorder writes these. */
	struct view_ref view;
	u64 stamp; /* 0 when nothing is published */
};

struct process_table {
	struct process_slot slots[PROCESS_SETS * PROCESS_WAYS];
};

/* One bit for each process that is being recorded, by its pid as the recorder sees it. */
#define TRACKED_PID_LIMIT (1U << 22)

struct tracked_set {
	u64 words[TRACKED_PID_LIMIT / 64];
};

/*
 * Parked stacks are kept in pages of a pool. The first `pool_pages` are one map. The others come in
 * banks, which the recorder adds and removes.
 */
#define POOL_BANK_PAGES 1024
#define POOL_MAX_BANKS 128
#define POOL_BANK_FLAGS (BPF_F_WRONLY | BPF_F_INNER_MAP)

struct pool_state {
	u32 size; /* the recorder writes this: how many pages may be claimed */
	u32 used;
	u32 cursor; /* shared without a lock: it only says where to start looking */
};

/* In place of any system call of such a process, which numbers them otherwise. */
#define SYSTEM_CALL_32_BIT 0x7fff

/* What a thread is doing as it leaves its CPU. */
struct wait_state {
	s16 system_call;   /* negative outside one */
	u8 zero_arguments; /* a bit for each of its first two */
	bool runnable;
	bool uninterruptible;
	bool in_iowait;
};

enum waker_kind {
	WAKER_RECORDED,
	WAKER_STRANGER, /* a task that is not recorded; its name is in place of user frames */
	WAKER_INTERRUPT,
};

#define WAKER_NAME_SIZE 16

struct thread_ids {
	u32 tid;
	u32 pid;
};

/* A walk's result: the RAW data of a sample in a ring. Kernel, then user frames follow it.
 * With `has_words`, so does a stack_position() for each user frame, padded to 8 bytes.
 * A parked one has no user frames, and may have a struct fingerprints in their place. */
struct walk_report {
	u32 size;    /* of what follows; this is RAW's own size field */
	u32 view_id; /* what it was walked with; 0 for known code */
	u64 event; /* the id of the event that fired; 0 if there is only one; or a REPORT_ value */
	union {
		u64 period;
		struct wait_state wait; /* with REPORT_SWITCH */
		struct {
			u32 tid;
			u32 by;		    /* with REPORT_WAKER, enum waker_kind */
		} woken;		    /* with that or REPORT_WAKE */
		struct thread_ids returned; /* with REPORT_RETURN */
	};
	u64 guessed_at; /* the first frame that was left by a guess, or 0 */
	u64 stamp;	/* if not 0, a request to publish a view in `slot` */
	u32 parked;	/* with an end of WALK_PARKED, the stack's first page; or 0 */
	u16 slot : 15;
	u16 has_words : 1; /* a struct script_report with its script frames came just ahead */
	u8 kernel_depth;
	u8 end; /* enum walk_end, or WALK_PARKED */
};

/* The walk belongs to the tracepoint sample that follows it in the ring. */
#define REPORT_TRACED (~0ULL)

/* The walk is of a thread that is leaving its CPU. */
#define REPORT_SWITCH (~1ULL)

/* A thread is being woken. Any kernel frames are its own, which its REPORT_SWITCH lacked. */
#define REPORT_WAKE (~2ULL)

/* The same, with the stack of whoever wakes it. */
#define REPORT_WAKER (~3ULL)

/* A thread has a CPU again. */
#define REPORT_RETURN (~4ULL)

/* The report is a struct script_report. */
#define REPORT_NOTES (~16ULL)
#define REPORT_WORDS (~17ULL)

/* The report is a struct command_report. */
#define REPORT_COMMAND (~18ULL)

/* The command line of a process that has just called exec. Only `length` of its words are sent. */
struct command_report {
	u32 size; /* as in struct walk_report */
	u32 length;
	u64 event;
	char words[4096]; /* each ends with a NUL, unless it is cut */
};

/* Programs of different kinds can interrupt each other, so each has its own scratch space. */
enum walk_context {
	CONTEXT_SAMPLED,
	CONTEXT_TRACED,
	CONTEXT_COUNT,
};

/* Reports that did not fit in a CPU's ring. */
struct cpu_losses {
	u64 samples;
	u64 walks; /* those that the ring counts but are no samples, such as REPORT_TRACED */
};

/* The arguments of the replay program. In its view, a hole means "not loaded". */
struct replay_request {
	u64 parked;
	u64 view_id;
	u64 view_location;
	u64 view_count;
	u64 view_runtimes;
	u64 final; /* end the walk where it would otherwise ask for more */
};

/* With an end of WALK_WANTS_TABLE the sample stays parked, and `wanted` says what is missing. */
struct replay_result {
	u64 wanted;
	u64 guessed_at;
	u32 end;
	u32 depth;
	u64 frames[WALK_MAX_FRAMES];
	u32 positions[WALK_MAX_FRAMES];
};

/* What the iterator over waiting threads writes for each. Its kernel frames follow. */
struct sleeper {
	u64 thread_pointer;
	u64 switches; /* times that it has left a CPU */
	u32 pid;      /* as the recorder sees them */
	u32 tid;
	u32 parked;
	u32 usable; /* if not, it ran while it was being copied; a replay still frees its pages */
	struct wait_state state;
	u16 kernel_depth;
};

/* Fixed before loading, so the verifier drops the code that they turn off. */
struct walker_settings {
	u64 code_mask;
	u64 frames_interval; /* nanoseconds; see waits.h */
	u32 cpu_count;
	u32 contexts;	/* in use on each CPU */
	u32 pool_pages; /* in the pool's first map */
	bool has_task_btf;
	bool has_task_regs;
	bool several_events;
	bool express;	     /* see express.h */
	bool precise_events; /* whose registers may be a mix of two moments */
	bool kernel_frames;
	bool user_frames;
	bool script_frames;
	bool track_all;
	bool sees_strangers; /* as wakers: interrupts, and tasks that are not recorded */
};
