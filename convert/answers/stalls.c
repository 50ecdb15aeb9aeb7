// SPDX-License-Identifier: BSD-2-Clause
#include "convert/answers/stalls.h"

#define FRAMES_SHOWN 10
#define INTERRUPT_FRAMES_SHOWN 3
#define LINES_A_STALL 3
#define INDENT 12

static int compare_stalls(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	return compare_u64(b->duration, a->duration) ?: compare_u64(a->start, b->start);
}

static void keep_longest(struct stalls *stalls, u32 count)
{
	array_sort(&stalls->longest, compare_stalls);
	stalls->longest.count = min_u64(stalls->longest.count, count);
}

/* The first release did not mark its sums, but gave each single wait a sample at its start. */
static bool marks_no_sums(const struct stalls *stalls, const struct recorded_event *event)
{
	return !(event->attr.sample_type & PERF_SAMPLE_ADDR) &&
	       recording_has_call_sites(stalls->profile->resolver->recording);
}

/* perf marks its sums with a made-up time. */
static bool is_single(const struct stalls *stalls, const struct resolved_sample *sample)
{
	const u64 *left_at = map_get(&stalls->left_at, sample->task->tid);

	if (marks_no_sums(stalls, sample->event))
		return left_at && *left_at == sample->time - sample->period;
	return !sample->wait.facts.summed && sample->stated_time < FAKE_TIME_MIN;
}

static struct party party_of(struct profile *profile, const struct task *task, const char *comm,
			     const u32 *stack, size_t depth)
{
	return (struct party){ task, frames_add_string(&profile->frames, comm),
			       intern_add(&profile->totals.stacks, stack, depth * sizeof(u32)) };
}

static void add(void *context, const struct resolved_sample *sample, const struct weighed *weighed)
{
	struct stalls *stalls = context;
	const struct waker *waker = sample->wait.waker;

	stalls->add(stalls->context, sample, weighed);
	if (!sample->event->off_cpu || !is_single(stalls, sample) || sample->period < stalls->least)
		return;

	struct stall stall = {
		.start = sample->time - min_u64(sample->period, sample->time),
		.duration = sample->period,
		.facts = sample->wait.facts,
		.waiter = party_of(stalls->profile, sample->task, sample->task->comm, sample->stack,
				   sample->depth),
	};

	if (waker)
		stall.waker = party_of(stalls->profile, waker->task, waker->comm,
				       waker->stack.items, waker->stack.count);
	stall.facts.runnable = min_u64(stall.facts.runnable, stall.duration);
	array_push(&stalls->longest, stall);
	if (stalls->longest.count == 2ULL * stalls->wanted) {
		keep_longest(stalls, stalls->wanted);
		stalls->least = stalls->longest.items[stalls->wanted - 1].duration;
	}
}

void stalls_init(struct stalls *stalls, struct profile *profile, u32 wanted)
{
	*stalls = (struct stalls){ profile, profile->add, profile->context, .wanted = wanted };
	profile->add = add;
	profile->context = stalls;
}

void stalls_deinit(struct stalls *stalls)
{
	array_deinit(&stalls->longest);
	map_deinit(&stalls->left_at, free);
}

void stalls_follow(struct stalls *stalls, const struct record *record)
{
	const struct recording *recording = stalls->profile->resolver->recording;
	const struct sample_id *who = &record->who;

	if (record->type != PERF_RECORD_SAMPLE)
		return;
	stalls->origin = stalls->origin ?: who->time;
	if (!strcmp(recording->events.items[who->id - 1]->name, "sched:sched_switch"))
		free(map_put(&stalls->left_at, who->tid, mem_dup(&who->time, sizeof(who->time))));
}

static double seconds_in(const struct stalls *stalls, const struct stall *stall)
{
	return (stall->start - min_u64(stall->start, stalls->origin)) / 1e9;
}

/* The kernel's frames only say how it waited, so they are shown where there are no others. */
static void put_stack(struct answer *answer, const struct party *party)
{
	struct frames *frames = &answer->profile->frames;
	struct sheet *sheet = &answer->sheet;
	const char *arrow = sheet->unicode ? " ← " : " < ";
	auto_buffer struct buffer text = {};
	u32 depth, shown = 0, limit = party->task->tid ? FRAMES_SHOWN : INTERRUPT_FRAMES_SHOWN;
	const u32 *numbers = profile_expand(answer->profile, party->stack, &depth);
	u32 user = depth;

	if (answer->question->rows == ROWS_ALL)
		limit = depth;
	while (user && frames->all.items[numbers[user - 1]].kind == FRAME_KERNEL)
		user--;
	for (depth = user ?: depth; depth && shown < limit; shown++)
		text_printf(&text, "%s%s", shown ? arrow : "",
			    frames_string(frames, frames->all.items[numbers[--depth]].name));
	if (depth)
		text_printf(&text, "%s%s", arrow, sheet_ellipsis(sheet));
	if (text.size)
		sheet_say(sheet, STYLE_FAINT, "%*s%.*s", INDENT, "", (int)text.size, text.data);
}

static char *describe(const struct answer *answer, const struct party *party)
{
	const char *comm = frames_string(&answer->profile->frames, party->comm);

	return party->task->tid ? mem_printf("%s (%d)", comm, (int)party->task->tid) :
				  mem_strdup(comm);
}

static void put_stall(const struct stalls *stalls, struct answer *answer, const struct stall *stall)
{
	struct sheet *sheet = &answer->sheet;
	auto_free char *waiter = describe(answer, &stall->waiter);
	auto_free char *runnable =
		mem_printf(", the last %.3f ms for a CPU", stall->facts.runnable / 1e6);
	bool queued = stall->facts.reason != WAIT_PREEMPTED &&
		      stall->facts.runnable > stall->duration / 10;
	auto_free char *text = mem_printf("%s%s", waiter, queued ? runnable : "");

	text_printf(&sheet->lead, "%c%8.4f s%c  %7.3f s  %-9s  ", STYLE_HOT, stall->duration / 1e9,
		    STYLE_PLAIN, seconds_in(stalls, stall),
		    stall->facts.reason ? wait_reason_name(stall->facts.reason) : "");
	sheet_add_row(sheet, STYLE_PLAIN, text, "");
	put_stack(answer, &stall->waiter);
	if (stall->waker.task) {
		auto_free char *waker = describe(answer, &stall->waker);

		sheet_say(sheet, STYLE_PLAIN, "%*swoken by %s", INDENT, "", waker);
		put_stack(answer, &stall->waker);
	}
}

static void put_json_party(struct answer *answer, const struct party *party)
{
	struct frames *frames = &answer->profile->frames;
	struct buffer *out = &answer->json;
	u32 depth;
	const u32 *numbers = profile_expand(answer->profile, party->stack, &depth);

	text_printf(out, "\"pid\":%d,\"tid\":%d,\"thread\":", (int)party->task->pid,
		    (int)party->task->tid);
	text_put_json(out, frames_string(frames, party->comm));
	text_put(out, ",\"stack\":[");
	for (u32 i = 0; i < depth; i++) {
		text_put_comma(out, i);
		text_put_json(
			out, frames_string(frames, frames->all.items[numbers[depth - 1 - i]].name));
	}
	text_put(out, "]");
}

static void put_json(const struct stalls *stalls, struct answer *answer)
{
	struct buffer *out = &answer->json;

	text_put(out, ",\"stalls\":[");
	array_for_each(stall, &stalls->longest) {
		figures_open_json_row(out, stall - stalls->longest.items);
		text_printf(out,
			    "\"seconds\":%.9f,\"start_seconds\":%.9f,\"runnable_seconds\":%.9f,"
			    "\"reason\":\"%s\",",
			    stall->duration / 1e9, seconds_in(stalls, stall),
			    stall->facts.runnable / 1e9, wait_reason_name(stall->facts.reason));
		put_json_party(answer, &stall->waiter);
		text_put(out, stall->waker.task ? ",\"waker\":{" : ",\"waker\":null");
		if (stall->waker.task)
			put_json_party(answer, &stall->waker);
		text_put(out, stall->waker.task ? "}}" : "}");
	}
	text_put(out, "]");
}

void stalls_write(struct stalls *stalls, struct answer *answer)
{
	struct sheet *sheet = &answer->sheet;
	u64 least = answer_least(answer, answer->scale.whole, 0);

	keep_longest(stalls, stalls->wanted);
	while (stalls->longest.count &&
	       stalls->longest.items[stalls->longest.count - 1].duration < least)
		stalls->longest.count--;
	if (answer->question->json) {
		put_json(stalls, answer);
		return;
	}
	sheet_skip_line(sheet);
	if (!stalls->longest.count) {
		sheet_say(sheet, STYLE_PLAIN,
			  "There is no single wait to show; -e " OFF_CPU_EVENT " has the sums.");
		return;
	}
	sheet_add_text(sheet, STYLE_HEADING,
		       "    Waited       From  Reason     Thread, and its stack");
	array_for_each(stall, &stalls->longest) {
		if (!answer->question->rows && stall > stalls->longest.items &&
		    answer_rows(answer, 0, 0, LINES_A_STALL) < LINES_A_STALL)
			break;
		put_stall(stalls, answer, stall);
	}
}
