/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walking a process that has no view, through known code. See bpf/shared/known.h. */
#pragma once

#include "bpf/native/lookup.h"

struct known_index known_index = {};

/* The recorder's root folder. */
u64 known_root[2] = {};

WALK_INLINE void known_learn_root(void)
{
	const struct task_struct *task = (void *)bpf_get_current_task();

	known_root[0] = (u64)BPF_CORE_READ(task, fs, root.mnt);
	known_root[1] = (u64)BPF_CORE_READ(task, fs, root.dentry);
}

/*
 * Nobody else may be changing the mappings, and a vfork's parent is asleep. The recorder will hear
 * of the process late, perhaps when it is gone. So it must have records of all its mappings, and
 * reach its files by their paths.
 */
WALK_INLINE bool known_code_may_serve(void)
{
	const struct task_struct *task = current_task();
	const struct mm_struct *mm = TASK_READ(task, mm);
	const struct fs_struct *fs = TASK_READ(task, fs);

	return mappings_can_be_read() && known_index.since &&
	       TASK_READ(task, start_time) > known_index.since &&
	       TASK_READ(mm, mm_users.counter) == 1 + !!TASK_READ(task, vfork_done) &&
	       (!settings.track_all || !(TASK_READ(task, flags) & PF_FORKNOEXEC)) &&
	       (u64)TASK_READ(fs, root.mnt) == known_root[0] &&
	       (u64)TASK_READ(fs, root.dentry) == known_root[1];
}

/* Gives the walk an empty view, whose id is 0. Returns whether it has. */
WALK_STAGE int known_begin(walk_ref ref);
WALK_STAGE int known_begin(walk_ref ref)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch || !known_code_may_serve())
		return false;
	scratch->view = (struct view_ref){};
	scratch->known.earlier.start = scratch->known.earlier.end = 0;
	return true;
}

/* Keeps the walk's range for later, as it is about to become the one with that id. */
WALK_INLINE void known_set_aside(struct scratch *scratch, u32 id)
{
	scratch->known = (struct known_ranges){ id, scratch->known.id, scratch->range };
}

/*
 * If one of the last two ranges holds `address`, makes it the walk's. A stack mostly goes back and
 * forth between a program and libc.
 */
WALK_INLINE bool known_recall(struct scratch *scratch, u64 address)
{
	if (range_holds(&scratch->range, address))
		return true;
	if (!range_holds(&scratch->known.earlier, address))
		return false;

	struct view_range earlier = scratch->known.earlier;

	known_set_aside(scratch, scratch->known.earlier_id);
	scratch->range = earlier;
	return true;
}

WALK_STAGE u64 known_descend(walk_ref ref, u64 node, u64 address);
WALK_STAGE u64 known_descend(walk_ref ref, u64 node, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	return scratch ? node_follow(&scratch->search, node, address) : 0;
}

WALK_INLINE bool known_keys_equal(const struct known_key *a, const struct known_key *b)
{
	u64 differs = 0;

	for (size_t i = 0; i < sizeof(*a) / sizeof(u64); i++)
		differs |= ((const u64 *)a)[i] ^ ((const u64 *)b)[i];
	return !differs;
}

/* If that entry is of the mapping that was found, makes its range the walk's and returns 1. */
WALK_STAGE int known_try(walk_ref ref, u64 number);
WALK_STAGE int known_try(walk_ref ref, u64 number)
{
	struct scratch *scratch = scratch_of(ref);

	OPAQUE(number);

	u32 location = known_index.locations[number % ARRAY_SIZE(known_index.locations)];
	const struct known_code *code = arena_at(location);

	if (!scratch || !location || !code || !known_keys_equal(&code->key, &scratch->search.key))
		return 0;
	known_set_aside(scratch, code->id);
	scratch->range = code->range;
	scratch->range.start += scratch->search.start;
	scratch->range.end += scratch->search.start;
	scratch->range.base += scratch->search.start;
	return 1;
}

/* Makes the range of `address` the one that was found last. Returns whether it is known. */
WALK_STAGE int known_search(walk_ref ref, u64 address);
WALK_STAGE int known_search(walk_ref ref, u64 address)
{
	struct scratch *scratch = scratch_of(ref);

	if (!scratch || !mappings_can_be_read())
		return false;

	const struct task_struct *task = current_task();
	const struct mm_struct *mm = TASK_READ(task, mm);
	u64 at = (u64)BPF_CORE_READ((const struct mm_struct___mappings *)mm, mm_mt.ma_root);
	bool in_leaf = false;

#pragma nounroll
	for (int level = 0; level < TREE_HEIGHT_MAX && !in_leaf; level++) {
		in_leaf = NODE_TYPE(at) == NODE_LEAF;
		at = known_descend(ref, at, address);
	}
	if (!mapping_describe(&scratch->search, mm, (const void *)at, address))
		return false;
#pragma nounroll
	for (int way = 0; way < KNOWN_WAYS; way++) {
		if (known_try(ref, known_number(&scratch->search.key) + way))
			break;
	}
	return range_holds(&scratch->range, address);
}
