/*
 * The table of functions that Go's runtime keeps for its own tracebacks, .gopclntab. Stripping
 * leaves it. It gives each function's name, source place and frame size, and marks the functions
 * at which a stack begins or changes. Tables of Go 1.18 and later are read; inlining is not.
 */
#pragma once

#include "symbols/sections.h"

/* It points into the file's bytes and owns nothing. Zeros are a table with no functions. */
typedef struct {
	uint32_t n_functions;
	/* Private. */
	uint64_t text_address;
	uint8_t instruction_bytes, pointer_bytes;
	bool has_start_lines;
	StBytes names, units, files, values, functions;
} StGoTable;

/* Any file will do: one that is not Go's has no functions. */
StGoTable st_go_table_find(Elf *elf);
/* The table that begins at `bytes`, which need not be sound. */
StGoTable st_go_table_parse(StBytes bytes);

typedef struct {
	uint64_t start, end;
	const char *name;
	const char *file; /* Or NULL. */
	uint32_t line;
	bool is_outermost;    /* Nothing called it: it begins a goroutine or a thread. */
	bool switches_stacks; /* Its caller's frame may lie on another stack. */
	uint32_t frame_sizes; /* Private. */
} StGoFunction;

/* `index` is below `n_functions`. Functions are in the order of their addresses. */
StGoFunction st_go_function_at_index(const StGoTable *table, uint32_t index);
bool st_go_function_find(const StGoTable *table, uint64_t address, StGoFunction *function);
/* How far the stack pointer at `address` is below that at the function's entry; or -1. */
int64_t st_go_frame_bytes(const StGoTable *table, const StGoFunction *function, uint64_t address);
