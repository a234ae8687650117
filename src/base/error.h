/*
 * Errors. A function that can fail on bad input takes a GError, sets it in the domain ST_ERROR, and
 * returns false or NULL. The message names the file, what is wrong, and what to do. The limits here
 * are those beyond which a run fails with ST_ERROR_LIMIT.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ST_ERROR (st_error_quark())
GQuark st_error_quark(void);

typedef enum {
	ST_ERROR_PARAMETER,
	ST_ERROR_IO,
	ST_ERROR_FORMAT,
	ST_ERROR_DAMAGE, /* The format is the right one, so no other reader would do better. */
	ST_ERROR_LIMIT,
	ST_ERROR_UNSUPPORTED,
	/* The output is whole and is kept, but the run must fail: a broken budget. */
	ST_ERROR_VERDICT,
} StErrorCode;

/* A code does not pass through Babeltrace, but a cause's file name does: this is for bad usage. */
#define ST_PARAMETER_ERROR_PLACE "stacktrace parameters"

#define ST_MAX_DEPTH 1000000
#define ST_MAX_TRACKS 1000000
#define ST_MAX_TEXT_BYTES (1 << 20)

/* Both set `error` and return false. The second appends ": " and errno's text. */
bool st_fail(GError **error, StErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool st_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
