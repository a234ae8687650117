#include "read/dtrace/text.h"

#include "read/dtrace/stacks.h"

#define MESSAGE "dtrace: "
#define MAX_REMEMBERED_NAMES 4096

struct StDtraceText {
	StLines *lines;
	StDtraceProbes *probes;
	StDtraceLayout *layout; /* From `columns` or from a header. */
	bool ignores_headers;
	GPtrArray *usual;

	GString *head;	  /* A line that a message on standard error broke in two. */
	char *first_line; /* Held back, as the input may have been cut inside its time. */
	guint entered[MAX_REMEMBERED_NAMES]; /* Hashes of functions, for a cut inside a name. */

	StDtraceStacks *stacks;
	bool follows_probe;
};

StDtraceText *st_dtrace_text_new(StLines *lines, StDtraceProbes *probes, StTextFrames *frames,
				 StDtraceLayout *columns)
{
	StDtraceText *text = g_new0(StDtraceText, 1);
	text->lines = lines;
	text->probes = probes;
	text->layout = columns;
	text->ignores_headers = columns != NULL;
	text->usual = st_dtrace_layouts_usual();
	text->head = g_string_new(NULL);
	text->stacks = st_dtrace_stacks_new(lines, probes, frames);
	return text;
}

void st_dtrace_text_free(StDtraceText *text)
{
	g_clear_pointer(&text->layout, st_dtrace_layout_free);
	g_ptr_array_unref(text->usual);
	g_string_free(text->head, TRUE);
	st_dtrace_stacks_free(text->stacks);
	g_free(text->first_line);
	g_free(text);
}

static bool parse_probe(StDtraceText *text, char *line, StDtraceProbe *probe)
{
	return text->layout ? st_dtrace_layout_parse(text->layout, line, probe)
			    : st_dtrace_layouts_parse(text->usual, line, probe);
}

/* A last line with no line end may have lost the end of a name: `<- kmem_al`, `f:ent`. */
static bool is_trusted(StDtraceText *text, const StDtraceProbe *probe)
{
	guint hash = probe->function && !probe->name ? g_str_hash(probe->function) : 0;
	guint *slot = &text->entered[hash % MAX_REMEMBERED_NAMES];
	if (G_LIKELY(!st_input_line_is_cut(text->lines->input))) {
		*slot = hash;
		return true;
	}
	if (probe->output || probe->command)
		return true;
	if (!probe->name)
		return *slot == hash;
	return probe->kind != ST_DTRACE_MARK ||
	       !(g_str_has_prefix("entry", probe->name) || g_str_has_prefix("return", probe->name));
}

static void put_probe(StDtraceText *text, StDtraceProbe *probe, StRecorder *recorder)
{
	st_dtrace_stacks_end(text->stacks, recorder);
	st_lines_use(text->lines);
	st_dtrace_probes_put(text->probes, probe, recorder);
	text->follows_probe = true;
}

/* `next_ns` is the time on the next line, or -1. */
static void release_first_line(StDtraceText *text, int64_t next_ns, StRecorder *recorder)
{
	g_autofree char *line = g_steal_pointer(&text->first_line);
	StDtraceProbe probe;
	if (parse_probe(text, line, &probe) && !st_lines_time_is_cut(probe.time_ns, next_ns))
		put_probe(text, &probe, recorder);
	else
		st_lines_skip_earlier(text->lines, 1, 1);
}

static bool add_probe(StDtraceText *text, char *line, StRecorder *recorder)
{
	g_autofree char *first =
		st_input_line_number(text->lines->input) == 1 ? g_strdup(line) : NULL;
	StDtraceProbe probe;
	bool is_probe = parse_probe(text, line, &probe);
	if (G_UNLIKELY(text->first_line))
		release_first_line(text, is_probe ? probe.time_ns : -1, recorder);
	if (!is_probe)
		return false;

	if (!is_trusted(text, &probe))
		st_lines_skip(text->lines);
	else if (G_UNLIKELY(first) && probe.time_ns >= 0)
		text->first_line = g_steal_pointer(&first);
	else
		put_probe(text, &probe, recorder);
	return true;
}

static void add_other(StDtraceText *text, char *line, StRecorder *recorder)
{
	StDtraceLayout *header = st_dtrace_layout_from_header(line);
	if (header) {
		st_dtrace_stacks_end(text->stacks, recorder);
		StDtraceLayout *unused = text->ignores_headers ? header : text->layout;
		text->layout = text->ignores_headers ? text->layout : header;
		g_clear_pointer(&unused, st_dtrace_layout_free);
	} else {
		st_dtrace_stacks_add(text->stacks, line, text->follows_probe, recorder);
	}
	text->follows_probe = false;
}

/* Standard error is not buffered, so a message can land in the middle of a line. */
static bool add_message(StDtraceText *text, const char *line)
{
	const char *message = strstr(line, MESSAGE);
	if (G_LIKELY(!message))
		return false;
	if (st_dtrace_probes_drop(text->probes, message + strlen(MESSAGE))) {
		if (text->head->len < ST_MAX_TEXT_BYTES)
			g_string_append_len(text->head, line, message - line);
		return true;
	}
	if (message == line)
		st_lines_skip(text->lines);
	return message == line;
}

void st_dtrace_text_add(StDtraceText *text, char *line, StRecorder *recorder)
{
	if (add_message(text, line))
		return;
	if (G_UNLIKELY(text->head->len))
		line = g_strchomp(g_string_append(text->head, line)->str);
	if (!st_dtrace_stacks_add_bucket(text->stacks, line, recorder) &&
	    !add_probe(text, line, recorder))
		add_other(text, line, recorder);
	text->head->len = 0;
}

void st_dtrace_text_finish(StDtraceText *text, StRecorder *recorder)
{
	if (text->first_line)
		release_first_line(text, -1, recorder);
	st_dtrace_stacks_end(text->stacks, recorder);
}
