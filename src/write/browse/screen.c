#include "write/browse/screen.h"

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

#define CONTROL(letter) ((letter)&0x1f)
/* Another thread may get the signal of a resize, and then no read is interrupted by it. */
#define LOOK_FOR_RESIZE_MS 100

/* ncurses handles these, also to restore the terminal. Its handlers must not outlast a plugin. */
static const int signals[] = {SIGINT, SIGTERM, SIGTSTP, SIGWINCH};

struct StScreen {
	FILE *input, *output;
	SCREEN *curses;
	char *old_locale;
	struct sigaction old_actions[G_N_ELEMENTS(signals)];
};

static bool fail_terminal(GError **error)
{
	const char *name = g_getenv("TERM");
	return st_fail(error, ST_ERROR_UNSUPPORTED,
		       "cannot draw on a terminal of the type `%s`; set TERM, as in TERM=xterm",
		       name ? name : "");
}

bool st_screen_check(int fd, GError **error)
{
	if (!isatty(fd))
		return st_fail(
			error, ST_ERROR_PARAMETER,
			"`browse` needs a terminal; for a file or a pipe, use `tree` or `report`");
	int status;
	if (setupterm(NULL, fd, &status) != OK)
		return fail_terminal(error);
	bool can_move = tigetstr("cup") != NULL;
	del_curterm(cur_term);
	return can_move || fail_terminal(error);
}

static void choose_colors(void)
{
	const char *refusal = g_getenv("NO_COLOR");
	if ((refusal && *refusal) || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	init_pair(ST_STYLE_HOT, COLOR_RED, -1);
	init_pair(ST_STYLE_WARM, COLOR_GREEN, -1);
	init_pair(ST_STYLE_NOTE, COLOR_CYAN, -1);
}

StScreen *st_screen_open(int fd, GError **error)
{
	g_autoptr(StScreen) screen = g_new0(StScreen, 1);
	screen->old_locale = g_strdup(setlocale(LC_CTYPE, NULL));
	setlocale(LC_CTYPE, "");
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaction(signals[i], NULL, &screen->old_actions[i]);

	/* A terminal that was handed down is open for reading too; one opened as an output is not.
	 */
	screen->output = fdopen(dup(fd), "w");
	bool is_readable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR;
	const char *name = ttyname(fd);
	screen->input = is_readable ? fdopen(dup(fd), "r") : fopen(name ? name : "", "re");
	if (!screen->input || !screen->output) {
		st_fail_errno(error, "cannot open the terminal");
		return NULL;
	}
	screen->curses = newterm(NULL, screen->output, screen->input);
	if (!screen->curses) {
		fail_terminal(error);
		return NULL;
	}
	raw();
	noecho();
	keypad(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	choose_colors();
	return g_steal_pointer(&screen);
}

void st_screen_free(StScreen *screen)
{
	if (screen->curses) {
		endwin();
		delscreen(screen->curses);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaction(signals[i], &screen->old_actions[i], NULL);
	g_clear_pointer(&screen->input, fclose);
	g_clear_pointer(&screen->output, fclose);
	setlocale(LC_CTYPE, screen->old_locale);
	g_free(screen->old_locale);
	g_free(screen);
}

void st_screen_erase(StScreen *screen G_GNUC_UNUSED, int *width, int *height)
{
	erase();
	*width = getmaxx(stdscr);
	*height = getmaxy(stdscr);
}

static int attributes_of(StStyle style)
{
	switch (style) {
	case ST_STYLE_PLAIN:
		break;
	case ST_STYLE_BOLD:
		return A_BOLD;
	case ST_STYLE_BAR:
		return A_REVERSE;
	case ST_STYLE_HOT:
	case ST_STYLE_WARM:
	case ST_STYLE_NOTE:
		return COLOR_PAIR(style);
	}
	return A_NORMAL;
}

int st_screen_put(StScreen *screen G_GNUC_UNUSED, int y, int x, StStyle style, const char *text)
{
	attrset(attributes_of(style));
	for (bool fits = move(y, x) == OK; fits && *text; text = g_utf8_next_char(text)) {
		wchar_t letter = (wchar_t)g_utf8_get_char(text);
		if (wcwidth(letter) < 0)
			letter = '?';
		fits = x + wcwidth(letter) <= getmaxx(stdscr);
		if (fits) {
			addnwstr(&letter, 1);
			x += wcwidth(letter);
		}
	}
	return x;
}

void st_screen_fill(StScreen *screen, int y, int x, StStyle style)
{
	g_autofree char *blanks = g_strnfill(MAX(getmaxx(stdscr) - x, 0), ' ');
	st_screen_put(screen, y, x, style, blanks);
}

static int translate_special(wint_t key)
{
	static const int pairs[][2] = {
		{KEY_UP, ST_KEY_UP},	     {KEY_DOWN, ST_KEY_DOWN},
		{KEY_LEFT, ST_KEY_LEFT},     {KEY_RIGHT, ST_KEY_RIGHT},
		{KEY_PPAGE, ST_KEY_PAGE_UP}, {KEY_NPAGE, ST_KEY_PAGE_DOWN},
		{KEY_HOME, ST_KEY_HOME},     {KEY_END, ST_KEY_END},
		{KEY_ENTER, ST_KEY_ENTER},   {KEY_BACKSPACE, ST_KEY_BACKSPACE},
		{KEY_F(1), ST_KEY_HELP},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		if (pairs[i][0] == (int)key)
			return pairs[i][1];
	return ST_KEY_NONE;
}

static int translate(wint_t key)
{
	switch (key) {
	case CONTROL('C'):
		return ST_KEY_QUIT;
	case CONTROL('H'):
	case 0x7f:
		return ST_KEY_BACKSPACE;
	case CONTROL('L'):
		clearok(stdscr, true);
		return ST_KEY_NONE;
	case CONTROL('Z'):
		kill(0, SIGTSTP);
		return ST_KEY_NONE;
	default:
		return (int)key;
	}
}

int st_screen_read_key(StScreen *screen, bool waits)
{
	refresh();
	timeout(waits ? LOOK_FOR_RESIZE_MS : 0);
	wint_t key;
	int status;
	while ((status = get_wch(&key)) == ERR) {
		if (!isatty(fileno(screen->input)))
			return ST_KEY_QUIT;
		if (!waits)
			return ST_KEY_NONE;
	}
	return status == KEY_CODE_YES ? translate_special(key) : translate(key);
}
