// SPDX-License-Identifier: BSD-2-Clause
#include "format/profile/resolver.h"

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* The same pid, and the same path, may mean something else from here on. */
static void forget_machine(struct resolver *resolver)
{
	map_for_each(entry, &resolver->tasks.by_pid)
		tasks_clear_process(&resolver->tasks, entry->value);
	map_deinit(&resolver->tasks.by_tid, NULL);
	mapped_files_forget(&resolver->files, &resolver->tasks);
	wakeups_deinit(&resolver->wakeups);
	intern_deinit(&resolver->counter_keys);
	resolver->counter_values.count = 0;
}

void resolver_enter(struct resolver *resolver, struct recording *recording,
		    struct symbols_options options)
{
	bool first = !resolver->recording;

	options.release = recording->release;
	if (first || !same_text(options.archive, resolver->options.archive) ||
	    !same_text(options.release, resolver->options.release)) {
		if (!first)
			array_push(&resolver->earlier_symbols, resolver->symbols);
		resolver->symbols = symbols_create(&options);
	}
	if (!first && (resolver->symbols != resolver->locations.symbols ||
		       !recording_continues(resolver->recording, recording)))
		forget_machine(resolver);
	resolver->files.piece++;
	stack_copies_destroy(take_pointer(resolver->copies));
	resolver->recording = recording;
	resolver->options = options;
	resolver->locations.recording = recording;
	resolver->locations.symbols = resolver->symbols;
}

struct resolver *resolver_create(struct recording *recording, struct symbols_options options)
{
	struct resolver *resolver = mem_zalloc(sizeof(*resolver));

	resolver->locations.files = &resolver->files;
	resolver_enter(resolver, recording, options);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	locations_deinit(&resolver->locations);
	array_deinit(&resolver->stack);
	frame_choice_deinit(&resolver->choice);
	intern_deinit(&resolver->counter_keys);
	array_deinit(&resolver->counter_values);
	stack_copies_destroy(resolver->copies);
	tasks_deinit(&resolver->tasks);
	mapped_files_deinit(&resolver->files);
	wakeups_deinit(&resolver->wakeups);
	symbols_destroy(resolver->symbols);
	array_for_each(symbols, &resolver->earlier_symbols)
		symbols_destroy(*symbols);
	array_deinit(&resolver->earlier_symbols);
	free(resolver);
}

void resolver_finish(struct resolver *resolver)
{
	if (!resolver->copies || stack_copies_warn(resolver->copies))
		return;
	for (int end = 0; end < WALK_END_COUNT; end++)
		resolver->walked.ends[end] += stack_copies_tally(resolver->copies)->ends[end];
}

struct stack_copies *resolver_stack_copies(struct resolver *resolver)
{
	if (!resolver->copies)
		resolver->copies = stack_copies_create(&resolver->locations, &resolver->options);
	return resolver->copies;
}

static enum address_mode mode_of_record(const struct record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return ADDRESS_KERNEL;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return ADDRESS_USER;
	default:
		return ADDRESS_FOREIGN;
	}
}

/* False for a marker after which the chain cannot be understood. */
static bool mode_of_marker(u64 marker, enum address_mode *mode)
{
	*mode = marker == PERF_CONTEXT_KERNEL ? ADDRESS_KERNEL :
		marker == PERF_CONTEXT_USER   ? ADDRESS_USER :
						ADDRESS_FOREIGN;
	return *mode != ADDRESS_FOREIGN || marker == PERF_CONTEXT_HV ||
	       marker == PERF_CONTEXT_GUEST || marker == PERF_CONTEXT_GUEST_KERNEL ||
	       marker == PERF_CONTEXT_GUEST_USER;
}

static inline void push_frame(struct resolver *resolver, enum address_mode mode, u64 address,
			      bool is_return)
{
	array_push(&resolver->stack,
		   locations_find(&resolver->locations, resolver->sample.task, mode, address,
				  is_return, resolver->sample.time));
}

/* Takes up to `count` frames from a chain in the host's byte order, while their hints fit. */
static u32 take_hinted(struct locations *locations, u32 view, struct cursor *chain, u32 count,
		       u32 *to)
{
	u32 done = 0;

	for (u64 address; done < count; done++) {
		memcpy(&address, chain->at + done * sizeof(address), sizeof(address));

		const struct location_hint *hint = locations_hint(locations, view, address);

		if (hint->address != address || hint->view != view || address >= PERF_CONTEXT_MAX)
			break;
		to[done] = hint->location;
	}
	cursor_bytes(chain, done * sizeof(u64));
	return done;
}

/* Pushes the callchain's frames; of the user's, at most `user_limit`. */
static void push_chain(struct resolver *resolver, struct cursor chain, u32 user_limit)
{
	bool user_returns = !recording_has_call_sites(resolver->recording);
	struct locations *locations = &resolver->locations;
	const struct task *task = resolver->sample.task;
	enum address_mode mode = ADDRESS_USER;

	array_reserve(&resolver->stack, resolver->stack.count + cursor_left(&chain) / sizeof(u64));

	u32 *next = resolver->stack.items + resolver->stack.count;
	u32 room = user_limit;
	bool is_return = false;

	while (cursor_left(&chain) >= sizeof(u64)) {
		u64 address = cursor_u64(&chain);

		if (address >= PERF_CONTEXT_MAX) {
			if (!mode_of_marker(address, &mode))
				break;
			room = mode == ADDRESS_USER ? user_limit : ~0U;
			is_return = false;
			continue;
		}
		if (!room--)
			break;
		*next++ = locations_find(locations, task, mode, address, is_return,
					 resolver->sample.time);
		is_return = user_returns || mode != ADDRESS_USER;

		u32 most = chain.swap ? 0 : min_u64(room, cursor_left(&chain) / sizeof(u64));
		u32 done = take_hinted(locations, locations_view(locations, task, mode) + is_return,
				       &chain, most, next);

		next += done;
		room -= done;
	}
	resolver->stack.count = next - resolver->stack.items;
}

/* With perf record --call-graph lbr, the branches are the calls that have not returned. */
static void push_branch_calls(struct resolver *resolver, struct cursor branches)
{
	while (cursor_left(&branches)) {
		struct cursor entry = cursor_slice(&branches, sizeof(struct perf_branch_entry));

		push_frame(resolver, ADDRESS_USER, cursor_u64(&entry), false);
	}
}

static void push_user_chain(struct resolver *resolver, const struct user_chain *chain)
{
	for (u32 i = 0; i < chain->depth; i++)
		push_frame(resolver, ADDRESS_USER, chain->frames[i], false);
}

/* A file may have a callchain, a copy of the stack, the branches, or several of them. */
static void push_stored(struct resolver *resolver, const struct sample_fields *stored)
{
	const struct perf_event_attr *attr = &resolver->sample.event->attr;
	bool by_branches = attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
			   cursor_left(&stored->branches);
	struct user_chain walked = {};

	if (event_has_stack_copies(attr))
		walked = stack_copies_walk(resolver_stack_copies(resolver), resolver->sample.task,
					   attr, stored);
	push_chain(resolver, stored->chain, walked.depth ? 0 : by_branches ? 1 : ~0U);
	if (by_branches && !walked.depth)
		push_branch_calls(resolver, stored->branches);
	push_user_chain(resolver, &walked);
}

static void build_stack(struct resolver *resolver)
{
	struct resolved_sample *sample = &resolver->sample;
	const struct sample *taken = &sample->record->sample;
	const struct perf_event_attr *attr = &sample->event->attr;
	enum address_mode mode = mode_of_record(sample->record);

	resolver->stack.count = 0;
	push_frame(resolver, mode, taken->ip, false);
	if (taken->stored) {
		push_stored(resolver, taken->stored);
	} else {
		for (u32 i = 0; i < taken->kernel_depth; i++)
			push_frame(resolver, ADDRESS_KERNEL, taken->kernel[i], i > 0);
		push_user_chain(resolver, &taken->user);
	}

	/* A chain begins with the ip, unless it is empty or leaves out the mode that the ip is in.
	 */
	sample->in_kernel = mode != ADDRESS_USER;
	sample->leaf_added =
		resolver->stack.count == 1 ||
		(attr->sample_type & PERF_SAMPLE_IP && !sample->event->off_cpu &&
		 locations_region_of(&resolver->locations, resolver->stack.items[1])->kernel !=
			 sample->in_kernel);

	u32 *stack = resolver->stack.items + !sample->leaf_added, leaf = *stack;

	sample->stack = stack;
	sample->depth = frame_choice_apply(&resolver->choice, &resolver->locations, stack,
					   resolver->stack.count - !sample->leaf_added);
	sample->leaf_added &= *stack == leaf;
}

/* Hands the sample over as that of each counter which has moved. */
static void visit_counters(struct resolver *resolver, const struct sample_fields *stored)
{
	const struct perf_event_attr *attr = &resolver->sample.event->attr;
	struct cursor counters = stored->counters;
	u64 key[2] = { 0, attr->inherit ? stored->tid : 0 }, value;

	while (sample_next_counter(&counters, attr->read_format, &key[0], &value)) {
		u32 number = intern_add(&resolver->counter_keys, key, sizeof(key));

		if (number == resolver->counter_values.count)
			array_push(&resolver->counter_values, 0);

		u64 *last = &resolver->counter_values.items[number];

		/* A count that falls belongs to a new thread with an old tid. */
		resolver->sample.period = value >= *last ? value - *last : value;
		resolver->sample.event = recording_event(resolver->recording, key[0]);
		*last = value;
		if (resolver->sample.event && resolver->sample.period)
			resolver->visit(resolver->context, &resolver->sample);
	}
}

static void follow_waits(struct resolver *resolver)
{
	struct resolved_sample *sample = &resolver->sample;
	u64 address = sample->record->sample.address;

	if (sample->event->wakes)
		wakeups_note(&resolver->wakeups, address, sample->task, sample->stack,
			     sample->depth);
	if (!sample->event->off_cpu)
		return;
	sample->wait.facts = wait_facts_unpack(address);
	if (sample->wait.facts.has_waker)
		sample->wait.waker = wakeups_claim(&resolver->wakeups, sample->task->tid);
}

static void take_sample(struct resolver *resolver, const struct record *record)
{
	const struct sample_fields *stored = record->sample.stored;
	u64 index = record->who.id - 1;

	if (!resolver->visit || index >= resolver->recording->events.count)
		return;
	resolver->sample = (struct resolved_sample){
		.event = resolver->recording->events.items[index],
		.record = record,
		.task = tasks_get(&resolver->tasks, record->who.pid, record->who.tid),
		.time = record->who.time,
		.stated_time = stored ? stored->time : record->who.time,
		.period = record->sample.period,
	};
	build_stack(resolver);
	follow_waits(resolver);
	if (stored && cursor_left(&stored->counters) &&
	    resolver->sample.event->attr.read_format & PERF_FORMAT_ID)
		visit_counters(resolver, stored);
	else
		resolver->visit(resolver->context, &resolver->sample);
}

void resolver_take(struct resolver *resolver, const struct record *record)
{
	const struct mapped *mapped = &record->mapped;

	if (record->type == PERF_RECORD_SAMPLE) {
		take_sample(resolver, record);
	} else if (record_is_mapping(record)) {
		mapped_files_add(&resolver->files, &resolver->tasks, record);
		if (record->who.pid != NO_TASK)
			symbols_offer_jitdump(resolver->symbols, record->who.pid, mapped->path);
	} else if (record->type == RECORD_SCRIPT_NAME) {
		script_names_learn(&resolver->recording->scripts, &record->script_name);
	} else if (record->type == PERF_TOOL_BUILD_ID) {
		recording_list_build_id(resolver->recording,
					record->misc & PERF_RECORD_MISC_CPUMODE_MASK, mapped->path,
					mapped->build_id);
	} else {
		tasks_follow(&resolver->tasks, record);
	}
}
