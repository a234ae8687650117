/*
 * How the store lays events out. Only the store's own files include this.
 *
 * Each track has a shelf of tapes. `events` holds its events in order; a plain entry or exit takes
 * 8 bytes. Callers that were learnt late are on `callers` instead, so that a reader can fetch them
 * when it reaches the start of the stretch that they enclose. A stretch ends at each gap.
 *
 * The other two tapes are the index. Every so often a checkpoint notes the position on `events` and
 * the innermost open call. A call that is open at a checkpoint is saved once on `frames`, with a
 * link to its caller, so a deep stack is not copied again and again.
 */
#pragma once

#include "base/slots.h"
#include "write/store/store.h"
#include "write/store/tape.h"

#define ST_NO_FRAME UINT64_MAX
#define ST_CHECKPOINT_EVENTS 1024

/* A place on `events`, with what the next event is written relative to. The start is all zeros. */
typedef struct {
	uint64_t offset;
	uint64_t n_events; /* Before it, without late callers. */
	int64_t last_ns;
	int32_t last_cpu;
} StPosition;

typedef enum { ST_PACKED_ENTER, ST_PACKED_LEAVE, ST_PACKED_WHOLE } StPackedForm;
#define ST_PACKED_VALUE_BITS 21

/* Each event starts with this. What its flags announce follows, in their order. */
typedef struct {
	uint32_t elapsed_ns;
	/* An entry's function index, or an exit's self time. */
	uint32_t value : ST_PACKED_VALUE_BITS;
	uint32_t form : 2, how : 3, call_kind : 2;
	uint32_t has_skip : 1; /* A uint64_t: how many events of other tracks came before it. */
	/* A whole event follows here as an StEvent, and lacks the next two. */
	uint32_t is_wide : 1;	   /* An StPackedWide, when the fields above are too small. */
	uint32_t has_place : 1;	   /* An StPackedPlace. */
	uint32_t has_borrowed : 1; /* An StPackedBorrowed and its bytes. */
} StPacked;

typedef struct {
	int64_t time_ns, value;
	int32_t cpu;
} StPackedWide;

typedef struct {
	const char *file;
	uint32_t line;
} StPackedPlace;

/* The pointers in the bytes, and in a whole event, are as they were with the bytes at `base`. */
typedef struct {
	const char *base;
	uint64_t size_bytes;
	uint32_t n_args;
} StPackedBorrowed;

/* An open call. */
typedef struct {
	const StFunction *function;
	int64_t start_ns;
	StHow begin : 8;
	StCallKind kind : 8;
	uint32_t depth; /* On `frames`: without late callers. */
	StPosition entry;
} StStoredCall;

typedef struct {
	StStoredCall call;
	uint64_t caller;  /* Its number on `frames`, or ST_NO_FRAME. */
	StPosition leave; /* Filled in when the call ends. */
} StStoredFrame;

/* Of one stretch, the caller that was learnt last is the outermost. */
typedef struct {
	uint64_t stretch_start; /* The `n_events` at which its stretch began. */
	uint64_t arrival;	/* How many events the store had taken before it. */
	const StFunction *function;
	int64_t start_ns, time_ns;
	int32_t cpu;
	StHow begin : 8;
	StCallKind kind : 8;
	StPosition leave; /* Filled in when the call ends, if the store is for seeks. */
} StStoredCaller;

/* It never lies at the start of a stretch. */
typedef struct {
	StPosition position;
	uint64_t frame;		  /* Of the innermost open call, or ST_NO_FRAME. */
	uint64_t n_ended_callers; /* On the whole track, before `position`. */
} StCheckpoint;

typedef struct {
	StTape checkpoints, frames;
	/* The rest serves only while events are put. */
	GArray *open; /* Of StStoredCall. The first `depth` are open. */
	uint32_t depth;
	GArray *saved; /* For the outer ones that are on `frames`, their numbers there. */
	uint64_t n_ended_callers, next_checkpoint;
} StShelfIndex;

typedef struct {
	const StTrack *track;
	StTape events, callers;
	StPosition end;
	uint64_t stretch_start;
	uint64_t next_arrival; /* An event that arrives then has no skip. */
	StShelfIndex *index;   /* If the store is for seeks. */
} StShelf;

struct StStore {
	StScratch scratch;
	StStoreUses uses;
	uint64_t n_arrivals;
	StSlots shelves; /* By track. */
	GPtrArray *tracks;
	GPtrArray *trackless; /* Of StShelf, the one that ends latest first. */
	GPtrArray *functions; /* By index, with holes. */
};

static inline uint64_t st_shelf_count_callers(const StShelf *shelf)
{
	return st_tape_size(&shelf->callers) / sizeof(StStoredCaller);
}

/* The ST_EVENT_ENCLOSE that it was. */
static inline StEvent st_shelf_caller_event(const StShelf *shelf, const StStoredCaller *caller)
{
	return (StEvent){ST_EVENT_ENCLOSE,	     caller->begin,
			 .call_kind = caller->kind,  .cpu = caller->cpu,
			 .track = shelf->track,	     .function = caller->function,
			 .time_ns = caller->time_ns, .start_ns = caller->start_ns};
}

/* Reads the `events` of one shelf, at any position. */
typedef struct {
	const StStore *store;
	const StShelf *shelf;
	StWindow window;
	char *borrowed; /* By the event that was read last. */
} StShelfReader;

static inline StShelfReader st_shelf_reader(StStore *store, const StShelf *shelf)
{
	return (StShelfReader){store, shelf, {&shelf->events, &store->scratch}};
}

/* Frees its memory. The reader can be used again. */
static inline void st_shelf_reader_clear(StShelfReader *reader)
{
	st_window_clear(&reader->window);
	g_clear_pointer(&reader->borrowed, g_free);
}

static inline const void *st_shelf_take(StShelfReader *reader, StPosition *position, size_t size)
{
	return st_window_take(&reader->window, &position->offset, size);
}

void st_shelf_unpack_borrowed(StShelfReader *reader, StPosition *position, StEvent *event);

/*
 * Reads the event at `position`, moves that past it, and returns its skip. The event lacks its
 * depth, and an exit also what its entry tells. What it borrows lasts until the next is read.
 */
static inline __attribute__((always_inline)) uint64_t
st_shelf_unpack(StShelfReader *reader, StPosition *position, StEvent *event)
{
	StPacked packed = *(StPacked *)st_shelf_take(reader, position, sizeof(packed));
	uint64_t skip = 0;
	if (packed.has_skip)
		skip = *(uint64_t *)st_shelf_take(reader, position, sizeof(skip));

	if (G_UNLIKELY(packed.form == ST_PACKED_WHOLE)) {
		*event = *(StEvent *)st_shelf_take(reader, position, sizeof(*event));
	} else {
		StPackedWide wide = {position->last_ns + packed.elapsed_ns, packed.value,
				     position->last_cpu};
		if (G_UNLIKELY(packed.is_wide))
			wide = *(StPackedWide *)st_shelf_take(reader, position, sizeof(wide));
		*event = (StEvent){.call_kind = packed.call_kind,
				   .cpu = wide.cpu,
				   .track = reader->shelf->track,
				   .time_ns = wide.time_ns,
				   .start_ns = wide.time_ns};
		if (packed.form == ST_PACKED_LEAVE) {
			event->kind = ST_EVENT_LEAVE;
			event->end = packed.how;
			event->self_ns = wide.value;
		} else if (G_LIKELY(!reader->store->scratch.error)) {
			event->kind = ST_EVENT_ENTER;
			event->begin = packed.how;
			event->function = reader->store->functions->pdata[wide.value];
		}
	}
	if (packed.has_place) {
		const StPackedPlace *place = st_shelf_take(reader, position, sizeof(*place));
		event->file = place->file;
		event->line = place->line;
	}
	if (G_UNLIKELY(packed.has_borrowed))
		st_shelf_unpack_borrowed(reader, position, event);
	position->n_events++;
	position->last_ns = event->time_ns;
	position->last_cpu = event->cpu;
	return skip;
}
