// SPDX-License-Identifier: BSD-2-Clause
#include "record/sinks/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "format/base/files.h"
#include "format/perf/encode.h"
#include "format/perf/private.h"
#include "format/perf/writer.h"
#include "record/plan/description.h"

#define FLUSH_SIZE (256 << 10)

struct file_sink {
	struct sink sink;
	const struct record_options *options;
	char *temporary; /* its name until it is started, or NULL if it is written in place */
	int fd;
	struct writer writer;
	struct tally tally;
	u64 checkpointed_size;
};

static int cannot_create(const char *path, int cause, struct error *error)
{
	error_format(error, cause, "cannot create %s", path);
	return error_remedy(error, "choose another place with -o");
}

static int in_use(const char *path, struct error *error)
{
	return error_set(error,
			 "another recording is being written to %s; wait for it, or choose "
			 "another name with -o",
			 path);
}

/* A recorder holds this on its file. Where there are no locks, nobody is refused. */
static bool lock(int fd)
{
	return !flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
}

/* Locks the file at `path`, if there is one, for as long as `*fd` is open. */
static int lock_existing(const char *path, int *fd, struct error *error)
{
	struct stat locked, named;

	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (*fd < 0 || (lock(*fd) && !fstat(*fd, &locked) && !stat(path, &named) &&
			same_file(&locked, &named)))
		return 0;
	return in_use(path, error);
}

static int check_unused(const char *path, struct error *error)
{
	auto_close int fd = -1;

	return lock_existing(path, &fd, error);
}

static int explain_write(const struct file_sink *file, struct error *error)
{
	const char *path = file->options->output;

	if (file->writer.options.pipe)
		return error_prefix(error, "the reader of the recording");
	error_extend(error, true, "%s", path);
	if (file->temporary)
		return error_remedy(error, "free some space, or choose another place with -o");
	return error_remedy(error, "the file is valid up to its last checkpoint");
}

static int open_file(struct file_sink *file, const struct invoker *invoker, struct error *error)
{
	const char *path = file->options->output;
	struct stat status;
	bool exists = !stat(path, &status);

	/* hotspot creates an empty file for us to fill, so that it stays its user's. */
	if (exists && (!S_ISREG(status.st_mode) || !status.st_size)) {
		file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (file->fd < 0)
			return cannot_create(path, errno, error);
		if (!S_ISREG(status.st_mode))
			return 0;
		fchmod(file->fd, 0600);
		return lock(file->fd) ? 0 : in_use(path, error);
	}
	if (check_unused(path, error))
		return -1;

	auto_free char *temporary = mem_printf("%s.XXXXXX", path);

	file->fd = mkostemp(temporary, O_CLOEXEC);
	if (file->fd < 0)
		return cannot_create(path, errno, error);
	file->temporary = take_pointer(temporary);
	lock(file->fd);

	/* Some filesystems have no owners. */
	if (invoker->through_sudo && fchown(file->fd, invoker->uid, invoker->gid) &&
	    errno != EPERM && errno != EINVAL)
		return cannot_create(path, errno, error);
	return 0;
}

/* Gives the file its name. One that had that name and was not empty becomes NAME.old. */
static int start(struct sink *sink, struct error *error)
{
	struct file_sink *file = container_of(sink, struct file_sink, sink);
	const char *path = file->options->output;
	auto_free char *old = mem_printf("%s.old", path);
	auto_close int existing = -1;

	if (!file->temporary)
		return 0;

	bool exists = !faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW);

	if (exists && (lock_existing(path, &existing, error) || check_unused(old, error)))
		return -1;
	if (exists && rename(path, old) && errno != ENOENT) {
		error_format(error, errno, "cannot keep the existing %s as %s", path, old);
		return error_remedy(error, "choose another name with -o");
	}

	/* Another recorder may have started just now. Some filesystems cannot tell. */
	if (renameat2(AT_FDCWD, file->temporary, AT_FDCWD, path, RENAME_NOREPLACE) &&
	    (errno != EINVAL || rename(file->temporary, path)))
		return errno == EEXIST ? in_use(path, error) : cannot_create(path, errno, error);
	free(take_pointer(file->temporary));
	return 0;
}

static int checkpoint(struct file_sink *file, struct error *error)
{
	struct writer *writer = &file->writer;

	/* An idle recording does not grow. */
	if (!writer->records.size && file->checkpointed_size == writer->size)
		return 0;

	/* hotspot prints a line for each private record, so a stream gets one only at its end. */
	if (writer_checkpoint(writer, writer->options.pipe ? NULL : &file->tally, error))
		return -1;
	file->checkpointed_size = writer->size;
	return 0;
}

static int write_record(struct file_sink *file, const struct record *record, struct error *error)
{
	struct writer *writer = &file->writer;

	switch (record->type) {
	case RECORD_BATCH_END:
		return writer->records.size >= FLUSH_SIZE ? writer_flush(writer, error) : 0;
	case RECORD_FLUSH:
		return checkpoint(file, error);
	case RECORD_END:
		return writer_finish(writer, &file->tally, error);
	case PERF_TOOL_BUILD_ID:
		writer_add_build_id(writer, record->misc, record->mapped.path,
				    &record->mapped.build_id);
		return 0;
	case PERF_RECORD_SAMPLE:
		writer_note_sample(writer, record->who.time);
		break;
	}
	sink_count(&file->tally, record);
	if (record_is_private(record))
		private_encode(&writer->records, record);
	else if (record->type < PERF_TOOL_ATTR)
		encode_record(&writer->records, record);
	return 0;
}

static void take(struct stage *stage, const struct record *record)
{
	struct file_sink *file = container_of(stage, struct file_sink, sink.stage);
	struct sink *sink = &file->sink;

	if (!sink->failed && write_record(file, record, &sink->error))
		sink->failed = explain_write(file, &sink->error);
}

/* What waits to be written counts, unless it is still to be compressed. */
static struct sink_totals measure(const struct sink *sink)
{
	const struct file_sink *file = container_of(sink, struct file_sink, sink);
	u64 pending = file->options->compression_level ? 0 : file->writer.records.size;

	return (struct sink_totals){ file->tally, file->writer.size + pending, .files = 1 };
}

/* Removes a file that was never started. */
static void destroy(struct sink *sink)
{
	struct file_sink *file = container_of(sink, struct file_sink, sink);

	if (file->temporary)
		unlink(file->temporary);
	free(file->temporary);
	writer_deinit(&file->writer);
	guard_close(&file->fd);
	free(file);
}

static int write_header(struct file_sink *file, struct error *error)
{
	on_exit_scope(metadata_deinit) struct metadata metadata = {};
	struct writer_options format = {
		.fd = file->fd,
		.pipe = options_write_stdout(file->options) || lseek(file->fd, 0, SEEK_CUR) < 0,
		.compression_level = file->options->compression_level,
	};

	description_fill(&metadata, file->options);
	if (writer_init(&file->writer, &format, &metadata, error) || checkpoint(file, error))
		return explain_write(file, error);
	return 0;
}

struct sink *file_sink_create(const struct sink_setup *setup, struct error *error)
{
	static const struct sink_ops ops = { .start = start,
					     .measure = measure,
					     .destroy = destroy };
	struct file_sink *file = mem_zalloc(sizeof(*file));
	int result = 0;

	file->sink = (struct sink){ .stage.take = take, .ops = &ops, .cut_at = NEVER };
	file->options = setup->options;
	file->tally.unwinder = setup->unwinder;
	file->fd = -1;
	if (options_write_stdout(setup->options))
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else
		result = open_file(file, setup->invoker, error);
	if (!result && !write_header(file, error))
		return &file->sink;
	destroy(&file->sink);
	return NULL;
}
