/* Runs a reader on a fuzzer's bytes, through the real engine. Each NAME.c here is one target. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "convert/pipeline.h"
#include "read/reader.h"

static inline void fuzz_put_event(StConsumer *consumer G_GNUC_UNUSED, const StEvent *event)
{
	g_assert_true(event->kind != ST_EVENT_LEAVE || event->time_ns >= event->start_ns);
}

/* `given` holds the reader's parameters, as for st_params_new(). */
static inline void fuzz_path(const StReaderClass *class, const char *path, GVariant *given)
{
	const StParamSpec *tables[] = {class->params[0], class->params[1], class->params[2], NULL};
	g_autoptr(StParams) params = st_params_new(tables, given, NULL);
	g_autoptr(StParams) defaults =
		st_params_new((const StParamSpec *[]){ST_PIPELINE_PARAMS, NULL}, NULL, NULL);
	g_autoptr(StNotes) notes = st_notes_new();
	g_assert_nonnull(params);
	g_autoptr(GError) error = NULL;
	StReader *reader = class->open(path, params, notes, &error);
	if (!reader)
		return;

	g_auto(StRun) run = {0};
	StConsumer consumer = {fuzz_put_event};
	g_autoptr(StPipeline) pipeline = st_pipeline_new(
		defaults, (StPipelineNeeds){.merged_samples = true}, notes, &run, &consumer, NULL);
	StFeed *feed = st_engine_add_feed(st_pipeline_borrow_engine(pipeline),
					  &(StFeedInfo){.recording = ""});
	g_auto(StBatch) batch;
	st_batch_init(&batch);
	for (bool has_more = true; has_more; st_batch_empty(&batch)) {
		has_more = class->read(reader, &batch, &error) == ST_READ_MORE;
		StRecord scratch = {0};
		for (size_t i = 0; i < batch.count; i++)
			st_engine_put(feed, st_batch_expand(&batch.records[i], &scratch));
	}
	st_pipeline_finish(pipeline);
	class->free(reader);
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
