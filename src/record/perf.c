/* Recording samples or a hardware trace with `perf record`. */
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/read-back.h"
#include "record/recorders.h"

/* A sample with its copy of the stack takes 8 KiB, and perf's own 512 KiB hold too few. */
#define ROOT_BUFFER_BYTES (8 << 20)
#define MAX_COUNTED_BYTES (512 << 20)

static const StParamSpec sample_params[] = {
	{"sample", ST_PARAM_BOOL, "false", .help = "Sample the stacks of running threads."},
	{"pid", ST_PARAM_STRINGS,
	 .help = "Record these running processes; PROGRAM may be left out."},
	{"cpu", ST_PARAM_STRINGS,
	 .help = "Record all that runs on these CPUs, such as 0,2-3 or all; PROGRAM may be left "
		 "out."},
	{"duration", ST_PARAM_DURATION,
	 .help = "With no PROGRAM: stop after this long, rather than on Ctrl-C."},
	{"frequency", ST_PARAM_COUNT, "999", .help = "Samples for each second of CPU time."},
	{"call-graph", ST_PARAM_STRING, "dwarf",
	 .help = "How perf takes a stack: dwarf copies 8 KiB of it, and dwarf,32768 more; fp "
		 "follows frame pointers, which is cheaper if all the code keeps them."},
	{0},
};

static const StParamSpec hardware_params[] = {
	{"hardware", ST_PARAM_BOOL, "false",
	 .help = "Trace user code with Intel PT or CoreSight, or else sample it with Arm SPE."},
	{"trace-unit", ST_PARAM_STRING,
	 .help = "The unit to use: intel_pt, cs_etm or arm_spe_0 and so on, with perf's terms for "
		 "it "
		 "after a slash, as in cs_etm/@tmc_etr0. By default, the first of those that there "
		 "is."},
	{0},
};

#define UNITS "/sys/bus/event_source/devices/"

/* The kernel registers cs_etm even where it found no trace unit. Each one adds a link for its CPU.
 */
static bool is_usable(const char *unit)
{
	g_autofree char *path = g_strconcat(UNITS, unit, NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
	if (!entries || !g_str_equal(unit, "cs_etm"))
		return entries != NULL;
	for (const char *name; (name = g_dir_read_name(entries));)
		if (g_str_has_prefix(name, "cpu") && g_ascii_isdigit(name[strlen("cpu")]))
			return true;
	return false;
}

/* The names of this machine's units, best first. */
static GStrv list_units(void)
{
	g_autoptr(GStrvBuilder) units = g_strv_builder_new();
	for (const char *const *name = (const char *const[]){"intel_pt", "cs_etm", NULL}; *name;
	     name++)
		if (is_usable(*name))
			g_strv_builder_add(units, *name);
	for (int i = 0;; i++) {
		g_autofree char *name = g_strdup_printf("arm_spe_%d", i);
		if (!is_usable(name))
			return g_strv_builder_end(units);
		g_strv_builder_add(units, name);
	}
}

/* The perf event that traces user code with the chosen unit. */
static char *choose_hardware_event(const StParams *params, GError **error)
{
	g_auto(GStrv) units = list_units();
	if (!*units) {
		st_fail(error, ST_ERROR_UNSUPPORTED,
			"this machine has no trace hardware (Intel PT, CoreSight or SPE), or "
			"its hypervisor hides it: record with --sample instead");
		return NULL;
	}
	const char *wanted = st_params_string(params, "trace-unit");
	g_auto(GStrv) parts = g_strsplit(wanted && *wanted ? wanted : *units, "/", 3);
	if (g_strv_contains((const char *const *)units, parts[0]))
		return g_strdup_printf("%s/%s/u", parts[0], parts[1] ? parts[1] : "");
	g_autofree char *known = g_strjoinv(", ", units);
	st_fail(error, ST_ERROR_UNSUPPORTED, "this machine has no trace unit `%s`; it has %s",
		parts[0], known);
	return NULL;
}

static bool check(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	bool pid = st_params_given(capture->params, "pid");
	bool cpu = st_params_given(capture->params, "cpu");
	if (pid && cpu)
		return st_fail(error, ST_ERROR_PARAMETER, "choose one of --pid and --cpu");
	if (!capture->program && !pid && !cpu)
		return st_fail(error, ST_ERROR_PARAMETER, ST_NAME_A_PROGRAM);
	if (capture->program && st_params_given(capture->params, "duration"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "--duration is for --pid or --cpu with no program");

	if (st_params_bool(capture->params, "hardware")) {
		g_autofree char *event = choose_hardware_event(capture->params, error);
		if (!event)
			return false;
	}
	g_autofree char *perf = g_find_program_in_path("perf");
	return perf || st_fail(error, ST_ERROR_UNSUPPORTED,
			       "perf is not found: install it (on Debian, linux-perf)");
}

G_GNUC_PRINTF(2, 3) static void add(GPtrArray *argv, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(argv, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}

static void add_target(GPtrArray *argv, const StParams *params, pid_t program)
{
	g_autofree char *pids = g_strjoinv(",", (char **)st_params_strings(params, "pid"));
	g_autofree char *cpus = g_strjoinv(",", (char **)st_params_strings(params, "cpu"));
	if (*pids)
		add(argv, "--pid=%s", pids);
	else if (g_str_equal(cpus, "all"))
		add(argv, "--all-cpus");
	else if (*cpus)
		add(argv, "--cpu=%s", cpus);
	else
		add(argv, "--pid=%d", program);
}

static void add_event(GPtrArray *argv, const StCapture *capture)
{
	const StParams *params = capture->params;
	uint64_t bytes = capture->buffer_bytes;
	if (st_params_bool(params, "hardware")) {
		g_autofree char *event = choose_hardware_event(params, NULL);
		add(argv, "--event=%s", event);
		if (bytes)
			add(argv, "--mmap-pages=,%" PRIu64 "B", bytes);
		if (st_params_bool(params, "flight-recorder"))
			add(argv, "--snapshot=e");
		return;
	}

	/* The clock, not cycles: every machine has it, and its samples stand for a known time. */
	add(argv, "--event=cpu-clock");
	add(argv, "--sample-cpu");
	add(argv, "--freq=%" PRId64, st_params_int(params, "frequency"));
	add(argv, "--call-graph=%s", st_params_string(params, "call-graph"));
	/* The kernel refuses an ordinary user any event that could show its own frames. */
	if (geteuid()) {
		add(argv, "--all-user");
		add(argv, "--user-callchains");
	}
	/* Other users may lock only as much memory as perf takes by itself. */
	if (bytes || !geteuid())
		add(argv, "--mmap-pages=%" PRIu64 "B", bytes ? bytes : ROOT_BUFFER_BYTES);
}

/* perf answers its first command once it is recording. */
static bool start(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	g_autoptr(GPtrArray) argv = g_ptr_array_new_with_free_func(g_free);
	static const char *const fixed[] = {"perf",
					    "record",
					    "--output=perf.data",
					    "--control=fd:0,0",
					    "--no-buildid-cache",
					    "--buildid-all"};
	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
		add(argv, "%s", fixed[i]);
	add_event(argv, capture);
	if (st_params_bool(capture->params, "waits")) {
		add(argv, "--clockid=monotonic");
		/* A program that we start has its switches taken from its exec() on, by --waits. */
		if (st_capture_is_attached(capture))
			add(argv, "--switch-events");
	}
	add_target(argv, capture->params, capture->pid);
	g_ptr_array_add(argv, NULL);

	/* The times in perf.data are read as they are. */
	recorder->capture->origin_ns = 0;
	StWorkspace *workspace = capture->workspace;
	if (!st_workspace_start_server(workspace, (const char *const *)argv->pdata, error))
		return false;
	char answer[8];
	if (send(workspace->server_channel, "ping\n", strlen("ping\n"), MSG_NOSIGNAL) > 0 &&
	    recv(workspace->server_channel, answer, sizeof(answer), 0) > 0)
		return true;
	st_workspace_stop_server(workspace, 0, 0);
	return st_workspace_blame_server(workspace, "perf cannot record", error);
}

static bool stop(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	/* perf finishes its file, then ends by the same signal. */
	int status = st_workspace_stop_server(capture->workspace, SIGTERM, 0);
	return !status || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) ||
	       st_workspace_blame_server(capture->workspace, "perf failed", error);
}

static void advise_on_samples(StActiveRecorder *recorder G_GNUC_UNUSED, const StContents *contents,
			      StNotes *notes)
{
	if (contents->n_lost_events)
		st_notes_add(notes, "to lose fewer samples, raise --buffer-size");
}

static bool count_record(const StRecord *record, void *data)
{
	StContents *contents = data;
	contents->n_samples += record->kind == ST_RECORD_SAMPLE;
	if (record->kind == ST_RECORD_GAP) {
		contents->n_lost_events += record->count;
		contents->n_uncounted_losses += !record->count;
	}
	return true;
}

/* Counting means unwinding every sample, or decoding all of a hardware trace. */
static bool count(StActiveRecorder *recorder, StContents *contents, GError **error)
{
	const StParams *params = recorder->capture->params;
	g_autofree char *path =
		g_build_filename(st_params_string(params, "path"), "perf.data", NULL);
	struct stat file;
	if (stat(path, &file))
		return st_fail_errno(error, "cannot read %s", path);
	if (st_params_bool(params, "sample") && file.st_size <= MAX_COUNTED_BYTES)
		return st_read_back(path, count_record, contents, error);
	contents->uncounted_bytes += file.st_size;
	contents->is_loss_unknown = true;
	return true;
}

const StRecorderClass st_sample_recorder = {
	.name = "--sample",
	.params = sample_params,
	.serves = (const char *const[]){"buffer-size", "waits", NULL},
	.asked_by = "sample",
	.attaches = true,
	.needs_room = true,
	.check = check,
	.start = start,
	.stop = stop,
	.count = count,
	.advise = advise_on_samples,
};

const StRecorderClass st_hardware_recorder = {
	.name = "--hardware",
	.params = hardware_params,
	.serves = (const char *const[]){"buffer-size", "flight-recorder", "pid", "cpu", "duration",
					NULL},
	.asked_by = "hardware",
	.attaches = true,
	.needs_room = true,
	.check = check,
	.start = start,
	.stop = stop,
	.count = count,
};
