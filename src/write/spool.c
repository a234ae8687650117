#include "write/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/slots.h"

/* Small enough to stay in the cache, and for malloc() to use the same pages again. */
#define MEMORY_BYTES (1 << 20)
/* And this for each track, so that many tracks do not make tiny chunks. */
#define TRACK_BYTES 1024

#define FUNCTION_BITS 26

/* A plain entry or exit, soon after the track's last event and on the same CPU, is only this. */
typedef struct {
	uint32_t elapsed_ns;
	uint32_t function : FUNCTION_BITS; /* Its index, of an entry. */
	uint32_t is_entry : 1, how : 3, has_place : 1, is_whole : 1;
} Packed;

typedef struct {
	const char *file;
	uint64_t line;
} Place;

/* Then comes what the event borrowed, to which its pointers are relative once read back. */
typedef struct {
	StEvent event;
	const char *base;
	size_t borrowed_bytes;
} Whole;

typedef struct {
	uint64_t offset, size;
} Chunk;

typedef struct {
	uint64_t position; /* The number of events before it. */
	StEvent entry;
} Caller;

typedef struct {
	GString *buffer;
	GArray *chunks, *callers;
	uint64_t n_events, stretch_start;
	int64_t last_ns;
	int32_t last_cpu;
} Track;

struct StSpool {
	char *directory;
	int fd;
	uint64_t file_bytes;
	size_t buffered_bytes;
	StSlots tracks;
	GPtrArray *order;
	GPtrArray *functions;
};

static void track_clear(Track *track)
{
	g_string_free(track->buffer, TRUE);
	g_array_unref(track->chunks);
	g_array_unref(track->callers);
}

StSpool *st_spool_new(const char *directory)
{
	StSpool *spool = g_new0(StSpool, 1);
	spool->directory = g_strdup(directory);
	spool->fd = -1;
	st_slots_init(&spool->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	spool->order = g_ptr_array_new();
	spool->functions = g_ptr_array_new();
	return spool;
}

void st_spool_free(StSpool *spool)
{
	if (spool->fd >= 0)
		close(spool->fd);
	st_slots_clear(&spool->tracks);
	g_ptr_array_unref(spool->order);
	g_ptr_array_unref(spool->functions);
	g_free(spool->directory);
	g_free(spool);
}

const GPtrArray *st_spool_borrow_tracks(const StSpool *spool)
{
	return spool->order;
}

static bool write_out(StSpool *spool, GError **error)
{
	if (spool->fd < 0) {
		g_autofree char *path = g_build_filename(spool->directory, "spool-XXXXXX", NULL);
		if ((spool->fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600)) < 0)
			return st_fail_errno(error, "cannot write a scratch file in %s",
					     spool->directory);
		unlink(path);
	}

	for (size_t i = 0; i < st_slots_count(&spool->tracks); i++) {
		Track *track = st_slots_peek(&spool->tracks, i);
		if (!track || !track->buffer->len)
			continue;
		Chunk chunk = {spool->file_bytes, track->buffer->len};
		for (ssize_t done = 0, count; done < (ssize_t)chunk.size; done += count)
			if ((count = TEMP_FAILURE_RETRY(write(spool->fd, track->buffer->str + done,
							      chunk.size - done))) < 0)
				return st_fail_errno(error, "cannot write a scratch file in %s",
						     spool->directory);
		spool->file_bytes += chunk.size;
		g_array_append_val(track->chunks, chunk);
		g_string_free(track->buffer, TRUE);
		track->buffer = g_string_new(NULL);
	}
	spool->buffered_bytes = 0;
	return true;
}

static inline void *extend(StSpool *spool, Track *track, size_t size)
{
	spool->buffered_bytes += size;
	if (G_LIKELY(track->buffer->len + size < track->buffer->allocated_len))
		track->buffer->len += size;
	else
		g_string_set_size(track->buffer, track->buffer->len + size);
	return track->buffer->str + track->buffer->len - size;
}

static void pack(StSpool *spool, Track *track, const StEvent *event)
{
	bool is_entry = event->kind == ST_EVENT_ENTER;
	uint64_t elapsed_ns = (uint64_t)event->time_ns - track->last_ns;
	uint32_t function = is_entry ? event->function->index : 0;
	bool is_whole = event->kind > ST_EVENT_LEAVE || event->call_kind || event->n_args ||
			event->n_frames || elapsed_ns > UINT32_MAX ||
			event->cpu != track->last_cpu || function >> FUNCTION_BITS;
	Packed packed = {elapsed_ns,
			 function,
			 is_entry,
			 is_entry ? event->begin : event->end,
			 !is_whole && event->line,
			 is_whole};
	track->last_ns = event->time_ns;
	track->last_cpu = event->cpu;
	if (is_entry && !is_whole) {
		if (packed.function >= spool->functions->len)
			g_ptr_array_set_size(spool->functions, packed.function + 1);
		spool->functions->pdata[packed.function] = (void *)event->function;
	}

	*(Packed *)extend(spool, track, sizeof(Packed)) = packed;
	if (packed.has_place)
		*(Place *)extend(spool, track, sizeof(Place)) = (Place){event->file, event->line};
	if (packed.is_whole) {
		size_t size = (st_event_borrowed_bytes(event) + 7) / 8 * 8;
		Whole *whole =
			memset(extend(spool, track, sizeof(Whole) + size), 0, sizeof(Whole) + size);
		*whole = (Whole){*event, (char *)(whole + 1), size};
		st_event_move_borrowed(&whole->event, whole + 1);
	}
}

bool st_spool_put(StSpool *spool, const StEvent *event, GError **error)
{
	Track *track = st_slots_get(&spool->tracks, event->track->index);
	if (G_UNLIKELY(!track->buffer)) {
		track->buffer = g_string_new(NULL);
		track->chunks = g_array_new(FALSE, FALSE, sizeof(Chunk));
		track->callers = g_array_new(FALSE, FALSE, sizeof(Caller));
		g_ptr_array_add(spool->order, (void *)event->track);
	}
	if (G_UNLIKELY(event->kind == ST_EVENT_ENCLOSE)) {
		Caller caller = {track->stretch_start,
				 {ST_EVENT_ENTER, event->begin, .cpu = event->cpu,
				  .track = event->track, .function = event->function,
				  .time_ns = event->start_ns}};
		g_array_append_val(track->callers, caller);
		return true;
	}

	pack(spool, track, event);
	track->n_events++;
	if (event->kind == ST_EVENT_GAP)
		track->stretch_start = track->n_events;
	size_t limit = MEMORY_BYTES + (size_t)spool->order->len * TRACK_BYTES;
	return spool->buffered_bytes < limit || write_out(spool, error);
}

typedef struct {
	const StFunction *function;
	int64_t start_ns;
	StHow begin;
} Open;

typedef struct {
	const StSpool *spool;
	const Track *track;
	const StTrack *shown;
	StConsumer *consumer;
	GArray *open;
	size_t depth, next_caller;
	uint64_t position;
	int64_t last_ns;
	int32_t last_cpu;
} Replay;

static void replay_event(Replay *replay, StEvent *event)
{
	if (event->kind == ST_EVENT_LEAVE) {
		const Open *open = &g_array_index(replay->open, Open, --replay->depth);
		event->function = open->function;
		event->start_ns = open->start_ns;
		event->begin = open->begin;
	}
	event->depth = replay->depth;
	if (event->kind == ST_EVENT_ENTER) {
		event->start_ns = event->time_ns;
		if (replay->depth == replay->open->len)
			g_array_set_size(replay->open, replay->depth + 1);
		g_array_index(replay->open, Open, replay->depth++) =
			(Open){event->function, event->time_ns, event->begin};
	}
	st_event_put(replay->consumer, event);
}

/* The one learnt last is the outermost. */
static void replay_callers(Replay *replay)
{
	GArray *callers = replay->track->callers;
	size_t first = replay->next_caller;
	while (replay->next_caller < callers->len &&
	       g_array_index(callers, Caller, replay->next_caller).position == replay->position)
		replay->next_caller++;
	for (size_t i = replay->next_caller; i-- > first;)
		replay_event(replay, &g_array_index(callers, Caller, i).entry);
}

static void *relocate(const void *pointer, Whole *whole)
{
	return pointer ? (char *)(whole + 1) + ((uintptr_t)pointer - (uintptr_t)whole->base) : NULL;
}

static size_t unpack_whole(Whole *whole, StEvent *event)
{
	*event = whole->event;
	StArg *args = relocate(event->args, whole);
	event->args = args;
	event->frames = relocate(event->frames, whole);
	event->name = relocate(event->name, whole);
	event->problem = relocate(event->problem, whole);
	for (size_t i = 0; i < event->n_args; i++) {
		args[i].name = relocate(args[i].name, whole);
		if (st_arg_has_text(&args[i]))
			args[i].text = relocate(args[i].text, whole);
	}
	return sizeof(Whole) + whole->borrowed_bytes;
}

static void replay_bytes(Replay *replay, char *bytes, size_t size)
{
	for (size_t at = 0; at < size; replay->position++) {
		replay_callers(replay);
		const Packed *packed = (Packed *)(bytes + at);
		at += sizeof(Packed);
		StEvent event = {packed->is_entry ? ST_EVENT_ENTER : ST_EVENT_LEAVE,
				 packed->how,
				 packed->how,
				 replay->last_cpu,
				 .track = replay->shown,
				 .time_ns = replay->last_ns + packed->elapsed_ns};
		if (packed->is_entry && !packed->is_whole) {
			event.function = replay->spool->functions->pdata[packed->function];
			event.end = ST_SEEN;
		}
		if (packed->has_place) {
			event.file = ((Place *)(bytes + at))->file;
			event.line = ((Place *)(bytes + at))->line;
			at += sizeof(Place);
		}
		if (packed->is_whole)
			at += unpack_whole((Whole *)(bytes + at), &event);
		replay->last_ns = event.time_ns;
		replay->last_cpu = event.cpu;
		replay_event(replay, &event);
	}
}

bool st_spool_replay(StSpool *spool, const StTrack *track, StConsumer *consumer, GError **error)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(Open));
	Replay replay = {spool, st_slots_get(&spool->tracks, track->index), track, consumer, open};
	for (size_t i = 0; i < replay.track->chunks->len; i++) {
		const Chunk *chunk = &g_array_index(replay.track->chunks, Chunk, i);
		g_autofree char *bytes = g_malloc(chunk->size);
		errno = EIO;
		if (pread(spool->fd, bytes, chunk->size, (off_t)chunk->offset) !=
		    (ssize_t)chunk->size)
			return st_fail_errno(error, "cannot read a scratch file in %s",
					     spool->directory);
		replay_bytes(&replay, bytes, chunk->size);
	}
	replay_bytes(&replay, replay.track->buffer->str, replay.track->buffer->len);
	return true;
}
