#include "cli/progress.h"

#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdint.h>

#define QUIET_US G_USEC_PER_SEC
#define BAR_COLUMNS 20

typedef struct {
	int64_t inode; /* The key. A mapping's device need not be that of its file. */
	uint64_t size_bytes, position;
	bool was_open, is_open;
} File;

struct StProgress {
	GHashTable *files;
	uint64_t total_bytes;
	int64_t start_us;
	bool drawn;
};

static void add_files(StProgress *progress, const char *input)
{
	FTS *walk = fts_open((char *[]){(char *)input, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_F)
			continue;
		File *file = g_new(File, 1);
		*file = (File){(int64_t)entry->fts_statp->st_ino, entry->fts_statp->st_size};
		if (g_hash_table_add(progress->files, file))
			progress->total_bytes += entry->fts_statp->st_size;
	}
	if (walk)
		fts_close(walk);
}

bool st_progress_has_terminal(void)
{
	return tcgetpgrp(STDERR_FILENO) == getpgrp() && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

StProgress *st_progress_new(const GPtrArray *paths)
{
	StProgress *progress = g_new0(StProgress, 1);
	progress->files = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	progress->start_us = g_get_monotonic_time();
	for (size_t i = 0; i < paths->len; i++)
		add_files(progress, paths->pdata[i]);
	return progress;
}

static void erase(StProgress *progress)
{
	if (progress->drawn)
		fputs("\033[K", stderr);
	progress->drawn = false;
}

void st_progress_free(StProgress *progress)
{
	erase(progress);
	g_hash_table_unref(progress->files);
	g_free(progress);
}

static void see(File *file, uint64_t position)
{
	file->was_open = file->is_open = true;
	file->position = MAX(file->position, MIN(position, file->size_bytes));
}

static void see_descriptors(StProgress *progress)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		int fd = (int)strtol(name, NULL, 10);
		struct stat status;
		File *file = fstat(fd, &status) || !S_ISREG(status.st_mode)
				     ? NULL
				     : g_hash_table_lookup(progress->files,
							   &(int64_t){(int64_t)status.st_ino});
		if (file)
			see(file, MAX(lseek(fd, 0, SEEK_CUR), 0));
	}
}

/* source.ctf.fs moves a window over each stream file; our own source splits its mapping. */
static void see_mappings(StProgress *progress)
{
	enum { OFFSET = 2, INODE = 4, N_COLUMNS = 6 };
	g_autofree char *text = NULL;
	if (!g_file_get_contents("/proc/self/maps", &text, NULL, NULL))
		return;
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) columns = g_strsplit(*line, " ", N_COLUMNS);
		if (g_strv_length(columns) < N_COLUMNS)
			continue;
		int64_t inode = (int64_t)g_ascii_strtoull(columns[INODE], NULL, 10);
		File *file = g_hash_table_lookup(progress->files, &inode);
		if (file)
			see(file, g_ascii_strtoull(columns[OFFSET], NULL, 16));
	}
}

/* A file that was opened and closed between two looks is missed, so this never says too much. */
static uint64_t count_read_bytes(StProgress *progress)
{
	see_descriptors(progress);
	see_mappings(progress);

	uint64_t bytes = 0;
	GHashTableIter files;
	g_hash_table_iter_init(&files, progress->files);
	for (File *file; g_hash_table_iter_next(&files, (void **)&file, NULL);) {
		bytes += file->was_open && !file->is_open ? file->size_bytes : file->position;
		file->position = 0;
		file->is_open = false;
	}
	return bytes;
}

/* The cursor stays at the start of the line, so whatever a sink prints next covers the bar. */
void st_progress_update(StProgress *progress)
{
	uint64_t read_bytes = count_read_bytes(progress);
	if (g_get_monotonic_time() - progress->start_us < QUIET_US)
		return;
	if (read_bytes >= progress->total_bytes) {
		erase(progress);
		return;
	}

	double share = (double)read_bytes / (double)progress->total_bytes;
	g_autofree char *bar = g_strnfill((size_t)(share * BAR_COLUMNS), '#');
	g_autofree char *total = g_format_size(progress->total_bytes);
	fprintf(stderr, "[%-*s] %2d%% of %s\033[K\r", BAR_COLUMNS, bar, (int)(share * 100), total);
	progress->drawn = true;
}
