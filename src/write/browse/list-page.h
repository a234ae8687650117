/* A page whose few rows are all made in advance. */
#pragma once

#include "write/browse/page.h"

typedef enum {
	ST_LINK_NONE,
	ST_LINK_EVENT,	/* To the event `number` of `track`, among the calls in time order. */
	ST_LINK_FILTER, /* It makes `track` the trace's filter. */
} StLinkKind;

typedef struct {
	uint32_t depth;
	StStyle style;
	const StFunction *function;
	StLinkKind link;
	const StTrack *track;
	uint64_t number;
} StListRow;

StPage *st_list_page_new(StBrowsed *trace, const char *heading, const char *keys);
/* The text may hold anything from a trace. */
void st_list_page_add(StPage *page, StListRow row, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The same text on as many rows as a narrow terminal needs. */
void st_list_page_add_wrapped(StPage *page, StListRow row, const char *text);
/* Selects the row that was added last. */
void st_list_page_select_last(StPage *page);
