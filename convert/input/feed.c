// SPDX-License-Identifier: BSD-2-Clause
#include "convert/input/feed.h"

#include <glob.h>
#include <time.h>

#include "convert/input/idlers.h"
#include "format/base/files.h"
#include "format/base/text.h"
#include "format/console/console.h"

#define DEFAULT_INPUT "perf.data"
#define TIMESTAMP_DIGITS 16

void feed_options_deinit(struct feed_options *options)
{
	array_deinit(&options->inputs);
	filter_deinit(&options->filter);
}

/* A recording that was rotated exists only as PATH.TIMESTAMP, once for each piece. */
static void add_path(struct feed *feed, const char *path)
{
	auto_buffer struct buffer pattern = {};
	on_exit_scope(globfree) glob_t pieces = {};

	for (const char *at = path; *at; at++)
		text_printf(&pattern, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
	text_put(&pattern, ".");
	for (int i = 0; i < TIMESTAMP_DIGITS; i++)
		text_put(&pattern, "[0-9]");
	buffer_put_u8(&pattern, 0);
	if (!access(path, F_OK) || glob((char *)pattern.data, 0, NULL, &pieces)) {
		array_push(&feed->paths, mem_strdup(path));
		return;
	}
	console_say("there is no %s, so reading its %zu pieces, from %s on", path, pieces.gl_pathc,
		    pieces.gl_pathv[0]);
	for (size_t i = 0; i < pieces.gl_pathc; i++)
		array_push(&feed->paths, mem_strdup(pieces.gl_pathv[i]));
}

static int open_input(struct feed *feed, const char *path, struct error *error)
{
	struct playback *playback = mem_zalloc(sizeof(*playback));

	array_push(&feed->inputs, playback);
	if (playback_open(playback, path, NULL, error))
		return -1;
	array_for_each(other, &feed->inputs) {
		if (*other != playback &&
		    same_file(&(*other)->source.status, &playback->source.status))
			return error_set(error, "%s is named twice, and would count twice", path);
	}
	return 0;
}

static int compare_inputs(const void *left, const void *right)
{
	const struct playback *a = *(struct playback *const *)left;
	const struct playback *b = *(struct playback *const *)right;

	return compare_u64(a->recording->first_sample_time, b->recording->first_sample_time) ?:
		       strcmp(a->source.name, b->source.name);
}

static int hide_idlers(struct feed *feed, struct error *error)
{
	array_for_each(input, &feed->inputs) {
		if (!S_ISREG((*input)->source.status.st_mode) ||
		    !strcmp((*input)->source.name, "stdin"))
			return error_set(error, "--hide-idle reads its input twice, so save the "
						"stream and name the file");
	}
	if (idlers_find(&feed->idlers, feed->paths.items, feed->paths.count, error))
		return -1;
	feed->weights.hidden = &feed->idlers;
	if (intern_count(&feed->idlers))
		console_say("hiding %u thread%s that only idled", intern_count(&feed->idlers),
			    intern_count(&feed->idlers) == 1 ? "" : "s");
	return 0;
}

static struct symbols_options symbols_for(const struct feed *feed)
{
	struct symbols_options symbols = playback_symbols(feed->playback, feed->options->symbols);

	if (feed->options->quiet)
		symbols.warnings = (struct warnings){};
	return symbols;
}

int feed_open(struct feed *feed, const struct feed_options *options, struct error *error)
{
	*feed = (struct feed){ .options = options, .weights = options->weights };
	feed->weights.filter = &options->filter;
	array_for_each(path, &options->inputs)
		add_path(feed, *path);
	if (!options->inputs.count)
		add_path(feed, DEFAULT_INPUT);
	array_for_each(path, &feed->paths) {
		if (open_input(feed, *path, error))
			return -1;
	}
	array_sort(&feed->inputs, compare_inputs);
	array_for_each(input, &feed->inputs) {
		if (weights_add_recording(&feed->weights, (*input)->recording, error))
			return error_prefix(error, "%s", (*input)->source.name);
	}
	feed->playback = feed->inputs.items[0];
	if (weights_prepare(&feed->weights, feed->playback->recording, error) ||
	    (options->hide_idle && hide_idlers(feed, error)))
		return -1;
	feed->resolver = resolver_create(feed->playback->recording, symbols_for(feed));
	feed->resolver->choice.kept = options->has_frames ? options->frames : FRAMES_MIXED;
	profile_init(&feed->profile, feed->resolver, &feed->weights, options->inlines);
	feed->profile.name = feed->playback->source.name;
	feed->profile.frames.overloads = options->overloads;
	feed->profile.nameless = &feed->nameless;
	return 0;
}

void feed_close(struct feed *feed)
{
	if (feed->resolver)
		profile_deinit(&feed->profile);
	resolver_destroy(feed->resolver);
	nameless_deinit(&feed->nameless);
	weights_deinit(&feed->weights);
	intern_deinit(&feed->idlers);
	array_for_each(input, &feed->inputs) {
		playback_close(*input);
		free(*input);
	}
	array_deinit(&feed->inputs);
	array_for_each(path, &feed->paths)
		free(*path);
	array_deinit(&feed->paths);
	feed->resolver = NULL;
}

const struct record *feed_next(struct feed *feed)
{
	while (feed->finished < feed->inputs.count) {
		if (playback_next(feed->playback))
			return &feed->playback->record;
		playback_finish(feed->playback);
		resolver_finish(feed->resolver);
		if (++feed->finished < feed->inputs.count) {
			feed->playback = feed->inputs.items[feed->finished];
			weights_enter(&feed->weights, feed->playback->recording);
			resolver_enter(feed->resolver, feed->playback->recording,
				       symbols_for(feed));
		} else if (feed->weights.negatives) {
			console_say("left out %llu samples whose %s is negative",
				    feed->weights.negatives, feed->weights.field);
		}
	}
	return NULL;
}

void feed_play(struct feed *feed)
{
	profile_begin_bulk(&feed->profile);
	for (const struct record *record; (record = feed_next(feed));)
		stage_take(&feed->profile.stage, record);
	profile_end_bulk(&feed->profile);
}

struct reader_counts feed_counts(const struct feed *feed)
{
	struct reader_counts sum = {};

	array_for_each(input, &feed->inputs)
		reader_counts_add(&sum, &(*input)->source.reader->counts);
	return sum;
}

struct trust feed_trust(const struct feed *feed)
{
	struct reader_counts counts = feed_counts(feed);
	struct trust trust = { counts.tally, feed->nameless.stacks, feed->nameless.unnamed };

	for (int end = 0; end < WALK_END_COUNT; end++)
		trust.tally.ends[end] += feed->resolver->walked.ends[end];
	trust.tally.unwinder = trust.tally.unwinder ?: TALLY_UNWINDER_CONVERT;
	trust.tally.lost = reader_counts_lost(&counts);
	trust.tally.throttles = counts.throttles;
	return trust;
}

char *feed_advice(const struct feed *feed)
{
	struct trust trust = feed_trust(feed);
	auto_free char *walks = tally_advice(&trust.tally);
	auto_free char *names = nameless_advice(&feed->nameless);

	if (walks && names)
		return mem_printf("%s; %s", walks, names);
	return walks ? take_pointer(walks) : take_pointer(names);
}

static bool overlaps(const struct time_windows *windows, u64 first, u64 last)
{
	return times_contain(windows, first) || times_clip(windows, &first, last - first);
}

int feed_explain_nothing(const struct feed *feed, struct error *error)
{
	const struct weights *weights = &feed->weights;
	struct reader_counts counts = feed_counts(feed);

	if (!counts.samples)
		return error_set(error, "the recording has no samples");
	if (filter_check_tasks(weights->filter, &feed->resolver->tasks, error))
		return error_prefix(error, "no sample passed the filters");
	if (overlaps(&weights->windows, counts.first_time, counts.last_time))
		return error_set(error, "no sample passed the filters; perfwalk info shows the "
					"events and times");

	u64 length = counts.last_time - counts.first_time;
	time_t start = weights->extent.wall_first / 1000000000;
	char clock[32] = "";
	struct tm parts;

	if (start && localtime_r(&start, &parts))
		strftime(clock, sizeof(clock), ", and begins at %T", &parts);
	return error_set(error,
			 "no sample passed the filters: the recording is --time 0s,%.3fs, or "
			 "%.6f,%.6f on its own clock%s",
			 length / 1e9, counts.first_time / 1e9, counts.last_time / 1e9, clock);
}

int feed_check_samples(const struct feed *feed, struct error *error)
{
	return feed->profile.samples.count ? 0 : feed_explain_nothing(feed, error);
}

const struct stat *feed_status(const struct feed *feed, const char *output)
{
	struct stat status = {};

	if (!strcmp(output, "-") ? !fstat(STDOUT_FILENO, &status) : !stat(output, &status)) {
		array_for_each(input, &feed->inputs) {
			if (same_file(&(*input)->source.status, &status))
				return &(*input)->source.status;
		}
	}
	return &feed->inputs.items[0]->source.status;
}
