/* From an input port to an engine: the part that the filter and the sinks share. */
#pragma once

#include "messages/decode.h"

/* Makes an iterator on the component's input port; NULL leaves an error cause. */
typedef struct {
	bt_message_iterator *(*connect)(void *data);
	bool (*is_interrupted)(void *data);
	void *data;
} StUpstream;

/* Starts as zeros. */
typedef struct {
	StDecoder *decoder;
	bt_message_iterator *iterator;

	/* Private. */
	StDecoderInfo info;
	StUpstream upstream;
	bt_message_iterator *second_iterator;
	StDecoder *second_decoder;
} StIntake;

/*
 * Takes `iterator`'s reference. `upstream` makes a second one, to read ahead, if need be. `info`
 * has its engine, notes and marks.
 */
void st_intake_start(StIntake *intake, bt_message_iterator *iterator, const StUpstream *upstream,
		     StDecoderInfo info);
void st_intake_clear(StIntake *intake);
