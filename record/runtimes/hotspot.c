// SPDX-License-Identifier: BSD-2-Clause
/* HotSpot's half in the recorder: from the words of its walk to named frames. */
#include "record/runtimes/hotspot_code.h"

#define FROZEN "[frames in the heap]"

/* Beyond these, what has been read of one VM is forgotten, and read again as it is needed. */
#define MAX_CODE_BYTES (128 << 20)
#define MAX_METHODS (1 << 18)

#define STUB_NAME_MAX 96

_Static_assert(sizeof(struct hotspot_setup) <= RUNTIME_SETUP_SIZE, "the setup must fit");

struct hotspot {
	struct hotspot_vm vm;
	struct hotspot_code code;
	struct map stubs; /* by the address of a blob's name: its frame's name */
};

/* A pair of words. */
struct found {
	enum hotspot_kind kind;
	u64 address;
	u32 identity, position;
};

/* Where the frames of one run go. */
struct run {
	struct runtime_process *process;
	struct script_frames *out;
	u64 sp;
};

static bool attach(struct runtime_process *process, const struct loadable *image, u64 bias)
{
	struct hotspot *hotspot = mem_zalloc(sizeof(*hotspot));

	hotspot_vm_init(&hotspot->vm, process, image, bias);
	process->state = hotspot;

	/* An empty setup already keeps the native walk from trusting frame pointers. */
	runtime_publish(process, &(struct hotspot_setup){}, sizeof(struct hotspot_setup));
	return true;
}

static bool prepare(struct runtime_process *process)
{
	struct hotspot *hotspot = process->state;
	struct hotspot_setup setup;
	struct error error;
	int ready = hotspot_vm_prepare(&hotspot->vm, &setup, &error);

	if (ready < 0) {
		runtime_warn(process, "%s, so its stacks end at Java code; JDK 8 to 25 can be read",
			     error.message);
	} else if (ready) {
		runtime_publish(process, &setup, sizeof(setup));
		process->keeps_frame_pointers =
			hotspot_vm_flag(&hotspot->vm, "PreserveFramePointer");
	}
	return ready;
}

static void detach(struct runtime_process *process)
{
	struct hotspot *hotspot = process->state;

	hotspot_code_deinit(&hotspot->code);
	map_deinit(&hotspot->stubs, free);
	free(hotspot);
}

/* The native walk has one frame for the whole run, which these take the place of. */
static void add_frame(const struct run *run, u64 address)
{
	script_frames_add(run->out, run->sp, address, true);
}

static void add_label(const struct run *run, const char *text)
{
	add_frame(run, script_names_address(run->process->names, text, NULL, 0));
}

static void add_method(const struct run *run, struct hotspot_method *method, u32 bytecode)
{
	struct script_names *names = run->process->names;

	if (!method) {
		add_label(run, SCRIPT_JAVA_UNKNOWN);
		return;
	}
	if (!method->frame)
		method->frame = script_names_address(names, method->name, method->file, 0);
	add_frame(run,
		  script_names_line(names, method->frame, hotspot_method_line(method, bytecode)));
}

static void add_compiled(const struct run *run, const struct found *found)
{
	struct hotspot *hotspot = run->process->state;
	struct hotspot_place place = { found->address, found->identity, found->position,
				       found->kind == HOTSPOT_INTERRUPTED };
	struct hotspot_scope scopes[HOTSPOT_MAX_INLINED];
	u32 count = hotspot_code_scopes(&hotspot->code, &hotspot->vm, &place, scopes);

	for (u32 i = 0; i < count; i++)
		add_method(run, scopes[i].method, scopes[i].bytecode);
}

static const char *stub_name(struct hotspot *hotspot, u64 address)
{
	char text[STUB_NAME_MAX], *name = map_get(&hotspot->stubs, address);

	if (name || !address)
		return name ?: "[JVM interpreter]";
	hotspot_vm_string(&hotspot->vm, address, text, sizeof(text));
	if (!text[0])
		return "[JVM stub]";
	name = mem_printf("[JVM %s]", text);
	map_put(&hotspot->stubs, address, name);
	return name;
}

static void add_found(const struct run *run, const struct found *found)
{
	struct hotspot *hotspot = run->process->state;

	if (found->kind == HOTSPOT_INTERPRETED)
		add_method(run,
			   hotspot_methods_find(&hotspot->code.methods, &hotspot->vm,
						found->address, found->identity),
			   found->position);
	else if (found->kind == HOTSPOT_STUB)
		add_label(run, stub_name(hotspot, found->address));
	else if (found->kind == HOTSPOT_FROZEN)
		add_label(run, FROZEN);
	else
		add_compiled(run, found);
}

/* Past the last word, every pair begins a run. */
static struct found take_pair(struct cursor *words)
{
	u64 first = cursor_u64(words), second = cursor_u64(words);

	return (struct found){ first >> HOTSPOT_KIND_SHIFT, first & (BIT(HOTSPOT_KIND_SHIFT) - 1),
			       second >> 32, second };
}

/* Steps over the rest of a run, and returns how many of its pairs count. */
static u32 measure_run(struct cursor *words)
{
	for (u32 count = 0;; count++) {
		struct cursor before = *words;
		enum hotspot_kind kind = take_pair(words).kind;

		if (kind == HOTSPOT_ASTRAY)
			return min_u64(count, 1);
		if (kind == HOTSPOT_RUN) {
			*words = before;
			return count;
		}
	}
}

static void decode(struct runtime_process *process, struct cursor words, struct script_frames *out)
{
	struct hotspot *hotspot = process->state;

	if (hotspot->code.bytes > MAX_CODE_BYTES || hotspot->code.methods.known.count > MAX_METHODS)
		hotspot_code_deinit(&hotspot->code);
	while (hotspot->vm.release && cursor_left(&words)) {
		struct run run = { process, out, take_pair(&words).address };
		struct cursor frames = words;

		for (u32 left = measure_run(&words); left; left--) {
			struct found found = take_pair(&frames);

			if (found.kind != HOTSPOT_ASSUMED) {
				add_found(&run, &found);
			} else if (!hotspot_code_bears_out(&hotspot->code, &hotspot->vm,
							   found.address, found.identity,
							   found.position)) {
				script_frames_add(out, run.sp, SCRIPT_CUT, false);
				return;
			}
		}
	}
}

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.reads_process = true,
	.misleads_guesses = true,
	.recognize = hotspot_vm_recognize,
	.attach = attach,
	.decode = decode,
	.prepare = prepare,
	.detach = detach,
};
