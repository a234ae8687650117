#include "write/calls/rows.h"

#include "base/csv.h"
#include "base/slots.h"
#include "write/names.h"
#include "write/state-clock.h"

/* Enough for a row's numbers and keys. */
#define NUMBERS_BYTES 1024

/* A short text that is copied as a whole block, which is quicker than by its length. */
typedef struct {
	char text[47];
	uint8_t size;
} Piece;

typedef struct {
	Piece id; /* Written once, and copied into the rows of its callees. */
	size_t args_start;
} Open;

typedef struct {
	GString *name;
	GString *source; /* NULL without `source-lines`. */
} Function;

struct StCallRows {
	StConsumer consumer;
	StOutput *output;
	bool is_json, has_sources;
	StNamer *names;
	int64_t origin_ns;

	/* Columns that many rows share, each with the separators and keys before it. */
	StSlots functions;
	GString *thread, *first_ending, *ending;
	Piece ends[ST_HOWS][ST_HOWS], kinds[ST_CALL_KINDS];

	uint64_t n_calls;
	bool has_rows;
	bool has_states; /* This track has had one. */
	StStateClock clock;
	GArray *open;  /* Of Open. The first stands for the caller of the outermost calls. */
	GString *args; /* The JSON members of the open calls, each after a comma. */
};

/* Always inlined, so that each format gets code of its own with its keys as constants. */
#define INLINE static inline __attribute__((always_inline))
#define PUT_KEY(at, is_json, key) \
	((is_json) ? ST_PUT_LITERAL(at, ",\"" key "\":") : ST_PUT_LITERAL(at, ","))

INLINE char *put_piece(char *at, const Piece *piece)
{
	memcpy(at, piece, sizeof(*piece));
	return at + piece->size;
}

INLINE char *put_string(char *at, const GString *text)
{
	return st_put_bytes(at, text->str, text->len);
}

static void append_key(const StCallRows *rows, GString *out, const char *key)
{
	g_string_append_c(out, ',');
	if (rows->is_json)
		g_string_append_printf(out, "\"%s\":", key);
}

/* An empty text is null. */
static void append_text(const StCallRows *rows, GString *out, const char *key, const char *text)
{
	append_key(rows, out, key);
	if (rows->is_json && *text)
		st_text_append_json(out, text);
	else if (rows->is_json)
		g_string_append(out, "null");
	else if (*text)
		st_csv_append(out, text);
}

/* For our own words, which need no quotes in CSV. */
static void append_word(const StCallRows *rows, GString *out, const char *key, const char *word)
{
	append_key(rows, out, key);
	g_string_append_printf(out, rows->is_json ? "\"%s\"" : "%s", word);
}

static void append_number(const StCallRows *rows, GString *out, const char *key, uint32_t number)
{
	append_key(rows, out, key);
	if (number)
		g_string_append_printf(out, "%u", number);
	else if (rows->is_json)
		g_string_append(out, "null");
}

static void describe_function(const StCallRows *rows, Function *text, const StFunction *function)
{
	text->name = g_string_new(NULL);
	append_text(rows, text->name, "name", st_function_name(function, rows->names));
	if (!rows->has_sources)
		return;
	text->source = g_string_new(NULL);
	append_text(rows, text->source, "binary", function->binary);
	append_text(rows, text->source, "file", function->file);
	append_number(rows, text->source, "line", function->line);
}

static void function_clear(Function *text)
{
	g_string_free(text->name, TRUE);
	if (text->source)
		g_string_free(text->source, TRUE);
}

/* Some tracers show large integers in hex. A query needs them to be numbers like the small ones. */
static void append_value(GString *out, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *text = st_arg_text(arg, buffer);
	StArgWord word = st_arg_word(arg);
	guint64 bits;
	if (word == ST_WORD_INTEGER || word == ST_WORD_REAL)
		g_string_append(out, text);
	else if (word == ST_WORD_LITERAL && g_str_has_prefix(text, "0x") &&
		 g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &bits, NULL))
		g_string_append_len(out, buffer, st_put_u64(buffer, bits) - buffer);
	else
		st_text_append_json(out, text);
}

static void append_args(GString *out, const StEvent *event)
{
	for (uint32_t i = 0; i < event->n_args; i++) {
		const StArg *arg = &event->args[i];
		g_string_append_c(out, ',');
		if (*arg->name)
			st_text_append_json(out, arg->name);
		else
			g_string_append_printf(out, "\"arg%u\"", i + 1);
		append_value(g_string_append_c(out, ':'), arg);
	}
}

/* A spreadsheet may start a new cell, and so a formula, after a semicolon. JSON can escape it. */
static char *put_csv_args(char *at, const char *members)
{
	at = ST_PUT_LITERAL(at, "\"{");
	for (; *members; members++) {
		if (*members == ';')
			at = ST_PUT_LITERAL(at, "\\u003b");
		else if (*members == '"')
			at = ST_PUT_LITERAL(at, "\"\"");
		else
			*at++ = *members;
	}
	return ST_PUT_LITERAL(at, "}\"");
}

INLINE char *put_args(char *at, bool is_json, const char *members, size_t size)
{
	if (G_LIKELY(!size))
		return ST_PUT_LITERAL(at, "{}");
	if (!is_json)
		return put_csv_args(at, members + 1);
	return ST_PUT_LITERAL(st_put_bytes(ST_PUT_LITERAL(at, "{"), members + 1, size - 1), "}");
}

INLINE char *put_states(char *at, bool is_json, const StCallStates *states)
{
	if (G_LIKELY(!states || !states->is_whole))
		return is_json ? ST_PUT_LITERAL(
					 at,
					 ",\"running\":null,\"blocked\":null,\"preempted\":null")
			       : ST_PUT_LITERAL(at, ",,,");
	at = st_put_i64(PUT_KEY(at, is_json, "running"), states->total.ns[ST_STATE_RUNNING]);
	at = st_put_i64(PUT_KEY(at, is_json, "blocked"), states->total.ns[ST_STATE_BLOCKED]);
	return st_put_i64(PUT_KEY(at, is_json, "preempted"), states->total.ns[ST_STATE_PREEMPTED]);
}

INLINE void enter(StCallRows *rows, const StEvent *entry)
{
	if (G_UNLIKELY(entry->depth + 1 == rows->open->len))
		g_array_set_size(rows->open, entry->depth + 2);
	Open *call = &g_array_index(rows->open, Open, entry->depth + 1);
	call->id.size = st_put_u64(call->id.text, ++rows->n_calls) - call->id.text;
	call->args_start = rows->args->len;
	if (G_UNLIKELY(entry->n_args))
		append_args(rows->args, entry);
}

INLINE void leave(StCallRows *rows, const StEvent *exit, const StCallStates *states, bool is_json)
{
	const Open *call = &g_array_index(rows->open, Open, exit->depth + 1);
	Function *text = st_slots_get(&rows->functions, exit->function->index);
	if (G_UNLIKELY(!text->name))
		describe_function(rows, text, exit->function);
	if (G_UNLIKELY(exit->n_args))
		append_args(rows->args, exit);
	size_t args_bytes = rows->args->len - call->args_start;
	const GString *ending = rows->has_rows ? rows->ending : rows->first_ending;
	rows->has_rows = true;

	size_t size = NUMBERS_BYTES + rows->thread->len + text->name->len + 6 * args_bytes +
		      (text->source ? text->source->len : 0) + ending->len;
	char *at = st_output_reserve(rows->output, size);
	at = put_piece(is_json ? ST_PUT_LITERAL(at, "{\"id\":") : at, &call->id);
	at = put_piece(PUT_KEY(at, is_json, "parent"), &call[-1].id);
	at = put_string(at, rows->thread);
	at = st_put_u64(PUT_KEY(at, is_json, "depth"), exit->depth);
	at = put_piece(put_string(at, text->name), &rows->kinds[exit->call_kind]);
	at = st_put_i64(PUT_KEY(at, is_json, "start"), exit->start_ns - rows->origin_ns);
	at = st_put_i64(PUT_KEY(at, is_json, "duration"), exit->time_ns - exit->start_ns);
	at = st_put_u64(PUT_KEY(at, is_json, "self"), MAX(exit->self_ns, 0));
	at = put_states(at, is_json, states);
	at = put_piece(at, &rows->ends[exit->begin][exit->end]);
	at = put_args(PUT_KEY(at, is_json, "args"), is_json, rows->args->str + call->args_start,
		      args_bytes);
	if (text->source)
		at = put_string(at, text->source);
	st_output_advance(rows->output, put_string(at, ending));
	if (G_UNLIKELY(args_bytes))
		g_string_truncate(rows->args, call->args_start);
}

static void put(StConsumer *consumer, const StEvent *event)
{
	StCallRows *rows = (StCallRows *)consumer;
	StCallStates known;
	const StCallStates *states = NULL;
	rows->has_states |= event->kind == ST_EVENT_STATE;
	if (G_UNLIKELY(rows->has_states)) {
		known = st_state_clock_put(&rows->clock, event);
		states = &known;
	}
	switch (event->kind) {
	case ST_EVENT_ENTER:
		enter(rows, event);
		break;
	case ST_EVENT_LEAVE:
		if (rows->is_json)
			leave(rows, event, states, true);
		else
			leave(rows, event, states, false);
		break;
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_GAP:
	case ST_EVENT_STATE:
		break;
	}
}

/* Empties `text`. */
static Piece take_piece(GString *text)
{
	Piece piece = {.size = text->len};
	g_assert(text->len <= sizeof(piece.text));
	memcpy(piece.text, text->str, text->len);
	g_string_truncate(text, 0);
	return piece;
}

static void prepare_pieces(StCallRows *rows)
{
	g_autoptr(GString) text = g_string_new(rows->is_json ? "null" : "");
	Open outside = {take_piece(text)};
	g_array_append_val(rows->open, outside);
	for (size_t kind = 0; kind < ST_CALL_KINDS; kind++) {
		append_word(rows, text, "kind", st_call_kind_names[kind]);
		rows->kinds[kind] = take_piece(text);
	}
	for (size_t begin = 0; begin < ST_HOWS; begin++) {
		for (size_t end = 0; end < ST_HOWS; end++) {
			append_word(rows, text, "begin", st_how_names[begin]);
			append_word(rows, text, "end", st_how_names[end]);
			rows->ends[begin][end] = take_piece(text);
		}
	}
}

/* The run's caveats would make a large table much larger, so only the first row has them. */
static GString *new_ending(const StCallRows *rows, const StRun *run, bool is_first)
{
	GString *text = g_string_new(NULL);
	append_word(rows, text, "time_unit", st_time_unit_names[run->time_unit]);
	char **lists[] = {run->incomplete, run->filtered};
	const char *keys[] = {"incomplete", "filtered"};
	for (size_t i = 0; i < G_N_ELEMENTS(lists) && (is_first || !rows->is_json); i++) {
		g_autofree char *joined = is_first && lists[i] ? g_strjoinv("; ", lists[i]) : NULL;
		append_text(rows, text, keys[i], joined ? joined : "");
	}
	return g_string_append(text, rows->is_json ? "}\n" : "\n");
}

StCallRows *st_call_rows_new(const StWriterContext *context)
{
	StCallRows *rows = g_new(StCallRows, 1);
	*rows = (StCallRows){
		{put},
		context->output,
		st_params_is(context->params, "format", "jsonl"),
		st_params_bool(context->params, "source-lines"),
		st_writer_names(context, ST_FOR_PROGRAM),
		st_params_bool(context->params, "timestamps") ? 0 : context->run->first_ns,
		.thread = g_string_new(NULL),
		.open = g_array_new(FALSE, FALSE, sizeof(Open)),
		.args = g_string_new(NULL),
	};
	st_slots_init(&rows->functions, sizeof(Function), (GDestroyNotify)function_clear);
	prepare_pieces(rows);
	rows->ending = new_ending(rows, context->run, false);
	rows->first_ending = new_ending(rows, context->run, true);
	if (!rows->is_json)
		st_output_printf(
			rows->output,
			"id,parent,process,thread,thread_name,depth,name,kind,start,duration,"
			"self,running,blocked,preempted,begin,end,args,%stime_unit,incomplete,"
			"filtered\n",
			rows->has_sources ? "binary,file,line," : "");
	return rows;
}

void st_call_rows_free(StCallRows *rows)
{
	st_slots_clear(&rows->functions);
	g_string_free(rows->thread, TRUE);
	g_string_free(rows->ending, TRUE);
	g_string_free(rows->first_ending, TRUE);
	st_state_clock_clear(&rows->clock);
	g_array_unref(rows->open);
	g_string_free(rows->args, TRUE);
	g_free(rows);
}

StConsumer *st_call_rows_begin_track(StCallRows *rows, const StTrack *track)
{
	g_autofree char *label = st_track_label(track);
	append_number(rows, g_string_truncate(rows->thread, 0), "process", track->process->id);
	append_number(rows, rows->thread, "thread", track->id);
	append_text(rows, rows->thread, "thread_name", label);
	st_state_clock_clear(&rows->clock);
	rows->clock = (StStateClock){0};
	rows->has_states = false;
	return &rows->consumer;
}
