/*
 * LTTng announces a binary in one event and its build id in the next. A mapping waits here for its
 * id, so that no file is ever opened unchecked.
 *
 * It has no event for exec(). But one thread of a program makes all its state dumps, so a dump by
 * another thread means another program.
 */
#include <inttypes.h>

#include "read/lttng/meaning/parts.h"

struct StLttngBinaries {
	GHashTable *waiting; /* Of StMap, by the thread that announced it. */
	GHashTable *dumpers; /* By process. */
};

static void map_free(StMap *map)
{
	g_free((char *)map->path);
	g_free(map);
}

StLttngBinaries *st_lttng_binaries_new(void)
{
	StLttngBinaries *binaries = g_new0(StLttngBinaries, 1);
	binaries->waiting =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)map_free);
	binaries->dumpers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return binaries;
}

void st_lttng_binaries_free(StLttngBinaries *binaries)
{
	g_hash_table_unref(binaries->waiting);
	g_hash_table_unref(binaries->dumpers);
	g_free(binaries);
}

static void start_dump(StLttngBinaries *binaries, const StLttngClass *class, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	char *process = g_strdup_printf("%s %" PRIu64 " %" PRId64, class->trace->feed.recording,
					event->pid_namespace, event->pid);
	/* Without the vtid context, the address of the dumping code tells. */
	char *dumper = g_strdup_printf("%" PRId64 " %" PRIx64, event->tid, event->address);
	const char *former = g_hash_table_lookup(binaries->dumpers, process);
	if (former && !g_str_equal(former, dumper) && event->pid >= 0)
		st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_EXEC, event)});
	st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_STATE_DUMP, event)});
	g_hash_table_insert(binaries->dumpers, process, dumper);
}

/* Whether the build_id event of this event's provider is enabled. */
static bool expects_build_id(const StLttngClass *class)
{
	g_autofree char *name =
		g_strdup_printf("%.*s:build_id", (int)strcspn(class->name, ":"), class->name);
	const StLttngTraceFacts *facts = &class->trace->facts;
	return facts->has_event(facts->trace, name);
}

static void announce(StLttngBinaries *binaries, const StLttngClass *class, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	g_autofree char *key = g_strdup_printf("%p %" PRIu64 " %" PRIu64 " %" PRId64 " %" PRId64,
					       (void *)class->trace, class->channel,
					       event->pid_namespace, event->pid, event->tid);
	StRecord record = {ST_LTTNG_RECORD(ST_RECORD_MAP, event)};
	const StMap *waiting = g_hash_table_lookup(binaries->waiting, key);
	if (waiting) {
		record.map = *waiting;
		if (class->role == ST_LTTNG_BUILD_ID && event->address == waiting->address)
			record.map.build_id = event->text;
		st_record_put(collector, &record);
		g_hash_table_remove(binaries->waiting, key);
	}
	if (class->role != ST_LTTNG_BINARY)
		return;

	record.map = (StMap){event->address, event->number, ST_MAP_WHOLE, event->text};
	if (!event->flags || !expects_build_id(class)) {
		st_record_put(collector, &record);
		return;
	}
	StMap *map = g_memdup2(&record.map, sizeof(StMap));
	map->path = g_strdup(map->path);
	g_hash_table_insert(binaries->waiting, g_steal_pointer(&key), map);
}

void st_lttng_binaries_put(StLttngBinaries *binaries, const StLttngClass *class,
			   StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	if (class->role == ST_LTTNG_DUMP_START)
		start_dump(binaries, class, collector);
	else if (class->role == ST_LTTNG_UNLOAD)
		st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_UNMAP, event),
						     .map = {event->address, event->number}});
	else
		announce(binaries, class, collector);
}
