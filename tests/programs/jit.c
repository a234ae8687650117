/* Runs a copy of a loop from memory with no file, names it as JIT compilers do, and says where. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE_BYTES 128

static void loop(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		continue;
}

int main(void)
{
	char path[64];
	char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *names = fopen(path, "w");
	if (code == MAP_FAILED || !names)
		return 1;
	memcpy(code, (const void *)loop, CODE_BYTES);
	__builtin___clear_cache(code, code + CODE_BYTES);
	fprintf(names, "%lx %x compiled_loop\n", (unsigned long)code, CODE_BYTES);
	fclose(names);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		((void (*)(void))code)();
	puts(path);
	return 0;
}
