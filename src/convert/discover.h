/* Finds the recordings at a path, as babeltrace2 does: what nobody claims is searched further. */
#pragma once

#include "read/reader.h"

/* In a recording: the root directory, as `target-prefix` takes it, of the copied binaries. */
#define ST_KEPT_BINARIES "kept-binaries"
/* In an emulated run's recording: the trace, and a machine's serial console with its times. */
#define ST_EMULATED_TRACE "emulated"
#define ST_KEPT_CONSOLE "console.log"

/* One of our readers, with what it is to read. */
typedef struct {
	const StReaderClass *reader;
	StParams *params; /* With `inputs`. */
} StOwnSource;

/* `paths` ends with NULL. `given` is as for st_params_new(), without `inputs`. */
StOwnSource *st_own_source_new(const StReaderClass *reader, const char *const *paths,
			       GVariant *given, GError **error);
void st_own_source_free(StOwnSource *source);

/* How sure a reader is that `path` is its input. `type` is "file", "directory" or "string". */
double st_discover_weigh(const StReaderClass *reader, const char *path, const char *type);

typedef struct StDiscovery StDiscovery;
struct StDiscovery {
	/* Gives `path` to whoever claims it most, and then counts that in `n_claims`. */
	bool (*offer)(StDiscovery *discovery, const char *path, const char *type, GError **error);
	size_t n_claims;
	GHashTable *visited; /* Real paths, or NULL: links may loop, or lead to one trace twice. */
};

/* Offers `input` and what lies below it. If nothing is claimed, that is ST_ERROR_UNSUPPORTED. */
bool st_discover(StDiscovery *discovery, const char *input, GError **error);
void st_discovery_clear(StDiscovery *discovery);

/*
 * Of StOwnSource: our own readers for the recordings at `path`, for a caller that has no graph.
 * `given` holds parameters for the readers that have them, or is NULL; a floating one is consumed.
 */
GPtrArray *st_discover_own(const char *path, GVariant *given, GError **error);

/* The binaries that `record` kept for this input, or NULL. Free it. */
char *st_discover_kept_binaries(const char *input);

bool st_discover_is_ctf_2(const char *directory);
