/*
 * A consumer's own state for each track or function. Those objects have a dense `index`, so their
 * state is found in an array and not by hashing. A slot is created, as zeros, when it is first
 * asked for.
 */
#pragma once

#include <glib.h>

/* `clear`, which may be NULL, is given each slot that was asked for, before it is freed. */
typedef struct {
	void **all;
	size_t count, capacity;
	size_t slot_bytes;
	GDestroyNotify clear;
} StSlots;

void st_slots_init(StSlots *slots, size_t slot_bytes, GDestroyNotify clear);
void st_slots_clear(StSlots *slots);
void *st_slots_add(StSlots *slots, size_t index);

static inline size_t st_slots_count(const StSlots *slots)
{
	return slots->count;
}

/* NULL for a slot that was never asked for. */
static inline void *st_slots_peek(const StSlots *slots, size_t index)
{
	return index < slots->count ? slots->all[index] : NULL;
}

/* A slot starts as zeros and never moves. */
static inline void *st_slots_get(StSlots *slots, size_t index)
{
	void *slot = st_slots_peek(slots, index);
	return G_LIKELY(slot) ? slot : st_slots_add(slots, index);
}
