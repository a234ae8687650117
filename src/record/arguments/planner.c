#include "record/arguments/planner.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "hooks/ctf/metadata.h"
#include "record/arguments/declare.h"
#include "symbols/name.h"

/* Each signature has a class for common events, and one for those of coroutines and the like. */
#define CLASSES_EACH 2
/* More than the text of a class without its arguments. */
#define BASE_CLASS_BYTES 512

struct StPlanner {
	GHashTable *ids; /* By the event's name and the declaration of its values. */
	GString *unpublished;
	bool has_failed; /* Some of `ids` are missing from the metadata. */

	unsigned n_planned, n_unsure, n_too_long, n_beyond_limit, n_undescribed;
	char *unsure, *undescribed; /* The first such function, and binary. */
};

StPlanner *st_planner_new(void)
{
	StPlanner *planner = g_new0(StPlanner, 1);
	planner->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	planner->unpublished = g_string_new(NULL);
	return planner;
}

void st_planner_free(StPlanner *planner)
{
	g_hash_table_unref(planner->ids);
	g_string_free(planner->unpublished, TRUE);
	g_free(planner->unsure);
	g_free(planner->undescribed);
	g_free(planner);
}

static void add_classes(GString *text, unsigned id, StPlanKind kind, const char *structure)
{
	static const StCtfEvent bases[ST_PLAN_KINDS][CLASSES_EACH] = {
		[ST_PLAN_ARGUMENTS] = {ST_CTF_ENTRY, ST_CTF_FULL_ENTRY},
		[ST_PLAN_RESULT] = {ST_CTF_EXIT, ST_CTF_FULL_EXIT},
	};
	/* A typealias would not do: Babeltrace 2.0 then loses track of a variant's tag. */
	g_autofree char *member = g_strdup_printf(" %s _args;", structure);
	size_t size_bytes = strlen(member) + BASE_CLASS_BYTES;
	g_autofree char *class = g_malloc(size_bytes);
	for (unsigned i = 0; i < CLASSES_EACH; i++) {
		st_ctf_metadata_add_class(&(StFixedText){class, class + size_bytes}, id + i,
					  bases[kind][i], member);
		g_string_append(text, class);
	}
}

/* Returns 0 once the ids are used up. */
static unsigned find_id(StPlanner *planner, StPlanKind kind, const StParameter *values,
			size_t count)
{
	g_autofree char *structure = st_declare_values(values, count);
	g_autofree char *key = g_strdup_printf("%d %s", kind, structure);
	unsigned id = GPOINTER_TO_UINT(g_hash_table_lookup(planner->ids, key));
	if (id)
		return id;
	id = ST_CTF_FIRST_OWN_ID + CLASSES_EACH * g_hash_table_size(planner->ids);
	if (id + CLASSES_EACH - 1 > UINT16_MAX)
		return 0;
	g_hash_table_insert(planner->ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
	add_classes(planner->unpublished, id, kind, structure);
	return id;
}

static StAnswerRow *row_at(GString *answer, size_t row)
{
	return &((StAnswer *)answer->str)->rows[row];
}

static void add_plan(StPlanner *planner, GString *answer, size_t row, StPlanKind kind,
		     const GArray *parameters)
{
	const StParameter *values = (const StParameter *)parameters->data;
	StPlan plan = {.n_values = MIN(parameters->len, ST_PLAN_MAX_VALUES)};
	planner->n_too_long += parameters->len > ST_PLAN_MAX_VALUES;
	if (!plan.n_values)
		return;
	if (!(plan.event_id = find_id(planner, kind, values, plan.n_values))) {
		planner->n_beyond_limit++;
		return;
	}
	for (size_t i = 0; i < plan.n_values; i++)
		plan.max_bytes += values[i].plan.size_bytes ? values[i].plan.size_bytes
							    : ST_PLAN_STRING_BYTES;

	row_at(answer, row)->plans[kind] = answer->str + answer->len - (char *)row_at(answer, row);
	g_string_append_len(answer, (const char *)&plan, sizeof plan);
	for (size_t i = 0; i < plan.n_values; i++)
		g_string_append_len(answer, (const char *)&values[i].plan, sizeof(StValuePlan));
}

static bool has_unknown(const GArray *parameters)
{
	for (unsigned i = 0; i < parameters->len; i++)
		if (g_array_index(parameters, StParameter, i).type == ST_TYPE_UNKNOWN)
			return true;
	return false;
}

/* clang's locations begin after the sled: a `jmp` over 9 bytes, perhaps after `endbr64` or `nop`.
 */
static size_t measure_sled(StImage *image, uint64_t address)
{
	enum { NOP = 0x90, ENDBR_BYTES = 4, SLED_BYTES = 11 };
	size_t size_bytes;
	const uint8_t *code = st_image_borrow_code(image, address, &size_bytes);
	if (!code || size_bytes < ENDBR_BYTES + SLED_BYTES)
		return 0;
	size_t start = memcmp(code, "\xf3\x0f\x1e\xfa", ENDBR_BYTES) ? 0 : ENDBR_BYTES;
	start += code[start] == NOP;
	return memcmp(code + start, "\xeb\x09", 2) ? 0 : start + SLED_BYTES;
}

static char *readable_name(const char *symbol)
{
	g_autofree char *full = st_name_demangle(symbol);
	char *shortened = full ? st_name_shorten(full, symbol) : NULL;
	return shortened ? shortened : g_strdup(symbol);
}

void st_planner_add(StPlanner *planner, StImage *image, GString *answer, size_t row)
{
	StDwarf *dwarf = st_image_borrow_dwarf(image);
	if (!dwarf && !planner->undescribed)
		planner->undescribed = g_strdup(st_text_basename(st_image_path(image)));
	uint64_t address = row_at(answer, row)->address;
	const StSymbol *symbol = st_symtab_find(st_image_borrow_symtab(image), address);
	if (!dwarf || !symbol || symbol->name[st_symbol_hot_length(symbol->name)])
		return;
	StCompiledFunction function = {.symbol = symbol->name, .is_local = symbol->rank <= 0};
	if (!st_dwarf_find_function(dwarf, &address, &function.die)) {
		/* Even with -g, the start-up code and the PLT have none. */
		planner->n_undescribed++;
		return;
	}

	function.address = address + measure_sled(image, symbol->start);
	g_autoptr(GArray) parameters = st_signature_parameters(&function);
	g_autoptr(GArray) result = st_signature_result(&function);
	/* With gcc's -g1, every function looks like this. */
	if (!parameters->len && !result->len) {
		planner->n_undescribed++;
		return;
	}
	add_plan(planner, answer, row, ST_PLAN_ARGUMENTS, parameters);
	add_plan(planner, answer, row, ST_PLAN_RESULT, result);
	planner->n_planned++;
	if ((has_unknown(parameters) || has_unknown(result)) && !planner->n_unsure++)
		planner->unsure = readable_name(symbol->name);
}

bool st_planner_publish(StPlanner *planner, const StCtfTrace *trace, GError **error)
{
	if (planner->has_failed)
		return st_fail(error, ST_ERROR_IO, "cannot add to %s/metadata", trace->path);
	GString *text = planner->unpublished;
	if (!text->len)
		return true;
	ST_DESCRIPTOR file = st_ctf_trace_open_file(trace, "metadata", O_WRONLY | O_APPEND);
	off_t before = lseek(file, 0, SEEK_END);
	errno = ENOSPC;
	if (before >= 0 && st_system_allows_size(before + text->len) &&
	    write(file, text->str, text->len) == (ssize_t)text->len) {
		g_string_truncate(text, 0);
		return true;
	}
	planner->has_failed = true;
	st_fail_errno(error, "cannot add to %s/metadata", trace->path);
	/* Half a class would make the whole trace unreadable. */
	if (before >= 0 && ftruncate(file, before))
		g_prefix_error(error, "the trace may be damaged: ");
	return false;
}

void st_planner_advise(const StPlanner *planner, StNotes *notes)
{
	if (planner->undescribed)
		st_notes_add(notes, "no arguments for %s, which has no debug information: add -g",
			     planner->undescribed);
	else if (planner->n_undescribed && !planner->n_planned)
		st_notes_add(notes, "no arguments: the debug information lists none for the "
				    "functions that --arguments names; if they have some, add -g");
	if (planner->n_unsure)
		st_notes_add(notes,
			     "%u of %u functions, such as %s, have values that show as <unknown>: "
			     "the optimiser may have dropped or moved them",
			     planner->n_unsure, planner->n_planned, planner->unsure);
	if (planner->n_too_long)
		st_notes_add(notes, "only the first %d arguments of a function are recorded",
			     ST_PLAN_MAX_VALUES);
	if (planner->n_beyond_limit)
		st_notes_add(notes,
			     "some functions have no arguments, since a trace holds %u signatures: "
			     "give --arguments a narrower glob",
			     g_hash_table_size(planner->ids));
}
