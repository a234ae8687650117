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
		{"void (*ns::pick<int>(int))(char)", "ns::pick"},
		{"void (*ns::pick<int>(int))(char)", "ns::pick<int>"},
		{"std::vector<int, std::allocator<int> >::size() const", "std::vector::size"},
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

static void assert_short(const char *name, const char *expected)
{
	g_autofree char *found = st_name_shorten(name, "");
	g_assert_cmpstr(found ? found : name, ==, expected);
}

static void test_symbols_and_their_text_give_one_short_name(void)
{
	static const char *const pairs[][2] = {
		{"_ZNSt6vectorIiSaIiEE9push_backEOi@plt", "std::vector::push_back@plt"},
		{"_ZNSsC1Ev", "std::basic_string::basic_string"},
		{"_ZN1AIiED2Ev", "A::~A"},
		{"_ZN2ns12_GLOBAL__N_11fB5cxx11Ev", "ns::f"},
		{"_Z1fi.isra.0", "f"},
		{"_Z4pickIiEPFvcET_", "pick"},
		{"_Z3rowIiERA3_iT_", "row"},
		{"_Z1fILi2EENSt9enable_ifIXltT_Li3EEvE4typeEv", "f"},
		{"_ZZ4mainENKUliE0_clEi", "main::{lambda#2}"},
		{"_ZZ4mainENK3$_0clEi", "main::{lambda#1}"},
		{"_ZZ1fIiEvT_ENKUlS0_E_clIcEEDaS0_", "f::{lambda#1}"},
		{"_ZNK1AclEv", "A::operator()"},
		{"_ZNK1AIiEptEv", "A::operator->"},
		{"_ZltIiEb1AIT_ES2_", "operator<"},
		{"_ZlsIiEb1AIT_ES2_", "operator<<"},
		{"_ZN1AcmEi", "A::operator,"},
		{"_Znam", "operator new[]"},
		{"_ZN3geoli3_kgEe", "geo::operator\"\" _kg"},
		{"_ZNK1AcvPKcEv", "A::operator char const*"},
		{"_ZNK1AcvSt6vectorIiSaIiEEEv", "A::operator std::vector"},
		{"_ZNK1AcvPFviEEv", "A::operator void (*)(int)"},
		{"_ZThn8_N1AIiE1fEv", "non-virtual thunk to A::f"},
		{"_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE",
		 "core::ptr::drop_in_place"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		g_autofree char *full = st_name_demangle(pairs[i][0]);
		g_autofree char *found = st_name_shorten(full, pairs[i][0]);
		g_assert_cmpstr(found, ==, pairs[i][1]);
		assert_short(full, pairs[i][1]);
	}
}

static void test_other_demanglers_are_understood(void)
{
	static const char *const pairs[][2] = {
		{"std::map<int, long>::find", "std::map::find"},
		{"main::'lambda0'(int)::operator()(int) const", "main::{lambda#2}"},
		{"bool operator<<int>(A<int>, A<int>)", "operator<"},
		{"std::rt::lang_start::{{closure}}::h0123456789abcdef",
		 "std::rt::lang_start::{closure}"},
		{"<alloc::vec::Vec<u8>>::push", "alloc::vec::Vec::push"},
		{"core[1f2e]::mem::swap::<fn() -> u8>", "core::mem::swap"},
		{"<&T as core::fmt::Debug>::fmt", "<&T as Debug>::fmt"},
		{"core::num::<impl core::ops::Add<u8> for u32>::add",
		 "core::num::<impl Add for u32>::add"},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		assert_short(pairs[i][0], pairs[i][1]);
}

static void test_names_of_other_languages_stay(void)
{
	static const char *const names[] = {
		"f.part.0",	   "main.(*T).run",	 "main.Map[go.shape.int]",
		"<module>",	   "f.<locals>.g",	 "Foo.<init>",
		"-[Foo bar:]",	   "run (app.py:12)",	 "[unknown]",
		"JS:*fib /a.js:1", "app (deleted)+0x10", "syscall:read",
		"std::vector<in",  "Ljava/util/X;::f",	 "sort[int]",
	};
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		assert_short(names[i], names[i]);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/function/short-names", test_cxx_names_match_in_short);
	g_test_add_func("/function/other-parts", test_other_parts_of_a_name_do_not_match);
	g_test_add_func("/function/bare", test_only_parameters_are_cut);
	g_test_add_func("/function/symbols", test_symbols_and_their_text_give_one_short_name);
	g_test_add_func("/function/other-demanglers", test_other_demanglers_are_understood);
	g_test_add_func("/function/other-languages", test_names_of_other_languages_stay);
	return g_test_run();
}
