/* Scripted branch traces. A place is "function+offset", or a bare address with no symbol. */
#include <string.h>

#include "engine/engine.h"

#define FUNCTION_BYTES 0x1000

typedef struct {
	StConsumer consumer;
	GString *tree;
	size_t since_gap;
	int64_t last_ns;
	uint32_t depth;
	bool has_empty_call;
	StFeed *feed;
	GPtrArray *names;
} Script;

static void put_event(StConsumer *consumer, const StEvent *event)
{
	Script *script = (Script *)consumer;
	GString *tree = script->tree;
	g_assert_cmpint(event->time_ns, >=, script->last_ns);
	script->last_ns = event->time_ns;
	script->depth += event->kind == ST_EVENT_ENTER || event->kind == ST_EVENT_ENCLOSE;
	script->depth -= event->kind == ST_EVENT_LEAVE;

	static const char *const signs[ST_HOWS] = {"", "?", "!", ">", "/", ""};
	if (event->kind == ST_EVENT_GAP) {
		g_string_append(tree, " | ");
		script->since_gap = tree->len;
	} else if (event->kind == ST_EVENT_LEAVE) {
		g_string_append_printf(tree, ")%s", signs[event->end]);
		script->has_empty_call |= event->time_ns == event->start_ns && event->end != ST_CUT;
	} else {
		bool encloses = event->kind == ST_EVENT_ENCLOSE;
		bool is_first = encloses || !tree->len || strchr("( ", tree->str[tree->len - 1]);
		g_autofree char *text = g_strconcat(is_first ? "" : " ", signs[event->begin],
						    event->function->name, "(", NULL);
		g_string_insert(tree, encloses ? (gssize)script->since_gap : -1, text);
	}
}

static uint64_t address_of(Script *script, const char *place)
{
	if (g_ascii_isdigit(*place))
		return g_ascii_strtoull(place, NULL, 16);
	size_t length = strcspn(place, "+");
	g_autofree char *name = g_strndup(place, length);
	guint index = script->names->len;
	bool is_known = g_ptr_array_find_with_equal_func(script->names, name, g_str_equal, &index);
	uint64_t start = (0x100 + index) * (uint64_t)FUNCTION_BYTES;
	if (!is_known) {
		st_engine_put(script->feed,
			      &(StRecord){ST_RECORD(ST_RECORD_SYMBOL, 0, 1, 1, 0),
					  .location = {start, name}, .map.size = FUNCTION_BYTES});
		g_ptr_array_add(script->names, g_steal_pointer(&name));
	}
	return start + g_ascii_strtoull(place + length, NULL, 16);
}

/* "KIND FROM TO" or "gap". Every instruction has four bytes, and every branch the same time. */
static void put_step(Script *script, const char *step, bool has_return_address)
{
	StRecord record = {ST_RECORD(ST_RECORD_GAP, 100, 1, 1, 0)};
	g_auto(GStrv) words = g_strsplit(step, " ", 3);
	for (StBranchKind kind = 0; kind < ST_BRANCH_KINDS; kind++) {
		if (!g_str_equal(words[0], st_branch_names[kind]))
			continue;
		record.kind = ST_RECORD_BRANCH;
		record.branch = kind;
		record.location.address = address_of(script, words[1]);
		record.target.address = address_of(script, words[2]);
		record.return_address = has_return_address ? record.location.address + 4 : 0;
	}
	st_engine_put(script->feed, &record);
}

/* Before a name: ? inferred, > tail call. After a call: also ! unwound, / cut. | is a gap. */
static char *tree_of(const char *steps, bool has_return_address, bool *has_empty_call)
{
	g_autoptr(StParams) params = st_params_new(
		(const StParamSpec *[]){st_search_params, st_naming_params, NULL}, NULL, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_auto(StRun) run = {0};
	Script script = {{put_event}, g_string_new(NULL), .names = names};
	g_autoptr(StEngine) engine = st_engine_new(params, NULL, &run, &script.consumer, NULL);
	script.feed = st_engine_add_feed(engine, &(StFeedInfo){.recording = ""}, NULL);
	g_auto(GStrv) list = g_strsplit(steps, ", ", -1);
	for (char **step = list; *step; step++)
		put_step(&script, *step, has_return_address);
	st_engine_finish(engine, false);
	g_assert_cmpuint(script.depth, ==, 0);
	*has_empty_call = script.has_empty_call;
	return g_string_free(script.tree, FALSE);
}

static const struct Case {
	const char *name, *steps, *tree;
} cases[] = {
	{"recursion", "call main+8 f, call f+8 f, return f+20 f+c, return f+20 main+c",
	 "?main(f(f()))/"},
	{"returns-with-no-call-reveal-callers", "return g+8 f+10, return f+20 main+10",
	 "?main(?f(?g()))/"},
	{"tail-call-keeps-the-return-address", "call main+8 f, jump f+8 g, return g+8 main+c",
	 "?main(f()> >g())/"},
	{"loop-is-no-call", "call main+8 f, jump f+8 f, jump f+8 f+20, return f+30 main+c",
	 "?main(f())/"},
	{"tail-call-to-an-open-function-is-no-longjmp",
	 "call main+8 a, call a+8 b, jump b+8 a, return a+20 a+c, return a+20 main+c",
	 "?main(a(b()> >a()))/"},
	{"plt-stub-is-not-a-call", "call main+8 f@plt, jump f@plt f, return f+8 main+c",
	 "?main(f())/"},
	{"fault-in-a-plt-stub",
	 "call main+8 f@plt, pause f@plt 0, resume 0 f@plt, jump f@plt f, return f+8 main+c",
	 "?main(f())/"},
	{"lazy-binding",
	 "call main+8 f@plt, jump f@plt f@plt+6, jump f@plt+b lazy@plt, jump lazy@plt+6 bind, "
	 "jump bind+40 f, return f+8 main+c",
	 "?main(bind()> >f())/"},
	{"untraced-library", "call main+8 f@plt, pause f@plt 0, resume 0 main+c",
	 "?main(f@plt())/"},
	{"trace-ends-in-a-stub", "call main+8 f@plt", "?main(f@plt()/)/"},
	{"retpoline",
	 "call main+8 __x86_indirect_thunk_rax, "
	 "call __x86_indirect_thunk_rax __x86_indirect_thunk_rax+c, "
	 "return __x86_indirect_thunk_rax+10 f, return f+8 main+c",
	 "?main(f())/"},
	{"return-thunk",
	 "call main+8 f, jump f+8 __x86_return_thunk, call __x86_return_thunk "
	 "__x86_return_thunk+c, "
	 "return __x86_return_thunk+10 main+c",
	 "?main(f())/"},
	{"inlined-retpoline",
	 "call main+40 main+10, call main+10 main+20, return main+24 f, return f+8 main+44",
	 "?main(f())/"},
	{"system-call",
	 "syscall main+8 entry, call entry+8 read, return read+8 entry+c, sysret entry+20 main+c",
	 "?main(entry(read()))/"},
	{"untraced-system-call", "syscall main+8 0, pause main+8 0, resume 0 main+c",
	 "?main([syscall]())/"},
	{"glimpse-of-the-kernel", "syscall main+8 entry, resume 0 read+20, resume 0 main+c",
	 "?main(entry(?read()?))/"},
	{"nested-interrupts",
	 "interrupt main+8 fault, interrupt fault+20 irq, iret irq+20 fault+20, iret fault+40 "
	 "main+8",
	 "?main(fault(irq()))/"},
	{"trace-begins-in-the-kernel", "return g+8 entry+10, sysret entry+20 main+10",
	 "?main(?entry(?g()))/"},
	{"signal",
	 "call main+8 f, pause f+20 0, resume 0 handler, return handler+8 restore, "
	 "pause restore+8 0, resume 0 f+20, return f+30 main+c",
	 "?main(f(handler()))/"},
	{"signal-at-a-first-instruction",
	 "call main+8 f, pause f 0, resume 0 handler, return handler+8 restore, "
	 "pause restore+8 0, resume 0 f, return f+30 main+c",
	 "?main(f(handler()))/"},
	{"signal-through-a-traced-kernel",
	 "interrupt main+8 irq, iret irq+20 handler, return handler+8 restore, "
	 "syscall restore+8 entry, iret entry+20 main+8, call main+10 f",
	 "?main(irq() handler() entry() f()/)/"},
	{"longjmp", "call main+8 f, call f+8 longjmp, jump longjmp+8 main+40",
	 "?main(f(longjmp()!)!)/"},
	{"longjmp-lands-in-the-call-that-set-it",
	 "call main+8 f, call f+8 setjmp, return setjmp+8 f+c, call f+20 f, call f+30 longjmp, "
	 "jump longjmp+8 f+c, return f+40 main+c",
	 "?main(f(setjmp() f(longjmp()!)!))/"},
	{"exception-in-recursion-is-doubtful",
	 "call main+8 f, call f+8 f, call f+20 throw, jump throw+8 f+40, return f+50 main+c",
	 "?main(f(f(throw()!)!)?)/"},
	{"longjmp-to-a-caller-from-before-the-trace", "call f+8 longjmp, jump longjmp+8 main+40",
	 "?main(?f(longjmp()!)!)/"},
	{"another-stack-is-a-gap", "call a+8 swap, return swap+8 b+40", "?a(swap()/)/ | ?b()/"},
	{"return-whose-call-is-missing-keeps-the-stack",
	 "call main+8 f, return g+8 f+20, return f+30 main+c", "?main(f(?g()))/"},
	{"pause-keeps-the-stack", "call main+8 f, pause f+8 0, resume 0 f+8, return f+10 main+c",
	 "?main(f())/"},
	{"gap-cuts-the-stack", "call main+8 f, gap, resume 0 g+8, return g+10 h+10",
	 "?main(f()/)/ | ?h(?g())/"},
	{"the-tracer-says-which-calls-were-left",
	 "call main+8 f, call f+8 f, call f+20 throw, unwind 0 f+24, unwind 0 0, return 0 main+c",
	 "?main(f(f(throw()!)!))/"},
	{"open-calls-count-only-before-other-branches",
	 "open 0 main, open main+8 f, call f+8 g, open 0 main, return 0 f+c, return 0 main+c",
	 "?main(?f(g()))/"},
	{"open-calls-count-again-after-a-gap", "call main+8 f, gap, open 0 main, call main+8 g",
	 "?main(f()/)/ | ?main(g()/)/"},
	{"no-symbols-return-to-elsewhere-is-marked", "call 10 100, return 108 500",
	 "?0x10(0x100()?)/"},
	{"no-symbols",
	 "call 10 100, jump 108 200, call 208 300, return 308 20c, return 210 14, return 20 50",
	 "?0x50(?0x10(0x100(0x300())))/"},
	{"no-symbols-longjmp-is-mended-by-the-next-return",
	 "call 10 100, call 108 200, jump 208 140, return 150 14", "?0x10(0x100(0x200()!))/"},
};

static void test_case(const void *data)
{
	const struct Case *expected = data;
	for (int has_return_address = 0; has_return_address < 2; has_return_address++) {
		bool has_empty_call;
		g_autofree char *tree =
			tree_of(expected->steps, has_return_address, &has_empty_call);
		g_assert_cmpstr(tree, ==, expected->tree);
		g_assert_false(has_empty_call);
	}
}

/* put_event() checks the order, and tree_of() the balance. */
static void test_any_branches_without_symbols_give_one_seen_entry_for_each_call(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GString) steps = g_string_new("gap");
	int calls = 0;
	for (int i = 0; i < 5000; i++) {
		StBranchKind kind = g_rand_int_range(random, 0, ST_BRANCH_KINDS);
		int from = 4 * g_rand_int_range(random, 0, 16);
		/* Only calls go to 0x9000. */
		int to = kind == ST_BRANCH_CALL ? 0x9000 : 4 * g_rand_int_range(random, 0, 16);
		g_string_append_printf(steps, ", %s 0%x 0%x", st_branch_names[kind], from, to);
		calls += kind == ST_BRANCH_CALL;
	}
	bool has_empty_call;
	g_autofree char *tree = tree_of(steps->str, true, &has_empty_call);
	g_auto(GStrv) parts = g_strsplit(tree, "0x9000(", -1);
	g_assert_cmpint(g_strv_length(parts), ==, calls + 1);
	g_assert_null(strstr(tree, "?0x9000"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_set_nonfatal_assertions();
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *path = g_strconcat("/branch/", cases[i].name, NULL);
		g_test_add_data_func(path, &cases[i], test_case);
	}
	g_test_add_func("/branch/random",
			test_any_branches_without_symbols_give_one_seen_entry_for_each_call);
	return g_test_run();
}
