/* Wraps the calls that make tasks, name them or unload code. None of them minds who calls it. */
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "hooks/direct/threads.h"
#include "hooks/real.h"

static struct {
	void *vfork;
	int (*clone)(int (*)(void *), void *, int, void *, ...);
	int (*dlclose)(void *);
	int (*setname)(pthread_t, const char *);
	int (*prctl)(int, ...);
} real;

/* Another library's constructor may get here before ours runs. */
__attribute__((constructor)) static void find_real(void)
{
	if (real.prctl)
		return;
	real.vfork = ST_REAL(vfork, __libc_vfork);
	real.clone = ST_REAL(clone, __clone);
	real.dlclose = ST_REAL(dlclose, __dlclose);
	real.setname = ST_REAL(pthread_setname_np, __pthread_setname_np);
	real.prctl = ST_REAL(prctl, __prctl);
}

/* The child returns through vfork()'s frame before the parent does, so the wrapper can have none.
 */
__attribute__((used)) void *st_prepare_vfork(void)
{
	find_real();
	st_thread_expect_guest(false);
	return real.vfork;
}

#if defined(__x86_64__)
__asm__(".pushsection .text; .globl vfork; .type vfork, @function; vfork: .cfi_startproc\n"
	"endbr64; push %rax; .cfi_adjust_cfa_offset 8\n"
	"call st_prepare_vfork\n"
	"pop %rcx; .cfi_adjust_cfa_offset -8; jmp *%rax\n"
	".cfi_endproc; .size vfork, . - vfork; .popsection");
#elif defined(__aarch64__)
__asm__(".pushsection .text; .balign 4; .globl vfork; .type vfork, %function; vfork: "
	".cfi_startproc\n"
	"hint 34; str x30, [sp, -16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x30, 0\n"
	"bl st_prepare_vfork\n"
	"ldr x30, [sp], 16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; mov x16, x0; br x16\n"
	".cfi_endproc; .size vfork, . - vfork; .popsection");
#endif

typedef struct {
	int (*function)(void *);
	void *argument;
} Start;

static int run_clone(void *data)
{
	const Start *start = data;
	st_thread_begin_clone();
	int status = start->function(start->argument);
	st_thread_end_clone();
	return status;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ST_EXPORT int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	va_list more;
	va_start(more, argument);
	void *parent_tid = va_arg(more, void *), *tls = va_arg(more, void *);
	void *child_tid = va_arg(more, void *);
	va_end(more);
	find_real();
	if (!function || !stack || flags & CLONE_SETTLS || !st_process_know())
		return real.clone(function, stack, flags, argument, parent_tid, tls, child_tid);

	if (flags & CLONE_VM)
		st_thread_expect_guest(!(flags & CLONE_VFORK));
	Start *start = (Start *)((uintptr_t)stack & ~(uintptr_t)15) - 1;
	*start = (Start){function, argument};
	return real.clone(run_clone, start, flags, start, parent_tid, tls, child_tid);
}

ST_EXPORT int dlclose(void *library)
{
	find_real();
	if (!st_process_know())
		return real.dlclose(library);
	st_functions_begin_unload();
	int result = real.dlclose(library);
	st_functions_end_unload();
	return result;
}

ST_EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	find_real();
	/* The kernel makes the id of a thread's clock from the thread's own. */
	clockid_t clock;
	bool has_id = !pthread_getcpuclockid(thread, &clock);
	int error = real.setname(thread, name);
	if (!error && has_id)
		st_thread_rename(~clock >> 3, name);
	return error;
}

ST_EXPORT int prctl(int option, ...)
{
	unsigned long words[4];
	va_list more;
	va_start(more, option);
	for (int i = 0; i < 4; i++)
		words[i] = va_arg(more, unsigned long);
	va_end(more);
	find_real();
	int result = real.prctl(option, words[0], words[1], words[2], words[3]);
	if (!result && option == PR_SET_NAME)
		st_thread_rename(gettid(), (const char *)words[0]);
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
