// SPDX-License-Identifier: BSD-2-Clause
#include "record/stream/openings.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "format/console/console.h"
#include "record/events/fallback.h"
#include "record/system/machine.h"
#include "record/system/privilege.h"

static void ask_for_samples(struct perf_event_attr *attr, const struct counters_setup *setup,
			    const struct event *event, int cpu)
{
	const struct record_options *options = setup->options;

	*attr = event_attr_on(event, cpu);
	attr->inherit = !options->no_inherit;
	if (opening_reports_period(event))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | (event_is_traced(event) ? PERF_SAMPLE_RAW : 0);
	attr->exclude_callchain_user = 1;
	attr->exclude_callchain_kernel =
		!options->kernel_frames || attr->exclude_kernel || event->is_entry;
	if (!event->is_entry)
		setup->unwinder->ops->shape_event(setup->unwinder, event, attr);
}

static struct perf_event_attr make_attr(const struct counters_setup *setup,
					const struct opening *opening, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.inherit = opening->side_band || !setup->options->no_inherit,
	};

	if (opening->event)
		ask_for_samples(&attr, setup, opening->event, cpu);
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = opening->side_band;
	attr.context_switch = opening->switches;
	attr.disabled = 1;
	attr.enable_on_exec =
		setup->target->from_exec && (opening->side_band || setup->sample_from_exec);
	attr.inherit &= !setup->target->everything;
	rings_prepare_attr(&attr, setup->options->clock);
	return attr;
}

/* The highest kernel.perf_event_paranoid at which a plain user may open it. */
static int paranoia_allowed(const struct counters_setup *setup, const struct event *event)
{
	if (event && event_is_traced(event))
		return -1;
	if (setup->target->everything)
		return 0;
	return event && !event->attr.exclude_kernel ? 1 : 2;
}

static int explain(const struct counters_setup *setup, const struct opening *opening, int cause,
		   struct error *error)
{
	const struct target *target = setup->target;
	struct rlimit files = {};

	error_format(error, cause, "cannot open the event %s",
		     opening->event ? opening->event->name : "that follows mappings");
	if (cause == EMFILE && !getrlimit(RLIMIT_NOFILE, &files))
		return error_remedy(error,
				    "each thread takes a file for each event on each of %zu CPUs; "
				    "raise `ulimit -n` above %llu",
				    target->cpus.count, (u64)files.rlim_cur);
	if (cause == EACCES || cause == EPERM)
		return privilege_explain(paranoia_allowed(setup, opening->event), error);
	if (opening->event && opening->event->attr.precise_ip)
		return error_remedy(error, "ask for less precision, or for :P");
	return error_remedy(error, "`perf list` shows the events that this machine supports");
}

static bool fall_back(struct opening *opening, const struct counters_setup *setup, int cause)
{
	const struct warnings silence = {};

	return opening->event &&
	       (fallback_relax(opening->event, cause) ||
		(!opening->settled &&
		 fallback_replace(opening->event, cause,
				  setup->options->quiet ? &silence : &console_warnings)));
}

int opening_open(struct opening *opening, const struct counters_setup *setup, int tid, int cpu,
		 int group, struct error *error)
{
	int fd, cause;

	do {
		struct perf_event_attr attr = make_attr(setup, opening, cpu);

		fd = perf_event_open(&attr, opening->cgroup ?: tid, cpu, group,
				     opening->cgroup ? PERF_FLAG_PID_CGROUP : 0);
		cause = errno;
	} while (fd < 0 && fall_back(opening, setup, cause));
	if (fd < 0)
		return explain(setup, opening, cause, error);
	opening->settled = true;
	return fd;
}

/* Mappings and the entries of calls are followed on every CPU, whichever ones are sampled. */
bool opening_belongs_on(const struct opening *opening, const struct counters_setup *setup, int cpu)
{
	const int_list *asked = &setup->options->cpus;
	const struct event *event = opening->event;

	return opening->side_band || (event && event->is_entry) ||
	       ((!asked->count || target_lists(asked, cpu)) &&
		(!event || !event->cpus.count || target_lists(&event->cpus, cpu)));
}

/*
 * An event whose samples the unwinder writes has no use for its own ring, so the first can carry
 * the side-band records and save a descriptor for each thread and CPU. It must follow every task,
 * though, and always be scheduled.
 */
static bool can_carry_side_band(const struct counters_setup *setup, const struct event *event)
{
	const struct record_options *options = setup->options;

	return setup->unwinder->writes_samples && !event_is_traced(event) && !event->joins_group &&
	       !event->group && !event->marks_waits && !event->cpus.count && !event->cgroup &&
	       !event->attr.pinned && !options->no_inherit && !options->cpus.count &&
	       !options->windows.count && !options->control;
}

static int open_cgroup(struct opening *opening, const struct event *event, struct error *error)
{
	if (!event || !event->cgroup)
		return 0;

	auto_close int fd = open(event->cgroup, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || (opening->cgroup = fcntl(fd, F_DUPFD_CLOEXEC, 1)) < 0)
		return error_system(error, errno, "cannot open the cgroup %s", event->cgroup);
	return 0;
}

int openings_init(opening_list *openings, const struct counters_setup *setup, struct error *error)
{
	const struct record_options *options = setup->options;
	bool carried = false;

	array_for_each(event, &options->events) {
		bool carries = !carried && can_carry_side_band(setup, event);

		carried |= carries;
		if (!event->derived && !(event->marks_waits && setup->unwinder->follows_switches))
			array_push(openings, (struct opening){ .event = event,
							       .ring = carries ? RING_SIDE_BAND :
										 RING_SAMPLES,
							       .side_band = carries,
							       .switches = event->marks_waits });
	}
	array_for_each(event, &options->events) {
		if (event->entry)
			array_push(openings,
				   (struct opening){ .event = event->entry, .ring = RING_SAMPLES });
	}
	if (!carried)
		array_push(openings, (struct opening){ .ring = RING_SIDE_BAND, .side_band = true });
	if (options->switch_events && !options->off_cpu)
		array_push(openings, (struct opening){ .ring = RING_SAMPLES, .switches = true });
	array_for_each(opening, openings) {
		if (!opening->side_band &&
		    open_cgroup(opening, opening->event ?: options->events.items, error))
			return -1;
	}
	return 0;
}

void openings_deinit(opening_list *openings)
{
	array_for_each(opening, openings) {
		if (opening->cgroup > 0)
			close(opening->cgroup);
	}
	array_deinit(openings);
}
