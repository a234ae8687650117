/* Draws a page, with the bar of views above it and the lines of status and keys below it. */
#pragma once

#include "write/browse/page.h"

typedef enum { ST_TAB_TREE, ST_TAB_INVERTED, ST_TAB_FUNCTIONS, ST_TAB_CALLS } StTab;
#define ST_TABS (ST_TAB_CALLS + 1)

/*
 * `status` is printable; if it is empty, the selected function's source line is shown. It settles
 * the page's `selected_y`, and returns how many rows fit.
 */
int st_draw_page(StScreen *screen, StPage *page, StTab tab, const char *status);

/* What the selected row shows, without its text. */
StPageLine st_page_describe_selected(StPage *page);
