/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The full path: a struct walk_report with its frames, through the kernel's ring. */
#pragma once

#include "bpf/capture.h"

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
