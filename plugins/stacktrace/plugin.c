/* Registration: a component class for each row of readers.def and writers.def, and the filter. */
#include "components/components.h"
#include "components/lttng.h"

/* Babeltrace's macros need these at fixed addresses, so they are filled in when it loads us. */
typedef struct {
	char name[32];
	char description[160];
	char help[ST_HELP_BYTES];
} Texts;

static void write_texts(Texts *texts, const char *name, const char *description, const char *help,
			StTables tables)
{
	g_strlcpy(texts->name, name, sizeof(texts->name));
	g_strlcpy(texts->description, description, sizeof(texts->description));
	st_glue_write_help(texts->help, help, tables.tables);
}

#define DEFINE_MIP_METHOD(kind) \
	static bt_component_class_get_supported_mip_versions_method_status kind##_mip_versions( \
		bt_self_component_class_##kind *self G_GNUC_UNUSED, \
		const bt_value *params G_GNUC_UNUSED, void *data G_GNUC_UNUSED, \
		bt_logging_level level G_GNUC_UNUSED, bt_integer_range_set_unsigned *versions) \
	{ \
		return st_glue_mip_versions(versions); \
	}

DEFINE_MIP_METHOD(source)
DEFINE_MIP_METHOD(filter)
DEFINE_MIP_METHOD(sink)

/* clang-format off */
#pragma GCC visibility push(default)
BT_PLUGIN_MODULE();
#pragma GCC visibility pop
BT_PLUGIN(stacktrace);
BT_PLUGIN_DESCRIPTION("Call stacks from function traces, hardware traces and stack samples");
BT_PLUGIN_AUTHOR("The bt2-stacktrace authors");
BT_PLUGIN_LICENSE("MIT");
BT_PLUGIN_VERSION(ST_VERSION_MAJOR, ST_VERSION_MINOR, ST_VERSION_PATCH, NULL);

#define CLASS(KIND, kind, id, method) \
	static Texts id##_texts; \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_WITH_ID(auto, id, id##_texts.name, method); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_DESCRIPTION_WITH_ID(auto, id, id##_texts.description); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_HELP_WITH_ID(auto, id, id##_texts.help); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_GET_SUPPORTED_MIP_VERSIONS_METHOD_WITH_ID( \
		auto, id, kind##_mip_versions)

#define ITERATING_CLASS(KIND, kind, id, prefix) \
	CLASS(KIND, kind, id, prefix##_next); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_FINALIZE_METHOD_WITH_ID(auto, id, prefix##_finalize); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_MESSAGE_ITERATOR_CLASS_INITIALIZE_METHOD_WITH_ID( \
		auto, id, prefix##_iterator_init); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_MESSAGE_ITERATOR_CLASS_FINALIZE_METHOD_WITH_ID( \
		auto, id, prefix##_iterator_finalize); \
	BT_PLUGIN_##KIND##_COMPONENT_CLASS_MESSAGE_ITERATOR_CLASS_SEEK_BEGINNING_METHODS_WITH_ID( \
		auto, id, prefix##_seek_beginning, prefix##_can_seek_beginning)

#define ST_READER(id) \
	static StInitStatus id##_source_init(bt_self_component_source *self, \
		bt_self_component_source_configuration *configuration G_GNUC_UNUSED, \
		const bt_value *params, void *data G_GNUC_UNUSED) \
	{ \
		return st_source_init(&st_##id##_reader, self, params); \
	} \
	static bt_component_class_query_method_status id##_source_query( \
		bt_self_component_class_source *self G_GNUC_UNUSED, \
		bt_private_query_executor *executor G_GNUC_UNUSED, const char *object, \
		const bt_value *params, void *data G_GNUC_UNUSED, const bt_value **result) \
	{ \
		return st_source_query(&st_##id##_reader, object, params, result); \
	} \
	ITERATING_CLASS(SOURCE, source, id##_source, st_source); \
	BT_PLUGIN_SOURCE_COMPONENT_CLASS_INITIALIZE_METHOD_WITH_ID(auto, id##_source, id##_source_init); \
	BT_PLUGIN_SOURCE_COMPONENT_CLASS_QUERY_METHOD_WITH_ID(auto, id##_source, id##_source_query);
#include "readers.def"
#undef ST_READER

#define ST_WRITER(id) \
	static StInitStatus id##_sink_init(bt_self_component_sink *self, \
		bt_self_component_sink_configuration *configuration G_GNUC_UNUSED, \
		const bt_value *params, void *data G_GNUC_UNUSED) \
	{ \
		return st_sink_init(&st_##id##_writer, self, params); \
	} \
	CLASS(SINK, sink, id##_sink, st_sink_consume); \
	BT_PLUGIN_SINK_COMPONENT_CLASS_INITIALIZE_METHOD_WITH_ID(auto, id##_sink, id##_sink_init); \
	BT_PLUGIN_SINK_COMPONENT_CLASS_FINALIZE_METHOD_WITH_ID(auto, id##_sink, st_sink_finalize); \
	BT_PLUGIN_SINK_COMPONENT_CLASS_GRAPH_IS_CONFIGURED_METHOD_WITH_ID( \
		auto, id##_sink, st_sink_configured);
#include "writers.def"
#undef ST_WRITER

ITERATING_CLASS(SOURCE, source, lttng, st_lttng);
BT_PLUGIN_SOURCE_COMPONENT_CLASS_INITIALIZE_METHOD_WITH_ID(auto, lttng, st_lttng_init);
BT_PLUGIN_SOURCE_COMPONENT_CLASS_QUERY_METHOD_WITH_ID(auto, lttng, st_lttng_query);

ITERATING_CLASS(FILTER, filter, callstack, st_filter);
BT_PLUGIN_FILTER_COMPONENT_CLASS_INITIALIZE_METHOD_WITH_ID(auto, callstack, st_filter_init);
/* clang-format on */

static void describe_reader(Texts *texts, const StReaderClass *class)
{
	write_texts(texts, class->name, class->description, class->help,
		    st_formats_source_tables(class));
}

static void describe_writer(Texts *texts, const StWriterClass *class)
{
	g_autofree char *help =
		g_strdup_printf("%s By default it writes to %s.", class->help,
				class->default_path ? class->default_path : "standard output");
	write_texts(texts, class->name, class->description, help, st_formats_sink_tables(class));
}

__attribute__((constructor)) static void describe_classes(void)
{
#define ST_READER(id) describe_reader(&id##_source_texts, &st_##id##_reader);
#include "readers.def"
#define ST_WRITER(id) describe_writer(&id##_sink_texts, &st_##id##_writer);
#include "writers.def"
	write_texts(&lttng_texts, "lttng", st_lttng_description, st_lttng_help,
		    (StTables){{st_lttng_params}});
	write_texts(
		&callstack_texts, "callstack", "Rebuild call stacks, as stacktrace:* events",
		"Replaces function events, branches and samples with balanced, named "
		"stacktrace:entry, exit, sample, mark and gap events, and passes other events on. "
		"Saved as CTF, they read back to the same calls with no binary present.",
		st_formats_filter_tables());
}
