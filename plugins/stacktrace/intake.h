/* From an input port to events: the part that the filter and the sinks share. */
#pragma once

#include "convert/pipeline.h"
#include "decode.h"

/* Makes an iterator on the component's input port; NULL leaves an error cause. */
typedef struct {
	bt_message_iterator *(*connect)(void *data);
	bool (*is_interrupted)(void *data);
	void *data;
} StUpstream;

typedef struct {
	StRun run;
	StNotes *notes;
	StPipeline *pipeline;
	StDecoder *decoder;
	bt_message_iterator *iterator;

	/* Private. */
	const StParams *params;
	StUpstream upstream;
	bt_message_iterator *scout_iterator;
	StDecoder *scout;
} StIntake;

/* Clear it after a failure too. `consumer` need not be ready until the first message. */
bool st_intake_init(StIntake *intake, const StParams *params, StPipelineNeeds needs,
		    StConsumer *consumer, GError **error);
void st_intake_clear(StIntake *intake);

/* Takes `iterator`'s reference. `upstream` makes a second one, to read ahead, if need be. */
void st_intake_start(StIntake *intake, bt_message_iterator *iterator, const StUpstream *upstream);
/* After the last message: ends every open call. */
void st_intake_finish(StIntake *intake);
/* Prints the notes, with a summary unless a filter upstream gives it. */
void st_intake_report(StIntake *intake);
