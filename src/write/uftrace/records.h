/* What happened on the tracks of a uftrace directory: TID.dat and the files beside them. */
#pragma once

#include "write/store/cursor.h"
#include "write/uftrace/payload.h"

typedef struct {
	StFolder *folder;
	StModules *modules;
	int64_t earliest_ns; /* Is subtracted from every time. */
	bool has_perf_file;
	/* Private. */
	GHashTable *event_ids;
	GString *event_list;
	StOutput *messages; /* extern.dat: uftrace's events cannot hold a mark's fields. */
	StOutput *renames;  /* perf-cpu0.dat: the only place for a thread's name. */
	StPayload payload;
	uint64_t too_deep;
} StRecords;

void st_records_init(StRecords *records, StFolder *folder, StModules *modules);
void st_records_clear(StRecords *records);

/* Takes the marks and gaps of all tracks, in time order. */
void st_records_put_message(StRecords *records, const StEvent *event, GError **error);
bool st_records_write_task(StRecords *records, StStore *store, const StTrack *track,
			   GError **error);
bool st_records_finish(StRecords *records, StNotes *notes, GError **error);
