/* Reads a new recording with our own readers, to learn what it holds. */
#pragma once

#include "base/error.h"
#include "model/record.h"

/* Returns false to hear no more of this trace. */
typedef bool StVisitRecord(const StRecord *record, void *data);

/* Visits the records of each trace at `path`, a trace at a time. No trace at all is no error. */
bool st_read_back(const char *path, StVisitRecord *visit, void *data, GError **error);
