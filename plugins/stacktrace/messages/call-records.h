/* The engine's events as records, which give the same events when they are read again. */
#pragma once

#include "model/event.h"
#include "model/schema.h"

typedef struct StCallRecorder StCallRecorder;
typedef void StPutCall(void *data, const StRecord *record, StExtras *extras);

StCallRecorder *st_call_recorder_new(StPutCall *put_call, void *data);
void st_call_recorder_free(StCallRecorder *recorder);

StConsumer *st_call_recorder_borrow_consumer(StCallRecorder *recorder);
/* Puts the names that changed after a track's last event, and what the recording lacks. */
void st_call_recorder_finish(StCallRecorder *recorder, const StRun *run, int64_t time_ns);
