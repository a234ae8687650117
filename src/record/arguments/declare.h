/* Describes the values of a signature in the language of CTF's metadata. */
#pragma once

#include "record/arguments/signature.h"

/* A structure with the layout that st_values_copy() writes. Free it. */
char *st_declare_values(const StParameter *parameters, size_t count);
