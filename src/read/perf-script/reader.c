/*
 * source.stacktrace.perf-script: the text of `perf script`, which carries its own names. It holds
 * samples with their stacks, or the branches that perf decoded from a hardware trace.
 */
#include "read/perf-script/branches.h"
#include "read/perf-script/stacks.h"
#include "read/scan.h"

#define COMMAND "perf script --ns --itrace=be -F comm,pid,tid,time,flags,ip,sym,symoff,dso,addr"
#define EXPECTED "the output of `perf script`, or for a hardware trace, of " COMMAND
/* How far ahead branches are looked for, before any sample is put. */
#define AHEAD_BYTES (64 << 10)

typedef struct {
	StReader reader;
	StLines lines;
	StScriptClock clock;
	StScriptSamples *samples;
	StScriptStacks *stacks;
	StScriptBranches *branches; /* From the first branch on. */
	bool has_looked_ahead;
	const char *missing_column;
} Reader;

typedef struct {
	size_t branches, samples, frames, others;
} Counts;

static const StParamSpec params[] = {
	{"events", ST_PARAM_STRINGS,
	 .help = "Globs for the perf events whose samples are read, such as \"cycles*\"; by "
		 "default, all, unless the text has branches."},
	{0},
};

/* A time and a colon are in many logs, so a sample counts only with a place or a tracepoint. */
static bool shows_sample(StScriptLine *line)
{
	StScriptPlace place;
	const char *colon = strchr(line->head.event, ':');
	return line->head.has_time && line->head.tid != ST_ID_NONE &&
	       ((colon && strchr(colon, '_')) ||
		(st_script_parse_place(line->rest, &place) &&
		 (place.binary || place.has_offset || line->head.period)));
}

/* perf begins a frame with a tab, and an address that is aligned to the right in 16 columns. */
static bool has_padded_address(char *text)
{
	uint64_t address;
	char *end = st_scan_blanks(text);
	return *text == '\t' && st_scan_hex_word(&end, &address) && end == text + 1 + 16;
}

static Counts count_lines(const void *head, size_t head_bytes)
{
	Counts counts = {0};
	g_auto(GStrv) lines = st_lines_split_head(head, head_bytes);
	bool follows_head = false;
	for (char **text = lines; *text; text++) {
		StScriptLine line;
		StScriptPlace place;
		if (st_script_stacks_is_frame(*text) && st_script_parse_place(*text, &place)) {
			counts.frames += place.binary || place.has_offset || follows_head ||
					 has_padded_address(*text);
			continue;
		}
		StScriptKind kind = st_script_parse(*text, &line);
		if (kind == ST_SCRIPT_BRANCH || kind == ST_SCRIPT_NO_FLAGS) {
			counts.branches++;
		} else if (kind == ST_SCRIPT_RECORD) {
			counts.samples += line.head.has_time;
		} else if (kind == ST_SCRIPT_OTHER && st_script_head_is_sure(&line.head)) {
			follows_head = true;
			counts.samples += shows_sample(&line);
		} else if (kind == ST_SCRIPT_OTHER && st_script_parse_place(*text, &place)) {
			counts.frames += follows_head && place.binary;
		} else if (kind == ST_SCRIPT_OTHER) {
			counts.others++;
		}
	}
	return counts;
}

/* Source lines, and first lines with few columns, are among the other lines. */
static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	Counts counts = count_lines(head, head_bytes);
	size_t evidence = counts.branches + 2 * counts.samples + 3 * counts.frames;
	return evidence > counts.others ? 0.6 : 0;
}

static void look_ahead(Reader *reader)
{
	StBytes bytes = st_input_peek(reader->lines.input, AHEAD_BYTES);
	if (count_lines(bytes.at, bytes.left).branches)
		st_script_samples_yield(reader->samples);
	reader->has_looked_ahead = true;
}

static const char *find_missing_column(const StScriptLine *line)
{
	if (!line->head.has_time)
		return "time";
	if (line->head.tid == ST_ID_NONE && line->head.cpu == ST_ID_NONE)
		return "tid";
	return line->from.has_symbol_column || line->from.binary ? NULL : "sym";
}

/* A last line with no line end may have lost the end of its target's names. */
static bool is_cut(const Reader *reader, const StScriptLine *line)
{
	return st_lines_is_cut(&reader->lines) && line->from.address && line->to.address &&
	       ((line->from.binary && !line->to.binary) ||
		(line->from.has_offset && !line->to.has_offset));
}

static void put_branch(Reader *reader, StScriptLine *line, StCollector *collector)
{
	if (is_cut(reader, line)) {
		st_lines_skip(&reader->lines);
		return;
	}
	if (G_UNLIKELY(!reader->branches)) {
		reader->branches = st_script_branches_new();
		st_script_samples_yield(reader->samples);
		const char *column = find_missing_column(line);
		if (column)
			st_notes_add(reader->lines.notes,
				     "%s has no `%s` column; for all columns use " COMMAND,
				     st_input_name(reader->lines.input), column);
	}
	st_lines_use(&reader->lines);
	st_script_clock_tick(&reader->clock, &line->head);
	st_script_branches_put(reader->branches, line, collector);
}

static void put_error(Reader *reader, StScriptLine *line, StCollector *collector)
{
	/* Before the first branch there is no stack to cut, and no unit of time. */
	if (!reader->branches) {
		st_lines_lack(&reader->lines, st_input_line_number(reader->lines.input),
			      "perf lost the start of the trace");
		return;
	}
	if (reader->reader.time_unit == ST_TIME_NS)
		st_script_clock_tick(&reader->clock, &line->head);
	line->head.time_ns = reader->clock.now_ns;
	st_script_branches_put_error(reader->branches, line, collector);
}

static void add_line(Reader *reader, char *text, StCollector *collector)
{
	StScriptLine line;
	StScriptKind kind = st_script_parse(text, &line);
	if (kind != ST_SCRIPT_OTHER && kind != ST_SCRIPT_IGNORED)
		st_script_stacks_end(reader->stacks, collector);
	switch (kind) {
	case ST_SCRIPT_BRANCH:
		put_branch(reader, &line, collector);
		break;
	case ST_SCRIPT_ERROR:
		put_error(reader, &line, collector);
		break;
	case ST_SCRIPT_RECORD:
		if (st_script_samples_put_record(reader->samples, &line, collector))
			st_lines_use(&reader->lines);
		break;
	case ST_SCRIPT_OTHER:
		/* perf prints this on standard error, which is often saved too. */
		if (g_str_has_prefix(text, "Processed ") && strstr(text, " lost "))
			st_lines_lack(&reader->lines, st_input_line_number(reader->lines.input),
				      "perf says there that it lost events");
		st_script_stacks_add_other(reader->stacks, text, &line, collector);
		break;
	case ST_SCRIPT_NO_FLAGS:
		reader->missing_column = "`flags` or no `ip`";
		st_lines_skip(&reader->lines);
		break;
	case ST_SCRIPT_NO_TARGET:
		reader->missing_column = "`addr`";
		st_lines_skip(&reader->lines);
		break;
	case ST_SCRIPT_IGNORED:
		break;
	}
}

static StReadStatus end(Reader *reader, StCollector *collector, GError **error)
{
	const char *name = st_input_name(reader->lines.input);
	st_script_stacks_finish(reader->stacks, collector);
	if (!reader->lines.used && reader->missing_column)
		st_fail(error, ST_ERROR_FORMAT, "%s has no %s column; make it with " COMMAND, name,
			reader->missing_column);
	else if (!st_script_samples_finish(reader->samples, name, reader->lines.notes))
		st_fail(error, ST_ERROR_FORMAT,
			"%s has no stacks; add `ip` and `sym` to the fields of `perf script -F`",
			name);
	else
		return st_lines_end(&reader->lines, reader->clock.now_ns, collector, error);
	return ST_READ_ERROR;
}

static StReadStatus reader_read(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	if (G_UNLIKELY(!reader->has_looked_ahead))
		look_ahead(reader);
	char *text = st_lines_next(&reader->lines);
	if (!text)
		return end(reader, &batch->collector, error);
	if (!st_script_stacks_add_frame(reader->stacks, text, &batch->collector))
		add_line(reader, text, &batch->collector);
	return ST_READ_MORE;
}

static StReader *reader_open(const char *path, const StParams *given, StNotes *notes,
			     GError **error)
{
	StLines lines;
	if (!st_lines_open(&lines, path, EXPECTED, notes, error))
		return NULL;
	Reader *reader = g_new(Reader, 1);
	*reader = (Reader){{.stream = lines.input}, lines, {&reader->reader}};
	reader->samples =
		st_script_samples_new(&reader->clock, st_params_strings(given, "events"), path);
	reader->stacks = st_script_stacks_new(&reader->lines, reader->samples);
	return &reader->reader;
}

static void reader_free(StReader *base)
{
	Reader *reader = (Reader *)base;
	g_free(reader->branches);
	st_script_stacks_free(reader->stacks);
	st_script_samples_free(reader->samples);
	st_lines_clear(&reader->lines);
	g_free(reader);
}

const StReaderClass st_perf_script_reader = {
	.name = "perf-script",
	.description = "Read the text of perf script: samples, tracepoints and branches",
	.help = "Takes samples with their stacks, with any choice of fields. For a hardware trace, "
		"make the text with `" COMMAND "`. The text carries its own names, so it can be "
		"read where the binaries are not.",
	.params = {params},
	.recognize = recognize,
	.open = reader_open,
	.read = reader_read,
	.free = reader_free,
};
