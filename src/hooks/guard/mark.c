/* Maps the recording's mark, which a daemon then keeps even if it overwrites its environment. */
#include "hooks/guard/mark.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((constructor)) static void map_mark(void)
{
	int saved_errno = errno;
	const char *path = secure_getenv(ST_MARK_VARIABLE);
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd >= 0) {
		(void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
		close(fd);
	}
	errno = saved_errno;
}
