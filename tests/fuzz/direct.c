/* The input is a metadata text, a zero, and then a stream file. It is read whole, and with a skip.
 */
#include "fuzz.h"

#include <glib/gstdio.h>

#include "base/bytes.h"

extern const StReaderClass st_direct_reader;

static void write_file(const char *path, const void *data, size_t size)
{
	g_assert_true(g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE,
					       0600, NULL));
}

static StReader *open_and_skip(const char *path, const StParams *params, StNotes *notes,
			       GError **error)
{
	StReader *reader = st_direct_reader.open(path, params, notes, error);
	if (reader)
		st_direct_reader.skip_to(reader, ST_TIME_LIMIT_NS);
	return reader;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StBytes bytes = st_bytes(data, size);
	const char *text = st_bytes_string(&bytes);
	g_autofree char *directory = g_dir_make_tmp("fuzz-direct-XXXXXX", NULL);
	g_autofree char *metadata = g_build_filename(directory, "metadata", NULL);
	g_autofree char *stream = g_build_filename(directory, "stream-0", NULL);
	write_file(metadata, text, strlen(text));
	write_file(stream, bytes.at, bytes.left);

	StReaderClass skipping = st_direct_reader;
	skipping.open = open_and_skip;
	st_direct_reader.recognize(directory, NULL, 0);
	fuzz_path(&st_direct_reader, directory, NULL);
	fuzz_path(&skipping, directory, NULL);
	g_unlink(metadata);
	g_unlink(stream);
	g_rmdir(directory);
	return 0;
}
