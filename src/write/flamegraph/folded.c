/* Folded stacks: "main;parse;next 1200", one line for each stack with weight of its own. */
#include "write/flamegraph/formats.h"

typedef struct {
	StOutput *output;
	StNamer *names;
	GString *stack;	  /* Each name has a semicolon after it. */
	GArray *starts;	  /* In `stack`, of each level's name. */
	StSlots texts[2]; /* By label: those of this run, and those of a comparison's gone part. */
} Folded;

static void name_clear(char **name)
{
	g_free(*name);
}

/* The format has no escapes, so what its readers would misread is replaced. */
char *st_folded_name(const char *name)
{
	char *text = g_strdelimit(st_text_printable(name), ";", ':');
	/* flamegraph.pl takes a line that ends in two numbers for a comparison. */
	char *blank = strrchr(text, ' ');
	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
	return text;
}

static inline void enter(Folded *folded, StSlots *texts, const StOutlineFrame *frame)
{
	char **name = st_slots_get(texts, frame->label);
	if (!*name)
		*name = st_folded_name(frame->function
					       ? st_function_name(frame->function, folded->names)
					       : frame->name);
	g_string_truncate(folded->stack, g_array_index(folded->starts, size_t, frame->depth));
	g_string_append_c(g_string_append(folded->stack, *name), ';');
	g_array_set_size(folded->starts, frame->depth + 2);
	g_array_index(folded->starts, size_t, frame->depth + 1) = folded->stack->len;
}

static inline void write_line(Folded *folded, const int64_t *weights, size_t n_weights)
{
	char *at = st_output_reserve(folded->output,
				     folded->stack->len + n_weights * (ST_PUT_MAX_BYTES + 1));
	at = st_put_bytes(at, folded->stack->str, folded->stack->len - 1);
	for (size_t i = 0; i < n_weights; i++)
		at = st_put_i64(ST_PUT_LITERAL(at, " "), weights[i]);
	st_output_advance(folded->output, ST_PUT_LITERAL(at, "\n"));
}

static void write_frame(void *data, const StOutlineFrame *frame)
{
	Folded *folded = data;
	enter(folded, &folded->texts[0], frame);
	if (frame->self)
		write_line(folded, &frame->self, 1);
}

static void write_change(void *data, const StOutlineFrame *frame, const StChange *change)
{
	Folded *folded = data;
	bool is_gone_part = st_change_is_in_gone_part(change);
	enter(folded, &folded->texts[is_gone_part], frame);
	int64_t weights[2] = {frame->self, 0};
	if (!is_gone_part) {
		weights[0] = st_scale(1, change->self_before);
		weights[1] = frame->self;
	}
	if (weights[0] || weights[1])
		write_line(folded, weights, 2);
}

void st_folded_write(StOutput *output, const StOutline *outline, const StComparison *comparison,
		     StNamer *names, char *const *caveats)
{
	for (; *caveats; caveats++) {
		g_autofree char *text = g_strdelimit(st_text_printable(*caveats), ";", ',');
		st_output_printf(output, "[%s] 0%s\n", text, comparison ? " 0" : "");
	}

	g_autoptr(GString) stack = g_string_new(NULL);
	g_autoptr(GArray) starts = g_array_new(FALSE, TRUE, sizeof(size_t));
	Folded folded = {output, names, stack, g_array_set_size(starts, 1)};
	for (size_t i = 0; i < G_N_ELEMENTS(folded.texts); i++)
		st_slots_init(&folded.texts[i], sizeof(char *), (GDestroyNotify)name_clear);
	if (comparison)
		st_comparison_walk(comparison, write_change, &folded);
	else
		st_outline_walk(outline, write_frame, &folded);
	for (size_t i = 0; i < G_N_ELEMENTS(folded.texts); i++)
		st_slots_clear(&folded.texts[i]);
}
