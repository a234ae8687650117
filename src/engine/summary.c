#include "engine/summary.h"

#include <inttypes.h>

#include "base/text.h"
#include "engine/feed.h"

#define MAX_REASONS 20
#define YEAR_NS (INT64_C(365) * 24 * 3600 * ST_SECOND_NS)
#define PLURAL(count) (count), (count) == 1 ? "" : "s"

void st_summary_init(StTally *tally)
{
	tally->problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	tally->gap_reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void st_summary_clear(StTally *tally)
{
	g_hash_table_unref(tally->problems);
	g_hash_table_unref(tally->gap_reasons);
}

static void count_reason(GHashTable *counts, const char *reason, uint64_t weight)
{
	if (g_hash_table_size(counts) >= MAX_REASONS && !g_hash_table_contains(counts, reason))
		reason = "other reasons";
	uint64_t *count = g_hash_table_lookup(counts, reason);
	if (!count)
		g_hash_table_insert(counts, g_strdup(reason), count = g_new0(uint64_t, 1));
	*count += weight;
}

void st_summary_count_gap(StEngine *engine, const char *reason, uint64_t lost)
{
	engine->run->gaps++;
	engine->run->lost_records += lost;
	count_reason(engine->tally.gap_reasons, reason, 1);
}

void st_summary_count_sample(StEngine *engine, const char *problem, uint64_t weight)
{
	engine->tally.samples += weight;
	if (problem)
		count_reason(engine->tally.problems, problem, weight);
}

/* "this: 3 gaps; that: 1 gap", and their sum. */
static char *list_reasons(GHashTable *counts, const char *noun, uint64_t *total)
{
	g_autoptr(GList) reasons = g_list_sort(g_hash_table_get_keys(counts), (GCompareFunc)strcmp);
	GString *text = g_string_new(NULL);
	*total = 0;
	for (GList *link = reasons; link; link = link->next) {
		uint64_t count = *(uint64_t *)g_hash_table_lookup(counts, link->data);
		g_string_append_printf(text, "%s%s: %" PRIu64 " %s%s", text->len ? "; " : "",
				       (char *)link->data, count, noun, count == 1 ? "" : "s");
		*total += count;
	}
	return g_string_free(text, FALSE);
}

/* Buffers that hold the busiest CPU's whole trace lose nothing, however slow the disk. */
static void advise_buffers(StEngine *engine)
{
	uint64_t busiest = 0;
	bool discarded = false;
	for (size_t i = 0; i < engine->feeds->len; i++) {
		const StFeed *feed = engine->feeds->pdata[i];
		busiest = MAX(busiest, feed->records + MAX(feed->lost, 0));
		discarded |= feed->lost > 0;
	}
	if (!engine->advice || (!discarded && !engine->tally.lost_packets))
		return;
	g_autofree char *remedy = engine->advice->larger_buffers(busiest);
	st_notes_add(engine->notes, "to lose nothing, %s", remedy);
}

/* The gaps have their own sentence, which reading saved events gives again. */
void st_summary_add_gaps(StEngine *engine)
{
	StRun *run = engine->run;
	if (!run->gaps)
		return;
	g_autoptr(GString) sentence = g_string_new(ST_GAPS_SENTENCE);
	g_string_append_printf(sentence, "%" PRIu64 " gap%s", PLURAL(run->gaps));
	if (run->lost_records)
		g_string_append_printf(sentence, ", with %" PRIu64 " event%s lost",
				       PLURAL(run->lost_records));
	st_run_add_sentence(&run->incomplete, sentence->str);
}

static void summarize_losses(StEngine *engine)
{
	const StTally *tally = &engine->tally;
	if (engine->run->lost_records)
		st_notes_add(engine->notes, "%" PRIu64 " event%s lost",
			     PLURAL(engine->run->lost_records));
	if (tally->lost_packets)
		st_notes_add(engine->notes, "%" PRIu64 " packet%s lost",
			     PLURAL(tally->lost_packets));
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(engine->run);
	for (char **line = caveats; *line; line++)
		st_notes_add(engine->notes, "%c%s", g_ascii_tolower(**line), *line + 1);

	uint64_t gaps;
	g_autofree char *reasons = list_reasons(tally->gap_reasons, "gap", &gaps);
	if (gaps)
		st_notes_add(engine->notes, "%" PRIu64 " gap%s cut %" PRIu64 " call%s (%s)",
			     PLURAL(gaps), PLURAL(tally->ends[ST_CUT] - tally->open_at_end),
			     reasons);
	advise_buffers(engine);
	if (tally->unexplained)
		st_notes_add(engine->notes,
			     "%" PRIu64 " exit%s matched no open call, with no loss reported: %s",
			     PLURAL(tally->unexplained),
			     engine->advice ? engine->advice->mixed_threads
					    : "records are missing, or threads are mixed");
}

static void summarize_guesses(StEngine *engine)
{
	const char *hooks =
		engine->advice ? engine->advice->exact_jumps : "the tracer does not follow jumps";
	const StTally *tally = &engine->tally;
	if (tally->begins[ST_INFERRED])
		st_notes_add(engine->notes,
			     "%" PRIu64 " call%s inferred: the entry is not in the trace, so the "
			     "duration is a lower bound",
			     PLURAL(tally->begins[ST_INFERRED]));
	if (tally->ends[ST_UNWOUND])
		st_notes_add(engine->notes,
			     "%" PRIu64
			     " call%s unwound with no exit (longjmp, an exception, exec or exit)",
			     PLURAL(tally->ends[ST_UNWOUND]));
	if (tally->late_jumps)
		st_notes_add(engine->notes,
			     "%" PRIu64
			     " jump%s showed only at a later exit: calls made in between "
			     "appear too deep, inside the unwound ones; %s",
			     PLURAL(tally->late_jumps), hooks);
	if (tally->doubtful)
		st_notes_add(engine->notes,
			     "%" PRIu64
			     " jump%s landed in a recursive function, and the trace does not "
			     "say in which call: depths there may be wrong; %s",
			     PLURAL(tally->doubtful), hooks);
	if (tally->resumed)
		st_notes_add(engine->notes,
			     "%" PRIu64
			     " call%s returned after seeming unwound, as coroutines do; %s",
			     PLURAL(tally->resumed), hooks);
	if (tally->spread && engine->run->time_unit == ST_TIME_NS)
		st_notes_add(engine->notes,
			     "%" PRIu64
			     " calls and returns had no timestamp of their own and were put "
			     "1 ns apart: the shortest durations show order, not time",
			     tally->spread);
	if (tally->open_at_end)
		st_notes_add(engine->notes, "%" PRIu64 " call%s still open when the trace ends",
			     PLURAL(tally->open_at_end));
}

void st_engine_summarize(StEngine *engine)
{
	const StTally *tally = &engine->tally;
	for (size_t i = 0; i < engine->threads->len; i++) {
		const StThread *thread = engine->threads->pdata[i];
		if (thread->former_id && thread->capacity && thread->track.tid == ST_ID_ANY)
			st_notes_add(engine->notes, "the recording did not identify threads, so "
						    "its stacks are right only if one thread ran");
	}
	summarize_losses(engine);
	summarize_guesses(engine);
	if (tally->duplicates)
		st_notes_add(engine->notes,
			     "%" PRIu64 " event%s ignored as copies from a second channel; enable "
			     "each event in one channel only",
			     PLURAL(tally->duplicates));

	uint64_t unfinished;
	g_autofree char *problems = list_reasons(tally->problems, "stack", &unfinished);
	if (unfinished)
		st_notes_add(engine->notes,
			     "%" PRIu64 " of %" PRIu64 " sampled stacks are incomplete (%s)",
			     unfinished, tally->samples, problems);
	if (engine->run->last_ns - engine->run->first_ns > YEAR_NS)
		st_notes_add(
			engine->notes,
			"the events lie years apart, so the inputs' clocks differ (some count from "
			"1970, others from the boot); move one with `clock-offset`");
	if (engine->run->time_unit != ST_TIME_NS)
		st_notes_add(engine->notes, "the trace has no clock: times are counts of %s",
			     st_time_unit_names[engine->run->time_unit]);
}
