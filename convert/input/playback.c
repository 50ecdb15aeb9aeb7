// SPDX-License-Identifier: BSD-2-Clause
#include "convert/input/playback.h"

#include "format/console/console.h"
#include "format/perf/private.h"

int playback_open(struct playback *playback, const char *path, const char *name,
		  struct error *error)
{
	*playback = (struct playback){};
	if (source_open(&playback->source, path, name, error))
		return -1;
	playback->order.reader = playback->source.reader;
	playback->recording = &playback->source.reader->recording;
	return 0;
}

void playback_close(struct playback *playback)
{
	deferred_deinit(&playback->deferred);
	time_order_deinit(&playback->order);
	source_close(&playback->source);
}

static void type_sample(struct playback *playback)
{
	const struct file_record *stored = &playback->stored;
	struct sample_fields *fields = &playback->fields;
	struct record *record = &playback->record;

	sample_decode(playback->recording, stored, fields);

	/* Clearing it is slow, and the last sample has set the same fields. */
	if (record->type != PERF_RECORD_SAMPLE)
		record->sample = (struct sample){};
	record->type = PERF_RECORD_SAMPLE;
	record->misc = stored->misc;
	record->who = (struct sample_id){
		.pid = fields->pid,
		.tid = fields->tid,
		.time = fields->time < FAKE_TIME_MIN ? fields->time :
						       playback->source.reader->counts.last_time,
		.cpu = fields->cpu,
		.id = stored->event->index + 1,
	};
	record->sample.ip = fields->ip;
	record->sample.period = fields->period;
	record->sample.raw = fields->raw.at;
	record->sample.raw_size = cursor_left(&fields->raw);
	record->sample.address = fields->address;
	record->sample.stored = fields;
}

bool playback_next(struct playback *playback)
{
	struct file_record *stored = &playback->stored;

	if (!deferred_next(&playback->deferred, &playback->order, stored))
		return false;
	source_show_progress(&playback->source);
	if (stored->type == PERF_RECORD_SAMPLE && stored->event)
		type_sample(playback);
	else if (stored->type == PERF_TOOL_EVENT_TYPE &&
		 private_decode(record_body(playback->recording, stored), &playback->record))
		return true;
	else if (stored->type == PERF_RECORD_SAMPLE || stored->type >= PERF_TOOL_ATTR ||
		 !record_decode(playback->recording, stored, &playback->record))
		playback->record.type = 0;
	return true;
}

void playback_finish(struct playback *playback)
{
	source_finish(&playback->source);
	if (playback->order.overflows)
		console_say(
			"over %llu MiB of records came with no end of a round, so some may have been "
			"taken out of order",
			TIME_ORDER_HELD_MAX >> 20);
	time_order_deinit(&playback->order);
	playback->order = (struct time_order){ .reader = playback->source.reader };
}

struct symbols_options playback_symbols(const struct playback *playback,
					struct symbols_options options)
{
	options.archive = playback->source.unpacked.path;
	options.warnings = console_warnings;
	return options;
}
