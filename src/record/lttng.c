/* Recording function calls through a session daemon that serves this one program. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "record/executable.h"
#include "record/lttng-streams.h"
#include "record/recorders.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

/*
 * Root's daemon would serve the whole machine, and record other programs too. So root's runs under
 * an id that distributions reserve and give to no one; root's program can still reach it.
 */
#define DAEMON_UID 65533
#define START_TIMEOUT_S 30
#define STOP_TIMEOUT_S 5

/* The daemon's own directory is the draft, whatever that is named and whoever may search there. */
#define OUTPUT_URL "--set-url=file:///proc/self/cwd"
/* Not for ever: a daemon that can no longer write must not hang the program. */
#define BLOCKING "--blocking-timeout=20s"
#define MAP_EVENTS "lttng_ust_statedump:*,lttng_ust_lib:*,lttng_ust_dl:*"
#define MAP_BUFFER_BYTES (4 * MIB)

static const StParamSpec params[] = {
	{"events", ST_PARAM_STRINGS,
	 .help = "More events to record: malloc, locks, tracef, or a provider's, such as 'app:*'."},
	{"per-process", ST_PARAM_BOOL, "false",
	 .help = "Give each process its own buffers, so that one that is killed cannot cut the "
		 "others' recording short. Each then takes that memory, and is slower to start."},
	{"contexts", ST_PARAM_STRINGS,
	 .help = "LTTng contexts besides vpid, vtid, ip and procname, such as pid_ns."},
	{0},
};

typedef struct {
	const char *name, *library, *events;
} Provider;

static const Provider hook_providers[] = {
	{"fast", "liblttng-ust-cyg-profile-fast.so.1", "lttng_ust_cyg_profile_fast:*"},
	{"verbose", "liblttng-ust-cyg-profile.so.1", "lttng_ust_cyg_profile:*"},
	{"exact", NULL, "bt2_stacktrace:*"},
	{0},
};

static const Provider extra_providers[] = {
	{"malloc", "liblttng-ust-libc-wrapper.so.1", "lttng_ust_libc:*"},
	{"locks", "liblttng-ust-pthread-wrapper.so.1", "lttng_ust_pthread:*"},
	{"tracef", NULL, "lttng_ust_tracef:*,lttng_ust_tracelog:*"},
	{0},
};

static const Provider *find_provider(const Provider *providers, const char *name)
{
	for (; providers->name; providers++)
		if (g_str_equal(providers->name, name))
			return providers;
	return NULL;
}

/* NULL beside another recorder, which has the calls. */
static const Provider *chosen_hooks(const StActiveRecorder *recorder)
{
	const char *name = st_params_string(recorder->capture->params, "hooks");
	return recorder->leads ? find_provider(hook_providers, name) : NULL;
}

static bool check(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	if (st_params_bool(capture->params, "per-process") &&
	    st_params_bool(capture->params, "flight-recorder"))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "choose one of --per-process and --flight-recorder: a process's own "
			       "buffers end with it");
	for (const char *const *name = st_params_strings(capture->params, "events"); *name; name++)
		if (!find_provider(extra_providers, *name) && !strpbrk(*name, ":*"))
			return st_fail(error, ST_ERROR_PARAMETER,
				       "--events takes malloc, locks, tracef or PROVIDER:EVENT, "
				       "such as '%s:*'",
				       *name);
	g_autofree char *daemon = g_find_program_in_path("lttng-sessiond");
	return daemon || st_fail(error, ST_ERROR_UNSUPPORTED,
				 "lttng-sessiond is not found: install lttng-tools");
}

static bool prepare(StActiveRecorder *recorder, GError **error)
{
	StCapture *capture = recorder->capture;
	st_capture_set_variable(capture, "LTTNG_HOME", capture->workspace->home);
	st_capture_set_variable(capture, "LTTNG_UST_ALLOW_BLOCKING", "1");
	/* After the default 3 s, which large buffers can take, main() would start unrecorded. */
	st_capture_set_variable(capture, "LTTNG_UST_REGISTER_TIMEOUT", "120000");

	const Provider *hooks = chosen_hooks(recorder);
	if (hooks && hooks->library)
		st_capture_preload(capture, hooks->library);
	else if (hooks && !st_capture_preload_own(capture, "libbt2-stacktrace-hooks.so", error))
		return false;
	/* The last keeps a program that closes every descriptor from closing the tracer's. */
	st_capture_preload(capture,
			   "liblttng-ust-fork.so.1:liblttng-ust-dl.so.1:liblttng-ust-fd.so.1");
	for (const char *const *name = st_params_strings(capture->params, "events"); *name;
	     name++) {
		const Provider *provider = find_provider(extra_providers, *name);
		if (provider && provider->library)
			st_capture_preload(capture, provider->library);
	}
	return true;
}

/* The group has no members: a member of `tracing` would be served by root's daemon. */
#define LTTNG(capture, error, ...) \
	st_workspace_run( \
		(capture)->workspace, \
		(const char *[]){"lttng", "--no-sessiond", "--group=:", __VA_ARGS__, NULL}, error)

static bool start_daemon(const StCapture *capture, GError **error)
{
	StWorkspace *workspace = capture->workspace;
	const char *argv[] = {"lttng-sessiond", "--no-kernel", NULL};
	if ((!geteuid() && !st_workspace_lend(workspace, DAEMON_UID, error)) ||
	    !st_workspace_start_server(workspace, argv, error))
		return false;

	int64_t deadline_us = g_get_monotonic_time() + (int64_t)START_TIMEOUT_S * G_USEC_PER_SEC;
	while (st_workspace_server_is_running(workspace) && g_get_monotonic_time() < deadline_us) {
		g_usleep(20000);
		if (LTTNG(capture, NULL, "list"))
			return true;
	}
	return st_workspace_blame_server(workspace, "lttng-sessiond did not start", error);
}

static uint64_t count_buffers(void)
{
	return sysconf(_SC_NPROCESSORS_CONF);
}

/*
 * Blocking covers a slow disk, but not this: a thread is preempted halfway through an event, and
 * the others fill the ring up to its sub-buffer. LTTng then drops events until that thread has run
 * again. So a ring must hold what one CPU can write while a thread waits for its turn: about
 * 1 MiB for each busy thread there.
 */
static uint64_t choose_buffer_bytes(const StCapture *capture)
{
	if (capture->buffer_bytes)
		return capture->buffer_bytes;

	cpu_set_t usable;
	uint64_t n_usable = sched_getaffinity(0, sizeof(usable), &usable)
				    ? count_buffers()
				    : (uint64_t)CPU_COUNT(&usable);
	uint64_t memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t bytes = st_params_bool(capture->params, "flight-recorder") ? 16 * MIB : 64 * MIB;
	while (bytes > 16 * MIB && bytes * n_usable > 512 * MIB)
		bytes /= 2;
	while (bytes > MIB && bytes * count_buffers() > memory_bytes / 8)
		bytes /= 2;
	return bytes;
}

static bool create_session(const StCapture *capture, uint64_t buffer_bytes, GError **error)
{
	const char *options[3] = {0}, **option = options;
	if (st_params_bool(capture->params, "flight-recorder"))
		*option++ = "--snapshot";

	/* Containers give /dev/shm 64 MiB. Buffers that do not fit would record nothing. */
	struct statvfs shm;
	g_autofree char *elsewhere = g_strdup_printf("--shm-path=%s", capture->workspace->home);
	if (statvfs("/dev/shm", &shm) || (buffer_bytes + 2 * MAP_BUFFER_BYTES) * count_buffers() >
						 (uint64_t)shm.f_bavail * shm.f_frsize / 2)
		*option = elsewhere;
	return LTTNG(capture, error, "create", "stacktrace", OUTPUT_URL, options[0], options[1]);
}

/* Sub-buffers are small, because a thread that is killed inside an event takes its own along. */
static bool add_channel(const StCapture *capture, const char *name, uint64_t bytes,
			const char *events, GError **error)
{
	uint64_t part_bytes = CLAMP(bytes / 16, (uint64_t)sysconf(_SC_PAGESIZE), 256 * KIB);
	g_autofree char *size = g_strdup_printf("--subbuf-size=%" PRIu64, part_bytes);
	g_autofree char *count =
		g_strdup_printf("--num-subbuf=%" PRIu64, MAX(bytes / part_bytes, 2));
	const char *when_full =
		st_params_bool(capture->params, "flight-recorder") ? "--overwrite" : BLOCKING;
	const char *sharing =
		st_params_bool(capture->params, "per-process") ? "--buffers-pid" : "--buffers-uid";
	return LTTNG(capture, error, "enable-channel", "--userspace", size, count, when_full,
		     sharing, name) &&
	       LTTNG(capture, error, "enable-event", "--userspace", "--channel", name, events);
}

static char *list_events(const StActiveRecorder *recorder, bool with_maps)
{
	const StCapture *capture = recorder->capture;
	g_autoptr(GPtrArray) events = g_ptr_array_new();
	if (recorder->leads)
		g_ptr_array_add(events, (char *)chosen_hooks(recorder)->events);
	if (with_maps)
		g_ptr_array_add(events, MAP_EVENTS);
	for (const char *const *name = st_params_strings(capture->params, "events"); *name;
	     name++) {
		const Provider *provider = find_provider(extra_providers, *name);
		char *pattern = (char *)(provider ? provider->events : *name);
		if (!g_ptr_array_find_with_equal_func(events, pattern, g_str_equal, NULL))
			g_ptr_array_add(events, pattern);
	}
	g_ptr_array_add(events, NULL);
	return g_strjoinv(",", (char **)events->pdata);
}

static bool add_contexts(const StCapture *capture, GError **error)
{
	static const char *const needed[] = {"vpid", "vtid", "ip", "procname", NULL};
	if (!LTTNG(capture, error, "add-context", "--userspace", "-t", needed[0], "-t", needed[1],
		   "-t", needed[2], "-t", needed[3]))
		return false;
	for (const char *const *name = st_params_strings(capture->params, "contexts"); *name;
	     name++)
		if (!g_strv_contains(needed, *name) &&
		    !LTTNG(capture, error, "add-context", "--userspace", "-t", *name))
			return false;
	return true;
}

static bool start(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	/* Calls would overwrite the list of binaries, and with it every name. */
	bool maps_apart = st_params_bool(capture->params, "flight-recorder");
	g_autofree char *events = list_events(recorder, !maps_apart);
	uint64_t bytes = choose_buffer_bytes(capture);
	return start_daemon(capture, error) && create_session(capture, bytes, error) &&
	       add_channel(capture, "calls", bytes, events, error) &&
	       (!maps_apart || add_channel(capture, "maps", MAP_BUFFER_BYTES, MAP_EVENTS, error)) &&
	       add_contexts(capture, error) && LTTNG(capture, error, "start");
}

static bool stop(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	if (!st_workspace_server_is_running(capture->workspace))
		return st_workspace_blame_server(capture->workspace, "lttng-sessiond ended early",
						 error);
	if (!LTTNG(capture, error, "stop") || (st_params_bool(capture->params, "flight-recorder") &&
					       !LTTNG(capture, error, "snapshot", "record")))
		return false;
	st_workspace_stop_server(capture->workspace, SIGTERM, STOP_TIMEOUT_S);

	/* A process's own streams end when it does. */
	size_t n_cut = st_params_bool(capture->params, "per-process")
			       ? 0
			       : st_lttng_count_cut_streams(capture->workspace->draft, "calls",
							    capture->end_ns);
	if (n_cut)
		st_capture_add_incomplete(
			recorder->capture,
			"the recording of %zu CPU%s ends early: a thread was ended halfway "
			"through an event; if other processes ran on after that thread, record "
			"with --per-process",
			n_cut, n_cut == 1 ? "" : "s");
	return true;
}

static void advise(StActiveRecorder *recorder, const StContents *contents, StNotes *notes)
{
	const StCapture *capture = recorder->capture;
	if (contents->n_lost_events)
		st_notes_add(notes, "to lose fewer events, raise --buffer-size");
	if (recorder->leads && !contents->n_function_events && !capture->incomplete->len) {
		g_autofree char *reason =
			st_executable_explain_silence(capture->executable, capture->program);
		st_notes_add(notes, "no calls were recorded: %s", reason);
	}
}

const StRecorderClass st_lttng_recorder = {
	.name = "LTTng",
	.params = params,
	.serves = (const char *const[]){"hooks", "flight-recorder", "buffer-size", "waits", NULL},
	.asked_by = "hooks",
	.asked_as = (const char *const[]){"fast", "verbose", "exact", NULL},
	.is_implied = true,
	.joins_for = "events",
	/* On a full disk, LTTng would block the program and lose the trace's metadata. */
	.needs_room = true,
	.check = check,
	.prepare = prepare,
	.start = start,
	.stop = stop,
	.advise = advise,
};
