#include "engine/still-open.h"

#include "base/text.h"

/* A caller that is not within this many calls of the top is taken for uninstrumented. */
#define CALLER_SEARCH_DEPTH 4096
#define SHORTEST_ID_REUSE_NS 1000000

static const StSite *site_before(const StThread *thread, uint64_t return_address)
{
	return st_space_resolve(thread->process->space, return_address - 1);
}

/*
 * Calls `host` + 1 to `depth` - 1 are inlined in `host`, which now executes at `site`. Those
 * survive that debug information places there. `entering` is not open yet.
 */
static uint32_t keep_inlined(const StThread *thread, uint32_t host, uint32_t depth,
			     const StSite *site, const StFunction *entering)
{
	if (depth == host + 1 || !st_same_source(site->function, thread->calls[host].function))
		return depth;
	size_t count;
	const StFrame *frames = st_symbols_frames(thread->engine->symbols, site, &count);
	if (!frames[count - 1].line)
		return depth;
	if (entering && count > 1 && st_same_source(frames[count - 1].function, entering))
		count--;

	size_t next = 1;
	for (uint32_t i = host + 1; i < depth; i++, next++) {
		const StFunction *function = thread->calls[i].function;
		if (!function->line)
			return depth;
		while (next < count && !st_same_source(frames[next].function, function))
			next++;
		if (next >= count)
			return i;
	}
	return depth;
}

/* Stacks grow down, and a call on a signal stack has address 0. */
static uint32_t drop_deeper(const StThread *thread, uint64_t frame_address)
{
	uint32_t depth = thread->depth;
	while (depth && thread->calls[depth - 1].frame_address < frame_address)
		depth--;
	return depth;
}

/* The outermost of the calls that share the machine frame of call `depth` - 1. */
static uint32_t find_host(const StThread *thread, uint32_t depth)
{
	uint32_t host = depth - 1;
	while (host && thread->calls[host - 1].frame_address == thread->calls[host].frame_address)
		host--;
	return host;
}

static uint32_t by_frame_address(StThread *thread, const StRecord *record,
				 const StFunction *function)
{
	const StOpenCall *calls = thread->calls;
	uint32_t depth = drop_deeper(thread, record->frame_address);
	if (depth && calls[depth - 1].frame_address == record->frame_address) {
		/* Either this call is inlined in that frame, or it takes the frame's place. */
		uint32_t host = find_host(thread, depth);
		const StSite *site = site_before(thread, record->hook_site);
		bool replaces = calls[host].call_site != record->call_site ||
				calls[host].hook_site == record->hook_site ||
				(site->function == function && calls[host].function != function);
		if (!replaces) {
			for (uint32_t i = host + 1; i < depth; i++)
				if (calls[i].hook_site == record->hook_site)
					depth = i;
			return keep_inlined(thread, host, depth, site, function);
		}
		depth = host;
	}
	if (depth < 2 || calls[depth - 2].frame_address != calls[depth - 1].frame_address)
		return depth;
	return keep_inlined(thread, find_host(thread, depth), depth,
			    site_before(thread, record->call_site), NULL);
}

static uint32_t skip_call_site(const StThread *thread, uint32_t from, uint64_t call_site)
{
	while (from < thread->depth && thread->calls[from].call_site == call_site)
		from++;
	return from;
}

static bool is_never_inlined(const StThread *thread, const StRecord *record)
{
	return st_space_resolve(thread->process->space, record->location.address)->never_inlined;
}

/*
 * The C library calls a start routine again under the same id, long after: the thread ended in
 * pthread_exit(), and this is a new one. A stripped library does not name that place.
 */
static bool restarts_thread(const StThread *thread, const StRecord *record, const StSite *site)
{
	static const char *const c_libraries[] = {"libc.so*", "libc-*.so", "libpthread*", NULL};
	if (record->call_site != thread->calls[0].call_site ||
	    record->time_ns < thread->last_ns + SHORTEST_ID_REUSE_NS)
		return false;
	bool starts_threads = site->named
				      ? g_str_equal(site->function->name, "start_thread")
				      : st_text_matches_path(c_libraries, site->function->binary);
	return starts_threads && thread->track.tid != thread->track.process->pid &&
	       (record->call_site != thread->calls[thread->depth - 1].call_site ||
		is_never_inlined(thread, record));
}

/* Calls `callee` to `end` - 1 have the record's call site: is it their successor, or inlined in
 * them? */
static bool calls_again(const StThread *thread, const StRecord *record, const StFunction *function,
			uint32_t callee, uint32_t end)
{
	const StOpenCall *host = &thread->calls[callee];
	if (host->function == function && end < thread->depth)
		return true;
	return is_never_inlined(thread, record) &&
	       (host->function == function ||
		st_space_resolve(thread->process->space, host->address)->hosts_none);
}

/* A call site lies in the caller, and an inlined function has the call site of its host. */
static uint32_t by_call_site(StThread *thread, const StRecord *record, const StFunction *function)
{
	const StOpenCall *calls = thread->calls;
	const StSite *site = site_before(thread, record->call_site);
	if (G_UNLIKELY(site->is_guessed))
		return thread->depth;
	uint32_t above = thread->depth;
	uint32_t lowest = above - MIN(above, CALLER_SEARCH_DEPTH);
	while (above > lowest && calls[above - 1].function != site->function)
		above--;
	if (above == lowest)
		return restarts_thread(thread, record, site) ? 0 : thread->depth;

	uint32_t caller = above - 1;
	uint32_t callee = skip_call_site(thread, above, calls[caller].call_site);
	uint32_t end = skip_call_site(thread, callee, record->call_site);
	if (end > callee && !calls_again(thread, record, function, callee, end))
		return end;
	/* With the caller's own call site, this call may be inlined in it, wherever the site is. */
	if (record->call_site == calls[caller].call_site)
		return callee;
	return keep_inlined(thread, caller, callee, site, NULL);
}

uint32_t st_still_open_at_entry(StThread *thread, const StRecord *record,
				const StFunction *function)
{
	if (record->frame_address)
		return by_frame_address(thread, record, function);
	return record->hook_site ? thread->depth : by_call_site(thread, record, function);
}

uint32_t st_still_open_at_exit(const StThread *thread, const StRecord *record,
			       const StFunction *function, bool *found)
{
	const StOpenCall *calls = thread->calls;
	uint32_t depth = drop_deeper(thread, record->frame_address);
	/* gcc may move a function's end, with its exit hook, to a part with a frame of its own. */
	if (depth && calls[depth - 1].function == function && record->frame_address) {
		*found = true;
		return depth;
	}
	for (uint32_t i = depth; i > 0; i--) {
		const StOpenCall *call = &calls[i - 1];
		if (record->frame_address && call->frame_address > record->frame_address)
			break;
		if (call->function != function)
			continue;
		if (!record->call_site || !call->call_site ||
		    call->call_site == record->call_site) {
			*found = true;
			return i;
		}
	}
	*found = false;
	return depth;
}

uint32_t st_still_open_in_host(const StThread *thread, uint32_t host, uint64_t return_address)
{
	return keep_inlined(thread, host, thread->depth, site_before(thread, return_address), NULL);
}

uint32_t st_still_open_at_jump(const StThread *thread, const StRecord *record)
{
	uint32_t depth = drop_deeper(thread, record->frame_address + 1);
	if (!depth || !record->hook_site)
		return depth;
	return keep_inlined(thread, find_host(thread, depth), depth,
			    site_before(thread, record->hook_site), NULL);
}
