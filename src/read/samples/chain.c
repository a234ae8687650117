#include "read/samples/chain.h"

#include <linux/perf_event.h>

/* From Linux 6.19: a cookie follows, and the user part comes in a record of its own. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

void st_chain_init(StChain *chain, StNotes *notes)
{
	*chain = (StChain){.unwinder = st_unwinder_new(notes)};
}

void st_chain_clear(StChain *chain)
{
	st_unwinder_free(chain->unwinder);
	g_free(chain->frames);
}

void st_chain_summarize(const StChain *chain)
{
	st_unwinder_summarize(chain->unwinder);
}

void st_chain_begin(StChain *chain)
{
	chain->n_frames = 0;
	chain->problem = NULL;
	chain->has_user_part = false;
}

void st_chain_add(StChain *chain, uint64_t address, const char *name)
{
	if (G_UNLIKELY(chain->n_frames == chain->capacity)) {
		chain->capacity = MAX(64, 2 * chain->capacity);
		chain->frames = g_renew(StLocation, chain->frames, chain->capacity);
	}
	chain->frames[chain->n_frames++] = (StLocation){address, name};
}

void st_chain_add_recorded(StChain *chain, StBytes words)
{
	uint64_t context = 0;
	bool is_first = true; /* The first address of each context is not a return address. */
	while (words.left >= 8) {
		uint64_t word = st_bytes_u64(&words);
		if (word == CONTEXT_USER_DEFERRED) {
			chain->problem = "deferred call chain";
			return;
		}
		if (word >= (uint64_t)PERF_CONTEXT_MAX) {
			context = word;
			is_first = true;
			continue;
		}
		/* A guest's addresses mean nothing in the host's mappings. */
		bool is_guest = context && context <= (uint64_t)PERF_CONTEXT_GUEST;
		if (is_guest && is_first)
			st_chain_add(chain, 0, "[guest]");
		else if (!is_guest && word)
			st_chain_add(chain, word - !(is_first || word >> 60 == ST_CHAIN_KEY_MARK),
				     NULL);
		chain->has_user_part |= context == (uint64_t)PERF_CONTEXT_USER;
		is_first = false;
	}
}

void st_chain_add_unwound(StChain *chain, StSpace *space, const StSnapshot *snapshot)
{
	StUnwound unwound = st_unwind(chain->unwinder, space, snapshot);
	/* During exec(), the registers are still those of the program that is gone. */
	StPlacement placement;
	if (chain->n_frames && unwound.n_addresses == 1 &&
	    !st_space_locate(space, *unwound.addresses, &placement))
		unwound.n_addresses = 0;
	for (size_t i = 0; i < unwound.n_addresses; i++)
		st_chain_add(chain, unwound.addresses[i], NULL);
	chain->problem = unwound.problem;
}

void st_chain_put(const StChain *chain, StRecord *sample, StCollector *collector)
{
	sample->frames = chain->frames;
	sample->n_frames = chain->n_frames;
	sample->problem = chain->problem;
	st_record_put(collector, sample);
}
