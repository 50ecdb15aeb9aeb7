/* SPDX-License-Identifier: BSD-2-Clause */
/* The fields of the kernel's records. Cursors and strings point into the record. */
#pragma once

#include "format/perf/record.h"
#include "format/perf/recording.h"

/* Later than the headers that we build with. */
#define PERF_RECORD_DEFERRED_CHAIN 22
#define PERF_MISC_MMAP_BUILD_ID BIT(14)
#define PERF_CONTEXT_DEFERRED ((u64)-640)

/* perf dates the totals of its off-CPU profiler from here on. */
#define FAKE_TIME_MIN 0xffffffff00000000ULL

struct file_record {
	u32 type;
	u16 misc;
	bool deferred;	 /* it is a sample whose user frames come in a later record */
	u16 size;	 /* of `bytes`, which begin with the header */
	const u8 *bytes; /* in the file's byte order */
	u64 time;	 /* 0 if it has none */
	/* Whose layout it has. NULL for a tool's record, and for a sample with an unknown id. */
	struct recorded_event *event;
};

/* What the event did not sample is zero, empty, NO_CPU or NO_TASK. */
struct sample_fields {
	u64 id;
	u64 ip;
	u64 time;
	u64 address;
	u64 period; /* the attr's, if it was not sampled */
	u32 pid;
	u32 tid;
	u32 cpu;
	struct cursor counters; /* for sample_next_counter() */
	struct cursor chain;	/* u64 addresses and context markers, leaf first */
	struct cursor raw;
	struct cursor branches; /* struct perf_branch_entry, latest first */
	u64 registers_abi;
	struct cursor registers; /* a u64 for each bit of attr.sample_regs_user */
	struct cursor stack;	 /* the part of the copy that the kernel filled */

	/* Where these fields lie or would lie, their counts included. */
	struct cursor chain_field;
	struct cursor user_state_field; /* the registers and the stack */
};

/* The bytes behind the header. */
static inline struct cursor record_body(const struct recording *recording,
					const struct file_record *record)
{
	struct cursor body = cursor_over(record->bytes, record->size);

	body.swap = recording->swap;
	cursor_bytes(&body, sizeof(struct perf_event_header));
	return body;
}

/* Sets the record's event and time. False if it is too short for what it must hold. */
bool record_identify(const struct recording *recording, struct file_record *record);

/* Takes an identified record. False when it is malformed. */
bool sample_decode(const struct recording *recording, const struct file_record *record,
		   struct sample_fields *sample);

/*
 * Fills in a record of the kernel's, other than a sample, whose type and `misc` are set. The task
 * that the body names replaces the one in `who`. False when it is malformed.
 */
bool record_decode_body(struct record *record, struct cursor body);

/* The same for an identified record of a file. */
bool record_decode(const struct recording *recording, const struct file_record *stored,
		   struct record *record);

/* Steps to the next of the counters that a sample read. False when there is none. */
bool sample_next_counter(struct cursor *counters, u64 read_format, u64 *id, u64 *value);
