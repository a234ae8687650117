#include "model/event.h"

static size_t text_bytes(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static void move_text(const char **text, char **free_space)
{
	if (*text) {
		const char *original = *text;
		*text = *free_space;
		*free_space = g_stpcpy(*free_space, original) + 1;
	}
}

size_t st_event_borrowed_bytes(const StEvent *event)
{
	size_t size = event->n_frames * sizeof(StFrame) + event->n_args * sizeof(StArg) +
		      text_bytes(event->name) + text_bytes(event->problem);
	for (size_t i = 0; i < event->n_args; i++)
		size += text_bytes(event->args[i].name) + text_bytes(event->args[i].value);
	return size;
}

void st_event_move_borrowed(StEvent *event, void *memory)
{
	StFrame *frames = memory;
	StArg *args = (StArg *)(frames + event->n_frames);
	char *text = (char *)(args + event->n_args);
	for (size_t i = 0; i < event->n_frames; i++)
		frames[i] = event->frames[i];
	for (size_t i = 0; i < event->n_args; i++) {
		args[i] = event->args[i];
		move_text(&args[i].name, &text);
		move_text(&args[i].value, &text);
	}
	move_text(&event->name, &text);
	move_text(&event->problem, &text);
	event->frames = frames;
	event->args = args;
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
