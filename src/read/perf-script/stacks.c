#include "read/perf-script/stacks.h"

#include <inttypes.h>

#include "base/text.h"
#include "read/scan.h"
#include "symbols/symtab.h"

/* perf pads an address to 16 columns, after a blank in a first line and after a tab in a frame. */
#define ADDRESS_WIDTH 17
#define LEAST_FRAME_WIDTH 20
/* The default of kernel.perf_event_max_stack, and of `perf script --max-stack`. */
#define USUAL_MAX_STACK 127
#define INLINED "inlined"

struct StScriptStacks {
	StLines *lines;
	StScriptSamples *samples;
	bool has_sure_heads, has_symbols, has_binaries;
	GHashTable *roots; /* The outermost functions of the stacks so far. */

	/* The sample that is being read. */
	StScriptSample sample;
	GString *fields;
	uint64_t first_line, n_lines;
	bool has_head, is_one_line;
	bool is_spaced; /* A blank line came before its first frame, so such lines end nothing. */
	bool is_closed; /* A blank line has ended its frames. */
	size_t n_addresses;
	uint64_t last_address;
	size_t first_at_address; /* The first of the frames that have that address. */
	bool is_last_inlined;
};

StScriptStacks *st_script_stacks_new(StLines *lines, StScriptSamples *samples)
{
	StScriptStacks *stacks = g_new(StScriptStacks, 1);
	*stacks = (StScriptStacks){
		lines, samples, .fields = g_string_new(NULL),
		.roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
	st_text_frames_init(&stacks->sample.frames);
	return stacks;
}

void st_script_stacks_free(StScriptStacks *stacks)
{
	st_text_frames_clear(&stacks->sample.frames);
	g_string_free(stacks->fields, TRUE);
	g_hash_table_unref(stacks->roots);
	g_free(stacks);
}

static size_t count_frames(const StScriptStacks *stacks)
{
	return stacks->sample.frames.locations->len;
}

static void count_line(StScriptStacks *stacks)
{
	if (!stacks->n_lines++)
		stacks->first_line = st_input_line_number(stacks->lines->input);
}

static const char *find_problem(const StScriptStacks *stacks)
{
	if (stacks->sample.problem)
		return stacks->sample.problem;
	if (stacks->is_one_line)
		return "recorded without --call-graph";
	if (!count_frames(stacks))
		return "empty call chain";
	return stacks->n_addresses == USUAL_MAX_STACK ? "call chain at perf_event_max_stack" : NULL;
}

/* Among samples with sure heads, frames with none have lost their first line, and perhaps more. */
static bool is_sample(const StScriptStacks *stacks)
{
	if (stacks->has_head && st_script_head_is_sure(&stacks->sample.head))
		return true;
	return !stacks->has_sure_heads && count_frames(stacks);
}

void st_script_stacks_end(StScriptStacks *stacks, StCollector *collector)
{
	if (!stacks->n_lines)
		return;
	StScriptSample *sample = &stacks->sample;
	if (is_sample(stacks)) {
		sample->problem = find_problem(stacks);
		sample->fields = g_strstrip(stacks->fields->str);
		const char *root =
			sample->problem ? NULL : st_text_frames_last(&sample->frames)->name;
		if (root && !g_hash_table_contains(stacks->roots, root))
			g_hash_table_add(stacks->roots, g_strdup(root));
		st_lines_use(stacks->lines);
		st_script_samples_put(stacks->samples, sample, collector);
	} else {
		st_lines_skip_earlier(stacks->lines, stacks->first_line, stacks->n_lines);
		if (count_frames(stacks))
			st_lines_lack(stacks->lines, stacks->first_line,
				      "a stack has lost its first line");
	}

	st_text_frames_empty(&sample->frames);
	sample->problem = NULL;
	g_string_truncate(stacks->fields, 0);
	stacks->n_lines = stacks->n_addresses = 0;
	stacks->has_head = stacks->is_one_line = stacks->is_spaced = stacks->is_closed = false;
}

/* A file that an editor saved may lack its last blank line, so the outermost function decides. */
void st_script_stacks_finish(StScriptStacks *stacks, StCollector *collector)
{
	bool is_open = count_frames(stacks) && !stacks->is_closed && !stacks->is_one_line;
	if (is_open && g_hash_table_size(stacks->roots) &&
	    !g_hash_table_contains(stacks->roots,
				   st_text_frames_last(&stacks->sample.frames)->name)) {
		stacks->sample.problem = "the text ends inside it";
		st_lines_lack(stacks->lines, st_input_line_number(stacks->lines->input),
			      "it ends inside a stack");
	}
	st_script_stacks_end(stacks, collector);
}

/* Code with no symbol is known by its binary, so that its samples add up. */
static void add_names(StTextFrames *frames, const StScriptPlace *place)
{
	if (place->symbol) {
		place->symbol[st_symbol_hot_length(place->symbol)] = '\0';
		st_text_frames_add(frames, place->symbol, place->binary);
		return;
	}
	char name[256] = "[unknown]";
	if (!place->has_symbol_column)
		g_snprintf(name, sizeof(name), "0x%" PRIx64, place->address);
	else if (place->binary && *place->binary == '[')
		g_strlcpy(name, place->binary, sizeof(name));
	else if (place->binary)
		g_snprintf(name, sizeof(name), "[%s]", st_text_basename(place->binary));
	st_text_frames_add(frames, name, place->binary);
}

/*
 * An inlined frame has "(inlined)" for its binary, and the address of the frame that it is in.
 * perf marks that frame too where its symbol is not its name in the debug information.
 */
static void add_place(StScriptStacks *stacks, StScriptPlace *place)
{
	/* perf's unwinder ends some stacks with a return address of 0, less 1. */
	if (place->address == UINT64_MAX && !place->symbol)
		return;
	StTextFrames *frames = &stacks->sample.frames;
	bool is_outer = count_frames(stacks) && stacks->is_last_inlined &&
			place->address == stacks->last_address;
	if (!is_outer) {
		stacks->first_at_address = count_frames(stacks);
		stacks->n_addresses++;
	}
	size_t first_new = count_frames(stacks);
	stacks->last_address = place->address;
	/* Old versions print nothing for an unknown symbol. */
	place->has_symbol_column = stacks->has_symbols |= place->has_symbol_column;
	stacks->has_binaries |= place->binary != NULL;
	stacks->is_last_inlined = place->binary && g_str_equal(place->binary, INLINED);
	if (stacks->is_last_inlined)
		place->binary = NULL;
	add_names(frames, place);

	StLocation *all = (StLocation *)frames->locations->data;
	if (is_outer)
		all[first_new - 1].inlined = 1;
	for (size_t i = stacks->first_at_address; place->binary && i < first_new; i++)
		all[i].binary = st_text_frames_last(frames)->binary;
}

/* Registers, instructions and the like, which follow a sample's last place. */
static char *find_other_columns(char *text)
{
	static const char *const starts[] = {"ABI:", "ilen:", "insn:", "IPC:", "0x"};
	for (char *at = st_scan_blanks(text); *at; at = st_scan_blanks(st_scan_word(at)))
		for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
			if (g_str_has_prefix(at, starts[i]))
				return at;
	return NULL;
}

static void add_blank(StScriptStacks *stacks, StCollector *collector)
{
	if (stacks->n_addresses)
		stacks->is_closed = !stacks->is_spaced;
	else if (stacks->has_head &&
		 (stacks->has_sure_heads || stacks->sample.head.tid != ST_ID_NONE))
		stacks->is_spaced = true;
	else
		st_script_stacks_end(stacks, collector);
}

/* A thread's name, such as "dd", can pass for an address; but then a number or an event follows. */
static char *skip_address(char *text)
{
	uint64_t address;
	char *end = st_scan_blanks(text);
	if (!st_scan_hex_word(&end, &address))
		return NULL;
	char *next = st_scan_blanks(end);
	bool is_id_next = g_ascii_isdigit(next[*next == '[' || *next == '-']) &&
			  next + strspn(next, "0123456789/[]-.:") == st_scan_word(next);
	return is_id_next || g_str_has_suffix(next, ":") ? NULL : end;
}

bool st_script_stacks_is_frame(char *text)
{
	const char *end = skip_address(text);
	return end && (*text == '\t' || end - text >= LEAST_FRAME_WIDTH);
}

/* Below a sure first line, a frame may have lost its indentation. Words such as "add" are none. */
static bool is_bare_frame(const StScriptStacks *stacks, char *text)
{
	const char *end =
		stacks->has_sure_heads && !stacks->is_one_line ? skip_address(text) : NULL;
	if (!end || (text + strcspn(text, "0123456789") >= end && !g_str_has_suffix(end, ")")))
		return false;
	StScriptHead head;
	st_script_head_parse(text, text + strlen(text), &head);
	return !head.has_time;
}

bool st_script_stacks_add_frame(StScriptStacks *stacks, char *text, StCollector *collector)
{
	if (!*text) {
		add_blank(stacks, collector);
		return true;
	}
	if (!st_script_stacks_is_frame(text) && !is_bare_frame(stacks, text))
		return false;
	if (stacks->is_closed)
		st_script_stacks_end(stacks, collector);
	/* What passed for the sample's only place was the address of its data. */
	if (stacks->is_one_line) {
		st_text_frames_empty(&stacks->sample.frames);
		stacks->n_addresses = 0;
		stacks->is_one_line = false;
	}
	if (!stacks->n_lines)
		stacks->sample.head = (StScriptHead){ST_ID_NONE, ST_ID_NONE, ST_ID_NONE};

	if (st_lines_is_cut(stacks->lines) && stacks->has_binaries &&
	    !g_str_has_suffix(text, ")")) {
		stacks->sample.problem = "the text ends inside it";
		st_lines_skip(stacks->lines);
		return true;
	}
	StScriptPlace place;
	st_script_parse_place(text, &place);
	add_place(stacks, &place);
	count_line(stacks);
	return true;
}

/* "file.c:12"; with no debug information ":0", "??:0" or "binary[1f0]"; perhaps " (inlined)". */
static bool add_source_line(StScriptStacks *stacks, char *text)
{
	if (!count_frames(stacks) || stacks->is_closed)
		return false;
	char *end = strstr(text, " (");
	bool is_inlined = g_str_has_suffix(text, " (" INLINED ")");
	if (!end)
		end = text + strlen(text);
	char *digits = end;
	while (digits > text && g_ascii_isdigit(digits[-1]))
		digits--;
	bool has_line = digits < end && digits > text && digits[-1] == ':';
	if (!has_line && !(st_scan_is_blank(*text) && end > text && end[-1] == ']'))
		return false;

	stacks->is_last_inlined |= is_inlined;
	StLocation *frame = st_text_frames_last(&stacks->sample.frames);
	frame->at_line = has_line ? g_ascii_strtoull(digits, NULL, 10) : 0;
	text = st_scan_blanks(text);
	if (frame->at_line)
		frame->at_file = g_string_chunk_insert_len(stacks->sample.frames.strings, text,
							   digits - 1 - text);
	count_line(stacks);
	return true;
}

/*
 * The place in a first line is its last padded address that has names, since a data address may
 * come before it. Where the padding is lost, only a first word with names after it is taken for
 * one.
 */
static char *find_place(char *rest)
{
	char *found = NULL;
	for (char *at = rest, *word; *(word = st_scan_blanks(at)); at = st_scan_word(word)) {
		uint64_t address;
		char *end = word;
		if (!st_scan_hex_word(&end, &address))
			continue;
		bool is_padded = end - at >= ADDRESS_WIDTH;
		if (is_padded ? *end || !found : at == rest && g_str_has_suffix(end, ")"))
			found = at;
	}
	return found;
}

static void begin_sample(StScriptStacks *stacks, const StScriptLine *line, StCollector *collector)
{
	stacks->has_sure_heads |= st_script_head_is_sure(&line->head);
	st_script_stacks_end(stacks, collector);
	stacks->sample.head = line->head;
	stacks->has_head = true;
	count_line(stacks);

	char *place_text = find_place(line->rest);
	g_string_append_len(stacks->fields, line->rest, place_text ? place_text - line->rest : -1);
	if (!place_text)
		return;
	char *others = find_other_columns(place_text);
	if (others)
		*others = '\0';
	StScriptPlace place;
	st_script_parse_place(place_text, &place);
	stacks->is_one_line = true;
	add_place(stacks, &place);
}

void st_script_stacks_add_other(StScriptStacks *stacks, char *text, const StScriptLine *line,
				StCollector *collector)
{
	char *start = st_scan_blanks(text);
	bool is_sure = st_script_head_is_sure(&line->head);
	/* Source code, or columns that take the place of the blank line. */
	if (!is_sure && stacks->n_lines && (*start == '|' || find_other_columns(text) == start)) {
		add_blank(stacks, collector);
		return;
	}
	if (!is_sure && !find_place(line->rest) && add_source_line(stacks, text))
		return;
	if (is_sure || !stacks->has_sure_heads) {
		begin_sample(stacks, line, collector);
		return;
	}
	st_lines_skip(stacks->lines);
	if (*text == '\t' && stacks->has_head && !stacks->is_closed)
		stacks->sample.problem = "a frame is unreadable";
}
