#include "engine/stack.h"

#include "base/text.h"
#include "engine/summary.h"

G_GNUC_NO_INLINE static void begin_events(StThread *thread)
{
	StRun *run = thread->engine->run;
	if (!run->has_events)
		run->first_ns = thread->last_ns;
	run->has_events = true;
	if (!thread->track.id)
		st_world_assign_ids(thread);
	thread->has_events = true;
	thread->first_ns = thread->last_ns;
}

static inline void emit(StThread *thread, StEvent *event)
{
	if (G_UNLIKELY(!thread->has_events))
		begin_events(thread);
	event->track = &thread->track;
	event->cpu = thread->cpu;
	event->time_ns = thread->last_ns;
	st_event_put(thread->engine->consumer, event);
}

/* Returns false past the depth limit. */
G_GNUC_NO_INLINE static bool grow(StThread *thread, const StFunction *function)
{
	StEngine *engine = thread->engine;
	if (thread->depth < ST_MAX_DEPTH) {
		thread->capacity = MIN(MAX(1, 2 * thread->capacity), ST_MAX_DEPTH);
		thread->calls = g_renew(StOpenCall, thread->calls, thread->capacity);
		return true;
	}
	if (!engine->error)
		st_fail(&engine->error, ST_ERROR_LIMIT,
			"calls nest deeper than the limit of 1,000,000, at %s; were the exits "
			"recorded? If the program leaves calls by longjmp or exceptions, %s",
			function->name,
			engine->advice ? engine->advice->exact_jumps
				       : "the tracer must follow those");
	return false;
}

static StOpenCall *push(StThread *thread, const StEvent *event, int64_t start_ns)
{
	if (G_UNLIKELY(thread->depth == thread->capacity) && !grow(thread, event->function))
		return NULL;
	thread->engine->tally.begins[event->begin]++;
	StOpenCall *call = &thread->calls[thread->depth++];
	*call = (StOpenCall){.function = event->function,
			     .start_ns = start_ns,
			     .begin = event->begin,
			     .kind = event->call_kind};
	return call;
}

StOpenCall *st_stack_enter(StThread *thread, StEvent *event)
{
	event->kind = ST_EVENT_ENTER;
	event->depth = thread->depth;
	event->start_ns = thread->last_ns;
	StOpenCall *call = push(thread, event, thread->last_ns);
	if (call)
		emit(thread, event);
	return call;
}

void st_stack_leave(StThread *thread, StEvent *event)
{
	const StOpenCall *call = &thread->calls[--thread->depth];
	int64_t duration_ns = thread->last_ns - call->start_ns;
	if (thread->depth)
		st_stack_top(thread)->children_ns += duration_ns;
	else
		thread->outermost_ns += duration_ns;
	if (G_UNLIKELY(call->doubtful) && event->end == ST_SEEN)
		event->end = ST_INFERRED;

	thread->engine->tally.ends[event->end]++;
	event->kind = ST_EVENT_LEAVE;
	event->function = call->function;
	event->begin = call->begin;
	event->call_kind = call->kind;
	event->depth = thread->depth;
	event->start_ns = call->start_ns;
	event->self_ns = duration_ns - call->children_ns;
	emit(thread, event);
}

void st_stack_unwind(StThread *thread, uint32_t depth, StHow end)
{
	while (thread->depth > depth)
		st_stack_leave(thread, &(StEvent){.end = end});
}

StOpenCall *st_stack_enclose_since(StThread *thread, const StFunction *function, StHow begin,
				   int64_t start_ns)
{
	int64_t first_ns = thread->has_events ? thread->first_ns : thread->last_ns;
	StEvent event = {.kind = ST_EVENT_ENCLOSE,
			 .function = function,
			 .begin = begin,
			 .start_ns = CLAMP(start_ns, thread->floor_ns, first_ns)};
	StOpenCall *call = push(thread, &event, event.start_ns);
	call->children_ns = thread->outermost_ns;
	thread->outermost_ns = 0;
	emit(thread, &event);
	thread->first_ns = event.start_ns;
	return call;
}

StOpenCall *st_stack_enclose(StThread *thread, const StFunction *function)
{
	return st_stack_enclose_since(thread, function, ST_INFERRED,
				      (thread->has_events ? thread->first_ns : thread->last_ns) -
					      1);
}

void st_stack_put(StThread *thread, StEvent *event)
{
	event->depth = thread->depth;
	emit(thread, event);
}

void st_stack_gap(StThread *thread, int64_t end_ns, const char *reason, uint64_t count)
{
	st_stack_unwind(thread, 0, ST_CUT);
	int64_t start_ns = thread->last_ns;
	st_stack_advance(thread, end_ns);
	if (start_ns < -ST_TIME_LIMIT_NS)
		start_ns = thread->last_ns;

	st_summary_count_gap(thread->engine, reason, count);
	emit(thread,
	     &(StEvent){
		     .kind = ST_EVENT_GAP, .start_ns = start_ns, .name = reason, .count = count});
	thread->has_events = thread->is_rooted = false;
	thread->floor_ns = start_ns;
	thread->outermost_ns = 0;
	thread->suspicion = NULL;
}

const char *st_stack_valid_text(StEngine *engine, const char *text)
{
	if (!text)
		return "";
	if (g_utf8_validate(text, -1, NULL))
		return text;
	char *repaired = g_utf8_make_valid(text, -1);
	g_ptr_array_add(engine->repaired, repaired);
	return repaired;
}

static inline bool is_ascii(const char *text)
{
	while (text && (signed char)*text > 0)
		text++;
	return text && !*text;
}

G_GNUC_NO_INLINE static const StArg *repair_args(StEngine *engine, const StArg *given, size_t count)
{
	g_ptr_array_set_size(engine->repaired, 0);
	g_array_set_size(engine->args, count);
	StArg *args = (StArg *)engine->args->data;
	for (size_t i = 0; i < count; i++) {
		args[i] = given[i];
		args[i].name = st_stack_valid_text(engine, args[i].name);
		if (st_arg_has_text(&args[i]))
			args[i].text = st_stack_valid_text(engine, args[i].text);
	}
	return args;
}

G_GNUC_NO_INLINE void st_stack_attach_args(StEngine *engine, StEvent *event, const StArg *args,
					   size_t count)
{
	bool is_valid = true;
	for (size_t i = 0; i < count; i++)
		is_valid &= is_ascii(args[i].name) &&
			    (!st_arg_has_text(&args[i]) || is_ascii(args[i].text));
	event->args = is_valid ? args : repair_args(engine, args, count);
	event->n_args = count;
}
