/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The totals of one series as a flame graph has them: stacks that read the same are merged, and
 * they are in alphabetical order, root first. The root is the thread's name.
 */
#pragma once

#include "format/profile/profile.h"

enum flame_style {
	FLAME_KINDS = 1, /* without it, frames differ by name alone, and every kind is FRAME_USER */
	FLAME_LINES = 2, /* a label ends with its file and line */
	FLAME_INVERTED = 4, /* the leaf comes first, and the thread's name last */
};

struct flame_label {
	const char *name;
	enum frame_kind kind;
};

struct flame_row {
	const u32 *labels; /* root first */
	u32 depth;
	u64 weight;
	u64 before;	 /* for a differential graph: the old profile's weight, */
	double variance; /* and that of the difference */
};

struct flame {
	ARRAY(struct flame_label) labels; /* in alphabetical order */
	ARRAY(struct flame_row) rows;
	u64 weight;
	u32 *row_by_total; /* of the totals that belong to the series and weigh anything */
	u32 *paths;	   /* what the rows point into, unless it is the profile */
};

/*
 * This uses up the profile's stacks. The labels are its strings, so nothing may be added to those
 * while the flame is in use.
 */
void flame_init(struct flame *flame, struct profile *profile, u32 series, enum flame_style style);
void flame_deinit(struct flame *flame);

/* As CSS has it. A name has the same colour wherever it appears. */
void flame_put_colour(struct buffer *out, struct flame_label label);
