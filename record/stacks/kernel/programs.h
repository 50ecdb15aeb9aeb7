/* SPDX-License-Identifier: BSD-2-Clause */
/* The BPF programs of bpf/walker.bpf.c, loaded, and their maps. */
#pragma once

#include "bpf/shared/abi.h"
#include "format/base/map.h"
#include "record/stacks/kernel/arena.h"
#include "record/stacks/kernel/pool.h"
#include "record/plan/target.h"

struct programs {
	struct walker_bpf *bpf;
	struct walker_settings settings;
	bool follows_wakes;
	bool follows_switches; /* with no event */
	bool finds_sleepers;
	struct arena arena;
	struct pool pool;
	struct ring_buffer *doorbell;
	struct map anchors; /* tracepoint id -> the descriptor that holds our program on it */

	/* Shared with the programs. */
	struct process_table *processes;
	struct tracked_set *tracked;
	struct known_index *known;
	struct express_lane *express; /* see programs_lanes() */
	const struct cpu_losses *losses;
	const struct replay_result *replayed;
};

struct programs *programs_create(const struct record_options *options, const struct target *target,
				 struct error *error);

/* Accepts NULL. */
void programs_destroy(struct programs *programs);

/* Tells the programs where to write on a CPU. */
int programs_use_ring(struct programs *programs, int cpu, int fd, struct error *error);

/* Has stacks walked for an event that is open on `tid`. */
int programs_attach(struct programs *programs, const struct event *event, int tid, int fd,
		    struct error *error);

/* Has the programs that run for every task heed a process, and its later children. */
void programs_track(struct programs *programs, u32 pid);

/* See publish_runtime() in unwinder.h. */
int programs_publish_runtime(struct programs *programs, u32 pid, const struct runtime_setup *setup);

/* Tells the programs where the entries of bpf/shared/inferred.h are. */
void programs_use_inferred(struct programs *programs, u32 location);

/* How many express lanes each CPU has. CPU c's nth is number n * cpu_count + c. */
u32 programs_lanes(const struct programs *programs);

/* While this is off, nothing is walked and sampling events give nothing. */
void programs_set_sampling(struct programs *programs, bool on);

/* See follow_switches() in unwinder.h. */
void programs_follow_switches(struct programs *programs, bool on);

/* Readable when a sample has been parked, until programs_silence_doorbell(). */
int programs_doorbell_fd(const struct programs *programs);
void programs_silence_doorbell(struct programs *programs);

/* Returns a descriptor from which to read each struct sleeper, or a negative number. */
int programs_open_sleepers(struct programs *programs);

/* Walks a parked sample. Returns NULL if the kernel would not run the program. */
const struct replay_result *programs_replay(struct programs *programs,
					    struct replay_request *request);
