/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The express lanes: for each CPU, a ring that the common sample is walked straight into, and with
 * --off-cpu another for the scheduler's tracepoints.
 *
 * The programs that write one never nest, so it needs no lock, even in an NMI. Nothing is lost
 * here: a sample that finds no room goes to the kernel's ring instead.
 */
#pragma once

#include "bpf/shared/abi.h"

#define EXPRESS_WORDS (16 << 10)
#define EXPRESS_MAX_FRAMES 256
#define EXPRESS_KERNEL_WORDS_MAX (1 + KERNEL_MAX_FRAMES)

/* A sample with a whole user stack, whose frames follow; or a report without frames. */
struct express_sample {
	u64 time;  /* by CLOCK_MONOTONIC */
	u64 event; /* these two are as in struct walk_report */
	u64 period;
	u32 pid;
	u32 tid;
	u32 view_id;
	u16 depth;
	u8 kernel_words; /* for one in the kernel: behind those, its ip and its frames there */
	u8 guessed;	 /* the first frame that was left by a guess, counted from 1; or 0 */
};

_Static_assert(EXPRESS_MAX_FRAMES <= 256, "`guessed` must reach all frames but the root");

#define EXPRESS_HEAD_WORDS (sizeof(struct express_sample) / sizeof(u64))
#define EXPRESS_SAMPLE_WORDS_MAX \
	(EXPRESS_HEAD_WORDS + EXPRESS_MAX_FRAMES + EXPRESS_KERNEL_WORDS_MAX)

/* Positions count words and never wrap. A sample that begins near the end runs on past it. */
struct express_lane {
	u64 head; /* BPF writes this, once the sample before it is complete */
	u64 tail; /* the recorder writes this */

	/* The walk that is under way, in the same cache line. */
	u64 address;
	u64 sp;
	u64 fp;
	u64 next;    /* the index in `words` for its next frame */
	u64 limit;   /* which `next` may not pass */
	u64 guessed; /* `next` after the first guess, or 0 */

	u64 words[EXPRESS_WORDS + EXPRESS_SAMPLE_WORDS_MAX];
} __attribute__((aligned(64)));
