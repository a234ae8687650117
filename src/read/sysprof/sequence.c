#include "read/sysprof/sequence.h"

#include "base/heap.h"
#include "read/samples/order.h"

/* How long frames wait, in the capture's time. */
#define FILE_DISORDER_NS INT64_C(10000000000)
#define STREAM_DISORDER_NS 1000000000
#define ORDER_LIMIT_BYTES (32 << 20)
/* A frame that is this much older than a sample before it in a file is fetched ahead of its place.
 */
#define LATE_NS 1000000000

struct StSysprofSequence {
	StInput *input;
	bool is_stream;
	StOrder *order;
	StHeap late;			  /* An entry's rank is its frame's offset. */
	int64_t previewed_ns, sampled_ns; /* The latest sample that each pass has met; or -1. */
};

StSysprofSequence *st_sysprof_sequence_new(StInput *input)
{
	StSysprofSequence *sequence = g_new(StSysprofSequence, 1);
	*sequence = (StSysprofSequence){input, st_input_size(input) < 0,
					st_order_new(ORDER_LIMIT_BYTES), .previewed_ns = -1,
					.sampled_ns = -1};
	return sequence;
}

void st_sysprof_sequence_free(StSysprofSequence *sequence)
{
	st_order_free(sequence->order);
	st_heap_clear(&sequence->late);
	g_free(sequence);
}

static bool is_of_use(const StSysprofFrame *frame)
{
	return st_sysprof_is_sample(frame) || st_sysprof_is_mark(frame) ||
	       st_sysprof_is_change(frame);
}

/* Both passes must decide alike. `sampled_ns` is the pass's own, and is kept up here. */
static bool is_late(const StSysprofFrame *frame, int64_t *sampled_ns)
{
	if (st_sysprof_is_sample(frame))
		*sampled_ns = MAX(*sampled_ns, frame->time_ns);
	return st_sysprof_is_mark(frame) && frame->time_ns &&
	       frame->time_ns < *sampled_ns - LATE_NS;
}

void st_sysprof_sequence_preview(StSysprofSequence *sequence, const StSysprofFrame *frame,
				 uint64_t offset)
{
	if (is_late(frame, &sequence->previewed_ns))
		st_heap_add(&sequence->late, frame->time_ns, offset, sequence);
}

void st_sysprof_sequence_add(StSysprofSequence *sequence, const StSysprofFrame *frame)
{
	if (!is_of_use(frame) || (is_late(frame, &sequence->sampled_ns) && !sequence->is_stream))
		return;
	if (st_sysprof_is_sample(frame))
		st_order_release(sequence->order,
				 frame->time_ns - (sequence->is_stream ? STREAM_DISORDER_NS
								       : FILE_DISORDER_NS));
	bool is_listed = sequence->sampled_ns < 0 &&
			 (frame->type == ST_SYSPROF_MAP || frame->type == ST_SYSPROF_PROCESS);
	st_order_add(sequence->order, is_listed ? 0 : frame->time_ns, frame->whole, false);
}

void st_sysprof_sequence_end(StSysprofSequence *sequence)
{
	st_order_release(sequence->order, INT64_MAX);
}

static void fetch_first_late(StSysprofSequence *sequence)
{
	uint8_t bytes[UINT16_MAX];
	const StHeapEntry *first = sequence->late.entries;
	StBytes start = st_bytes(bytes, st_input_read_at(sequence->input, first->rank, bytes, 2));
	size_t size = st_input_read_at(sequence->input, first->rank, bytes, st_bytes_u16(&start));
	st_order_add(sequence->order, first->time_ns, st_bytes(bytes, size), false);
	st_heap_remove_first(&sequence->late);
}

bool st_sysprof_sequence_peek(StSysprofSequence *sequence, StSysprofFrame *frame, bool *is_listed)
{
	/* A late frame is older than some sample, so none is left when the order is empty. */
	const StOrdered *oldest = st_order_peek(sequence->order);
	if (oldest && sequence->late.count && sequence->late.entries->time_ns < oldest->time_ns) {
		fetch_first_late(sequence);
		oldest = st_order_peek(sequence->order);
	}
	if (!oldest)
		return false;
	*frame = st_sysprof_frame(st_bytes(oldest->bytes, oldest->size));
	*is_listed = !oldest->time_ns;
	return true;
}

void st_sysprof_sequence_drop(StSysprofSequence *sequence)
{
	st_order_drop(sequence->order);
}
