#include "engine/engine.h"

#include "engine/loss.h"
#include "engine/match.h"
#include "engine/stack.h"
#include "engine/summary.h"

static void feed_free(StFeed *feed)
{
	st_loss_clear(feed);
	g_free(feed);
}

StEngine *st_engine_new(const StParams *params, StNotes *notes, StRun *run, StConsumer *consumer,
			GError **error)
{
	StSymbols *symbols = st_symbols_new(params, notes, error);
	if (!symbols)
		return NULL;

	StEngine *engine = g_new0(StEngine, 1);
	engine->consumer = consumer;
	engine->symbols = symbols;
	engine->notes = notes;
	engine->run = run;
	engine->inlines = st_params_bool(params, "inlines");
	engine->feeds = g_ptr_array_new_with_free_func((GDestroyNotify)feed_free);
	engine->now_ns = engine->foreseen_ns = -ST_TIME_LIMIT_NS;
	engine->frames = g_array_new(FALSE, FALSE, sizeof(StFrame));
	engine->args = g_array_new(FALSE, FALSE, sizeof(StArg));
	engine->repaired = g_ptr_array_new_with_free_func(g_free);
	st_summary_init(&engine->tally);
	st_slots_init(&engine->code_kinds, sizeof(StCodeKind), NULL);
	st_world_init(engine);
	return engine;
}

void st_engine_free(StEngine *engine)
{
	st_world_clear(engine);
	st_slots_clear(&engine->code_kinds);
	st_summary_clear(&engine->tally);
	g_ptr_array_unref(engine->repaired);
	g_array_unref(engine->args);
	g_array_unref(engine->frames);
	g_ptr_array_unref(engine->feeds);
	g_clear_error(&engine->error);
	st_symbols_free(engine->symbols);
	g_free(engine);
}

void st_engine_add_search(StEngine *engine, const StImageSearch *search)
{
	st_symbols_add_search(engine->symbols, search);
}

StFeed *st_engine_add_feed(StEngine *engine, const StFeedInfo *info)
{
	StFeed *feed = g_new0(StFeed, 1);
	feed->engine = engine;
	feed->recording = st_world_recording(engine, info->recording);
	feed->info = *info;
	feed->info.recording = NULL;
	st_loss_init(feed);
	g_ptr_array_add(engine->feeds, feed);
	g_ptr_array_add(feed->recording->feeds, feed);
	return feed;
}

void st_feed_set_oracle(StFeed *feed, StOracle *oracle)
{
	feed->oracle = oracle;
}

/* The first channel to deliver a kind of event for a thread keeps it. */
static bool is_duplicate(StThread *thread, StFeed *feed, const StRecord *record)
{
	StFeed *owner;
	if (record->kind == ST_RECORD_MARK) {
		if (!thread->mark_feeds)
			thread->mark_feeds = g_hash_table_new(NULL, NULL);
		void *name = (void *)st_symbols_keep(feed->engine->symbols, record->name);
		if (!(owner = g_hash_table_lookup(thread->mark_feeds, name)))
			g_hash_table_insert(thread->mark_feeds, name, owner = feed);
	} else {
		StFeed **slot = &thread->function_feeds[record->kind == ST_RECORD_EXIT];
		owner = *slot ? *slot : (*slot = feed);
	}
	bool duplicate = owner->info.channel != feed->info.channel;
	feed->engine->tally.duplicates += duplicate;
	return duplicate;
}

/* A CPU runs the same thread for many records. */
static inline StThread *find_thread(StFeed *feed, const StRecord *record, uint64_t stack_id)
{
	const StKey *key = feed->last_thread ? &feed->last_thread->key : NULL;
	if (G_UNLIKELY(!key || key->tid != record->tid || key->tid <= 0 ||
		       key->pid != record->pid || key->pid_namespace != record->pid_namespace ||
		       stack_id)) {
		feed->is_shared |= key && key->tid != record->tid;
		feed->last_thread =
			st_world_thread(feed->engine, feed->recording, record, stack_id);
	}
	return feed->last_thread;
}

/* The thread of a record that goes on its track; NULL if the record is to be ignored. */
static inline StThread *arrive(StFeed *feed, const StRecord *record, uint64_t stack_id)
{
	StThread *thread = find_thread(feed, record, stack_id);
	if (G_UNLIKELY(!thread) ||
	    (G_UNLIKELY(feed->info.has_rival_channels) && is_duplicate(thread, feed, record)))
		return NULL;

	/* A mark's own channel says nothing of the one that has the thread's calls. */
	if (record->kind != ST_RECORD_MARK || !thread->feed ||
	    thread->feed->info.channel == feed->info.channel)
		st_loss_check(thread, feed, feed->last_ns);
	else if (thread->feed->held_thread == thread)
		st_loss_release_exit(thread->feed);
	thread->cpu = CLAMP(record->cpu, ST_ID_NONE, INT32_MAX);

	StOracle *oracle = feed->oracle;
	if (G_UNLIKELY(!thread->depth) && oracle && oracle->thread_name)
		st_world_name_thread(thread, oracle->thread_name(oracle));
	return thread;
}

static void put_mark(StFeed *feed, const StRecord *record)
{
	StEngine *engine = feed->engine;
	StThread *thread = st_world_thread(engine, feed->recording, record, record->stack_id);
	if (thread)
		thread = arrive(feed, record,
				record->stack_id ? record->stack_id : thread->coroutine);
	if (!thread)
		return;

	StEvent event = {.kind = ST_EVENT_MARK};
	st_stack_attach_args(engine, &event, record);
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

static void put_jump(StFeed *feed, const StRecord *record)
{
	StThread *thread = st_world_thread(feed->engine, feed->recording, record, 0);
	if (thread)
		thread->coroutine = record->stack_id;
	if (record->frame_address && (thread = arrive(feed, record, record->stack_id)))
		st_match_jump(thread, record);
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

static void put_sample(StThread *thread, const StRecord *record)
{
	StEngine *engine = thread->engine;
	g_array_set_size(engine->frames, 0);
	g_ptr_array_set_size(engine->repaired, 0);
	for (size_t i = MIN(record->n_frames, ST_MAX_DEPTH); i-- > 0;)
		add_frames(thread, &record->frames[i]);
	if (!engine->frames->len)
		add_frames(thread, &(StLocation){0});

	bool is_whole = !record->problem || !*record->problem;
	StEvent event = {
		.kind = ST_EVENT_SAMPLE,
		.frames = (StFrame *)engine->frames->data,
		.n_frames = engine->frames->len,
		.name = st_stack_valid_text(engine, record->name),
		.problem = is_whole ? NULL : st_stack_valid_text(engine, record->problem),
		.count = MAX(record->count, 1),
		.period_ns = MIN(record->period_ns, ST_TIME_LIMIT_NS / 4),
	};
	st_summary_count_sample(engine, event.problem, event.count);
	st_stack_advance(thread, record->time_ns);
	st_stack_put(thread, &event);
}

static void put_gap(StFeed *feed, const StRecord *record)
{
	StEngine *engine = feed->engine;
	g_ptr_array_set_size(engine->repaired, 0);
	const char *reason = record->name && *record->name
				     ? st_stack_valid_text(engine, record->name)
				     : "records were lost";
	uint64_t count = record->count;
	bool has_thread =
		record->tid != ST_ID_NONE || record->pid != ST_ID_NONE || record->track_id;
	bool cut_any = false;
	for (size_t i = 0; !has_thread && i < feed->recording->threads->len; i++) {
		StThread *thread = feed->recording->threads->pdata[i];
		/* After finished calls too, or a caller learnt later would enclose them. */
		bool has_calls = thread->depth || (thread->outermost_ns && !thread->is_rooted);
		if (!has_calls || (record->cpu >= 0 && thread->cpu != record->cpu))
			continue;
		st_branch_finish(thread);
		st_stack_gap(thread, record->time_ns, reason, count);
		cut_any = true;
		count = 0;
	}

	StThread *thread =
		cut_any ? NULL : st_world_thread(engine, feed->recording, record, record->stack_id);
	if (!thread)
		return;
	st_branch_finish(thread);
	if (record->duration_ns || record->track_id)
		st_stack_advance(thread,
				 feed->last_ns - MIN(record->duration_ns, ST_TIME_LIMIT_NS));
	if (record->cpu >= 0)
		thread->cpu = MIN(record->cpu, INT32_MAX);
	st_stack_gap(thread, record->time_ns, reason, count);
}

static void end_thread(StThread *thread, int64_t time_ns)
{
	if (thread->feed && thread->feed->held_thread == thread)
		st_loss_release_exit(thread->feed);
	st_branch_finish(thread);
	if (thread->depth)
		st_stack_advance(thread, time_ns);
	st_stack_unwind(thread, 0, ST_UNWOUND);
	thread->is_rooted = thread->has_events;
	thread->feed = NULL;
	thread->coroutine = 0;
}

static void exec(StProcessState *process, int64_t time_ns)
{
	for (size_t i = 0; i < process->threads->len; i++)
		end_thread(process->threads->pdata[i], time_ns);
	st_space_empty(process->space);
}

/* One thread of a program makes all its state dumps, so another thread means another program. */
static void dump_state(StProcessState *process, const StRecord *record)
{
	if (process->dumper == record->count)
		process->redump_ns = record->time_ns;
	else if (process->dumper && process->shown.pid >= 0)
		exec(process, record->time_ns);
	process->dumper = record->count;
}

static void change_process(StProcessState *process, StEngine *engine, const StRecord *record)
{
	switch (record->kind) {
	case ST_RECORD_MAP:
		st_space_map(process->space, &record->map, record->time_ns);
		break;
	case ST_RECORD_UNMAP:
		st_space_unmap(process->space, record->map.address, record->map.size);
		break;
	case ST_RECORD_SYMBOL:
		st_space_define(process->space, &record->location, record->map.size);
		break;
	case ST_RECORD_EXEC:
		exec(process, record->time_ns);
		break;
	case ST_RECORD_STATE_DUMP:
		dump_state(process, record);
		break;
	default:
		process->shown.name = st_symbols_keep(engine->symbols, record->name);
	}
}

static void change_world(StFeed *feed, const StRecord *record)
{
	StEngine *engine = feed->engine;
	if (record->kind == ST_RECORD_FORK) {
		st_world_fork(engine, feed->recording, record);
	} else if (record->kind == ST_RECORD_THREAD_NAME || record->kind == ST_RECORD_THREAD_EXIT) {
		StThread *thread =
			st_world_thread(engine, feed->recording, record, record->stack_id);
		if (thread && record->kind == ST_RECORD_THREAD_NAME)
			st_world_name_thread(thread, record->name);
		else if (thread)
			end_thread(thread, record->time_ns);
	} else {
		StProcessState *process = st_world_process(engine, feed->recording, record);
		if (process)
			change_process(process, engine, record);
	}
}

void st_engine_put(StFeed *feed, const StRecord *record)
{
	StEngine *engine = feed->engine;
	if (G_UNLIKELY(engine->error))
		return;
	if (G_UNLIKELY(feed->held_thread))
		st_loss_release_exit(feed);
	engine->now_ns = feed->last_ns =
		CLAMP(record->time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
	feed->records++;

	StThread *thread;
	switch (record->kind) {
	case ST_RECORD_ENTRY:
		if ((thread = arrive(feed, record, record->stack_id)))
			st_match_entry(thread, record, feed->oracle);
		break;
	case ST_RECORD_EXIT:
		thread = arrive(feed, record, record->stack_id);
		if (thread &&
		    !(st_loss_is_possible(feed) && st_loss_hold_exit(thread, feed, record)))
			st_match_exit(thread, record, feed->oracle);
		break;
	case ST_RECORD_SAMPLE:
		if ((thread = arrive(feed, record, record->stack_id)))
			put_sample(thread, record);
		break;
	case ST_RECORD_MARK:
		put_mark(feed, record);
		break;
	case ST_RECORD_JUMP:
		put_jump(feed, record);
		break;
	case ST_RECORD_GAP:
		put_gap(feed, record);
		break;
	case ST_RECORD_BRANCH:
		if ((thread = arrive(feed, record, record->stack_id)))
			st_branch_put(thread, record);
		break;
	case ST_RECORD_INCOMPLETE:
		st_run_add_sentence(&engine->run->incomplete, record->name ? record->name : "");
		break;
	case ST_RECORD_FILTERED:
		st_run_add_sentence(&engine->run->filtered, record->name ? record->name : "");
		break;
	case ST_RECORD_STATE:
	case ST_RECORD_WAIT:
	case ST_RECORD_WAKE:
	case ST_RECORD_BUFFER:
	case ST_RECORD_INPUT:
		break;
	default:
		change_world(feed, record);
	}
}

bool st_engine_check(const StEngine *engine, GError **error)
{
	if (engine->error)
		g_propagate_error(error, g_error_copy(engine->error));
	return !engine->error;
}

void st_engine_finish(StEngine *engine)
{
	st_loss_finish(engine);
	if (engine->tally.lacks_start)
		st_run_add_sentence(&engine->run->incomplete, "the start is missing");
	engine->run->last_ns = engine->run->first_ns;
	for (size_t i = 0; i < engine->threads->len; i++) {
		StThread *thread = engine->threads->pdata[i];
		st_branch_finish(thread);
		engine->tally.open_at_end += thread->depth;
		st_stack_unwind(thread, 0, ST_CUT);
		engine->run->last_ns = MAX(engine->run->last_ns, thread->last_ns);
		engine->run->has_stacks |= thread->capacity || engine->tally.samples;
	}
}
