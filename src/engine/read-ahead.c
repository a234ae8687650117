#include "engine/read-ahead.h"

typedef struct {
	StRecordKind kind;
	int64_t time_ns;
	uint64_t dumper;
	StMap map;
	char strings[];
} Foreseen;

static void drop_past(StProcessState *process, int64_t now_ns)
{
	const Foreseen *oldest;
	while ((oldest = g_queue_peek_head(&process->foreseen)) && oldest->time_ns < now_ns)
		g_free(g_queue_pop_head(&process->foreseen));
}

void st_engine_foresee(StEngine *engine, const char *recording, const StRecord *record)
{
	if (record->kind != ST_RECORD_MAP && record->kind != ST_RECORD_UNMAP &&
	    record->kind != ST_RECORD_STATE_DUMP)
		return;
	StProcessState *process =
		st_world_process(engine, st_world_recording(engine, recording), record);
	if (!process)
		return;

	const char *path = record->map.path ? record->map.path : "";
	const char *build_id = record->map.build_id ? record->map.build_id : "";
	Foreseen *foreseen = g_malloc(sizeof(Foreseen) + strlen(path) + strlen(build_id) + 2);
	*foreseen = (Foreseen){record->kind, record->time_ns, record->count, record->map};
	char *after_path = g_stpcpy(foreseen->strings, path) + 1;
	g_stpcpy(after_path, build_id);
	foreseen->map.path = foreseen->strings;
	foreseen->map.build_id = after_path;
	g_queue_push_tail(&process->foreseen, foreseen);
}

/* The process's announcement after `link`, or its first from `now_ns` on; NULL past `end_ns`. */
static GList *next(StThread *thread, GList *link, int64_t now_ns, int64_t end_ns, StOracle *oracle)
{
	StEngine *engine = thread->engine;
	for (;;) {
		if (!link)
			drop_past(thread->process, now_ns);
		GList *found = link ? link->next : thread->process->foreseen.head;
		if (found)
			return ((Foreseen *)found->data)->time_ns <= end_ns ? found : NULL;
		if (!oracle || !oracle->read_ahead || engine->foreseen_ns >= end_ns)
			return NULL;
		engine->foreseen_ns = oracle->read_ahead(oracle);
	}
}

bool st_read_ahead_map(StThread *thread, uint64_t address, StOracle *oracle)
{
	StProcessState *process = thread->process;
	uint64_t dumper = process->dumper;
	bool dumping = false, unloaded = false;
	uint64_t nearest_unload = 0;
	for (GList *link = NULL;
	     (link = next(thread, link, thread->engine->now_ns, INT64_MAX, oracle));) {
		const Foreseen *foreseen = link->data;
		const StMap *map = &foreseen->map;
		if (foreseen->kind == ST_RECORD_STATE_DUMP) {
			if (dumper && foreseen->dumper != dumper && process->shown.pid >= 0)
				return false; /* After exec(), it is another program. */
			dumper = foreseen->dumper;
			dumping = true;
		} else if (foreseen->kind == ST_RECORD_UNMAP) {
			unloaded = true;
			if (map->address <= address)
				nearest_unload = MAX(nearest_unload, map->address);
		} else if (address - map->address < map->size) {
			/* After an unload, another library may have taken the address. */
			if (dumping ? nearest_unload >= map->address : unloaded)
				return false;
			st_space_map(process->space, map, foreseen->time_ns);
			return true;
		}
	}
	return false;
}

bool st_read_ahead_redump(StThread *thread, int64_t start_ns, int64_t end_ns, StOracle *oracle)
{
	const StProcessState *process = thread->process;
	if (process->redump_ns > start_ns)
		return true;
	for (GList *link = NULL;
	     (link = next(thread, link, thread->engine->now_ns, end_ns, oracle));) {
		const Foreseen *foreseen = link->data;
		if (foreseen->kind == ST_RECORD_STATE_DUMP)
			return !process->dumper || foreseen->dumper == process->dumper;
	}
	return false;
}
