#include "read/perf-script/line.h"

#include "read/scan.h"

#define NO_BRANCH ST_BRANCH_KINDS
/* The flags of a branch come after at most this many words. */
#define MAX_HEAD_WORDS 24

static char *next_word(char *at)
{
	return st_scan_blanks(st_scan_word(at));
}

/* If the words at `*at` are those of `phrase`, moves past them. A slash begins a remark. */
static bool take_phrase(char **at, const char *phrase)
{
	char *text = *at;
	for (; *phrase; phrase++) {
		if (*phrase == ' ' ? !st_scan_is_blank(*text) : *text != *phrase)
			return false;
		text = *phrase == ' ' ? st_scan_blanks(text) : text + 1;
	}
	if (*text && *text != '/' && !st_scan_is_blank(*text))
		return false;
	*at = next_word(text);
	return true;
}

static bool take_hex(char **at, uint64_t *value)
{
	if (!st_scan_hex_word(at, value))
		return false;
	*at = st_scan_blanks(*at);
	return true;
}

static StBranchKind kind_of_letters(const bool has[static 128])
{
	bool is_far = has['s'] || has['i'];
	if (has['c'] && has['y'])
		return ST_BRANCH_INTERRUPT;
	if (has['c'])
		return is_far ? ST_BRANCH_SYSCALL : ST_BRANCH_CALL;
	if (has['r'])
		return is_far ? ST_BRANCH_IRET : ST_BRANCH_RETURN;
	return has['B'] || has['E'] ? NO_BRANCH : ST_BRANCH_JUMP;
}

/* The letters that old versions print for every branch, and new ones for rare kinds. */
static bool take_letters(char **at, StScriptLine *line)
{
	size_t length = strspn(*at, "bcrosyiABExghDt");
	if (**at != 'b' || *at + length != st_scan_word(*at))
		return false;
	bool has[128] = {false};
	for (size_t i = 0; i < length; i++)
		has[(uint8_t)(*at)[i]] = true;
	line->starts = has['B'];
	line->stops = has['E'];
	line->branch = kind_of_letters(has);
	*at = next_word(*at);
	return true;
}

static bool take_flags(char **at, StScriptLine *line)
{
	static const struct {
		const char *name;
		StBranchKind kind;
	} names[] = {
		{"jcc", ST_BRANCH_JUMP},	 {"call", ST_BRANCH_CALL},
		{"return", ST_BRANCH_RETURN},	 {"jmp", ST_BRANCH_JUMP},
		{"syscall", ST_BRANCH_SYSCALL},	 {"sysret", ST_BRANCH_SYSRET},
		{"int", ST_BRANCH_SYSCALL},	 {"iret", ST_BRANCH_IRET},
		{"hw int", ST_BRANCH_INTERRUPT}, {"async", ST_BRANCH_INTERRUPT},
		{"tx abrt", ST_BRANCH_JUMP},	 {"vmentry", ST_BRANCH_SYSCALL},
		{"vmexit", ST_BRANCH_IRET},
	};
	line->starts = take_phrase(at, "tr strt");
	line->stops = take_phrase(at, "tr end");
	line->branch = NO_BRANCH;
	for (size_t i = 0; i < G_N_ELEMENTS(names) && line->branch == NO_BRANCH; i++)
		if (take_phrase(at, names[i].name))
			line->branch = names[i].kind;
	if (line->branch == NO_BRANCH && !line->starts && !line->stops)
		return take_letters(at, line);
	/* "(x)" in a transaction, and the like. */
	if (**at == '(')
		*at = next_word(*at);
	return true;
}

static char *known(char *name)
{
	return *g_strchomp(name) && !g_str_equal(name, "[unknown]") ? name : NULL;
}

/* "symbol+0x1f (binary)". A symbol may have blanks and parentheses of its own. */
static void parse_names(char *text, StScriptPlace *place)
{
	char *end = text + strlen(g_strchomp(text));
	int open = 0;
	for (char *at = end; end > text && end[-1] == ')' && at-- > text;) {
		open += (*at == ')') - (*at == '(');
		if (open)
			continue;
		if (at == text || st_scan_is_blank(at[-1])) {
			*at = end[-1] = 0;
			place->binary = known(at + 1);
		}
		break;
	}

	char *plus = strrchr(text, '+');
	char *digits = plus && g_str_has_prefix(plus, "+0x") ? plus + 3 : NULL;
	place->has_offset = digits && take_hex(&digits, &place->offset);
	if (place->has_offset)
		*plus = 0;
	place->has_symbol_column = *text != '\0';
	place->symbol = known(text);
}

bool st_script_parse_place(char *text, StScriptPlace *place)
{
	*place = (StScriptPlace){0};
	text = st_scan_blanks(text);
	if (!take_hex(&text, &place->address))
		return false;
	parse_names(text, place);
	return true;
}

/* "type 1 time 1.5 cpu 2 pid 3 tid 4 ip 0x5 code 7: Overflow packet" */
static StScriptKind parse_error(char *at, StScriptLine *line)
{
	StScriptHead *head = &line->head;
	*head = (StScriptHead){.pid = ST_ID_NONE, .tid = ST_ID_NONE, .cpu = ST_ID_NONE};
	line->rest = "perf could not decode the trace";
	for (; *at; at = next_word(at)) {
		if (take_phrase(&at, "time")) {
			head->has_time = st_script_parse_time(at, &head->time_ns) != NULL;
		} else if (take_phrase(&at, "cpu")) {
			st_script_parse_id(at, &head->cpu);
		} else if (take_phrase(&at, "pid")) {
			st_script_parse_id(at, &head->pid);
		} else if (take_phrase(&at, "tid")) {
			st_script_parse_id(at, &head->tid);
		} else if (take_phrase(&at, "code")) {
			if (*next_word(at))
				line->rest = next_word(at);
			break;
		}
	}
	return ST_SCRIPT_ERROR;
}

/* What perf makes of a hardware trace's other packets, and its line of derived figures. */
static bool is_ignored(const char *event)
{
	static const char *const names[] = {"cbr",  "psb", "mwait", "pwre",    "exstop",
					    "pwrx", "evt", "iflag", "ptwrite", "metric"};
	size_t length = strcspn(event, ":");
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (*event == *names[i] && length == strlen(names[i]) &&
		    !memcmp(event, names[i], length))
			return true;
	return false;
}

static char *find_arrow(char *text)
{
	for (char *at = text; (at = strstr(at, "=>")); at++)
		if (at > text && st_scan_is_blank(at[-1]) && st_scan_is_blank(at[2]))
			return at;
	return NULL;
}

static bool take_source(char **at, StScriptLine *line)
{
	return take_flags(at, line) && take_hex(at, &line->from.address);
}

/* Its flags and its address come somewhere from `word` on, and before the `arrow`. */
static StScriptKind parse_branch(char *text, char *word, char *arrow, StScriptLine *line)
{
	char *at = word = st_scan_blanks(word);
	for (size_t i = 0; !take_source(&at, line); i++) {
		at = word = next_word(word);
		if (word >= arrow || i == MAX_HEAD_WORDS)
			return line->head.has_time || *line->head.event ? ST_SCRIPT_NO_FLAGS
									: ST_SCRIPT_OTHER;
	}
	if (!line->head.has_time && !*line->head.event)
		st_script_head_parse(text, word, &line->head);

	char *rate = strstr(arrow, " IPC: ");
	if (rate)
		*rate = '\0';
	*arrow = '\0';
	parse_names(at, &line->from);
	return st_script_parse_place(arrow + strlen("=>"), &line->to) ? ST_SCRIPT_BRANCH
								      : ST_SCRIPT_OTHER;
}

StScriptKind st_script_parse(char *text, StScriptLine *line)
{
	char *at = st_scan_blanks(text);
	if (!*at || *at == '#')
		return ST_SCRIPT_IGNORED;
	if (take_phrase(&at, "instruction trace error"))
		return parse_error(at, line);

	StScriptHead *head = &line->head;
	line->from = (StScriptPlace){0};
	line->rest = st_script_head_parse(text, at + strlen(at), head);
	if (g_str_has_prefix(head->event, "PERF_RECORD_"))
		return ST_SCRIPT_RECORD;
	if (*head->event && !g_str_has_prefix(head->event, "branches"))
		return is_ignored(head->event) ? ST_SCRIPT_IGNORED : ST_SCRIPT_OTHER;

	/* With neither a time nor an event, only the flags show where the head ends. */
	char *start = head->has_time || *head->event ? line->rest : text;
	char *arrow = find_arrow(start);
	if (arrow)
		return parse_branch(text, start, arrow, line);
	at = st_scan_blanks(line->rest);
	return take_source(&at, line) ? ST_SCRIPT_NO_TARGET : ST_SCRIPT_OTHER;
}
