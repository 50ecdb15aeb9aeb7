// SPDX-License-Identifier: BSD-2-Clause
/* perfwalk show: the command line, and the steps from a recording to an answer. */
#include "convert/answers/pedigree.h"
#include "convert/answers/stalls.h"
#include "convert/answers/survey.h"
#include "convert/commands/commands.h"
#include "convert/commands/selection.h"
#include "format/console/console.h"

#define STALLS_USUAL 10

enum long_option {
	VIEW_HOTTEST = SELECTION_OWN_OPTIONS,
	VIEW_CALLERS,
	VIEW_CALLEES,
	VIEW_TREE,
	VIEW_LINES,
	VIEW_PROCESSES,
	VIEW_STALLS,
	OPTION_SORT,
	OPTION_MIN,
	OPTION_SOURCE,
	OPTION_JSON,
};

static const struct option options[] = {
	{ "callers", required_argument, NULL, VIEW_CALLERS },
	{ "callees", required_argument, NULL, VIEW_CALLEES },
	{ "tree", no_argument, NULL, VIEW_TREE },
	{ "lines", required_argument, NULL, VIEW_LINES },
	{ "processes", no_argument, NULL, VIEW_PROCESSES },
	{ "stalls", no_argument, NULL, VIEW_STALLS },
	{ "sort", required_argument, NULL, OPTION_SORT },
	{ "min", required_argument, NULL, OPTION_MIN },
	{ "source", required_argument, NULL, OPTION_SOURCE },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "rows", required_argument, NULL, 'n' },
	{ "help", no_argument, NULL, 'h' },
	SELECTION_LONG_OPTIONS,
	{},
};

struct show {
	struct feed_options selection;
	struct question question;
	enum long_option view;

	struct feed feed;
	struct pedigree pedigree;
	struct stalls stalls;
	struct answer answer;
};

static int help(void)
{
	printf("usage: perfwalk show [FILE...] [VIEW] [OPTIONS]\n"
	       "\n"
	       "Says where the time went, in a screenful. Without a view, it lists the hottest functions.\n"
	       "\n"
	       "Views:\n"
	       "      --callers NAME   who calls a function\n"
	       "      --callees NAME   what a function calls\n"
	       "      --tree           all calls, pruned to what matters\n"
	       "      --lines NAME     a function's source, with the time of each line\n"
	       "      --processes      the tree of processes, with their command lines\n"
	       "      --stalls         the longest single waits, of a recording with --off-cpu\n"
	       "\n"
	       "Output:\n"
	       "  -n, --rows N         this many rows, or all, instead of a screenful\n"
	       "      --min PERCENT    leave out what takes less\n"
	       "      --sort KEY       list the functions just once, by self or by total\n"
	       "      --inline         count inlined functions as functions of their own\n"
	       "      --no-inline      count them towards their callers (the default)\n"
	       "      --source FOLDER  where --lines looks for sources that have moved\n"
	       "      --json           print JSON\n"
	       "\n"
	       "Samples:\n"
	       "  -i, --input FILE     a recording or an archive; - is stdin (default perf.data)\n"
	       "%s\n"
	       "Examples:\n"
	       "  perfwalk show --callers malloc\n"
	       "  perfwalk show build.data --processes\n"
	       "  perfwalk show --wall --comm server --tree\n",
	       selection_help);
	return EXIT_SUCCESS;
}

static int apply_option(struct show *show, int option, const char *value, struct error *error)
{
	struct question *question = &show->question;

	switch (option) {
	case VIEW_CALLERS ... VIEW_STALLS:
		if (show->view != VIEW_HOTTEST)
			return error_set(error,
					 "there is room for one view; run it again for the next");
		show->view = option;
		question->function = value;
		return 0;
	case OPTION_SORT:
		question->self_only = !strcmp(value, "self");
		question->total_only = !strcmp(value, "total");
		if (!question->self_only && !question->total_only)
			return error_set(error, "--sort is self or total, not '%s'", value);
		return 0;
	case OPTION_MIN:
		return answer_parse_percent("--min", value, &question->min_percent, error);
	case OPTION_SOURCE:
		question->sources = value;
		return 0;
	case OPTION_JSON:
		question->json = true;
		return 0;
	case 'n':
		return answer_parse_rows(value, &question->rows, error);
	default:
		return selection_apply(&show->selection, option, value, error);
	}
}

static int check(struct show *show, struct error *error)
{
	const struct question *question = &show->question;
	const struct weights *weights = &show->selection.weights;

	if ((question->self_only || question->total_only) && show->view != VIEW_HOTTEST)
		return error_set(error,
				 "--sort orders the list of functions, so it goes with no view");
	if (question->sources && show->view != VIEW_LINES)
		return error_set(error, "--source goes only with --lines");
	if (question->min_percent > 100)
		return error_set(error, "--min is a share of the whole, so it is at most 100%%");
	if (show->view == VIEW_STALLS && (weights->by_samples || weights->field || weights->wall))
		return error_set(
			error,
			"--stalls lists waits by their length, so it takes neither --weight nor --wall");
	show->selection.inlines |= show->view == VIEW_LINES;
	return 0;
}

static void play(struct show *show)
{
	struct feed *feed = &show->feed;

	if (show->view == VIEW_STALLS)
		stalls_init(&show->stalls, &feed->profile, show->question.rows ?: STALLS_USUAL);
	profile_begin_bulk(&feed->profile);
	for (const struct record *record; (record = feed_next(feed));) {
		if (show->view == VIEW_STALLS)
			stalls_follow(&show->stalls, record);
		stage_take(&feed->profile.stage, record);
		if (show->view == VIEW_PROCESSES)
			pedigree_follow(&show->pedigree, &feed->resolver->tasks, record);
	}
	profile_end_bulk(&feed->profile);
}

static s64 choose_series(const struct show *show, struct error *error)
{
	const struct weights *weights = &show->feed.weights;
	u32 others;

	if (show->view != VIEW_STALLS)
		return profile_main_series(&show->feed.profile, &others);
	for (u32 series = 0; series < weights_series_count(weights); series++) {
		const struct recorded_event *event = weights_series(weights, series).event;

		if (event->off_cpu && !weights_take_event(weights, event))
			return error_set(error, "--stalls reads the event %s, so leave out -e",
					 event->name);
		if (event->off_cpu)
			return series;
	}
	return error_set(
		error, "--stalls needs waits, and this recording has none; record with --off-cpu");
}

static int write_view(struct show *show, struct error *error)
{
	struct answer *answer = &show->answer;

	switch (show->view) {
	case VIEW_CALLERS:
		return call_trees_write_callers(answer, error);
	case VIEW_CALLEES:
		return call_trees_write_callees(answer, error);
	case VIEW_TREE:
		return call_trees_write_all(answer, error);
	case VIEW_LINES:
		return source_lines_write(answer, error);
	case VIEW_PROCESSES:
		pedigree_write(&show->pedigree, answer);
		return 0;
	case VIEW_STALLS:
		stalls_write(&show->stalls, answer);
		return 0;
	default:
		hottest_write(answer);
		return 0;
	}
}

static int run(struct show *show, struct error *error)
{
	struct answer *answer = &show->answer;

	if (feed_open(&show->feed, &show->selection, error))
		return -1;
	play(show);

	s64 series = choose_series(show, error);

	if (series < 0 || feed_check_samples(&show->feed, error))
		return -1;
	answer_init(answer, &show->question);
	survey_take(answer, &show->feed, series);
	if (show->question.json)
		survey_put_json(&answer->json, answer, &show->feed);
	else
		survey_put(&answer->sheet, "", answer, &show->feed);
	return write_view(show, error) ?: answer_print(answer, error);
}

static void show_deinit(struct show *show)
{
	answer_deinit(&show->answer);
	stalls_deinit(&show->stalls);
	pedigree_deinit(&show->pedigree);
	feed_close(&show->feed);
	feed_options_deinit(&show->selection);
}

int show_main(int argc, char **argv)
{
	on_exit_scope(show_deinit) struct show show = { .question.min_percent = -1,
							.view = VIEW_HOTTEST };
	struct error error;
	int option;

	while ((option = getopt_long(argc, argv, ":n:h" SELECTION_SHORT_OPTIONS, options, NULL)) !=
	       -1) {
		if (option == 'h')
			return help();
		if (option == '?' || option == ':')
			return console_unknown_option(argv, option, options);
		if (apply_option(&show, option, optarg, &error))
			return console_usage(argv[0], "%s", error.message);
	}
	if (selection_finish(&show.selection, argc, argv, &error) || check(&show, &error))
		return console_usage(argv[0], "%s", error.message);
	if (!run(&show, &error))
		return EXIT_SUCCESS;
	console_say("%s", error.message);
	return EXIT_FAILURE;
}
