/* Recording a program or a whole machine under QEMU, with the plugin in src/hooks/qemu. */
#include <inttypes.h>
#include <sys/wait.h>

#include "convert/discover.h"
#include "hooks/qemu/protocol.h"
#include "record/emulate-command.h"
#include "record/own-trace.h"
#include "record/recorder.h"

#define PLUGIN "libbt2-stacktrace-qemu.so"
#define RING_BYTES (4 << 20)

static const StParamSpec image_fields[] = {
	{"path", ST_PARAM_STRING, .required = true,
	 .help = "An ELF file, or a listing such as System.map or kallsyms."},
	{"address", ST_PARAM_ADDRESS,
	 .help = "Where an ELF file's lowest segment is loaded, if it is not found by itself; or "
		 "what to add to a listing's addresses."},
	{0},
};

static const StParamSpec params[] = {
	{"emulate", ST_PARAM_BOOL, "false",
	 .help = "Trace every call of a program as it was shipped, by running it under QEMU; or of "
		 "a whole machine, if the program is qemu-system-x86_64 or qemu-system-aarch64."},
	{"images", ST_PARAM_MAPS, .fields = image_fields,
	 .help = "The files that name an emulated machine's code, besides the ELF files on QEMU's "
		 "command line."},
	{"target-prefix", ST_PARAM_STRING,
	 .help = "The root directory of an emulated program's libraries."},
	{"clock", ST_PARAM_CHOICE, "host", .choices = "host|instructions",
	 .help = "What an emulated run's times are. Counts of instructions are the same in every "
		 "run of a deterministic program."},
	{0},
};

typedef struct {
	StEmulator emulator;
	GString *option; /* Of -plugin. */
	StCtfTrace trace;
	bool keeps_console;
	StEmulationCounts counts;
	uint32_t untraced_programs;
} State;

static void clear(StActiveRecorder *recorder)
{
	State *state = recorder->state;
	st_emulator_clear(&state->emulator);
	st_ctf_trace_close(&state->trace);
	if (state->option)
		g_string_free(state->option, TRUE);
}

static void add_number(GString *option, const char *name, uint64_t number)
{
	g_string_append_printf(option, ",%s=%" PRIu64, name, number);
}

static void add_images(State *state, const StParams *params)
{
	const GPtrArray *images = st_params_maps(params, "images");
	for (size_t i = 0; i < images->len; i++) {
		if (st_params_given(images->pdata[i], "address"))
			add_number(state->option, "image-address",
				   st_params_int(images->pdata[i], "address"));
		st_emulator_add_property(state->option, "image",
					 st_params_string(images->pdata[i], "path"));
	}
	g_auto(GStrv) named = st_emulator_list_elf_files(&state->emulator);
	for (char **path = named; *path; path++)
		st_emulator_add_property(state->option, "image", *path);
}

static void add_selection(GString *option, const StCapture *capture)
{
	const StParams *params = capture->params;
	add_number(option, "min-duration", st_params_int(params, "min-duration"));
	for (const char *const *glob = st_params_strings(params, "functions"); *glob; glob++)
		st_emulator_add_property(option, "function", *glob);
	if (st_params_bool(params, "flight-recorder"))
		add_number(option, "ring",
			   capture->buffer_bytes ? capture->buffer_bytes : RING_BYTES);
}

/* Runs QEMU until it has loaded the plugin, which then ends it. */
static bool try_plugin(const State *state, GError **error)
{
	g_auto(GStrv) whole = st_emulator_command(&state->emulator, state->option->str);
	/* A system's own options may open sockets and files before the plugin is loaded. */
	char *system[] = {whole[0],   whole[1], whole[2],      "-machine", "none",
			  "-display", "none",	"-nodefaults", NULL};
	g_autofree char *output = NULL, *errors = NULL;
	if (!g_spawn_sync(NULL, state->emulator.is_system ? system : whole, NULL,
			  G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors, NULL, error))
		return false;
	if (strstr(output, ST_EMULATION_READY))
		return true;

	const char *refusal = strstr(errors, ST_EMULATION_REFUSAL);
	if (refusal) {
		refusal += strlen(ST_EMULATION_REFUSAL);
		return st_fail(error, ST_ERROR_UNSUPPORTED, "cannot record with %s: %.*s", *whole,
			       (int)strcspn(refusal, "\n"), refusal);
	}
	return st_fail(error, ST_ERROR_UNSUPPORTED,
		       "%s cannot load the plugin (%.*s): install a QEMU from 7.2 to 10.2 that has "
		       "plugins and is not linked statically, such as Debian 12's",
		       *whole, (int)strcspn(errors, "\n"), errors);
}

static bool check(StActiveRecorder *recorder, GError **error)
{
	State *state = recorder->state;
	const StCapture *capture = recorder->capture;
	const StParams *params = capture->params;
	if (!capture->program_path)
		recorder->capture->status = W_EXITCODE(
			g_file_test(capture->program, G_FILE_TEST_EXISTS) ? 126 : 127, 0);
	g_autofree char *plugin = st_capture_find_library(PLUGIN, error);
	if (!plugin || !st_emulator_init(&state->emulator, capture, error))
		return false;
	if (!state->emulator.is_system && st_params_given(params, "images"))
		return st_fail(
			error, ST_ERROR_PARAMETER,
			"--images is for qemu-system: a program's files are found by themselves");
	if (state->emulator.is_named && st_params_given(params, "target-prefix"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "--target-prefix is for a program, not for a QEMU command line");
	if (capture->buffer_bytes && !st_params_bool(params, "flight-recorder"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "with --emulate, --buffer-size is for --flight-recorder");

	state->option = g_string_new(NULL);
	st_emulator_add_property(state->option, "file", plugin);
	st_emulator_add_property(state->option, "clock", st_params_string(params, "clock"));
	add_selection(state->option, capture);
	if (state->emulator.is_system)
		add_images(state, params);
	return try_plugin(state, error);
}

static void keep_console(State *state, const StWorkspace *workspace)
{
	g_autofree char *spare = g_build_filename(workspace->home, "console", NULL);
	g_autofree char *log = g_build_filename(workspace->draft, ST_KEPT_CONSOLE, NULL);
	g_autofree char *copy = st_emulator_copy_console(&state->emulator, spare);
	if (!copy)
		return;
	st_emulator_add_property(state->option, "console", copy);
	st_emulator_add_property(state->option, "console-log", log);
	state->keeps_console = true;
}

static bool prepare(StActiveRecorder *recorder, GError **error)
{
	State *state = recorder->state;
	StCapture *capture = recorder->capture;
	StCtfClock clock = st_params_is(capture->params, "clock", "instructions")
				   ? ST_CTF_CLOCK_INSTRUCTIONS
				   : ST_CTF_CLOCK_FASTEST;
	if (!st_own_trace_open(&state->trace, capture, ST_EMULATED_TRACE, clock, error))
		return false;
	st_emulator_add_property(state->option, "directory", state->trace.path);
	if (state->emulator.is_system)
		keep_console(state, capture->workspace);
	g_strfreev(capture->argv);
	capture->argv = st_emulator_command(&state->emulator, state->option->str);
	return true;
}

static bool stop(StActiveRecorder *recorder, GError **error G_GNUC_UNUSED)
{
	State *state = recorder->state;
	st_ctf_trace_calibrate(&state->trace);
	g_autofree char *path = g_build_filename(state->trace.path, ST_EMULATION_TALLY_FILE, NULL);
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	if (!file || g_mapped_file_get_length(file) != sizeof(StEmulationTally))
		return true;
	const StEmulationTally *tally = (void *)g_mapped_file_get_contents(file);
	for (size_t i = 0; i < ST_EMULATION_TALLY_ROWS; i++) {
		state->counts.events += tally->rows[i].events;
		state->counts.returns += tally->rows[i].returns;
		state->counts.unmatched_returns += tally->rows[i].unmatched_returns;
	}
	state->untraced_programs = tally->untraced_programs;
	remove(path);
	return true;
}

static bool count(StActiveRecorder *recorder, StContents *contents, GError **error G_GNUC_UNUSED)
{
	const State *state = recorder->state;
	contents->n_events += state->counts.events;
	contents->n_function_events += state->counts.events;
	contents->n_lost_events += state->trace.state->n_lost;
	return true;
}

static void advise(StActiveRecorder *recorder, const StContents *contents, StNotes *notes)
{
	const State *state = recorder->state;
	if (state->counts.unmatched_returns)
		st_notes_add(notes,
			     "%" PRIu64 " of %" PRIu64
			     " returns did not go to the innermost caller; "
			     "the outputs mark those places",
			     state->counts.unmatched_returns, state->counts.returns);
	if (state->untraced_programs)
		st_notes_add(notes,
			     "the recording is incomplete: %" PRIu32
			     " %s started by an exec ran untraced",
			     state->untraced_programs,
			     state->untraced_programs == 1 ? "program" : "programs");
	if (!contents->n_events && !state->counts.returns)
		st_notes_add(notes, "QEMU translated no code: it failed to start, or it used KVM");
	else if (state->emulator.is_system && !state->keeps_console)
		st_notes_add(notes,
			     "the console was not kept: that takes -nographic, or -serial with "
			     "stdio, file:PATH, pty or chardev:ID");
}

const StRecorderClass st_emulate_recorder = {
	.name = "--emulate",
	.params = params,
	.serves = (const char *const[]){"min-duration", "functions", "flight-recorder",
					"buffer-size", NULL},
	.asked_by = "emulate",
	.is_always_readable = true,
	.state_bytes = sizeof(State),
	.clear = clear,
	.check = check,
	.prepare = prepare,
	.stop = stop,
	.count = count,
	.advise = advise,
};
