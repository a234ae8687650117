/* The traces under some directories, and the files that make up each of their streams. */
#pragma once

#include "read/lttng/packet.h"

typedef struct {
	char *path;
	uint64_t begin_cycles;
	bool lacks_packets; /* By its index. */
} StLttngFile;

/* One CPU's part of a channel. Rotation and snapshots spread it over several files. */
typedef struct {
	const StLttngMetadata *metadata;
	const StLttngStreamClass *class;
	uint64_t id;
	size_t n_in_trace; /* Its trace's streams, and the files that show that there were more. */
	size_t index;	   /* In the recording's `streams`. */
	GArray *files;	   /* Of StLttngFile, by time; never empty. */
} StLttngStream;

typedef struct {
	GPtrArray *traces; /* Of StLttngMetadata: the fullest one for each UUID. */
	/* By UUID, class and id, which is how utils.muxer orders messages of the same time. */
	GPtrArray *streams;
} StLttngRecording;

/* `inputs` ends with NULL; each is a trace's directory or one above it. */
StLttngRecording *st_lttng_recording_open(const char *const *inputs, GError **error);
void st_lttng_recording_free(StLttngRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StLttngRecording, st_lttng_recording_free)

/* When the last readable packet of a trace ends. This reads the head of every packet. */
uint64_t st_lttng_recording_find_end(const StLttngRecording *recording,
				     const StLttngMetadata *metadata);
