#include "hooks/direct/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "hooks/ctf/system.h"
#include "hooks/direct/variables.h"

/* A list ends with no name. */
typedef struct {
	const char *name;
	uint64_t factor;
} Unit;

static const Unit durations[] = {{"ns", 1}, {"us", 1000}, {"ms", 1000000}, {"s", 1000000000}, {0}};
static const Unit sizes[] = {{"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}, {0}};
static const Unit counts[] = {{"", 1}, {0}};

void st_settings_complain(const char *subject, const char *problem)
{
	const char *words[] = {"bt2-stacktrace: not recording: ", subject, ": ", problem, "\n"};
	struct iovec pieces[sizeof words / sizeof *words];
	for (size_t i = 0; i < sizeof words / sizeof *words; i++)
		pieces[i] = (struct iovec){(void *)words[i], strlen(words[i])};
	syscall(SYS_writev, STDERR_FILENO, pieces, sizeof words / sizeof *words);
}

/* A program that was started with more privileges than its user has sees no variable. */
static const char *get(const char *name)
{
	const char *text = secure_getenv(name);
	return text && *text ? text : NULL;
}

static bool read_number(const char *name, const Unit *units, const char *wanted, uint64_t *number)
{
	const char *text = get(name), *end = text;
	if (!text)
		return true;
	uint64_t digits = 0;
	while (*end >= '0' && *end <= '9' && digits < UINT64_MAX / 16)
		digits = 10 * digits + (*end++ - '0');
	for (const Unit *unit = units; unit->name && end > text; unit++)
		if (!strcmp(end, unit->name) &&
		    !__builtin_mul_overflow(digits, unit->factor, number))
			return true;
	st_settings_complain(name, wanted);
	return false;
}

static void describe(StFixedText *line, const char *option, const char *variable)
{
	if (!get(variable))
		return;
	st_line_add(line, option);
	st_line_add(line, get(variable));
}

bool st_settings_read(StSettings *settings)
{
	static const char a_duration[] = "give a whole number of ns, us, ms or s, such as 50us";
	static const char a_size[] = "give a whole number of K, M or G, such as 4M";
	static const char a_count[] = "give a whole number";
	const char *output = get(ST_VARIABLE_OUTPUT);
	uint64_t max_depth = 0;
	if (!output ||
	    !read_number(ST_VARIABLE_MIN_DURATION, durations, a_duration,
			 &settings->min_duration_ns) ||
	    !read_number(ST_VARIABLE_MAX_DEPTH, counts, a_count, &max_depth) ||
	    !read_number(ST_VARIABLE_FLIGHT_RECORDER, sizes, a_size, &settings->ring_bytes) ||
	    !read_number(ST_VARIABLE_TRIGGER_DURATION, durations, a_duration,
			 &settings->trigger_ns) ||
	    !read_number(ST_VARIABLE_TRIGGER_COUNT, counts, a_count, &settings->trigger_count))
		return false;
	settings->max_depth = max_depth && max_depth < UINT32_MAX ? max_depth : UINT32_MAX;
	settings->has_record = get(ST_VARIABLE_RECORD);
	if (settings->has_record)
		st_line_add(&ST_LINE(settings->later_output), get(ST_VARIABLE_RECORD));
	settings->asks = get(ST_VARIABLE_ASKS);
	settings->needs_root = get(ST_VARIABLE_NEEDS_ROOT);
	settings->has_marks = get(ST_VARIABLE_MARKS);

	StFixedText filter = ST_LINE(settings->filter);
	describe(&filter, "--max-depth ", ST_VARIABLE_MAX_DEPTH);
	describe(&filter, *settings->filter ? " --min-duration " : "--min-duration ",
		 ST_VARIABLE_MIN_DURATION);
	if (st_system_absolute_path(output, settings->output, sizeof settings->output))
		return true;
	st_settings_complain(output, "the path is too long, or the working folder is gone");
	return false;
}
