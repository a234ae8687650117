/* Seeded property tests: a known call tree is damaged, and the engine must not lie about it. */
#include "convert/pipeline.h"
#include "write/store/cursor.h"

enum { SEEDS = 300, THREADS = 3, FUNCTIONS = 12, RECORDS = 600, MAX_DEPTH = 9 };

typedef struct {
	bool drops_ranges, cuts_ends, skips_exits;
	bool recurses, has_frame_addresses;
	bool hides_gaps; /* Then only balance and order can be asked. */
	bool selects;
} Damage;

typedef struct {
	StRecordKind kind;
	int thread, function, depth;
	int64_t end_ns; /* Of an entry. */
	bool is_skipped;
} Truth;

/* Record i happens at time (i + 1) * STEP_NS. */
#define STEP_NS 100

typedef struct {
	StConsumer consumer;
	const Damage *damage;
	const GArray *truth;
	GArray *open[THREADS];
	int64_t last_ns[THREADS];
	StStore *store;
	unsigned seen, calls;
} Judge;

static GArray *grow_tree(GRand *dice, const Damage *damage)
{
	GArray *truth = g_array_new(FALSE, FALSE, sizeof(Truth));
	size_t open[THREADS][MAX_DEPTH];
	int depth[THREADS] = {0}, skipping[THREADS] = {0};
	for (int total = 0; truth->len < RECORDS || total;) {
		int thread = g_rand_int_range(dice, 0, THREADS);
		int *level = &depth[thread];
		bool enters = truth->len < RECORDS && !skipping[thread] && *level < MAX_DEPTH &&
			      (!*level || g_rand_boolean(dice));
		if (enters) {
			/* Without recursion, each depth has functions of its own. */
			int function = g_rand_int_range(dice, 0, FUNCTIONS) +
				       (damage->recurses ? 0 : *level * FUNCTIONS);
			open[thread][*level] = truth->len;
			g_array_append_vals(
				truth, &(Truth){ST_RECORD_ENTRY, thread, function, (*level)++}, 1);
			total++;
		} else if (*level) {
			if (damage->skips_exits && !skipping[thread] &&
			    !g_rand_int_range(dice, 0, 6))
				skipping[thread] = g_rand_int_range(dice, 0, *level);
			Truth *entry = &g_array_index(truth, Truth, open[thread][--*level]);
			entry->end_ns = (truth->len + 1) * STEP_NS;
			Truth leave = {ST_RECORD_EXIT, thread, entry->function,
				       *level,	       0,      skipping[thread] > 0};
			skipping[thread] -= skipping[thread] > 0;
			g_array_append_val(truth, leave);
			total--;
		}
	}
	return truth;
}

static void check_truth(Judge *judge, const StEvent *leave)
{
	judge->calls++;
	if (judge->damage->hides_gaps || leave->begin != ST_SEEN)
		return;
	const Truth *entry = &g_array_index(judge->truth, Truth, leave->start_ns / STEP_NS - 1);
	g_autofree char *name = g_strdup_printf("0x%x", 0x1000 + entry->function);
	g_assert_cmpstr(leave->function->name, ==, name);
	if (leave->end == ST_SEEN) {
		g_assert_cmpint(leave->time_ns, ==, entry->end_ns);
		judge->seen++;
	}
}

static void judge_event(StConsumer *consumer, const StEvent *event)
{
	Judge *judge = (Judge *)consumer;
	int thread = (int)event->track->tid - 1;
	GArray *open = judge->open[thread];
	g_assert_cmpint(event->time_ns, >=, judge->last_ns[thread]);
	if (judge->store)
		g_assert_true(st_store_put(judge->store, event, NULL));
	else
		g_assert_cmpint(event->kind, !=, ST_EVENT_ENCLOSE);
	/* Replayed callers begin inside the gap before them. */
	judge->last_ns[thread] =
		event->kind == ST_EVENT_GAP && !judge->store ? event->start_ns : event->time_ns;

	if (event->kind == ST_EVENT_LEAVE) {
		g_assert_cmpuint(open->len, >, 0);
		const StEvent *entry = &g_array_index(open, StEvent, open->len - 1);
		g_assert_true(entry->function == event->function && entry->begin == event->begin);
		g_assert_cmpint(entry->start_ns, ==, event->start_ns);
		g_assert_cmpint(event->self_ns, >=, 0);
		g_assert_cmpint(event->self_ns, <=, event->time_ns - event->start_ns);
		g_array_set_size(open, open->len - 1);
		check_truth(judge, event);
	}
	g_assert_cmpuint(event->depth, ==, open->len);
	if (event->kind == ST_EVENT_GAP || event->kind == ST_EVENT_ENCLOSE)
		g_assert_cmpuint(open->len, ==, 0);
	if (event->kind == ST_EVENT_ENTER || event->kind == ST_EVENT_ENCLOSE)
		g_array_append_val(open, *event);
}

static StParams *choose_params(GRand *dice, const Damage *damage)
{
	static const char *const choices[][2] = {
		{"functions", "*3"}, {"exclude", "*5"},		{"hide", "*1?"}, {"max-depth", "3"},
		{"begin", "15us"},   {"min-duration", "900ns"}, {"end", "40us"}, {"cpus", "1"},
	};
	GVariantDict given;
	g_variant_dict_init(&given, NULL);
	for (size_t i = 0; damage->selects && i < G_N_ELEMENTS(choices); i++)
		if (!g_rand_int_range(dice, 0, 3))
			g_variant_dict_insert(&given, choices[i][0], "s", choices[i][1]);
	return st_params_new((const StParamSpec *[]){ST_PIPELINE_PARAMS, NULL},
			     g_variant_dict_end(&given), NULL);
}

static void feed_damaged(StFeed *feed, const GArray *truth, GRand *dice, const Damage *damage)
{
	size_t first = damage->cuts_ends ? g_rand_int_range(dice, 0, RECORDS / 3) : 0;
	size_t end = truth->len - (damage->cuts_ends ? g_rand_int_range(dice, 0, RECORDS / 3) : 0);
	for (size_t i = first; i < end; i++) {
		int64_t time_ns = (int64_t)(i + 1) * STEP_NS;
		if (damage->drops_ranges && !g_rand_int_range(dice, 0, 60)) {
			size_t count = g_rand_int_range(dice, 1, 30);
			if (!damage->hides_gaps)
				st_engine_put(feed,
					      &(StRecord){ST_RECORD_BUFFER, time_ns,
							  .news = ST_BUFFER_LOST_EVENTS,
							  .until_ns = time_ns +
								      (int64_t)count * STEP_NS});
			i += count - 1;
			continue;
		}
		const Truth *record = &g_array_index(truth, Truth, i);
		uint64_t frame = damage->has_frame_addresses ? 0x100000 - 64 * record->depth : 0;
		if (!record->is_skipped)
			st_engine_put(
				feed,
				&(StRecord){ST_RECORD(record->kind, time_ns, 1, record->thread + 1,
						      i / 7 % 2),
					    .location.address = 0x1000 + record->function,
					    .frame_address = frame, .call_site = frame,
					    .hook_site = frame ? 0x5000 + record->function : 0});
	}
}

static void check_balanced(Judge *judge)
{
	for (int i = 0; i < THREADS; i++) {
		g_assert_cmpuint(judge->open[i]->len, ==, 0);
		judge->last_ns[i] = INT64_MIN;
	}
}

static void run_seed(Judge *judge, unsigned seed)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
	g_autoptr(GArray) truth = grow_tree(dice, judge->damage);
	g_autoptr(StParams) params = choose_params(dice, judge->damage);
	g_auto(StRun) run = {0};
	g_autoptr(StPipeline) pipeline =
		st_pipeline_new(params, (StPipelineNeeds){.merged_samples = true}, NULL, &run,
				&judge->consumer, NULL);
	judge->truth = truth;
	judge->store = st_store_new(g_get_tmp_dir(), (StStoreUses){0});
	check_balanced(judge);
	feed_damaged(
		st_engine_add_feed(st_pipeline_borrow_engine(pipeline), &(StFeedInfo){""}, NULL),
		truth, dice, judge->damage);
	st_pipeline_finish(pipeline);
	check_balanced(judge);

	StStore *store = g_steal_pointer(&judge->store);
	const GPtrArray *tracks = st_store_borrow_tracks(store);
	for (size_t i = 0; i < tracks->len; i++)
		g_assert_true(st_store_replay(store, tracks->pdata[i], &judge->consumer, NULL));
	check_balanced(judge);
	st_store_free(store);
}

static void test_damage(const void *data)
{
	Judge judge = {{judge_event}, data};
	for (int i = 0; i < THREADS; i++)
		judge.open[i] = g_array_new(FALSE, FALSE, sizeof(StEvent));
	for (unsigned seed = 0; seed < SEEDS; seed++)
		run_seed(&judge, seed);
	/* Calling everything a guess would pass too. */
	g_assert_cmpuint(judge.calls, >, SEEDS);
	if (!judge.damage->hides_gaps)
		g_assert_cmpuint(judge.seen, >, judge.calls / 3);
	for (int i = 0; i < THREADS; i++)
		g_array_unref(judge.open[i]);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		Damage damage;
	} cases[] = {
		{"/damage/none", {.recurses = true}},
		{"/damage/dropped-ranges", {.drops_ranges = true, .recurses = true}},
		{"/damage/cut-ends", {.cuts_ends = true, .recurses = true}},
		{"/damage/skipped-exits", {.skips_exits = true}},
		{"/damage/all-with-frame-addresses", {true, true, true, true, true}},
		{"/damage/all-unreported", {true, true, true, true, .hides_gaps = true}},
		{"/damage/then-selected", {true, true, .recurses = true, .selects = true}},
	};
	g_test_init(&argc, &argv, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		g_test_add_data_func(cases[i].name, &cases[i].damage, test_damage);
	return g_test_run();
}
