// SPDX-License-Identifier: BSD-2-Clause
#include "format/reader/reader.h"

#include "format/perf/private.h"

#include <stdint.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
#define MALFORMED "a record is malformed"
#define EVENT_UPDATE_NAME 2
#define MISC_LOST_BY_FILTER BIT(15) /* dropped on purpose, by perf record --filter */

static bool known_type(u32 type)
{
	return (type >= PERF_RECORD_MMAP && type <= PERF_RECORD_DEFERRED_CHAIN) ||
	       (type >= PERF_TOOL_ATTR && type <= PERF_TOOL_COMPRESSED2);
}

static bool describes_recording(u32 type)
{
	return type == PERF_TOOL_ATTR || type == PERF_TOOL_TRACING_DATA ||
	       type == PERF_TOOL_BUILD_ID || type == PERF_TOOL_EVENT_UPDATE ||
	       type == PERF_TOOL_FEATURE;
}

/* Ends the records. `cause` is NULL at a proper end. Returns false. */
static bool stop(struct reader *reader, const char *cause)
{
	reader->ended = true;
	if (cause)
		reader->damage = (struct damage){ cause, reader->offset };
	return false;
}

static bool stop_at_cut(struct reader *reader)
{
	return stop(reader, input_fault(reader->input) ?: "the file is cut short");
}

static inline bool parse_header(const struct reader *reader, struct cursor bytes,
				struct file_record *record)
{
	bytes.swap = reader->recording.swap;
	record->type = cursor_u32(&bytes);
	record->misc = cursor_u16(&bytes);
	record->size = cursor_u16(&bytes);
	return !bytes.failed;
}

/* Tells a record of a future type from junk, by whether a record or the end follows it. */
static bool plausible(struct reader *reader, const struct file_record *record)
{
	if (record->size < HEADER_SIZE)
		return false;
	if (record->type && record->type < 256)
		return true;

	struct cursor ahead = input_peek(reader->input, record->size + HEADER_SIZE);
	struct file_record next;

	if (!record->type || !cursor_bytes(&ahead, record->size))
		return false;
	return !cursor_left(&ahead) || reader->offset + record->size == reader->header.data_end ||
	       (parse_header(reader, ahead, &next) && next.size >= HEADER_SIZE &&
		(next.type <= UINT16_MAX || next.type == record->type));
}

static bool next_outer(struct reader *reader, struct file_record *record)
{
	struct header *header = &reader->header;
	struct cursor bytes = input_peek(reader->input, HEADER_SIZE);

	reader->offset = input_offset(reader->input);
	if (reader->offset >= header->data_end)
		return stop(reader, NULL);
	if (!cursor_left(&bytes) && header->data_end == ~0ULL && !input_fault(reader->input))
		return stop(reader, NULL);
	if (!parse_header(reader, bytes, record))
		return stop_at_cut(reader);
	/* Behind the records of a live file comes a hole. */
	if (reader->in_tail && !record->type && !record->size)
		return stop(reader, NULL);
	if (!plausible(reader, record))
		return stop(reader, "the bytes there are not a record");
	if (record->size > header->data_end - reader->offset) {
		/* A checkpoint: the feature table is the payload of a record that others ignore. */
		if (record->type != PERF_TOOL_EVENT_TYPE ||
		    header->data_end - reader->offset != HEADER_SIZE)
			return stop(reader, "a record runs past the end of the data");
		if (!reader->past_checkpoint)
			return stop(reader, NULL);
		header->data_end = ~0ULL;
		reader->in_tail = true;
	}
	bytes = input_peek(reader->input, record->size);
	record->bytes = cursor_bytes(&bytes, record->size);
	if (!record->bytes)
		return stop_at_cut(reader);
	return input_take(reader->input, record->size, NULL);
}

static bool next_inner(struct reader *reader, struct file_record *record)
{
	if (!parse_header(reader, packed_peek(&reader->packed, HEADER_SIZE), record))
		return false;
	if (record->size < HEADER_SIZE || !record->type || record->type > UINT16_MAX ||
	    record->type == PERF_TOOL_COMPRESSED || record->type == PERF_TOOL_COMPRESSED2) {
		reader->packed.damaged = true;
		return false;
	}

	struct cursor bytes = packed_peek(&reader->packed, record->size);

	record->bytes = cursor_bytes(&bytes, record->size);
	if (record->bytes)
		packed_take(&reader->packed, record->size);
	return record->bytes;
}

static bool next_framed(struct reader *reader, struct file_record *record)
{
	if (reader->ended)
		return false;
	if (reader->packed.stream && next_inner(reader, record))
		return true;
	if (reader->packed.damaged)
		return stop(reader, "a compressed record is damaged");
	if (next_outer(reader, record))
		return true;
	if (!reader->damage.cause && reader->packed.out_at < reader->packed.out.size)
		return stop(reader, "the compressed records end in the middle of a record");
	return false;
}

static bool absorb_attr(struct recording *recording, struct cursor body)
{
	struct cursor probe = body;

	cursor_u32(&probe);

	struct cursor attr = cursor_slice(&body, cursor_u32(&probe) ?: PERF_ATTR_SIZE_VER0);

	return recording_add_event(recording, attr, body);
}

/* The data follow the record, uncounted by its size. */
static bool absorb_tracing_data(struct reader *reader, u32 size)
{
	auto_buffer struct buffer bytes = {};

	if (size > RECORDING_FEATURE_MAX || !input_take(reader->input, size, &bytes))
		return false;
	return recording_add_feature(&reader->recording, PERF_FEATURE_TRACING_DATA,
				     cursor_over(bytes.data, bytes.size));
}

static bool absorb(struct reader *reader, const struct file_record *record)
{
	struct recording *recording = &reader->recording;
	struct cursor body = record_body(recording, record);
	struct recorded_event *event;
	u64 kind;

	switch (record->type) {
	case PERF_TOOL_ATTR:
		return absorb_attr(recording, body);
	case PERF_TOOL_TRACING_DATA:
		return absorb_tracing_data(reader, cursor_u32(&body));
	case PERF_TOOL_BUILD_ID:
		body.at = record->bytes;
		return recording_add_build_id(recording, body);
	case PERF_TOOL_EVENT_UPDATE:
		kind = cursor_u64(&body);
		event = recording_event(recording, cursor_u64(&body));
		if (event && kind == EVENT_UPDATE_NAME)
			recording_name_event(event, (const char *)body.at, cursor_left(&body));
		return !body.failed;
	default:
		kind = cursor_u64(&body);
		if (!recording_add_feature(recording, kind, body) && !reader->header.damage.cause)
			reader->header.damage =
				(struct damage){ "a feature is damaged", reader->offset };
		return !body.failed;
	}
}

/* As inspect(), for the records that are nearly all of a file. */
static bool inspect_sample(struct reader *reader, struct file_record *record)
{
	struct reader_counts *counts = &reader->counts;

	if (!record_identify(&reader->recording, record))
		return false;
	counts->samples++;
	if (!record->event) {
		counts->orphans++;
		return true;
	}
	record->event->samples++;
	if (record->time && record->time < FAKE_TIME_MIN) {
		counts->first_time = min_u64(counts->first_time ?: ~0ULL, record->time);
		counts->last_time = max_u64(counts->last_time, record->time);
	}
	return true;
}

static void inspect_private(struct reader *reader, struct file_record *record, struct cursor body)
{
	struct record typed;

	if (!private_decode(body, &typed))
		return;
	record->time = typed.who.time;
	if (typed.type == RECORD_SCRIPT_NAME)
		script_names_learn(&reader->recording.scripts, &typed.script_name);
}

/* Counts a record that is handed on. False if it is malformed. */
static bool inspect(struct reader *reader, struct file_record *record)
{
	const struct recording *recording = &reader->recording;
	struct cursor body = record_body(recording, record);
	struct reader_counts *counts = &reader->counts;

	if (!record_identify(recording, record))
		return false;
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_KSYMBOL:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return record_decode(recording, record, &(struct record){});
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		counts->lost_records += cursor_u64(&body);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (!(record->misc & MISC_LOST_BY_FILTER))
			counts->lost_samples += cursor_u64(&body);
		break;
	case PERF_RECORD_THROTTLE:
		counts->throttles++;
		break;
	case PERF_TOOL_EVENT_TYPE:
		counts->has_tally |= tally_decode(body, &counts->tally);
		inspect_private(reader, record, body);
		break;
	}
	return !body.failed;
}

/* Deals with a record. True if it is one to hand on. */
static bool digest(struct reader *reader, struct file_record *record)
{
	reader->counts.records++;
	if (record->type == PERF_RECORD_SAMPLE)
		return inspect_sample(reader, record) || stop(reader, MALFORMED);

	struct cursor body = record_body(&reader->recording, record);

	if (!known_type(record->type)) {
		reader->counts.unknown++;
	} else if (record->type == PERF_TOOL_COMPRESSED) {
		packed_feed(&reader->packed, body);
	} else if (record->type == PERF_TOOL_COMPRESSED2) {
		packed_feed(&reader->packed, cursor_slice(&body, cursor_u64(&body)));
	} else if (record->type == PERF_TOOL_AUXTRACE) {
		u64 size = cursor_u64(&body);

		if (!input_take(reader->input, size, NULL))
			return stop_at_cut(reader);
		reader->counts.trace_bytes += size;
	} else if (describes_recording(record->type)) {
		if (!absorb(reader, record))
			return stop(reader, "a record that describes the events is cut or damaged");
	} else {
		return inspect(reader, record) || stop(reader, MALFORMED);
	}
	return false;
}

bool reader_next(struct reader *reader, struct file_record *record)
{
	while (next_framed(reader, record)) {
		if (digest(reader, record))
			return true;
	}
	return false;
}

/* A pipe begins with what a file has in its header. Old ones put event types in between. */
static void read_pipe_preamble(struct reader *reader)
{
	struct file_record record = {};

	while (parse_header(reader, input_peek(reader->input, HEADER_SIZE), &record) &&
	       (describes_recording(record.type) || record.type == PERF_TOOL_EVENT_TYPE) &&
	       next_framed(reader, &record))
		digest(reader, &record);
}

struct reader *reader_create(int fd, struct error *error)
{
	struct reader *reader = mem_zalloc(sizeof(*reader));

	reader->input = input_create(fd);
	if (!header_read(reader->input, &reader->recording, &reader->header, error)) {
		if (reader->recording.pipe)
			read_pipe_preamble(reader);
		if (reader->recording.events.count)
			return reader;
		error_format(error, 0,
			     "the stream does not begin with its events; record it again");
	}
	reader_destroy(reader);
	return NULL;
}

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	recording_deinit(&reader->recording);
	packed_deinit(&reader->packed);
	input_destroy(reader->input);
	free(reader);
}

u64 reader_counts_lost(const struct reader_counts *counts)
{
	return max_u64(max_u64(counts->lost_records, counts->lost_samples), counts->tally.lost);
}

void reader_counts_add(struct reader_counts *sum, const struct reader_counts *counts)
{
	sum->records += counts->records;
	sum->samples += counts->samples;
	sum->orphans += counts->orphans;
	sum->unknown += counts->unknown;
	sum->lost_records += reader_counts_lost(counts);
	sum->throttles += counts->throttles;
	sum->trace_bytes += counts->trace_bytes;
	if (counts->first_time)
		sum->first_time = min_u64(sum->first_time ?: ~0ULL, counts->first_time);
	sum->last_time = max_u64(sum->last_time, counts->last_time);
	sum->has_tally |= counts->has_tally;
	sum->tally.unwinder = sum->tally.unwinder ?: counts->tally.unwinder;
	sum->tally.samples += counts->tally.samples;
	sum->tally.replayed += counts->tally.replayed;
	for (int end = 0; end < WALK_END_COUNT; end++)
		sum->tally.ends[end] += counts->tally.ends[end];
}
