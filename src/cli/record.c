/* The `record` subcommand: its flags become parameters, and src/record does the rest. */
#include "cli/commands.h"
#include "record/recorders.h"
#include "record/run.h"

bool st_record(const StFlags *flags, int *status, GError **error)
{
	g_autofree const StParamSpec **tables = st_recorders_list_tables();
	g_autoptr(StParams) params =
		st_params_new(tables, st_flags_to_dictionary(flags->given, tables), error);
	g_autoptr(GPtrArray) argv = g_ptr_array_copy(flags->operands, NULL, NULL);
	g_ptr_array_add(argv, NULL);
	return params && st_run_recording(params, (char **)argv->pdata, status, error);
}
