/* The rows of sink.stacktrace.calls, as CSV or JSON lines. */
#pragma once

#include "write/calls/ledger.h"
#include "write/writer.h"

/* Writes the heading, if the format has one, and a row for each call. The run is over. */
bool st_call_rows_write(const StWriterContext *context, StLedger *ledger, GError **error);
