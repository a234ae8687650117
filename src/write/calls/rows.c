#include "write/calls/rows.h"

#include "base/arena.h"
#include "base/csv.h"

/* Enough for a row's numbers, keys and words. */
#define NUMBERS_BYTES 1024
#define BLOCK_BYTES 32

/*
 * Columns that many rows share, each with the separator and key before it. They are copied in whole
 * blocks, which is quicker than by their length.
 */
typedef struct {
	const char *text;
	size_t size;
} Piece;

/* A number's text, to be copied whole. */
typedef struct {
	char text[ST_PUT_MAX_BYTES - 1];
	uint8_t size;
} Digits;

/* A column whose numbers lie close together, so that their millions are seldom written anew. */
typedef struct {
	uint64_t millions;
	Digits digits;
} Rising;

typedef struct {
	StOutput *output;
	bool is_json;
	int64_t origin_ns;

	StArena texts;
	Piece *names, *sources; /* By function. `sources` is NULL without `source-lines`. */
	Piece thread, ends[ST_HOWS][ST_HOWS], kinds[ST_CALL_KINDS];
	Piece ending, later_ending; /* Of the next row, and of those after it. */

	int64_t n_calls;
	Rising ids, starts;
	Digits *open; /* The ids of the open calls, after one for the caller of the outermost. */
	size_t depth, capacity;
} Rows;

/* Always inlined, so that each format gets code of its own with its keys as constants. */
#define INLINE static inline __attribute__((always_inline))
#define PUT_KEY(at, is_json, key) \
	((is_json) ? ST_PUT_LITERAL(at, ",\"" key "\":") : ST_PUT_LITERAL(at, ","))

INLINE char *put_piece(char *at, Piece piece)
{
	memcpy(at, piece.text, BLOCK_BYTES);
	if (G_UNLIKELY(piece.size > BLOCK_BYTES))
		memcpy(at, piece.text, piece.size);
	return at + piece.size;
}

INLINE char *put_digits(char *at, const Digits *digits)
{
	memcpy(at, digits, sizeof(*digits));
	return at + digits->size;
}

INLINE char *put_rising(char *at, Rising *column, int64_t value)
{
	uint64_t rest = value - column->millions * 1000000;
	if (G_UNLIKELY(rest >= 1000000 || !column->millions)) {
		if (value < 1000000)
			return st_put_i64(at, value);
		column->millions = value / 1000000;
		rest = value % 1000000;
		column->digits.size =
			st_put_u64(column->digits.text, column->millions) - column->digits.text;
	}
	at = put_digits(at, &column->digits);
	return st_put_triple(st_put_triple(at, (uint32_t)rest / 1000), (uint32_t)rest % 1000);
}

/* A spreadsheet may start a new cell, and so a formula, after a semicolon. JSON can escape it. */
static char *put_csv_args(char *at, const char *members, size_t size)
{
	at = ST_PUT_LITERAL(at, "\"{");
	for (size_t i = 0; i < size; i++) {
		if (members[i] == ';')
			at = ST_PUT_LITERAL(at, "\\u003b");
		else if (members[i] == '"')
			at = ST_PUT_LITERAL(at, "\"\"");
		else
			*at++ = members[i];
	}
	return ST_PUT_LITERAL(at, "}\"");
}

INLINE char *put_args(char *at, bool is_json, const char *members, size_t size)
{
	if (!size)
		return ST_PUT_LITERAL(at, "{}");
	if (!is_json)
		return put_csv_args(at, members + 1, size - 1);
	return ST_PUT_LITERAL(st_put_bytes(ST_PUT_LITERAL(at, "{"), members + 1, size - 1), "}");
}

INLINE char *put_states(char *at, bool is_json, const StEndedCall *call)
{
	if (!call->has_states && is_json)
		return ST_PUT_LITERAL(at, ",\"running\":null,\"blocked\":null,\"preempted\":null");
	if (!call->has_states)
		return ST_PUT_LITERAL(at, ",,,");
	at = st_put_i64(PUT_KEY(at, is_json, "running"), call->states.ns[ST_STATE_RUNNING]);
	at = st_put_i64(PUT_KEY(at, is_json, "blocked"), call->states.ns[ST_STATE_BLOCKED]);
	return st_put_i64(PUT_KEY(at, is_json, "preempted"), call->states.ns[ST_STATE_PREEMPTED]);
}

INLINE void enter(Rows *rows, uint64_t count)
{
	if (G_UNLIKELY(rows->depth + count >= rows->capacity)) {
		rows->capacity = 2 * (rows->depth + count);
		rows->open = g_renew(Digits, rows->open, rows->capacity);
	}
	for (; count; count--) {
		Digits *id = &rows->open[++rows->depth];
		char *end = put_rising(id->text, &rows->ids, ++rows->n_calls);
		id->size = end - id->text;
	}
}

INLINE void put_row(Rows *rows, const StEndedCall *call, const char *args, bool is_json)
{
	/* A call that was entered since the last end has no callees, so no other row needs its id.
	 */
	bool is_leaf = call->n_entered > 0;
	if (is_leaf)
		enter(rows, call->n_entered - 1);
	else
		rows->depth--;
	const Digits *caller = &rows->open[rows->depth];
	Piece name = rows->names[call->function];
	Piece source = rows->sources ? rows->sources[call->function] : (Piece){0};
	char *at = st_output_reserve(rows->output, NUMBERS_BYTES + rows->thread.size + name.size +
							   6 * call->args_bytes + source.size +
							   rows->ending.size);
	if (is_json)
		at = ST_PUT_LITERAL(at, "{\"id\":");
	at = is_leaf ? put_rising(at, &rows->ids, ++rows->n_calls) : put_digits(at, caller + 1);
	at = put_piece(put_digits(PUT_KEY(at, is_json, "parent"), caller), rows->thread);
	at = st_put_u64(PUT_KEY(at, is_json, "depth"), rows->depth);
	at = put_piece(put_piece(at, name), rows->kinds[call->kind]);
	at = put_rising(PUT_KEY(at, is_json, "start"), &rows->starts,
			call->end_ns - call->duration_ns - rows->origin_ns);
	at = st_put_u64(PUT_KEY(at, is_json, "duration"), call->duration_ns);
	at = st_put_u64(PUT_KEY(at, is_json, "self"), call->self_ns);
	at = put_piece(put_states(at, is_json, call), rows->ends[call->begin][call->end]);
	at = put_args(PUT_KEY(at, is_json, "args"), is_json, args, call->args_bytes);
	if (source.text)
		at = put_piece(at, source);
	st_output_advance(rows->output, put_piece(at, rows->ending));
	rows->ending = rows->later_ending;
}

/* After an I/O error the window gives zeros, which must not be taken for calls. */
INLINE void put_rows(Rows *rows, StWindow *window, bool is_json)
{
	int64_t last_ns = 0;
	for (uint64_t offset = 0, size = st_tape_size(window->tape); offset < size;) {
		StBriefCall brief = *(StBriefCall *)st_window_take(window, &offset, sizeof(brief));
		int64_t duration_ns = brief.self_ns;
		if (brief.has_duration)
			duration_ns =
				*(int64_t *)st_window_take(window, &offset, sizeof(duration_ns));
		if (G_UNLIKELY(window->scratch->error))
			return;
		if (G_LIKELY(!brief.is_long)) {
			StEndedCall call = {last_ns += brief.elapsed_ns,
					    duration_ns,
					    brief.self_ns,
					    .states.ns[ST_STATE_RUNNING] = duration_ns,
					    .n_entered = brief.n_entered,
					    .function = brief.function,
					    .has_states = brief.is_running};
			put_row(rows, &call, NULL, is_json);
			continue;
		}
		StEndedCall call = *(StEndedCall *)st_window_take(window, &offset, sizeof(call));
		const char *args =
			st_window_take(window, &offset, st_ledger_padded(call.args_bytes));
		if (window->scratch->error)
			return;
		last_ns = call.end_ns;
		put_row(rows, &call, args, is_json);
	}
}

static void append_key(const Rows *rows, GString *out, const char *key)
{
	g_string_append_c(out, ',');
	if (rows->is_json)
		g_string_append_printf(out, "\"%s\":", key);
}

/* An empty text is null. */
static void append_text(const Rows *rows, GString *out, const char *key, const char *text)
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
static void append_word(const Rows *rows, GString *out, const char *key, const char *word)
{
	append_key(rows, out, key);
	g_string_append_printf(out, rows->is_json ? "\"%s\"" : "%s", word);
}

static void append_number(const Rows *rows, GString *out, const char *key, uint32_t number)
{
	append_key(rows, out, key);
	if (number)
		g_string_append_printf(out, "%u", number);
	else if (rows->is_json)
		g_string_append(out, "null");
}

/* Empties `text`. */
static Piece take_piece(Rows *rows, GString *text)
{
	char *copy = st_arena_take(&rows->texts, MAX(text->len, BLOCK_BYTES));
	Piece piece = {memcpy(copy, text->str, text->len), text->len};
	g_string_truncate(text, 0);
	return piece;
}

static void prepare_words(Rows *rows)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t kind = 0; kind < ST_CALL_KINDS; kind++) {
		append_word(rows, text, "kind", st_call_kind_names[kind]);
		rows->kinds[kind] = take_piece(rows, text);
	}
	for (size_t begin = 0; begin < ST_HOWS; begin++) {
		for (size_t end = 0; end < ST_HOWS; end++) {
			append_word(rows, text, "begin", st_how_names[begin]);
			append_word(rows, text, "end", st_how_names[end]);
			rows->ends[begin][end] = take_piece(rows, text);
		}
	}
}

static void prepare_functions(Rows *rows, const StWriterContext *context,
			      const GPtrArray *functions)
{
	StNamer *names = st_writer_names(context, ST_FOR_PROGRAM);
	st_namer_introduce_all(names, functions);
	rows->names = g_new(Piece, functions->len + 1);
	if (st_params_bool(context->params, "source-lines"))
		rows->sources = g_new(Piece, functions->len + 1);

	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0; i < functions->len; i++) {
		const StFunction *function = functions->pdata[i];
		if (!function)
			continue;
		append_text(rows, text, "name", st_function_name(function, names));
		rows->names[i] = take_piece(rows, text);
		if (!rows->sources)
			continue;
		append_text(rows, text, "binary", function->binary);
		append_text(rows, text, "file", function->file);
		append_number(rows, text, "line", function->line);
		rows->sources[i] = take_piece(rows, text);
	}
}

/* The run's caveats would make a large table much larger, so only the first row has them. */
static Piece prepare_ending(Rows *rows, const StRun *run, bool is_first)
{
	g_autoptr(GString) text = g_string_new(NULL);
	append_word(rows, text, "time_unit", st_time_unit_names[run->time_unit]);
	char **lists[] = {run->incomplete, run->filtered};
	const char *keys[] = {"incomplete", "filtered"};
	for (size_t i = 0; i < G_N_ELEMENTS(lists) && (is_first || !rows->is_json); i++) {
		g_autofree char *joined = is_first && lists[i] ? g_strjoinv("; ", lists[i]) : NULL;
		append_text(rows, text, keys[i], joined ? joined : "");
	}
	return take_piece(rows, g_string_append(text, rows->is_json ? "}\n" : "\n"));
}

static bool put_track(Rows *rows, StLedger *ledger, const StTrack *track, GError **error)
{
	g_autofree char *label = st_track_label(track);
	g_autoptr(GString) text = g_string_new(NULL);
	append_number(rows, text, "process", track->process->id);
	append_number(rows, text, "thread", track->id);
	append_text(rows, text, "thread_name", label);
	rows->thread = take_piece(rows, text);

	StWindow window = st_ledger_open(ledger, track);
	if (rows->is_json)
		put_rows(rows, &window, true);
	else
		put_rows(rows, &window, false);
	st_window_clear(&window);
	return st_scratch_check(window.scratch, error);
}

bool st_call_rows_write(const StWriterContext *context, StLedger *ledger, GError **error)
{
	Rows rows = {context->output, st_params_is(context->params, "format", "jsonl"),
		     st_params_bool(context->params, "timestamps") ? 0 : context->run->first_ns,
		     .open = g_new(Digits, 1), .capacity = 1};
	rows.open[0] = rows.is_json ? (Digits){"null", strlen("null")} : (Digits){"", 0};
	prepare_words(&rows);
	prepare_functions(&rows, context, st_ledger_borrow_functions(ledger));
	rows.ending = prepare_ending(&rows, context->run, true);
	rows.later_ending = prepare_ending(&rows, context->run, false);
	if (!rows.is_json)
		st_output_printf(
			rows.output,
			"id,parent,process,thread,thread_name,depth,name,kind,start,duration,"
			"self,running,blocked,preempted,begin,end,args,%stime_unit,incomplete,"
			"filtered\n",
			rows.sources ? "binary,file,line," : "");

	const GPtrArray *tracks = st_ledger_borrow_tracks(ledger);
	bool is_well = true;
	for (size_t i = 0; is_well && i < tracks->len && !st_output_is_closed(rows.output); i++)
		is_well = put_track(&rows, ledger, tracks->pdata[i], error);
	st_arena_clear(&rows.texts);
	g_free(rows.names);
	g_free(rows.sources);
	g_free(rows.open);
	return is_well;
}
