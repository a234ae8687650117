#include "hooks/direct/values.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hooks/direct/calls.h"
#include "hooks/direct/loaded.h"

#define PAGE_BYTES 4096
#define NEAR_STACK_BYTES 65536

/* From the program's first segment up to its first writable one: its string literals are there. */
static uintptr_t constants_start, constants_end;

void st_values_prepare(void)
{
	struct dl_phdr_info program;
	if (!st_loaded_find_object(getauxval(AT_ENTRY), &program))
		return;
	for (int i = 0; i < program.dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program.dlpi_phdr[i];
		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_flags & PF_W)
			break;
		uintptr_t start = program.dlpi_addr + segment->p_vaddr;
		constants_start = constants_start ? constants_start : start;
		constants_end = start + segment->p_memsz;
	}
}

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

/* No other thread frees the program's constants, nor the frames of this one's open calls. */
static bool may_vanish(uintptr_t address, const StValues *values, const StLane *lane)
{
	bool is_constant = address >= constants_start && address < constants_end;
	bool is_in_frames = address - (uintptr_t)values->words[ST_FROM_STACK] < NEAR_STACK_BYTES &&
			    address < lane->calls->bottom[1].address;
	return !__libc_single_threaded && !is_constant && !is_in_frames;
}

/*
 * Copies from one page, at least up to a NUL. To ask whether the page is there and then read it is
 * ten times as fast as to have the kernel copy it, but the page must not vanish in between.
 */
static bool read_page(uintptr_t address, const StValues *values, const StLane *lane, uint8_t *text,
		      size_t size_bytes)
{
	if (!is_in_hook_page(address, values)) {
		if (may_vanish(address, values, lane)) {
			struct iovec local = {text, size_bytes},
				     remote = {(void *)address, size_bytes};
			return syscall(SYS_process_vm_readv, lane->stream.tid, &local, 1L, &remote,
				       1L, 0L) == (long)size_bytes;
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

static uint8_t *copy_string(uintptr_t address, const StValues *values, const StLane *lane,
			    uint8_t *kind)
{
	uint8_t *text = kind + 1;
	*kind = ST_STRING_TEXT;
	size_t length = 0;
	while (address >= PAGE_BYTES && length <= ST_PLAN_MAX_TEXT_BYTES) {
		size_t end = length + PAGE_BYTES - (address + length) % PAGE_BYTES;
		if (end > ST_PLAN_MAX_TEXT_BYTES)
			end = ST_PLAN_MAX_TEXT_BYTES + 1;
		if (!read_page(address + length, values, lane, text + length, end - length))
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

uint8_t *st_values_copy_string(uintptr_t address, const StValues *values, const StLane *lane,
			       uint8_t *at)
{
	int error = errno;
	at = copy_string(address, values, lane, at);
	errno = error;
	return at;
}
