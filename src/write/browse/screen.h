/* The terminal, through ncurses. Nothing else in the browser knows that library. */
#pragma once

#include "base/error.h"

typedef struct StScreen StScreen;

/* Whether `fd` is a terminal that can be drawn on. It is left as it is. */
bool st_screen_check(int fd, GError **error);
/* Takes the terminal over. Keys are read from it too, so standard input stays free for a trace. */
StScreen *st_screen_open(int fd, GError **error);
/* Restores the terminal. */
void st_screen_free(StScreen *screen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StScreen, st_screen_free)

typedef enum {
	ST_STYLE_PLAIN,
	ST_STYLE_BOLD,
	ST_STYLE_BAR, /* The first and the last line, and the selected row. */
	ST_STYLE_HOT,
	ST_STYLE_WARM,
	ST_STYLE_NOTE,
} StStyle;

/* Starts a new picture, which is shown when a key is next asked for. */
void st_screen_erase(StScreen *screen, int *width, int *height);
/* Draws printable UTF-8, cut at the right edge. Returns the column after it. */
int st_screen_put(StScreen *screen, int y, int x, StStyle style, const char *text);
/* Blanks from `x` to the right edge. */
void st_screen_fill(StScreen *screen, int y, int x, StStyle style);

/* A key is a Unicode character, or one of these. */
enum {
	ST_KEY_ENTER = '\n',
	ST_KEY_ESCAPE = 0x1b,
	ST_KEY_NONE = 0x110000, /* Also after a resize. */
	ST_KEY_QUIT,		/* Ctrl-C, or the terminal has gone. */
	ST_KEY_UP,
	ST_KEY_DOWN,
	ST_KEY_LEFT,
	ST_KEY_RIGHT,
	ST_KEY_PAGE_UP,
	ST_KEY_PAGE_DOWN,
	ST_KEY_HOME,
	ST_KEY_END,
	ST_KEY_BACKSPACE,
	ST_KEY_HELP,
};

int st_screen_read_key(StScreen *screen, bool waits);
