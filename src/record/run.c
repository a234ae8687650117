#include "record/run.h"

#include <sys/wait.h>

#include "base/folder.h"
#include "base/overlap.h"
#include "record/children.h"
#include "record/companion.h"
#include "record/program.h"
#include "record/recorders.h"
#include "record/stream-count.h"
#include "record/sum-up.h"

/* What the buffers may still hold once the disk is found to be filling up. */
#define DISK_RESERVE_BYTES ((uint64_t)1 << 30)

typedef struct {
	StCapture *capture;
	StActiveRecorder *recorders; /* The leader first. */
	size_t n_recorders;
	StFolder *folder;
	sigset_t mask; /* The one that the command was given. */
} Run;

static StFolder *open_output(const StParams *params, GError **error)
{
	const char *path = st_params_string(params, "path");
	bool overwrite = st_params_bool(params, "overwrite");
	g_autoptr(GDir) old = g_dir_open(path, 0, NULL);
	if (old && !overwrite && g_dir_read_name(old)) {
		st_fail(error, ST_ERROR_IO,
			"%s is not empty: add --overwrite to replace it, or choose another with -o",
			path);
		return NULL;
	}
	return st_folder_open(path, overwrite, error);
}

static bool prepare(Run *run, GError **error)
{
	for (size_t i = 0; i < run->n_recorders; i++) {
		StActiveRecorder *recorder = &run->recorders[i];
		if (recorder->class->prepare && !recorder->class->prepare(recorder, error))
			return false;
	}
	return true;
}

static bool start(Run *run, GError **error)
{
	run->capture->start_ns = g_get_monotonic_time() * 1000;
	for (size_t i = 0; i < run->n_recorders; i++) {
		StActiveRecorder *recorder = &run->recorders[i];
		if (recorder->class->start && !recorder->class->start(recorder, error))
			return false;
		recorder->is_recording = true;
	}
	if (!st_signals_pending())
		return true;
	run->capture->status = W_EXITCODE(0, st_signals_pending());
	return st_fail(error, ST_ERROR_IO, "interrupted before the recording began");
}

/* Stops every recorder, or just those that need room on the disk. */
static bool stop(Run *run, bool for_room, GError **error)
{
	for (size_t i = 0; i < run->n_recorders; i++) {
		StActiveRecorder *recorder = &run->recorders[i];
		if (!recorder->is_recording || (for_room && !recorder->class->needs_room))
			continue;
		recorder->is_recording = false;
		run->capture->end_ns = g_get_monotonic_time() * 1000;
		if (recorder->class->stop && !recorder->class->stop(recorder, error))
			return false;
	}
	return true;
}

static bool needs_room(const Run *run)
{
	/* A flight recorder writes nothing until it stops. */
	if (st_params_bool(run->capture->params, "flight-recorder"))
		return false;
	for (size_t i = 0; i < run->n_recorders; i++)
		if (run->recorders[i].is_recording && run->recorders[i].class->needs_room)
			return true;
	return false;
}

static bool stop_for_room(Run *run, GError **error)
{
	g_autoptr(StNotes) notes = st_notes_new();
	st_notes_add(notes,
		     "the disk is nearly full: the recording stops here, and the program runs on");
	st_notes_print(notes);
	run->capture->has_run_out_of_room = true;
	st_capture_add_incomplete(
		run->capture,
		"%s was stopped before the program ended, since the disk was nearly full",
		run->recorders->class->needs_room ? "the recording" : "a part of the recording");
	return stop(run, true, error);
}

/* Lets each recorder work, and take the signal `number` (or 0). Returns whether one took it. */
static bool poll_recorders(Run *run, int number)
{
	bool is_taken = false;
	for (size_t i = 0; i < run->n_recorders; i++) {
		StActiveRecorder *recorder = &run->recorders[i];
		if (!recorder->is_recording)
			continue;
		if (number && recorder->class->take_signal)
			is_taken |= recorder->class->take_signal(recorder, number);
		if (recorder->class->poll)
			recorder->class->poll(recorder);
	}
	return is_taken;
}

static bool records_survivors(const Run *run)
{
	for (size_t i = 0; i < run->n_recorders; i++)
		if (!run->recorders[i].class->records_survivors)
			return false;
	return true;
}

static void note_end(const Run *run)
{
	StCapture *capture = run->capture;
	capture->has_ended = true;
	if (st_capture_is_attached(capture))
		return;
	if (WIFSIGNALED(capture->status))
		st_capture_add_incomplete(capture, "the program was ended by signal %d (%s)",
					  WTERMSIG(capture->status),
					  g_strsignal(WTERMSIG(capture->status)));
	if (records_survivors(run))
		st_children_tell_of_recorded(capture);
	else
		st_children_look_for(capture);
}

/* Even if a recorder fails, the program runs to its end. */
static bool follow(Run *run, StProgram *program, GError **error)
{
	StCapture *capture = run->capture;
	uint64_t reserve_bytes = MIN(DISK_RESERVE_BYTES, st_capture_count_free_bytes(capture) / 2);
	if (!st_program_start(program, &capture->status, error))
		return false;

	bool ok = true;
	while (!st_program_has_ended(program, &capture->status)) {
		int number = st_program_await_signal(program);
		if (!poll_recorders(run, number) && number)
			kill(program->pid, number);
		if (ok && needs_room(run) && st_capture_count_free_bytes(capture) < reserve_bytes)
			ok = stop_for_room(run, error);
	}
	note_end(run);
	return ok && stop(run, false, error);
}

/* The program runs all the same, since it may start or open one that has hooks. */
static void warn_of_missing_hooks(const Run *run)
{
	const StCapture *capture = run->capture;
	StBuildKinds usable = run->recorders->class->builds;
	g_autofree char *problem =
		usable && capture->executable
			? st_build_explain_mismatch(capture->executable, capture->program, usable)
			: NULL;
	if (!problem)
		return;
	g_autoptr(StNotes) notes = st_notes_new();
	st_notes_add(notes, "%s", problem);
	st_notes_print(notes);
}

static bool trace(Run *run, GError **error)
{
	StCapture *capture = run->capture;
	warn_of_missing_hooks(run);
	st_children_mark(capture);
	if (!prepare(run, error))
		return false;
	if (!capture->program) {
		if (!start(run, error))
			return false;
		st_signals_wait(capture->workspace->server,
				st_params_int(capture->params, "duration"));
		return stop(run, false, error);
	}

	g_autoptr(StProgram) program =
		st_program_new(capture->argv, capture->environment, &run->mask, error);
	if (!program)
		return false;
	capture->pid = program->pid;
	return start(run, error) && follow(run, program, error);
}

static void keep_after_kill(void *data)
{
	Run *run = data;
	StWorkspace workspace = {.draft = st_folder_draft_path(run->folder)};
	run->capture->workspace = &workspace;
	run->capture->end_ns = g_get_monotonic_time() * 1000;
	st_capture_add_incomplete(run->capture, "`record` was killed before the program ended");
	st_companion_write_incomplete(run->capture, NULL);
	st_folder_commit(run->folder, NULL);
	run->capture->workspace = NULL;
}

static bool write_recording(Run *run, GError **error)
{
	StCapture *capture = run->capture;
	g_autoptr(StFolder) folder = run->folder = open_output(capture->params, error);
	if (!folder)
		return false;
	capture->workspace = st_workspace_new(
		st_folder_draft_path(folder),
		run->recorders->class->is_always_readable ? keep_after_kill : NULL, run, error);
	if (!capture->workspace)
		return false;

	/* For the trace that says what the recording lacks. */
	int room = st_capture_hold_room(capture);
	bool ok = trace(run, error);
	if (room >= 0)
		close(room);
	ok = ok && st_companion_write_incomplete(capture, error);
	if (ok)
		st_stream_count_keep_own(capture->workspace->draft);
	g_clear_pointer(&capture->workspace, st_workspace_free);
	return ok && st_folder_commit(folder, error);
}

static bool check(Run *run, GError **error)
{
	StCapture *capture = run->capture;
	if (!capture->program && !run->recorders->class->attaches)
		return st_fail(error, ST_ERROR_PARAMETER, ST_NAME_A_PROGRAM);
	for (size_t i = 0; i < run->n_recorders; i++) {
		StActiveRecorder *recorder = &run->recorders[i];
		if (recorder->class->check && !recorder->class->check(recorder, error))
			return false;
	}

	/* Before a daemon is started for nothing. For a path, exec will give the exact reason. */
	if (capture->program && !capture->program_path && !strchr(capture->program, '/')) {
		capture->status = W_EXITCODE(127, 0);
		return st_fail(
			error, ST_ERROR_IO,
			"%s is not found in PATH; for a program in this directory, write ./%s",
			capture->program, capture->program);
	}
	return st_overlap_check(st_params_string(capture->params, "path"), capture->program_path,
				error);
}

bool st_run_recording(const StParams *params, char **argv, int *status, GError **error)
{
	g_autoptr(StCapture) capture = st_capture_new(params, argv, error);
	g_autoptr(GArray) recorders = capture ? st_recorders_choose(capture, error) : NULL;
	if (!recorders)
		return false;

	Run run = {capture, (StActiveRecorder *)recorders->data, recorders->len};
	bool ok = check(&run, error);
	if (ok) {
		st_signals_hold(&run.mask);
		ok = write_recording(&run, error);
		st_signals_release(&run.mask);
	}
	*status = capture->status;
	return ok && st_sum_up(run.recorders, run.n_recorders, error);
}
