/* A writer turns events into one output format. It knows nothing of Babeltrace. */
#pragma once

#include "base/folder.h"
#include "base/notes.h"
#include "base/output.h"
#include "base/params.h"
#include "model/event.h"
#include "write/names.h"

struct StPipeline;
/* Reads CTF traces into `pipeline` with Babeltrace's own source, and finishes the pipeline. */
typedef bool StReadCtf(const char *const *paths, struct StPipeline *pipeline, StNotes *notes,
		       GError **error);

/* All of it outlives the writer. The caller checks and commits `output` or `folder`. */
typedef struct StWriterContext {
	const StParams *params;
	StNotes *notes;
	const StRun *run;
	StOutput *output; /* Unless the class `writes_folder`. */
	StFolder *folder;
	const char *path;    /* Of either; NULL or "-" is standard output. */
	StReadCtf *read_ctf; /* For a baseline. Only a sink component has one. */
	StNamer *names;	     /* See st_writer_names(). */
} StWriterContext;

/* The first member of each writer's own structure. */
typedef struct {
	StConsumer consumer;
	GError *error; /* Set it to stop the run; the caller frees it. Some events may follow. */
} StWriter;

/* What a writer does to a terminal. It decides whether the command can show its progress there. */
typedef enum {
	ST_TERMINAL_AS_IT_READS,
	ST_TERMINAL_AT_THE_END,
	ST_TERMINAL_TAKEN_OVER, /* At the end too, until the user quits. */
} StTerminalUse;

/* How much a writer does with a call. Copying events to a thread for it has a cost too. */
typedef enum {
	ST_LOAD_HEAVY,	/* More than a reader does, so it is the first to get a thread. */
	ST_LOAD_MEDIUM, /* Reading gets the first thread, and it gets the next. */
	ST_LOAD_LIGHT,	/* It gets one only if the user gives `jobs`, and reading has no use for it.
			 */
} StWriterLoad;

typedef struct {
	const char *name;
	const char *description; /* One line. */
	const char *help;	 /* One paragraph. */
	/* Its own table, or NULL. `path`, `overwrite`, symbols and selection are handled for it. */
	const StParamSpec *params;
	const char *default_path; /* NULL is standard output. */
	bool writes_folder;
	StTerminalUse terminal;
	/* It is given no samples: consecutive ones are merged into calls marked ST_SAMPLED. */
	bool is_timeline;
	StWriterLoad load;
	bool has_backtraces; /* At what its parameter `backtrace` matches. */

	StWriter *(*open)(const StWriterContext *context, GError **error);
	/* A live input has nothing new: put out what is held back. May be NULL. */
	void (*idle)(StWriter *writer);
	/* Every call has been left. Selection may have let no event through. */
	bool (*finish)(StWriter *writer, GError **error);
	void (*free)(StWriter *writer);
} StWriterClass;
