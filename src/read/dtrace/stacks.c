#include "read/dtrace/stacks.h"

#include "read/scan.h"

/* DTrace indents frames by 14 and a string key by 2. Keys have fixed widths, and a value has 17. */
#define LEAST_FRAME_INDENT 10
#define KEY_OUTDENT 12
#define STRING_KEY_WIDTH 52
#define INT_KEY_WIDTH 9
#define TAB_WIDTH 8
#define MAX_KEYS 64

typedef struct {
	char *text; /* After the indentation. */
	size_t indent;
	char *number;	 /* The last word, if that is an integer. */
	bool is_int_key; /* It ends where a 32-bit key does. */
} Line;

struct StDtraceStacks {
	StLines *lines;
	StDtraceProbes *probes;
	StTextFrames *frames;
	unsigned blanks; /* Since the last other line. */

	/* The row that is being read. */
	uint64_t first_line, n_lines, n_frames;
	size_t indent;	/* Of its frames. */
	bool is_action; /* It came right after a probe, so it needs no value. */
	GString *first_frame;
	GPtrArray *keys;
	bool has_histogram, is_histogram_whole;
	int64_t total;

	/* Only the next line tells whether this one holds keys, the value, or nothing of a stack.
	 */
	Line held;
	GString *held_text;
	uint64_t held_line;
};

StDtraceStacks *st_dtrace_stacks_new(StLines *lines, StDtraceProbes *probes, StTextFrames *frames)
{
	StDtraceStacks *stacks = g_new(StDtraceStacks, 1);
	*stacks = (StDtraceStacks){lines,
				   probes,
				   frames,
				   .first_frame = g_string_new(NULL),
				   .keys = g_ptr_array_new_with_free_func(g_free),
				   .held_text = g_string_new(NULL)};
	return stacks;
}

void st_dtrace_stacks_free(StDtraceStacks *stacks)
{
	g_string_free(stacks->first_frame, TRUE);
	g_ptr_array_unref(stacks->keys);
	g_string_free(stacks->held_text, TRUE);
	g_free(stacks);
}

static bool take_integer(char **at, int64_t *value)
{
	bool is_negative = **at == '-';
	char *end = *at + is_negative;
	if (!st_scan_number(&end, value))
		return false;
	*value = is_negative ? -*value : *value;
	*at = end;
	return true;
}

static Line describe(char *text)
{
	Line line = {text};
	for (; st_scan_is_blank(*line.text); line.text++)
		line.indent += *line.text == '\t' ? TAB_WIDTH - line.indent % TAB_WIDTH : 1;
	char *end = line.text + strlen(line.text), *word = end;
	while (word > line.text && !st_scan_is_blank(word[-1]))
		word--;
	int64_t value;
	char *at = word;
	line.number = take_integer(&at, &value) && at == end ? word : NULL;
	line.is_int_key = line.number && (end - text) % STRING_KEY_WIDTH == INT_KEY_WIDTH;
	return line;
}

static bool is_histogram_title(const char *text)
{
	return strstr(text, "-- Distribution --") != NULL;
}

bool st_dtrace_stacks_is_value(char *line)
{
	Line described = describe(line);
	return (described.number && (described.indent || described.number == line)) ||
	       is_histogram_title(line);
}

/* Blanks may be part of a key, but two in a row, or a tab, part keys. */
static char *key_end(char *at)
{
	while (*at && *at != '\t' && !(*at == ' ' && st_scan_is_blank(at[1])))
		at++;
	return at;
}

static void count_line(StDtraceStacks *stacks, uint64_t number)
{
	if (!stacks->n_lines++)
		stacks->first_line = number;
}

static void hold(StDtraceStacks *stacks, Line line)
{
	stacks->held = line;
	stacks->held.text = g_string_assign(stacks->held_text, line.text)->str;
	if (line.number)
		stacks->held.number = stacks->held.text + (line.number - line.text);
	stacks->held_line = st_input_line_number(stacks->lines->input);
}

static void take_keys(StDtraceStacks *stacks)
{
	char *at = g_strchomp(g_steal_pointer(&stacks->held.text));
	for (char *end; *at && stacks->keys->len < MAX_KEYS; at = st_scan_blanks(end)) {
		end = key_end(at);
		g_ptr_array_add(stacks->keys, g_strndup(at, end - at));
	}
	count_line(stacks, stacks->held_line);
}

static void skip_held(StDtraceStacks *stacks)
{
	if (g_steal_pointer(&stacks->held.text))
		st_lines_skip_earlier(stacks->lines, stacks->held_line, 1);
}

/* The row's weight, or -1 if it has none. */
static int64_t take_value(StDtraceStacks *stacks)
{
	int64_t value = -1;
	if (stacks->has_histogram) {
		value = stacks->is_histogram_whole ? stacks->total : -1;
	} else if (stacks->n_frames && stacks->held.text && stacks->held.number &&
		   (!stacks->is_action || stacks->held.number == stacks->held.text)) {
		/* After an action's stack, more than a bare number is printf()'s. */
		char *at = stacks->held.number;
		take_integer(&at, &value);
		*stacks->held.number = '\0';
		take_keys(stacks);
	}
	skip_held(stacks);
	return value;
}

void st_dtrace_stacks_end(StDtraceStacks *stacks, StCollector *collector)
{
	if (G_LIKELY(!stacks->n_lines && !stacks->held.text))
		return;
	int64_t value = take_value(stacks);
	if (stacks->n_frames && (value >= 0 || stacks->is_action)) {
		st_lines_use(stacks->lines);
		for (size_t i = stacks->keys->len; i-- > 0;)
			st_dtrace_frames_add_key(stacks->frames, stacks->keys->pdata[i]);
		if (value)
			st_dtrace_probes_put_stack(stacks->probes, stacks->frames->locations,
						   MAX(value, 0), collector);
	} else {
		st_lines_skip_earlier(stacks->lines, stacks->first_line, stacks->n_lines);
	}
	st_text_frames_empty(stacks->frames);
	g_ptr_array_set_size(stacks->keys, 0);
	stacks->n_lines = stacks->n_frames = 0;
	stacks->has_histogram = false;
}

/* Whether the held line, which came after frames, ends in the row's value. */
static bool holds_value(const StDtraceStacks *stacks, bool is_frame_next)
{
	const Line *held = &stacks->held;
	if (!stacks->n_frames || !held->text || !held->number)
		return false;
	/* A stack and a histogram both begin with a line end, which after a value leaves a blank
	 * line. */
	return is_frame_next ? stacks->blanks || !held->is_int_key
			     : stacks->blanks && !held->is_int_key;
}

static void begin_histogram(StDtraceStacks *stacks, StCollector *collector)
{
	if (stacks->has_histogram || !stacks->n_frames || holds_value(stacks, false))
		st_dtrace_stacks_end(stacks, collector);
	if (stacks->held.text)
		take_keys(stacks);
	stacks->has_histogram = true;
	stacks->is_histogram_whole = false;
	stacks->total = 0;
}

/* The bars are of `@`, or of Unicode's blocks. */
static char *skip_bar(char *at)
{
	while (st_scan_is_blank(*at) || *at == '@' || *at & 0x80)
		at++;
	return at;
}

/* "512 |@@@@  4", "< 0 |  0", ">= 100 |@  1"; a negative count has its bar on the left. */
bool st_dtrace_stacks_add_bucket(StDtraceStacks *stacks, char *line, StCollector *collector)
{
	char *at = st_scan_blanks(line);
	bool is_top = st_scan_literal(&at, ">= ");
	st_scan_literal(&at, "< ");
	int64_t count;
	take_integer(&at, &count);
	at = skip_bar(at);
	if (G_LIKELY(*at != '|'))
		return false;
	at = skip_bar(at + 1);
	if (!take_integer(&at, &count) || *at)
		return false;

	if (!stacks->has_histogram)
		begin_histogram(stacks, collector);
	count_line(stacks, st_input_line_number(stacks->lines->input));
	if (__builtin_add_overflow(stacks->total, count, &stacks->total))
		stacks->total = INT64_MAX;
	/* DTrace prints one empty bucket past the last that was hit, if there is one. */
	stacks->is_histogram_whole = is_top || !count;
	stacks->blanks = 0;
	return true;
}

/* Whether the held line holds the first keys of the row that `frame` is in. */
static bool holds_first_keys(const StDtraceStacks *stacks, const Line *frame)
{
	const Line *held = &stacks->held;
	/* A blank line is an empty stack, unless a row with no stack ended there. */
	if (stacks->blanks && held->number && !held->is_int_key)
		return false;
	if (held->indent + KEY_OUTDENT == frame->indent)
		return true;
	if (!held->indent)
		return false;
	char *at = held->text;
	int64_t value;
	return (take_integer(&at, &value) && at == key_end(held->text)) ||
	       (held->indent == frame->indent && !stacks->blanks);
}

static void add_frame(StDtraceStacks *stacks, const Line *line)
{
	/* What passed for a first frame was a key, such as func() gives. */
	if (stacks->n_frames == 1 && stacks->indent + KEY_OUTDENT == line->indent) {
		g_ptr_array_add(stacks->keys, g_strdup(stacks->first_frame->str));
		st_text_frames_empty(stacks->frames);
		stacks->n_frames = 0;
	}
	if (!stacks->n_frames++) {
		stacks->indent = line->indent;
		g_string_assign(stacks->first_frame, line->text);
	}
	count_line(stacks, st_input_line_number(stacks->lines->input));
	st_dtrace_frames_add(stacks->frames, line->text);
}

/* Stack helpers print any text, such as "(anon) as f at a.js line 12". */
static bool is_frame(const StDtraceStacks *stacks, const Line *line)
{
	bool has_columns = *key_end(line->text) != '\0';
	if (line->number && (has_columns || line->number == line->text))
		return false;
	if (st_dtrace_frames_is_symbol(line->text))
		return !stacks->n_frames || line->indent + KEY_OUTDENT != stacks->indent;
	if (!stacks->n_frames)
		return line->indent >= LEAST_FRAME_INDENT && !has_columns;
	if (line->indent < LEAST_FRAME_INDENT && line->number && !strstr(line->text, " at "))
		return false;
	return line->indent && line->indent >= stacks->indent;
}

static void add_stack_line(StDtraceStacks *stacks, Line line, bool follows_probe,
			   StCollector *collector)
{
	if (stacks->has_histogram || holds_value(stacks, true))
		st_dtrace_stacks_end(stacks, collector);
	if (!is_frame(stacks, &line)) {
		bool is_in_row = stacks->n_frames && !strchr(line.text, '|') &&
				 (line.indent || !stacks->indent || line.number == line.text);
		if (stacks->held.text || !is_in_row)
			st_dtrace_stacks_end(stacks, collector);
		hold(stacks, line);
		return;
	}
	if (stacks->held.text && (stacks->n_frames || holds_first_keys(stacks, &line)))
		take_keys(stacks);
	skip_held(stacks);
	if (!stacks->n_frames)
		stacks->is_action = follows_probe;
	add_frame(stacks, &line);
}

void st_dtrace_stacks_add(StDtraceStacks *stacks, char *line, bool follows_probe,
			  StCollector *collector)
{
	if (!*line) {
		/* One blank line may part an action's kernel and user frames. */
		if (++stacks->blanks > 1 && stacks->n_frames && stacks->is_action)
			st_dtrace_stacks_end(stacks, collector);
		return;
	}
	if (is_histogram_title(line)) {
		begin_histogram(stacks, collector);
		count_line(stacks, st_input_line_number(stacks->lines->input));
	} else {
		add_stack_line(stacks, describe(line), follows_probe, collector);
	}
	stacks->blanks = 0;
}
