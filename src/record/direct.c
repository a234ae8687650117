/*
 * Recording with the direct hooks (hooks/direct). The program writes the trace itself, so this only
 * makes the folder, sets the variables, answers questions about names, and sums up.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>

#include "hooks/ctf/stream.h"
#include "hooks/direct/variables.h"
#include "record/answer.h"
#include "record/direct-survey.h"
#include "record/executable.h"
#include "record/filter.h"
#include "record/own-trace.h"
#include "record/recorder.h"

#define TRACE_FOLDER "calls"
#define RING_BYTES (4 << 20)
/* What an event costs the program, at the least, and the share of its time that is worth a word. */
#define EVENT_NS 15
#define COSTLY_SHARE 0.25

static const StParamSpec params[] = {
	{"functions", ST_PARAM_STRINGS,
	 .help = "Record only these functions (globs) and all beneath them."},
	{"exclude", ST_PARAM_STRINGS,
	 .help = "Do not record these functions (globs), nor anything beneath them."},
	{"hide", ST_PARAM_STRINGS,
	 .help = "Do not record these functions (globs), but record what they call."},
	{"max-depth", ST_PARAM_COUNT, .help = "Record this many levels of what is selected."},
	{"min-duration", ST_PARAM_DURATION,
	 .help = "Keep only the calls at least this long, such as \"50us\"."},
	{"trigger", ST_PARAM_STRING,
	 .help = "Run a flight recorder, and save every thread's ring when a call was slow: "
		 "\"function=GLOB,duration=10ms\", with \",count=N\" for other than 10 times."},
	{"arguments", ST_PARAM_STRINGS,
	 .help = "Record the arguments and return values of these functions (globs), in a build "
		 "with -g and gcc's entry and return calls or XRay."},
	{"patch", ST_PARAM_STRINGS,
	 .help = "With XRay, patch only these functions (globs) and those of --functions, for the "
		 "whole run. The others are not recorded, and cost nothing."},
	{0},
};

static const StParamSpec trigger_fields[] = {
	{"function", ST_PARAM_STRINGS, .required = true},
	{"duration", ST_PARAM_DURATION, "0ns"},
	{"count", ST_PARAM_COUNT, "10"},
	{0},
};

typedef struct {
	StParams *trigger; /* Or NULL. */
	StCtfTrace trace;
	StAnswerer *answerer;
	char *path; /* Of the trace, once the recording has its name. */
	uint64_t n_signals;
	StSurvey survey;
} State;

static void clear(StActiveRecorder *recorder)
{
	State *state = recorder->state;
	g_clear_pointer(&state->answerer, st_answerer_free);
	g_clear_pointer(&state->trigger, st_params_free);
	st_ctf_trace_close(&state->trace);
	st_survey_clear(&state->survey);
	g_free(state->path);
}

/* A comma begins a new part only before `name=`, since a C++ name may have commas. */
static StParams *parse_trigger(const char *text, GError **error)
{
	g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_auto(GStrv) parts = g_regex_split_simple(",\\s*(?=\\w+=)", valid, 0, 0);
	for (char **part = parts; *part; part++) {
		char *value = strchr(*part, '=');
		if (value)
			*value++ = '\0';
		g_variant_dict_insert(&fields, value ? *part : "function", "s",
				      value ? value : *part);
	}
	StParams *trigger = st_params_new((const StParamSpec *[]){trigger_fields, NULL},
					  g_variant_dict_end(&fields), error);
	if (!trigger)
		g_prefix_error(error, "--trigger takes function=GLOB,duration=10ms[,count=N]: ");
	return trigger;
}

static void warn_of_build(const StCapture *capture)
{
	if (!capture->executable)
		return;
	g_autoptr(StNotes) notes = st_notes_new();
	StBuildKinds own = st_build_kinds_of_binary(capture->executable);
	if (own & ST_BUILD_INSTRUMENTED && own & ST_BUILD_OPTIMISED)
		st_notes_add(notes,
			     "%s has two kinds of hooks, and a function with both will show twice: "
			     "build it without -finstrument-functions",
			     capture->program);
	else if (st_params_given(capture->params, "arguments") &&
		 st_build_kinds_of_program(capture->executable) == ST_BUILD_INSTRUMENTED)
		st_notes_add(notes,
			     "%s was built with -finstrument-functions, which hides the arguments: "
			     "build it with " ST_OPTIMISED_BUILDS,
			     capture->program);
	st_notes_print(notes);
}

static bool check(StActiveRecorder *recorder, GError **error)
{
	const StParams *options = recorder->capture->params;
	State *state = recorder->state;
	if (st_params_given(options, "max-depth") && !st_params_int(options, "max-depth"))
		return st_fail(error, ST_ERROR_PARAMETER, "--max-depth must be 1 or more");
	warn_of_build(recorder->capture);
	const char *trigger = st_params_string(options, "trigger");
	return !trigger || (state->trigger = parse_trigger(trigger, error));
}

static bool has_rings(const StActiveRecorder *recorder)
{
	const State *state = recorder->state;
	return state->trigger || st_params_bool(recorder->capture->params, "flight-recorder");
}

/* Removes the variable if the number is 0, since the command may have inherited it. */
static void set_number(StCapture *capture, const char *name, uint64_t number, const char *unit)
{
	g_autofree char *text = g_strdup_printf("%" PRIu64 "%s", number, unit);
	st_capture_set_variable(capture, name, number ? text : NULL);
}

static void set_variables(StActiveRecorder *recorder)
{
	StCapture *capture = recorder->capture;
	const StParams *options = capture->params;
	const State *state = recorder->state;
	uint64_t ring_bytes = capture->buffer_bytes ? capture->buffer_bytes : RING_BYTES;
	st_capture_set_variable(capture, ST_VARIABLE_OUTPUT, state->trace.path);
	st_capture_set_variable(capture, ST_VARIABLE_RECORD, state->path);
	set_number(capture, ST_VARIABLE_MIN_DURATION, st_params_int(options, "min-duration"), "ns");
	set_number(capture, ST_VARIABLE_MAX_DEPTH, st_params_int(options, "max-depth"), "");
	set_number(capture, ST_VARIABLE_FLIGHT_RECORDER, has_rings(recorder) ? ring_bytes >> 10 : 0,
		   "K");
	set_number(capture, ST_VARIABLE_ASKS, state->answerer != NULL, "");
	set_number(capture, ST_VARIABLE_NEEDS_ROOT,
		   *st_params_strings(options, "functions") != NULL, "");
	set_number(capture, ST_VARIABLE_MARKS, st_params_given(options, "events"), "");
	set_number(capture, ST_VARIABLE_TRIGGER_DURATION,
		   state->trigger ? st_params_int(state->trigger, "duration") : 0, "ns");
	set_number(capture, ST_VARIABLE_TRIGGER_COUNT,
		   state->trigger ? st_params_int(state->trigger, "count") : 0, "");
}

static bool start_answerer(State *state, const StParams *options, GError **error)
{
	const char *const *globs[ST_ROLES] = {
		[ST_ROLE_ROOT] = st_params_strings(options, "functions"),
		[ST_ROLE_EXCLUDED] = st_params_strings(options, "exclude"),
		[ST_ROLE_HIDDEN] = st_params_strings(options, "hide"),
		[ST_ROLE_ARGUMENTS] = st_params_strings(options, "arguments"),
		[ST_ROLE_PATCHED] = st_params_strings(options, "patch"),
		[ST_ROLE_TRIGGER] =
			state->trigger ? st_params_strings(state->trigger, "function") : NULL,
	};
	for (StRole role = 0; role < ST_ROLES; role++)
		if (globs[role] && *globs[role])
			return (state->answerer = st_answerer_start(&state->trace, globs, error));
	return true;
}

static bool prepare(StActiveRecorder *recorder, GError **error)
{
	StCapture *capture = recorder->capture;
	const StParams *options = capture->params;
	State *state = recorder->state;
	/* LTTng knows only this clock. */
	StCtfClock clock =
		st_params_given(options, "events") ? ST_CTF_CLOCK_MONOTONIC : ST_CTF_CLOCK_FASTEST;
	if (!st_own_trace_open(&state->trace, capture, TRACE_FOLDER, clock, error))
		return false;
	state->path = g_strdup(state->trace.state->later_path);

	if (!start_answerer(state, options, error))
		return false;
	set_variables(recorder);
	return st_capture_preload_own(capture, ST_DIRECT_LIBRARY, error);
}

static bool take_signal(StActiveRecorder *recorder, int number)
{
	State *state = recorder->state;
	if (number != SIGUSR1 || !has_rings(recorder))
		return false;
	st_ctf_trace_save_rings(&state->trace);
	state->n_signals++;
	g_autoptr(StNotes) notes = st_notes_new();
	st_notes_add(notes, "saved the rings on SIGUSR1 (save %" PRIu64 ")", state->n_signals);
	st_notes_print(notes);
	return true;
}

static bool stop(StActiveRecorder *recorder, GError **error)
{
	(void)error;
	State *state = recorder->state;
	if (state->answerer)
		st_answerer_stop(state->answerer);
	st_ctf_trace_calibrate(&state->trace);
	return true;
}

static bool count(StActiveRecorder *recorder, StContents *contents, GError **error)
{
	State *state = recorder->state;
	if (!st_survey_take(&state->survey, state->path, error))
		return false;
	contents->n_events += state->survey.n_events;
	contents->n_function_events += state->survey.n_function_events;
	contents->n_lost_events += state->trace.state->n_lost;
	contents->is_estimate |= !state->survey.is_exact;
	return true;
}

static double measure_children_cpu_ns(void)
{
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	return 1e9 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       1e3 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static void name_small_functions(const StSurvey *survey, StNotes *notes)
{
	g_autoptr(GString) option = g_string_new(NULL);
	for (char **name = survey->small; *name; name++) {
		g_autofree char *quoted = g_shell_quote(*name);
		bool is_plain =
			!(*name)[strspn(*name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
		g_string_append_printf(option, " --hide %s", is_plain ? *name : quoted);
	}
	st_notes_add(
		notes,
		"calls under 1 us of %u function%s made %.0f%% of the events; to leave them out, "
		"add%s",
		g_strv_length(survey->small), survey->small[1] ? "s" : "",
		100 * survey->small_share, option->str);
}

/*
 * The share of time is a lower bound, and a slow or busy machine pushes it down just where tracing
 * costs most. So the functions that made most of the events are named whatever it is.
 */
static void advise_on_cost(const StSurvey *survey, StNotes *notes)
{
	if (!*survey->small)
		return;
	/* The span counts waiting too, but a ring has only the events of its span. */
	double time_ns = MIN(measure_children_cpu_ns(), (double)survey->span_ns);
	double share = (double)survey->n_function_events * EVENT_NS / MAX(time_ns, 1);
	if (share >= COSTLY_SHARE)
		st_notes_add(notes,
			     "tracing probably took %.0f%% or more of the program's CPU time, so "
			     "short calls look longer than they are",
			     10.0 * MIN((int)(10 * share), 9));
	if (share >= COSTLY_SHARE || survey->small_share > 0.5)
		name_small_functions(survey, notes);
}

static void advise_on_trigger(const State *state, const char *path, StNotes *notes)
{
	uint64_t n_slow = state->trace.state->triggers;
	if (!n_slow) {
		st_notes_add(notes,
			     "no call pulled the trigger, so only the last moments are kept");
		return;
	}
	uint64_t n_saved = MIN(n_slow, (uint64_t)st_params_int(state->trigger, "count"));
	/* Without a selection, the slow calls would be a few lines among a ring's 300,000. */
	g_autoptr(GString) options = g_string_new("--backtrace trigger");
	int64_t duration_ns = st_params_int(state->trigger, "duration");
	if (duration_ns)
		st_filter_append_duration(g_string_append(options, " --min-duration "),
					  duration_ns);
	st_notes_add(notes,
		     "the trigger saved the rings %" PRIu64 " time%s, for %" PRIu64
		     " slow call%s; `bt2-stacktrace text %s %s` shows each",
		     n_saved, n_saved == 1 ? "" : "s", n_slow, n_slow == 1 ? "" : "s", path,
		     options->str);
}

static void advise(StActiveRecorder *recorder, const StContents *contents, StNotes *notes)
{
	const StCapture *capture = recorder->capture;
	State *state = recorder->state;
	if (!state->survey.small && !st_survey_take(&state->survey, state->path, NULL))
		return;
	if (contents->n_lost_events)
		st_notes_add(notes,
			     "events are lost when the disk is full, or when the program can no "
			     "longer open files in the recording, as after chroot() or setuid()");
	if (state->answerer)
		st_answerer_advise(state->answerer, notes);
	if (state->trigger)
		advise_on_trigger(state, st_params_string(capture->params, "path"), notes);
	advise_on_cost(&state->survey, notes);

	if (state->survey.n_function_events || contents->n_lost_events)
		return;
	g_autofree char *filter = st_filter_describe(capture->params);
	g_autofree char *reason =
		filter && state->survey.n_events > 1
			? g_strdup_printf("none met the selection %s", filter)
			: st_executable_explain_silence(capture->executable, capture->program);
	st_notes_add(notes, "no calls were recorded: %s", reason);
}

const StRecorderClass st_direct_recorder = {
	.name = "--hooks direct",
	.params = params,
	.serves = (const char *const[]){"hooks", "flight-recorder", "buffer-size", "events",
					"waits", NULL},
	.asked_by = "hooks",
	.asked_as = (const char *const[]){"direct", NULL},
	.is_implied = true,
	.builds = ST_BUILD_INSTRUMENTED | ST_BUILD_OPTIMISED | ST_BUILD_SELF_CONTAINED,
	.is_always_readable = true,
	.records_survivors = true,
	.state_bytes = sizeof(State),
	.clear = clear,
	.check = check,
	.prepare = prepare,
	.take_signal = take_signal,
	.stop = stop,
	.count = count,
	.advise = advise,
};
