/*
 * Two coroutines run the same code, and main takes turns with them. The argument says how they
 * switch: by swapcontext(), also on another thread each time; by longjmp(); or in assembly code.
 * Their stacks lie within main's own, and are used twice; with a second argument, 1,000 times.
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
	void **saved;
	int has_begun;
} Side;

static Side home, sides[2], *current;
static int jumps, is_by_hand;
static volatile int sink;

/* Pushes the registers, keeps the stack pointer in `from`, and pops those at `to`. */
void switch_by_hand(void ***from, void **to);
/* clang-format off */
#ifdef __x86_64__
enum { RETURN_SLOT = 6 };
#define SWITCH \
	"push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;" \
	"mov %rsp, (%rdi); mov %rsi, %rsp;" \
	"pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret;"
#else
enum { RETURN_SLOT = 11 };
#define EACH_PAIR(op) \
	op " x19, x20, [sp];" op " x21, x22, [sp, 16];" op " x23, x24, [sp, 32];" \
	op " x25, x26, [sp, 48];" op " x27, x28, [sp, 64];" op " x29, x30, [sp, 80];"
#define SWITCH \
	"sub sp, sp, 96;" EACH_PAIR("stp") "mov x2, sp; str x2, [x0]; mov sp, x1;" \
	EACH_PAIR("ldp") "add sp, sp, 96; ret;"
#endif
__asm__(".pushsection .text; .balign 4; .type switch_by_hand, %function; switch_by_hand:" SWITCH
	".size switch_by_hand, . - switch_by_hand; .popsection");
/* clang-format on */

APART static void pass(Side *from, Side *to)
{
	from->has_begun = 1;
	if (is_by_hand)
		switch_by_hand(&from->saved, to->saved);
	else if (!jumps)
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

APART static void body(void)
{
	int number = current != sides;
	descend(number, number ? right : left);
	if (jumps || is_by_hand)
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
	_Alignas(16) char stacks[2][32768];
	const char *how = argc > 1 ? argv[1] : "";
	jumps = !strcmp(how, "longjmp");
	is_by_hand = !strcmp(how, "assembly");
	int n_turns = argc > 2 ? 4000 : 8;
	for (int turn = 0; turn < n_turns; turn++) {
		Side *side = &sides[turn % 2];
		if (turn % 4 < 2) {
			getcontext(&side->context);
			side->context.uc_stack =
				(stack_t){.ss_sp = stacks[turn % 2], .ss_size = sizeof(*stacks)};
			side->context.uc_link = &home.context;
			side->has_begun = 0;
			makecontext(&side->context, body, 0);
			if (is_by_hand) {
				side->saved = (void **)(stacks[turn % 2] + sizeof(*stacks)) - 16;
				side->saved[RETURN_SLOT] = (void *)body;
			}
		}
		pthread_t thread;
		if (strcmp(how, "threads") != 0)
			resume(side);
		else if (pthread_create(&thread, NULL, resume, side) || pthread_join(thread, NULL))
			return 1;
	}
	return 0;
}
