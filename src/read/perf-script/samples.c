#include "read/perf-script/samples.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/perf-script/losses.h"
#include "read/scan.h"
#include "read/sched-text.h"

#define NAME_SLOTS 1024

struct StScriptSamples {
	StScriptClock *clock;
	const char *const *events;
	bool has_branches;
	StSched *sched;
	char *path; /* Until it has been searched for losses. */
	bool knows_losses;
	uint64_t wanted, unwanted, placeless;
	char *unwanted_event;
	guint names[NAME_SLOTS]; /* Fingerprints of the names that threads were given last. */
};

void st_script_clock_tick(StScriptClock *clock, StScriptHead *head)
{
	if (!clock->has_begun)
		clock->reader->time_unit = head->has_time ? ST_TIME_NS : ST_TIME_RECORDS;
	clock->has_begun = true;
	if (clock->reader->time_unit != ST_TIME_NS)
		clock->now_ns++;
	else if (head->has_time)
		clock->now_ns = st_time_clamp(head->time_ns);
	head->time_ns = clock->now_ns;
}

StScriptSamples *st_script_samples_new(StScriptClock *clock, const char *const *events,
				       const char *path)
{
	StScriptSamples *samples = g_new0(StScriptSamples, 1);
	samples->clock = clock;
	samples->events = events;
	samples->path = g_strdup(path);
	samples->sched = st_sched_new();
	return samples;
}

void st_script_samples_free(StScriptSamples *samples)
{
	st_sched_free(samples->sched);
	g_free(samples->unwanted_event);
	g_free(samples->path);
	g_free(samples);
}

void st_script_samples_yield(StScriptSamples *samples)
{
	samples->has_branches = true;
}

static bool has_times(const StScriptSamples *samples)
{
	return samples->clock->reader->time_unit == ST_TIME_NS;
}

static StSchedThread thread_of(const StScriptHead *head)
{
	return (StSchedThread){head->pid, head->tid};
}

static void name_thread(StScriptSamples *samples, const StScriptHead *head, StCollector *collector)
{
	if (!*head->comm || head->tid == ST_ID_NONE)
		return;
	/* Thread 0 is another on each CPU. */
	guint key = head->tid ? head->tid : ~head->cpu;
	guint print = g_str_hash(head->comm) * 8191 + key,
	      *slot = &samples->names[key % NAME_SLOTS];
	if (*slot != print)
		st_record_put(collector, &(StRecord){ST_RECORD(ST_RECORD_THREAD_NAME, head->time_ns,
							       head->pid, head->tid, head->cpu),
						     .name = head->comm});
	*slot = print;
}

/* The text has no flags, so only a stack with the kernel's names tells an interrupt from a thread.
 */
static StSchedContext find_context(const GArray *frames)
{
	bool has_waker = false;
	for (size_t i = 0; i < frames->len; i++) {
		const char *name = g_array_index(frames, StLocation, i).name;
		if (st_sched_is_interrupt(name))
			return ST_SCHED_IN_INTERRUPT;
		has_waker |= g_str_equal(name, "try_to_wake_up");
	}
	return has_waker && frames->len > 1 ? ST_SCHED_IN_THREAD : ST_SCHED_IN_UNKNOWN;
}

static void put_sched_event(StScriptSamples *samples, const StSchedEvent *event,
			    StCollector *collector)
{
	g_autofree char *path = g_steal_pointer(&samples->path);
	if (path)
		samples->knows_losses = st_script_losses_find(path, samples->sched);
	st_sched_put(samples->sched, event, collector);
}

static void put_sched(StScriptSamples *samples, const StScriptSample *sample,
		      StCollector *collector)
{
	const StScriptHead *head = &sample->head;
	StSchedEvent event = {.time_ns = head->time_ns, .cpu = head->cpu, .from = thread_of(head)};
	char *name = (char *)head->event;
	/* A tracepoint that is sampled now and then says nothing sure of the time between. */
	if (head->period <= 1 && st_scan_literal(&name, "sched:") &&
	    st_sched_find_kind(name, &event.kind) &&
	    st_sched_parse_fields(sample->fields, &event)) {
		event.context = find_context(sample->frames.locations);
		put_sched_event(samples, &event, collector);
	} else {
		st_sched_see(samples->sched, head->time_ns, head->cpu, event.from, collector);
	}
}

static uint64_t find_period_ns(const StScriptSamples *samples, const StScriptHead *head)
{
	if (!has_times(samples))
		return 1;
	bool is_clock = g_str_has_prefix(head->event, "cpu-clock") ||
			g_str_has_prefix(head->event, "task-clock");
	return is_clock ? head->period : 0;
}

static void put_event(StScriptSamples *samples, const StScriptSample *sample,
		      StCollector *collector)
{
	const StScriptHead *head = &sample->head;
	const GArray *frames = sample->frames.locations;
	StRecord record = {
		ST_RECORD(ST_RECORD_SAMPLE, head->time_ns, head->pid, head->tid, head->cpu),
		.name = *head->event ? head->event : "sample"};
	if (record.tid == ST_ID_NONE && record.cpu == ST_ID_NONE)
		record.tid = ST_ID_ANY;
	StArg message = {"message", ST_ARG_TEXT, .text = sample->fields};
	if (!frames->len && *sample->fields) {
		record.kind = ST_RECORD_MARK;
		record.args = &message;
		record.n_args = 1;
	} else {
		record.frames = (const StLocation *)frames->data;
		record.n_frames = frames->len;
		record.problem = sample->problem;
		record.period_ns = find_period_ns(samples, head);
		samples->placeless += !frames->len;
	}
	samples->wanted++;
	name_thread(samples, head, collector);
	st_record_put(collector, &record);
}

void st_script_samples_put(StScriptSamples *samples, StScriptSample *sample, StCollector *collector)
{
	StScriptHead *head = &sample->head;
	bool is_wanted = *samples->events ? st_text_matches(samples->events, head->event)
					  : !samples->has_branches;
	if (is_wanted || head->has_time)
		st_script_clock_tick(samples->clock, head);
	if (is_wanted)
		put_event(samples, sample, collector);
	else if (!samples->unwanted++)
		samples->unwanted_event = g_strdup(head->event);
	if (head->has_time && has_times(samples))
		put_sched(samples, sample, collector);
}

/* "IN", "OUT" or "OUT preempt". The other thread that may follow has a record of its own. */
static void put_switch(StScriptSamples *samples, const StScriptHead *head, char *text,
		       StCollector *collector)
{
	StSchedEvent event = {ST_SCHED_SWITCH, head->time_ns, head->cpu, ST_SCHED_NO_THREAD,
			      ST_SCHED_NO_THREAD};
	if (st_scan_literal(&text, "OUT")) {
		event.from = thread_of(head);
		event.state = g_str_has_prefix(st_scan_blanks(text), "preempt") ? ST_STATE_PREEMPTED
										: ST_STATE_BLOCKED;
	} else {
		event.to = thread_of(head);
	}
	name_thread(samples, head, collector);
	put_sched_event(samples, &event, collector);
}

/* "lost 12" */
static void put_loss(StScriptSamples *samples, const StScriptHead *head, char *text,
		     StCollector *collector)
{
	int64_t count = 0;
	text = st_scan_blanks(st_scan_word(text));
	st_scan_number(&text, &count);
	if (!samples->knows_losses || head->cpu == ST_ID_NONE)
		st_sched_lose_since_last(samples->sched, head->cpu);
	st_record_put(collector,
		      &(StRecord){ST_RECORD(ST_RECORD_GAP, head->time_ns, head->pid, head->tid,
					    head->cpu),
				  .name = "perf's buffer was full (raise its -m)", .count = count});
}

bool st_script_samples_put_record(StScriptSamples *samples, StScriptLine *line,
				  StCollector *collector)
{
	StScriptHead *head = &line->head;
	bool is_switch = g_str_has_prefix(head->event, "PERF_RECORD_SWITCH") && head->has_time;
	if (g_str_has_prefix(head->event, "PERF_RECORD_EXIT"))
		st_sched_forget(samples->sched, head->tid);
	if (!is_switch && !g_str_equal(head->event, "PERF_RECORD_LOST"))
		return false;
	st_script_clock_tick(samples->clock, head);
	if (!is_switch)
		put_loss(samples, head, st_scan_blanks(line->rest), collector);
	else if (has_times(samples))
		put_switch(samples, head, st_scan_blanks(line->rest), collector);
	return true;
}

bool st_script_samples_finish(const StScriptSamples *samples, const char *input_name,
			      StNotes *notes)
{
	if (samples->unwanted && !*samples->events)
		st_notes_add(notes,
			     "%s has branches, so its %" PRIu64
			     " samples are left out; to read them "
			     "too, name them with `events`",
			     input_name, samples->unwanted);
	else if (samples->unwanted && !samples->wanted)
		st_notes_add(notes, "%s: `events` matches none of its events, such as `%s`",
			     input_name, samples->unwanted_event);
	if (st_sched_count_unsure_wakes(samples->sched))
		st_notes_add(
			notes,
			"%s does not tell a thread's wake-ups from an interrupt's, so wakers are "
			"unknown; read perf.data itself, or record with -g",
			input_name);
	return !samples->wanted || samples->placeless < samples->wanted;
}
