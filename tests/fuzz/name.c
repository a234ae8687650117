/* A function's name, mangled or as text. */
#include "symbols/name.h"

#include "symbols/function.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_utf8_make_valid(size ? (const char *)data : "", (gssize)size);
	g_free(st_name_shorten(text, text));
	g_autofree char *from_text = st_name_shorten(text, "");
	g_assert_true(!from_text || g_utf8_validate(from_text, -1, NULL));
	st_function_matches(&(StFunction){.name = text, .short_name = text},
			    (const char *[]){"f", NULL});
	return 0;
}
