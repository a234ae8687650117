/* Recording function calls through a session daemon that serves this one program. */
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/draft.h"
#include "record/executable.h"
#include "record/lttng/count.h"
#include "record/recorders.h"

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

#define OLDEST_VERSION "2.13"
#define IDLE_TIMEOUT_MS 1000
#define START_TIMEOUT_S 30
/* All is saved by then. A daemon whose ring has a torn event would never end by itself. */
#define STOP_TIMEOUT_MS 300

/* The daemon's own directory is the draft, whatever that is named and whoever may search there. */
#define OUTPUT_URL "--set-url=file:///proc/self/cwd"
#define MAP_EVENTS "lttng_ust_statedump:*,lttng_ust_lib:*"
#define GUARD_EVENTS "bt2_stacktrace_guard:*"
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
	StSalvage *salvage;
	int room; /* For the metadata, in case the events fill the disk first. Valid with `salvage`.
		   */
	StSalvageResult found;
} Lttng;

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

static bool check_version(GError **error)
{
	g_autofree char *text = NULL;
	if (!g_spawn_sync(NULL, (char *[]){"lttng-sessiond", "--version", NULL}, NULL,
			  G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &text, NULL,
			  NULL, NULL))
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "lttng-sessiond is not found: install lttng-tools");
	return !g_ascii_isdigit(*text) || strverscmp(g_strstrip(text), OLDEST_VERSION) >= 0 ||
	       st_fail(error, ST_ERROR_UNSUPPORTED,
		       "LTTng %s is too old: recording with it needs " OLDEST_VERSION " or later",
		       text);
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
	return check_version(error);
}

/* The daemon and the program meet in LTTNG_HOME, unless one of the others names a shared place. */
static void keep_private(char ***environment, const char *home)
{
	static const char *const places[] = {"LTTNG_RUNDIR", "LTTNG_UST_APP_PATH",
					     "LTTNG_UST_CTL_PATH"};
	for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
		*environment = g_environ_unsetenv(*environment, places[i]);
	*environment = g_environ_setenv(*environment, "LTTNG_HOME", home, TRUE);
}

static bool prepare(StActiveRecorder *recorder, GError **error)
{
	StCapture *capture = recorder->capture;
	StWorkspace *workspace = capture->workspace;
	keep_private(&workspace->environment, workspace->home);
	/* LTTng 2.15 would write CTF 2, which Babeltrace 2.0 cannot read. */
	workspace->environment = g_environ_setenv(
		workspace->environment, "LTTNG_SESSIOND_DEFAULT_TRACE_FORMAT", "ctf-1.8", TRUE);

	keep_private(&capture->environment, workspace->home);
	st_capture_set_variable(capture, "LTTNG_UST_ALLOW_BLOCKING", "1");
	/* After the default 3 s, which large buffers can take, main() would start unrecorded. */
	st_capture_set_variable(capture, "LTTNG_UST_REGISTER_TIMEOUT", "120000");

	if (!st_capture_preload_own(capture, "libbt2-stacktrace-guard.so", error))
		return false;
	const Provider *hooks = chosen_hooks(recorder);
	if (hooks && hooks->library)
		st_capture_preload(capture, hooks->library);
	else if (hooks && !st_capture_preload_own(capture, "libbt2-stacktrace-hooks.so", error))
		return false;
	st_capture_preload(capture, "liblttng-ust-fork.so.1:liblttng-ust-fd.so.1");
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
	/* Root's daemon would serve the whole machine. Root's program can still reach another's. */
	if ((!geteuid() && !st_workspace_lend(workspace, ST_BORROWED_UID, error)) ||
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
	bool is_flight = st_params_bool(capture->params, "flight-recorder");
	uint64_t bytes = is_flight ? 16 * MIB : 64 * MIB;
	while (bytes > 16 * MIB && bytes * n_usable > 512 * MIB)
		bytes /= 2;
	while (bytes > MIB && bytes * count_buffers() > memory_bytes / 8)
		bytes /= 2;
	/* A flight recorder's buffers must fit on the disk. */
	uint64_t free_bytes = st_capture_count_free_bytes(capture);
	while (is_flight && free_bytes && bytes > 64 * KIB && bytes * n_usable > free_bytes / 2)
		bytes /= 2;
	return bytes;
}

/* Containers give /dev/shm 64 MiB. Buffers that do not fit would record nothing. */
static char *choose_ring_directory(const StWorkspace *workspace, uint64_t buffer_bytes)
{
	struct statvfs shm;
	bool fits = !statvfs(workspace->memory, &shm) &&
		    (buffer_bytes + 2 * MAP_BUFFER_BYTES) * count_buffers() <=
			    (uint64_t)shm.f_bavail * shm.f_frsize / 2;
	return g_build_filename(fits ? workspace->memory : workspace->home, "rings", NULL);
}

static bool create_session(const StCapture *capture, const char *rings, GError **error)
{
	return LTTNG(capture, error, "create", "stacktrace", OUTPUT_URL, "--shm-path", rings,
		     st_params_bool(capture->params, "flight-recorder") ? "--snapshot" : NULL);
}

static const char *choose_when_full(const StCapture *capture)
{
	if (st_params_bool(capture->params, "flight-recorder"))
		return "--overwrite";
	/*
	 * A daemon that can no longer write must not hang the program. On a small disk it may well
	 * come to that before the recording can be stopped.
	 */
	uint64_t free_bytes = st_capture_count_free_bytes(capture);
	return free_bytes && free_bytes < 256 * MIB ? "--blocking-timeout=1s"
						    : "--blocking-timeout=20s";
}

static bool add_channel(const StCapture *capture, const char *name, uint64_t bytes,
			const char *events, GError **error)
{
	uint64_t part_bytes = CLAMP(bytes / 16, (uint64_t)sysconf(_SC_PAGESIZE), 256 * KIB);
	g_autofree char *size = g_strdup_printf("--subbuf-size=%" PRIu64, part_bytes);
	g_autofree char *count =
		g_strdup_printf("--num-subbuf=%" PRIu64, MAX(bytes / part_bytes, 2));
	const char *when_full = choose_when_full(capture);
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
	if (recorder->leads) {
		g_ptr_array_add(events, (char *)chosen_hooks(recorder)->events);
		g_ptr_array_add(events, GUARD_EVENTS);
	}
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
	g_autofree char *rings = choose_ring_directory(capture->workspace, bytes);
	Lttng *lttng = recorder->state;
	lttng->salvage = st_salvage_new(rings);
	lttng->room = st_capture_hold_room(capture);
	return start_daemon(capture, error) && create_session(capture, rings, error) &&
	       add_channel(capture, "calls", bytes, events, error) &&
	       (!maps_apart || add_channel(capture, "maps", MAP_BUFFER_BYTES, MAP_EVENTS, error)) &&
	       add_contexts(capture, error) && LTTNG(capture, error, "start");
}

static void poll(StActiveRecorder *recorder)
{
	/* A process's own rings are removed soon after it ends. */
	if (st_params_bool(recorder->capture->params, "per-process"))
		st_salvage_watch(((Lttng *)recorder->state)->salvage);
}

static bool is_disk_full(const StCapture *capture)
{
	struct statvfs disk;
	return !statvfs(capture->workspace->draft, &disk) && disk.f_blocks &&
	       (uint64_t)disk.f_bavail * disk.f_frsize < MIB;
}

static void release_room(Lttng *lttng)
{
	if (lttng->salvage && lttng->room >= 0)
		close(lttng->room);
	lttng->room = -1;
}

static void mend(StActiveRecorder *recorder)
{
	StCapture *capture = recorder->capture;
	Lttng *lttng = recorder->state;
	bool is_full = is_disk_full(capture);
	release_room(lttng);
	StSalvageResult result = st_salvage_finish(lttng->salvage, capture->workspace->draft,
						   capture->end_ns, is_full);
	if (result.origin_ns && recorder->leads)
		capture->origin_ns = result.origin_ns;
	lttng->found = result;

	if (result.n_blocked)
		st_capture_add_incomplete(
			capture,
			"the recording of %zu CPU%s ends early: a thread died halfway through an "
			"event, and other processes filled the buffer behind it; record with "
			"--per-process or a larger --buffer-size",
			result.n_blocked, result.n_blocked == 1 ? "" : "s");
	bool is_cut = result.n_cut || result.n_unreadable;
	if ((is_cut && is_disk_full(capture)) || (is_full && (is_cut || result.n_stillborn))) {
		capture->has_run_out_of_room = true;
		st_capture_add_incomplete(capture,
					  "the disk was full before all events were saved");
	} else if (is_cut) {
		st_capture_add_incomplete(
			capture,
			"the recording of %zu CPU%s ends early: LTTng did not save its last events",
			result.n_cut, result.n_cut == 1 ? "" : "s");
	}
}

/*
 * `lttng stop` would wait for ever if a thread died between filling a sub-buffer and waking the
 * daemon. So wait only while the daemon makes progress: what it leaves is salvaged.
 */
static bool stop_session(const StCapture *capture, const StSalvage *salvage, GError **error)
{
	if (!st_salvage_has_rings(salvage) || st_params_bool(capture->params, "flight-recorder"))
		return LTTNG(capture, error, "stop");
	if (!LTTNG(capture, error, "stop", "--no-wait"))
		return false;
	uint64_t least = UINT64_MAX;
	for (int idle_ms = 0; least && idle_ms < IDLE_TIMEOUT_MS; idle_ms++) {
		g_usleep(1000);
		uint64_t n_ready = st_salvage_count_ready(salvage);
		if (n_ready < least)
			idle_ms = 0;
		least = MIN(least, n_ready);
	}
	return true;
}

static bool stop(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	if (!st_workspace_server_is_running(capture->workspace))
		return st_workspace_blame_server(capture->workspace, "lttng-sessiond ended early",
						 error);
	StSalvage *salvage = ((Lttng *)recorder->state)->salvage;
	st_salvage_watch(salvage);
	if (!stop_session(capture, salvage, error))
		return false;
	if (st_params_bool(capture->params, "flight-recorder") &&
	    !LTTNG(capture, error, "snapshot", "record")) {
		if (!is_disk_full(capture))
			return false;
		g_clear_error(error);
	}
	st_salvage_watch(salvage);
	st_workspace_stop_server(capture->workspace, SIGTERM, STOP_TIMEOUT_MS);
	mend(recorder);
	return true;
}

static bool count(StActiveRecorder *recorder, StContents *contents, GError **error)
{
	return st_lttng_count(st_params_string(recorder->capture->params, "path"),
			      &((const Lttng *)recorder->state)->found, contents, error);
}

static void advise(StActiveRecorder *recorder, const StContents *contents, StNotes *notes)
{
	const StCapture *capture = recorder->capture;
	if (contents->n_lost_events)
		st_notes_add(notes, "to lose fewer events, raise --buffer-size");
	size_t n_stillborn = ((const Lttng *)recorder->state)->found.n_stillborn;
	if (capture->has_run_out_of_room)
		st_notes_add(notes, st_params_bool(capture->params, "flight-recorder")
					    ? "to fit on this disk, lower --buffer-size"
					    : "--flight-recorder would keep the last moments "
					      "instead, in the room that there is");
	else if (n_stillborn)
		st_notes_add(notes,
			     "%zu process%s killed while LTTng was starting in %s, before any call",
			     n_stillborn, n_stillborn == 1 ? " was" : "es were",
			     n_stillborn == 1 ? "it" : "them");
	if (recorder->leads && !contents->n_function_events && !contents->is_loss_unknown &&
	    !capture->incomplete->len) {
		g_autofree char *reason =
			st_executable_explain_silence(capture->executable, capture->program);
		st_notes_add(notes, "no calls were recorded: %s", reason);
	}
}

static void clear(StActiveRecorder *recorder)
{
	Lttng *lttng = recorder->state;
	release_room(lttng);
	g_clear_pointer(&lttng->salvage, st_salvage_free);
	g_clear_pointer(&lttng->found.traces, g_ptr_array_unref);
}

const StRecorderClass st_lttng_recorder = {
	.name = "LTTng",
	.params = params,
	.serves = (const char *const[]){"hooks", "flight-recorder", "buffer-size", "waits", NULL},
	.asked_by = "hooks",
	.asked_as = (const char *const[]){"fast", "verbose", "exact", NULL},
	.is_implied = true,
	.builds = ST_BUILD_INSTRUMENTED,
	.joins_for = "events",
	/* On a full disk, LTTng would block the program and lose the trace's metadata. */
	.needs_room = true,
	.state_bytes = sizeof(Lttng),
	.clear = clear,
	.check = check,
	.prepare = prepare,
	.start = start,
	.poll = poll,
	.stop = stop,
	.count = count,
	.advise = advise,
};
