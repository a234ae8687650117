/*
 * Fills every register, goes through gcc's entry and return calls, and looks at the registers
 * again. It does so often enough that the hooks also take their slow paths, which use the C
 * library.
 */
#include <cpuid.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 200000
#define GENERAL "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"

typedef struct {
	_Alignas(64) uint8_t extended[4096]; /* As XSAVE has x87, SSE, AVX and AVX-512. */
	uint64_t general[15];
} Registers;

Registers wanted, found;

void round_trip(void);
__asm__(".text\n"
	".type hooked, @function\n"
	"hooked: call __fentry__; call __return__; ret\n"
	".size hooked, . - hooked\n"
	".macro extended instruction, place\n"
	"mov $0xe7, %eax; xor %edx, %edx; \\instruction \\place(%rip)\n"
	".endm\n"
	"round_trip:\n"
	".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
	"extended xrstor64, wanted\n"
	".set at, 4096; .irp r, " GENERAL "; mov wanted + at(%rip), %\\r; .set at, at + 8; .endr\n"
	"call hooked\n"
	".set at, 4096; .irp r, " GENERAL "; mov %\\r, found + at(%rip); .set at, at + 8; .endr\n"
	"extended xsave64, found\n"
	"fninit\n"
	".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr\n"
	"ret\n");

static void fill(void *bytes, size_t size)
{
	static uint8_t next;
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = (next += 37) | 1;
}

/* The places are those of the processor manual's chapter on XSAVE. */
static void choose_values(void)
{
	enum { XMM = 160, XMM_BYTES = 256, PARTS = 512 };
	uint32_t enabled, size, offset, unused;
	__asm__("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
	__asm__("fld1; fldpi; xsave64 %0; fninit" : "+m"(wanted.extended) : "a"(0xe7), "d"(0));
	fill(wanted.extended + XMM, XMM_BYTES);
	for (int part = 2; part < 8; part++)
		if (enabled & 0xe7 & 1 << part) {
			__cpuid_count(0xd, part, size, offset, unused, unused);
			fill(wanted.extended + offset, size);
		}
	wanted.extended[PARTS] = enabled & 0xe7;
	fill(wanted.general, sizeof(wanted.general));
}

static int differs(void)
{
	enum { STATUS_BYTES = 5, MXCSR = 24 };
	return memcmp(wanted.extended, found.extended, STATUS_BYTES) != 0 ||
	       memcmp(wanted.extended + MXCSR, found.extended + MXCSR,
		      sizeof(found.extended) - MXCSR) != 0 ||
	       memcmp(wanted.general, found.general, sizeof(found.general)) != 0;
}

__attribute__((noinline)) double add_up(int count, ...)
{
	va_list numbers;
	va_start(numbers, count);
	double sum = 0;
	while (count--)
		sum += va_arg(numbers, double);
	va_end(numbers);
	return sum;
}

__attribute__((noinline)) long double third(long double number)
{
	return number / 3;
}

__attribute__((noinline)) int outer(int base)
{
#ifdef __clang__
	return base;
#else
	/* A nested function gets its parent's frame in %r10, which gcc pushes around the hook. */
	__attribute__((noinline, noclone)) int nested(int a, int b, int c, int d, int e, int f,
						      int on_stack)
	{
		return base + a + b + c + d + e + f + on_stack;
	}
	return nested(base, 0, 0, 0, 0, 0, 7) + 1;
#endif
}

int main(int argc, char **argv)
{
	(void)argv;
	printf("%g %.20Lg %d\n", add_up(3, 0.5, 1.5, argc * 2.0), third(argc), outer(argc * 10));
	choose_values();
	for (int i = 0; i < ROUNDS; i++) {
		errno = EDOM;
		round_trip();
		if (differs() || errno != EDOM)
			return printf("a register has changed in round %d\n", i);
	}
	return 0;
}
