#include "components/intake.h"

void st_intake_clear(StIntake *intake)
{
	g_clear_pointer(&intake->second_decoder, st_decoder_free);
	g_clear_pointer(&intake->decoder, st_decoder_free);
	g_clear_pointer(&intake->second_iterator, bt_message_iterator_put_ref);
	g_clear_pointer(&intake->iterator, bt_message_iterator_put_ref);
}

/* A failure here only ends the reading ahead: the first iterator will meet it, and report it. */
static int64_t read_ahead(void *data)
{
	StIntake *intake = data;
	if (!intake->second_decoder) {
		intake->second_decoder = st_decoder_new(&(StDecoderInfo){
			intake->info.engine, .marks = intake->info.marks, .is_second_pass = true});
		intake->second_iterator = intake->upstream.connect(intake->upstream.data);
	}

	bt_message_array_const batch;
	uint64_t count;
	if (!intake->second_iterator || intake->upstream.is_interrupted(intake->upstream.data) ||
	    bt_message_iterator_next(intake->second_iterator, &batch, &count)) {
		bt_current_thread_clear_error();
		return INT64_MAX;
	}

	const bt_clock_snapshot *snapshot = st_glue_snapshot(batch[count - 1]);
	int64_t reached_ns = snapshot ? st_glue_ns(snapshot) : INT64_MIN;
	for (uint64_t i = 0; i < count; i++) {
		st_decoder_put(intake->second_decoder, batch[i], NULL);
		bt_message_put_ref(batch[i]);
	}
	return reached_ns;
}

void st_intake_start(StIntake *intake, bt_message_iterator *iterator, const StUpstream *upstream,
		     StDecoderInfo info)
{
	bt_bool can_rewind = BT_FALSE;
	if (bt_message_iterator_can_seek_beginning(iterator, &can_rewind)) {
		bt_current_thread_clear_error();
		can_rewind = BT_FALSE;
	}
	info.read_ahead = can_rewind ? read_ahead : NULL;
	info.data = intake;
	*intake = (StIntake){st_decoder_new(&info), iterator, info, *upstream};
}
