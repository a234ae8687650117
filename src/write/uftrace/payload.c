#include "write/uftrace/payload.h"

#include <float.h>

#include "base/uftrace-format.h"

/* uftrace has 1,024 bytes for the text of all of a call's values, and its own strings have 98. */
#define MAX_SHOWN_BYTES 900
#define MAX_STRING_BYTES 98
#define MAX_VALUES 32
#define LONGEST_ESCAPE_BYTES 5
#define NUMBER_BYTES 24
#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
/* Flags take the bits from here down, which leaves the low ones for "+0x4". */
#define FIRST_FLAG (1 << 30)
#define MAX_FLAGS 14

void st_payload_init(StPayload *payload)
{
	*payload = (StPayload){g_string_new(NULL), g_string_new(NULL)};
}

void st_payload_clear(StPayload *payload)
{
	g_string_free(payload->spec, TRUE);
	g_string_free(payload->bytes, TRUE);
}

static void add_bytes(StPayload *payload, uint64_t value, size_t size)
{
	value = GUINT64_TO_LE(value);
	g_string_append_len(payload->bytes, (const char *)&value, (gssize)size);
}

static void pad(StPayload *payload, size_t alignment)
{
	add_bytes(payload, 0, -payload->bytes->len % alignment);
}

static bool add_number(StPayload *payload, const char *format, uint64_t value, size_t size)
{
	g_string_append(payload->spec, format);
	add_bytes(payload, value, size);
	return true;
}

static size_t string_length(const char *text)
{
	if (strnlen(text, MAX_STRING_BYTES + 1) <= MAX_STRING_BYTES)
		return strlen(text);
	return g_utf8_find_prev_char(text, text + MAX_STRING_BYTES - strlen("..")) - text;
}

static void add_string(StPayload *payload, const char *text)
{
	size_t length = string_length(text);
	const char *ellipsis = text[length] ? "..." : "";
	add_number(payload, "s", length + strlen(ellipsis), sizeof(uint16_t));
	g_string_append(g_string_append_len(payload->bytes, text, (gssize)length), ellipsis);
}

static bool parse_hex(const char *text, uint64_t *value)
{
	return g_str_has_prefix(text, "0x") &&
	       g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, value, NULL);
}

static size_t identifier_length(const char *text)
{
	return g_ascii_isdigit(*text) ? 0 : strspn(text, IDENTIFIER);
}

/* "O_RDWR", "O_CLOEXEC|O_RDWR" and "BLUE+0x2" are the values of an enumeration made for them. */
static bool add_flags(StPayload *payload, StModules *modules, const StFunction *function,
		      const char *text)
{
	g_autoptr(GString) body = g_string_new(NULL);
	uint64_t flag = FIRST_FLAG, value = 0, rest = 0;
	do {
		size_t length = identifier_length(text += value != 0);
		if (!length || flag == FIRST_FLAG >> MAX_FLAGS || g_str_has_prefix(text, "enum"))
			return false;
		g_string_append_printf(body, "%s%.*s=%u", value ? "," : "", (int)length, text,
				       (unsigned)flag);
		value |= flag;
		flag >>= 1;
		text += length;
	} while (*text == '|');
	if (*text && (*text != '+' || !parse_hex(text + 1, &rest) || rest > flag))
		return false;

	const char *type = st_modules_enumeration(modules, function, body->str);
	if (type)
		g_string_append(payload->spec, "e:");
	return type && add_number(payload, type, value | rest, sizeof(uint64_t));
}

static bool add_character(StPayload *payload, const char *text)
{
	size_t length = strlen(text);
	if (length == strlen("'x'") && g_ascii_isprint(text[1]))
		return add_number(payload, "c", (uint8_t)text[1], 1);
	if (g_str_equal(text, "'\\0'") || g_str_equal(text, "'\\n'"))
		return add_number(payload, "c", text[2] == 'n' ? '\n' : 0, 1);
	return false;
}

static bool add_literal(StPayload *payload, StModules *modules, const StFunction *function,
			const char *text)
{
	uint64_t value;
	if (parse_hex(text, &value))
		return add_number(payload, "x64", value, sizeof(value));
	if (text[string_length(text)])
		return false;
	if (*text == '\'' && g_str_has_suffix(text, "'"))
		return add_character(payload, text);
	if (*text == '&' && text[1] && !text[1 + strspn(text + 1, IDENTIFIER ".$:~ ")])
		return (value = st_modules_variable(modules, function, text + 1)) &&
		       add_number(payload, "p", value, sizeof(value));

	size_t length = identifier_length(text);
	bool is_empty = g_str_equal(text + length, "{}");
	if (!is_empty && !g_str_equal(text + length, "{...}"))
		return add_flags(payload, modules, function, text);
	add_number(payload, is_empty ? "t0" : "t4", 0, is_empty ? 0 : 4);
	if (length)
		g_string_append_c(payload->spec, ':');
	g_string_append_len(payload->spec, text, (gssize)length);
	return true;
}

static void add_value(StPayload *payload, StModules *modules, const StFunction *function,
		      const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *text = st_arg_text(arg, buffer);
	StArgWord word = st_arg_word(arg);
	if (word == ST_WORD_REAL)
		add_number(payload, "f64", (StArg){.real = g_ascii_strtod(text, NULL)}.bits,
			   sizeof(double));
	else if (arg->type == ST_ARG_SIGNED || (word == ST_WORD_INTEGER && arg->bits <= INT64_MAX))
		add_number(payload, "i64", arg->bits, sizeof(arg->bits));
	else if (word != ST_WORD_LITERAL || !add_literal(payload, modules, function, text))
		add_string(payload, text);
	pad(payload, sizeof(uint32_t));
}

/* At most; a real number is printed with all the digits before its point. */
static size_t shown_bytes(const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *text = st_arg_text(arg, buffer);
	size_t length = string_length(text), shown = NUMBER_BYTES;
	if (st_arg_word(arg) == ST_WORD_REAL && strchr(text, 'e') && !strstr(text, "e-"))
		return DBL_MAX_10_EXP + NUMBER_BYTES;
	for (size_t i = 0; i < length; i++)
		shown += g_ascii_isprint(text[i]) && !strchr("\"\\", text[i])
				 ? 1
				 : LONGEST_ESCAPE_BYTES;
	return shown;
}

void st_payload_encode_call(StPayload *payload, StModules *modules, const StEvent *event)
{
	g_string_truncate(payload->spec, 0);
	g_string_truncate(payload->bytes, 0);
	bool is_entry = event->kind == ST_EVENT_ENTER;
	size_t shown = 0;
	for (size_t i = 0; i < event->n_args; i++) {
		const StArg *arg = &event->args[i];
		if (!is_entry && (payload->spec->len || !g_str_equal(arg->name, "retval")))
			continue;
		if (i == MAX_VALUES || (shown += shown_bytes(arg)) > MAX_SHOWN_BYTES) {
			payload->shortened++;
			break;
		}
		char name[ST_PUT_MAX_BYTES * 2];
		char *end = is_entry ? st_put_u64(ST_PUT_LITERAL(name, "arg"), i + 1)
				     : ST_PUT_LITERAL(name, "retval");
		g_string_append_c(payload->spec, payload->spec->len ? ',' : '@');
		g_string_append_c(g_string_append_len(payload->spec, name, end - name), '/');
		add_value(payload, modules, event->function, arg);
	}
	pad(payload, sizeof(uint64_t));
}

unsigned st_payload_encode_mark(StPayload *payload, const StEvent *mark)
{
	g_string_truncate(payload->bytes, 0);
	unsigned id = ST_UFTRACE_FIRST_COUNTERS;
	const StUftraceCounters *counters;
	while ((counters = st_uftrace_counters(id)) && !g_str_equal(counters->name, mark->name))
		id++;
	if (!counters || mark->n_args != g_strv_length((char **)counters->fields))
		return !mark->n_args && g_str_equal(mark->name, ST_UFTRACE_TASK_EXIT_NAME)
			       ? ST_UFTRACE_TASK_EXIT
			       : 0;

	add_bytes(payload, mark->n_args * counters->field_bytes, sizeof(uint16_t));
	for (size_t i = 0; i < mark->n_args; i++)
		add_bytes(payload, st_arg_has_text(&mark->args[i]) ? 0 : mark->args[i].bits,
			  counters->field_bytes);
	pad(payload, sizeof(uint64_t));
	return id;
}
