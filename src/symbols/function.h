/*
 * Functions and stack frames, as every output sees them; and StLocation, which is what a tracer
 * says of a place in the code before it has been resolved. The catalog (catalog.h) makes the
 * functions, and never changes one after that, so writers on other threads may read them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * There is one object for each name, binary, source place and category, shared by all processes,
 * and it lasts as long as the run. Strings are valid UTF-8 and never NULL: unknown is "".
 */
typedef struct {
	uint32_t index; /* Dense from 0, for StSlots. Never let it decide the output's bytes. */
	uint32_t line;
	const char *name;   /* Demangled; "binary+0x1f0" or "0x7f0" when it has none. */
	const char *binary; /* The path that the trace gives. */
	const char *file;
	const char *url;      /* From `source-url`, percent-encoded. */
	const char *category; /* Such as a DTrace provider. */
	uint64_t address;     /* In the binary's own addresses where the binary is known. */
	const char *mangled;  /* The symbol that `name` was demangled from, if it was. */
	/* Without types and parameters (see name.h), or `name` itself. Functions can share it. */
	const char *short_name;
	const char *build_id; /* Of the binary, in hex. Unknown where the tracer gave the name. */
} StFunction;

/* A place in a function. */
typedef struct {
	const StFunction *function;
	const char *file; /* Never NULL. */
	uint32_t line;
	bool inlined; /* Into the frame that called it. */
} StFrame;

/* What a tracer says of a place in the code. Any part may be missing: 0, NULL or "". */
typedef struct {
	uint64_t address;
	const char *name; /* Of the function; may be mangled. A name outranks the address. */
	const char *binary;
	const char *file;
	const char *category;
	const char *url;
	uint64_t line;
	uint64_t inlined;
	/* Where execution is: in a sample's frame, or in the caller of an entry or mark. */
	const char *at_file;
	uint64_t at_line;
} StLocation;

static inline bool st_location_is_named(const StLocation *location)
{
	return location->name && *location->name;
}

/* The length of a C++ name without its parameters; of any other, the whole. */
size_t st_function_bare_length(const char *name);
/*
 * Whether a glob matches the full name, the short name, or a C++ name without its return type, its
 * parameters or its own template arguments. This is slow: ask once for each function.
 */
bool st_function_matches(const StFunction *function, const char *const *globs);
/* An order for output, by name first. */
int st_function_compare(const StFunction *a, const StFunction *b);
