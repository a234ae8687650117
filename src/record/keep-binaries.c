#include "record/keep-binaries.h"

#include "convert/discover.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "symbols/image.h"

/* The canonical form of a path has no "..", so the copy stays below `root`. */
static bool copy_below(const char *root, const char *path, GError **error)
{
	g_autofree char *canonical = g_canonicalize_filename(path, "/");
	g_autofree char *copy = g_build_filename(root, canonical, NULL);
	g_autofree char *directory = g_path_get_dirname(copy);
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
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
	return (!stat(path, &original) &&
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
	return copy_below(root, st_image_path(image), error) &&
	       (!debug_path || g_str_has_prefix(debug_path, "/usr/lib/debug/") ||
		copy_below(root, debug_path, error));
}

bool st_keep_binaries(const char *trace, GHashTable *binaries, StNotes *notes, GError **error)
{
	g_autofree char *root = g_build_filename(trace, ST_KEPT_BINARIES, NULL);
	g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(binaries), (GCompareFunc)strcmp);
	StImageSearch search = {.directories = (const char *[]){NULL}};
	size_t count = 0;
	for (const GList *item = paths; item; item = item->next) {
		const char *path = item->data;
		/* Such as [vdso] and //anon. */
		if (*path != '/' || path[1] == '/')
			continue;
		g_autoptr(StImage) image = st_image_open(&search, path, NULL, NULL);
		if (!image)
			st_notes_add(notes, "%s is not kept: it is gone, or is no binary", path);
		else if (keep_binary(root, image, error))
			count++;
		else
			return false;
	}
	st_notes_add(notes, "kept %zu binaries in %s", count, root);
	return true;
}
