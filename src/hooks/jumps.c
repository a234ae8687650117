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

ST_EXPORT _Noreturn void __longjmp_chk(jmp_buf target, int value);

ST_REAL_OR_INNER(siglongjmp, __libc_siglongjmp)
ST_REAL_OR_INNER(__longjmp_chk, __libc_siglongjmp)
ST_REAL_OR_INNER(swapcontext, __swapcontext)
ST_REAL_OR_INNER(setcontext, __setcontext)
ST_REAL_OR_INNER(sigaltstack, __sigaltstack)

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

/* Frames at or below `sp` are gone, if it is on the stack that is running. */
static void land(StJump kind, uintptr_t sp, uintptr_t site)
{
	StStackRange coroutine = st_stacks.coroutine;
	if (sp && !st_stack_holds(st_stacks.signal, sp) &&
	    (!coroutine.size || st_stack_holds(coroutine, sp)))
		st_hooks_jump(kind, sp, site, coroutine.base);
}

static _Noreturn void jump(Longjmp *function, struct __jmp_buf_tag *target, int value)
{
	land(ST_JUMP_LONGJMP, saved_pointer(target, SAVED_SP), saved_pointer(target, SAVED_PC));
	function(target, value);
	abort();
}

/* In glibc, the first three are one function. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT void longjmp(jmp_buf target, int value)
{
	jump(real_siglongjmp(), target, value);
}

ST_EXPORT void _longjmp(jmp_buf target, int value)
{
	jump(real_siglongjmp(), target, value);
}

ST_EXPORT void siglongjmp(sigjmp_buf target, int value)
{
	jump(real_siglongjmp(), target, value);
}

void __longjmp_chk(jmp_buf target, int value)
{
	jump(real___longjmp_chk(), target, value);
}

/* A static program's C++ runtime has no second name for this. Its next hook shows the jump. */
#ifndef ST_STATIC
ST_REAL(dlclose)

/* The C++ runtime of a library that was opened with RTLD_LOCAL is known only to that library. */
static void *find_for_caller(void *caller, const char *name)
{
	Dl_info info;
	void *library =
		dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	if (!library)
		return dlsym(RTLD_NEXT, name);
	void *function = dlsym(library, name);
	/* This unloads nothing, so our own wrappers need not forget what they know. */
	real_dlclose()(library);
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
	StStackRange own = st_stacks.coroutine;
	if (!st_stack_holds(own, (uintptr_t)__builtin_dwarf_cfa()))
		own = (StStackRange){0};
	run_on(stack_of(to));
	int result = real_swapcontext()(from, to);
	run_on(own);
	return result;
}

ST_EXPORT int setcontext(const ucontext_t *to)
{
	run_on(stack_of(to));
	return real_setcontext()(to);
}

ST_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	int result = real_sigaltstack()(stack, old);
	if (!result && stack)
		st_stacks.signal =
			stack->ss_flags & SS_DISABLE
				? (StStackRange){0}
				: (StStackRange){(uintptr_t)stack->ss_sp, stack->ss_size};
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
