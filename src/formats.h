/* Every reader and writer, with all the parameters of its component. */
#pragma once

#include "read/reader.h"
#include "write/writer.h"

#define ST_READER(id) extern const StReaderClass st_##id##_reader;
#include "readers.def"
#undef ST_READER
#define ST_WRITER(id) extern const StWriterClass st_##id##_writer;
#include "writers.def"
#undef ST_WRITER

/* Both end with NULL. */
extern const StReaderClass *const st_readers[];
extern const StWriterClass *const st_writers[];

/* `inputs` and `clock-offset`. */
extern const StParamSpec st_source_params[];

/* For st_params_new(): ends with NULL. */
typedef struct {
	const StParamSpec *tables[10];
} StTables;

StTables st_formats_source_tables(const StReaderClass *reader);
StTables st_formats_sink_tables(const StWriterClass *writer);
StTables st_formats_filter_tables(void);
