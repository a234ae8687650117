#include "record/program.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_NS 20000000

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int other_signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPIPE, SIGCHLD};

static sigset_t held_signals(void)
{
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
		sigaddset(&set, ending_signals[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(other_signals); i++)
		sigaddset(&set, other_signals[i]);
	return set;
}

static bool is_ending(int number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
		if (ending_signals[i] == number)
			return true;
	return false;
}

void st_signals_hold(sigset_t *original)
{
	sigset_t set = held_signals();
	sigprocmask(SIG_BLOCK, &set, original);
	/* If the caller left it ignored, children would have no exit status. */
	signal(SIGCHLD, SIG_DFL);
}

int st_signals_pending(void)
{
	sigset_t set;
	sigpending(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(ending_signals); i++)
		if (sigismember(&set, ending_signals[i]))
			return ending_signals[i];
	return 0;
}

static bool has_ended(pid_t child)
{
	siginfo_t info = {0};
	return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

void st_signals_wait(pid_t child, int64_t timeout_ns)
{
	sigset_t set = held_signals();
	int64_t deadline_us = g_get_monotonic_time() + timeout_ns / 1000;
	while (!has_ended(child)) {
		int64_t left_us = deadline_us - g_get_monotonic_time();
		struct timespec left = {left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};
		if ((timeout_ns && left_us <= 0) ||
		    is_ending(sigtimedwait(&set, NULL, timeout_ns ? &left : NULL)))
			return;
	}
}

void st_signals_release(const sigset_t *original)
{
	sigset_t set = held_signals();
	while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
		continue;
	sigprocmask(SIG_SETMASK, original, NULL);
}

G_GNUC_NORETURN static void become(char **argv, char **environment, const sigset_t *mask,
				   int channel)
{
	/* SIGKILL is the one signal that the command cannot pass on. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	char go;
	if (read(channel, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvpe(argv[0], argv, environment);
		int number = errno;
		send(channel, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(1);
}

StProgram *st_program_new(char **argv, char **environment, const sigset_t *mask, GError **error)
{
	int ends[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid < 0) {
		st_fail_errno(error, "cannot start %s", argv[0]);
		return NULL;
	}
	close(ends[pid ? 1 : 0]);
	if (!pid)
		become(argv, environment, mask, ends[1]);
	return g_memdup2(&(StProgram){pid, ends[0], argv[0]}, sizeof(StProgram));
}

void st_program_free(StProgram *program)
{
	if (program->pid) {
		kill(program->pid, SIGKILL);
		waitpid(program->pid, NULL, 0);
	}
	close(program->channel);
	g_free(program);
}

bool st_program_start(StProgram *program, int *status, GError **error)
{
	int number;
	send(program->channel, "", 1, MSG_NOSIGNAL);
	if (recv(program->channel, &number, sizeof(number), MSG_WAITALL) == sizeof(number)) {
		*status = W_EXITCODE(number == ENOENT ? 127 : 126, 0);
		errno = number;
		return st_fail_errno(error, "cannot run %s", program->name);
	}
	return true;
}

int st_program_await_signal(const StProgram *program)
{
	sigset_t set = held_signals();
	siginfo_t info;
	/* What the terminal sends reaches the program by itself. */
	if (sigtimedwait(&set, &info, &(struct timespec){.tv_nsec = POLL_NS}) > 0 &&
	    info.si_code <= SI_USER && info.si_pid != program->pid && info.si_pid != getpid())
		return info.si_signo;
	return 0;
}

bool st_program_has_ended(StProgram *program, int *status)
{
	if (waitpid(program->pid, status, WNOHANG))
		program->pid = 0;
	return !program->pid;
}
