/* Copies the fields of a Babeltrace structure to a C one, by a table. Names are looked up once. */
#pragma once

#include "glue.h"
#include "model/arg-list.h"
#include "model/schema.h"

typedef enum {
	ST_COPY_UNSIGNED,
	ST_COPY_SIGNED,
	ST_COPY_STRING,
	ST_COPY_BYTES,
	ST_COPY_WORD,
	ST_COPY_ENUMERATION,
	ST_COPY_ARRAY,	   /* Of a record's arguments or frames. */
	ST_COPY_STRUCTURE, /* Of a record's arguments, each with its own type. */
} StCopyKind;

typedef struct {
	StCopyKind kind;
	uint32_t member;
	size_t offset;
	const StField *field;
	struct StCopies *elements;
} StCopy;

/* Starts as zeros. */
typedef struct StCopies {
	size_t count;
	StCopy copies[32];
} StCopies;

/* The target for a table of src/model/schema.h. */
typedef struct {
	StRecord record;
	StExtras extras;
} StDecodedEvent;

/* Where the arrays and texts of one event are kept, until the next. */
typedef struct {
	StArgList args;
	GArray *frames;
} StCopyMemory;

/*
 * Finds in `structure` the fields of `table` that `rivals` does not set. A field of another type
 * than the table's is ignored. Both `structure` and `table` may be NULL.
 */
void st_copies_init(StCopies *copies, const bt_field_class *structure, const StField *table,
		    const StCopies *rivals);
void st_copies_clear(StCopies *copies);
/* Strings in `target` then point into `structure`, or into `memory`. */
void st_copies_run(const StCopies *copies, const bt_field *structure, void *target,
		   StCopyMemory *memory);

/* The index of a structure's member of that name and type, or -1. `structure` may be NULL. */
int64_t st_fields_find_member(const bt_field_class *structure, const char *name,
			      bt_field_class_type type);
