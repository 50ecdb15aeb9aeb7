// SPDX-License-Identifier: BSD-2-Clause
#include "convert/out/formats.h"

#include "format/console/console.h"

/* The first suffix that fits wins, so .speedscope.json comes before .json. */
const struct output_format output_formats[] = {
	{ "folded", ".folded .collapsed ", "stacks for flame graph tools", .write = folded_write,
	  .has_lines = true, .inverts = true },
	{ "svg", ".svg ", "an interactive flame graph", .write = svg_write, .has_lines = true,
	  .inverts = true },
	{ "html", ".html .htm ", "a flame graph, a table and a heat map over time",
	  .write = html_write, .has_lines = true, .inverts = true },
	{ "pprof", ".pprof .pb ", "for go tool pprof", .write = pprof_write, .binary = true,
	  .always_gzip = true },
	{ "speedscope", ".speedscope.json .speedscope ", "for speedscope",
	  .write = speedscope_write },
	{ "firefox", ".json ", "for the Firefox Profiler", .write = firefox_write },
	{ "perfetto", ".pftrace .perfetto-trace .perfetto ", "for Perfetto",
	  .write = perfetto_write, .binary = true },
	{ "callgrind", ".callgrind ", "for KCachegrind", .write = callgrind_write },
	{ "script", ".script .txt ", "perf script's text, with inline frames",
	  .write = script_write, .has_lines = true },
	{ "perf", ".data ", "perf.data, with callchains for stack copies", .write = perf_write,
	  .binary = true, .rewrites = true },
	{},
};

const struct output_format *format_by_name(const char *name)
{
	for (const struct output_format *format = output_formats; format->name; format++) {
		if (!strcmp(format->name, name))
			return format;
	}
	return NULL;
}

static bool ends_with(const char *path, size_t length, const char *suffix, size_t suffix_length)
{
	return length >= suffix_length &&
	       !strncasecmp(path + length - suffix_length, suffix, suffix_length);
}

bool path_means_gzip(const char *path)
{
	return ends_with(path, strlen(path), ".gz", strlen(".gz"));
}

const struct output_format *format_by_suffix(const char *path)
{
	size_t length = strlen(path) - (path_means_gzip(path) ? strlen(".gz") : 0);

	/* The name that KCachegrind's file dialog looks for. */
	if (!strncmp(basename(path), "callgrind.out", strlen("callgrind.out")))
		return format_by_name("callgrind");
	for (const struct output_format *format = output_formats; format->name; format++) {
		for (const char *at = format->suffixes; *at; at += strcspn(at, " ") + 1) {
			if (ends_with(path, length, at, strcspn(at, " ")))
				return format;
		}
	}
	return NULL;
}

void format_collect_totals(struct conversion *conversion)
{
	struct feed *feed = &conversion->feed;

	profile_begin_bulk(&feed->profile);
	for (const struct record *record;
	     !conversion->output->failure && (record = feed_next(feed));) {
		stage_take(&feed->profile.stage, record);
		output_file_drain(conversion->output);
	}
	profile_end_bulk(&feed->profile);
	if (!conversion->output->failure)
		format_advise(conversion, !feed->profile.samples.count);
}

void format_collect(struct conversion *conversion, profile_adder *add, void *context)
{
	conversion->feed.profile.add = add;
	conversion->feed.profile.context = context;
	format_collect_totals(conversion);
}

void format_advise(const struct conversion *conversion, bool empty)
{
	auto_free char *advice = feed_advice(&conversion->feed);
	struct error error;

	if (advice)
		console_say("%s", advice);
	if (empty && feed_explain_nothing(&conversion->feed, &error))
		console_say("%s", error.message);
}

u32 format_main_series(const struct profile *profile, const char *fate_of_others)
{
	u32 others, first = profile_main_series(profile, &others);

	if (others)
		console_say(
			"this format holds one event, so it has %s, and %u more %s; choose with -e",
			weights_series(profile->weights, first).name, others, fate_of_others);
	return first;
}
