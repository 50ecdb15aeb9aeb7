// SPDX-License-Identifier: BSD-2-Clause
/* The profile model, fed as the recorder would feed it: typed records, and no file. */
#include "tests/unit/unit.h"

#include <sys/mman.h>

#include "format/base/text.h"
#include "format/perf/private.h"
#include "format/profile/profile.h"

#define PID 7
#define APP 0x400000ULL
#define KERNEL 0xffffffff81000000ULL

enum {
	CLOCK_ID = 1,
	WAIT_ID
};

struct model {
	struct recording recording;
	struct filter filter;
	struct weights weights;
	struct resolver *resolver;
	struct profile profile;
	struct buffer warnings;
	struct buffer listing;
	u64 time;
};

static void keep_warning(void *context, const char *message)
{
	text_printf(context, "%s\n", message);
}

static void feed(struct model *model, struct record record)
{
	record.who.time = model->time += 1000;
	stage_take(&model->profile.stage, &record);
}

static void map(struct model *model, u32 pid, u16 misc, u64 start, const char *path)
{
	feed(model, (struct record){
			    .type = PERF_RECORD_MMAP2,
			    .misc = misc,
			    .who = { pid, pid },
			    .mapped = { .start = start,
					.size = 0x1000,
					.protection = PROT_EXEC,
					.path = path },
		    });
}

static void begin(struct model *model, bool wall)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .sample_type = PERF_SAMPLE_IP };
	on_exit_scope(metadata_deinit) struct metadata metadata = {};
	struct symbols_options symbols = { .symfs = "/dev/null",
					   .warnings = { keep_warning, &model->warnings } };
	struct error error;

	*model = (struct model){ .weights = { .filter = &model->filter, .wall = wall } };
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	metadata_add_event(&metadata, &attr, "cpu-clock", &(u64){ CLOCK_ID }, 1);
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	metadata_add_event(&metadata, &attr, OFF_CPU_EVENT, &(u64){ WAIT_ID }, 1);
	assert_true(recording_describe(&model->recording, &metadata));
	assert_int_equal(weights_prepare(&model->weights, &model->recording, &error), 0);
	model->resolver = resolver_create(&model->recording, symbols);
	profile_init(&model->profile, model->resolver, &model->weights, false);
	feed(model,
	     (struct record){ .type = PERF_RECORD_COMM, .who = { PID, PID }, .comm = "app" });
	map(model, PID, PERF_RECORD_MISC_USER, APP, "/bin/app");
}

static void end(struct model *model)
{
	profile_deinit(&model->profile);
	resolver_destroy(model->resolver);
	weights_deinit(&model->weights);
	recording_deinit(&model->recording);
	buffer_deinit(&model->warnings);
	buffer_deinit(&model->listing);
}

/* A sample at an offset in the program, called from offset 0x20. */
static void sample(struct model *model, u32 type, u64 id, u64 offset, u64 period)
{
	const u64 frames[] = { APP + offset, APP + 0x20 };

	feed(model, (struct record){
			    .type = type,
			    .misc = PERF_RECORD_MISC_USER,
			    .who = { PID, PID, .id = id },
			    .sample = { frames[0], period, .user = { frames, ARRAY_SIZE(frames) } },
		    });
}

/* A line for each total: series, thread and frames, samples, weight. */
static const char *list_totals(struct model *model)
{
	struct profile *profile = &model->profile;
	struct frames *frames = &profile->frames;
	struct buffer *out = &model->listing;

	out->size = 0;
	array_for_each(total, &profile->totals) {
		u32 count;
		const u32 *numbers = profile_expand(profile, total->stack, &count);

		text_printf(out, "%u %s", total->series, frames_string(frames, total->comm));
		for (u32 i = 0; i < count; i++)
			text_printf(out, ";%s",
				    frames_string(frames, frames->all.items[numbers[i]].name));
		text_printf(out, " %llu %llu\n", total->samples, total->weight);
	}
	buffer_put_u8(out, 0);
	return (const char *)out->data;
}

TEST(totals_grow_as_records_come)
{
	struct model model;

	begin(&model, false);
	sample(&model, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 100);
	assert_string_equal(list_totals(&model), "0 app;app+0x20;app+0x10 1 100\n");
	sample(&model, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 50);
	sample(&model, PERF_RECORD_SAMPLE, WAIT_ID, 0x10, 7);
	map(&model, PID, PERF_RECORD_MISC_USER, APP, "/bin/next");
	sample(&model, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 1);
	assert_string_equal(list_totals(&model), "0 app;app+0x20;app+0x10 2 150\n"
						 "1 app;app+0x20;app+0x10 1 7\n"
						 "0 app;next+0x20;next+0x10 1 1\n");
	buffer_put_u8(&model.warnings, 0);
	assert_non_null(strstr((char *)model.warnings.data, "/bin/next"));
	end(&model);
}

TEST(marks_and_strange_events_count_for_nothing)
{
	struct model model;

	begin(&model, false);
	for (u32 mark = RECORD_WALK; mark <= RECORD_END; mark++) {
		if (!record_is_private(&(struct record){ .type = mark }))
			sample(&model, mark, CLOCK_ID, 0x10, 1);
	}
	sample(&model, PERF_RECORD_SAMPLE, 0, 0x10, 1);
	sample(&model, PERF_RECORD_SAMPLE, WAIT_ID + 1, 0x10, 1);
	assert_string_equal(list_totals(&model), "");
	end(&model);
}

TEST(wall_joins_running_and_waiting)
{
	struct model model;

	begin(&model, true);
	sample(&model, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 100);
	sample(&model, PERF_RECORD_SAMPLE, WAIT_ID, 0x30, 900);
	assert_string_equal(list_totals(&model), "0 app;app+0x20;app+0x10 1 100\n"
						 "0 app;app+0x20;app+0x30;[off-cpu] 1 900\n");
	end(&model);
}

/* Enough for many batches, with stacks that are new until late, and that two names share. */
static void feed_many(struct model *model)
{
	for (u32 i = 0; i < 100000; i++) {
		if (i == 70000)
			feed(model, (struct record){ .type = PERF_RECORD_COMM,
						     .who = { PID, PID },
						     .comm = "renamed" });
		sample(model, PERF_RECORD_SAMPLE, i % 3 ? CLOCK_ID : WAIT_ID, i * 7 % (i / 25 + 1),
		       i + 1);
	}
}

TEST(totals_made_in_bulk_are_the_same)
{
	struct model singly, bulk;

	begin(&singly, true);
	begin(&bulk, true);
	feed_many(&singly);
	profile_begin_bulk(&bulk.profile);
	feed_many(&bulk);
	profile_end_bulk(&bulk.profile);
	sample(&singly, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 1);
	sample(&bulk, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 1);
	assert_true(bulk.profile.totals.count > 4000);
	assert_string_equal(list_totals(&bulk), list_totals(&singly));
	end(&singly);
	end(&bulk);
}

TEST(only_the_kernels_callers_are_return_addresses)
{
	const u64 kernel[] = { KERNEL + 0x40, KERNEL + 0x80 }, user[] = { APP + 0x10, APP + 0x20 };
	const u64 expected[] = { KERNEL + 0x40, KERNEL + 0x7f, 0x10, 0x20 };
	struct model model;

	begin(&model, false);
	map(&model, NO_TASK, PERF_RECORD_MISC_KERNEL, KERNEL, "[kernel.kallsyms]_text");
	feed(&model, (struct record){
			     .type = PERF_RECORD_SAMPLE,
			     .misc = PERF_RECORD_MISC_KERNEL,
			     .who = { PID, PID, .id = CLOCK_ID },
			     .sample = { kernel[0], 1, kernel, 2, .user = { user, 2 } },
		     });
	assert_int_equal(model.profile.totals.count, 1);

	struct location_stack stack = profile_stack(&model.profile, 0);

	assert_int_equal(stack.depth, ARRAY_SIZE(expected));
	for (u32 i = 0; i < ARRAY_SIZE(expected); i++)
		assert_int_equal(
			locations_get(&model.resolver->locations, stack.locations[i])->offset,
			expected[i]);
	end(&model);
}

TEST(a_build_id_record_names_its_file)
{
	struct build_id id = build_id_from_bytes((const u8 *)"12345678", 8);
	struct model model;

	begin(&model, false);
	feed(&model, (struct record){
			     .type = PERF_TOOL_BUILD_ID,
			     .misc = PERF_RECORD_MISC_USER,
			     .mapped = { .build_id = id, .path = "/bin/app" },
		     });
	sample(&model, PERF_RECORD_SAMPLE, CLOCK_ID, 0x10, 1);
	assert_true(
		build_id_equal(&locations_region_of(&model.resolver->locations, 0)->build_id, &id));
	end(&model);
}

UNIT_MAIN(cmocka_unit_test(totals_grow_as_records_come),
	  cmocka_unit_test(marks_and_strange_events_count_for_nothing),
	  cmocka_unit_test(wall_joins_running_and_waiting),
	  cmocka_unit_test(totals_made_in_bulk_are_the_same),
	  cmocka_unit_test(only_the_kernels_callers_are_return_addresses),
	  cmocka_unit_test(a_build_id_record_names_its_file))
