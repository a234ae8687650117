#include "read/lttng/metadata.h"

#include "base/text.h"

enum { MAX_EVENT_ID = 1 << 18, MAX_STREAM_CLASSES = 1 << 12 };

#define METADATA_MAGIC UINT32_C(0x75d11d57)
#define METADATA_HEAD_BYTES 37

/* Keeps every time within 64 bits of nanoseconds. */
#define MAX_OFFSET_S (INT64_C(1) << 32)

static bool decline(GError **error, const char *why)
{
	return st_fail(error, ST_ERROR_UNSUPPORTED, "%s", why);
}

static bool parse_uuid(const char *text, uint8_t *uuid)
{
	if (!g_uuid_string_is_valid(text))
		return false;
	for (size_t i = 0; i < ST_LTTNG_UUID_BYTES; i++, text += 2) {
		text += *text == '-';
		uuid[i] = g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1]);
	}
	return true;
}

static bool read_environment(StLttngMetadata *metadata, const StTsdlNode *block, GError **error)
{
	const char *tracer = st_tsdl_text(block, "tracer_name", "unknown");
	if (!g_str_equal(tracer, "lttng-ust") && !g_str_equal(tracer, "lttng-modules"))
		return st_fail(error, ST_ERROR_UNSUPPORTED, "the tracer is `%s`, not LTTng",
			       tracer);
	for (size_t i = 0; i < block->entries->len; i++) {
		if (st_tsdl_entry(block, i)->node->kind > ST_TSDL_TEXT)
			return decline(error, "the environment holds a type");
	}
	uint64_t major = st_tsdl_number(block, "tracer_major", 0);
	metadata->environment = block;
	metadata->has_late_events =
		major < 2 || (major == 2 && st_tsdl_number(block, "tracer_minor", 0) < 11);
	return true;
}

static bool read_clock(StLttngClock *clock, const StTsdlNode *block, GError **error)
{
	clock->name = st_tsdl_text(block, "name", NULL);
	clock->description = st_tsdl_text(block, "description", NULL);
	clock->has_uuid = parse_uuid(st_tsdl_text(block, "uuid", ""), clock->uuid);
	clock->frequency = st_tsdl_number(block, "freq", ST_SECOND_NS);
	clock->precision = st_tsdl_number(block, "precision", 0);
	if (!clock->name || !clock->frequency || clock->frequency > INT64_MAX ||
	    clock->precision > INT64_MAX)
		return decline(error, "there is no clock with a name and a frequency");

	int64_t seconds = (int64_t)st_tsdl_number(block, "offset_s", 0);
	uint64_t cycles = st_tsdl_number(block, "offset", 0);
	if (seconds < -MAX_OFFSET_S || seconds > MAX_OFFSET_S ||
	    cycles / clock->frequency > (uint64_t)(MAX_OFFSET_S - MAX(seconds, 0)))
		return decline(error, "the clock's offset is out of range");
	clock->offset_s = seconds + (int64_t)(cycles / clock->frequency);
	clock->offset_cycles = cycles % clock->frequency;
	clock->offset_ns = clock->offset_s * ST_SECOND_NS;
	clock->offset_ns = st_lttng_time_ns(clock, clock->offset_cycles);
	/* LTTng's own clock counts from 1970 without saying so. */
	clock->is_absolute =
		st_tsdl_number(block, "absolute", 0) || g_str_equal(clock->name, "monotonic");
	return st_tsdl_check_names(
		block, "name uuid description freq precision offset_s offset absolute", error);
}

static const StLttngField *find_unsigned(const StLttngPlan *plan, const char *name)
{
	const StLttngField *field = st_lttng_plan_find(plan, name);
	return field && field->kind == ST_LTTNG_UNSIGNED ? field : NULL;
}

/* Compiles the structure `name` of a block. `known` lists the members that it may have. */
static bool read_scope(const StLttngMetadata *metadata, const StTsdlNode *block, const char *name,
		       const char *known, StLttngPlan *plan, GError **error)
{
	const StTsdlNode *type = st_tsdl_find(block, name, ST_TSDL_STRUCT);
	if (st_lttng_plan_init(plan, type, metadata->big_endian, error) &&
	    (!known || !type || st_tsdl_check_names(type, known, error)))
		return true;
	g_prefix_error(error, "%s: ", name);
	return false;
}

static bool read_trace(StLttngMetadata *metadata, const StTsdlNode *block, GError **error)
{
	if (st_tsdl_number(block, "major", 0) != 1 || st_tsdl_number(block, "minor", 0) != 8)
		return decline(error, "the format is not CTF 1.8");
	if (!parse_uuid(st_tsdl_text(block, "uuid", ""), metadata->uuid))
		return decline(error, "the trace has no UUID");
	metadata->big_endian = !g_str_equal(st_tsdl_text(block, "byte_order", "le"), "le");

	StLttngPlan *plan = &metadata->packet_header;
	if (!read_scope(metadata, block, "packet.header", "magic uuid stream_id stream_instance_id",
			plan, error))
		return false;
	const StLttngField *uuid = metadata->packet_uuid = st_lttng_plan_find(plan, "uuid");
	metadata->magic = find_unsigned(plan, "magic");
	metadata->stream_class = find_unsigned(plan, "stream_id");
	metadata->instance = find_unsigned(plan, "stream_instance_id");
	return (plan->fixed && metadata->magic && metadata->stream_class && uuid &&
		uuid->kind == ST_LTTNG_ARRAY && uuid->count == ST_LTTNG_UUID_BYTES) ||
	       decline(error, "packet.header is not LTTng's");
}

/* The alignment in bytes of a plain unsigned integer of `bits`; 0 for any other type. */
static size_t header_align(const StTsdlNode *type, uint64_t bits)
{
	uint64_t align = st_tsdl_number(type, "align", 0);
	if (!type || type->kind != ST_TSDL_INTEGER || st_tsdl_number(type, "size", 0) != bits ||
	    st_tsdl_number(type, "signed", 0) || st_tsdl_text(type, "byte_order", NULL))
		return 0;
	if (bits % 8)
		return align == 1;
	return align == 8 || align == 16 || align == 32 || align == 64 ? align / 8 : 0;
}

static bool has_entries(const StTsdlNode *node, const char *first, const char *second)
{
	return node && node->entries->len == (second ? 2 : 1) &&
	       g_str_equal(st_tsdl_entry(node, 0)->name, first) &&
	       (!second || g_str_equal(st_tsdl_entry(node, 1)->name, second));
}

static bool read_event_header(StLttngEventHeader *header, const StTsdlNode *type)
{
	const StTsdlNode *id = st_tsdl_find(type, "id", ST_TSDL_ENUM);
	const StTsdlNode *variant = st_tsdl_find(type, "v", ST_TSDL_VARIANT);
	const StTsdlNode *compact = st_tsdl_find(variant, "compact", ST_TSDL_STRUCT);
	const StTsdlNode *extended = st_tsdl_find(variant, "extended", ST_TSDL_STRUCT);
	if (!has_entries(type, "id", "v") || !has_entries(id, "compact", "extended") ||
	    !has_entries(compact, "timestamp", NULL) || !has_entries(extended, "id", "timestamp"))
		return false;

	header->is_large = header_align(id->inner, 16);
	size_t id_align = header_align(id->inner, header->is_large ? 16 : 5);
	size_t extended_id_align = header_align(st_tsdl_entry(extended, 0)->node, 32);
	header->align = MAX(id_align, type->number / 8);
	header->time_align =
		header_align(st_tsdl_entry(compact, 0)->node, header->is_large ? 32 : 27);
	header->extended_time_align = header_align(st_tsdl_entry(extended, 1)->node, 64);
	header->extended_align = MAX(extended_id_align, header->extended_time_align);
	return id_align && extended_id_align && header->time_align && header->extended_time_align &&
	       header->align <= 8 &&
	       st_tsdl_entry(id, 1)->node->number == (header->is_large ? UINT16_MAX : 31);
}

static bool read_packet_context(const StLttngMetadata *metadata, StLttngStreamClass *class,
				const StTsdlNode *block, GError **error)
{
	StLttngPlan *plan = &class->packet_context;
	if (!read_scope(metadata, block, "packet.context",
			"timestamp_begin timestamp_end content_size packet_size packet_seq_num "
			"events_discarded cpu_id",
			plan, error))
		return false;
	class->begin = find_unsigned(plan, "timestamp_begin");
	class->end = find_unsigned(plan, "timestamp_end");
	class->content_size = find_unsigned(plan, "content_size");
	class->packet_size = find_unsigned(plan, "packet_size");
	class->discarded = find_unsigned(plan, "events_discarded");
	class->sequence = find_unsigned(plan, "packet_seq_num");
	class->cpu = find_unsigned(plan, "cpu_id");
	return (plan->fixed && class->begin && class->end && class->content_size &&
		class->packet_size && class->discarded) ||
	       decline(error, "packet.context is not LTTng's");
}

static void free_event_class(void *data)
{
	StLttngEventClass *class = data;
	if (class)
		st_lttng_plan_clear(&class->payload);
	g_free(class);
}

static void free_stream_class(void *data)
{
	StLttngStreamClass *class = data;
	st_lttng_plan_clear(&class->context);
	st_lttng_plan_clear(&class->packet_context);
	g_ptr_array_unref(class->events);
	g_free(class);
}

static bool read_stream(StLttngMetadata *metadata, const StTsdlNode *block, GError **error)
{
	uint64_t id = st_tsdl_number(block, "id", 0);
	if (st_lttng_metadata_find(metadata, id))
		return decline(error, "its id is repeated");
	if (metadata->stream_classes->len == MAX_STREAM_CLASSES)
		return decline(error, "there are too many");

	StLttngStreamClass *class = g_new0(StLttngStreamClass, 1);
	class->id = id;
	class->events = g_ptr_array_new_with_free_func(free_event_class);
	g_ptr_array_add(metadata->stream_classes, class);
	if (!read_event_header(&class->header, st_tsdl_find(block, "event.header", ST_TSDL_STRUCT)))
		return decline(error, "event.header is neither of LTTng's two");
	return st_tsdl_check_names(block, "id event.header packet.context event.context", error) &&
	       read_packet_context(metadata, class, block, error) &&
	       read_scope(metadata, block, "event.context", NULL, &class->context, error);
}

static bool read_event(StLttngMetadata *metadata, const StTsdlNode *block, GError **error)
{
	StLttngStreamClass *stream = (StLttngStreamClass *)st_lttng_metadata_find(
		metadata, st_tsdl_number(block, "stream_id", 0));
	uint64_t id = st_tsdl_number(block, "id", 0);
	if (!stream || !st_tsdl_text(block, "name", NULL))
		return decline(error, "it lacks a name or a stream");
	if (id > MAX_EVENT_ID || (id < stream->events->len && stream->events->pdata[id]))
		return decline(error, "its id is repeated or too large");

	StLttngEventClass *class = g_new0(StLttngEventClass, 1);
	if (id >= stream->events->len)
		g_ptr_array_set_size(stream->events, (int)id + 1);
	stream->events->pdata[id] = class;
	class->id = id;
	class->name = st_tsdl_text(block, "name", NULL);
	class->emf_uri = st_tsdl_text(block, "model.emf.uri", NULL);
	class->log_level = st_tsdl_number(block, "loglevel", UINT64_MAX);
	if (!read_scope(metadata, block, "fields", NULL, &class->payload, error))
		return false;
	const StLttngPlan *context = &stream->context, *payload = &class->payload;
	bool is_packed = context->fixed && payload->fixed && context->align * payload->align == 1;
	class->packed_bytes = is_packed ? context->fixed_size + payload->fixed_size : SIZE_MAX;
	stream->most_fields = MAX(stream->most_fields, class->payload.count);
	return st_tsdl_check_names(block, "name id stream_id loglevel model.emf.uri fields", error);
}

static bool check_clock(StLttngMetadata *metadata, const StTsdlNode *block, GError **error)
{
	const StTsdlNode *root = st_tsdl_borrow_root(metadata->tsdl);
	return block == st_tsdl_find(root, "clock", ST_TSDL_BLOCK) ||
	       decline(error, "a second clock is not supported");
}

static bool read_each(StLttngMetadata *metadata, const char *kind,
		      bool (*read)(StLttngMetadata *, const StTsdlNode *, GError **),
		      GError **error)
{
	const StTsdlNode *root = st_tsdl_borrow_root(metadata->tsdl);
	for (size_t i = 0; i < root->entries->len; i++) {
		const StTsdlNode *block = st_tsdl_entry(root, i)->node;
		if (!g_str_equal(st_tsdl_entry(root, i)->name, kind) ||
		    read(metadata, block, error))
			continue;
		const char *name = st_tsdl_text(block, "name", NULL);
		if (name)
			g_prefix_error(error, "%s `%s`: ", kind, name);
		else
			g_prefix_error(error, "%s %" G_GUINT64_FORMAT ": ", kind,
				       st_tsdl_number(block, "id", 0));
		return false;
	}
	return true;
}

/*
 * The text inside the file's packets (CTF 1.8, section 7.1). source.ctf.fs offers it too, through
 * its `metadata-info` query, but in Babeltrace 2.0 that never returns if the file is cut short.
 */
char *st_lttng_metadata_unpack(StBytes file, GError **error)
{
	StBytes probe = file;
	uint32_t magic = st_bytes_u32(&probe);
	file.big_endian = magic == GUINT32_SWAP_LE_BE(METADATA_MAGIC);
	if (magic != METADATA_MAGIC && !file.big_endian)
		return g_strndup(file.left ? (const char *)file.at : "", file.left);

	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t size = file.left; file.left;) {
		size_t offset = size - file.left;
		StBytes head = st_bytes_slice(&file, METADATA_HEAD_BYTES);
		magic = st_bytes_u32(&head);
		st_bytes_take(&head, ST_LTTNG_UUID_BYTES + sizeof(uint32_t));
		uint64_t content_bytes = st_bytes_u32(&head) / 8;
		uint64_t packet_bytes = st_bytes_u32(&head) / 8;
		StBytes content = st_bytes_slice(&file, content_bytes - METADATA_HEAD_BYTES);
		st_bytes_take(&file, packet_bytes - content_bytes);
		if (file.overrun || magic != METADATA_MAGIC ||
		    memchr(content.at, 0, content.left)) {
			st_fail(error, ST_ERROR_FORMAT,
				"the packet at byte %zu is damaged or cut short; was the trace "
				"copied whole, after its session had stopped?",
				offset);
			return NULL;
		}
		g_string_append_len(text, (const char *)content.at, (gssize)content.left);
	}
	return g_string_free(g_steal_pointer(&text), false);
}

StLttngMetadata *st_lttng_metadata_new(StBytes file, GError **error)
{
	g_autofree char *text = st_lttng_metadata_unpack(file, error);
	if (!text)
		return NULL;
	if (st_lttng_metadata_is_ctf_2(text)) {
		decline(error, "the format is CTF 2");
		return NULL;
	}

	g_autoptr(StLttngMetadata) metadata = g_new0(StLttngMetadata, 1);
	metadata->stream_classes = g_ptr_array_new_with_free_func(free_stream_class);
	metadata->tsdl = st_tsdl_parse(text, error);
	if (!metadata->tsdl)
		return NULL;

	const StTsdlNode *root = st_tsdl_borrow_root(metadata->tsdl);
	if (!read_environment(metadata, st_tsdl_find(root, "env", ST_TSDL_BLOCK), error) ||
	    !st_tsdl_check_names(root, "trace env clock stream event", error) ||
	    !read_trace(metadata, st_tsdl_find(root, "trace", ST_TSDL_BLOCK), error) ||
	    !read_clock(&metadata->clock, st_tsdl_find(root, "clock", ST_TSDL_BLOCK), error) ||
	    !read_each(metadata, "clock", check_clock, error) ||
	    !read_each(metadata, "stream", read_stream, error) ||
	    !read_each(metadata, "event", read_event, error))
		return NULL;
	metadata->block_count = root->entries->len;
	return g_steal_pointer(&metadata);
}

void st_lttng_metadata_free(StLttngMetadata *metadata)
{
	g_ptr_array_unref(metadata->stream_classes);
	st_lttng_plan_clear(&metadata->packet_header);
	g_clear_pointer(&metadata->tsdl, st_tsdl_free);
	g_free(metadata);
}

const StLttngStreamClass *st_lttng_metadata_find(const StLttngMetadata *metadata, uint64_t id)
{
	for (size_t i = 0; i < metadata->stream_classes->len; i++) {
		const StLttngStreamClass *class = metadata->stream_classes->pdata[i];
		if (class->id == id)
			return class;
	}
	return NULL;
}
