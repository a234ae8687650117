/* A torn sub-buffer. The input is a metadata text, a zero, the committed size in 16 bits, and it.
 */
#include "record/lttng/torn.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StBytes bytes = st_bytes(data, size);
	const char *text = st_bytes_string(&bytes);
	size_t committed_bytes = st_bytes_u16(&bytes);
	g_autoptr(StLttngMetadata) metadata =
		st_lttng_metadata_new(st_bytes(text, strlen(text)), NULL);
	if (!metadata || bytes.overrun)
		return 0;

	StSubBuffer part = {bytes.at, bytes.left, bytes.left, MIN(committed_bytes, bytes.left)};
	StPacketPlace place = {.sequence = 7,
			       .latest_cycles = st_lttng_last_cycle(&metadata->clock)};
	g_autoptr(GByteArray) out = g_byte_array_new();
	if (!st_torn_make_packet(out, metadata, &part, NULL, &place))
		return 0;
	StLttngPacket packet;
	g_assert_null(st_lttng_packet_read(&packet, metadata, st_bytes(out->data, out->len)));
	g_assert_cmpuint(packet.size_bytes, ==, out->len);
	g_assert_cmpuint(packet.sequence, ==, 7);
	g_assert_cmpuint(out->len, <=, bytes.left);
	return 0;
}
