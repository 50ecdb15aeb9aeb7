// SPDX-License-Identifier: BSD-2-Clause
#include "record/stream/waits.h"

#include "format/perf/tally.h"
#include "format/perf/wait.h"

/* Of one thread at a time, since they are searched one by one. */
#define SUMS_MAX 64

/* One wait, or the sum of several that are alike. */
struct wait_total {
	struct record *start; /* the sample at the switch */
	struct record *waker; /* or NULL */
	u64 length;
	struct wait_facts facts;
};

struct waiter {
	struct buffer start; /* a copy of the sample at the switch; empty if it is running */
	struct record leave; /* the SWITCH record that followed it; its type is 0 until then */
	struct buffer waker; /* a copy of that sample, or empty */
	enum wait_reason reason;
	u64 began;
	u64 woken_at;	/* or 0 */
	bool single;	/* it will not be summed, and its waker has been passed on if it has come */
	bool paired;	/* `start` and `leave` have been passed on, as far as they have come */
	bool undecided; /* it is in that list */

	ARRAY(struct wait_total) sums; /* which own their records */
	u64 sums_from;		       /* the stretch in which those waits lie */
	u64 sums_until;
};

static struct record *record_in(const struct buffer *copy)
{
	return copy->size ? (struct record *)copy->data : NULL;
}

static struct record *keep_copy(struct buffer *copy, const struct record *record)
{
	copy->size = 0;
	return record_copy_to(buffer_extend(copy, record_size(record)), record);
}

static void forget_sums(struct waiter *waiter)
{
	array_for_each(sum, &waiter->sums) {
		free(sum->start);
		free(sum->waker);
	}
	waiter->sums.count = 0;
}

static void destroy_waiter(void *value)
{
	struct waiter *waiter = value;

	if (!waiter)
		return;
	forget_sums(waiter);
	array_deinit(&waiter->sums);
	buffer_deinit(&waiter->start);
	buffer_deinit(&waiter->waker);
	free(waiter);
}

static u16 leaving_for(enum wait_reason reason)
{
	return PERF_RECORD_MISC_SWITCH_OUT |
	       (reason == WAIT_PREEMPTED ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
}

static struct record switch_record(const struct record *start, u16 misc, u64 time)
{
	struct record record = { .type = PERF_RECORD_SWITCH, .misc = misc, .who = start->who };

	record.who.time = time;
	record.who.id = SIDE_BAND_ID;
	return record;
}

static void name_stranger(struct waits *waits, const struct record *waker)
{
	struct record name = { PERF_RECORD_COMM, 0, waker->who, .comm = waker->sample.raw };
	const char *known = map_get(&waits->strangers, waker->who.tid);

	if (known && !strcmp(known, name.comm))
		return;
	free(map_put(&waits->strangers, waker->who.tid, mem_strdup(name.comm)));
	name.who.time--;
	name.who.id = SIDE_BAND_ID;
	stage_take(waits->stage.next, &name);
}

static void emit_waker(struct waits *waits, struct record waker, u64 blocked)
{
	if (waker.sample.raw)
		name_stranger(waits, &waker);
	waker.sample.raw = NULL;
	waker.sample.raw_size = 0;
	waker.sample.period = blocked;
	stage_take(waits->stage.next, &waker);
}

/* `back` is the record of the switch back in. */
static void emit_time(struct waits *waits, const struct wait_total *total,
		      const struct record *back)
{
	struct record record = *total->start;

	record.who.time = back->who.time;
	record.who.id = waits->ids.time;
	record.seam = back->seam;
	record.sample.period = total->length;
	record.sample.user.replayed = false;
	record.sample.has_address = true;
	record.sample.address = wait_facts_pack(total->facts);
	stage_take(waits->stage.next, &record);
}

static void emit_sum(struct waits *waits, const struct wait_total *sum, u64 from)
{
	struct record leave = switch_record(sum->start, leaving_for(sum->facts.reason), from + 1);
	struct record back = switch_record(sum->start, 0, from + sum->length);

	if (!waits->keeps_every_pair) {
		sum->start->who.time = leave.who.time;
		stage_take(waits->stage.next, sum->start);
		stage_take(waits->stage.next, &leave);
		stage_take(waits->stage.next, &back);
	}
	if (sum->waker) {
		sum->waker->who.time = back.who.time - 1;
		emit_waker(waits, *sum->waker, sum->length - sum->facts.runnable);
	}
	emit_time(waits, sum, &back);
}

static void emit_sums(struct waits *waits, struct waiter *waiter)
{
	u64 at = waiter->sums_until;

	array_for_each(sum, &waiter->sums)
		at -= sum->length;
	array_for_each(sum, &waiter->sums) {
		emit_sum(waits, sum, at);
		at += sum->length;
	}
	forget_sums(waiter);
}

static void emit_all_sums(struct waits *waits)
{
	array_for_each(tid, &waits->summing) {
		struct waiter *waiter = map_get(&waits->threads, *tid);

		if (waiter)
			emit_sums(waits, waiter);
	}
	waits->summing.count = 0;
}

static bool same_frames(const u64 *a, u32 a_depth, const u64 *b, u32 b_depth)
{
	return a_depth == b_depth && (!a_depth || !memcmp(a, b, a_depth * sizeof(*a)));
}

static bool same_stack(const struct record *left, const struct record *right)
{
	if (!left || !right)
		return left == right;

	const struct sample *a = &left->sample, *b = &right->sample;

	return left->who.tid == right->who.tid && a->user.end == b->user.end &&
	       same_frames(a->kernel, a->kernel_depth, b->kernel, b->kernel_depth) &&
	       same_frames(a->user.frames, a->user.depth, b->user.frames, b->user.depth);
}

static void add_to_sums(struct waits *waits, struct waiter *waiter, struct wait_total wait)
{
	u64 end = waiter->began + wait.length;

	if (waiter->sums.count == SUMS_MAX ||
	    (end - waiter->sums_from) / WAITS_STRETCH >= waits->threshold)
		emit_sums(waits, waiter);
	if (!waiter->sums.count) {
		waiter->sums_from = waiter->began;
		array_push(&waits->summing, wait.start->who.tid);
	}
	waiter->sums_until = end;
	array_for_each(sum, &waiter->sums) {
		if (sum->facts.reason == wait.facts.reason && same_stack(sum->start, wait.start) &&
		    same_stack(sum->waker, wait.waker)) {
			sum->length += wait.length;
			sum->facts.runnable += wait.facts.runnable;
			sum->facts.summed++;
			return;
		}
	}
	wait.start = record_copy(wait.start);
	wait.waker = wait.waker ? record_copy(wait.waker) : NULL;
	wait.facts.summed = 1;
	array_push(&waiter->sums, wait);
}

static void emit_pair(struct waits *waits, struct waiter *waiter)
{
	if (waiter->paired)
		return;
	waiter->paired = true;
	if (!waits->ids.traced)
		stage_take(waits->stage.next, record_in(&waiter->start));
	if (waiter->leave.type)
		stage_take(waits->stage.next, &waiter->leave);
}

static void make_single(struct waits *waits, struct waiter *waiter)
{
	const struct record *waker = record_in(&waiter->waker);

	emit_sums(waits, waiter);
	emit_pair(waits, waiter);
	if (waker && !waiter->single)
		emit_waker(waits, *waker, waiter->woken_at - waiter->began);
	waiter->single = true;
}

static void note_undecided(struct waits *waits, struct waiter *waiter)
{
	if (!waiter->undecided)
		array_push(&waits->undecided, record_in(&waiter->start)->who.tid);
	waiter->undecided = true;
}

static void begin_wait(struct waits *waits, const struct record *record)
{
	struct waiter *waiter = map_get(&waits->threads, record->who.tid);

	if (!waiter)
		map_put(&waits->threads, record->who.tid, waiter = mem_zalloc(sizeof(*waiter)));
	waiter->waker.size = waiter->leave.type = waiter->woken_at = 0;
	waiter->single = waiter->paired = false;
	waiter->began = record->who.time;
	waiter->reason = wait_facts_unpack(record->sample.address).reason;

	struct record *start = keep_copy(&waiter->start, record);

	/* Or else perf would charge every wait to the scheduler. */
	if (start->sample.user.depth) {
		start->sample.ip = start->sample.user.frames[0];
		start->misc = PERF_RECORD_MISC_USER;
	}
	if (waits->implies_leaving)
		waiter->leave = switch_record(start, leaving_for(waiter->reason), waiter->began);
	if (waits->keeps_every_pair)
		emit_pair(waits, waiter);
	note_undecided(waits, waiter);
}

/* The waiter of a thread that is off its CPU, or NULL. */
static struct waiter *find_open(const struct waits *waits, u32 tid)
{
	struct waiter *waiter = map_get(&waits->threads, tid);

	return waiter && waiter->start.size ? waiter : NULL;
}

static void take_wake(struct waits *waits, const struct record *record)
{
	struct waiter *waiter = find_open(waits, record->sample.address);

	if (!waiter || waiter->reason == WAIT_PREEMPTED || waiter->waker.size)
		return;
	waiter->woken_at = max_u64(waiter->woken_at ?: record->who.time, waiter->began);
	if (record->who.id == waits->ids.wakers) {
		keep_copy(&waiter->waker, record);
		if (waiter->single)
			emit_waker(waits, *record, waiter->woken_at - waiter->began);
	} else if (record->sample.kernel_depth) {
		struct record start = *record_in(&waiter->start);
		struct buffer old = waiter->start;

		start.sample.kernel = record->sample.kernel;
		start.sample.kernel_depth = record->sample.kernel_depth;
		keep_copy(&waits->spare, &start);
		waiter->start = waits->spare;
		waits->spare = old;
	}
}

static void end_wait(struct waits *waits, struct waiter *waiter, const struct record *back)
{
	u64 end = max_u64(back->who.time, waiter->began);
	u64 ready_at = waiter->reason == WAIT_PREEMPTED ? waiter->began : waiter->woken_at ?: end;
	struct wait_total wait = {
		.start = record_in(&waiter->start),
		.waker = record_in(&waiter->waker),
		.length = end - waiter->began,
		.facts = { .reason = waiter->reason,
			   .has_waker = waiter->waker.size,
			   .runnable = end - min_u64(max_u64(ready_at, waiter->began), end) },
	};

	if (waiter->single || wait.length >= waits->threshold)
		make_single(waits, waiter);
	if (waiter->paired)
		stage_take(waits->stage.next, back);
	if (waiter->single)
		emit_time(waits, &wait, back);
	else if (wait.length)
		add_to_sums(waits, waiter, wait);
}

static void take_switch(struct waits *waits, const struct record *record)
{
	struct waiter *waiter = find_open(waits, record->who.tid);

	if (!waiter) {
		if (waits->keeps_every_pair)
			stage_take(waits->stage.next, record);
	} else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		waiter->leave = *record;
		if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
			waiter->reason = WAIT_PREEMPTED;
		if (waiter->paired)
			stage_take(waits->stage.next, record);
	} else {
		end_wait(waits, waiter, record);
		waiter->start.size = 0;
	}
}

/* Readers sort only within a batch, so a wait that outlasts it is taken to be long. */
static void end_batch(struct waits *waits)
{
	emit_all_sums(waits);
	array_for_each(tid, &waits->undecided) {
		struct waiter *waiter = map_get(&waits->threads, *tid);

		if (waiter && waiter->start.size)
			make_single(waits, waiter);
		if (waiter)
			waiter->undecided = false;
	}
	waits->undecided.count = 0;
}

/* Ends every open wait, and leaves it ready to be stated again. */
static void close_waits(struct waits *waits, u64 time, enum record_seam seam)
{
	end_batch(waits);
	map_for_each(entry, &waits->threads) {
		struct waiter *waiter = entry->value;
		struct record *start = record_in(&waiter->start);

		if (!start)
			continue;

		struct record back = switch_record(start, 0, time);

		back.seam = seam;
		end_wait(waits, waiter, &back);
		waiter->paired = false;
		waiter->waker.size = 0; /* its process may be gone by the next piece */
		start->who.time = waiter->leave.who.time = time;
		start->seam = waiter->leave.seam = SEAM_OPENS;
		if (!waits->spans_cuts)
			waiter->began = time;
		note_undecided(waits, waiter);
	}
	map_deinit(&waits->strangers, free);
}

/* Their script frames were named in an earlier piece. */
static void name_open_waits(struct waits *waits)
{
	map_for_each(entry, &waits->threads) {
		const struct waiter *waiter = entry->value;

		if (waits->splice && waiter->start.size)
			splice_announce(waits->splice, record_in(&waiter->start));
	}
}

/* The idle task and kernel threads wait for nothing that a user stack could show. */
static bool can_wait(const struct waits *waits, const struct record *record)
{
	return waits->user_frames ? walk_end_had_stack(record->sample.user.end) : record->who.tid;
}

static void take_sample(struct waits *waits, const struct record *record)
{
	u64 id = record->who.id;

	if (id == waits->ids.time || id == waits->ids.wakers)
		take_wake(waits, record);
	else if (id == waits->ids.switches && can_wait(waits, record))
		begin_wait(waits, record);
	else if (id != waits->ids.switches || (waits->keeps_every_pair && !waits->ids.traced))
		stage_take(waits->stage.next, record);
}

static void take(struct stage *stage, const struct record *record)
{
	struct waits *waits = container_of(stage, struct waits, stage);

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		take_sample(waits, record);
		return;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(waits, record);
		return;
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		/* The sums must be read with the names and mappings that they were taken under. */
		emit_all_sums(waits);
		if (record->type == PERF_RECORD_EXIT)
			destroy_waiter(map_remove(&waits->threads, record->lineage.tid));
		break;
	case RECORD_BATCH_END:
		end_batch(waits);
		break;
	case RECORD_FLUSH:
		map_deinit(&waits->strangers, free);
		break;
	case RECORD_CUT:
		close_waits(waits, record->who.time, SEAM_CLOSES);
		stage_take(stage->next, record);
		name_open_waits(waits);
		return;
	case RECORD_PAUSE:
	case RECORD_END:
		/* Nobody will see these waits end. */
		close_waits(waits, record->who.time, SEAM_NONE);
		map_deinit(&waits->threads, destroy_waiter);
		break;
	}
	stage_take(stage->next, record);
}

void waits_init(struct waits *waits, const struct record_options *options, struct stage *next)
{
	*waits = (struct waits){
		.stage = { take, next },
		.threshold = options->off_cpu_threshold,
		.ids = off_cpu_find_ids(&options->events),
		.user_frames = options->user_frames,
		.spans_cuts = options_keep_latest(options),
	};
	waits->keeps_every_pair = options->switch_events || waits->ids.traced;
}

void waits_deinit(struct waits *waits)
{
	map_deinit(&waits->threads, destroy_waiter);
	map_deinit(&waits->strangers, free);
	array_deinit(&waits->undecided);
	array_deinit(&waits->summing);
	buffer_deinit(&waits->spare);
}
