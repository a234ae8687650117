/*
 * The ledger keeps each call that has ended, in a scratch file, until its row can be written. The
 * call store would do, but it keeps both ends of a call and pairs them again, which doubles the
 * cost.
 *
 * A track's calls come back in the order of their ends. Each says how many calls were entered since
 * the end before it, which is enough to rebuild the stack: push that many, then pop this one.
 * Callers that were learnt late count as entered at the start of what they enclose.
 *
 *   main { parse { next {} next {} } }     next: 3, next: 1, parse: 0, main: 0
 */
#pragma once

#include "write/state-clock.h"
#include "write/store/tape.h"

typedef struct StLedger StLedger;

StLedger *st_ledger_new(void);
void st_ledger_free(StLedger *ledger);
/* Takes any event but a sample. Sets `error`, if that is not set yet, when the scratch file fails.
 */
void st_ledger_put(StLedger *ledger, const StEvent *event, GError **error);

/* Of StTrack, in the order of their first events. */
const GPtrArray *st_ledger_borrow_tracks(const StLedger *ledger);
/* Of StFunction, by index and with holes. */
const GPtrArray *st_ledger_borrow_functions(const StLedger *ledger);

typedef struct {
	int64_t end_ns, duration_ns, self_ns;
	StStateTimes states; /* If `has_states`. */
	uint64_t n_entered;
	uint64_t args_bytes; /* Of its arguments and result as JSON members, each after a comma. */
	uint32_t function;   /* Its index. */
	StHow begin : 8, end : 8;
	StCallKind kind : 8;
	bool has_states;
} StEndedCall;

enum { ST_BRIEF_TIME_BITS = 20, ST_BRIEF_FUNCTION_BITS = 17, ST_BRIEF_ENTERED_BITS = 4 };

/* Most calls fit this. With `is_long`, an StEndedCall and its arguments follow instead. */
typedef struct {
	uint64_t elapsed_ns : ST_BRIEF_TIME_BITS; /* Since the end before. */
	uint64_t self_ns : ST_BRIEF_TIME_BITS;
	uint64_t function : ST_BRIEF_FUNCTION_BITS, n_entered : ST_BRIEF_ENTERED_BITS;
	uint64_t has_duration : 1; /* It follows as an int64_t. Otherwise it is the self time. */
	uint64_t is_running : 1;   /* It is known to have run throughout. */
	uint64_t is_long : 1;
} StBriefCall;

/* A window on the calls of one track. Clear it after use; its scratch tells of errors. */
StWindow st_ledger_open(StLedger *ledger, const StTrack *track);

/* Arguments are padded to this size on a tape. */
static inline size_t st_ledger_padded(size_t args_bytes)
{
	return (args_bytes + 7) / 8 * 8;
}
