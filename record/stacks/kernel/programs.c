// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "bpf/shared/known.h"
#include "format/base/clock.h"
#include "record/stacks/kernel/support.h"
#include "record/system/machine.h"
#include "record/system/privilege.h"
#include "walker.skel.h"

/* The rate of an event with a fixed period is anyone's guess. */
#define GUESSED_RATE 30000

/* A thread's switches get kernel frames at least this often. */
#define FRAMES_INTERVAL_MAX (100 * MICROSECOND)

static void choose_settings(struct walker_settings *settings, const struct record_options *options,
			    const struct target *target)
{
	u32 sampled = 0;
	u64 rate = 0;

	settings->contexts = CONTEXT_SAMPLED + 1;
	array_for_each(event, &options->events) {
		if (event->derived)
			continue;
		if (event_is_traced(event) || event->marks_waits)
			settings->contexts = CONTEXT_COUNT;
		else
			sampled++;
		settings->precise_events |= event->attr.precise_ip != 0;
		rate += event->attr.freq ? event->attr.sample_freq : GUESSED_RATE;
	}
	settings->several_events = sampled > 1;
	settings->cpu_count = libbpf_num_possible_cpus();
	settings->pool_pages = pool_first_pages(rate * target->cpus.count);
	settings->kernel_frames = options->kernel_frames;
	settings->user_frames = options->user_frames;
	settings->script_frames = !options->no_script_frames;
	settings->express = (sampled || options->off_cpu) && options->user_frames &&
			    !settings->precise_events && options->clock == CLOCK_MONOTONIC &&
			    machine_arch()->machine == EM_X86_64;
	settings->track_all = target->everything;
	settings->sees_strangers = !privilege_is_lent();
	if (options->user_frames)
		settings->frames_interval =
			min_u64(options->off_cpu_threshold, FRAMES_INTERVAL_MAX);
	support_probe(settings);
}

/*
 * The scheduler's tracepoint costs far less than an event and the kernel's SWITCH records. But its
 * program knows only which processes are recorded, and has the tracepoints' scratch space to
 * itself.
 */
static bool can_follow_switches(const struct walker_settings *settings,
				const struct record_options *options)
{
	array_for_each(event, &options->events) {
		if (event_is_traced(event) || event->cgroup)
			return false;
	}
	return settings->express && settings->has_task_regs && !privilege_is_lent() &&
	       !options->switch_events && !options->tids.count && !options->no_inherit &&
	       !options->cpus.count;
}

/* Verifying a program takes time, so only those that will run are loaded. */
static void choose_programs(struct programs *programs, const struct record_options *options)
{
	bool sampled = false, hardware = false, tracepoints = false, uprobes = false;
	struct walker_bpf *bpf = programs->bpf;

	array_for_each(event, &options->events) {
		sampled |= !event_is_traced(event) && !event->derived && !event->marks_waits;
		tracepoints |= event_is_traced(event) && !event->is_probe;
		uprobes |= event->is_probe;
		hardware |= !event_is_traced(event) && event->attr.type != PERF_TYPE_SOFTWARE;
	}
	bpf_program__set_autoload(bpf->progs.on_sample, sampled);
	bpf_program__set_autoload(bpf->progs.on_switch,
				  options->off_cpu && !programs->follows_switches);
	bpf_program__set_autoload(bpf->progs.on_any_switch, programs->follows_switches);
	bpf_program__set_autoload(bpf->progs.on_waking, options->off_cpu && !options->wakers);
	bpf_program__set_autoload(bpf->progs.on_waker, options->wakers);
	bpf_program__set_autoload(bpf->progs.on_tracepoint, tracepoints);
	bpf_program__set_autoload(bpf->progs.on_uprobe, uprobes);
	bpf_program__set_autoload(bpf->progs.on_interrupt_end, hardware);
	bpf_program__set_autoload(bpf->progs.on_fork, !programs->settings.track_all);
	bpf_program__set_autoload(bpf->progs.find_sleepers, programs->finds_sleepers);
}

u32 programs_lanes(const struct programs *programs)
{
	return programs->settings.express ? 1 + programs->follows_wakes : 0;
}

static int load(struct programs *programs, const struct record_options *options,
		struct error *error)
{
	const struct walker_settings *settings = &programs->settings;
	struct walker_bpf *bpf = programs->bpf = walker_bpf__open();

	if (!bpf)
		return support_explain(errno, error);
	bpf->rodata->settings = *settings;
	bpf_map__set_max_entries(bpf->maps.scratches, settings->cpu_count * settings->contexts + 1);
	bpf_map__set_max_entries(bpf->maps.script_areas, settings->cpu_count * settings->contexts);
	bpf_map__set_max_entries(bpf->maps.express_lanes,
				 programs_lanes(programs) * settings->cpu_count ?: 1);
	bpf_map__set_max_entries(bpf->maps.pool, settings->pool_pages);
	bpf_map__set_max_entries(bpf->maps.losses, settings->cpu_count);
	choose_programs(programs, options);

	/* Otherwise libbpf would make, clear and discard a whole bank just to show their shape. */
	auto_close int bank = arena_create_bank();

	if (bank < 0 || bpf_map__reuse_fd(bpf->maps.first_bank, bank) ||
	    bpf_map__set_inner_map_fd(bpf->maps.banks, bank))
		return support_explain(errno, error);
	return walker_bpf__load(bpf) ? support_explain(errno, error) : 0;
}

static size_t mapped_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *share(const struct bpf_map *map)
{
	void *memory = mmap(NULL, mapped_size(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void unshare_map(const void *memory, const struct bpf_map *map)
{
	if (memory)
		munmap((void *)memory, mapped_size(map));
}

void programs_track(struct programs *programs, u32 pid)
{
	__atomic_fetch_or(&programs->tracked->words[pid % TRACKED_PID_LIMIT / 64], BIT(pid % 64),
			  __ATOMIC_RELAXED);
}

static int start_tracking(struct programs *programs, const struct target *target,
			  struct error *error)
{
	struct walker_bpf *bpf = programs->bpf;

	bpf->bss->awaits_exec = target->from_exec;
	if (!(programs->tracked = share(bpf->maps.tracked)) ||
	    (!programs->settings.track_all &&
	     !(bpf->links.on_fork = bpf_program__attach(bpf->progs.on_fork))) ||
	    !(bpf->links.on_exec = bpf_program__attach(bpf->progs.on_exec)))
		return error_system(error, errno, "cannot follow new processes");
	array_for_each(pid, &target->processes)
		programs_track(programs, *pid);
	return 0;
}

static int follow_scheduler(struct programs *programs, bool wakers, struct error *error)
{
	struct walker_bpf *bpf = programs->bpf;
	struct bpf_link **wakes = wakers ? &bpf->links.on_waker : &bpf->links.on_waking;

	if (!(*wakes = bpf_program__attach(wakers ? bpf->progs.on_waker : bpf->progs.on_waking)) ||
	    (programs->follows_switches &&
	     !(bpf->links.on_any_switch = bpf_program__attach(bpf->progs.on_any_switch))))
		return error_system(error, errno, "cannot follow the scheduler");
	return 0;
}

static int ignore_ring(void *context __attribute__((unused)), void *data __attribute__((unused)),
		       size_t size __attribute__((unused)))
{
	return 0;
}

static int connect_maps(struct programs *programs, struct error *error)
{
	struct walker_bpf *bpf = programs->bpf;

	LIBBPF_OPTS(bpf_test_run_opts, run);
	if (bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.learn_namespaces), &run) ||
	    !(programs->processes = share(bpf->maps.processes)) ||
	    !(programs->express = share(bpf->maps.express_lanes)) ||
	    !(programs->losses = share(bpf->maps.losses)) ||
	    !(programs->replayed = share(bpf->maps.replayed)) ||
	    !(programs->doorbell =
		      ring_buffer__new(bpf_map__fd(bpf->maps.doorbell), ignore_ring, NULL, NULL)))
		return error_system(error, errno, "cannot map the BPF walker's memory");

	/* Without this hook, stacks in a swapped library are cut until its MMAP2 has been read. */
	bpf->links.on_free_search = bpf_program__attach(bpf->progs.on_free_search);

	/* Without this one, a hardware event's stack is parked inside its NMI. */
	if (bpf_program__autoload(bpf->progs.on_interrupt_end))
		bpf->links.on_interrupt_end = bpf_program__attach(bpf->progs.on_interrupt_end);
	programs->known = &bpf->bss->known_index;
	bpf->bss->parks_later = bpf->links.on_interrupt_end;
	return pool_init(&programs->pool, &bpf->bss->pool_state, bpf->maps.pool, bpf->maps.pool_banks, error) ?:
		       arena_init(&programs->arena, bpf_map__fd(bpf->maps.first_bank),
				  bpf_map__fd(bpf->maps.banks), error);
}

struct programs *programs_create(const struct record_options *options, const struct target *target,
				 struct error *error)
{
	support_capture_log();
	if (support_check(options->unwind == UNWIND_KERNEL, error))
		return NULL;

	struct programs *programs = mem_zalloc(sizeof(*programs));

	choose_settings(&programs->settings, options, target);
	programs->follows_wakes = options->off_cpu;
	programs->follows_switches =
		options->off_cpu && can_follow_switches(&programs->settings, options);
	programs->finds_sleepers =
		options->off_cpu &&
		(!target->from_exec || options->windows.count || options->control) &&
		support_can_read_other_tasks();
	if (load(programs, options, error) || connect_maps(programs, error) ||
	    start_tracking(programs, target, error) ||
	    (options->off_cpu && follow_scheduler(programs, options->wakers, error))) {
		programs_destroy(programs);
		return NULL;
	}
	return programs;
}

static void *close_anchor(void *fd)
{
	close(*(int *)fd);
	return NULL;
}

/* Detaching a program waits for a grace period. Side by side, hundreds share the same few. */
static void close_anchors(struct map *anchors)
{
	ARRAY(pthread_t) threads = {};
	pthread_t thread;

	map_for_each(anchor, anchors) {
		if (pthread_create(&thread, NULL, close_anchor, anchor->value))
			close_anchor(anchor->value);
		else
			array_push(&threads, thread);
	}
	array_for_each(started, &threads)
		pthread_join(*started, NULL);
	array_deinit(&threads);
	map_deinit(anchors, free);
}

void programs_destroy(struct programs *programs)
{
	if (programs && programs->bpf) {
		close_anchors(&programs->anchors);
		arena_deinit(&programs->arena);
		pool_deinit(&programs->pool);
		ring_buffer__free(programs->doorbell);
		unshare_map(programs->processes, programs->bpf->maps.processes);
		unshare_map(programs->tracked, programs->bpf->maps.tracked);
		unshare_map(programs->express, programs->bpf->maps.express_lanes);
		unshare_map(programs->losses, programs->bpf->maps.losses);
		unshare_map(programs->replayed, programs->bpf->maps.replayed);
		walker_bpf__destroy(programs->bpf);
	}
	free(programs);
}

int programs_use_ring(struct programs *programs, int cpu, int fd, struct error *error)
{
	if (bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.rings), &cpu, &fd, BPF_ANY))
		return error_system(error, errno, "cannot connect the BPF walker to CPU %d", cpu);
	return 0;
}

/*
 * A program belongs to the tracepoint, not to the event that attached it. That event is one of our
 * own, never enabled: if it were inherited, a child's exit could detach the program. It is on a
 * recorded task, because even a disabled uprobe is planted in its task.
 */
static int anchor_program(struct programs *programs, const struct event *event, int tid)
{
	const struct walker_bpf *bpf = programs->bpf;
	struct perf_event_attr attr = {
		.type = PERF_TYPE_TRACEPOINT,
		.size = sizeof(attr),
		.config = event->attr.config,
		.disabled = 1,
	};

	if (map_get(&programs->anchors, attr.config))
		return 0;

	int fd = perf_event_open(&attr, tid == TARGET_EVERY_TASK ? 0 : tid, -1, -1, 0);

	if (fd < 0)
		return errno == ESRCH ? 0 : -1;
	map_put(&programs->anchors, attr.config, mem_dup(&fd, sizeof(fd)));
	return ioctl(
		fd, PERF_EVENT_IOC_SET_BPF,
		bpf_program__fd(event->is_probe ? bpf->progs.on_uprobe : bpf->progs.on_tracepoint));
}

int programs_attach(struct programs *programs, const struct event *event, int tid, int fd,
		    struct error *error)
{
	if (event_is_traced(event) ?
		    anchor_program(programs, event, tid) :
		    ioctl(fd, PERF_EVENT_IOC_SET_BPF,
			  bpf_program__fd(event->marks_waits ? programs->bpf->progs.on_switch :
							       programs->bpf->progs.on_sample))) {
		error_format(error, errno, "cannot attach the BPF walker to %s", event->name);
		return error_remedy(error, "try --unwind=user");
	}
	return 0;
}

int programs_publish_runtime(struct programs *programs, u32 pid, const struct runtime_setup *setup)
{
	int fd = bpf_map__fd(programs->bpf->maps.runtime_setups);

	return setup ? bpf_map_update_elem(fd, &pid, setup, BPF_ANY) :
		       bpf_map_delete_elem(fd, &pid);
}

void programs_use_inferred(struct programs *programs, u32 location)
{
	__atomic_store_n(&programs->bpf->bss->inferred_entries, location, __ATOMIC_RELEASE);
}

void programs_set_sampling(struct programs *programs, bool on)
{
	__atomic_store_n(&programs->bpf->bss->sampling, on, __ATOMIC_RELEASE);
}

void programs_follow_switches(struct programs *programs, bool on)
{
	__atomic_store_n(&programs->bpf->bss->follows_switches, on, __ATOMIC_RELEASE);
}

int programs_doorbell_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->bpf->maps.doorbell);
}

void programs_silence_doorbell(struct programs *programs)
{
	ring_buffer__consume(programs->doorbell);
}

int programs_open_sleepers(struct programs *programs)
{
	struct walker_bpf *bpf = programs->bpf;

	if (programs->finds_sleepers && !bpf->links.find_sleepers)
		bpf->links.find_sleepers = bpf_program__attach(bpf->progs.find_sleepers);
	return bpf->links.find_sleepers ? bpf_iter_create(bpf_link__fd(bpf->links.find_sleepers)) :
					  -1;
}

const struct replay_result *programs_replay(struct programs *programs,
					    struct replay_request *request)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = request, .ctx_size_in = sizeof(*request));

	if (bpf_prog_test_run_opts(bpf_program__fd(programs->bpf->progs.replay), &run) ||
	    run.retval)
		return NULL;
	return programs->replayed;
}
