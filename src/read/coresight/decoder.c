#include "read/coresight/decoder.h"

/* Steps wait for a timestamp only until there are this many, which bounds memory. */
#define WINDOW_STEPS 32768
#define BATCH_STEPS 1024

struct StCoresight {
	StFlowGroup group;
	StTree *tree;
	/*
	 * A unit's bytes can reach a shared buffer after later ones of another. Where the code
	 * never changes, nothing is lost by keeping the window full for them.
	 */
	bool reads_ahead;
	uint64_t steps_put;
	uint64_t steps_ended; /* Those before this belong to pieces that get no more timestamps. */
	int64_t start_time;   /* Of the current piece. */
};

StCoresight *st_coresight_new(StUnitHost *host, StFraming framing, const StUnit *units,
			      size_t n_units, GError **error)
{
	g_autoptr(StCoresight) decoder = g_new0(StCoresight, 1);
	decoder->reads_ahead = n_units > 1 && host->recording->images;
	decoder->group.host = host;
	decoder->group.flows = g_ptr_array_new_with_free_func((GDestroyNotify)st_flow_free);
	decoder->tree = st_tree_new(&decoder->group, framing, units, n_units, error);
	return decoder->tree ? g_steal_pointer(&decoder) : NULL;
}

void st_coresight_free(StCoresight *decoder)
{
	g_clear_pointer(&decoder->tree, st_tree_free);
	g_ptr_array_unref(decoder->group.flows);
	g_free(decoder);
}

static bool comes_before(const StFlowStep *step, const StFlowStep *other)
{
	return !other || step->time < other->time ||
	       (step->time == other->time && step->sequence < other->sequence);
}

/* The flow with the earliest step, or NULL; and the earliest step of all the others. */
static StFlow *find_earliest(const StCoresight *decoder, const StFlowStep **rival)
{
	StFlow *earliest = NULL;
	const StFlowStep *first = NULL;
	*rival = NULL;
	for (size_t i = 0; i < decoder->group.flows->len; i++) {
		StFlow *flow = decoder->group.flows->pdata[i];
		const StFlowStep *step = st_steps_peek(&flow->steps);
		if (step && comes_before(step, first)) {
			*rival = first;
			first = step;
			earliest = flow;
		} else if (step && comes_before(step, *rival)) {
			*rival = step;
		}
	}
	return earliest;
}

static bool is_ready(const StCoresight *decoder, const StFlow *flow, const StFlowStep *step)
{
	return (st_steps_head_is_dated(&flow->steps) && !decoder->reads_ahead) ||
	       !st_unit_has_timestamps(&flow->unit) || step->sequence < decoder->steps_ended ||
	       decoder->group.steps_added - decoder->steps_put > WINDOW_STEPS;
}

int64_t st_coresight_time(const StCoresight *decoder)
{
	const StFlowStep *rival;
	const StFlow *earliest = find_earliest(decoder, &rival);
	const StFlowStep *step = earliest ? st_steps_peek(&earliest->steps) : NULL;
	if (step && (decoder->reads_ahead || is_ready(decoder, earliest, step)))
		return step->time;

	int64_t time = decoder->start_time;
	for (size_t i = 0; i < decoder->group.flows->len; i++) {
		const StFlow *flow = decoder->group.flows->pdata[i];
		time = MAX(time, flow->steps.stamp_time);
	}
	return time;
}

/*
 * Each unit counts its own instructions, so that other CPUs do not lengthen its calls. It catches
 * up with the others when it starts, and when its thread may have run on one of them.
 */
static int64_t count_instructions(StUnitRecording *recording, StFlow *flow, const StFlowStep *step)
{
	bool may_have_moved = step->tid > 0 && flow->unit.cpu != ST_ID_NONE;
	flow->put.time += (int64_t)(step->instructions - flow->put.instructions);
	if (!flow->put.any || (may_have_moved && (step->loss || step->branch == ST_BRANCH_RESUME)))
		flow->put.time = MAX(flow->put.time, recording->now);
	return flow->put.time;
}

static void put_step(StCoresight *decoder, StFlow *flow, const StFlowStep *step,
		     StCollector *collector)
{
	StUnitHost *host = decoder->group.host;
	StUnitRecording *recording = host->recording;
	int64_t time = step->time ? step->time : recording->now;
	if (!host->to_ns)
		time = count_instructions(recording, flow, step);
	recording->now = MAX(recording->now, time);
	recording->instructions += step->instructions - flow->put.instructions;
	flow->put.instructions = step->instructions;
	flow->put.any = true;

	StRecord record = {
		ST_RECORD(step->loss ? ST_RECORD_GAP : ST_RECORD_BRANCH, time, step->pid, step->tid,
			  flow->unit.cpu),
		.name = step->loss,
		.branch = step->branch,
		.location.address = step->from,
		.target.address = step->to,
		.return_address = step->return_address,
	};
	st_record_put(collector, &record);
}

bool st_coresight_step(StCoresight *decoder, StBytes *bytes, int64_t until, StCollector *collector)
{
	const StFlowStep *rival;
	StFlow *flow = find_earliest(decoder, &rival);
	const StFlowStep *step = flow ? st_steps_peek(&flow->steps) : NULL;
	if (!step || !is_ready(decoder, flow, step))
		return st_tree_decode(decoder->tree, bytes);

	size_t count = 0;
	do {
		put_step(decoder, flow, step, collector);
		st_steps_pop(&flow->steps);
		decoder->steps_put++;
		step = st_steps_peek(&flow->steps);
	} while (++count < BATCH_STEPS && step && step->time <= until &&
		 comes_before(step, rival) && is_ready(decoder, flow, step));
	return true;
}

void st_coresight_look_ahead(StCoresight *decoder, StBytes bytes)
{
	StUnitHost *host = decoder->group.host;
	uint64_t ticks;
	if (st_tree_find_timestamp(decoder->tree, bytes, &ticks))
		decoder->start_time = host->to_ns ? host->to_ns(host, ticks) : (int64_t)ticks;
}

void st_coresight_doubt(StCoresight *decoder, const char *reason)
{
	decoder->group.doubt = reason;
	for (size_t i = 0; i < decoder->group.flows->len; i++)
		((StFlow *)decoder->group.flows->pdata[i])->doubt = reason;
}

void st_coresight_end(StCoresight *decoder, const char *loss)
{
	st_tree_restart(decoder->tree);
	for (size_t i = 0; i < decoder->group.flows->len; i++) {
		StFlow *flow = decoder->group.flows->pdata[i];
		if (loss)
			st_flow_lose(flow, loss);
		st_flow_end(flow);
	}
	st_coresight_doubt(decoder, loss);
	decoder->steps_ended = decoder->group.steps_added;
}
