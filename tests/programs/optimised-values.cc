// Arguments that are hard to record: bad pointers, C++ classes, and what the optimiser has changed.
#include <cstdio>
#include <cstring>
#include <pthread.h>
#include <string>
#include <sys/mman.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noinline, noclone))
#endif

volatile long sink;

extern "C" KEPT const char *show(const char *text)
{
	sink = reinterpret_cast<long>(text);
	const char *volatile same = text;
	return same;
}

extern "C" KEPT void *strings(void *unused)
{
	char *pages = static_cast<char *>(
		mmap(nullptr, 3 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	char *edge = pages + (2 << 12);
	memset(pages, 'x', 2 << 12);
	mprotect(edge, 1 << 12, PROT_NONE);
	show("");
	show("\"quoted\" \\n <b>\n\x1b[1m \xff \xc3\xa9");
	show(nullptr);
	show(reinterpret_cast<char *>(0xdeadbeef000));
	show(reinterpret_cast<char *>(-1));
	show(pages);
	show(edge - 3);
	show(strcpy(edge - 4, "end"));
	show(strcpy(pages + (1 << 12) - 3, "across"));
	char near[] = "on the stack";
	show(near);
	pages[95] = '\0';
	show(pages);
	printf("%p\n", show(edge));
	return unused;
}

enum class Mode : unsigned char { Read = 1, Write = 200 };

struct Point {
	int x, y;
};

struct Owner {
	long value;
	KEPT ~Owner()
	{
		sink = value;
	}
};

struct Table {
	int size;
	KEPT std::string find(const std::string &key, int limit, Mode mode)
	{
		sink = size + limit + static_cast<int>(mode);
		return key;
	}
};

KEPT double classes(Point point, int first, Owner owner, double second, std::string text, int third)
{
	sink = point.x + point.y + first + owner.value + text.size() + third;
	return second + sink * 0;
}

template <typename... Values> KEPT long pack(Values... values)
{
	return sink = (values + ...);
}

extern "C" {
static __attribute__((noinline)) int changed(int unused, int kept)
{
	(void)unused;
	sink = kept;
	return 77;
}

KEPT __attribute__((ms_abi)) int foreign(int first, int second)
{
	return sink = first * 100 + second;
}

KEPT bool negate(bool truth)
{
	sink = truth;
	return !truth;
}

KEPT long last(long number)
{
	return sink = number + 1;
}

KEPT long hands_on(long number)
{
	return last(number * 2);
}
}

int main(int argc, char **)
{
	strings(nullptr);
	pthread_t thread;
	pthread_create(&thread, nullptr, strings, nullptr);
	pthread_join(thread, nullptr);

	Table table = {argc};
	table.find("key", argc + 9, static_cast<Mode>(199 + argc));
	table.find("key", argc + 9, static_cast<Mode>(2 + argc));
	classes({argc, argc}, argc + 10, {argc}, argc * 0.25, "text", argc + 12);
	pack(argc, argc + 1L);
	changed(argc + 4, argc + 5);
	changed(argc + 6, argc + 7);
	foreign(argc, argc + 1);
	negate(argc);
	hands_on(argc + 20);
	return 0;
}
