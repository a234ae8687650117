/* Selects samples and marks by name. This comes before samples are merged into calls. */
#include "base/text.h"
#include "select/stage.h"

typedef struct {
	const char *param;
	const char *const *globs;
	char *dropped; /* The first name. */
	bool has_kept;
} Choice;

typedef struct {
	StStage stage;
	StNotes *notes;
	Choice samples, marks;
} Instants;

static bool keeps(Choice *choice, const char *name)
{
	bool is_kept = st_text_matches(choice->globs, name);
	choice->has_kept |= is_kept;
	if (!is_kept && !choice->dropped)
		choice->dropped = g_strdup(name);
	return is_kept;
}

static void put(StConsumer *consumer, const StEvent *event)
{
	Instants *instants = (Instants *)consumer;
	bool is_sample = event->kind == ST_EVENT_SAMPLE;
	if ((!is_sample && event->kind != ST_EVENT_MARK) ||
	    keeps(is_sample ? &instants->samples : &instants->marks, event->name))
		st_event_put(instants->stage.next, event);
}

/* No pattern, or an empty one, asks for none. */
static void explain(const Choice *choice, StNotes *notes)
{
	if (choice->dropped && !choice->has_kept && *choice->globs && **choice->globs)
		st_notes_add(notes,
			     "`%s` matches nothing; patterns are globs on whole names, such as %s",
			     choice->param, choice->dropped);
}

static void finish(StStage *stage)
{
	Instants *instants = (Instants *)stage;
	explain(&instants->samples, instants->notes);
	explain(&instants->marks, instants->notes);
}

static void instants_free(StStage *stage)
{
	Instants *instants = (Instants *)stage;
	g_free(instants->samples.dropped);
	g_free(instants->marks.dropped);
	g_free(instants);
}

StStage *st_instants_new(const StParams *params, StNotes *notes, StConsumer *next)
{
	Instants *instants = g_new(Instants, 1);
	*instants = (Instants){{{put}, next, .finish = finish, .free = instants_free},
			       notes,
			       {"samples", st_params_strings(params, "samples")},
			       {"marks", st_params_strings(params, "marks")}};
	return &instants->stage;
}
