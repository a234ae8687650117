/* Wraps the calls that make tasks or unload code. None of them minds who calls it. */
#include <sched.h>
#include <stdarg.h>

#include "hooks/direct/threads.h"
#include "hooks/real.h"

ST_REAL_OR_INNER(vfork, __libc_vfork)
ST_REAL_OR_INNER(clone, __clone)
ST_REAL_OR_INNER(dlclose, __dlclose)

/* The child returns through vfork()'s frame before the parent does, so the wrapper can have none.
 */
__attribute__((used)) void *st_prepare_vfork(void)
{
	st_thread_expect_guest(false);
	return real_vfork();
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
	if (!function || !stack || flags & CLONE_SETTLS || !st_process_know())
		return real_clone()(function, stack, flags, argument, parent_tid, tls, child_tid);

	if (flags & CLONE_VM)
		st_thread_expect_guest(!(flags & CLONE_VFORK));
	Start *start = (Start *)((uintptr_t)stack & ~(uintptr_t)15) - 1;
	*start = (Start){function, argument};
	return real_clone()(run_clone, start, flags, start, parent_tid, tls, child_tid);
}

ST_EXPORT int dlclose(void *library)
{
	if (!st_process_know())
		return real_dlclose()(library);
	/* The switch must not write to code while it is being unmapped. */
	bool has_switch = st_switch.turn;
	if (has_switch)
		st_switch_hold();
	st_functions_begin_unload();
	int result = real_dlclose()(library);
	st_functions_end_unload();
	if (has_switch)
		st_switch_release();
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
