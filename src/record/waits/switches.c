#include "record/waits/switches.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model/record.h"

/* For each CPU: what the kernel lets any user lock. It holds 21,000 switches. */
#define BUFFER_BYTES (512 << 10)
/* No record of ours is longer, even with the one that tells of a loss before it. */
#define MAX_RECORD_BYTES 128
/* The kernel takes a record's time a little before it shows the record. */
#define SETTLING_NS 5000000

typedef struct {
	struct perf_event_mmap_page *page; /* The data follows it. */
	size_t mapped_bytes;
} Buffer;

typedef struct {
	int64_t time_ns;
	int64_t lost_until_ns; /* If not 0, this is the start of a loss, and of no one thread. */
	int32_t pid, tid;
	StState state;
} Change;

struct StSwitches {
	GArray *buffers; /* Of Buffer. */
	GArray *pending; /* Of Change. */
	int64_t lost_until_ns, unknown_ns;
};

static int open_event(pid_t pid, int cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.context_switch = true,
		.comm = true,
		.comm_exec = true,
		.inherit = true,
		.disabled = true,
		.enable_on_exec = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	return (int)syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The mapping keeps the event open. It shrinks if perf has taken the user's share of memory. */
static bool add_buffer(StSwitches *switches, pid_t pid, int cpu)
{
	int fd = open_event(pid, cpu);
	if (fd < 0)
		return errno == ENODEV; /* The CPU is offline. */
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	Buffer buffer = {MAP_FAILED};
	for (size_t bytes = BUFFER_BYTES; buffer.page == MAP_FAILED && bytes >= page_bytes;
	     bytes /= 2) {
		buffer.mapped_bytes = page_bytes + bytes;
		buffer.page =
			mmap(NULL, buffer.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	}
	close(fd);
	if (buffer.page == MAP_FAILED)
		return false;
	g_array_append_val(switches->buffers, buffer);
	return true;
}

static void buffer_clear(Buffer *buffer)
{
	munmap(buffer->page, buffer->mapped_bytes);
}

StSwitches *st_switches_new(pid_t pid, GError **error)
{
	StSwitches *switches = g_new0(StSwitches, 1);
	switches->buffers = g_array_new(FALSE, FALSE, sizeof(Buffer));
	g_array_set_clear_func(switches->buffers, (GDestroyNotify)buffer_clear);
	switches->pending = g_array_new(FALSE, FALSE, sizeof(Change));
	for (long cpu = 0, n_cpus = sysconf(_SC_NPROCESSORS_CONF); cpu < n_cpus; cpu++) {
		if (!add_buffer(switches, pid, (int)cpu)) {
			st_fail_errno(error, "perf events are refused");
			st_switches_free(switches);
			return NULL;
		}
	}
	return switches;
}

void st_switches_free(StSwitches *switches)
{
	g_array_unref(switches->buffers);
	g_array_unref(switches->pending);
	g_free(switches);
}

/* Records are made of whole words, so no word straddles the buffer's end. */
static void copy_word(void *to, const Buffer *buffer, uint64_t position)
{
	const struct perf_event_mmap_page *page = buffer->page;
	memcpy(to, (const char *)page + page->data_offset + position % page->data_size,
	       sizeof(uint64_t));
}

/* Returns false for a record that says nothing about a thread's state. */
static bool find_state(struct perf_event_header header, StState *state)
{
	if (header.type == PERF_RECORD_EXIT)
		*state = ST_STATE_UNKNOWN; /* It may run on unseen, in a set-user-ID program. */
	else if (header.type == PERF_RECORD_COMM && header.misc & PERF_RECORD_MISC_COMM_EXEC)
		*state = ST_STATE_RUNNING;
	else if (header.type != PERF_RECORD_SWITCH)
		return false;
	else if (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		*state = ST_STATE_PREEMPTED;
	else
		*state = header.misc & PERF_RECORD_MISC_SWITCH_OUT ? ST_STATE_BLOCKED
								   : ST_STATE_RUNNING;
	return true;
}

/* The kernel tells of a loss only with the next record, too late. A full buffer tells at once. */
static void empty_buffer(StSwitches *switches, const Buffer *buffer)
{
	struct perf_event_mmap_page *page = buffer->page;
	uint64_t tail = page->data_tail, head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	Change change = {0};
	struct perf_event_header header;
	for (uint64_t at = tail; at < head; at += header.size) {
		copy_word(&header, buffer, at);
		/* Every record ends with its thread and its time. */
		int32_t ids[2];
		copy_word(ids, buffer, at + header.size - 2 * sizeof(uint64_t));
		change = (Change){.pid = ids[0], .tid = ids[1]};
		copy_word(&change.time_ns, buffer, at + header.size - sizeof(uint64_t));
		if (find_state(header, &change.state) && change.tid > 0)
			g_array_append_val(switches->pending, change);
	}

	__atomic_store_n(&page->data_tail, head, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&page->data_head, __ATOMIC_SEQ_CST) - tail + MAX_RECORD_BYTES >
	    page->data_size) {
		Change loss = {change.time_ns, (int64_t)st_ctf_clock_ns(CLOCK_MONOTONIC), -1, -1,
			       ST_STATE_UNKNOWN};
		g_array_append_val(switches->pending, loss);
	}
}

static int compare_times(const void *a, const void *b)
{
	int64_t first = ((const Change *)a)->time_ns, second = ((const Change *)b)->time_ns;
	return (first > second) - (first < second);
}

static void write_change(StSwitches *switches, StCtfStream *stream, const StCtfMoment *now,
			 const Change *change)
{
	if (change->time_ns >= switches->lost_until_ns)
		ST_CTF_PUT(stream, ST_CTF_STATE, st_ctf_time_at(now, change->time_ns),
			   {change->pid}, {change->tid}, {change->state});
	if (change->lost_until_ns > switches->lost_until_ns) {
		switches->unknown_ns +=
			change->lost_until_ns - MAX(change->time_ns, switches->lost_until_ns);
		switches->lost_until_ns = change->lost_until_ns;
	}
}

void st_switches_drain(StSwitches *switches, StCtfStream *stream, const StCtfMoment *now,
		       bool is_last)
{
	int64_t settled_ns =
		is_last ? INT64_MAX : (int64_t)st_ctf_clock_ns(CLOCK_MONOTONIC) - SETTLING_NS;
	for (size_t i = 0; i < switches->buffers->len; i++)
		empty_buffer(switches, &g_array_index(switches->buffers, Buffer, i));

	g_array_sort(switches->pending, compare_times);
	const Change *changes = (const Change *)switches->pending->data;
	size_t count = 0;
	while (count < switches->pending->len && changes[count].time_ns < settled_ns)
		write_change(switches, stream, now, &changes[count++]);
	g_array_remove_range(switches->pending, 0, count);
}

int64_t st_switches_unknown_ns(const StSwitches *switches)
{
	return switches->unknown_ns;
}
