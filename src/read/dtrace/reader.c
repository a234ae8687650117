/* source.stacktrace.dtrace: what `dtrace` prints, as text or as JSON. */
#include "read/dtrace/json.h"
#include "read/dtrace/stacks.h"
#include "read/dtrace/text.h"

#define EXPECTED \
	"DTrace's output: `CPU ID FUNCTION:NAME` lines, the arrows of `dtrace -F`, stacks with " \
	"their counts, JSON, or a script's columns under a header such as " \
	"`" ST_DTRACE_SCRIPT_HEADER "`; without a header, name them with the parameter `columns`"
/* How far into a line JSON is looked for, and how far past a line that ends in a brace. */
#define LONGEST_PREFIX_BYTES 4096
#define AFTER_BRACE_BYTES 32
/* Of evidence that a file is DTrace's. */
#define ENOUGH 3

typedef struct {
	StReader reader;
	StLines lines;
	StDtraceProbes *probes;
	StTextFrames frames;
	StDtraceText *text;
	StDtraceJson json;
	bool is_json;
} Reader;

static const StParamSpec params[] = {
	{"columns", ST_PARAM_STRINGS,
	 .help = "The columns of a script's lines, such as \"TIME(us) CPU TID FUNCTION\". By "
		 "default the header names them."},
	{0},
};

/* A pipe is asked for no more than its next line, unless that ends in a brace. */
static bool json_comes_next(StInput *input)
{
	StBytes bytes;
	size_t size = 0;
	bool has_brace = false;
	do {
		bytes = st_input_peek(input, ++size);
		has_brace |= bytes.left == size && bytes.at[size - 1] == '{';
	} while (bytes.left == size && !st_dtrace_json_is_line_end(bytes.at[size - 1]) &&
		 size < LONGEST_PREFIX_BYTES);
	if (!has_brace)
		return false;
	bytes = st_input_peek(input, size + AFTER_BRACE_BYTES);
	return st_dtrace_json_begins((const char *)bytes.at, bytes.left);
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	if (G_UNLIKELY(!reader->lines.used) && !reader->is_json)
		reader->is_json = json_comes_next(reader->lines.input);

	if (reader->is_json) {
		StReadStatus status = st_dtrace_json_read(&reader->json, &batch->collector, error);
		if (status != ST_READ_END)
			return status;
	} else {
		char *line = st_lines_next(&reader->lines);
		if (line) {
			st_dtrace_text_add(reader->text, line, &batch->collector);
			return ST_READ_MORE;
		}
	}
	st_dtrace_text_finish(reader->text, &batch->collector);
	if (!reader->is_json && st_dtrace_text_lacks_header(reader->text) &&
	    st_dtrace_probes_are_scattered(reader->probes)) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s has no header, and its first column is not the CPU; name its columns "
			"with "
			"the parameter `columns`, such as \"TIME(us) FUNCTION\"",
			st_input_name(reader->lines.input));
		return ST_READ_ERROR;
	}
	int64_t last_ns = st_dtrace_probes_finish(reader->probes, &batch->collector);
	return st_lines_end(&reader->lines, last_ns, &batch->collector, error);
}

static StReader *reader_open(const char *path, const StParams *given, StNotes *notes,
			     GError **error)
{
	g_autofree char *names = g_strjoinv(" ", (char **)st_params_strings(given, "columns"));
	g_autoptr(StDtraceLayout) columns = st_dtrace_layout_new(names);
	if (*names && !columns) {
		st_fail(error, ST_ERROR_PARAMETER,
			"parameter `columns` must name at most %d columns, one of them FUNCTION, "
			"FUNCTION:NAME or PROBE, not `%s`",
			ST_DTRACE_MAX_FIELDS, names);
		return NULL;
	}
	StLines lines;
	if (!st_lines_open(&lines, path, EXPECTED, notes, error))
		return NULL;

	Reader *reader = g_new(Reader, 1);
	*reader = (Reader){{.stream = lines.input}, lines};
	reader->probes = st_dtrace_probes_new(&reader->reader, st_input_name(lines.input), notes);
	st_text_frames_init(&reader->frames);
	reader->text = st_dtrace_text_new(&reader->lines, reader->probes, &reader->frames,
					  g_steal_pointer(&columns));
	reader->json = (StDtraceJson){&reader->lines, reader->probes, &reader->frames};
	return &reader->reader;
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	st_dtrace_text_free(reader->text);
	st_text_frames_clear(&reader->frames);
	st_dtrace_probes_free(reader->probes);
	st_lines_clear(&reader->lines);
	g_free(reader);
}

/* A frame with an offset, as in "libc.so.1`read+0x15", is as sure as several without. */
static unsigned frame_evidence(const char *text)
{
	if (!strchr(text, '`') || !st_dtrace_frames_is_symbol(text))
		return 0;
	const char *offset = strrchr(text, '+');
	bool has_offset = offset && !strchr(offset, '`') && st_dtrace_frames_is_symbol(offset + 1);
	return has_offset ? ENOUGH : 1;
}

static void update_header(StDtraceLayout **header, const char *line)
{
	StDtraceLayout *found = st_dtrace_layout_from_header(line);
	if (found) {
		g_clear_pointer(header, st_dtrace_layout_free);
		*header = found;
	}
}

/* A header and a line that fits it; or without one, several calls or a counted stack. */
static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	if (head && strstr(head, "\"provider\":") && strstr(head, "\"cpu\":") &&
	    (strstr(head, "\"dtrace\":") || strstr(head, "\"module\":")))
		return 0.7;
	if (head && strstr(head, "\"dtrace\":") && strstr(head, "\"aggregation-data\":"))
		return 0.7;

	g_auto(GStrv) lines = st_lines_split_head(head, head_bytes);
	g_autoptr(StDtraceLayout) header = NULL;
	g_autoptr(GPtrArray) usual = st_dtrace_layouts_usual();
	unsigned evidence = 0, frames = 0, others = 0;
	for (char **next = lines, *line; evidence < ENOUGH && (line = *next); next++) {
		StDtraceProbe probe;
		const char *start = line + strspn(line, " \t");
		if (!*start)
			continue;
		unsigned frame = start > line ? frame_evidence(start) : 0;
		bool is_value = frames && st_dtrace_stacks_is_value(line);
		evidence += is_value ? frames : 0;
		/* One line of keys may come between a stack and its histogram. */
		others = frame ? 0 : others + 1;
		frames = is_value || others > 1 ? 0 : frames + frame;
		if (header && st_dtrace_layout_parse(header, line, &probe))
			evidence = ENOUGH;
		else if (st_dtrace_layouts_parse(usual, line, &probe))
			evidence += probe.kind != ST_DTRACE_MARK && !probe.has_bare_arrow;
		else
			update_header(&header, line);
	}
	return evidence >= ENOUGH ? 0.7 : 0;
}

const StReaderClass st_dtrace_reader = {
	.name = "dtrace",
	.description = "Read DTrace's output",
	.help = "Takes the default layout, that of -F, FreeBSD's JSON, a script's own columns, and "
		"stack() and ustack() aggregations. Entry and return probes become calls, other "
		"probes marks, stacks samples, and drops gaps. Tracks are threads where the output "
		"names them, and otherwise CPUs. With no timestamps, time is the record's number.",
	.params = {params},
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
