// SPDX-License-Identifier: BSD-2-Clause
#include "convert/out/flame.h"

#include "format/base/huge.h"
#include "format/base/parallel.h"
#include "format/base/text.h"

#define PART_ROWS_MIN 4096
#define INSERTION_MAX 32

/* Something that needs a label, and where to put the label's number. */
struct use {
	struct flame_label label;
	u32 *number;
};

/* The row of one total, before those that read the same are merged. */
struct draft {
	u64 key; /* some of its labels, so that sorting seldom leaves the array */
	u32 *labels;
	u32 depth;
	u32 total;
};

struct flame_builder {
	struct flame *flame;
	struct profile *profile;
	enum flame_style style;
	u32 *by_frame; /* labels */
	u32 *by_comm;
	u32 label_bits; /* hold any label + 1 */
	ARRAY(struct draft) drafts;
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
	builder->label_bits = 64 - __builtin_clzll(flame->labels.count | 1);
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
	while (stack.depth--) {
		struct frame_span span = spans[(u32)(stack.locations[stack.depth] + 1)];

		do
			*(at += step) = by_frame[span.first++];
		while (--span.count);
	}
}

static int compare_from(const struct draft *a, const struct draft *b, u32 level)
{
	for (u32 shared = min_u64(a->depth, b->depth); level < shared; level++) {
		if (a->labels[level] != b->labels[level])
			return a->labels[level] < b->labels[level] ? -1 : 1;
	}
	return compare_u64(a->depth, b->depth);
}

/* A radix sort from the highest bits that differ. `spare` has room for as many. */
static void sort_by_key(struct draft *drafts, struct draft *spare, size_t count)
{
	u64 differing = 0;

	if (count <= INSERTION_MAX) {
		for (size_t i = 1; i < count; i++) {
			struct draft moved = drafts[i];
			size_t at = i;

			for (; at && drafts[at - 1].key > moved.key; at--)
				drafts[at] = drafts[at - 1];
			drafts[at] = moved;
		}
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= drafts[i].key ^ drafts[0].key;
	if (!differing)
		return;

	u32 shift = 56 - min_u64(__builtin_clzll(differing), 56), ends[257] = {};

	for (size_t i = 0; i < count; i++)
		ends[(u8)(drafts[i].key >> shift) + 1]++;
	for (u32 digit = 1; digit < 256; digit++)
		ends[digit] += ends[digit - 1];
	for (size_t i = 0; i < count; i++)
		spare[ends[(u8)(drafts[i].key >> shift)]++] = drafts[i];
	memcpy(drafts, spare, count * sizeof(*drafts));
	for (u32 digit = 0, from = 0; digit < 256; from = ends[digit++]) {
		if (ends[digit] - from > 1)
			sort_by_key(drafts + from, spare, ends[digit] - from);
	}
}

/* Sorts by the labels that fit in a key, and then each run of equal keys by the next ones. */
static void sort_drafts(struct draft *drafts, struct draft *spare, size_t count, u32 level,
			u32 bits)
{
	u32 width = 64 / bits;

	while (count > 1) {
		struct draft *longest = NULL;
		size_t longest_count = 0;

		for (struct draft *draft = drafts; draft < drafts + count; draft++) {
			u64 key = 0;

			if (draft + FLAME_AHEAD < drafts + count)
				__builtin_prefetch(draft[FLAME_AHEAD].labels + level);
			for (u32 i = level; i < level + width; i++)
				key = key << bits | (i < draft->depth ? draft->labels[i] + 1 : 0);
			draft->key = key;
		}
		sort_by_key(drafts, spare, count);
		level += width;
		for (size_t from = 0, to = 1; from < count; from = to++) {
			while (to < count && drafts[to].key == drafts[from].key)
				to++;
			if (drafts[from].depth < level)
				continue;

			/* The longest run waits for the loop, which bounds the recursion. */
			struct draft *run = drafts + from;
			size_t run_count = to - from;

			if (run_count > longest_count) {
				run = longest;
				run_count = longest_count;
				longest = drafts + from;
				longest_count = to - from;
			}
			sort_drafts(run, spare, run_count, level, bits);
		}
		drafts = longest;
		count = longest_count;
	}
}

static void fill_and_sort(void *context, u32 part __attribute__((unused)), size_t from, size_t to)
{
	struct flame_builder *builder = context;
	auto_free struct draft *spare = mem_resize(NULL, to - from + 1, sizeof(*spare));
	auto_buffer struct buffer copy = {};

	for (size_t i = from; i < to; i++)
		fill_draft(builder, &builder->drafts.items[i], &copy);
	if (from < to)
		sort_drafts(builder->drafts.items + from, spare, to - from, 0, builder->label_bits);
}

static void add_row(struct flame_builder *builder, const struct draft *draft)
{
	struct flame *flame = builder->flame;
	const struct flame_row *rows = flame->rows.items;
	size_t count = flame->rows.count;
	u64 weight = builder->profile->totals.items[draft->total].weight;

	if (!count || rows[count - 1].depth != draft->depth ||
	    memcmp(rows[count - 1].labels, draft->labels, draft->depth * sizeof(u32)) != 0)
		array_push(&flame->rows,
			   (struct flame_row){ draft->labels, .depth = draft->depth });
	flame->rows.items[flame->rows.count - 1].weight += weight;
	flame->row_by_total[draft->total] = flame->rows.count - 1;
	flame->weight += weight;
}

static void merge_parts(struct flame_builder *builder, u32 parts)
{
	const struct draft *drafts = builder->drafts.items;
	size_t count = builder->drafts.count, next[PARALLEL_PARTS_MAX], end[PARALLEL_PARTS_MAX];

	for (u32 part = 0; part < parts; part++) {
		next[part] = parallel_start(count, parts, part);
		end[part] = parallel_start(count, parts, part + 1);
	}
	while (count && parts) {
		u32 least = 0;

		for (u32 part = 1; part < parts; part++) {
			if (compare_from(&drafts[next[part]], &drafts[next[least]], 0) < 0)
				least = part;
		}
		if (next[least] + FLAME_AHEAD < end[least]) {
			const struct draft *soon = &drafts[next[least] + FLAME_AHEAD];

			flame_prefetch(soon->labels, soon->depth);
			__builtin_prefetch(&builder->profile->totals.items[soon->total].weight);
			__builtin_prefetch(&builder->flame->row_by_total[soon->total]);
		}
		add_row(builder, &drafts[next[least]++]);
		if (next[least] == end[least]) {
			next[least] = next[--parts];
			end[least] = end[parts];
		}
	}
}

void flame_init(struct flame *flame, struct profile *profile, u32 series, enum flame_style style)
{
	struct flame_builder builder = { .flame = flame, .profile = profile, .style = style };

	*flame = (struct flame){ .row_by_total = mem_zalloc(profile->totals.count * sizeof(u32)) };
	add_drafts(&builder, series);
	number_labels(&builder);

	u32 parts = parallel_parts(builder.drafts.count, PART_ROWS_MIN);

	parallel_run(builder.drafts.count, parts, fill_and_sort, &builder);
	array_reserve(&flame->rows, builder.drafts.count);
	merge_parts(&builder, parts);
	array_deinit(&builder.drafts);
	free(builder.by_frame);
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
