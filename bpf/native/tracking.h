/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which processes are being recorded. A sampling event fires only in those, but a program on a
 * tracepoint runs for every task on the machine, and must leave the others' stacks alone.
 */
#pragma once

#include "bpf/native/task.h"

/* The recorder's PID namespace. */
u32 namespace_level = 0;
u64 namespace_address = 0;

WALK_INLINE const struct upid *pid_at_level(const struct pid *pid, u32 level)
{
	return (const void *)pid + bpf_core_field_offset(pid->numbers) +
	       level * bpf_core_type_size(struct upid);
}

/* Runs in the recorder. */
WALK_INLINE void tracking_learn_namespace(void)
{
	const struct task_struct *task = (void *)bpf_get_current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);

	namespace_level = BPF_CORE_READ(pid, level);

	const struct upid *number = pid_at_level(pid, namespace_level);

	namespace_address = (u64)BPF_CORE_READ(number, ns);
}

/* The number that the recorder knows a pid by, or 0. */
WALK_INLINE u32 visible_number(const struct pid *pid)
{
	const struct upid *number = pid_at_level(pid, namespace_level);

	if (BPF_CORE_READ(pid, level) < namespace_level ||
	    (u64)BPF_CORE_READ(number, ns) != namespace_address)
		return 0;
	return BPF_CORE_READ(number, nr);
}

WALK_INLINE u32 visible_leader(const struct task_struct *task)
{
	return visible_number(BPF_CORE_READ(task, group_leader, thread_pid));
}

/* These two need a task that TASK_READ() accepts. */
WALK_INLINE u32 visible_pid(const struct task_struct *task)
{
	return namespace_level ? visible_leader(task) : (u32)TASK_READ(task, tgid);
}

WALK_INLINE u32 visible_tid(const struct task_struct *task)
{
	return namespace_level ? visible_number(BPF_CORE_READ(task, thread_pid)) :
				 (u32)TASK_READ(task, pid);
}

WALK_INLINE u64 *tracked_word(u64 pid)
{
	struct tracked_set *set = array_at(&tracked, 0);
	u64 index = pid / 64;

	OPAQUE(index);
	return set ? &set->words[index % ARRAY_SIZE(set->words)] : NULL;
}

WALK_INLINE bool tracking_has(u32 pid)
{
	const u64 *word = tracked_word(pid);

	return word && (*word >> pid % 64 & 1);
}

WALK_INLINE bool tracking_has_task(const struct task_struct *task)
{
	return settings.track_all || tracking_has(visible_pid(task));
}

WALK_INLINE bool tracking_has_current(void)
{
	return tracking_has_task(current_task());
}

/* Every fork sets or clears the child's bit, so a reused pid never inherits an old one. */
WALK_INLINE void tracking_fork(const struct task_struct *child)
{
	u32 pid = visible_leader(child);
	u64 *word = tracked_word(pid);
	s64 change = (s64)tracking_has_current() - tracking_has(pid);

	if (word && pid && change)
		__sync_fetch_and_add(word, (u64)change << pid % 64);
}
