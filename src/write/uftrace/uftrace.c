/* sink.stacktrace.uftrace. Records need their final depth, so they are written at the end. */

#include "base/uftrace-format.h"
#include "write/names.h"
#include "write/uftrace/records.h"

#define MAX_INFO_BYTES 1000

enum {
	FEATURE_TASKS = 1 << 1,
	FEATURE_RELATIVE = 1 << 5,
	FEATURE_DEPTH = 1 << 6,
	FEATURE_EVENTS = 1 << 7,
	FEATURE_PERF = 1 << 8,
	/* Arguments and return values, declared automatically from debug information. */
	FEATURE_VALUES = 1 << 3 | 1 << 4 | 1 << 9 | 1 << 10,
};
enum {
	INFO_EXENAME = 1 << 0,
	INFO_CMDLINE = 1 << 3,
	INFO_TASKS = 1 << 7,
	INFO_VALUES = 1 << 10 | 1 << 12
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StStore *store;
	StModules *modules;
	StRecords records;
} Uftrace;

static void put(StConsumer *consumer, const StEvent *event)
{
	Uftrace *uftrace = (Uftrace *)consumer;
	/* uftrace shows no event outside a call. */
	if (G_UNLIKELY(uftrace->writer.error) ||
	    (event->kind == ST_EVENT_STATE && (!event->depth || !st_event_ends_wait(event))))
		return;
	/* Times are unsigned, and uftrace takes 0 for none. Callers learnt late begin earlier. */
	if (G_UNLIKELY(!st_store_borrow_tracks(uftrace->store)->len) &&
	    uftrace->context.run->first_ns <= ST_MAX_DEPTH)
		uftrace->records.earliest_ns = MIN(uftrace->context.run->first_ns, 0) - 1000000000;
	if (st_store_put(uftrace->store, event, &uftrace->writer.error) &&
	    G_UNLIKELY(event->kind == ST_EVENT_GAP || event->kind == ST_EVENT_MARK))
		st_records_put_message(&uftrace->records, event, &uftrace->writer.error);
}

/* uftrace names a task after its session's program, so a process with no name has one for each. */
static bool write_task_list(Uftrace *uftrace, const GPtrArray *tracks, GError **error)
{
	g_autoptr(GString) sessions = g_string_new(NULL);
	g_autoptr(GString) tasks = g_string_new(NULL);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < tracks->len; i++) {
		const StTrack *track = tracks->pdata[i];
		const StProcess *process = track->process;
		bool stands_alone = process->pid < 0;
		g_autofree char *label = st_track_label(track);
		g_autofree char *name =
			st_modules_word(*process->name && !stands_alone ? process->name : label);
		int pid = stands_alone ? track->id : process->id;
		if (stands_alone || g_hash_table_add(listed, (void *)process))
			g_string_append_printf(
				sessions,
				"SESS timestamp=0.000000000 pid=%d sid=" ST_UFTRACE_SESSION
				" exename=\"/%s\"\n",
				pid, name);
		g_string_append_printf(tasks, "TASK timestamp=0.000000000 tid=%d pid=%d\n",
				       track->id, pid);
	}
	return st_folder_add_text(uftrace->context.folder, "task.txt",
				  g_string_append(sessions, tasks->str), error);
}

static bool write_info(Uftrace *uftrace, const GPtrArray *tracks, GError **error)
{
	enum { LITTLE_ENDIAN_DATA = 1, WORDS_64_BIT = 2 };
	bool has_values = st_modules_declare_values(uftrace->modules);
	struct {
		char magic[8];
		uint32_t version;
		uint16_t size;
		uint8_t byte_order, word_size;
		uint64_t features, info;
		uint16_t max_depth, reserved[3];
	} header = {
		"Ftrace!",
		GUINT32_TO_LE(4),
		GUINT16_TO_LE(sizeof(header)),
		LITTLE_ENDIAN_DATA,
		WORDS_64_BIT,
		GUINT64_TO_LE(FEATURE_TASKS | FEATURE_RELATIVE | FEATURE_DEPTH | FEATURE_EVENTS |
			      (has_values ? FEATURE_VALUES : 0) |
			      (uftrace->records.has_perf_file ? FEATURE_PERF : 0)),
		GUINT64_TO_LE(INFO_EXENAME | INFO_CMDLINE | INFO_TASKS |
			      (has_values ? INFO_VALUES : 0)),
		GUINT16_TO_LE(ST_UFTRACE_DEPTHS),
	};

	g_autofree char *program =
		st_modules_word(tracks->len ? ((StTrack *)tracks->pdata[0])->process->name : "");
	StTimeUnit unit = uftrace->context.run->time_unit;
	g_autoptr(GString) info = g_string_new_len((char *)&header, sizeof(header));
	g_string_append_printf(info, "exename:/%s\ncmdline:%s", program, program);
	if (unit != ST_TIME_NS)
		g_string_append_printf(info, " (no clock: nanoseconds are %s)",
				       st_time_unit_names[unit]);
	/* `uftrace info` shows this line, which must be a short one. */
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(uftrace->context.run);
	for (char **caveat = caveats; *caveat && info->len < MAX_INFO_BYTES; caveat++) {
		g_autofree char *printable = st_text_printable(*caveat);
		g_string_append_printf(info, " (%.*s)", MAX_INFO_BYTES,
				       g_strdelimit(printable, "\"\\", '\''));
	}
	g_string_append_printf(
		info, "\ntaskinfo:lines=2\ntaskinfo:nr_tid=%u\ntaskinfo:tids=", tracks->len);
	for (size_t i = 0; i < tracks->len; i++)
		g_string_append_printf(info, "%s%d", i ? "," : "",
				       ((StTrack *)tracks->pdata[i])->id);
	if (has_values)
		g_string_append(info, "\nargspec:lines=1\nauto-args:1\npattern_type:regex");
	return st_folder_add_text(uftrace->context.folder, "info", g_string_append_c(info, '\n'),
				  error);
}

static bool uftrace_finish(StWriter *writer, GError **error)
{
	Uftrace *uftrace = (Uftrace *)writer;
	StFolder *folder = uftrace->context.folder;
	const GPtrArray *tracks = st_store_borrow_tracks(uftrace->store);
	for (size_t i = 0; i < tracks->len; i++)
		if (!st_records_write_task(&uftrace->records, uftrace->store, tracks->pdata[i],
					   error))
			return false;
	return st_modules_write(uftrace->modules, folder, error) &&
	       write_task_list(uftrace, tracks, error) && write_info(uftrace, tracks, error) &&
	       st_records_finish(&uftrace->records, uftrace->context.notes, error);
}

static StWriter *uftrace_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Uftrace *uftrace = g_new(Uftrace, 1);
	*uftrace = (Uftrace){
		{{put}},
		*context,
		st_store_new(st_folder_draft_path(context->folder), (StStoreUses){0}),
		st_modules_new(st_writer_names(context, ST_FOR_PROGRAM)),
	};
	st_records_init(&uftrace->records, context->folder, uftrace->modules);
	return &uftrace->writer;
}

static void uftrace_free(StWriter *writer)
{
	Uftrace *uftrace = (Uftrace *)writer;
	st_records_clear(&uftrace->records);
	st_modules_free(uftrace->modules);
	st_store_free(uftrace->store);
	g_free(uftrace);
}

const StWriterClass st_uftrace_writer = {
	.name = "uftrace",
	.description = "Write a uftrace data directory",
	.help = "Writes a directory for uftrace's replay, report, graph, dump, info and tui. It "
		"holds the names and source lines, so the traced binaries are not needed.",
	.default_path = "uftrace.data",
	.writes_folder = true,
	.is_timeline = true,
	.open = uftrace_open,
	.finish = uftrace_finish,
	.free = uftrace_free,
};
