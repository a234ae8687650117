/*
 * Finds the events that one PERF_RECORD_SAMPLE counts for; each is a "share" of it. That is usually
 * one event. With group sampling (`{a,b}:S`), a sample holds the counters of the whole group, and
 * counts for each one that has moved since the last.
 */
#pragma once

#include "read/perf/header.h"

typedef struct {
	StPerfEvent *event;
	uint64_t period; /* How far its counter has moved; 0 is unknown. */
} StPerfShare;

typedef struct {
	GArray *found;
	GHashTable *counts; /* Each counter's last value. */
} StPerfShares;

void st_perf_shares_init(StPerfShares *shares);
void st_perf_shares_clear(StPerfShares *shares);

/* Fills `found`, and takes the period and the counters off `origin->rest`. */
void st_perf_shares_take(StPerfShares *shares, const StPerfHeader *header, StPerfOrigin *origin);
/* The time that a share stands for; 0 is unknown. */
uint64_t st_perf_share_ns(const StPerfShare *share);
