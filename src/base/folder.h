/* An output directory. It is built beside its path, which it takes only when committed. */
#pragma once

#include "base/output.h"

typedef struct StFolder StFolder;

/* Fails at once if `path` holds anything and `overwrite` is false, or another run is writing it. */
StFolder *st_folder_open(const char *path, bool overwrite, GError **error);
/* Without a commit, whatever was at the path stays. */
void st_folder_free(StFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StFolder, st_folder_free)

/* A file at the relative path `name`, with its directories. The caller commits it. */
StOutput *st_folder_add(StFolder *folder, const char *name, GError **error);
bool st_folder_add_text(StFolder *folder, const char *name, const GString *text, GError **error);
/* Where the directory is being built: the place for scratch files too. */
const char *st_folder_draft_path(const StFolder *folder);
bool st_folder_commit(StFolder *folder, GError **error);

/* The paths of a directory's entries, sorted, without the hidden ones. */
GPtrArray *st_folder_list(const char *directory, GError **error);
