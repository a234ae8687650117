#include "symbols/search.h"

#include "base/text.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define DELETED " (deleted)"

bool st_search_is_deleted(const char *path)
{
	return g_str_has_suffix(path, DELETED);
}

static GStrv end_list(GPtrArray *paths)
{
	g_ptr_array_add(paths, NULL);
	return (GStrv)g_ptr_array_free(paths, FALSE);
}

GStrv st_search_debug_directories(const StImageSearch *search)
{
	GPtrArray *directories = g_ptr_array_new();
	for (const char *const *directory = search->directories; *directory; directory++)
		g_ptr_array_add(directories, g_canonicalize_filename(*directory, NULL));
	if (search->target_prefix) {
		g_autofree char *root = g_canonicalize_filename(search->target_prefix, NULL);
		g_ptr_array_add(directories, g_build_filename(root, SYSTEM_DEBUG_DIRECTORY, NULL));
	}
	g_ptr_array_add(directories, g_strdup(SYSTEM_DEBUG_DIRECTORY));
	/* perf record keeps each binary that it saw there. */
	g_ptr_array_add(directories, g_build_filename(g_get_home_dir(), ".debug", NULL));
	return end_list(directories);
}

static const char *file_name(const char *path)
{
	return g_str_equal(path, ST_KERNEL_PATH) ? "vmlinux" : st_text_basename(path);
}

static void add_own_place(GPtrArray *paths, const StImageSearch *search, const char *path)
{
	g_ptr_array_add(paths, search->target_prefix
				       ? g_build_filename(search->target_prefix, path, NULL)
				       : g_strdup(path));
}

static void add_in_directories(GPtrArray *paths, const StImageSearch *search, const char *path)
{
	for (const char *const *directory = search->directories; *directory; directory++) {
		g_ptr_array_add(paths, g_build_filename(*directory, path, NULL));
		g_ptr_array_add(paths, g_build_filename(*directory, file_name(path), NULL));
	}
}

static void add_by_build_id(GPtrArray *paths, const StImageSearch *search, const char *build_id)
{
	/* The last two forms are those of perf's cache. */
	static const char *const endings[] = {"", ".debug", "/elf", "/vdso"};
	g_auto(GStrv) directories = st_search_debug_directories(search);
	for (char **directory = directories; *directory; directory++)
		for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
			g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s%s", *directory,
							       build_id, build_id + 2, endings[i]));
}

/* Whole binaries come before debug files, which have no code. */
GStrv st_search_binary(const StImageSearch *search, const char *path, const char *build_id)
{
	GPtrArray *paths = g_ptr_array_new();
	add_own_place(paths, search, path);
	add_in_directories(paths, search, path);

	bool is_deleted = st_search_is_deleted(path);
	g_autofree char *plain = g_strndup(path, strlen(path) - (is_deleted ? strlen(DELETED) : 0));
	if (is_deleted) {
		add_in_directories(paths, search, plain);
		/* What is now at that path is probably an upgrade, which only a build id shows. */
		if (build_id)
			add_own_place(paths, search, plain);
	}
	if (build_id && search->target_prefix)
		g_ptr_array_add(paths, g_strdup(plain));
	if (build_id)
		add_by_build_id(paths, search, build_id);
	for (const char *const *directory = search->directories; *directory; directory++)
		g_ptr_array_add(paths,
				g_strdup_printf("%s/%s.debug", *directory, file_name(plain)));
	return end_list(paths);
}
