/* Pieces of JSON that several writers share. */
#pragma once

#include "write/writer.h"

/* An argument's value: a number if JavaScript holds it exactly, and otherwise a string. */
void st_json_write_value(StOutput *output, const StArg *arg);

/* A list with one string on each line, as the value of a top-level key. */
void st_json_write_list(StOutput *output, char *const *strings, size_t count);

/* The top-level keys "incomplete" and "filtered", each on lines of its own and before a comma. */
void st_json_write_caveats(StOutput *output, const StRun *run);
