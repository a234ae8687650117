#include "record/lttng-streams.h"

#include "read/lttng/packet.h"

static StBytes bytes_of(GMappedFile *file, size_t offset)
{
	return st_bytes(g_mapped_file_get_contents(file) + offset,
			g_mapped_file_get_length(file) - offset);
}

static bool reaches(const StLttngMetadata *metadata, const char *path, int64_t stop_ns)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
	StLttngPacket packet;
	for (size_t at = 0; file && at < g_mapped_file_get_length(file); at += packet.size_bytes) {
		if (st_lttng_packet_read(&packet, metadata, bytes_of(file, at)))
			return false;
		if (packet.end_cycles >= (uint64_t)stop_ns)
			return true;
	}
	return false;
}

size_t st_lttng_count_cut_streams(const char *directory, const char *channel, int64_t stop_ns)
{
	g_autofree char *metadata_path = g_build_filename(directory, "metadata", NULL);
	g_autoptr(GMappedFile) file = g_mapped_file_new(metadata_path, FALSE, NULL);
	g_autoptr(StLttngMetadata) metadata =
		file ? st_lttng_metadata_new(bytes_of(file, 0), NULL) : NULL;

	size_t count = 0;
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(directory, name, NULL);
		if (!file)
			count += st_lttng_count_cut_streams(path, channel, stop_ns);
		else if (metadata && g_str_has_prefix(name, channel))
			count += !reaches(metadata, path, stop_ns);
	}
	return count;
}
