#include "record/keep-binaries.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "convert/discover.h"
#include "record/read-back.h"
#include "symbols/image.h"

/* The kernel appends it to the path of a mapped file that has been removed or replaced. */
#define DELETED " (deleted)"

/* The canonical form of a path has no "..", so the copy stays below `root`. */
static bool copy_below(const char *root, const char *path, const char *source, GError **error)
{
	g_autofree char *canonical = g_canonicalize_filename(path, "/");
	g_autofree char *copy = g_build_filename(root, canonical, NULL);
	g_autofree char *directory = g_path_get_dirname(copy);
	g_autoptr(GMappedFile) file = g_mapped_file_new(source, FALSE, error);
	if (!file)
		return false;
	if (g_mkdir_with_parents(directory, 0777))
		return st_fail_errno(error, "cannot write the directory %s", directory);
	if (!g_file_set_contents_full(copy, g_mapped_file_get_contents(file),
				      (gssize)g_mapped_file_get_length(file),
				      G_FILE_SET_CONTENTS_NONE, 0666, error))
		return false;
	/* A copy with today's date would look like a rebuild. */
	struct stat original;
	return (!stat(source, &original) &&
		!utimensat(AT_FDCWD, copy, (struct timespec[]){original.st_atim, original.st_mtim},
			   0)) ||
	       st_fail_errno(error, "cannot write %s", copy);
}

/* A debug file beside the binary changes with it. Those of packages are found by build id. */
static bool keep_binary(const char *root, StImage *image, GError **error)
{
	Dwarf_Addr bias;
	const char *debug_path = NULL;
	dwfl_module_getdwarf(st_image_borrow_module(image), &bias);
	dwfl_module_info(st_image_borrow_module(image), NULL, NULL, NULL, NULL, NULL, NULL,
			 &debug_path);
	return copy_below(root, st_image_path(image), st_image_path(image), error) &&
	       (!debug_path || g_str_has_prefix(debug_path, "/usr/lib/debug/") ||
		copy_below(root, debug_path, debug_path, error));
}

typedef struct {
	GTree *binaries;      /* From a path to a process that mapped it. */
	GHashTable *jit_maps; /* A set of paths. */
	int64_t started;
} Wanted;

static bool note_map(const StRecord *record, void *data)
{
	Wanted *wanted = data;
	if (record->kind != ST_RECORD_MAP || !record->map.path)
		return true;
	/* At time 0 perf lists what that process had before its exec(): this command itself. */
	if (wanted->started && record->pid == wanted->started && !record->time_ns)
		return true;
	const char *path = record->map.path;
	if (st_image_is_anonymous(path))
		g_hash_table_add(wanted->jit_maps,
				 g_strdup_printf("/tmp/perf-%" PRId64 ".map", record->pid));
	else if (*path == '/')
		g_tree_insert(wanted->binaries, g_strdup(path), GINT_TO_POINTER(record->pid));
	return true;
}

/* What is at its path now is another file. A process that still runs it has the old one. */
static char *find_deleted(const char *path, int pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *target = g_file_read_link(link, NULL);
	return g_strcmp0(target, path) ? NULL : g_steal_pointer(&link);
}

static bool keep_all(const char *root, GTree *binaries, StNotes *notes, GError **error)
{
	StImageSearch search = {.directories = (const char *[]){NULL}};
	size_t count = 0;
	for (GTreeNode *node = g_tree_node_first(binaries); node; node = g_tree_node_next(node)) {
		const char *path = g_tree_node_key(node);
		g_autofree char *running = NULL;
		g_autoptr(StImage) image = NULL;
		if (g_str_has_suffix(path, DELETED))
			running = find_deleted(path, GPOINTER_TO_INT(g_tree_node_value(node)));
		else
			image = st_image_open(&search, path, NULL, NULL);

		if (!image && !running)
			st_notes_add(notes, "%s is not kept: it is gone, or is no binary", path);
		else if (image ? keep_binary(root, image, error)
			       : copy_below(root, path, running, error))
			count++;
		else
			return false;
	}
	st_notes_add(notes, "kept %zu %s in %s", count, count == 1 ? "binary" : "binaries", root);
	return true;
}

bool st_keep_binaries(const char *trace, int64_t started, StNotes *notes, GError **error)
{
	g_autoptr(GTree) binaries =
		g_tree_new_full((GCompareDataFunc)(void (*)(void))strcmp, NULL, g_free, NULL);
	g_autoptr(GHashTable) jit_maps =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (!st_read_back(trace, note_map, &(Wanted){binaries, jit_maps, started}, error))
		return false;

	g_autofree char *root = g_build_filename(trace, ST_KEPT_BINARIES, NULL);
	GHashTableIter all;
	g_hash_table_iter_init(&all, jit_maps);
	for (void *path; g_hash_table_iter_next(&all, &path, NULL);)
		if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && !access(path, R_OK) &&
		    !copy_below(root, path, path, error))
			return false;
	return keep_all(root, binaries, notes, error);
}
