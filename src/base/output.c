#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/draft.h"

#define BUFFER_BYTES (128 << 10)

static int open_draft(StOutput *output, const char *path, const struct stat *existing)
{
	if (existing && access(path, W_OK))
		return -1;

	/* Replace what a symbolic link points to, not the link. */
	output->final_path = existing ? realpath(path, NULL) : strdup(path);
	if (!output->final_path)
		return -1;
	output->lock = st_draft_make_file(output->final_path, &output->draft_path);
	if (output->lock < 0)
		return -1;
	if (existing)
		fchmod(output->lock, existing->st_mode & 0777);
	/* Closing tells of late errors, so it comes before the rename; the lock must last longer.
	 */
	return fcntl(output->lock, F_DUPFD_CLOEXEC, 0);
}

static void unlock(StOutput *output)
{
	if (output->lock >= 0)
		close(output->lock);
	output->lock = -1;
}

StOutput *st_output_open(const char *path, GError **error)
{
	bool is_stdout = !path || g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout");
	g_autoptr(StOutput) output = g_new0(StOutput, 1);
	output->lock = -1;
	output->name = g_strdup(is_stdout ? "standard output" : path);
	output->at = output->buffer = g_malloc(BUFFER_BYTES);
	output->limit = output->buffer + BUFFER_BYTES;

	struct stat status;
	if (is_stdout)
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (stat(path, &status))
		output->fd = errno == ENOENT && *path ? open_draft(output, path, NULL) : -1;
	else if (S_ISREG(status.st_mode))
		output->fd = open_draft(output, path, &status);
	else
		output->fd = open(path, O_WRONLY | O_CLOEXEC);

	if (output->fd < 0) {
		st_fail_errno(error, "cannot write %s", output->name);
		return NULL;
	}
	return g_steal_pointer(&output);
}

void st_output_free(StOutput *output)
{
	if (output->fd >= 0)
		close(output->fd);
	if (output->draft_path)
		unlink(output->draft_path);
	unlock(output);
	g_free(output->draft_path);
	free(output->final_path);
	g_free(output->name);
	g_free(output->buffer);
	g_free(output);
}

/* Returns an errno. SIGPIPE would end the host process before its other components finish. */
static int write_all(int fd, const char *at, const char *end)
{
	sigset_t pipe_signal, old_mask;
	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &old_mask);

	int error_number = 0;
	while (at < end && !error_number) {
		ssize_t count = write(fd, at, end - at);
		if (count >= 0)
			at += count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
		else if (errno != EINTR)
			error_number = errno;
	}
	if (error_number == EPIPE)
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
	return error_number;
}

void st_output_flush(StOutput *output)
{
	if (!output->error_number && output->at > output->buffer)
		output->error_number = write_all(output->fd, output->buffer, output->at);
	output->flushed_bytes = st_output_size(output);
	output->at = output->buffer;
}

G_GNUC_NO_INLINE void st_output_make_room(StOutput *output, size_t size)
{
	st_output_flush(output);
	if (size > (size_t)(output->limit - output->buffer)) {
		output->at = output->buffer = g_realloc(output->buffer, size);
		output->limit = output->buffer + size;
	}
}

bool st_output_commit(StOutput *output, GError **error)
{
	st_output_flush(output);
	if (close(output->fd) && !output->error_number)
		output->error_number = errno;
	output->fd = -1;
	if (!st_output_check(output, error))
		return false;
	if (output->draft_path && rename(output->draft_path, output->final_path))
		return st_fail_errno(error, "cannot write %s", output->name);
	g_clear_pointer(&output->draft_path, g_free);
	unlock(output);
	return true;
}

bool st_output_check(const StOutput *output, GError **error)
{
	if (G_LIKELY(!output->error_number) || st_output_is_closed(output))
		return true;
	errno = output->error_number;
	return st_fail_errno(error, "cannot write %s", output->name);
}

bool st_output_is_closed(const StOutput *output)
{
	return output->error_number == EPIPE;
}

bool st_output_is_terminal(const StOutput *output)
{
	return isatty(output->fd);
}

void st_output_printf(StOutput *output, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	g_autofree char *text = g_strdup_vprintf(format, args);
	va_end(args);
	st_output_puts(output, text);
}

void st_output_json(StOutput *output, const char *text)
{
	/* Most text is a name or a number, in which nothing is escaped. */
	size_t length = 0;
	while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '-')
		length++;
	if (!text[length]) {
		char *at = ST_PUT_LITERAL(st_output_reserve(output, length + 2), "\"");
		st_output_advance(output, ST_PUT_LITERAL(st_put_bytes(at, text, length), "\""));
		return;
	}

	g_autoptr(GString) json = g_string_new(NULL);
	st_text_append_json(json, text);
	st_output_write(output, json->str, json->len);
}
