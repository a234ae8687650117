#include "record/stream-count.h"

#include <glib/gstdio.h>

#include "base/folder.h"
#include "read/direct/trace.h"

void st_stream_count_keep(const char *path, const char *text, size_t count)
{
	g_autofree char *block = g_strdup_printf("\nenv {\n\t" ST_ENV_STREAMS " = %zu;\n", count);
	g_autoptr(GString) counted = g_string_new(text);
	GStatBuf file;
	if (g_string_replace(counted, "\nenv {\n", block, 1) && !g_stat(path, &file))
		g_file_set_contents_full(path, counted->str, -1, G_FILE_SET_CONTENTS_CONSISTENT,
					 (int)(file.st_mode & ACCESSPERMS), NULL);
}

void st_stream_count_keep_own(const char *directory)
{
	g_autoptr(GPtrArray) folders = st_folder_list(directory, NULL);
	for (size_t i = 0; folders && i < folders->len; i++) {
		g_autoptr(StDirectTrace) trace = st_direct_trace_open(folders->pdata[i], NULL);
		g_autofree char *path = g_build_filename(folders->pdata[i], "metadata", NULL);
		g_autofree char *text = NULL;
		if (trace && g_file_get_contents(path, &text, NULL, NULL))
			st_stream_count_keep(path, text, st_direct_trace_count_streams(trace));
	}
}
