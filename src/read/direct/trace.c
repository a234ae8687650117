#include "read/direct/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_FREQUENCY 1000000000000

/* NULL unless the writer made it. Any other is not read whole: LTTng's can be large. */
static char *read_metadata(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, "metadata", NULL);
	g_autoptr(GMappedFile) file = g_file_test(path, G_FILE_TEST_IS_REGULAR)
					      ? g_mapped_file_new(path, FALSE, NULL)
					      : NULL;
	size_t bytes = file ? g_mapped_file_get_length(file) : 0;
	if (bytes < strlen(ST_CTF_SIGNATURE) ||
	    memcmp(g_mapped_file_get_contents(file), ST_CTF_SIGNATURE, strlen(ST_CTF_SIGNATURE)) !=
		    0)
		return NULL;
	return g_strndup(g_mapped_file_get_contents(file), bytes);
}

/* What follows "name = " on a line of the clock or the environment; "" if there is none. */
static const char *find_value(const char *metadata, const char *name)
{
	g_autofree char *start = g_strdup_printf("\n\t%s = ", name);
	const char *found = strstr(metadata, start);
	return found ? found + strlen(start) : "";
}

static uint64_t find_number(const char *metadata, const char *name)
{
	return g_ascii_strtoull(find_value(metadata, name), NULL, 10);
}

static char *find_string(const char *metadata, const char *name)
{
	const char *value = find_value(metadata, name);
	return *value == '"' ? g_strndup(value + 1, strcspn(value + 1, "\"\n")) : NULL;
}

/* Later releases add classes without raising the version. ctf.fs still reads those. */
static bool is_known(const char *metadata)
{
	g_autofree char *next_class = g_strdup_printf("\n\tid = %d;", ST_CTF_EVENTS);
	return g_ascii_strtoull(metadata + strlen(ST_CTF_SIGNATURE), NULL, 10) <= ST_CTF_VERSION &&
	       find_number(metadata, ST_ENV_FORMAT) <= ST_FORMAT_VERSION &&
	       !strstr(metadata, next_class);
}

bool st_direct_trace_is_readable(const char *path)
{
	g_autofree char *metadata = read_metadata(path);
	return metadata && is_known(metadata);
}

static bool read_clock(StDirectTrace *trace, const char *metadata)
{
	trace->frequency = find_number(metadata, "freq");
	uint64_t seconds = find_number(metadata, "offset_s"),
		 ticks = find_number(metadata, "offset");
	if (trace->frequency > MAX_FREQUENCY || ticks >= trace->frequency ||
	    seconds >= ST_TIME_LIMIT_NS / ST_SECOND_NS)
		return false;
	trace->origin_ns = st_direct_trace_ns(trace, ticks) + seconds * ST_SECOND_NS;

	g_autofree char *unit = find_string(metadata, ST_ENV_TIME_UNIT);
	for (StTimeUnit i = 0; i < ST_TIME_UNITS; i++)
		if (!g_strcmp0(unit, st_time_unit_names[i]))
			trace->time_unit = i;
	return true;
}

static void plan_class(StDirectClass *plan, const StCtfClass *class)
{
	StRecordKind kind = 0;
	while (kind < ST_RECORD_KINDS && g_strcmp0(st_schema_events[kind].name, class->name))
		kind++;
	g_assert(kind < ST_RECORD_KINDS);
	plan->blank = st_schema_blank_record(kind);
	for (size_t i = 0; class->fields[i].name; i++)
		for (const StField *row = st_schema_events[kind].fields; row->name; row++)
			if (g_str_equal(row->name, class->fields[i].name) && !row->is_extra)
				plan->fields[i] = row;
}

static void file_clear(StDirectFile *file)
{
	g_free(file->path);
}

static int compare_files(const void *left, const void *right)
{
	const StDirectFile *a = left, *b = right;
	if (a->stream != b->stream)
		return a->stream < b->stream ? -1 : 1;
	if (a->begin != b->begin)
		return a->begin < b->begin ? -1 : 1;
	return strcmp(a->path, b->path);
}

static bool add_file(StDirectTrace *trace, const char *folder, const char *name, GError **error)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	if (!(g_str_has_prefix(name, ST_CTF_STREAM_PREFIX) ||
	      g_str_equal(name, ST_CTF_LOSSES_FILE)) ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return true;
	StCtfPacket first = {0};
	int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return st_fail_errno(error, "cannot read %s", path);
	bool is_empty = !read(file, &first, sizeof first);
	close(file);
	/* A damaged file is a stream of its own, whose cursor will say so. */
	uint32_t stream = first.magic == ST_CTF_MAGIC ? first.stream : g_str_hash(name) | 1U << 31;
	if (!is_empty)
		g_array_append_val(trace->files,
				   ((StDirectFile){g_steal_pointer(&path), stream, first.begin}));
	return true;
}

StDirectTrace *st_direct_trace_open(const char *path, GError **error)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, error);
	if (!folder)
		return NULL;
	g_autofree char *metadata = read_metadata(path);
	if (!metadata) {
		st_fail(error, ST_ERROR_FORMAT,
			"%s has no `metadata` file of the direct hooks or of --emulate", path);
		return NULL;
	}
	if (!is_known(metadata)) {
		st_fail(error, ST_ERROR_UNSUPPORTED,
			"%s was recorded by a later release: use that one, or source.ctf.fs", path);
		return NULL;
	}

	g_autoptr(StDirectTrace) trace = g_new0(StDirectTrace, 1);
	trace->files = g_array_new(FALSE, FALSE, sizeof(StDirectFile));
	g_array_set_clear_func(trace->files, (GDestroyNotify)file_clear);
	if (!read_clock(trace, metadata)) {
		st_fail(error, ST_ERROR_DAMAGE, "%s/metadata: the clock is missing or impossible",
			path);
		return NULL;
	}
	trace->recording = find_string(metadata, ST_ENV_RECORDING);
	trace->n_streams = find_number(metadata, ST_ENV_STREAMS);
	trace->is_companion = find_number(metadata, ST_ENV_COMPANION);
	for (StCtfEvent id = 0; id < ST_CTF_EVENTS; id++)
		plan_class(&trace->classes[id], &st_ctf_classes[id]);
	if (!(trace->call_classes = st_call_classes_new(metadata, error))) {
		g_prefix_error(error, "%s/metadata: ", path);
		return NULL;
	}
	for (const char *name; (name = g_dir_read_name(folder));)
		if (!add_file(trace, path, name, error))
			return NULL;
	g_array_sort(trace->files, compare_files);
	return g_steal_pointer(&trace);
}

void st_direct_trace_free(StDirectTrace *trace)
{
	g_array_unref(trace->files);
	g_clear_pointer(&trace->call_classes, st_call_classes_free);
	g_free(trace->recording);
	g_free(trace);
}

size_t st_direct_trace_count_streams(const StDirectTrace *trace)
{
	const StDirectFile *files = (const StDirectFile *)trace->files->data;
	size_t count = 0;
	for (size_t i = 0; i < trace->files->len; i++)
		count += !i || files[i].stream != files[i - 1].stream;
	return count;
}
