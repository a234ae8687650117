/*
 * One output in the making: a pipeline, a writer and its file. A sink component holds one, and so
 * does the command. The holder gives records to the pipeline's engine, checks now and then, and
 * ends with either st_conversion_finish() or st_conversion_abandon().
 */
#pragma once

#include "convert/pipeline.h"
#include "write/writer.h"

/* `jobs`, which every sink has. */
extern const StParamSpec st_conversion_params[];

typedef struct {
	StParams *params;
	StRun run;
	StNotes *notes;
	StPipeline *pipeline;
	unsigned spare_jobs; /* How many threads are left for reading. */

	/* Private. */
	const StWriterClass *class;
	StWriterContext context;
	StWriter *writer;
	struct StWriterThread *thread;
	int64_t quiet_since_us, held_since_us; /* Of a live input; 0 for not. */
	uint64_t n_records;		       /* At the last pause. */
	bool has_checked_inputs, is_closed;
} StConversion;

/*
 * Takes `params`, which has the tables of st_formats_sink_tables(). `read_ctf` is NULL outside a
 * graph, where the holder runs the readers itself and can give them threads.
 */
StConversion *st_conversion_new(const StWriterClass *class, StParams *params, StReadCtf *read_ctf,
				GError **error);
void st_conversion_free(StConversion *conversion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StConversion, st_conversion_free)

/* After some records, with the inputs open. Fails if the engine, the writer or the output has. */
bool st_conversion_check(StConversion *conversion, GError **error);
/* A live input has nothing new, so what was read is shown. */
void st_conversion_idle(StConversion *conversion);
/* Whether to stop reading: the input has passed `end`, or nobody reads the output any more. */
bool st_conversion_has_enough(StConversion *conversion);

typedef struct {
	bool is_interrupted;
	bool is_summarized; /* A filter before this one tells the user what is missing or guessed.
			     */
} StEnding;

/* Completes the output, and prints the notes. */
bool st_conversion_finish(StConversion *conversion, StEnding ending, GError **error);
/* After a failure. A file keeps its old content; a terminal or pipe gets what was read. */
void st_conversion_abandon(StConversion *conversion);
