#include "record/direct-survey.h"

#include <math.h>
#include <sys/stat.h>

#include "read/direct/cursor.h"

/* About this many bytes of events are read. */
#define BUDGET_BYTES (4 << 20)
#define SMALL_CALL_NS 1000
#define MAX_SMALL 5
#define SMALLEST_SHARE 0.03
/* With fewer events, tracing took next to no time, and names are not worth looking up. */
#define FEWEST_EVENTS 500000

/* The short calls of one function of one process. */
typedef struct {
	uint64_t address;
	int64_t pid;
	const char *name;
	uint64_t n_calls;
} Tally;

typedef struct {
	Tally *tally;
	int64_t start_ns;
} Open;

typedef struct {
	double n_events, n_function_events, span_ns; /* Estimates for the whole. */
	uint64_t n_seen;			     /* Entries and exits that were read. */
	double fraction;			     /* Of each packet of calls that is read. */
	StBatch batch;
	GArray *open;
	GHashTable *tallies;
	StSymbols *symbols;
	GHashTable *spaces; /* By pid. */
} Look;

static guint tally_hash(const void *key)
{
	const Tally *tally = key;
	return tally->address / 16 + tally->pid;
}

static gboolean tally_equal(const void *left, const void *right)
{
	const Tally *a = left, *b = right;
	return a->address == b->address && a->pid == b->pid;
}

static Tally *find_tally(Look *look, const StRecord *entry)
{
	Tally key = {entry->location.address, entry->pid};
	Tally *tally = g_hash_table_lookup(look->tallies, &key);
	if (!tally)
		g_hash_table_add(look->tallies, tally = g_memdup2(&key, sizeof key));
	return tally;
}

static StSpace *find_space(Look *look, int64_t pid)
{
	StSpace *space = g_hash_table_lookup(look->spaces, GINT_TO_POINTER(pid));
	if (!space)
		g_hash_table_insert(look->spaces, GINT_TO_POINTER(pid),
				    space = st_space_new(look->symbols, NULL));
	return space;
}

static void take_record(Look *look, const StRecord *record)
{
	GArray *open = look->open;
	look->n_seen += record->kind == ST_RECORD_ENTRY || record->kind == ST_RECORD_EXIT;
	if (record->kind == ST_RECORD_ENTRY) {
		g_array_append_val(open, ((Open){find_tally(look, record), record->time_ns}));
	} else if (record->kind == ST_RECORD_EXIT && open->len) {
		const Open *call = &g_array_index(open, Open, --open->len);
		call->tally->n_calls += record->time_ns - call->start_ns < SMALL_CALL_NS;
	} else if (record->kind == ST_RECORD_MAP) {
		st_space_map(find_space(look, record->pid), &record->map, 0);
	}
}

static double count_unread(const StDirectCursor *cursor)
{
	return (double)(cursor->packets.n_unread + (cursor->packets.end - cursor->packets.at));
}

/* Reads its share of a packet of calls, and takes the rest to be alike. */
static void take_packet(Look *look, StDirectCursor *cursor)
{
	/* Its first event lists the open calls, and would not be typical. */
	bool has_calls = cursor->packets.place.header.flags & ST_CTF_RESTATES;
	if (has_calls) {
		st_direct_cursor_read(cursor, &look->batch, INT64_MIN);
		look->n_events++;
	}

	double n_bytes = count_unread(cursor);
	double n_spared = has_calls ? n_bytes * (1 - look->fraction) : 0;
	uint64_t n_events = 0, n_seen_before = look->n_seen;
	int64_t start_ns = cursor->time_ns;
	StRecord scratch = {0};
	g_array_set_size(look->open, 0);
	while (cursor->has_event && count_unread(cursor) >= n_spared) {
		st_batch_empty(&look->batch);
		st_direct_cursor_read(cursor, &look->batch, INT64_MAX);
		n_events += look->batch.count;
		for (size_t i = 0; i < look->batch.count; i++)
			take_record(look, st_batch_expand(&look->batch.records[i], &scratch));
	}
	double scale = cursor->has_event ? n_bytes / (n_bytes - count_unread(cursor)) : 1;
	look->n_events += scale * (double)n_events;
	look->n_function_events += scale * (double)(look->n_seen - n_seen_before);
	if (has_calls)
		look->span_ns += scale * (double)(cursor->time_ns - start_ns);
}

static int compare_tallies(const void *left, const void *right)
{
	const Tally *a = left, *b = right;
	if (a->n_calls != b->n_calls)
		return a->n_calls > b->n_calls ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void name_small(Look *look, StSurvey *survey)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GList) all = g_hash_table_get_keys(look->tallies);
	for (const GList *item = all; item && survey->n_events >= FEWEST_EVENTS;
	     item = item->next) {
		Tally *tally = item->data;
		if (tally->n_calls < look->n_seen / 10000)
			continue;
		const StSite *site = st_space_resolve(find_space(look, tally->pid), tally->address);
		tally->name = site->function->short_name;
		Tally *first = g_hash_table_lookup(by_name, tally->name);
		if (first)
			first->n_calls += tally->n_calls;
		else
			g_hash_table_insert(by_name, (char *)tally->name, tally);
	}

	g_autoptr(GList) ranked = g_list_sort(g_hash_table_get_values(by_name), compare_tallies);
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();
	const GList *item = ranked;
	for (int i = 0; item && i < MAX_SMALL; i++, item = item->next) {
		const Tally *tally = item->data;
		double share = 2 * (double)tally->n_calls / (double)MAX(look->n_seen, 1);
		if (share < SMALLEST_SHARE)
			break;
		g_strv_builder_add(names, tally->name);
		survey->small_share += share;
	}
	survey->small = g_strv_builder_end(names);
}

static uint64_t count_bytes(const StDirectTrace *trace)
{
	uint64_t n_bytes = 0;
	struct stat status;
	for (size_t i = 0; i < trace->files->len; i++)
		if (!stat(g_array_index(trace->files, StDirectFile, i).path, &status))
			n_bytes += status.st_size;
	return n_bytes;
}

bool st_survey_take(StSurvey *survey, const char *path, GError **error)
{
	g_autoptr(StDirectTrace) trace = st_direct_trace_open(path, error);
	if (!trace)
		return false;
	const StParamSpec *tables[] = {st_search_params, st_naming_params, NULL};
	g_autoptr(StParams) naming = st_params_new(tables, NULL, NULL);
	g_autoptr(StSymbols) symbols = st_symbols_new(naming, NULL, NULL);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Open));
	g_autoptr(GHashTable) tallies =
		g_hash_table_new_full(tally_hash, tally_equal, g_free, NULL);
	g_autoptr(GHashTable) spaces =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)st_space_free);
	uint64_t n_bytes = count_bytes(trace);
	Look look = {.fraction = MIN(1, (double)BUDGET_BYTES / (double)n_bytes),
		     .open = open,
		     .tallies = tallies,
		     .symbols = symbols,
		     .spaces = spaces};
	st_batch_init(&look.batch);

	g_autoptr(GPtrArray) cursors = st_direct_cursors_new(trace);
	for (size_t i = 0; i < cursors->len; i++)
		while (st_direct_cursor_next_packet(cursors->pdata[i], &look.batch))
			take_packet(&look, cursors->pdata[i]);
	*survey = (StSurvey){n_bytes, look.n_events, look.n_function_events, look.fraction == 1,
			     look.span_ns};
	/* An estimate keeps two digits. */
	if (!survey->is_exact && survey->n_events) {
		double unit = pow(10, MAX(floor(log10(look.n_events)) - 1, 0));
		survey->n_events = round(look.n_events / unit) * unit;
	}
	name_small(&look, survey);
	st_batch_clear(&look.batch);
	return true;
}

void st_survey_clear(StSurvey *survey)
{
	g_clear_pointer(&survey->small, g_strfreev);
}
