/* The layouts are those of pcHeader, functab and _func in Go's package runtime. */
#include "symbols/go.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define ROW_BYTES 8
/* The place of `text` in the runtime's moduledata, in words. */
#define MODULE_TEXT_WORD 22

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };

static StBytes from(StBytes bytes, uint64_t offset)
{
	st_bytes_take(&bytes, offset);
	return bytes;
}

static uint32_t u32_at(StBytes bytes, uint64_t offset)
{
	bytes = from(bytes, offset);
	return st_bytes_u32(&bytes);
}

static const char *string_at(StBytes bytes, uint64_t offset)
{
	bytes = from(bytes, offset);
	return st_bytes_string(&bytes);
}

StGoTable st_go_table_parse(StBytes bytes)
{
	StBytes header = bytes;
	uint32_t magic = st_bytes_u32(&header);
	uint16_t padding = st_bytes_u16(&header);
	StGoTable table = {.has_start_lines = magic == MAGIC_1_20};
	table.instruction_bytes = st_bytes_u8(&header);
	size_t word = table.pointer_bytes = st_bytes_u8(&header);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || (word != 4 && word != 8))
		return (StGoTable){0};

	uint64_t n_functions = st_bytes_uint(&header, word);
	st_bytes_take(&header, word); /* The number of files. */
	table.text_address = st_bytes_uint(&header, word);
	StBytes *parts[] = {&table.names, &table.units, &table.files, &table.values,
			    &table.functions};
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		*parts[i] = from(bytes, st_bytes_uint(&header, word));
	if (!header.overrun && n_functions < table.functions.left / ROW_BYTES)
		table.n_functions = n_functions;
	return table;
}

/* In a position-independent binary, a C linker may have merged the table into other data. */
static StGoTable search(StBytes data)
{
	for (; data.left; st_bytes_take(&data, sizeof(uint32_t))) {
		StGoTable table = st_go_table_parse(data);
		if (table.n_functions)
			return table;
	}
	return (StGoTable){0};
}

StGoTable st_go_table_find(Elf *elf)
{
	GElf_Shdr header;
	StGoTable table = st_go_table_parse(st_section_bytes(elf, ".gopclntab"));
	if (!table.n_functions)
		table = st_go_table_parse(st_section_bytes(elf, ".data.rel.ro.gopclntab"));
	if (!table.n_functions && st_section_find(elf, ".go.buildinfo", &header))
		table = search(st_section_bytes(elf, ".data.rel.ro"));

	/* From Go 1.26, only the module's description says where the code begins. */
	if (table.n_functions && !table.text_address) {
		StBytes module = from(st_section_bytes(elf, ".go.module"),
				      MODULE_TEXT_WORD * table.pointer_bytes);
		table.text_address = st_bytes_uint(&module, table.pointer_bytes);
	}
	return table.text_address ? table : (StGoTable){0};
}

static uint32_t take_varint(StBytes *bytes)
{
	uint32_t value = 0;
	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint8_t byte = st_bytes_u8(bytes);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/*
 * A sequence gives a value for each address of a function, as pairs of varints: the change of the
 * value, zigzag-coded, and the length of the code for which it then holds. Returns -1 for none.
 */
static int32_t value_at(const StGoTable *table, uint32_t sequence, uint64_t code_offset)
{
	StBytes bytes = from(table->values, sequence);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; sequence;) {
		uint32_t change = take_varint(&bytes);
		if (bytes.overrun || (!change && end))
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)take_varint(&bytes) * table->instruction_bytes;
		if (code_offset < end)
			return (int32_t)value;
	}
	return -1;
}

static uint64_t start_of(const StGoTable *table, uint64_t index)
{
	return table->text_address + u32_at(table->functions, index * ROW_BYTES);
}

StGoFunction st_go_function_at_index(const StGoTable *table, uint32_t index)
{
	enum { NAME = 4, FRAME_SIZES = 16, FILES = 20, LINES = 24, UNIT = 32, START_LINE = 36 };
	g_assert(index < table->n_functions);
	StBytes fields =
		from(table->functions, u32_at(table->functions, (uint64_t)index * ROW_BYTES + 4));
	StBytes after_id = from(fields, START_LINE + 4 * table->has_start_lines + 1);
	uint8_t flags = st_bytes_u8(&after_id);
	StGoFunction function = {
		.start = start_of(table, index),
		.end = start_of(table, (uint64_t)index + 1),
		.name = string_at(table->names, u32_at(fields, NAME)),
		.is_outermost = flags & FLAG_TOP_FRAME,
		.switches_stacks = flags & FLAG_WRITES_SP,
		.frame_sizes = u32_at(fields, FRAME_SIZES),
	};
	/* Go marks its signal handler as outermost, but the interrupted code has its own stack. */
	if (g_str_equal(function.name, "runtime.sigtramp")) {
		function.is_outermost = false;
		function.switches_stacks = true;
	}

	int32_t file = value_at(table, u32_at(fields, FILES), 0);
	int32_t line = table->has_start_lines ? (int32_t)u32_at(fields, START_LINE)
					      : value_at(table, u32_at(fields, LINES), 0);
	if (file >= 0 && line > 0) {
		uint64_t slot = (uint64_t)u32_at(fields, UNIT) + file;
		function.file = string_at(table->files, u32_at(table->units, 4 * slot));
		function.line = line;
	}
	return function;
}

bool st_go_function_find(const StGoTable *table, uint64_t address, StGoFunction *function)
{
	uint32_t low = 0, high = table->n_functions;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (start_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*function = st_go_function_at_index(table, low - 1);
	return address < function->end;
}

int64_t st_go_frame_bytes(const StGoTable *table, const StGoFunction *function, uint64_t address)
{
	return MAX(value_at(table, function->frame_sizes, address - function->start), -1);
}
