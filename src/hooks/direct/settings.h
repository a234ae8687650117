/* What the environment asks of the hooks. It is read once, before the program can change it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
	uint32_t max_depth;
	uint64_t min_duration_ns, trigger_ns;
	uint64_t trigger_count;
	uint64_t ring_bytes;
	bool has_record, asks, needs_root, has_marks;
	char filter[96]; /* In words, or empty. */
	char later_output[PATH_MAX];
	char output[PATH_MAX]; /* An absolute path. */
} StSettings;

/* Returns false if nothing is to be recorded. It has then told the user of any mistake. */
bool st_settings_read(StSettings *settings);

/* Writes one line to standard error: that nothing is recorded, `subject` and `problem`. */
void st_settings_complain(const char *subject, const char *problem);
