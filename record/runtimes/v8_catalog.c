// SPDX-License-Identifier: BSD-2-Clause
#include "record/runtimes/v8_catalog.h"

#include "record/runtimes/v8_text.h"

#define MAX_INLINED_FUNCTIONS 1024
#define SOURCE_CHUNK (256 << 10)

struct v8_sequence {
	struct buffer bytes; /* text is kept as UTF-16 */
	u32 count;	     /* of the elements that have come */
	u32 length;
	bool whole;
};

struct v8_entry {
	bool known; /* its first note has come, with the next three fields */
	enum v8_part kind;
	u64 link;
	u32 value;
	struct v8_sequence sequences[V8_INLINED_CALLS - V8_NAME + 1];
	char *name;	       /* once it is whole */
	char *label;	       /* a nameless function's, once its line is known */
	struct v8_lines lines; /* a script's, once its source is whole */
	v8_rows rows;	       /* code's, once `unpacked` */
	bool unpacked;
	ARRAY(u64) inlined; /* the keys of the functions in optimised code; 0 if missing */
};

static struct v8_sequence *sequence_of(struct v8_entry *entry, enum v8_part part)
{
	return &entry->sequences[part - V8_NAME];
}

static struct cursor bytes_of(struct v8_entry *entry, enum v8_part part)
{
	const struct v8_sequence *sequence = sequence_of(entry, part);

	return cursor_over(sequence->bytes.data, sequence->whole ? sequence->bytes.size : 0);
}

static void entry_destroy(void *pointer)
{
	struct v8_entry *entry = pointer;

	for (size_t i = 0; i < ARRAY_SIZE(entry->sequences); i++)
		buffer_deinit(&entry->sequences[i].bytes);
	free(entry->name);
	free(entry->label);
	v8_lines_deinit(&entry->lines);
	array_deinit(&entry->rows);
	array_deinit(&entry->inlined);
	free(entry);
}

void v8_catalog_deinit(struct v8_catalog *catalog)
{
	map_deinit(&catalog->entries, entry_destroy);
}

/*
 * Reads a source from the process, without waiting for the notes. It may have moved or died since
 * the sample. V8 fills free memory upwards, so the rest is whole if the beginning still is.
 */
static bool count_lines(const struct v8_catalog *catalog, struct v8_lines *lines,
			const struct v8_note *note, const void *beginning)
{
	auto_free u8 *chunk = mem_resize(NULL, SOURCE_CHUNK, 1);
	u64 size = (u64)note->value << note->wide;

	for (u64 done = 0; done < size; done += SOURCE_CHUNK) {
		size_t next = min_u64(size - done, SOURCE_CHUNK);

		if (!runtime_read(catalog->process, note->link + done, chunk, next))
			return false;
		v8_lines_add(lines, cursor_over(chunk, next), note->wide);
	}
	return runtime_read(catalog->process, note->link, chunk, note->size) &&
	       !memcmp(chunk, beginning, note->size);
}

static void take_piece(const struct v8_catalog *catalog, struct v8_entry *entry,
		       const struct v8_note *note, struct cursor bytes)
{
	struct v8_sequence *sequence = sequence_of(entry, note->part);

	if (sequence->whole || note->start != sequence->count)
		return;
	if (!note->start)
		sequence->length = note->value;
	if (note->link && note->size >> note->wide < note->value) {
		sequence->whole = count_lines(catalog, &entry->lines, note, bytes.at);
		if (sequence->whole)
			return;
		v8_lines_deinit(&entry->lines);
	}
	if (note->part == V8_SOURCE)
		v8_lines_add(&entry->lines, bytes, note->wide);
	else if (note->part == V8_NAME)
		v8_text_widen(&sequence->bytes, bytes, note->wide);
	else
		buffer_put(&sequence->bytes, bytes.at, note->size);
	sequence->count += note->size >> note->wide;
	sequence->whole = sequence->count == sequence->length;

	if (note->part == V8_NAME && (sequence->whole || sequence->count >= V8_MAX_NAME)) {
		sequence->whole = true;
		sequence->bytes.size = min_u64(sequence->bytes.size, 2ULL * V8_MAX_NAME);
		entry->name = v8_text_name(bytes_of(entry, V8_NAME));
		buffer_deinit(&sequence->bytes);
	}
}

void v8_catalog_take(struct v8_catalog *catalog, struct cursor bytes)
{
	struct v8_note note;

	cursor_copy(&bytes, &note, sizeof(note));
	bytes = cursor_slice(&bytes, note.size);
	if (bytes.failed || note.size > V8_NOTE_BYTES || note.part > V8_INLINED_CALLS)
		return;

	struct v8_entry *entry = map_get(&catalog->entries, note.key);

	if (!entry) {
		if (catalog->entries.count >= V8_MAX_ENTRIES)
			v8_catalog_deinit(catalog);
		entry = mem_zalloc(sizeof(*entry));
		map_put(&catalog->entries, note.key, entry);
	}
	if (note.part >= V8_NAME) {
		note.wide = !!note.wide;
		take_piece(catalog, entry, &note, bytes);
	} else if (note.part != V8_INLINED_FUNCTION) {
		entry->known = true;
		entry->kind = note.part;
		entry->link = note.link;
		entry->value = note.value;
	} else if (note.value < MAX_INLINED_FUNCTIONS) {
		while (entry->inlined.count <= note.value)
			array_push(&entry->inlined, 0);
		entry->inlined.items[note.value] = note.link;
	}
}

static struct v8_entry *find(const struct v8_catalog *catalog, u64 key, enum v8_part kind)
{
	struct v8_entry *entry = map_get(&catalog->entries, key);

	return entry && entry->known && entry->kind == kind ? entry : NULL;
}

static u32 line_of(struct v8_entry *script, s32 offset)
{
	u32 line =
		sequence_of(script, V8_SOURCE)->whole ? v8_lines_find(&script->lines, offset) : 0;

	return line && (s64)line + (s32)script->value > 0 ? line + script->value : 0;
}

/* `offset` is where in the source the function is running, if that is known. */
static bool describe(const struct v8_catalog *catalog, u64 key, s32 offset, struct v8_frame *frame)
{
	struct v8_entry *function = find(catalog, key, V8_IS_FUNCTION);
	struct v8_entry *script = function ? find(catalog, function->link, V8_IS_SCRIPT) : NULL;

	if (!function || !function->name || (function->link && (!script || !script->name)))
		return false;
	*frame = (struct v8_frame){ .name = *function->name ? function->name : "(anonymous)" };
	if (!script)
		return true;

	u32 first_line = line_of(script, (s32)function->value);

	frame->file = *script->name ? script->name : "<anonymous>";
	frame->line = offset < 0 ? first_line : line_of(script, offset);
	if (!*function->name && first_line) {
		function->label = function->label ?: mem_printf("(anonymous:%u)", first_line);
		frame->name = function->label;
	}
	return true;
}

static const v8_rows *rows_of(const struct v8_catalog *catalog, struct v8_entry *code)
{
	if (!code->unpacked && sequence_of(code, V8_TABLE)->whole) {
		v8_unpack_positions(&code->rows, bytes_of(code, V8_TABLE), catalog->encodings);
		buffer_deinit(&sequence_of(code, V8_TABLE)->bytes);
		code->unpacked = true;
	}
	return &code->rows;
}

static const v8_rows *baseline_rows(const struct v8_catalog *catalog, struct v8_entry *code,
				    struct v8_entry *interpreted)
{
	const v8_rows *positions = rows_of(catalog, interpreted);

	if (!code->unpacked && interpreted->unpacked && sequence_of(code, V8_TABLE)->whole &&
	    sequence_of(code, V8_BYTECODES)->whole) {
		v8_unpack_baseline(&code->rows, bytes_of(code, V8_TABLE),
				   bytes_of(code, V8_BYTECODES), positions, catalog->encodings);
		buffer_deinit(&sequence_of(code, V8_TABLE)->bytes);
		buffer_deinit(&sequence_of(code, V8_BYTECODES)->bytes);
		code->unpacked = true;
	}
	return &code->rows;
}

/*
 * Returns 0 if any function between the position and the code's own is unknown. Maglev's table has
 * the right functions, but often gives the body of a loop the position of its head.
 */
static size_t inlined_frames(const struct v8_catalog *catalog, struct v8_entry *code,
			     struct v8_position position, struct v8_frame *frames)
{
	for (size_t count = 0; count < V8_MAX_DEPTH; count++) {
		s32 offset = code->kind == V8_IS_MAGLEV ? -1 : position.offset, function;

		if (position.call == V8_NOT_INLINED)
			return describe(catalog, code->link, offset, &frames[count]) ? count + 1 :
										       0;
		if (!v8_inlined_call(bytes_of(code, V8_INLINED_CALLS), position.call, &position,
				     &function) ||
		    (function != V8_NOT_INLINED && (size_t)function >= code->inlined.count))
			return 0;

		u64 key = function == V8_NOT_INLINED ? code->link : code->inlined.items[function];

		if (!describe(catalog, key, offset, &frames[count]))
			return 0;
	}
	return 0;
}

/*
 * Optimised code ends with slow paths, such as write barriers, and then its exits. Neither has
 * rows, and nothing says where the last row gives way to them. But Turbofan's never call a
 * function.
 */
static bool has_row(const struct v8_entry *code, u32 offset, bool calls_function)
{
	if (code->kind < V8_IS_MAGLEV)
		return true;
	if (offset >= code->value || !code->rows.count)
		return false;
	return offset < code->rows.items[code->rows.count - 1].start ||
	       (calls_function && code->kind == V8_IS_TURBOFAN);
}

size_t v8_catalog_frames(struct v8_catalog *catalog, u64 key, u32 offset, bool calls_function,
			 struct v8_frame frames[V8_MAX_DEPTH])
{
	struct v8_entry *code = map_get(&catalog->entries, key);
	const v8_rows *rows;

	if (!code || !code->known || code->kind == V8_IS_FUNCTION)
		return describe(catalog, key, -1, frames);
	if (code->kind == V8_IS_BASELINE) {
		struct v8_entry *interpreted = find(catalog, code->link, V8_IS_INTERPRETED);

		if (!interpreted)
			return 0;
		rows = baseline_rows(catalog, code, interpreted);
		code = interpreted;
	} else {
		rows = rows_of(catalog, code);
	}

	if (offset == V8_NO_OFFSET || !has_row(code, offset, calls_function))
		return describe(catalog, code->link, -1, frames);
	return inlined_frames(catalog, code, v8_position_at(rows, offset), frames) ?:
		       describe(catalog, code->link, -1, frames);
}
