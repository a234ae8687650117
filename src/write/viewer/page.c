#include "write/viewer/page.h"

extern const char st_viewer_index_html[], st_viewer_page_css[], st_viewer_format_js[],
	st_viewer_list_js[], st_viewer_overview_js[], st_viewer_site_js[], st_viewer_pointer_js[],
	st_viewer_perfetto_js[], st_viewer_lines_js[], st_viewer_page_js[];

static const struct {
	const char *path, *text;
} files[] = {
	{"index.html", st_viewer_index_html},	     {"page/page.css", st_viewer_page_css},
	{"page/format.js", st_viewer_format_js},     {"page/list.js", st_viewer_list_js},
	{"page/overview.js", st_viewer_overview_js}, {"page/site.js", st_viewer_site_js},
	{"page/pointer.js", st_viewer_pointer_js},   {"page/perfetto.js", st_viewer_perfetto_js},
	{"page/lines.js", st_viewer_lines_js},	     {"page/page.js", st_viewer_page_js},
};

/* Of each file, to keep the run's time and memory flat. */
#define CHECKED_BYTES (4 << 20)

/*
 * trace.js holds each part's times, size and number of calls, and the first part adds names.
 * Reading every part again would slow the run down.
 */
static char *identify_site(const StFolder *folder)
{
	static const char *const data[] = {"trace.js", "console.js", "parts/000001.pftrace"};
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
	for (size_t i = 0; i < G_N_ELEMENTS(data); i++) {
		g_autofree char *path =
			g_build_filename(st_folder_draft_path(folder), data[i], NULL);
		g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
		/* An empty trace has no part. */
		if (file)
			g_checksum_update(
				sum, (guchar *)g_mapped_file_get_contents(file),
				(gssize)MIN(g_mapped_file_get_length(file), CHECKED_BYTES));
	}
	return g_strdup(g_checksum_get_string(sum));
}

bool st_page_write(StFolder *folder, GError **error)
{
	g_autofree char *id = identify_site(folder);
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(GString) text = g_string_new(files[i].text);
		g_string_replace(text, "@SITE_ID@", id, 0);
		if (!st_folder_add_text(folder, files[i].path, text, error))
			return false;
	}
	return true;
}
