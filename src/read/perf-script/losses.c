#include "read/perf-script/losses.h"

#include "base/input.h"
#include "base/slots.h"
#include "read/perf-script/head.h"

#define LOST "PERF_RECORD_LOST"

static bool has_losses(StInput *input)
{
	enum { BLOCK_BYTES = 128 << 10 };
	for (StBytes block; (block = st_input_peek(input, BLOCK_BYTES)).left > strlen(LOST);) {
		if (memmem(block.at, block.left, LOST, strlen(LOST)))
			return true;
		st_input_skip(input, block.left - strlen(LOST));
	}
	return false;
}

bool st_script_losses_find(const char *path, StSched *sched)
{
	bool is_file = !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR);
	g_autoptr(StInput) input = is_file ? st_input_open(path, NULL) : NULL;
	if (!input || !has_losses(input) || !st_input_seek(input, 0))
		return false;

	StSlots last_times;
	st_slots_init(&last_times, sizeof(int64_t), NULL);
	for (char *text; (text = st_input_line(input));) {
		StScriptHead head;
		st_script_head_parse(text, text + strlen(text), &head);
		if (!head.has_time || head.cpu < 0 || head.cpu >= ST_SCHED_MAX_CPUS)
			continue;
		int64_t *last_ns = st_slots_get(&last_times, head.cpu);
		if (g_str_equal(head.event, LOST))
			st_sched_lose(sched, head.cpu, *last_ns);
		*last_ns = st_time_clamp(head.time_ns);
	}
	st_slots_clear(&last_times);
	return true;
}
