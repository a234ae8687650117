#include "hooks/direct/lanes.h"

#include <sys/mman.h>

/* A coroutine remembers epochs, also from before a fork, so no two lanes should share them. */
#define EPOCHS_APART 0x10001

StLane *st_lane_new(void)
{
	static uint32_t first_epoch;
	StLane *lane = st_process.own->spare_lanes;
	if (lane) {
		st_process.own->spare_lanes = lane->next;
	} else {
		if (!(lane = st_process_map_unforked(sizeof *lane)))
			return NULL;
		lane->stream = (StCtfStream){.trace = &st_process.trace,
					     .ring_bytes = st_process.settings.ring_bytes,
					     .restate = st_calls_restate,
					     .epoch = first_epoch += EPOCHS_APART};
	}
	if (st_calls_init(&lane->own, 0))
		return lane;
	lane->nested = NULL;
	st_lane_retire(lane);
	return NULL;
}

void st_lane_retire(StLane *lane)
{
	while (lane) {
		StLane *nested = lane->nested;
		st_calls_clear(&lane->own);
		lane->nested = NULL;
		lane->guest_tid = 0;
		lane->guard = ST_LANE_IDLE;
		lane->next = st_process.own->spare_lanes;
		st_process.own->spare_lanes = lane;
		lane = nested;
	}
}

void st_lane_start(StLane *lane, int32_t pid, int32_t tid, StCalls *home)
{
	st_lane_retire(lane->nested);
	lane->nested = NULL;
	lane->home = home;
	lane->calls = home ? home : &lane->own;
	lane->guard = ST_LANE_IDLE;
	st_ctf_stream_start(&lane->stream, pid, tid, st_ctf_now(&st_process.trace));
}

/* After pthread_exit() or a cancellation, calls are still open. */
void st_lane_end_thread(StLane *lane)
{
	if (lane->guard != ST_LANE_IDLE)
		st_lane_recover(lane);
	st_calls_land(lane, UINTPTR_MAX - 1, 0, false);
	st_ctf_put(&lane->stream, ST_CTF_THREAD_EXIT, st_ctf_now(&st_process.trace), NULL);
}

void st_lane_trim(StLane *lane)
{
	for (; lane; lane = lane->nested)
		if (lane->guard == ST_LANE_IDLE)
			st_ctf_stream_trim(&lane->stream);
}

StLane *st_lane_nest(StLane *lane)
{
	if (lane->nested)
		return lane->nested;
	ST_LOCKED;
	if (!lane->nested && (lane->nested = st_lane_new()))
		st_lane_start(lane->nested, lane->stream.pid, lane->stream.tid, NULL);
	return lane->nested;
}

/* Finishes the st_calls_publish() that was interrupted, if its event is in the stream. */
static void mend(StLane *lane)
{
	StCtfStream *stream = &lane->stream;
	StCalls *calls = lane->calls;
	bool is_published =
		stream->end &&
		lane->next_end == (uint8_t *)stream->packet + stream->packet->content_bits / 8;
	st_calls_move(calls, is_published ? calls->next_top : calls->top);
	if (is_published)
		stream->at = lane->next_end;
	lane->guard = ST_LANE_IDLE;
}

/* The stream's `last` may be that of an event that was taken back, so this goes on in a new packet.
 */
static void restart(StLane *lane)
{
	if (!lane->stream.lost)
		st_ctf_stream_start(&lane->stream, lane->stream.pid, lane->stream.tid,
				    st_ctf_now(&st_process.trace));
}

static void end_handlers(StLane *lane)
{
	if (!lane)
		return;
	end_handlers(lane->nested);
	if (lane->guard != ST_LANE_IDLE) {
		mend(lane);
		restart(lane);
	}
	lane->calls = &lane->own;
	st_calls_land(lane, UINTPTR_MAX - 1, 0, false);
}

void st_lane_recover(StLane *lane)
{
	ST_SHIELDED;
	if (lane->guard == ST_LANE_IDLE)
		return;
	end_handlers(lane->nested);
	/* Readers merge by time, and the handlers' exits must come first. */
	syscall(SYS_gettid);
	mend(lane);
	restart(lane);
	lane->calls = lane->home ? lane->home : &lane->own;
}

/* A lane that a fork has wiped is not. */
static bool is_busy(const StLane *lane)
{
	return lane && lane->guard > ST_LANE_IDLE;
}

void st_lane_bequeath(StLane *lane, bool is_forking)
{
	for (; is_busy(lane); lane = lane->nested) {
		ST_SHIELDED;
		madvise(lane, sizeof *lane, is_forking ? MADV_KEEPONFORK : MADV_WIPEONFORK);
	}
}

bool st_lane_disown(StLane *lane)
{
	if (!is_busy(lane))
		return false;
	st_ctf_stream_disown(&lane->stream);
	st_lane_disown(lane->nested);
	return true;
}
