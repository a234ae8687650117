#include "write/pprof/gzip.h"

#include <zlib.h>

#define BLOCK_BYTES (64 << 10)

struct StGzip {
	StOutput *output;
	z_stream stream;
	char *plain;
	size_t size_bytes, capacity_bytes;
};

StGzip *st_gzip_new(StOutput *output)
{
	enum { WITH_GZIP_HEADER = 16, USUAL_MEMORY = 8 };
	StGzip *gzip = g_new0(StGzip, 1);
	gzip->output = output;
	if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
			 USUAL_MEMORY, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("zlib has no memory");
	return gzip;
}

static void compress_plain(StGzip *gzip, int flush)
{
	z_stream *stream = &gzip->stream;
	stream->next_in = (Bytef *)gzip->plain;
	stream->avail_in = gzip->size_bytes;
	do {
		stream->next_out = (Bytef *)st_output_reserve(gzip->output, BLOCK_BYTES);
		stream->avail_out = BLOCK_BYTES;
		deflate(stream, flush);
		st_output_advance(gzip->output, (char *)stream->next_out);
	} while (!stream->avail_out);
	gzip->size_bytes = 0;
}

void st_gzip_free(StGzip *gzip)
{
	compress_plain(gzip, Z_FINISH);
	deflateEnd(&gzip->stream);
	g_free(gzip->plain);
	g_free(gzip);
}

char *st_gzip_reserve(StGzip *gzip, size_t size)
{
	if (gzip->capacity_bytes - gzip->size_bytes < size) {
		compress_plain(gzip, Z_NO_FLUSH);
		gzip->capacity_bytes = MAX(size, BLOCK_BYTES);
		gzip->plain = g_realloc(gzip->plain, gzip->capacity_bytes);
	}
	return gzip->plain + gzip->size_bytes;
}

void st_gzip_advance(StGzip *gzip, const char *end)
{
	gzip->size_bytes = end - gzip->plain;
}
