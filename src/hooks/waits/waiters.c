#include "hooks/waits/waiters.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "hooks/waits/stack.h"

#define PLACE_BITS 12
#define N_PLACES (1 << PLACE_BITS)
/* A mark is one word: a thread's id, and the low bits of the time, which last for 73 minutes. */
#define TID_BITS 22

struct StWaiter {
	_Atomic uintptr_t object; /* 0 while the place is free. */
	_Atomic int64_t since_ns;
	_Atomic uint64_t mark; /* Of the thread that let go, or 0. */
	atomic_bool is_reader;
};

/* A waiter takes the first free place from its object's home on. */
typedef struct {
	atomic_uint n_waiters;
	atomic_uint reach; /* No waiter of this home has been this many places away. */
} Home;

typedef struct {
	Home homes[N_PLACES];
	StWaiter places[N_PLACES];
} Table;

static StWaitQueue *queue;
static StWaitStacks *stacks; /* NULL unless they are wanted. */
static Table *_Atomic table;

void st_waiters_connect(void)
{
	int saved_errno = errno;
	const char *path = secure_getenv(ST_WAIT_QUEUE_VARIABLE);
	int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	size_t bytes = fd >= 0 ? lseek(fd, 0, SEEK_END) : 0;
	if (bytes == sizeof(*queue) || bytes == sizeof(*queue) + sizeof(*stacks)) {
		queue = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		Table *empty = mmap(NULL, sizeof(Table), PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (queue != MAP_FAILED && empty != MAP_FAILED) {
			/* A child process has none of its parent's other threads. */
			madvise(empty, sizeof(Table), MADV_WIPEONFORK);
			stacks = bytes > sizeof(*queue) ? (StWaitStacks *)(queue + 1) : NULL;
			table = empty;
		}
	}
	if (fd >= 0)
		close(fd);
	errno = saved_errno;
}

static int64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Asked for each time: a kept id would be wrong after fork(), and a wait costs far more. */
static int32_t own_tid(void)
{
	return (int32_t)syscall(SYS_gettid);
}

static void send_message(StWaitMessage message)
{
	message.pid = getpid();
	message.tid = own_tid();
	uint64_t number = queue->head;
	do {
		if ((int64_t)(number - queue->tail) >= ST_WAIT_QUEUE_LENGTH) {
			queue->n_lost++;
			return;
		}
	} while (!atomic_compare_exchange_weak(&queue->head, &number, number + 1));

	StWaitQueueEntry *entry = &queue->entries[number % ST_WAIT_QUEUE_LENGTH];
	entry->message = message;
	atomic_store_explicit(&entry->ready, number + 1, memory_order_release);
}

static size_t home_of(uintptr_t object)
{
	return (uint64_t)object * 0x9e3779b97f4a7c15 >> (64 - PLACE_BITS);
}

static StWaiter *take_place(const StWait *wait, bool is_reader)
{
	size_t index = home_of(wait->object);
	Home *home = &table->homes[index];
	for (unsigned distance = 0; distance < N_PLACES; distance++) {
		StWaiter *waiter = &table->places[(index + distance) % N_PLACES];
		uintptr_t none = 0;
		if (waiter->object ||
		    !atomic_compare_exchange_strong(&waiter->object, &none, wait->object))
			continue;
		waiter->since_ns = wait->since_ns;
		waiter->is_reader = is_reader;
		waiter->mark = 0;
		unsigned reach = home->reach;
		while (reach <= distance &&
		       !atomic_compare_exchange_weak(&home->reach, &reach, distance + 1))
			continue;
		home->n_waiters++;
		return waiter;
	}
	return NULL;
}

/* The next thread that waits for `object`, or NULL. `*distance` starts at 0. */
static StWaiter *next_waiter(uintptr_t object, unsigned *distance)
{
	size_t index = home_of(object);
	while (*distance < table->homes[index].reach) {
		StWaiter *waiter = &table->places[(index + (*distance)++) % N_PLACES];
		if (waiter->object == object)
			return waiter;
	}
	return NULL;
}

static StWaiter *find_oldest(uintptr_t object, bool is_marked)
{
	StWaiter *oldest = NULL;
	unsigned distance = 0;
	for (StWaiter *waiter; (waiter = next_waiter(object, &distance));)
		if ((waiter->mark != 0) == is_marked &&
		    (!oldest || waiter->since_ns < oldest->since_ns))
			oldest = waiter;
	return oldest;
}

bool st_waiters_take_stacks(void)
{
	return stacks;
}

__attribute__((noinline)) void st_wait_enter_call(void)
{
	StWaitMessage message = {.time_ns = now_ns(), .cause = ST_WAIT_OTHER};
	st_wait_stack_take(stacks, __builtin_return_address(0), &message);
	send_message(message);
}

void st_wait_leave_call(void)
{
	send_message((StWaitMessage){.time_ns = now_ns(), .cause = ST_WAIT_OTHER, .is_over = true});
}

__attribute__((noinline)) StWait st_wait_begin(StWaitCause cause, uintptr_t object, bool is_reader)
{
	if (!table)
		return (StWait){0};
	StWait wait = {cause, object, now_ns()};
	wait.waiter = take_place(&wait, is_reader);
	StWaitMessage message = {.time_ns = wait.since_ns, .object = object, .cause = cause};
	if (stacks)
		st_wait_stack_take(stacks, __builtin_return_address(0), &message);
	send_message(message);
	return wait;
}

static uint64_t leave_place(const StWait *wait, bool was_woken)
{
	uint64_t mark = wait->waiter->mark;
	table->homes[home_of(wait->object)].n_waiters--;
	wait->waiter->object = 0;
	if (mark || !was_woken ||
	    (wait->cause != ST_WAIT_CONDITION && wait->cause != ST_WAIT_SEMAPHORE))
		return mark;
	/* The C library need not wake the oldest waiter: that one has this thread's signal. */
	StWaiter *passed_over = find_oldest(wait->object, true);
	return passed_over ? atomic_exchange(&passed_over->mark, 0) : 0;
}

void st_wait_end(const StWait *wait, bool was_woken)
{
	if (!wait->object)
		return;
	uint64_t mark = wait->waiter ? leave_place(wait, was_woken) : 0;
	StWaitMessage message = {
		.time_ns = now_ns(), .object = wait->object, .cause = wait->cause, .is_over = true};

	uint64_t age_ns = ((uint64_t)message.time_ns - (mark >> TID_BITS)) << TID_BITS >> TID_BITS;
	int64_t released_ns = message.time_ns - (int64_t)age_ns;
	/* An older mark was meant for the thread that had the place before. */
	if (was_woken && mark && released_ns >= wait->since_ns) {
		message.waker_tid = (int32_t)(mark & ((1 << TID_BITS) - 1));
		message.released_ns = released_ns;
	}
	send_message(message);
}

__attribute__((noinline)) static void mark_waiters(uintptr_t object, StRelease how)
{
	uint64_t mark = (uint64_t)now_ns() << TID_BITS | (uint64_t)own_tid();
	unsigned distance = 0;
	for (StWaiter *waiter; (waiter = next_waiter(object, &distance));) {
		uint64_t none = 0;
		switch (how) {
		case ST_RELEASE_TO_ALL:
			waiter->mark = mark;
			break;
		case ST_RELEASE_TO_WRITERS:
			if (!waiter->is_reader)
				waiter->mark = mark;
			break;
		case ST_SIGNAL_TO_ALL:
			atomic_compare_exchange_strong(&waiter->mark, &none, mark);
			break;
		case ST_SIGNAL_TO_ONE:
			waiter = find_oldest(object, false);
			if (!waiter || atomic_compare_exchange_strong(&waiter->mark, &none, mark))
				return;
			break;
		}
	}
}

void st_waiters_release(uintptr_t object, StRelease how)
{
	Table *waiters = table;
	if (waiters && waiters->homes[home_of(object)].n_waiters)
		mark_waiters(object, how);
}
