// SPDX-License-Identifier: BSD-2-Clause
#include "format/profile/profile.h"

#include "format/base/text.h"

void profile_deinit(struct profile *profile)
{
	profile->resolver->visit = NULL;
	frames_deinit(&profile->frames);
	payloads_destroy(profile->payloads);
	array_deinit(&profile->samples);
	array_deinit(&profile->running);
	array_deinit(&profile->threads);
	totals_deinit(&profile->totals);
	array_deinit(&profile->scratch);
	array_deinit(&profile->joined);
	buffer_deinit(&profile->wait_text);
}

static struct profile_thread *get_thread(struct profile *profile, const struct task *task)
{
	while (profile->threads.count <= task->serial)
		array_push(&profile->threads, (struct profile_thread){});
	return &profile->threads.items[task->serial];
}

u32 profile_comm(struct profile *profile, const struct task *task)
{
	struct profile_thread *thread = get_thread(profile, task);
	char stand_in[16];

	if (thread->comm != task->comm) {
		snprintf(stand_in, sizeof(stand_in), ":%d", (int)task->tid);
		thread->comm = task->comm;
		thread->comm_string =
			frames_add_string(&profile->frames, *task->comm ? task->comm : stand_in);
	}
	return thread->comm_string;
}

/* Valid until the next call. */
static struct location_stack stack_of(struct profile *profile, const struct resolved_sample *sample,
				      const struct weighed *weighed)
{
	if (!weighed->waiting)
		return (struct location_stack){ sample->stack, sample->depth };
	profile->scratch.count = 0;
	array_push(&profile->scratch, LOCATION_WAITING);
	for (u32 i = 0; i < sample->depth; i++)
		array_push(&profile->scratch, sample->stack[i]);
	return (struct location_stack){ profile->scratch.items, profile->scratch.count };
}

u32 profile_add_stack(struct profile *profile, const struct resolved_sample *sample,
		      const struct weighed *weighed)
{
	struct location_stack stack = stack_of(profile, sample, weighed);

	return intern_add(&profile->totals.stacks, stack.locations, stack.depth * sizeof(u32));
}

/* All but its stack. */
static struct total total_of(struct profile *profile, const struct resolved_sample *sample,
			     const struct weighed *weighed)
{
	return (struct total){
		.series = weighed->series,
		.task = sample->task->serial,
		.comm = profile_comm(profile, sample->task),
		.samples = 1,
		.weight = weighed->weight,
	};
}

u32 profile_add_total(struct profile *profile, const struct resolved_sample *sample,
		      const struct weighed *weighed)
{
	struct total part = total_of(profile, sample, weighed);

	part.stack = profile_add_stack(profile, sample, weighed);
	return totals_add(&profile->totals, &part);
}

static void add_total(void *profile, const struct resolved_sample *sample,
		      const struct weighed *weighed)
{
	profile_add_total(profile, sample, weighed);
}

static void queue_total(void *context, const struct resolved_sample *sample,
			const struct weighed *weighed)
{
	struct profile *profile = context;
	struct total part = total_of(profile, sample, weighed);
	struct location_stack stack = stack_of(profile, sample, weighed);

	totals_queue_add(&profile->queue, &part, stack.locations, stack.depth);
}

void profile_begin_bulk(struct profile *profile)
{
	if (profile->add != add_total)
		return;
	profile->queue.totals = &profile->totals;
	profile->add = queue_total;
}

void profile_end_bulk(struct profile *profile)
{
	if (profile->add != queue_total)
		return;
	totals_queue_finish(&profile->queue);
	profile->add = add_total;
}

static void join_label(struct profile *profile, const char *format, const char *word)
{
	char text[128];

	snprintf(text, sizeof(text), format, word);
	array_push(&profile->joined, locations_label(&profile->resolver->locations, text));
}

/* Root first, it reads: the waiter's stack, [reason], [woken by NAME], the waker's stack. */
static void add_joined(struct profile *profile, struct resolved_sample sample,
		       struct weighed weighed, const char *reason, const struct waker *waker)
{
	profile->joined.count = 0;
	if (waker) {
		array_for_each(location, &waker->stack)
			array_push(&profile->joined, *location);
		join_label(profile, "[woken by %s]", waker->comm);
	}
	if (reason)
		join_label(profile, "[%s]", reason);
	if (weighed.waiting)
		join_label(profile, "%s", WAITING_LABEL);
	for (u32 i = 0; i < sample.depth; i++)
		array_push(&profile->joined, sample.stack[i]);
	sample.stack = profile->joined.items;
	sample.depth = profile->joined.count;
	sample.leaf_added = weighed.waiting = false;
	profile->add(profile->context, &sample, &weighed);
}

/* With its reason, a wait has two parts: until its thread is woken, and until that has a CPU. */
static void add_wait(struct profile *profile, const struct resolved_sample *sample,
		     struct weighed blocked)
{
	const struct weights *weights = profile->weights;
	const struct wait_facts *facts = &sample->wait.facts;
	const char *reason = facts->reason ? wait_reason_name(facts->reason) : "unknown reason";
	struct weighed runnable = blocked;
	u64 length = min_u64(facts->runnable, min_u64(sample->period, sample->time));

	if (!weights->reasons || weights->by_samples || facts->reason == WAIT_PREEMPTED)
		length = 0;
	runnable.start = sample->time - length;
	runnable.weight =
		min_u64(times_clip(&weights->windows, &runnable.start, length), blocked.weight);
	blocked.weight -= runnable.weight;
	if (blocked.weight || !runnable.weight)
		add_joined(profile, *sample, blocked, weights->reasons ? reason : NULL,
			   weights->wakers ? sample->wait.waker : NULL);
	if (runnable.weight)
		add_joined(profile, *sample, runnable, "runnable", NULL);
}

static void visit(void *context, const struct resolved_sample *sample)
{
	struct profile *profile = context;
	struct weights *weights = profile->weights;
	struct weighed weighed;

	if (!weights_weigh(weights, sample, &weighed))
		return;
	while (profile->samples.count <= weighed.series) {
		array_push(&profile->samples, 0);
		array_push(&profile->running, 0);
	}
	profile->samples.items[weighed.series]++;
	profile->running.items[weighed.series] += weighed.running;
	if (profile->nameless)
		nameless_count(profile->nameless, &profile->resolver->locations, sample);
	frames_expect(&profile->frames);
	if (sample->event->off_cpu && (weights->reasons || weights->wakers))
		add_wait(profile, sample, weighed);
	else
		profile->add(profile->context, sample, &weighed);
}

static void take(struct stage *stage, const struct record *record)
{
	resolver_take(container_of(stage, struct profile, stage)->resolver, record);
}

void profile_init(struct profile *profile, struct resolver *resolver, struct weights *weights,
		  bool inlines)
{
	*profile = (struct profile){
		.stage.take = take,
		.add = add_total,
		.context = profile,
		.name = "",
		.resolver = resolver,
		.weights = weights,
	};
	resolver->visit = visit;
	resolver->context = profile;
	frames_init(&profile->frames, &resolver->locations, inlines);
}

static const char *describe_wait(struct profile *profile, const struct resolved_sample *sample)
{
	const struct wait_facts *facts = &sample->wait.facts;
	const struct waker *waker = sample->wait.waker;
	struct buffer *text = &profile->wait_text;

	if (!sample->record->sample.address)
		return NULL;
	text->size = 0;
	text_printf(text, "reason=%s runnable=%llu", wait_reason_name(facts->reason),
		    min_u64(facts->runnable, sample->period));
	if (facts->summed)
		text_printf(text, " summed=%u", facts->summed);
	if (waker)
		text_printf(text, " waker=%s:%d", waker->comm, (int)waker->task->tid);
	buffer_put_u8(text, 0);
	return (char *)text->data;
}

const char *profile_describe_fields(struct profile *profile, const struct resolved_sample *sample)
{
	if (sample->event->off_cpu)
		return describe_wait(profile, sample);
	if (sample->event->attr.type != PERF_TYPE_TRACEPOINT)
		return NULL;
	if (!profile->payloads)
		profile->payloads = payloads_create(profile->resolver);
	return payloads_describe(profile->payloads, sample);
}

u64 profile_samples(const struct profile *profile, u32 series)
{
	return series < profile->samples.count ? profile->samples.items[series] : 0;
}

u64 profile_running_time(const struct profile *profile, u32 series)
{
	return series < profile->running.count ? profile->running.items[series] : 0;
}

u32 profile_main_series(const struct profile *profile, u32 *others)
{
	const struct weights *weights = profile->weights;
	u32 first = weights->wall ? 0 : weights->chosen_series, found = 0;

	for (u32 series = 0; series < profile->samples.count; series++) {
		if (profile->samples.items[series] &&
		    !weights_series(weights, series).event->wakes && !found++)
			first = series;
	}
	*others = found - !!found;
	return first;
}

char *profile_title(const struct profile *profile)
{
	const struct recording *recording = profile->resolver->recording;
	struct buffer title = {};

	array_for_each(word, &recording->command) {
		if (title.size)
			text_printf(&title, " %s", *word);
		else
			text_put(&title, basename(*word));
	}
	buffer_put_string(&title, title.size ? "" : basename(profile->name));
	return (char *)title.data;
}

const u32 *profile_expand(struct profile *profile, u32 number, u32 *count)
{
	struct location_stack stack = profile_stack(profile, number);
	u32 used = 0;

	while (stack.depth--) {
		struct frame_span span = frames_of(&profile->frames, stack.locations[stack.depth]);

		if (used + span.count > profile->scratch.capacity)
			array_reserve(&profile->scratch, used + span.count);
		for (u32 i = 0; i < span.count; i++)
			profile->scratch.items[used++] = span.first + i;
	}
	*count = used;
	return profile->scratch.items;
}
