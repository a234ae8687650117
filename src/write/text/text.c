/* sink.stacktrace.text: decides which lines there are, and their order. */
#include "base/slots.h"
#include "write/store/cursor.h"
#include "write/text/fold.h"
#include "write/text/layout.h"

/* An entry's line waits to see whether its call is a leaf, but for no more lines than this. */
#define MAX_WAITING 4096

typedef struct {
	StLine line;
	bool is_undecided;
	void *borrowed, *borrowed_results;
} Waiting;

typedef struct {
	StFrame *frames;
	uint32_t n_frames;
} Place;

typedef struct {
	StWriter writer;
	StConsumer lines;
	StConsumer *ordered; /* Takes the events in the order in which they are printed. */
	StStore *store;
	StStage *fold;
	StLayout *layout;
	StOutput *out;
	int64_t min_wait_ns;
	StSlots places; /* For each track, the Place where it waits. */

	StSlots undecided; /* For each track, a Waiting or NULL. */
	size_t head, tail;
	Waiting ring[MAX_WAITING];
} Text;

static void place_clear(Place *place)
{
	g_free(place->frames);
}

static Text *text_of_lines(StConsumer *lines)
{
	return (Text *)((char *)lines - offsetof(Text, lines));
}

static void print_head(Text *text)
{
	Waiting *waiting = &text->ring[text->head++ % MAX_WAITING];
	if (G_UNLIKELY(waiting->is_undecided))
		*(Waiting **)st_slots_get(&text->undecided, waiting->line.event.track->index) =
			NULL;
	st_layout_put(text->layout, &waiting->line);
	if (G_UNLIKELY(waiting->borrowed || waiting->borrowed_results)) {
		g_clear_pointer(&waiting->borrowed, g_free);
		g_clear_pointer(&waiting->borrowed_results, g_free);
	}
}

static void make_leaf(Waiting *entry, const StEvent *leave)
{
	entry->line.is_leaf = true;
	entry->line.end = leave->end;
	entry->line.duration_ns = leave->time_ns - leave->start_ns;
	entry->line.repeats = leave->count;
	if (G_UNLIKELY(leave->n_args)) {
		StEvent copy = *leave;
		entry->borrowed_results = st_event_keep(&copy);
		entry->line.results = copy.args;
		entry->line.n_results = copy.n_args;
	}
}

static void put_line(StConsumer *consumer, const StEvent *event)
{
	Text *text = text_of_lines(consumer);
	Waiting **undecided = st_slots_get(&text->undecided, event->track->index);
	Waiting *entry = g_steal_pointer(undecided);
	if (entry)
		entry->is_undecided = false;

	if (entry && event->kind == ST_EVENT_LEAVE) {
		make_leaf(entry, event);
	} else {
		if (text->tail - text->head == MAX_WAITING)
			print_head(text);
		Waiting *waiting = &text->ring[text->tail++ % MAX_WAITING];
		waiting->line = (StLine){*event, .track_name = event->track->name};
		waiting->borrowed = st_event_keep(&waiting->line.event);
		waiting->is_undecided = event->kind == ST_EVENT_ENTER;
		*undecided = waiting->is_undecided ? waiting : NULL;
	}

	while (text->head < text->tail && !text->ring[text->head % MAX_WAITING].is_undecided)
		print_head(text);
	/* Starting over keeps to the few lines that are in the cache. */
	if (text->head == text->tail)
		text->head = text->tail = 0;
}

/* Of a thread's states only the waits have a line; outside calls, only those with a known cause. */
static bool has_line(const Text *text, const StEvent *change)
{
	return st_event_ends_wait(change) &&
	       change->time_ns - change->start_ns >= text->min_wait_ns &&
	       (change->depth || change->name || change->peer || change->n_frames);
}

static void pass_on(Text *text, const StEvent *event)
{
	if (!text->store)
		st_event_put(text->ordered, event);
	else if (!text->writer.error)
		st_store_put(text->store, event, &text->writer.error);
}

/* A wait's line comes at its end, and its stack at its start. */
static void put_state(Text *text, const StEvent *event)
{
	Place *place = st_slots_get(&text->places, event->track->index);
	StEvent wait = *event;
	wait.frames = place->frames;
	wait.n_frames = place->n_frames;
	if (has_line(text, &wait))
		pass_on(text, &wait);
	place_clear(place);
	*place = (Place){g_memdup2(event->frames, event->n_frames * sizeof(StFrame)),
			 event->n_frames};
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Text *text = (Text *)consumer;
	if (G_UNLIKELY(event->kind == ST_EVENT_STATE)) {
		put_state(text, event);
		return;
	}
	/* Where selection has dropped no frame, the layout's own stack serves, and calls can fold.
	 */
	StEvent plain;
	if (G_UNLIKELY(event->n_frames) && event->kind != ST_EVENT_SAMPLE &&
	    event->n_frames == event->depth + (event->kind == ST_EVENT_ENTER)) {
		plain = *event;
		plain.n_frames = 0;
		event = &plain;
	}
	pass_on(text, event);
}

static void text_idle(StWriter *writer)
{
	Text *text = (Text *)writer;
	if (text->fold)
		text->fold->finish(text->fold);
	while (text->head < text->tail)
		print_head(text);
}

static bool text_finish(StWriter *writer, GError **error)
{
	Text *text = (Text *)writer;
	const GPtrArray *tracks = text->store ? st_store_borrow_tracks(text->store) : NULL;
	for (size_t i = 0; tracks && i < tracks->len && !st_output_is_closed(text->out); i++) {
		if (i)
			st_output_puts(text->out, "\n");
		if (!st_store_replay(text->store, tracks->pdata[i], text->ordered, error))
			return false;
		text_idle(writer);
	}
	text_idle(writer);
	st_layout_finish(text->layout);
	return true;
}

static StWriter *text_open(const StWriterContext *context, GError **error G_GNUC_UNUSED)
{
	Text *text = g_new0(Text, 1);
	text->writer.consumer.put = put;
	text->lines.put = put_line;
	text->out = context->output;
	text->min_wait_ns = st_params_int(context->params, "min-duration");
	text->layout = st_layout_new(context);
	if (st_params_bool(context->params, "group"))
		text->store = st_store_new(g_get_tmp_dir(), (StStoreUses){0});
	if (st_params_bool(context->params, "fold"))
		text->fold = st_fold_new(&text->lines);
	text->ordered = text->fold ? &text->fold->consumer : &text->lines;
	st_slots_init(&text->places, sizeof(Place), (GDestroyNotify)place_clear);
	st_slots_init(&text->undecided, sizeof(Waiting *), NULL);
	return &text->writer;
}

static void text_free(StWriter *writer)
{
	Text *text = (Text *)writer;
	for (; text->head < text->tail; text->head++) {
		g_free(text->ring[text->head % MAX_WAITING].borrowed);
		g_free(text->ring[text->head % MAX_WAITING].borrowed_results);
	}
	if (text->fold)
		text->fold->free(text->fold);
	g_clear_pointer(&text->store, st_store_free);
	st_layout_free(text->layout);
	st_slots_clear(&text->undecided);
	st_slots_clear(&text->places);
	g_free(text);
}

static const StParamSpec params[] = {
	{"timestamps", ST_PARAM_BOOL, "false", .help = "Show each line's time."},
	{"deltas", ST_PARAM_BOOL, "false",
	 .help = "Show the time since the thread's previous line."},
	{"source-lines", ST_PARAM_BOOL, "false", .help = "Show where each function is defined."},
	{"group", ST_PARAM_BOOL, "false",
	 .help = "Print one thread after another, once the trace has ended, instead of "
		 "interleaving them. Depths are then final even where callers are learnt late."},
	{"fold", ST_PARAM_BOOL, "false",
	 .help = "Print a run of identical calls once, with its count and total time."},
	{"backtrace", ST_PARAM_STRINGS,
	 .help = "Print the whole stack at each event or function that matches these globs."},
	{"color", ST_PARAM_CHOICE, "auto", .choices = "auto|always|never",
	 .help = "Colour slow calls and gaps. auto: on a terminal, unless NO_COLOR is set."},
	{0},
};

const StWriterClass st_text_writer = {
	.name = "text",
	.description = "Write an indented call trace",
	.help = "Prints each call with its duration and thread, indented by depth, with other "
		"events, waits and gaps in place. A duration that was not measured has > (at "
		"least) or ~ "
		"(about) before it.",
	.params = params,
	.has_backtraces = true,
	.open = text_open,
	.idle = text_idle,
	.finish = text_finish,
	.free = text_free,
};
