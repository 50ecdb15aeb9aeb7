// SPDX-License-Identifier: BSD-2-Clause
#include "record/stream/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "format/base/clock.h"
#include "format/console/console.h"
#include "record/stream/births.h"
#include "record/system/privilege.h"

/* How often a thread's counters are opened before a birth among them is put up with. */
#define ATTEMPTS 16

/* How long a fork may take to end: for one thread, halved with each attempt; and for all. */
#define PATIENCE_EACH (4 * MILLISECOND)
#define PATIENCE_IN_ALL (200 * MILLISECOND)

struct place {
	int tid;
	size_t nth_cpu;
	int group; /* the descriptor of the current group's leader; -1 if it is not here */
};

static int connect_counter(struct counters *counters, struct counter *counter, int ring,
			   struct error *error)
{
	struct event *event = counter->opening->event;

	if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring) ||
	    ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id))
		return error_system(error, errno, "cannot connect an event to its buffer");
	if (counter->opening->side_band)
		map_put(&counters->followers, counter->id, counters);
	if (!event)
		return 0;
	map_put(&counters->events, counter->id, event);
	if (event->filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->filter))
		return error_set(error,
				 "the kernel refuses the filter '%s' for %s; check its field names",
				 event->filter, event->name);
	return 0;
}

static int activate(const struct counters_setup *setup, const struct opening *opening, int tid,
		    int fd, struct error *error)
{
	struct unwinder *unwinder = setup->unwinder;

	if (unwinder->ops->attach && opening->event && !opening->event->is_entry &&
	    unwinder->ops->attach(unwinder, opening->event, tid, fd, error))
		return -1;
	if (opening->side_band && !setup->target->from_exec)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

/* A thread that has exited since it was listed is passed over. */
static int open_one(struct counters *counters, struct opening *opening, struct place *place,
		    struct error *error)
{
	const struct counters_setup *setup = &counters->setup;
	const struct ring *ring = rings_get(setup->rings, place->nth_cpu, opening->ring);
	bool member = opening->event && opening->event->joins_group;

	if (!member)
		place->group = -1;
	if (!opening_belongs_on(opening, setup, ring->cpu) || (member && place->group < 0))
		return 0;

	int fd = opening_open(opening, setup, place->tid, ring->cpu, place->group, error);

	if (!member)
		place->group = fd;
	if (fd < 0)
		return error->code == ESRCH ? 0 : -1;
	array_push(&counters->all, (struct counter){ .fd = fd, .opening = opening });
	return connect_counter(counters, &counters->all.items[counters->all.count - 1], ring->fd, error) ?:
		       activate(setup, opening, place->tid, fd, error);
}

static int open_on_each_cpu(struct counters *counters, int tid, bool sampled, struct error *error)
{
	struct opening *openings = sampled ? counters->openings.items : &counters->follower;
	size_t count = sampled ? counters->openings.count : 1;

	for (struct place place = { tid, 0, -1 };
	     place.nth_cpu < counters->setup.target->cpus.count; place.nth_cpu++) {
		for (size_t i = 0; i < count; i++) {
			if (open_one(counters, &openings[i], &place, error))
				return -1;
		}
	}
	return 0;
}

/* Closing a counter also takes it from all who have inherited it. */
static void close_from(struct counters *counters, size_t first)
{
	for (size_t i = first; i < counters->all.count; i++) {
		map_remove(&counters->followers, counters->all.items[i].id);
		close(counters->all.items[i].fd);
	}
	counters->all.count = first;
}

/* Returns 1 if the thread started a task meanwhile, and then leaves nothing open. */
static int open_watched(struct counters *counters, int tid, int attempt, struct error *error)
{
	size_t first = counters->all.count;
	int_list children = {};
	struct births births;

	births_init(&births, tid);

	int result = open_on_each_cpu(counters, tid, true, error);
	u64 since = clock_now();

	births_finish(&births, min_u64(PATIENCE_EACH >> attempt, counters->patience), &children);
	counters->patience -= min_u64(clock_now() - since, counters->patience);
	if (result || (children.count && attempt + 1 < ATTEMPTS)) {
		close_from(counters, first);
		array_deinit(&children);
		return result ?: 1;
	}
	if (children.count && !counters->setup.options->quiet)
		console_say(
			"thread %d starts tasks without a pause, and %zu of them may be sampled "
			"on only some CPUs; record with -a to be sure of all",
			tid, children.count);
	if (counters->all.count > first)
		array_push(&children, tid);
	array_for_each(child, &children)
		map_put(&counters->covered, *child, counters);
	array_deinit(&children);
	return 0;
}

static bool keeps_track(const struct counters *counters)
{
	const struct counters_setup *setup = &counters->setup;

	return !setup->target->from_exec && !setup->target->everything &&
	       !setup->options->no_inherit;
}

static int open_thread(struct counters *counters, int tid, struct error *error)
{
	int result = 1;

	if (!keeps_track(counters))
		return open_on_each_cpu(counters, tid, true, error);
	for (int attempt = 0; result > 0; attempt++)
		result = open_watched(counters, tid, attempt, error);
	return result;
}

/* The file names its events at the start, when there may be no task to try them on but ours. */
static int settle_events(struct counters *counters, struct error *error)
{
	const struct counters_setup *setup = &counters->setup;

	array_for_each(opening, &counters->openings) {
		if (!opening->event || event_is_traced(opening->event))
			continue;
		array_for_each(cpu, &setup->target->cpus) {
			if (opening->settled || !opening_belongs_on(opening, setup, *cpu))
				continue;

			auto_close int fd = opening_open(opening, setup, 0, *cpu, -1, error);

			if (fd < 0)
				return -1;
		}
	}
	return 0;
}

static void note_switched(struct counters *counters, bool enable)
{
	if (counters->unwinder->follows_switches)
		counters->unwinder->ops->follow_switches(counters->unwinder, enable);
	counters->sees_waits = enable;
	counters->switched_at = clock_read(counters->setup.options->clock);
}

int counters_init(struct counters *counters, const struct counters_setup *setup,
		  struct error *error)
{
	const struct target *target = setup->target;

	*counters = (struct counters){ .setup = *setup,
				       .unwinder = setup->unwinder,
				       .follower = { .ring = RING_SIDE_BAND, .side_band = true },
				       .patience = PATIENCE_IN_ALL };
	if (openings_init(&counters->openings, setup, error))
		return -1;
	array_for_each(tid, &target->threads) {
		if (open_thread(counters, *tid, error))
			return -1;
	}
	array_for_each(tid, &target->siblings) {
		if (open_on_each_cpu(counters, *tid, false, error))
			return -1;
	}
	if (setup->options->name_pattern)
		return settle_events(counters, error);
	if (!counters->events.count)
		return error_set(
			error, target->everything ?
				       "no event can count on those CPUs; change -C" :
				       "the process has already exited; give one that is running");
	if (setup->sample_from_exec) {
		unwinder_set_sampling(setup->unwinder, true);
		note_switched(counters, true);
	}
	return 0;
}

static int check_access(int task, int tid, struct error *error)
{
	if (!privilege_is_lent() ||
	    (task >= 0 && privilege_may_inspect(task) && !faccessat(task, "stat", F_OK, 0)))
		return 0;
	error_format(error, procfs_task_status(tid).state ? EACCES : ESRCH, "cannot trace task %d",
		     tid);
	return error_remedy(error, "run with sudo");
}

/* Access is checked again afterwards, since a task can change hands and an id can be reused. */
int counters_add_thread(struct counters *counters, int pid, int tid, struct error *error)
{
	auto_free char *path = mem_printf("/proc/%d", tid);
	auto_close int task = open(path, O_PATH | O_CLOEXEC);
	size_t first = counters->all.count;
	int result = check_access(task, tid, error);

	if (!result) {
		if (counters->unwinder->ops->add_process)
			counters->unwinder->ops->add_process(counters->unwinder, pid);
		counters->patience = max_u64(counters->patience, PATIENCE_EACH);
		privilege_use(counters->unwinder->writes_samples);
		result = open_thread(counters, tid, error);
		privilege_use(false);
	}
	if (result || check_access(task, tid, error)) {
		close_from(counters, first);
		map_remove(&counters->covered, tid);
		return error->code == ESRCH ? 0 : -1;
	}
	for (size_t i = first; i < counters->all.count; i++) {
		if (counters->all.items[i].opening->enabled)
			ioctl(counters->all.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	return 0;
}

void counters_follow(struct counters *counters, const struct record *record)
{
	if (!keeps_track(counters) || !map_get(&counters->followers, record->who.id))
		return;
	if (record->type == PERF_RECORD_FORK)
		map_put(&counters->covered, record->lineage.tid, counters);
	else if (record->type == PERF_RECORD_EXIT)
		map_remove(&counters->covered, record->lineage.tid);
	else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
		map_put(&counters->covered, record->who.tid, counters); /* now the main thread's */
}

/* `only` is one event, or NULL for all that does not carry the side band. */
static void switch_counters(struct counters *counters, const struct event *only, bool enable)
{
	if (enable)
		counters->enabled_at = clock_read(counters->setup.options->clock);
	array_for_each(opening, &counters->openings) {
		if (!only || opening->event == only)
			opening->enabled = enable;
	}
	array_for_each(counter, &counters->all) {
		if (only ? counter->opening->event == only : !counter->opening->side_band)
			ioctl(counter->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
	}
}

void counters_enable(struct counters *counters, bool enable)
{
	/* The unwinder is on for longer than the events, so that no hit is without its stack. */
	if (enable)
		unwinder_set_sampling(counters->unwinder, true);
	switch_counters(counters, NULL, enable);
	if (!enable)
		unwinder_set_sampling(counters->unwinder, false);
	note_switched(counters, enable);
}

void counters_enable_event(struct counters *counters, const struct event *event, bool enable)
{
	if (event->marks_waits)
		note_switched(counters, enable);
	if (enable)
		unwinder_set_sampling(counters->unwinder, true);
	if (event->entry)
		switch_counters(counters, event->entry, enable);
	switch_counters(counters, event, enable);
}

static bool has_ended(const struct counter *counter)
{
	struct pollfd state = { .fd = counter->fd };

	return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

bool counters_have_ended(struct counters *counters)
{
	if (counters->setup.options->name_pattern)
		return false;
	for (; counters->ended < counters->all.count; counters->ended++) {
		const struct counter *counter = &counters->all.items[counters->ended];

		if (counter->opening->event && !has_ended(counter))
			return false;
	}
	return true;
}

void counters_reap(struct counters *counters)
{
	size_t kept = 0;

	array_for_each(counter, &counters->all) {
		if (counter->ended) {
			map_remove(&counters->events, counter->id);
			map_remove(&counters->followers, counter->id);
			close(counter->fd);
			continue;
		}
		counter->ended = has_ended(counter);
		counters->all.items[kept++] = *counter;
	}
	counters->all.count = kept;
}

void counters_deinit(struct counters *counters)
{
	close_from(counters, 0);
	array_deinit(&counters->all);
	openings_deinit(&counters->openings);
	map_deinit(&counters->events, NULL);
	map_deinit(&counters->followers, NULL);
	map_deinit(&counters->covered, NULL);
}
