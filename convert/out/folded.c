// SPDX-License-Identifier: BSD-2-Clause
/* One line a stack: the thread and the frames with semicolons between, a space, and the weight. */
#include "convert/out/flame.h"
#include "convert/out/formats.h"
#include "format/base/parallel.h"
#include "format/base/text.h"

#define COPY_BYTES 32	     /* text is copied in whole steps of this, so buffers have slack */
#define PART_BYTES (2 << 20) /* of lines that one thread makes at a time */

struct folded {
	struct flame flame;
	struct buffer texts; /* each label's, with its semicolon */
	size_t *starts;	     /* in `texts`, by label */
	size_t longest;	     /* of those texts */
	size_t first_row;    /* of those that are being made into lines */
	struct buffer lines[PARALLEL_PARTS_MAX];
};

/* The format has no escapes, so a semicolon in a name becomes a colon. */
static void put_label(struct buffer *out, const char *name)
{
	size_t start = out->size;

	text_put_line(out, name);
	for (size_t i = start; i < out->size; i++) {
		if (out->data[i] == ';')
			out->data[i] = ':';
	}
	buffer_put_u8(out, ';');
}

static void put_line(const struct folded *folded, struct buffer *out, const struct flame_row *row)
{
	const u32 *end = row->labels + row->depth;
	const size_t *starts = folded->starts;
	const u8 *texts = folded->texts.data;
	u8 *to = buffer_extend(out, row->depth * folded->longest + COPY_BYTES);

	for (const u32 *label = row->labels; label < end; label++) {
		size_t start = starts[*label], length = starts[*label + 1] - start, done = 0;

		do
			memcpy(to + done, texts + start + done, COPY_BYTES);
		while ((done += COPY_BYTES) < length);
		to += length;
	}
	to[-1] = ' ';
	out->size = to - out->data;
	text_put_number(out, row->weight);
	buffer_put_u8(out, '\n');
}

static void put_lines(void *context, u32 part, size_t from, size_t to)
{
	struct folded *folded = context;
	const struct flame_row *rows = folded->flame.rows.items + folded->first_row;
	struct buffer lines = folded->lines[part]; /* a copy, for neighbours share a cache line */

	lines.size = 0;
	for (size_t i = from; i < to; i++) {
		if (i + FLAME_AHEAD < to)
			flame_prefetch(rows[i + FLAME_AHEAD].labels, rows[i + FLAME_AHEAD].depth);
		put_line(folded, &lines, &rows[i]);
	}
	folded->lines[part] = lines;
}

/* The rows go in rounds, each of about as many as would have filled the parts in the last. */
static void put_rows(struct folded *folded, struct output_file *output)
{
	size_t count = folded->flame.rows.count, round = 64;
	u32 parts = parallel_parts(count, 4096);

	while (folded->first_row < count && !output->failure) {
		size_t bytes = 1;

		round = min_u64(round, count - folded->first_row);
		parallel_run(round, parts, put_lines, folded);
		for (u32 part = 0; part < parts; part++) {
			output_file_write(output, &folded->lines[part]);
			bytes += folded->lines[part].size;
		}
		folded->first_row += round;
		round = min_u64(round * parts * PART_BYTES / bytes + 1, 8 * round);
	}
}

int folded_write(struct conversion *conversion, struct error *error)
{
	struct profile *profile = &conversion->feed.profile;
	struct folded folded = {};
	struct flame *flame = &folded.flame;

	format_collect_totals(conversion);
	flame_init(flame, profile, format_main_series(profile, "left out"),
		   format_flame_style(conversion));
	folded.starts = mem_zalloc((flame->labels.count + 1) * sizeof(*folded.starts));
	for (size_t i = 0; i < flame->labels.count; i++) {
		put_label(&folded.texts, flame->labels.items[i].name);
		folded.starts[i + 1] = folded.texts.size;
		folded.longest = max_u64(folded.longest, folded.texts.size - folded.starts[i]);
	}
	buffer_put_zeros(&folded.texts, COPY_BYTES);
	put_rows(&folded, conversion->output);
	for (u32 part = 0; part < PARALLEL_PARTS_MAX; part++)
		buffer_deinit(&folded.lines[part]);
	buffer_deinit(&folded.texts);
	free(folded.starts);
	flame_deinit(flame);
	return output_file_check(conversion->output, error);
}
