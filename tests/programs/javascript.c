/*
 * Runs a script in Duktape, whose errors and coroutines jump with longjmp(). At each allocation it
 * prints its true stack, which the unwinder gives, as return addresses.
 */
#include <duktape.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>

static const char script[] =
	"function fall(n) { if (!n) null.x; return [n].map(function () { fall(n - 1); }); }"
	"var seen = [];"
	"for (var i = 0; i < 6; i++) {"
	"  try { fall(i); } catch (e) { seen.push(e.name); }"
	"  try { eval('(((' + i); } catch (e) { seen.push(e.name); }"
	"  try { JSON.parse('[[[{' + i); } catch (e) { seen.push(e.name); }"
	"}"
	"var t = new Duktape.Thread(function (x) { for (;;) x = Duktape.Thread.yield([x]); });"
	"for (i = 0; i < 5; i++) seen.push(Duktape.Thread.resume(t, i));";

static void *allocate(void *unused, duk_size_t size)
{
	(void)unused;
	void *addresses[1024];
	int count = backtrace(addresses, 1024);
	for (int i = 0; i < count; i++)
		printf("%p%c", addresses[i], i + 1 < count ? ' ' : '\n');
	return malloc(size);
}

static void *reallocate(void *unused, void *memory, duk_size_t size)
{
	(void)unused;
	return realloc(memory, size);
}

static void release(void *unused, void *memory)
{
	(void)unused;
	free(memory);
}

int main(void)
{
	duk_context *context = duk_create_heap(allocate, reallocate, release, NULL, NULL);
	return duk_peval_string(context, script);
}
