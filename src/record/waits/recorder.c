/* --waits: when each thread ran, blocked and was pre-empted, and who ended its waits for locks. */
#include <inttypes.h>

#include "hooks/waits/queue.h"
#include "record/companion.h"
#include "record/executable.h"
#include "record/recorders.h"
#include "record/waits/locks.h"
#include "record/waits/switches.h"

#define FLIGHT_BYTES (16 << 20)

static const StParamSpec params[] = {
	{"waits", ST_PARAM_BOOL, "false",
	 .help = "Also record when each thread ran, blocked and was pre-empted, and which thread "
		 "ended each wait for a mutex, a rwlock, a condition, a semaphore or a join."},
	{0},
};

typedef struct {
	StCtfTrace trace;
	bool is_open;
	StLocks *locks;
	StSwitches *switches; /* NULL where perf events are forbidden. */
	StCtfStream lock_stream, switch_stream;
} Waits;

static bool prepare(StActiveRecorder *recorder, GError **error)
{
	StCapture *capture = recorder->capture;
	Waits *waits = recorder->state;
	/* Then perf records the switches, and there is nothing to preload into. */
	if (st_capture_is_attached(capture))
		return true;
	g_autofree char *queue = g_build_filename(capture->workspace->memory, "waits", NULL);
	st_capture_set_variable(capture, ST_WAIT_QUEUE_VARIABLE, queue);
	waits->locks = st_locks_new(queue, st_params_bool(capture->params, "sample"), error);
	return waits->locks && st_capture_preload_own(capture, "libbt2-stacktrace-waits.so", error);
}

static void start_stream(const StCapture *capture, Waits *waits, StCtfStream *stream)
{
	stream->trace = &waits->trace;
	if (st_params_bool(capture->params, "flight-recorder"))
		stream->ring_bytes = MAX(capture->buffer_bytes, FLIGHT_BYTES);
	StCtfMoment now = st_ctf_trace_moment(capture->counter_trace);
	st_ctf_stream_start(stream, -1, -1, st_ctf_time_at(&now, capture->start_ns));
}

static bool start(StActiveRecorder *recorder, GError **error)
{
	const StCapture *capture = recorder->capture;
	Waits *waits = recorder->state;
	if (st_capture_is_attached(capture))
		return true;
	waits->is_open = st_companion_open(&waits->trace, capture, "waits", error);
	if (!waits->is_open)
		return false;
	start_stream(capture, waits, &waits->lock_stream);
	start_stream(capture, waits, &waits->switch_stream);

	g_autoptr(StNotes) notes = st_notes_new();
	g_autoptr(GError) refusal = NULL;
	waits->switches = st_switches_new(capture->pid, &refusal);
	if (refusal)
		st_notes_add(
			notes,
			"%s; waits for locks are recorded, but not when threads ran; that needs "
			"kernel.perf_event_paranoid at 2 or less, and a container that allows "
			"perf_event_open",
			refusal->message);
	if (capture->executable && !st_executable_is_dynamic(capture->executable))
		st_notes_add(notes,
			     "%s is linked statically, so who ended its waits is not recorded",
			     capture->program);
	st_notes_print(notes);
	return true;
}

static void drain(const StActiveRecorder *recorder, bool is_last)
{
	Waits *waits = recorder->state;
	StCtfMoment now = st_ctf_trace_moment(recorder->capture->counter_trace);
	if (waits->switches)
		st_switches_drain(waits->switches, &waits->switch_stream, &now, is_last);
	if (waits->locks)
		st_locks_drain(waits->locks, &waits->lock_stream, &now, is_last);
}

static void poll(StActiveRecorder *recorder)
{
	drain(recorder, false);
}

static void close_streams(Waits *waits)
{
	st_ctf_stream_close(&waits->lock_stream);
	st_ctf_stream_close(&waits->switch_stream);
	waits->is_open = false;
}

static bool stop(StActiveRecorder *recorder, GError **error G_GNUC_UNUSED)
{
	Waits *waits = recorder->state;
	if (!waits->is_open)
		return true;
	drain(recorder, true);
	close_streams(waits);
	st_companion_close(&waits->trace, recorder->capture);
	if (st_locks_count_lost(waits->locks))
		st_capture_add_incomplete(recorder->capture,
					  "%" PRIu64
					  " beginnings or ends of waits for locks were lost",
					  st_locks_count_lost(waits->locks));
	return true;
}

static void advise(StActiveRecorder *recorder, const StContents *contents G_GNUC_UNUSED,
		   StNotes *notes)
{
	const Waits *waits = recorder->state;
	int64_t unknown_ns = waits->switches ? st_switches_unknown_ns(waits->switches) : 0;
	if (unknown_ns)
		st_notes_add(
			notes,
			"context switches came faster than they were saved: the threads' states "
			"are unknown for %.1f ms",
			(double)unknown_ns / 1e6);
}

static void clear(StActiveRecorder *recorder)
{
	Waits *waits = recorder->state;
	if (waits->is_open) {
		close_streams(waits);
		st_ctf_trace_close(&waits->trace);
	}
	g_clear_pointer(&waits->switches, st_switches_free);
	g_clear_pointer(&waits->locks, st_locks_free);
}

const StRecorderClass st_waits_recorder = {
	.name = "--waits",
	.params = params,
	.joins_for = "waits",
	.state_bytes = sizeof(Waits),
	.clear = clear,
	.prepare = prepare,
	.start = start,
	.poll = poll,
	.stop = stop,
	.advise = advise,
};
