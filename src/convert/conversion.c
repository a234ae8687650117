#include "convert/conversion.h"

#include "base/overlap.h"
#include "convert/writer-thread.h"

#define QUIET_US 300000
#define HOLD_US 3000000

const StParamSpec st_conversion_params[] = {
	{"jobs", ST_PARAM_COUNT,
	 .help = "Threads to use, with the same output for any number; 1 starts none. Writing can "
		 "use one, and the command's reading one for each input. The default is the number "
		 "of processors, or less where a thread would save little."},
	{0},
};

static bool open_output(StConversion *conversion, GError **error)
{
	const StParams *params = conversion->params;
	StWriterContext *context = &conversion->context;
	const char *path = st_params_string(params, "path");
	*context = (StWriterContext){params, st_notes_new(), &conversion->run,
				     .path = path ? path : conversion->class->default_path,
				     .names = st_namer_new()};
	const GPtrArray *listings = st_params_maps(params, "symbol-map");
	for (size_t i = 0; i < listings->len; i++)
		if (!st_overlap_check(context->path, st_params_string(listings->pdata[i], "path"),
				      error))
			return false;
	if (conversion->class->writes_folder)
		context->folder =
			st_folder_open(context->path, st_params_bool(params, "overwrite"), error);
	else
		context->output = st_output_open(context->path, error);
	return context->folder || context->output;
}

static void wait_for_writer(void *data)
{
	StConversion *conversion = data;
	if (conversion->thread)
		st_writer_thread_wait(conversion->thread);
}

static bool wants_writer_thread(const StConversion *conversion, unsigned jobs_left)
{
	switch (conversion->class->load) {
	case ST_LOAD_HEAVY:
		return true;
	case ST_LOAD_MEDIUM:
		return jobs_left > 0;
	case ST_LOAD_LIGHT:
		return jobs_left > 0 && st_params_given(conversion->params, "jobs");
	}
	g_assert_not_reached();
}

/* Returns what takes the writer's events. */
static StConsumer *start_jobs(StConversion *conversion, bool reads_itself)
{
	uint64_t jobs = st_params_given(conversion->params, "jobs")
				? (uint64_t)st_params_int(conversion->params, "jobs")
				: g_get_num_processors();
	unsigned spare = MIN(jobs, 64) - 1;
	if (spare && wants_writer_thread(conversion, spare - reads_itself))
		conversion->thread =
			st_writer_thread_new(conversion->writer, conversion->context.output);
	conversion->spare_jobs = spare - (conversion->thread != NULL);
	return conversion->thread ? st_writer_thread_borrow_consumer(conversion->thread)
				  : &conversion->writer->consumer;
}

StConversion *st_conversion_new(const StWriterClass *class, StParams *params, StReadCtf *read_ctf,
				GError **error)
{
	g_autoptr(StConversion) conversion = g_new(StConversion, 1);
	*conversion = (StConversion){params, .notes = st_notes_new(), .class = class};
	if (st_params_given(params, "jobs") && !st_params_int(params, "jobs")) {
		st_fail(error, ST_ERROR_PARAMETER, "parameter `jobs` must be 1 or more");
		return NULL;
	}
	if (!open_output(conversion, error))
		return NULL;
	conversion->context.read_ctf = read_ctf;
	conversion->writer = class->open(&conversion->context, error);
	if (!conversion->writer)
		return NULL;

	StPipelineNeeds needs = {class->is_timeline};
	if (class->has_backtraces)
		needs.backtraces = st_params_strings(params, "backtrace");
	conversion->pipeline = st_pipeline_new(params, needs, conversion->notes, &conversion->run,
					       start_jobs(conversion, !read_ctf), error);
	if (!conversion->pipeline)
		return NULL;
	st_engine_guard_names(st_pipeline_borrow_engine(conversion->pipeline), wait_for_writer,
			      conversion);
	return g_steal_pointer(&conversion);
}

void st_conversion_free(StConversion *conversion)
{
	g_clear_pointer(&conversion->thread, st_writer_thread_free);
	if (conversion->writer) {
		g_clear_error(&conversion->writer->error);
		conversion->class->free(conversion->writer);
	}
	g_clear_pointer(&conversion->context.output, st_output_free);
	g_clear_pointer(&conversion->context.folder, st_folder_free);
	g_clear_pointer(&conversion->context.names, st_namer_free);
	g_clear_pointer(&conversion->context.notes, st_notes_free);
	g_clear_pointer(&conversion->pipeline, st_pipeline_free);
	st_run_clear(&conversion->run);
	st_notes_free(conversion->notes);
	st_params_free(conversion->params);
	g_free(conversion);
}

static bool check_writer(StConversion *conversion, GError **error)
{
	const StOutput *output = conversion->context.output;
	wait_for_writer(conversion);
	if (conversion->writer->error) {
		g_propagate_error(error, g_steal_pointer(&conversion->writer->error));
		return false;
	}
	conversion->is_closed = output && st_output_is_closed(output);
	return !output || st_output_check(output, error);
}

bool st_conversion_check(StConversion *conversion, GError **error)
{
	if (!conversion->has_checked_inputs &&
	    !st_overlap_check_open_files(conversion->context.path, error))
		return false;
	conversion->has_checked_inputs = true;
	bool is_well = conversion->thread && !st_writer_thread_has_trouble(conversion->thread);
	return (is_well || check_writer(conversion, error)) &&
	       st_engine_check(st_pipeline_borrow_engine(conversion->pipeline), error);
}

static void show(StConversion *conversion, bool shows_held)
{
	wait_for_writer(conversion);
	if (shows_held && conversion->class->idle)
		conversion->class->idle(conversion->writer);
	if (conversion->context.output)
		st_output_flush(conversion->context.output);
}

/* Showing what a writer holds back changes its layout, which a short pause should not do. */
void st_conversion_idle(StConversion *conversion)
{
	int64_t now_us = g_get_monotonic_time();
	uint64_t n_records =
		st_engine_count_records(st_pipeline_borrow_engine(conversion->pipeline));
	if (!conversion->quiet_since_us || n_records != conversion->n_records)
		conversion->quiet_since_us = now_us;
	conversion->n_records = n_records;
	if (!conversion->held_since_us)
		conversion->held_since_us = now_us;
	bool is_due = now_us - conversion->quiet_since_us >= QUIET_US ||
		      now_us - conversion->held_since_us >= HOLD_US;
	if (is_due)
		conversion->held_since_us = 0;
	show(conversion, is_due);
	conversion->is_closed =
		conversion->context.output && st_output_is_closed(conversion->context.output);
	st_pipeline_has_enough(conversion->pipeline, true);
}

bool st_conversion_has_enough(StConversion *conversion)
{
	return conversion->is_closed || st_pipeline_has_enough(conversion->pipeline, false);
}

void st_conversion_abandon(StConversion *conversion)
{
	show(conversion, true);
}

static bool commit(StConversion *conversion, GError **error)
{
	const StWriterContext *context = &conversion->context;
	/* By now the traced binaries are open too. */
	if (!check_writer(conversion, error) || !st_overlap_check_open_files(context->path, error))
		return false;
	return context->output ? st_output_commit(context->output, error)
			       : st_folder_commit(context->folder, error);
}

static void report(StConversion *conversion, bool is_summarized)
{
	if (conversion->context.output && st_output_is_closed(conversion->context.output))
		return;
	st_notes_print(conversion->notes);
	st_notes_print(conversion->context.notes);
	if (!is_summarized)
		st_engine_summarize(st_pipeline_borrow_engine(conversion->pipeline));
	st_notes_print(conversion->notes);
}

bool st_conversion_finish(StConversion *conversion, StEnding ending, GError **error)
{
	StEngine *engine = st_pipeline_borrow_engine(conversion->pipeline);
	if (conversion->is_closed)
		return true;
	if (ending.is_interrupted && !st_engine_check_input(engine, NULL))
		return st_fail(error, ST_ERROR_IO,
			       "interrupted before any call or sample was read");
	if (!st_engine_check_input(engine, error))
		return false;
	conversion->run.interrupted = ending.is_interrupted;

	wait_for_writer(conversion);
	st_pipeline_finish(conversion->pipeline);
	if (!check_writer(conversion, error) || !st_engine_check(engine, error))
		return false;
	g_clear_pointer(&conversion->thread, st_writer_thread_free);

	/* A broken budget fails the run, though its report is whole and is kept. */
	g_autoptr(GError) failure = NULL;
	if (conversion->class->finish(conversion->writer, &failure) ||
	    g_error_matches(failure, ST_ERROR, ST_ERROR_VERDICT)) {
		if (!commit(conversion, error))
			return false;
		report(conversion, ending.is_summarized);
	}
	if (!failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}
