#include "read/dtrace/probes.h"

#include <inttypes.h>

#include "base/arena.h"
#include "read/scan.h"

typedef struct {
	int64_t pid, tid, cpu; /* The CPU only if it is the track. */
	int64_t last_ns;
	const char *command; /* In `commands`. */
} Track;

typedef struct {
	int64_t cpu;
	const char *reason;
	uint64_t count;
} Drop;

struct StDtraceProbes {
	StReader *reader;
	const char *input_name;
	StNotes *notes;
	bool has_begun;
	int64_t latest_ns;
	GHashTable *tracks;
	StArena track_memory;
	GStringChunk *commands;
	Track *last_track;
	StRecord last; /* The time and track of the last probe. */
	GArray *drops; /* Their gaps last until the next record. */
	uint64_t out_of_order, dropped_values, entries, returns;
	GString *text;
};

void st_dtrace_probe_init(StDtraceProbe *probe)
{
	memset(probe, 0, offsetof(StDtraceProbe, fields));
	probe->time_ns = probe->delta_ns = -1;
	probe->cpu = probe->pid = probe->tid = ST_ID_NONE;
}

StDtraceKind st_dtrace_kind_of(const char *name)
{
	const char *dash = strrchr(name, '-');
	const char *word = dash ? dash + 1 : name;
	if (g_str_equal(word, "entry"))
		return ST_DTRACE_ENTRY;
	return g_str_equal(word, "return") ? ST_DTRACE_RETURN : ST_DTRACE_MARK;
}

/* `dtrace -F` prints no probe's name, but such functions are called as in dtrace_function_entry. */
bool st_dtrace_is_static(const StDtraceProbe *probe)
{
	if (probe->name)
		return strchr(probe->name, '-') != NULL;
	return probe->function && strstr(probe->function, "dtrace") &&
	       g_str_has_suffix(probe->function,
				probe->kind == ST_DTRACE_ENTRY ? "entry" : "return");
}

static guint track_hash(const void *pointer)
{
	const Track *track = pointer;
	return (uint64_t)track->pid * 8191 + (uint64_t)track->tid + (uint64_t)track->cpu * 31;
}

static gboolean track_equal(const void *left, const void *right)
{
	const Track *a = left, *b = right;
	return a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu;
}

StDtraceProbes *st_dtrace_probes_new(StReader *reader, const char *input_name, StNotes *notes)
{
	StDtraceProbes *probes = g_new(StDtraceProbes, 1);
	*probes = (StDtraceProbes){
		reader,
		input_name,
		notes,
		.tracks = g_hash_table_new(track_hash, track_equal),
		.commands = g_string_chunk_new(1024),
		.last = {ST_RECORD(ST_RECORD_SAMPLE, 0, ST_ID_NONE, ST_ID_ANY, ST_ID_NONE)},
		.drops = g_array_new(FALSE, FALSE, sizeof(Drop)),
		.text = g_string_new(NULL),
	};
	return probes;
}

void st_dtrace_probes_free(StDtraceProbes *probes)
{
	g_hash_table_unref(probes->tracks);
	st_arena_clear(&probes->track_memory);
	g_string_chunk_free(probes->commands);
	g_array_unref(probes->drops);
	g_string_free(probes->text, TRUE);
	g_free(probes);
}

static void begin(StDtraceProbes *probes, bool has_clock)
{
	if (!probes->has_begun)
		probes->reader->time_unit = has_clock ? ST_TIME_NS : ST_TIME_RECORDS;
	probes->has_begun = true;
}

static void put_drops(StDtraceProbes *probes, int64_t time_ns, StCollector *collector)
{
	for (size_t i = 0; i < probes->drops->len; i++) {
		const Drop *drop = &g_array_index(probes->drops, Drop, i);
		st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_GAP, time_ns, ST_ID_NONE,
							       ST_ID_NONE, drop->cpu),
						     .name = drop->reason, .count = drop->count});
	}
	probes->drops->len = 0;
}

static Track *find_track(StDtraceProbes *probes, const StDtraceProbe *probe)
{
	bool is_cpu = probe->tid == 0 || (probe->tid < 0 && probe->pid < 0);
	Track key = {probe->pid, probe->tid, is_cpu ? probe->cpu : ST_ID_NONE, -1};
	Track *track = probes->last_track;
	if (!track || !track_equal(track, &key))
		track = g_hash_table_lookup(probes->tracks, &key);
	if (!track)
		g_hash_table_add(probes->tracks,
				 track = st_arena_copy(&probes->track_memory, &key, sizeof(key)));
	return probes->last_track = track;
}

/* A script's delta is the time since the same thread's last line. */
static int64_t time_of(StDtraceProbes *probes, Track *track, const StDtraceProbe *probe)
{
	int64_t time_ns = probes->latest_ns;
	if (probes->reader->time_unit == ST_TIME_RECORDS)
		time_ns++;
	else if (probe->time_ns >= 0)
		time_ns = probe->time_ns;
	else if (probe->delta_ns >= 0 && track->last_ns >= 0)
		time_ns = track->last_ns + probe->delta_ns;

	time_ns = MIN(time_ns, ST_TIME_LIMIT_NS);
	probes->out_of_order += time_ns < track->last_ns;
	probes->latest_ns = MAX(probes->latest_ns, time_ns);
	return track->last_ns = time_ns;
}

static void name_track(const char *command, StRecord record, StCollector *collector)
{
	record.name = command;
	record.kind = ST_RECORD_THREAD_NAME;
	st_record_put(collector, &record);
	record.kind = ST_RECORD_PROCESS_NAME;
	if (record.pid >= 0)
		st_record_put(collector, &record);
}

/* "vm_fault:4", "tick-60s" */
static const char *mark_name(StDtraceProbes *probes, const StDtraceProbe *probe)
{
	if (!probe->function || !*probe->function)
		return probe->name;
	g_string_assign(probes->text, probe->function);
	if (probe->name)
		g_string_append(g_string_append_c(probes->text, ':'), probe->name);
	return probes->text->str;
}

/* A static return ends the innermost call. An entry that prints one word prints its function. */
static StLocation locate_static(const StDtraceProbe *probe, StLocation location)
{
	if (probe->kind == ST_DTRACE_RETURN)
		return (StLocation){0};
	if (probe->output && !g_ascii_isdigit(*probe->output) && !strpbrk(probe->output, " \t"))
		location.name = probe->output;
	return location;
}

void st_dtrace_probes_put(StDtraceProbes *probes, StDtraceProbe *probe, StCollector *collector)
{
	begin(probes, probe->time_ns >= 0 || probe->delta_ns >= 0);
	Track *track = find_track(probes, probe);
	StRecord record = {ST_RECORD(ST_RECORD_MARK, time_of(probes, track, probe), probe->pid,
				     probe->tid, probe->cpu)};
	probes->last.time_ns = record.time_ns;
	probes->last.pid = record.pid;
	probes->last.tid = record.tid;
	probes->last.cpu = record.cpu;
	if (G_UNLIKELY(probes->drops->len))
		put_drops(probes, record.time_ns, collector);
	if (probe->command && g_strcmp0(probe->command, track->command)) {
		track->command = g_string_chunk_insert_const(probes->commands, probe->command);
		name_track(track->command, record, collector);
	}
	if (probe->kind == ST_DTRACE_CLAUSE && !probe->output)
		return;

	if (probe->kind == ST_DTRACE_ENTRY || probe->kind == ST_DTRACE_RETURN) {
		record.kind = probe->kind == ST_DTRACE_ENTRY ? ST_RECORD_ENTRY : ST_RECORD_EXIT;
		record.location = (StLocation){.name = probe->function,
					       .binary = probe->module,
					       .file = probe->file,
					       .category = probe->provider};
		if (probe->is_static)
			record.location = locate_static(probe, record.location);
		probes->entries += probe->kind == ST_DTRACE_ENTRY;
		probes->returns += probe->kind == ST_DTRACE_RETURN;
	} else {
		record.name = mark_name(probes, probe);
		if (probe->provider && *probe->provider)
			probe->fields[probe->n_fields++] =
				(StArg){"provider", ST_ARG_TEXT, .text = probe->provider};
	}
	/* A column's text ends only once its whole line has been split. */
	for (StArg *field = probe->fields; field < probe->fields + probe->n_fields; field++)
		if (field->type == ST_ARG_LITERAL)
			*field = st_arg_from_text(field->name, field->text);
	if (probe->line && probe->kind != ST_DTRACE_RETURN)
		probe->fields[probe->n_fields++] = st_arg_from_text("line", probe->line);
	if (probe->output && probe->output != record.location.name)
		probe->fields[probe->n_fields++] =
			(StArg){probe->kind == ST_DTRACE_RETURN ? "return_output" : "output",
				ST_ARG_TEXT, .text = probe->output};
	record.args = probe->fields;
	record.n_args = probe->n_fields;
	st_record_put(collector, &record);
}

void st_dtrace_probes_put_stack(StDtraceProbes *probes, const GArray *frames, uint64_t count,
				StCollector *collector)
{
	begin(probes, false);
	StRecord record = probes->last;
	if (count) {
		probes->latest_ns += probes->reader->time_unit == ST_TIME_RECORDS;
		record = (StRecord){ST_RECORD(ST_RECORD_SAMPLE, probes->latest_ns, ST_ID_NONE,
					      ST_ID_ANY, ST_ID_NONE)};
	}
	record.name = count ? "aggregation" : "stack";
	record.count = count;
	record.frames = (const StLocation *)frames->data;
	record.n_frames = frames->len;
	st_record_put(collector, &record);
}

static void add_drop(StDtraceProbes *probes, Drop drop)
{
	for (size_t i = 0; i < probes->drops->len; i++) {
		Drop *earlier = &g_array_index(probes->drops, Drop, i);
		if (earlier->cpu == drop.cpu && earlier->reason == drop.reason) {
			earlier->count += drop.count;
			return;
		}
	}
	g_array_append_val(probes->drops, drop);
}

bool st_dtrace_probes_drop(StDtraceProbes *probes, const char *message)
{
	const char *tag_end = *message == '[' ? strchr(message, ']') : NULL;
	char *at = st_scan_blanks((char *)(tag_end ? tag_end + 1 : message));
	int64_t count;
	if (!st_scan_number(&at, &count))
		return false;

	Drop drop = {ST_ID_NONE, NULL, count};
	at = st_scan_blanks(at);
	if (st_scan_literal(&at, "drop")) {
		drop.reason = "DTrace dropped records; raise bufsize or switchrate";
	} else if (st_scan_literal(&at, "speculative drop")) {
		drop.reason = "DTrace dropped speculations; raise specsize";
	} else if (st_scan_literal(&at, "failed speculation")) {
		drop.reason = "DTrace had no buffer for speculations; raise nspec or cleanrate";
		drop.count = 0;
	} else if (st_scan_literal(&at, "dynamic variable drop")) {
		/* Each may have switched a thread's probes off, for any number of records. */
		drop.reason = "DTrace dropped variables; raise dynvarsize";
		drop.count = 0;
	} else if (st_scan_literal(&at, "aggregation drop")) {
		drop.reason = "DTrace dropped aggregated values; raise aggsize";
		if (probes->entries || probes->returns) {
			probes->dropped_values += count;
			return true;
		}
	} else {
		return false;
	}
	if ((at = strstr(at, "on CPU ")) && st_scan_literal(&at, "on CPU "))
		st_scan_number(&at, &drop.cpu);
	add_drop(probes, drop);
	return true;
}

bool st_dtrace_probes_are_scattered(const StDtraceProbes *probes)
{
	uint64_t calls = probes->entries + probes->returns;
	return probes->entries > 1 && probes->returns > 1 &&
	       g_hash_table_size(probes->tracks) > calls * 3 / 4;
}

int64_t st_dtrace_probes_finish(StDtraceProbes *probes, StCollector *collector)
{
	if (probes->has_begun)
		put_drops(probes, probes->latest_ns, collector);
	if (probes->dropped_values)
		st_record_incomplete(collector, probes->latest_ns,
				     "DTrace's aggregations lack %" PRIu64
				     " dropped values; raise aggsize",
				     probes->dropped_values);
	if (probes->out_of_order)
		st_notes_add(probes->notes,
			     "%s: time goes back on a thread (%" PRIu64
			     " times), so its calls are wrong: DTrace printed one CPU after "
			     "another; use `dtrace -x temporal`, or sort the lines by time",
			     probes->input_name, probes->out_of_order);
	return probes->latest_ns;
}
