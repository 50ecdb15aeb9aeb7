// SPDX-License-Identifier: BSD-2-Clause
#include "record/stacks/kernel/views.h"

#include "bpf/shared/slot.h"
#include "format/base/clock.h"

/*
 * A process that keeps adding to a huge number of mappings would have us copy them all for each
 * sample. Its samples park instead, for long enough that publishing takes a small share of the
 * time.
 */
#define HUGE_VIEW 1000
#define HUGE_VIEW_PAUSE_FACTOR 20

struct view {
	struct view_ref ref;
	struct space space; /* keeps its tables loaded */
	u32 references;
	bool incomplete; /* some range's table was not loaded */
	u32 tables_loaded;
};

struct publication {
	u32 pid;
	struct view *view; /* NULL if there is none */
	u16 slot;
	u16 asked_slot;
	u64 asked_stamp; /* 0 without a request */
	u64 not_before;
};

static void add_special(view_ranges *ranges, u64 start, u64 end, u32 answer)
{
	struct view_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;

	if (last && last->end == start && last->table == answer)
		last->end = end;
	else if (start < end)
		array_push(ranges, (struct view_range){ start, end, .table = answer });
}

void views_add_ranges(view_ranges *ranges, const struct mapping *mapping)
{
	const struct binary *binary = binary_of(mapping);
	const struct table_header *table = binary->table;
	u64 size = mapping->end - mapping->start;

	if ((s64)mapping->end < 0)
		return;
	if (binary->kind != CODE_TABLE) {
		add_special(ranges, mapping->start, mapping->end,
			    binary->kind == CODE_NOT_LOADED ? FIND_NOT_LOADED :
			    binary->kind == CODE_NO_TABLE   ? FIND_NO_TABLE :
							      FIND_NO_RULE);
		return;
	}

	/* The part of the mapping that the table's blocks cover. */
	u64 limit = table->base + (u64)table->block_count * TABLE_BLOCK_SIZE;
	u64 from = min_u64(size, max_u64(table->base, mapping->offset) - mapping->offset);
	u64 to = min_u64(size, max_u64(limit, mapping->offset) - mapping->offset);

	add_special(ranges, mapping->start, mapping->start + from, FIND_NO_RULE);
	if (from < to)
		array_push(ranges, (struct view_range){
					   .start = mapping->start + from,
					   .end = mapping->start + to,
					   .base = mapping->start - mapping->offset + table->base,
					   .table = binary->location,
					   .index = binary->location + table->index,
				   });
	add_special(ranges, mapping->start + to, mapping->end, FIND_NO_RULE);
}

static size_t stored_size(const struct view *view)
{
	return (view->ref.count + 1) * sizeof(struct view_range);
}

static struct view *create_view(struct views *views, const struct code_map *code)
{
	const struct space *space = &code->space;
	struct view view = { .tables_loaded = views->binaries->tables_loaded };
	struct view_range runtimes = {};
	view_ranges ranges = {};
	struct error error;

	for (const struct mapping *at = space_next(space, 0); at; at = space_next(space, at->end)) {
		views_add_ranges(&ranges, at);
		if (binary_of(at)->runtimes) {
			runtimes.start = runtimes.start ?: at->start;
			runtimes.end = at->end;
		}
		view.ref.runtimes |= binary_of(at)->runtimes;
		view.incomplete |=
			binary_of(at)->kind == CODE_NOT_LOADED || binary_of(at)->retry_at;
	}
	view.ref.id = code->version;
	view.ref.count = ranges.count;
	if (ranges.count <= BIT(VIEW_MAX_BITS)) {
		array_push(&ranges, runtimes);
		view.ref.location = arena_store(&views->programs->arena, ranges.items,
						stored_size(&view), &error);
	}
	array_deinit(&ranges);

	/* Without a view every sample is parked, which is slow but still right. */
	if (!view.ref.location)
		return NULL;
	view.space = space_copy(space);
	return mem_dup(&view, sizeof(view));
}

static struct view *get_view(struct views *views, const struct code_map *code)
{
	struct view *view = map_get(&views->by_version, code->version);

	if (!view || (view->incomplete && view->tables_loaded != views->binaries->tables_loaded)) {
		view = create_view(views, code);
		if (!view)
			return NULL;
		map_put(&views->by_version, code->version, view);
	}
	view->references++;
	return view;
}

static void put_view(struct views *views, struct view *view)
{
	if (--view->references)
		return;
	if (map_get(&views->by_version, view->ref.id) == view)
		map_remove(&views->by_version, view->ref.id);
	arena_retire(&views->programs->arena, view->ref.location, stored_size(view));
	space_deinit(&view->space);
	free(view);
}

static struct process_slot *slot_at(const struct views *views, u16 number)
{
	struct process_table *table = views->programs->processes;

	return &table->slots[number % ARRAY_SIZE(table->slots)];
}

static void unpublish(struct views *views, struct publication *publication)
{
	if (!publication || !publication->view)
		return;
	slot_withdraw(slot_at(views, publication->slot));
	map_remove(&views->by_slot, publication->slot);
	put_view(views, take_pointer(publication->view));
}

static void publish(struct views *views, struct publication *publication, struct view *view)
{
	struct process_slot *slot = slot_at(views, publication->asked_slot);
	bool unchanged = publication->view == view && slot->stamp == publication->asked_stamp;

	if (unchanged) {
		put_view(views, view);
		return;
	}
	unpublish(views, publication);
	unpublish(views, map_get(&views->by_slot, publication->asked_slot));
	publication->slot = publication->asked_slot;
	publication->view = view;
	map_put(&views->by_slot, publication->slot, publication);
	slot_publish(slot, &view->ref, publication->asked_stamp);
}

void views_request(struct views *views, u32 pid, const struct walk_report *report)
{
	struct publication *publication = map_get(&views->by_pid, pid);

	if (!publication) {
		publication = mem_zalloc(sizeof(*publication));
		publication->pid = pid;
		map_put(&views->by_pid, pid, publication);
	}
	if (!publication->asked_stamp)
		array_push(&views->asking, pid);
	publication->asked_stamp = report->stamp;
	publication->asked_slot = report->slot;
}

void views_publish(struct views *views)
{
	/* A view that says that a file has no table parks nothing, so it is never asked about
	 * again. */
	if (views->tables_recovered != views->binaries->tables_recovered) {
		views->tables_recovered = views->binaries->tables_recovered;
		map_for_each(entry, &views->by_pid)
			unpublish(views, entry->value);
	}
	array_for_each(pid, &views->asking) {
		struct publication *publication = map_get(&views->by_pid, *pid);
		const struct process *process = map_get(&views->tasks->by_pid, *pid);
		u64 start = clock_now();

		if (!publication || !publication->asked_stamp)
			continue;

		struct view *view = process && start >= publication->not_before ?
					    get_view(views, &process->code) :
					    NULL;

		if (view && view->ref.count > HUGE_VIEW)
			publication->not_before =
				start + (clock_now() - start) * HUGE_VIEW_PAUSE_FACTOR;
		if (view)
			publish(views, publication, view);
		publication->asked_stamp = 0;
	}
	views->asking.count = 0;
}

void views_withdraw(struct views *views, u32 pid)
{
	struct publication *publication = map_remove(&views->by_pid, pid);

	/* If its process lives on, it takes a slot again. */
	if (publication && publication->view)
		slot_at(views, publication->slot)->tgid = 0;
	unpublish(views, publication);
	free(publication);
}

void views_deinit(struct views *views)
{
	map_for_each(entry, &views->by_pid)
		unpublish(views, entry->value);
	map_deinit(&views->by_pid, free);
	map_deinit(&views->by_slot, NULL);
	map_deinit(&views->by_version, NULL);
	array_deinit(&views->asking);
}
