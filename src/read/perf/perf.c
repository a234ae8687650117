/* source.stacktrace.perf: reads records, orders them by time, and merges in the hardware trace. */
#include <inttypes.h>

#include "base/text.h"
#include "read/perf/aux-host.h"
#include "read/perf/sample.h"
#include "read/perf/scheduling.h"
#include "read/perf/shares.h"
#include "read/samples/order.h"

/* Two rounds of perf's default buffers on 256 CPUs. */
#define ORDER_LIMIT_BYTES (256 << 20)

typedef struct {
	StReader reader;
	const StParams *params;
	StNotes *notes;
	StInput *input;
	StPerfHeader header;
	StPerfRecords *records; /* NULL after their end. */
	StOrder *order;
	int64_t round_ns; /* The latest time when the last round finished. */
	StMachine *machine;
	StPerfWorld world;
	StPerfShares shares;
	StPerfScheduling *scheduling;
	StChain chain;
	StAuxHost *aux;
	bool has_aux_info, has_short_copies;
	uint64_t samples;
	char *damage; /* Why the records ended early, as a sentence; or NULL. */
} Perf;

static const StParamSpec perf_params[] = {
	{"events", ST_PARAM_STRINGS,
	 .help = "Globs for the perf events whose samples are read, such as \"cycles*\"; by "
		 "default, all."},
	{0},
};

static double recognize(const char *path G_GNUC_UNUSED, const char *head, size_t head_bytes)
{
	return head && head_bytes >= 8 &&
	       (!memcmp(head, "PERFILE2", 8) || !memcmp(head, "2ELIFREP", 8));
}

static void perf_free(StReader *reader)
{
	Perf *perf = (Perf *)reader;
	g_clear_pointer(&perf->aux, st_aux_host_free);
	g_clear_pointer(&perf->records, st_perf_records_free);
	st_chain_clear(&perf->chain);
	st_perf_shares_clear(&perf->shares);
	st_perf_scheduling_free(perf->scheduling);
	st_perf_world_clear(&perf->world);
	st_machine_free(perf->machine);
	st_order_free(perf->order);
	st_perf_header_clear(&perf->header);
	st_input_free(perf->input);
	g_free(perf->damage);
	g_free(perf);
}

static StReader *perf_open(const char *path, const StParams *params, StNotes *notes, GError **error)
{
	StInput *input = st_input_open(path, error);
	if (!input)
		return NULL;
	Perf *perf = g_new(Perf, 1);
	*perf = (Perf){
		.params = params,
		.notes = notes,
		.input = input,
		.order = st_order_new(ORDER_LIMIT_BYTES),
		.machine = st_machine_new(params, input),
	};
	st_perf_header_init(&perf->header);
	st_perf_world_init(&perf->world, &perf->header, perf->machine);
	st_perf_shares_init(&perf->shares);
	perf->scheduling = st_perf_scheduling_new(&perf->world);
	st_chain_init(&perf->chain, notes);
	if (!st_perf_header_read(&perf->header, input, error)) {
		perf_free(&perf->reader);
		return NULL;
	}
	perf->records = st_perf_records_new(input, perf->header.data_end);
	if (st_input_size(input) < 0)
		st_names_set_live(perf->machine->names);
	return &perf->reader;
}

static void end_records(Perf *perf)
{
	const char *damage = st_perf_records_damage(perf->records);
	if (damage || perf->header.is_unfinished)
		perf->damage = g_strdup_printf(
			"%s %s at byte %" PRIu64 "; the records before that were read%s",
			st_input_name(perf->input), damage ? damage : "is cut short",
			st_input_offset(perf->input),
			perf->header.is_unfinished
				? ", but with no build ids to check the binaries against"
				: "");
	g_clear_pointer(&perf->records, st_perf_records_free);
	st_order_release(perf->order, INT64_MAX);
}

static bool take_in(Perf *perf, GError **error)
{
	g_autoptr(GError) failure = NULL;
	StPerfRecord record;
	if (!st_perf_records_next(perf->records, &record, &failure)) {
		end_records(perf);
	} else if (record.type < ST_PERF_ATTR) {
		StPerfOrigin origin = st_perf_header_origin(&perf->header, &record);
		st_perf_scheduling_preview(perf->scheduling, &record, &origin);
		/* perf's own totals of lost samples have no time, yet belong at the end. */
		bool is_total = record.type == PERF_RECORD_LOST_SAMPLES && !origin.time_ns;
		if (origin.event)
			st_order_add(perf->order,
				     is_total ? st_order_newest_ns(perf->order) : origin.time_ns,
				     record.whole, record.lasts);
	} else if (record.type == ST_PERF_FINISHED_ROUND) {
		/* Every buffer has been drained since the last round ended. */
		st_order_release(perf->order, perf->round_ns);
		perf->round_ns = st_order_newest_ns(perf->order);
	} else if (record.type == ST_PERF_TRACING_DATA) {
		st_perf_header_peek_tracing_data(&perf->header, &record, perf->input);
	} else if (record.type == ST_PERF_AUXTRACE_INFO && !perf->has_aux_info) {
		perf->has_aux_info = true;
		perf->aux = st_aux_host_new(&record, perf->input, &perf->header, &perf->world,
					    perf->params, perf->notes, &failure);
		if (perf->aux)
			perf->reader.time_unit = st_aux_host_time_unit(perf->aux);
	} else {
		st_perf_header_update(&perf->header, &record);
	}
	if (!failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}

static bool has_times(const StPerfHeader *header)
{
	return ((StPerfEvent *)header->events->pdata[0])->attr.sample_type & PERF_SAMPLE_TIME;
}

static bool is_wanted(const Perf *perf, StPerfEvent *event)
{
	if (G_UNLIKELY(event->choice == ST_PERF_UNSEEN)) {
		const char *const *globs = st_params_strings(perf->params, "events");
		event->choice = !*globs || st_text_matches(globs, event->name) ? ST_PERF_WANTED
									       : ST_PERF_UNWANTED;
	}
	return event->choice == ST_PERF_WANTED;
}

static void put_sample(Perf *perf, const StPerfRecord *record, StPerfOrigin *origin,
		       int64_t time_ns)
{
	st_perf_shares_take(&perf->shares, &perf->header, origin);
	bool has_stack = false;
	for (size_t i = 0; i < perf->shares.found->len; i++) {
		const StPerfShare *share = &g_array_index(perf->shares.found, StPerfShare, i);
		if (!is_wanted(perf, share->event))
			continue;
		if (!has_stack)
			st_perf_sample_read_stack(&perf->header, record, origin, &perf->chain,
						  perf->machine);
		has_stack = true;
		perf->has_short_copies |= !g_strcmp0(perf->chain.problem, ST_PROBLEM_SHORT);
		perf->samples++;

		StRecord sample = {
			ST_RECORD(ST_RECORD_SAMPLE, time_ns, origin->pid, origin->tid, origin->cpu),
			.name = share->event->name};
		/* The period is in the trace's own unit, or unknown. */
		if (perf->reader.time_unit == ST_TIME_NS) {
			sample.period_ns = st_perf_share_ns(share);
		} else if (perf->reader.time_unit == ST_TIME_RECORDS) {
			sample.time_ns = (int64_t)perf->samples;
			sample.period_ns = 1;
		}
		st_chain_put(&perf->chain, &sample, &perf->machine->collector);
	}
}

static StReadStatus put_oldest(Perf *perf, const StOrdered *oldest, GError **error)
{
	StBytes bytes = st_bytes(oldest->bytes, oldest->size);
	StPerfRecord record = {0};
	st_perf_record_take(&bytes, &record);
	StPerfOrigin origin = st_perf_header_origin(&perf->header, &record);

	int64_t exiting_tid = ST_ID_NONE;
	if (perf->aux) {
		StBytes task = record.body;
		if (record.type == PERF_RECORD_EXIT && st_bytes_take(&task, 8))
			exiting_tid = st_perf_take_id(&task);
		StReadStatus status =
			st_aux_host_catch_up(perf->aux, oldest->time_ns, exiting_tid, error);
		if (status != ST_READ_END)
			return status;
	} else if (!has_times(&perf->header)) {
		perf->reader.time_unit = ST_TIME_RECORDS;
	}

	bool is_timed = perf->reader.time_unit == ST_TIME_NS && oldest->time_ns;
	int64_t time_ns = is_timed ? oldest->time_ns : perf->machine->latest_ns;
	/* An exit with no time cannot be placed in a trace that has them. */
	bool is_early = exiting_tid >= 0 && !origin.time_ns &&
			st_aux_host_is_tracing(perf->aux, exiting_tid);
	if (record.type == PERF_RECORD_SAMPLE)
		put_sample(perf, &record, &origin, time_ns);
	else if (!is_early)
		st_perf_world_put(&perf->world, &record, &origin, time_ns);
	if (is_timed)
		st_perf_scheduling_put(perf->scheduling, &record, &origin);
	st_order_drop(perf->order);
	return ST_READ_MORE;
}

static void put_lacks(Perf *perf)
{
	StMachine *machine = perf->machine;
	if (perf->damage)
		st_record_incomplete(&machine->collector, machine->latest_ns, "%s", perf->damage);
	bool is_overwritten = false;
	for (size_t i = 0; i < perf->header.events->len; i++)
		is_overwritten |=
			((StPerfEvent *)perf->header.events->pdata[i])->attr.write_backward;
	if (is_overwritten)
		st_record_incomplete(&machine->collector, machine->latest_ns,
				     "%s holds only the latest samples of its ring buffers (`perf "
				     "record --overwrite`)",
				     st_input_name(perf->input));
	if (perf->aux)
		st_aux_host_put_lacks(perf->aux);
}

static void summarize(Perf *perf)
{
	g_autoptr(GString) sampled = g_string_new(NULL);
	size_t count = 0;
	for (size_t i = 0; i < perf->header.events->len; i++) {
		const StPerfEvent *event = perf->header.events->pdata[i];
		if (event->choice != ST_PERF_UNSEEN)
			g_string_append_printf(sampled, "%s%s", count++ ? ", " : "", event->name);
	}
	const char *name = st_input_name(perf->input);
	if (count && !perf->samples)
		st_notes_add(perf->notes, "%s: `events` matches none of its events: %s", name,
			     sampled->str);
	else if (count > 1 && !*st_params_strings(perf->params, "events"))
		st_notes_add(perf->notes,
			     "%s mixes the samples of %s; choose among them with `events`", name,
			     sampled->str);
	else if (!count && !perf->has_aux_info &&
		 !st_perf_scheduling_has_switches(perf->scheduling))
		st_notes_add(perf->notes, "%s has no samples", name);
	if (perf->has_short_copies)
		st_notes_add(perf->notes, "for deeper stacks, record larger copies: up to "
					  "`--call-graph dwarf,65528`");
	st_chain_summarize(&perf->chain);
}

static StReadStatus perf_read(StReader *reader, StBatch *batch, GError **error)
{
	Perf *perf = (Perf *)reader;
	perf->machine->next = &batch->collector;
	const StOrdered *oldest = st_order_peek(perf->order);
	StReadStatus status = ST_READ_END;
	if (oldest)
		status = put_oldest(perf, oldest, error);
	else if (perf->records)
		status = take_in(perf, error) ? ST_READ_MORE : ST_READ_ERROR;
	else if (perf->aux)
		status = st_aux_host_catch_up(perf->aux, INT64_MAX, ST_ID_NONE, error);

	if (status == ST_READ_END) {
		put_lacks(perf);
		summarize(perf);
	}
	bool needs_input = perf->records && !st_perf_records_are_pending(perf->records) &&
			   !st_order_peek(perf->order);
	reader->stream = needs_input ? perf->input : NULL;
	return status;
}

const StReaderClass st_perf_reader = {
	.name = "perf",
	.description = "Read perf.data: samples, raw stacks and hardware traces",
	.help = "Reads what `perf record` writes, as a file or a pipe. Stacks from `--call-graph "
		"dwarf` are unwound here, for x86-64 and AArch64, so this component needs the "
		"recorded binaries. Intel PT, CoreSight and SPE data are decoded.",
	.params = {perf_params, st_search_params},
	.recognize = recognize,
	.open = perf_open,
	.read = perf_read,
	.free = perf_free,
};
