/*
 * Wraps the C library's calls that wait for time, input, a child or a barrier. No thread is known
 * to end such a wait, so they only tell where it is, and do nothing unless stacks are wanted.
 */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "hooks/real.h"
#include "hooks/waits/waiters.h"

/* Most reads do not wait, and asking costs less than unwinding. */
static bool lacks_input(int fd)
{
	int saved_errno = errno;
	long n_ready =
		syscall(SYS_ppoll, &(struct pollfd){fd, POLLIN}, 1, &(struct timespec){0}, NULL, 0);
	errno = saved_errno;
	return !n_ready;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, arguments, may_wait) \
	ST_EXPORT type name parameters; \
	ST_REAL(name) \
	type name parameters \
	{ \
		if (!st_waiters_take_stacks() || !(may_wait)) \
			return real_##name() arguments; \
		st_wait_enter_call(); \
		type result = real_##name() arguments; \
		st_wait_leave_call(); \
		return result; \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier) */
WRAP(unsigned, sleep, (unsigned seconds), (seconds), true)
WRAP(int, usleep, (useconds_t us), (us), true)
WRAP(int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left), true)
WRAP(int, clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
     (clock, flags, time, left), true)

WRAP(int, poll, (struct pollfd *fds, nfds_t n, int ms), (fds, n, ms), ms)
WRAP(int, ppoll, (struct pollfd *fds, nfds_t n, const struct timespec *time, const sigset_t *mask),
     (fds, n, time, mask), true)
WRAP(int, select, (int n, fd_set *in, fd_set *out, fd_set *odd, struct timeval *time),
     (n, in, out, odd, time), true)
WRAP(int, pselect,
     (int n, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *time, const sigset_t *mask),
     (n, in, out, odd, time, mask), true)
WRAP(int, epoll_wait, (int fd, struct epoll_event *events, int n, int ms), (fd, events, n, ms), ms)
WRAP(int, epoll_pwait, (int fd, struct epoll_event *events, int n, int ms, const sigset_t *mask),
     (fd, events, n, ms, mask), ms)

WRAP(ssize_t, read, (int fd, void *to, size_t n), (fd, to, n), lacks_input(fd))
WRAP(ssize_t, __read_chk, (int fd, void *to, size_t n, size_t room), (fd, to, n, room),
     lacks_input(fd))
WRAP(ssize_t, readv, (int fd, const struct iovec *to, int n), (fd, to, n), lacks_input(fd))
WRAP(ssize_t, recv, (int fd, void *to, size_t n, int flags), (fd, to, n, flags), lacks_input(fd))
WRAP(ssize_t, recvfrom,
     (int fd, void *to, size_t n, int flags, __SOCKADDR_ARG peer, socklen_t *size),
     (fd, to, n, flags, peer, size), lacks_input(fd))
WRAP(ssize_t, recvmsg, (int fd, struct msghdr *to, int flags), (fd, to, flags), lacks_input(fd))
WRAP(int, accept, (int fd, __SOCKADDR_ARG peer, socklen_t *size), (fd, peer, size), true)
WRAP(int, accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags),
     (fd, peer, size, flags), true)
WRAP(int, pthread_barrier_wait, (pthread_barrier_t *barrier), (barrier), true)
WRAP(int, fsync, (int fd), (fd), true)
WRAP(int, fdatasync, (int fd), (fd), true)

WRAP(pid_t, wait, (int *status), (status), true)
WRAP(pid_t, waitpid, (pid_t pid, int *status, int flags), (pid, status, flags), !(flags & WNOHANG))
WRAP(pid_t, wait3, (int *status, int flags, struct rusage *usage), (status, flags, usage),
     !(flags & WNOHANG))
WRAP(pid_t, wait4, (pid_t pid, int *status, int flags, struct rusage *usage),
     (pid, status, flags, usage), !(flags & WNOHANG))
WRAP(int, waitid, (idtype_t type, id_t id, siginfo_t *info, int flags), (type, id, info, flags),
     !(flags & WNOHANG))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier) */
/* clang-format on */
