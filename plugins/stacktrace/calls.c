#include "calls.h"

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

static void put(StConsumer *consumer, const StEvent *event)
{
	static const StRecordKind kinds[] = {
		[ST_EVENT_ENTER] = ST_RECORD_ENTRY,   [ST_EVENT_LEAVE] = ST_RECORD_EXIT,
		[ST_EVENT_ENCLOSE] = ST_RECORD_ENTRY, [ST_EVENT_SAMPLE] = ST_RECORD_SAMPLE,
		[ST_EVENT_MARK] = ST_RECORD_MARK,     [ST_EVENT_GAP] = ST_RECORD_GAP,
	};
	StCallRecorder *recorder = (StCallRecorder *)consumer;
	announce(recorder, event->track, event->time_ns);

	StRecord record = on_track(kinds[event->kind], event->track, event->time_ns, event->cpu);
	record.location = locate(event->function, event->file, event->line);
	if (event->function) {
		record.how = event->kind == ST_EVENT_LEAVE ? event->end : event->begin;
		record.encloses = event->kind == ST_EVENT_ENCLOSE;
		record.call_kind = event->call_kind;
	}
	record.args = event->args;
	record.n_args = event->n_args;
	record.name = event->name;
	record.count = event->count;
	if (event->kind == ST_EVENT_SAMPLE)
		set_frames(recorder, &record, event);
	else if (event->kind != ST_EVENT_MARK)
		record.duration_ns = event->time_ns - event->start_ns;
	recorder->put(recorder->data, &record,
		      &(StExtras){0, event->depth, event->self_ns, event->begin});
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

void st_call_recorder_finish(StCallRecorder *recorder, int64_t time_ns)
{
	for (size_t i = 0; i < st_slots_count(&recorder->tracks); i++) {
		const Announced *announced = st_slots_peek(&recorder->tracks, i);
		if (announced)
			announce(recorder, announced->track, time_ns);
	}
}
