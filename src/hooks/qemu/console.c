#include "hooks/qemu/console.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "hooks/qemu/session.h"

#define SECOND_NS 1000000000
#define POLL_NS 200000
#define POLL_INSTRUCTIONS 10000

static struct {
	GMutex lock;
	char *copy_path;
	int copy;
	FILE *log;
	bool is_in_line;
} console = {.copy = -1};

bool st_console_open(const char *copy_path, const char *log_path, GError **error)
{
	console.copy_path = g_strdup(copy_path);
	console.log = fopen(log_path, "we");
	return console.log || st_fail_errno(error, "cannot write %s", log_path);
}

/* The counter's rate is measured against CLOCK_MONOTONIC when the run ends, so they will agree. */
static uint64_t convert_time(uint64_t time)
{
	const StCtfState *state = st_session.trace.state;
	if (st_session.counts_instructions)
		return time;
	return state->origin_ns + st_ctf_clock_ns(CLOCK_MONOTONIC) - state->first_monotonic_ns;
}

static void copy_new_bytes(uint64_t time)
{
	if (console.copy < 0)
		console.copy = open(console.copy_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char bytes[4096];
	for (ssize_t count; (count = read(console.copy, bytes, sizeof bytes)) > 0;) {
		uint64_t time_ns = convert_time(time);
		for (ssize_t i = 0; i < count; i++) {
			if (!console.is_in_line)
				fprintf(console.log, "[%" PRIu64 ".%09" PRIu64 "] ",
					time_ns / SECOND_NS, time_ns % SECOND_NS);
			fputc(bytes[i], console.log);
			console.is_in_line = bytes[i] != '\n';
		}
		fflush(console.log);
	}
}

uint64_t st_console_poll(uint64_t time)
{
	if (!console.log)
		return UINT64_MAX;
	if (g_mutex_trylock(&console.lock)) {
		copy_new_bytes(time);
		g_mutex_unlock(&console.lock);
	}
	return time + (st_session.counts_instructions ? POLL_INSTRUCTIONS
						      : st_ctf_ticks(&st_session.trace, POLL_NS));
}

void st_console_finish(uint64_t time)
{
	st_console_poll(time);
	if (console.is_in_line)
		fputc('\n', console.log);
}
