/* How a program was built, as far as that decides what can record it. */
#pragma once

#include "symbols/image.h"

/* The path of the loader that starts it, or NULL. Free it. */
char *st_executable_loader(StImage *executable);
/* Whether the loader starts it, so that libraries can be preloaded. */
bool st_executable_is_dynamic(StImage *executable);
/* Whether it leaves the symbol `name` for the loader to find. */
bool st_executable_imports(StImage *executable, const char *name);
/* Whether it can start another program, as a shell, `env` or `timeout` does. */
bool st_executable_starts_others(StImage *executable);

/* Why preloaded -finstrument-functions hooks saw no call of `name`. `executable` may be NULL. */
char *st_executable_explain_silence(StImage *executable, const char *name);
