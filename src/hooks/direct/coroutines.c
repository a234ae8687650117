#include "hooks/direct/coroutines.h"

#include <sys/mman.h>

#define BUCKET_BITS 12
#define CHUNK_BYTES 65536

/* It lasts as long as the process, and serves each later coroutine with the same stack. */
typedef struct Coroutine {
	struct Coroutine *next;
	StCalls calls;
} Coroutine;

static Coroutine *_Atomic buckets[1 << BUCKET_BITS];

static Coroutine *search(Coroutine *coroutine, uintptr_t id)
{
	while (coroutine && coroutine->calls.id != id)
		coroutine = coroutine->next;
	return coroutine;
}

static Coroutine *add(Coroutine *_Atomic *bucket, uintptr_t id)
{
	static Coroutine *chunk;
	static size_t n_unused;
	ST_LOCKED;
	Coroutine *coroutine = search(*bucket, id);
	if (coroutine)
		return coroutine;
	if (!n_unused && (chunk = st_system_map(-1, 0, CHUNK_BYTES, PROT_READ | PROT_WRITE)))
		n_unused = CHUNK_BYTES / sizeof *chunk;
	if (!n_unused || !st_calls_init(&chunk[n_unused - 1].calls, id))
		return NULL;
	coroutine = &chunk[--n_unused];
	coroutine->next = *bucket;
	*bucket = coroutine;
	return coroutine;
}

StCalls *st_coroutines_find(uintptr_t id)
{
	Coroutine *_Atomic *bucket = &buckets[id * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS)];
	Coroutine *coroutine = search(*bucket, id);
	if (!coroutine)
		coroutine = add(bucket, id);
	return coroutine ? &coroutine->calls : NULL;
}
