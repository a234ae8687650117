/*
 * The engine's own state: which recordings, processes and threads it has met, and how a record's
 * ids lead to one of them. Private to src/engine.
 */
#pragma once

#include "base/arena.h"
#include "base/slots.h"
#include "engine/branch.h"
#include "engine/engine.h"

typedef struct {
	const StFunction *function;
	uint64_t address;   /* As recorded; 0 for a call known by name. */
	uint64_t call_site; /* These three are as in StRecord; 0 is unknown. */
	uint64_t frame_address;
	uint64_t hook_site;
	int64_t start_ns;
	int64_t children_ns;
	uint32_t n_ended_early; /* Calls above it whose exits are still to come; see shadow.h. */
	StHow begin : 8;
	StCallKind kind : 8;
	bool doubtful; /* A jump may have left it already: its end can only be inferred. */
	bool is_from_companion;
	uint8_t role; /* Free for the module that opened it. */
} StOpenCall;

/* The feeds that share process and thread ids. */
typedef struct {
	StSpace *space; /* For all its processes. */
	GPtrArray *feeds;
	GPtrArray *threads;
	GHashTable *by_tid; /* The latest thread that has each id. */
	bool has_only_companions;
} StRecording;

typedef struct {
	StRecording *recording;
	uint64_t pid_namespace;
	int64_t pid, tid, cpu;
	uint64_t stack_id;
} StKey;

typedef struct {
	StProcess shown;
	StKey key;
	StSpace *space;
	GQueue threads;
	int64_t dump_ns; /* Of its latest ST_RECORD_STATE_DUMP. */
	GQueue ahead;	 /* What the second pass has found of it. */
} StProcessState;

typedef struct StThread {
	StTrack track;
	StKey key;
	uint64_t former_id; /* The track's id in the saved events that it comes from. */
	StEngine *engine;
	StProcessState *process;

	StOpenCall *calls; /* Outermost first. */
	uint32_t depth, capacity;
	int32_t cpu;
	int64_t last_ns;
	/* It is off its CPU or waits for a lock; or a companion's call is open. See waits.h. */
	bool is_away, is_in_kernel;
	bool has_left_clock_call; /* Before its exit, which is then to be passed over. */

	/* The stretch since the last gap, which a caller learnt late encloses. */
	bool has_events;
	bool is_rooted; /* There can be no such caller. */
	int64_t floor_ns, first_ns;
	int64_t outermost_ns; /* The time in its calls at depth 0. */

	/* For loss.c. */
	StFeed *feed;
	int64_t fed_ns;
	uint64_t loss_epoch;
	uint32_t migrations;
	const char *suspicion; /* Why records may be missing, though nothing shows that they are. */
	StFeed *function_feeds[2];
	GHashTable *mark_feeds;

	bool is_from_companion;	   /* No other recording has had a record of it yet. */
	GHashTable *unwound;	   /* Functions that were left without an exit. */
	uint64_t coroutine;	   /* The stack that its marks and branches go to. */
	struct StWaitState *waits; /* NULL until a record tells of its state. */
	StBranchState *branches;   /* NULL until its first branch since the start or a gap. */
} StThread;

/* What the summary tells. */
typedef struct {
	bool has_input;
	uint64_t begins[ST_HOWS], ends[ST_HOWS];
	uint64_t open_at_end, doubtful, resumed, unexplained, duplicates;
	/* Jumps that showed only at an exit, where an entry could not have shown them. */
	uint64_t late_jumps;
	uint64_t unmapped_branches;
	uint64_t spread; /* Calls and returns that were moved to a time of their own. */
	uint64_t lost_packets;
	uint64_t samples;
	GHashTable *problems; /* Of samples: text to a count. */
	GHashTable *gap_reasons;
} StTally;

#define ST_THREAD_CACHE_SIZE 1024

struct StEngine {
	StConsumer *consumer;
	StSymbols *symbols;
	StNotes *notes;
	StRun *run;
	GError *error;
	bool inlines;
	StTally tally;
	const StAdvice *advice; /* Of the first feed that has any. */
	void (*before_rename)(void *data);
	void *rename_data;

	GHashTable *recording_names;
	GPtrArray *recordings, *feeds;
	GHashTable *process_keys, *thread_keys;
	GPtrArray *processes, *threads;
	StArena memory; /* Holds those. */
	GHashTable *process_ids, *track_ids;
	int32_t spare_id;
	StThread *thread_cache[ST_THREAD_CACHE_SIZE];

	StSlots code_kinds; /* For branch.c: by function. */
	int64_t now_ns;
	uint64_t plain_round; /* Counts the runs of plain records. */
	uint64_t n_wakes;
	GArray *frames, *args; /* Scratch. */
	GPtrArray *repaired;
};

void st_world_init(StEngine *engine);
void st_world_clear(StEngine *engine);

/* These create what is new. All but the first give NULL past the limit on tracks. */
StRecording *st_world_recording(StEngine *engine, const char *name, bool is_companion);
StProcessState *st_world_process(StEngine *engine, StRecording *recording, const StRecord *record);
StThread *st_world_thread(StEngine *engine, StRecording *recording, const StRecord *record,
			  uint64_t stack_id);
/* Where st_world_thread() keeps a thread that it has found. */
static inline StThread **st_world_cache_slot(StEngine *engine, const StKey *key)
{
	uint64_t hash = (uint64_t)key->tid + key->cpu + key->stack_id / 4096;
	return &engine->thread_cache[hash % ST_THREAD_CACHE_SIZE];
}

static inline bool st_world_is_same_key(const StKey *a, const StKey *b)
{
	return a->tid == b->tid && a->pid == b->pid && a->recording == b->recording &&
	       a->pid_namespace == b->pid_namespace && a->cpu == b->cpu &&
	       a->stack_id == b->stack_id;
}

/* What st_world_thread() gives for a record with only these ids, if that is at hand; or NULL. */
static inline StThread *st_world_recent_thread(StEngine *engine, StRecording *recording,
					       int64_t pid, int64_t tid)
{
	StKey key = {recording, 0, pid, tid, ST_ID_NONE};
	StThread *thread = *st_world_cache_slot(engine, &key);
	bool is_thread = tid > 0 || tid == ST_ID_ANY;
	return is_thread && thread && st_world_is_same_key(&thread->key, &key) ? thread : NULL;
}

/* For a companion, which may know less of a thread than its tid. */
StThread *st_world_thread_by_tid(StEngine *engine, StRecording *recording, const StRecord *record);

/* Tracks get ids in the order of their first events, which is the same when they are read back. */
void st_world_assign_ids(StThread *thread);
void st_world_name_thread(StThread *thread, const char *name);
void st_world_name_process(StEngine *engine, StProcess *process, const char *name);
void st_world_fork(StEngine *engine, StRecording *recording, const StRecord *record);

/* The function at a location of the thread's process. It explains a missing name to the user. */
const StFunction *st_world_function(StThread *thread, const StLocation *location);
