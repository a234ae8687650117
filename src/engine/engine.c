/* Finds each record's thread or process, and hands the record to the module for its kind. */
#include "engine/engine.h"

#include "engine/incomplete.h"
#include "engine/instants.h"
#include "engine/loss.h"
#include "engine/match.h"
#include "engine/plain-calls.h"
#include "engine/shadow.h"
#include "engine/summary.h"
#include "engine/waits.h"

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
	engine->now_ns = -ST_TIME_LIMIT_NS;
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

void st_engine_guard_names(StEngine *engine, void (*wait)(void *data), void *data)
{
	engine->before_rename = wait;
	engine->rename_data = data;
}

static void settle_time_unit(StEngine *engine, StTimeUnit unit)
{
	const StFeed *first = engine->feeds->pdata[0];
	if (unit != first->info.time_unit)
		st_notes_add(engine->notes,
			     "the inputs count time in different units (%s and %s), which are "
			     "mixed here as if they were one; convert them separately",
			     st_time_unit_names[MIN(first->info.time_unit, unit)],
			     st_time_unit_names[MAX(first->info.time_unit, unit)]);
	if (unit != ST_TIME_NS && !engine->run->has_events)
		engine->run->time_unit = unit;
}

StFeed *st_engine_add_feed(StEngine *engine, const StFeedInfo *info, StInputQueries *queries)
{
	StFeed *feed = g_new0(StFeed, 1);
	feed->engine = engine;
	feed->recording = st_world_recording(engine, info->recording, info->is_companion);
	feed->info = *info;
	feed->info.recording = NULL;
	feed->queries = queries;
	st_loss_init(feed);
	g_ptr_array_add(engine->feeds, feed);
	g_ptr_array_add(feed->recording->feeds, feed);
	settle_time_unit(engine, info->time_unit);
	engine->tally.has_input |= info->holds_calls;
	if (!engine->advice)
		engine->advice = info->advice;
	return feed;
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
		if (!*slot)
			*slot = feed;
		owner = *slot;
	}
	bool duplicate =
		owner->info.owner == feed->info.owner && owner->info.channel != feed->info.channel;
	feed->engine->tally.duplicates += duplicate;
	return duplicate;
}

static StThread *find_thread(StFeed *feed, const StRecord *record, uint64_t stack_id)
{
	if (feed->info.is_companion && !stack_id)
		return st_world_thread_by_tid(feed->engine, feed->recording, record);
	return st_world_thread(feed->engine, feed->recording, record, stack_id);
}

/* The track of the stack that the record's thread is on, which may be a coroutine's. */
static StThread *find_running_stack(StFeed *feed, const StRecord *record)
{
	StThread *thread = find_thread(feed, record, record->stack_id);
	if (!thread || record->stack_id || !thread->coroutine)
		return thread;
	StRecord ids = {ST_RECORD(record->kind, 0, thread->key.pid, record->tid, record->cpu),
			.pid_namespace = thread->key.pid_namespace};
	return st_world_thread(feed->engine, feed->recording, &ids, thread->coroutine);
}

/*
 * Prepares the thread for a record that goes on its track: what was lost or held comes first.
 * Returns false if the record is to be ignored.
 */
static bool arrive(StFeed *feed, StThread *thread, const StRecord *record)
{
	if (!thread)
		return false;
	st_feed_see_thread(feed, thread);
	if (feed->info.has_rival_channels && !feed->info.is_companion &&
	    is_duplicate(thread, feed, record))
		return false;

	/* Another channel's losses say nothing of the one that has the thread's calls. */
	bool is_beside = record->kind == ST_RECORD_MARK && thread->feed &&
			 thread->feed->info.channel != feed->info.channel;
	if (thread->is_away) {
		st_loss_release_thread(thread);
		st_waits_see(thread, record);
	}
	if (is_beside || feed->info.is_companion) {
		st_loss_release_thread(thread);
	} else {
		if (thread->is_in_kernel)
			st_match_leave_kernel(thread);
		st_loss_check(thread, feed, feed->last_ns);
	}
	thread->cpu = CLAMP(record->cpu, ST_ID_NONE, INT32_MAX);
	/* Marks are all that some tracers have; beside function hooks they are no input. */
	feed->engine->tally.has_input |= record->kind != ST_RECORD_MARK || !feed->info.advice;
	return true;
}

static void put_call(StFeed *feed, const StRecord *record)
{
	StThread *thread = feed->info.is_companion ? find_running_stack(feed, record)
						   : find_thread(feed, record, record->stack_id);
	if (!arrive(feed, thread, record))
		return;
	if (feed->info.is_companion)
		st_match_companion(thread, record);
	else if (record->kind == ST_RECORD_ENTRY)
		st_match_entry(thread, record, feed);
	else if (!st_loss_is_possible(feed) || !st_loss_hold_exit(thread, feed, record))
		st_match_exit(thread, record, feed);
}

static void put_jump(StFeed *feed, const StRecord *record)
{
	StThread *thread = find_thread(feed, record, 0);
	if (thread)
		thread->coroutine = record->stack_id;
	if (!record->frame_address && !record->count)
		return;
	thread = find_thread(feed, record, record->stack_id);
	if (arrive(feed, thread, record))
		(record->count ? st_shadow_jump : st_match_jump)(thread, record);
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

	StThread *thread = cut_any ? NULL : find_thread(feed, record, record->stack_id);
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

static void put_wait(StFeed *feed, const StRecord *record)
{
	feed->engine->tally.has_input |= record->kind == ST_RECORD_STATE;
	if (record->kind == ST_RECORD_STATE && record->tid == ST_ID_NONE) {
		const GPtrArray *threads = feed->recording->threads;
		for (size_t i = 0; i < threads->len; i++)
			st_waits_forget(threads->pdata[i], feed->last_ns);
		return;
	}
	StThread *thread = find_thread(feed, record, record->stack_id);
	if (!thread)
		return;
	st_loss_release_thread(thread);
	st_waits_put(thread, feed, record);
}

static void end_thread(StThread *thread, int64_t time_ns)
{
	st_loss_release_thread(thread);
	st_branch_finish(thread);
	if (thread->depth)
		st_stack_advance(thread, time_ns);
	st_stack_unwind(thread, 0, ST_UNWOUND);
	thread->is_rooted = thread->has_events;
	if (thread->feed)
		thread->feed->ended_thread_ns = MAX(thread->feed->ended_thread_ns, thread->fed_ns);
	thread->feed = NULL;
	thread->coroutine = 0;
}

static void exec(StProcessState *process, int64_t time_ns)
{
	for (const GList *link = process->threads.head; link; link = link->next)
		end_thread(link->data, time_ns);
	st_space_empty(process->space);
}

static void put_thread_news(StFeed *feed, const StRecord *record)
{
	StThread *thread = find_thread(feed, record, record->stack_id);
	if (thread && record->kind == ST_RECORD_THREAD_NAME) {
		st_world_name_thread(thread, record->name);
	} else if (thread) {
		st_loss_release_thread(thread);
		/* Its last calls, or their exits, may have been lost. */
		if (feed->info.is_ring_buffer && !feed->info.is_companion) {
			st_feed_see_thread(feed, thread);
			st_loss_check(thread, feed, feed->last_ns);
		}
		st_waits_forget(thread, feed->last_ns);
		end_thread(thread, record->time_ns);
	}
}

static void put_process_news(StFeed *feed, const StRecord *record)
{
	StProcessState *process = st_world_process(feed->engine, feed->recording, record);
	if (!process)
		return;
	if (record->kind == ST_RECORD_MAP)
		st_space_map(process->space, &record->map, record->time_ns);
	else if (record->kind == ST_RECORD_UNMAP)
		st_space_unmap(process->space, record->map.address, record->map.size);
	else if (record->kind == ST_RECORD_SYMBOL)
		st_space_define(process->space, &record->location, record->map.size);
	else if (record->kind == ST_RECORD_EXEC)
		exec(process, record->time_ns);
	else if (record->kind == ST_RECORD_STATE_DUMP)
		process->dump_ns = record->time_ns;
	else
		st_world_name_process(feed->engine, &process->shown, record->name);
}

static void put_sentence(StEngine *engine, const StRecord *record)
{
	bool is_filter = record->kind == ST_RECORD_FILTERED;
	engine->tally.has_input |= is_filter;
	if (record->name && *record->name)
		st_run_add_sentence(is_filter ? &engine->run->filtered : &engine->run->incomplete,
				    record->name);
}

void st_engine_put(StFeed *feed, const StRecord *record)
{
	if (feed->engine->error)
		return;
	/* A packet's end decides on the exit that is held, so that must not be released first. */
	if (record->kind != ST_RECORD_BUFFER) {
		st_loss_release_exit(feed);
		st_feed_count_record(feed, st_time_clamp(record->time_ns));
	}

	StThread *thread;
	switch (record->kind) {
	case ST_RECORD_ENTRY:
	case ST_RECORD_EXIT:
		put_call(feed, record);
		break;
	case ST_RECORD_BRANCH:
		if (arrive(feed, thread = find_running_stack(feed, record), record))
			st_branch_put(thread, record);
		break;
	case ST_RECORD_SAMPLE:
		if (!g_strcmp0(record->name, ST_WAIT_SAMPLE))
			put_wait(feed, record);
		else if (arrive(feed, thread = find_thread(feed, record, record->stack_id), record))
			st_instant_put_sample(thread, record);
		break;
	case ST_RECORD_MARK:
		if (arrive(feed, thread = find_running_stack(feed, record), record))
			st_instant_put_mark(thread, record);
		break;
	case ST_RECORD_JUMP:
		put_jump(feed, record);
		break;
	case ST_RECORD_OPEN_CALLS:
		/* Its time is that of the thread's last event, so it tells nothing of its state. */
		if ((thread = find_thread(feed, record, record->stack_id)))
			st_shadow_restate(thread, record);
		break;
	case ST_RECORD_GAP:
		put_gap(feed, record);
		break;
	case ST_RECORD_STATE:
	case ST_RECORD_WAIT:
	case ST_RECORD_WAKE:
		put_wait(feed, record);
		break;
	case ST_RECORD_FORK:
		st_world_fork(feed->engine, feed->recording, record);
		break;
	case ST_RECORD_THREAD_NAME:
	case ST_RECORD_THREAD_EXIT:
		put_thread_news(feed, record);
		break;
	case ST_RECORD_MAP:
	case ST_RECORD_UNMAP:
	case ST_RECORD_SYMBOL:
	case ST_RECORD_EXEC:
	case ST_RECORD_STATE_DUMP:
	case ST_RECORD_PROCESS_NAME:
		put_process_news(feed, record);
		break;
	case ST_RECORD_INCOMPLETE:
	case ST_RECORD_FILTERED:
		put_sentence(feed->engine, record);
		break;
	case ST_RECORD_BUFFER:
		st_loss_put(feed, record);
		break;
	case ST_RECORD_INPUT:
		break;
	}
}

void st_engine_put_batch(StFeed *const *feeds, const StCompactRecord *records, size_t count)
{
	StRecord scratch = {0};
	const StCompactRecord *end = records + count;
	for (const StCompactRecord *record = records; record < end; record++) {
		if (feeds[record->feed]->engine->error)
			return;
		if (!record->is_whole && record->kind != ST_RECORD_BRANCH)
			record = st_plain_calls_put(feeds, record, end);
		if (record == end)
			return;
		st_engine_put(feeds[record->feed], st_batch_expand(record, &scratch));
	}
}

int64_t st_engine_now_ns(const StEngine *engine)
{
	return engine->now_ns;
}

uint64_t st_engine_count_records(const StEngine *engine)
{
	uint64_t count = 0;
	for (size_t i = 0; i < engine->feeds->len; i++)
		count += ((const StFeed *)engine->feeds->pdata[i])->records;
	return count;
}

bool st_engine_check(const StEngine *engine, GError **error)
{
	if (engine->error)
		g_propagate_error(error, g_error_copy(engine->error));
	return !engine->error;
}

bool st_engine_check_input(const StEngine *engine, GError **error)
{
	if (engine->tally.has_input)
		return true;
	if (engine->advice)
		return st_fail(error, ST_ERROR_FORMAT, "the trace has no function events: %s",
			       engine->advice->no_calls);
	return st_fail(error, ST_ERROR_FORMAT,
		       "the input has no function events, branches or samples");
}

static void finish_thread(StThread *thread, bool was_stopped)
{
	StEngine *engine = thread->engine;
	st_branch_finish(thread);
	/* A thread that is off its CPU stays so until the trace ends. */
	bool goes_on = thread->is_away || (was_stopped && thread->depth);
	st_waits_forget(thread, goes_on ? engine->now_ns : thread->last_ns);
	if (goes_on)
		st_stack_advance(thread, engine->now_ns);
	engine->tally.open_at_end += was_stopped ? 0 : thread->depth;
	st_stack_unwind(thread, 0, ST_CUT);
	engine->run->last_ns = MAX(engine->run->last_ns, thread->last_ns);
	engine->run->has_stacks |= thread->capacity || engine->tally.samples;
}

void st_engine_finish(StEngine *engine, bool was_stopped)
{
	bool has_ended = !was_stopped && !engine->run->interrupted;
	st_loss_finish(engine);
	st_incomplete_finish(engine, has_ended);
	for (size_t i = 0; i < engine->threads->len; i++) {
		const StThread *thread = engine->threads->pdata[i];
		StProcess *process = (StProcess *)thread->track.process;
		process->last_ns = MAX(process->last_ns, thread->last_ns);
	}
	engine->run->last_ns = engine->run->first_ns;
	engine->run->has_branches = st_slots_count(&engine->code_kinds);
	for (size_t i = 0; i < engine->threads->len; i++)
		finish_thread(engine->threads->pdata[i], was_stopped);
	st_summary_add_gaps(engine);
}
