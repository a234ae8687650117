/* The first stage: it moves the second, and calls it. */
#include "guest.h"

#define SECOND_STAGE_BYTES 0x8000

#ifdef __x86_64__
/* QEMU starts a PVH kernel in 32 bits. The first GiB is mapped as it is, in pages of 2 MiB. */
__asm__(".section .note.pvh, \"a\", @note\n"
	".balign 4\n.long 4, 8, 18\n.asciz \"Xen\"\n.quad start\n"
	".data\n.balign 4096\n"
	"level4: .quad level3 + 3\n.balign 4096\n"
	"level3: .quad level2 + 3\n.balign 4096\n"
	"level2: .set page, 0\n.rept 512\n.quad page + 0x83\n.set page, page + 0x200000\n.endr\n"
	"segments: .quad 0, 0x00209a0000000000\n"
	"segment_table: .word 15\n.long segments\n"
	".text\n.code32\n.globl start\nstart:\n"
	"mov $level4, %eax\nmov %eax, %cr3\n"
	"mov $0x20, %eax\nmov %eax, %cr4\n"
	"mov $0xc0000080, %ecx\nrdmsr\nor $0x100, %eax\nwrmsr\n"
	"mov $0x80000011, %eax\nmov %eax, %cr0\n"
	"lgdt segment_table\nljmp $8, $1f\n"
	".code64\n1: xor %eax, %eax\nmov %eax, %ss\nmov $0x300000, %esp\ncall first_stage\n");
#else
__asm__(".globl start\nstart:\nmov x0, #0x40300000\nmov sp, x0\nbl first_stage\n");
#endif

APART static void move(volatile uint64_t *to, const uint64_t *from)
{
	for (unsigned i = 0; i < SECOND_STAGE_BYTES / sizeof *to; i++)
		to[i] = from[i];
}

void first_stage(void)
{
	print("first stage\n");
	move((uint64_t *)MOVED_TO, (const uint64_t *)LOADED_AT);
	((void (*)(void))MOVED_TO)();
	print("not reached\n");
}
