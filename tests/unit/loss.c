/* Where a ring buffer's losses are placed: scripted packets, as LTTng writes them. */
#include "convert/pipeline.h"

typedef struct {
	StConsumer consumer;
	GString *threads[3];
} Log;

static void log_event(StConsumer *consumer, const StEvent *event)
{
	GString *text = ((Log *)consumer)->threads[MAX(event->track->tid, 0)];
	if (event->kind == ST_EVENT_GAP)
		g_string_append_printf(text, "gap:%u ", (unsigned)event->count);
	else if (event->kind == ST_EVENT_LEAVE)
		g_string_append(text, event->end == ST_SEEN ? ") " : "cut) ");
	else
		g_string_append_printf(text, "%s%c( ", event->begin == ST_SEEN ? "" : "?",
				       (char)event->function->address);
}

static void tell(StFeed *feed, StBufferNews news, int64_t time_ns, int cpu, uint64_t count)
{
	st_engine_put(feed,
		      &(StRecord){ST_RECORD(ST_RECORD_BUFFER, time_ns, ST_ID_NONE, ST_ID_NONE, cpu),
				  .count = count, .news = news, .until_ns = INT64_MAX});
}

/*
 * Words are 100 us apart, unless they start with "=". Then: a CPU, and "[" or "]" for a packet,
 * "!N" for a loss, "." for the end, or a thread with ">f", "<f" or "$" for its own end.
 * Returns whether CPU 0's stream was found to end early.
 */
static bool check(const char *script, const char *first, const char *second)
{
	Log log = {{log_event}, {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)}};
	g_autoptr(StParams) params =
		st_params_new((const StParamSpec *[]){ST_PIPELINE_PARAMS, NULL}, NULL, NULL);
	g_auto(StRun) run = {0};
	g_autoptr(StPipeline) pipeline =
		st_pipeline_new(params, (StPipelineNeeds){0}, NULL, &run, &log.consumer, NULL);
	StFeed *feeds[2];
	for (int cpu = 0; cpu < 2; cpu++) {
		feeds[cpu] = st_engine_add_feed(
			st_pipeline_borrow_engine(pipeline),
			&(StFeedInfo){"", .is_ring_buffer = true, .is_always_open = true}, NULL);
		tell(feeds[cpu], ST_BUFFER_PACKET_BEGIN, 0, cpu, 0);
	}

	int64_t now_ns = 0;
	g_auto(GStrv) words = g_strsplit(script, " ", -1);
	for (char **each = words; *each; each++) {
		const char *word = *each + (**each == '=');
		now_ns += **each == '=' ? 0 : 100000;
		int cpu = word[0] - '0';
		if (word[1] == '[')
			tell(feeds[cpu], ST_BUFFER_PACKET_BEGIN, now_ns, cpu, 0);
		else if (word[1] == ']')
			tell(feeds[cpu], ST_BUFFER_PACKET_END, now_ns, cpu, 0);
		else if (word[1] == '.')
			tell(feeds[cpu], ST_BUFFER_END, now_ns, cpu, 0);
		else if (word[1] == '!')
			tell(feeds[cpu], ST_BUFFER_PACKET_LOST_EVENTS, now_ns, cpu,
			     g_ascii_strtoll(word + 2, NULL, 10));
		else if (word[2] == '$')
			st_engine_put(feeds[cpu],
				      &(StRecord){ST_RECORD(ST_RECORD_THREAD_EXIT, now_ns, 1,
							    word[1] - '0', cpu)});
		else
			st_engine_put(feeds[cpu],
				      &(StRecord){ST_RECORD(word[2] == '>' ? ST_RECORD_ENTRY
									   : ST_RECORD_EXIT,
							    now_ns, 1, word[1] - '0', cpu),
						  .location.address = word[3]});
	}
	st_pipeline_finish(pipeline);
	g_assert_cmpstr(g_strchomp(log.threads[1]->str), ==, first);
	g_assert_cmpstr(g_strchomp(log.threads[2]->str), ==, second);
	for (int i = 0; i < 3; i++)
		g_string_free(log.threads[i], TRUE);
	return run.incomplete && g_str_has_prefix(run.incomplete[0], "the stream of CPU 0");
}

static void test_gap_is_at_the_end_of_the_packet_that_counts_it(void)
{
	check("01>a 0] =0!5 =0[ =01>b 01<b 01>c 0] =0[ =01<a", "a( b( ) c( cut) cut) gap:5 ?a( )",
	      "");
}

static void test_gap_follows_a_packet_that_was_exactly_full(void)
{
	check("01>a =0] =0!5 0[ =01>b 01<b =0] 0[ =01<a", "a( cut) gap:0 b( ) ?a( )", "");
}

static void test_thread_on_another_cpu_is_left_alone(void)
{
	check("12>x 01>a 0] =0!5 =0[ =01>b 0] =0[ =01<a 12<x", "a( b( cut) cut) gap:5 ?a( )",
	      "x( )");
}

static void test_thread_may_resume_on_another_cpu(void)
{
	check("0] =0!5 =0[ =01>a 11<a 0]", "a( cut) gap:0 ?a( )", "");
}

static void test_thread_that_arrives_on_the_full_cpu_is_cut(void)
{
	check("12>x 0] =0!5 =0[ 0] =0[ =02<x", "", "x( cut) gap:5 ?x( )");
}

static void test_count_that_falls_takes_no_loss_back(void)
{
	check("0] =0!9 =0[ =01>a 0] =0!-9 =0[ =02>x 01<a =0] =0!11 =0[ =01>b 0]",
	      "a( cut) gap:9 ?a( ) b( cut) gap:2", "x( cut) gap:0");
}

static void test_packet_whose_opener_stalled_may_end_in_a_loss(void)
{
	check("0] =0[ =02>x 01>a 01>b 01<b 0] =0!5 =0[ =01<a =0]", "a( b( ) cut) gap:0 ?a( )",
	      "x( cut) gap:5");
	check("0] =0!5 =0[ 0] =0[ =02>x 01>a 01>b 01<b 0] =0[ =01<a", "a( b( cut) cut) gap:5 ?a( )",
	      "x( cut) gap:0");
}

static void test_stalled_opener_makes_no_gap_in_a_trace_without_loss(void)
{
	check("0] =0[ =02>x 01>a 01>b 01<b 0] =0[ =01<a 02<x", "a( b( ) )", "x( )");
}

static void test_packet_after_a_loss_is_whole_if_its_opener_went_on(void)
{
	check("0] =0!5 =0[ =01>a 0] =0[ =01>b 02>x 01>c 0] =0[ =01<c 01<b 02<x",
	      "a( cut) gap:5 b( c( ) )", "x( )");
}

static void test_last_exit_of_a_full_packet_is_not_trusted(void)
{
	check("0] =0!5 =0[ =01>a 01<a 0] =0[ =01<a", "a( cut) gap:5 ?a( )", "");
}

static void test_mismatch_after_a_loss_elsewhere_is_a_gap_and_no_jump(void)
{
	check("12>x 12>y 0] =0!5 =0[ 0] =0[ 12<x", "", "x( y( cut) cut) gap:0 ?x( )");
}

static void test_stream_that_ends_early_cuts_the_threads_that_leave_it(void)
{
	check("01>a 12>x 0] 0. 11<a 12<x", "a( cut) gap:0 ?a( )", "x( )");
}

static void test_thread_that_ends_after_a_loss_may_have_returned(void)
{
	check("01>a 0] =0!5 =0[ 0] =0[ =01$ 12>x 12$", "a( cut) gap:5", "x( cut)");
	check("01>a 01<a 0] =0!5 =0[ 0] =0[ =01$", "a( ) gap:5", "");
}

static void test_thread_that_has_ended_still_shows_that_a_stream_ends_early(void)
{
	g_assert_true(check("0] 0. 12>x 12<x 12$ 1] 1.", "", "x( )"));
	g_assert_false(check("12>x 12<x 12$ 0] 0. 1] 1.", "", "x( )"));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
#define ADD(name) g_test_add_func("/loss/" #name, test_##name)
	ADD(gap_is_at_the_end_of_the_packet_that_counts_it);
	ADD(gap_follows_a_packet_that_was_exactly_full);
	ADD(thread_that_ends_after_a_loss_may_have_returned);
	ADD(thread_that_has_ended_still_shows_that_a_stream_ends_early);
	ADD(thread_on_another_cpu_is_left_alone);
	ADD(thread_may_resume_on_another_cpu);
	ADD(thread_that_arrives_on_the_full_cpu_is_cut);
	ADD(count_that_falls_takes_no_loss_back);
	ADD(packet_whose_opener_stalled_may_end_in_a_loss);
	ADD(stalled_opener_makes_no_gap_in_a_trace_without_loss);
	ADD(packet_after_a_loss_is_whole_if_its_opener_went_on);
	ADD(last_exit_of_a_full_packet_is_not_trusted);
	ADD(mismatch_after_a_loss_elsewhere_is_a_gap_and_no_jump);
	ADD(stream_that_ends_early_cuts_the_threads_that_leave_it);
	return g_test_run();
}
