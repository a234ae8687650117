/* Text in CSV (RFC 4180), such that no spreadsheet takes it for a formula. */
#pragma once

#include <glib.h>

/* Appends `text` as one quoted field: printable, and with ' before what could start a formula. */
void st_csv_append(GString *out, const char *text);
