#include "model/run.h"

#define MAX_SENTENCES 20

void st_run_clear(StRun *run)
{
	g_clear_pointer(&run->incomplete, g_strfreev);
	g_clear_pointer(&run->filtered, g_strfreev);
}

void st_run_add_sentence(char ***list, const char *sentence)
{
	size_t count = *list ? g_strv_length(*list) : 0;
	g_autofree char *valid = g_utf8_make_valid(sentence, -1);
	if (count > MAX_SENTENCES || (count && g_strv_contains((const char **)*list, valid)))
		return;
	*list = g_renew(char *, *list, count + 2);
	(*list)[count] = g_strdup(count < MAX_SENTENCES ? valid : "more is left out of this list");
	(*list)[count + 1] = NULL;
}

static void add_lines(GStrvBuilder *lines, const char *heading, char **sentences, bool has_gaps)
{
	for (; sentences && *sentences; sentences++) {
		g_autofree char *line = g_strconcat(heading, *sentences, NULL);
		if (has_gaps || !g_str_has_prefix(*sentences, ST_GAPS_SENTENCE))
			g_strv_builder_add(lines, line);
	}
}

static GStrv list_caveats(const StRun *run, bool has_gaps)
{
	g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
	add_lines(lines, "Incomplete: ", run->incomplete, has_gaps);
	add_lines(lines, "Filtered: ", run->filtered, has_gaps);
	return g_strv_builder_end(lines);
}

GStrv st_run_list_caveats(const StRun *run)
{
	return list_caveats(run, true);
}

GStrv st_run_list_caveats_but_gaps(const StRun *run)
{
	return list_caveats(run, false);
}

const char *st_run_advise_on_states(const StRun *run)
{
	return run->has_branches ? "for that, record natively, with hooks or samples"
				 : "record with --waits";
}
