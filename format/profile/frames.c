// SPDX-License-Identifier: BSD-2-Clause
#include "format/profile/frames.h"

#include <ctype.h>

#include "format/base/text.h"
#include "format/elf/demangle.h"

void frames_init(struct frames *frames, const struct locations *locations, bool inlines)
{
	*frames = (struct frames){ .locations = locations, .inlines = inlines };
	intern_add_string(&frames->strings, "");
}

void frames_deinit(struct frames *frames)
{
	intern_deinit(&frames->strings);
	array_deinit(&frames->all);
	array_deinit(&frames->spans);
	buffer_deinit(&frames->scratch);
}

u32 frames_add_string(struct frames *frames, const char *text)
{
	frames->scratch.size = 0;
	text_put_utf8(&frames->scratch, text ?: "");
	return intern_add(&frames->strings, frames->scratch.data, frames->scratch.size);
}

static u32 stand_in_name(struct frames *frames, const struct region *region, u64 offset)
{
	const char *path = region_path(region);

	if (!region->file || region->kind == OBJECT_JIT)
		return frames_add_string(frames, "[unknown]");
	/* No file stands behind a name such as [truncated] or [vsyscall]. */
	if (path[0] == '[' && region->kind == OBJECT_FILE)
		return frames_add_string(frames, path);

	auto_free char *name =
		mem_printf("%s+%#llx", basename(path),
			   region->kind == OBJECT_MODULE ? offset - region->start : offset);

	return frames_add_string(frames, name);
}

/* The length of a name without its version, as in memcpy@@GLIBC_2.14. "@plt" is no version. */
static size_t unversioned_length(const char *name)
{
	const char *at = strchr(name, '@');

	if (!at || at == name || !(at[1] == '@' || isupper((u8)at[1])) || strpbrk(at, " /:"))
		return strlen(name);
	return at - name;
}

static u32 function_name(struct frames *frames, const struct region *region,
			 const struct source_frame *source)
{
	if (region->kind != OBJECT_FILE && region->kind != OBJECT_VDSO)
		return frames_add_string(frames, source->name);

	const char *linkage = source->linkage ?: source->name;
	auto_free char *bare = mem_strndup(linkage, unversioned_length(linkage));
	auto_free char *name = frames->overloads ? demangle_with_parameters(bare) : NULL;

	/* A version keeps a name from being demangled. */
	if (!name && linkage[strlen(bare)])
		name = demangle(bare);
	if (!name)
		name = mem_strndup(source->name, unversioned_length(source->name));
	return frames_add_string(frames, name);
}

static void add_label(struct frames *frames, const char *text)
{
	u32 name = frames_add_string(frames, text);

	array_push(&frames->all,
		   (struct profile_frame){
			   .name = name, .linkage = name, .kind = FRAME_WAITING, .named = true });
}

static void add_frame(struct frames *frames, u32 number, const struct source_frame *source,
		      bool inlined)
{
	const struct region *region = locations_region_of(frames->locations, number);
	u64 offset = locations_get(frames->locations, number)->offset;
	struct profile_frame frame = { .line = source->line,
				       .named = source->name && !source->stand_in };

	frame.name = source->name ? function_name(frames, region, source) :
				    stand_in_name(frames, region, offset);
	frame.linkage = source->linkage ? frames_add_string(frames, source->linkage) : frame.name;
	frame.file = frames_add_string(frames, source->file);

	bool from_map = region->kind == OBJECT_JIT && frame.named;

	frame.kind = inlined					  ? FRAME_INLINED :
		     region->kernel				  ? FRAME_KERNEL :
		     from_map || script_is_address(region->start) ? FRAME_JIT :
								    FRAME_USER;
	frame.module =
		frames_add_string(frames, from_map && !inlined ? "[jit]" : region_path(region));
	array_push(&frames->all, frame);
}

static void add_location(struct frames *frames, u32 number)
{
	const struct location *location = locations_get(frames->locations, number);
	const struct region *region = locations_region_of(frames->locations, number);
	struct source_frame only = {};

	if (region->is_label) {
		add_label(frames, intern_key(&frames->locations->labels, location->offset));
		return;
	}
	if (region->object && frames->inlines) {
		const struct source_frames *found =
			symbols_frames(region->object, location->offset, location->time);

		for (u32 i = found->count; i--;)
			add_frame(frames, number, &found->frames[i], i + 1 < found->count);
		return;
	}
	if (region->object) {
		const struct symbol *symbol =
			symbols_function(region->object, location->offset, location->time);

		if (symbol)
			only = (struct source_frame){ .name = symbol->name,
						      .linkage = symbol->linkage,
						      .stand_in = symbol->stand_in };
	} else if (region->file) {
		only.name = region->file->path;
	}
	add_frame(frames, number, &only, false);
}

void frames_expect(struct frames *frames)
{
	while (frames->inlines && frames->regions_expected < frames->locations->regions.count) {
		const struct region *region =
			&frames->locations->regions.items[frames->regions_expected++];

		if (region->object)
			symbols_expect_frames(region->object);
	}
}

struct frame_span frames_look_up(struct frames *frames, u32 location)
{
	struct frame_span span = { .first = frames->all.count };
	u32 index = location + 1;

	if (location == LOCATION_WAITING)
		add_label(frames, WAITING_LABEL);
	else
		add_location(frames, location);
	span.count = frames->all.count - span.first;
	while (frames->spans.count <= index)
		array_push(&frames->spans, (struct frame_span){});
	return frames->spans.items[index] = span;
}

u32 frames_count(struct frames *frames, const u32 *locations, u32 depth)
{
	const struct frame_span *spans = frames->spans.items;
	u32 known = frames->spans.count, count = 0, done = 0;

	/* Nearly all are known, and a loop without a call is much faster. */
	for (; done < depth && locations[done] + 1 < known && spans[locations[done] + 1].count;
	     done++)
		count += spans[locations[done] + 1].count;
	for (; done < depth; done++)
		count += frames_of(frames, locations[done]).count;
	return count;
}

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[FRAME_KINDS] = {
		[FRAME_USER] = "user",	     [FRAME_KERNEL] = "kernel",	  [FRAME_JIT] = "jit",
		[FRAME_INLINED] = "inlined", [FRAME_WAITING] = "off-cpu", [FRAME_THREAD] = "thread",
	};

	return names[kind];
}
