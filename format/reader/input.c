// SPDX-License-Identifier: BSD-2-Clause
#include "format/reader/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "format/base/spill.h"

#define WINDOW_SIZE (2 * INPUT_PEEK_MAX)

/* Bytes that were read ahead: [at, end) of `bytes` are still to be used. */
struct window {
	size_t at;
	size_t end;
	u8 bytes[WINDOW_SIZE];
};

struct input {
	int fd;
	u64 file_size; /* 0 for a pipe */
	u64 file_at;   /* where the next read begins */
	u64 offset;    /* of plain.at */
	const char *fault;
	bool mid_frame; /* the decompressor expects more */
	z_stream *gzip;
	ZSTD_DStream *zstd;
	struct window plain;
	struct window packed;
};

static size_t read_file(struct input *input, void *to, size_t size)
{
	ssize_t got;

	if (input->file_at > (u64)INT64_MAX - size)
		return 0;
	got = TEMP_FAILURE_RETRY(input->file_size ? pread(input->fd, to, size, input->file_at) :
						    read(input->fd, to, size));
	if (got < 0) {
		input->fault = strerror(errno);
		return 0;
	}
	input->file_at += got;
	return got;
}

static size_t unpack_gzip(struct input *input, void *to, size_t size)
{
	struct window *packed = &input->packed;
	z_stream *stream = input->gzip;

	stream->next_in = packed->bytes + packed->at;
	stream->avail_in = packed->end - packed->at;
	stream->next_out = to;
	stream->avail_out = size;

	int status = inflate(stream, Z_NO_FLUSH);

	packed->at = packed->end - stream->avail_in;
	input->mid_frame = status != Z_STREAM_END;
	if (status == Z_STREAM_END)
		inflateReset(stream);
	else if (status != Z_OK && status != Z_BUF_ERROR)
		input->fault = "the gzip stream is damaged";
	return size - stream->avail_out;
}

static size_t unpack_zstd(struct input *input, void *to, size_t size)
{
	struct window *packed = &input->packed;
	ZSTD_inBuffer in = { packed->bytes, packed->end, packed->at };
	ZSTD_outBuffer out = { to, size, 0 };
	size_t status = ZSTD_decompressStream(input->zstd, &out, &in);

	packed->at = in.pos;
	input->mid_frame = status;
	if (ZSTD_isError(status))
		input->fault = "the zstd stream is damaged";
	return out.pos;
}

/* Returns 0 only at the end. */
static size_t read_plain(struct input *input, void *to, size_t size)
{
	struct window *packed = &input->packed;

	if (!input->gzip && !input->zstd)
		return read_file(input, to, size);
	while (!input->fault) {
		if (packed->at == packed->end) {
			packed->at = 0;
			packed->end = read_file(input, packed->bytes, WINDOW_SIZE);
		}
		if (!packed->end && !input->mid_frame)
			break;

		size_t got = (input->gzip ? unpack_gzip : unpack_zstd)(input, to, size);

		if (got)
			return got;
		if (!packed->end && input->mid_frame && !input->fault)
			input->fault = "the compressed stream is cut short";
	}
	return 0;
}

__attribute__((noinline)) static void refill(struct input *input, size_t size)
{
	struct window *plain = &input->plain;
	size_t got = 1;

	memmove(plain->bytes, plain->bytes + plain->at, plain->end - plain->at);
	plain->end -= plain->at;
	plain->at = 0;
	while (got && plain->end < size) {
		got = read_plain(input, plain->bytes + plain->end, WINDOW_SIZE - plain->end);
		plain->end += got;
	}
}

struct cursor input_peek(struct input *input, size_t size)
{
	struct window *plain = &input->plain;

	if (plain->end - plain->at < size)
		refill(input, size);
	return cursor_over(plain->bytes + plain->at, min_u64(size, plain->end - plain->at));
}

bool input_take(struct input *input, u64 size, struct buffer *out)
{
	while (size) {
		struct cursor part = input_peek(input, min_u64(size, INPUT_PEEK_MAX));
		size_t got = cursor_left(&part);

		if (!got)
			return false;
		if (out)
			buffer_put(out, part.at, got);
		input->plain.at += got;
		input->offset += got;
		size -= got;
	}
	return true;
}

static void detect_compression(struct input *input)
{
	struct cursor start = input_peek(input, 4);
	const u8 *magic = cursor_bytes(&start, 4);

	if (!magic)
		return;
	if (!memcmp(magic, "\x1f\x8b", 2)) {
		input->gzip = mem_zalloc(sizeof(*input->gzip));
		if (inflateInit2(input->gzip, MAX_WBITS + 16) != Z_OK)
			input->fault = "zlib failed to start";
	} else if (!memcmp(magic, "\x28\xb5\x2f\xfd", 4) ||
		   ((magic[0] & 0xf0) == 0x50 && !memcmp(magic + 1, "\x2a\x4d\x18", 3))) {
		input->zstd = ZSTD_createDStream();
		if (!input->zstd)
			input->fault = "zstd failed to start";
	} else {
		return;
	}
	input->packed = input->plain;
	input->plain.end = 0;
}

struct input *input_create(int fd)
{
	struct input *input = mem_zalloc(sizeof(*input));
	struct stat status;

	input->fd = fd;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
		input->file_size = status.st_size;
	detect_compression(input);
	return input;
}

static void close_source(struct input *input)
{
	if (input->gzip)
		inflateEnd(input->gzip);
	free(take_pointer(input->gzip));
	ZSTD_freeDStream(take_pointer(input->zstd));
	close(input->fd);
}

void input_destroy(struct input *input)
{
	if (input)
		close_source(input);
	free(input);
}

static int spool(struct input *input, int fd, struct error *error)
{
	for (;;) {
		struct cursor part = input_peek(input, INPUT_PEEK_MAX);

		if (!cursor_left(&part))
			return 0;
		if (input->offset > INPUT_SPOOL_MAX)
			return error_set(error, "it is over %llu GiB", INPUT_SPOOL_MAX >> 30);

		ssize_t written = TEMP_FAILURE_RETRY(write(fd, part.at, cursor_left(&part)));

		if (written < 0)
			return error_system(error, errno, "write");
		input_take(input, written, NULL);
	}
}

int input_make_seekable(struct input *input, struct error *error)
{
	if (input->file_size && !input->gzip && !input->zstd)
		return 0;

	auto_close int fd = spill_create_file();

	if (fd < 0 ? error_system(error, errno, "create") : spool(input, fd, error)) {
		(void)error_prefix(error, "cannot keep a plain copy in %s", spill_folder());
		return error_remedy(error, "set TMPDIR, or give a plain file");
	}
	close_source(input);
	input->fd = take_fd(&fd);
	input->file_size = input->offset;
	input_seek(input, 0);
	return 0;
}

void input_seek(struct input *input, u64 offset)
{
	input->offset = input->file_at = offset;
	input->plain.at = input->plain.end = 0;
}

u64 input_offset(const struct input *input)
{
	return input->offset;
}

double input_progress(const struct input *input)
{
	if (!input->file_size)
		return -1;
	return (double)min_u64(input->file_at, input->file_size) / input->file_size;
}

const char *input_fault(const struct input *input)
{
	return input->fault;
}
