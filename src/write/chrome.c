/*
 * sink.stacktrace.chrome. A leaf is one "X" event. Any other call is "B" and "E", because Perfetto
 * nests events of equal time in the order of the file, and an "X" is known only after its children.
 */
#include <inttypes.h>

#include "base/slots.h"
#include "write/first-events.h"
#include "write/json.h"
#include "write/names.h"
#include "write/writer.h"

/* A double holds microseconds to the nanosecond well beyond this. */
#define LARGEST_PLAIN_NS (3600LL * ST_SECOND_NS)
/* A thread's states have a row of their own, whose tid is the thread's with this bit. */
#define STATE_ROW (1 << 30)
#define EVENT_BYTES 192
/* A longer gap has room for the callers learnt after it, so the file can keep to time order. */
#define TIGHT_GAP_NS 1000

/* In one piece, since with many functions each further piece is a cache miss for every call. */
typedef struct {
	char *bytes;
	size_t head_bytes; /* ,\n{"name":...,"cat":... */
	size_t args_bytes; /* Then members, without braces. */
} Function;

typedef struct {
	const StTrack *track;
	char ids[48];
	size_t ids_bytes;
	const StFunction *waiting; /* A plain entry that may turn out a leaf. */
	int64_t waiting_ns;
	bool follows_tight_gap, is_opening, has_states;
	StFirstEvents first_events;
} Track;

typedef struct {
	StWriter writer;
	StOutput *out;
	const StRun *run;
	StSlots functions, tracks;
	GPtrArray *order;
	int64_t origin_ns;
	StNamer *names;
} Chrome;

static void function_clear(Function *function)
{
	g_free(function->bytes);
}

static void add_member(GString *args, const char *name, const char *value)
{
	if (*value) {
		g_string_append_printf(args, "%s\"%s\":", args->len ? "," : "", name);
		st_text_append_json(args, value);
	}
}

static void describe_function(Function *text, const StFunction *function, StNamer *names)
{
	g_autoptr(GString) head = g_string_new(",\n{\"name\":");
	st_text_append_json(head, st_function_name(function, names));
	if (*function->category)
		st_text_append_json(g_string_append(head, ",\"cat\":"), function->category);

	g_autoptr(GString) args = g_string_new(NULL);
	g_autofree char *source = g_strdup_printf("%s:%u", function->file, function->line);
	add_member(args, "source", function->line ? source : function->file);
	add_member(args, "binary", *function->file ? "" : function->binary);
	add_member(args, "url", function->url);
	*text = (Function){g_strconcat(head->str, args->str, NULL), head->len, args->len};
}

static inline const Function *find_function(Chrome *chrome, const StFunction *function)
{
	Function *text = st_slots_get(&chrome->functions, function->index);
	if (G_UNLIKELY(!text->bytes))
		describe_function(text, function, chrome->names);
	return text;
}

static void put_header(Chrome *chrome)
{
	/* Callers learnt late begin a little earlier, and Perfetto drops negative times. */
	int64_t first_ns = chrome->run->first_ns;
	if (first_ns < 0 || first_ns > LARGEST_PLAIN_NS)
		chrome->origin_ns = (first_ns / ST_SECOND_NS - 1 - (first_ns < 0)) * ST_SECOND_NS;
	else if (first_ns < ST_MAX_DEPTH)
		chrome->origin_ns = -ST_MAX_DEPTH;
	st_output_printf(chrome->out,
			 "{\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"origin_ns\":\"%" PRId64
			 "\",\"time_unit\":\"%s\"},\n\"traceEvents\":[",
			 chrome->origin_ns, st_time_unit_names[chrome->run->time_unit]);
}

static inline char *put_place(const Chrome *chrome, const Track *track, char *at, char phase,
			      int64_t time_ns)
{
	at = ST_PUT_LITERAL(at, "\"ph\":\"");
	*at++ = phase;
	memcpy(at, track->ids, sizeof(track->ids));
	return st_put_fixed(at + track->ids_bytes, time_ns - chrome->origin_ns, 3);
}

/* Stops after the arguments that every call of the function has. `duration_ns` < 0 opens it. */
static inline char *put_call(Chrome *chrome, const Track *track, const Function *text,
			     int64_t time_ns, int64_t duration_ns)
{
	char *at =
		st_output_reserve(chrome->out, text->head_bytes + text->args_bytes + EVENT_BYTES);
	at = ST_PUT_LITERAL(st_put_bytes(at, text->bytes, text->head_bytes), ",");
	at = put_place(chrome, track, at, duration_ns < 0 ? 'B' : 'X', time_ns);
	if (duration_ns >= 0)
		at = st_put_fixed(ST_PUT_LITERAL(at, ",\"dur\":"), duration_ns, 3);
	return st_put_bytes(ST_PUT_LITERAL(at, ",\"args\":{"), text->bytes + text->head_bytes,
			    text->args_bytes);
}

static void put_waiting(Chrome *chrome, Track *track, int64_t duration_ns)
{
	const Function *text = find_function(chrome, g_steal_pointer(&track->waiting));
	char *at = put_call(chrome, track, text, track->waiting_ns, duration_ns);
	st_output_advance(chrome->out, ST_PUT_LITERAL(at, "}}"));
}

static inline bool is_own_name(const char *name)
{
	static const char *const own_names[] = {"begin", "end", "source", "binary", "url"};
	for (size_t i = 0; i < G_N_ELEMENTS(own_names); i++)
		if (*name == *own_names[i] && g_str_equal(name, own_names[i]))
			return true;
	return false;
}

/* Ends the arguments, and the event. */
static void put_args(Chrome *chrome, const StEvent *event, bool follows, const char *side,
		     StHow how)
{
	if (how != ST_SEEN)
		st_output_printf(chrome->out, "%s\"%s\":\"%s\"", follows ? "," : "", side,
				 st_how_names[how]);
	follows |= how != ST_SEEN;
	for (const StArg *arg = event->args; arg < event->args + event->n_args; arg++) {
		if (follows || arg > event->args)
			st_output_puts(chrome->out, ",");
		if (side && is_own_name(arg->name))
			st_output_printf(chrome->out, "\"arg:%s\"", arg->name);
		else
			st_output_json(chrome->out, arg->name);
		st_output_puts(chrome->out, ":");
		st_json_write_value(chrome->out, arg);
	}
	st_output_puts(chrome->out, "}}");
}

static void put_entry(Chrome *chrome, Track *track, const StEvent *event)
{
	const Function *text = find_function(chrome, event->function);
	st_output_advance(chrome->out, put_call(chrome, track, text, event->start_ns, -1));
	put_args(chrome, event, text->args_bytes, "begin", event->begin);
}

static void put_exit(Chrome *chrome, Track *track, const StEvent *event)
{
	char *at = ST_PUT_LITERAL(st_output_reserve(chrome->out, EVENT_BYTES), ",\n{");
	at = put_place(chrome, track, at, 'E', event->time_ns);
	if (G_LIKELY(event->end == ST_SEEN && !event->n_args)) {
		st_output_advance(chrome->out, ST_PUT_LITERAL(at, "}"));
		return;
	}
	st_output_advance(chrome->out, ST_PUT_LITERAL(at, ",\"args\":{"));
	put_args(chrome, event, false, "end", event->end);
}

/* A gap is an instant at its start: callers inferred after it begin inside it. */
static void put_instant(Chrome *chrome, Track *track, const StEvent *event)
{
	bool is_gap = event->kind == ST_EVENT_GAP;
	st_output_puts(chrome->out, ",\n{\"name\":");
	st_output_json(chrome->out, is_gap ? "gap" : event->name);
	st_output_puts(chrome->out, is_gap ? ",\"cat\":\"gap\"," : ",\"cat\":\"mark\",");
	char *at = st_output_reserve(chrome->out, EVENT_BYTES);
	at = put_place(chrome, track, at, 'i', is_gap ? event->start_ns : event->time_ns);
	st_output_advance(chrome->out, ST_PUT_LITERAL(at, ",\"s\":\"t\",\"args\":{"));
	if (is_gap) {
		st_output_printf(chrome->out, "\"duration_ns\":%" PRId64 ",\"reason\":",
				 event->time_ns - event->start_ns);
		st_output_json(chrome->out, event->name);
		if (event->count)
			st_output_printf(chrome->out, ",\"lost\":%" PRIu64, event->count);
	}
	put_args(chrome, event, is_gap, NULL, ST_SEEN);
}

static void add_track(Chrome *chrome, Track *track, const StTrack *shown)
{
	if (!chrome->order->len) {
		/* Something has to come first, so that every other event can start with a comma. */
		put_header(chrome);
		st_output_printf(
			chrome->out,
			"\n{\"name\":\"process_sort_index\",\"ph\":\"M\",\"pid\":%d,\"tid\":%d,"
			"\"args\":{\"sort_index\":-1}}",
			shown->process->id, shown->id);
	}
	track->track = shown;
	track->ids_bytes =
		g_snprintf(track->ids, sizeof(track->ids),
			   "\",\"pid\":%d,\"tid\":%d,\"ts\":", shown->process->id, shown->id);
	g_ptr_array_add(chrome->order, (void *)shown);
}

/* Starts an event on the row of a track's states. */
static void put_on_state_row(Chrome *chrome, const StTrack *shown, const char *head,
			     int64_t time_ns)
{
	Track *track = st_slots_get(&chrome->tracks, shown->index);
	if (!track->track)
		add_track(chrome, track, shown);
	track->has_states = true;
	st_output_printf(chrome->out,
			 ",\n{%s,\"cat\":\"state\",\"pid\":%d,\"tid\":%d,\"ts\":", head,
			 shown->process->id, shown->id ^ STATE_ROW);
	st_output_advance(chrome->out,
			  st_put_fixed(st_output_reserve(chrome->out, ST_PUT_MAX_BYTES),
				       time_ns - chrome->origin_ns, 3));
}

/* An arrow binds to a slice, so each of its ends has one that takes no time. */
static void put_arrow(Chrome *chrome, const StEvent *event)
{
	put_on_state_row(chrome, event->peer, "\"name\":\"wakes\",\"ph\":\"X\"", event->wake_ns);
	st_output_printf(chrome->out, ",\"dur\":0,\"bind_id\":%" PRIu64 ",\"flow_out\":true}",
			 event->count);
	put_on_state_row(chrome, event->track, "\"name\":\"woken\",\"ph\":\"X\"", event->time_ns);
	st_output_printf(chrome->out, ",\"dur\":0,\"bind_id\":%" PRIu64 ",\"flow_in\":true}",
			 event->count);
}

static void put_state(Chrome *chrome, const StEvent *event)
{
	if (event->past_state == ST_STATE_UNKNOWN)
		return;
	char head[64];
	g_snprintf(head, sizeof(head), "\"name\":\"%s\",\"ph\":\"X\"",
		   st_state_names[event->past_state]);
	put_on_state_row(chrome, event->track, head, event->start_ns);
	char *at = ST_PUT_LITERAL(st_output_reserve(chrome->out, EVENT_BYTES), ",\"dur\":");
	st_output_advance(chrome->out,
			  ST_PUT_LITERAL(st_put_fixed(at, event->time_ns - event->start_ns, 3),
					 ",\"args\":{"));
	StArg args[ST_STATE_ARGS];
	put_args(chrome, &(StEvent){.args = args, .n_args = st_event_list_state_args(event, args)},
		 false, NULL, ST_SEEN);
	if (event->peer)
		put_arrow(chrome, event);
}

static inline void put_event(Chrome *chrome, Track *track, const StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		put_entry(chrome, track, event);
		break;
	case ST_EVENT_LEAVE:
		put_exit(chrome, track, event);
		break;
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
		put_instant(chrome, track, event);
		break;
	case ST_EVENT_STATE:
		put_state(chrome, event);
		break;
	case ST_EVENT_SAMPLE:
		g_assert_not_reached();
	}
}

static void write_held(void *writer, uint64_t lane G_GNUC_UNUSED, const StEvent *event)
{
	Chrome *chrome = writer;
	put_event(chrome, st_slots_get(&chrome->tracks, event->track->index), event);
}

/* Returns whether the event must wait for the callers that are learnt later. */
static bool hold(Chrome *chrome, Track *track, const StEvent *event)
{
	if (event->kind == ST_EVENT_GAP) {
		st_first_events_release(&track->first_events);
		track->follows_tight_gap = event->time_ns - event->start_ns < TIGHT_GAP_NS;
		track->is_opening = false;
		return false;
	}
	if (!track->is_opening)
		track->first_events = (StFirstEvents){write_held, chrome, event->time_ns};
	track->is_opening = true;
	if (event->kind != ST_EVENT_ENCLOSE && event->time_ns != track->first_events.time_ns)
		return false;
	st_first_events_hold(&track->first_events, 0, event);
	return true;
}

static void track_clear(Track *track)
{
	st_first_events_clear(&track->first_events);
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Chrome *chrome = (Chrome *)consumer;
	Track *track = st_slots_get(&chrome->tracks, event->track->index);
	if (G_UNLIKELY(!track->track))
		add_track(chrome, track, event->track);

	if (G_UNLIKELY(event->kind == ST_EVENT_STATE)) {
		put_state(chrome, event);
		return;
	}
	if (G_UNLIKELY(track->follows_tight_gap || event->kind == ST_EVENT_GAP) &&
	    hold(chrome, track, event))
		return;

	bool is_plain = !event->begin && !event->end && !event->n_args;
	if (track->waiting) {
		bool is_leaf = event->kind == ST_EVENT_LEAVE && is_plain;
		put_waiting(chrome, track, is_leaf ? event->time_ns - event->start_ns : -1);
		if (is_leaf)
			return;
	}

	if (event->kind == ST_EVENT_ENTER && is_plain) {
		track->waiting = event->function;
		track->waiting_ns = event->time_ns;
	} else {
		put_event(chrome, track, event);
	}
}

static void put_name(Chrome *chrome, const char *kind, const StTrack *track, int32_t tid,
		     const char *name)
{
	st_output_printf(
		chrome->out,
		",\n{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":",
		kind, track->process->id, tid);
	st_output_json(chrome->out, name);
	st_output_puts(chrome->out, "}}");
}

/* Each is an instant of the whole trace, at its start. */
static void put_caveats(Chrome *chrome)
{
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(chrome->run);
	for (char **caveat = caveats; *caveat; caveat++) {
		st_output_puts(chrome->out, chrome->order->len || caveat > caveats
						    ? ",\n{\"name\":"
						    : "\n{\"name\":");
		st_output_json(chrome->out, *caveat);
		st_output_puts(chrome->out, ",\"cat\":\"recording\",\"ph\":\"i\",\"s\":\"g\","
					    "\"pid\":0,\"tid\":0,\"ts\":");
		char *at = st_output_reserve(chrome->out, EVENT_BYTES);
		at = st_put_fixed(at, chrome->run->first_ns - chrome->origin_ns, 3);
		st_output_advance(chrome->out, ST_PUT_LITERAL(at, ",\"args\":{}}"));
	}
}

static bool chrome_finish(StWriter *writer, GError **error G_GNUC_UNUSED)
{
	Chrome *chrome = (Chrome *)writer;
	if (!chrome->order->len)
		put_header(chrome);
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < chrome->order->len; i++) {
		const StTrack *track = chrome->order->pdata[i];
		Track *own = st_slots_get(&chrome->tracks, track->index);
		st_first_events_release(&own->first_events);
		g_autofree char *label = st_track_label(track);
		if (*track->process->name && g_hash_table_add(named, (void *)track->process))
			put_name(chrome, "process", track, track->id, track->process->name);
		put_name(chrome, "thread", track, track->id, label);
		g_autofree char *title = st_track_title(track),
				*row = g_strconcat(title, ": state", NULL);
		if (own->has_states)
			put_name(chrome, "thread", track, track->id ^ STATE_ROW, row);
	}
	put_caveats(chrome);
	st_output_puts(chrome->out, "\n]}\n");
	return true;
}

static StWriter *chrome_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Chrome *chrome = g_new(Chrome, 1);
	*chrome = (Chrome){{{put}},
			   context->output,
			   context->run,
			   .order = g_ptr_array_new(),
			   .names = st_writer_names(context, ST_FOR_PROGRAM)};
	st_slots_init(&chrome->functions, sizeof(Function), (GDestroyNotify)function_clear);
	st_slots_init(&chrome->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	return &chrome->writer;
}

static void chrome_free(StWriter *writer)
{
	Chrome *chrome = (Chrome *)writer;
	st_slots_clear(&chrome->functions);
	st_slots_clear(&chrome->tracks);
	g_ptr_array_unref(chrome->order);
	g_free(chrome);
}

const StWriterClass st_chrome_writer = {
	.name = "chrome",
	.description = "Write Chrome trace-event JSON",
	.help = "Writes a timeline for Perfetto, chrome://tracing or speedscope, with process and "
		"thread names, exact nanoseconds and source locations.",
	.is_timeline = true,
	.load = ST_LOAD_MEDIUM,
	.open = chrome_open,
	.finish = chrome_finish,
	.free = chrome_free,
};
