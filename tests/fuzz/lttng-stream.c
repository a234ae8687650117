/* Packets and events. The input is a metadata text, a zero, and then a stream file. */
#include "fuzz.h"
#include "read/lttng/merge.h"
#include "read/lttng/reader.h"

/* Checks that each field lies in the file's size, and reads its bytes as the component does. */
static uint64_t touch(const StLttngPlan *plan, StLttngValues values, size_t file_bytes)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < plan->count; i++) {
		const StLttngField *field = &plan->fields[i];
		StLttngSpan span = values.spans[i];
		const uint8_t *at = values.start + span.offset;
		if (field->kind == ST_LTTNG_VARIANT)
			field = &field->parts[span.count];
		bool is_run = field->kind == ST_LTTNG_TEXT || field->kind == ST_LTTNG_ARRAY;
		size_t size = field->kind == ST_LTTNG_STRING
				      ? strlen((const char *)at) + 1
				      : field->size * (is_run ? span.count : 1);
		g_assert_cmpuint(span.offset + size, <=, file_bytes);
		for (size_t j = 0; j < size; j++)
			sum += at[j];
	}
	return sum;
}

static void read_stream(const StLttngRecording *recording, size_t file_bytes)
{
	g_autoptr(StLttngMerge) merge = st_lttng_merge_new(recording, NULL);
	uint64_t cycles = 0;
	bool in_packet = false;
	volatile uint64_t sum G_GNUC_UNUSED;
	for (const StLttngItem *item; (item = st_lttng_merge_next(merge, NULL));) {
		g_assert_cmpuint(item->cycles, >=, cycles);
		cycles = item->cycles;
		g_assert_true(in_packet ==
			      (item->kind == ST_LTTNG_EVENT || item->kind == ST_LTTNG_PACKET_END));
		in_packet = item->kind == ST_LTTNG_EVENT || item->kind == ST_LTTNG_PACKET_BEGIN;
		if (item->kind == ST_LTTNG_EVENT)
			sum = touch(&item->stream->class->context, item->context, file_bytes) +
			      touch(&item->class->payload, item->payload, file_bytes);
	}
}

/* The command's own reader, which also decodes calls in bulk and gives events their meaning. */
static void convert(const char *metadata, StBytes stream)
{
	g_autofree char *directory = g_dir_make_tmp("fuzz-lttng-XXXXXX", NULL);
	g_assert_nonnull(directory);
	g_autofree char *metadata_path = g_build_filename(directory, "metadata", NULL);
	g_autofree char *stream_path = g_build_filename(directory, "calls_0", NULL);
	g_assert_true(g_file_set_contents_full(metadata_path, metadata, -1, 0, 0600, NULL));
	g_assert_true(g_file_set_contents_full(stream_path, (const char *)stream.at,
					       (gssize)stream.left, 0, 0600, NULL));
	fuzz_path(&st_lttng_reader, directory, NULL);
	unlink(metadata_path);
	unlink(stream_path);
	rmdir(directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StBytes bytes = st_bytes(data, size);
	const char *text = st_bytes_string(&bytes);
	g_autoptr(StLttngMetadata) metadata =
		st_lttng_metadata_new(st_bytes(text, strlen(text)), NULL);
	StLttngPacket packet;
	if (!metadata || st_lttng_packet_read(&packet, metadata, bytes))
		return 0;

	g_autoptr(GArray) files = g_array_new(false, false, sizeof(StLttngFile));
	StLttngFile file = {(char *)fuzz_file(bytes.at, bytes.left), packet.begin_cycles};
	/* Twice, as two snapshots that overlap. */
	g_array_append_val(files, file);
	g_array_append_val(files, file);
	g_autoptr(GPtrArray) streams = g_ptr_array_new();
	StLttngStream stream = {metadata, packet.class, .files = files};
	g_ptr_array_add(streams, &stream);
	read_stream(&(StLttngRecording){.streams = streams}, bytes.left);
	convert(text, bytes);
	return 0;
}
