/*
 * System calls and text for code that runs inside another program, maybe in a signal handler.
 * The C library's own functions would not do: they are cancellation points, the program may have
 * replaced them, and some allocate.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From st_shield_raise() to st_shield_lower(), no handler runs; errno is then as it was. */
typedef struct {
	uint64_t mask;
	int error;
} StShield;

StShield st_shield_raise(void);
void st_shield_lower(const StShield *shield);
/* Shields the rest of the block. */
#define ST_SHIELDED \
	__attribute__((cleanup(st_shield_lower), unused)) StShield shield = st_shield_raise()

/* Whether this thread is shielded. A hook that runs then was called by the recorder itself. */
bool st_shield_is_up(void);

int st_system_open(int folder, const char *name, int flags);
void st_system_close(const int *descriptor);
/* Declares a descriptor that is closed at the end of the block, unless it is negative. */
#define ST_DESCRIPTOR __attribute__((cleanup(st_system_close))) int

/* Maps a file shared, or zeroes if `descriptor` is negative. Returns NULL on failure. */
void *st_system_map(int descriptor, uint64_t offset, size_t bytes, int protection);
void st_system_unmap(const void *memory, size_t bytes);
/* Maps private zeroes in place of whatever is at these whole pages. */
void st_system_wipe(void *memory, size_t bytes);
/* Reads the start of a file as a string, which is empty on failure. */
void st_system_read(const char *path, char *text, size_t bytes);
/* Puts the working folder before a relative `path`. Sets errno on failure. */
bool st_system_absolute_path(const char *path, char *result, size_t bytes);
/* Whether a file may grow to `bytes` without SIGXFSZ. Sets errno if not. */
bool st_system_allows_size(uint64_t bytes);

/* A string that is being built in a buffer. What does not fit is left out. */
typedef struct {
	char *at, *end;
} StFixedText;

#define ST_LINE(buffer) ((StFixedText){(buffer), (buffer) + sizeof(buffer)})

void st_line_add(StFixedText *line, const char *text);
/* In decimal, after enough spaces to fill `width`. */
void st_line_add_number(StFixedText *line, uint64_t number, int width);
