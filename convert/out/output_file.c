// SPDX-License-Identifier: BSD-2-Clause
#include "convert/out/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <zlib.h>

#include "format/base/files.h"

/* Twice as fast as zlib's default, for a tenth more bytes. */
#define GZIP_LEVEL 3

/* The one output that has a name but is not yet in place. A signal handler has no other way to it.
 */
static const char *volatile unfinished;

static struct sigaction displaced[NSIG];

/* The signal then goes on to whoever had it before. */
static void remove_unfinished(int number)
{
	if (unfinished)
		unlink(unfinished);
	sigaction(number, &displaced[number], NULL);
	raise(number);
}

/* From here on, a signal that ends the process removes the file. Call it before creating that. */
static void set_temporary(struct output_file *output)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ };
	struct sigaction action = { .sa_handler = remove_unfinished }, old;

	unfinished = output->temporary = mem_printf("%s.%d.part", output->destination, getpid());
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
		if (sigaction(fatal[i], NULL, &old) || old.sa_handler == SIG_IGN ||
		    old.sa_handler == remove_unfinished)
			continue;
		displaced[fatal[i]] = old;
		sigaction(fatal[i], &action, NULL);
	}
}

static void forget_temporary(struct output_file *output)
{
	if (unfinished == output->temporary)
		unfinished = NULL;
	free(take_pointer(output->temporary));
}

/* Without a name, the file vanishes however the process ends. Linking it later needs /proc. */
static int open_beside(struct output_file *output, mode_t mode)
{
	auto_free char *path = mem_strdup(output->destination);
	int fd = access("/proc/self/fd", X_OK) ?
			 -1 :
			 open(dirname(path), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);

	if (fd >= 0)
		return fd;
	set_temporary(output);
	fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0)
		forget_temporary(output);
	return fd;
}

int output_file_open(struct output_file *output, const char *path, enum output_file_access allowed,
		     const struct stat *input, struct error *error)
{
	bool is_stdout = !strcmp(path, "-") || !strcmp(path, "/dev/stdout");
	struct stat old;
	bool exists = !(is_stdout ? fstat(STDOUT_FILENO, &old) : stat(path, &old));

	*output = (struct output_file){ .fd = -1, .name = is_stdout ? "stdout" : path };
	if (exists && S_ISREG(old.st_mode) && same_file(&old, input))
		return error_set(error, "%s is the input; name another output with -o",
				 output->name);
	if (is_stdout) {
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (exists && !S_ISREG(old.st_mode)) {
		output->fd = open(path, O_WRONLY | O_CLOEXEC);
	} else if (!exists || !access(path, W_OK)) {
		output->destination = realpath(path, NULL) ?: mem_strdup(path);
		output->fd = open_beside(output, (exists ? old.st_mode : DEFFILEMODE) & allowed);
	}
	if (output->fd >= 0)
		return 0;
	error_format(error, errno, "cannot write %s", output->name);
	return error_remedy(error, "name another output with -o");
}

void output_file_use_gzip(struct output_file *output)
{
	z_stream *stream = output->gzip = mem_zalloc(sizeof(*stream));

	if (deflateInit2(stream, GZIP_LEVEL, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY))
		output->failure = ENOMEM;
}

static void write_all(struct output_file *output, const u8 *bytes, size_t size)
{
	while (size && !output->failure) {
		ssize_t written = TEMP_FAILURE_RETRY(write(output->fd, bytes, size));

		if (written < 0) {
			output->failure = errno;
			return;
		}
		bytes += written;
		size -= written;
	}
}

static void emit(struct output_file *output, const struct buffer *bytes, bool last)
{
	z_stream *stream = output->gzip;
	u8 packed[64 << 10];

	if (!stream) {
		write_all(output, bytes->data, bytes->size);
	} else if (!output->failure) {
		stream->next_in = bytes->data;
		stream->avail_in = bytes->size;
		do {
			stream->next_out = packed;
			stream->avail_out = sizeof(packed);
			deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
			write_all(output, packed, sizeof(packed) - stream->avail_out);
		} while (!stream->avail_out);
	}
}

void output_file_flush(struct output_file *output)
{
	emit(output, &output->bytes, false);
	output->bytes.size = 0;
}

void output_file_write(struct output_file *output, const struct buffer *bytes)
{
	output_file_flush(output);
	emit(output, bytes, false);
}

static int put_in_place(struct output_file *output)
{
	if (!output->temporary) {
		auto_free char *self = mem_printf("/proc/self/fd/%d", output->fd);

		set_temporary(output);
		if (linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW)) {
			forget_temporary(output);
			return errno;
		}
	}
	if (close(take_fd(&output->fd)) || rename(output->temporary, output->destination))
		return errno;
	forget_temporary(output);
	return 0;
}

int output_file_check(const struct output_file *output, struct error *error)
{
	if (!output->failure)
		return 0;
	error_format(error, output->failure, "cannot write %s", output->name);
	return error_remedy(error, "name another output with -o");
}

int output_file_commit(struct output_file *output, struct error *error)
{
	emit(output, &output->bytes, true);
	if (!output->failure && output->destination)
		output->failure = put_in_place(output);
	return output_file_check(output, error);
}

void output_file_close(struct output_file *output)
{
	if (output->temporary)
		unlink(output->temporary);
	if (output->gzip)
		deflateEnd(output->gzip);
	guard_close(&output->fd);
	free(output->gzip);
	forget_temporary(output);
	free(output->destination);
	buffer_deinit(&output->bytes);
	*output = (struct output_file){ .fd = -1 };
}
