#include "record/read-back.h"

#include "convert/discover.h"
#include "read/reading.h"

static bool read_source(const StOwnSource *source, StVisitRecord *visit, void *data, GError **error)
{
	const char *path = *st_params_strings(source->params, "inputs");
	StReading *reading = st_reading_open(source->reader, path, source->params, error);
	if (!reading)
		return false;

	g_auto(StBatch) batch;
	st_batch_init(&batch);
	StRecord scratch = {0};
	for (bool wants_more = true; wants_more && !reading->has_ended; st_batch_empty(&batch)) {
		st_reading_fill(reading, &batch, false);
		for (size_t i = 0; wants_more && i < batch.count; i++)
			wants_more = visit(st_batch_expand(&batch.records[i], &scratch), data);
	}
	bool ok = !reading->error;
	if (!ok)
		g_propagate_error(error, g_steal_pointer(&reading->error));
	st_reading_close(reading, false);
	return ok;
}

bool st_read_back(const char *path, StVisitRecord *visit, void *data, GError **error)
{
	g_autoptr(GError) failure = NULL;
	g_autoptr(GPtrArray) sources = st_discover_own(path, NULL, &failure);
	/* LTTng writes no trace for a program that never loaded it. */
	if (g_error_matches(failure, ST_ERROR, ST_ERROR_UNSUPPORTED))
		return true;
	for (size_t i = 0; !failure && i < sources->len; i++)
		read_source(sources->pdata[i], visit, data, &failure);
	if (!failure)
		return true;
	g_propagate_error(error, g_steal_pointer(&failure));
	return false;
}
