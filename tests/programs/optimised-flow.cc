// Control flow that only an optimised build has. The first argument chooses one.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>

#define KEPT extern "C" __attribute__((noinline))
// Keeps the call before it from becoming a tail call.
#define THEN() __asm__ volatile("" ::: "memory")

volatile int sink;
static char **arguments;
static jmp_buf target;
static ucontext_t scheduler, coroutine;

KEPT int leaf(int number)
{
	return sink = number + 1;
}

KEPT int after()
{
	return sink = 2;
}

KEPT int hop(int number)
{
	sink = number;
	return leaf(number * 2);
}

// clang -Os makes this a jump with a condition.
KEPT void maybe_hop(int number)
{
	if (number)
		leaf(number);
}

KEPT void tail_calls()
{
	hop(sink + 3);
	maybe_hop(0 * sink);
	maybe_hop(sink | 1);
	after();
	THEN();
}

KEPT __attribute__((cold)) void complain()
{
	sink = 3;
}

// gcc moves the unlikely branch, with a return of its own, to has_cold_part.cold.
KEPT int has_cold_part(int number)
{
	if (number > 0) {
		complain();
		return leaf(number) * 3;
	}
	return sink;
}

KEPT void cold_parts()
{
	has_cold_part(sink + 1);
	after();
	THEN();
}

// gcc inlines the test, and leaves the rest as grow.part.0.
extern "C" void grow(int number)
{
	if (__builtin_expect(number < 100, 1))
		return;
	for (int i = 0; i < number; i++)
		sink = i;
	printf("%d %d\n", sink, leaf(number));
	printf("%d %d\n", sink, number + 1);
	printf("%d %d\n", sink, number + 2);
	printf("%d %d\n", sink, number + 3);
	printf("%d %d\n", sink, number + 4);
	THEN();
}

KEPT void split_parts()
{
	void (*volatile whole)(int) = grow;
	grow(sink);
	grow(sink + 200);
	whole(0);
	whole(200);
	THEN();
}

KEPT void descend(int depth)
{
	if (depth == 2 && setjmp(target)) {
		after();
		return;
	}
	if (!depth)
		longjmp(target, 1);
	descend(depth - 1);
	THEN();
}

KEPT void jumps()
{
	descend(3 + sink);
	THEN();
}

struct Guard {
	~Guard()
	{
		leaf(0);
	}
};

KEPT void fail()
{
	throw 1;
}

KEPT void guarded()
{
	Guard guard;
	fail();
}

KEPT void exceptions()
{
	try {
		guarded();
	} catch (int) {
		after();
	}
	THEN();
}

KEPT void pause_here()
{
	swapcontext(&coroutine, &scheduler);
	THEN();
}

KEPT void task()
{
	pause_here();
	leaf(0);
	THEN();
}

KEPT void resume()
{
	swapcontext(&scheduler, &coroutine);
	THEN();
}

KEPT void coroutines()
{
	static char stack[1 << 16];
	getcontext(&coroutine);
	coroutine.uc_stack = {stack, 0, sizeof(stack)};
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, task, 0);
	resume();
	after();
	resume();
	THEN();
}

KEPT void handler(int number)
{
	leaf(number);
	THEN();
}

KEPT void signals()
{
	char stack[1 << 16];
	stack_t other = {stack, 0, sizeof(stack)};
	struct sigaction action = {};
	action.sa_handler = handler;
	sigaction(SIGUSR1, &action, nullptr);
	raise(SIGUSR1);
	action.sa_flags = SA_ONSTACK;
	sigaltstack(&other, nullptr);
	sigaction(SIGUSR1, &action, nullptr);
	raise(SIGUSR1);
	after();
	THEN();
}

struct First {
	virtual int first() = 0;
};

struct Second {
	virtual int second() = 0;
};

struct Both : First, Second {
	int first() override
	{
		return 0;
	}
	__attribute__((noinline)) int second() override
	{
		return leaf(0) + 1;
	}
};

// The thunk that adjusts `this` has gcc's return call, but no entry call.
KEPT void thunks()
{
	Both both;
	Second *volatile second = &both;
	second->second();
	after();
	THEN();
}

KEPT void *worker(void *unused)
{
	leaf(0);
	return unused;
}

KEPT void threads()
{
	pthread_t thread;
	pthread_create(&thread, nullptr, worker, nullptr);
	pthread_join(thread, nullptr);
	THEN();
}

// Runs the tail calls of a library, twice, which is this file again.
KEPT void libraries()
{
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(arguments[2], RTLD_LAZY);
		reinterpret_cast<int (*)(int)>(dlsym(library, "hop"))(20 + i);
		dlclose(library);
	}
	THEN();
}

KEPT void crashes()
{
	after();
	raise(SIGKILL);
	THEN();
}

int main(int, char **argv)
{
#define SCENARIO(name) \
	if (!strcmp(argv[1], #name)) \
	name()
	arguments = argv;
	SCENARIO(tail_calls);
	SCENARIO(cold_parts);
	SCENARIO(split_parts);
	SCENARIO(jumps);
	SCENARIO(exceptions);
	SCENARIO(coroutines);
	SCENARIO(signals);
	SCENARIO(thunks);
	SCENARIO(threads);
	SCENARIO(libraries);
	SCENARIO(crashes);
	return 0;
}
