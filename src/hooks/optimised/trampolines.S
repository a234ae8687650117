/* The functions that trampolines.h describes. */
#include <cet.h>

.macro begin name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	_CET_ENDBR
.endm

.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro open_frame
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.endm

.macro close_frame
	leave
	.cfi_def_cfa %rsp, 8
.endm

/* The frame is an StHookRegisters. Compilers do not align the stack for a function that needs none. */
.macro trampoline name, handler
	begin \name
	open_frame
	.irp register, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.endr
	mov %rsp, %rdi
	and $-16, %rsp
	call \handler
	.set offset, -72
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
	mov offset(%rbp), %\register
	.set offset, offset + 8
	.endr
	close_frame
	end \name
.endm

	.text
	.hidden st_optimised_enter, st_optimised_leave
	trampoline bt2_stacktrace_on_entry, st_optimised_enter
	trampoline bt2_stacktrace_on_return, st_optimised_leave

	.hidden st_registers_read_vectors
	begin st_registers_read_vectors
	.irp number, 0, 1, 2, 3, 4, 5, 6, 7
	movq %xmm\number, 8 * \number(%rdi)
	.endr
	end st_registers_read_vectors

/* x87, SSE, AVX, and the three parts of AVX-512; the last of them ends at XSAVE_BYTES. */
#define XSAVE_PARTS 0xe7
#define XSAVE_BYTES 2688
#define XSAVE_HEADER 512

	.hidden st_registers_call
	begin st_registers_call
	open_frame
	sub $XSAVE_BYTES, %rsp
	and $-64, %rsp
	xchg %rdi, %rsi
	test %dl, %dl
	jz 1f
	/* XRSTOR refuses a header that has stray bits. */
	.irp word, 0, 1, 2, 3, 4, 5, 6, 7
	movq $0, XSAVE_HEADER + 8 * \word(%rsp)
	.endr
	mov $XSAVE_PARTS, %eax
	xor %edx, %edx
	xsave64 (%rsp)
	call *%rsi
	mov $XSAVE_PARTS, %eax
	xor %edx, %edx
	xrstor64 (%rsp)
	jmp 2f
1:	fxsave64 (%rsp)
	call *%rsi
	fxrstor64 (%rsp)
2:	close_frame
	end st_registers_call

	.section .note.GNU-stack, "", @progbits
