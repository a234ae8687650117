#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX ".stacktrace-"
#define N_LETTERS 6
#define MAX_TRIES 100

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	remove(path);
	return 0;
}

void st_remove_tree(const char *path)
{
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool is_at(int fd, const char *path)
{
	struct stat opened, named;
	return !fstat(fd, &opened) && !lstat(path, &named) && opened.st_dev == named.st_dev &&
	       opened.st_ino == named.st_ino;
}

static void remove_if_abandoned(const char *path)
{
	struct stat status;
	if (lstat(path, &status) || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
	    (status.st_uid != geteuid() && status.st_uid != ST_BORROWED_UID))
		return;
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return;
	if (!flock(fd, LOCK_EX | LOCK_NB) && is_at(fd, path))
		st_remove_tree(path);
	close(fd);
}

static void remove_abandoned(const char *directory)
{
	/* The many files of a directory that is itself a draft go with it. */
	g_autoptr(GDir) entries = strstr(directory, PREFIX) ? NULL : g_dir_open(directory, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		if (!g_str_has_prefix(name, PREFIX) || strlen(name) != strlen(PREFIX) + N_LETTERS)
			continue;
		g_autofree char *path = g_build_filename(directory, name, NULL);
		remove_if_abandoned(path);
	}
}

/*
 * Until it is locked, another run may take a new draft for an abandoned one. Then this closes `fd`
 * and returns false. A file system with no locks keeps its drafts.
 */
static bool lock(int fd, const char *draft)
{
	if ((!flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK) && is_at(fd, draft))
		return true;
	close(fd);
	errno = EBUSY;
	return false;
}

int st_draft_make_file(const char *path, char **draft_path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	remove_abandoned(directory);
	for (int i = 0; i < MAX_TRIES; i++) {
		g_autofree char *draft = g_build_filename(directory, PREFIX "XXXXXX", NULL);
		int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
		if (fd < 0)
			return -1;
		if (lock(fd, draft)) {
			*draft_path = g_steal_pointer(&draft);
			return fd;
		}
	}
	return -1;
}

int st_draft_make_directory(const char *path, char **draft_path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
	g_autofree char *draft_name = g_strdup_printf(PREFIX "%.*s", N_LETTERS, hash);
	g_autofree char *draft = g_build_filename(directory, draft_name, NULL);
	remove_abandoned(directory);
	for (int i = 0; i < MAX_TRIES; i++) {
		if (mkdir(draft, 0777)) {
			errno = errno == EEXIST ? EBUSY : errno;
			return -1;
		}
		int fd = open(draft, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd >= 0 && lock(fd, draft)) {
			*draft_path = g_steal_pointer(&draft);
			return fd;
		}
		g_usleep(1000);
	}
	return -1;
}
