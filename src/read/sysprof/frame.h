/* The frames of a Sysprof capture, as sysprof-capture-types.h lays them out. */
#pragma once

#include "base/input.h"
#include "model/record.h"

enum {
	ST_SYSPROF_SAMPLE = 2,
	ST_SYSPROF_MAP = 3,
	ST_SYSPROF_PROCESS = 4,
	ST_SYSPROF_FORK = 5,
	ST_SYSPROF_EXIT = 6,
	ST_SYSPROF_JITMAP = 7,
	ST_SYSPROF_MARK = 10,
	ST_SYSPROF_LOG = 12,
	ST_SYSPROF_FILE_CHUNK = 13,
	ST_SYSPROF_STACK_USER = 18, /* Defined by elfutils' eu-stacktrace. */
};

#define ST_SYSPROF_FRAME_HEADER_BYTES 24

typedef struct {
	uint8_t type;
	int64_t cpu, pid; /* ST_ID_NONE is unknown. */
	int64_t time_ns;  /* Never negative. */
	StBytes whole, body;
} StSysprofFrame;

static inline StSysprofFrame st_sysprof_frame(StBytes whole)
{
	StSysprofFrame frame = {.whole = whole};
	st_bytes_u16(&whole);
	frame.cpu = (int16_t)st_bytes_u16(&whole);
	frame.pid = (int32_t)st_bytes_u32(&whole);
	frame.time_ns = (int64_t)st_bytes_u64(&whole);
	frame.cpu = MAX(frame.cpu, ST_ID_NONE);
	frame.pid = MAX(frame.pid, ST_ID_NONE);
	frame.time_ns = CLAMP(frame.time_ns, 0, ST_TIME_LIMIT_NS);
	frame.type = st_bytes_u64(&whole);
	frame.body = whole;
	return frame;
}

static inline bool st_sysprof_is_sample(const StSysprofFrame *frame)
{
	return frame->type == ST_SYSPROF_SAMPLE || frame->type == ST_SYSPROF_STACK_USER;
}

static inline bool st_sysprof_is_mark(const StSysprofFrame *frame)
{
	return frame->type == ST_SYSPROF_MARK || frame->type == ST_SYSPROF_LOG;
}

/* A change to a process: MAP, PROCESS, FORK or EXIT. */
static inline bool st_sysprof_is_change(const StSysprofFrame *frame)
{
	return frame->type >= ST_SYSPROF_MAP && frame->type <= ST_SYSPROF_EXIT;
}

/* It follows the count of a sample's addresses, or the size of its raw stack. */
static inline int64_t st_sysprof_sample_tid(const StSysprofFrame *frame)
{
	StBytes body = frame->body;
	st_bytes_take(&body, frame->type == ST_SYSPROF_SAMPLE ? 4 : 8);
	int64_t tid = (int32_t)st_bytes_u32(&body);
	return tid > 0 || frame->pid == 0 ? tid : ST_ID_NONE;
}

/* Returns false at the end, and then `damage` is NULL if the capture was whole. */
static inline bool st_sysprof_next_frame(StInput *input, StSysprofFrame *frame, const char **damage)
{
	StBytes start = st_input_peek(input, 2);
	bool is_at_end = !start.left;
	size_t size = st_bytes_u16(&start);
	StBytes whole = st_input_peek(input, size);
	if (start.overrun || whole.left < size) {
		*damage = is_at_end ? NULL : "is cut short";
		return false;
	}
	if (size < ST_SYSPROF_FRAME_HEADER_BYTES || size % 8) {
		*damage = "is damaged";
		return false;
	}
	*frame = st_sysprof_frame(whole);
	return st_input_skip(input, size);
}
