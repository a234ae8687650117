#include "write/browse/trace.h"

#include "write/names.h"

void st_browsed_init(StBrowsed *trace, const StWriterContext *context)
{
	*trace = (StBrowsed){
		context->run,
		st_writer_names(context, ST_FOR_LABEL),
		.events = st_store_new(g_get_tmp_dir(), (StStoreUses){.seeks = true}),
		.states = st_store_new(g_get_tmp_dir(), (StStoreUses){.seeks = true}),
		.slowest = g_array_new(FALSE, TRUE, sizeof(StSlowest)),
	};
	st_profiles_init(&trace->profiles, st_params_string(context->params, "weight"), true, true);
	st_tree_init(&trace->slowest_index, false);
	st_slots_init(&trace->slowest_anywhere, sizeof(StSlowest), NULL);
}

void st_browsed_clear(StBrowsed *trace)
{
	if (trace->rollup)
		st_rollup_free(trace->rollup);
	else
		st_profiles_clear(&trace->profiles);
	st_store_free(trace->events);
	st_store_free(trace->states);
	st_tree_clear(&trace->slowest_index);
	g_array_unref(trace->slowest);
	st_slots_clear(&trace->slowest_anywhere);
}

static void compete(StBrowsed *trace, const StEvent *exit)
{
	StTree *index = &trace->slowest_index;
	uint32_t node = st_tree_child(index, exit->track->index, exit->function->index);
	if (G_UNLIKELY(node >= trace->slowest->len))
		g_array_set_size(trace->slowest, node + 1);
	StSlowest *on_track = &g_array_index(trace->slowest, StSlowest, node);
	int64_t duration_ns = exit->time_ns - exit->start_ns;
	if (G_LIKELY(on_track->track && duration_ns <= on_track->duration_ns))
		return;

	*on_track = (StSlowest){exit->track, exit->start_ns, duration_ns, st_event_is_timed(exit)};
	StSlowest *anywhere = st_slots_get(&trace->slowest_anywhere, exit->function->index);
	if (!anywhere->track || duration_ns > anywhere->duration_ns)
		*anywhere = *on_track;
}

bool st_browsed_put(StBrowsed *trace, const StEvent *event, GError **error)
{
	switch (event->kind) {
	case ST_EVENT_LEAVE:
		compete(trace, event);
		break;
	case ST_EVENT_STATE:
		if (!st_store_put(trace->states, event, error))
			return false;
		break;
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
		break;
	}
	st_profiles_put(&trace->profiles, event);
	return st_store_put(trace->events, event, error);
}

bool st_browsed_finish(StBrowsed *trace, StNotes *notes, GError **error)
{
	const StProfile *profile =
		st_profiles_choose(&trace->profiles, trace->run, "the tree", notes, error);
	if (!profile)
		return false;
	trace->weight = profile->weight;
	trace->rollup = st_rollup_new(profile, trace->names);
	st_profiles_clear(&trace->profiles);
	return true;
}

StSlowest st_browsed_find_slowest(const StBrowsed *trace, const StFunction *function)
{
	if (!trace->filter) {
		const StSlowest *slowest = st_slots_peek(&trace->slowest_anywhere, function->index);
		return slowest ? *slowest : (StSlowest){0};
	}
	uint32_t node = *st_tree_slot(&trace->slowest_index, trace->filter->index, function->index);
	return node == ST_NO_NODE ? (StSlowest){0} : g_array_index(trace->slowest, StSlowest, node);
}

char *st_browsed_duration(const StBrowsed *trace, char cell[static ST_CELL_BYTES],
			  int64_t duration_ns, bool is_timed)
{
	return st_figure_time(cell, is_timed ? 0 : '~', MAX(duration_ns, 0), trace->run->time_unit);
}

char *st_browsed_moment(const StBrowsed *trace, char cell[static ST_CELL_BYTES], int64_t time_ns)
{
	int64_t since_ns = time_ns - trace->run->first_ns;
	if (trace->run->time_unit != ST_TIME_NS)
		return st_figure_count(cell, since_ns);
	*ST_PUT_LITERAL(st_put_fixed(cell, since_ns, 9), "s") = '\0';
	return cell;
}

void st_browsed_append_args(GString *out, const StEvent *event)
{
	for (const StArg *arg = event->args; arg < event->args + event->n_args; arg++) {
		g_string_append(out, arg == event->args ? "" : ", ");
		if (*arg->name && !g_str_equal(arg->name, "retval")) {
			st_text_append_printable(out, arg->name);
			g_string_append_c(out, '=');
		}
		st_arg_append_shown(out, arg);
	}
}

void st_browsed_append_name(const StBrowsed *trace, GString *out, const StFunction *function)
{
	st_text_append_printable(out, st_function_name(function, trace->names));
}
