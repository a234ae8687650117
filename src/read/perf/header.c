/* The layout is in Linux's tools/perf/Documentation/perf.data-file-format.txt. */
#include "read/perf/header.h"

#include <inttypes.h>

#include "base/text.h"

#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define MAX_SECTION_BYTES (64 << 20)
#define MAX_EVENTS 65536

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPUID = 9,
	FEATURE_EVENT_DESC = 12,
	FEATURE_DIR_FORMAT = 24,
};

static void event_free(StPerfEvent *event)
{
	g_free(event->name);
	g_free(event);
}

void st_perf_header_init(StPerfHeader *header)
{
	*header = (StPerfHeader){
		.events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free),
		.events_by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		.build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.data_end = UINT64_MAX,
	};
}

void st_perf_header_clear(StPerfHeader *header)
{
	g_ptr_array_unref(header->events);
	g_hash_table_unref(header->events_by_id);
	g_hash_table_unref(header->build_ids);
	g_free(header->hostname);
	g_free(header->release);
	g_free(header->arch);
	g_free(header->cpuid);
	g_free(header->tracing_data);
}

static void set_text(char **text, const char *value)
{
	if (*value) {
		g_free(*text);
		*text = g_strdup(value);
	}
}

/* Makes up an event's name, for a recording that was cut short before the names. */
static char *default_name(const struct perf_event_attr *attr)
{
	static const char *const names[][6] = {
		[PERF_TYPE_HARDWARE] = {"cycles", "instructions", "cache-references",
					"cache-misses", "branches", "branch-misses"},
		[PERF_TYPE_SOFTWARE] = {"cpu-clock", "task-clock", "page-faults",
					"context-switches", "cpu-migrations", "minor-faults"},
	};
	if (attr->type < G_N_ELEMENTS(names) && attr->config < G_N_ELEMENTS(*names))
		return g_strdup(names[attr->type][attr->config]);
	return g_strdup_printf("event %u:0x%" PRIx64, attr->type, (uint64_t)attr->config);
}

/* The attribute has grown with the kernel: a shorter one ends in zeros. */
static void add_event(StPerfHeader *header, StBytes attr, StBytes ids)
{
	if (attr.left < PERF_ATTR_SIZE_VER0 || header->events->len == MAX_EVENTS)
		return;
	StPerfEvent *event = g_new0(StPerfEvent, 1);
	memcpy(&event->attr, attr.at, MIN(attr.left, sizeof(event->attr)));
	event->name = default_name(&event->attr);
	g_ptr_array_add(header->events, event);
	while (ids.left >= 8) {
		uint64_t id = st_bytes_u64(&ids);
		g_hash_table_insert(header->events_by_id, g_memdup2(&id, sizeof(id)), event);
	}
}

static const char *take_string(StBytes *bytes)
{
	StBytes text = st_bytes_slice(bytes, st_bytes_u32(bytes));
	return st_bytes_string(&text);
}

static void name_events(StPerfHeader *header, StBytes bytes)
{
	uint32_t count = st_bytes_u32(&bytes), attr_bytes = st_bytes_u32(&bytes);
	for (size_t i = 0; i < MIN(count, header->events->len) && !bytes.overrun; i++) {
		st_bytes_take(&bytes, attr_bytes);
		uint64_t n_ids = st_bytes_u32(&bytes);
		set_text(&((StPerfEvent *)header->events->pdata[i])->name, take_string(&bytes));
		st_bytes_take(&bytes, 8 * n_ids);
	}
}

static void add_build_id(StPerfHeader *header, const StPerfRecord *record)
{
	enum { ID_BYTES = 20, HAS_SIZE = 1 << 15 };
	StBytes body = record->body;
	st_bytes_u32(&body);
	const uint8_t *id = st_bytes_take(&body, ID_BYTES);
	size_t size = st_bytes_u32(&body) & 0xff;
	const char *path = st_bytes_string(&body);
	if (!body.overrun &&
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) < PERF_RECORD_MISC_GUEST_KERNEL)
		g_hash_table_insert(
			header->build_ids, g_strdup(path),
			st_text_hex(id, record->misc & HAS_SIZE ? MIN(size, ID_BYTES) : ID_BYTES));
}

static void add_feature(StPerfHeader *header, uint64_t feature, StBytes bytes)
{
	StPerfRecord record;
	switch (feature) {
	case FEATURE_TRACING_DATA:
		g_free(header->tracing_data);
		header->tracing_data = g_memdup2(bytes.at, bytes.left);
		header->tracing_data_bytes = bytes.left;
		break;
	case FEATURE_BUILD_ID:
		while (st_perf_record_take(&bytes, &record))
			add_build_id(header, &record);
		break;
	case FEATURE_HOSTNAME:
		set_text(&header->hostname, take_string(&bytes));
		break;
	case FEATURE_RELEASE:
		set_text(&header->release, take_string(&bytes));
		break;
	case FEATURE_ARCH:
		set_text(&header->arch, take_string(&bytes));
		break;
	case FEATURE_CPUID:
		set_text(&header->cpuid, take_string(&bytes));
		break;
	case FEATURE_EVENT_DESC:
		name_events(header, bytes);
		break;
	case FEATURE_DIR_FORMAT:
		header->is_directory = st_bytes_u64(&bytes) > 0;
		break;
	default:
		break;
	}
}

static void set_clock(StAuxClock *clock, StBytes body)
{
	*clock = (StAuxClock){true};
	clock->shift = st_bytes_u64(&body);
	clock->mult = st_bytes_u64(&body);
	clock->zero = st_bytes_u64(&body);
	uint64_t cycles = st_bytes_u64(&body), mask = st_bytes_u64(&body);
	bool is_short = st_bytes_u16(&body) >> 8;
	if (is_short) {
		clock->cycles = cycles;
		clock->mask = mask;
	}
}

void st_perf_header_update(StPerfHeader *header, const StPerfRecord *record)
{
	enum { UPDATE_NAME = 2 };
	StBytes body = record->body;
	if (record->type == ST_PERF_ATTR) {
		uint32_t size = st_bytes_u64(&body) >> 32;
		body = record->body;
		StBytes attr = st_bytes_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
		add_event(header, attr, body);
	} else if (record->type == ST_PERF_FEATURE) {
		uint64_t feature = st_bytes_u64(&body);
		add_feature(header, feature, body);
	} else if (record->type == ST_PERF_BUILD_ID) {
		add_build_id(header, record);
	} else if (record->type == ST_PERF_TIME_CONV) {
		set_clock(&header->clock, body);
	} else if (record->type == ST_PERF_EVENT_UPDATE && st_bytes_u64(&body) == UPDATE_NAME) {
		uint64_t id = st_bytes_u64(&body);
		StPerfEvent *event = g_hash_table_lookup(header->events_by_id, &id);
		if (event)
			set_text(&event->name, st_bytes_string(&body));
	}
}

void st_perf_header_peek_tracing_data(StPerfHeader *header, const StPerfRecord *record,
				      StInput *input)
{
	StBytes body = record->body;
	size_t size = st_bytes_u32(&body);
	add_feature(header, FEATURE_TRACING_DATA,
		    st_input_peek(input, MIN(size, MAX_SECTION_BYTES)));
}

/* Returns NULL for a section that the file does not hold. */
static uint8_t *load(StInput *input, uint64_t offset, uint64_t size, StBytes *bytes)
{
	*bytes = st_bytes(NULL, 0);
	if (size > MAX_SECTION_BYTES || size > (uint64_t)st_input_size(input))
		return NULL;
	g_autofree uint8_t *data = g_malloc(size + 1);
	if (st_input_read_at(input, offset, data, size) < size)
		return NULL;
	*bytes = st_bytes(data, size);
	return g_steal_pointer(&data);
}

/* The same, for the offset and size that come next in `table`. */
static uint8_t *load_next(StInput *input, StBytes *table, StBytes *bytes)
{
	uint64_t offset = st_bytes_u64(table), size = st_bytes_u64(table);
	return load(input, offset, table->overrun ? UINT64_MAX : size, bytes);
}

static void read_events(StPerfHeader *header, StInput *input, StBytes *fields)
{
	enum { SECTION_BYTES = 16 };
	uint64_t row_bytes = st_bytes_u64(fields);
	StBytes rows, ids;
	G_GNUC_UNUSED g_autofree uint8_t *data = load_next(input, fields, &rows);
	while (row_bytes >= SECTION_BYTES + PERF_ATTR_SIZE_VER0 && rows.left >= row_bytes) {
		StBytes attr = st_bytes_slice(&rows, row_bytes - SECTION_BYTES);
		G_GNUC_UNUSED g_autofree uint8_t *id_data = load_next(input, &rows, &ids);
		add_event(header, attr, ids);
	}
}

/* `present` has a bit for each of the first 64 features, which include all that are read. */
static void read_features(StPerfHeader *header, StInput *input, uint64_t present)
{
	StBytes table, bytes;
	G_GNUC_UNUSED g_autofree uint8_t *data =
		load(input, header->data_end, 16 * __builtin_popcountll(present), &table);
	for (; present; present &= present - 1) {
		StBytes row = table;
		uint64_t offset = st_bytes_u64(&row), size = st_bytes_u64(&row);
		header->is_unfinished |=
			row.overrun || offset + size > (uint64_t)st_input_size(input);
		G_GNUC_UNUSED g_autofree uint8_t *feature = load_next(input, &table, &bytes);
		add_feature(header, __builtin_ctzll(present), bytes);
	}
}

static bool read_file(StPerfHeader *header, StInput *input, GError **error)
{
	const char *name = st_input_name(input);
	if (!st_input_spool(input, error))
		return false;
	StBytes fields;
	G_GNUC_UNUSED g_autofree uint8_t *data =
		load(input, PIPE_HEADER_BYTES, FILE_HEADER_BYTES - PIPE_HEADER_BYTES, &fields);
	read_events(header, input, &fields);
	uint64_t offset = st_bytes_u64(&fields), size = st_bytes_u64(&fields);
	if (!header->events->len || !st_input_seek(input, offset))
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s: its header is damaged or cut short, so no record can be read; "
			       "copy or record it again",
			       name);

	/* perf writes the size last of all. */
	header->is_unfinished = !size;
	if (size) {
		header->data_end = offset + size;
		st_bytes_take(&fields, 16);
		read_features(header, input, st_bytes_u64(&fields));
	}
	return !header->is_directory ||
	       st_fail(error, ST_ERROR_UNSUPPORTED,
		       "%s is one part of a recording by `perf record --threads`; join the parts "
		       "with `perf inject -i DIRECTORY -o - > FILE`",
		       name);
}

bool st_perf_header_read(StPerfHeader *header, StInput *input, GError **error)
{
	const char *name = st_input_name(input);
	StBytes start = st_input_peek(input, PIPE_HEADER_BYTES);
	if (!st_input_check(input, error))
		return false;
	if (!start.left)
		return st_fail(error, ST_ERROR_FORMAT, "%s is empty; did `perf record` fail?",
			       name);
	const uint8_t *magic = st_bytes_take(&start, 8);
	if (magic && !memcmp(magic, "2ELIFREP", 8))
		return st_fail(
			error, ST_ERROR_UNSUPPORTED,
			"%s is from a big-endian machine; give the output of `perf script` to "
			"source.stacktrace.perf-script instead",
			name);
	if (!magic || memcmp(magic, "PERFILE2", 8) != 0)
		return st_fail(
			error, ST_ERROR_FORMAT,
			"%s is no perf.data: it does not begin with PERFILE2; give what `perf "
			"record` wrote",
			name);
	return st_bytes_u64(&start) == PIPE_HEADER_BYTES ? st_input_skip(input, PIPE_HEADER_BYTES)
							 : read_file(header, input, error);
}
