#include "record/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/draft.h"

#define POLL_US 5000
#define PATIENCE_MS 5000

/* The command sends its server's id, and 0 once that has ended. The channel closes with it. */
G_GNUC_NORETURN static void watch(const StWorkspace *workspace, void (*keep)(void *), void *data,
				  int channel)
{
	setsid();
	pid_t server = 0;
	for (pid_t sent; recv(channel, &sent, sizeof(sent), MSG_WAITALL) == sizeof(sent);)
		server = sent;

	if (server > 0) {
		kill(server, SIGTERM);
		for (int i = 0; i < PATIENCE_MS * 1000 / POLL_US && !kill(server, 0); i++)
			g_usleep(POLL_US);
		kill(-server, SIGKILL);
	}
	st_remove_tree(workspace->home);
	st_remove_tree(workspace->memory);
	if (server >= 0 && keep)
		keep(data);
	if (server >= 0)
		st_remove_tree(workspace->draft);
	_exit(0);
}

static void tell_watcher(const StWorkspace *workspace, pid_t server)
{
	send(workspace->watcher_channel, &server, sizeof(server), MSG_NOSIGNAL);
}

StWorkspace *st_workspace_new(const char *draft, void (*keep)(void *data), void *data,
			      GError **error)
{
	/* Not TMPDIR: a socket's path holds 107 bytes, and another user may have to reach it. */
	char home[] = "/tmp/bt2-stacktrace-XXXXXX";
	if (!g_mkdtemp(home)) {
		st_fail_errno(error, "cannot make a directory in /tmp");
		return NULL;
	}

	g_autofree char *memory = g_build_filename("/dev/shm", strrchr(home, '/'), NULL);
	int ends[2];
	StWorkspace workspace = {.home = home,
				 .memory = mkdir(memory, 0700) ? home : memory,
				 .draft = draft,
				 .uid = geteuid()};
	workspace.watcher = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (workspace.watcher < 0) {
		st_fail_errno(error, "cannot start a process");
		rmdir(workspace.memory);
		rmdir(home);
		return NULL;
	}
	close(ends[workspace.watcher ? 1 : 0]);
	if (!workspace.watcher)
		watch(&workspace, keep, data, ends[1]);
	workspace.watcher_channel = ends[0];
	workspace.home = g_strdup(home);
	workspace.memory = g_strdup(workspace.memory);
	/* What the user preloads is meant for the program. */
	workspace.environment = g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
	return g_memdup2(&workspace, sizeof(workspace));
}

void st_workspace_free(StWorkspace *workspace)
{
	st_workspace_stop_server(workspace, SIGTERM, PATIENCE_MS);
	/* An orderly end: the draft is its owner's affair. */
	tell_watcher(workspace, -1);
	shutdown(workspace->watcher_channel, SHUT_WR);
	waitpid(workspace->watcher, NULL, 0);
	close(workspace->watcher_channel);
	g_strfreev(workspace->environment);
	g_free(workspace->memory);
	g_free(workspace->home);
	g_free(workspace);
}

bool st_workspace_lend(StWorkspace *workspace, uid_t uid, GError **error)
{
	workspace->uid = uid;
	if (chown(workspace->home, uid, uid) || chown(workspace->memory, uid, uid) ||
	    chown(workspace->draft, uid, uid))
		return st_fail_errno(error,
				     "root records through the user id %u, which cannot be given "
				     "the output directory; choose another, or record as an "
				     "ordinary user",
				     uid);
	return true;
}

static void enter_workspace(void *data)
{
	const StWorkspace *workspace = data;
	sigset_t none;
	sigemptyset(&none);
	setpgid(0, 0);
	sigprocmask(SIG_SETMASK, &none, NULL);
	uid_t uid = workspace->uid;
	if (uid != geteuid() && (setgroups(0, NULL) || setgid(uid) || setuid(uid)))
		_exit(126);
}

static char *log_path(const StWorkspace *workspace, bool of_server)
{
	return g_build_filename(workspace->home, of_server ? "server.log" : "tool.log", NULL);
}

static bool spawn(StWorkspace *workspace, const char *const *argv, int input, bool is_server,
		  pid_t *pid, GError **error)
{
	g_autofree char *path = log_path(workspace, is_server);
	int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (log < 0)
		return st_fail_errno(error, "cannot write %s", path);

	bool started =
		g_spawn_async_with_fds(workspace->draft, (char **)argv, workspace->environment,
				       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
				       enter_workspace, workspace, pid, input, log, log, error);
	close(log);
	return started;
}

static bool blame(const StWorkspace *workspace, bool server, const char *what, GError **error)
{
	g_autofree char *path = log_path(workspace, server);
	g_autofree char *text = NULL;
	bool printed = g_file_get_contents(path, &text, NULL, NULL) && *g_strstrip(text);
	return st_fail(error, ST_ERROR_IO, "%s%s%s", what, printed ? ":\n" : "",
		       printed ? text : "");
}

bool st_workspace_run(StWorkspace *workspace, const char *const *argv, GError **error)
{
	pid_t pid = 0;
	int status = 0;
	if (!spawn(workspace, argv, -1, false, &pid, error))
		return false;
	if (waitpid(pid, &status, 0) == pid && !status)
		return true;
	g_autofree char *command = g_strjoinv(" ", (char **)argv);
	g_autofree char *what = g_strdup_printf("`%s` failed", command);
	return blame(workspace, false, what, error);
}

bool st_workspace_start_server(StWorkspace *workspace, const char *const *argv, GError **error)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return st_fail_errno(error, "cannot start %s", argv[0]);
	bool started = spawn(workspace, argv, ends[1], true, &workspace->server, error);
	close(ends[1]);
	if (!started) {
		close(ends[0]);
		return false;
	}
	workspace->server_channel = ends[0];
	tell_watcher(workspace, workspace->server);
	return true;
}

bool st_workspace_server_is_running(const StWorkspace *workspace)
{
	siginfo_t info = {0};
	return !waitid(P_PID, workspace->server, &info, WEXITED | WNOHANG | WNOWAIT) &&
	       !info.si_pid;
}

bool st_workspace_blame_server(const StWorkspace *workspace, const char *what, GError **error)
{
	return blame(workspace, true, what, error);
}

static int take_back(const char *path, const struct stat *status G_GNUC_UNUSED,
		     int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
	return lchown(path, geteuid(), getegid());
}

int st_workspace_stop_server(StWorkspace *workspace, int signal_number, int patience_ms)
{
	pid_t server = workspace->server;
	if (!server)
		return 0;

	/* Its children become ours, so that they too can be waited for. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	kill(server, signal_number);
	int64_t deadline_us = g_get_monotonic_time() + (int64_t)patience_ms * 1000;
	while (st_workspace_server_is_running(workspace) &&
	       (!patience_ms || g_get_monotonic_time() < deadline_us))
		g_usleep(POLL_US);
	kill(-server, SIGKILL);
	tell_watcher(workspace, 0);
	close(workspace->server_channel);
	workspace->server = 0;

	int status = 0;
	waitpid(server, &status, 0);
	while (waitpid(-server, NULL, 0) > 0)
		continue;
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	if (workspace->uid != geteuid())
		nftw(workspace->draft, take_back, 16, FTW_PHYS | FTW_MOUNT);
	return status;
}
