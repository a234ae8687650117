/* For XRay with `--functions selected`: long idle stretches, between which that function runs. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define KEPT __attribute__((noinline))
#define QUIET __attribute__((xray_never_instrument))
/* Keeps the call before it from becoming a tail call. */
#define THEN() __asm__ volatile("" ::: "memory")

static _Thread_local volatile int sink = 1;
static jmp_buf target;

KEPT void leaf(void)
{
	sink = 1;
}

/* With -Os, this is a tail jump with a condition. */
KEPT void maybe(int number)
{
	if (number)
		leaf();
}

QUIET static void show_sled(void)
{
	puts(*(const volatile unsigned char *)leaf == 0xeb ? "off" : "on");
}

QUIET static void show_and_jump(void)
{
	show_sled();
	longjmp(target, 1);
}

QUIET static void show_and_exit(void)
{
	show_sled();
	pthread_exit(NULL);
}

KEPT void selected(void (*then)(void))
{
	maybe(sink);
	if (then)
		then();
	THEN();
}

QUIET static void idle(int calls)
{
	while (calls--)
		maybe(sink);
}

QUIET static void *end_in_selected(void *unused)
{
	selected(show_and_exit);
	return unused;
}

/* A selected call may end by a return, a jump, or the end of its thread. */
QUIET static void look(void)
{
	show_sled();
	for (volatile int way = 0; way < 3; way++) {
		pthread_t thread;
		if (way == 2 && !pthread_create(&thread, NULL, end_in_selected, NULL))
			pthread_join(thread, NULL);
		else if (!setjmp(target))
			selected(way ? show_and_jump : show_sled);
		idle(10000);
		show_sled();
	}
}

QUIET static void *take_turns(void *unused)
{
	for (int i = 0; i < 100; i++) {
		selected(NULL);
		idle(1000 * (i % 10));
	}
	return unused;
}

QUIET static void race(void)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, take_turns, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

QUIET static void forbid(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
	selected(NULL);
}

QUIET int main(int argc, char **argv)
{
	(void)argc;
	if (!strcmp(argv[1], "look"))
		look();
	else if (!strcmp(argv[1], "race"))
		race();
	else
		forbid();
	return 0;
}
