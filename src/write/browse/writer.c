/* sink.stacktrace.browse */
#include "write/writer.h"

static const StParamSpec params[] = {
	{"weight", ST_PARAM_CHOICE, NULL,
	 "What the trees and the table add up. The default is time for traced calls, and samples "
	 "where the trace has nothing else.",
	 "time|calls|samples|running|waiting"},
	{0},
};

#if ST_WITH_NCURSES

#include "write/browse/browser.h"
#include "write/browse/screen.h"

typedef struct {
	StWriter writer;
	StWriterContext context;
	StBrowsed trace;
} Browse;

static void put(StConsumer *consumer, const StEvent *event)
{
	Browse *browse = (Browse *)consumer;
	if (G_LIKELY(!browse->writer.error))
		st_browsed_put(&browse->trace, event, &browse->writer.error);
}

static StWriter *browse_open(const StWriterContext *context, GError **error)
{
	if (!st_screen_check(context->output->fd, error))
		return NULL;
	Browse *browse = g_new(Browse, 1);
	*browse = (Browse){{{put}}, *context};
	st_browsed_init(&browse->trace, context);
	return &browse->writer;
}

static bool finish(StWriter *writer, GError **error)
{
	Browse *browse = (Browse *)writer;
	return st_browsed_finish(&browse->trace, browse->context.notes, error) &&
	       st_browser_run(&browse->trace, browse->context.output->fd, error);
}

static void browse_free(StWriter *writer)
{
	st_browsed_clear(&((Browse *)writer)->trace);
	g_free(writer);
}

#else

static StWriter *browse_open(const StWriterContext *context G_GNUC_UNUSED, GError **error)
{
	st_fail(error, ST_ERROR_UNSUPPORTED,
		"this build has no `browse`: install libncurses-dev, and build with "
		"-DST_WITH_NCURSES=ON");
	return NULL;
}

#endif

const StWriterClass st_browse_writer = {
	.name = "browse",
	.description = "Browse the call tree and the calls in a terminal",
	.help = "Reads the trace, then shows its call tree, a table of its functions, their "
		"callers and callees, and each thread's calls in time order. One key goes from a "
		"function to its slowest call; ? lists the keys. The calls are kept in a scratch "
		"file in TMPDIR.",
	.params = params,
	.terminal = ST_TERMINAL_TAKEN_OVER,
	.open = browse_open,
#if ST_WITH_NCURSES
	.finish = finish,
	.free = browse_free,
#endif
};
