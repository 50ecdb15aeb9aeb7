// SPDX-License-Identifier: BSD-2-Clause
#include "format/perf/decode.h"

#include <stdint.h>

/* Later than the oldest headers that we build with. */
#define READ_FORMAT_LOST BIT(4)
#define BRANCH_HW_INDEX BIT(17)
#define BRANCH_COUNTERS BIT(19)

#define NONE ((struct cursor){})

#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* The size of the one-word fields that `mask` picks from `present`. */
static u64 words(u64 present, u64 mask)
{
	u64 size = 0;

	for (present &= mask; present; present &= present - 1)
		size += sizeof(u64);
	return size;
}

static struct cursor slice_array(struct cursor *body, u64 count, u64 size)
{
	return cursor_slice(body, count > UINT16_MAX ? ~0ULL : count * size);
}

/* All events of a file keep the id in one place, so the first event's layout finds it. */
static u64 sample_id(struct cursor body, u64 type)
{
	if (type & PERF_SAMPLE_IDENTIFIER)
		return cursor_u64(&body);
	cursor_bytes(&body, words(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						PERF_SAMPLE_ADDR));
	return type & PERF_SAMPLE_ID ? cursor_u64(&body) : 0;
}

/* The word of a record's trailer that has the fields in `behind` after it. */
static u64 trailer_word(struct cursor body, u64 type, u64 behind)
{
	cursor_bytes(&body, cursor_left(&body) - words(type, behind) - sizeof(u64));
	return cursor_u64(&body);
}

static void identify_by_trailer(const struct recording *recording, struct file_record *record)
{
	struct cursor body = record_body(recording, record);
	u64 behind_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU, id = 0;
	u64 type = record->event->attr.sample_type;

	if (type & PERF_SAMPLE_IDENTIFIER)
		id = trailer_word(body, type, 0);
	else if (type & PERF_SAMPLE_ID)
		id = trailer_word(body, type, behind_id);
	record->event = recording_event(recording, id) ?: record->event;
	type = record->event->attr.sample_type;
	if (type & PERF_SAMPLE_TIME)
		record->time = trailer_word(body, type,
					    PERF_SAMPLE_ID | behind_id | PERF_SAMPLE_IDENTIFIER);
}

bool record_identify(const struct recording *recording, struct file_record *record)
{
	struct sample_fields sample;

	record->time = 0;
	record->deferred = false;
	record->event = NULL;
	if (record->type >= PERF_TOOL_ATTR || !recording->events.count)
		return true;
	record->event = recording->events.items[0];
	if (record->type != PERF_RECORD_SAMPLE) {
		if (record->event->attr.sample_id_all)
			identify_by_trailer(recording, record);
		return true;
	}
	record->event = recording_event(recording, sample_id(record_body(recording, record),
							     record->event->attr.sample_type));
	if (!record->event)
		return true;
	if (!sample_decode(recording, record, &sample))
		return false;
	record->time = sample.time;
	cursor_bytes(&sample.chain, cursor_left(&sample.chain) - 2 * sizeof(u64));
	record->deferred = sample.chain.end == sample.chain_field.end &&
			   cursor_u64(&sample.chain) == PERF_CONTEXT_DEFERRED;
	return true;
}

static struct cursor read_counters(struct cursor *body, u64 format)
{
	u64 entry = sizeof(u64) + words(format, PERF_FORMAT_ID | READ_FORMAT_LOST);

	if (!(format & PERF_FORMAT_GROUP))
		return cursor_slice(body, entry + words(format, READ_FORMAT_TIMES));

	u64 count = cursor_u64(body);

	cursor_bytes(body, words(format, READ_FORMAT_TIMES));
	return slice_array(body, count, entry);
}

bool sample_next_counter(struct cursor *counters, u64 read_format, u64 *id, u64 *value)
{
	*value = cursor_u64(counters);
	if (!(read_format & PERF_FORMAT_GROUP))
		cursor_bytes(counters, words(read_format, READ_FORMAT_TIMES));
	*id = read_format & PERF_FORMAT_ID ? cursor_u64(counters) : 0;
	cursor_bytes(counters, words(read_format, READ_FORMAT_LOST));
	return !counters->failed;
}

static struct cursor read_branches(struct cursor *body, u64 branch_type)
{
	u64 count = cursor_u64(body);

	cursor_bytes(body, words(branch_type, BRANCH_HW_INDEX));

	struct cursor branches = slice_array(body, count, sizeof(struct perf_branch_entry));

	cursor_array(body, count, words(branch_type, BRANCH_COUNTERS));
	return branches;
}

static void read_user_state(struct cursor *body, const struct perf_event_attr *attr,
			    struct sample_fields *sample)
{
	sample->user_state_field = *body;
	sample->registers_abi = attr->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : 0;
	sample->registers = sample->registers_abi ?
				    cursor_slice(body, words(attr->sample_regs_user, ~0ULL)) :
				    NONE;
	sample->stack = NONE;
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		struct cursor copy = cursor_slice(body, cursor_u64(body));

		if (cursor_left(&copy))
			sample->stack = cursor_slice(&copy, cursor_u64(body));
	}
	sample->user_state_field.end = body->at;
}

/* Recent perf's off-CPU samples carry the waiter's fields inside RAW. */
static bool read_packed_wait(struct sample_fields *sample)
{
	struct cursor raw = sample->raw, first;

	sample->pid = cursor_u32(&raw);
	sample->tid = cursor_u32(&raw);
	sample->period = cursor_u64(&raw);
	sample->chain = slice_array(&raw, cursor_u64(&raw), sizeof(u64));
	first = sample->chain;
	do
		sample->ip = cursor_u64(&first);
	while (sample->ip >= PERF_CONTEXT_MAX);
	sample->raw = (struct cursor){};
	return !raw.failed;
}

static void read_fixed_fields(struct cursor *body, const struct perf_event_attr *attr,
			      struct sample_fields *sample)
{
	u64 type = attr->sample_type;

	sample->id = type & PERF_SAMPLE_IDENTIFIER ? cursor_u64(body) : 0;
	sample->ip = type & PERF_SAMPLE_IP ? cursor_u64(body) : 0;
	sample->pid = type & PERF_SAMPLE_TID ? cursor_u32(body) : NO_TASK;
	sample->tid = type & PERF_SAMPLE_TID ? cursor_u32(body) : NO_TASK;
	sample->time = type & PERF_SAMPLE_TIME ? cursor_u64(body) : 0;
	sample->address = type & PERF_SAMPLE_ADDR ? cursor_u64(body) : 0;
	if (type & PERF_SAMPLE_ID)
		sample->id = cursor_u64(body);
	cursor_bytes(body, words(type, PERF_SAMPLE_STREAM_ID));
	sample->cpu = type & PERF_SAMPLE_CPU ? cursor_u32(body) : NO_CPU;
	if (type & PERF_SAMPLE_CPU)
		cursor_u32(body);
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : attr->sample_period;
}

bool sample_decode(const struct recording *recording, const struct file_record *record,
		   struct sample_fields *sample)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct cursor body = record_body(recording, record);
	u64 type = attr->sample_type;

	/* Each field is set once: clearing them all first would take a third of the time. */
	read_fixed_fields(&body, attr, sample);
	sample->counters = type & PERF_SAMPLE_READ ? read_counters(&body, attr->read_format) : NONE;
	sample->chain_field = body;
	sample->chain = type & PERF_SAMPLE_CALLCHAIN ?
				slice_array(&body, cursor_u64(&body), sizeof(u64)) :
				NONE;
	sample->chain_field.end = body.at;
	sample->raw = type & PERF_SAMPLE_RAW ? cursor_slice(&body, cursor_u32(&body)) : NONE;
	sample->branches = type & PERF_SAMPLE_BRANCH_STACK ?
				   read_branches(&body, attr->branch_sample_type) :
				   NONE;
	read_user_state(&body, attr, sample);
	if (body.failed)
		return false;
	return !(record->event->off_cpu && type & PERF_SAMPLE_RAW) || read_packed_wait(sample);
}

static void read_task(struct cursor *body, struct sample_id *who)
{
	who->pid = cursor_u32(body);
	who->tid = cursor_u32(body);
}

static void read_identity(struct cursor *body, u16 misc, struct mapped *mapped)
{
	if (misc & PERF_MISC_MMAP_BUILD_ID) {
		const u8 *identity = cursor_bytes(body, 4 + BUILD_ID_MAX);

		if (identity)
			mapped->build_id = build_id_from_bytes(identity + 4, identity[0]);
		return;
	}
	mapped->major = cursor_u32(body);
	mapped->minor = cursor_u32(body);
	mapped->inode = cursor_u64(body);
	mapped->generation = cursor_u64(body);
}

static void read_mapping(struct cursor *body, struct record *record)
{
	struct mapped *mapped = &record->mapped;

	*mapped = (struct mapped){};
	if (record->type == PERF_RECORD_KSYMBOL) {
		record->who.pid = NO_TASK;
		mapped->start = cursor_u64(body);
		mapped->size = cursor_u32(body);
		cursor_u32(body); /* type and flags */
	} else {
		read_task(body, &record->who);
		mapped->start = cursor_u64(body);
		mapped->size = cursor_u64(body);
		mapped->offset = cursor_u64(body);
	}
	if (record->type == PERF_RECORD_MMAP2) {
		read_identity(body, record->misc, mapped);
		mapped->protection = cursor_u32(body);
		mapped->flags = cursor_u32(body);
	}
	mapped->path = cursor_string(body);
}

bool record_decode_body(struct record *record, struct cursor body)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_KSYMBOL:
		read_mapping(&body, record);
		break;
	case PERF_RECORD_COMM:
		read_task(&body, &record->who);
		record->comm = cursor_string(&body);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->lineage.pid = cursor_u32(&body);
		record->lineage.parent_pid = cursor_u32(&body);
		record->lineage.tid = cursor_u32(&body);
		record->lineage.parent_tid = cursor_u32(&body);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(&body); /* the event that happened to write next */
		record->loss = (struct loss){ .count = cursor_u64(&body) };
		break;
	case PERF_RECORD_SWITCH_CPU_WIDE:
		record->other.pid = cursor_u32(&body);
		record->other.tid = cursor_u32(&body);
		break;
	}
	return !body.failed;
}

bool record_decode(const struct recording *recording, const struct file_record *stored,
		   struct record *record)
{
	record->type = stored->type;
	record->misc = stored->misc;
	record->who = (struct sample_id){ NO_TASK, NO_TASK, stored->time, NO_CPU,
					  .id = stored->event ? stored->event->index + 1 : 0 };
	return record_decode_body(record, record_body(recording, stored));
}
