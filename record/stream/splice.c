// SPDX-License-Identifier: BSD-2-Clause
#include "record/stream/splice.h"

#include <sys/mman.h>

#include "bpf/shared/scripts.h"
#include "format/perf/encode.h"

/* In stack positions. Two frames further apart than this are on different stacks. */
#define FRAME_SPAN_MAX (16 << 20 >> 3)

/* An anchor so far below a frame belongs to one that is just being set up or left. */
#define ANCHOR_SLACK (4096 >> 3)

/* Where a cut stack ends is not known, but generated code anchors its frames this low. */
#define LAST_FRAME_SPAN 8

/* One pass over a native chain. */
struct pass {
	struct splice *splice;
	const struct user_chain *native;
	u32 next;      /* the first native frame that is not in the chain yet */
	bool replaced; /* and that one is to be left out */
	bool past_gap;
};

static void put_native_until(struct pass *pass, u32 end)
{
	for (; pass->next < end; pass->next++, pass->replaced = false) {
		if (!pass->replaced)
			array_push(&pass->splice->chain, pass->native->frames[pass->next]);
	}
}

/* The native frame, from `next` on, that holds an anchor; or the depth. */
static u32 find_holder(const struct pass *pass, const struct script_frame *frame)
{
	u64 anchor = frame->anchor;
	const struct user_chain *native = pass->native;
	const u32 *positions = native->positions;
	u32 position = stack_position(anchor);

	if (!anchor)
		return pass->next;
	if (!positions || pass->next == native->depth)
		return native->depth;
	for (u32 i = pass->next; i + 1 < native->depth; i++) {
		u32 span = positions[i + 1] - positions[i];

		if (span < FRAME_SPAN_MAX && position - positions[i] < span)
			return i;
	}
	if (frame->replaces && position - positions[native->depth - 1] <= LAST_FRAME_SPAN)
		return native->depth - 1;
	return positions[pass->next] - position <= ANCHOR_SLACK ? pass->next : native->depth;
}

static void put_script_frame(struct pass *pass, const struct script_frame *frame, u32 holder)
{
	struct splice *splice = pass->splice;

	put_native_until(pass, holder);
	if (holder == pass->native->depth && !pass->past_gap) {
		array_push(&splice->chain,
			   script_names_address(&splice->names, SCRIPT_GAP, NULL, 0));
		pass->past_gap = true;
	}
	array_push(&splice->chain, frame->address);
	pass->replaced |= frame->replaces;
}

static bool is_host(const struct script_hosts *hosts, u64 address)
{
	for (size_t i = 0; i < ARRAY_SIZE(hosts->ranges); i++) {
		if (address - hosts->ranges[i].start < hosts->ranges[i].size)
			return true;
	}
	return false;
}

static u32 next_host(const struct user_chain *native, u32 from)
{
	while (from < native->depth && !is_host(&native->script.hosts, native->frames[from]))
		from++;
	return from;
}

/*
 * The innermost host can be without its script frame for a moment. Any other mismatch in a whole
 * stack would put frames in the wrong places, so they all go above a gap.
 */
static void put_by_hosts(struct pass *pass)
{
	const struct user_chain *native = pass->native;
	const struct script_stack *script = &native->script;
	bool whole = walk_is_whole(native->end);
	u32 hosts = 0, host = next_host(native, 0);

	for (u32 i = host; i < native->depth; i = next_host(native, i + 1))
		hosts++;
	if (hosts == script->count + 1)
		host = next_host(native, host + 1);
	else if (whole ? hosts != script->count : hosts > script->count)
		host = native->depth;
	for (u32 i = 0; i < script->count; i++) {
		put_script_frame(pass, &script->frames[i], host);
		host = next_host(native, min_u64(host + 1, native->depth));
	}
}

/* Returns how the chain ends. */
static enum walk_end interleave(struct splice *splice, const struct user_chain *native)
{
	const struct script_stack *script = &native->script;
	struct pass pass = { .splice = splice, .native = native };

	splice->chain.count = 0;
	if (script->hosts.ranges[0].size) {
		put_by_hosts(&pass);
	} else {
		for (u32 i = 0; i < script->count; i++) {
			u32 holder = find_holder(&pass, &script->frames[i]);

			if (script->frames[i].address == SCRIPT_CUT) {
				put_native_until(&pass, min_u64(holder + 1, native->depth));
				return holder < native->depth ? WALK_JVM_CODE : native->end;
			}
			put_script_frame(&pass, &script->frames[i], holder);
		}
	}
	put_native_until(&pass, native->depth);
	return native->end;
}

static void announce_name(struct splice *splice, u64 offset)
{
	struct script_line *line;
	const struct script_function *function = script_names_find(&splice->names, offset, &line);

	if (line->announced == splice->piece)
		return;
	if (line != function->slots.items)
		announce_name(splice, script_block_start(offset) + SCRIPT_SLOT_SIZE - 1);
	splice->cache.outdated |= !line->announced;
	line->announced = splice->piece;
	stage_take(splice->stage.next,
		   &(struct record){ .type = RECORD_SCRIPT_NAME,
				     .script_name = script_function_state(function, offset) });
}

static void announce_mapping(struct splice *splice, struct sample_id who)
{
	struct record record = {
		.type = PERF_TOOL_BUILD_ID,
		.misc = PERF_RECORD_MISC_USER,
		.mapped = { .start = SCRIPT_BASE,
			    .size = SCRIPT_RANGE,
			    .build_id = splice->cache.id,
			    .protection = PROT_READ | PROT_EXEC,
			    .flags = MAP_PRIVATE,
			    .path = splice->cache.path },
	};

	if (map_put(&splice->mapped, who.pid, splice))
		return;
	stage_take(splice->stage.next, &record);
	record.type = PERF_RECORD_MMAP2;
	record.who = who;
	record.who.id = SIDE_BAND_ID;
	stage_take(splice->stage.next, &record);
}

void splice_announce(struct splice *splice, const struct record *sample)
{
	const struct user_chain *chain = &sample->sample.user;

	for (u32 i = 0; i < chain->depth; i++) {
		if (script_is_address(chain->frames[i])) {
			announce_mapping(splice, sample->who);
			announce_name(splice, chain->frames[i] - SCRIPT_BASE);
		}
	}
}

static void take_sample(struct splice *splice, struct record record)
{
	struct sample *sample = &record.sample;
	struct user_chain *chain = &sample->user;

	chain->end = interleave(splice, chain);
	if (jit_files_cover(splice->jit, record.who.pid))
		jit_files_name(splice->jit, &record.who, splice->chain.items, splice->chain.count);
	chain->frames = splice->chain.items;
	chain->depth = min_u64(splice->chain.count, encode_sample_room(sample));
	chain->positions = NULL;
	chain->script = (struct script_stack){};
	if (chain->depth < splice->chain.count)
		chain->end = WALK_TOO_DEEP;
	splice_announce(splice, &record);

	/* Readers charge self time to the ip. */
	if (chain->depth && script_is_address(chain->frames[0]) &&
	    (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
		sample->ip = chain->frames[0];
	stage_take(splice->stage.next, &record);
}

static void take(struct stage *stage, const struct record *record)
{
	struct splice *splice = container_of(stage, struct splice, stage);

	if (record->type == PERF_RECORD_SAMPLE) {
		if (record->sample.user.script.count ||
		    jit_files_cover(splice->jit, record->who.pid))
			take_sample(splice, *record);
		else
			stage_take(stage->next, record);
		return;
	}
	jit_files_follow(splice->jit, record);
	switch (record->type) {
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			map_remove(&splice->mapped, record->who.pid);
		break;
	case PERF_RECORD_FORK:
		if (record->lineage.pid != record->lineage.parent_pid)
			map_remove(&splice->mapped, record->lineage.pid);
		break;
	case RECORD_PROCESS_GONE:
		map_remove(&splice->mapped, record->who.pid);
		return;
	case RECORD_FLUSH:
		script_cache_update(&splice->cache, &splice->names, SCRIPT_UPDATE_IF_CHEAP);
		break;
	case RECORD_CUT:
		map_deinit(&splice->mapped, NULL);
		splice->piece++;
		script_cache_update(&splice->cache, &splice->names, SCRIPT_UPDATE_NOW);
		break;
	case RECORD_END:
		script_cache_update(&splice->cache, &splice->names, SCRIPT_UPDATE_LAST);
		break;
	}
	stage_take(stage->next, record);
}

void splice_init(struct splice *splice, struct debug_cache *cache, clockid_t clock,
		 struct stage *next)
{
	*splice = (struct splice){ .stage = { take, next }, .piece = 1 };
	script_cache_init(&splice->cache, cache);
	splice->jit = jit_files_create(&splice->names, clock);
}

void splice_deinit(struct splice *splice)
{
	jit_files_destroy(take_pointer(splice->jit));
	script_cache_deinit(&splice->cache);
	script_names_deinit(&splice->names);
	map_deinit(&splice->mapped, NULL);
	array_deinit(&splice->chain);
}
