/* The table of recorders, and the choice among them for one command line. */
#pragma once

#include "record/recorder.h"

#define ST_RECORDER(id) extern const StRecorderClass st_##id##_recorder;
#include "record/recorders.def"
#undef ST_RECORDER

/* Ends with NULL. */
extern const StRecorderClass *const st_recorders[];
/* The options that belong to no one recorder. */
extern const StParamSpec st_record_params[];

/* Those and each recorder's own, for st_params_new(). Free the array. */
const StParamSpec **st_recorders_list_tables(void);

/* Of StActiveRecorder, the leader first. Fails if an option was given that none of them serves. */
GArray *st_recorders_choose(StCapture *capture, GError **error);
