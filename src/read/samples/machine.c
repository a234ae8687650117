#include "read/samples/machine.h"

StSpace *st_machine_space(StMachine *machine, int64_t pid)
{
	if (pid < 0)
		return machine->kernel;
	StSpace *space = g_hash_table_lookup(machine->spaces, GSIZE_TO_POINTER(pid));
	if (!space) {
		space = st_space_new(machine->symbols, machine->kernel);
		g_hash_table_insert(machine->spaces, GSIZE_TO_POINTER(pid), space);
	}
	return space;
}

static void put(StCollector *collector, const StRecord *record)
{
	StMachine *machine = (StMachine *)collector;
	/* Record times count from the boot, so a rebuild is told by the recording's own date. */
	StRecord dated;
	if (record->kind == ST_RECORD_MAP && !record->map.build_id) {
		dated = *record;
		dated.map.used_ns = machine->recorded_ns;
		record = &dated;
	}

	if (record->kind == ST_RECORD_SAMPLE)
		st_names_announce(machine->names, st_machine_space(machine, record->pid), record,
				  machine->next);
	else if (record->kind == ST_RECORD_MAP)
		st_space_map(st_machine_space(machine, record->pid), &record->map, 0);
	else if (record->kind == ST_RECORD_EXEC)
		st_space_empty(st_machine_space(machine, record->pid));
	else if (record->kind == ST_RECORD_FORK && record->pid >= 0)
		st_space_copy(st_machine_space(machine, record->pid),
			      st_machine_space(machine, record->parent_pid));
	machine->latest_ns = MAX(machine->latest_ns, record->time_ns);
	st_record_put(machine->next, record);
}

StMachine *st_machine_new(const StParams *params, const StInput *recording)
{
	StMachine *machine = g_new0(StMachine, 1);
	machine->collector.put = put;
	machine->recorded_ns = st_input_written_ns(recording);
	machine->symbols = st_symbols_new_for_reading(params);
	machine->kernel = st_space_new(machine->symbols, NULL);
	machine->spaces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)st_space_free);
	machine->names = st_names_new(params, machine->kernel);
	return machine;
}

void st_machine_free(StMachine *machine)
{
	st_names_free(machine->names);
	g_hash_table_unref(machine->spaces);
	st_space_free(machine->kernel);
	st_symbols_free(machine->symbols);
	g_free(machine);
}
