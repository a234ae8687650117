#include "engine/instants.h"

#include "engine/match.h"
#include "engine/summary.h"
#include "engine/waits.h"

void st_instant_put_mark(StThread *thread, const StRecord *record)
{
	StEngine *engine = thread->engine;
	StEvent event = {.kind = ST_EVENT_MARK};
	st_stack_attach_args(engine, &event, record->args, record->n_args);
	event.name = st_stack_valid_text(engine, record->name);
	if (record->location.at_line) {
		event.file = st_symbols_keep(engine->symbols, record->location.at_file);
		event.line = record->location.at_line;
	} else if (record->location.address && thread->depth) {
		st_match_place(thread, record->location.address, &event);
	}
	st_stack_advance(thread, record->time_ns);
	st_stack_put(thread, &event);
}

static void add_frames(StThread *thread, const StLocation *location)
{
	StEngine *engine = thread->engine;
	if (st_location_is_named(location) || !location->address) {
		StFrame frame = {st_symbols_intern(engine->symbols, location),
				 st_symbols_keep(engine->symbols, location->at_file),
				 location->at_line, location->inlined};
		if (engine->inlines || !frame.inlined)
			g_array_append_val(engine->frames, frame);
		return;
	}

	const StSite *site = st_space_resolve(thread->process->space, location->address);
	if (!site->named)
		st_symbols_explain(engine->symbols, site);
	size_t count;
	const StFrame *frames = st_symbols_frames(engine->symbols, site, &count);
	g_array_append_vals(engine->frames, frames, engine->inlines ? count : 1);
}

StEvent st_instant_name_frames(StThread *thread, const StRecord *record)
{
	StEngine *engine = thread->engine;
	g_array_set_size(engine->frames, 0);
	g_ptr_array_set_size(engine->repaired, 0);
	for (size_t i = MIN(record->n_frames, ST_MAX_DEPTH); i-- > 0;)
		add_frames(thread, &record->frames[i]);
	if (!engine->frames->len)
		add_frames(thread, &(StLocation){0});

	bool is_whole = !record->problem || !*record->problem;
	return (StEvent){
		.kind = ST_EVENT_SAMPLE,
		.frames = (StFrame *)engine->frames->data,
		.n_frames = engine->frames->len,
		.problem = is_whole ? NULL : st_stack_valid_text(engine, record->problem),
	};
}

void st_instant_put_sample(StThread *thread, const StRecord *record)
{
	StEngine *engine = thread->engine;
	StEvent event = st_instant_name_frames(thread, record);
	event.name = st_stack_valid_text(engine, record->name);
	event.count = MAX(record->count, 1);
	event.period_ns = MIN(record->period_ns, ST_TIME_LIMIT_NS / 4);
	if (thread->waits)
		st_waits_see_sample(thread, &event);
	st_summary_count_sample(engine, event.problem, event.count);
	st_stack_advance(thread, record->time_ns);
	st_stack_put(thread, &event);
}
