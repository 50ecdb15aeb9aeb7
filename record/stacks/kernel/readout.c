// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/readout.h"

#include "format/perf/private.h"
#include "format/perf/tally.h"
#include "record/stacks/kernel/reasons.h"

static bool read_script_report(struct record *record)
{
	struct cursor body = record->sample.capture;
	const struct script_report *report = cursor_bytes(&body, sizeof(*report));

	if (!report || (report->event != REPORT_NOTES && report->event != REPORT_WORDS))
		return false;
	record->type = report->event == REPORT_NOTES ? RECORD_SCRIPT_NOTES : RECORD_SCRIPT_WORDS;
	record->script_data = (struct script_data){ report->kind, body };
	return true;
}

static bool read_command(struct readout *readout, struct record *record)
{
	struct cursor body = record->sample.capture;
	const struct command_report *report =
		cursor_bytes(&body, offsetof(struct command_report, words));

	if (!report || report->event != REPORT_COMMAND)
		return false;
	readout->command.size = 0;
	buffer_put(&readout->command, body.at, min_u64(report->length, cursor_left(&body)));
	*record = private_command(record->who.pid, record->who.time, &readout->command);
	return true;
}

u32 readout_frame_count(const struct walk_report *report, struct cursor body)
{
	return cursor_left(&body) / (sizeof(u64) + (report->has_words ? sizeof(u32) : 0));
}

static void read_chain(struct user_chain *chain, const struct walk_report *report,
		       struct cursor body)
{
	u32 depth = readout_frame_count(report, body);

	chain->frames = (const u64 *)body.at;
	chain->depth = report->parked ? 0 : depth;
	chain->end = report->end;
	chain->guessed_at = report->guessed_at;
	chain->positions = report->has_words ? (const u32 *)(chain->frames + depth) : NULL;
}

u64 readout_wait_facts(const struct wait_state *state)
{
	return wait_facts_pack((struct wait_facts){ .reason = reasons_judge(state) });
}

static void read_waker(struct record *record, enum waker_kind by)
{
	struct sample *sample = &record->sample;

	if (by == WAKER_STRANGER) {
		sample->raw = sample->user.frames;
		sample->raw_size = WAKER_NAME_SIZE;
	} else if (by == WAKER_INTERRUPT) {
		record->who.pid = record->who.tid = 0;
	}
	if (by != WAKER_RECORDED)
		sample->user.depth = 0;
	if (sample->kernel_depth) {
		sample->ip = sample->kernel[0];
	} else if (sample->user.depth) {
		sample->ip = sample->user.frames[0];
		record->misc = PERF_RECORD_MISC_USER;
	}
}

static void read_return(struct record *record, struct thread_ids thread)
{
	record->type = PERF_RECORD_SWITCH;
	record->misc = 0;
	record->who.pid = thread.pid;
	record->who.tid = thread.tid;
	record->who.id = SIDE_BAND_ID;
}

/* Makes of a report what record/stream/waits.h describes. False if it is none of --off-cpu's. */
static bool read_wait(const struct off_cpu_ids *ids, struct record *record,
		      const struct walk_report *report)
{
	struct sample *sample = &record->sample;

	switch (report->event) {
	case REPORT_SWITCH:
		record->who.id = ids->switches;
		sample->period = 1;
		sample->address = readout_wait_facts(&report->wait);
		return true;
	case REPORT_RETURN:
		read_return(record, report->returned);
		return true;
	case REPORT_WAKE:
		record->who.id = ids->time;
		break;
	case REPORT_WAKER:
		record->who.id = ids->wakers;
		read_waker(record, report->woken.by);
		break;
	default:
		return false;
	}
	sample->has_address = true;
	sample->address = report->woken.tid;
	return true;
}

static bool read_report(struct readout *readout, struct record *record, const struct map *by_id)
{
	struct sample *sample = &record->sample;
	struct cursor body = sample->capture;
	const struct walk_report *report = cursor_bytes(&body, sizeof(*report));

	sample->kernel = report ? cursor_array(&body, report->kernel_depth, sizeof(u64)) : NULL;
	if (!sample->kernel)
		return false;
	sample->kernel_depth = report->kernel_depth;
	read_chain(&sample->user, report, body);
	sample->has_words = report->has_words;
	if (!walk_end_had_stack(report->end))
		sample->capture = (struct cursor){};
	if (report->event == REPORT_TRACED) {
		record->type = RECORD_WALK;
		return true;
	}
	if (read_wait(&readout->waits, record, report))
		return true;

	const struct event *event = map_get(by_id, report->event) ?: readout->only_sampled;

	record->who.id = event_file_id(readout->events, event);
	sample->period = event->attr.freq ? report->period : event->attr.sample_period;
	return true;
}

bool readout_read(struct readout *readout, struct record *record, const struct map *by_id)
{
	return read_script_report(record) || read_command(readout, record) ||
	       read_report(readout, record, by_id);
}

void readout_init(struct readout *readout, const event_list *events)
{
	*readout = (struct readout){ .events = events, .waits = off_cpu_find_ids(events) };
	array_for_each(event, events) {
		if (!event_is_traced(event) && !event->derived && !event->marks_waits)
			readout->only_sampled = event;
	}
}

void readout_deinit(struct readout *readout)
{
	buffer_deinit(&readout->command);
}
