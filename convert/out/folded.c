// SPDX-License-Identifier: BSD-2-Clause
/* One line a stack: the thread and the frames with semicolons between, a space, and the weight. */
#include "convert/out/drafts.h"
#include "convert/out/flame.h"
#include "convert/out/formats.h"
#include "format/base/parallel.h"
#include "format/base/text.h"

#define COPY_BYTES 32		/* text is copied in whole steps of this, so buffers have slack */
#define PIECE_LABELS (32 << 10) /* that one thread makes into lines at a time */

struct piece {
	const struct flame_row *from;
	const struct flame_row *to;
	struct buffer lines;
};

struct folded {
	struct flame flame;
	struct output_file *output;
	struct buffer texts; /* each label's, with its semicolon */
	size_t *starts;	     /* in `texts`, by label */
	size_t next_row;
	struct piece pieces[PARALLEL_PARTS_MAX];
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
	u8 *to = buffer_extend(out, 0);
	size_t room = out->capacity - out->size;

	for (const u32 *label = row->labels; label < end; label++) {
		size_t start = starts[*label], length = starts[*label + 1] - start, done = 0;

		if (length + COPY_BYTES > room) {
			out->size = to - out->data;
			to = buffer_extend(out, length + COPY_BYTES);
			room = out->data + out->capacity - to;
		}
		room -= length;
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

static bool take_rows(void *context, u32 part)
{
	struct folded *folded = context;
	const struct flame_row *rows = folded->flame.rows.items;
	size_t from = folded->next_row, to = from;

	if (from == folded->flame.rows.count)
		return false;
	for (size_t labels = 0; labels < PIECE_LABELS && to < folded->flame.rows.count; to++)
		labels += rows[to].depth;
	folded->pieces[part].from = rows + from;
	folded->pieces[part].to = rows + to;
	folded->next_row = to;
	return true;
}

static void make_lines(void *context, u32 part)
{
	struct folded *folded = context;
	struct piece piece = folded->pieces[part]; /* a copy, for neighbours share a cache line */

	piece.lines.size = 0;
	for (const struct flame_row *row = piece.from; row < piece.to; row++) {
		if (piece.to - row > LABELS_AHEAD)
			labels_prefetch(row[LABELS_AHEAD].labels, row[LABELS_AHEAD].depth);
		put_line(folded, &piece.lines, row);
	}
	folded->pieces[part] = piece;
}

static bool write_lines(void *context, u32 part)
{
	struct folded *folded = context;

	output_file_write(folded->output, &folded->pieces[part].lines);
	return !folded->output->failure;
}

int folded_write(struct conversion *conversion, struct error *error)
{
	struct profile *profile = &conversion->feed.profile;
	struct folded folded = { .output = conversion->output };
	struct flame *flame = &folded.flame;

	format_collect_totals(conversion);
	flame_init(flame, profile, format_main_series(profile, "left out"),
		   format_flame_style(conversion));
	folded.starts = mem_zalloc((flame->labels.count + 1) * sizeof(*folded.starts));
	for (size_t i = 0; i < flame->labels.count; i++) {
		put_label(&folded.texts, flame->labels.items[i].name);
		folded.starts[i + 1] = folded.texts.size;
	}
	buffer_put_zeros(&folded.texts, COPY_BYTES);
	parallel_stream_run(&(struct parallel_stream){ take_rows, make_lines, write_lines },
			    parallel_parts(flame->rows.count, 4096), &folded);
	for (u32 part = 0; part < PARALLEL_PARTS_MAX; part++)
		buffer_deinit(&folded.pieces[part].lines);
	buffer_deinit(&folded.texts);
	free(folded.starts);
	flame_deinit(flame);
	return output_file_check(conversion->output, error);
}
