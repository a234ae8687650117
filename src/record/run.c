#include "record/run.h"

#include <sys/statvfs.h>
#include <sys/wait.h>

#include "base/folder.h"
#include "base/overlap.h"
#include "record/program.h"
#include "record/recorders.h"
#include "record/sum-up.h"

/* What the buffers may still hold once the disk is found to be filling up. */
#define DISK_RESERVE_BYTES ((uint64_t)1 << 30)

typedef struct {
	StCapture *capture;
	StActiveRecorder *recorders; /* The leader first. */
	size_t n_recorders;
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

/* 0 where the file system does not tell. */
static uint64_t count_free_bytes(const Run *run)
{
	struct statvfs disk;
	if (statvfs(run->capture->workspace->draft, &disk))
		return 0;
	return (uint64_t)disk.f_bavail * disk.f_frsize;
}

static bool needs_room(const Run *run)
{
	for (size_t i = 0; i < run->n_recorders; i++)
		if (run->recorders[i].is_recording && run->recorders[i].class->needs_room)
			return true;
	return false;
}

static bool stop_for_room(Run *run, GError **error)
{
	g_autoptr(StNotes) notes = st_notes_new();
	st_notes_add(notes,
		     "the disk is nearly full: the recording stops here, and the program runs "
		     "on; --flight-recorder would keep the last moments instead");
	st_notes_print(notes);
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

/* Even if a recorder fails, the program runs to its end. */
static bool follow(Run *run, StProgram *program, GError **error)
{
	StCapture *capture = run->capture;
	uint64_t reserve_bytes = MIN(DISK_RESERVE_BYTES, count_free_bytes(run) / 2);
	if (!st_program_start(program, &capture->status, error))
		return false;

	bool ok = true;
	while (!st_program_has_ended(program, &capture->status)) {
		int number = st_program_await_signal(program);
		if (!poll_recorders(run, number) && number)
			kill(program->pid, number);
		if (ok && needs_room(run) && count_free_bytes(run) < reserve_bytes)
			ok = stop_for_room(run, error);
	}
	capture->has_ended = true;
	return ok && stop(run, false, error);
}

static bool trace(Run *run, GError **error)
{
	StCapture *capture = run->capture;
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

static bool write_recording(Run *run, GError **error)
{
	StCapture *capture = run->capture;
	g_autoptr(StFolder) folder = open_output(capture->params, error);
	if (!folder)
		return false;
	capture->workspace =
		st_workspace_new(folder, run->recorders->class->is_always_readable, error);
	if (!capture->workspace)
		return false;
	bool ok = trace(run, error);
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
