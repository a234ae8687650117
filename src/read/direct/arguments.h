/*
 * The classes of event that `record --arguments` adds to a trace's metadata. Each is an entry or an
 * exit of events.def, followed by a structure `args` with one function's values.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "hooks/ctf/layout.h"
#include "hooks/direct/plan.h"
#include "model/arg.h"

typedef struct {
	StCtfEvent base;
	GArray *members;
} StCallClass;

typedef struct StCallClasses StCallClasses;

StCallClasses *st_call_classes_new(const char *metadata, GError **error);
void st_call_classes_free(StCallClasses *classes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StCallClasses, st_call_classes_free)

/* NULL if `id` is none of them. */
const StCallClass *st_call_classes_find(const StCallClasses *classes, unsigned id);
/* Reads `args`, and returns how many they are. Their strings lie in the class or in `bytes`. */
size_t st_call_class_read(const StCallClass *class, StBytes *bytes, StArg args[ST_PLAN_MAX_VALUES]);
