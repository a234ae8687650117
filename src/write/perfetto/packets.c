#include "write/perfetto/packets.h"

#include "base/slots.h"
#include "write/perfetto/fields.h"
#include "write/proto.h"

/*
 * A sequence has a default track, which its events need not name, but also its own copy of each
 * name. So the first few tracks get one each, and the others share those.
 */
#define N_SEQUENCES 8
/* On another sequence, a thread's descriptor would lend that thread to a CPU's slices. */
#define DESCRIPTOR_SEQUENCE N_SEQUENCES

/* Room for a packet's fields, apart from strings and arguments. */
#define PACKET_BYTES (32 * ST_PROTO_FIELD_BYTES)

/* Interned ids. A function has one for its name, category, place and link; those come last. */
enum { KEY_BEGIN = 1, KEY_END, KEY_URL };
enum { CATEGORY_MARK = 1, CATEGORY_GAP };
enum { FIRST_FUNCTION_IID = ST_HOWS };

typedef struct {
	bool is_started;
	int64_t time_ns;
} Sequence;

typedef struct {
	uint32_t iid;
	uint8_t sequences; /* One bit for each that has it. */
	bool has_category, has_place, has_url;
} Interned;

struct StPackets {
	StOutput *output;
	int64_t shift_ns;
	Sequence sequences[N_SEQUENCES];
	StSlots functions;
	uint32_t next_iid;
	uint64_t n_clamped;
	StNamer *names;
};

/* The starts of a packet, and of the one message in it. */
typedef struct {
	char *packet, *message;
} Open;

static Open open_packet(StPackets *packets, unsigned sequence, unsigned field, size_t text_bytes)
{
	char *packet = st_proto_open(st_output_reserve(packets->output, PACKET_BYTES + text_bytes),
				     TRACE_PACKET);
	return (Open){packet, st_proto_open(st_proto_uint(packet, PACKET_SEQUENCE_ID, sequence + 1),
					    field)};
}

static inline void close_packet(StPackets *packets, Open open, char *end)
{
	st_output_advance(packets->output,
			  st_proto_close(open.packet, st_proto_close(open.message, end)));
}

static char *put_entry(char *at, unsigned table, uint32_t iid, const char *text)
{
	char *entry = st_proto_open(at, table);
	return st_proto_close(
		entry, st_proto_string(st_proto_uint(entry, ENTRY_IID, iid), ENTRY_TEXT, text));
}

static char *put_clock(char *at, unsigned id)
{
	char *clock = st_proto_open(at, SNAPSHOT_CLOCK);
	at = st_proto_uint(clock, SNAPSHOT_CLOCK_ID, id);
	at = st_proto_uint(at, SNAPSHOT_CLOCK_TIMESTAMP, 0);
	at = st_proto_uint(at, SNAPSHOT_CLOCK_IS_INCREMENTAL, id == SEQUENCE_CLOCK);
	return st_proto_close(clock, at);
}

G_GNUC_NO_INLINE static void start_sequence(StPackets *packets, unsigned sequence)
{
	packets->sequences[sequence].is_started = true;

	Open open = open_packet(packets, sequence, PACKET_DEFAULTS, 0);
	char *event = st_proto_open(st_proto_uint(open.message, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK),
				    DEFAULTS_TRACK_EVENT);
	char *at = st_proto_close(event, st_proto_uint(event, EVENT_TRACK_UUID, sequence + 1));
	at = st_proto_close(open.message, at);
	at = st_proto_uint(at, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	open.message = st_proto_open(at, PACKET_CLOCK_SNAPSHOT);
	close_packet(packets, open,
		     put_clock(put_clock(open.message, TRACE_CLOCK), SEQUENCE_CLOCK));

	open = open_packet(packets, sequence, PACKET_INTERNED_DATA, 0);
	at = put_entry(open.message, INTERNED_ANNOTATION_NAME, KEY_BEGIN, "begin");
	at = put_entry(at, INTERNED_ANNOTATION_NAME, KEY_END, "end");
	at = put_entry(at, INTERNED_ANNOTATION_NAME, KEY_URL, "url");
	at = put_entry(at, INTERNED_CATEGORY, CATEGORY_MARK, "mark");
	at = put_entry(at, INTERNED_CATEGORY, CATEGORY_GAP, "gap");
	for (StHow how = ST_SEEN + 1; how < ST_HOWS; how++)
		at = put_entry(at, INTERNED_ANNOTATION_STRING, how, st_how_names[how]);
	close_packet(packets, open, at);
}

StPackets *st_packets_new(StOutput *output, int64_t shift_ns, StNamer *names)
{
	StPackets *packets = g_new(StPackets, 1);
	*packets = (StPackets){output, shift_ns, .names = names, .next_iid = FIRST_FUNCTION_IID};
	st_slots_init(&packets->functions, sizeof(Interned), NULL);
	/* Perfetto guesses a file's format from words near its start: put ours there. */
	start_sequence(packets, 0);
	return packets;
}

void st_packets_free(StPackets *packets)
{
	st_slots_clear(&packets->functions);
	g_free(packets);
}

uint64_t st_packets_count_clamped(const StPackets *packets)
{
	return packets->n_clamped;
}

void st_packets_describe_process(StPackets *packets, uint64_t uuid, const StProcess *process)
{
	Open open = open_packet(packets, DESCRIPTOR_SEQUENCE, PACKET_TRACK_DESCRIPTOR,
				strlen(process->name));
	char *inner = st_proto_open(st_proto_uint(open.message, TRACK_UUID, uuid), TRACK_PROCESS);
	char *at = st_proto_uint(inner, PROCESS_PID, process->id);
	if (*process->name)
		at = st_proto_string(at, PROCESS_NAME, process->name);
	close_packet(packets, open, st_proto_close(inner, at));
}

void st_packets_describe_thread(StPackets *packets, uint64_t uuid, const StTrack *track)
{
	Open open = open_packet(packets, DESCRIPTOR_SEQUENCE, PACKET_TRACK_DESCRIPTOR,
				strlen(track->name));
	char *inner = st_proto_open(st_proto_uint(open.message, TRACK_UUID, uuid), TRACK_THREAD);
	char *at = st_proto_uint(inner, THREAD_PID, track->process->id);
	at = st_proto_uint(at, THREAD_TID, track->id);
	if (*track->name)
		at = st_proto_string(at, THREAD_NAME, track->name);
	close_packet(packets, open, st_proto_close(inner, at));
}

void st_packets_describe_track(StPackets *packets, uint64_t uuid, uint64_t parent_uuid,
			       const char *name)
{
	Open open =
		open_packet(packets, DESCRIPTOR_SEQUENCE, PACKET_TRACK_DESCRIPTOR, strlen(name));
	char *at = st_proto_uint(open.message, TRACK_UUID, uuid);
	if (parent_uuid)
		at = st_proto_uint(at, TRACK_PARENT_UUID, parent_uuid);
	close_packet(packets, open, st_proto_string(at, TRACK_NAME, name));
}

static char *put_place(char *at, const char *file, uint32_t line)
{
	at = st_proto_string(at, LOCATION_FILE, file);
	return line ? st_proto_uint(at, LOCATION_LINE, line) : at;
}

static G_GNUC_NO_INLINE void intern(StPackets *packets, unsigned sequence, Interned *interned,
				    const StFunction *function)
{
	const char *file = *function->file ? function->file : function->binary;
	if (!interned->iid)
		*interned = (Interned){packets->next_iid++, 0, *function->category, *file,
				       *function->url};
	interned->sequences |= 1 << sequence;

	uint32_t iid = interned->iid;
	const char *name = st_function_name(function, packets->names);
	Open open = open_packet(packets, sequence, PACKET_INTERNED_DATA,
				strlen(name) + strlen(function->category) + strlen(file) +
					strlen(function->url));
	char *at = put_entry(open.message, INTERNED_EVENT_NAME, iid, name);
	if (interned->has_category)
		at = put_entry(at, INTERNED_CATEGORY, iid, function->category);
	if (interned->has_url)
		at = put_entry(at, INTERNED_ANNOTATION_STRING, iid, function->url);
	if (interned->has_place) {
		char *place = st_proto_open(at, INTERNED_SOURCE_LOCATION);
		at = st_proto_close(place, put_place(st_proto_uint(place, ENTRY_IID, iid), file,
						     *function->file ? function->line : 0));
	}
	close_packet(packets, open, at);
}

static inline unsigned find_sequence(StPackets *packets, uint64_t uuid)
{
	unsigned sequence = (uuid - 1) % N_SEQUENCES;
	if (G_UNLIKELY(!packets->sequences[sequence].is_started))
		start_sequence(packets, sequence);
	return sequence;
}

/* A time is a step from the sequence's last one; what is learnt late gives its time in full. */
static inline char *put_time(StPackets *packets, Sequence *sequence, char *at, int64_t time_ns)
{
	time_ns = (int64_t)((uint64_t)time_ns + packets->shift_ns);
	if (G_UNLIKELY(time_ns < sequence->time_ns)) {
		packets->n_clamped += time_ns < 0;
		at = st_proto_uint(at, PACKET_CLOCK_ID, TRACE_CLOCK);
		return st_proto_uint(at, PACKET_TIMESTAMP, MAX(time_ns, 0));
	}
	at = st_proto_uint(at, PACKET_TIMESTAMP, time_ns - sequence->time_ns);
	sequence->time_ns = time_ns;
	return at;
}

/* Returns where the event's other fields go. */
static inline char *open_event(StPackets *packets, Open *open, uint64_t uuid, int64_t time_ns,
			       unsigned type, size_t text_bytes)
{
	unsigned sequence = find_sequence(packets, uuid);
	open->packet = st_proto_open(st_output_reserve(packets->output, PACKET_BYTES + text_bytes),
				     TRACE_PACKET);
	char *at = put_time(packets, &packets->sequences[sequence], open->packet, time_ns);
	at = st_proto_uint(at, PACKET_SEQUENCE_ID, sequence + 1);
	open->message = st_proto_open(at, PACKET_TRACK_EVENT);
	at = st_proto_uint(open->message, EVENT_TYPE, type);
	return uuid > N_SEQUENCES ? st_proto_uint(at, EVENT_TRACK_UUID, uuid) : at;
}

static char *put_interned_annotation(char *at, unsigned key, uint32_t iid)
{
	char *annotation = st_proto_open(at, EVENT_ANNOTATION);
	at = st_proto_uint(annotation, ANNOTATION_NAME_IID, key);
	return st_proto_close(annotation, st_proto_uint(at, ANNOTATION_STRING_IID, iid));
}

static char *put_value(char *at, const StArg *arg)
{
	char buffer[ST_ARG_TEXT_BYTES];
	/* A float shows as 0.1, not as the double that is exactly equal to it. */
	if (st_arg_word(arg) == ST_WORD_REAL)
		return st_proto_double(at, ANNOTATION_DOUBLE,
				       g_ascii_strtod(st_arg_text(arg, buffer), NULL));
	if (arg->type == ST_ARG_SIGNED || (arg->type == ST_ARG_UNSIGNED && arg->bits <= INT64_MAX))
		return st_proto_uint(at, ANNOTATION_INT, arg->bits);
	/* Perfetto would show an integer of 2^63 or more as negative, so that is text. */
	return st_proto_string(at, ANNOTATION_STRING, st_arg_text(arg, buffer));
}

/* A function's own parameter `end` must not replace what is said of the call's end. */
static const char *arg_name(const StEvent *event, uint32_t i)
{
	static const char *const renamed[][2] = {
		{"begin", "begin_"}, {"end", "end_"}, {"url", "url_"}};
	const char *name = event->args[i].name;
	for (size_t k = 0; event->function && k < G_N_ELEMENTS(renamed); k++)
		if (g_str_equal(name, renamed[k][0]))
			return renamed[k][1];
	return name;
}

G_GNUC_NO_INLINE static char *put_args(char *at, const StEvent *event)
{
	for (uint32_t i = 0; i < event->n_args; i++) {
		char *annotation = st_proto_open(at, EVENT_ANNOTATION);
		at = st_proto_string(annotation, ANNOTATION_NAME, arg_name(event, i));
		at = st_proto_close(annotation, put_value(at, &event->args[i]));
	}
	return at;
}

static inline size_t args_bytes(const StEvent *event)
{
	if (G_LIKELY(!event->n_args))
		return 0;
	return st_args_bytes(event->args, event->n_args) +
	       event->n_args * (4 * ST_PROTO_FIELD_BYTES + ST_ARG_TEXT_BYTES);
}

__attribute__((flatten, noinline)) static void put_enter(StPackets *packets, uint64_t uuid,
							 const StEvent *event)
{
	unsigned sequence = find_sequence(packets, uuid);
	Interned *interned = st_slots_get(&packets->functions, event->function->index);
	if (G_UNLIKELY(!(interned->sequences >> sequence & 1)))
		intern(packets, sequence, interned, event->function);

	Open open;
	char *at = open_event(packets, &open, uuid, event->start_ns, TYPE_SLICE_BEGIN,
			      args_bytes(event));
	at = st_proto_uint(at, EVENT_NAME_IID, interned->iid);
	if (interned->has_category)
		at = st_proto_uint(at, EVENT_CATEGORY_IID, interned->iid);
	if (interned->has_place)
		at = st_proto_uint(at, EVENT_SOURCE_LOCATION_IID, interned->iid);
	if (interned->has_url)
		at = put_interned_annotation(at, KEY_URL, interned->iid);
	if (event->begin != ST_SEEN)
		at = put_interned_annotation(at, KEY_BEGIN, event->begin);
	close_packet(packets, open, event->n_args ? put_args(at, event) : at);
}

__attribute__((flatten, noinline)) static void put_leave(StPackets *packets, uint64_t uuid,
							 const StEvent *event)
{
	Open open;
	char *at =
		open_event(packets, &open, uuid, event->time_ns, TYPE_SLICE_END, args_bytes(event));
	if (event->end != ST_SEEN)
		at = put_interned_annotation(at, KEY_END, event->end);
	close_packet(packets, open, event->n_args ? put_args(at, event) : at);
}

G_GNUC_NO_INLINE static void put_mark(StPackets *packets, uint64_t uuid, const StEvent *event)
{
	size_t text_bytes = strlen(event->name) + (event->line ? strlen(event->file) : 0);
	Open open;
	char *at = open_event(packets, &open, uuid, event->time_ns, TYPE_INSTANT,
			      text_bytes + args_bytes(event));
	at = st_proto_uint(at, EVENT_CATEGORY_IID, CATEGORY_MARK);
	at = st_proto_string(at, EVENT_NAME, event->name);
	if (event->line) {
		char *place = st_proto_open(at, EVENT_SOURCE_LOCATION);
		at = st_proto_close(place, put_place(place, event->file, event->line));
	}
	close_packet(packets, open, put_args(at, event));
}

G_GNUC_NO_INLINE static void put_gap(StPackets *packets, uint64_t uuid, const StEvent *event)
{
	StEvent details = {.args = &(StArg){"lost", ST_ARG_UNSIGNED, .bits = event->count},
			   .n_args = event->count > 0};

	Open open;
	char *at = open_event(packets, &open, uuid, event->start_ns, TYPE_SLICE_BEGIN,
			      strlen(event->name) + args_bytes(&details));
	at = st_proto_uint(at, EVENT_CATEGORY_IID, CATEGORY_GAP);
	at = st_proto_string(at, EVENT_NAME, event->name);
	close_packet(packets, open, put_args(at, &details));
	put_leave(packets, uuid, &(StEvent){.time_ns = event->time_ns});
}

G_GNUC_NO_INLINE static void put_state(StPackets *packets, uint64_t uuid, const StEvent *event)
{
	StArg args[ST_STATE_ARGS];
	StEvent details = {.args = args, .n_args = st_event_list_state_args(event, args)};
	Open open;
	char *at = open_event(packets, &open, uuid, event->start_ns, TYPE_SLICE_BEGIN,
			      args_bytes(&details));
	at = st_proto_string(at, EVENT_CATEGORY, "state");
	at = st_proto_string(at, EVENT_NAME, st_state_names[event->past_state]);
	close_packet(packets, open, put_args(at, &details));
	put_leave(packets, uuid, &(StEvent){.time_ns = event->time_ns});
}

void st_packets_put_arrow_end(StPackets *packets, uint64_t uuid, int64_t time_ns, uint64_t id,
			      bool is_head)
{
	Open open;
	char *at = open_event(packets, &open, uuid, time_ns, TYPE_INSTANT, 0);
	at = st_proto_string(at, EVENT_CATEGORY, "state");
	at = st_proto_string(at, EVENT_NAME, is_head ? "woken" : "wakes");
	close_packet(packets, open,
		     st_proto_fixed64(at, is_head ? EVENT_TERMINATING_FLOW_ID : EVENT_FLOW_ID, id));
}

void st_packets_put(StPackets *packets, uint64_t uuid, const StEvent *event)
{
	switch (event->kind) {
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
		put_enter(packets, uuid, event);
		break;
	case ST_EVENT_LEAVE:
		put_leave(packets, uuid, event);
		break;
	case ST_EVENT_MARK:
		put_mark(packets, uuid, event);
		break;
	case ST_EVENT_GAP:
		put_gap(packets, uuid, event);
		break;
	case ST_EVENT_STATE:
		put_state(packets, uuid, event);
		break;
	case ST_EVENT_SAMPLE:
		g_assert_not_reached();
	}
}
