/* A bare-metal guest of two stages, for QEMU's `virt` (AArch64) and `pc` (x86-64) machines. */
#pragma once

#include <stdint.h>

#define APART __attribute__((noipa))
#define INLINE static inline __attribute__((always_inline))

/* The first stage copies the second from where QEMU loaded it, and as it was linked, to here. */
#ifdef __x86_64__
#define LOADED_AT 0x400000
#define MOVED_TO 0x800000

INLINE void write_port(uint16_t port, uint8_t value)
{
	__asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

INLINE void put_byte(char byte)
{
	write_port(0x3f8, byte);
}
#else
#define LOADED_AT 0x40400000
#define MOVED_TO 0x40800000

INLINE void put_byte(char byte)
{
	*(volatile uint32_t *)0x09000000 = byte;
}
#endif

APART static void print(const char *text)
{
	while (*text)
		put_byte(*text++);
}
