/* Compresses what is written to it into an output, as one gzip stream. */
#pragma once

#include "base/output.h"

typedef struct StGzip StGzip;

StGzip *st_gzip_new(StOutput *output);
/* Ends the stream too. */
void st_gzip_free(StGzip *gzip);

/* As st_output_reserve() and st_output_advance(). */
char *st_gzip_reserve(StGzip *gzip, size_t size);
void st_gzip_advance(StGzip *gzip, const char *end);
