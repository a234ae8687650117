/* The call store, against plain lists of the same events. */
#include "write/store/cursor.h"
#include "write/store/sweep.h"

enum { N_TRACKS = 3, N_FUNCTIONS = 50, N_EVENTS = 60000 };

typedef struct {
	StEvent event;
	char *text; /* All that it says. */
} Kept;

typedef struct {
	StTrack track;
	GArray *open;	  /* Of StEvent. */
	GPtrArray *final; /* Of Kept, as a cursor must give them. */
	size_t stretch_start;
	int64_t now_ns, floor_ns, first_ns;
	int32_t cpu;
} Thread;

typedef struct {
	StConsumer consumer;
	GRand *random;
	StStore *store;
	StFunction functions[N_FUNCTIONS];
	Thread threads[N_TRACKS];
	GPtrArray *put; /* Of Kept, as a sweep must give them. */
	GPtrArray *swept;
} World;

static char *describe(const StEvent *event)
{
	GString *text = g_string_new(NULL);
	g_string_printf(text,
			"%d %d %d cpu %d %p at %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
			" %s:%u %s %s %p %d",
			event->kind, event->end, event->call_kind, event->cpu, event->track,
			st_sweep_time_of(event), event->self_ns, event->line ? event->file : "",
			event->line, event->name ? event->name : "",
			event->problem ? event->problem : "", event->peer, event->state);
	if (event->kind != ST_EVENT_LEAVE)
		g_string_append_printf(text, " %p %d", event->function, event->begin);
	for (size_t i = 0; i < event->n_args; i++) {
		char buffer[ST_ARG_TEXT_BYTES];
		g_string_append_printf(text, " %s=%s", event->args[i].name,
				       st_arg_text(&event->args[i], buffer));
	}
	for (size_t i = 0; i < event->n_frames; i++)
		g_string_append_printf(text, " %p", event->frames[i].function);
	return g_string_free(text, FALSE);
}

static Kept *keep(const StEvent *event)
{
	return g_memdup2(&(Kept){*event, describe(event)}, sizeof(Kept));
}

static void kept_free(Kept *kept)
{
	g_free(kept->text);
	g_free(kept);
}

static int below(World *world, int limit)
{
	return g_rand_int_range(world->random, 0, limit);
}

static void put(World *world, Thread *thread, StEvent event)
{
	event.track = thread ? &thread->track : NULL;
	event.cpu = thread ? thread->cpu : 0;
	g_assert_true(st_store_put(world->store, &event, NULL));
	g_ptr_array_add(world->put, keep(&event));
	if (event.kind == ST_EVENT_ENTER || event.kind == ST_EVENT_ENCLOSE)
		g_array_append_val(thread->open, event);
	if (event.kind == ST_EVENT_ENCLOSE) {
		event.kind = ST_EVENT_ENTER;
		event.time_ns = event.start_ns;
		g_ptr_array_insert(thread->final, (int)thread->stretch_start, keep(&event));
	} else if (thread) {
		g_ptr_array_add(thread->final, keep(&event));
	}
}

static void leave(World *world, Thread *thread, StEvent event)
{
	StEvent entry = g_array_index(thread->open, StEvent, thread->open->len - 1);
	g_array_set_size(thread->open, thread->open->len - 1);
	event.kind = ST_EVENT_LEAVE;
	event.function = entry.function;
	event.call_kind = entry.call_kind;
	event.begin = entry.begin;
	event.start_ns = entry.start_ns;
	event.time_ns = thread->now_ns;
	event.self_ns = (int64_t)1 << below(world, 40);
	put(world, thread, event);
}

static void cut(World *world, Thread *thread)
{
	while (thread->open->len)
		leave(world, thread, (StEvent){.end = ST_CUT});
}

static void put_gap(World *world, Thread *thread)
{
	cut(world, thread);
	thread->floor_ns = thread->now_ns;
	thread->first_ns = thread->now_ns += below(world, 1000);
	put(world, thread,
	    (StEvent){ST_EVENT_GAP, .start_ns = thread->floor_ns, .time_ns = thread->now_ns,
		      .name = "lost"});
	thread->stretch_start = thread->final->len;
}

static void step(World *world, Thread *thread)
{
	thread->now_ns += below(world, 5000) ? below(world, 3) * 10 : INT64_C(5000000000);
	thread->cpu += !below(world, 500);
	const StFunction *function = &world->functions[below(world, N_FUNCTIONS)];
	g_autofree char *text = g_strnfill(below(world, 300) ? 3 : 70000, 'x');
	StArg args[] = {{"n", ST_ARG_SIGNED, .integer = thread->now_ns}, {"s", .text = text}};
	StEvent event = {
		.time_ns = thread->now_ns, .args = args, .n_args = below(world, 20) ? 0 : 2};

	int choice = below(world, 10000);
	if (choice < 2) {
		put_gap(world, thread);
	} else if (choice < 100) {
		put(world, NULL,
		    (StEvent){ST_EVENT_MARK, .time_ns = choice * 3000, .name = "line"});
	} else if (choice < 300) {
		event.kind = choice < 200 ? ST_EVENT_SAMPLE : ST_EVENT_STATE;
		event.frames = (StFrame[]){{function}, {world->functions}};
		event.n_frames = 2;
		event.name = event.problem = text;
		event.state = ST_STATE_BLOCKED;
		event.peer = &world->threads[0].track;
		put(world, thread, event);
	} else if (choice < 5200) {
		event.function = function;
		event.start_ns = thread->now_ns;
		event.call_kind = below(world, ST_CALL_KINDS);
		event.file = "main.c";
		event.line = below(world, 3);
		put(world, thread, event);
	} else if (thread->open->len) {
		leave(world, thread, event);
	} else {
		int64_t earlier_ns = below(world, 50);
		thread->first_ns = MAX(thread->floor_ns, thread->first_ns - earlier_ns);
		put(world, thread,
		    (StEvent){ST_EVENT_ENCLOSE, ST_INFERRED, .function = function,
			      .start_ns = thread->first_ns, .time_ns = thread->now_ns});
	}
}

static void collect(StConsumer *consumer, const StEvent *event)
{
	g_ptr_array_add(((World *)consumer)->swept, describe(event));
}

static void set_up(World *world, const void *seed)
{
	*world = (World){
		{collect},
		g_rand_new_with_seed(GPOINTER_TO_UINT(seed)),
		st_store_new(g_get_tmp_dir(), (StStoreUses){GPOINTER_TO_UINT(seed) < 3, true}),
		.put = g_ptr_array_new_with_free_func((GDestroyNotify)kept_free),
		.swept = g_ptr_array_new_with_free_func(g_free)};
	for (uint32_t i = 0; i < N_FUNCTIONS; i++)
		world->functions[i].index = i;
	for (uint32_t i = 0; i < N_TRACKS; i++)
		world->threads[i] =
			(Thread){{i},
				 g_array_new(FALSE, FALSE, sizeof(StEvent)),
				 g_ptr_array_new_with_free_func((GDestroyNotify)kept_free),
				 .floor_ns = -ST_MAX_DEPTH};
	for (size_t i = 0; i < N_EVENTS; i++)
		step(world, &world->threads[below(world, N_TRACKS)]);
	for (size_t i = 0; i < N_TRACKS; i++)
		cut(world, &world->threads[i]);
}

static void tear_down(World *world, const void *seed G_GNUC_UNUSED)
{
	g_assert_true(st_store_check(world->store, NULL));
	st_store_free(world->store);
	g_rand_free(world->random);
	g_ptr_array_unref(world->put);
	g_ptr_array_unref(world->swept);
	for (size_t i = 0; i < N_TRACKS; i++) {
		g_array_unref(world->threads[i].open);
		g_ptr_array_unref(world->threads[i].final);
	}
}

static const StEvent *final_event(const Thread *thread, size_t number)
{
	return &((Kept *)thread->final->pdata[number])->event;
}

static void assert_is(const StEvent *event, const Thread *thread, size_t number)
{
	const Kept *kept = thread->final->pdata[number];
	g_autofree char *text = describe(event);
	g_assert_cmpstr(text, ==, kept->text);
	g_assert_true(event->function == kept->event.function && event->begin == kept->event.begin);
	g_assert_cmpint(event->start_ns, ==, kept->event.start_ns);
}

static int depth_change(const StEvent *event)
{
	return (event->kind == ST_EVENT_ENTER) - (event->kind == ST_EVENT_LEAVE);
}

static void test_replay(World *world, const void *seed G_GNUC_UNUSED)
{
	for (const Thread *thread = world->threads; thread < world->threads + N_TRACKS; thread++) {
		g_autoptr(StCursor) cursor = st_cursor_new(world->store, &thread->track);
		g_assert_cmpuint(st_cursor_count_events(cursor), ==, thread->final->len);
		for (uint32_t i = 0, depth = 0; i < thread->final->len; i++) {
			const StEvent *event = st_cursor_next(cursor);
			assert_is(event, thread, i);
			g_assert_cmpuint(event->depth, ==, depth - (event->kind == ST_EVENT_LEAVE));
			depth += depth_change(event);
		}
		g_assert_null(st_cursor_next(cursor));
	}
}

/* Each open call's entry and exit are found by walking outwards from the cursor in the list. */
static void assert_stands_at(StCursor *cursor, const Thread *thread, size_t number)
{
	g_assert_cmpuint(st_cursor_tell(cursor), ==, number);
	int depth = 0;
	for (size_t i = 0; i < number; i++)
		depth += depth_change(final_event(thread, i));
	g_assert_cmpint(st_cursor_depth(cursor), ==, depth);

	for (size_t entry = number, after = number; depth-- > 0;) {
		for (int open = 0; open < 1;)
			open += depth_change(final_event(thread, --entry));
		for (int open = 0; open > -1;)
			open += depth_change(final_event(thread, after++));
		uint64_t found;
		assert_is(st_cursor_read_entry(cursor, depth, &found), thread, entry);
		g_assert_cmpuint(found, ==, entry);
		assert_is(st_cursor_read_exit(cursor, depth, &found), thread, after - 1);
		g_assert_cmpuint(found, ==, after - 1);
	}
	if (number < thread->final->len)
		assert_is(st_cursor_next(cursor), thread, number);
}

static void test_seek(World *world, const void *seed G_GNUC_UNUSED)
{
	const Thread *thread = &world->threads[1];
	g_autoptr(StCursor) cursor = st_cursor_new(world->store, &thread->track);
	for (size_t i = 0; i < 100; i++) {
		size_t number = below(world, (int)thread->final->len);
		st_cursor_seek(cursor, i ? number : 1);
		assert_stands_at(cursor, thread, i ? number : 1);

		int64_t time_ns = final_event(thread, number)->time_ns + below(world, 2);
		size_t first = 0;
		while (first < thread->final->len && final_event(thread, first)->time_ns < time_ns)
			first++;
		st_cursor_seek_time(cursor, time_ns);
		assert_stands_at(cursor, thread, first);
	}
	st_cursor_seek(cursor, UINT64_MAX);
	assert_stands_at(cursor, thread, thread->final->len);
}

static void test_sweep(World *world, const void *seed G_GNUC_UNUSED)
{
	g_autoptr(StSweep) sweep = st_sweep_new(world->store);
	size_t count = 0;
	/* The first spans are short, and part the late callers that start before time 0. */
	for (int64_t begin_ns = INT64_MIN, end_ns = -200, step_ns = 20; count < world->put->len;
	     begin_ns = end_ns, end_ns += step_ns, step_ns += step_ns / 3) {
		g_assert_true(st_sweep_until(sweep, end_ns, &world->consumer, NULL));
		for (size_t i = 0; i < world->put->len; i++) {
			const Kept *kept = world->put->pdata[i];
			int64_t time_ns = st_sweep_time_of(&kept->event);
			if (time_ns >= begin_ns && time_ns < end_ns) {
				g_assert_cmpuint(count, <, world->swept->len);
				g_assert_cmpstr(world->swept->pdata[count++], ==, kept->text);
			}
		}
		g_assert_cmpuint(count, ==, world->swept->len);
	}
}

static void test_a_missing_directory_is_an_error(void)
{
	g_autoptr(StStore) store = st_store_new("/no/such/directory", (StStoreUses){0});
	g_autoptr(GError) error = NULL;
	StTrack track = {0};
	for (size_t i = 0; i < N_EVENTS && !error; i++)
		st_store_put(store, &(StEvent){ST_EVENT_MARK, .track = &track, .name = ""}, &error);
	g_assert_true(g_str_has_prefix(error->message, "cannot write a scratch file in /no/such"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	/* The last store is not for seeks, which gives its plain events a quicker way in. */
	for (unsigned seed = 1; seed <= 3; seed++) {
		g_autofree char *replay = g_strdup_printf("/store/%u/replay", seed);
		g_autofree char *seek = g_strdup_printf("/store/%u/seek", seed);
		g_autofree char *sweep = g_strdup_printf("/store/%u/sweep", seed);
		g_test_add(replay, World, GUINT_TO_POINTER(seed), set_up, test_replay, tear_down);
		if (seed < 3)
			g_test_add(seek, World, GUINT_TO_POINTER(seed), set_up, test_seek,
				   tear_down);
		g_test_add(sweep, World, GUINT_TO_POINTER(seed), set_up, test_sweep, tear_down);
	}
	g_test_add_func("/store/missing-directory", test_a_missing_directory_is_an_error);
	return g_test_run();
}
