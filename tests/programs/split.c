/* At -O2 gcc inlines the first line of grow(), and leaves the rest, with the exit, in grow.part.0.
 */
#include <stdio.h>

static volatile int total;

void grow(int count)
{
	if (__builtin_expect(count < 100, 1))
		return;
	for (int i = 0; i < count; i++)
		total += i;
	printf("%d\n", total);
	printf("%d %d\n", total, count);
	printf("%d\n", total + 1);
	printf("%d\n", total + 2);
	printf("%d\n", total + 3);
	printf("%d\n", total + 4);
	printf("%d\n", total + 5);
}

__attribute__((noinline)) void first(int count)
{
	grow(count);
	total++;
}

__attribute__((noinline)) void second(int count)
{
	grow(count + 1);
	total++;
}

int main(int argc, char **argv)
{
	first(argc);
	first(argc * 200);
	second(argc * 200);
	return !argv;
}
