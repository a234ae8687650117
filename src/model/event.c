#include "model/event.h"

#include "base/text.h"

size_t st_event_borrowed_bytes(const StEvent *event)
{
	return event->n_frames * sizeof(StFrame) + st_args_bytes(event->args, event->n_args) +
	       st_text_bytes(event->name) + st_text_bytes(event->problem);
}

void st_event_move_borrowed(StEvent *event, void *memory)
{
	StFrame *frames = memory;
	for (size_t i = 0; i < event->n_frames; i++)
		frames[i] = event->frames[i];
	event->frames = frames;

	char *rest = (char *)(frames + event->n_frames);
	event->args = st_args_copy(event->args, event->n_args, &rest);
	st_text_move(&event->name, &rest);
	st_text_move(&event->problem, &rest);
}

char *st_track_label(const StTrack *track)
{
	if (track->stack_id)
		return g_strdup_printf("coroutine 0x%" G_GINT64_MODIFIER "x", track->stack_id);
	if (track->cpu >= 0 && track->tid == 0)
		return g_strdup_printf("%s (CPU %d)", *track->name ? track->name : "idle",
				       track->cpu);
	if (*track->name)
		return g_strdup(track->name);
	if (track->tid >= 0)
		return g_strdup_printf("thread %" G_GINT64_FORMAT, track->tid);
	if (track->cpu >= 0)
		return g_strdup_printf("CPU %d", track->cpu);
	if (track->process->pid >= 0)
		return g_strdup_printf("process %" G_GINT64_FORMAT, track->process->pid);
	return g_strdup("unknown thread");
}

char *st_track_title(const StTrack *track)
{
	g_autofree char *label = st_track_label(track);
	return g_str_equal(label, track->name) ? g_strdup_printf("%s (%d)", label, track->id)
					       : g_steal_pointer(&label);
}

char *st_event_describe_wait(const StEvent *event)
{
	static const struct {
		const char *cause, *alone, *before_waker;
	} phrases[] = {
		{"mutex", "blocked on a mutex", " held by "},
		{"rwlock", "blocked on a rwlock", " held by "},
		{"condition", "blocked on a condition", " signalled by "},
		{"semaphore", "blocked on a semaphore", " posted by "},
		{"join", "blocked in a join", " of "},
		{"interrupt", "blocked until an interrupt", " in "},
	};
	if (event->past_state == ST_STATE_PREEMPTED)
		return g_strdup("pre-empted");
	g_autofree char *waker = event->peer ? st_track_title(event->peer) : NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(phrases); i++)
		if (!g_strcmp0(event->name, phrases[i].cause))
			return g_strconcat(phrases[i].alone, waker ? phrases[i].before_waker : NULL,
					   waker, NULL);

	GString *text = g_string_new("blocked");
	if (event->name)
		g_string_append_printf(text, " (%s)", event->name);
	if (waker)
		g_string_append_printf(text, ", woken by %s", waker);
	return g_string_free(text, FALSE);
}

uint32_t st_event_list_state_args(const StEvent *event, StArg args[static ST_STATE_ARGS])
{
	uint32_t count = 0;
	if (event->name)
		args[count++] = (StArg){"cause", ST_ARG_TEXT, .text = event->name};
	if (event->n_args)
		args[count++] = *event->args;
	if (event->peer)
		args[count++] = (StArg){"waker", ST_ARG_SIGNED, .integer = event->peer->id};
	return count;
}
