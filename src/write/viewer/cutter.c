#include "write/viewer/cutter.h"

#include <stdio.h>
#include <unistd.h>

#include "base/input.h"
#include "base/slots.h"
#include "base/text.h"

#define BUFFER_BYTES (128 << 10)
#define NO_TRACK ((1u << 25) - 1)

/* A part's file is a run of these. */
typedef struct {
	int64_t time_ns;
	uint32_t function;
	uint32_t track : 25, kind : 3, how : 3, has_details : 1;
} Entry;

/* After an entry that has them. Then come the name and each argument's type, name and value. */
typedef struct {
	int64_t end_ns;
	uint64_t count;
	const char *file;
	uint32_t line, n_args;
	uint64_t text_bytes;
} Details;

typedef struct {
	StSpan span;
	int64_t latest_ns;
	uint64_t n_entries; /* Details count as the entries whose room they take. */
	uint32_t number;    /* Of its file. */
} Part;

struct StCutter {
	char *directory;
	const StRun *run;
	int64_t part_ns;
	uint64_t part_events;
	StSpan span;

	GArray *parts; /* By time. */
	Part *current;
	FILE *file; /* The current part's. */
	char buffer[BUFFER_BYTES];

	StSlots functions, tracks;
	GPtrArray *track_order;
	GString *text;
	GArray *args;
};

StCutter *st_cutter_new(const char *directory, const StRun *run, int64_t part_ns,
			uint64_t part_events)
{
	StCutter *cutter = g_new0(StCutter, 1);
	cutter->directory = g_strdup(directory);
	cutter->run = run;
	cutter->part_ns = MIN(part_ns, ST_TIME_LIMIT_NS);
	cutter->part_events = part_events;
	cutter->span = (StSpan){INT64_MAX, INT64_MIN};
	cutter->parts = g_array_new(FALSE, FALSE, sizeof(Part));
	st_slots_init(&cutter->functions, sizeof(const StFunction *), NULL);
	st_slots_init(&cutter->tracks, sizeof(StTrackCounts), NULL);
	cutter->track_order = g_ptr_array_new();
	cutter->text = g_string_new(NULL);
	cutter->args = g_array_new(FALSE, FALSE, sizeof(StArg));
	return cutter;
}

void st_cutter_free(StCutter *cutter)
{
	st_cutter_close(cutter, NULL);
	g_free(cutter->directory);
	g_array_unref(cutter->parts);
	st_slots_clear(&cutter->functions);
	st_slots_clear(&cutter->tracks);
	g_ptr_array_unref(cutter->track_order);
	g_string_free(cutter->text, TRUE);
	g_array_unref(cutter->args);
	g_free(cutter);
}

static Part *part_at(const StCutter *cutter, size_t index)
{
	return &g_array_index(cutter->parts, Part, index);
}

static char *part_path(const StCutter *cutter, const Part *part)
{
	return g_strdup_printf("%s/scratch-%u", cutter->directory, part->number);
}

static bool fail_write(const StCutter *cutter, GError **error)
{
	return st_fail_errno(error, "cannot write scratch files in %s", cutter->directory);
}

bool st_cutter_close(StCutter *cutter, GError **error)
{
	FILE *file = g_steal_pointer(&cutter->file);
	cutter->current = NULL;
	return !file || !fclose(file) || fail_write(cutter, error);
}

/* The first cell reaches back over the callers that were running before the trace. */
static StSpan grid_cell(const StCutter *cutter, int64_t time_ns)
{
	int64_t first_ns = cutter->run->first_ns, lead_ns = first_ns - ST_MAX_DEPTH;
	if (time_ns < lead_ns) {
		int64_t end_ns = time_ns + 1 + (lead_ns - time_ns - 1) % cutter->part_ns;
		return (StSpan){end_ns - cutter->part_ns, end_ns};
	}
	if (time_ns - first_ns < cutter->part_ns)
		return (StSpan){lead_ns, first_ns + cutter->part_ns};
	int64_t begin_ns = time_ns - (time_ns - first_ns) % cutter->part_ns;
	return (StSpan){begin_ns, begin_ns + cutter->part_ns};
}

/* A full part still takes what happens no later than its own events. */
static inline bool takes(const StCutter *cutter, const Part *part, int64_t time_ns)
{
	return time_ns >= part->span.begin_ns && time_ns < part->span.end_ns &&
	       (part->n_entries < cutter->part_events || time_ns <= part->latest_ns);
}

static Part *find_part(StCutter *cutter, int64_t time_ns)
{
	size_t next = 0;
	for (size_t high = cutter->parts->len; next < high;) {
		size_t middle = (next + high) / 2;
		if (part_at(cutter, middle)->span.begin_ns <= time_ns)
			next = middle + 1;
		else
			high = middle;
	}
	Part *before = next ? part_at(cutter, next - 1) : NULL;
	if (before && takes(cutter, before, time_ns))
		return before;

	Part part = {grid_cell(cutter, time_ns), time_ns, 0, cutter->parts->len};
	if (before && time_ns < before->span.end_ns) {
		part.span = (StSpan){time_ns, before->span.end_ns};
		before->span.end_ns = time_ns;
	}
	g_array_insert_val(cutter->parts, next, part);
	return part_at(cutter, next);
}

static Part *open_part(StCutter *cutter, int64_t time_ns, GError **error)
{
	if (!st_cutter_close(cutter, error))
		return NULL;
	Part *part = find_part(cutter, time_ns);
	if (cutter->parts->len > ST_MAX_PARTS) {
		st_fail(error, ST_ERROR_LIMIT,
			"the trace needs more than the limit of 1,000,000 parts: raise "
			"`part-duration` or `part-events`");
		return NULL;
	}

	g_autofree char *path = part_path(cutter, part);
	cutter->file = fopen(path, "abe");
	if (!cutter->file) {
		fail_write(cutter, error);
		return NULL;
	}
	setvbuf(cutter->file, cutter->buffer, _IOFBF, sizeof(cutter->buffer));
	return part;
}

static void append_text(GString *out, const char *text)
{
	g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

static void put_details(StCutter *cutter, const StEvent *event)
{
	GString *text = g_string_truncate(cutter->text, 0);
	append_text(text, event->name ? event->name : "");
	for (uint32_t i = 0; i < event->n_args; i++) {
		char buffer[ST_ARG_TEXT_BYTES];
		g_string_append_c(text, (char)st_arg_word(&event->args[i]));
		append_text(text, event->args[i].name);
		append_text(text, st_arg_text(&event->args[i], buffer));
	}
	Details details = {event->time_ns, event->count,  event->file,
			   event->line,	   event->n_args, text->len};
	fwrite_unlocked(&details, sizeof(details), 1, cutter->file);
	fwrite_unlocked(text->str, text->len, 1, cutter->file);
	cutter->current->n_entries += text->len / sizeof(Entry);
}

static uint32_t count_on_track(StCutter *cutter, const StEvent *event)
{
	if (!event->track)
		return NO_TRACK;
	StTrackCounts *track = st_slots_get(&cutter->tracks, event->track->index);
	if (G_UNLIKELY(!track->track)) {
		track->track = event->track;
		g_ptr_array_add(cutter->track_order, track);
	}
	track->n_calls += event->kind == ST_EVENT_LEAVE;
	track->n_untimed += event->kind == ST_EVENT_LEAVE && !st_event_is_timed(event);
	track->n_marks += event->kind == ST_EVENT_MARK;
	return event->track->index;
}

bool st_cutter_put(StCutter *cutter, const StEvent *event, GError **error)
{
	bool is_late = event->kind == ST_EVENT_ENCLOSE || event->kind == ST_EVENT_GAP;
	int64_t time_ns = is_late ? event->start_ns : event->time_ns;
	if (G_UNLIKELY(!cutter->current || !takes(cutter, cutter->current, time_ns)))
		cutter->current = open_part(cutter, time_ns, error);
	if (!cutter->current)
		return false;
	cutter->current->n_entries++;
	cutter->current->latest_ns = MAX(cutter->current->latest_ns, time_ns);
	cutter->span.begin_ns = MIN(cutter->span.begin_ns, time_ns);
	cutter->span.end_ns = MAX(cutter->span.end_ns, event->time_ns);

	Entry entry = {
		.time_ns = time_ns,
		.track = count_on_track(cutter, event),
		.kind = event->kind,
		.how = event->kind == ST_EVENT_LEAVE ? event->end : event->begin,
		.has_details = event->n_args || event->name,
	};
	if (event->function) {
		entry.function = event->function->index;
		*(const StFunction **)st_slots_get(&cutter->functions, entry.function) =
			event->function;
	}
	fwrite_unlocked(&entry, sizeof(entry), 1, cutter->file);
	if (entry.has_details)
		put_details(cutter, event);
	return !ferror_unlocked(cutter->file) || fail_write(cutter, error);
}

StSpan st_cutter_span(const StCutter *cutter)
{
	return cutter->span;
}

const GPtrArray *st_cutter_borrow_tracks(const StCutter *cutter)
{
	return cutter->track_order;
}

size_t st_cutter_count_parts(const StCutter *cutter)
{
	return cutter->parts->len;
}

StSpan st_cutter_part_span(const StCutter *cutter, size_t part)
{
	StSpan span = part_at(cutter, part)->span;
	return (StSpan){MAX(span.begin_ns, cutter->span.begin_ns),
			MIN(span.end_ns, cutter->span.end_ns)};
}

/* The event's text lasts until the next peek. */
static bool read_details(StCutter *cutter, StInput *input, StEvent *event)
{
	Details details;
	StBytes bytes = st_input_peek(input, sizeof(details));
	if (bytes.left < sizeof(details))
		return false;
	memcpy(&details, bytes.at, sizeof(details));
	st_input_skip(input, sizeof(details));

	bytes = st_input_peek(input, details.text_bytes);
	event->name = st_bytes_string(&bytes);
	g_array_set_size(cutter->args, details.n_args);
	for (uint32_t i = 0; i < details.n_args; i++) {
		StArg *arg = &g_array_index(cutter->args, StArg, i);
		StArgWord word = st_bytes_u8(&bytes);
		const char *name = st_bytes_string(&bytes);
		*arg = st_arg_from_word(name, st_bytes_string(&bytes), word);
	}
	event->args = (StArg *)cutter->args->data;
	event->n_args = details.n_args;
	event->file = details.file;
	event->line = details.line;
	event->count = details.count;
	if (event->kind == ST_EVENT_GAP)
		event->time_ns = details.end_ns;
	return !bytes.overrun && st_input_skip(input, details.text_bytes);
}

static StEvent decode(const StCutter *cutter, Entry entry)
{
	StEvent event = {entry.kind, entry.how, entry.how, .time_ns = entry.time_ns,
			 .start_ns = entry.time_ns};
	if (entry.track != NO_TRACK)
		event.track = ((StTrackCounts *)st_slots_peek(&cutter->tracks, entry.track))->track;
	if (entry.kind <= ST_EVENT_ENCLOSE)
		event.function =
			*(const StFunction **)st_slots_peek(&cutter->functions, entry.function);
	return event;
}

bool st_cutter_replay(StCutter *cutter, size_t part, StConsumer *consumer, GError **error)
{
	g_autofree char *path = part_path(cutter, part_at(cutter, part));
	g_autoptr(StInput) input = st_input_open(path, error);
	if (!input)
		return false;
	unlink(path);

	Entry entry;
	for (StBytes bytes; (bytes = st_input_peek(input, sizeof(entry))).left >= sizeof(entry);) {
		memcpy(&entry, bytes.at, sizeof(entry));
		st_input_skip(input, sizeof(entry));
		StEvent event = decode(cutter, entry);
		if (entry.has_details && !read_details(cutter, input, &event))
			break;
		st_event_put(consumer, &event);
	}
	return st_input_check(input, error);
}
