#include "hooks/ctf/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define BIT(signal) ((uint64_t)1 << ((signal)-1))

/* The C library keeps this signal for itself, and lets no program block it. */
#define CANCEL_SIGNAL 32

static _Thread_local __attribute__((tls_model("initial-exec"))) int shield_depth;

StShield st_shield_raise(void)
{
	/* A blocked fault would kill the program without running its handler. */
	static const uint64_t blocked = ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGSYS) | BIT(SIGTRAP));
	StShield shield = {.error = errno};
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &shield.mask, sizeof blocked);
	__atomic_add_fetch(&shield_depth, 1, __ATOMIC_SEQ_CST);
	return shield;
}

void st_shield_lower(const StShield *shield)
{
	__atomic_sub_fetch(&shield_depth, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &shield->mask, NULL, sizeof shield->mask);
	errno = shield->error;
}

bool st_shield_is_up(void)
{
	if (!shield_depth)
		return false;
	/* A task of clone() may share this thread's variables. */
	uint64_t mask = 0;
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
	return mask & BIT(CANCEL_SIGNAL);
}

int st_system_open(int folder, const char *name, int flags)
{
	return syscall(SYS_openat, folder, name, flags | O_CLOEXEC, 0666);
}

void st_system_close(const int *descriptor)
{
	if (*descriptor >= 0)
		syscall(SYS_close, *descriptor);
}

void *st_system_map(int descriptor, uint64_t offset, size_t bytes, int protection)
{
	long flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	void *memory = (void *)syscall(SYS_mmap, NULL, bytes, (long)protection, flags,
				       (long)descriptor, offset);
	return memory == MAP_FAILED ? NULL : memory;
}

void st_system_unmap(const void *memory, size_t bytes)
{
	if (memory)
		syscall(SYS_munmap, memory, bytes);
}

void st_system_wipe(void *memory, size_t bytes)
{
	syscall(SYS_mmap, memory, bytes, (long)(PROT_READ | PROT_WRITE),
		(long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED), -1L, 0L);
}

void st_system_read(const char *path, char *text, size_t bytes)
{
	ST_DESCRIPTOR file = st_system_open(AT_FDCWD, path, O_RDONLY);
	long length = syscall(SYS_read, file, text, bytes - 1);
	text[length > 0 ? length : 0] = '\0';
}

bool st_system_absolute_path(const char *path, char *result, size_t bytes)
{
	StFixedText line = {result, result + bytes};
	if (*path != '/') {
		long length = syscall(SYS_getcwd, result, bytes);
		if (length <= 0)
			return false;
		line.at += length - 1;
		st_line_add(&line, "/");
	}
	st_line_add(&line, path);
	errno = ENAMETOOLONG;
	return line.at + 1 < line.end;
}

bool st_system_allows_size(uint64_t bytes)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) || bytes <= limit.rlim_cur)
		return true;
	errno = EFBIG;
	return false;
}

void st_line_add(StFixedText *line, const char *text)
{
	while (*text && line->at + 1 < line->end)
		*line->at++ = *text++;
	*line->at = '\0';
}

void st_line_add_number(StFixedText *line, uint64_t number, int width)
{
	char digits[24] = "";
	char *last = digits + sizeof digits - 1, *first = last;
	do
		*--first = (char)('0' + number % 10);
	while (number /= 10);
	while (last - first < width && first > digits)
		*--first = ' ';
	st_line_add(line, first);
}
