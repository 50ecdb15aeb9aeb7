/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The typed record: what the rings and the files yield, what stages pass on, and what sinks take.
 *
 * A record borrows all that it points to, and is valid only during the call that hands it over.
 * record_copy() makes one that lasts. Numbers are in the host's byte order.
 */
#pragma once

#include "bpf/shared/ends.h"
#include "format/base/cursor.h"
#include "format/elf/build_id.h"
#include "format/perf/layout.h"

#define NO_CPU ((u32)-1)
#define NO_TASK ((u32)-1)

/* The recorder's records of tasks and mappings count as its first event's. */
#define SIDE_BAND_ID 1

/* Types beyond the kernel's and enum perf_tool_record. */
enum record_mark {
	RECORD_WALK = 256, /* a `sample` with only the stack of its thread's next tracepoint hit */
	RECORD_SCRIPT_NOTES,  /* `script_data` that a runtime's walk says only once */
	RECORD_SCRIPT_WORDS,  /* `script_data` with the script frames of the thread's next sample */
	RECORD_SCRIPT_NAME,   /* `script_name`; a file holds this and the next as private records */
	RECORD_COMMAND,	      /* `comm` is the pid's command line, with spaces between its words */
	RECORD_PROCESS_GONE,  /* no more records of the pid's process will come */
	RECORD_GAP,	      /* records of tasks and mappings may be missing from here on */
	RECORD_WALKS_LOST,    /* so may RECORD_WALKs, though no sample was lost */
	RECORD_CODE_REPLACED, /* the pid's mappings are no longer an extension of what they were */
	RECORD_BATCH_BEGIN,   /* the rings are about to be read */
	RECORD_BATCH_END,     /* all that had arrived has been handed over */
	RECORD_TICK,	      /* ten a second: free what has been out of use for a while */
	RECORD_FLUSH,	      /* stages hand over what they are summing, and sinks make it last */
	RECORD_PAUSE,	      /* sampling stops for a while */
	RECORD_CUT,	      /* one piece of the recording ends; what follows stands alone */
	RECORD_END,	      /* nothing follows */
};

/* Whose record it is, and when. The recorder's trailers are this, byte for byte. */
struct sample_id {
	u32 pid;
	u32 tid;
	u64 time; /* 0 for what existed before the recording */
	u32 cpu;
	u32 reserved; /* 0 */
	u64 id;	      /* of the event; in the recorder, its index + 1 */
};

/* Stands last for a frame: a JVM's walk went on from the one before by a false assumption. */
#define SCRIPT_CUT (~0ULL)

/* A script frame that has yet to find its place among the native ones. */
struct script_frame {
	u64 address; /* see script_names.h */
	/*
	 * It goes just leafwards of the native frame that holds this stack address, behind any
	 * script frames that are there already. With 0, it follows the script frame before it
	 * directly.
	 */
	u64 anchor;
	bool replaces; /* and that native frame is left out */
};

/* For a runtime that leaves no anchors: each native frame in this code has one script frame. */
struct script_hosts {
	struct {
		u64 start;
		u64 size;
	} ranges[2];
};

struct script_stack {
	const struct script_frame *frames; /* leaf first */
	u32 count;
	struct script_hosts hosts; /* all zero if the anchors hold */
};

struct script_data {
	u32 kind; /* enum runtime_kind */
	struct cursor bytes;
};

struct script_name {
	u32 offset; /* from SCRIPT_BASE */
	u32 line;
	const char *name; /* these two are "" unless it is a function's first slot */
	const char *file;
};

/* The user part of a callchain. */
struct user_chain {
	const u64 *frames; /* leaf first, callers as call sites */
	u32 depth;
	enum walk_end end;
	u64 guessed_at; /* the first frame that was left by a guess, or 0 */
	bool replayed;	/* the stack was parked, and walked later */

	/* Until they are spliced. */
	const u32 *positions; /* a stack_position() for each frame, or NULL */
	struct script_stack script;
};

struct sample {
	u64 ip;
	u64 period;
	const u64 *kernel; /* leaf first, without context markers */
	u32 kernel_depth;
	struct user_chain user;
	const void *raw; /* a tracepoint's payload, or NULL */
	u32 raw_size;

	/* Of a thread that was found asleep, whose script frames can still be read; or zero. */
	struct {
		u64 thread_pointer;
		u64 switches; /* times that it had left a CPU */
	} sleeper;

	/* Its process has a runtime that is known to keep frame pointers in all its code. */
	bool keeps_frame_pointers;

	bool has_words;	  /* RECORD_SCRIPT_WORDS came just ahead of it */
	bool has_address; /* its event has the ADDR field */
	u64 address;	  /* of a wait or a waker: see wait.h */

	/* Until the stack is complete: what the unwinder will find `user` from. Its form is its
	 * own. */
	struct cursor capture;

	/* Of a sample from a file, whose stack can take forms that the fields above cannot. */
	const struct sample_fields *stored;
};

/* MMAP, MMAP2, KSYMBOL (whose name is the path) and BUILD_ID (only a path and a build-id). */
struct mapped {
	u64 start;
	u64 size;
	u64 offset;
	u32 major; /* a file holds these four only where there is no build-id */
	u32 minor;
	u64 inode;
	u64 generation;
	struct build_id build_id;
	u32 protection;
	u32 flags;
	const char *path;
};

/* FORK and EXIT. The record's `who` is the task that was running, which for FORK is the parent. */
struct lineage {
	u32 pid;
	u32 parent_pid;
	u32 tid;
	u32 parent_tid;
};

struct loss {
	u64 count;
	bool side_band; /* it was tasks and mappings that were lost, not samples */
};

/* What a record is there for, to a sink that joins pieces again. */
enum record_seam {
	SEAM_NONE,
	SEAM_CLOSES, /* only to end something that goes on after a RECORD_CUT */
	SEAM_OPENS,  /* only to state again what came before one */
};

struct record {
	u32 type; /* PERF_RECORD_, PERF_TOOL_BUILD_ID, or enum record_mark */
	u16 misc;
	struct sample_id who; /* of a mapping or a COMM: the task that it describes */
	union {
		struct sample sample;
		struct mapped mapped;
		struct lineage lineage;
		struct loss loss;
		struct script_data script_data; /* which no copy keeps */
		struct script_name script_name;
		const char *comm;
		struct {
			u32 pid;
			u32 tid;
		} other; /* SWITCH_CPU_WIDE: the task that came before, or comes next */
	};
	enum record_seam seam;
};

/*
 * Whatever takes records: a stage, which passes records on to `next`, or a sink. Embed it.
 *
 * Taking cannot fail. A sink that could not write keeps the error for whoever flushes it.
 */
struct stage {
	void (*take)(struct stage *stage, const struct record *record);
	struct stage *next;
};

static inline void stage_take(struct stage *stage, const struct record *record)
{
	stage->take(stage, record);
}

static inline void stage_mark(struct stage *stage, enum record_mark mark, u64 time)
{
	stage->take(stage, &(struct record){ .type = mark, .who.time = time });
}

static inline bool record_is_sample(const struct record *record)
{
	return record->type == PERF_RECORD_SAMPLE || record->type == RECORD_WALK;
}

static inline bool record_is_mapping(const struct record *record)
{
	return record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2 ||
	       record->type == PERF_RECORD_KSYMBOL;
}

/* The bytes of a copy. */
size_t record_size(const struct record *record);

/* One block, for the caller to free(). A sample's `capture` and `stored` are left out. */
struct record *record_copy(const struct record *record);

/* The same in a block of record_size() bytes that is aligned for a record. */
struct record *record_copy_to(void *block, const struct record *record);

/* Whether a mapping of this name has no file behind it. A memfd does have one. */
bool mapped_path_is_anonymous(const char *path);

static inline bool mapped_path_is_memfd(const char *path)
{
	return !strncmp(path, "/memfd:", strlen("/memfd:"));
}
