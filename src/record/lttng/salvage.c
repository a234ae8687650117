#include "record/lttng/salvage.h"

#include <glib/gstdio.h>

#include "base/draft.h"
#include "record/lttng/stream.h"
#include "record/stream-count.h"

#define CTF_1_8 "/* CTF 1.8"

struct StSalvage {
	char *directory;
	/* Both by their paths from "/ust/" on, which are the same in the trace. */
	GHashTable *rings;    /* NULL for one that LTTng has emptied and removed. */
	GHashTable *metadata; /* The daemon's own copies, as text. */
	char *session;	      /* The directory that holds "/ust/", once it is known. */
};

static void free_ring(void *ring)
{
	if (ring)
		st_ring_free(ring);
}

StSalvage *st_salvage_new(const char *directory)
{
	StSalvage salvage = {g_strdup(directory),
			     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_ring),
			     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
	return g_memdup2(&salvage, sizeof(salvage));
}

void st_salvage_free(StSalvage *salvage)
{
	g_hash_table_unref(salvage->rings);
	g_hash_table_unref(salvage->metadata);
	g_free(salvage->session);
	g_free(salvage->directory);
	g_free(salvage);
}

static void watch_file(StSalvage *salvage, const char *path, size_t size)
{
	const char *key = path + strlen(salvage->session);
	if (g_str_has_suffix(path, "/metadata")) {
		const char *old = g_hash_table_lookup(salvage->metadata, key);
		char *text;
		if ((!old || strlen(old) < size) && g_file_get_contents(path, &text, NULL, NULL))
			g_hash_table_insert(salvage->metadata, g_strdup(key), text);
	} else if (!g_hash_table_contains(salvage->rings, key)) {
		StRing *ring = st_ring_open(path);
		if (ring)
			g_hash_table_insert(salvage->rings, g_strdup(key), ring);
	}
}

static void watch_directory(StSalvage *salvage, const char *directory)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(directory, name, NULL);
		GStatBuf status;
		if (!salvage->session && g_str_equal(name, "ust"))
			salvage->session = g_strdup(directory);
		if (g_lstat(path, &status))
			continue;
		if (S_ISDIR(status.st_mode))
			watch_directory(salvage, path);
		else if (S_ISREG(status.st_mode) && salvage->session)
			watch_file(salvage, path, status.st_size);
	}
}

void st_salvage_watch(StSalvage *salvage)
{
	watch_directory(salvage, salvage->directory);

	GHashTableIter all;
	g_hash_table_iter_init(&all, salvage->rings);
	for (void *key, *ring; g_hash_table_iter_next(&all, &key, &ring);) {
		if (!ring || st_ring_first(ring) < st_ring_end(ring))
			continue;
		g_autofree char *path = g_strconcat(salvage->session, key, NULL);
		if (!g_file_test(path, G_FILE_TEST_EXISTS))
			g_hash_table_iter_replace(&all, NULL);
	}
}

bool st_salvage_has_rings(const StSalvage *salvage)
{
	return g_hash_table_size(salvage->rings);
}

uint64_t st_salvage_count_ready(const StSalvage *salvage)
{
	uint64_t count = 0;
	GHashTableIter all;
	g_hash_table_iter_init(&all, salvage->rings);
	for (void *ring; g_hash_table_iter_next(&all, NULL, &ring);) {
		StSubBuffer part;
		for (uint64_t number = ring ? st_ring_first(ring) : 0;
		     ring && number < st_ring_end(ring) && st_ring_borrow(ring, number, &part) &&
		     part.is_whole;
		     number++)
			count++;
	}
	return count;
}

typedef struct {
	const StSalvage *salvage;
	size_t root_length; /* Of the directory that holds the traces. */
	int64_t stop_ns;
	bool is_disk_full;
	StSalvageResult result;
} Finish;

/* Empty for the trace of another recorder. */
static const char *key_of(const Finish *finish, const char *path)
{
	const char *key = strstr(path + finish->root_length, "/ust/");
	return key ? key : "";
}

/* The metadata's text, or NULL if it is cut. The daemon's copy replaces a file that has less. */
static char *read_metadata(const Finish *finish, const char *path)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	StBytes bytes = {0};
	if (file)
		bytes = st_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
	g_autofree char *text = bytes.left ? st_lttng_metadata_unpack(bytes, NULL) : g_strdup("");

	const char *copy = g_hash_table_lookup(finish->salvage->metadata, key_of(finish, path));
	bool is_better = copy && g_str_has_prefix(copy, CTF_1_8) &&
			 g_str_has_suffix(copy, "};\n\n") && (!text || strlen(text) < strlen(copy));
	if (is_better &&
	    g_file_set_contents_full(path, copy, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0660, NULL))
		return g_strdup(copy);
	return g_steal_pointer(&text);
}

static GPtrArray *list_streams(const char *trace)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GDir) entries = g_dir_open(trace, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));)
		if (!g_str_equal(name, "metadata") && !g_str_equal(name, "index"))
			g_ptr_array_add(paths, g_build_filename(trace, name, NULL));
	return paths;
}

static void mend_streams(Finish *finish, const char *trace, const GPtrArray *paths,
			 const StLttngMetadata *metadata)
{
	StStreamSource source = {metadata, .latest_cycles = g_get_monotonic_time() * 1000};
	/* A process's own streams end when it does. One that lacks packets does not show when. */
	for (size_t i = 0; i < paths->len; i++) {
		StLttngPacket last = st_stream_find_last(paths->pdata[i], metadata);
		const StRing *ring = g_hash_table_lookup(finish->salvage->rings,
							 key_of(finish, paths->pdata[i]));
		if (!ring || last.sequence + 1 >= st_ring_end(ring))
			source.end_cycles = MAX(source.end_cycles, last.end_cycles);
		finish->result.n_discarded += last.discarded;
	}
	if (!source.end_cycles || !g_str_has_prefix(key_of(finish, trace), "/ust/pid/"))
		source.end_cycles = MAX(source.end_cycles, (uint64_t)finish->stop_ns);

	for (size_t i = 0; i < paths->len; i++) {
		void *ring = NULL;
		bool is_known = g_hash_table_lookup_extended(
			finish->salvage->rings, key_of(finish, paths->pdata[i]), NULL, &ring);
		source.ring = ring;
		source.was_emptied = is_known && !ring;
		StStreamFate fate = st_stream_mend(paths->pdata[i], &source);
		finish->result.n_blocked += fate == ST_STREAM_BLOCKED;
		finish->result.n_cut += fate == ST_STREAM_CUT;
	}
}

static size_t count_filled(const GPtrArray *paths)
{
	size_t count = 0;
	for (size_t i = 0; i < paths->len; i++) {
		GStatBuf file;
		count += !g_stat(paths->pdata[i], &file) && file.st_size;
	}
	return count;
}

static void mend_trace(Finish *finish, const char *trace, const char *metadata_path)
{
	g_autofree char *text = read_metadata(finish, metadata_path);
	if (!text && finish->is_disk_full) {
		finish->result.n_unreadable++;
		st_remove_tree(trace);
		return;
	}
	if (text && (!*text || g_str_has_prefix(text, CTF_1_8)) && !strstr(text, "stream {")) {
		finish->result.n_stillborn++;
		st_remove_tree(trace);
		return;
	}

	g_autoptr(GPtrArray) paths = list_streams(trace);
	for (size_t i = 0; i < paths->len; i++) {
		GStatBuf file;
		finish->result.bytes += g_stat(paths->pdata[i], &file) ? 0 : file.st_size;
	}

	/* A layout that only ctf.fs can read stays as it is. */
	g_autoptr(StLttngMetadata) metadata =
		text ? st_lttng_metadata_new(st_bytes(text, strlen(text)), NULL) : NULL;
	finish->result.has_other_traces |= !metadata;
	if (!metadata)
		return;
	g_ptr_array_add(finish->result.traces, g_strdup(trace + finish->root_length));
	finish->result.origin_ns = metadata->clock.offset_ns;
	mend_streams(finish, trace, paths, metadata);
	st_stream_count_keep(metadata_path, text, count_filled(paths));
}

static void mend_directory(Finish *finish, const char *directory)
{
	g_autofree char *metadata_path = g_build_filename(directory, "metadata", NULL);
	if (g_file_test(metadata_path, G_FILE_TEST_EXISTS)) {
		if (*key_of(finish, directory))
			mend_trace(finish, directory, metadata_path);
		return;
	}
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(directory, name, NULL);
		mend_directory(finish, path);
	}
}

StSalvageResult st_salvage_finish(const StSalvage *salvage, const char *directory, int64_t stop_ns,
				  bool is_disk_full)
{
	Finish finish = {salvage, strlen(directory), stop_ns, is_disk_full};
	finish.result.traces = g_ptr_array_new_with_free_func(g_free);
	mend_directory(&finish, directory);
	return finish.result;
}
