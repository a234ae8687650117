#include "engine/world.h"

#include "engine/waits.h"

/* Above every Linux pid. */
#define FIRST_SPARE_ID 5000000

/*
 * Threads come in the order of their ids, so neighbouring ids hash to neighbouring memory. GLib
 * takes a hash modulo a prime such as 8191, so no factor may be one of those.
 */
static guint key_hash(const void *pointer)
{
	const StKey *key = pointer;
	uint64_t sum = (uint64_t)key->pid * 8192 + (uint64_t)key->tid +
		       (uint64_t)key->cpu * 1000003 + key->stack_id / 16 + key->pid_namespace;
	return sum ^ sum >> 32;
}

static gboolean key_equal(const void *left, const void *right)
{
	return st_world_is_same_key(left, right);
}

static void recording_free(StRecording *recording)
{
	st_space_free(recording->space);
	g_ptr_array_unref(recording->feeds);
	g_ptr_array_unref(recording->threads);
	g_hash_table_unref(recording->by_tid);
	g_free(recording);
}

static void process_clear(StProcessState *process)
{
	if (process->shown.pid >= 0)
		st_space_free(process->space);
	g_queue_clear(&process->threads);
	g_queue_clear_full(&process->ahead, g_free);
}

static void thread_clear(StThread *thread)
{
	g_clear_pointer(&thread->unwound, g_hash_table_unref);
	g_clear_pointer(&thread->mark_feeds, g_hash_table_unref);
	g_clear_pointer(&thread->waits, st_waits_free);
	g_free(thread->calls);
	g_free(thread->branches);
}

void st_world_init(StEngine *engine)
{
	engine->recording_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	engine->recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free);
	engine->process_keys = g_hash_table_new(key_hash, key_equal);
	engine->thread_keys = g_hash_table_new(key_hash, key_equal);
	engine->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_clear);
	engine->threads = g_ptr_array_new_with_free_func((GDestroyNotify)thread_clear);
	engine->process_ids = g_hash_table_new(g_int_hash, g_int_equal);
	engine->track_ids = g_hash_table_new(g_int_hash, g_int_equal);
	engine->spare_id = FIRST_SPARE_ID;
}

void st_world_clear(StEngine *engine)
{
	g_hash_table_unref(engine->process_keys);
	g_hash_table_unref(engine->thread_keys);
	g_hash_table_unref(engine->process_ids);
	g_hash_table_unref(engine->track_ids);
	g_ptr_array_unref(engine->threads);
	g_ptr_array_unref(engine->processes);
	st_arena_clear(&engine->memory);
	g_ptr_array_unref(engine->recordings);
	g_hash_table_unref(engine->recording_names);
}

static StRecording *add_recording(StEngine *engine)
{
	StRecording *recording = g_new0(StRecording, 1);
	recording->space = st_space_new(engine->symbols, NULL);
	recording->feeds = g_ptr_array_new();
	recording->threads = g_ptr_array_new();
	recording->by_tid = g_hash_table_new(g_int64_hash, g_int64_equal);
	recording->has_only_companions = true;
	g_ptr_array_add(engine->recordings, recording);
	return recording;
}

StRecording *st_world_recording(StEngine *engine, const char *name, bool is_companion)
{
	StRecording *recording = g_hash_table_lookup(engine->recording_names, name);
	if (!recording) {
		StRecording *first = engine->recordings->len ? engine->recordings->pdata[0] : NULL;
		bool joins = first && (is_companion || first->has_only_companions);
		recording = joins ? first : add_recording(engine);
		g_hash_table_insert(engine->recording_names, g_strdup(name), recording);
	}
	recording->has_only_companions &= is_companion;
	return recording;
}

static bool has_room(StEngine *engine, const GPtrArray *all)
{
	if (all->len >= ST_MAX_TRACKS && !engine->error)
		st_fail(&engine->error, ST_ERROR_LIMIT,
			"the trace has more threads or processes than the limit of 1,000,000 "
			"tracks");
	return all->len < ST_MAX_TRACKS;
}

StProcessState *st_world_process(StEngine *engine, StRecording *recording, const StRecord *record)
{
	StKey key = {recording, record->pid_namespace, .pid = MAX(record->pid, ST_ID_NONE)};
	StProcessState *process = g_hash_table_lookup(engine->process_keys, &key);
	if (process || !has_room(engine, engine->processes))
		return process;

	process = st_arena_copy(&engine->memory, &(StProcessState){0}, sizeof(*process));
	process->shown = (StProcess){.index = engine->processes->len,
				     .pid = key.pid,
				     .name = "",
				     .last_ns = -ST_TIME_LIMIT_NS};
	process->key = key;
	process->space =
		key.pid >= 0 ? st_space_new(engine->symbols, recording->space) : recording->space;
	process->dump_ns = INT64_MIN;
	g_ptr_array_add(engine->processes, process);
	g_hash_table_insert(engine->process_keys, &process->key, process);
	return process;
}

/* Both tables are sets of pointers into the threads, which take less memory than maps. */
static StThread *find_by_key(const StEngine *engine, const StKey *key)
{
	char *found = g_hash_table_lookup(engine->thread_keys, key);
	return found ? (StThread *)(found - offsetof(StThread, key)) : NULL;
}

static StThread *find_by_tid(const StRecording *recording, int64_t tid)
{
	char *found = g_hash_table_lookup(recording->by_tid, &tid);
	return found ? (StThread *)(found - offsetof(StThread, key.tid)) : NULL;
}

/* A companion met the thread first, and knew less of its ids. Its track stays as it was shown. */
static StThread *adopt_thread(StThread *thread, const StKey *key, StProcessState *process)
{
	StEngine *engine = thread->engine;
	g_hash_table_remove(engine->thread_keys, &thread->key);
	thread->key = *key;
	g_hash_table_add(engine->thread_keys, &thread->key);
	thread->is_from_companion = false;
	thread->process = process;
	g_queue_push_tail(&process->threads, thread);
	if (!thread->track.id)
		thread->track.process = &process->shown;
	return thread;
}

static StThread *add_thread(StEngine *engine, const StKey *key, const StRecord *record)
{
	StProcessState *process = st_world_process(engine, key->recording, record);
	if (!process || !has_room(engine, engine->threads))
		return NULL;
	StThread *met = find_by_tid(key->recording, key->tid);
	if (met && met->is_from_companion && (met->key.pid < 0 || met->key.pid == key->pid))
		return adopt_thread(met, key, process);

	StThread *thread = st_arena_copy(&engine->memory, &(StThread){0}, sizeof(*thread));
	thread->track = (StTrack){
		.index = engine->threads->len,
		.process = &process->shown,
		.tid = key->stack_id ? record->tid : key->tid,
		.cpu = key->cpu,
		.stack_id = key->stack_id,
		.name = "",
	};
	thread->key = *key;
	thread->former_id = record->track_id;
	thread->engine = engine;
	thread->process = process;
	thread->cpu = key->cpu;
	thread->last_ns = thread->floor_ns = -ST_TIME_LIMIT_NS - ST_MAX_DEPTH;
	g_ptr_array_add(engine->threads, thread);
	g_queue_push_tail(&process->threads, thread);
	g_ptr_array_add(key->recording->threads, thread);
	g_hash_table_add(engine->thread_keys, &thread->key);
	if (key->tid > 0)
		g_hash_table_add(key->recording->by_tid, &thread->key.tid);
	return thread;
}

StThread *st_world_thread(StEngine *engine, StRecording *recording, const StRecord *record,
			  uint64_t stack_id)
{
	StKey key = {recording, record->pid_namespace, record->pid, record->tid, ST_ID_NONE,
		     stack_id};
	if (G_UNLIKELY(key.tid <= 0 || key.pid < 0 || stack_id)) {
		key.pid = MAX(key.pid, ST_ID_NONE);
		if (stack_id || key.tid < ST_ID_NONE || (key.tid < 0 && key.pid >= 0))
			key.tid = ST_ID_ANY;
		else if (key.tid <= 0)
			key.cpu = CLAMP(record->cpu, ST_ID_NONE, INT32_MAX);
	}

	StThread **cached = st_world_cache_slot(engine, &key);
	if (G_LIKELY(*cached && st_world_is_same_key(&(*cached)->key, &key)))
		return *cached;
	*cached = find_by_key(engine, &key);
	if (!*cached)
		*cached = add_thread(engine, &key, record);
	return *cached;
}

StThread *st_world_thread_by_tid(StEngine *engine, StRecording *recording, const StRecord *record)
{
	StThread *thread = find_by_tid(recording, record->tid);
	if (thread && (record->pid < 0 || record->pid == thread->key.pid))
		return thread;
	guint n_threads = engine->threads->len;
	thread = st_world_thread(engine, recording, record, 0);
	if (engine->threads->len > n_threads)
		thread->is_from_companion = true;
	return thread;
}

static void assign_id(StEngine *engine, GHashTable *taken, int32_t *id, int64_t wanted)
{
	*id = wanted > 0 && wanted <= INT32_MAX ? wanted : engine->spare_id++;
	while (g_hash_table_contains(taken, id))
		*id = engine->spare_id++;
	g_hash_table_add(taken, id);
}

void st_world_assign_ids(StThread *thread)
{
	StEngine *engine = thread->engine;
	StProcess *process = (StProcess *)thread->track.process;
	StTrack *track = &thread->track;
	/* Our own events give a process's former id as its namespace, where it is not the pid. */
	int64_t wanted = process->pid >= 0 ? process->pid : track->tid;
	if (thread->former_id && thread->key.pid_namespace)
		wanted = (int64_t)thread->key.pid_namespace;
	if (!process->id)
		assign_id(engine, engine->process_ids, &process->id, wanted);

	wanted = track->tid == process->pid || track->tid < 0 ? process->id : track->tid;
	if (thread->former_id || track->stack_id)
		wanted = (int64_t)thread->former_id;
	assign_id(engine, engine->track_ids, &track->id, wanted);
}

/* Only a track or a process that has its id has been in an event. */
static void rename_shown(StEngine *engine, const char **shown, int32_t id, const char *name)
{
	name = st_symbols_keep(engine->symbols, name);
	if (g_str_equal(name, *shown))
		return;
	if (id && engine->before_rename)
		engine->before_rename(engine->rename_data);
	*shown = name;
}

void st_world_name_process(StEngine *engine, StProcess *process, const char *name)
{
	rename_shown(engine, &process->name, process->id, name);
}

void st_world_name_thread(StThread *thread, const char *name)
{
	StTrack *track = &thread->track;
	if (!name || !*name || g_str_equal(name, track->name))
		return;
	rename_shown(thread->engine, &track->name, track->id, name);
	StProcess *process = &thread->process->shown;
	if (process->pid >= 0 && track->tid == process->pid && !track->stack_id)
		st_world_name_process(thread->engine, process, name);
}

void st_world_fork(StEngine *engine, StRecording *recording, const StRecord *record)
{
	StRecord forker = {ST_RECORD(record->kind, 0, record->parent_pid, record->parent_tid, 0),
			   .pid_namespace = record->pid_namespace};
	StThread *parent = st_world_thread(engine, recording, &forker, 0);
	StThread *child = st_world_thread(engine, recording, record, 0);
	if (!parent || !child)
		return;
	if (child->process != parent->process && record->pid >= 0) {
		st_space_copy(child->process->space, parent->process->space);
		st_world_name_process(engine, &child->process->shown, parent->process->shown.name);
	}
	st_world_name_thread(child, parent->track.name);
}

const StFunction *st_world_function(StThread *thread, const StLocation *location)
{
	StSymbols *symbols = thread->engine->symbols;
	if (st_location_is_named(location) || !location->address)
		return st_symbols_intern(symbols, location);
	const StSite *site = st_space_resolve(thread->process->space, location->address);
	if (G_UNLIKELY(!site->named))
		st_symbols_explain(symbols, site);
	return site->function;
}
