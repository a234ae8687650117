#include "read/dtrace/text.h"

#include "base/text.h"
#include "read/dtrace/stacks.h"

#define MESSAGE "dtrace: "
#define MAX_REMEMBERED_NAMES 4096
/* How far ahead a "<" is looked for, after the first ">". */
#define AHEAD_BYTES (16 << 10)

struct StDtraceText {
	StLines *lines;
	StDtraceProbes *probes;
	StDtraceLayout *layout; /* From `columns` or from a header. */
	StDtraceLayout *guess;	/* From a later header, which may be that of a mere table. */
	bool ignores_headers;
	bool has_seen_bare_arrow, pairs_bare_arrows;
	GPtrArray *usual;

	GString *head; /* The start of a line that a message broke in two; then all of the line. */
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
	g_clear_pointer(&text->guess, st_dtrace_layout_free);
	g_ptr_array_unref(text->usual);
	g_string_free(text->head, TRUE);
	st_dtrace_stacks_free(text->stacks);
	g_free(text->first_line);
	g_free(text);
}

static bool parse_probe(StDtraceText *text, char *line, StDtraceProbe *probe)
{
	if (text->guess && st_dtrace_layout_parse(text->guess, line, probe))
		return true;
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

/* Whether a "<" follows soon. This moves the input's last line, so the caller has a copy. */
static bool has_bare_return_ahead(StDtraceText *text)
{
	StBytes bytes = st_input_peek(text->lines->input, AHEAD_BYTES);
	g_auto(GStrv) lines = st_lines_split_head(bytes.at, bytes.left);
	for (char **line = lines; *line; line++) {
		StDtraceProbe probe;
		if (parse_probe(text, *line, &probe) && probe.has_bare_arrow &&
		    probe.kind == ST_DTRACE_RETURN)
			return true;
	}
	return false;
}

static void put_probe(StDtraceText *text, StDtraceProbe *probe, StCollector *collector)
{
	if (G_UNLIKELY(probe->has_bare_arrow) && !text->pairs_bare_arrows)
		probe->kind = ST_DTRACE_MARK;
	st_dtrace_stacks_end(text->stacks, collector);
	st_lines_use(text->lines);
	st_dtrace_probes_put(text->probes, probe, collector);
	text->follows_probe = true;
}

/* `next_ns` is the time on the next line, or -1. */
static void release_first_line(StDtraceText *text, int64_t next_ns, StCollector *collector)
{
	g_autofree char *line = g_steal_pointer(&text->first_line);
	StDtraceProbe probe;
	if (parse_probe(text, line, &probe) && !st_lines_time_is_cut(probe.time_ns, next_ns))
		put_probe(text, &probe, collector);
	else
		st_lines_skip_cut_start(text->lines);
}

static bool add_probe(StDtraceText *text, char *line, StCollector *collector)
{
	g_autofree char *first =
		st_input_line_number(text->lines->input) == 1 ? g_strdup(line) : NULL;
	StDtraceProbe probe;
	bool is_probe = parse_probe(text, line, &probe);
	if (G_UNLIKELY(text->first_line))
		release_first_line(text, is_probe ? probe.time_ns : -1, collector);
	if (!is_probe)
		return false;

	if (G_UNLIKELY(probe.has_bare_arrow) && !text->has_seen_bare_arrow) {
		text->has_seen_bare_arrow = true;
		text->pairs_bare_arrows =
			probe.kind == ST_DTRACE_RETURN || has_bare_return_ahead(text);
	}
	if (!is_trusted(text, &probe))
		st_lines_skip(text->lines);
	else if (G_UNLIKELY(first) && probe.time_ns >= 0)
		text->first_line = g_steal_pointer(&first);
	else
		put_probe(text, &probe, collector);
	return true;
}

static void take_header(StDtraceText *text, StDtraceLayout *header)
{
	if (text->ignores_headers) {
		st_dtrace_layout_free(header);
		return;
	}
	g_clear_pointer(&text->guess, st_dtrace_layout_free);
	StDtraceLayout **place = st_dtrace_layout_is_guess(header) ? &text->guess : &text->layout;
	g_clear_pointer(place, st_dtrace_layout_free);
	*place = header;
}

static void add_other(StDtraceText *text, char *line, StCollector *collector)
{
	StDtraceLayout *header = st_dtrace_layout_from_header(line);
	if (header) {
		st_dtrace_stacks_end(text->stacks, collector);
		take_header(text, header);
	} else {
		st_dtrace_stacks_add(text->stacks, line, text->follows_probe, collector);
	}
	text->follows_probe = false;
}

/* What DTrace says while it runs, besides drops. A script's own output may hold "dtrace: " too. */
static bool is_known_message(const char *message)
{
	static const char *const globs[] = {"error on enabled probe *",
					    "error in *",
					    "pid * has exited",
					    "pid * terminated *",
					    "* matched * probe*",
					    "processing aborted*",
					    "* lowered to *",
					    "* table overflow*",
					    "* in ERROR probe *",
					    "allowing destructive *",
					    NULL};
	return st_text_matches(globs, message);
}

/* Standard error is not buffered, so a message can land in the middle of a line. */
static bool add_message(StDtraceText *text, const char *line)
{
	const char *start = strstr(line, MESSAGE);
	if (G_LIKELY(!start))
		return false;
	const char *message = start + strlen(MESSAGE);
	bool is_drop = st_dtrace_probes_drop(text->probes, message);
	if (!is_drop && start > line && !is_known_message(message))
		return false;
	if (!is_drop)
		st_lines_skip(text->lines);
	if (text->head->len < ST_MAX_TEXT_BYTES)
		g_string_append_len(text->head, line, start - line);
	return true;
}

void st_dtrace_text_add(StDtraceText *text, char *line, StCollector *collector)
{
	if (add_message(text, line))
		return;
	bool may_look_ahead = !text->has_seen_bare_arrow && strchr(line, '>');
	if (text->head->len || may_look_ahead)
		line = g_strchomp(g_string_append(text->head, line)->str);
	if (!st_dtrace_stacks_add_bucket(text->stacks, line, collector) &&
	    !add_probe(text, line, collector))
		add_other(text, line, collector);
	text->head->len = 0;
}

bool st_dtrace_text_lacks_header(const StDtraceText *text)
{
	return !text->layout && !text->guess;
}

void st_dtrace_text_finish(StDtraceText *text, StCollector *collector)
{
	if (text->first_line)
		release_first_line(text, -1, collector);
	st_dtrace_stacks_end(text->stacks, collector);
}
