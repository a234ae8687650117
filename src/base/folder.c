#include "base/folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/draft.h"

struct StFolder {
	char *path;
	char *draft_path;
	int lock;
	bool overwrite;
};

static bool check_replaceable(const char *path, bool overwrite, GError **error)
{
	if (!g_file_test(path, G_FILE_TEST_EXISTS))
		return true;
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	if (!directory || access(path, W_OK))
		return st_fail_errno(error, "cannot write the directory %s", path);

	g_autofree char *current = realpath(".", NULL);
	g_autofree char *inside = g_strconcat(current ? current : "", "/", NULL);
	g_autofree char *prefix = g_build_filename(path, "/", NULL);
	if (g_str_has_prefix(inside, prefix))
		return st_fail(error, ST_ERROR_IO,
			       "%s holds the current directory: choose another `path`", path);
	if (!overwrite && g_dir_read_name(directory))
		return st_fail(
			error, ST_ERROR_IO,
			"%s is not empty: set overwrite=true to replace it, or choose another "
			"`path`",
			path);
	return true;
}

StFolder *st_folder_open(const char *path, bool overwrite, GError **error)
{
	if (g_str_equal(path, "-")) {
		st_fail(error, ST_ERROR_PARAMETER,
			"this output is a directory, and cannot go to standard output");
		return NULL;
	}

	g_autoptr(StFolder) folder = g_new0(StFolder, 1);
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	folder->lock = -1;
	folder->overwrite = overwrite;
	folder->path = realpath(absolute, NULL);
	if (!folder->path)
		folder->path = g_steal_pointer(&absolute);
	if (!check_replaceable(folder->path, overwrite, error))
		return NULL;
	folder->lock = st_draft_make_directory(folder->path, &folder->draft_path);
	if (folder->lock >= 0)
		return g_steal_pointer(&folder);
	if (errno == EBUSY)
		st_fail(error, ST_ERROR_IO,
			"another run is writing %s: wait for its end, or choose another path",
			path);
	else
		st_fail_errno(error, "cannot write the directory %s", folder->path);
	return NULL;
}

void st_folder_free(StFolder *folder)
{
	if (folder->draft_path)
		st_remove_tree(folder->draft_path);
	if (folder->lock >= 0)
		close(folder->lock);
	g_free(folder->draft_path);
	g_free(folder->path);
	g_free(folder);
}

StOutput *st_folder_add(StFolder *folder, const char *name, GError **error)
{
	g_autofree char *path = g_build_filename(folder->draft_path, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	g_mkdir_with_parents(parent, 0777);
	StOutput *output = st_output_open(path, error);
	if (output) {
		g_free(output->name);
		output->name = g_build_filename(folder->path, name, NULL);
	}
	return output;
}

bool st_folder_add_text(StFolder *folder, const char *name, const GString *text, GError **error)
{
	g_autoptr(StOutput) output = st_folder_add(folder, name, error);
	if (!output)
		return false;
	st_output_write(output, text->str, text->len);
	return st_output_commit(output, error);
}

const char *st_folder_draft_path(const StFolder *folder)
{
	return folder->draft_path;
}

/* The old directory moves into a draft of its own, and is put back if the new one cannot follow. */
static bool replace(StFolder *folder, GError **error)
{
	g_autofree char *old = NULL;
	int lock = st_draft_make_directory(folder->draft_path, &old);
	if (lock < 0)
		return st_fail_errno(error, "cannot replace %s", folder->path);
	g_autofree char *moved = g_build_filename(old, "old", NULL);
	bool ok = (!rename(folder->path, moved) && !rename(folder->draft_path, folder->path)) ||
		  st_fail_errno(error, "cannot replace %s", folder->path);
	if (ok) {
		st_remove_tree(old);
	} else {
		rename(moved, folder->path);
		rmdir(old);
	}
	close(lock);
	return ok;
}

bool st_folder_commit(StFolder *folder, GError **error)
{
	if (rename(folder->draft_path, folder->path)) {
		if (!folder->overwrite || (errno != ENOTEMPTY && errno != EEXIST))
			return st_fail_errno(error, "cannot write the directory %s", folder->path);
		if (!replace(folder, error))
			return false;
	}
	g_clear_pointer(&folder->draft_path, g_free);
	return true;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *st_folder_list(const char *directory, GError **error)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, error);
	if (!entries)
		return NULL;
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	for (const char *name; (name = g_dir_read_name(entries));) {
		if (name[0] != '.')
			g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
	}
	g_ptr_array_sort(paths, compare_paths);
	return paths;
}
