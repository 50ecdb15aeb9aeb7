// SPDX-License-Identifier: BSD-2-Clause
#include "record/stream/pipeline.h"

#include "format/console/console.h"
#include "record/tasks/adopt.h"
#include "record/tasks/kernel_image.h"

static struct stage *first_stage(const struct pipeline *pipeline)
{
	return pipeline->intake.first;
}

static void adopt_target(struct processes *processes, struct target *target)
{
	if (target->everything)
		procfs_list(&target->processes, "/proc");
	array_for_each(pid, &target->processes) {
		(target->from_exec ? adopt_unstarted : adopt_running)(processes, *pid);

		/* The program's table is likely the largest, and is sure to be needed. */
		const struct mapping *text =
			&live_of(map_get(&processes->tasks.by_pid, *pid))->main_text;

		if (text->object && !target->everything)
			binary_request(binary_of(text));
	}
}

void pipeline_init(struct pipeline *pipeline, const struct pipeline_setup *setup)
{
	const struct record_options *options = setup->options;
	struct unwinder *unwinder = setup->counters->unwinder;
	struct stage *next = setup->sink;

	pipeline->options = options;
	pipeline->counters = setup->counters;
	pipeline->timing_waits = setup->counters->sees_waits;
	if (options->off_cpu) {
		waits_init(&pipeline->waits, options, next);
		pipeline->waits.splice = &pipeline->splice;
		pipeline->waits.implies_leaving = unwinder->follows_switches;
		next = &pipeline->waits.stage;
	}
	splice_init(&pipeline->splice, setup->binaries->cache, options->clock, next);
	stacks_init(&pipeline->stacks, unwinder, &pipeline->processes, &pipeline->splice.stage);
	runtimes_init(&pipeline->runtimes, unwinder, &pipeline->processes, &pipeline->splice.names,
		      &pipeline->stacks.stage);
	pipeline->runtimes.quiet = options->quiet;
	pipeline->runtimes.unwanted = options->no_script_frames;
	processes_init(&pipeline->processes, setup->binaries, options->clock,
		       &pipeline->runtimes.stage);
	losses_init(&pipeline->losses, unwinder, &setup->target->cpus, &pipeline->processes.stage);
	intake_init(&pipeline->intake, setup->rings, setup->counters, &options->events,
		    &pipeline->losses.stage);
	kernel_image_announce(&pipeline->stacks.stage);
	pipeline_signal(pipeline, RECORD_FLUSH);
	adopt_target(&pipeline->processes, setup->target);
}

void pipeline_deinit(struct pipeline *pipeline)
{
	intake_deinit(&pipeline->intake);
	losses_deinit(&pipeline->losses);
	runtimes_deinit(&pipeline->runtimes);
	processes_deinit(&pipeline->processes);
	stacks_deinit(&pipeline->stacks);
	splice_deinit(&pipeline->splice);
	waits_deinit(&pipeline->waits);
}

void pipeline_signal(struct pipeline *pipeline, enum record_mark mark)
{
	stage_mark(first_stage(pipeline), mark, 0);
}

/*
 * Begins a wait for each thread that was already off its CPU. Their stacks are taken one at a time,
 * so that any number fits in the pool, and the rings' records must come after them all.
 */
static void take_sleepers(struct pipeline *pipeline)
{
	struct unwinder *unwinder = pipeline->counters->unwinder;

	while (pipeline->sleepers_at && !stacks_are_waiting(&pipeline->stacks)) {
		struct record record = {
			.type = PERF_RECORD_SAMPLE,
			.misc = PERF_RECORD_MISC_USER,
			.who = { .time = pipeline->sleepers_at,
				 .id = pipeline->waits.ids.switches },
			.sample.period = 1,
		};

		if (!unwinder->ops->next_sleeper(unwinder, &record)) {
			pipeline->sleepers_at = 0;
			break;
		}
		stage_take(first_stage(pipeline), &record);
		record.type = PERF_RECORD_SWITCH;
		record.misc = PERF_RECORD_MISC_SWITCH_OUT;
		stage_take(first_stage(pipeline), &record);
	}
}

static void run_batch(struct pipeline *pipeline, bool with_rings)
{
	worker_collect(&pipeline->processes.binaries->compiler);
	pipeline_signal(pipeline, RECORD_BATCH_BEGIN);
	take_sleepers(pipeline);
	if (with_rings && !pipeline->sleepers_at)
		intake_run(&pipeline->intake);
	pipeline_signal(pipeline, RECORD_BATCH_END);
}

void pipeline_drain(struct pipeline *pipeline)
{
	run_batch(pipeline, false);
}

static void find_sleepers(struct pipeline *pipeline)
{
	struct unwinder *unwinder = pipeline->counters->unwinder;

	if (unwinder->ops->find_sleepers && unwinder->ops->find_sleepers(unwinder))
		pipeline->sleepers_at = pipeline->counters->switched_at;
	else if (!pipeline->options->quiet)
		console_say(
			"a thread that is waiting now will be seen only once it has run; finding it "
			"takes the kernel walker on Linux 5.18");
}

/* A wait ends with a pause, and one that is under way when sampling resumes begins then. */
static void follow_pauses(struct pipeline *pipeline)
{
	if (!pipeline->options->off_cpu || pipeline->sleepers_at ||
	    pipeline->timing_waits == pipeline->counters->sees_waits)
		return;
	pipeline->timing_waits = pipeline->counters->sees_waits;
	if (!pipeline->timing_waits) {
		pipeline_mark(pipeline, RECORD_PAUSE);
		return;
	}

	/* The mappings of the threads that it finds must be known. */
	run_batch(pipeline, true);
	find_sleepers(pipeline);
}

void pipeline_run(struct pipeline *pipeline)
{
	follow_pauses(pipeline);
	run_batch(pipeline, true);
}

static void mark_at(struct pipeline *pipeline, enum record_mark mark, u64 time)
{
	run_batch(pipeline, true);
	stage_mark(first_stage(pipeline), mark, max_u64(time, pipeline->intake.merge.horizon));
}

void pipeline_mark(struct pipeline *pipeline, enum record_mark mark)
{
	mark_at(pipeline, mark, clock_read(pipeline->options->clock));
}

void pipeline_end(struct pipeline *pipeline)
{
	u64 now = clock_read(pipeline->options->clock);

	run_batch(pipeline, true);
	rings_flush_losses(pipeline->intake.rings);
	mark_at(pipeline, RECORD_END, now);
}
