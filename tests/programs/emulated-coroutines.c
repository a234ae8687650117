/*
 * Two coroutines run the same code, and main takes turns with them. The argument says how they
 * switch: by swapcontext(), by longjmp(), or by swapcontext() on another thread each time. Their
 * stacks lie within main's own, and are used twice.
 */
#undef _FORTIFY_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#define APART __attribute__((noipa))

typedef struct {
	ucontext_t context;
	jmp_buf place;
	int has_begun;
} Side;

static Side home, sides[2], *current;
static int jumps;
static volatile int sink;

APART static void pass(Side *from, Side *to)
{
	from->has_begun = 1;
	if (!jumps)
		swapcontext(&from->context, &to->context);
	else if (_setjmp(from->place))
		sink++;
	else if (to->has_begun)
		_longjmp(to->place, 1);
	else
		setcontext(&to->context);
	sink++;
}

APART static void left(void)
{
	sink++;
}

APART static void right(void)
{
	sink--;
}

APART static void descend(int depth, void (*leaf)(void))
{
	if (depth)
		descend(depth - 1, leaf);
	else
		pass(current, &home);
	leaf();
	sink++;
}

APART static void body(int number)
{
	descend(number, number ? right : left);
	if (jumps)
		pass(current, &home);
	sink++;
}

APART static void *resume(void *side)
{
	pass(&home, current = side);
	return NULL;
}

int main(int argc, char **argv)
{
	char stacks[2][32768];
	const char *how = argc > 1 ? argv[1] : "";
	jumps = !strcmp(how, "longjmp");
	for (int turn = 0; turn < 8; turn++) {
		Side *side = &sides[turn % 2];
		if (turn % 4 < 2) {
			getcontext(&side->context);
			side->context.uc_stack =
				(stack_t){.ss_sp = stacks[turn % 2], .ss_size = sizeof(*stacks)};
			side->context.uc_link = &home.context;
			side->has_begun = 0;
			makecontext(&side->context, (void (*)(void))body, 1, turn % 2);
		}
		pthread_t thread;
		if (strcmp(how, "threads") != 0)
			resume(side);
		else if (pthread_create(&thread, NULL, resume, side) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
