// SPDX-License-Identifier: BSD-2-Clause
#include "record/forward.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "format/base/files.h"
#include "format/base/map.h"
#include "format/base/memory.h"
#include "format/base/version.h"
#include "format/console/console.h"
#include "format/elf/cache.h"
#include "format/perf/layout.h"
#include "format/scripts/restore.h"
#include "record/command.h"
#include "record/system/privilege.h"
#include "record/system/search_path.h"

#define FRAMES_IN_RECORD_MAX (PERF_RECORD_SIZE_MAX / 8)

#define CHOICE_VARIABLE "PERFWALK_PERF"

/*
 * A `perf` on PATH can be another perfwalk, or a script that runs one. This variable tells it that
 * the very same command was forwarded to it, and how many candidates have been used up.
 */
#define TRAIL_VARIABLE "PERFWALK_FORWARDED"

typedef ARRAY(char *) word_list;

static void add_words(word_list *words, char *const *more)
{
	while (*more)
		array_push(words, *more++);
}

/* perf cuts stacks at 127 frames unless it is told otherwise. */
static bool needs_max_stack(char **argv)
{
	if (strcmp(argv[0], "report") != 0 && strcmp(argv[0], "script") != 0)
		return false;
	if (argv[1] && (!strcmp(argv[1], "record") || !strcmp(argv[1], "report")))
		return false;
	for (; *argv; argv++) {
		if (!strncmp(*argv, "--max-stack", strlen("--max-stack")))
			return false;
	}
	return true;
}

static bool is_this_program(const char *path)
{
	struct stat ours, theirs;

	return !stat("/proc/self/exe", &ours) && !stat(path, &theirs) && same_file(&ours, &theirs);
}

static char *candidate(unsigned nth)
{
	const char *chosen = getenv(CHOICE_VARIABLE);

	if (chosen && *chosen)
		return nth ? NULL : mem_strdup(chosen);
	return search_path_find("perf", nth);
}

/* `words` leaves its first place for the program. */
static void become_perf(char **words, const char *subcommand)
{
	const char *trail = getenv(TRAIL_VARIABLE) ?: "";
	u64 digest = 0;
	char *rest;

	for (char **word = words + 1; *word; word++) {
		for (size_t i = 0, length = strlen(*word); i <= length; i++)
			digest = hash_u64(digest + (u8)(*word)[i] + 1);
	}

	unsigned used = strtoull(trail, &rest, 16) == digest ? strtoul(rest, NULL, 10) : 0;

	while ((words[0] = candidate(used++))) {
		auto_free char *path = words[0];
		auto_free char *mark = mem_printf("%llx %u", digest, used);

		if (is_this_program(path))
			continue;
		setenv(TRAIL_VARIABLE, mark, true);
		execv(path, words);
		console_say("cannot run %s: %s; set " CHOICE_VARIABLE " to the real perf", path,
			    strerror(errno));
		return;
	}
	console_say("'%s' is not a perfwalk subcommand, and there is no real perf to pass it to; "
		    "install perf, set " CHOICE_VARIABLE ", or see `perfwalk --help`",
		    subcommand);
}

/* Where perf will look for binaries, given the options before its subcommand. */
static char *cache_of(char **argv, int at)
{
	for (int i = 0; i + 1 < at; i++) {
		if (!strcmp(argv[i], "--buildid-dir"))
			return mem_strdup(argv[i + 1]);
	}
	return cache_root(getenv("HOME"));
}

/* Any word may name a recording, and so may the default. What is none is passed over. */
static void restore_scripts(char **argv, int at)
{
	static const char *const readers[] = { "report", "script", "annotate", "diff", "archive" };
	auto_free char *root = cache_of(argv, at);
	bool reads = false;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		reads |= !strcmp(argv[at], readers[i]);
	for (char **word = argv + at; reads && *word; word++) {
		const char *path = word == argv + at ? "perf.data" : *word;

		if (!strncmp(path, "--input=", strlen("--input=")))
			path += strlen("--input=");
		else if (!strncmp(path, "-i", 2))
			path += 2;
		if (restore_script_file(path, root, &error))
			console_say("%s", error.message);
	}
}

int forward_to_perf(char **argv, int at)
{
	auto_free char *max_stack = mem_printf("--max-stack=%d", FRAMES_IN_RECORD_MAX);
	char *cache = getenv("PERF_BUILDID_DIR");
	word_list words = {};

	privilege_renounce();
	restore_scripts(argv, at);
	array_push(&words, NULL);

	/* perf reads the setting, but not the variable. */
	if (cache && *cache)
		add_words(&words, (char *[]){ "--buildid-dir", cache, NULL });
	for (int i = 0; i <= at; i++)
		array_push(&words, argv[i]);
	if (needs_max_stack(argv + at))
		array_push(&words, max_stack);
	add_words(&words, argv + at + 1);
	array_push(&words, NULL);
	become_perf(words.items, argv[at]);
	array_deinit(&words);
	return EXIT_FAILURE;
}

int forward_sched_main(int argc, char **argv)
{
	/* The pattern takes wait, sleep and iowait only where the kernel keeps such statistics. */
	static char events[] = "sched:sched_switch,sched:sched_stat_[rwsi]*,"
			       "sched:sched_process_fork,sched:sched_wakeup_new,"
			       "sched:sched_migrate_task,sched:sched_waking";
	word_list words = {};

	if (argc < 2 || strlen(argv[1]) < strlen("rec") ||
	    strncmp("record", argv[1], strlen(argv[1])) != 0)
		return forward_to_perf(argv, 0);
	add_words(&words, (char *[]){ "record", "-a", "-m", "1024", "-e", events, NULL });
	add_words(&words, argv + 2);
	array_push(&words, NULL);

	int status = record_main(words.count - 1, words.items);

	array_deinit(&words);
	return status;
}

int forward_version_main(int argc, char **argv)
{
	/* "on" is for what `record` can do or takes the flag for, under perf's names. */
	static const struct {
		const char *name;
		bool on;
	} features[] = {
		{ "dwarf", true },	   { "dwarf-unwind", true }, { "libelf", true },
		{ "zlib", true },	   { "lzma", true },	     { "bpf", true },
		{ "bpf_skeletons", true }, { "aio", true },	     { "zstd", true },
		{ "libtraceevent", true }, { "libunwind", false },   { "libpfm4", false },
		{ "libopencsd", false },
	};
	bool detailed = argc == 2 && !strcmp(argv[1], "--build-options");

	if (argc > 1 && !detailed) {
		console_say("unknown option '%s'; version takes only --build-options", argv[1]);
		return EXIT_USAGE;
	}
	puts("perfwalk version " PERFWALK_VERSION);
	for (size_t i = 0; detailed && i < ARRAY_SIZE(features); i++)
		printf("%22s: [ %-3s ]\n", features[i].name, features[i].on ? "on" : "OFF");
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
