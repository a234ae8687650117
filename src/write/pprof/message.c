#include "write/pprof/message.h"

#include "base/slots.h"
#include "write/pprof/gzip.h"
#include "write/proto.h"
#include "write/tree.h"

/* Field numbers, from pprof's profile.proto. */
/* clang-format off */
enum {
	PROFILE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
	PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
	PROFILE_COMMENT, PROFILE_DEFAULT_TYPE
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
	MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE, FUNCTION_LINE };
/* clang-format on */

/* Enough for any message without a list or a string. */
#define SMALL_BYTES (16 * ST_PROTO_FIELD_BYTES)

typedef struct {
	uint32_t id, file, build_id;
	uint64_t limit;
	bool has_lines, is_program;
} Mapping;

struct StPprof {
	StGzip *gzip;
	StNamer *names;
	size_t n_types;
	GHashTable *strings;   /* To their numbers. */
	GHashTable *functions; /* From the numbers of their strings, as text, to their ids. */
	GHashTable *mappings_by_key;
	GPtrArray *mappings;
	/* A location is a node: its parent is its host, and its label indexes `places`. */
	StTree locations;
	GPtrArray *places;

	/* The labels of the last sample's thread, encoded. */
	const StTrack *track;
	char labels[SMALL_BYTES];
	size_t labels_bytes;
};

static uint32_t intern_string(StPprof *pprof, const char *text)
{
	void *number;
	if (g_hash_table_lookup_extended(pprof->strings, text, NULL, &number))
		return GPOINTER_TO_UINT(number);
	char *at = st_gzip_reserve(pprof->gzip, strlen(text) + SMALL_BYTES);
	st_gzip_advance(pprof->gzip, st_proto_string(at, PROFILE_STRING, text));
	uint32_t count = g_hash_table_size(pprof->strings);
	g_hash_table_insert(pprof->strings, g_strdup(text), GUINT_TO_POINTER(count));
	return count;
}

StPprof *st_pprof_new(StOutput *output, StNamer *names)
{
	StPprof *pprof = g_new(StPprof, 1);
	*pprof = (StPprof){
		st_gzip_new(output),
		names,
		.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.mappings_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.mappings = g_ptr_array_new_with_free_func(g_free),
		.places = g_ptr_array_new(),
	};
	st_tree_init(&pprof->locations, false);
	intern_string(pprof, "");
	return pprof;
}

static void put_uint(StPprof *pprof, unsigned field, uint64_t value)
{
	char *at = st_gzip_reserve(pprof->gzip, SMALL_BYTES);
	st_gzip_advance(pprof->gzip, st_proto_uint(at, field, value));
}

/* Writes a message whose fields are numbers: field 1 has `values[0]`, and so on. */
static char *put_numbers(char *at, unsigned field, const uint64_t *values, size_t count)
{
	char *start = at = st_proto_open(at, field);
	for (size_t i = 0; i < count; i++)
		if (values[i])
			at = st_proto_uint(at, i + 1, values[i]);
	return st_proto_close(start, at);
}

static void put_message(StPprof *pprof, unsigned field, const uint64_t *values, size_t count)
{
	char *at = st_gzip_reserve(pprof->gzip, SMALL_BYTES);
	st_gzip_advance(pprof->gzip, put_numbers(at, field, values, count));
}

static void put_type(StPprof *pprof, unsigned field, const char *type, const char *unit)
{
	uint64_t name = intern_string(pprof, type);
	put_message(pprof, field, (uint64_t[]){name, intern_string(pprof, unit)}, TYPE_UNIT);
}

void st_pprof_add_type(StPprof *pprof, const char *type, const char *unit)
{
	g_assert(pprof->n_types < ST_PPROF_MAX_VALUES);
	pprof->n_types++;
	put_type(pprof, PROFILE_TYPE, type, unit);
}

void st_pprof_set_default(StPprof *pprof, const char *type, const char *unit)
{
	put_uint(pprof, PROFILE_DEFAULT_TYPE, intern_string(pprof, type));
	put_type(pprof, PROFILE_PERIOD_TYPE, type, unit);
	put_uint(pprof, PROFILE_PERIOD, 1);
}

void st_pprof_set_times(StPprof *pprof, int64_t start_ns, int64_t duration_ns)
{
	put_uint(pprof, PROFILE_TIME, start_ns);
	put_uint(pprof, PROFILE_DURATION, duration_ns);
}

/* pprof prints names and comments as they are, so they must be safe on a terminal. */
static uint32_t intern_printable(StPprof *pprof, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	return intern_string(pprof, printable);
}

void st_pprof_add_comment(StPprof *pprof, const char *text)
{
	put_uint(pprof, PROFILE_COMMENT, intern_printable(pprof, text));
}

/* A line's file is that of its function, so a function gets an id for each of its files. */
static uint32_t intern_function(StPprof *pprof, const StFrame *frame)
{
	const StFunction *function = frame->function;
	const char *symbol = *function->mangled ? function->mangled : function->name;
	uint64_t fields[FUNCTION_LINE] = {[FUNCTION_LINE - 1] = function->line};
	fields[FUNCTION_NAME - 1] =
		intern_printable(pprof, st_function_name(function, pprof->names));
	fields[FUNCTION_SYMBOL - 1] = intern_printable(pprof, symbol);
	uint32_t file = fields[FUNCTION_FILE - 1] =
		intern_printable(pprof, frame->line ? frame->file : function->file);

	g_autofree char *key = g_strdup_printf("%p %u", (void *)function, file);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(pprof->functions, key));
	if (!id) {
		id = fields[FUNCTION_ID - 1] = g_hash_table_size(pprof->functions) + 1;
		g_hash_table_insert(pprof->functions, g_steal_pointer(&key), GUINT_TO_POINTER(id));
		put_message(pprof, PROFILE_FUNCTION, fields, G_N_ELEMENTS(fields));
	}
	return id;
}

/* Addresses are the binary's own, so each mapping starts at 0. */
static uint32_t intern_mapping(StPprof *pprof, const StFunction *function)
{
	if (!*function->binary)
		return 0;
	g_autofree char *key = g_strconcat(function->build_id, " ", function->binary, NULL);
	Mapping *mapping = g_hash_table_lookup(pprof->mappings_by_key, key);
	if (!mapping) {
		mapping = g_new0(Mapping, 1);
		g_ptr_array_add(pprof->mappings, mapping);
		g_hash_table_insert(pprof->mappings_by_key, g_steal_pointer(&key), mapping);
		mapping->id = pprof->mappings->len;
		mapping->is_program = *function->binary == '/' &&
				      !strstr(st_text_basename(function->binary), ".so");
		mapping->file = intern_printable(pprof, function->binary);
		mapping->build_id = intern_printable(pprof, function->build_id);
	}
	mapping->limit = MAX(mapping->limit, function->address + 1);
	mapping->has_lines |= function->line > 0;
	return mapping->id;
}

static const StFrame *frame_of(const StPprof *pprof, uint32_t location)
{
	return &((StPprofPlace *)pprof->places->pdata[pprof->locations.nodes[location].label])
			->frame;
}

/* The innermost line comes first. The address is the start of the function that hosts them all. */
static void put_location(StPprof *pprof, uint32_t id)
{
	g_autoptr(GString) lines = g_string_new(NULL);
	const StFunction *host = frame_of(pprof, id)->function;
	for (uint32_t at = id; at != ST_PPROF_NO_LOCATION; at = pprof->locations.nodes[at].parent) {
		const StFrame *frame = frame_of(pprof, at);
		host = frame->function;
		char line[SMALL_BYTES];
		uint64_t fields[] = {intern_function(pprof, frame),
				     frame->line ? frame->line : host->line};
		g_string_append_len(lines, line,
				    put_numbers(line, LOCATION_LINE, fields, LINE_NUMBER) - line);
	}
	uint32_t mapping = intern_mapping(pprof, host);

	char *start = st_proto_open(st_gzip_reserve(pprof->gzip, lines->len + SMALL_BYTES),
				    PROFILE_LOCATION);
	char *at = st_proto_uint(start, LOCATION_ID, id);
	at = st_proto_uint(at, LOCATION_MAPPING, mapping);
	at = st_proto_uint(at, LOCATION_ADDRESS, host->address);
	st_gzip_advance(pprof->gzip,
			st_proto_close(start, st_put_bytes(at, lines->str, lines->len)));
}

uint32_t st_pprof_locate(StPprof *pprof, uint32_t host, const StPprofPlace *place)
{
	uint32_t label = place->stand_in.index, count = pprof->locations.count;
	uint32_t id = st_tree_child(&pprof->locations, host, label);
	if (id == count) {
		if (label >= pprof->places->len)
			g_ptr_array_set_size(pprof->places, (int)label + 1);
		pprof->places->pdata[label] = (void *)place;
		put_location(pprof, id);
	}
	return id;
}

static char *put_label(StPprof *pprof, char *at, const char *key, const char *text)
{
	uint64_t name = intern_string(pprof, key);
	return put_numbers(at, SAMPLE_LABEL, (uint64_t[]){name, intern_printable(pprof, text)},
			   LABEL_TEXT);
}

/* Ids are text, since pprof would scale a number like a size, and fleet stores index only text. */
static void label_track(StPprof *pprof, const StTrack *track)
{
	g_autofree char *name = st_track_label(track);
	g_autofree char *tid = g_strdup_printf("%d", track->id);
	g_autofree char *pid = g_strdup_printf("%d", track->process->id);
	char *at = put_label(pprof, pprof->labels, "thread", name);
	at = put_label(pprof, at, "tid", tid);
	at = put_label(pprof, at, "pid", pid);
	if (*track->process->name)
		at = put_label(pprof, at, "process", track->process->name);
	pprof->track = track;
	pprof->labels_bytes = at - pprof->labels;
}

void st_pprof_add_sample(StPprof *pprof, const StPprofSample *sample)
{
	if (sample->track && sample->track != pprof->track)
		label_track(pprof, sample->track);
	char untimed[SMALL_BYTES], *untimed_end = untimed;
	if (sample->has_untimed)
		untimed_end = put_label(pprof, untimed, "untimed", "true");

	char *at = st_gzip_reserve(pprof->gzip,
				   sample->n_locations * ST_PROTO_FIELD_BYTES + 3 * SMALL_BYTES);
	char *start = st_proto_open(at, PROFILE_SAMPLE);
	char *list = at = st_proto_open(start, SAMPLE_LOCATIONS);
	for (size_t i = sample->n_locations; i-- > 0;)
		at = st_proto_varint(at, sample->locations[i]);
	list = at = st_proto_open(st_proto_close(list, at), SAMPLE_VALUES);
	for (size_t i = 0; i < pprof->n_types; i++)
		at = st_proto_varint(at, sample->values[i]);
	at = st_put_bytes(st_proto_close(list, at), pprof->labels,
			  sample->track ? pprof->labels_bytes : 0);
	at = st_put_bytes(at, untimed, untimed_end - untimed);
	st_gzip_advance(pprof->gzip, st_proto_close(start, at));
}

/* pprof takes the first mapping for the program, so libraries and the kernel come later. */
static void put_mappings(StPprof *pprof, bool of_programs)
{
	for (size_t i = 0; i < pprof->mappings->len; i++) {
		const Mapping *mapping = pprof->mappings->pdata[i];
		uint64_t fields[] = {
			[MAPPING_ID - 1] = mapping->id,
			[MAPPING_LIMIT - 1] = mapping->limit,
			[MAPPING_FILE - 1] = mapping->file,
			[MAPPING_BUILD_ID - 1] = mapping->build_id,
			[MAPPING_HAS_FUNCTIONS - 1] = true,
			[MAPPING_HAS_FILES - 1] = mapping->has_lines,
			[MAPPING_HAS_LINES - 1] = mapping->has_lines,
			[MAPPING_HAS_INLINES - 1] = mapping->has_lines,
		};
		if (mapping->is_program == of_programs)
			put_message(pprof, PROFILE_MAPPING, fields, G_N_ELEMENTS(fields));
	}
}

void st_pprof_free(StPprof *pprof)
{
	put_mappings(pprof, true);
	put_mappings(pprof, false);
	st_gzip_free(pprof->gzip);
	g_hash_table_unref(pprof->strings);
	g_hash_table_unref(pprof->functions);
	g_hash_table_unref(pprof->mappings_by_key);
	g_ptr_array_unref(pprof->mappings);
	st_tree_clear(&pprof->locations);
	g_ptr_array_unref(pprof->places);
	g_free(pprof);
}
