/* The engine's own state: recordings, processes and threads. Private to src/engine. */
#pragma once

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
	StHow begin : 8;
	bool doubtful; /* A jump may have left it already: its end can only be inferred. */
	StCallKind kind : 8;
	uint8_t role; /* Free for the module that opened it. */
} StOpenCall;

typedef struct {
	StSpace *space; /* For all its processes. */
	GPtrArray *feeds;
	GPtrArray *threads;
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
	GPtrArray *threads;
	uint64_t dumper;   /* The thread that announces its binaries. */
	int64_t redump_ns; /* When that thread last did so again. */
	GQueue foreseen;
} StProcessState;

typedef struct StThread {
	StTrack track;
	StKey key;
	uint64_t former_id;
	StEngine *engine;
	StProcessState *process;

	StOpenCall *calls; /* Outermost first. */
	uint32_t depth, capacity;
	int32_t cpu;
	int64_t last_ns;

	/* The stretch since the last gap, which a caller learnt late encloses. */
	bool has_events;
	bool is_rooted; /* There can be no such caller. */
	int64_t floor_ns, first_ns;
	int64_t outermost_ns; /* The time in its calls at depth 0. */

	GHashTable *unwound; /* Functions that were left without an exit. */
	uint64_t coroutine;  /* The stack that its marks go to. */

	StBranchState branches;

	/* For loss.c. */
	StFeed *feed;
	int64_t fed_ns;
	uint64_t loss_epoch;
	uint32_t migrations;
	const char *suspicion; /* Why records may be missing, though nothing shows that they are. */
	StFeed *function_feeds[2];
	GHashTable *mark_feeds;
} StThread;

typedef struct {
	uint64_t begins[ST_HOWS], ends[ST_HOWS];
	uint64_t open_at_end, doubtful, resumed, unexplained, duplicates;
	uint64_t
		late_jumps; /* Noticed only at an exit, where an entry could not have shown them. */
	uint64_t unmapped_branches;
	uint64_t spread; /* Calls and returns that were moved to a time of their own. */
	uint64_t lost_packets;
	bool lacks_start;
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

	GHashTable *recordings;
	GPtrArray *feeds;
	GHashTable *process_keys, *thread_keys;
	GPtrArray *processes, *threads;
	GHashTable *process_ids, *track_ids;
	int32_t spare_id;
	StThread *thread_cache[ST_THREAD_CACHE_SIZE];

	StSlots code_kinds; /* For branch.c: by function. */
	int64_t now_ns, foreseen_ns;
	GArray *frames, *args; /* Scratch. */
	GPtrArray *repaired;
};

void st_world_init(StEngine *engine);
void st_world_clear(StEngine *engine);

/* These create what is new. The last two are NULL past the limit on tracks. */
StRecording *st_world_recording(StEngine *engine, const char *name);
StProcessState *st_world_process(StEngine *engine, StRecording *recording, const StRecord *record);
StThread *st_world_thread(StEngine *engine, StRecording *recording, const StRecord *record,
			  uint64_t stack_id);

/* Ids go to tracks in the order of their first events, which is the same when they are read back.
 */
void st_world_assign_ids(StThread *thread);
void st_world_name_thread(StThread *thread, const char *name);
void st_world_fork(StEngine *engine, StRecording *recording, const StRecord *record);

/* The function at a location of the thread's process. It explains a missing name to the user. */
const StFunction *st_world_function(StThread *thread, const StLocation *location);
