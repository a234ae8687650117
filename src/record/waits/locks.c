#include "record/waits/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/text.h"
#include "hooks/waits/queue.h"
#include "model/record.h"

/* A thread may be pre-empted between taking a message's time and showing the message. */
#define SETTLING_NS 100000000
/* After this long, the thread that took an entry and never filled it must have been killed. */
#define PATIENCE_NS 1000000000

static const char *const cause_names[] = {
	[ST_WAIT_MUTEX] = "mutex",	   [ST_WAIT_RWLOCK] = "rwlock",
	[ST_WAIT_CONDITION] = "condition", [ST_WAIT_JOIN] = "join",
	[ST_WAIT_SEMAPHORE] = "semaphore",
};

typedef struct {
	StWaitMessage message;
	uint64_t *frames; /* NULL if it has none, or they were overwritten. */
} Pending;

struct StLocks {
	StWaitQueue *queue;
	size_t mapped_bytes;
	const StWaitStacks *stacks; /* Or NULL. */
	uint64_t tail;
	int64_t tail_since_ns;
	GArray *pending; /* Of Pending. */
};

static void pending_clear(Pending *pending)
{
	g_free(pending->frames);
}

StLocks *st_locks_new(const char *path, bool takes_stacks, GError **error)
{
	size_t bytes = sizeof(StWaitQueue) + (takes_stacks ? sizeof(StWaitStacks) : 0);
	StWaitQueue *queue = MAP_FAILED;
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* With its room claimed, a full disk cannot become a SIGBUS in the program. */
	if (fd >= 0 && !(errno = posix_fallocate(fd, 0, bytes)))
		queue = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (queue == MAP_FAILED)
		st_fail_errno(error, "cannot write %s", path);
	if (fd >= 0)
		close(fd);
	if (queue == MAP_FAILED)
		return NULL;
	StLocks locks = {queue, bytes, takes_stacks ? (StWaitStacks *)(queue + 1) : NULL,
			 .pending = g_array_new(FALSE, FALSE, sizeof(Pending))};
	g_array_set_clear_func(locks.pending, (GDestroyNotify)pending_clear);
	return g_memdup2(&locks, sizeof(locks));
}

void st_locks_free(StLocks *locks)
{
	munmap(locks->queue, locks->mapped_bytes);
	g_array_unref(locks->pending);
	g_free(locks);
}

static uint64_t *copy_frames(const StWaitStacks *stacks, const StWaitMessage *message)
{
	if (!stacks || !message->n_frames)
		return NULL;
	g_autofree uint64_t *frames = g_new(uint64_t, message->n_frames);
	for (size_t i = 0; i < message->n_frames; i++)
		frames[i] = stacks->frames[(message->first_frame + i) % ST_WAIT_STACKS_LENGTH];
	atomic_thread_fence(memory_order_acquire);
	bool is_intact = stacks->head - message->first_frame <= ST_WAIT_STACKS_LENGTH;
	return is_intact ? g_steal_pointer(&frames) : NULL;
}

/* Takes every message that is ready, and frees the entries up to the first that is not. */
static void empty_queue(StLocks *locks, int64_t now_ns)
{
	const uint64_t taken = UINT64_MAX;
	StWaitQueue *queue = locks->queue;
	uint64_t first = locks->tail, count = MIN(queue->head - first, ST_WAIT_QUEUE_LENGTH);
	for (uint64_t number = first; number - first < count; number++) {
		StWaitQueueEntry *entry = &queue->entries[number % ST_WAIT_QUEUE_LENGTH];
		if (entry->ready == number + 1) {
			Pending pending = {entry->message};
			pending.frames = copy_frames(locks->stacks, &pending.message);
			g_array_append_val(locks->pending, pending);
			entry->ready = taken ^ number;
		}
		bool is_abandoned = number == first && now_ns - locks->tail_since_ns > PATIENCE_NS;
		if (number == locks->tail && (entry->ready == (taken ^ number) || is_abandoned))
			locks->tail++;
	}
	if (locks->tail != first || !count)
		locks->tail_since_ns = now_ns;
	queue->tail = locks->tail;
}

static int compare_times(const void *a, const void *b)
{
	int64_t first = ((const Pending *)a)->message.time_ns;
	int64_t second = ((const Pending *)b)->message.time_ns;
	return (first > second) - (first < second);
}

static void write_stack(StCtfStream *stream, const StCtfMoment *now, const Pending *pending)
{
	const StWaitMessage *message = &pending->message;
	bool is_cut = pending->frames && !message->is_whole;
	ST_CTF_PUT(stream, ST_CTF_SAMPLE, st_ctf_time_at(now, message->time_ns), {message->pid},
		   {message->tid}, {.text = ST_WAIT_SAMPLE},
		   {.text = is_cut ? "too deep, or in code without unwind tables" : NULL},
		   {pending->frames ? message->n_frames : 0, .addresses = pending->frames});
}

static void write_message(StCtfStream *stream, const StCtfMoment *now, const StWaitMessage *message)
{
	/* The program can write anything into the queue. */
	if (message->cause >= G_N_ELEMENTS(cause_names) || message->released_ns < 0 ||
	    message->time_ns < message->released_ns)
		return;
	StCtfValue pid = {message->pid}, tid = {message->tid}, object = {message->object};
	StCtfValue cause = {.text = cause_names[message->cause]}, unknown = {-1};
	/* A message that came too late gets the time of the last, and so a longer duration. */
	uint64_t due = st_ctf_time_at(now, message->time_ns), time = MAX(due, stream->last);
	StCtfValue duration_ns = {message->time_ns - message->released_ns +
				  (unsigned __int128)(time - due) * ST_SECOND_NS / now->frequency};
	if (!message->is_over)
		ST_CTF_PUT(stream, ST_CTF_WAIT, time, pid, tid, cause, object);
	else if (message->waker_tid)
		ST_CTF_PUT(stream, ST_CTF_WAKE, time, pid, tid, pid, {message->waker_tid}, cause,
			   object, duration_ns);
	else
		ST_CTF_PUT(stream, ST_CTF_WAKE, time, pid, tid, unknown, unknown, cause, object,
			   {0});
}

void st_locks_drain(StLocks *locks, StCtfStream *stream, const StCtfMoment *now, bool is_last)
{
	int64_t now_ns = (int64_t)st_ctf_clock_ns(CLOCK_MONOTONIC);
	empty_queue(locks, now_ns);
	g_array_sort(locks->pending, compare_times);
	int64_t settled_ns =
		is_last ? (int64_t)st_ctf_clock_ns(CLOCK_MONOTONIC) : now_ns - SETTLING_NS;
	const Pending *pending = (const Pending *)locks->pending->data;
	size_t count = 0;
	for (; count < locks->pending->len && pending[count].message.time_ns <= settled_ns;
	     count++) {
		if (pending[count].frames || pending[count].message.cause == ST_WAIT_OTHER)
			write_stack(stream, now, &pending[count]);
		write_message(stream, now, &pending[count].message);
	}
	g_array_remove_range(locks->pending, 0, count);
}

uint64_t st_locks_count_lost(const StLocks *locks)
{
	return locks->queue->n_lost;
}
