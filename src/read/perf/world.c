#include "read/perf/world.h"

#include "base/text.h"
#include "read/perf/host.h"

#define MISC_MMAP_BUILD_ID (1 << 14)
/* Samples that a BPF filter dropped on purpose. */
#define MISC_LOST_SAMPLES_BPF (1 << 15)

void st_perf_world_init(StPerfWorld *world, const StPerfHeader *header, StMachine *machine)
{
	*world = (StPerfWorld){header, machine, g_hash_table_new(NULL, NULL),
			       g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void st_perf_world_clear(StPerfWorld *world)
{
	g_hash_table_unref(world->pids);
	g_hash_table_unref(world->running);
	g_free(world->vdso_build_id);
}

static void put(StPerfWorld *world, StRecordKind kind, StRecord *record)
{
	record->kind = kind;
	st_record_put(&world->machine->collector, record);
}

static void learn_thread(StPerfWorld *world, int64_t pid, int64_t tid)
{
	if (pid >= 0 && tid >= 0)
		g_hash_table_insert(world->pids, GSIZE_TO_POINTER(tid), GSIZE_TO_POINTER(pid));
}

static void take_thread(StPerfWorld *world, StBytes *body, StRecord *record)
{
	record->pid = st_perf_take_id(body);
	record->tid = st_perf_take_id(body);
	learn_thread(world, record->pid, record->tid);
}

/* The path ends in a symbol's name, and the offset is that symbol's address. */
static void map_kernel(StPerfWorld *world, StRecord *record)
{
	StMap *map = &record->map;
	const char *symbol = map->path + strlen(ST_KERNEL_PATH);
	if (!map->build_id)
		map->build_id = g_hash_table_lookup(world->header->build_ids, ST_KERNEL_PATH);
	if (!map->offset || map->offset - map->address >= map->size)
		return;
	world->kernel_runs_here = st_host_has_kernel(world->header, map->build_id) &&
				  st_host_has_symbol(symbol, map->offset);

	/* Older versions of perf give the kernel all addresses from 0. */
	map->size -= map->offset - map->address;
	map->address = map->offset;
	map->offset = ST_MAP_CODE;
	map->path = ST_KERNEL_PATH;
	if (world->kernel_runs_here)
		st_names_trust_kallsyms(world->machine->names, map->address, map->size);
	put(world, ST_RECORD_MAP, record);
}

/* A module's file is not linked, so only kallsyms names its addresses. */
static void map_module(StPerfWorld *world, StRecord *record)
{
	const char *base = st_text_basename(record->map.path);
	base += *base == '[';
	g_autofree char *name = g_strdelimit(g_strndup(base, strcspn(base, ".]")), "-", '_');
	g_autofree char *path = g_strdup_printf("[%s]", name);
	record->map = (StMap){record->map.address, record->map.size, 0, path};
	if (world->kernel_runs_here && st_host_has_module(name, record->map.address))
		st_names_trust_kallsyms(world->machine->names, record->map.address,
					record->map.size);
	put(world, ST_RECORD_MAP, record);
}

static void map_user(StPerfWorld *world, StRecord *record)
{
	const StPerfHeader *header = world->header;
	StMap *map = &record->map;
	if (!map->build_id)
		map->build_id = g_hash_table_lookup(header->build_ids, map->path);
	/* A 32-bit process has another vDSO. */
	if (g_str_equal(map->path, ST_VDSO_PATH) && !map->build_id && map->address > UINT32_MAX) {
		if (!world->vdso_build_id &&
		    st_host_has_kernel(header,
				       g_hash_table_lookup(header->build_ids, ST_KERNEL_PATH)))
			world->vdso_build_id = st_host_vdso_build_id();
		map->build_id = world->vdso_build_id;
	}
	if (g_str_equal(map->path, ST_VDSO_PATH))
		map->offset = 0;
	if (record->pid >= 0)
		put(world, ST_RECORD_MAP, record);
}

static void put_mapping(StPerfWorld *world, const StPerfRecord *from, StRecord *record)
{
	enum { FILE_ID_BYTES = 24, MAX_BUILD_ID_BYTES = 20 };
	StBytes body = from->body;
	take_thread(world, &body, record);
	StMap *map = &record->map;
	map->address = st_bytes_u64(&body);
	map->size = st_bytes_u64(&body);
	map->offset = st_bytes_u64(&body);
	g_autofree char *build_id = NULL;
	if (from->type == PERF_RECORD_MMAP2) {
		const uint8_t *id = st_bytes_take(&body, FILE_ID_BYTES);
		if (id && *id && from->misc & MISC_MMAP_BUILD_ID)
			map->build_id = build_id =
				st_text_hex(id + 4, MIN(*id, MAX_BUILD_ID_BYTES));
		st_bytes_u64(&body);
	}
	map->path = st_bytes_string(&body);
	if (body.overrun || !map->size || from->misc & PERF_RECORD_MISC_MMAP_DATA)
		return;

	unsigned mode = from->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (mode == PERF_RECORD_MISC_KERNEL) {
		record->pid = record->tid = ST_ID_NONE;
		(g_str_has_prefix(map->path, ST_KERNEL_PATH) ? map_kernel : map_module)(world,
											record);
	} else if (mode < PERF_RECORD_MISC_GUEST_KERNEL) {
		map_user(world, record);
	}
}

static void put_name(StPerfWorld *world, const StPerfRecord *from, StRecord *record)
{
	StBytes body = from->body;
	take_thread(world, &body, record);
	const char *name = st_bytes_string(&body);
	if (body.overrun || record->pid < 0)
		return;
	if (from->misc & PERF_RECORD_MISC_COMM_EXEC)
		put(world, ST_RECORD_EXEC, record);
	record->name = name;
	put(world, ST_RECORD_THREAD_NAME, record);
}

static void put_task(StPerfWorld *world, const StPerfRecord *from, StRecord *record)
{
	StBytes body = from->body;
	record->pid = st_perf_take_id(&body);
	int64_t parent_pid = st_perf_take_id(&body);
	record->tid = st_perf_take_id(&body);
	int64_t parent_tid = st_perf_take_id(&body);
	learn_thread(world, record->pid, record->tid);
	if (body.overrun || record->pid < 0)
		return;

	/* perf makes up a fork for a process that was running already, and lists its mappings. */
	if (from->type == PERF_RECORD_EXIT) {
		put(world, ST_RECORD_THREAD_EXIT, record);
	} else if (parent_pid >= 0 && !(from->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		record->parent_pid = parent_pid;
		record->parent_tid = parent_tid;
		put(world, ST_RECORD_FORK, record);
	}
}

static void put_loss(StPerfWorld *world, const StPerfRecord *from, const StPerfOrigin *origin,
		     StRecord *record)
{
	StBytes body = from->body;
	bool is_overflow = from->type == PERF_RECORD_LOST;
	st_bytes_take(&body, is_overflow ? 8 : 0);
	record->count = st_bytes_u64(&body);
	record->name = "samples were lost";
	if (is_overflow) {
		world->lost += record->count;
		record->name = "perf's buffer was full (raise its -m)";
	} else if (from->misc & MISC_LOST_SAMPLES_BPF) {
		return;
	} else if (!origin->time_ns) {
		/* At its end, perf adds totals, which include what it has reported already. */
		uint64_t reported = MIN(record->count, world->lost);
		world->lost -= reported;
		record->count -= reported;
		record->pid = record->tid = record->cpu = ST_ID_NONE;
	}
	if (record->count)
		put(world, ST_RECORD_GAP, record);
}

/* BPF programs and trampolines. */
static void put_kernel_symbol(StPerfWorld *world, StBytes body, StRecord *record)
{
	record->pid = record->tid = ST_ID_NONE;
	record->location.address = st_bytes_u64(&body);
	record->map.size = st_bytes_u32(&body);
	uint32_t flags = st_bytes_u32(&body) >> 16;
	record->location.name = st_bytes_string(&body);
	record->location.binary = ST_KERNEL_PATH;
	if (!body.overrun && !(flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		put(world, ST_RECORD_SYMBOL, record);
}

static void switch_thread(StPerfWorld *world, const StPerfRecord *from, StRecord *record)
{
	bool is_start = from->type == PERF_RECORD_ITRACE_START;
	bool is_out = !is_start && from->misc & PERF_RECORD_MISC_SWITCH_OUT;
	if (record->cpu < 0 || (is_out && from->type == PERF_RECORD_SWITCH))
		return;
	StBytes body = from->body;
	if (is_start || is_out)
		take_thread(world, &body, record);
	else
		learn_thread(world, record->pid, record->tid);

	StAuxThread *thread = g_hash_table_lookup(world->running, GSIZE_TO_POINTER(record->cpu));
	if (!thread)
		g_hash_table_insert(world->running, GSIZE_TO_POINTER(record->cpu),
				    thread = g_new(StAuxThread, 1));
	*thread = (StAuxThread){record->pid, record->tid};
}

void st_perf_world_put(StPerfWorld *world, const StPerfRecord *record, const StPerfOrigin *origin,
		       int64_t time_ns)
{
	/* The origin of a record that perf made up is all zeros. */
	StRecord change = {ST_RECORD(0, time_ns, origin->pid, origin->tid,
				     origin->time_ns || origin->tid ? origin->cpu : ST_ID_NONE)};
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		put_mapping(world, record, &change);
		break;
	case PERF_RECORD_COMM:
		put_name(world, record, &change);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		put_task(world, record, &change);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		put_loss(world, record, origin, &change);
		break;
	case PERF_RECORD_KSYMBOL:
		put_kernel_symbol(world, record->body, &change);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_ITRACE_START:
		switch_thread(world, record, &change);
		break;
	default:
		break;
	}
}
