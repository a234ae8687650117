/*
 * A plan tells the hooks how to copy one function's arguments, or its return value, into an event.
 * `record` makes plans from DWARF, so the traced program needs no knowledge of types.
 */
#pragma once

#include <stdint.h>

/* The general registers that carry values, in the order in which arguments take them. */
enum { ST_RDI, ST_RSI, ST_RDX, ST_RCX, ST_R8, ST_R9, ST_RAX, ST_GENERAL_REGISTERS };
#define ST_VECTOR_REGISTERS 8

typedef enum {
	ST_FROM_NOWHERE, /* The value cannot be had, and is written as zero. Its index is 0. */
	ST_FROM_GENERAL,
	ST_FROM_VECTOR,
	ST_FROM_STACK,
} StValueSource;
#define ST_VALUE_SOURCES (ST_FROM_STACK + 1)

/*
 * A string is written as one of these in a byte. Then comes its text and a NUL, with "..." before
 * the NUL if it is cut; or its address, if none of it can be read.
 */
typedef enum { ST_STRING_TEXT, ST_STRING_ADDRESS } StStringKind;

typedef struct {
	uint8_t source;	    /* An StValueSource. */
	uint8_t size_bytes; /* 1, 2, 4 or 8; or 0 for a pointer to a string. */
	uint16_t index;	    /* Of the register, or of the word above the return address. */
} StValuePlan;

typedef enum { ST_PLAN_ARGUMENTS, ST_PLAN_RESULT, ST_PLAN_KINDS } StPlanKind;

#define ST_PLAN_MAX_VALUES 32
/* With its ellipsis, a string still fits in a uftrace directory. */
#define ST_PLAN_MAX_TEXT_BYTES 95
#define ST_PLAN_STRING_BYTES (1 + ST_PLAN_MAX_TEXT_BYTES + sizeof("..."))

/*
 * Its values follow the fields of ST_CTF_ENTRY or ST_CTF_EXIT, in an event of the class `event_id`.
 * The next class has them after the fields of ST_CTF_FULL_ENTRY or ST_CTF_FULL_EXIT.
 */
typedef struct {
	uint16_t event_id;
	uint16_t max_bytes; /* The most that the values can take in an event. */
	uint32_t n_values;
	StValuePlan values[];
} StPlan;
