/* System mode: a whole machine, with its firmware, its kernel and several CPUs. */
#include "hooks/qemu/console.h"
#include "hooks/qemu/flow.h"
#include "hooks/qemu/mode.h"
#include "hooks/qemu/placement.h"
#include "hooks/qemu/task-names.h"
#include "hooks/qemu/tasks.h"

/* CPUs run in parallel, and must not share a cache line. */
typedef struct {
	StGuestCpu cpu;
	char padding[64];
} Slot;

static struct {
	Slot *slots;
	int n_slots;
	_Atomic uint64_t clock;
	bool shares_translations;
	GHashTable *vectors; /* Their addresses. */

	/* Arguments that the next ones complete. */
	uint64_t image_address;
	bool has_image_address;
	char *console_copy;
} machine;

/*
 * From version 8, QEMU runs a translation wherever the same physical page is mapped, and then the
 * block's own address is not the real one. In real mode the register lacks its segment.
 */
static uint64_t find_address(StGuestCpu *cpu, const StGuestBlock *block)
{
	if (!machine.shares_translations || st_flow_foresee(cpu, block))
		return block->address;
	uint64_t pc = st_qemu_read_register(&cpu->pc);
	return pc > UINT16_MAX && (pc - block->address) % ST_GUEST_PAGE_BYTES == 0 ? pc
										   : block->address;
}

G_GNUC_NO_INLINE static void turn(StGuestCpu *cpu, StGuestBlock *block)
{
	if (G_UNLIKELY(!cpu->thread))
		st_tasks_start_cpu(cpu);
	uint64_t address = find_address(cpu, block);
	if (block->placement &&
	    G_UNLIKELY(!block->placement->is_mapped || address != block->address)) {
		ST_SESSION_LOCKED;
		st_placement_map(block->placement, address - block->address,
				 st_guest_time_before(&machine.clock));
	}
	uint64_t time = st_guest_cpu_now(cpu);
	st_flow_arrive(cpu, block, address, time);
	cpu->executed += block->n_instructions;
	if (G_UNLIKELY(time >= cpu->next_poll))
		cpu->next_poll = st_console_poll(time);
}

static void on_block(unsigned index, void *block)
{
	StGuestCpu *cpu = &machine.slots[index].cpu;
	if (!st_flow_pass(cpu, block))
		turn(cpu, block);
}

static void on_branch(unsigned index, void *data G_GNUC_UNUSED)
{
	machine.slots[index].cpu.edge.has_ended = true;
}

static void on_access(unsigned index, uint32_t info, uint64_t address, void *data)
{
	StAccess access = st_access_unpack(data, &address);
	st_tasks_note_access(&machine.slots[index].cpu, access, info, address);
}

static void on_idle(StQemuId id G_GNUC_UNUSED, unsigned index)
{
	st_console_poll(st_guest_cpu_now(&machine.slots[index].cpu));
}

static void on_end(StQemuId id G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
	uint64_t time = st_guest_time_before(&machine.clock) + 1;
	st_console_finish(time);
	for (int i = 0; i < machine.n_slots; i++)
		st_tasks_update_name(&machine.slots[i].cpu, time);
}

static void learn_vector(StGuestBlock *block)
{
	ST_SESSION_LOCKED;
	block->is_vector = true;
	g_hash_table_add(machine.vectors, (void *)block->address);
}

static bool is_handler(const StGuestBlock *block, uint64_t address G_GNUC_UNUSED)
{
	return block->is_vector;
}

static void find_code(StGuestBlock *block, const uint8_t *host)
{
	if (st_is_kernel_address(block->address))
		st_task_names_note_kernel(block->address, host);
	block->is_vector = g_hash_table_contains(machine.vectors, (void *)block->address);
	block->placement =
		st_placement_find(block->address, host, st_guest_time_before(&machine.clock));
}

static StGuestPlace describe(const StGuestBlock *block, uint64_t address)
{
	return st_placement_describe(block->placement, address,
				     st_guest_time_before(&machine.clock));
}

static void start(StQemuId id, const StQemuInfo *info)
{
	machine.clock = ST_GUEST_FIRST_TIME;
	machine.shares_translations = st_qemu_has_registers();
	machine.vectors = g_hash_table_new(NULL, NULL);
	machine.n_slots = info->max_cpus;
	machine.slots = g_new0(Slot, info->max_cpus);
	for (int i = 0; i < info->max_cpus; i++)
		machine.slots[i].cpu =
			(StGuestCpu){st_flow_first_edge(), .clock = &machine.clock, .index = i,
				     .pc = {st_session.architecture->pc_register}};
	/* QEMU's own pid would make two runs differ. */
	uint64_t time = st_guest_time_before(&machine.clock);
	st_session_start(0, time);
	ST_CTF_PUT(&st_session.stream, ST_CTF_PROCESS_NAME, time, {.text = "guest"});
	qemu_plugin_register_vcpu_idle_cb(id, on_idle);
	qemu_plugin_register_atexit_cb(id, on_end, NULL);
}

static bool take_argument(const char *name, const char *value, GError **error)
{
	if (g_str_equal(name, "image")) {
		const uint64_t *address = machine.has_image_address ? &machine.image_address : NULL;
		machine.has_image_address = false;
		return st_placement_add_image(value, address, error);
	}
	if (g_str_equal(name, "console-log") && machine.console_copy)
		return st_console_open(machine.console_copy, value, error);

	if (g_str_equal(name, "image-address")) {
		machine.image_address = g_ascii_strtoull(value, NULL, 0);
		machine.has_image_address = true;
	} else if (g_str_equal(name, "console")) {
		machine.console_copy = g_strdup(value);
	} else {
		return st_fail(error, ST_ERROR_PARAMETER, "`%s` is not for system mode", name);
	}
	return true;
}

const StGuestMode st_system_mode = {take_argument, start,     find_code,  describe,    on_block,
				    on_branch,	   on_access, is_handler, learn_vector};
