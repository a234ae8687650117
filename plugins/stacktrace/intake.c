#include "intake.h"

bool st_intake_init(StIntake *intake, const StParams *params, StPipelineNeeds needs,
		    StConsumer *consumer, GError **error)
{
	*intake = (StIntake){.notes = st_notes_new(), .params = params};
	intake->pipeline =
		st_pipeline_new(params, needs, intake->notes, &intake->run, consumer, error);
	return intake->pipeline != NULL;
}

void st_intake_clear(StIntake *intake)
{
	g_clear_pointer(&intake->scout, st_decoder_free);
	g_clear_pointer(&intake->decoder, st_decoder_free);
	g_clear_pointer(&intake->scout_iterator, bt_message_iterator_put_ref);
	g_clear_pointer(&intake->iterator, bt_message_iterator_put_ref);
	g_clear_pointer(&intake->pipeline, st_pipeline_free);
	st_run_clear(&intake->run);
	g_clear_pointer(&intake->notes, st_notes_free);
}

static StDecoderInfo decoder_info(StIntake *intake)
{
	return (StDecoderInfo){st_pipeline_borrow_engine(intake->pipeline), &intake->run,
			       intake->notes, st_params_strings(intake->params, "marks")};
}

/* A failure here only ends the reading ahead: the first iterator will meet it, and report it. */
static int64_t read_ahead(void *data)
{
	StIntake *intake = data;
	if (!intake->scout) {
		StDecoderInfo info = decoder_info(intake);
		info.is_scout = true;
		intake->scout = st_decoder_new(&info);
		intake->scout_iterator = intake->upstream.connect(intake->upstream.data);
	}

	bt_message_array_const batch;
	uint64_t count;
	if (!intake->scout_iterator || intake->upstream.is_interrupted(intake->upstream.data) ||
	    bt_message_iterator_next(intake->scout_iterator, &batch, &count)) {
		bt_current_thread_clear_error();
		return INT64_MAX;
	}

	const bt_clock_snapshot *snapshot = st_glue_snapshot(batch[count - 1]);
	int64_t reached_ns = snapshot ? st_glue_ns(snapshot) : INT64_MIN;
	for (uint64_t i = 0; i < count; i++) {
		st_decoder_put(intake->scout, batch[i], NULL);
		bt_message_put_ref(batch[i]);
	}
	return reached_ns;
}

void st_intake_start(StIntake *intake, bt_message_iterator *iterator, const StUpstream *upstream)
{
	intake->iterator = iterator;
	intake->upstream = *upstream;
	bt_bool can_rewind = BT_FALSE;
	if (bt_message_iterator_can_seek_beginning(iterator, &can_rewind)) {
		bt_current_thread_clear_error();
		can_rewind = BT_FALSE;
	}

	StDecoderInfo info = decoder_info(intake);
	info.read_ahead = can_rewind ? read_ahead : NULL;
	info.data = intake;
	intake->decoder = st_decoder_new(&info);
}

void st_intake_finish(StIntake *intake)
{
	st_decoder_release(intake->decoder, INT64_MAX);
	st_pipeline_finish(intake->pipeline);
}

void st_intake_report(StIntake *intake)
{
	const GPtrArray *traces = st_decoder_borrow_traces(intake->decoder);
	bool is_summarized = false;
	for (size_t i = 0; i < traces->len; i++)
		is_summarized |= ((StTraceInfo *)traces->pdata[i])->is_summarized;
	if (!is_summarized)
		st_engine_summarize(st_pipeline_borrow_engine(intake->pipeline));
	st_notes_print(intake->notes);
}
