/* The entry point of QEMU's plugin: its arguments, and what it adds to each block of guest code. */
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "hooks/qemu/mode.h"

const StGuestMode *st_guest_mode;

/* QEMU translates the same code again when its cache is full. Blocks are shared, and never freed.
 */
static GHashTable *blocks;
static int block_flags;

static guint hash_block(const void *block)
{
	return g_int64_hash(&((const StGuestBlock *)block)->address);
}

/* They are zeroed first, padding too. */
static gboolean equal_blocks(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(StGuestBlock));
}

static void fetch(const StQemuBlock *translated, size_t index, StGuestInstruction *instruction)
{
	StQemuInstruction *handle = qemu_plugin_tb_get_insn(translated, index);
	*instruction = (StGuestInstruction){handle, qemu_plugin_insn_vaddr(handle)};
	instruction->size = MIN(qemu_plugin_insn_size(handle), sizeof instruction->bytes - 1);
	st_qemu_copy_bytes(handle, instruction->bytes, instruction->size);
}

/* Finds the blocks that may follow without a record: all but calls, returns and tail calls. */
static void find_quiet_ways(StGuestBlock *block)
{
	uint64_t next = block->address + block->size, target = next + block->distance;
	block->quiet[0] = block->quiet[1] = ST_NO_ADDRESS;
	if (!st_session.is_system && block->flow >= ST_FLOW_SYSCALL)
		block->flow = ST_FLOW_ON;
	/* A call to the next instruction only reads its address. */
	if (block->flow == ST_FLOW_CALL && block->target_mask && !block->distance &&
	    !st_guest_mode->describe(block, next).is_start) {
		block->flow = ST_FLOW_ON;
		block->target_mask = 0;
	}

	if (block->flow == ST_FLOW_ON || block->flow == ST_FLOW_CONDITIONAL)
		block->quiet[0] = next;
	if (block->flow == ST_FLOW_ON) {
		block->quiet[1] = block->address + block->last; /* It repeats, or did not fit. */
	} else if (block->target_mask &&
		   (block->flow == ST_FLOW_JUMP || block->flow == ST_FLOW_CONDITIONAL)) {
		StGuestPlace place = st_guest_mode->describe(block, target);
		bool stays = place.function == block->last_function &&
			     (place.function || st_session.is_system ||
			      block->flow == ST_FLOW_CONDITIONAL);
		/* No tail call leads to a function's middle: that is a cold part, or the way back.
		 */
		if (stays || (place.function && !place.is_start) || place.only_returns)
			block->quiet[1] = target;
	}
}

static StGuestBlock *describe_block(StGuestBlock *block, const uint8_t *host)
{
	ST_SESSION_LOCKED;
	st_guest_mode->find_code(block, host);
	block->place = st_guest_mode->describe(block, block->address);
	block->last_function =
		st_guest_mode->describe(block, block->address + block->last).function;
	find_quiet_ways(block);

	StGuestBlock *kept = g_hash_table_lookup(blocks, block);
	if (!kept)
		g_hash_table_add(blocks, kept = g_memdup2(block, sizeof *block));
	return kept;
}

static void on_translation(StQemuId id G_GNUC_UNUSED, StQemuBlock *translated)
{
	size_t count = qemu_plugin_tb_n_insns(translated);
	if (!count)
		return;
	g_autofree StGuestInstruction *instructions = g_new(StGuestInstruction, count);
	for (size_t i = 0; i < count; i++)
		fetch(translated, i, &instructions[i]);
	const StGuestInstruction *last = &instructions[count - 1];

	StGuestBlock draft;
	memset(&draft, 0, sizeof draft);
	draft.address = instructions->address;
	draft.n_instructions = count;
	draft.last = last->address - draft.address;
	draft.size = draft.last + last->size;
	st_session.architecture->read(&draft, instructions, st_session.is_system);
	StGuestBlock *block = describe_block(&draft, qemu_plugin_insn_haddr(instructions->handle));

	qemu_plugin_register_vcpu_tb_exec_cb(translated, st_guest_mode->on_block, block_flags,
					     block);
	if (block->quiet[0] == ST_NO_ADDRESS && block->quiet[1] == ST_NO_ADDRESS)
		qemu_plugin_register_vcpu_insn_exec_cb(last->handle, st_guest_mode->on_branch,
						       ST_QEMU_NO_REGISTERS, NULL);
	for (size_t i = 0; i < count; i++)
		if (instructions[i].access != ST_ACCESS_NOTHING)
			qemu_plugin_register_vcpu_mem_cb(
				instructions[i].handle, st_guest_mode->on_access,
				ST_QEMU_NO_REGISTERS, ST_QEMU_LOADS_AND_STORES,
				st_access_pack(&instructions[i]));
}

static bool take_argument(const char *argument, GError **error)
{
	StSession *session = &st_session;
	g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
	const char *value = argument + strlen(name) + (argument[strlen(name)] == '=');
	if (g_str_equal(name, "directory"))
		session->directory = g_strdup(value);
	else if (g_str_equal(name, "clock"))
		session->counts_instructions = g_str_equal(value, "instructions");
	else if (g_str_equal(name, "min-duration"))
		session->min_duration = g_ascii_strtoull(value, NULL, 10);
	else if (g_str_equal(name, "ring"))
		session->ring_bytes = g_ascii_strtoull(value, NULL, 10);
	else if (g_str_equal(name, "function"))
		g_ptr_array_insert(session->functions, 0, g_strdup(value));
	else
		return st_guest_mode->take_argument(name, value, error);
	return true;
}

static bool install(StQemuId id, const StQemuInfo *info, int argc, char **argv, GError **error)
{
	static const StArchitecture *const architectures[] = {&st_x86_64, &st_aarch64};
	if (!st_qemu_accept(info, error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
		if (g_str_equal(architectures[i]->name, info->target))
			st_session.architecture = architectures[i];
	if (!st_session.architecture)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "it emulates %s, and only x86_64 and aarch64 can be traced",
			       info->target);
	st_session.is_system = info->is_system;
	st_guest_mode = info->is_system ? &st_system_mode : &st_user_mode;
	st_session.functions = g_ptr_array_new();
	g_ptr_array_add(st_session.functions, NULL);
	for (int i = 0; i < argc; i++)
		if (!take_argument(argv[i], error))
			return false;

	/* `record` first tries whether this QEMU will do, and must not start the guest then. */
	if (!st_session.directory) {
		puts(ST_EMULATION_READY);
		fflush(stdout);
		_exit(0);
	}
	if (!st_session_open(error))
		return false;
	blocks = g_hash_table_new(hash_block, equal_blocks);
	if (info->is_system && st_qemu_has_registers())
		block_flags = ST_QEMU_READS_REGISTERS;
	st_guest_mode->start(id, info);
	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	return true;
}

int qemu_plugin_install(StQemuId id, const StQemuInfo *info, int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	if (install(id, info, argc, argv, &error))
		return 0;
	fprintf(stderr, ST_EMULATION_REFUSAL "%s\n", error->message);
	return 1;
}
