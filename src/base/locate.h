/* The files that come with the command, found from its own place so that a prefix can move. */
#pragma once

#include "base/error.h"

/* Both paths are relative to the command's directory: once installed, and in the build tree. */
char *st_locate(const char *installed, const char *built, GError **error);
