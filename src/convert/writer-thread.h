/*
 * Runs a writer on a thread of its own, while the engine goes on. The writer gets the same events
 * in the same order, a little later. The engine's thread may touch the writer and its output only
 * after st_writer_thread_wait(), until the next event.
 */
#pragma once

#include "write/writer.h"

typedef struct StWriterThread StWriterThread;

/* `output` may be NULL. The result is NULL if no thread can be started. */
StWriterThread *st_writer_thread_new(StWriter *writer, const StOutput *output);
void st_writer_thread_free(StWriterThread *thread);

StConsumer *st_writer_thread_borrow_consumer(StWriterThread *thread);
/* Returns once the writer has had every event. */
void st_writer_thread_wait(StWriterThread *thread);
/* Whether the writer or its output has failed, or the output is closed. It does not wait. */
bool st_writer_thread_has_trouble(StWriterThread *thread);
