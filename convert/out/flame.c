// SPDX-License-Identifier: BSD-2-Clause
#include "convert/out/flame.h"

#include "convert/out/drafts.h"
#include "format/base/huge.h"
#include "format/base/parallel.h"
#include "format/base/text.h"

#define PART_ROWS_MIN 4096

/* Something that needs a label, and where to put the label's number. */
struct use {
	struct flame_label label;
	u32 *number;
};

struct flame_builder {
	struct flame *flame;
	struct profile *profile;
	enum flame_style style;
	u32 *by_frame;	  /* labels */
	u32 *by_location; /* that of its first frame; indexed as the spans are */
	u32 *by_comm;
	struct drafts drafts;
};

static int compare_uses(const void *left, const void *right)
{
	const struct flame_label *a = left, *b = right;

	return (a->name == b->name ? 0 : strcmp(a->name, b->name)) ?: (int)a->kind - (int)b->kind;
}

static u32 text_of(struct frames *frames, const struct profile_frame *frame, enum flame_style style)
{
	if (!(style & FLAME_LINES) || !frame->file || !frame->line)
		return frame->name;

	auto_free char *text =
		mem_printf("%s (%s:%u)", frames_string(frames, frame->name),
			   basename(frames_string(frames, frame->file)), frame->line);

	return frames_add_string(frames, text);
}

/* Numbers the labels alphabetically, so that rows can be sorted by number. */
static void number_labels(struct flame_builder *builder)
{
	struct frames *frames = &builder->profile->frames;
	struct flame *flame = builder->flame;
	bool kinds = builder->style & FLAME_KINDS;
	u32 *by_frame = builder->by_frame = mem_zalloc(frames->all.count * sizeof(u32));
	ARRAY(struct use) uses = {};

	for (size_t i = 0; i < frames->all.count; i++)
		by_frame[i] = text_of(frames, &frames->all.items[i], builder->style);
	for (size_t i = 0; i < frames->all.count; i++)
		array_push(&uses, (struct use){ { frames_string(frames, by_frame[i]),
						  kinds ? frames->all.items[i].kind : FRAME_USER },
						&by_frame[i] });
	builder->by_comm = mem_zalloc(intern_count(&frames->strings) * sizeof(u32));
	array_for_each(total, &builder->profile->totals) {
		if (!builder->by_comm[total->comm]++)
			array_push(&uses, (struct use){ { frames_string(frames, total->comm),
							  kinds ? FRAME_THREAD : FRAME_USER },
							&builder->by_comm[total->comm] });
	}
	array_sort(&uses, compare_uses);
	array_for_each(use, &uses) {
		if (use == uses.items || compare_uses(use - 1, use))
			array_push(&flame->labels, use->label);
		*use->number = flame->labels.count - 1;
	}
	array_deinit(&uses);
	builder->by_location = mem_zalloc(frames->spans.count * sizeof(u32));
	array_for_each(span, &frames->spans) {
		if (span->count)
			builder->by_location[span - frames->spans.items] = by_frame[span->first];
	}
}

/* By stack: whether several totals have it. The caller frees that. */
static bool *find_shared(const struct totals *totals)
{
	bool *shared = mem_zalloc(intern_count(&totals->stacks) * sizeof(*shared));

	array_for_each(later, &totals->laters)
		shared[totals->items[*later].stack] = true;
	return shared;
}

/*
 * Looks up every frame, which tells how much room the rows need. A row with a label for each
 * location takes its stack's place, where the padding has room for the thread's name.
 */
static void add_drafts(struct flame_builder *builder, u32 series)
{
	struct profile *profile = builder->profile;
	auto_free bool *shared = find_shared(&profile->totals);
	size_t size = 0;

	array_reserve(&builder->drafts, profile->totals.count);
	array_for_each(total, &profile->totals) {
		struct location_stack stack = profile_stack(profile, total->stack);
		struct draft draft = { .depth = 1, .total = total - profile->totals.items };

		if (total->series != series || !total->weight)
			continue;
		draft.depth += frames_count(&profile->frames, stack.locations, stack.depth);
		if (draft.depth == 1 + stack.depth && !shared[total->stack])
			draft.labels = (u32 *)stack.locations;
		else
			size += draft.depth;
		array_push(&builder->drafts, draft);
	}

	/* They are read in no order, which costs far less in huge pages. */
	u32 *next = builder->flame->paths = huge_allocate(size * sizeof(u32));

	array_for_each(draft, &builder->drafts) {
		if (draft->labels)
			continue;
		draft->labels = next;
		next += draft->depth;
	}
}

static void fill_draft(const struct flame_builder *builder, const struct draft *draft,
		       struct buffer *copy)
{
	const struct profile *profile = builder->profile;
	const struct total *total = &profile->totals.items[draft->total];
	const struct frame_span *spans = profile->frames.spans.items;
	const u32 *by_frame = builder->by_frame;
	struct location_stack stack = profile_stack(profile, total->stack);
	int step = builder->style & FLAME_INVERTED ? -1 : 1;
	u32 *at = step > 0 ? draft->labels : draft->labels + draft->depth - 1;
	size_t size = stack.depth * sizeof(u32);

	if (size && draft->labels == stack.locations) {
		copy->size = 0;
		buffer_put(copy, stack.locations, size);
		stack.locations = (const u32 *)copy->data;
	}
	*at = builder->by_comm[total->comm];
	if (draft->depth == 1 + stack.depth) {
		const u32 *by_location = builder->by_location;

		while (stack.depth--)
			*(at += step) = by_location[(u32)(stack.locations[stack.depth] + 1)];
		return;
	}
	while (stack.depth--) {
		struct frame_span span = spans[(u32)(stack.locations[stack.depth] + 1)];

		do
			*(at += step) = by_frame[span.first++];
		while (--span.count);
	}
}

static void fill_drafts(void *context, u32 part __attribute__((unused)), size_t from, size_t to)
{
	const struct flame_builder *builder = context;
	auto_buffer struct buffer copy = {};

	for (size_t i = from; i < to; i++)
		fill_draft(builder, &builder->drafts.items[i], &copy);
}

/* A row is made by the part that has its first draft. */
static void make_rows(void *context, u32 part __attribute__((unused)), size_t from, size_t to)
{
	const struct flame_builder *builder = context;
	const struct draft *drafts = builder->drafts.items;
	const struct total *totals = builder->profile->totals.items;
	struct flame *flame = builder->flame;
	size_t count = builder->drafts.count, at = from;
	u64 weight = 0;

	while (at && at < to && drafts[at].row == drafts[at - 1].row)
		at++;
	while (at < to) {
		struct flame_row row = { drafts[at].labels, .depth = drafts[at].depth };
		u64 number = drafts[at].row;

		for (; at < count && drafts[at].row == number; at++) {
			row.weight += totals[drafts[at].total].weight;
			flame->row_by_total[drafts[at].total] = number;
		}
		flame->rows.items[number] = row;
		weight += row.weight;
	}
	__atomic_fetch_add(&flame->weight, weight, __ATOMIC_RELAXED);
}

void flame_init(struct flame *flame, struct profile *profile, u32 series, enum flame_style style)
{
	struct flame_builder builder = { .flame = flame, .profile = profile, .style = style };

	*flame = (struct flame){ .row_by_total = mem_zalloc(profile->totals.count * sizeof(u32)) };
	add_drafts(&builder, series);
	number_labels(&builder);

	u32 parts = parallel_parts(builder.drafts.count, PART_ROWS_MIN);

	parallel_run(builder.drafts.count, parts, fill_drafts, &builder);
	flame->rows.count = drafts_sort(&builder.drafts, flame->labels.count, parts);
	array_reserve(&flame->rows, flame->rows.count);
	parallel_run(builder.drafts.count, parts, make_rows, &builder);
	array_deinit(&builder.drafts);
	free(builder.by_frame);
	free(builder.by_location);
	free(builder.by_comm);
}

void flame_deinit(struct flame *flame)
{
	array_deinit(&flame->labels);
	array_deinit(&flame->rows);
	free(flame->row_by_total);
	free(flame->paths);
}

void flame_put_colour(struct buffer *out, struct flame_label label)
{
	static const struct {
		int hue, hue_range, saturation, lightness;
	} palette[FRAME_KINDS] = {
		[FRAME_USER] = { 6, 30, 88, 63 },     [FRAME_KERNEL] = { 200, 24, 72, 64 },
		[FRAME_JIT] = { 95, 40, 50, 58 },     [FRAME_INLINED] = { 46, 12, 85, 80 },
		[FRAME_WAITING] = { 268, 1, 50, 76 }, [FRAME_THREAD] = { 220, 1, 8, 78 },
	};
	u64 hash = hash_bytes(label.name, strlen(label.name));

	text_printf(out, "hsl(%d,%d%%,%d%%)",
		    palette[label.kind].hue + (int)(hash % palette[label.kind].hue_range),
		    palette[label.kind].saturation,
		    palette[label.kind].lightness + (int)((hash >> 32) % 7));
}
