#include "read/intel-pt/code.h"

#include "symbols/x86.h"

static const uint8_t *borrow(StPtCode *code, uint64_t address, size_t *size)
{
	StPtStream *stream = code->stream;
	return stream->images ? st_images_borrow_code(stream->images, address, size)
			      : st_space_borrow_code(stream->space, address, size);
}

/* How many bytes of the same segment and mapping lie before `bytes`, which are at `address`. */
static uint64_t count_before(StPtCode *code, uint64_t address, const uint8_t *bytes)
{
	uint64_t low = 0, high = MIN(address, UINT32_MAX);
	while (low < high) {
		uint64_t middle = high - (high - low) / 2;
		size_t size;
		const uint8_t *start = borrow(code, address - middle, &size);
		if (start && size > middle && start + middle == bytes)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* libipt caches the blocks of the files that it maps itself, which is several times faster. */
static void add_section(StPtCode *code, uint64_t address, const uint8_t *bytes, size_t size)
{
	StPlacement place;
	if (!st_space_locate(code->stream->space, address, &place) || !place.image)
		return;
	size_t file_bytes = 0;
	const char *file = elf_rawfile(st_image_borrow_elf(place.image), &file_bytes);
	uint64_t offset = (uintptr_t)bytes - (uintptr_t)file;
	if (offset >= file_bytes)
		return;

	uint64_t before = count_before(code, address, bytes);
	int id = pt_iscache_add_file(code->sections, st_image_path(place.image), offset - before,
				     before + size, address - before);
	/* libdw also opens compressed files, which libipt cannot use. */
	uint8_t mapped[pt_max_insn_size];
	int count =
		id < 0 ? id : pt_iscache_read(code->sections, mapped, sizeof(mapped), id, address);
	if (count > 0 && !memcmp(mapped, bytes, MIN((size_t)count, size)))
		pt_image_add_cached(code->image, code->sections, id, NULL);
}

static int read_memory(uint8_t *buffer, size_t wanted, const struct pt_asid *asid G_GNUC_UNUSED,
		       uint64_t address, void *context)
{
	StPtCode *code = context;
	size_t size;
	const uint8_t *bytes = borrow(code, address, &size);
	if (!bytes) {
		code->missing_address = address;
		return -pte_nomap;
	}
	add_section(code, address, bytes, size);
	memcpy(buffer, bytes, MIN(wanted, size));
	return (int)MIN(wanted, size);
}

void st_pt_code_init(StPtCode *code, StPtStream *stream, struct pt_image_section_cache *sections)
{
	code->stream = stream;
	code->sections = sections;
}

void st_pt_code_clear(StPtCode *code)
{
	g_clear_pointer(&code->image, pt_image_free);
}

void st_pt_code_update(StPtCode *code)
{
	uint64_t version = st_space_version(code->stream->space);
	if (version == code->version)
		return;
	st_pt_code_clear(code);
	code->version = version;
	code->image = pt_image_alloc(NULL);
	pt_image_set_callback(code->image, read_memory, code);
}

static StBranchKind system_branch(uint8_t second_opcode)
{
	switch (second_opcode) {
	case 0x05: /* SYSCALL, SYSENTER. */
	case 0x34:
		return ST_BRANCH_SYSCALL;
	case 0x07: /* SYSRET, SYSEXIT. */
	case 0x35:
		return ST_BRANCH_SYSRET;
	default:
		return ST_PT_NO_BRANCH;
	}
}

/* A block does not give its last instruction's size, nor, if it is indirect, its class. */
static StBranchKind take_branch(StBytes *bytes, enum pt_exec_mode mode)
{
	switch (st_x86_take_opcode(bytes, mode == ptem_64bit)) {
	case 0xe8:
		st_bytes_take(bytes, mode == ptem_16bit ? 2 : 4);
		return ST_BRANCH_CALL;
	case 0xff: {
		unsigned extension = st_x86_take_operand(bytes);
		if (extension == 2 || extension == 3)
			return ST_BRANCH_CALL;
		return extension == 4 || extension == 5 ? ST_BRANCH_JUMP : ST_PT_NO_BRANCH;
	}
	case 0xca: /* Far returns. */
	case 0xcb:
		return ST_BRANCH_RETURN;
	case 0xcd: /* INT n, INT3. */
		st_bytes_u8(bytes);
		return ST_BRANCH_SYSCALL;
	case 0xcc:
		return ST_BRANCH_SYSCALL;
	case 0xcf:
		return ST_BRANCH_IRET;
	case 0x0f:
		return system_branch(st_bytes_u8(bytes));
	default:
		return ST_PT_NO_BRANCH;
	}
}

static inline StPtFact *slot_of(StPtFact *cache, uint64_t key)
{
	return &cache[key * 0x9e3779b97f4a7c15 >> (64 - ST_PT_CACHE_BITS)];
}

const StPtFact *st_pt_code_last_instruction(StPtCode *code, const struct pt_block *block)
{
	StPtFact *fact = slot_of(code->instructions, block->end_ip);
	if (G_LIKELY(fact->from == block->end_ip && fact->version == code->version))
		return fact;

	size_t size = block->size;
	const uint8_t *start = block->truncated ? block->raw : borrow(code, block->end_ip, &size);
	size = MIN(size, pt_max_insn_size);
	StBytes bytes = st_bytes(start, size);
	*fact = (StPtFact){code->version, block->end_ip, .kind = take_branch(&bytes, block->mode)};
	fact->size = size - bytes.left;
	return fact;
}

/* Where the function around `address` starts; or 0. */
static uint64_t find_function(StPtCode *code, uint64_t address)
{
	StPlacement place;
	if (!st_space_locate(code->stream->space, address, &place) || !place.image)
		return 0;
	const StSymbol *symbol = st_symtab_find(st_image_borrow_symtab(place.image), place.address);
	uint64_t start =
		symbol ? symbol->start : st_image_function_start(place.image, place.address);
	return start ? address - (place.address - start) : 0;
}

bool st_pt_code_crosses(StPtCode *code, uint64_t from, uint64_t to, bool is_conditional)
{
	StPtFact *fact = slot_of(code->jumps, from + (to << 20));
	if (G_LIKELY(fact->from == from && fact->to == to && fact->version == code->version))
		return fact->crosses;

	/* Where this knows no functions, the engine may, from a `symbol-map`. */
	uint64_t start = find_function(code, from);
	*fact = (StPtFact){code->version, from, to,
			   .crosses =
				   start != find_function(code, to) || (!start && !is_conditional)};
	return fact->crosses;
}
