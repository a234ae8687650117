#include "write/text/layout.h"

#include "base/slots.h"
#include "model/trail.h"
#include "write/names.h"
#include "write/text/columns.h"

typedef struct {
	GString *call; /* The name, with "()" unless it has parentheses of its own. */
	size_t name_bytes, bare_bytes; /* The second is without a C++ name's parameters. */
	char *source;
	/* In a stack: the name and place of its latest frame, which the next one is likely to
	 * share. */
	StFrame frame;
	GString *frame_text;
	bool wants_backtrace;
} Function;

typedef struct {
	StTrackColumn left;
	StTrail trail;
} Track;

struct StLayout {
	StOutput *out;
	StColumns columns;
	StNamer *names;
	bool source_lines;
	const char *const *backtraces;
	bool has_backtraces;
	StNotes *notes;
	StSlots functions, tracks;
	GPtrArray *order;
	GString *scratch;
};

static void function_clear(Function *function)
{
	g_string_free(function->call, TRUE);
	g_free(function->source);
	if (function->frame_text)
		g_string_free(function->frame_text, TRUE);
}

static void track_clear(Track *track)
{
	st_trail_clear(&track->trail);
}

StLayout *st_layout_new(const StWriterContext *context)
{
	const StParams *params = context->params;
	StLayout *layout = g_new(StLayout, 1);
	*layout = (StLayout){
		.out = context->output,
		.notes = context->notes,
		.names = st_writer_names(context, ST_FOR_TERMINAL),
		.source_lines = st_params_bool(params, "source-lines"),
		.backtraces = st_params_strings(params, "backtrace"),
		.order = g_ptr_array_new(),
		.scratch = g_string_new(NULL),
	};
	st_columns_init(&layout->columns, context);
	st_slots_init(&layout->functions, sizeof(Function), (GDestroyNotify)function_clear);
	st_slots_init(&layout->tracks, sizeof(Track), (GDestroyNotify)track_clear);
	return layout;
}

void st_layout_free(StLayout *layout)
{
	st_slots_clear(&layout->functions);
	st_slots_clear(&layout->tracks);
	g_ptr_array_unref(layout->order);
	g_string_free(layout->scratch, TRUE);
	g_free(layout);
}

static void put_text(StLayout *layout, const char *text)
{
	size_t plain = 0;
	while (g_ascii_isprint(text[plain]))
		plain++;
	st_output_write(layout->out, text, plain);
	if (!text[plain])
		return;
	st_text_append_printable(g_string_truncate(layout->scratch, 0), text + plain);
	st_output_write(layout->out, layout->scratch->str, layout->scratch->len);
}

static void put_number(StLayout *layout, const char *before, uint64_t number)
{
	st_output_puts(layout->out, before);
	st_output_advance(layout->out,
			  st_put_u64(st_output_reserve(layout->out, ST_PUT_MAX_BYTES), number));
}

static void describe_function(StLayout *layout, Function *text, const StFunction *function)
{
	text->call = g_string_new(NULL);
	const char *name = st_function_name(function, layout->names);
	st_text_append_printable(text->call, name);
	/* A short name has no parameters: the brackets of "operator()" are not those. */
	bool is_short = name != function->name;
	text->name_bytes = text->call->len;
	text->bare_bytes = is_short ? text->call->len : st_function_bare_length(text->call->str);
	if (is_short || (!g_str_has_suffix(name, ")") && !strstr(name, ") ")))
		g_string_append(text->call, "()");
	if (layout->source_lines && function->line)
		text->source = g_strdup_printf("%s:%u", function->file, function->line);
	text->wants_backtrace = st_function_matches(function, layout->backtraces);
}

static inline Function *find_function(StLayout *layout, const StFunction *function)
{
	Function *text = st_slots_get(&layout->functions, function->index);
	if (G_UNLIKELY(!text->call))
		describe_function(layout, text, function);
	return text;
}

static char sign_of(StHow begin, StHow end)
{
	if (st_event_is_timed(&(StEvent){.begin = begin, .end = end}))
		return ' ';
	return end == ST_CUT || end == ST_SEEN || end == ST_TAIL_CALL ? '>' : '~';
}

/* The first letter settles most names, and a kernel's trace has millions of them. */
static inline bool is_positional(const char *name)
{
	return (*name == 'r' && g_str_equal(name, "retval")) ||
	       (*name == 'a' && g_str_has_prefix(name, "arg") && g_ascii_isdigit(name[3])) ||
	       (*name == 'f' && g_str_has_prefix(name, "fparg"));
}

static void put_args(StLayout *layout, const StArg *args, size_t count, bool shows_all_names)
{
	for (const StArg *arg = args; arg < args + count; arg++) {
		st_output_puts(layout->out, arg == args ? "" : ", ");
		if (*arg->name && (shows_all_names || !is_positional(arg->name))) {
			put_text(layout, arg->name);
			st_output_puts(layout->out, "=");
		}
		char buffer[ST_ARG_TEXT_BYTES];
		if (!st_arg_has_text(arg)) {
			st_output_puts(layout->out, st_arg_text(arg, buffer));
			continue;
		}
		if (arg->is_c_string && strpbrk(arg->text, "\"\\")) {
			st_arg_append_shown(g_string_truncate(layout->scratch, 0), arg);
			st_output_puts(layout->out, layout->scratch->str);
			continue;
		}
		const char *quote = arg->type == ST_ARG_TEXT ? "\"" : "";
		st_output_puts(layout->out, quote);
		put_text(layout, st_arg_text(arg, buffer));
		st_output_puts(layout->out, quote);
	}
}

static void open_comment(StLayout *layout)
{
	st_output_puts(layout->out, layout->columns.color ? ST_DIM "/* " : "/* ");
}

static void close_comment(StLayout *layout)
{
	st_output_puts(layout->out, layout->columns.color ? " */" ST_PLAIN "\n" : " */\n");
}

/* What is not plain about a call. Each remark follows `*separator`, which then becomes a comma. */
static void put_remarks(StLayout *layout, const char **separator, StHow begin, StHow end,
			uint64_t repeats)
{
	static const char *const begins[ST_HOWS] = {
		[ST_INFERRED] = "entry inferred", [ST_UNWOUND] = "entry inferred",
		[ST_TAIL_CALL] = "tail-called",	  [ST_CUT] = "entry cut",
		[ST_SAMPLED] = "entry sampled",
	};
	const char *remarks[] = {begins[begin], end ? st_how_names[end] : NULL};
	if (end == ST_INFERRED)
		remarks[1] = "exit inferred";
	for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++) {
		if (!remarks[i])
			continue;
		st_output_puts(layout->out, *separator);
		st_output_puts(layout->out, remarks[i]);
		*separator = ", ";
	}
	if (repeats > 1) {
		put_number(layout, *separator, repeats);
		st_output_puts(layout->out, " calls");
		*separator = ", ";
	}
}

/* All of a frame's line but its line number, whose place is the end. */
static void describe_frame(Function *text, const StFrame *frame)
{
	const StFunction *function = frame->function;
	if (!text->frame_text)
		text->frame_text = g_string_new(NULL);
	GString *out = g_string_assign(text->frame_text, " ");
	g_string_append_len(out, text->call->str, (gssize)text->name_bytes);
	if (frame->line || function->line) {
		g_string_append(out, frame->line ? " at " : " in ");
		st_text_append_printable(out, frame->line ? frame->file : function->file);
		g_string_append_c(out, ':');
	} else if (*function->binary) {
		g_string_append(out, " in ");
		st_text_append_printable(out, function->binary);
	}
	text->frame = *frame;
}

static void put_frame(StLayout *layout, size_t number, const StFrame *frame)
{
	Function *text = find_function(layout, frame->function);
	if (G_UNLIKELY(!text->frame_text || text->frame.file != frame->file ||
		       !text->frame.line != !frame->line))
		describe_frame(text, frame);

	char *at = st_output_reserve(layout->out, text->frame_text->len + 3 * ST_PUT_MAX_BYTES);
	at = st_put_u64(ST_PUT_LITERAL(at, "#"), number);
	at = st_put_bytes(at, text->frame_text->str, text->frame_text->len);
	uint32_t line = frame->line ? frame->line : frame->function->line;
	if (line)
		at = st_put_u64(at, line);
	st_output_advance(layout->out, frame->inlined ? ST_PUT_LITERAL(at, " (inlined)\n")
						      : ST_PUT_LITERAL(at, "\n"));
}

static void put_stack(StLayout *layout, Track *track, uint32_t indent, const StFrame *frames,
		      size_t count)
{
	for (size_t i = 0; i < count; i++) {
		st_columns_put(&layout->columns, &track->left, NULL, 0, 0, indent);
		put_frame(layout, i, &frames[count - 1 - i]);
	}
}

/* Under a selection, the event brings the frames that the track lacks. */
static void put_backtrace(StLayout *layout, Track *track, const StEvent *event)
{
	layout->has_backtraces = true;
	put_stack(layout, track, event->depth + 1,
		  event->n_frames ? event->frames : track->trail.frames,
		  event->n_frames ? event->n_frames : track->trail.depth);
}

static void put_results(StLayout *layout, const StArg *results, size_t count)
{
	st_output_puts(layout->out, " = ");
	put_args(layout, results, count, false);
}

static void put_entry_details(StLayout *layout, const StLine *line, const Function *text)
{
	const StEvent *event = &line->event;
	if (event->n_args) {
		st_output_write(layout->out, text->call->str, text->bare_bytes);
		st_output_puts(layout->out, "(");
		put_args(layout, event->args, event->n_args, false);
		st_output_puts(layout->out, ")");
	} else {
		st_output_write(layout->out, text->call->str, text->call->len);
	}
	if (line->n_results)
		put_results(layout, line->results, line->n_results);
	st_output_puts(layout->out, line->is_leaf ? ";" : " {");
	if (!event->begin && !line->end && line->repeats <= 1 && !text->source) {
		st_output_puts(layout->out, "\n");
		return;
	}

	const char *separator = "";
	st_output_puts(layout->out, " ");
	open_comment(layout);
	put_remarks(layout, &separator, event->begin, line->end, line->repeats);
	if (text->source) {
		st_output_puts(layout->out, separator);
		put_text(layout, text->source);
	}
	close_comment(layout);
}

static void put_entry(StLayout *layout, Track *track, const StLine *line)
{
	const StEvent *event = &line->event;
	const Function *text = find_function(layout, event->function);
	st_columns_put(&layout->columns, &track->left, &event->time_ns,
		       line->is_leaf ? sign_of(event->begin, line->end) : 0, line->duration_ns,
		       event->depth);
	if (G_UNLIKELY(event->n_args || line->n_results || event->begin || line->end ||
		       line->repeats > 1 || text->source)) {
		put_entry_details(layout, line, text);
	} else {
		char *at = st_output_reserve(layout->out, text->call->len + 3);
		at = st_put_bytes(at, text->call->str, text->call->len);
		st_output_advance(layout->out, line->is_leaf ? ST_PUT_LITERAL(at, ";\n")
							     : ST_PUT_LITERAL(at, " {\n"));
	}

	st_trail_push(&track->trail, event);
	if (G_UNLIKELY(text->wants_backtrace))
		put_backtrace(layout, track, event);
	if (line->is_leaf)
		st_trail_pop(&track->trail, line->end);
}

static void put_exit(StLayout *layout, Track *track, const StEvent *event)
{
	const Function *text = find_function(layout, event->function);
	st_columns_put(&layout->columns, &track->left, &event->time_ns,
		       sign_of(event->begin, event->end), event->time_ns - event->start_ns,
		       event->depth);
	st_trail_pop(&track->trail, event->end);
	if (G_LIKELY(!event->n_args && !event->begin && !event->end && event->count <= 1 &&
		     !layout->columns.color)) {
		char *at = st_output_reserve(layout->out, text->name_bytes + 16);
		at = st_put_bytes(ST_PUT_LITERAL(at, "} /* "), text->call->str, text->name_bytes);
		st_output_advance(layout->out, ST_PUT_LITERAL(at, " */\n"));
		return;
	}

	st_output_puts(layout->out, "}");
	if (event->n_args)
		put_results(layout, event->args, event->n_args);
	st_output_puts(layout->out, event->n_args ? "; " : " ");
	open_comment(layout);
	st_output_write(layout->out, text->call->str, text->name_bytes);
	const char *separator = ": ";
	put_remarks(layout, &separator, event->begin, event->end, event->count);
	close_comment(layout);
}

static void put_mark(StLayout *layout, Track *track, const StEvent *event)
{
	st_columns_put(&layout->columns, &track->left, &event->time_ns, 0, 0, event->depth);
	open_comment(layout);
	put_text(layout, event->name);
	st_output_puts(layout->out, event->n_args ? ": " : "");
	put_args(layout, event->args, event->n_args, true);
	close_comment(layout);
	st_trail_place(&track->trail, event);
	if (st_text_matches(layout->backtraces, event->name))
		put_backtrace(layout, track, event);
	st_trail_place(&track->trail, NULL);
}

static void put_sample(StLayout *layout, Track *track, const StEvent *event)
{
	st_columns_put(&layout->columns, &track->left, &event->time_ns, 0, 0, event->depth);
	open_comment(layout);
	if (event->count > 1)
		put_number(layout, "", event->count);
	st_output_puts(layout->out, event->count > 1 ? " samples" : "sample");
	st_output_puts(layout->out, *event->name ? ": " : "");
	put_text(layout, event->name);
	if (event->problem) {
		st_output_puts(layout->out, ", incomplete: ");
		put_text(layout, event->problem);
	}
	close_comment(layout);
	put_stack(layout, track, event->depth + 1, event->frames, event->n_frames);
}

static void put_gap(StLayout *layout, Track *track, const StEvent *event)
{
	st_columns_put(&layout->columns, &track->left, &event->time_ns, '~',
		       event->time_ns - event->start_ns, 0);
	st_output_puts(layout->out, layout->columns.color ? ST_RED "/* gap: " : "/* gap: ");
	put_text(layout, event->name);
	if (event->count) {
		put_number(layout, ", ", event->count);
		st_output_puts(layout->out, " lost");
	}
	close_comment(layout);
	track->trail.n_cut = 0;
}

static void put_wait(StLayout *layout, Track *track, const StEvent *event)
{
	/* A wait that ends in no known state may have gone on. */
	bool is_cut = event->state == ST_STATE_UNKNOWN && !event->peer;
	st_columns_put(&layout->columns, &track->left, &event->time_ns, is_cut ? '>' : ' ',
		       event->time_ns - event->start_ns, event->depth);
	g_autofree char *text = st_event_describe_wait(event);
	open_comment(layout);
	put_text(layout, text);
	close_comment(layout);
	put_stack(layout, track, event->depth + 1, event->frames, event->n_frames);
}

static void put_late_caller(StLayout *layout, Track *track, const StEvent *event)
{
	st_columns_put(&layout->columns, &track->left, &event->time_ns, 0, 0, 0);
	open_comment(layout);
	st_output_puts(layout->out, "the calls above ran inside ");
	put_text(layout, st_function_name(event->function, layout->names));
	close_comment(layout);
	st_trail_push(&track->trail, event);
}

void st_layout_put(StLayout *layout, const StLine *line)
{
	const StEvent *event = &line->event;
	Track *track = st_slots_get(&layout->tracks, event->track->index);
	if (G_UNLIKELY(!track->left.track))
		g_ptr_array_add(layout->order, track);
	if (G_UNLIKELY(track->left.name != line->track_name))
		st_columns_introduce(&layout->columns, &track->left, event, line->track_name);

	switch (event->kind) {
	case ST_EVENT_ENTER:
		put_entry(layout, track, line);
		break;
	case ST_EVENT_LEAVE:
		put_exit(layout, track, event);
		break;
	case ST_EVENT_ENCLOSE:
		put_late_caller(layout, track, event);
		break;
	case ST_EVENT_SAMPLE:
		put_sample(layout, track, event);
		break;
	case ST_EVENT_MARK:
		put_mark(layout, track, event);
		break;
	case ST_EVENT_GAP:
		put_gap(layout, track, event);
		break;
	case ST_EVENT_STATE:
		put_wait(layout, track, event);
		break;
	}
}

void st_layout_finish(StLayout *layout)
{
	st_columns_put_header(&layout->columns);
	if (*layout->backtraces && !layout->has_backtraces)
		st_notes_add(layout->notes,
			     "`backtrace` matches no function or event that is shown; patterns are "
			     "globs on whole names, such as \"*:malloc\"");
	for (size_t i = 0; i < layout->order->len; i++) {
		Track *track = layout->order->pdata[i];
		if (!track->trail.n_cut)
			continue;
		st_output_printf(layout->out, "\n# Still open at the end, in %.*s:\n",
				 (int)track->left.column_bytes - 3, track->left.column);
		for (size_t k = 0; k < track->trail.n_cut; k++) {
			st_output_puts(layout->out, "#   ");
			put_frame(layout, k, &track->trail.frames[track->trail.n_cut - 1 - k]);
		}
	}
	g_auto(GStrv) caveats = st_run_list_caveats_but_gaps(layout->columns.run);
	for (char **caveat = caveats; *caveat; caveat++) {
		st_output_puts(layout->out, caveat == caveats ? "\n# " : "# ");
		put_text(layout, *caveat);
		st_output_puts(layout->out, ".\n");
	}
}
