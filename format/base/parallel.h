/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs independent parts of one job on all the CPUs that the process may use. */
#pragma once

#include <pthread.h>
#include <sched.h>

#include "bpf/shared/types.h"

#define PARALLEL_PARTS_MAX 16

typedef void parallel_work(void *context, u32 part, size_t from, size_t to);

/* Into how many parts so many items are best cut, given that a part should have `least` of them. */
u32 parallel_parts(size_t count, size_t least);

/* Where a part begins. Part number `parts` begins at `count`. */
static inline size_t parallel_start(size_t count, u32 parts, u32 part)
{
	return count * part / parts;
}

/* Returns when all parts are done. A part for which no thread can be had runs on the caller's. */
void parallel_run(size_t count, u32 parts, parallel_work *work, void *context);

/* Work in pieces whose results must come in order. `part` names the thread, and so its memory. */
struct parallel_stream {
	bool (*take)(void *context, u32 part); /* the next piece, or false. One thread at a time */
	void (*make)(void *context, u32 part);
	/* In the order of taking. False ends the taking. */
	bool (*deliver)(void *context, u32 part);
};

/* Returns when all that was taken has been delivered. */
void parallel_stream_run(const struct parallel_stream *stream, u32 parts, void *context);

/* Work that goes on beside the caller's. All zero is none. */
struct parallel_job {
	void (*work)(void *context);
	void *context;
	pthread_t thread;
	cpu_set_t allowed;
	bool started;
};

/* If no thread can be had, the work is done when this returns. */
void parallel_begin(struct parallel_job *job, void (*work)(void *context), void *context);
void parallel_wait(struct parallel_job *job);

/* Once this is false, the job has been waited for. */
bool parallel_is_busy(struct parallel_job *job);
