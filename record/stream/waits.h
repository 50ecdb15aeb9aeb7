/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The stage that pairs the waits of --off-cpu.
 *
 * A stack is walked each time that a thread leaves its CPU, and a SWITCH record says when it came
 * back. This turns the pair into an offcpu-time sample, weighted in nanoseconds and dated at the
 * wait's end. A wait that reaches the threshold is written singly, with the pair, which hotspot and
 * samply need. A thread's shorter waits are summed by stack for a short stretch, and the sums are
 * then laid end to end within it, each with a pair of its own.
 *
 * An unwinder can tell more, in the `address` of samples:
 *
 *	of the switch		the reason, as a packed struct wait_facts
 *	of offcpu-time		this tid is being woken; any kernel frames are its own
 *	of offcpu-waker		the same, with the waker's stack; `raw` may be the waker's name
 *
 * Open waits end at RECORD_PAUSE, RECORD_CUT and RECORD_END. After a cut they go on.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/map.h"
#include "format/perf/record.h"
#include "record/events/off_cpu.h"
#include "record/plan/options.h"
#include "record/stream/splice.h"

/* The longest stretch that is summed, in thresholds. */
#define WAITS_STRETCH 10

struct waits {
	struct stage stage;
	u64 threshold;
	struct off_cpu_ids ids;
	bool user_frames;
	bool keeps_every_pair; /* because the user asked for switches in their own right */
	bool spans_cuts;       /* a period reaches back past cuts, for a sink that joins pieces */
	struct map threads;    /* tid -> struct waiter */
	ARRAY(u32) undecided;  /* tids that may have an open wait that is not yet single */
	ARRAY(u32) summing;    /* tids that may have sums */
	struct map strangers;  /* tid -> the name lately given to a waker that is not recorded */
	struct buffer spare;

	/* The caller sets these. */
	struct splice *splice; /* the stage that names frames, if any */
	bool implies_leaving;  /* no SWITCH record follows the sample at a switch */
};

void waits_init(struct waits *waits, const struct record_options *options, struct stage *next);

/* Accepts a zeroed stage. */
void waits_deinit(struct waits *waits);
