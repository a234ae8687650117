#include "write/viewer/overview.h"

#include <inttypes.h>

#include "base/slots.h"

#define N_COLUMNS 1024
#define MAX_ROWS 8

typedef struct {
	const StTrack *track; /* The busiest of them. */
	unsigned n_tracks;
	uint64_t counts[N_COLUMNS]; /* Of calls begun, and marks. */
	bool in_call[N_COLUMNS], in_gap[N_COLUMNS];
} Row;

struct StOverview {
	int64_t begin_ns;
	double columns_per_ns;
	StSlots track_rows;
	unsigned n_rows;
	Row rows[MAX_ROWS];
};

static int compare_busiest_first(gconstpointer a, gconstpointer b)
{
	const StTrackCounts *left = *(StTrackCounts *const *)a;
	const StTrackCounts *right = *(StTrackCounts *const *)b;
	uint64_t n_left = left->n_calls + left->n_marks, n_right = right->n_calls + right->n_marks;
	return (n_left < n_right) - (n_left > n_right);
}

StOverview *st_overview_new(const StCutter *cutter)
{
	StOverview *overview = g_new0(StOverview, 1);
	st_slots_init(&overview->track_rows, sizeof(Row *), NULL);
	g_autoptr(GPtrArray) tracks =
		g_ptr_array_copy((GPtrArray *)st_cutter_borrow_tracks(cutter), NULL, NULL);
	if (!tracks->len)
		return overview;

	StSpan span = st_cutter_span(cutter);
	overview->begin_ns = span.begin_ns;
	overview->columns_per_ns = N_COLUMNS / (double)MAX(span.end_ns - span.begin_ns, 1);
	overview->n_rows = MIN(tracks->len, MAX_ROWS);
	g_ptr_array_sort(tracks, compare_busiest_first);
	for (unsigned i = 0; i < tracks->len; i++) {
		const StTrack *track = ((StTrackCounts *)tracks->pdata[i])->track;
		Row *row = &overview->rows[MIN(i, MAX_ROWS - 1)];
		if (!row->n_tracks++)
			row->track = track;
		*(Row **)st_slots_get(&overview->track_rows, track->index) = row;
	}
	return overview;
}

void st_overview_free(StOverview *overview)
{
	st_slots_clear(&overview->track_rows);
	g_free(overview);
}

static size_t column(const StOverview *overview, int64_t time_ns)
{
	int64_t index =
		(int64_t)((double)(time_ns - overview->begin_ns) * overview->columns_per_ns);
	return MIN(index, N_COLUMNS - 1);
}

static void fill(const StOverview *overview, bool *columns, const StEvent *event)
{
	size_t last = column(overview, event->time_ns);
	for (size_t i = column(overview, event->start_ns); i <= last; i++)
		columns[i] = true;
}

void st_overview_put(StOverview *overview, const StEvent *event)
{
	if (event->kind == ST_EVENT_LEAVE && event->depth)
		return;
	Row *row = *(Row **)st_slots_peek(&overview->track_rows, event->track->index);
	switch (event->kind) {
	case ST_EVENT_LEAVE:
		fill(overview, row->in_call, event);
		break;
	case ST_EVENT_GAP:
		fill(overview, row->in_gap, event);
		break;
	case ST_EVENT_ENTER:
	case ST_EVENT_ENCLOSE:
	case ST_EVENT_MARK:
		row->counts[column(overview, event->start_ns)]++;
		break;
	case ST_EVENT_SAMPLE:
	case ST_EVENT_STATE:
		break;
	}
}

static const char *state_letter(const Row *row, size_t column)
{
	if (row->in_gap[column])
		return "g";
	return row->in_call[column] ? "c" : ".";
}

static void write_row(const Row *row, StOutput *output)
{
	st_output_printf(output, "{\"track\":%d,\"tracks\":%u,\"states\":\"", row->track->id,
			 row->n_tracks);
	for (size_t i = 0; i < N_COLUMNS; i++)
		st_output_puts(output, state_letter(row, i));
	st_output_puts(output, "\",\"counts\":[");
	for (size_t i = 0; i < N_COLUMNS; i++)
		st_output_printf(output, "%s%" PRIu64, i ? "," : "", row->counts[i]);
	st_output_puts(output, "]}");
}

void st_overview_write(const StOverview *overview, StOutput *output)
{
	st_output_puts(output, "[");
	for (unsigned i = 0; i < overview->n_rows; i++) {
		st_output_puts(output, i ? ",\n" : "\n");
		write_row(&overview->rows[i], output);
	}
	st_output_puts(output, "]");
}
