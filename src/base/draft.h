/*
 * A draft is an output that is still being written: a hidden file or directory beside the path that
 * it will take. Its maker holds a lock on it. A draft with no lock was left by a run that was
 * killed, and is removed when the next draft is made in that directory.
 */
#pragma once

/* Root's recordings are written under this id, which distributions reserve and give to no one. */
#define ST_BORROWED_UID 65533

/*
 * Both return a descriptor that holds the lock, and set `*draft_path`; or -1, and set errno.
 * The file is open for writing. A directory's name follows from `path`, so that a second one for
 * the same path fails with EBUSY.
 */
int st_draft_make_file(const char *path, char **draft_path);
int st_draft_make_directory(const char *path, char **draft_path);

/* Removes `path` with all that it holds, as far as it can. Links are not followed. */
void st_remove_tree(const char *path);
