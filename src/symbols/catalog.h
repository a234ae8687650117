/*
 * The catalog holds the functions of a run. Given a name and a source place, it returns the one
 * StFunction for them, and on first sight demangles the name, shortens it and makes its link. So
 * two functions are the same exactly when their pointers are. Everything that it returns lasts
 * until the catalog is freed.
 */
#pragma once

#include "base/params.h"
#include "symbols/function.h"

typedef struct StCatalog StCatalog;

/* `params` has `demangle` and `source-url`, or is NULL for neither. */
StCatalog *st_catalog_new(const StParams *params, GError **error);
void st_catalog_free(StCatalog *catalog);

/* `build_id` lasts as long as the catalog. Only that of a function's first call is kept. */
const StFunction *st_catalog_intern(StCatalog *catalog, const StLocation *location,
				    const char *build_id);
const char *st_catalog_keep(StCatalog *catalog, const char *text);
