#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define READ_BYTES (256 << 10)
/* A mapped file gives back its pages in steps of this, two steps behind the reader. */
#define RESIDENT_STEP_BYTES (8 << 20)

struct StInput {
	char *name;
	int fd;
	int64_t size, written_ns;
	char *buffer; /* Has one byte more than `capacity`, to end a last line. */
	size_t capacity, start, end;
	uint64_t buffer_offset;
	uint64_t line_number;
	bool line_is_cut, ended, is_mapped;
	GError *error;
};

StInput *st_input_open(const char *path, GError **error)
{
	bool is_stdin = g_str_equal(path, "-");
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		st_fail_errno(error, "cannot read %s", path);
		return NULL;
	}
	return st_input_take(fd, is_stdin ? "standard input" : path);
}

StInput *st_input_take(int fd, const char *name)
{
	struct stat status;
	StInput *input = g_new0(StInput, 1);
	input->name = g_strdup(name);
	input->fd = fd;
	input->size = !fstat(fd, &status) && S_ISREG(status.st_mode) ? status.st_size : -1;
	if (input->size >= 0)
		input->written_ns =
			CLAMP(status.st_mtim.tv_sec, 0, INT32_MAX * 4LL) * ST_SECOND_NS +
			status.st_mtim.tv_nsec;
	input->capacity = READ_BYTES;
	input->buffer = g_malloc(input->capacity + 1);
	return input;
}

void st_input_free(StInput *input)
{
	close(input->fd);
	g_clear_error(&input->error);
	if (input->is_mapped)
		munmap(input->buffer, input->end);
	else
		g_free(input->buffer);
	g_free(input->name);
	g_free(input);
}

const char *st_input_name(const StInput *input)
{
	return input->name;
}

uint64_t st_input_offset(const StInput *input)
{
	return input->buffer_offset + input->start;
}

int64_t st_input_size(const StInput *input)
{
	return input->size;
}

int64_t st_input_written_ns(const StInput *input)
{
	return input->written_ns;
}

bool st_input_seek(StInput *input, uint64_t offset)
{
	if (input->size < 0 || offset > (uint64_t)input->size)
		return false;
	if (offset >= input->buffer_offset && offset - input->buffer_offset <= input->end) {
		input->start = offset - input->buffer_offset;
		return true;
	}
	if (lseek(input->fd, (off_t)offset, SEEK_SET) < 0)
		return false;
	input->buffer_offset = offset;
	input->start = input->end = 0;
	input->ended = false;
	return true;
}

/* Reads once, with room for `wanted` unconsumed bytes. Returns false at the end. */
static bool fill(StInput *input, size_t wanted)
{
	if (input->ended)
		return false;

	memmove(input->buffer, input->buffer + input->start, input->end - input->start);
	input->buffer_offset += input->start;
	input->end -= input->start;
	input->start = 0;
	if (input->end == input->capacity && wanted > input->capacity) {
		input->capacity *= 2;
		input->buffer = g_realloc(input->buffer, input->capacity + 1);
	}

	ssize_t count = TEMP_FAILURE_RETRY(
		read(input->fd, input->buffer + input->end, input->capacity - input->end));
	if (count < 0 && !input->error)
		st_fail_errno(&input->error, "cannot read %s", input->name);
	input->ended = count <= 0;
	input->end += MAX(count, 0);
	return !input->ended;
}

StBytes st_input_peek(StInput *input, size_t size)
{
	while (input->end - input->start < size && fill(input, size))
		;
	return st_bytes(input->buffer + input->start, MIN(size, input->end - input->start));
}

bool st_input_spool(StInput *input, GError **error)
{
	if (input->size >= 0)
		return true;
	g_autofree char *path = NULL;
	int fd = g_file_open_tmp("stacktrace-XXXXXX", &path, error);
	if (fd < 0)
		return false;
	unlink(path);

	/* The bytes that were already consumed become a hole in the file, so offsets stay valid. */
	uint64_t origin = st_input_offset(input);
	for (StBytes part; (part = st_input_peek(input, READ_BYTES)).left;) {
		ssize_t count = pwrite(fd, part.at, part.left, (off_t)st_input_offset(input));
		if (count <= 0) {
			st_fail_errno(error, "cannot copy %s to %s (TMPDIR chooses the place)",
				      input->name, path);
			close(fd);
			return false;
		}
		input->start += count;
	}
	close(input->fd);
	input->fd = fd;
	input->size = (int64_t)st_input_offset(input);
	input->buffer_offset = input->start = input->end = 0;
	input->ended = false;
	return st_input_seek(input, origin) && st_input_check(input, error);
}

bool st_input_map(StInput *input)
{
	if (input->size <= 0 || input->is_mapped || (uint64_t)input->size > SIZE_MAX / 2)
		return input->is_mapped;
	char *mapping = mmap(NULL, input->size, PROT_READ, MAP_PRIVATE, input->fd, 0);
	if (mapping == MAP_FAILED)
		return false;
	g_free(input->buffer);
	input->buffer = mapping;
	input->start = MIN(st_input_offset(input), (uint64_t)input->size);
	input->end = input->size;
	input->buffer_offset = 0;
	return input->is_mapped = input->ended = true;
}

/*
 * Gives the kernel back the mapped pages behind the reader. A caller that kept an old peek may have
 * touched some of them since, so each call also covers many steps that were given back before.
 */
static void forget_pages(StInput *input, size_t from, size_t to)
{
	enum { KEPT_STEPS = 2, REPEATED_STEPS = 64 };
	size_t first = from / RESIDENT_STEP_BYTES, last = to / RESIDENT_STEP_BYTES;
	if (first == last || last <= KEPT_STEPS)
		return;
	first -= MIN(first, REPEATED_STEPS);
	madvise(input->buffer + first * RESIDENT_STEP_BYTES,
		(last - KEPT_STEPS - first) * RESIDENT_STEP_BYTES, MADV_DONTNEED);
}

size_t st_input_read_at(StInput *input, uint64_t offset, void *bytes, size_t size)
{
	if (input->size < 0 || offset >= (uint64_t)input->size)
		return 0;
	ssize_t count = TEMP_FAILURE_RETRY(pread(input->fd, bytes, size, (off_t)offset));
	if (count < 0 && !input->error)
		st_fail_errno(&input->error, "cannot read %s", input->name);
	return MAX(count, 0);
}

bool st_input_skip(StInput *input, uint64_t size)
{
	while (size > input->end - input->start) {
		size -= input->end - input->start;
		input->start = input->end;
		if (size <= INT64_MAX && st_input_seek(input, st_input_offset(input) + size))
			return true;
		if (!fill(input, 1))
			return false;
	}
	if (input->is_mapped)
		forget_pages(input, input->start, input->start + size);
	input->start += size;
	return true;
}

/* Counts the bytes before the first CR or LF. It looks in steps, as a text may lack either. */
static size_t line_span(const char *text, size_t size)
{
	enum { WINDOW_BYTES = 512 };
	for (size_t at = 0; at < size; at += WINDOW_BYTES) {
		size_t count = MIN(size - at, WINDOW_BYTES);
		const char *lf = memchr(text + at, '\n', count);
		const char *cr = memchr(text + at, '\r', lf ? (size_t)(lf - text) - at : count);
		if (cr || lf)
			return (cr ? cr : lf) - text;
	}
	return size;
}

/* The size of the line end at `length`. CR CR LF is what a terminal makes of CRLF. */
static size_t line_end_size(StInput *input, size_t length)
{
	enum { LONGEST = 3 };
	if (G_LIKELY(input->buffer[input->start + length] == '\n'))
		return 1;
	for (size_t size = 1; size <= LONGEST; size++) {
		StBytes bytes = st_input_peek(input, length + size);
		int last = bytes.left == length + size ? bytes.at[bytes.left - 1] : 0;
		if (last != '\r')
			return last == '\n' ? size : 1;
	}
	return 1;
}

static void check_encoding(StInput *input)
{
	static const char *const marks[][2] = {
		{"\xff\xfe", "UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"},
		{"\xfe\xff", "UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"},
		{"\x1f\x8b", "compressed; unpack it with gunzip"},
		{"\xfd"
		 "7zXZ",
		 "compressed; unpack it with unxz"},
		{"\x28\xb5\x2f\xfd", "compressed; unpack it with unzstd"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (input->end >= strlen(marks[i][0]) &&
		    !memcmp(input->buffer, marks[i][0], strlen(marks[i][0])))
			st_fail(&input->error, ST_ERROR_FORMAT, "%s is %s", input->name,
				marks[i][1]);
}

/* Removes zero bytes, which serial consoles send. Returns the new length. */
static size_t drop_zeros(char *line, size_t length)
{
	size_t kept = 0;
	for (size_t i = 0; i < length; i++)
		if (line[i])
			line[kept++] = line[i];
	return kept;
}

char *st_input_line(StInput *input)
{
	size_t length = 0;
	bool has_end = false;
	while (!input->error) {
		size_t held = input->end - input->start;
		length += line_span(input->buffer + input->start + length, held - length);
		has_end = length < held;
		if (length > ST_MAX_TEXT_BYTES)
			st_fail(&input->error, ST_ERROR_LIMIT,
				"%s: line %" G_GUINT64_FORMAT " is longer than the limit of 1 MiB",
				input->name, input->line_number + 1);
		else if (has_end || !fill(input, length + 1))
			break;
	}
	if (!input->error && !st_input_offset(input))
		check_encoding(input);
	if (input->error || (!has_end && !length))
		return NULL;

	size_t end_size = has_end ? line_end_size(input, length) : 0;
	char *line = input->buffer + input->start;
	input->start += length + end_size;
	input->line_is_cut = !has_end;
	if (G_UNLIKELY(memchr(line, 0, length)))
		length = drop_zeros(line, length);
	while (length && g_ascii_isspace(line[length - 1]))
		length--;
	line[length] = '\0';
	return input->line_number++ == 0 && g_str_has_prefix(line, "\xef\xbb\xbf") ? line + 3
										   : line;
}

void st_input_skip_text(StInput *input, size_t size)
{
	while (size) {
		size_t count = line_span(input->buffer + input->start, size);
		if (count < size) {
			count += line_end_size(input, count);
			input->line_number++;
		}
		input->start += count;
		size -= MIN(size, count);
	}
}

uint64_t st_input_line_number(const StInput *input)
{
	return input->line_number;
}

bool st_input_line_is_cut(const StInput *input)
{
	return input->line_is_cut;
}

bool st_input_wait(StInput *input, int timeout_ms)
{
	struct pollfd wanted = {.fd = input->fd, .events = POLLIN};
	return input->size >= 0 || input->ended || input->start < input->end ||
	       poll(&wanted, 1, timeout_ms) > 0;
}

void st_input_stop(StInput *input)
{
	input->ended = true;
}

bool st_input_check(const StInput *input, GError **error)
{
	if (input->error)
		g_propagate_error(error, g_error_copy(input->error));
	return !input->error;
}
