#include "hooks/ctf/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "hooks/ctf/metadata.h"

#define SECOND_NS 1000000000
#define FIRST_CALIBRATION_NS 2000000
#define METADATA_BYTES 65536
#define STATE_FILE ".state"

#define OVERWRITE_REASON "the flight recorder has overwritten older calls"
#define LOSS_REASON "no file of the trace could be made"

/* A stream of two packets that every process maps at its start. Each is empty until it is true. */
typedef struct {
	StCtfPacket overwrite;
	uint32_t incomplete_header;
	char incomplete_reason[84];

	StCtfPacket loss;
	uint32_t gap_header;
	int32_t tid;
	_Atomic uint64_t count;
	int32_t pid;
	char gap_reason[68];
} Losses;

/* Another clock and CLOCK_MONOTONIC, at one moment. */
typedef struct {
	uint64_t tick, monotonic_ns;
} Reading;

static uint64_t read_realtime(void)
{
	return st_ctf_clock_ns(CLOCK_REALTIME);
}

/* The best of several tries, since the thread may be interrupted between the two clocks. */
static Reading read_clocks(uint64_t (*read_other)(void))
{
	Reading best = {0};
	uint64_t narrowest = UINT64_MAX;
	for (int i = 0; i < 16; i++) {
		uint64_t before = read_other();
		uint64_t monotonic_ns = st_ctf_clock_ns(CLOCK_MONOTONIC);
		uint64_t width = read_other() - before;
		if (width < narrowest) {
			narrowest = width;
			best = (Reading){before + width / 2, monotonic_ns};
		}
	}
	return best;
}

static uint64_t measure_frequency(const StCtfState *state)
{
	Reading now = read_clocks(st_ctf_counter);
	return (unsigned __int128)(now.tick - state->first_tick) * SECOND_NS /
	       (now.monotonic_ns - state->first_monotonic_ns);
}

static bool has_trusted_counter(void)
{
	char source[16];
	st_system_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
		       sizeof source);
	return st_ctf_counter() && !strcmp(source, "tsc\n");
}

static void start_clock(StCtfState *state, const StCtfOptions *options)
{
	state->clock = options->clock;
	state->frequency = SECOND_NS;
	state->origin_ns = options->origin_ns;
	if (state->clock == ST_CTF_CLOCK_FASTEST && !has_trusted_counter())
		state->clock = ST_CTF_CLOCK_MONOTONIC;
	if (state->clock > ST_CTF_CLOCK_MONOTONIC)
		return;

	Reading date = read_clocks(read_realtime);
	state->origin_ns = date.tick - date.monotonic_ns;
	if (state->clock == ST_CTF_CLOCK_MONOTONIC)
		return;
	Reading first = read_clocks(st_ctf_counter);
	state->first_tick = first.tick;
	state->first_monotonic_ns = first.monotonic_ns;
	state->origin_ns += first.monotonic_ns;
	syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = FIRST_CALIBRATION_NS}, NULL);
	state->frequency = measure_frequency(state);
}

static uint64_t own_pid_namespace(void)
{
	struct stat status;
	return stat("/proc/self/ns/pid", &status) ? 0 : status.st_ino;
}

/* The file appears whole or not at all. Readers pass over hidden files. */
static bool publish(int folder, const char *name, const void *content, size_t bytes)
{
	ST_DESCRIPTOR file = st_system_open(folder, ".new", O_WRONLY | O_CREAT | O_TRUNC);
	if (file < 0 || !st_system_allows_size(bytes))
		return false;
	errno = ENOSPC;
	return syscall(SYS_write, file, content, bytes) == (long)bytes &&
	       !syscall(SYS_renameat, folder, ".new", folder, name);
}

static bool publish_losses(int folder, const StCtfState *state)
{
	uint64_t now =
		state->clock == ST_CTF_CLOCK_MONOTONIC ? st_ctf_clock_ns(CLOCK_MONOTONIC) : 0;
	StCtfPacket empty = {ST_CTF_MAGIC, UINT32_MAX, now, 8 * sizeof empty, .pid = -1, .tid = -1};
	Losses losses = {empty, ST_CTF_INCOMPLETE | now << ST_CTF_ID_BITS, OVERWRITE_REASON, empty,
			 .gap_reason = LOSS_REASON};
	losses.overwrite.packet_bits = 8 * offsetof(Losses, loss);
	losses.loss.packet_bits = 8 * (sizeof losses - offsetof(Losses, loss));
	return publish(folder, ST_CTF_LOSSES_FILE, &losses, sizeof losses);
}

static bool create(int folder, StCtfState *state, const StCtfOptions *options)
{
	if (!faccessat(folder, "metadata", F_OK, 0)) {
		errno = ESTALE;
		return false;
	}
	char *buffer = st_system_map(-1, 0, METADATA_BYTES, PROT_READ | PROT_WRITE);
	if (!buffer)
		return false;
	start_clock(state, options);
	StFixedText text = {buffer, buffer + METADATA_BYTES};
	st_ctf_metadata_add_head(&text, state);
	st_ctf_metadata_add_rest(&text, options);
	bool is_made = publish(folder, "metadata", buffer, text.at - buffer) &&
		       publish_losses(folder, state) &&
		       publish(folder, STATE_FILE, state, sizeof *state);
	st_system_unmap(buffer, METADATA_BYTES);
	return is_made;
}

static void *map_file(int folder, const char *name, size_t bytes, uint64_t *inode)
{
	ST_DESCRIPTOR file = st_system_open(folder, name, O_RDWR);
	struct stat status;
	if (file < 0 || fstat(file, &status))
		return NULL;
	*inode = status.st_ino;
	errno = ESTALE;
	return status.st_size == (off_t)bytes
		       ? st_system_map(file, 0, bytes, PROT_READ | PROT_WRITE)
		       : NULL;
}

static bool join(StCtfTrace *trace, int folder, const StCtfOptions *options)
{
	StCtfState own = {.pid_namespace = own_pid_namespace()};
	st_system_read("/proc/sys/kernel/random/boot_id", own.boot_id, sizeof own.boot_id);
	if (faccessat(folder, STATE_FILE, F_OK, 0) &&
	    (options->only_joins || !create(folder, &own, options)))
		return false;
	uint64_t inode;
	if (!(trace->state = map_file(folder, STATE_FILE, sizeof own, &trace->state_inode)) ||
	    !(trace->losses = map_file(folder, ST_CTF_LOSSES_FILE, sizeof(Losses), &inode)))
		return false;
	trace->uses_counter = trace->state->clock == ST_CTF_CLOCK_FASTEST;
	trace->first_tick = trace->state->first_tick;
	st_ctf_trace_forked(trace);
	errno = ESTALE;
	return !*own.boot_id || !*trace->state->boot_id ||
	       !strncmp(own.boot_id, trace->state->boot_id, sizeof own.boot_id);
}

bool st_ctf_trace_open(StCtfTrace *trace, const char *path, const StCtfOptions *options)
{
	memset(trace, 0, sizeof *trace);
	if (!st_system_absolute_path(path, trace->path, sizeof trace->path) ||
	    (!options->only_joins && mkdir(path, 0777) && errno != EEXIST))
		return false;
	ST_DESCRIPTOR folder = st_system_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return false;
	while (flock(folder, LOCK_EX) && errno == EINTR)
		continue;
	bool has_joined = join(trace, folder, options);
	flock(folder, LOCK_UN);
	if (!has_joined)
		st_ctf_trace_close(trace);
	return has_joined;
}

void st_ctf_trace_close(StCtfTrace *trace)
{
	st_system_unmap(trace->state, sizeof(StCtfState));
	st_system_unmap(trace->losses, sizeof(Losses));
	trace->state = NULL;
	trace->losses = NULL;
}

void st_ctf_trace_forked(StCtfTrace *trace)
{
	uint64_t namespace = own_pid_namespace();
	if (namespace)
		trace->pid_namespace = namespace == trace->state->pid_namespace ? 0 : namespace;
	trace->next_stream = 0;
}

static int open_under(const StCtfTrace *trace, const char *path, const char *name, int flags)
{
	ST_DESCRIPTOR folder = st_system_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
	struct stat status;
	if (folder < 0 || fstatat(folder, STATE_FILE, &status, 0))
		return -1;
	errno = ESTALE;
	return status.st_ino == trace->state_inode ? st_system_open(folder, name, flags) : -1;
}

int st_ctf_trace_open_file(const StCtfTrace *trace, const char *name, int flags)
{
	int file = open_under(trace, trace->path, name, flags);
	if (file >= 0 || !*trace->state->later_path || (errno != ENOENT && errno != ESTALE))
		return file;
	return open_under(trace, trace->state->later_path, name, flags);
}

static void write_clock(const StCtfTrace *trace)
{
	char head[256];
	StFixedText text = ST_LINE(head);
	st_ctf_metadata_add_head(&text, trace->state);
	ST_DESCRIPTOR file = st_ctf_trace_open_file(trace, "metadata", O_WRONLY);
	if (file >= 0 && st_system_allows_size(sizeof head))
		syscall(SYS_write, file, head, text.at - head);
}

void st_ctf_trace_calibrate(StCtfTrace *trace)
{
	if (!trace->uses_counter)
		return;
	trace->state->frequency = measure_frequency(trace->state);
	write_clock(trace);
}

StCtfMoment st_ctf_trace_moment(const StCtfTrace *trace)
{
	if (!trace)
		return (StCtfMoment){.frequency = SECOND_NS};
	Reading now = read_clocks(st_ctf_counter);
	return (StCtfMoment){now.tick - trace->first_tick, now.monotonic_ns,
			     measure_frequency(trace->state)};
}

void st_ctf_trace_set_origin(StCtfTrace *trace, uint64_t origin_ns)
{
	trace->state->origin_ns = origin_ns;
	write_clock(trace);
}

void st_ctf_trace_count_loss(StCtfTrace *trace, int32_t pid, int32_t tid, uint64_t time)
{
	Losses *losses = (Losses *)trace->losses;
	trace->state->n_lost++;
	if (losses->count++)
		return;
	if (time > losses->loss.begin)
		losses->loss.begin = time;
	losses->gap_header = ST_CTF_GAP | losses->loss.begin << ST_CTF_ID_BITS;
	losses->pid = pid;
	losses->tid = tid;
	size_t end = offsetof(Losses, gap_reason) + sizeof LOSS_REASON;
	__atomic_store_n(&losses->loss.content_bits, 8 * (end - offsetof(Losses, loss)),
			 __ATOMIC_RELEASE);
}

void st_ctf_trace_note_overwrite(StCtfTrace *trace)
{
	((Losses *)trace->losses)->overwrite.content_bits =
		8 * (offsetof(Losses, incomplete_reason) + sizeof OVERWRITE_REASON);
}
