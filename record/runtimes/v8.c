// SPDX-License-Identifier: BSD-2-Clause
/* JavaScript frames in node. bpf/runtimes/v8.h finds them, and bpf/shared/runtimes/v8.h is the
 * contract. */
#include "record/runtimes/v8_catalog.h"

struct v8_process {
	struct v8_build build;
	struct v8_catalog catalog;
};

static void publish(struct runtime_process *process, const struct v8_layout *layout,
		    const struct loadable *image, u64 bias)
{
	u64 start = ~0ULL, end = 0;

	array_for_each(segment, &image->segments) {
		if (segment->executable) {
			start = min_u64(start, segment->address);
			end = max_u64(end, segment->address + segment->size);
		}
	}

	struct v8_setup setup = { start + bias, end - start, *layout };

	runtime_publish(process, &setup, sizeof(setup));
}

static bool attach(struct runtime_process *process, const struct loadable *image, u64 bias)
{
	auto_free struct v8_process *v8 = mem_zalloc(sizeof(*v8));
	struct error error;

	if (v8_build_read(&v8->build, image, &error)) {
		runtime_warn(
			process,
			"JavaScript functions stay unnamed: %s; start node with --perf-basic-prof --interpreted-frames-native-stack",
			error.message);
		return false;
	}
	publish(process, &v8->build.layout, image, bias);
	v8_build_read_bytecodes(&v8->build, image);
	v8->catalog = (struct v8_catalog){ .encodings = &v8->build.encodings, .process = process };
	process->state = take_pointer(v8);
	return true;
}

static void take_note(struct runtime_process *process, u64 fingerprint __attribute__((unused)),
		      struct cursor bytes)
{
	struct v8_process *v8 = process->state;

	v8_catalog_take(&v8->catalog, bytes);
}

static void add_frames(struct runtime_process *process, u64 key, u32 offset, u64 anchor,
		       bool calls_function, struct script_frames *out)
{
	struct v8_process *v8 = process->state;
	struct v8_frame frames[V8_MAX_DEPTH];
	size_t count = v8_catalog_frames(&v8->catalog, key, offset, calls_function, frames);

	if (!count) {
		script_frames_add(out, anchor,
				  script_names_address(process->names, SCRIPT_UNKNOWN, NULL, 0),
				  true);
		return;
	}

	/* A builtin's symbol says more than its name in JavaScript: ArrayPrototypeSort, not sort.
	 */
	if (count == 1 && !frames->file && v8->build.names_builtins)
		return;

	/* The wrapper around a call to WebAssembly has a function that is only a number. */
	if (count == 1 && frames->file && !strncmp(frames->file, "wasm://", 7))
		return;
	for (const struct v8_frame *frame = frames; frame < frames + count; frame++)
		script_frames_add(
			out, anchor,
			script_names_address(process->names, frame->name, frame->file, frame->line),
			true);
}

static void decode(struct runtime_process *process, struct cursor words, struct script_frames *out)
{
	u64 sp = cursor_u64(&words);
	bool calls_function = false;

	while (cursor_left(&words) >= 2 * sizeof(u64)) {
		u64 key = cursor_u64(&words), place = cursor_u64(&words);
		u64 anchor = sp + (place >> 32);

		/* The function after it replaces the native frame that they may share. */
		if (place & V8_PLACE_NATIVE) {
			script_frames_add(out, anchor, key, true);
			continue;
		}
		add_frames(process, key, (u32)place >> V8_PLACE_OFFSET_SHIFT, anchor,
			   calls_function, out);
		calls_function = true;
	}
}

static void detach(struct runtime_process *process)
{
	struct v8_process *v8 = process->state;

	v8_catalog_deinit(&v8->catalog);
	free(v8);
}

const struct runtime v8_runtime = {
	.name = "V8",
	.reads_process = true,
	.recognize = v8_is_in,
	.attach = attach,
	.decode = decode,
	.take_note = take_note,
	.detach = detach,
};
