#include "read/lttng/recording.h"

#include <sys/stat.h>

#include "base/folder.h"
#include "base/input.h"
#include "read/lttng/index.h"

/* The directories that share a UUID. */
typedef struct {
	StLttngMetadata *metadata;
	GPtrArray *directories;
} Group;

/* `seen` holds real paths, so that neither a link nor a repeated input doubles a trace. */
static bool find_traces(const char *directory, GHashTable *seen, GPtrArray *found, GError **error)
{
	char *real = realpath(directory, NULL);
	if (!real)
		return st_fail_errno(error, "%s: cannot open", directory);
	if (!g_hash_table_add(seen, real))
		return true;

	g_autofree char *metadata = g_build_filename(directory, "metadata", NULL);
	if (g_file_test(metadata, G_FILE_TEST_IS_REGULAR)) {
		g_ptr_array_add(found, g_canonicalize_filename(directory, NULL));
		return true;
	}
	g_autoptr(GPtrArray) paths = st_folder_list(directory, error);
	for (size_t i = 0; paths && i < paths->len; i++) {
		if (g_file_test(paths->pdata[i], G_FILE_TEST_IS_DIR) &&
		    !find_traces(paths->pdata[i], seen, found, error))
			return false;
	}
	return paths;
}

static GPtrArray *find_all_traces(const char *const *inputs, GError **error)
{
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	for (const char *const *input = inputs; *input; input++) {
		size_t before = found->len;
		g_autofree char *real = realpath(*input, NULL);
		if (real && g_hash_table_contains(seen, real))
			continue;
		if (!find_traces(*input, seen, found, error))
			return NULL;
		if (found->len == before) {
			st_fail(error, ST_ERROR_FORMAT,
				"%s: no trace is here: no directory has a `metadata` file", *input);
			return NULL;
		}
	}

	return g_steal_pointer(&found);
}

static void free_group(void *data)
{
	Group *group = data;
	g_clear_pointer(&group->metadata, st_lttng_metadata_free);
	g_ptr_array_unref(group->directories);
	g_free(group);
}

static int compare_groups(const void *a, const void *b)
{
	return memcmp((*(Group *const *)a)->metadata->uuid, (*(Group *const *)b)->metadata->uuid,
		      ST_LTTNG_UUID_BYTES);
}

/* Takes `metadata`. A later chunk repeats what the earlier ones declare, and may add to it. */
static void join_group(GPtrArray *groups, StLttngMetadata *metadata, char *directory)
{
	for (size_t i = 0; i < groups->len; i++) {
		Group *group = groups->pdata[i];
		if (memcmp(group->metadata->uuid, metadata->uuid, ST_LTTNG_UUID_BYTES) != 0)
			continue;
		bool is_fuller = metadata->block_count > group->metadata->block_count;
		st_lttng_metadata_free(is_fuller ? group->metadata : metadata);
		if (is_fuller)
			group->metadata = metadata;
		g_ptr_array_add(group->directories, directory);
		return;
	}
	Group *group = g_new(Group, 1);
	*group = (Group){metadata, g_ptr_array_new()};
	g_ptr_array_add(group->directories, directory);
	g_ptr_array_add(groups, group);
}

static void free_stream(void *data)
{
	StLttngStream *stream = data;
	for (size_t i = 0; i < stream->files->len; i++)
		g_free(g_array_index(stream->files, StLttngFile, i).path);
	g_array_unref(stream->files);
	g_free(stream);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_streams(const void *a, const void *b)
{
	const StLttngStream *left = *(StLttngStream *const *)a, *right = *(StLttngStream *const *)b;
	int order = compare_numbers(left->class->id, right->class->id);
	return order ? order : compare_numbers(left->id, right->id);
}

static int compare_files(const void *a, const void *b)
{
	return compare_numbers(((const StLttngFile *)a)->begin_cycles,
			       ((const StLttngFile *)b)->begin_cycles);
}

static StLttngStream *get_stream(GPtrArray *streams, const StLttngMetadata *metadata,
				 const StLttngPacket *packet)
{
	/* Where packets do not name their stream, each file is one. */
	uint64_t id = metadata->instance ? packet->instance : streams->len;
	for (size_t i = 0; i < streams->len; i++) {
		StLttngStream *stream = streams->pdata[i];
		if (stream->class == packet->class && stream->id == id)
			return stream;
	}
	StLttngStream *stream = g_new(StLttngStream, 1);
	*stream = (StLttngStream){metadata, packet->class, id,
				  .files = g_array_new(false, false, sizeof(StLttngFile))};
	g_ptr_array_add(streams, stream);
	return stream;
}

static bool add_file(GPtrArray *streams, const StLttngMetadata *metadata, const char *path,
		     GError **error)
{
	struct stat status;
	if (g_str_has_suffix(path, "/metadata") || stat(path, &status) || !S_ISREG(status.st_mode))
		return true;
	bool is_cut = st_lttng_index_lists_more(path, status.st_size);
	if (!status.st_size && !is_cut)
		return true;
	g_autoptr(StInput) input = st_input_open(path, error);
	if (!input)
		return false;

	StLttngPacket packet;
	const char *problem = st_lttng_packet_read(
		&packet, metadata, st_input_peek(input, ST_LTTNG_PACKET_HEAD_BYTES));
	if (!status.st_size)
		problem = "the file is empty, though its index lists packets";
	if (problem)
		return st_input_check(input, error) &&
		       st_fail(error, ST_ERROR_DAMAGE,
			       "%s: byte 0: %s; move the file away to read the rest of the trace",
			       path, problem);
	g_array_append_vals(get_stream(streams, metadata, &packet)->files,
			    &(StLttngFile){g_strdup(path), packet.begin_cycles, is_cut}, 1);
	return true;
}

/* Adds the NAME of each file that is called NAME`suffix`, where that is like CHANNEL_CPU. */
static void add_stream_names(GHashTable *names, const char *directory, const char *suffix)
{
	g_autofree char *glob = g_strconcat("*_*", suffix, NULL);
	g_autoptr(GPtrArray) paths = st_folder_list(directory, NULL);
	for (size_t i = 0; paths && i < paths->len; i++) {
		const char *name = st_text_basename(paths->pdata[i]);
		size_t length = strlen(name) - strlen(suffix);
		if (st_text_matches((const char *[]){glob, NULL}, name) &&
		    g_ascii_isdigit(name[length - 1]) &&
		    g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR))
			g_hash_table_add(names, g_strndup(name, length));
	}
}

/* The files that are empty, or of which only the index is left. */
static size_t count_lost_files(const Group *group, const GPtrArray *streams)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < group->directories->len; i++) {
		g_autofree char *index =
			g_build_filename(group->directories->pdata[i], "index", NULL);
		add_stream_names(names, group->directories->pdata[i], "");
		add_stream_names(names, index, ".idx");
	}
	for (size_t i = 0; i < streams->len; i++) {
		const GArray *files = ((const StLttngStream *)streams->pdata[i])->files;
		for (size_t k = 0; k < files->len; k++)
			g_hash_table_remove(
				names, st_text_basename(g_array_index(files, StLttngFile, k).path));
	}
	return g_hash_table_size(names);
}

static bool add_trace(StLttngRecording *recording, Group *group, GError **error)
{
	const StLttngMetadata *metadata = group->metadata;
	g_ptr_array_add(recording->traces, g_steal_pointer(&group->metadata));
	g_autoptr(GPtrArray) streams = g_ptr_array_new_with_free_func(free_stream);
	for (size_t i = 0; i < group->directories->len; i++) {
		g_autoptr(GPtrArray) paths = st_folder_list(group->directories->pdata[i], error);
		if (!paths)
			return false;
		for (size_t j = 0; j < paths->len; j++) {
			if (!add_file(streams, metadata, paths->pdata[j], error))
				return false;
		}
	}
	g_ptr_array_sort(streams, compare_streams);
	size_t n_lost = count_lost_files(group, streams);
	for (size_t i = 0; i < streams->len; i++) {
		StLttngStream *stream = streams->pdata[i];
		stream->n_in_trace = streams->len + n_lost;
		stream->index = recording->streams->len + i;
		g_array_sort(stream->files, compare_files);
	}
	g_ptr_array_extend_and_steal(recording->streams, g_steal_pointer(&streams));
	return true;
}

static bool group_traces(GPtrArray *groups, const GPtrArray *directories, GError **error)
{
	for (size_t i = 0; i < directories->len; i++) {
		char *directory = directories->pdata[i];
		g_autofree char *path = g_build_filename(directory, "metadata", NULL);
		g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
		if (!file)
			return false;
		StLttngMetadata *metadata = st_lttng_metadata_new(
			st_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)),
			error);
		if (!metadata) {
			g_prefix_error(error, "%s: ", path);
			return false;
		}
		join_group(groups, metadata, directory);
	}
	g_ptr_array_sort(groups, compare_groups);
	return true;
}

StLttngRecording *st_lttng_recording_open(const char *const *inputs, GError **error)
{
	g_autoptr(GPtrArray) directories = find_all_traces(inputs, error);
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(free_group);
	if (!directories || !group_traces(groups, directories, error))
		return NULL;

	g_autoptr(StLttngRecording) recording = g_new(StLttngRecording, 1);
	recording->traces = g_ptr_array_new_with_free_func((GDestroyNotify)st_lttng_metadata_free);
	recording->streams = g_ptr_array_new_with_free_func(free_stream);
	for (size_t i = 0; i < groups->len; i++) {
		Group *group = groups->pdata[i];
		if (groups->len > 1 && !group->metadata->clock.is_absolute) {
			st_fail(error, ST_ERROR_UNSUPPORTED,
				"%s: its clock has no known origin, so it cannot be merged with "
				"another trace",
				(char *)group->directories->pdata[0]);
			return NULL;
		}
		if (!add_trace(recording, group, error))
			return NULL;
	}
	return g_steal_pointer(&recording);
}

void st_lttng_recording_free(StLttngRecording *recording)
{
	g_ptr_array_unref(recording->streams);
	g_ptr_array_unref(recording->traces);
	g_free(recording);
}

static uint64_t find_file_end(const StLttngMetadata *metadata, const char *path)
{
	g_autoptr(StInput) input = st_input_open(path, NULL);
	uint64_t end_cycles = 0;
	StLttngPacket packet;
	while (input && !st_lttng_packet_read(&packet, metadata,
					      st_input_peek(input, ST_LTTNG_PACKET_HEAD_BYTES))) {
		end_cycles = MAX(end_cycles, MAX(packet.begin_cycles, packet.end_cycles));
		if (!st_input_skip(input, packet.size_bytes))
			break;
	}
	return end_cycles;
}

uint64_t st_lttng_recording_find_end(const StLttngRecording *recording,
				     const StLttngMetadata *metadata)
{
	uint64_t end_cycles = 0;
	for (size_t i = 0; i < recording->streams->len; i++) {
		const StLttngStream *stream = recording->streams->pdata[i];
		if (stream->metadata != metadata)
			continue;
		const StLttngFile *last =
			&g_array_index(stream->files, StLttngFile, stream->files->len - 1);
		uint64_t stream_end_cycles = find_file_end(metadata, last->path);
		end_cycles = MAX(end_cycles, stream_end_cycles);
	}
	return end_cycles;
}
