/* The frames of one sample, put together from what the kernel walked and what is unwound here. */
#pragma once

#include "model/record.h"
#include "symbols/unwind.h"

/* The top four bits of what is no address, but a key that Sysprof gives to an interpreter's frame.
 */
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
/* It must come before the end of the spaces that were unwound in. */
void st_chain_clear(StChain *chain);
void st_chain_summarize(const StChain *chain);

/* Starts the next sample. */
void st_chain_begin(StChain *chain);
void st_chain_add(StChain *chain, uint64_t address, const char *name);
/* 64-bit words as perf_event_open() gives them: return addresses and context markers. */
void st_chain_add_recorded(StChain *chain, StBytes words);
void st_chain_add_unwound(StChain *chain, StSpace *space, const StSnapshot *snapshot);
/* Fills in the frames and the problem of `sample`, and puts it. */
void st_chain_put(const StChain *chain, StRecord *sample, StRecorder *recorder);
