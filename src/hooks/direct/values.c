#include "hooks/direct/values.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hooks/ctf/stream.h"

#define PAGE_BYTES 4096

/* The kernel reads the new signal mask before it finds that the request makes no sense. */
static bool is_readable(uintptr_t address)
{
	uintptr_t last_word = (address | (PAGE_BYTES - 1)) - (sizeof(uint64_t) - 1);
	return syscall(SYS_rt_sigprocmask, -1, last_word, NULL, sizeof(uint64_t)) &&
	       errno == EINVAL;
}

/*
 * Copies from one page, at least up to a NUL. To ask whether the page is there and then read it is
 * several times as fast as to have the kernel copy it, but another thread could unmap it in
 * between.
 */
static bool read_page(uintptr_t address, uint8_t *text, size_t size_bytes)
{
	if (!__libc_single_threaded) {
		struct iovec local = {text, size_bytes}, remote = {(void *)address, size_bytes};
		long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1L,
				      &remote, 1L, 0L);
		return copied == (long)size_bytes;
	}
	if (!is_readable(address))
		return false;
	for (size_t i = 0; i < size_bytes; i++) {
		text[i] = ((const volatile uint8_t *)address)[i];
		if (!text[i])
			break;
	}
	return true;
}

static uint8_t *copy_string(uintptr_t address, uint8_t *kind)
{
	uint8_t *text = kind + 1;
	*kind = ST_STRING_TEXT;
	size_t length = 0;
	while (address >= PAGE_BYTES && length <= ST_PLAN_MAX_TEXT_BYTES) {
		size_t end = length + PAGE_BYTES - (address + length) % PAGE_BYTES;
		if (end > ST_PLAN_MAX_TEXT_BYTES)
			end = ST_PLAN_MAX_TEXT_BYTES + 1;
		if (!read_page(address + length, text + length, end - length))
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

static uint64_t find_word(const StValuePlan *plan, const StValues *values)
{
	switch ((StValueSource)plan->source) {
	case ST_FROM_GENERAL:
		return values->general[plan->index];
	case ST_FROM_VECTOR:
		return values->vectors[plan->index];
	case ST_FROM_STACK:
		return values->stack[plan->index];
	case ST_FROM_NOWHERE:
		break;
	}
	return 0;
}

uint8_t *st_values_copy(const StPlan *plan, const StValues *values, uint8_t *at)
{
	for (const StValuePlan *each = plan->values; each < plan->values + plan->n_values; each++) {
		uint64_t word = find_word(each, values);
		if (each->size_bytes) {
			at = st_ctf_add(at, word, each->size_bytes);
		} else {
			int error = errno;
			at = copy_string(word, at);
			errno = error;
		}
	}
	return at;
}
