/* The subcommands: `record`, and one for each writer. Help, manuals and parsing all read these. */
#pragma once

#include "cli/flags.h"
#include "formats.h"

#define ST_COMMAND "bt2-stacktrace"

typedef struct {
	char *title;
	const StParamSpec *table;
} StCommandSection;

typedef struct StCommand {
	const char *name;
	const char *summary;	     /* One line. */
	const char *operands;	     /* What follows the name in the usage line. */
	char *help;		     /* One paragraph. */
	const char *examples;	     /* Lines. */
	GArray *sections;	     /* Of StCommandSection. */
	GPtrArray *tables;	     /* Those of the sections, then NULL. */
	const StWriterClass *writer; /* NULL for `record`. */
} StCommand;

/* Of StCommand. */
GPtrArray *st_commands_list(void);

static inline const StParamSpec *const *st_command_tables(const StCommand *command)
{
	return (const StParamSpec *const *)command->tables->pdata;
}

/* The flags that are no component's parameters. */
extern const StParamSpec st_convert_params[];

/* Both may set `status`, in wait()'s form, to how the command is to end. */
bool st_convert(const StWriterClass *writer, StFlags *flags, int *status, GError **error);
bool st_record(const StFlags *flags, int *status, GError **error);
