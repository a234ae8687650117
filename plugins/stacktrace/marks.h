/* The fields of any event, as a mark's arguments. */
#pragma once

#include "glue.h"
#include "model/record.h"

typedef struct StMarkFields StMarkFields;

StMarkFields *st_mark_fields_new(void);
void st_mark_fields_free(StMarkFields *fields);

/* Sets the record's arguments, which last until the next call. */
void st_mark_fields_read(StMarkFields *fields, const bt_event *event, StRecord *record);
