// SPDX-License-Identifier: BSD-2-Clause
#include "format/profile/nameless.h"

#include "format/base/text.h"
#include "format/profile/jit_makers.h"

/* Verdicts are summed over a stack, which has fewer than 2^15 frames. */
enum verdict {
	VERDICT_NAMED = 1,
	VERDICT_UNNAMED = 1 + BIT(16),
	VERDICT_UNNAMED_JIT = 1 + BIT(16) + BIT(31),
};

void nameless_deinit(struct nameless *nameless)
{
	array_deinit(&nameless->verdicts);
	array_deinit(&nameless->cause_by_region);
	intern_deinit(&nameless->texts);
	array_deinit(&nameless->causes);
}

static enum verdict judge(const struct locations *locations, u32 number)
{
	const struct location *location = locations_get(locations, number);
	const struct region *region = locations_region_of(locations, number);

	/* Nothing could name the vDSO's inner functions, or a mark such as [truncated]. */
	if (!region->object || region->kind == OBJECT_VDSO ||
	    (region->kind == OBJECT_FILE && region_path(region)[0] == '['))
		return region->file || !region->kernel ? VERDICT_NAMED : VERDICT_UNNAMED;

	const struct symbol *symbol =
		symbols_function(region->object, location->offset, location->time);

	if (symbol && script_is_address(region->start) && script_name_is_flaw(symbol->name))
		return VERDICT_UNNAMED_JIT;
	if (symbol && !symbol->stand_in)
		return VERDICT_NAMED;
	return region->kind == OBJECT_JIT && region->file ? VERDICT_UNNAMED_JIT : VERDICT_UNNAMED;
}

static char *describe_jit(const struct task *task)
{
	u32 maker = jit_maker_of(&task->process->code.space);

	return mem_printf("JIT code of %s): %s", jit_maker_name(maker, task->comm),
			  jit_maker_remedy(maker));
}

static char *describe(const struct region *region, const struct task *task)
{
	if (region->kernel)
		return mem_strdup("kernel code): read the file as root where it was recorded, or "
				  "run perfwalk archive there");
	if (!region->file)
		return mem_strdup("addresses that nothing maps): if perf -g recorded them, record "
				  "with perfwalk, which needs no frame pointers");
	if (script_is_address(region->start))
		return mem_strdup(
			"script frames that could not be read): markers stand for them, and "
			"--frames native gives the rest");
	if (region->kind == OBJECT_JIT)
		return describe_jit(task);
	return mem_printf("%s): install its debug symbols, or try --debuginfod",
			  basename(region->file->path));
}

static void blame(struct nameless *nameless, const struct locations *locations, u32 location,
		  const struct task *task)
{
	u32 region = locations_get(locations, location)->region;

	while (nameless->cause_by_region.count <= region)
		array_push(&nameless->cause_by_region, 0);

	u32 *cause = &nameless->cause_by_region.items[region];

	if (!*cause) {
		auto_free char *text = describe(&locations->regions.items[region], task);
		bool jit = nameless->verdicts.items[location] == VERDICT_UNNAMED_JIT;

		*cause = intern_add_string(&nameless->texts, text) + 1;
		if (*cause > nameless->causes.count)
			array_push(&nameless->causes, (struct nameless_cause){ .jit = jit });
	}
	nameless->causes.items[*cause - 1].stacks++;
	nameless->unnamed++;
}

void nameless_count(struct nameless *nameless, const struct locations *locations,
		    const struct resolved_sample *sample)
{
	const u32 *stack = sample->stack;
	u64 sum = 0;

	while (nameless->verdicts.count < locations->all.count)
		array_push(&nameless->verdicts, 0);

	u32 *verdicts = nameless->verdicts.items;

	for (u32 i = 0; i < sample->depth; i++)
		sum += verdicts[stack[i]];
	if ((u16)sum != sample->depth) { /* some are new */
		sum = 0;
		for (u32 i = 0; i < sample->depth; i++) {
			if (!verdicts[stack[i]])
				verdicts[stack[i]] = judge(locations, stack[i]);
			sum += verdicts[stack[i]];
		}
	}
	nameless->stacks++;

	bool jit = sum >> 31;
	u32 unnamed = sum >> 16 & (BIT(15) - 1), at = 0;

	if (!jit && verdicts[stack[0]] == VERDICT_NAMED && 2 * unnamed <= sample->depth)
		return;
	while (jit ? verdicts[stack[at]] != VERDICT_UNNAMED_JIT :
		     verdicts[stack[at]] == VERDICT_NAMED)
		at++;
	blame(nameless, locations, stack[at], sample->task);
}

/* The commonest cause, or the commonest in JIT code. NULL if there is none. */
static const struct nameless_cause *commonest(const struct nameless *nameless, bool jit)
{
	const struct nameless_cause *found = NULL;

	array_for_each(cause, &nameless->causes) {
		if ((cause->jit || !jit) && (!found || cause->stacks > found->stacks))
			found = cause;
	}
	return found;
}

char *nameless_advice(const struct nameless *nameless)
{
	const struct nameless_cause *first = commonest(nameless, false);
	const struct nameless_cause *jit = commonest(nameless, true);
	struct buffer line = {};

	if (nameless->unnamed <= nameless->stacks / 100)
		return NULL;
	text_printf(&line, "%.1f%% of stacks are unnamed (%s",
		    100.0 * nameless->unnamed / nameless->stacks,
		    first->stacks < nameless->unnamed ? "mostly " : "");
	text_put_line(&line, intern_key(&nameless->texts, first - nameless->causes.items));
	if (jit && jit != first && jit->stacks > nameless->stacks / 100) {
		text_printf(&line, "; for %.1f%% (", 100.0 * jit->stacks / nameless->stacks);
		text_put_line(&line, intern_key(&nameless->texts, jit - nameless->causes.items));
	}
	buffer_put_u8(&line, 0);
	return (char *)line.data;
}
