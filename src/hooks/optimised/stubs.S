/*
 * What `pkg-config --libs bt2-stacktrace-hooks` links into a program or a library: the two functions
 * that gcc's entry and return calls name. Each passes control to the direct hooks if those are
 * loaded, and otherwise returns. The program needs no library of ours in order to run.
 *
 * The functions are hidden, so that the calls do not go through the PLT, where the loader's lazy
 * binding would destroy %r10 and %r11. The weak names are a contract with programs that are already
 * built: they must never change.
 */
#include <cet.h>

.macro stub name, hook
	.weak \hook
	.globl \name
	.hidden \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	_CET_ENDBR
	cmpq $0, \hook@GOTPCREL(%rip)
	jne 1f
	ret
1:	jmp *\hook@GOTPCREL(%rip)
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
	stub __fentry__, bt2_stacktrace_on_entry
	stub __return__, bt2_stacktrace_on_return

	.section .note.GNU-stack, "", @progbits
