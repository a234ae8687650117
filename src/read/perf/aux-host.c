#include "read/perf/aux-host.h"

#include "symbols/ranges.h"

#define ST_AUX(name) extern const StAuxClass st_##name##_aux;
#include "read/perf/aux.def"
#undef ST_AUX

static const StAuxClass *const classes[] = {
#define ST_AUX(name) &st_##name##_aux,
#include "read/perf/aux.def"
#undef ST_AUX
	NULL,
};

#define MAX_STREAMS 65536

typedef struct {
	StAuxBuffer shown;
	uint64_t file_offset;
} Buffer;

typedef struct {
	StAuxStream shown;
	StAuxHost *host;
	GArray *buffers;
	GArray *fragments; /* Or NULL; the host owns it. */
	size_t n_begun;
	uint64_t read_bytes; /* Of the buffer begun last. */
	bool has_ended;
} Stream;

struct StAuxHost {
	StAuxSetup setup;
	const StAuxClass *class;
	StAuxDecoder *decoder;
	StInput *input;
	StPerfHeader *header;
	StPerfWorld *world;
	uint8_t *info;
	GPtrArray *streams;
	GHashTable *streams_by_idx;
	GHashTable *fragments_by_cpu, *fragments_by_tid;
	GArray *hardware_ids;
};

const StAuxEvent *st_aux_event(StAuxHost *host, uint64_t pmu_type)
{
	for (size_t i = 0; i < host->header->events->len; i++) {
		StPerfEvent *event = host->header->events->pdata[i];
		const struct perf_event_attr *attr = &event->attr;
		if (attr->type != pmu_type)
			continue;
		event->shown = (StAuxEvent){
			.type = attr->type,
			.config = attr->config,
			.config1 = attr->config1,
			.config2 = attr->config2,
			.excludes_user = attr->exclude_user,
			.excludes_kernel = attr->exclude_kernel,
			.has_time = attr->sample_type & PERF_SAMPLE_TIME,
			.name = st_symbols_keep(host->world->machine->symbols, event->name),
		};
		return &event->shown;
	}
	return NULL;
}

StSpace *st_aux_space(StAuxHost *host, int64_t pid)
{
	return st_machine_space(host->world->machine, pid);
}

int64_t st_aux_pid_of(StAuxHost *host, int64_t tid)
{
	void *pid;
	return g_hash_table_lookup_extended(host->world->pids, GSIZE_TO_POINTER(tid), NULL, &pid)
		       ? (int64_t)GPOINTER_TO_SIZE(pid)
		       : ST_ID_NONE;
}

StAuxThread st_aux_thread_on(StAuxHost *host, int64_t cpu)
{
	const StAuxThread *thread =
		g_hash_table_lookup(host->world->running, GSIZE_TO_POINTER(cpu));
	return thread ? *thread : (StAuxThread){ST_ID_NONE, ST_ID_NONE};
}

const StAuxBuffer *st_aux_next_buffer(StAuxStream *stream)
{
	Stream *own = (Stream *)stream;
	own->read_bytes = 0;
	own->n_begun = MIN(own->n_begun, own->buffers->len) + 1;
	if (own->n_begun > own->buffers->len)
		return NULL;

	StAuxBuffer *buffer = &g_array_index(own->buffers, Buffer, own->n_begun - 1).shown;
	if (own->fragments && buffer->size) {
		const StAuxFragment *all = (StAuxFragment *)own->fragments->data;
		size_t first = st_ranges_count_up_to(own->fragments, buffer->offset);
		size_t after = st_ranges_count_up_to(
			own->fragments, st_ranges_end(buffer->offset, buffer->size - 1));
		while (first && (all[first - 1].offset == buffer->offset ||
				 buffer->offset - all[first - 1].offset < all[first - 1].size))
			first--;
		buffer->fragments = all + first;
		buffer->n_fragments = after - first;
	}
	return buffer;
}

size_t st_aux_read(StAuxStream *stream, void *bytes, size_t size)
{
	Stream *own = (Stream *)stream;
	if (!own->n_begun || own->n_begun > own->buffers->len)
		return 0;
	const Buffer *buffer = &g_array_index(own->buffers, Buffer, own->n_begun - 1);
	size_t count = st_input_read_at(own->host->input, buffer->file_offset + own->read_bytes,
					bytes, MIN(size, buffer->shown.size - own->read_bytes));
	own->read_bytes += count;
	return count;
}

static void index_buffer(StAuxHost *host, StBytes body)
{
	Buffer buffer = {.file_offset = st_input_offset(host->input)};
	uint64_t size = st_bytes_u64(&body);
	buffer.shown.size = MIN(size, st_input_size(host->input) - buffer.file_offset);
	buffer.shown.offset = st_bytes_u64(&body);
	buffer.shown.reference = st_bytes_u64(&body);
	uint32_t idx = st_bytes_u32(&body);
	int64_t tid = st_perf_take_id(&body), cpu = st_perf_take_id(&body);
	Stream *stream = g_hash_table_lookup(host->streams_by_idx, GUINT_TO_POINTER(idx));
	if (body.overrun || (!stream && host->streams->len == MAX_STREAMS))
		return;
	if (!stream) {
		stream = g_new(Stream, 1);
		*stream = (Stream){{idx, cpu, tid, INT64_MIN},
				   host,
				   g_array_new(FALSE, FALSE, sizeof(Buffer))};
		g_ptr_array_add(host->streams, stream);
		g_hash_table_insert(host->streams_by_idx, GUINT_TO_POINTER(idx), stream);
	}
	g_array_append_val(stream->buffers, buffer);
}

static void index_fragment(StAuxHost *host, const StPerfRecord *record)
{
	StPerfOrigin origin = st_perf_header_origin(host->header, record);
	StBytes body = record->body;
	StAuxFragment fragment = {.time_ns = origin.time_ns, .thread = {origin.pid, origin.tid}};
	fragment.offset = st_bytes_u64(&body);
	fragment.size = st_bytes_u64(&body);
	fragment.flags = st_bytes_u64(&body);
	/* In a ring buffer that is overwritten, the kernel gives the offset of the end. */
	if (fragment.flags & PERF_AUX_FLAG_OVERWRITE) {
		fragment.size = MIN(fragment.size, fragment.offset);
		fragment.offset -= fragment.size;
	}

	/* Only a buffer shows whether streams are per CPU or per thread; until then, keep both. */
	GHashTable *tables[] = {host->fragments_by_cpu, host->fragments_by_tid};
	int64_t keys[] = {origin.cpu, origin.tid};
	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
		const Stream *any = host->streams->len ? host->streams->pdata[0] : NULL;
		if (keys[i] < 0 || (any && (any->shown.cpu < 0) != i))
			continue;
		GArray *fragments = g_hash_table_lookup(tables[i], GSIZE_TO_POINTER(keys[i]));
		if (!fragments)
			g_hash_table_insert(tables[i], GSIZE_TO_POINTER(keys[i]),
					    fragments =
						    g_array_new(FALSE, FALSE, sizeof(fragment)));
		g_array_append_val(fragments, fragment);
	}
}

static bool index_all(StAuxHost *host, GError **error)
{
	if (!st_input_spool(host->input, error))
		return false;
	uint64_t start = st_input_offset(host->input);
	g_autoptr(StPerfRecords) records = st_perf_records_new(host->input, host->header->data_end);
	for (StPerfRecord record; st_perf_records_next(records, &record, NULL);) {
		if (record.type == ST_PERF_AUXTRACE) {
			index_buffer(host, record.body);
		} else if (record.type == PERF_RECORD_AUX) {
			index_fragment(host, &record);
		} else if (record.type == ST_PERF_AUX_OUTPUT_HW_ID) {
			StAuxHardwareId id = {st_perf_header_origin(host->header, &record).cpu,
					      st_bytes_u64(&record.body)};
			g_array_append_val(host->hardware_ids, id);
		} else if (record.type != ST_PERF_ATTR) {
			st_perf_header_update(host->header, &record);
		}
	}
	st_input_seek(host->input, start);

	for (size_t i = 0; i < host->streams->len; i++) {
		Stream *stream = host->streams->pdata[i];
		bool is_per_cpu = stream->shown.cpu >= 0;
		stream->fragments = g_hash_table_lookup(
			is_per_cpu ? host->fragments_by_cpu : host->fragments_by_tid,
			GSIZE_TO_POINTER(is_per_cpu ? stream->shown.cpu : stream->shown.tid));
		if (!stream->fragments)
			continue;
		g_array_sort(stream->fragments, st_ranges_compare);
		for (size_t k = 0; k < stream->fragments->len; k++)
			stream->shown.format |=
				g_array_index(stream->fragments, StAuxFragment, k).flags &
				PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK;
	}
	return st_input_check(host->input, error);
}

static void stream_free(Stream *stream)
{
	if (stream->shown.state)
		stream->host->class->free_state(stream->shown.state);
	g_array_unref(stream->buffers);
	g_free(stream);
}

static StAuxHost *host_new(const StAuxClass *class, StInput *input, StPerfHeader *header,
			   StPerfWorld *world)
{
	StAuxHost *host = g_new(StAuxHost, 1);
	*host = (StAuxHost){
		.class = class,
		.input = input,
		.header = header,
		.world = world,
		.streams = g_ptr_array_new_with_free_func((GDestroyNotify)stream_free),
		.streams_by_idx = g_hash_table_new(NULL, NULL),
		.fragments_by_cpu =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.fragments_by_tid =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
		.hardware_ids = g_array_new(FALSE, FALSE, sizeof(StAuxHardwareId)),
	};
	return host;
}

StAuxHost *st_aux_host_new(const StPerfRecord *info, StInput *input, StPerfHeader *header,
			   StPerfWorld *world, const StParams *params, StNotes *notes,
			   GError **error)
{
	StBytes body = info->body;
	uint32_t type = st_bytes_u64(&body);
	const StAuxClass *const *class = classes;
	while (*class && (*class)->type != type)
		class ++;
	if (!*class) {
		st_record_incomplete(
			&world->machine->collector, world->machine->latest_ns,
			"%s: its hardware trace (AUX type %u) is of no kind that is decoded "
			"here; give the output of `perf script --itrace=b` to "
			"source.stacktrace.perf-script",
			st_input_name(input), type);
		return NULL;
	}

	g_autoptr(StAuxHost) host = host_new(*class, input, header, world);
	host->info = g_memdup2(body.at, body.left);
	if (!index_all(host, error))
		return NULL;
	host->setup = (StAuxSetup){
		.host = host,
		.name = st_input_name(input),
		.params = params,
		.notes = notes,
		.info = st_bytes(host->info, body.left),
		.cpuid = st_symbols_keep(world->machine->symbols, header->cpuid),
		.arch = st_symbols_keep(world->machine->symbols, header->arch),
		.clock = header->clock,
		.hardware_ids = (StAuxHardwareId *)host->hardware_ids->data,
		.n_hardware_ids = host->hardware_ids->len,
	};
	host->decoder = host->class->open(&host->setup, error);
	return host->decoder ? g_steal_pointer(&host) : NULL;
}

void st_aux_host_free(StAuxHost *host)
{
	g_ptr_array_unref(host->streams);
	if (host->decoder)
		host->class->free(host->decoder);
	g_hash_table_unref(host->streams_by_idx);
	g_hash_table_unref(host->fragments_by_cpu);
	g_hash_table_unref(host->fragments_by_tid);
	g_array_unref(host->hardware_ids);
	g_free(host->info);
	g_free(host);
}

StTimeUnit st_aux_host_time_unit(const StAuxHost *host)
{
	return host->decoder->time_unit;
}

void st_aux_host_put_lacks(StAuxHost *host)
{
	StMachine *machine = host->world->machine;
	if (host->decoder->is_snapshot)
		st_record_incomplete(&machine->collector, machine->latest_ns,
				     "%s holds only snapshots of a ring buffer", host->setup.name);
	else if (host->class->put_lacks)
		host->class->put_lacks(host->decoder, &machine->collector, machine->latest_ns);
}

static bool is_of_thread(const Stream *stream, int64_t tid)
{
	return !stream->has_ended && tid >= 0 && stream->shown.cpu < 0 && stream->shown.tid == tid;
}

bool st_aux_host_is_tracing(const StAuxHost *host, int64_t tid)
{
	for (size_t i = 0; i < host->streams->len; i++)
		if (is_of_thread(host->streams->pdata[i], tid))
			return true;
	return false;
}

StReadStatus st_aux_host_catch_up(StAuxHost *host, int64_t time_ns, int64_t exiting_tid,
				  GError **error)
{
	Stream *first = NULL;
	int64_t until_ns = time_ns;
	for (size_t i = 0; i < host->streams->len; i++) {
		Stream *stream = host->streams->pdata[i];
		int64_t own_ns = stream->shown.time_ns;
		bool is_due = own_ns < time_ns || time_ns == INT64_MAX ||
			      (own_ns == ST_AUX_TIMELESS && is_of_thread(stream, exiting_tid));
		if (stream->has_ended || !is_due)
			continue;
		if (first)
			until_ns = MIN(until_ns, MAX(own_ns, first->shown.time_ns));
		if (!first || own_ns < first->shown.time_ns)
			first = stream;
	}
	if (!first)
		return ST_READ_END;

	StReadStatus status =
		host->class->step(host->decoder, &first->shown, MAX(until_ns, first->shown.time_ns),
				  &host->world->machine->collector, error);
	first->has_ended = status == ST_READ_END;
	return status == ST_READ_ERROR ? ST_READ_ERROR : ST_READ_MORE;
}
