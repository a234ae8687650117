/*
 * Puts a profiler's records in time order. A profiler drains one CPU's buffer after another, so its
 * file is sorted only in pieces. The caller adds records as it reads them, says up to which time no
 * more are expected, and takes out those that are then due. Equal times keep the order of arrival.
 */
#pragma once

#include "base/bytes.h"

typedef struct StOrder StOrder;

typedef struct {
	int64_t time_ns;
	const uint8_t *bytes;
	uint32_t size;
} StOrdered;

/* When it holds more than `limit_bytes`, its oldest records are due whatever their time. */
StOrder *st_order_new(size_t limit_bytes);
void st_order_free(StOrder *order);

/* Copies `record`, which is under 64 KiB, unless it `lasts` as long as the order does. */
void st_order_add(StOrder *order, int64_t time_ns, StBytes record, bool lasts);
/* The latest time that was added. */
int64_t st_order_newest_ns(const StOrder *order);
/* Nothing before `time_ns` is expected any more, so records up to it are due. At first it is 0. */
void st_order_release(StOrder *order, int64_t time_ns);

/* The oldest record if it is due, else NULL. It lasts until the next change. */
const StOrdered *st_order_peek(StOrder *order);
void st_order_drop(StOrder *order);
