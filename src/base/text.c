#include "base/text.h"

static bool is_hidden(gunichar c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069) || c == 0xfffe ||
	       c == 0xffff; /* XML bans the last two. */
}

void st_text_append_printable(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);
		if (c == '\n')
			g_string_append(out, "\\n");
		else if (c == '\t')
			g_string_append(out, "\\t");
		else if (is_hidden(c))
			g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
		else if (c < 0x80)
			g_string_append_c(out, (char)c);
		else
			g_string_append_unichar(out, c);
	}
}

char *st_text_printable(const char *text)
{
	GString *printable = g_string_new(NULL);
	st_text_append_printable(printable, text);
	return g_string_free(printable, FALSE);
}

static const char *skip_range(const char *text, char first, char last)
{
	while (*text >= first && *text <= last)
		text++;
	return text;
}

/* Where the command at `text` ends, by the grammar of ECMA-48; `text` if no whole one is there. */
static const char *skip_terminal_command(const char *text)
{
	/* Linux's console and screen end each colour with "shift in". */
	if (*text == '\x0e' || *text == '\x0f')
		return text + 1;
	if (*text != '\x1b' || !text[1])
		return text;

	/* A title or a link's address is a string, which BEL or ESC \ ends. */
	if (strchr("]PX^_", text[1])) {
		const char *end = text + 2 + strcspn(text + 2, "\a\x1b");
		if (*end == '\a')
			return end + 1;
		return g_str_has_prefix(end, "\x1b\\") ? end + 2 : text;
	}
	const char *last = text[1] == '[' ? skip_range(text + 2, '0', '?') : text + 1;
	last = skip_range(last, ' ', '/');
	return *last >= '0' && *last <= '~' ? last + 1 : text;
}

char *st_text_strip_terminal_commands(char *text)
{
	char *to = text + strcspn(text, ST_TERMINAL_COMMAND_STARTS);
	for (const char *from = to; *from;) {
		const char *after = skip_terminal_command(from);
		if (after == from)
			*to++ = *from++;
		else
			from = after;
	}
	*to = '\0';
	return text;
}

void st_text_append_json(GString *out, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	g_string_append_c(out, '"');
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);
		bool ends_script =
			(c == '<' && (at[1] == '/' || at[1] == '!')) || g_str_has_prefix(at, "]]>");
		if (c == '"' || c == '\\')
			g_string_append_c(g_string_append_c(out, '\\'), (char)c);
		else if (is_hidden(c) || ends_script)
			g_string_append_printf(out, "\\u%04x", c);
		else if (c < 0x80)
			g_string_append_c(out, (char)c);
		else
			g_string_append_unichar(out, c);
	}
	g_string_append_c(out, '"');
}

char *st_text_hex(const void *bytes, size_t size)
{
	GString *hex = g_string_sized_new(2 * size);
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(hex, FALSE);
}

bool st_text_matches(const char *const *globs, const char *text)
{
	/* GLib's matcher aborts on what is no UTF-8. */
	g_autofree char *mended =
		!*globs || g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
	for (; *globs; globs++)
		if (g_str_equal(*globs, "*") ||
		    g_pattern_match_simple(*globs, mended ? mended : text))
			return true;
	return false;
}

bool st_text_matches_path(const char *const *globs, const char *path)
{
	return st_text_matches(globs, path) || st_text_matches(globs, st_text_basename(path));
}

const char *st_text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

static bool skip_digits(const char **text)
{
	size_t count = strspn(*text, "0123456789");
	*text += count;
	return count > 0;
}

bool st_text_is_number(const char *text, bool real)
{
	text += *text == '-';
	if ((text[0] == '0' && g_ascii_isdigit(text[1])) || !skip_digits(&text))
		return false;
	if (real && *text == '.') {
		text++;
		if (!skip_digits(&text))
			return false;
	}
	if (real && (*text == 'e' || *text == 'E')) {
		text += text[1] == '+' || text[1] == '-' ? 2 : 1;
		if (!skip_digits(&text))
			return false;
	}
	return !*text;
}

const char *st_text_parse_decimal(const char *text, int64_t unit_ns, int64_t *value_ns)
{
	if (!g_ascii_isdigit(*text))
		return NULL;

	int64_t value = 0;
	for (; g_ascii_isdigit(*text); text++)
		if (__builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, *text - '0', &value))
			return NULL;
	if (__builtin_mul_overflow(value, unit_ns, &value))
		return NULL;

	if (*text == '.')
		for (text++; g_ascii_isdigit(*text); text++) {
			unit_ns /= 10;
			if (__builtin_add_overflow(value, (*text - '0') * unit_ns, &value))
				return NULL;
		}
	*value_ns = value;
	return text;
}

bool st_text_parse_duration(const char *text, int64_t *duration_ns)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {{"ns", 1},		{"us", 1000},	      {"µs", 1000},	   {"ms", 1000000},
		     {"s", 1000000000}, {"min", 60000000000}, {"h", 3600000000000}};

	const char *number_end = text + strspn(text, "0123456789.");
	const char *unit = number_end + strspn(number_end, " ");
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_str_equal(unit, units[i].name))
			return st_text_parse_decimal(text, units[i].ns, duration_ns) == number_end;
	return false;
}

#define TENS(p) p "0 " p "1 " p "2 " p "3 " p "4 " p "5 " p "6 " p "7 " p "8 " p "9 "
#define HUNDREDS(p) \
	TENS(p "0") \
	TENS(p "1") \
	TENS(p "2") \
	TENS(p "3") TENS(p "4") TENS(p "5") TENS(p "6") TENS(p "7") TENS(p "8") TENS(p "9")
const char st_triples[] = HUNDREDS("0") HUNDREDS("1") HUNDREDS("2") HUNDREDS("3") HUNDREDS("4")
	HUNDREDS("5") HUNDREDS("6") HUNDREDS("7") HUNDREDS("8") HUNDREDS("9") "  ";

char *st_put_from_1000(char *at, uint64_t value)
{
	if (value < 1000000)
		return st_put_triple(st_put_u64(at, value / 1000), value % 1000);
	at = st_put_u64(at, value / 1000000);
	return st_put_triple(st_put_triple(at, value % 1000000 / 1000), value % 1000);
}

char *st_put_i64(char *at, int64_t value)
{
	if (value < 0)
		*at++ = '-';
	return st_put_u64(at, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

char *st_put_fixed(char *at, int64_t value, unsigned decimals)
{
	if (value < 0)
		*at++ = '-';
	uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
	g_assert(decimals == 3 || decimals == 6 || decimals == 9);
	/* Each division is by a constant, which the compiler turns into a multiplication. */
	uint64_t whole = size / 1000;
	if (decimals >= 6)
		whole /= 1000;
	if (decimals == 9)
		whole /= 1000;
	at = st_put_u64(at, whole);
	*at++ = '.';
	if (decimals == 9)
		at = st_put_triple(at, size / 1000000 % 1000);
	if (decimals >= 6)
		at = st_put_triple(at, size / 1000 % 1000);
	return st_put_triple(at, size % 1000);
}

char *st_put_duration(char *at, int64_t duration_ns)
{
	uint64_t thousandths = MAX(duration_ns, 0);
	const char *unit = " us";
	if (thousandths >= 1000000000) {
		thousandths /= 1000000;
		unit = "  s";
	} else if (thousandths >= 1000000) {
		thousandths /= 1000;
		unit = " ms";
	}
	ST_PUT_LITERAL(at, "  ");
	at = st_put_u64(at + (thousandths < 100000) + (thousandths < 10000), thousandths / 1000);
	*at++ = '.';
	return st_put_bytes(st_put_triple(at, thousandths % 1000), unit, 3);
}
