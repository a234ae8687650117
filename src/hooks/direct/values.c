#include "hooks/direct/values.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE_BYTES 4096

/* The kernel reads the new signal mask before it finds that the request makes no sense. */
static bool is_readable(uintptr_t address)
{
	uintptr_t last_word = (address | (PAGE_BYTES - 1)) - (sizeof(uint64_t) - 1);
	return syscall(SYS_rt_sigprocmask, -1, last_word, NULL, sizeof(uint64_t)) &&
	       errno == EINVAL;
}

/* The hook itself runs on the stack from here up to the function's return address. */
static bool is_in_hook_page(uintptr_t address, const StValues *values)
{
	uintptr_t page = address / PAGE_BYTES;
	return page >= (uintptr_t)__builtin_frame_address(0) / PAGE_BYTES &&
	       page <= (uintptr_t)(values->words[ST_FROM_STACK] - 1) / PAGE_BYTES;
}

/*
 * Copies from one page, at least up to a NUL. To ask whether the page is there and then read it is
 * several times as fast as to have the kernel copy it, but another thread could unmap it in
 * between.
 */
static bool read_page(uintptr_t address, const StValues *values, int32_t tid, uint8_t *text,
		      size_t size_bytes)
{
	if (!is_in_hook_page(address, values)) {
		if (!__libc_single_threaded) {
			struct iovec local = {text, size_bytes},
				     remote = {(void *)address, size_bytes};
			return syscall(SYS_process_vm_readv, tid, &local, 1L, &remote, 1L, 0L) ==
			       (long)size_bytes;
		}
		if (!is_readable(address))
			return false;
	}
	for (size_t i = 0; i < size_bytes; i++) {
		text[i] = ((const volatile uint8_t *)address)[i];
		if (!text[i])
			break;
	}
	return true;
}

static uint8_t *copy_string(uintptr_t address, const StValues *values, int32_t tid, uint8_t *kind)
{
	uint8_t *text = kind + 1;
	*kind = ST_STRING_TEXT;
	size_t length = 0;
	while (address >= PAGE_BYTES && length <= ST_PLAN_MAX_TEXT_BYTES) {
		size_t end = length + PAGE_BYTES - (address + length) % PAGE_BYTES;
		if (end > ST_PLAN_MAX_TEXT_BYTES)
			end = ST_PLAN_MAX_TEXT_BYTES + 1;
		if (!read_page(address + length, values, tid, text + length, end - length))
			break;
		for (; length < end; length++)
			if (!text[length])
				return text + length + 1;
	}

	if (!length) {
		*kind = ST_STRING_ADDRESS;
		return st_ctf_add(text, address, sizeof(uint64_t));
	}
	length -= length > ST_PLAN_MAX_TEXT_BYTES;
	__builtin_memcpy(text + length, "...", sizeof("..."));
	return text + length + sizeof("...");
}

uint8_t *st_values_copy_string(uintptr_t address, const StValues *values, int32_t tid, uint8_t *at)
{
	int error = errno;
	at = copy_string(address, values, tid, at);
	errno = error;
	return at;
}
