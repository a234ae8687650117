/*
 * The traced code, for the Intel PT decoder. This module hands libipt the bytes that it asks for.
 * It also answers two questions that libipt's blocks leave open: what kind of branch ends a block,
 * and whether a jump leaves its function. Both answers are cached.
 */
#pragma once

#include <intel-pt.h>

#include "read/intel-pt/decoder.h"

#define ST_PT_NO_BRANCH ST_BRANCH_KINDS
#define ST_PT_CACHE_BITS 12

/* A cached answer about the instruction at `from`, which holds for one version of the space. */
typedef struct {
	uint64_t version, from, to;
	StBranchKind kind : 8;
	uint8_t size;
	bool crosses;
} StPtFact;

typedef struct {
	StPtStream *stream;
	struct pt_image_section_cache *sections;
	struct pt_image *image;
	uint64_t version;
	uint64_t missing_address; /* The last that libipt asked for in vain. */
	StPtFact instructions[1 << ST_PT_CACHE_BITS], jumps[1 << ST_PT_CACHE_BITS];
} StPtCode;

/* `code` starts as zeros. */
void st_pt_code_init(StPtCode *code, StPtStream *stream, struct pt_image_section_cache *sections);
void st_pt_code_clear(StPtCode *code);
/* After the stream's space may have changed. It may replace `image`. */
void st_pt_code_update(StPtCode *code);

/* The `kind` and `size` of the block's last instruction. */
const StPtFact *st_pt_code_last_instruction(StPtCode *code, const struct pt_block *block);
/* Whether a jump may leave its function. The engine has no use for the others, which are many. */
bool st_pt_code_crosses(StPtCode *code, uint64_t from, uint64_t to, bool is_conditional);
