/*
 * Builds the frames of one sample for the perf and Sysprof readers. The caller begins a chain, adds
 * what the kernel walked and then what is to be unwound here, and puts the sample. One chain serves
 * all samples, one after another.
 */
#pragma once

#include "model/record.h"
#include "symbols/unwind.h"

/* Sysprof gives an interpreter's frame a key in place of an address, with these top four bits. */
#define ST_CHAIN_KEY_MARK 0xe

typedef struct {
	StLocation *frames; /* Innermost first. */
	size_t n_frames;
	const char *problem;
	bool has_user_part;
	/* Private. */
	size_t capacity;
	StUnwinder *unwinder;
} StChain;

void st_chain_init(StChain *chain, StNotes *notes);
/* Call this before freeing the spaces that were given to st_chain_add_unwound(). */
void st_chain_clear(StChain *chain);
void st_chain_summarize(const StChain *chain);

/* Starts the next sample. */
void st_chain_begin(StChain *chain);
void st_chain_add(StChain *chain, uint64_t address, const char *name);
/* 64-bit words as perf_event_open() gives them: return addresses and context markers. */
void st_chain_add_recorded(StChain *chain, StBytes words);
void st_chain_add_unwound(StChain *chain, StSpace *space, const StSnapshot *snapshot);
/* Fills in the frames and the problem of `sample`, and puts it. */
void st_chain_put(const StChain *chain, StRecord *sample, StCollector *collector);
