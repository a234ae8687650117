#include "write/calls/ledger.h"

#include "base/slots.h"
#include "base/text.h"

/* An open call that has arguments. */
typedef struct {
	uint32_t depth;
	size_t start;
} ArgsMark;

typedef struct {
	const StTrack *track;
	StTape tape;
	int64_t last_ns;
	uint64_t n_entered;

	/* The first call since the last gap is long, so that late callers can be added to it. */
	bool has_first;
	uint64_t first_offset, first_entered, n_late;

	bool has_states;
	StStateClock clock;
	uint32_t n_with_args;
	GArray *marks; /* Of ArgsMark. This and `args` are NULL until a call has arguments. */
	GString *args; /* Those of the open calls. */
} Track;

struct StLedger {
	StScratch scratch;
	StSlots by_track;
	GPtrArray *tracks, *functions;
};

static void track_clear(Track *track)
{
	st_tape_clear(&track->tape);
	st_state_clock_clear(&track->clock);
	if (track->args) {
		g_array_unref(track->marks);
		g_string_free(track->args, TRUE);
	}
}

StLedger *st_ledger_new(void)
{
	StLedger *ledger = g_new(StLedger, 1);
	*ledger = (StLedger){.tracks = g_ptr_array_new(), .functions = g_ptr_array_new()};
	st_scratch_init(&ledger->scratch, g_get_tmp_dir());
	st_slots_init(&ledger->by_track, sizeof(Track), (GDestroyNotify)track_clear);
	return ledger;
}

void st_ledger_free(StLedger *ledger)
{
	st_scratch_clear(&ledger->scratch);
	st_slots_clear(&ledger->by_track);
	g_ptr_array_unref(ledger->tracks);
	g_ptr_array_unref(ledger->functions);
	g_free(ledger);
}

const GPtrArray *st_ledger_borrow_tracks(const StLedger *ledger)
{
	return ledger->tracks;
}

const GPtrArray *st_ledger_borrow_functions(const StLedger *ledger)
{
	return ledger->functions;
}

/* Some tracers show large integers in hex. A query needs them to be numbers like the small ones. */
static void append_value(GString *out, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	const char *text = st_arg_text(arg, buffer);
	StArgWord word = st_arg_word(arg);
	guint64 bits;
	if (word == ST_WORD_INTEGER || word == ST_WORD_REAL)
		g_string_append(out, text);
	else if (word == ST_WORD_LITERAL && g_str_has_prefix(text, "0x") &&
		 g_ascii_string_to_unsigned(text + 2, 16, 0, UINT64_MAX, &bits, NULL))
		g_string_append_len(out, buffer, st_put_u64(buffer, bits) - buffer);
	else
		st_text_append_json(out, text);
}

static const ArgsMark *find_mark(const Track *track, uint32_t depth)
{
	if (!track->n_with_args)
		return NULL;
	const ArgsMark *last = &g_array_index(track->marks, ArgsMark, track->n_with_args - 1);
	return last->depth == depth ? last : NULL;
}

static void keep_args(Track *track, const StEvent *event)
{
	if (!track->args) {
		track->marks = g_array_new(FALSE, FALSE, sizeof(ArgsMark));
		track->args = g_string_new(NULL);
	}
	GString *out = track->args;
	if (!find_mark(track, event->depth)) {
		ArgsMark mark = {event->depth, out->len};
		g_array_set_size(track->marks, track->n_with_args++);
		g_array_append_val(track->marks, mark);
	}
	for (uint32_t i = 0; i < event->n_args; i++) {
		const StArg *arg = &event->args[i];
		g_string_append_c(out, ',');
		if (*arg->name)
			st_text_append_json(out, arg->name);
		else
			g_string_append_printf(out, "\"arg%u\"", i + 1);
		append_value(g_string_append_c(out, ':'), arg);
	}
}

static void put_long(StLedger *ledger, Track *track, const StEvent *exit, StCallStates states)
{
	const StFunction *function = exit->function;
	if (function->index >= ledger->functions->len)
		g_ptr_array_set_size(ledger->functions, (int)function->index + 1);
	ledger->functions->pdata[function->index] = (void *)function;
	if (exit->n_args)
		keep_args(track, exit);
	const ArgsMark *mark = find_mark(track, exit->depth);
	if (!track->has_first) {
		track->has_first = true;
		track->first_offset = st_tape_size(&track->tape) + sizeof(StBriefCall);
		track->first_entered = track->n_entered;
	}

	size_t args_bytes = mark ? track->args->len - mark->start : 0;
	size_t size = sizeof(StBriefCall) + sizeof(StEndedCall) + st_ledger_padded(args_bytes);
	StBriefCall *brief = memset(st_tape_extend(&track->tape, &ledger->scratch, size), 0, size);
	brief->is_long = true;
	StEndedCall *call = (StEndedCall *)(brief + 1);
	*call = (StEndedCall){exit->time_ns,
			      exit->time_ns - exit->start_ns,
			      MAX(exit->self_ns, 0),
			      states.total,
			      track->n_entered,
			      args_bytes,
			      function->index,
			      exit->begin,
			      exit->end,
			      exit->call_kind,
			      states.is_whole};
	if (mark) {
		memcpy(call + 1, track->args->str + mark->start, args_bytes);
		g_string_truncate(track->args, mark->start);
		track->n_with_args--;
	}
	track->last_ns = exit->time_ns;
	track->n_entered = 0;
}

/* Returns false if the call does not fit. */
static inline __attribute__((always_inline)) bool put_brief(StLedger *ledger, Track *track,
							    const StEvent *exit, bool is_running)
{
	uint64_t elapsed_ns = (uint64_t)exit->time_ns - track->last_ns;
	int64_t duration_ns = exit->time_ns - exit->start_ns;
	uint32_t index = exit->function->index;
	bool is_plain = exit->begin == ST_SEEN && exit->end == ST_SEEN &&
			exit->call_kind == ST_CALL_FUNCTION && !exit->n_args &&
			!find_mark(track, exit->depth);
	bool fits = !((elapsed_ns | (uint64_t)exit->self_ns) >> ST_BRIEF_TIME_BITS |
		      track->n_entered >> ST_BRIEF_ENTERED_BITS | index >> ST_BRIEF_FUNCTION_BITS);
	if (G_UNLIKELY(!is_plain || !fits || !track->has_first || index >= ledger->functions->len ||
		       !ledger->functions->pdata[index]))
		return false;
	bool has_duration = duration_ns != exit->self_ns;
	StBriefCall *brief = st_tape_extend(&track->tape, &ledger->scratch,
					    sizeof(*brief) + has_duration * sizeof(duration_ns));
	*brief = (StBriefCall){elapsed_ns,	 exit->self_ns, index,
			       track->n_entered, has_duration,	is_running};
	if (has_duration)
		memcpy(brief + 1, &duration_ns, sizeof(duration_ns));
	track->last_ns = exit->time_ns;
	track->n_entered = 0;
	return true;
}

static void put_exit(StLedger *ledger, Track *track, const StEvent *exit, StCallStates states)
{
	bool is_running = states.is_whole &&
			  states.total.ns[ST_STATE_RUNNING] == exit->time_ns - exit->start_ns;
	if (is_running != states.is_whole || !put_brief(ledger, track, exit, is_running))
		put_long(ledger, track, exit, states);
}

/* No more callers can be learnt for the calls so far. */
static void end_stretch(StLedger *ledger, Track *track)
{
	uint64_t n_entered = track->first_entered + track->n_late;
	if (track->n_late)
		st_tape_overwrite(&track->tape, &ledger->scratch,
				  track->first_offset + offsetof(StEndedCall, n_entered),
				  &n_entered, sizeof(n_entered));
	track->has_first = false;
	track->n_late = 0;
}

G_GNUC_NO_INLINE static void put_any(StLedger *ledger, const StEvent *event, GError **error)
{
	Track *track = st_slots_get(&ledger->by_track, event->track->index);
	if (!track->track) {
		track->track = event->track;
		g_ptr_array_add(ledger->tracks, (void *)event->track);
	}
	track->has_states |= event->kind == ST_EVENT_STATE;
	StCallStates states =
		track->has_states ? st_state_clock_put(&track->clock, event) : (StCallStates){0};
	switch (event->kind) {
	case ST_EVENT_ENTER:
		track->n_entered++;
		if (event->n_args)
			keep_args(track, event);
		break;
	case ST_EVENT_LEAVE:
		put_exit(ledger, track, event, states);
		break;
	case ST_EVENT_ENCLOSE:
		track->n_late++;
		break;
	case ST_EVENT_GAP:
		end_stretch(ledger, track);
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
	if (!*error)
		st_scratch_check(&ledger->scratch, error);
}

void st_ledger_put(StLedger *ledger, const StEvent *event, GError **error)
{
	Track *track = st_slots_peek(&ledger->by_track, event->track->index);
	bool is_simple = track && !track->has_states && !ledger->scratch.error;
	if (is_simple && event->kind == ST_EVENT_ENTER && !event->n_args)
		track->n_entered++;
	else if (!is_simple || event->kind != ST_EVENT_LEAVE ||
		 !put_brief(ledger, track, event, false))
		put_any(ledger, event, error);
}

StWindow st_ledger_open(StLedger *ledger, const StTrack *track)
{
	Track *own = st_slots_peek(&ledger->by_track, track->index);
	end_stretch(ledger, own);
	return (StWindow){&own->tape, &ledger->scratch};
}
