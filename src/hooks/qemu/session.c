#include "hooks/qemu/session.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/error.h"
#include "hooks/ctf/system.h"

StSession st_session;

static StEmulationTally *map_tally(void)
{
	ST_DESCRIPTOR file = st_ctf_trace_open_file(&st_session.trace, ST_EMULATION_TALLY_FILE,
						    O_RDWR | O_CREAT);
	if (file < 0 || (errno = posix_fallocate(file, 0, sizeof(StEmulationTally))))
		return NULL;
	return st_system_map(file, 0, sizeof(StEmulationTally), PROT_READ | PROT_WRITE);
}

bool st_session_open(GError **error)
{
	StSession *session = &st_session;
	StCtfOptions options = {session->counts_instructions ? ST_CTF_CLOCK_INSTRUCTIONS
							     : ST_CTF_CLOCK_FASTEST};
	if (!st_ctf_trace_open(&session->trace, session->directory, &options) ||
	    !(session->tally = map_tally()))
		return st_fail_errno(error, "cannot write a trace to %s", session->directory);
	session->min_duration = st_ctf_ticks(&session->trace, session->min_duration);
	return true;
}

void st_session_start(int32_t pid, uint64_t time)
{
	st_session.pid = pid;
	st_session.stream = (StCtfStream){.trace = &st_session.trace};
	st_ctf_stream_start(&st_session.stream, pid, -1, time);
}

bool st_session_read_memory(uint64_t address, void *bytes, size_t size)
{
	struct iovec from = {(void *)(uintptr_t)address, size}, to = {bytes, size};
	return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

void st_session_put_map(uint64_t time, uint64_t address, uint64_t size, uint64_t offset,
			const char *path, const char *build_id)
{
	ST_CTF_PUT(&st_session.stream, ST_CTF_MAP, time, {st_session.pid}, {address}, {size},
		   {offset}, {.text = path}, {.text = build_id});
}

void st_session_put_unmap(uint64_t time, uint64_t address, uint64_t size)
{
	ST_CTF_PUT(&st_session.stream, ST_CTF_UNMAP, time, {address}, {size});
}

void st_session_put_thread_name(uint64_t time, int32_t tid, const char *name)
{
	ST_CTF_PUT(&st_session.stream, ST_CTF_THREAD_NAME, time, {st_session.pid}, {tid},
		   {.text = name});
}
