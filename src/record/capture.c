#include "record/capture.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/locate.h"

#define HELD_BYTES (256 << 10)

static bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t number = g_ascii_strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
	if (!number || number >= 1 << 30 || !unit ||
	    !g_strv_contains((const char *[]){"", "B", "iB", NULL}, end + 1))
		return st_fail(error, ST_ERROR_PARAMETER,
			       "--buffer-size must be a size such as 512K, 64M or 1G, not `%s`",
			       text);
	for (*bytes = 1; *bytes < number << 10 * (unit - units + 1);)
		*bytes *= 2;
	return true;
}

StCapture *st_capture_new(const StParams *params, char **argv, GError **error)
{
	uint64_t buffer_bytes = 0;
	const char *size = st_params_string(params, "buffer-size");
	if (size && !parse_size(size, &buffer_bytes, error))
		return NULL;

	StCapture *capture = g_new(StCapture, 1);
	*capture = (StCapture){
		.params = params,
		.buffer_bytes = buffer_bytes,
		.program = *argv,
		.program_path = *argv ? g_find_program_in_path(*argv) : NULL,
		.argv = g_strdupv(argv),
		.environment = g_get_environ(),
		.origin_ns = (int64_t)(st_ctf_clock_ns(CLOCK_REALTIME) -
				       st_ctf_clock_ns(CLOCK_MONOTONIC)),
		.incomplete = g_ptr_array_new_with_free_func(g_free),
	};
	static const char *const no_directories[] = {NULL};
	static const StImageSearch search = {.directories = no_directories};
	if (capture->program_path)
		capture->executable = st_image_open(&search, capture->program_path, NULL, NULL);
	return capture;
}

void st_capture_free(StCapture *capture)
{
	g_clear_pointer(&capture->executable, st_image_free);
	g_ptr_array_unref(capture->incomplete);
	g_strfreev(capture->environment);
	g_strfreev(capture->argv);
	g_free(capture->program_path);
	g_free(capture);
}

bool st_capture_is_attached(const StCapture *capture)
{
	return st_params_given(capture->params, "pid") || st_params_given(capture->params, "cpu");
}

uint64_t st_capture_count_free_bytes(const StCapture *capture)
{
	struct statvfs disk;
	if (statvfs(capture->workspace->draft, &disk))
		return 0;
	return (uint64_t)disk.f_bavail * disk.f_frsize;
}

int st_capture_hold_room(const StCapture *capture)
{
	g_autofree char *path = g_build_filename(capture->workspace->draft, ".room", NULL);
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0) {
		unlink(path);
		posix_fallocate(fd, 0, HELD_BYTES);
	}
	return fd;
}

void st_capture_set_variable(StCapture *capture, const char *name, const char *value)
{
	capture->environment = value ? g_environ_setenv(capture->environment, name, value, TRUE)
				     : g_environ_unsetenv(capture->environment, name);
}

void st_capture_append_to_variable(StCapture *capture, const char *name, const char *item)
{
	const char *old = g_environ_getenv(capture->environment, name);
	g_autofree char *value = old && *old ? g_strjoin(":", old, item, NULL) : g_strdup(item);
	st_capture_set_variable(capture, name, value);
}

char *st_capture_find_library(const char *name, GError **error)
{
	g_autofree char *installed = g_build_filename(ST_INSTALLED_LIBRARIES, name, NULL);
	g_autofree char *built = g_build_filename(ST_BUILT_LIBRARIES, name, NULL);
	return st_locate(installed, built, error);
}

void st_capture_preload(StCapture *capture, const char *name)
{
	/* A program built with AddressSanitizer otherwise refuses to start under any preload. */
	static const char any_order[] = "verify_asan_link_order=0";
	const char *options = g_environ_getenv(capture->environment, "ASAN_OPTIONS");
	if (!options || !g_str_has_suffix(options, any_order))
		st_capture_append_to_variable(capture, "ASAN_OPTIONS", any_order);
	st_capture_append_to_variable(capture, "LD_PRELOAD", name);
}

bool st_capture_preload_own(StCapture *capture, const char *name, GError **error)
{
	g_autofree char *path = st_capture_find_library(name, error);
	if (!path)
		return false;
	/* A space separates in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
	if (strchr(path, ' ')) {
		g_autofree char *directory = g_path_get_dirname(path);
		st_capture_append_to_variable(capture, "LD_LIBRARY_PATH", directory);
		st_capture_preload(capture, name);
	} else {
		st_capture_preload(capture, path);
	}
	return true;
}

void st_capture_add_incomplete(StCapture *capture, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_ptr_array_add(capture->incomplete, g_strdup_vprintf(format, arguments));
	va_end(arguments);
}
