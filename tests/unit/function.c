#include "symbols/function.h"

#include "symbols/name.h"

static bool matches(const char *name, const char *glob)
{
	g_autofree char *brief = st_name_shorten(name, "");
	return st_function_matches(&(StFunction){.name = name, .short_name = brief ? brief : name},
				   (const char *[]){glob, NULL});
}

static void test_cxx_names_match_in_short(void)
{
	static const char *const pairs[][2] = {
		{"ns::f(int) const", "ns::f"},
		{"int ns::add<int>(int, int)", "ns::add"},
		{"int ns::add<int>(int, int)", "ns::add<int>"},
		{"int ns::add<int>(int, int)", "ns::add<int>(int, int)"},
		{"int ns::add<int>(int, int)", "int ns::add<int>"},
		{"std::pair<int, long> const& std::min<a, b<c> >(x)", "std::min"},
		{"decltype (f(0)) std::call<int>(int)", "std::*"},
		{"void (anonymous namespace)::g<int>(int)", "(anonymous namespace)::g"},
		{"bool ns::operator< <int>(int, int)", "ns::operator<"},
		{"ns::V::operator<(int)", "ns::V::operator<"},
		{"ns::V<int>::operator>(int)", "ns::V<int>::operator>"},
		{"operator new(unsigned long)", "operator new"},
		{"void f<int>(int)::{lambda()#1}::operator()() const", "f<int>*"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		if (!matches(pairs[i][0], pairs[i][1]))
			g_test_fail_printf("%s does not match %s", pairs[i][0], pairs[i][1]);
}

static void test_other_parts_of_a_name_do_not_match(void)
{
	g_assert_false(matches("operator new(unsigned long)", "new"));
	g_assert_false(matches("ns::V::operator<(int)", "ns::V::operator"));
	g_assert_false(matches("ns::V<int>::get()", "ns::V"));
	g_assert_false(matches("f(std::vector<int> const&)", "std::*"));
	g_assert_false(matches("main.(*T).run", "run"));
}

static void test_only_parameters_are_cut(void)
{
	g_assert_cmpuint(st_function_bare_length("f(int (*)(int)) const"), ==, 1);
	g_assert_cmpuint(st_function_bare_length("f()::x"), ==, 6);
	g_assert_cmpuint(st_function_bare_length("plain"), ==, 5);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/function/short-names", test_cxx_names_match_in_short);
	g_test_add_func("/function/other-parts", test_other_parts_of_a_name_do_not_match);
	g_test_add_func("/function/bare", test_only_parameters_are_cut);
	return g_test_run();
}
