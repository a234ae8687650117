#include "engine/read-ahead.h"

typedef struct {
	StRecordKind kind;
	int64_t time_ns;
	StMap map;
	char strings[];
} Announcement;

static void drop_past(StProcessState *process, int64_t now_ns)
{
	const Announcement *oldest;
	while ((oldest = g_queue_peek_head(&process->ahead)) && oldest->time_ns < now_ns)
		g_free(g_queue_pop_head(&process->ahead));
}

void st_engine_put_ahead(StEngine *engine, const char *recording, const StRecord *record)
{
	if (record->kind != ST_RECORD_MAP && record->kind != ST_RECORD_UNMAP &&
	    record->kind != ST_RECORD_STATE_DUMP && record->kind != ST_RECORD_EXEC)
		return;
	StProcessState *process =
		st_world_process(engine, st_world_recording(engine, recording, false), record);
	if (!process)
		return;

	const char *path = record->map.path ? record->map.path : "";
	const char *build_id = record->map.build_id ? record->map.build_id : "";
	Announcement *news = g_malloc(sizeof(Announcement) + strlen(path) + strlen(build_id) + 2);
	*news = (Announcement){record->kind, record->time_ns, record->map};
	char *after_path = g_stpcpy(news->strings, path) + 1;
	g_stpcpy(after_path, build_id);
	news->map.path = news->strings;
	news->map.build_id = after_path;
	g_queue_push_tail(&process->ahead, news);
}

/* The process's announcement after `link`, or its first from `now_ns` on; NULL past `end_ns`. */
static GList *next(StThread *thread, GList *link, int64_t now_ns, int64_t end_ns,
		   StInputQueries *queries)
{
	for (;;) {
		if (!link)
			drop_past(thread->process, now_ns);
		GList *found = link ? link->next : thread->process->ahead.head;
		if (found)
			return ((Announcement *)found->data)->time_ns <= end_ns ? found : NULL;
		if (!queries || !queries->read_ahead ||
		    (queries->has_read_ahead && queries->read_ahead_ns >= end_ns))
			return NULL;
		queries->has_read_ahead = true;
		queries->read_ahead_ns = queries->read_ahead(queries);
	}
}

bool st_read_ahead_map(StThread *thread, uint64_t address, StInputQueries *queries)
{
	StProcessState *process = thread->process;
	bool dumping = false, unloaded = false;
	uint64_t nearest_unload = 0;
	for (GList *link = NULL;
	     (link = next(thread, link, thread->engine->now_ns, INT64_MAX, queries));) {
		const Announcement *news = link->data;
		const StMap *map = &news->map;
		if (news->kind == ST_RECORD_EXEC)
			return false;
		if (news->kind == ST_RECORD_STATE_DUMP) {
			dumping = true;
		} else if (news->kind == ST_RECORD_UNMAP) {
			unloaded = true;
			if (map->address <= address)
				nearest_unload = MAX(nearest_unload, map->address);
		} else if (address - map->address < map->size) {
			/* After an unload, another library may have taken the address. */
			if (dumping ? nearest_unload >= map->address : unloaded)
				return false;
			st_space_map(process->space, map, news->time_ns);
			return true;
		}
	}
	return false;
}

bool st_read_ahead_dump(StThread *thread, int64_t start_ns, int64_t end_ns, StInputQueries *queries)
{
	const StProcessState *process = thread->process;
	if (process->dump_ns > start_ns)
		return true;
	for (GList *link = NULL;
	     (link = next(thread, link, thread->engine->now_ns, end_ns, queries));) {
		const Announcement *news = link->data;
		if (news->kind == ST_RECORD_STATE_DUMP || news->kind == ST_RECORD_EXEC)
			return news->kind == ST_RECORD_STATE_DUMP;
	}
	return false;
}
