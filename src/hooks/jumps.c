/*
 * Wraps the calls that change stacks or leave frames without returning, so that an event after the
 * jump has the right stack even before the next entry or exit.
 */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#include "hooks/stacks.h"

typedef void Longjmp(struct __jmp_buf_tag *, int);

/* Found at load time: dlsym() is not safe in a signal handler. */
static struct {
	Longjmp *longjmp, *checked_longjmp;
	int (*swapcontext)(ucontext_t *, const ucontext_t *);
	int (*setcontext)(const ucontext_t *);
	int (*sigaltstack)(const stack_t *, stack_t *);
} real;

_Thread_local StStacks st_stacks;

#if defined(__x86_64__) && defined(__GLIBC__)
enum { SAVED_SP = 6, SAVED_PC = 7 };

/* glibc disguises the pointers in a jmp_buf. */
static uintptr_t saved_pointer(const struct __jmp_buf_tag *target, int index)
{
	enum { ROTATION = 17 };
	uintptr_t guard, word = target->__jmpbuf[index];
	__asm__("mov %%fs:0x30, %0" : "=r"(guard));
	return (word >> ROTATION | word << (64 - ROTATION)) ^ guard;
}
#elif defined(__aarch64__) && defined(__GLIBC__)
enum { SAVED_SP = 13, SAVED_PC = 11 };

/* glibc disguises the pointers in a jmp_buf with a secret, which a jmp_buf of our own gives away.
 */
static uintptr_t saved_pointer(const struct __jmp_buf_tag *target, int index)
{
	jmp_buf own;
	uintptr_t sp;
	_setjmp(own);
	__asm__ volatile("mov %0, sp" : "=r"(sp));
	return target->__jmpbuf[index] ^ own->__jmpbuf[SAVED_SP] ^ sp;
}
#else
enum { SAVED_SP, SAVED_PC };

/* The next entry or exit shows the jump instead. */
static uintptr_t saved_pointer(const struct __jmp_buf_tag *target, int index)
{
	(void)target;
	(void)index;
	return 0;
}
#endif

/* Another library's constructor may get here before ours runs. */
__attribute__((constructor)) static void find_real(void)
{
	if (real.sigaltstack)
		return;
	real.longjmp = ST_REAL(siglongjmp, __libc_siglongjmp);
	real.checked_longjmp = ST_REAL(__longjmp_chk, __libc_siglongjmp);
	real.swapcontext = ST_REAL(swapcontext, __swapcontext);
	real.setcontext = ST_REAL(setcontext, __setcontext);
	real.sigaltstack = ST_REAL(sigaltstack, __sigaltstack);
}

/* Frames at or below `sp` are gone, if it is on the stack that is running. */
static void land(StJump kind, uintptr_t sp, uintptr_t site)
{
	StStackRange coroutine = st_stacks.coroutine;
	if (sp && !st_stack_holds(st_stacks.signal, sp) &&
	    (!coroutine.size || st_stack_holds(coroutine, sp)))
		st_hooks_jump(kind, sp, site, coroutine.base);
}

static _Noreturn void jump(Longjmp *const *function, struct __jmp_buf_tag *target, int value)
{
	find_real();
	land(ST_JUMP_LONGJMP, saved_pointer(target, SAVED_SP), saved_pointer(target, SAVED_PC));
	(*function)(target, value);
	abort();
}

/* In glibc, the first three are one function. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT void longjmp(jmp_buf target, int value)
{
	jump(&real.longjmp, target, value);
}

ST_EXPORT void _longjmp(jmp_buf target, int value)
{
	jump(&real.longjmp, target, value);
}

ST_EXPORT void siglongjmp(sigjmp_buf target, int value)
{
	jump(&real.longjmp, target, value);
}

ST_EXPORT _Noreturn void __longjmp_chk(jmp_buf target, int value)
{
	jump(&real.checked_longjmp, target, value);
}

/* A static program's C++ runtime has no second name for this. Its next hook shows the jump. */
#ifndef ST_STATIC
/* The C++ runtime of a library that was opened with RTLD_LOCAL is known only to that library. */
static void *find_for_caller(void *caller, const char *name)
{
	Dl_info info;
	void *library =
		dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!library)
		return dlsym(RTLD_NEXT, name);
	void *function = dlsym(library, name);
	dlclose(library);
	return function;
}

ST_EXPORT void *__cxa_begin_catch(void *exception)
{
	/* Found late, since a dlsym() that fails allocates its message. */
	static void *(*global)(void *);
	static bool has_searched;
	if (!__atomic_load_n(&has_searched, __ATOMIC_ACQUIRE)) {
		if (!(global = dlsym(RTLD_NEXT, "__cxa_begin_catch")))
			dlerror();
		__atomic_store_n(&has_searched, true, __ATOMIC_RELEASE);
	}
	void *caller = __builtin_return_address(0);
	land(ST_JUMP_CATCH, (uintptr_t)__builtin_dwarf_cfa(), (uintptr_t)caller);
	void *(*begin_catch)(void *) =
		global ? (void *)global : find_for_caller(caller, "__cxa_begin_catch");
	return begin_catch(exception);
}
#endif

/* Not inlined: a coroutine can wake on another thread, whose variables are elsewhere. */
__attribute__((noinline)) static void run_on(StStackRange coroutine)
{
	st_stacks.coroutine = coroutine;
	st_hooks_jump(ST_JUMP_SWITCH, 0, 0, coroutine.base);
}

static StStackRange stack_of(const ucontext_t *context)
{
#if defined(__x86_64__)
	uintptr_t sp = context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
	uintptr_t sp = context->uc_mcontext.sp;
#else
	uintptr_t sp = (uintptr_t)context->uc_stack.ss_sp + 1;
#endif
	/* Only makecontext()'s caller fills in uc_stack. swapcontext() below knows its own. */
	StStackRange given = {(uintptr_t)context->uc_stack.ss_sp, context->uc_stack.ss_size,
			      context->uc_link};
	if (st_stack_holds(st_stacks.coroutine, sp))
		return st_stacks.coroutine;
	bool is_plausible = given.base && given.size <= (size_t)1 << 30;
	return is_plausible && st_stack_holds(given, sp) ? given : (StStackRange){0};
}

void st_stacks_follow(uintptr_t sp)
{
	const ucontext_t *link = st_stacks.coroutine.link;
	StStackRange next = link ? stack_of(link) : (StStackRange){0};
	run_on(st_stack_holds(next, sp) ? next : (StStackRange){0});
}

ST_EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to)
{
	find_real();
	StStackRange own = st_stacks.coroutine;
	if (!st_stack_holds(own, (uintptr_t)__builtin_dwarf_cfa()))
		own = (StStackRange){0};
	run_on(stack_of(to));
	int result = real.swapcontext(from, to);
	run_on(own);
	return result;
}

ST_EXPORT int setcontext(const ucontext_t *to)
{
	find_real();
	run_on(stack_of(to));
	return real.setcontext(to);
}

ST_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	find_real();
	int result = real.sigaltstack(stack, old);
	if (!result && stack)
		st_stacks.signal =
			stack->ss_flags & SS_DISABLE
				? (StStackRange){0}
				: (StStackRange){(uintptr_t)stack->ss_sp, stack->ss_size};
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
