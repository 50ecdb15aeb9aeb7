// SPDX-License-Identifier: BSD-2-Clause
#include "convert/commands/archive_create.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>

#include "convert/archive/gather.h"
#include "convert/archive/manifest.h"
#include "convert/archive/pack.h"
#include "convert/archive/unpack.h"
#include "convert/input/playback.h"
#include "format/base/files.h"
#include "format/console/console.h"
#include "format/profile/resolver.h"

static int open_input(const struct create_options *options, struct error *error)
{
	bool is_stdin = !strcmp(options->input, "-");
	auto_close int fd =
		is_stdin ? dup(STDIN_FILENO) : open(options->input, O_RDONLY | O_CLOEXEC);
	struct stat in, out;

	if (fd < 0 || fstat(fd, &in) || (S_ISDIR(in.st_mode) && (errno = EISDIR))) {
		error_format(error, errno, "cannot open %s", options->input);
		return error_remedy(error, "name a recording with -i");
	}
	if (isatty(fd))
		return error_set(error,
				 "the input is a terminal; pipe a recording in, or name a file");
	if (unpack_is_archive(fd))
		return error_set(error, "%s is an archive already; use --verify or --extract",
				 options->input);
	if (stat(options->output, &out))
		return take_fd(&fd);
	if (same_file(&in, &out))
		return error_set(error, "%s is the input; name another output", options->output);
	if (!S_ISREG(out.st_mode))
		return error_set(error, "%s is not a regular file; name another output",
				 options->output);
	return take_fd(&fd);
}

/*
 * The recording is read twice, and may be a pipe, compressed, or still growing. So both readings
 * are of one plain copy. Takes `fd`.
 */
static int copy_plain(int fd, const char *path, struct error *error)
{
	struct input *input = input_create(fd);
	auto_fclose FILE *out = fopen(path, "wxe");
	int code = out ? 0 : errno;
	struct cursor part;

	while (!code && (part = input_peek(input, INPUT_PEEK_MAX), cursor_left(&part))) {
		if (input_offset(input) > ARCHIVE_BYTES_MAX)
			code = EFBIG;
		else if (!fwrite(part.at, cursor_left(&part), 1, out) || fflush(out))
			code = errno;
		input_take(input, cursor_left(&part), NULL);
	}
	if (input_fault(input))
		console_say("at offset %llu, %s; archiving what comes before", input_offset(input),
			    input_fault(input));
	input_destroy(input);
	if (!code)
		return 0;
	error_format(error, code, "cannot copy the recording beside the output");
	return error_remedy(error, "choose another place with -o");
}

static void ignore_sample(void *context __attribute__((unused)),
			  const struct resolved_sample *sample __attribute__((unused)))
{
}

/* Plays the recording, and asks the symbols for all that any reader of the archive could ask. */
static void look_up_all(struct playback *playback, struct resolver *resolver)
{
	const struct locations *locations = &resolver->locations;

	resolver->visit = ignore_sample;
	while (playback_next(playback))
		resolver_take(resolver, &playback->record);
	playback_finish(playback);
	resolver_finish(resolver);
	array_for_each(location, &locations->all) {
		struct symbols_object *object = locations->regions.items[location->region].object;

		if (!object)
			continue;
		symbols_function(object, location->offset, location->time);
		symbols_frames(object, location->offset, location->time);
		/* perf and hotspot look up a return address as it is. */
		if (location->was_return)
			symbols_function(object, location->offset + 1, location->time);
	}
}

static enum gather_scope choose_scope(const struct create_options *options,
				      const struct recording *recording)
{
	if (options->full)
		return GATHER_FULL;
	array_for_each(event, &recording->events) {
		if ((*event)->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return GATHER_UNWINDING;
	}
	return GATHER_NAMES;
}

static int write_archive(const struct create_options *options, const char *folder,
			 struct members *members, struct create_report *report, struct error *error)
{
	auto_free char *path = mem_printf("%s/archive", folder);
	/* Like a recording, it tells where the kernel lies. */
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0 && pack(fd, pack_choose(options->output), members, options->full, error))
		return error_prefix(error, "cannot write %s", options->output);
	if (fd < 0 || fsync(fd) || rename(path, options->output))
		return error_system(error, errno, "cannot write %s", options->output);
	report->bytes = lseek(fd, 0, SEEK_CUR);
	report->missing = members->missing_count;
	return 0;
}

static int archive_copy(const struct create_options *options, const char *folder, const char *copy,
			struct playback *playback, struct create_report *report,
			struct error *error)
{
	struct members members = {};
	auto_close int fd = open(copy, O_RDONLY | O_CLOEXEC);
	off_t size = lseek(fd, 0, SEEK_END);
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return error_system(error, errno, "cannot map %s", copy);

	struct symbols_options symbols = playback_symbols(playback, options->symbols);

	symbols.remember = true;

	struct resolver *resolver = resolver_create(playback->recording, symbols);

	look_up_all(playback, resolver);
	report->samples = playback->source.reader->counts.samples;
	members_claim(&members, MANIFEST_NAME, error);
	members_add(&members,
		    (struct member){ mem_strdup(RECORDING_NAME), .bytes = bytes, .size = size });
	gather(&members, &resolver->locations, choose_scope(options, playback->recording));

	int result = write_archive(options, folder, &members, report, error);

	members_deinit(&members);
	resolver_destroy(resolver);
	munmap(bytes, size);
	return result;
}

int create_archive(const struct create_options *options, struct create_report *report,
		   struct error *error)
{
	on_exit_scope(scratch_remove) struct scratch_folder scratch = {};
	auto_free char *output = mem_strdup(options->output);
	auto_close int fd = open_input(options, error);

	if (fd < 0)
		return -1;
	if (scratch_create(&scratch, dirname(output), error))
		return error_remedy(error, "choose another place with -o");

	auto_free char *copy = mem_printf("%s/" RECORDING_NAME, scratch.path);
	const char *name = strcmp(options->input, "-") != 0 ? options->input : "stdin";
	on_exit_scope(playback_close) struct playback playback = {};

	if (copy_plain(take_fd(&fd), copy, error) || playback_open(&playback, copy, name, error))
		return -1;
	return archive_copy(options, scratch.path, copy, &playback, report, error);
}
