/*
 * The second stage computes while a timer interrupts it. It prints the offset at which each
 * interrupt struck, and then its counts of calls, interrupts and system calls. It can run anywhere.
 */
#include "guest.h"

#define WANTED_TICKS 300

static volatile uint64_t calls, ticks, syscalls;
static uint64_t struck_at[2 * WANTED_TICKS];
extern const char start[] __attribute__((visibility("hidden")));

/* Makes the timer's period uneven, so that it strikes every kind of instruction. */
INLINE uint32_t next_period(void)
{
	return 20 + ticks * 7 % 23;
}

#ifdef __x86_64__
#define SAVED "rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11"
#define RESTORED "r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax"
#define HANDLER(name, function) \
	".globl " name "\n.hidden " name "\n.type " name ", @function\n" name ":\ncld\n" \
	".irp name, " SAVED "\npush %\\name\n.endr\nmov 72(%rsp), %rdi\ncall " function "\n" \
	".irp name, " RESTORED "\npop %\\name\n.endr\niretq\n.size " name ", . - " name "\n"
__asm__(".section .start, \"ax\"\n.globl start\nstart: jmp second_stage\n.text\n" HANDLER(
	"timer_entry", "on_tick") HANDLER("syscall_entry", "on_syscall"));

extern const char timer_entry[] __attribute__((visibility("hidden")));
extern const char syscall_entry[] __attribute__((visibility("hidden")));

INLINE void arm_timer(void)
{
	write_port(0x20, 0x20);
	write_port(0x43, 0x10);
	write_port(0x40, next_period() / 4);
}

INLINE void start_interrupts(void)
{
	static uint64_t gates[2 * 0x81];
	uint64_t timer = (uintptr_t)timer_entry, syscall = (uintptr_t)syscall_entry;
	gates[2 * 0x20] = (timer & 0xffff) | 0x8e0000080000 | timer >> 16 << 48;
	gates[2 * 0x80] = (syscall & 0xffff) | 0x8e0000080000 | syscall >> 16 << 48;
	uint64_t table[2] = {(sizeof gates - 1) | (uintptr_t)gates << 16, 0};
	__asm__ volatile("lidt %0" : : "m"(table) : "memory");
	static const uint8_t setup[] = {0x20, 4, 1, 0xfe};
	write_port(0x20, 0x11);
	for (unsigned i = 0; i < sizeof setup; i++)
		write_port(0x21, setup[i]);
	arm_timer();
	__asm__ volatile("sti");
}

#define SYSCALL "int $0x80"
#define STOP_INTERRUPTS "cli"
#define POWER_OFF "mov $0xfe, %al\nout %al, $0x64\n1: hlt\njmp 1b"
#else
#define PAIRS(operation) \
	".irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 30\n" operation \
	" x\\i, [sp, #8 * \\i]\n.endr\n"
#define HANDLER(name, function) \
	name ":\nsub sp, sp, #256\n" PAIRS("str") "mrs x0, elr_el1\nbl " function \
						  "\n" PAIRS("ldr") "add sp, sp, #256\neret\n"
__asm__(".section .start, \"ax\"\n.globl start\nstart: b second_stage\n.text\n"
	".balign 2048\nvectors: .skip 0x200\nb syscall_entry\n.balign 128\nb timer_entry\n"
	".balign 2048\n" HANDLER("timer_entry", "on_tick") HANDLER("syscall_entry", "on_syscall"));

#define DISTRIBUTOR ((volatile uint32_t *)0x08000000)
#define INTERFACE ((volatile uint32_t *)0x08010000)

INLINE void arm_timer(void)
{
	__asm__ volatile("msr cntv_tval_el0, %0" : : "r"((uint64_t)next_period() * 8));
}

INLINE void start_interrupts(void)
{
	__asm__ volatile("adr x0, vectors\nmsr vbar_el1, x0" : : : "x0");
	DISTRIBUTOR[0] = 1;
	DISTRIBUTOR[0x100 / 4] = 1 << 27;
	INTERFACE[0] = 1;
	INTERFACE[1] = 0xff;
	arm_timer();
	__asm__ volatile("msr cntv_ctl_el0, %0\nmsr daifclr, #2" : : "r"(UINT64_C(1)));
}

#define SYSCALL "svc #0"
#define STOP_INTERRUPTS "msr daifset, #2"
#define POWER_OFF "mov x0, #0x84000000\nadd x0, x0, #8\nhvc #0\n1: wfi\nb 1b"
#endif

void on_tick(uint64_t address)
{
	struck_at[ticks++ % (2 * WANTED_TICKS)] = address - (uintptr_t)start;
	arm_timer();
}

void on_syscall(void)
{
	syscalls++;
}

APART static int fib(int n)
{
	calls++;
	volatile int sum = n < 2 ? n : fib(n - 1) + fib(n - 2);
	return sum;
}

APART static void round_of_work(int (*compute)(int))
{
	compute(5);
	__asm__ volatile(SYSCALL : : : "memory");
}

APART static void print_number(uint64_t number)
{
	for (int shift = 28; shift >= 0; shift -= 4)
		put_byte("0123456789abcdef"[number >> shift & 15]);
	put_byte(' ');
}

void second_stage(void)
{
	print("second stage\n");
	start_interrupts();
	while (ticks < WANTED_TICKS)
		round_of_work(fib);
	__asm__ volatile(STOP_INTERRUPTS);
	for (uint64_t i = 0; i < ticks; i++)
		print_number(struck_at[i]);
	print("\n");
	print_number(calls);
	print_number(ticks);
	print_number(syscalls);
	print("\n");
	__asm__ volatile(POWER_OFF);
}
