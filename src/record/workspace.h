/*
 * A recording's private directory and the tools that run for it. All of it goes away however the
 * command ends: a second process watches for a crash or SIGKILL.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
	char *home;	   /* Short, as it holds sockets. */
	char *memory;	   /* For files that are mapped: in /dev/shm, or else the same as `home`. */
	const char *draft; /* The output directory, while it is being written. */
	char **environment; /* Of the tools. */
	uid_t uid;	    /* Whom the tools run as. */
	pid_t server;	    /* The one tool that keeps running, or 0. */
	int server_channel; /* A socket: its standard input. */
	pid_t watcher;
	int watcher_channel;
} StWorkspace;

/*
 * `draft` outlives the result. If the command is killed, the watcher calls `keep` (unless NULL)
 * with its own copy of the memory as it is now, and then removes what is left of the draft.
 */
StWorkspace *st_workspace_new(const char *draft, void (*keep)(void *data), void *data,
			      GError **error);
void st_workspace_free(StWorkspace *workspace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StWorkspace, st_workspace_free)

/* For root: gives `uid` the directories and the draft, and runs the tools as that user. */
bool st_workspace_lend(StWorkspace *workspace, uid_t uid, GError **error);

/*
 * Tools run in the draft, and out of the terminal's reach. `argv`
 * ends with NULL. An error holds what the tool printed.
 */
bool st_workspace_run(StWorkspace *workspace, const char *const *argv, GError **error);
bool st_workspace_start_server(StWorkspace *workspace, const char *const *argv, GError **error);
bool st_workspace_server_is_running(const StWorkspace *workspace);
/* Sets `error` to `what`, followed by what the server printed. Returns false. */
bool st_workspace_blame_server(const StWorkspace *workspace, const char *what, GError **error);
/*
 * Sends the signal, waits (for ever if `patience_ms` is 0), kills what is left of the server and
 * its children, and takes the draft back. Returns its status, as wait() gives it.
 */
int st_workspace_stop_server(StWorkspace *workspace, int signal_number, int patience_ms);
