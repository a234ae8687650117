/*
 * Buffered writing to standard output or a file. A file is written beside its path, which it takes
 * only when committed. The first error sticks and later writes are dropped, so check once.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct StOutput {
	char *at, *limit; /* The buffer's free part; the rest is private. */
	char *buffer;
	uint64_t flushed_bytes;
	char *name, *final_path, *draft_path;
	int fd, lock;
	int error_number;
} StOutput;

/* NULL and "-" are standard output. A device or FIFO is written directly. */
StOutput *st_output_open(const char *path, GError **error);
/* Without a commit, whatever was at the path stays. */
void st_output_free(StOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StOutput, st_output_free)

bool st_output_commit(StOutput *output, GError **error);
void st_output_flush(StOutput *output);
/* A closed pipe is no error. */
bool st_output_check(const StOutput *output, GError **error);
bool st_output_is_closed(const StOutput *output);
bool st_output_is_terminal(const StOutput *output);

static inline uint64_t st_output_size(const StOutput *output)
{
	return output->flushed_bytes + (output->at - output->buffer);
}

void st_output_make_room(StOutput *output, size_t size);

/* Room for `size` bytes. Fill it with the st_put_ functions, then advance to their end. */
__attribute__((always_inline)) static inline char *st_output_reserve(StOutput *output, size_t size)
{
	if (G_UNLIKELY((size_t)(output->limit - output->at) < size))
		st_output_make_room(output, size);
	return output->at;
}

static inline void st_output_advance(StOutput *output, char *end)
{
	output->at = end;
}

__attribute__((always_inline)) static inline void st_output_write(StOutput *output,
								  const void *bytes, size_t size)
{
	st_output_advance(output, st_put_bytes(st_output_reserve(output, size), bytes, size));
}

/* Inlined, so that a literal's length is known. */
__attribute__((always_inline)) static inline void st_output_puts(StOutput *output, const char *text)
{
	st_output_write(output, text, strlen(text));
}

void st_output_printf(StOutput *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `text` as a JSON string. */
void st_output_json(StOutput *output, const char *text);
