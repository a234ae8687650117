/*
 * A recording's private directory and the tools that run for it. All of it goes away however the
 * command ends: a second process watches for a crash or SIGKILL.
 */
#pragma once

#include <sys/types.h>

#include "base/folder.h"

typedef struct {
	char *home;	    /* Short, as it holds sockets. */
	const char *draft;  /* The output directory, while it is being written. */
	uid_t uid;	    /* Whom the tools run as. */
	pid_t server;	    /* The one tool that keeps running, or 0. */
	int server_channel; /* A socket: its standard input. */
	pid_t watcher;
	int watcher_channel;
} StWorkspace;

/* `folder` outlives the result. With `keeps_draft`, it is committed if the command is killed. */
StWorkspace *st_workspace_new(StFolder *folder, bool keeps_draft, GError **error);
void st_workspace_free(StWorkspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StWorkspace, st_workspace_free)

/* For root: gives `uid` the directory and the draft, and runs the tools as that user. */
bool st_workspace_lend(StWorkspace *workspace, uid_t uid, GError **error);

/*
 * Tools run in the draft, with LTTNG_HOME set to `home`, and out of the terminal's reach. `argv`
 * ends with NULL. An error holds what the tool printed.
 */
bool st_workspace_run(StWorkspace *workspace, const char *const *argv, GError **error);
bool st_workspace_start_server(StWorkspace *workspace, const char *const *argv, GError **error);
bool st_workspace_server_is_running(const StWorkspace *workspace);
/* Sets `error` to `what`, followed by what the server printed. Returns false. */
bool st_workspace_blame_server(const StWorkspace *workspace, const char *what, GError **error);
/*
 * Sends the signal, waits (for ever if `patience_s` is 0), kills what is left of the server and
 * its children, and takes the draft back. Returns its status, as wait() gives it.
 */
int st_workspace_stop_server(StWorkspace *workspace, int signal_number, int patience_s);
