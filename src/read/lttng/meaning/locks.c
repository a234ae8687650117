/*
 * LTTng's pthread wrapper logs each request for a mutex, each acquisition and each release. A
 * request was a wait if another thread held the mutex meanwhile, and that thread ended the wait.
 *
 * A release is logged after it has happened, so the next owner's acquisition may come first. And
 * pthread_cond_wait() lets go of a mutex with no event. So a holder that has logged no release is
 * believed only if the request took long.
 */
#include "read/lttng/meaning/parts.h"

#define SHORTEST_UNSEEN_WAIT_NS 100000

typedef struct {
	uint64_t id; /* Of a mutex or a thread. */
	int64_t pid;
} Key;

typedef struct {
	Key key;
	int64_t holder; /* The last thread to have got it. */
	bool is_held;
	int64_t released_ns;
	unsigned n_requests;
} Mutex;

typedef struct {
	Key key;
	uint64_t mutex;
	int64_t time_ns;
} Request;

/* Both hold only what is in use. */
struct StLttngLocks {
	GHashTable *mutexes, *requests;
};

static guint key_hash(const void *pointer)
{
	const Key *key = pointer;
	return (guint)(key->id ^ key->id >> 32) * 31 + (guint)key->pid;
}

static gboolean key_equal(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(Key));
}

StLttngLocks *st_lttng_locks_new(void)
{
	StLttngLocks *locks = g_new(StLttngLocks, 1);
	locks->mutexes = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	locks->requests = g_hash_table_new_full(key_hash, key_equal, g_free, NULL);
	return locks;
}

void st_lttng_locks_free(StLttngLocks *locks)
{
	g_hash_table_unref(locks->mutexes);
	g_hash_table_unref(locks->requests);
	g_free(locks);
}

static void request(StLttngLocks *locks, Mutex *mutex, const StLttngEvent *event,
		    StCollector *collector)
{
	Request made = {{event->tid, event->pid}, event->lock, event->time_ns};
	g_hash_table_add(locks->requests, g_memdup2(&made, sizeof(made)));
	mutex->n_requests++;
	st_record_put(collector, &(StRecord){ST_LTTNG_RECORD(ST_RECORD_WAIT, event),
					     .name = "mutex", .object = event->lock});
}

static void end_request(StLttngLocks *locks, Mutex *mutex, const StLttngEvent *event,
			StCollector *collector)
{
	const Request *made = g_hash_table_lookup(locks->requests, &(Key){event->tid, event->pid});
	if (!made || made->mutex != event->lock)
		return;
	bool has_waited = mutex->is_held ? event->time_ns - made->time_ns >= SHORTEST_UNSEEN_WAIT_NS
					 : mutex->released_ns > made->time_ns;
	StRecord record = {ST_LTTNG_RECORD(ST_RECORD_WAIT, event)};
	if (has_waited && mutex->holder != event->tid) {
		record.kind = ST_RECORD_WAKE;
		record.object = event->lock;
		record.waker_pid = event->pid;
		record.waker_tid = mutex->holder;
		record.duration_ns = mutex->is_held ? 0 : event->time_ns - mutex->released_ns;
	}
	st_record_put(collector, &record);
	mutex->n_requests -= mutex->n_requests > 0;
	g_hash_table_remove(locks->requests, made);
}

void st_lttng_locks_put(StLttngLocks *locks, const StLttngClass *class, StCollector *collector)
{
	const StLttngEvent *event = &class->event;
	if (event->tid < 0) {
		st_lttng_put_mark(class, event->tid, collector);
		return;
	}
	Mutex blank = {{event->lock, event->pid}, ST_ID_NONE, .released_ns = INT64_MIN};
	Mutex *mutex = g_hash_table_lookup(locks->mutexes, &blank);
	if (!mutex)
		g_hash_table_add(locks->mutexes, mutex = g_memdup2(&blank, sizeof(blank)));

	/* The wait lies between the marks of its request and of its acquisition. */
	if (class->role == ST_LTTNG_LOCK_TAKEN)
		end_request(locks, mutex, event, collector);
	st_lttng_put_mark(class, event->tid, collector);
	if (class->role == ST_LTTNG_LOCK_REQUEST) {
		request(locks, mutex, event, collector);
	} else if (class->role == ST_LTTNG_LOCK_TAKEN && !event->number) {
		mutex->holder = event->tid;
		mutex->is_held = true;
	} else if (class->role == ST_LTTNG_LOCK_RELEASED &&
		   (!mutex->is_held || mutex->holder == event->tid)) {
		*mutex = (Mutex){mutex->key, event->tid, false, event->time_ns, mutex->n_requests};
	}
	if (!mutex->is_held && !mutex->n_requests)
		g_hash_table_remove(locks->mutexes, mutex);
}
