#include "read/ftrace/window.h"

#include <string.h>

#include "read/sched-text.h"

#define MAX_ARGUMENTS 32
#define FLUSHED_STEPS 256

typedef struct {
	StFtraceStep step;
	GString *text; /* The step's arguments or return value; kept for the slot's next step. */
	uint64_t previous; /* On its track. */
	/* Entries to put before this step, outermost first: the list's head, or an entry's next. */
	uint64_t caller;
} Slot;

struct StFtraceWindow {
	uint64_t added, put; /* The numbers of the next steps. */
	size_t size;
	Slot *slots;
	StSched *sched;
};

StFtraceWindow *st_ftrace_window_new(size_t size, StSched *sched)
{
	return g_memdup2(&(StFtraceWindow){1, 1, size, g_new0(Slot, size), sched},
			 sizeof(StFtraceWindow));
}

void st_ftrace_window_free(StFtraceWindow *window)
{
	for (size_t i = 0; i < MIN(window->size, window->added); i++)
		if (window->slots[i].text)
			g_string_free(window->slots[i].text, TRUE);
	g_free(window->slots);
	g_free(window);
}

static Slot *slot_of(const StFtraceWindow *window, uint64_t number)
{
	return &window->slots[number & (window->size - 1)];
}

static bool is_early_entry(const StFtraceStep *step)
{
	return step->kind == ST_RECORD_ENTRY && step->first;
}

/* "file=0xffff8881, count=16"; without type information the kernel prints no names. */
static size_t split_arguments(char *text, StArg args[static MAX_ARGUMENTS],
			      char names[static MAX_ARGUMENTS][8])
{
	size_t count = 0;
	for (char *next; text && count < MAX_ARGUMENTS; text = next, count++) {
		next = strstr(text, ", ");
		if (next) {
			*next = '\0';
			next += strlen(", ");
		}
		char *equals = strchr(text, '=');
		if (equals)
			*equals = '\0';
		else
			g_snprintf(names[count], sizeof(names[count]), "arg%zu", count + 1);
		args[count] =
			st_arg_from_text(equals ? text : names[count], equals ? equals + 1 : text);
	}
	return count;
}

/* Never before the track's last record, and an exit no sooner than its duration says. */
static int64_t settle_time(const StFtraceStep *step)
{
	StFtraceTrack *track = step->track;
	GArray *starts = track->starts;
	int64_t time_ns = MAX(step->time_ns, track->put_ns);
	if (!track->has_records || step->kind == ST_RECORD_GAP)
		track->earliest_ns = time_ns;
	if (step->kind == ST_RECORD_ENTRY) {
		/* Long durations lose their decimals, yet a caller begins before its callee. */
		if (step->encloses)
			track->earliest_ns = MAX(
				MIN(time_ns - MAX(step->duration_ns, 0), track->earliest_ns - 1),
				-ST_TIME_LIMIT_NS);
		g_array_append_vals(starts, step->encloses ? &track->earliest_ns : &time_ns, 1);
	} else if (step->kind == ST_RECORD_EXIT && starts->len) {
		int64_t start_ns = g_array_index(starts, int64_t, --starts->len);
		time_ns = MAX(time_ns, start_ns + step->duration_ns);
	} else if (step->kind == ST_RECORD_GAP) {
		starts->len = 0;
	}
	return track->put_ns = MIN(time_ns, ST_TIME_LIMIT_NS);
}

/* Gives the step to the scheduler's account. That may change a mark's text. */
static void follow_scheduler(StSched *sched, const Slot *slot, int64_t time_ns,
			     StCollector *collector)
{
	const StFtraceStep *step = &slot->step;
	StSchedThread task = {ST_ID_NONE, step->track->tid};
	if (step->kind == ST_RECORD_MARK && step->arguments) {
		StSchedEvent event = {.time_ns = time_ns,
				      .cpu = step->cpu,
				      .context = step->context,
				      .from = task};
		if (st_sched_find_kind(step->name, &event.kind) &&
		    st_sched_parse_fields(slot->text->str, &event)) {
			st_sched_put(sched, &event, collector);
			return;
		}
	}
	/* Any other step has a time that no line showed. */
	if (step->how == ST_SEEN && step->kind != ST_RECORD_GAP && !is_early_entry(step))
		st_sched_see(sched, time_ns, step->cpu, task, collector);
}

/* Completes `record`, which has its time and its track, and puts it. */
static void put_step(const Slot *slot, StRecord *record, StCollector *collector)
{
	const StFtraceStep *step = &slot->step;
	StArg args[MAX_ARGUMENTS];
	char names[MAX_ARGUMENTS][8];
	record->kind = step->kind;
	record->args = args;
	if (step->kind == ST_RECORD_ENTRY) {
		record->how = step->how;
		record->location = (StLocation){.name = step->name, .binary = step->module};
		record->n_args =
			step->arguments ? split_arguments(slot->text->str, args, names) : 0;
		record->encloses = step->encloses;
		record->duration_ns =
			step->encloses ? record->time_ns - step->track->earliest_ns : 0;
	} else if (step->kind == ST_RECORD_EXIT) {
		record->how = step->how;
		if (step->retval)
			args[record->n_args++] = st_arg_from_text("retval", step->retval);
	} else {
		record->name = step->name;
		record->count = step->lost;
		if (step->arguments)
			args[record->n_args++] =
				(StArg){"message", ST_ARG_TEXT, .text = step->arguments};
	}
	st_record_put(collector, record);
}

static void put_slot(const StFtraceWindow *window, const Slot *slot, StCollector *collector)
{
	const StFtraceStep *step = &slot->step;
	StFtraceTrack *track = step->track;
	int64_t time_ns = settle_time(step);
	StRecord record = {ST_RECORD(ST_RECORD_THREAD_NAME, time_ns, ST_ID_NONE, track->tid,
				     track->tid == ST_ID_NONE ? track->home_cpu : step->cpu)};
	track->has_records = true;
	if (step->kind != ST_RECORD_MARK)
		track->put_indent = step->kind == ST_RECORD_EXIT ? step->indent : -1;
	/* A column may have only the start of a name, whereas the scheduler's events have it all.
	 */
	if (G_UNLIKELY(track->name != track->given)) {
		record.name = track->given = track->name;
		if (!window->sched || !st_sched_has_name(window->sched, track->tid))
			st_record_put(collector, &record);
		record.name = NULL;
	}

	/* A task runs before it enters a call, but it leaves its CPU after the event that says so.
	 */
	if (window->sched && step->kind != ST_RECORD_MARK)
		follow_scheduler(window->sched, slot, time_ns, collector);
	put_step(slot, &record, collector);
	if (window->sched && step->kind == ST_RECORD_MARK)
		follow_scheduler(window->sched, slot, time_ns, collector);
}

static void put_oldest(StFtraceWindow *window, StCollector *collector)
{
	const Slot *slot = slot_of(window, window->put++);
	if (is_early_entry(&slot->step))
		return;
	for (const Slot *at = slot; at->caller;)
		put_slot(window, at = slot_of(window, at->caller), collector);
	put_slot(window, slot, collector);
}

uint64_t st_ftrace_window_add(StFtraceWindow *window, const StFtraceStep *step,
			      StCollector *collector)
{
	uint64_t number = window->added++;
	Slot *slot = slot_of(window, number);
	slot->step = *step;
	slot->previous = step->track->last;
	slot->caller = 0;
	step->track->last = number;
	if (is_early_entry(step)) {
		slot->caller = slot_of(window, step->first)->caller;
		slot_of(window, step->first)->caller = number;
	}
	const char **text = step->retval ? &slot->step.retval : &slot->step.arguments;
	if (*text) {
		slot->text = slot->text ? g_string_assign(slot->text, *text) : g_string_new(*text);
		*text = slot->text->str;
	}
	if (window->added - window->put == window->size)
		put_oldest(window, collector);
	return number;
}

bool st_ftrace_window_delay(StFtraceWindow *window, uint64_t number, int64_t time_ns)
{
	if (number >= window->put)
		slot_of(window, number)->step.time_ns = time_ns;
	return number >= window->put;
}

bool st_ftrace_window_flush(StFtraceWindow *window, StCollector *collector)
{
	for (size_t i = 0; i < FLUSHED_STEPS && window->put < window->added; i++)
		put_oldest(window, collector);
	return window->put == window->added;
}

static bool is_too_early(StFtraceCaller caller, int64_t time_ns)
{
	return caller.is_timed && time_ns < caller.start_ns - ST_FTRACE_SLACK_NS;
}

static bool is_callee(StFtraceCaller caller, int32_t indent, int64_t start_ns, int64_t end_ns)
{
	if (caller.indent >= 0)
		return indent > caller.indent && !is_too_early(caller, end_ns);
	/* Both ends are uncertain by a microsecond, so the middle decides. */
	return indent >= 0 && caller.is_timed && start_ns / 2 + end_ns / 2 > caller.start_ns;
}

/* Where the calls that begin at this step begin. */
static int64_t start_of(const StFtraceWindow *window, uint64_t number)
{
	uint64_t caller = slot_of(window, number)->caller;
	return slot_of(window, caller ? caller : number)->step.time_ns;
}

StFtraceCallees st_ftrace_window_callees(const StFtraceWindow *window, const StFtraceTrack *track,
					 StFtraceCaller caller)
{
	StFtraceCallees callees = {0};
	uint64_t number = track->last;
	while (number >= window->put) {
		const StFtraceStep *step = &slot_of(window, number)->step;
		bool is_mark = step->kind == ST_RECORD_MARK;
		uint64_t first = is_mark ? number : step->first;
		int64_t start_ns = first >= window->put ? start_of(window, first) : step->time_ns;
		if (is_mark ? is_too_early(caller, start_ns)
			    : step->kind != ST_RECORD_EXIT ||
				      !is_callee(caller, step->indent, start_ns, step->time_ns))
			return callees;
		callees.is_partial = first < window->put;
		if (callees.is_partial)
			return callees;

		number = slot_of(window, first)->previous;
		/* A mark's indentation says nothing: it is inside by its time, or after a callee.
		 */
		if (!is_mark || (caller.is_timed && start_ns >= caller.start_ns))
			callees = (StFtraceCallees){first, start_ns,
						    number >= window->put
							    ? slot_of(window, number)->step.time_ns
							    : track->put_ns};
	}
	callees.is_partial =
		number && is_callee(caller, track->put_indent, track->put_ns, track->put_ns);
	return callees;
}
