#include "record/children.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/notes.h"
#include "base/text.h"
#include "hooks/guard/mark.h"

#define PAUSE_US 10000
#define MAX_PAUSES 10

typedef struct {
	char name[32];
	pid_t group;
	uint64_t start_ticks, memory_bytes;
} Process;

static bool read_process(const char *pid, Process *process)
{
	/* Counted from the state, which follows the name. */
	enum { GROUP = 2, START = 19, MEMORY = 20 };
	g_autofree char *path = g_strdup_printf("/proc/%s/stat", pid);
	g_autofree char *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL))
		return false;
	char *open = strchr(text, '('), *close = strrchr(text, ')');
	if (!open || !close || !close[1])
		return false;
	*close = '\0';
	g_auto(GStrv) fields = g_strsplit(close + 2, " ", MEMORY + 2);
	if (g_strv_length(fields) <= MEMORY)
		return false;
	*process = (Process){.group = (pid_t)strtol(fields[GROUP], NULL, 10),
			     .start_ticks = strtoull(fields[START], NULL, 10),
			     .memory_bytes = strtoull(fields[MEMORY], NULL, 10)};
	g_strlcpy(process->name, open + 1, sizeof(process->name));
	return true;
}

/* A process that is in the middle of exec() has no environment for a moment. */
static bool file_mentions(const char *pid, const char *file, const char *const *words)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/%s", pid, file);
	g_autofree char *text = NULL;
	size_t size = 0;
	if (g_file_get_contents(path, &text, &size, NULL) && !size) {
		g_clear_pointer(&text, g_free);
		g_usleep(PAUSE_US);
		g_file_get_contents(path, &text, &size, NULL);
	}
	for (; text && *words; words++)
		if (memmem(text, size, *words, strlen(*words)))
			return true;
	return false;
}

static bool descends(const StWorkspace *workspace, const char *pid)
{
	const char *home = st_text_basename(workspace->home);
	g_autofree char *mark = g_strconcat(ST_MARK_VARIABLE "=", workspace->home, NULL);
	return file_mentions(pid, "environ", (const char *[]){mark, NULL}) ||
	       file_mentions(pid, "maps", (const char *[]){home, workspace->draft, NULL});
}

/* Returns how many there are, and describes the first. */
static size_t count_children(const StWorkspace *workspace, char **first)
{
	Process self, other;
	size_t count = 0;
	g_autoptr(GDir) all = read_process("self", &self) ? g_dir_open("/proc", 0, NULL) : NULL;
	for (const char *name; all && (name = g_dir_read_name(all));) {
		pid_t pid = (pid_t)strtol(name, NULL, 10);
		if (!pid || pid == getpid() || pid == workspace->watcher ||
		    !read_process(name, &other) || other.start_ticks < self.start_ticks ||
		    !other.memory_bytes ||
		    (workspace->server && other.group == workspace->server) ||
		    !descends(workspace, name))
			continue;
		if (!count++)
			*first = g_strdup_printf("%s, pid %d", other.name, pid);
	}
	return count;
}

void st_children_mark(StCapture *capture)
{
	g_autofree char *path = g_build_filename(capture->workspace->home, "mark", NULL);
	g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
	st_capture_set_variable(capture, ST_MARK_VARIABLE, path);
}

void st_children_look_for(StCapture *capture)
{
	for (int n_pauses = 0;; n_pauses++) {
		g_autofree char *first = NULL;
		size_t count = count_children(capture->workspace, &first);
		if (!count)
			return;
		if (n_pauses < MAX_PAUSES) {
			g_usleep(PAUSE_US);
			continue;
		}
		st_capture_add_incomplete(
			capture,
			"%zu process%s that the program started (%s%s) lived on after it, and "
			"the recording did not",
			count, count == 1 ? "" : "es", count == 1 ? "" : "such as ", first);
		return;
	}
}

void st_children_tell_of_recorded(const StCapture *capture)
{
	g_autofree char *first = NULL;
	size_t count = count_children(capture->workspace, &first);
	if (!count)
		return;
	g_autoptr(StNotes) notes = st_notes_new();
	st_notes_add(notes,
		     "the recording may still grow: %zu process%s that the program started (%s%s) "
		     "lived on after it",
		     count, count == 1 ? "" : "es", count == 1 ? "" : "such as ", first);
	st_notes_print(notes);
}
