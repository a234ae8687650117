#include "read/uftrace/values.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/uftrace-format.h"

/* Beyond this, uftrace takes a number of no stated format for an address. */
#define LARGEST_DECIMAL 100000

void st_uftrace_values_init(StUftraceValues *values)
{
	*values = (StUftraceValues){g_array_new(FALSE, FALSE, sizeof(StArg)), g_string_new(NULL)};
}

void st_uftrace_values_clear(StUftraceValues *values)
{
	g_array_unref(values->args);
	g_string_free(values->text, TRUE);
}

static void begin(StUftraceValues *values)
{
	values->count = 0;
	if (values->text->len)
		g_string_truncate(values->text, 0);
}

/* If the value is text, that is what was appended to `values->text` since the last one. */
static inline void add(StUftraceValues *values, const char *name, StArg arg)
{
	arg.name = name;
	if (st_arg_has_text(&arg))
		g_string_append_c(values->text, '\0');
	if (G_UNLIKELY(values->count == values->args->len))
		g_array_set_size(values->args, values->count + 1);
	g_array_index(values->args, StArg, values->count++) = arg;
}

static void attach(StUftraceValues *values, StRecord *record)
{
	StArg *args = (StArg *)values->args->data;
	const char *at = values->text->str;
	for (size_t i = 0; i < values->count; i++) {
		if (st_arg_has_text(&args[i])) {
			args[i].text = at;
			at += strlen(at) + 1;
		}
	}
	record->args = args;
	record->n_args = values->count;
}

static int64_t sign_extend(uint64_t bits, unsigned size)
{
	unsigned unused_bits = (64 - 8 * size) % 64;
	return (int64_t)(bits << unused_bits) >> unused_bits;
}

static const StArg literal = {.type = ST_ARG_LITERAL};

static StArg show_decimal(int64_t value)
{
	return (StArg){.type = ST_ARG_SIGNED, .integer = value};
}

static StArg show_hex(uint64_t value)
{
	return value ? (StArg){.type = ST_ARG_HEX, .bits = value} : show_decimal(0);
}

static StArg show_untyped(uint64_t bits, unsigned size)
{
	/* A negative int in a 64-bit register. */
	int64_t value = sign_extend(bits, bits > 0xffff0000 && bits <= 0xffffffff ? 4 : size);
	return value < -LARGEST_DECIMAL || value > LARGEST_DECIMAL ? show_hex(bits)
								   : show_decimal(value);
}

static StArg show_pointer(GString *out, StUftraceSpace *space, uint64_t address)
{
	StUftraceSymbol *symbol = address ? st_uftrace_space_find(space, address) : NULL;
	if (!symbol)
		return show_hex(address);
	g_string_append(g_string_append_c(out, '&'), st_uftrace_symbol_simple_name(symbol));
	return literal;
}

/* One enumerator, or several as flags: "O_CLOEXEC|O_RDWR". */
static StArg show_enum(GString *out, const GArray *enumerators, int64_t value)
{
	const StUftraceEnumerator *all = enumerators ? (void *)enumerators->data : NULL;
	size_t count = enumerators ? enumerators->len : 0;
	for (size_t i = 0; i < count; i++)
		if (all[i].value == value) {
			g_string_append(out, all[i].name);
			return literal;
		}

	size_t start = out->len;
	int64_t left = value;
	for (size_t i = 0; i < count && left > 0; i++) {
		if (all[i].value <= 0 || (left & all[i].value) != all[i].value)
			continue;
		g_string_append(out->len > start ? g_string_append_c(out, '|') : out, all[i].name);
		left -= all[i].value;
	}
	if (out->len == start)
		return show_decimal(value);
	if (left)
		g_string_append_printf(out, "+0x%" PRIx64, left);
	return literal;
}

static StArg show_character(GString *out, uint8_t character)
{
	if (g_ascii_isprint(character))
		g_string_append_c(g_string_append_c(g_string_append_c(out, '\''), (char)character),
				  '\'');
	else if (character == '\0' || character == '\n')
		g_string_append(out, character ? "'\\n'" : "'\\0'");
	else
		g_string_append_printf(out, "'\\x%02x'", character);
	return literal;
}

static double read_real(StBytes *payload, unsigned size)
{
	union {
		uint32_t bits;
		float value;
	} narrow;
	union {
		uint64_t bits;
		double value;
	} wide;
	if (size == sizeof(narrow)) {
		narrow.bits = st_bytes_u32(payload);
		return narrow.value;
	}
	wide.bits = st_bytes_uint(payload, MIN(size, sizeof(wide)));
	if (size <= sizeof(wide))
		return wide.value;

	/* x87: that was the mantissa, and the sign and exponent follow. */
	uint16_t top = st_bytes_u16(payload);
	double value = ldexp((double)wide.bits, (top & 0x7fff) - 16383 - 63);
	return top & 0x8000 ? -value : value;
}

static StArg show_string(GString *out, StBytes *payload)
{
	size_t length = st_bytes_u16(payload);
	const char *text = (const char *)st_bytes_take(payload, length);
	if (text && length == 4 && !memcmp(text, "\xff\xff\xff\xff", 4)) {
		g_string_append(out, "NULL");
		return literal;
	}
	if (text)
		g_string_append_len(out, text, (gssize)strnlen(text, length));
	return (StArg){.type = ST_ARG_TEXT};
}

static StArg show_integer(GString *out, const StUftraceSpec *spec, StUftraceSpace *space,
			  uint64_t bits)
{
	switch (spec->format) {
	case 'i':
		return show_decimal(sign_extend(bits, spec->size));
	case 'u':
		return bits > LARGEST_DECIMAL ? show_hex(bits) : show_decimal((int64_t)bits);
	case 'x':
		return show_hex(bits);
	case 'o':
		g_string_append_printf(out, "%#" PRIo64, bits);
		return literal;
	case 'c':
		return show_character(out, bits);
	case 'p':
		return show_pointer(out, space, bits);
	case 'e':
		return show_enum(out, spec->enumerators, sign_extend(bits, MIN(spec->size, 4)));
	default:
		return show_untyped(bits, spec->size);
	}
}

static StArg show(GString *out, const StUftraceSpec *spec, StUftraceSpace *space, StBytes *payload)
{
	switch (spec->format) {
	case 's':
	case 'S':
		return show_string(out, payload);
	case 'f':
		return (StArg){.type = spec->size == sizeof(float) ? ST_ARG_FLOAT : ST_ARG_DOUBLE,
			       .real = read_real(payload, spec->size)};
	case 't':
		st_bytes_take(payload, spec->size);
		if (!g_str_equal(spec->type_name, "<lambda"))
			g_string_append(out, spec->type_name);
		g_string_append(out, spec->size ? "{...}" : "{}");
		return literal;
	default:
		return show_integer(out, spec, space, st_bytes_uint(payload, spec->size));
	}
}

void st_uftrace_values_read_call(StUftraceValues *values, const GArray *specs,
				 StUftraceSpace *space, StBytes *payload, StRecord *record)
{
	begin(values);
	for (size_t i = 0; i < specs->len; i++) {
		const StUftraceSpec *spec = &g_array_index(specs, StUftraceSpec, i);
		size_t before = payload->left;
		add(values, spec->name, show(values->text, spec, space, payload));
		st_bytes_take(payload, -(before - payload->left) % 4);
	}
	attach(values, record);
	/* Declared twice, as an integer and as a real, a return value is recorded twice. */
	if (record->kind == ST_RECORD_EXIT)
		record->n_args = MIN(record->n_args, 1);
}

void st_uftrace_values_read_event(StUftraceValues *values, uint64_t id, unsigned word_bytes,
				  StUftraceSpace *space, StBytes *payload, StRecord *record)
{
	begin(values);
	GString *out = values->text;
	StBytes fields = st_bytes_slice(payload, st_bytes_u16(payload));
	const StUftraceCounters *counters = st_uftrace_counters(id);
	for (size_t i = 0; counters && counters->fields[i] && fields.left; i++) {
		uint64_t bits = st_bytes_uint(&fields, counters->field_bytes);
		add(values, counters->fields[i],
		    show_decimal(sign_extend(bits, counters->field_bytes)));
	}
	if (id == ST_UFTRACE_WATCH_VARIABLE && fields.left > word_bytes) {
		add(values, "variable",
		    show_pointer(out, space, st_bytes_uint(&fields, word_bytes)));
		add(values, "value", show_hex(st_bytes_uint(&fields, MIN(fields.left, 8))));
	} else if (id == ST_UFTRACE_CALL_SITE) {
		add(values, "address", show_hex(st_bytes_u64(&fields)));
	}
	attach(values, record);
}
