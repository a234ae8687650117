#include "hooks/qemu/exec.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "hooks/ctf/system.h"
#include "hooks/qemu/session.h"

#define START_PROPERTY ",exec-at="
/* Linux reads this much of a script for its first line. */
#define HEAD_BYTES 256

/* QEMU and its options; NULL if they cannot be told from the program's. */
static GPtrArray *emulator;
static char *emulator_path;

void st_exec_init(void)
{
	g_autofree char *words = NULL;
	size_t size = 0;
	emulator_path = g_file_read_link("/proc/self/exe", NULL);
	g_file_get_contents("/proc/self/cmdline", &words, &size, NULL);
	g_autoptr(GPtrArray) before = g_ptr_array_new_with_free_func(g_free);
	for (size_t at = 0; at < size && !emulator; at += strlen(words + at) + 1) {
		/* `record` gives -plugin, and perhaps -L, each with a value. */
		if (before->len % 2 && g_str_equal(words + at, "-0"))
			emulator = g_steal_pointer(&before);
		else if (before->len % 2 && words[at] != '-')
			break;
		else
			g_ptr_array_add(before, g_strdup(words + at));
	}
}

char *st_exec_read_string(uint64_t address)
{
	g_autoptr(GString) text = g_string_new(NULL);
	for (;;) {
		char page[ST_GUEST_PAGE_BYTES];
		size_t size = sizeof page - address % sizeof page;
		if (!st_session_read_memory(address, page, size))
			return NULL;
		size_t length = strnlen(page, size);
		g_string_append_len(text, page, (gssize)length);
		if (length < size)
			return g_string_free(g_steal_pointer(&text), FALSE);
		address += size;
	}
}

static bool read_strings(GPtrArray *strings, uint64_t array, uint64_t guest_base)
{
	for (uint64_t address; array; array += sizeof address) {
		if (!st_session_read_memory(array + guest_base, &address, sizeof address))
			return false;
		if (!address)
			break;
		char *string = st_exec_read_string(address + guest_base);
		if (!string)
			return false;
		g_ptr_array_add(strings, string);
	}
	return true;
}

/* Fails for a file that cannot be run, or that would gain rights which QEMU cannot give it. */
static bool read_head(const char *path, char *head)
{
	struct stat status;
	memset(head, 0, HEAD_BYTES + 1);
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    status.st_mode & (S_ISUID | S_ISGID) || access(path, X_OK))
		return false;
	ST_DESCRIPTOR file = st_system_open(AT_FDCWD, path, O_RDONLY);
	return read(file, head, HEAD_BYTES) > 0;
}

static bool is_own_kind(const char *head)
{
	Elf64_Ehdr header;
	memcpy(&header, head, sizeof header);
	return !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_machine == st_session.architecture->elf_machine &&
	       (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

/* Puts a script's interpreter before it, as Linux does. Returns the ELF file to run, or NULL. */
static const char *find_program(const char *path, GPtrArray *arguments)
{
	char head[HEAD_BYTES + 1];
	if (!read_head(path, head) || !arguments->len)
		return NULL;
	if (g_str_has_prefix(head, "#!")) {
		head[strcspn(head, "\n")] = '\0';
		g_auto(GStrv) words = g_strsplit_set(g_strstrip(head + 2), " \t", 2);
		if (!words[0] || !read_head(words[0], head))
			return NULL;
		g_ptr_array_remove_index(arguments, 0);
		g_ptr_array_insert(arguments, 0, g_strdup(path));
		if (words[1])
			g_ptr_array_insert(arguments, 0, g_strdup(g_strchug(words[1])));
		g_ptr_array_insert(arguments, 0, g_strdup(words[0]));
		path = arguments->pdata[0];
	}
	return is_own_kind(head) ? path : NULL;
}

void st_exec_follow(const char *path, uint64_t argv, uint64_t envp, uint64_t guest_base,
		    uint64_t start)
{
	g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) environment = g_ptr_array_new_with_free_func(g_free);
	/* After chroot() or a change of user, the next QEMU could not join the trace. */
	ST_DESCRIPTOR tally =
		st_ctf_trace_open_file(&st_session.trace, ST_EMULATION_TALLY_FILE, O_RDWR);
	if (!emulator || !emulator_path || tally < 0 ||
	    !read_strings(arguments, argv, guest_base) ||
	    !read_strings(environment, envp, guest_base) || !(path = find_program(path, arguments)))
		return;

	g_autoptr(GPtrArray) command = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < emulator->len; i++) {
		GString *word = g_string_new(emulator->pdata[i]);
		if (i && g_str_equal(emulator->pdata[i - 1], "-plugin")) {
			const char *old = g_strrstr(word->str, START_PROPERTY);
			g_string_truncate(word, old ? (size_t)(old - word->str) : word->len);
			g_string_append_printf(word, START_PROPERTY "%" PRIu64, start);
		}
		g_ptr_array_add(command, g_string_free(word, FALSE));
	}
	const char *program[] = {"-0", arguments->pdata[0], "--", path};
	for (size_t i = 0; i < G_N_ELEMENTS(program); i++)
		g_ptr_array_add(command, g_strdup(program[i]));
	for (size_t i = 1; i < arguments->len; i++)
		g_ptr_array_add(command, g_strdup(arguments->pdata[i]));
	g_ptr_array_add(command, NULL);
	g_ptr_array_add(environment, NULL);
	execve(emulator_path, (char **)command->pdata, (char **)environment->pdata);
}
