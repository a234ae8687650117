#include "engine/match.h"

#include "engine/read-ahead.h"
#include "engine/shadow.h"
#include "engine/still-open.h"

/* Calls of one function that are further apart than this are not taken for recursion. */
#define RECURSION_PERIOD 1024

/* A function that its process cannot name yet: its binary may be announced later. */
G_GNUC_NO_INLINE static const StSite *name_late(StThread *thread, uint64_t address,
						const StFeed *feed)
{
	StInputQueries *queries = feed->queries;
	StSpace *space = thread->process->space;
	const StSite *site = st_space_resolve(space, address);
	if (!site->mapped && st_read_ahead_map(thread, address, queries))
		site = st_space_resolve(space, address);
	if (site->named && !site->is_guessed)
		return site;

	StLocation location = {.address = address};
	g_autofree char *unnamed =
		site->is_guessed ? st_symbols_reject(thread->engine->symbols, site) : NULL;
	if (unnamed) {
		location.name = unnamed;
		location.binary = site->function->binary;
	} else if (!queries || !queries->name_function ||
		   !queries->name_function(queries, &location)) {
		if (site->mapped) {
			st_symbols_explain(thread->engine->symbols, site);
			return site;
		}
		st_notes_add(thread->engine->notes,
			     "no names for some addresses: the trace does not say which binary "
			     "they are in; give a `symbol-map`, or %s",
			     feed->info.advice->no_binaries);
	}
	/* Even with no name, this spares the next call the search. */
	st_space_define(space, &location, 1);
	return st_space_resolve(space, address);
}

static inline const StFunction *find_function(StThread *thread, const StLocation *location,
					      const StFeed *feed)
{
	if (!feed->info.advice || st_location_is_named(location) || !location->address)
		return st_world_function(thread, location);
	const StFunction *function =
		st_space_named_function(thread->process->space, location->address);
	return G_LIKELY(function) ? function : name_late(thread, location->address, feed)->function;
}

G_GNUC_NO_INLINE void st_match_place(StThread *thread, uint64_t return_address, StEvent *event)
{
	const StSite *site = st_space_resolve(thread->process->space, return_address - 1);
	size_t count;
	const StFrame *frames = st_symbols_frames(thread->engine->symbols, site, &count);
	while (count--)
		if (st_same_source(frames[count].function, st_stack_top(thread)->function)) {
			event->file = frames[count].file;
			event->line = frames[count].line;
			return;
		}
}

void st_match_doubt_recursion(StThread *thread, uint32_t depth)
{
	const StFunction *landing = thread->calls[depth - 1].function;
	uint32_t outermost = depth - 1;
	for (uint32_t i = depth - 1; i-- > 0 && outermost - i <= RECURSION_PERIOD;) {
		if (thread->calls[i].function != landing)
			continue;
		outermost = i;
		if (thread->calls[i].doubtful)
			break;
	}
	if (outermost == depth - 1)
		return;
	thread->engine->tally.doubtful++;
	for (uint32_t i = outermost; i < depth; i++)
		thread->calls[i].doubtful = true;
}

/* Why a mismatch should be taken for a gap rather than a jump; or NULL. */
static const char *suspect_loss(const StThread *thread)
{
	return thread->feed && thread->feed->packet_is_lossy ? ST_REASON_DISCARDED
							     : thread->suspicion;
}

/* Only `depth` calls are still open at the record's time. Returns false if it took that for a gap.
 */
static bool jump(StThread *thread, const StRecord *record, uint32_t depth)
{
	const char *suspicion = suspect_loss(thread);
	if (suspicion) {
		st_stack_gap(thread, record->time_ns, suspicion, 0);
		return false;
	}

	if (depth && !record->frame_address)
		st_match_doubt_recursion(thread, depth);
	if (!thread->unwound)
		thread->unwound = g_hash_table_new(NULL, NULL);
	for (uint32_t i = depth; i < thread->depth; i++)
		g_hash_table_add(thread->unwound, (void *)thread->calls[i].function);
	st_stack_advance(thread, record->time_ns);
	st_stack_unwind(thread, depth, ST_UNWOUND);
	return true;
}

static void place_call(StThread *thread, const StRecord *record, StEvent *event)
{
	/* An inlined function reports its host's return address. */
	const StOpenCall *top = st_stack_top(thread);
	if (record->frame_address && record->frame_address == top->frame_address)
		st_match_place(thread, record->hook_site, event);
	else if (record->frame_address || record->call_site != top->call_site ||
		 event->function == top->function)
		st_match_place(thread, record->call_site, event);
}

static void enter_enclosing(StThread *thread, const StRecord *record, const StFunction *function)
{
	st_stack_advance(thread, record->time_ns);
	st_stack_enclose_since(thread, function, record->how,
			       thread->last_ns - MIN(record->duration_ns, ST_TIME_LIMIT_NS));
}

void st_match_entry(StThread *thread, const StRecord *record, const StFeed *feed)
{
	const StLocation *location = &record->location;
	StEvent event = {.function = find_function(thread, location, feed),
			 .begin = record->how,
			 .call_kind = record->call_kind};
	if (G_UNLIKELY(record->encloses) && !thread->depth) {
		enter_enclosing(thread, record, event.function);
		return;
	}

	if (record->call_site && thread->depth) {
		uint32_t n_open = st_still_open_at_entry(thread, record, event.function);
		if (G_UNLIKELY(n_open < thread->depth))
			jump(thread, record, n_open);
		if (thread->depth)
			place_call(thread, record, &event);
	} else if (record->hook_site && thread->depth) {
		st_match_place(thread, record->hook_site, &event);
	} else if (location->at_line) {
		event.file = st_symbols_keep(thread->engine->symbols, location->at_file);
		event.line = location->at_line;
	}
	if (record->n_args)
		st_stack_attach_args(thread->engine, &event, record->args, record->n_args);

	st_stack_advance(thread, record->time_ns);
	StOpenCall *call = st_stack_enter(thread, &event);
	if (call) {
		call->address = st_location_is_named(location) ? 0 : location->address;
		call->call_site = record->call_site;
		call->frame_address = record->frame_address;
		call->hook_site = record->hook_site;
	}
}

/* An exit whose entry is not on the stack: opens a call for it to end. */
static void infer_entry(StThread *thread, const StRecord *record, const StFunction *function)
{
	StEngine *engine = thread->engine;
	const char *suspicion = suspect_loss(thread);
	if (!suspicion && thread->unwound && g_hash_table_contains(thread->unwound, function) &&
	    thread->depth) {
		/* What looked like a jump was a switch of stacks, and this one runs again. */
		engine->tally.resumed++;
		st_stack_enter(thread, &(StEvent){.function = function, .begin = ST_INFERRED});
		return;
	}

	if (thread->depth || thread->is_rooted) {
		engine->tally.unexplained += !suspicion;
		st_stack_gap(thread, record->time_ns,
			     suspicion ? suspicion : "an exit matches no open call", 0);
	}
	if (!thread->has_events)
		st_stack_advance(thread, record->time_ns);
	st_stack_enclose(thread, function);
}

static bool ends_top(const StThread *thread, const StRecord *record)
{
	const StOpenCall *top = st_stack_top(thread);
	return top && !st_location_is_named(&record->location) &&
	       st_match_is_exit_of(top, record->location.address, record->call_site,
				   record->frame_address);
}

static bool is_open_above(const StThread *thread, uint32_t depth, const StFunction *function)
{
	while (depth < thread->depth)
		if (thread->calls[depth++].function == function)
			return true;
	return false;
}

/* Makes the call that `record` ends the innermost one. */
static void find_ended_call(StThread *thread, const StRecord *record, const StFeed *feed)
{
	const StFunction *function = find_function(thread, &record->location, feed);
	bool found;
	uint32_t n_open = st_still_open_at_exit(thread, record, function, &found);
	if (n_open < thread->depth) {
		/* A call site would have shown the jump at the next entry, but for recursion. */
		bool may_be_late = !record->call_site || is_open_above(thread, n_open, function);
		if (!jump(thread, record, n_open))
			found = false;
		else if (feed->info.advice && may_be_late && !record->frame_address)
			thread->engine->tally.late_jumps++;
	}
	if (!found)
		infer_entry(thread, record, function);
}

void st_match_exit(StThread *thread, const StRecord *record, const StFeed *feed)
{
	if (st_shadow_absorbs_exit(thread))
		return;
	if (G_UNLIKELY(!ends_top(thread, record)))
		find_ended_call(thread, record, feed);
	if (G_UNLIKELY(thread->engine->error))
		return;

	StEvent event = {.end = record->how};
	if (record->n_args)
		st_stack_attach_args(thread->engine, &event, record->args, record->n_args);
	st_stack_advance(thread, record->time_ns);
	st_stack_leave(thread, &event);

	/* A second exit of main() is a forked child under its parent's ids, not main()'s caller. */
	if (!thread->depth && record->location.address && feed->info.advice &&
	    g_str_equal(event.function->name, "main"))
		thread->is_rooted = true;
}

void st_match_jump(StThread *thread, const StRecord *record)
{
	uint32_t n_open = st_still_open_at_jump(thread, record);
	if (n_open < thread->depth)
		jump(thread, record, n_open);
}

static void cut_kernel_calls(StThread *thread)
{
	uint32_t depth = thread->depth;
	while (depth && thread->calls[depth - 1].is_from_companion)
		depth--;
	st_stack_unwind(thread, depth, ST_CUT);
	thread->is_in_kernel = false;
}

void st_match_companion(StThread *thread, const StRecord *record)
{
	StEvent event = {.function = st_world_function(thread, &record->location),
			 .call_kind = record->call_kind};
	bool is_open = thread->depth && st_stack_top(thread)->is_from_companion;
	bool is_entry = record->kind == ST_RECORD_ENTRY;
	if (!is_entry && record->how == ST_CUT) {
		cut_kernel_calls(thread);
		return;
	}
	if (record->call_kind == ST_CALL_SYSTEM && thread->has_left_clock_call) {
		thread->has_left_clock_call = false;
		if (!is_entry)
			return;
	}

	st_stack_advance(thread, record->time_ns);
	if (is_entry || !is_open) {
		/* With no entry, as when a new thread returns from clone(), it takes no time. */
		event.begin = is_entry ? ST_SEEN : ST_INFERRED;
		if (is_entry)
			st_stack_attach_args(thread->engine, &event, record->args, record->n_args);
		StOpenCall *call = st_stack_enter(thread, &event);
		if (!call)
			return;
		call->is_from_companion = thread->is_in_kernel = true;
	}
	if (!is_entry) {
		event = (StEvent){.end = record->how};
		st_stack_attach_args(thread->engine, &event, record->args, record->n_args);
		st_stack_leave(thread, &event);
	}
}

void st_match_leave_kernel(StThread *thread)
{
	const StOpenCall *top = st_stack_top(thread);
	if (thread->depth && top->is_from_companion &&
	    g_str_equal(top->function->name, "sys_clock_gettime")) {
		st_notes_add(
			thread->engine->notes,
			"the program's tracer reads the clock by a system call, which shows "
			"before each of its events; `exclude` can leave out sys_clock_gettime");
		st_stack_leave(thread, &(StEvent){.end = ST_INFERRED});
		thread->has_left_clock_call = true;
	}
	cut_kernel_calls(thread);
}
