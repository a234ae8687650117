#include "write/baseline-run.h"

#include <inttypes.h>

#include "convert/inputs.h"
#include "read/lttng/reader.h"
#include "read/lttng/recording.h"
#include "write/report/model.h"

#define HEAD_BYTES (64 << 10)

bool st_baseline_run_is_report(const char *path)
{
	static const char mark[] = "\"" ST_REPORT_FORMAT "\"";
	g_autoptr(StInput) input =
		g_file_test(path, G_FILE_TEST_IS_REGULAR) ? st_input_open(path, NULL) : NULL;
	StBytes head = input ? st_input_peek(input, HEAD_BYTES) : (StBytes){0};
	return head.left && memmem(head.at, head.left, mark, strlen(mark));
}

bool st_baseline_run_is_recognised(const char *path)
{
	g_autoptr(GPtrArray) sources = st_discover_own(path, NULL, NULL);
	return sources != NULL;
}

/* The paths of the CTF traces among `sources`, if our own reader declines them; or NULL. */
static const char *const *find_other_ctf(const GPtrArray *sources)
{
	const StOwnSource *source = sources->pdata[0];
	if (sources->len > 1 || source->reader != &st_lttng_reader)
		return NULL;
	const char *const *paths = st_params_strings(source->params, "inputs");
	g_autoptr(GError) refusal = NULL;
	g_autoptr(StLttngRecording) recording = st_lttng_recording_open(paths, &refusal);
	return !recording && refusal->code == ST_ERROR_UNSUPPORTED ? paths : NULL;
}

bool st_baseline_run_needs_graph(const char *path)
{
	g_autoptr(GPtrArray) sources = st_discover_own(path, NULL, NULL);
	return sources && find_other_ctf(sources);
}

static bool is_kept_binaries(const char *path)
{
	return g_str_equal(st_text_basename(path), ST_KEPT_BINARIES);
}

/* The command adds the other run's kept binaries to these two parameters. They are taken out. */
static GVariant *find_binaries(const StParams *params, const char *path)
{
	g_autofree char *kept = st_discover_kept_binaries(path);
	const char *prefix = st_params_string(params, "target-prefix");
	if (prefix && is_kept_binaries(prefix))
		prefix = NULL;

	GVariantBuilder directories;
	g_variant_builder_init(&directories, G_VARIANT_TYPE("av"));
	for (const char *const *given = st_params_strings(params, "debug-info-dir"); *given;
	     given++)
		if (!is_kept_binaries(*given))
			g_variant_builder_add(&directories, "v", g_variant_new_bytestring(*given));
	if (kept && prefix)
		g_variant_builder_add(&directories, "v", g_variant_new_bytestring(kept));

	g_auto(GVariantDict) search = G_VARIANT_DICT_INIT(NULL);
	g_variant_dict_insert_value(&search, "debug-info-dir", g_variant_builder_end(&directories));
	if (prefix || kept)
		g_variant_dict_insert(&search, "target-prefix", "^ay", prefix ? prefix : kept);
	return g_variant_dict_end(&search);
}

/* Readers that unwind stacks look for the binaries too. */
static GPtrArray *find_sources(const StParams *params, const char *path, GError **error)
{
	g_autoptr(GVariant) binaries = g_variant_ref_sink(find_binaries(params, path));
	g_autoptr(GVariantDict) given = g_variant_dict_new(binaries);
	g_autofree char *period =
		g_strdup_printf("%" PRId64 "ns", st_params_int(params, "baseline-period"));
	if (st_params_given(params, "baseline-period"))
		g_variant_dict_insert(given, "period", "s", period);
	return st_discover_own(path, g_variant_dict_end(given), error);
}

static bool read_sources(StBaselineRun *baseline, const GPtrArray *sources, StReadCtf *read_ctf,
			 GError **error)
{
	const char *const *other_ctf = read_ctf ? find_other_ctf(sources) : NULL;
	if (other_ctf)
		return read_ctf(other_ctf, baseline->pipeline, baseline->notes, error);
	g_autoptr(StInputs) inputs = st_inputs_open(sources, baseline->pipeline, 0, error);
	return inputs && st_inputs_read_all(inputs, error);
}

static bool read_all(StBaselineRun *baseline, const StWriterContext *context, StConsumer *consumer,
		     GError **error)
{
	const StParams *params = context->params;
	const char *path = st_params_string(params, "baseline");
	g_autoptr(GPtrArray) sources = find_sources(params, path, error);
	if (!sources)
		return false;
	baseline->params =
		st_params_override(params, st_search_params, find_binaries(params, path));
	baseline->pipeline = st_pipeline_new(baseline->params, (StPipelineNeeds){0},
					     baseline->notes, &baseline->run, consumer, error);
	if (!baseline->pipeline)
		return false;

	StEngine *engine = st_pipeline_borrow_engine(baseline->pipeline);
	if (!read_sources(baseline, sources, context->read_ctf, error) ||
	    !st_engine_check_input(engine, error))
		return false;
	st_engine_summarize(engine);
	st_notes_print(baseline->notes);
	return true;
}

StBaselineRun *st_baseline_run_read(const StWriterContext *context, StConsumer *consumer,
				    GError **error)
{
	g_autoptr(StBaselineRun) baseline = g_new0(StBaselineRun, 1);
	baseline->notes = st_notes_new_about("baseline");
	if (read_all(baseline, context, consumer, error))
		return g_steal_pointer(&baseline);
	g_prefix_error(error, "cannot use the baseline: ");
	return NULL;
}

void st_baseline_run_free(StBaselineRun *baseline)
{
	g_clear_pointer(&baseline->pipeline, st_pipeline_free);
	g_clear_pointer(&baseline->params, st_params_free);
	st_notes_free(baseline->notes);
	st_run_clear(&baseline->run);
	g_free(baseline);
}
