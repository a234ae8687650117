#include "write/writer.h"

#include <inttypes.h>

#include "base/overlap.h"
#include "write/perfetto/pftrace.h"
#include "write/viewer/console.h"
#include "write/viewer/page.h"
#include "write/viewer/parts.h"

static const StParamSpec params[] = {
	{"part-duration", ST_PARAM_DURATION, "1s", .help = "The most time that one part covers."},
	{"part-events", ST_PARAM_COUNT, "1000000",
	 .help = "End a part sooner, once it holds this many events. A call is two, and every 16 "
		 "bytes of arguments are one more."},
	{"console", ST_PARAM_STRING,
	 .help = "A file of lines that start with a time, such as a boot log: \"[ 12.345678] "
		 "text\", \"12.345 text\" or \"2024-05-17T09:30:00.25Z text\"."},
	{"console-offset", ST_PARAM_OFFSET,
	 .help = "What to add to that file's times to get the trace's, such as \"-1.5s\"."},
	{"console-marks", ST_PARAM_STRINGS, "lttng_ust_trace*",
	 .help = "The marks (globs) that are console lines. The default is tracef() and "
		 "tracelog()."},
	{"title", ST_PARAM_STRING,
	 .help = "The page's title. The default is the name of the first process."},
	{"ui-url", ST_PARAM_STRING, "https://ui.perfetto.dev",
	 .help = "The Perfetto UI that opens the parts: an address, or a path from the page such "
		 "as \"../perfetto/\"."},
	{0},
};

typedef struct {
	StWriter writer;
	StWriterContext context;
	StCutter *cutter;
	StConsole *console;
} Viewer;

static void put(StConsumer *consumer, const StEvent *event)
{
	Viewer *viewer = (Viewer *)consumer;
	GError **error = &viewer->writer.error;
	if (G_LIKELY(!*error) && st_console_put(viewer->console, event, error))
		st_cutter_put(viewer->cutter, event, error);
}

static bool check_params(const StParams *given, GError **error)
{
	if (!st_params_int(given, "part-duration") || !st_params_int(given, "part-events"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "parameters `part-duration` and `part-events` cannot be 0");

	const char *url = st_params_string(given, "ui-url");
	if (!st_text_matches((const char *[]){"http://?*", "https://?*", "/*", "./*", "../*", NULL},
			     url))
		return st_fail(
			error, ST_ERROR_PARAMETER,
			"parameter `ui-url` must start with https://, http://, /, ./ or ../, "
			"unlike `%s`",
			url);
	return true;
}

static void viewer_free(StWriter *writer)
{
	Viewer *viewer = (Viewer *)writer;
	g_clear_pointer(&viewer->console, st_console_free);
	st_cutter_free(viewer->cutter);
	g_free(viewer);
}

static StWriter *viewer_open(const StWriterContext *context, GError **error)
{
	if (!check_params(context->params, error) ||
	    !st_overlap_check(context->path, st_params_string(context->params, "console"), error))
		return NULL;

	Viewer *viewer = g_new(Viewer, 1);
	*viewer = (Viewer){.writer = {{put}}, .context = *context};
	viewer->cutter = st_cutter_new(st_folder_draft_path(context->folder), context->run,
				       st_params_int(context->params, "part-duration"),
				       st_params_int(context->params, "part-events"));
	viewer->console = st_console_new(&viewer->context, viewer->cutter, error);
	if (!viewer->console) {
		viewer_free(&viewer->writer);
		return NULL;
	}
	return &viewer->writer;
}

static void write_printable(StOutput *index, const char *text)
{
	g_autoptr(GString) printable = g_string_new(NULL);
	st_text_append_printable(printable, text);
	st_output_json(index, printable->str);
}

static const char *title(const Viewer *viewer)
{
	const char *name = st_params_string(viewer->context.params, "title");
	const GPtrArray *tracks = st_cutter_borrow_tracks(viewer->cutter);
	for (size_t i = 0; i < tracks->len && !(name && *name); i++)
		name = ((StTrackCounts *)tracks->pdata[i])->track->process->name;
	return name && *name ? name : "Trace";
}

static void write_tracks(const Viewer *viewer, StOutput *index)
{
	const GPtrArray *tracks = st_cutter_borrow_tracks(viewer->cutter);
	st_output_puts(index, "[");
	for (size_t i = 0; i < tracks->len; i++) {
		const StTrackCounts *counts = tracks->pdata[i];
		const StTrack *track = counts->track;
		g_autofree char *label = st_track_label(track);
		if (*track->name && track->tid > 0 && !track->stack_id) {
			g_free(label);
			label = g_strdup_printf("%s %" PRId64, track->name, track->tid);
		}
		st_output_printf(index,
				 "%s\n{\"id\":%d,\"calls\":%" PRIu64 ",\"untimed\":%" PRIu64
				 ",\"label\":",
				 i ? "," : "", track->id, counts->n_calls, counts->n_untimed);
		write_printable(index, label);
		/* With these, the page can put a mark of its own beside the track in Perfetto. */
		if (track->cpu < 0 && (track->tid >= 0 || track->process->pid >= 0))
			st_output_printf(index, ",\"pid\":%d", track->process->id);
		if (track->cpu < 0 && track->tid >= 0 && !track->stack_id)
			st_output_printf(index, ",\"tid\":%d", track->id);
		st_output_puts(index, "}");
	}
	st_output_puts(index, "]");
}

/* The index's times count from the run's first event, since JavaScript's numbers have 53 bits. */
static void write_facts(const Viewer *viewer, int64_t shift_ns, StOutput *index)
{
	const StRun *run = viewer->context.run;
	st_output_puts(index, "\"title\":");
	write_printable(index, title(viewer));
	st_output_puts(index, ",\"uiUrl\":");
	st_output_json(index, st_params_string(viewer->context.params, "ui-url"));
	st_output_printf(index,
			 ",\n\"unit\":\"%s\",\"origin\":\"%" PRId64 "\",\"shift\":\"%" PRId64
			 "\",\"gaps\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"omittedLines\":%" PRIu64,
			 st_time_unit_names[run->time_unit], run->first_ns, shift_ns, run->gaps,
			 run->lost_records, st_console_count_omitted(viewer->console));

	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(run);
	st_output_puts(index, ",\n\"caveats\":[");
	for (size_t i = 0; caveats[i]; i++) {
		st_output_puts(index, i ? "," : "");
		write_printable(index, caveats[i]);
	}
	st_output_puts(index, "]");
}

static bool write_trace(Viewer *viewer, GError **error)
{
	g_autoptr(StOutput) index = st_folder_add(viewer->context.folder, "trace.js", error);
	if (!index)
		return false;
	g_autoptr(StOverview) overview = st_overview_new(viewer->cutter);
	StSpan span = st_cutter_span(viewer->cutter);
	int64_t shift_ns = st_pftrace_shift_ns(MIN(viewer->context.run->first_ns, span.begin_ns));

	st_output_puts(index, "const TRACE = {");
	write_facts(viewer, shift_ns, index);
	st_output_puts(index, ",\n\"tracks\":");
	write_tracks(viewer, index);
	st_output_puts(index, ",\n\"parts\":");
	if (!st_parts_write(&viewer->context, viewer->cutter, shift_ns, overview, index, error))
		return false;
	if (span.begin_ns <= span.end_ns)
		st_output_printf(index, ",\n\"end\":%" PRId64,
				 span.end_ns - viewer->context.run->first_ns);
	st_output_puts(index, ",\n\"rows\":");
	st_overview_write(overview, index);
	st_output_puts(index, "};\n");
	return st_output_commit(index, error);
}

static bool finish(StWriter *writer, GError **error)
{
	Viewer *viewer = (Viewer *)writer;
	return st_console_finish(viewer->console, error) &&
	       st_cutter_close(viewer->cutter, error) && write_trace(viewer, error) &&
	       st_page_write(viewer->context.folder, error);
}

const StWriterClass st_viewer_writer = {
	.name = "viewer",
	.description = "Write a static site that opens a trace of any size in Perfetto",
	.help = "Cuts the trace into parts, each a whole Perfetto trace. The index page shows "
		"activity over time and the program's console output; a click on either opens that "
		"moment in the Perfetto UI. Serve the directory with any web server, such as "
		"`python3 -m http.server -b 127.0.0.1 -d trace-viewer`.",
	.params = params,
	.default_path = "trace-viewer",
	.writes_folder = true,
	.is_timeline = true,
	.open = viewer_open,
	.finish = finish,
	.free = viewer_free,
};
