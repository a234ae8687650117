#include "messages/call-records.h"

#include "base/slots.h"

typedef struct {
	const StTrack *track;
	const char *name;
} Announced;

struct StCallRecorder {
	StConsumer consumer;
	StPutCall *put;
	void *data;
	StSlots tracks;
	StSlots process_names;
	GArray *frames;
};

static StRecord on_track(StRecordKind kind, const StTrack *track, int64_t time_ns, int32_t cpu)
{
	const StProcess *process = track->process;
	return (StRecord){ST_RECORD(kind, time_ns, process->pid, track->tid, cpu),
			  .pid_namespace = process->id != process->pid ? process->id : 0,
			  .stack_id = track->stack_id, .track_id = track->id};
}

static void announce_name(StCallRecorder *recorder, StRecordKind kind, const StTrack *track,
			  int64_t time_ns, const char *name)
{
	StRecord record = on_track(kind, track, time_ns, track->cpu);
	record.name = name;
	recorder->put(recorder->data, &record, &(StExtras){0});
}

static void announce(StCallRecorder *recorder, const StTrack *track, int64_t time_ns)
{
	Announced *announced = st_slots_get(&recorder->tracks, track->index);
	const char **process_name = st_slots_get(&recorder->process_names, track->process->index);
	announced->track = track;
	if (*track->name && announced->name != track->name) {
		announce_name(recorder, ST_RECORD_THREAD_NAME, track, time_ns, track->name);
		announced->name = track->name;
		*process_name = track->tid == track->process->pid ? NULL : *process_name;
	}
	if (*track->process->name && *process_name != track->process->name) {
		*process_name = track->process->name;
		announce_name(recorder, ST_RECORD_PROCESS_NAME, track, time_ns, *process_name);
	}
}

static StLocation locate(const StFunction *function, const char *file, uint32_t line)
{
	StLocation location = {.at_file = line ? file : NULL, .at_line = line};
	if (function) {
		location.address = function->address;
		location.name = function->name;
		location.binary = function->binary;
		location.file = function->file;
		location.line = function->line;
		location.category = function->category;
		location.url = function->url;
	}
	return location;
}

static void set_frames(StCallRecorder *recorder, StRecord *record, const StEvent *sample)
{
	g_array_set_size(recorder->frames, sample->n_frames);
	StLocation *locations = (StLocation *)recorder->frames->data;
	for (size_t i = 0; i < sample->n_frames; i++) {
		const StFrame *frame = &sample->frames[sample->n_frames - 1 - i];
		locations[i] = locate(frame->function, frame->file, frame->line);
		locations[i].inlined = frame->inlined;
	}
	record->problem = sample->problem;
	record->period_ns = sample->period_ns;
	record->frames = locations;
	record->n_frames = sample->n_frames;
}

/* Who ended a wait comes first, as it does from a scheduler. */
static void put_wake(StCallRecorder *recorder, const StEvent *event)
{
	StRecord wake = on_track(ST_RECORD_WAKE, event->track, event->time_ns, event->cpu);
	wake.name = event->name;
	wake.object = event->n_args ? event->args->bits : 0;
	wake.duration_ns = event->time_ns - event->wake_ns;
	wake.waker_pid = event->peer ? event->peer->process->pid : ST_ID_NONE;
	wake.waker_tid = event->peer ? event->peer->tid : ST_ID_NONE;
	if (event->peer)
		announce(recorder, event->peer, event->time_ns);
	if (event->peer || event->name || wake.duration_ns)
		recorder->put(recorder->data, &wake, &(StExtras){0});
}

/* The stack in which a thread waits; or without `event`'s frames, that it has left that place. */
static void put_place(StCallRecorder *recorder, const StEvent *event, bool has_frames)
{
	StRecord sample = on_track(ST_RECORD_SAMPLE, event->track, event->time_ns, event->cpu);
	sample.name = ST_WAIT_SAMPLE;
	if (has_frames)
		set_frames(recorder, &sample, event);
	recorder->put(recorder->data, &sample, &(StExtras){0});
}

static void describe(StCallRecorder *recorder, StRecord *record, const StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		record->kind = ST_RECORD_ENTRY;
		record->how = event->begin;
		record->call_kind = event->call_kind;
		record->encloses = event->kind == ST_EVENT_ENCLOSE;
		break;
	case ST_EVENT_LEAVE:
		record->kind = ST_RECORD_EXIT;
		record->how = event->end;
		record->call_kind = event->call_kind;
		break;
	case ST_EVENT_SAMPLE:
		record->kind = ST_RECORD_SAMPLE;
		set_frames(recorder, record, event);
		break;
	case ST_EVENT_MARK:
		record->kind = ST_RECORD_MARK;
		break;
	case ST_EVENT_GAP:
		record->kind = ST_RECORD_GAP;
		break;
	case ST_EVENT_STATE:
		record->kind = ST_RECORD_STATE;
		record->state = event->state;
		if (event->past_state == ST_STATE_BLOCKED)
			put_wake(recorder, event);
		if (event->n_frames)
			put_place(recorder, event, true);
		break;
	}
}

static void put(StConsumer *consumer, const StEvent *event)
{
	StCallRecorder *recorder = (StCallRecorder *)consumer;
	announce(recorder, event->track, event->time_ns);
	StRecord record = on_track(ST_RECORD_MARK, event->track, event->time_ns, event->cpu);
	record.location = locate(event->function, event->file, event->line);
	record.name = event->name;
	record.args = event->args;
	record.n_args = event->n_args;
	record.count = event->count;
	record.duration_ns = event->time_ns - event->start_ns;
	describe(recorder, &record, event);
	recorder->put(recorder->data, &record,
		      &(StExtras){0, event->depth, event->self_ns, event->begin});
	if (event->kind == ST_EVENT_STATE && event->n_frames)
		put_place(recorder, event, false);
}

StCallRecorder *st_call_recorder_new(StPutCall *put_call, void *data)
{
	StCallRecorder *recorder = g_new(StCallRecorder, 1);
	*recorder = (StCallRecorder){{put}, put_call, data};
	st_slots_init(&recorder->tracks, sizeof(Announced), NULL);
	st_slots_init(&recorder->process_names, sizeof(char *), NULL);
	recorder->frames = g_array_new(FALSE, FALSE, sizeof(StLocation));
	return recorder;
}

void st_call_recorder_free(StCallRecorder *recorder)
{
	st_slots_clear(&recorder->tracks);
	st_slots_clear(&recorder->process_names);
	g_array_unref(recorder->frames);
	g_free(recorder);
}

StConsumer *st_call_recorder_borrow_consumer(StCallRecorder *recorder)
{
	return &recorder->consumer;
}

/* The gaps are among the events, and need no sentence. */
static void put_sentences(StCallRecorder *recorder, StRecordKind kind, char **sentences,
			  int64_t time_ns)
{
	for (; sentences && *sentences; sentences++)
		if (!g_str_has_prefix(*sentences, ST_GAPS_SENTENCE))
			recorder->put(recorder->data,
				      &(StRecord){kind, time_ns, .name = *sentences},
				      &(StExtras){0});
}

void st_call_recorder_finish(StCallRecorder *recorder, const StRun *run, int64_t time_ns)
{
	put_sentences(recorder, ST_RECORD_INCOMPLETE, run->incomplete, time_ns);
	put_sentences(recorder, ST_RECORD_FILTERED, run->filtered, time_ns);
	for (size_t i = 0; i < st_slots_count(&recorder->tracks); i++) {
		const Announced *announced = st_slots_peek(&recorder->tracks, i);
		if (announced)
			announce(recorder, announced->track, time_ns);
	}
}
