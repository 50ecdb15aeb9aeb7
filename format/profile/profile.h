/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The profile model: records in, weighted stacks out, with each distinct stack held once.
 *
 * It is a sink of typed records, from a file or from the recorder, and may be read between any two
 * of them. It keeps totals, whose memory follows the distinct stacks, unless `add` is replaced: to
 * keep timelines, or to write each sample as it comes.
 */
#pragma once

#include "format/profile/frames.h"
#include "format/profile/nameless.h"
#include "format/profile/payloads.h"
#include "format/profile/totals.h"
#include "format/profile/weights.h"

struct profile_thread {
	const char *comm; /* as `comm_string` has it */
	u32 comm_string;
};

struct location_stack {
	const u32 *locations; /* leaf first */
	u32 depth;
};

typedef void profile_adder(void *context, const struct resolved_sample *sample,
			   const struct weighed *weighed);

struct profile {
	struct stage stage; /* feed it here, in order of time */
	profile_adder *add; /* gets each wanted sample */
	void *context;
	const char *name; /* stands for the command if the recording has none; never NULL */

	struct resolver *resolver; /* borrowed, as are the weights */
	struct weights *weights;
	struct frames frames;
	struct payloads *payloads; /* made on demand */
	struct nameless *nameless; /* may be set, to count the wanted samples */

	ARRAY(u64) samples;		      /* by series */
	ARRAY(u64) running;		      /* by series */
	ARRAY(struct profile_thread) threads; /* by task serial */
	struct totals totals;
	struct totals_queue queue;
	ARRAY(u32) scratch;
	ARRAY(u32) joined; /* a wait's stack with its reason and its waker */
	struct buffer wait_text;
};

/* Becomes the resolver's visitor, so it must not move. The weights have been prepared. */
void profile_init(struct profile *profile, struct resolver *resolver, struct weights *weights,
		  bool inlines);
void profile_deinit(struct profile *profile);

/*
 * Between these two, the totals and stacks may not be used, and are made on a thread of their own.
 * They do nothing if `add` has been replaced.
 */
void profile_begin_bulk(struct profile *profile);
void profile_end_bulk(struct profile *profile);

/* What `add` does unless it is replaced. Returns the total's number. */
u32 profile_add_total(struct profile *profile, const struct resolved_sample *sample,
		      const struct weighed *weighed);

/* Numbers a sample's stack. */
u32 profile_add_stack(struct profile *profile, const struct resolved_sample *sample,
		      const struct weighed *weighed);

/* A tracepoint's fields, or what is known of a wait; or NULL. Valid until the next call. */
const char *profile_describe_fields(struct profile *profile, const struct resolved_sample *sample);

u64 profile_samples(const struct profile *profile, u32 series);

/* The nanoseconds on a CPU that a series stands for; 0 if its event cannot tell. */
u64 profile_running_time(const struct profile *profile, u32 series);

/* The first series with samples. `others` counts the rest, but for that of the wakers. */
u32 profile_main_series(const struct profile *profile, u32 *others);

/* A task's name, or perf's ":TID" if that is empty. Returns a string's number. */
u32 profile_comm(struct profile *profile, const struct task *task);

/* The recorded command, or else the profile's name. The caller frees it. */
char *profile_title(const struct profile *profile);

static inline const struct task *profile_task(const struct profile *profile, u32 serial)
{
	return profile->resolver->tasks.all.items[serial];
}

static inline struct location_stack profile_stack(const struct profile *profile, u32 stack)
{
	return (struct location_stack){ intern_key(&profile->totals.stacks, stack),
					intern_size(&profile->totals.stacks, stack) / sizeof(u32) };
}

/* The numbers of a stack's frames, root first. Valid until the next call. */
const u32 *profile_expand(struct profile *profile, u32 stack, u32 *count);
