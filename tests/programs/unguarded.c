/* unguarded WHAT [WORD]: does one thing that LTTng-UST alone would change, and prints "ok". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define N_FILES 40

static void leaf(void)
{
}

static int child(void *unused __attribute__((unused)))
{
	leaf();
	return 5;
}

static int run_clone(void)
{
	static char stack[1 << 20];
	int status;
	waitpid(clone(child, stack + sizeof(stack), SIGCHLD, NULL), &status, 0);
	return WEXITSTATUS(status) == 5;
}

/* The library stays open, so that its destructor runs at exit. */
static int open_library(const char *name)
{
	void *library = dlopen(name, RTLD_NOW);
	if (library)
		((void (*)(void))dlsym(library, "entry"))();
	return library != NULL;
}

/* The files get the low numbers, and must stay empty while LTTng fills several sub-buffers. */
static int reuse_descriptors(const char *how)
{
	int own = fcntl(STDOUT_FILENO, F_DUPFD, 100), is_sound = 1;
	if (!strcmp(how, "close_range"))
		close_range(3, ~0U, 0);
	else if (!strcmp(how, "closefrom"))
		closefrom(3);
	else if (!strcmp(how, "syscall"))
		syscall(SYS_close_range, 3, ~0U, 0);
	else
		close(own);
	is_sound &= fcntl(own, F_GETFD) < 0;

	int file = open("own", O_RDWR | O_CREAT | O_TRUNC, 0666);
	for (int fd = 3; fd < N_FILES; fd++)
		dup2(file, fd);
	for (int fd = 512; strcmp(how, "dup2") != 0 && fd < 512 + N_FILES; fd++)
		fcntl(file, F_DUPFD, fd);
	for (int i = 0; i < 20000; i++)
		leaf();
	struct stat status;
	return is_sound && file == 3 && !fstat(file, &status) && !status.st_size;
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	puts("ok");
	return NULL;
}

static void *leave_early(void *how)
{
	if (!strcmp(how, "thread_exit"))
		pthread_exit(NULL);
	if (!strcmp(how, "thrd_exit"))
		thrd_exit(0);
	for (;;)
		pause();
}

static int leave_early_in_c11(void *how)
{
	return leave_early(how) != NULL;
}

static void end_thread(char *how)
{
	pthread_t thread;
	if (!strcmp(how, "thrd_exit"))
		thrd_create(&thread, leave_early_in_c11, how);
	else
		pthread_create(&thread, NULL, leave_early, how);
	if (!strcmp(how, "cancel"))
		pthread_cancel(thread);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";
	int is_ok = 1;
	if (!strcmp(what, "clone")) {
		is_ok = run_clone();
	} else if (!strcmp(what, "dlopen")) {
		is_ok = open_library(argv[2]);
	} else if (!strcmp(what, "end_main")) {
		pthread_create(&(pthread_t){0}, NULL, outlive, (void *)pthread_self());
		if (!strcmp(argv[2], "cancel"))
			pthread_cancel(pthread_self());
		leave_early(argv[2]);
	} else if (!strcmp(what, "end_thread")) {
		end_thread(argv[2]);
	} else if (!strcmp(what, "rename")) {
		pthread_setname_np(pthread_self(), argv[2]);
		leaf();
	} else {
		is_ok = reuse_descriptors(what);
	}
	puts(is_ok ? "ok" : "changed");
	return 0;
}
