#include "hooks/direct/ask.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/mman.h>

/* How often a waiting program looks whether `record` is still there. */
#define PATIENCE_NS 50000000
#define MAX_REMEMBERED 256

static bool has_answerer(int file)
{
	struct flock lock = {.l_type = F_WRLCK};
	return !syscall(SYS_fcntl, file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static void put_question(const StCtfTrace *trace, const char *path)
{
	ST_DESCRIPTOR file = st_ctf_trace_open_file(trace, ST_MAILBOX_FILE, O_RDWR);
	if (file < 0 || !has_answerer(file))
		return;
	StMailbox *mailbox = st_system_map(file, 0, sizeof *mailbox, PROT_READ | PROT_WRITE);
	if (!mailbox)
		return;
	while (syscall(SYS_flock, file, LOCK_EX) && errno == EINTR)
		continue;
	st_line_add(&ST_LINE(mailbox->path), path);
	uint32_t number = ++mailbox->asked, answered;
	syscall(SYS_futex, &mailbox->asked, FUTEX_WAKE, 1);
	while ((answered = mailbox->answered) != number && has_answerer(file))
		syscall(SYS_futex, &mailbox->answered, FUTEX_WAIT, answered,
			&(struct timespec){.tv_nsec = PATIENCE_NS});
	/* Closing would not release it if another thread has forked meanwhile. */
	syscall(SYS_flock, file, LOCK_UN);
	st_system_unmap(mailbox, sizeof *mailbox);
}

/* A program that opens one library over and over must not gain a mapping each time. */
static const StAnswer *map_answer(const StCtfTrace *trace, const char *name)
{
	static struct {
		_Atomic ino_t inode;
		const StAnswer *answer;
	} remembered[MAX_REMEMBERED];
	static _Atomic size_t count;

	ST_DESCRIPTOR file = st_ctf_trace_open_file(trace, name, O_RDONLY);
	struct stat status;
	if (file < 0 || fstat(file, &status))
		return NULL;
	for (size_t i = 0; i < count && i < MAX_REMEMBERED; i++)
		if (remembered[i].inode == status.st_ino)
			return remembered[i].answer;

	const StAnswer *answer = st_system_map(file, 0, status.st_size, PROT_READ);
	size_t index = answer ? count++ : MAX_REMEMBERED;
	if (index < MAX_REMEMBERED) {
		remembered[index].answer = answer;
		remembered[index].inode = status.st_ino;
	}
	return answer;
}

const StAnswer *st_ask(const StCtfTrace *trace, const char *path)
{
	struct stat binary;
	if (stat(path, &binary))
		return NULL;
	char name[ST_ANSWER_NAME_BYTES];
	st_answer_name(&binary, name);
	const StAnswer *answer = map_answer(trace, name);
	if (answer)
		return answer;
	put_question(trace, path);
	return map_answer(trace, name);
}

const StAnswerRow *st_answer_find(const StAnswer *answer, uint64_t address)
{
	static const StAnswerRow nothing;
	if (!answer)
		return &nothing;
	for (size_t low = 0, high = answer->n_rows; low < high;) {
		size_t middle = (low + high) / 2;
		if (answer->rows[middle].address == address)
			return &answer->rows[middle];
		if (answer->rows[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return &answer->unlisted;
}
