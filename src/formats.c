#include "formats.h"

#include "convert/conversion.h"
#include "write/names.h"

const StReaderClass *const st_readers[] = {
#define ST_READER(id) &st_##id##_reader,
#include "readers.def"
	NULL,
};

const StWriterClass *const st_writers[] = {
#define ST_WRITER(id) &st_##id##_writer,
#include "writers.def"
	NULL,
};

const StParamSpec st_source_params[] = {
	{"inputs", ST_PARAM_STRINGS, .required = true,
	 .help = "The paths to read, each a recording of its own; \"-\" is standard input."},
	{"clock-offset", ST_PARAM_OFFSET,
	 .help = "Added to every time, to line this input up with another."},
	{0},
};

static const StParamSpec file_params[] = {
	{"path", ST_PARAM_STRING,
	 .help = "The file to write; \"-\" is standard output. An existing file is replaced only "
		 "once the new one is whole."},
	{0},
};

static const StParamSpec folder_params[] = {
	{"path", ST_PARAM_STRING, .help = "The directory to write."},
	{"overwrite", ST_PARAM_BOOL, "false",
	 .help = "Replace a directory that is not empty, once the new one is whole."},
	{0},
};

static const StParamSpec terminal_params[] = {
	{"path", ST_PARAM_STRING, .help = "The terminal to use; \"-\" is standard output."},
	{0},
};

StTables st_formats_source_tables(const StReaderClass *reader)
{
	return (StTables){
		{st_source_params, reader->params[0], reader->params[1], reader->params[2]}};
}

StTables st_formats_sink_tables(const StWriterClass *writer)
{
	const StParamSpec *place = writer->writes_folder ? folder_params : file_params;
	if (writer->terminal == ST_TERMINAL_TAKEN_OVER)
		place = terminal_params;
	return writer->params ? (StTables){{place, writer->params, st_names_params,
					    st_conversion_params, ST_PIPELINE_PARAMS}}
			      : (StTables){{place, st_names_params, st_conversion_params,
					    ST_PIPELINE_PARAMS}};
}

StTables st_formats_filter_tables(void)
{
	return (StTables){{ST_PIPELINE_PARAMS}};
}
