/* sink.stacktrace.explain: keeps every call and state, and explains the slowest calls at the end.
 */
#include "base/heap.h"
#include "base/slots.h"
#include "select/stage.h"
#include "write/explain/formats.h"
#include "write/names.h"
#include "write/store/cursor.h"

static const StParamSpec params[] = {
	{"call", ST_PARAM_STRINGS, "*", "Explain the slowest calls of these functions (globs)."},
	{"top", ST_PARAM_COUNT, "3", "How many calls to explain."},
	{"format", ST_PARAM_CHOICE, "text", "Text for people, or JSON.", "text|json"},
	{0},
};

typedef struct {
	bool is_judged, is_wanted;
} Verdict;

/* The calls of one track that ended at the time of its last exit. */
typedef struct {
	int64_t time_ns;
	uint64_t count;
} LastExits;

typedef struct {
	StWriter writer;
	StWriterContext context;
	StAccountStores stores;
	StSlots verdicts, last_exits;
	StHeap slowest; /* Of StExplained, by duration. So the quickest is first. */
	uint64_t top, n_matched;
	bool has_states;
} Explain;

static void explained_free(StExplained *call)
{
	g_free(call->entry_memory);
	g_clear_pointer(&call->account, st_account_free);
	g_free(call);
}

static void consider(Explain *explain, const StEvent *leave)
{
	LastExits *exits = st_slots_get(&explain->last_exits, leave->track->index);
	if (exits->time_ns != leave->time_ns)
		*exits = (LastExits){leave->time_ns};
	uint64_t n_earlier = exits->count++;

	Verdict *verdict = st_slots_get(&explain->verdicts, leave->function->index);
	if (!verdict->is_judged)
		*verdict = (Verdict){
			true,
			st_function_matches(leave->function,
					    st_params_strings(explain->context.params, "call"))};
	if (!verdict->is_wanted)
		return;

	StHeap *slowest = &explain->slowest;
	int64_t duration_ns = leave->time_ns - leave->start_ns;
	explain->n_matched++;
	if (slowest->count == explain->top) {
		if (duration_ns <= slowest->entries->time_ns)
			return;
		explained_free(slowest->entries->item);
		st_heap_remove_first(slowest);
	}
	StExplained *call = g_new(StExplained, 1);
	*call = (StExplained){*leave, n_earlier};
	/* Of two that took as long, the later goes first. */
	st_heap_add(slowest, duration_ns, -explain->n_matched, call);
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Explain *explain = (Explain *)consumer;
	GError **error = &explain->writer.error;
	if (*error)
		return;
	switch (event->kind) {
	case ST_EVENT_LEAVE:
		consider(explain, event);
		G_GNUC_FALLTHROUGH;
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_GAP:
		st_store_put(explain->stores.calls, event, error);
		break;
	case ST_EVENT_STATE:
		explain->has_states = true;
		st_store_put(explain->stores.states, event, error);
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
		break;
	}
}

/* Goes by the exit, since recursive calls may begin at the same time. Returns the entry's number.
 */
static uint64_t find_entry(const Explain *explain, StExplained *call)
{
	g_autoptr(StCursor) cursor = st_cursor_new(explain->stores.calls, call->leave.track);
	st_cursor_seek_time(cursor, call->leave.time_ns);
	uint64_t n_exits = 0, number = 0;
	for (const StEvent *event; n_exits <= call->n_earlier && (event = st_cursor_next(cursor));)
		n_exits += event->kind == ST_EVENT_LEAVE;
	if (n_exits <= call->n_earlier)
		return 0; /* The store has failed. */

	st_cursor_seek(cursor, st_cursor_tell(cursor) - 1);
	uint32_t depth = st_cursor_depth(cursor);
	const StEvent *entry = depth ? st_cursor_read_entry(cursor, depth - 1, &number) : NULL;
	if (entry) {
		call->entry = *entry;
		call->entry_memory = st_event_keep(&call->entry);
	}
	return number;
}

static bool finish(StWriter *writer, GError **error)
{
	Explain *explain = (Explain *)writer;
	const StWriterContext *context = &explain->context;
	if (!explain->n_matched)
		return st_fail(error, ST_ERROR_FORMAT,
			       "`call` matches no function; patterns are globs on whole names, and "
			       "`report` lists those");
	if (!explain->has_states)
		st_notes_add(context->notes,
			     "the trace does not say when its threads ran, so a wait counts as its "
			     "function's own time; %s",
			     st_run_advise_on_states(context->run));

	g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)explained_free);
	g_ptr_array_set_size(calls, (int)explain->slowest.count);
	for (StExplained *call; (call = st_heap_first(&explain->slowest));) {
		st_heap_remove_first(&explain->slowest);
		calls->pdata[explain->slowest.count] = call;
		if (call->leave.begin == ST_SAMPLED)
			st_notes_add(context->notes,
				     "a call that is made of samples may stand for several in a "
				     "row, and "
				     "it ends at any wait whose stack was not recorded");
		call->account =
			st_account_new(&explain->stores, &call->leave, find_entry(explain, call));
	}
	if (!st_store_check(explain->stores.calls, error) ||
	    !st_store_check(explain->stores.states, error))
		return false;

	bool is_json = st_params_is(context->params, "format", "json");
	StExplanation explanation = {
		context->output,
		context->run,
		st_writer_names(context, is_json ? ST_FOR_PROGRAM : ST_FOR_TERMINAL),
		calls,
		explain->n_matched,
		st_select_is_active(context->params)};
	(is_json ? st_explanation_write_json : st_explanation_write_text)(&explanation);
	return true;
}

static StWriter *explain_open(const StWriterContext *context, GError **error)
{
	uint64_t top = st_params_int(context->params, "top");
	if (!top || top > INT32_MAX) {
		st_fail(error, ST_ERROR_PARAMETER, "parameter `top` must be from 1 to %d",
			INT32_MAX);
		return NULL;
	}
	Explain *explain = g_new(Explain, 1);
	StStoreUses uses = {.seeks = true};
	*explain = (Explain){
		{{put}},
		*context,
		{st_store_new(g_get_tmp_dir(), uses), st_store_new(g_get_tmp_dir(), uses)},
		.top = top};
	st_slots_init(&explain->verdicts, sizeof(Verdict), NULL);
	st_slots_init(&explain->last_exits, sizeof(LastExits), NULL);
	return &explain->writer;
}

static void explain_free(StWriter *writer)
{
	Explain *explain = (Explain *)writer;
	for (size_t i = 0; i < explain->slowest.count; i++)
		explained_free(explain->slowest.entries[i].item);
	st_heap_clear(&explain->slowest);
	st_slots_clear(&explain->verdicts);
	st_slots_clear(&explain->last_exits);
	st_store_free(explain->stores.calls);
	st_store_free(explain->stores.states);
	g_free(explain);
}

const StWriterClass st_explain_writer = {
	.name = "explain",
	.description = "Say where the slowest calls of a function spent their time",
	.help = "Takes the slowest calls that `call` matches. For each it gives its own work by "
		"function, and each long wait, which it follows into the thread that ended the "
		"wait "
		"and on through that thread's waits.",
	.params = params,
	.is_timeline = true,
	.terminal = ST_TERMINAL_AT_THE_END,
	.open = explain_open,
	.finish = finish,
	.free = explain_free,
};
