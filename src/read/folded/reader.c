/*
 * source.stacktrace.folded: lines such as "main;parse;next 12", a stack and its weight. Each line
 * becomes one sample with that weight. The format has no times, so the samples are laid end to end.
 */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "read/lines.h"
#include "read/scan.h"

#define EXPECTED "folded stacks, such as `main;parse;next 12`"
/* The root that our own flame graph puts under a stack whose outer frames are missing. */
#define INCOMPLETE_ROOT "[incomplete stack];"
#define MAX_WEIGHT ((uint64_t)ST_TIME_LIMIT_NS)

typedef struct {
	StReader reader;
	StLines lines;
	uint64_t scale, period_ns;
	int64_t time_ns;
	GArray *frames;
	uint64_t rounded_lines, two_weight_lines;
} Reader;

static const StParamSpec params[] = {
	{"scale", ST_PARAM_COUNT, "1",
	 "Multiplies every weight. Weights are rounded to whole numbers after that."},
	{"period", ST_PARAM_DURATION,
	 .help = "The time that a weight of 1 stands for, after `scale`: \"10ms\" for samples at "
		 "100 Hz, \"1ns\" for the times that the flame graph sink folds."},
	{0},
};

static char *find_last_word(char *line)
{
	char *word = line + strlen(line);
	while (word > line && !st_scan_is_blank(word[-1]))
		word--;
	return word;
}

/* The last word of `line` if that is a number after other text: "12", "1.5", or awk's "1.5e+06". */
static char *find_weight(char *line)
{
	char *word = find_last_word(line), *end = st_scan_digits(word);
	if (word == line || end == word)
		return NULL;
	if (*end == '.')
		end = st_scan_digits(end + 1);
	if (g_ascii_tolower(*end) == 'e' && (end[1] == '+' || end[1] == '-') &&
	    g_ascii_isdigit(end[2]))
		end = st_scan_digits(end + 2);
	return *end ? NULL : word;
}

/* Whether it has two frames, with no blank after the semicolon as code and prose have. */
static bool has_frames(const char *line)
{
	const char *semicolon = strchr(line, ';');
	return semicolon && g_ascii_isgraph(semicolon[1]);
}

/* Of a line with no weight: whether it is a stack all the same, such as "a;b" or "a;b 1,500". */
static bool has_lost_weight(char *line)
{
	const char *word = find_last_word(line);
	return has_frames(line) && !g_str_has_prefix(line, "$ ") &&
	       (word == line || g_ascii_isdigit(word[*word == '-']));
}

/* Ends `line` after its stack, and returns its weight's text; NULL if it is no folded stack. */
static char *split_line(char *line)
{
	/* A shell's prompt, as in "$ head -n 20", would pass for a stack. */
	char *weight = g_str_has_prefix(line, "$ ") ? NULL : find_weight(line);
	if (weight) {
		weight[-1] = '\0';
		g_strchomp(line);
	}
	return weight;
}

static bool is_comment(const char *line)
{
	return !*line || (*line == '#' && (!line[1] || st_scan_is_blank(line[1])));
}

static uint64_t multiply(uint64_t a, uint64_t b)
{
	uint64_t product;
	return __builtin_mul_overflow(a, b, &product) ? MAX_WEIGHT : MIN(product, MAX_WEIGHT);
}

static uint64_t parse_weight(Reader *reader, const char *text)
{
	char *end;
	uint64_t whole = multiply(g_ascii_strtoull(text, &end, 10), reader->scale);
	if (!*end)
		return whole;
	/* Only the fraction is a double, unless an exponent moves the point. */
	bool has_exponent = strpbrk(end, "eE");
	double rest = g_ascii_strtod(has_exponent ? text : end, NULL) * (double)reader->scale;
	rest = MIN(rest, (double)MAX_WEIGHT);
	reader->rounded_lines += fabs(rest - round(rest)) > 1e-6;
	return MIN((has_exponent ? 0 : whole) + (uint64_t)round(rest), MAX_WEIGHT);
}

static void put_stack(Reader *reader, char *stack, uint64_t weight, StCollector *collector)
{
	bool is_incomplete = st_scan_literal(&stack, INCOMPLETE_ROOT);
	reader->frames->len = 0;
	for (char *end = stack + strlen(stack), *mark = end; mark; end = mark) {
		mark = memrchr(stack, ';', end - stack);
		*end = '\0';
		StLocation frame = {.name = g_strstrip(mark ? mark + 1 : stack)};
		if (*frame.name)
			g_array_append_val(reader->frames, frame);
	}

	StRecord record = {
		ST_RECORD(ST_RECORD_SAMPLE, reader->time_ns, ST_ID_NONE, ST_ID_ANY, ST_ID_NONE),
		.name = "folded",
		.count = weight,
		.frames = (StLocation *)reader->frames->data,
		.n_frames = reader->frames->len,
		.period_ns = multiply(weight, MAX(reader->period_ns, 1)),
		.problem = is_incomplete ? "folded as an incomplete stack" : NULL,
	};
	st_record_put(collector, &record);
	reader->time_ns = MIN(reader->time_ns + (int64_t)record.period_ns, ST_TIME_LIMIT_NS);
}

/* Our own flame graph writes what a recording lacks as a stack that weighs nothing. */
static void put_caveat(const Reader *reader, char *line, StCollector *collector)
{
	StRecord record = {ST_RECORD(ST_RECORD_INCOMPLETE, reader->time_ns, ST_ID_NONE, ST_ID_ANY,
				     ST_ID_NONE)};
	if (st_scan_literal(&line, "[Filtered: "))
		record.kind = ST_RECORD_FILTERED;
	else if (!st_scan_literal(&line, "[Incomplete: "))
		return;
	if (g_str_has_suffix(line, "]"))
		line[strlen(line) - 1] = '\0';
	record.name = line;
	st_record_put(collector, &record);
}

static StReadStatus end(Reader *reader, StCollector *collector, GError **error)
{
	const char *name = st_input_name(reader->lines.input);
	if (reader->lines.used && reader->two_weight_lines == reader->lines.used) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s has two weights on every line, as a comparison of two profiles has; "
			"give one of those profiles instead",
			name);
		return ST_READ_ERROR;
	}
	if (reader->rounded_lines)
		st_notes_add(reader->lines.notes,
			     "%s: the weights of %" PRIu64 " stacks were rounded to whole numbers; "
			     "scale=%" PRIu64 " keeps three more digits",
			     name, reader->rounded_lines, multiply(reader->scale, 1000));
	return st_lines_end(&reader->lines, reader->time_ns, collector, error);
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	char *line = st_lines_next(&reader->lines);
	if (!line)
		return end(reader, &batch->collector, error);
	line = st_scan_blanks(line);
	if (is_comment(line))
		return ST_READ_MORE;

	char *weight_text = split_line(line);
	if (!weight_text) {
		st_lines_skip(&reader->lines);
		if (has_lost_weight(line) && !st_lines_is_cut(&reader->lines))
			st_lines_lack(&reader->lines, st_input_line_number(reader->lines.input),
				      "a stack has no weight such as 1500 or 1.5");
		return ST_READ_MORE;
	}
	st_lines_use(&reader->lines);
	reader->two_weight_lines += find_weight(line) != NULL;
	uint64_t weight = parse_weight(reader, weight_text);
	if (weight)
		put_stack(reader, line, weight, &batch->collector);
	else
		put_caveat(reader, line, &batch->collector);
	return ST_READ_MORE;
}

static StReader *reader_open(const char *path, const StParams *given, StNotes *notes,
			     GError **error)
{
	if (!st_params_int(given, "scale")) {
		st_fail(error, ST_ERROR_PARAMETER, "parameter `scale` must be at least 1");
		return NULL;
	}
	StLines lines;
	if (!st_lines_open(&lines, path, EXPECTED, notes, error))
		return NULL;

	uint64_t period_ns = st_params_int(given, "period");
	Reader *reader = g_new(Reader, 1);
	*reader = (Reader){
		.reader = {.time_unit = period_ns ? ST_TIME_NS : ST_TIME_RECORDS,
			   .stream = lines.input},
		.lines = lines,
		.scale = st_params_int(given, "scale"),
		.period_ns = period_ns,
		.frames = g_array_new(FALSE, FALSE, sizeof(StLocation)),
	};
	return &reader->reader;
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	g_array_unref(reader->frames);
	st_lines_clear(&reader->lines);
	g_free(reader);
}

/*
 * Nearly all lines must be stacks. Any table may end in numbers, so a stack must also have two
 * frames, or the file's name must agree.
 */
static double recognize(const char *path, const char *head, size_t head_bytes)
{
	enum { LINES_ROUND_A_PASTE = 4 };
	g_auto(GStrv) lines = st_lines_split_head(head, head_bytes);
	size_t stacks = 0, others = 0;
	bool is_likely = g_str_has_suffix(path, ".folded") || g_str_has_suffix(path, ".collapsed");
	for (char **text = lines; *text; text++) {
		char *line = st_scan_blanks(*text);
		if (is_comment(line))
			continue;
		bool is_stack = split_line(line) != NULL;
		is_likely |= is_stack && has_frames(line);
		stacks += is_stack;
		others += !is_stack;
	}
	bool are_most = others <= MAX(MIN(stacks, LINES_ROUND_A_PASTE), stacks / 10);
	return is_likely && stacks && are_most ? 0.5 : 0;
}

const StReaderClass st_folded_reader = {
	.name = "folded",
	.description = "Read folded stacks, from any profiler",
	.help = "Each line is a stack, outermost function first with semicolons between, and then "
		"its weight: `main;parse;next 12`. It becomes one sample of that weight. The "
		"format "
		"has no threads and no times, so timelines show the lines end to end.",
	.params = {params},
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
