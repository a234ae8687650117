/*
 * LTTng's files as records, with no Babeltrace message in between. It is no row of readers.def:
 * source.stacktrace.lttng emits the trace's own events, for any sink to read.
 */
#pragma once

#include "read/reader.h"

extern const StReaderClass st_lttng_reader;
