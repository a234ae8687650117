#include "write/viewer/log.h"

#include "base/input.h"
#include "base/text.h"
#include "model/record.h"

/* How a line writes its time: "12.5 text", "[12.5] text", or a date. The later are the surer. */
typedef enum { STYLE_NONE, STYLE_BARE_SECONDS, STYLE_SECONDS, STYLE_DATE } Style;

struct StLog {
	StInput *input;
	int64_t offset_ns;
	Style style;
	StLogLine line;
	char *text;
	GTimeZone *utc;
};

StLog *st_log_open(const char *path, int64_t offset_ns, GError **error)
{
	StInput *input = st_input_open(path, error);
	if (!input)
		return NULL;
	StLog *log = g_new(StLog, 1);
	*log = (StLog){input, offset_ns, .utc = g_time_zone_new_utc()};
	return log;
}

void st_log_free(StLog *log)
{
	st_input_free(log->input);
	g_time_zone_unref(log->utc);
	g_free(log->text);
	g_free(log);
}

/* Where `text` goes on after `shape`, in which 0 is any digit; or NULL. */
static const char *skip_shape(const char *text, const char *shape)
{
	for (; *shape; shape++, text++)
		if (*shape == '0' ? !g_ascii_isdigit(*text) : *text != *shape)
			return NULL;
	return text;
}

/* ISO 8601, as `journalctl -o short-iso-precise` and `dmesg --time-format iso` write it. */
static bool parse_date(const StLog *log, const char *text, int64_t *time_ns)
{
	const char *date_end = skip_shape(text, "0000-00-00");
	const char *clock_end = date_end && *date_end ? skip_shape(date_end + 1, "00:00:00") : NULL;
	if (!clock_end)
		return false;

	/* GDateTime keeps only microseconds. */
	const char *zone = clock_end;
	int64_t fraction_ns = 0;
	if (*zone == '.' || *zone == ',')
		for (int64_t unit_ns = ST_SECOND_NS; g_ascii_isdigit(*++zone);)
			fraction_ns += (*zone - '0') * (unit_ns /= 10);
	const char *zone_end = *zone == 'Z' ? zone + 1 : zone;
	if (*zone == '+' || *zone == '-') {
		static const char *const shapes[] = {"00", "0000", "00:00"};
		for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
			if (skip_shape(zone + 1, shapes[i]))
				zone_end = zone + 1 + strlen(shapes[i]);
	}

	g_autofree char *whole = g_strdup_printf("%.*s%.*s", (int)(clock_end - text), text,
						 (int)(zone_end - zone), zone);
	g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(whole, log->utc);
	return date && !__builtin_mul_overflow(g_date_time_to_unix(date), ST_SECOND_NS, time_ns) &&
	       !__builtin_add_overflow(*time_ns, fraction_ns, time_ns);
}

static Style parse_time(const StLog *log, const char *text, int64_t *time_ns)
{
	bool has_bracket = *text == '[';
	text += has_bracket;
	text += strspn(text, " \t");
	if (parse_date(log, text, time_ns))
		return STYLE_DATE;

	/* Without the point, "3 errors" and "[1] Done" would be times. */
	const char *end = st_text_parse_decimal(text, ST_SECOND_NS, time_ns);
	if (!end || !g_ascii_isdigit(end[-1]) || !memchr(text, '.', end - text) ||
	    !strchr(has_bracket ? " ]" : " \t:", *end))
		return STYLE_NONE;
	return has_bracket ? STYLE_SECONDS : STYLE_BARE_SECONDS;
}

static void parse(StLog *log, const char *text)
{
	text += strspn(text, " \t");
	log->line.level = ST_LEVEL_NONE;
	const char *after = skip_shape(text, "<0>");
	if (after || (after = skip_shape(text, "<00>"))) {
		log->line.level = g_ascii_strtoull(text + 1, NULL, 10) % 8;
		text = after;
	}

	/* After times in a surer style, the 3.5 of "3.5 million rows" is not taken for a time. */
	int64_t time_ns;
	Style style = parse_time(log, text, &time_ns);
	if (style == STYLE_NONE || (style == STYLE_BARE_SECONDS && log->style > style))
		return;
	log->style = style;
	log->line.has_time = true;
	time_ns = CLAMP(time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS) +
		  CLAMP(log->offset_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
	log->line.time_ns = CLAMP(time_ns, -ST_TIME_LIMIT_NS, ST_TIME_LIMIT_NS);
}

/* `record --emulate` puts "[SECONDS.NANOSECONDS] " before what the guest printed. */
static char *skip_recorder_stamp(char *text)
{
	if (*text != '[')
		return text;
	const char *end = skip_shape(text + 1 + strspn(text + 1, G_CSET_DIGITS), ".000000000]");
	return end ? (char *)end + (*end == ' ') : text;
}

/* A countdown rubs out its digits. */
static void apply_backspaces(char *text)
{
	char *end = text;
	for (const char *at = text; *at; at++) {
		if (*at != '\b')
			*end++ = *at;
		else if (end > text)
			end = g_utf8_find_prev_char(text, end);
		end = end ? end : text;
	}
	*end = '\0';
}

const StLogLine *st_log_next(StLog *log)
{
	for (char *text; (text = st_input_line(log->input));) {
		if (!*st_text_strip_terminal_commands(text))
			continue;
		parse(log, text);
		apply_backspaces(text = skip_recorder_stamp(text));
		if (!*text)
			continue;
		g_free(log->text);
		log->line.text = log->text = g_utf8_make_valid(text, -1);
		return &log->line;
	}
	return NULL;
}

bool st_log_check(const StLog *log, GError **error)
{
	if (!st_input_check(log->input, error))
		return false;
	return log->line.has_time ||
	       st_fail(error, ST_ERROR_FORMAT,
		       "%s: no line starts with a time; a `console` file is UTF-8 text with lines "
		       "like \"[ 12.345678] text\", \"12.345 text\" or \"2024-05-17T09:30:00.25Z "
		       "text\"",
		       st_input_name(log->input));
}
