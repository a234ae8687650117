#include "write/report/stats.h"

#include "write/state-clock.h"
#include "write/tree.h"

/*
 * A track keeps one word for each function that it ran since its last gap: whether a call is open,
 * which makes the next one recursive, and the time already in the function's total, which would
 * count twice if the function turned out to enclose it all.
 */
#define IS_OPEN (UINT64_C(1) << 63)
enum { PAGE_WORDS = 32 };

typedef struct {
	uint64_t **open; /* For each open call its function's word, or NULL if it is recursive. */
	uint32_t depth, capacity;
	StSlots pages;
	StSection section;
	StStateClock clock; /* In use once `clock.open` is set. */
	bool is_cutting;    /* It has cut calls, last at `cut_ns`. */
	int64_t cut_ns;
} Track;

static void track_clear(Track *track)
{
	g_free(track->open);
	st_state_clock_clear(&track->clock);
	st_slots_clear(&track->pages);
	st_section_clear(&track->section);
}

void st_stats_init(StStats *stats, bool per_thread)
{
	*stats = (StStats){.per_thread = per_thread};
	st_section_init(&stats->all, NULL);
	st_slots_init(&stats->tracks, sizeof(Track), (GDestroyNotify)track_clear);
}

void st_stats_clear(StStats *stats)
{
	st_section_clear(&stats->all);
	st_slots_clear(&stats->tracks);
	st_sample_kinds_clear(&stats->kinds);
}

static void start_pages(Track *track)
{
	st_slots_init(&track->pages, PAGE_WORDS * sizeof(uint64_t), NULL);
}

static Track *add_track(StStats *stats, const StTrack *shown)
{
	Track *track = st_slots_get(&stats->tracks, shown->index);
	start_pages(track);
	st_section_init(&track->section, shown);
	stats->n_tracks++;
	return track;
}

static inline StRow *row_of(StSection *section, const StFunction *function)
{
	StRow *row = st_slots_peek(&section->rows, function->index);
	if (G_UNLIKELY(!row)) {
		row = st_slots_add(&section->rows, function->index);
		row->function = function;
		row->figures[ST_FIGURE_MIN] = INT64_MAX;
		row->figures[ST_FIGURE_MAX] = ST_UNKNOWN;
	}
	return row;
}

/* With thousands of functions, the wait for a row is most of what a call's end costs. */
static inline void prefetch_row(const StSection *section, const StFunction *function)
{
	const StRow *row = st_slots_peek(&section->rows, function->index);
	if (row) {
		__builtin_prefetch(row, 1);
		__builtin_prefetch(&row->figures[ST_FIGURE_MAX], 1);
	}
}

static inline void add(StRow *row, StFigure figure, int64_t amount)
{
	row->figures[figure] = st_sum(row->figures[figure], amount);
}

static inline uint64_t *enter(Track *track, const StFunction *function)
{
	uint64_t *page = st_slots_get(&track->pages, function->index / PAGE_WORDS);
	uint64_t *word = &page[function->index % PAGE_WORDS];
	if (G_UNLIKELY(track->depth == track->capacity)) {
		track->capacity = MAX(1, 2 * track->capacity);
		track->open = g_renew(uint64_t *, track->open, track->capacity);
	}
	track->open[track->depth++] = *word & IS_OPEN ? NULL : word;
	*word |= IS_OPEN;
	return word;
}

G_GNUC_NO_INLINE static void put_entry(StStats *stats, Track *track, const StFunction *function)
{
	prefetch_row(&stats->all, function);
	enter(track, function);
}

static void take_back(StRow *row, int64_t counted_ns)
{
	row->figures[ST_FIGURE_TOTAL] -= MIN(counted_ns, row->figures[ST_FIGURE_TOTAL]);
}

static void enclose(StStats *stats, Track *track, const StFunction *function)
{
	uint64_t *word = enter(track, function);
	int64_t counted_ns = (int64_t)(*word & ~IS_OPEN);
	*word = IS_OPEN;
	take_back(row_of(&stats->all, function), counted_ns);
	if (stats->per_thread)
		take_back(row_of(&track->section, function), counted_ns);
}

static inline void count_call(StStats *stats, StRow *row, const StEvent *leave, int64_t total_ns)
{
	int64_t *figures = row->figures;
	figures[ST_FIGURE_CALLS]++;
	add(row, ST_FIGURE_TOTAL, total_ns);
	add(row, ST_FIGURE_SELF, MAX(leave->self_ns, 0));
	if (G_UNLIKELY(!st_event_is_timed(leave))) {
		figures[ST_FIGURE_UNTIMED]++;
		return;
	}

	int64_t duration_ns = leave->time_ns - leave->start_ns;
	row->timed_ns = st_sum(row->timed_ns, duration_ns);
	figures[ST_FIGURE_MIN] = MIN(figures[ST_FIGURE_MIN], duration_ns);
	if (G_UNLIKELY(duration_ns > figures[ST_FIGURE_MAX])) {
		figures[ST_FIGURE_MAX] = duration_ns;
		row->slowest_start_ns = leave->start_ns;
		row->slowest_track = leave->track;
	}
	st_histogram_add(&stats->batch, &row->durations, duration_ns);
}

static void count_states(StRow *row, const StCallStates *states, bool is_recursive)
{
	row->n_with_states += states->is_whole;
	for (StState state = ST_STATE_RUNNING; state < ST_STATES; state++) {
		unsigned place = state - ST_STATE_RUNNING;
		add(row, ST_FIGURE_RUNNING + place, is_recursive ? 0 : states->total.ns[state]);
		add(row, ST_FIGURE_SELF_RUNNING + place, states->self.ns[state]);
	}
}

/* Before a call is left or entered, on a track that has had a state. */
G_GNUC_NO_INLINE static void follow_states(StStats *stats, Track *track, const StEvent *event)
{
	StCallStates states = st_state_clock_put(&track->clock, event);
	stats->has_states = true;
	if (event->kind != ST_EVENT_LEAVE)
		return;
	bool is_recursive = !track->open[track->depth - 1];
	count_states(row_of(&stats->all, event->function), &states, is_recursive);
	if (stats->per_thread)
		count_states(row_of(&track->section, event->function), &states, is_recursive);
}

G_GNUC_NO_INLINE static void note_cut(Track *track, StRow *row, const StEvent *event)
{
	bool is_innermost = !track->is_cutting || track->cut_ns != event->time_ns;
	track->is_cutting = true;
	track->cut_ns = event->time_ns;
	if (row->open_track && row->open_start_ns <= event->start_ns)
		return;
	row->open_track = event->track;
	row->open_start_ns = event->start_ns;
	row->innermost_since_ns = is_innermost ? event->time_ns : INT64_MAX;
}

G_GNUC_NO_INLINE static void leave(StStats *stats, Track *track, const StEvent *event)
{
	uint64_t *word = track->open[--track->depth];
	int64_t total_ns = word ? event->time_ns - event->start_ns : 0;
	if (word)
		*word = (*word + total_ns) & ~IS_OPEN;
	StRow *row = row_of(&stats->all, event->function);
	count_call(stats, row, event, total_ns);
	if (G_UNLIKELY(event->end == ST_CUT))
		note_cut(track, row, event);
	if (stats->per_thread)
		count_call(stats, row_of(&track->section, event->function), event, total_ns);
}

static void count_sample(StSection *section, const StEvent *sample, uint64_t serial)
{
	int64_t count = (int64_t)MIN(sample->count, INT64_MAX);
	for (size_t i = 0; i < sample->n_frames; i++) {
		StRow *row = row_of(section, sample->frames[i].function);
		if (row->last_sample != serial) {
			row->last_sample = serial;
			add(row, ST_FIGURE_SAMPLES, count);
			add(row, ST_FIGURE_SAMPLED_TOTAL, sample->period_ns);
			row->lacks_period |= !sample->period_ns;
		}
		if (i == sample->n_frames - 1) {
			add(row, ST_FIGURE_SELF_SAMPLES, count);
			add(row, ST_FIGURE_SAMPLED_SELF, sample->period_ns);
		}
	}
}

G_GNUC_NO_INLINE static void put_any(StStats *stats, const StEvent *event)
{
	Track *track = st_slots_peek(&stats->tracks, event->track->index);
	if (G_UNLIKELY(!track)) {
		if (event->kind == ST_EVENT_MARK || event->kind == ST_EVENT_GAP)
			return;
		track = add_track(stats, event->track);
	}
	if (G_UNLIKELY(track->clock.open || event->kind == ST_EVENT_STATE))
		follow_states(stats, track, event);

	switch (event->kind) {
	case ST_EVENT_ENTER:
		put_entry(stats, track, event->function);
		break;
	case ST_EVENT_LEAVE:
		leave(stats, track, event);
		break;
	case ST_EVENT_ENCLOSE:
		enclose(stats, track, event->function);
		break;
	case ST_EVENT_SAMPLE:
		st_sample_kinds_add(&stats->kinds, event);
		count_sample(&stats->all, event, ++stats->n_sample_events);
		if (stats->per_thread)
			count_sample(&track->section, event, stats->n_sample_events);
		break;
	case ST_EVENT_GAP:
		st_slots_clear(&track->pages);
		start_pages(track);
		break;
	case ST_EVENT_MARK:
	case ST_EVENT_STATE:
		break;
	}
}

/* Nearly every event is an entry or an exit on a known track. Those skip the other cases. */
void st_stats_put(StStats *stats, const StEvent *event)
{
	Track *track = st_slots_peek(&stats->tracks, event->track->index);
	bool is_usual = track && !track->clock.open;
	if (is_usual && event->kind == ST_EVENT_ENTER)
		put_entry(stats, track, event->function);
	else if (is_usual && event->kind == ST_EVENT_LEAVE)
		leave(stats, track, event);
	else
		put_any(stats, event);
}

/* By nearest rank: the least duration that `percent` of the calls do not exceed. */
static int64_t percentile(const StRow *row, uint64_t n_timed, unsigned percent)
{
	uint64_t rank = (n_timed * percent + 99) / 100;
	int64_t min = row->figures[ST_FIGURE_MIN], max = row->figures[ST_FIGURE_MAX];
	if (rank == 1 || rank == n_timed)
		return rank == 1 ? min : max;
	int64_t value = (int64_t)st_histogram_find(&row->durations, rank);
	return CLAMP(value, min, max);
}

static void forget(StRow *row, StFigure first, StFigure last)
{
	for (StFigure figure = first; figure <= last; figure++)
		row->figures[figure] = ST_UNKNOWN;
}

static void finish_row(void *data, void *unused G_GNUC_UNUSED)
{
	StRow *row = data;
	int64_t *figures = row->figures;
	int64_t n_timed = figures[ST_FIGURE_CALLS] - figures[ST_FIGURE_UNTIMED];
	row->is_approximate = figures[ST_FIGURE_UNTIMED] > 0;
	if (n_timed) {
		figures[ST_FIGURE_MEAN] = row->timed_ns / n_timed;
		figures[ST_FIGURE_P50] = percentile(row, n_timed, 50);
		figures[ST_FIGURE_P99] = percentile(row, n_timed, 99);
	} else {
		forget(row, ST_FIGURE_MIN, ST_FIGURE_P99);
	}
	if (!row->n_with_states || row->n_with_states < figures[ST_FIGURE_CALLS])
		forget(row, ST_FIGURE_RUNNING, ST_FIGURE_SELF_PREEMPTED);
	if (!figures[ST_FIGURE_CALLS])
		forget(row, ST_FIGURE_CALLS, ST_FIGURE_UNTIMED);
	if (!figures[ST_FIGURE_SAMPLES])
		forget(row, ST_FIGURE_SAMPLES, ST_FIGURE_SAMPLED_SELF);
	else if (row->lacks_period)
		forget(row, ST_FIGURE_SAMPLED_TOTAL, ST_FIGURE_SAMPLED_SELF);
	st_histogram_clear(&row->durations);
}

static void finish_section(const StSection *section)
{
	g_autoptr(GPtrArray) rows = st_section_list(section);
	g_ptr_array_foreach(rows, finish_row, NULL);
}

static int compare_sections(const void *left, const void *right)
{
	return (*(StSection *const *)left)->track->id - (*(StSection *const *)right)->track->id;
}

GPtrArray *st_stats_finish(StStats *stats)
{
	st_histogram_flush(&stats->batch);
	finish_section(&stats->all);
	if (!stats->per_thread)
		return NULL;

	GPtrArray *sections = g_ptr_array_new();
	for (size_t i = 0; i < st_slots_count(&stats->tracks); i++) {
		Track *track = st_slots_peek(&stats->tracks, i);
		if (track) {
			finish_section(&track->section);
			g_ptr_array_add(sections, &track->section);
		}
	}
	g_ptr_array_sort(sections, compare_sections);
	return sections;
}

StSection *st_stats_borrow_section(const StStats *stats, const StTrack *track)
{
	return &((Track *)st_slots_peek(&stats->tracks, track->index))->section;
}
