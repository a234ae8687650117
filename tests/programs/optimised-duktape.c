/* A real C program to measure: the Duktape JavaScript engine, running a small mixed workload. */
#include <duktape.h>
#include <stdio.h>
#include <stdlib.h>

static const char script[] =
	"(function (rounds) {"
	"  function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
	"  var total = 0;"
	"  for (var round = 0; round < rounds; round++) {"
	"    var rows = [];"
	"    for (var i = 0; i < 100; i++) rows.push({id: i, name: 'row ' + (i * 37 % 101)});"
	"    rows.sort(function (a, b) { return a.id * 37 % 101 - b.id * 37 % 101; });"
	"    total += JSON.parse(JSON.stringify(rows)).length + fib(12);"
	"    total += rows[round % 100].name.replace(/[0-9]+/, 'n').length;"
	"  }"
	"  return total;"
	"})";

int main(int argc, char **argv)
{
	duk_context *context = duk_create_heap_default();
	duk_eval_string(context, script);
	duk_push_int(context, argc > 1 ? atoi(argv[1]) : 1);
	duk_call(context, 1);
	printf("%d\n", duk_get_int(context, -1));
	duk_destroy_heap(context);
	return 0;
}
