/* A trace unit: what must be known of one ETM, PTM or ETE to decode its stream. */
#pragma once

#include "model/record.h"

typedef enum { ST_UNIT_ETM4, ST_UNIT_ETE, ST_UNIT_ETM3, ST_UNIT_PTM } StUnitProtocol;

typedef enum {
	ST_TRCCONFIGR,
	ST_TRCTRACEIDR,
	ST_TRCIDR0,
	ST_TRCIDR1,
	ST_TRCIDR2,
	ST_TRCIDR8,
	ST_TRCIDR9,
	ST_TRCIDR10,
	ST_TRCIDR11,
	ST_TRCIDR12,
	ST_TRCIDR13,
	ST_TRCDEVARCH,
	ST_ETMCR,
	ST_ETMTRACEIDR,
	ST_ETMIDR,
	ST_ETMCCER,
	ST_UNIT_REGISTERS
} StUnitRegister;

/* Trace ids from 1 to this name a source; the others are reserved. */
#define ST_UNIT_LAST_ID 0x6f

typedef struct {
	StUnitProtocol protocol;
	uint32_t registers[ST_UNIT_REGISTERS];
	char profile; /* Of the core: 'A', 'R' or 'M'. */
	int64_t cpu;
	bool thread_is_vmid; /* A kernel at EL2 keeps the thread in CONTEXTIDR_EL2. */
} StUnit;

/* An A-profile core's unit, with the registers of a common one. */
StUnit st_unit_usual(StUnitProtocol protocol);
/* Returns false when `name`, in any case, is no register that decoding needs. */
bool st_unit_set_register(StUnit *unit, const char *name, uint32_t value);
void st_unit_set_id(StUnit *unit, unsigned id);
unsigned st_unit_id(const StUnit *unit);
bool st_unit_has_timestamps(const StUnit *unit);

static inline bool st_unit_is_v7(const StUnit *unit)
{
	return unit->protocol == ST_UNIT_ETM3 || unit->protocol == ST_UNIT_PTM;
}

/* Whether an ETMv4's or ETE's return stack is on. */
static inline bool st_unit_has_return_stack(const StUnit *unit)
{
	return !st_unit_is_v7(unit) && unit->registers[ST_TRCCONFIGR] >> 12 & 1;
}
