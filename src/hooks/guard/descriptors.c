/*
 * Keeps LTTng's descriptors and the program's apart. If the program closed or replaced one of
 * LTTng's, LTTng would write into whichever file got its number.
 *
 * LTTng's fd helper makes close() spare them. This file adds the other ways to close, and moves
 * them away from the low numbers, which programs and shells pass to dup2().
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks/real.h"

enum { UNSHARE_FLAG = 1 << 1, HIGH_DESCRIPTOR = 512 };

/* LTTng passes each new descriptor through this, and goes on with the number that it returns. */
ST_EXPORT int lttng_ust_add_fd_to_tracker(int fd);

ST_REAL(lttng_ust_add_fd_to_tracker)
ST_REAL(syscall)

static unsigned descriptor_limit(void)
{
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur > INT_MAX ? INT_MAX
									    : limit.rlim_cur;
}

int lttng_ust_add_fd_to_tracker(int fd)
{
	int lowest = descriptor_limit() / 2 < HIGH_DESCRIPTOR ? (int)descriptor_limit() / 2
							      : HIGH_DESCRIPTOR;
	int moved = fd < lowest ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;
	if (moved < 0)
		return real_lttng_ust_add_fd_to_tracker()(fd);
	int tracked = real_lttng_ust_add_fd_to_tracker()(moved);
	real_syscall()(SYS_close, tracked < 0 ? moved : fd);
	return tracked;
}

/* Returns false without /proc. It does not allocate, since a child of vfork() may call it. */
static bool close_listed(unsigned first, unsigned last)
{
	int directory = open("/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return false;
	_Alignas(struct dirent64) char entries[1024];
	for (ssize_t size; (size = getdents64(directory, entries, sizeof(entries))) > 0;) {
		for (const char *at = entries; at < entries + size;) {
			const struct dirent64 *entry = (const struct dirent64 *)at;
			unsigned long fd = strtoul(entry->d_name, NULL, 10);
			if (*entry->d_name != '.' && (int)fd != directory && fd >= first &&
			    fd <= last)
				close((int)fd);
			at += entry->d_reclen;
		}
	}
	close(directory);
	return true;
}

static int close_own(unsigned first, unsigned last, int flags)
{
	/* Any other flag only marks descriptors, and an empty range is an error. */
	if (flags & ~UNSHARE_FLAG || first > last)
		return (int)real_syscall()(SYS_close_range, first, last, flags);
	if (flags && unshare(CLONE_FILES))
		return -1;

	/* Unlike close(), this call is no cancellation point, and leaves errno alone. */
	int saved_errno = errno, cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (!close_listed(first, last))
		for (unsigned fd = first, limit = descriptor_limit(); fd <= last && fd < limit;
		     fd++)
			close((int)fd);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT int close_range(unsigned first, unsigned last, int flags)
{
	return close_own(first, last, flags);
}

ST_EXPORT void closefrom(int first)
{
	close_own(first < 0 ? 0 : first, UINT_MAX, 0);
}

/* Programs that also run on older C libraries make the system call themselves. */
ST_EXPORT long syscall(long number, ...)
{
	long words[6];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (number == SYS_close_range)
		return close_own(words[0], words[1], (int)words[2]);
	if (number == SYS_close)
		return close((int)words[0]);
	return real_syscall()(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
