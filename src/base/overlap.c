#include "base/overlap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With a final slash, so that a prefix is a parent. NULL for a device, a pipe or nothing. */
static char *resolve(const char *path)
{
	if (!path || g_str_equal(path, "-") ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR | G_FILE_TEST_IS_DIR))
		return NULL;
	g_autofree char *real = realpath(path, NULL);
	return real ? g_build_filename(real, "/", NULL) : NULL;
}

bool st_overlap_check(const char *output, const char *input, GError **error)
{
	g_autofree char *written = resolve(output);
	g_autofree char *read = resolve(input);
	if (!written || !read)
		return true;
	const char *relation = NULL;
	if (g_str_has_prefix(read, written))
		relation = g_str_equal(read, written) ? "is" : "holds";
	else if (g_str_has_prefix(written, read) && g_file_test(output, G_FILE_TEST_IS_REGULAR))
		relation = "lies inside";
	return !relation ||
	       st_fail(error, ST_ERROR_PARAMETER,
		       "%s %s an input, which the output would replace: choose another path",
		       output, relation);
}

int st_overlap_hold(const char *input)
{
	return open(input, O_PATH | O_CLOEXEC);
}

/* Descriptors that were open before we ran, such as the lock of `flock FILE COMMAND`. */
#define MAX_INHERITED 256
static bool is_inherited[MAX_INHERITED];

/* Standard input is left out, since it may be read. */
__attribute__((constructor)) static void find_inherited(void)
{
	for (int fd = STDOUT_FILENO; fd < MAX_INHERITED; fd++)
		is_inherited[fd] = fcntl(fd, F_GETFD) == 0;
}

static bool check_mapped_files(const char *output, GError **error)
{
	g_autofree char *maps = NULL;
	g_file_get_contents("/proc/self/maps", &maps, NULL, NULL);
	g_auto(GStrv) lines = g_strsplit(maps ? maps : "", "\n", -1);
	for (char **line = lines; *line; line++)
		if (!st_overlap_check(output, strchr(*line, '/'), error))
			return false;
	return true;
}

bool st_overlap_check_open_files(const char *output, GError **error)
{
	if (!output || !g_file_test(output, G_FILE_TEST_EXISTS))
		return true;
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
		g_autofree char *link = g_build_filename("/proc/self/fd", name, NULL);
		int fd = (int)g_ascii_strtoll(name, NULL, 10);
		int flags = fd < MAX_INHERITED && is_inherited[fd] ? -1 : fcntl(fd, F_GETFL);
		bool is_read = flags >= 0 &&
			       (flags & O_PATH || ((flags & O_ACCMODE) == O_RDONLY &&
						   g_file_test(link, G_FILE_TEST_IS_REGULAR)));
		if (is_read && !st_overlap_check(output, link, error))
			return false;
	}
	return check_mapped_files(output, error);
}
