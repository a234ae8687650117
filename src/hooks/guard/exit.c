/*
 * Keeps LTTng recording until the process is gone.
 *
 * At exit(), LTTng's destructors stop the recording, which takes them up to a second. Meanwhile the
 * other threads run on, and the destructors of the program's libraries are still to come: all their
 * calls would be missing, and nothing would count them. LTTng's destructors only free what the
 * process is about to lose anyway, so the guard tells the loader that there are none.
 */
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *object, ElfW(Word) type)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == type)
			return &object->dlpi_phdr[i];
	return NULL;
}

/* The loader protects only the pages that lie wholly below the end of RELRO. */
static void clear_entry(const struct dl_phdr_info *object, ElfW(Dyn) * entry)
{
	size_t page_bytes = sysconf(_SC_PAGESIZE);
	char *page = (char *)((uintptr_t)&entry->d_un & ~(page_bytes - 1));
	if (mprotect(page, page_bytes, PROT_READ | PROT_WRITE))
		return;
	entry->d_un.d_val = 0;
	const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO);
	if (relro &&
	    (uintptr_t)page + page_bytes <= object->dlpi_addr + relro->p_vaddr + relro->p_memsz)
		mprotect(page, page_bytes, PROT_READ);
}

static bool is_of_lttng(const char *path)
{
	const char *name = strrchr(path, '/');
	return name && (!strncmp(name, "/liblttng-ust", strlen("/liblttng-ust")) ||
			!strcmp(name, "/libbt2-stacktrace-hooks.so") ||
			!strcmp(name, "/libbt2-stacktrace-guard.so"));
}

static int drop_destructors(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			    void *data __attribute__((unused)))
{
	const ElfW(Phdr) *dynamic = find_segment(object, PT_DYNAMIC);
	if (!dynamic || !(dynamic->p_flags & PF_W) || !is_of_lttng(object->dlpi_name))
		return 0;
	for (ElfW(Dyn) *entry = (void *)(object->dlpi_addr + dynamic->p_vaddr);
	     entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_FINI_ARRAYSZ)
			clear_entry(object, entry);
	return 0;
}

__attribute__((constructor)) static void keep_recording_at_exit(void)
{
	dl_iterate_phdr(drop_destructors, NULL);
}
