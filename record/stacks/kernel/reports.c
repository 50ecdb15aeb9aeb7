// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/reports.h"

#include "format/base/clock.h"
#include "record/stacks/kernel/express.h"
#include "record/stacks/kernel/known.h"
#include "record/stacks/kernel/readout.h"
#include "record/stacks/kernel/replayer.h"

#define RING_SIZE (512 << 10)
#define BUSY_RING_SIZE (4 << 20)
#define BUSY_FREQUENCY 5000

/* After a chain was cut for an outdated view, more of the same is likely for this long. */
#define ALERT_FOR (2 * SECOND)

struct reports {
	struct unwinder unwinder;
	const struct record_options *options;
	struct binaries *binaries;
	struct table_store store;
	struct programs *programs;
	struct views views;
	struct known *known;
	struct replayer replayer;
	struct readout readout;
	struct map walks; /* tid -> the user_stack of its latest tracepoint hit */
	size_t waiting;	  /* parked stacks that are not settled */

	int sleepers_fd;		   /* during a search, or -1 */
	struct map unsampled;		   /* the tids of the target's siblings */
	struct walk_report sleeper_report; /* the capture of the latest sleeper */
	u64 sleeper_frames[KERNEL_MAX_FRAMES];
};

static struct reports *reports_of(struct unwinder *unwinder)
{
	return container_of(unwinder, struct reports, unwinder);
}

/* The kernel prepares a sample even though BPF drops it, so ask for the least. */
static void shape_event(struct unwinder *unwinder __attribute__((unused)),
			const struct event *event, struct perf_event_attr *attr)
{
	if (event_is_traced(event))
		return;
	if (!attr->precise_ip)
		attr->sample_type &= ~PERF_SAMPLE_CALLCHAIN;
	attr->exclude_callchain_user = attr->exclude_callchain_kernel = 0;
}

static int connect_ring(struct unwinder *unwinder, int cpu, int fd, struct error *error)
{
	return programs_use_ring(reports_of(unwinder)->programs, cpu, fd, error);
}

static int attach(struct unwinder *unwinder, const struct event *event, int tid, int fd,
		  struct error *error)
{
	return programs_attach(reports_of(unwinder)->programs, event, tid, fd, error);
}

static void add_process(struct unwinder *unwinder, u32 pid)
{
	programs_track(reports_of(unwinder)->programs, pid);
}

static void set_sampling(struct unwinder *unwinder, bool on)
{
	programs_set_sampling(reports_of(unwinder)->programs, on);
}

static void follow_switches(struct unwinder *unwinder, bool on)
{
	programs_follow_switches(reports_of(unwinder)->programs, on);
}

static bool read_sample(struct unwinder *unwinder, struct record *record, const struct event *event,
			const struct map *events)
{
	struct reports *reports = reports_of(unwinder);

	if (!event)
		return readout_read(&reports->readout, record, events);

	/* A tracepoint's sample, unless its walk turns out to have come just ahead of it. */
	record->sample.capture = (struct cursor){};
	record->sample.user.end =
		record->who.tid && reports->options->user_frames ? WALK_LOST : WALK_KERNEL_THREAD;
	return true;
}

/*
 * The backstop for changes that BPF cannot see, such as MAP_FIXED over code. A frame's address is
 * right if its callee's rule was, so the first one in replaced code is kept.
 */
static void cut_if_outdated(struct reports *reports, struct user_chain *chain, u32 view_id,
			    const struct code_map *code)
{
	if (!view_id || (s32)(view_id - code->replaced) >= 0)
		return;
	for (u32 i = 0; i < chain->depth; i++) {
		const struct mapping *mapping = space_find(&code->space, chain->frames[i]);

		if (!mapping || (s32)(view_id - (u32)mapping->tag) < 0) {
			chain->depth = i + 1;
			chain->end = WALK_STALE_MAPPING;
			reports->unwinder.alert_until = clock_now() + ALERT_FOR;
			return;
		}
	}
}

/*
 * A walk through known code has asked for no file, though this process may know one by another
 * path. Its frames are right, but have names only as far as its mappings are certain.
 */
static void follow_known_code(struct user_chain *chain, const struct stack_owner *owner)
{
	const struct mapping *mapping = NULL;

	for (u32 i = 0; i < chain->depth; i++) {
		if (mapping && chain->frames[i] - mapping->start < mapping->end - mapping->start)
			continue;
		mapping =
			owner->uncertain ? NULL : space_find(&owner->code->space, chain->frames[i]);
		if (!mapping) {
			chain->depth = i + 1;
			chain->end = WALK_STALE_MAPPING;
			return;
		}
		binary_request(binary_of(mapping));
	}
}

static void resume(struct unwinder *unwinder, struct user_stack *stack, bool final)
{
	struct reports *reports = reports_of(unwinder);

	reports->replayer.pid = stack->pid;
	reports->replayer.seen = stack->state;

	const struct replay_result *result =
		replayer_run(&reports->replayer, stack->handle, &stack->code, final);

	if (result->end == WALK_WANTS_TABLE)
		return;
	user_stack_settle(stack, &(struct user_chain){ result->frames,
						       result->depth,
						       result->end,
						       result->guessed_at,
						       true,
						       result->positions,
						       {} });
	known_add(reports->known, &stack->code, reports->binaries->tables_loaded);
	reports->waiting--;
}

static void keep_fingerprints(struct user_stack *stack, struct cursor capture)
{
	const struct walk_report *report = cursor_bytes(&capture, sizeof(*report));

	cursor_array(&capture, report->kernel_depth, sizeof(u64));

	size_t size = readout_frame_count(report, capture) * sizeof(u64);

	if (!size)
		return;
	stack->bytes = sizeof(struct fingerprints);
	stack->state = memcpy(mem_zalloc(stack->bytes), capture.at, min_u64(size, stack->bytes));
}

/* Returns the stack of a report that was parked, or NULL. */
static struct user_stack *follow_report(struct reports *reports, struct record *record,
					const struct stack_owner *owner)
{
	const struct walk_report *report = (const void *)record->sample.capture.at;

	cut_if_outdated(reports, &record->sample.user, report->view_id, owner->code);
	if (!report->view_id && !report->parked && walk_is_whole(report->end))
		follow_known_code(&record->sample.user, owner);
	if (report->stamp && !owner->uncertain)
		views_request(&reports->views, record->who.pid, report);
	if (!report->parked)
		return NULL;

	struct user_stack *stack = user_stack_create(owner);

	stack->pid = record->who.pid;
	stack->handle = report->parked;
	keep_fingerprints(stack, record->sample.capture);
	user_stack_keep_script(stack, &record->sample.user.script);
	reports->waiting++;
	resume(&reports->unwinder, stack, false);
	return stack;
}

static struct user_stack *complete(struct unwinder *unwinder, struct record *record,
				   const struct stack_owner *owner)
{
	struct reports *reports = reports_of(unwinder);
	struct sample *sample = &record->sample;
	struct user_stack *stack =
		cursor_left(&sample->capture) ? follow_report(reports, record, owner) : NULL;

	if (record->type == RECORD_WALK) {
		if (!stack) {
			stack = user_stack_create(&(struct stack_owner){ owner->code, false });
			user_stack_keep_script(stack, &sample->user.script);
			user_stack_settle(stack, &sample->user);
		}
		user_stack_put(map_put(&reports->walks, record->who.tid, user_stack_get(stack)));
	} else if (sample->raw && !sample->has_address &&
		   (stack = map_get(&reports->walks, record->who.tid))) {
		user_stack_get(stack);
	}
	return stack;
}

static void put_stack(void *stack)
{
	user_stack_put(stack);
}

static void follow(struct unwinder *unwinder, const struct record *record)
{
	struct reports *reports = reports_of(unwinder);
	struct programs *programs = reports->programs;

	switch (record->type) {
	case PERF_RECORD_EXIT:
		user_stack_put(map_remove(&reports->walks, record->lineage.tid));
		break;
	case PERF_RECORD_LOST:
	case RECORD_WALKS_LOST:
		/* The next tracepoint sample may have lost its walk, and must not get an older one.
		 */
		map_deinit(&reports->walks, put_stack);
		break;
	case RECORD_CODE_REPLACED:
		views_withdraw(&reports->views, record->who.pid);
		break;
	case RECORD_BATCH_BEGIN:
		programs_silence_doorbell(programs);
		break;
	case RECORD_BATCH_END:
		views_publish(&reports->views);
		if (reports->waiting)
			pool_keep_ahead(&programs->pool);
		break;
	case RECORD_TICK:
		arena_reclaim(&programs->arena);
		pool_reclaim(&programs->pool);
		break;
	}
}

static struct unwinder_losses losses(struct unwinder *unwinder, u32 cpu)
{
	const struct programs *programs = reports_of(unwinder)->programs;

	if (cpu >= programs->settings.cpu_count)
		return (struct unwinder_losses){};
	return (struct unwinder_losses){ programs->losses[cpu].samples,
					 programs->losses[cpu].walks };
}

static bool find_sleepers(struct unwinder *unwinder)
{
	struct reports *reports = reports_of(unwinder);

	reports->sleepers_fd = programs_open_sleepers(reports->programs);
	return reports->sleepers_fd >= 0;
}

static bool next_sleeper(struct unwinder *unwinder, struct record *record)
{
	struct reports *reports = reports_of(unwinder);
	struct sleeper found;

	while (read(reports->sleepers_fd, &found, sizeof(found)) == sizeof(found)) {
		ssize_t size = found.kernel_depth * sizeof(u64);
		bool wanted = (!size ||
			       read(reports->sleepers_fd, reports->sleeper_frames, size) == size) &&
			      found.usable && !map_get(&reports->unsampled, found.tid);

		/* Only a replay frees its pages. */
		if (!wanted || !reports->options->user_frames)
			replayer_run(&reports->replayer, found.parked, &code_map_unknown, true);
		if (!wanted)
			continue;
		record->who.pid = found.pid;
		record->who.tid = found.tid;
		record->sample.address = readout_wait_facts(&found.state);
		record->sample.kernel = reports->sleeper_frames;
		record->sample.kernel_depth = found.kernel_depth;
		if (!reports->options->user_frames) {
			record->misc = PERF_RECORD_MISC_KERNEL;
			record->sample.ip = reports->sleeper_frames[0];
			record->sample.user.end = WALK_KERNEL_THREAD;
			return true;
		}
		record->sample.sleeper.thread_pointer = found.thread_pointer;
		record->sample.sleeper.switches = found.switches;
		reports->sleeper_report = (struct walk_report){ .parked = found.parked };
		record->sample.capture =
			cursor_over(&reports->sleeper_report, sizeof(reports->sleeper_report));
		return true;
	}
	close(take_fd(&reports->sleepers_fd));
	return false;
}

static int publish_runtime(struct unwinder *unwinder, u32 pid, const struct runtime_setup *setup)
{
	return programs_publish_runtime(reports_of(unwinder)->programs, pid, setup);
}

static void empty_lane(struct unwinder *unwinder, u32 cpu, u32 nth, struct buffer *out)
{
	struct programs *programs = reports_of(unwinder)->programs;

	if (nth < programs_lanes(programs) && cpu < programs->settings.cpu_count)
		express_empty(&programs->express[nth * programs->settings.cpu_count + cpu], cpu,
			      out);
}

static void destroy(struct unwinder *unwinder)
{
	struct reports *reports = reports_of(unwinder);

	guard_close(&reports->sleepers_fd);
	map_deinit(&reports->unsampled, NULL);
	map_deinit(&reports->walks, put_stack);
	replayer_deinit(&reports->replayer);
	views_deinit(&reports->views);
	free(reports->known);
	readout_deinit(&reports->readout);
	reports->binaries->store = NULL;
	programs_destroy(reports->programs);
	free(reports);
}

static u32 store_table(struct table_store *store, const struct table_header *table,
		       struct error *error)
{
	return arena_store(&container_of(store, struct reports, store)->programs->arena, table,
			   table->size, error);
}

static void retire_table(struct table_store *store, u32 location, size_t size)
{
	struct reports *reports = container_of(store, struct reports, store);

	known_forget_table(reports->known, location);
	arena_retire(&reports->programs->arena, location, size);
}

static void choose_ring_size(struct reports *reports)
{
	array_for_each(event, &reports->options->events) {
		if (!event->attr.freq || event->attr.sample_freq > BUSY_FREQUENCY)
			reports->unwinder.ring_size = BUSY_RING_SIZE;
	}
}

struct unwinder *reports_create_unwinder(const struct unwinder_setup *setup, struct error *error)
{
	static const struct unwinder_ops ops = {
		shape_event,  connect_ring,    attach,	    add_process,
		set_sampling, follow_switches, read_sample, complete,
		resume,	      follow,	       losses,	    find_sleepers,
		next_sleeper, publish_runtime, empty_lane,  destroy,
	};
	struct programs *programs = programs_create(setup->options, setup->target, error);

	if (!programs)
		return NULL;

	struct reports *reports = mem_zalloc(sizeof(*reports));

	*reports = (struct reports){
		.unwinder = { .ops = &ops,
			      .kind = TALLY_UNWINDER_KERNEL,
			      .writes_samples = true,
			      .follows_switches = programs->follows_switches,
			      .ring_size = RING_SIZE,
			      .wake_fd = programs_doorbell_fd(programs) },
		.options = setup->options,
		.binaries = setup->binaries,
		.store = { store_table, retire_table },
		.programs = programs,
		.views = { .programs = programs,
			   .tasks = setup->tasks,
			   .binaries = setup->binaries },
		.known = known_create(programs),
		.sleepers_fd = -1,
	};
	readout_init(&reports->readout, &setup->options->events);
	choose_ring_size(reports);
	array_for_each(tid, &setup->target->siblings)
		map_put(&reports->unsampled, *tid, reports);
	if (replayer_init(&reports->replayer, programs, error)) {
		destroy(&reports->unwinder);
		return NULL;
	}
	setup->binaries->store = &reports->store;
	return &reports->unwinder;
}
