#include "record/answer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/text.h"
#include "record/arguments/planner.h"
#include "record/build-kind.h"
#include "symbols/symbols.h"

static const char *const role_options[ST_ROLES] = {
	[ST_ROLE_ROOT] = "functions",	   [ST_ROLE_EXCLUDED] = "exclude",
	[ST_ROLE_HIDDEN] = "hide",	   [ST_ROLE_TRIGGER] = "trigger",
	[ST_ROLE_ARGUMENTS] = "arguments", [ST_ROLE_PATCHED] = "patch",
};

typedef struct {
	const char *text;
	StRole role;
	bool has_matched;
	char *missed_clone; /* A function that gcc made from one that matches, or NULL. */
} Glob;

struct StAnswerer {
	const StCtfTrace *trace;
	GArray *globs;
	StParams *naming; /* The defaults, so that names are those that converting shows. */
	StPlanner *planner;
	GPtrArray *failures;
	bool has_answered, has_seen_xray;

	int file;
	StMailbox *mailbox;
	GThread *thread;
	_Atomic bool must_stop;
};

/* The answer for one binary, while it is being made. */
typedef struct {
	StAnswerer *answerer;
	StImage *image;
	StSymbols *symbols;
	StAnswer *head;
	GArray *rows;
} Draft;

static uint32_t find_roles(Draft *draft, const char *name)
{
	const StFunction *function = st_symbols_intern(draft->symbols, &(StLocation){.name = name});
	uint32_t roles = 0;
	for (unsigned i = 0; i < draft->answerer->globs->len; i++) {
		Glob *glob = &g_array_index(draft->answerer->globs, Glob, i);
		if (st_function_matches(function, (const char *[]){glob->text, NULL})) {
			glob->has_matched = true;
			roles |= 1 << glob->role;
		}
	}
	return roles;
}

/* A user who asks for `parse` will hardly think of `parse.isra.0`. */
static void note_missed_clone(Draft *draft, const char *name, uint32_t roles)
{
	const char *suffix = strchr(name, '.');
	if (!suffix || name[st_symbol_hot_length(name)])
		return;
	g_autofree char *original = g_strndup(name, suffix - name);
	for (unsigned i = 0; i < draft->answerer->globs->len; i++) {
		Glob *glob = &g_array_index(draft->answerer->globs, Glob, i);
		if (!glob->missed_clone && !st_has_role(roles, glob->role) &&
		    st_text_matches((const char *[]){glob->text, NULL}, original))
			glob->missed_clone = g_strdup(name);
	}
}

static void add_named(Draft *draft)
{
	size_t count;
	const StSymbol *symbols = st_symtab_list(st_image_borrow_symtab(draft->image), &count);
	for (const StSymbol *symbol = symbols; count--; symbol++) {
		StAnswerRow row = {symbol->start, find_roles(draft, symbol->name)};
		note_missed_clone(draft, symbol->name, row.roles);
		if (row.roles != draft->head->unlisted.roles ||
		    st_has_role(row.roles, ST_ROLE_ARGUMENTS))
			g_array_append_val(draft->rows, row);
	}
}

/* Outputs show a function of a stripped binary as "program+0x1f0", and a user may name it so. */
static void add_unnamed(Draft *draft, const char *path)
{
	g_autofree char *prefix = g_strconcat(st_text_basename(path), "+0x", NULL);
	draft->head->unlisted.roles = find_roles(draft, prefix);
	for (unsigned i = 0; i < draft->answerer->globs->len; i++) {
		const Glob *glob = &g_array_index(draft->answerer->globs, Glob, i);
		draft->head->given_roles |= 1 << glob->role;
		guint64 offset;
		if (!g_str_has_prefix(glob->text, prefix) ||
		    !g_ascii_string_to_unsigned(glob->text + strlen(prefix), 16, 0, UINT64_MAX,
						&offset, NULL))
			continue;
		StAnswerRow row = {st_image_base(draft->image) + offset,
				   find_roles(draft, glob->text)};
		g_array_append_val(draft->rows, row);
	}
}

static int compare_rows(const void *left, const void *right)
{
	const StAnswerRow *a = left, *b = right;
	return (a->address > b->address) - (a->address < b->address);
}

static void add_plans(StPlanner *planner, StImage *image, GString *bytes)
{
	size_t n_rows = ((StAnswer *)bytes->str)->n_rows;
	for (size_t i = 0; i < n_rows; i++)
		if (st_has_role(((StAnswer *)bytes->str)->rows[i].roles, ST_ROLE_ARGUMENTS))
			st_planner_add(planner, image, bytes, i);
}

static bool answer(StAnswerer *answerer, const char *path, GError **error)
{
	struct stat status;
	if (stat(path, &status))
		return st_fail_errno(error, "cannot read %s", path);
	char name[ST_ANSWER_NAME_BYTES];
	st_answer_name(&status, name);
	g_autofree char *file = g_build_filename(answerer->trace->path, name, NULL);
	if (g_file_test(file, G_FILE_TEST_EXISTS))
		return true;

	StImageSearch search = {.directories = (const char *[]){NULL}};
	g_autoptr(StImage) image = st_image_open(&search, path, NULL, error);
	g_autoptr(StSymbols) symbols = image ? st_symbols_new(answerer->naming, NULL, error) : NULL;
	if (!symbols)
		return false;
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(StAnswerRow));
	StAnswer head = {0};
	Draft draft = {answerer, image, symbols, &head, rows};
	add_unnamed(&draft, path);
	add_named(&draft);
	g_array_sort(rows, compare_rows);
	draft.head->n_rows = rows->len;
	answerer->has_answered = true;

	g_autoptr(GString) bytes = g_string_new_len((const char *)draft.head, sizeof(StAnswer));
	g_string_append_len(bytes, rows->data, rows->len * sizeof(StAnswerRow));
	StBuildKinds kinds = st_build_kinds_of_binary(image);
	if (kinds != ST_BUILD_INSTRUMENTED)
		add_plans(answerer->planner, image, bytes);
	answerer->has_seen_xray |= (kinds & ST_BUILD_XRAY) != 0;
	return st_planner_publish(answerer->planner, answerer->trace, error) &&
	       g_file_set_contents_full(file, bytes->str, bytes->len,
					G_FILE_SET_CONTENTS_CONSISTENT |
						G_FILE_SET_CONTENTS_ONLY_EXISTING,
					0666, error);
}

static void *serve(void *data)
{
	StAnswerer *answerer = data;
	StMailbox *mailbox = answerer->mailbox;
	for (uint32_t number; number = mailbox->asked, !answerer->must_stop;) {
		if (number == mailbox->answered) {
			syscall(SYS_futex, &mailbox->asked, FUTEX_WAIT, number, NULL);
			continue;
		}
		g_autofree char *path = g_strndup(mailbox->path, sizeof mailbox->path);
		g_autoptr(GError) error = NULL;
		if (!answer(answerer, path, &error))
			g_ptr_array_add(answerer->failures, g_strdup(error->message));
		mailbox->answered = number;
		syscall(SYS_futex, &mailbox->answered, FUTEX_WAKE, INT_MAX);
	}
	return NULL;
}

static bool open_mailbox(StAnswerer *answerer)
{
	static const StMailbox empty;
	answerer->file = st_ctf_trace_open_file(answerer->trace, ST_MAILBOX_FILE, O_RDWR | O_CREAT);
	if (answerer->file < 0 || write(answerer->file, &empty, sizeof empty) != sizeof empty ||
	    fcntl(answerer->file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}))
		return false;
	answerer->mailbox = st_system_map(answerer->file, 0, sizeof empty, PROT_READ | PROT_WRITE);
	return answerer->mailbox;
}

StAnswerer *st_answerer_start(const StCtfTrace *trace, const char *const *const globs[ST_ROLES],
			      GError **error)
{
	g_autoptr(StAnswerer) answerer = g_new0(StAnswerer, 1);
	answerer->trace = trace;
	answerer->planner = st_planner_new();
	answerer->failures = g_ptr_array_new_with_free_func(g_free);
	answerer->globs = g_array_new(FALSE, FALSE, sizeof(Glob));
	for (StRole role = 0; role < ST_ROLES; role++)
		for (const char *const *glob = globs[role]; glob && *glob; glob++)
			g_array_append_vals(answerer->globs, &(Glob){*glob, role}, 1);
	const StParamSpec *tables[] = {st_search_params, st_naming_params, NULL};
	answerer->naming = st_params_new(tables, NULL, NULL);
	if (!open_mailbox(answerer)) {
		st_fail_errno(error, "cannot write in %s", trace->path);
		return NULL;
	}

	/* The thread inherits the mask, and so leaves every signal to the command. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	answerer->thread = g_thread_try_new("answerer", serve, answerer, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return answerer->thread ? g_steal_pointer(&answerer) : NULL;
}

void st_answerer_stop(StAnswerer *answerer)
{
	if (answerer->thread) {
		answerer->must_stop = true;
		answerer->mailbox->asked++;
		syscall(SYS_futex, &answerer->mailbox->asked, FUTEX_WAKE, 1);
		g_thread_join(g_steal_pointer(&answerer->thread));
	}
	/* The lock lasts for as long as the mapping or the descriptor does. */
	st_system_unmap(g_steal_pointer(&answerer->mailbox), sizeof(StMailbox));
	st_system_close(&answerer->file);
	answerer->file = -1;
}

void st_answerer_advise(const StAnswerer *answerer, StNotes *notes)
{
	for (unsigned i = 0; i < answerer->failures->len; i++)
		st_notes_add(notes, "no glob could be applied to a binary: %s",
			     (char *)answerer->failures->pdata[i]);
	for (unsigned i = 0; i < answerer->globs->len && answerer->has_answered; i++) {
		const Glob *glob = &g_array_index(answerer->globs, Glob, i);
		if (glob->role == ST_ROLE_PATCHED && !answerer->has_seen_xray)
			st_notes_add(notes,
				     "--patch had no effect, since no binary has XRay's sleds");
		else if (glob->missed_clone)
			st_notes_add(notes,
				     "--%s `%s` does not match %s, which the compiler made of it; "
				     "`%s.*` does",
				     role_options[glob->role], glob->text, glob->missed_clone,
				     glob->text);
		else if (!glob->has_matched)
			st_notes_add(
				notes,
				"--%s `%s` matches no function of the binaries that have hooks; "
				"it may have been inlined, or its binary stripped",
				role_options[glob->role], glob->text);
	}
	st_planner_advise(answerer->planner, notes);
}

void st_answerer_free(StAnswerer *answerer)
{
	st_answerer_stop(answerer);
	g_clear_pointer(&answerer->naming, st_params_free);
	st_planner_free(answerer->planner);
	g_ptr_array_unref(answerer->failures);
	for (unsigned i = 0; i < answerer->globs->len; i++)
		g_free(g_array_index(answerer->globs, Glob, i).missed_clone);
	g_array_unref(answerer->globs);
	g_free(answerer);
}
