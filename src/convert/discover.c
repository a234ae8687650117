#include "convert/discover.h"

#include <errno.h>
#include <unistd.h>

#include "base/folder.h"
#include "formats.h"
#include "read/lttng/metadata.h"
#include "read/lttng/reader.h"

#define HEAD_BYTES (64 << 10)
/* What source.ctf.fs answers for a directory with a `metadata` file. */
#define CTF_WEIGHT 0.75

StOwnSource *st_own_source_new(const StReaderClass *reader, const char *const *paths,
			       GVariant *given, GError **error)
{
	g_autoptr(GVariant) held = given ? g_variant_ref_sink(given) : NULL;
	StTables tables = st_formats_source_tables(reader);
	g_auto(GVariantDict) dictionary = G_VARIANT_DICT_INIT(NULL);
	for (const StParamSpec **table = tables.tables; held && *table; table++) {
		for (const StParamSpec *spec = *table; spec->name; spec++) {
			g_autoptr(GVariant) value = g_variant_lookup_value(held, spec->name, NULL);
			if (value)
				g_variant_dict_insert_value(&dictionary, spec->name, value);
		}
	}
	GVariantBuilder list;
	g_variant_builder_init(&list, G_VARIANT_TYPE("av"));
	for (; *paths; paths++)
		g_variant_builder_add(&list, "v", g_variant_new_bytestring(*paths));
	g_variant_dict_insert_value(&dictionary, "inputs", g_variant_builder_end(&list));

	StParams *params = st_params_new(tables.tables, g_variant_dict_end(&dictionary), error);
	return params ? g_memdup2(&(StOwnSource){reader, params}, sizeof(StOwnSource)) : NULL;
}

void st_own_source_free(StOwnSource *source)
{
	st_params_free(source->params);
	g_free(source);
}

/* A FIFO is never opened: looking at it would use it up. */
double st_discover_weigh(const StReaderClass *reader, const char *path, const char *type)
{
	if (!reader->recognize)
		return 0;
	if (g_str_equal(type, "directory"))
		return reader->recognize(path, NULL, 0);
	if (!g_str_equal(type, "file") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return 0;
	g_autoptr(StInput) input = st_input_open(path, NULL);
	if (!input)
		return 0;
	StBytes bytes = st_input_peek(input, HEAD_BYTES);
	g_autoptr(GString) head = g_string_new_len((const char *)bytes.at, (gssize)bytes.left);
	return reader->recognize(path, head->str, head->len);
}

/* NULL with no error if the directory has no metadata. */
static char *read_metadata(const char *directory, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "metadata", NULL);
	g_autoptr(GMappedFile) file = g_file_test(path, G_FILE_TEST_IS_REGULAR)
					      ? g_mapped_file_new(path, FALSE, NULL)
					      : NULL;
	if (!file)
		return NULL;
	char *text = st_lttng_metadata_unpack(
		st_bytes(g_mapped_file_get_contents(file), g_mapped_file_get_length(file)), error);
	if (!text)
		g_prefix_error(error, "%s: ", path);
	return text;
}

/* Asked about a trace whose metadata is cut short, Babeltrace 2.0's ctf.fs never answers. */
static bool check_metadata(const char *directory, GError **error)
{
	GError *failure = NULL;
	g_free(read_metadata(directory, &failure));
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

bool st_discover_is_ctf_2(const char *directory)
{
	g_autofree char *text = read_metadata(directory, NULL);
	return text && st_lttng_metadata_is_ctf_2(text);
}

static bool search(StDiscovery *discovery, const char *path, GError **error)
{
	char *real = realpath(path, NULL);
	if (!real || !g_hash_table_add(discovery->visited, real))
		return true;
	if (access(path, R_OK)) {
		g_autoptr(StNotes) notes = st_notes_new();
		st_notes_add(notes, "cannot read %s: %s", path, g_strerror(errno));
		st_notes_print(notes);
	}
	if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return discovery->offer(discovery, path, "file", error);

	g_autoptr(GPtrArray) children = st_folder_list(path, NULL);
	size_t n_claims = discovery->n_claims;
	if (!children)
		return true;
	if (!check_metadata(path, error) || !discovery->offer(discovery, path, "directory", error))
		return false;
	if (discovery->n_claims > n_claims)
		return true;
	for (size_t i = 0; i < children->len; i++)
		if (!search(discovery, children->pdata[i], error))
			return false;
	return true;
}

/* Reading a line shows up a file that is compressed, or text in another encoding. */
static bool refuse(const char *path, GError **error)
{
	g_autoptr(StInput) input =
		g_file_test(path, G_FILE_TEST_IS_REGULAR) ? st_input_open(path, NULL) : NULL;
	if (input && !st_input_size(input))
		return st_fail(error, ST_ERROR_FORMAT, "%s is empty", path);
	g_autoptr(GError) cause = NULL;
	if (input && !st_input_line(input) && !st_input_check(input, &cause) &&
	    cause->code == ST_ERROR_FORMAT)
		return st_fail(error, ST_ERROR_FORMAT, "%s", cause->message);
	return st_fail(error, ST_ERROR_UNSUPPORTED,
		       "no trace is recognised in %s; give --input-format for a pipe or a raw "
		       "stream, or to hear what that reader misses",
		       path);
}

bool st_discover(StDiscovery *discovery, const char *input, GError **error)
{
	if (g_str_equal(input, "-"))
		return st_fail(error, ST_ERROR_PARAMETER, "standard input needs --input-format");
	if (!discovery->visited)
		discovery->visited = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);

	size_t n_claims = discovery->n_claims;
	if (!discovery->offer(discovery, input, "string", error))
		return false;
	if (discovery->n_claims > n_claims)
		return true;
	if (access(input, R_OK))
		return st_fail_errno(error, "cannot read %s", input);

	g_autofree char *real = realpath(input, NULL);
	if (real && g_hash_table_contains(discovery->visited, real))
		return true;
	return search(discovery, input, error) &&
	       (discovery->n_claims > n_claims || refuse(input, error));
}

void st_discovery_clear(StDiscovery *discovery)
{
	g_clear_pointer(&discovery->visited, g_hash_table_unref);
}

typedef struct {
	StDiscovery discovery;
	GVariant *given;
	GPtrArray *sources;
	GPtrArray *ctf_paths; /* One reader takes them all, since several may be one trace. */
} OwnDiscovery;

static bool add_own_source(OwnDiscovery *own, const StReaderClass *reader, const char *const *paths,
			   GError **error)
{
	StOwnSource *source = st_own_source_new(reader, paths, own->given, error);
	if (source)
		g_ptr_array_add(own->sources, source);
	return source != NULL;
}

static bool offer_own(StDiscovery *discovery, const char *path, const char *type, GError **error)
{
	OwnDiscovery *own = (OwnDiscovery *)discovery;
	g_autofree char *metadata = g_build_filename(path, "metadata", NULL);
	bool is_ctf =
		g_str_equal(type, "directory") && g_file_test(metadata, G_FILE_TEST_IS_REGULAR);
	double most = is_ctf ? CTF_WEIGHT : 0;
	const StReaderClass *best = NULL;
	for (const StReaderClass *const *reader = st_readers; *reader; reader++) {
		double weight = st_discover_weigh(*reader, path, type);
		if (weight > most) {
			most = weight;
			best = *reader;
		}
	}
	discovery->n_claims += most > 0;
	if (is_ctf && !best)
		g_ptr_array_add(own->ctf_paths, g_strdup(path));
	return !best || add_own_source(own, best, (const char *[]){path, NULL}, error);
}

GPtrArray *st_discover_own(const char *path, GVariant *given, GError **error)
{
	g_autoptr(GVariant) held = given ? g_variant_ref_sink(given) : NULL;
	g_autoptr(GPtrArray) sources =
		g_ptr_array_new_with_free_func((GDestroyNotify)st_own_source_free);
	g_autoptr(GPtrArray) ctf_paths = g_ptr_array_new_with_free_func(g_free);
	OwnDiscovery own = {{offer_own}, held, sources, ctf_paths};
	bool ok = st_discover(&own.discovery, path, error);
	st_discovery_clear(&own.discovery);
	g_ptr_array_add(ctf_paths, NULL);
	if (ok && ctf_paths->len > 1)
		ok = add_own_source(&own, &st_lttng_reader, (const char **)ctf_paths->pdata, error);
	return ok ? g_steal_pointer(&sources) : NULL;
}

/* `record` puts them at the top of a recording, a few levels above the trace itself. */
char *st_discover_kept_binaries(const char *input)
{
	enum { MAX_LEVELS = 6 };
	g_autofree char *place = g_canonicalize_filename(input, NULL);
	for (int level = 0; level < MAX_LEVELS && g_file_test(place, G_FILE_TEST_EXISTS); level++) {
		g_autofree char *path = g_build_filename(place, ST_KEPT_BINARIES, NULL);
		if (g_file_test(path, G_FILE_TEST_IS_DIR))
			return g_steal_pointer(&path);
		char *parent = g_path_get_dirname(place);
		g_free(place);
		place = parent;
	}
	return NULL;
}
