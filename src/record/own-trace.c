#include "record/own-trace.h"

#include "hooks/ctf/stream.h"
#include "record/filter.h"

static void note_filter(StCtfTrace *trace, const StCapture *capture)
{
	g_autofree char *description = st_filter_describe(capture->params);
	if (!description)
		return;
	StCtfStream stream = {.trace = trace};
	uint64_t time = capture->counts_instructions ? 0 : st_ctf_now(trace);
	st_ctf_stream_start(&stream, -1, -1, time);
	ST_CTF_PUT(&stream, ST_CTF_FILTERED, time, {.text = description});
	st_ctf_stream_close(&stream);
}

bool st_own_trace_open(StCtfTrace *trace, StCapture *capture, const char *folder, StCtfClock clock,
		       GError **error)
{
	const char *path = st_params_string(capture->params, "path");
	g_autofree char *draft = g_build_filename(capture->workspace->draft, folder, NULL);
	if (!st_ctf_trace_open(trace, draft, &(StCtfOptions){clock}))
		return st_fail_errno(error, "cannot write in %s", path);
	capture->counts_instructions = clock == ST_CTF_CLOCK_INSTRUCTIONS;
	capture->origin_ns = (int64_t)trace->state->origin_ns;
	if (trace->uses_counter)
		capture->counter_trace = trace;

	/* A daemon goes on writing after the recording has taken its name. */
	g_autofree char *current = g_get_current_dir();
	g_autofree char *later = g_build_filename(*path == '/' ? "/" : current, path, folder, NULL);
	g_strlcpy(trace->state->later_path, later, PATH_MAX);
	note_filter(trace, capture);
	return true;
}
