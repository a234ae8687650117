#include "write/text/columns.h"

#include <inttypes.h>
#include <stdlib.h>

/* Deeper lines give their depth as a number. */
#define MAX_INDENT 128
#define COLUMNS_BYTES (256 + 2 * MAX_INDENT)
#define SLOW_NS 1000000
#define VERY_SLOW_NS 100000000

void st_columns_init(StColumns *columns, const StWriterContext *context)
{
	const StParams *params = context->params;
	const char *no_color = getenv("NO_COLOR");
	bool suits_color = st_output_is_terminal(context->output) && !(no_color && *no_color) &&
			   g_strcmp0(getenv("TERM"), "dumb");
	*columns = (StColumns){
		.out = context->output,
		.run = context->run,
		.timestamps = st_params_bool(params, "timestamps"),
		.deltas = st_params_bool(params, "deltas"),
		.color = st_params_is(params, "color", "always") ||
			 (st_params_is(params, "color", "auto") && suits_color),
	};
}

void st_columns_put_header(StColumns *columns)
{
	if (columns->has_header)
		return;
	static const char *const units[] = {" DURATION", "    INSNS", "  RECORDS"};
	st_output_printf(columns->out, "#%s  %s%s    TID     FUNCTION\n",
			 units[columns->run->time_unit],
			 columns->timestamps ? "           TIMESTAMP " : "",
			 columns->deltas ? "     DELTA " : "");
	if (columns->run->time_unit != ST_TIME_NS)
		st_output_printf(columns->out,
				 "# The trace has no clock: times are counts of %s.\n",
				 st_time_unit_names[columns->run->time_unit]);
	columns->has_header = true;
}

void st_columns_introduce(StColumns *columns, StTrackColumn *track, const StEvent *event,
			  const char *name)
{
	const StTrack *shown = event->track;
	st_columns_put_header(columns);
	if (!track->track) {
		g_autofree char *id = shown->cpu >= 0 ? g_strdup_printf("cpu %d", shown->cpu)
						      : g_strdup_printf("%d", shown->id);
		track->column_bytes =
			g_snprintf(track->column, sizeof(track->column), "[%7s] | ", id);
		track->track = shown;
		track->last_ns = event->time_ns;
	}

	StTrack named = *shown;
	named.name = track->name = name;
	if (!*named.name && (shown->cpu >= 0 || shown->id == shown->tid))
		return;
	g_autofree char *label = st_track_label(&named);
	st_output_printf(columns->out, "# %.*s is ", (int)track->column_bytes - 3, track->column);
	g_autoptr(GString) text = g_string_new(NULL);
	st_text_append_printable(text, label);
	st_output_puts(columns->out, text->str);
	if (shown->tid > 0 && shown->id != shown->tid)
		st_output_printf(columns->out, ", recorded as thread %" PRId64, shown->tid);
	if (shown->process->pid >= 0 && shown->tid >= 0 && shown->process->pid != shown->tid)
		st_output_printf(columns->out, ", in process %" PRId64, shown->process->pid);
	st_output_puts(columns->out, "\n");
}

static char *put_span(const StColumns *columns, char *at, int64_t span_ns)
{
	enum { COLUMNS = 10 };
	if (columns->run->time_unit == ST_TIME_NS)
		return st_put_duration(at, span_ns);
	char digits[ST_PUT_MAX_BYTES];
	size_t count = st_put_i64(digits, span_ns) - digits;
	memset(at, ' ', COLUMNS);
	return st_put_bytes(at + COLUMNS - MIN(count, COLUMNS), digits, count);
}

static char *put_times(StColumns *columns, StTrackColumn *track, char *at, const int64_t *time_ns)
{
	if (columns->timestamps) {
		char digits[ST_PUT_MAX_BYTES];
		char *end = digits;
		if (time_ns && columns->run->time_unit == ST_TIME_NS)
			end = st_put_fixed(digits, *time_ns, 9);
		else if (time_ns)
			end = st_put_i64(digits, *time_ns);
		memset(at, ' ', 20);
		at = st_put_bytes(at + MAX(20 - (end - digits), 0), digits, end - digits);
		*at++ = ' ';
	}
	if (columns->deltas && time_ns) {
		at = ST_PUT_LITERAL(put_span(columns, at, *time_ns - track->last_ns), " ");
		track->last_ns = *time_ns;
	} else if (columns->deltas) {
		at = ST_PUT_LITERAL(at, "           ");
	}
	return at;
}

void st_columns_put(StColumns *columns, StTrackColumn *track, const int64_t *time_ns, char sign,
		    int64_t duration_ns, uint32_t depth)
{
	char *at = st_output_reserve(columns->out, COLUMNS_BYTES);
	if (!sign) {
		at = ST_PUT_LITERAL(at, "           ");
	} else if (G_LIKELY(!columns->color || duration_ns < SLOW_NS)) {
		*at++ = sign;
		at = put_span(columns, at, duration_ns);
	} else {
		at = g_stpcpy(at, duration_ns < VERY_SLOW_NS ? ST_YELLOW : ST_RED);
		*at++ = sign;
		at = ST_PUT_LITERAL(put_span(columns, at, duration_ns), ST_PLAIN);
	}
	*at++ = ' ';
	if (G_UNLIKELY(columns->timestamps || columns->deltas))
		at = put_times(columns, track, at, time_ns);
	memcpy(at, track->column, sizeof(track->column));
	at += track->column_bytes;

	size_t blanks = 2 * MIN(depth, MAX_INDENT);
	for (size_t i = 0; i < blanks; i += 32)
		memset(at + i, ' ', 32);
	at += blanks;
	if (G_UNLIKELY(depth > MAX_INDENT))
		at = ST_PUT_LITERAL(st_put_u64(ST_PUT_LITERAL(at, "<depth "), depth), "> ");
	st_output_advance(columns->out, at);
}
