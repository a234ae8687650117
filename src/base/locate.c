#include "base/locate.h"

char *st_locate(const char *installed, const char *built, GError **error)
{
	g_autofree char *command = g_file_read_link("/proc/self/exe", error);
	if (!command)
		return NULL;

	g_autofree char *directory = g_path_get_dirname(command);
	g_autofree char *first = g_canonicalize_filename(installed, directory);
	g_autofree char *second = g_canonicalize_filename(built, directory);
	if (g_file_test(first, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&first);
	if (g_file_test(second, G_FILE_TEST_EXISTS))
		return g_steal_pointer(&second);
	st_fail(error, ST_ERROR_IO, "%s is missing: install bt2-stacktrace again", first);
	return NULL;
}
