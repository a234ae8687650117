#include "read/perf-script/branches.h"

#include <string.h>

#include "symbols/symtab.h"

#define KNOWN_BITS 15

struct StScriptBranches {
	bool shows_pids;

	/* The thread of the last branch. */
	int64_t pid, tid;
	char comm[32];
	bool has_context; /* The engine knows which function that thread is in. */

	/* Fingerprints of the places that SYMBOL records have named in this epoch. */
	uint64_t epoch;
	uint64_t known[1 << KNOWN_BITS];
};

StScriptBranches *st_script_branches_new(void)
{
	StScriptBranches *branches = g_new0(StScriptBranches, 1);
	branches->pid = branches->tid = ST_ID_NONE;
	return branches;
}

/*
 * A name in a branch record would not tell a function's start from its middle, which is what
 * tells a tail call from longjmp(). So each place is announced as a symbol, once.
 */
static void locate(StScriptBranches *branches, const StScriptLine *line, StScriptPlace *place,
		   StLocation *location, StCollector *collector)
{
	location->address = place->address;
	if (!place->symbol || !place->address)
		return;
	size_t length = st_symbol_hot_length(place->symbol);
	bool is_cold = place->symbol[length] != 0;
	place->symbol[length] = 0;
	if (is_cold || !place->has_offset || place->offset >= place->address) {
		location->name = place->symbol;
		location->binary = place->binary;
		return;
	}

	const uint64_t mixer = 0x9e3779b97f4a7c15;
	uint64_t print = (place->address * mixer + line->head.pid) * mixer + branches->epoch;
	print = (print * mixer + g_str_hash(place->symbol)) * mixer;
	uint64_t *slot = &branches->known[print >> (64 - KNOWN_BITS)];
	if (*slot == print)
		return;
	*slot = print;
	st_record_put(collector,
		      &(StRecord){ST_RECORD(ST_RECORD_SYMBOL, line->head.time_ns, line->head.pid,
					    line->head.tid, line->head.cpu),
				  .location = {place->address - place->offset, place->symbol,
					       place->binary},
				  .map.size = place->offset + 1});
}

static void follow_thread(StScriptBranches *branches, const StScriptLine *line,
			  StCollector *collector)
{
	bool switches = line->head.pid != branches->pid || line->head.tid != branches->tid;
	bool renames = *line->head.comm &&
		       strncmp(line->head.comm, branches->comm, sizeof(branches->comm) - 1) != 0;
	if (!switches && !renames)
		return;
	/* The same addresses may now be another program's. */
	if (!switches || line->head.pid == ST_ID_NONE)
		branches->epoch++;
	branches->pid = line->head.pid;
	branches->tid = line->head.tid;
	branches->has_context = false;
	if (!*line->head.comm)
		return;
	g_strlcpy(branches->comm, line->head.comm, sizeof(branches->comm));
	st_record_put(collector,
		      &(StRecord){ST_RECORD(ST_RECORD_THREAD_NAME, line->head.time_ns,
					    line->head.pid, line->head.tid, line->head.cpu),
				  .name = line->head.comm});
}

static bool stays_in_function(const StScriptLine *line)
{
	return line->branch == ST_BRANCH_JUMP && !line->starts && !line->stops &&
	       line->from.symbol && !g_strcmp0(line->from.symbol, line->to.symbol) &&
	       !g_strcmp0(line->from.binary, line->to.binary);
}

void st_script_branches_put(StScriptBranches *branches, StScriptLine *line, StCollector *collector)
{
	branches->shows_pids = line->head.pid != ST_ID_NONE;
	follow_thread(branches, line, collector);
	if (branches->has_context && stays_in_function(line))
		return;
	branches->has_context = true;

	StRecord record = {ST_RECORD(ST_RECORD_BRANCH, line->head.time_ns, line->head.pid,
				     line->head.tid, line->head.cpu),
			   .branch = line->starts ? ST_BRANCH_RESUME : line->branch};
	locate(branches, line, &line->from, &record.location, collector);
	/* A caller outside the address filter is left out: nothing would show when it ends. */
	if (!line->stops || line->branch != ST_BRANCH_RETURN)
		locate(branches, line, &line->to, &record.target, collector);
	/* An interrupt that stops tracing may be anything, such as another thread's turn. */
	if (record.branch != ST_BRANCH_KINDS &&
	    !(line->stops && record.branch == ST_BRANCH_INTERRUPT))
		st_record_put(collector, &record);
	if (line->stops) {
		record.branch = ST_BRANCH_PAUSE;
		st_record_put(collector, &record);
	}
}

void st_script_branches_put_error(StScriptBranches *branches, const StScriptLine *line,
				  StCollector *collector)
{
	/* An error names its process and thread even where branches do not. */
	int64_t pid = branches->shows_pids ? line->head.pid : ST_ID_NONE;
	int64_t tid = branches->tid == ST_ID_NONE ? ST_ID_NONE : line->head.tid;
	branches->has_context = false;
	st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_GAP, line->head.time_ns, pid, tid,
						       line->head.cpu),
					     .name = line->rest});
}
