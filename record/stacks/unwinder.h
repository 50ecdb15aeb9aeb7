/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What finds the user frames of samples. kernel/ walks in BPF; user/ has the kernel copy each stack
 * and walks the copy. Nothing else asks which one runs.
 *
 * The operations are listed in the order of their use. Those marked optional may be NULL.
 */
#pragma once

#include "bpf/shared/scripts.h"
#include "format/perf/tally.h"
#include "record/plan/target.h"
#include "record/stacks/user_stack.h"

struct unwinder;

/* Records that an unwinder could not write to one CPU's ring. */
struct unwinder_losses {
	u64 samples;
	u64 walks; /* RECORD_WALKs, which the ring counts as well but are no samples */
};

/* Each CPU's, for empty_lane(). */
#define UNWINDER_LANES 2

struct unwinder_ops {
	/* Adds what the unwinder needs to the attr with which an event is about to be opened. */
	void (*shape_event)(struct unwinder *unwinder, const struct event *event,
			    struct perf_event_attr *attr);

	/* Optional. Takes the descriptor of a CPU's ring of samples. */
	int (*connect_ring)(struct unwinder *unwinder, int cpu, int fd, struct error *error);

	/* Optional. Has stacks walked for an event that is open on `tid`. */
	int (*attach)(struct unwinder *unwinder, const struct event *event, int tid, int fd,
		      struct error *error);

	/* Optional. Learns of a process that joins the target after the start. */
	void (*add_process)(struct unwinder *unwinder, u32 pid);

	/* Optional. While this is off, the events whose samples it writes give nothing. */
	void (*set_sampling)(struct unwinder *unwinder, bool on);

	/* Only with `follows_switches`. Stands for enabling the event behind --off-cpu. */
	void (*follow_switches)(struct unwinder *unwinder, bool on);

	/*
	 * Reads what it can from the `capture` of a sample that is fresh from a ring. `event` is
	 * NULL for a record of its own, which it fills in whole; `events` maps the kernel's ids to
	 * events. A capture is left only if the sample needs its process to be known. False drops
	 * the record.
	 */
	bool (*read)(struct unwinder *unwinder, struct record *record, const struct event *event,
		     const struct map *events);

	/*
	 * Finds the user frames of a sample that was read. Returns NULL if they are in the sample
	 * now, or else a reference to a stack, which may be waiting for a table.
	 */
	struct user_stack *(*complete)(struct unwinder *unwinder, struct record *record,
				       const struct stack_owner *owner);

	/* Tries a waiting stack again. With `final`, it is cut where it would go on waiting. */
	void (*resume)(struct unwinder *unwinder, struct user_stack *stack, bool final);

	/* Optional. Sees every other record in its turn, marks included. */
	void (*follow)(struct unwinder *unwinder, const struct record *record);

	/* Optional. */
	struct unwinder_losses (*losses)(struct unwinder *unwinder, u32 cpu);

	/*
	 * Optional. Starts a search for the recorded threads that are off their CPUs; false if that
	 * cannot be done. next_sleeper() then fills in the task and the sample of each, as read().
	 */
	bool (*find_sleepers)(struct unwinder *unwinder);
	bool (*next_sleeper)(struct unwinder *unwinder, struct record *record);

	/* Optional: it walks no script frames without. A NULL setup withdraws one. 0 on success. */
	int (*publish_runtime)(struct unwinder *unwinder, u32 pid,
			       const struct runtime_setup *setup);

	/* Optional. Appends a CPU's samples that came by a way of its own, as a ring has them. */
	void (*empty_lane)(struct unwinder *unwinder, u32 cpu, u32 nth, struct buffer *out);

	/* Every stack that it made must be gone. */
	void (*destroy)(struct unwinder *unwinder);
};

struct unwinder {
	const struct unwinder_ops *ops;
	enum tally_unwinder kind; /* for the recording to say */
	bool writes_samples;   /* of all events but tracepoints, to the rings that it was given */
	bool follows_switches; /* for --off-cpu, with no event; it writes no SWITCH on leaving */
	size_t ring_size;      /* that suits each CPU's samples */
	int wake_fd;	 /* readable when a sample is urgent, until RECORD_BATCH_BEGIN; or -1 */
	u64 alert_until; /* by clock_now(): so long, it wants new mappings without delay */
};

struct unwinder_setup {
	const struct record_options *options;
	const struct target *target;
	struct binaries *binaries;
	const struct tasks *tasks;
};

static inline void unwinder_set_sampling(struct unwinder *unwinder, bool on)
{
	if (unwinder->ops->set_sampling)
		unwinder->ops->set_sampling(unwinder, on);
}
