/* The branches that `perf script` decoded and named, for traces whose binaries are elsewhere. */
#include "read/lines.h"
#include "read/perf-script/line.h"
#include "symbols/symtab.h"

#define COMMAND "perf script --ns --itrace=be -F comm,pid,tid,time,flags,ip,sym,symoff,dso,addr"
#define KNOWN_BITS 15

typedef struct {
	StReader reader;
	StLines lines;
	const char *missing_column;
	bool shows_pids;
	int64_t time_ns;

	/* The thread of the last branch. */
	int64_t pid, tid;
	char comm[32];
	bool has_context;

	/* Fingerprints of the places that SYMBOL records have named in this epoch. */
	uint64_t epoch;
	uint64_t known[1 << KNOWN_BITS];
} Reader;

static double recognize(const char *path G_GNUC_UNUSED, const char *head,
			size_t head_bytes G_GNUC_UNUSED)
{
	enum { MAX_LINES = 200 };
	g_auto(GStrv) lines =
		head && strstr(head, "=>") ? g_strsplit_set(head, "\r\n", MAX_LINES) : NULL;
	int branches = 0, others = 0;
	for (size_t i = 0; lines && lines[i] && lines[i + 1]; i++) {
		StScriptLine line;
		StScriptKind kind = st_script_parse(lines[i], &line);
		branches += kind == ST_SCRIPT_BRANCH || kind == ST_SCRIPT_NO_FLAGS;
		others += kind == ST_SCRIPT_UNKNOWN;
	}
	return branches > others ? 0.6 : 0;
}

/*
 * A name in a branch record would not tell a function's start from its middle, which is what
 * tells a tail call from longjmp(). So each place is announced as a symbol, once.
 */
static void locate(Reader *reader, const StScriptLine *line, StScriptPlace *place,
		   StLocation *location, StRecorder *recorder)
{
	location->address = place->address;
	if (!place->symbol || !place->address)
		return;
	size_t length = st_symbol_hot_length(place->symbol);
	bool is_cold = place->symbol[length] != 0;
	place->symbol[length] = 0;
	if (is_cold || !place->has_offset || place->offset >= place->address) {
		location->name = place->symbol;
		location->binary = place->binary;
		return;
	}

	const uint64_t mixer = 0x9e3779b97f4a7c15;
	uint64_t print = (place->address * mixer + line->pid) * mixer + reader->epoch;
	print = (print * mixer + g_str_hash(place->symbol)) * mixer;
	uint64_t *slot = &reader->known[print >> (64 - KNOWN_BITS)];
	if (*slot == print)
		return;
	*slot = print;
	st_record_put(recorder, &(StRecord){ST_RECORD(ST_RECORD_SYMBOL, reader->time_ns, line->pid,
						      line->tid, line->cpu),
					    .location = {place->address - place->offset,
							 place->symbol, place->binary},
					    .map.size = place->offset + 1});
}

static void follow_thread(Reader *reader, const StScriptLine *line, StRecorder *recorder)
{
	bool switches = line->pid != reader->pid || line->tid != reader->tid;
	bool renames =
		line->comm && strncmp(line->comm, reader->comm, sizeof(reader->comm) - 1) != 0;
	if (!switches && !renames)
		return;
	/* The same addresses may now be another program's. */
	reader->epoch += switches ? line->pid == ST_ID_NONE : renames;
	reader->pid = line->pid;
	reader->tid = line->tid;
	reader->has_context = false;
	if (!line->comm)
		return;
	g_strlcpy(reader->comm, line->comm, sizeof(reader->comm));
	st_record_put(recorder, &(StRecord){ST_RECORD(ST_RECORD_THREAD_NAME, reader->time_ns,
						      line->pid, line->tid, line->cpu),
					    .name = line->comm});
}

static bool stays_in_function(const StScriptLine *line)
{
	return line->branch == ST_BRANCH_JUMP && !line->starts && !line->stops &&
	       line->from.symbol && !g_strcmp0(line->from.symbol, line->to.symbol) &&
	       !g_strcmp0(line->from.binary, line->to.binary);
}

static void put_branch(Reader *reader, StScriptLine *line, StRecorder *recorder)
{
	reader->shows_pids = line->pid != ST_ID_NONE;
	follow_thread(reader, line, recorder);
	if (reader->has_context && stays_in_function(line))
		return;
	reader->has_context = true;

	StRecord record = {
		ST_RECORD(ST_RECORD_BRANCH, reader->time_ns, line->pid, line->tid, line->cpu),
		.branch = line->starts ? ST_BRANCH_RESUME : line->branch};
	locate(reader, line, &line->from, &record.location, recorder);
	/* A caller outside the address filter is left out: nothing would show when it ends. */
	if (!line->stops || line->branch != ST_BRANCH_RETURN)
		locate(reader, line, &line->to, &record.target, recorder);
	/* An interrupt that stops tracing may be anything, such as another thread's turn. */
	if (record.branch != ST_BRANCH_KINDS &&
	    !(line->stops && record.branch == ST_BRANCH_INTERRUPT))
		st_record_put(recorder, &record);
	if (line->stops) {
		record.branch = ST_BRANCH_PAUSE;
		st_record_put(recorder, &record);
	}
}

static void put_error(Reader *reader, const StScriptLine *line, StRecorder *recorder)
{
	/* An error names its process and thread even where branches do not. */
	int64_t pid = reader->shows_pids ? line->pid : ST_ID_NONE;
	int64_t tid = reader->tid == ST_ID_NONE ? ST_ID_NONE : line->tid;
	reader->has_context = false;
	st_record_put(recorder,
		      &(StRecord){ST_RECORD(ST_RECORD_GAP, reader->time_ns, pid, tid, line->cpu),
				  .name = line->reason});
}

static void note_missing_columns(Reader *reader, const StScriptLine *line)
{
	const char *column = !line->has_time					  ? "time"
			     : line->tid == ST_ID_NONE && line->cpu == ST_ID_NONE ? "tid"
			     : !line->has_symbols				  ? "sym"
										  : NULL;
	if (column)
		st_notes_add(reader->lines.notes,
			     "%s has no `%s` column; for all columns use " COMMAND,
			     st_input_name(reader->lines.input), column);
}

static StReadStatus end(Reader *reader, GError **error)
{
	if (reader->lines.used || !reader->missing_column)
		return st_lines_end(&reader->lines, error);
	st_fail(error, ST_ERROR_FORMAT, "%s has no %s column; make it with " COMMAND,
		st_input_name(reader->lines.input), reader->missing_column);
	return ST_READ_ERROR;
}

static StReadStatus read_line(StReader *base, StBatch *batch, GError **error)
{
	Reader *reader = (Reader *)base;
	char *text = st_input_line(reader->lines.input);
	if (!text)
		return end(reader, error);

	StScriptLine line;
	StScriptKind kind = st_script_parse(text, &line);
	if (kind == ST_SCRIPT_BRANCH && st_input_line_is_cut(reader->lines.input) &&
	    line.from.address && line.to.address &&
	    ((line.from.binary && !line.to.binary) ||
	     (line.from.has_offset && !line.to.has_offset)))
		kind = ST_SCRIPT_UNKNOWN;
	if (kind == ST_SCRIPT_BRANCH && !reader->lines.used) {
		base->time_unit = line.has_time ? ST_TIME_NS : ST_TIME_RECORDS;
		note_missing_columns(reader, &line);
	}
	if (base->time_unit != ST_TIME_NS)
		reader->time_ns += kind == ST_SCRIPT_BRANCH;
	else if (line.has_time && (kind == ST_SCRIPT_BRANCH || kind == ST_SCRIPT_ERROR))
		reader->time_ns = line.time_ns;

	if (kind == ST_SCRIPT_BRANCH) {
		st_lines_use(&reader->lines);
		put_branch(reader, &line, &batch->recorder);
	} else if (kind == ST_SCRIPT_ERROR) {
		/* Before the first branch there is no stack to cut, and no unit of time. */
		if (reader->lines.used)
			put_error(reader, &line, &batch->recorder);
		else
			st_notes_add(reader->lines.notes, "%s: perf lost the start of the trace",
				     st_input_name(reader->lines.input));
	} else if (kind != ST_SCRIPT_IGNORED) {
		st_lines_skip(&reader->lines);
		if (kind != ST_SCRIPT_UNKNOWN)
			reader->missing_column =
				kind == ST_SCRIPT_NO_FLAGS ? "`flags` or no `ip`" : "`addr`";
	}
	return ST_READ_MORE;
}

static void free_reader(StReader *reader)
{
	st_lines_clear(&((Reader *)reader)->lines);
	g_free(reader);
}

static StReader *open_reader(const char *path, const StParams *params G_GNUC_UNUSED, StNotes *notes,
			     GError **error)
{
	Reader *reader = g_new0(Reader, 1);
	reader->pid = reader->tid = ST_ID_NONE;
	if (!st_lines_open(&reader->lines, path, "the output of " COMMAND, notes, error)) {
		free_reader(&reader->reader);
		return NULL;
	}
	reader->reader.stream = reader->lines.input;
	return &reader->reader;
}

const StReaderClass st_perf_script_reader = {
	.name = "perf-script",
	.description = "Read the branches of a hardware trace from the text of perf script",
	.help = "Make the text where the binaries are, with `" COMMAND "`. It carries its own "
		"names, so it can be read anywhere.",
	.recognize = recognize,
	.open = open_reader,
	.read = read_line,
	.free = free_reader,
};
