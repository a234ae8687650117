/* Kills each of 500 children while its files are first growing, and prints how many were torn. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void leaf(void)
{
}

__attribute__((no_instrument_function)) int main(void)
{
	static const char *const files[] = {"trace/stream-0", "trace/stream-1"};
	int n_torn = 0, ends[2];
	char letter = 0;
	for (int i = 0; i < 500 && (i || !pipe(ends)); i++) {
		pid_t child = fork();
		if (!child && write(ends[1], &letter, 1))
			for (;;)
				leaf();
		if (child <= 0 || read(ends[0], &letter, 1) != 1)
			return 1;
		usleep(i);
		kill(child, SIGKILL);
		wait(NULL);
		for (int k = 0; k < 2; k++) {
			struct stat status;
			n_torn += !stat(files[k], &status) && status.st_size % 4096;
			unlink(files[k]);
		}
	}
	printf("%d torn\n", n_torn);
	return 0;
}
