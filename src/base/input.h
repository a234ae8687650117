/*
 * Buffered reading of bytes or lines from a file, a FIFO or standard input, in constant memory. A
 * read error looks like the end of the input, so call st_input_check() once a peek comes short or a
 * line is NULL.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

typedef struct StInput StInput;

/* "-" is standard input. */
StInput *st_input_open(const char *path, GError **error);
/* Takes over a descriptor that is open already. `name` is for messages. */
StInput *st_input_take(int fd, const char *name);
void st_input_free(StInput *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StInput, st_input_free)

/* The path, or "standard input": for messages. */
const char *st_input_name(const StInput *input);
uint64_t st_input_offset(const StInput *input);
/* The size of a regular file, which can seek; otherwise -1. */
int64_t st_input_size(const StInput *input);
/* When a regular file was last written, since 1970; otherwise 0. */
int64_t st_input_written_ns(const StInput *input);
bool st_input_seek(StInput *input, uint64_t offset);
/* Copies the rest of a pipe to a temporary file, so that it can seek from here on. */
bool st_input_spool(StInput *input, GError **error);
/*
 * Maps a regular file, whose peeks then copy nothing and last as long as the input. Lines can no
 * longer be read. Returns false, having changed nothing, for any other input.
 */
bool st_input_map(StInput *input);
/* Copies bytes from elsewhere in an input that can seek, and returns how many there were. */
size_t st_input_read_at(StInput *input, uint64_t offset, void *bytes, size_t size);

/*
 * The next `size` bytes, without consuming them; fewer only at the end or after an error. They
 * last until the next peek, line or seek. The caller bounds a `size` that comes from the file.
 */
StBytes st_input_peek(StInput *input, size_t size);
/* Returns false when the input ends first. */
bool st_input_skip(StInput *input, uint64_t size);

/*
 * The next line, without its LF, CRLF or CR, trailing blanks, zero bytes or a UTF-8 byte order
 * mark; NULL at the end or after an error. The caller may change it in place. It lasts as a peek
 * does.
 */
char *st_input_line(StInput *input);
/* Consumes `size` bytes that were peeked, and counts the lines that end in them. */
void st_input_skip_text(StInput *input, size_t size);
/* Of the line that was returned or ended last, from 1. */
uint64_t st_input_line_number(const StInput *input);
/* Whether that line had no line end: the input may have been cut inside it. */
bool st_input_line_is_cut(const StInput *input);

/* Whether there is something to read, or the end, within `timeout_ms`. */
bool st_input_wait(StInput *input, int timeout_ms);
/* Reads no more, as if a pipe had been closed. */
void st_input_stop(StInput *input);
/* After a short peek or a NULL line: false for a read error, an overlong line, or what is no UTF-8
 * text by its first bytes. */
bool st_input_check(const StInput *input, GError **error);
