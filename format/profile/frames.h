/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The frames that a location stands for: its function, then those inlined into it.
 *
 * Each location is looked up once, when it is first asked for. Frames are numbered in that order,
 * and their strings are numbered too, so that a format can write each of them once.
 */
#pragma once

#include "format/profile/locations.h"

/* The leaf that --wall puts on a waiting stack, in place of a location. */
#define LOCATION_WAITING ((u32)-1)
#define WAITING_LABEL "[off-cpu]"

enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_JIT, /* generated code that has a name, or a script's function */
	FRAME_WAITING,
	FRAME_THREAD, /* no frame has it; it is for formats that put the thread's name at the root
		       */
	FRAME_INLINED,
	FRAME_KINDS,
};

/* The first four are strings, where 0 is the empty one. */
struct profile_frame {
	u32 name; /* "FILE+0xOFFSET" or "[unknown]" if nothing names it */
	u32 linkage;
	u32 file;
	u32 module; /* the path of the mapping */
	u32 line;   /* 0 when unknown */
	enum frame_kind kind;
	bool named;
};

/* Frames numbered from `first`, outermost first. */
struct frame_span {
	u32 first;
	u32 count;
};

struct frames {
	const struct locations *locations;
	bool inlines;
	bool overloads;	       /* names have their parameters; set it before the first lookup */
	struct intern strings; /* valid UTF-8 */
	ARRAY(struct profile_frame) all;
	ARRAY(struct frame_span) spans; /* by location + 1; empty until it is looked up */
	struct buffer scratch;
	u32 regions_expected;
};

/* Without `inlines`, no debug information is read, so there are no files or lines either. */
void frames_init(struct frames *frames, const struct locations *locations, bool inlines);
void frames_deinit(struct frames *frames);

/* Has the debug information of new regions read meanwhile, for the lookups that will come. */
void frames_expect(struct frames *frames);

struct frame_span frames_look_up(struct frames *frames, u32 location);

static inline struct frame_span frames_of(struct frames *frames, u32 location)
{
	u32 index = location + 1;

	if (index < frames->spans.count && frames->spans.items[index].count)
		return frames->spans.items[index];
	return frames_look_up(frames, location);
}

/* Looks up a stack's locations, and returns how many frames they have. */
u32 frames_count(struct frames *frames, const u32 *locations, u32 depth);

/* Numbers any text among the frames' strings. NULL counts as empty. */
u32 frames_add_string(struct frames *frames, const char *text);

/* Valid until the next string is added, which a lookup may do. */
static inline const char *frames_string(const struct frames *frames, u32 string)
{
	return intern_key(&frames->strings, string);
}

const char *frame_kind_name(enum frame_kind kind);
