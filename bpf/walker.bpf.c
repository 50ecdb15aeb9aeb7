// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs: one for each kind of event, the replay, and hooks that keep state fresh. */
#define WALK_IMPLEMENTATION
#if defined(TARGET_x86_64)
#include "bpf/kernel/x86_64.h"
#elif defined(TARGET_aarch64)
#include "bpf/kernel/arm64.h"
#else
#error "perfwalk does not support this architecture"
#endif

#include "bpf/capture.h"
#include "bpf/commands.h"
#include "bpf/express.h"
#include "bpf/sleepers.h"
#include "bpf/waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* Off until the recorder is ready. A disabled event would not report mappings meanwhile. */
bool sampling = false;

/* Returns whether the report found room in the ring. `report` begins with its own size field. */
WALK_INLINE bool output_at_most(void *ctx, const void *report, u64 size, u64 room, bool is_sample)
{
	size -= sizeof(u32);
	if (!__builtin_constant_p(size)) {
		OPAQUE(size);
		if (size > room - sizeof(u32))
			return false;
	}
	if (!bpf_perf_event_output(ctx, &rings, BPF_F_CURRENT_CPU, (void *)report + sizeof(u32),
				   size))
		return true;

	struct cpu_losses *lost = array_at(&losses, bpf_get_smp_processor_id());

	if (lost)
		__sync_fetch_and_add(is_sample ? &lost->samples : &lost->walks, 1);
	return false;
}

/* For a report of a fixed size, or one that has room for a whole record behind it. */
WALK_INLINE bool output(void *ctx, const void *report, u64 size, bool is_sample)
{
	return output_at_most(ctx, report, size, 0xffff + sizeof(u32), is_sample);
}

/* Returns false if the sample must be lost with them. */
WALK_INLINE bool output_scripts(void *ctx, walk_ref ref, struct scratch *scratch, bool is_sample)
{
	struct script_area *area = area_of(ref);

	if (!area)
		return true;

	u64 notes = area->note_size, words = area->word_count;

	OPAQUE(notes);
	OPAQUE(words);
	area->notes_report = (struct script_report){ 0, area->setup.kind, REPORT_NOTES };
	area->words_report = (struct script_report){ 0, area->setup.kind, REPORT_WORDS };
	if (notes && notes <= SCRIPT_NOTES_MAX &&
	    !output(ctx, &area->notes_report, sizeof(struct script_report) + notes, is_sample)) {
		area->epoch++;
		return false;
	}
	if (!words || words > SCRIPT_WORDS_MAX)
		return true;
	scratch->report.has_words = true;
	return output(ctx, &area->words_report, sizeof(struct script_report) + words * sizeof(u64),
		      is_sample);
}

/* Puts the positions behind the frames. Returns the words that they take. */
WALK_STAGE u32 append_positions(walk_ref ref);
WALK_STAGE u32 append_positions(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	u64 at = scratch->report.kernel_depth + scratch->walk.depth;
	u64 words = (scratch->walk.depth + 1) / 2;

	OPAQUE(at);
	OPAQUE(words);
	if (at > KERNEL_MAX_FRAMES + WALK_MAX_FRAMES || words > WALK_MAX_FRAMES / 2)
		return 0;
	bpf_probe_read_kernel(scratch->frames + at, words * sizeof(u64), scratch->positions);
	return words;
}

/* Returns the scratch space with an empty report, or NULL after reporting that it is busy. */
WALK_INLINE struct scratch *report_begin(void *ctx, walk_ref ref, u64 event, u64 period)
{
	/* Not on the stack, of which the walk needs all. */
	static const struct walk_report busy = { .event = REPORT_TRACED, .end = WALK_BUSY };
	struct scratch *scratch = scratch_of(ref);

	/* The kernel never nests sampling programs, but a uprobe's can be preempted. */
	if (!scratch || (event == REPORT_TRACED && !claim(&scratch->claims))) {
		output(ctx, &busy, sizeof(busy), false);
		return NULL;
	}
	__builtin_memset(&scratch->report, 0, sizeof(scratch->report));
	scratch->report.event = event;
	scratch->report.period = period;
	scratch->has_runtime = scratch->position_mask = 0;
	scratch->walk.depth = 0;
	return scratch;
}

/* `interrupted` is NULL but for a sampling event. `start` is as capture_registers() returns it. */
WALK_INLINE void report_end(void *ctx, walk_ref ref, struct scratch *scratch,
			    const struct arch_context_regs *interrupted, int start)
{
	struct walk_report *report = &scratch->report;

	report->end = start == WALK_MORE ? capture_at(ref, scratch, interrupted) : start;

	bool is_sample = report->event != REPORT_TRACED;
	bool sent = !scratch->has_runtime || output_scripts(ctx, ref, scratch, is_sample);
	u64 depth = report->kernel_depth + scratch->walk.depth, nothing = 0;

	if (sent && report->has_words)
		depth += append_positions(ref);
	OPAQUE(depth);
	depth &= ARRAY_SIZE(scratch->frames) - 1;
	if (!sent || !output(ctx, report, sizeof(*report) + depth * sizeof(u64), is_sample)) {
		if (report->parked)
			park_release(ref, scratch, report->parked);
	} else if (report->end == WALK_PARKED || report->end == WALK_POOL_FULL) {
		bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
	}
	if (report->event == REPORT_TRACED)
		unclaim(&scratch->claims);
}

WALK_INLINE walk_ref scratch_number(enum walk_context context)
{
	return bpf_get_smp_processor_id() + (context ? context * settings.cpu_count : 0);
}

/* For the programs that the recorder runs itself, one at a time. */
WALK_INLINE walk_ref recorder_scratch_number(void)
{
	return settings.cpu_count * settings.contexts;
}

/* An inherited event counts as the one that the recorder opened. */
WALK_INLINE u64 event_id(const struct bpf_perf_event_data_kern *data)
{
	const struct perf_event *event = BPF_CORE_READ(data, event);

	event = BPF_CORE_READ(event, parent) ?: event;
	return BPF_CORE_READ(event, id);
}

/* Returning 0 keeps the kernel from writing a sample of its own. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	if (!sampling)
		return 0;

	walk_ref ref = scratch_number(CONTEXT_SAMPLED);
	u64 event = settings.several_events ? event_id((void *)ctx) : 0;
	struct scratch *scratch = scratch_of(ref);

	if (!scratch)
		return 0;

	bool in_user = arch_in_user(&ctx->regs);
	bool has_regs = in_user && settings.user_frames && !settings.precise_events;
	int start = WALK_MORE;
	u64 kernel_depth = 0;

	if (__builtin_expect(!has_regs, false)) {
		start = capture_registers(scratch, &ctx->regs);
		if (!in_user && settings.kernel_frames)
			kernel_depth = frames_stored(bpf_get_stack(
				ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));
	}
	if (__builtin_expect(settings.express && start == WALK_MORE &&
				     express_sample(ctx, ref, scratch, event, kernel_depth),
			     true))
		return 0;
	report_begin(ctx, ref, event, ctx->sample_period);
	scratch->report.kernel_depth = kernel_depth;
	if (has_regs)
		arch_copy_regs(&scratch->regs, &ctx->regs);
	report_end(ctx, ref, scratch, &ctx->regs, start);
	return 0;
}

/* The context switches of --off-cpu. */
SEC("perf_event")
int on_switch(struct bpf_perf_event_data *ctx)
{
	walk_ref ref = scratch_number(CONTEXT_SAMPLED);
	struct scratch *scratch = report_begin(ctx, ref, REPORT_SWITCH, 0);

	if (!scratch)
		return 0;
	read_wait_state(current_task(), &scratch->report.wait);
	if (settings.kernel_frames && frames_allowed(bpf_get_current_pid_tgid()))
		scratch->report.kernel_depth = frames_stored(
			bpf_get_stack(ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));
	else if (settings.express && express_switch(ref, scratch))
		return 0;
	report_end(ctx, ref, scratch, NULL, capture_registers(scratch, NULL));
	return 0;
}

/* The frames of this program and of the tracepoint's plumbing. */
#define TRACING_FRAMES 3

/* Returns false if the waker may not be told. */
WALK_INLINE bool report_waker(u64 *ctx, walk_ref ref, struct scratch *scratch, u32 tid)
{
	enum waker_kind by = in_interrupt(current_task(), ctx) ? WAKER_INTERRUPT :
			     tracking_has_current()  ? WAKER_RECORDED :
						       WAKER_STRANGER;
	u64 depth = 0;

	if (by != WAKER_RECORDED && !settings.sees_strangers)
		return false;
	report_begin(ctx, ref, REPORT_WAKER, 0);
	scratch->report.woken.tid = tid;
	scratch->report.woken.by = by;
	if (settings.kernel_frames || by != WAKER_RECORDED)
		depth = frames_stored(bpf_get_stack(
			ctx, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), TRACING_FRAMES));
	scratch->report.kernel_depth = depth;
	if (by == WAKER_RECORDED) {
		report_end(ctx, ref, scratch, NULL, capture_registers(scratch, NULL));
		return true;
	}
	OPAQUE(depth);
	depth &= KERNEL_MAX_FRAMES;
	scratch->report.end = WALK_KERNEL_THREAD;
	bpf_get_current_comm(&scratch->frames[depth], WAKER_NAME_SIZE);
	output(ctx, &scratch->report,
	       sizeof(scratch->report) + depth * sizeof(u64) + WAKER_NAME_SIZE, true);
	return true;
}

WALK_INLINE void report_late_frames(u64 *ctx, struct scratch *scratch, struct task_struct *task)
{
	u64 depth = frames_stored(
		bpf_get_task_stack(task, scratch->frames, KERNEL_MAX_FRAMES * sizeof(u64), 0));

	scratch->report.kernel_depth = depth;
	OPAQUE(depth);
	output(ctx, &scratch->report,
	       sizeof(scratch->report) + (depth & KERNEL_MAX_FRAMES) * sizeof(u64), true);
}

/* Runs in the waker, for every task on the machine. It borrows the tracepoints' scratch space. */
WALK_INLINE int on_any_waking(u64 *ctx, bool with_waker)
{
	struct task_struct *task = (void *)ctx[0];
	u32 tid = sampling ? woken_tid(task) : 0;

	if (!tid)
		return 0;

	struct walk_report wake = { .event = REPORT_WAKE,
				    .woken.tid = tid,
				    .end = WALK_KERNEL_THREAD };
	bool owed = settings.kernel_frames && frames_owed(task->pid) && !is_on_cpu(task);
	walk_ref ref = scratch_number(CONTEXT_TRACED);
	struct scratch *scratch = scratch_of(ref);
	bool told = false;

	if ((owed || with_waker) && scratch && claim(&scratch->claims)) {
		if (owed) {
			scratch->report = wake;
			report_late_frames(ctx, scratch, task);
		}
		told = (with_waker && report_waker(ctx, ref, scratch, tid)) || owed;
		unclaim(&scratch->claims);
	}
	if (!told && !(settings.express && express_wake(ref, tid)))
		output(ctx, &wake, sizeof(wake), true);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(u64 *ctx)
{
	return on_any_waking(ctx, false);
}

SEC("tp_btf/sched_waking")
int on_waker(u64 *ctx)
{
	return on_any_waking(ctx, true);
}

/*
 * The kernel writes the sample itself, with its payload and kernel frames, just behind our report.
 * Returning 0 here would hide the hit from every perf session on the machine.
 */
WALK_INLINE int on_traced(void *ctx)
{
	if (sampling && tracking_has_current()) {
		walk_ref ref = scratch_number(CONTEXT_TRACED);
		struct scratch *scratch = report_begin(ctx, ref, REPORT_TRACED, 0);

		if (scratch)
			report_end(ctx, ref, scratch, NULL, capture_registers(scratch, NULL));
	}
	return 1;
}

SEC("tracepoint")
int on_tracepoint(void *ctx)
{
	return on_traced(ctx);
}

SEC("uprobe")
int on_uprobe(void *ctx)
{
	return on_traced(ctx);
}

SEC("raw_tp/vm_unmapped_area")
int on_free_search(void *ctx __attribute__((unused)))
{
	process_observe();
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *ctx)
{
	tracking_fork((const struct task_struct *)ctx->args[1]);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *ctx)
{
	struct command_report *report = tracking_has_current() ? array_at(&commands, 0) : NULL;
	u64 size = report ? command_read(report) : 0;

	if (size)
		output_at_most(ctx, report, size, sizeof(*report), false);
	return 0;
}

SEC("iter.s/task")
int find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct scratch *scratch = scratch_of(recorder_scratch_number());
	struct sleeper found = {};

	if (task && scratch && sleeper_park(task, &found, scratch->frames)) {
		u64 depth = found.kernel_depth;

		OPAQUE(depth);
		bpf_seq_write(ctx->meta->seq, &found, sizeof(found));
		bpf_seq_write(ctx->meta->seq, scratch->frames,
			      (depth & KERNEL_MAX_FRAMES) * sizeof(u64));
	}
	return 0;
}

/* The rest are attached to nothing. The recorder runs them with BPF_PROG_RUN. */

SEC("raw_tp")
int replay(const struct replay_request *request)
{
	walk_ref ref = recorder_scratch_number();
	struct scratch *scratch = scratch_of(ref);
	struct replay_result *result = array_at(&replayed, 0);
	const struct parked_page *page = pool_page(request->parked);

	if (!scratch || !result || !page)
		return -1;
	scratch->parked = request->parked;
	scratch->view = (struct view_ref){ request->view_id, request->view_location,
					   request->view_count, request->view_runtimes };
	scratch->regs = page->regs;
	bridges_unpark(scratch, page);

	int end = unwind(ref);

	if (end != WALK_WANTS_TABLE || request->final) {
		end = walk_settle(&scratch->walk, end);
		park_release(ref, scratch, scratch->parked);
	}

	u64 depth = scratch->walk.depth;

	OPAQUE(depth);
	if (depth > WALK_MAX_FRAMES)
		return -1;
	result->wanted = scratch->walk.wanted;
	result->guessed_at = scratch->report.guessed_at;
	result->end = end;
	result->depth = depth;
	bpf_probe_read_kernel(result->positions, depth * sizeof(u32), scratch->positions);
	return bpf_probe_read_kernel(result->frames, depth * sizeof(u64), scratch->frames);
}

SEC("raw_tp")
int learn_namespaces(void *ctx __attribute__((unused)))
{
	tracking_learn_namespace();
	known_learn_root();
	return 0;
}
