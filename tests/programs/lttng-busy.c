/*
 * Usage: lttng-busy THREADS EVENTS
 * The threads share about EVENTS entries and exits of 10^DIGITS functions.
 * With -DSCATTER any function calls any other, four deep, which makes a million possible stacks.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef DIGITS
#define DIGITS 2
#endif

typedef struct {
	long calls_left;
	uint32_t random;
} Work;

typedef void Function(Work *work, unsigned self);

static void descend(Work *work, unsigned self);

/* clang-format off */
#define EACH_1(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define EACH_2(f, n) EACH_1(f, n##0) EACH_1(f, n##1) EACH_1(f, n##2) EACH_1(f, n##3) \
	EACH_1(f, n##4) EACH_1(f, n##5) EACH_1(f, n##6) EACH_1(f, n##7) EACH_1(f, n##8) \
	EACH_1(f, n##9)
#define EACH_4(f, n) HUNDREDS(f, n##0) HUNDREDS(f, n##1) HUNDREDS(f, n##2) HUNDREDS(f, n##3) \
	HUNDREDS(f, n##4) HUNDREDS(f, n##5) HUNDREDS(f, n##6) HUNDREDS(f, n##7) \
	HUNDREDS(f, n##8) HUNDREDS(f, n##9)
#define HUNDREDS(f, n) EACH_2(f, n##0) EACH_2(f, n##1) EACH_2(f, n##2) EACH_2(f, n##3) \
	EACH_2(f, n##4) EACH_2(f, n##5) EACH_2(f, n##6) EACH_2(f, n##7) EACH_2(f, n##8) \
	EACH_2(f, n##9)
#define EACH_OF(digits, f) EACH_##digits(f, process_item_)
#define EACH(digits, f) EACH_OF(digits, f)
#define DEFINE(name) static void name(Work *work, unsigned self) { descend(work, self); }
#define LIST(name) name,

EACH(DIGITS, DEFINE)
static Function *const FUNCTIONS[] = {EACH(DIGITS, LIST)};
/* clang-format on */

enum { COUNT = sizeof(FUNCTIONS) / sizeof(*FUNCTIONS), CALLEES = 4, MAX_THREADS = 1000 };

/* The functions form a tree. Each call makes three more, picked at random from its children. */
__attribute__((no_instrument_function)) static void descend(Work *work, unsigned self)
{
	work->calls_left--;
	for (int i = 0; i < 3 && work->calls_left > 0; i++) {
		work->random = work->random * 1664525 + 1013904223;
#ifdef SCATTER
		if (self < 3)
			FUNCTIONS[(work->random >> 16) % COUNT](work, self + 1);
#else
		unsigned callee = self * CALLEES + 1 + (work->random >> 16) % CALLEES;
		if (callee < COUNT)
			FUNCTIONS[callee](work, callee);
#endif
	}
}

static void *run(void *data)
{
	for (Work *work = data; work->calls_left > 0;)
		FUNCTIONS[0](work, 0);
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	static Work work[MAX_THREADS];
	long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	if (count < 1 || count > MAX_THREADS)
		return 2;
	for (long i = 0; i < count; i++) {
		work[i] = (Work){strtol(argv[2], NULL, 10) / 2 / count, i};
		pthread_create(&threads[i], NULL, run, &work[i]);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
