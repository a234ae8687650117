/* Number formatting, durations and escaping. */
#include <inttypes.h>

#include "base/text.h"

static void test_numbers_are_printed_as_printf_does(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	for (int i = 0; i < 20000; i++) {
		uint64_t value =
			((uint64_t)g_rand_int(dice) << 32 | g_rand_int(dice)) >> (1 + i % 63);
		char ours[4 * ST_PUT_MAX_BYTES];
		char *at = ST_PUT_LITERAL(st_put_u64(ours, 2 * value), " ");
		at = ST_PUT_LITERAL(st_put_fixed(at, (int64_t)value, 3), " ");
		*st_put_fixed(at, (int64_t)value, 9) = '\0';
		g_autofree char *expected = g_strdup_printf(
			"%" PRIu64 " %" PRIu64 ".%03" PRIu64 " %" PRIu64 ".%09" PRIu64, 2 * value,
			value / 1000, value % 1000, value / 1000000000, value % 1000000000);
		g_assert_cmpstr(ours, ==, expected);
	}
}

static void test_durations_fill_ten_columns(void)
{
	static const struct {
		int64_t ns;
		const char *text;
	} cases[] = {{0, "  0.000 us"},
		     {999999, "999.999 us"},
		     {1000000, "  1.000 ms"},
		     {12345678, " 12.345 ms"},
		     {61000000000, " 61.000  s"}};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		char text[ST_PUT_MAX_BYTES];
		*st_put_duration(text, cases[i].ns) = '\0';
		g_assert_cmpstr(text, ==, cases[i].text);
	}
}

static void test_durations_parse_exactly_and_need_a_unit(void)
{
	int64_t ns = 0;
	g_assert_true(st_text_parse_duration("1.000000001s", &ns) && ns == 1000000001);
	g_assert_true(st_text_parse_duration("50 us", &ns) && ns == 50000);
	g_assert_true(st_text_parse_duration("1.5min", &ns) && ns == 90000000000);
	static const char *const wrong[] = {"50", "us", "-1s", "1.2.3s", "99999999999h", "1 week"};
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		g_assert_false(st_text_parse_duration(wrong[i], &ns));
}

static void test_hostile_text_is_escaped(void)
{
	static const char text[] = "\"\\\n\033\xff</a>\xc2\x9b";
	g_autoptr(GString) out = g_string_new(NULL);
	st_text_append_printable(out, text);
	g_assert_cmpstr(out->str, ==, "\"\\\\n\\x1b\xef\xbf\xbd</a>\\u009b");
	st_text_append_json(g_string_truncate(out, 0), text);
	g_assert_cmpstr(out->str, ==, "\"\\\"\\\\\\u000a\\u001b\xef\xbf\xbd\\u003c/a>\\u009b\"");
}

static void test_terminal_commands_are_stripped(void)
{
	static const char *const cases[][2] = {
		{"\x1b[1;31ma\x1b(B\x1b[m", "a"},
		{"\x1b[38:2::255:0:0ma\x1b[4:3m\x1b[0m\x0f", "a"},
		{"\x1b]8;;https://host/\x1b\\link\x1b]8;;\x1b\\", "link"},
		{"\x1b]0;title\a\x1b=\x1b[2 q\x1b[?25lz", "z"},
		{"cut \x1b[31", "cut \x1b[31"},
		{"cut \x1b]8;;http", "cut \x1b]8;;http"},
		{"\x1bé\x1b", "\x1bé\x1b"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *text = g_strdup(cases[i][0]);
		g_assert_cmpstr(st_text_strip_terminal_commands(text), ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/text/numbers", test_numbers_are_printed_as_printf_does);
	g_test_add_func("/text/duration-columns", test_durations_fill_ten_columns);
	g_test_add_func("/text/duration-parsing", test_durations_parse_exactly_and_need_a_unit);
	g_test_add_func("/text/escaping", test_hostile_text_is_escaped);
	g_test_add_func("/text/terminal-commands", test_terminal_commands_are_stripped);
	return g_test_run();
}
