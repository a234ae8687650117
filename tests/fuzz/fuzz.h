/* Runs a reader on a fuzzer's bytes, through the real engine. Each NAME.c here is one target. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "convert/inputs.h"

static inline void fuzz_put_event(StConsumer *consumer G_GNUC_UNUSED, const StEvent *event)
{
	g_assert_true(event->kind != ST_EVENT_LEAVE || event->time_ns >= event->start_ns);
}

/* `given` holds the reader's parameters, as for st_params_new(). */
static inline void fuzz_path(const StReaderClass *class, const char *path, GVariant *given)
{
	g_autoptr(GPtrArray) sources =
		g_ptr_array_new_with_free_func((GDestroyNotify)st_own_source_free);
	g_ptr_array_add(sources,
			st_own_source_new(class, (const char *[]){path, NULL}, given, NULL));
	g_autoptr(StParams) defaults =
		st_params_new((const StParamSpec *[]){ST_PIPELINE_PARAMS, NULL}, NULL, NULL);
	g_auto(StRun) run = {0};
	StConsumer consumer = {fuzz_put_event};
	g_autoptr(StNotes) notes = st_notes_new();
	g_autoptr(StPipeline) pipeline = st_pipeline_new(
		defaults, (StPipelineNeeds){.merged_samples = true}, notes, &run, &consumer, NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(StInputs) inputs = st_inputs_open(sources, pipeline, 0, &error);
	if (!inputs)
		return;
	st_inputs_hush(inputs);
	st_inputs_read_all(inputs, &error);
}

/* A path to `data`, which lasts until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;
	if (fd < 0)
		fd = memfd_create("fuzz", 0);
	g_assert_true(!ftruncate(fd, 0) && pwrite(fd, data, size, 0) == (ssize_t)size);
	g_snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static inline int fuzz_reader(const StReaderClass *class, GVariant *given, const uint8_t *data,
			      size_t size)
{
	const char *path = fuzz_file(data, size);
	g_autofree char *head = g_malloc0(size + 1);
	memcpy(head, data, size);
	if (class->recognize)
		class->recognize(path, head, size);
	fuzz_path(class, path, given);
	return 0;
}
