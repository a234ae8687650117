/*
 * The binaries of a uftrace directory: its map, and the .sym and .dbg files that stand in for them.
 * Addresses are our own, since a record has only 48 bits and many functions have no address.
 */
#pragma once

#include "write/writer.h"

#define ST_UFTRACE_SESSION "0000000000000001"

typedef struct StModules StModules;

StModules *st_modules_new(StNamer *names);
void st_modules_free(StModules *modules);

uint64_t st_modules_address(StModules *modules, const StFunction *function);
/* Of "[gap]", a function that stands for one. */
uint64_t st_modules_gap_address(StModules *modules);
/*
 * The address of a namesake that declares `spec` for its arguments, or its return value. A
 * function's values can differ in kind from call to call, and a symbol has only one declaration.
 * These three return 0 or NULL once there are too many.
 */
uint64_t st_modules_declare(StModules *modules, const StFunction *function, const char *spec);
/* For the values of `function`: an address that prints as &name, and the name of an enum type. */
uint64_t st_modules_variable(StModules *modules, const StFunction *function, const char *name);
const char *st_modules_enumeration(StModules *modules, const StFunction *function,
				   const char *body);
bool st_modules_declare_values(const StModules *modules);

bool st_modules_write(const StModules *modules, StFolder *folder, GError **error);

/* `text` as one word that is safe in uftrace's files and in its JSON, and as a file name. */
char *st_modules_word(const char *text);
