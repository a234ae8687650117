#include "read/ftrace/dat.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "read/ftrace/dat-print.h"

bool st_ftrace_dat_begins(const char *head, size_t head_bytes)
{
	static const char magic[] = "\x17\x08\x44tracing";
	return head_bytes >= strlen(magic) && !memcmp(head, magic, strlen(magic));
}

void st_ftrace_dat_close(pid_t child)
{
	/* A program that ignores SIGCHLD has no child to wait for, and its id may be another's. */
	if (waitpid(child, NULL, WNOHANG) == 0) {
		kill(child, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	}
}

#if ST_WITH_TRACECMD

/* The child keeps nothing of its parent's but the pipe. */
static G_NORETURN void run_child(const char *path, int pipe_end)
{
	static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGPIPE, SIGPROF};
	for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
		signal(fatal[i], SIG_DFL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	/* The library prints its complaints. The path may be /dev/fd/N, or /dev/stdin. */
	enum { OUT_FILENO = STDERR_FILENO + 1 };
	int file = open(path, O_RDONLY), nowhere = open("/dev/null", O_WRONLY);
	dup2(file, STDIN_FILENO);
	dup2(nowhere, STDOUT_FILENO);
	dup2(nowhere, STDERR_FILENO);
	dup2(pipe_end, OUT_FILENO);
	closefrom(OUT_FILENO + 1);
	FILE *out = fdopen(OUT_FILENO, "w");
	if (out) {
		if (st_ftrace_dat_print(STDIN_FILENO, out))
			fputs(ST_FTRACE_DAT_END "\n", out);
		fflush(out);
	}
	_exit(0);
}

StInput *st_ftrace_dat_open(const char *path, pid_t *child, GError **error)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC)) {
		st_fail_errno(error, "cannot read %s", path);
		return NULL;
	}
	g_autoptr(StInput) text = st_input_take(ends[0], path);
	pid_t pid = fork();
	if (!pid)
		run_child(path, ends[1]);
	if (pid < 0)
		st_fail_errno(error, "cannot start a process to read %s", path);
	close(ends[1]);
	*child = MAX(pid, 0);
	return pid > 0 ? g_steal_pointer(&text) : NULL;
}

#else

StInput *st_ftrace_dat_open(const char *path, pid_t *child G_GNUC_UNUSED, GError **error)
{
	st_fail(error, ST_ERROR_UNSUPPORTED,
		"%s is a trace.dat, which this build cannot read; give the text of `trace-cmd "
		"report "
		"-t -l`, or install libtracecmd-dev and build with -DST_WITH_TRACECMD=ON",
		path);
	return NULL;
}

#endif
