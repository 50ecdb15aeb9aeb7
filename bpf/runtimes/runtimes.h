/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which runtime's walk a sample gets. */
#pragma once

#include "bpf/native/task.h"
#include "bpf/runtimes/hotspot.h"
#include "bpf/runtimes/python.h"
#include "bpf/runtimes/v8.h"

/* What a process without a valid view may have mapped. */
#define RUNTIMES_UNKNOWN (BIT(RUNTIME_KINDS) - 1)

/* Readies the area. Returns the enum runtime_kind whose walk is due, or -1. */
WALK_STAGE int runtimes_begin(walk_ref ref, u32 pid, u32 mapped);
WALK_STAGE int runtimes_begin(walk_ref ref, u32 pid, u32 mapped)
{
	const struct task_struct *task = current_task();
	const struct task_struct *leader = TASK_READ(task, group_leader);
	struct scratch *scratch = scratch_of(ref);
	struct script_area *area = area_of(ref);
	const struct runtime_setup *setup = NULL;

	if (!scratch || !area)
		return -1;
	if (mapped & ~BIT(RUNTIME_PYTHON))
		setup = bpf_map_lookup_elem(&runtime_setups, &pid);
	area->word_count = area->note_size = 0;
	area->salt = hash_mix(hash_mix(pid, TASK_READ(task, self_exec_id)),
			      TASK_READ(leader, start_time));
	area->setup.kind = RUNTIME_PYTHON;
	scratch->bridges.exclusive = scratch->bridge_count = 0;
	if (setup)
		bpf_probe_read_kernel(&area->setup, sizeof(area->setup), setup);
	scratch->has_runtime = true;
	scratch->position_mask = WALK_MAX_FRAMES - 1;
	return setup || (mapped & BIT(RUNTIME_PYTHON)) ? (int)area->setup.kind : -1;
}

/*
 * `pid` is as the recorder sees it; `mapped` has a bit for each enum runtime_kind. This is inlined,
 * since the walks take all the depth of calls, and of stack, that kernels allow.
 */
WALK_INLINE void runtimes_walk(walk_ref ref, u32 pid, u32 mapped)
{
	int kind = runtimes_begin(ref, pid, mapped);

	if (kind == RUNTIME_PYTHON)
		python_walk(ref);
	else if (kind == RUNTIME_HOTSPOT)
		hotspot_walk(ref);
	else if (kind == RUNTIME_V8)
		v8_walk(ref);
}

/* After a live walk that ended for want of a rule. Returns whether to walk again. */
WALK_INLINE bool runtimes_resume(walk_ref ref, const struct scratch *scratch)
{
	return scratch->has_runtime && scratch->bridges.exclusive && hotspot_resume(ref);
}
