/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Express walks in a process that has a runtime: an editor that embeds Python, or a library's pool
 * of threads under it. A thread runs no script if its stack, from the leaf to the thread's own
 * root, never enters a runtime's file. Then it needs no runtime's walk.
 */
#pragma once

#include "bpf/native/lookup.h"
#include "bpf/native/process.h"
#include "bpf/shared/express.h"

/* After a walk in vain, a thread takes the full path for this many samples. */
#define NATIVE_PAUSE 15

/* libc puts a thread's TLS between its stack and its thread pointer. */
#define NATIVE_TLS_MAX (64 << 10)

WALK_INLINE bool has_runtime(const struct scratch *scratch)
{
	return __builtin_expect(settings.script_frames && scratch->view.runtimes, false);
}

WALK_INLINE u8 *native_pause(struct scratch *scratch, u64 tid)
{
	OPAQUE(tid);
	return &scratch->native_pauses[tid % ARRAY_SIZE(scratch->native_pauses)];
}

/* Returns whether to try. The walk counts as in vain until native_confirm() says otherwise. */
WALK_INLINE bool native_begin(struct scratch *scratch, const struct task_facts *facts)
{
	u8 *pause = native_pause(scratch, facts->tid);

	*pause = *pause ? *pause - 1 : NATIVE_PAUSE;
	return *pause == NATIVE_PAUSE;
}

/* A fiber's stack has a root too, but the script that started it is on another. */
WALK_INLINE bool is_threads_root(const struct task_facts *facts, u64 sp)
{
	return facts->stack_top - sp < STACK_PAGE ||
	       (facts->tid != facts->tgid &&
		arch_thread_pointer(current_task()) - sp < NATIVE_TLS_MAX);
}

/* Whether the lane's frames, from the one at `first`, all lie outside the view's runtimes. */
WALK_STAGE int native_avoids_runtimes(walk_ref ref, u64 first);
WALK_STAGE int native_avoids_runtimes(walk_ref ref, u64 first)
{
	const struct express_lane *lane = array_at(&express_lanes, ref);
	const struct scratch *scratch = scratch_of(ref);

	if (!lane || !scratch)
		return false;

	const struct view_range *runtimes =
		arena_at(scratch->view.location + scratch->view.count * sizeof(*runtimes));

	OPAQUE(first);
	if (!runtimes || first > ARRAY_SIZE(lane->words) - EXPRESS_MAX_FRAMES)
		return false;

	const u64 *frames = lane->words + first;

	OPAQUE(frames);
#pragma nounroll
	for (u64 i = 0; i < EXPRESS_MAX_FRAMES; i++) {
		u64 depth = lane->next - first;

		OPAQUE(depth);
		if (i >= depth)
			break;
		if (range_holds(runtimes, frames[i]))
			return false;
	}
	return true;
}

/* After a whole walk. Returns whether that is all there is to the stack. */
WALK_INLINE bool native_confirm(walk_ref ref, const struct express_lane *lane,
				struct scratch *scratch, const struct task_facts *facts, u64 first)
{
	if (!is_threads_root(facts, lane->sp) || !native_avoids_runtimes(ref, first))
		return false;
	*native_pause(scratch, facts->tid) = 0;
	return true;
}
