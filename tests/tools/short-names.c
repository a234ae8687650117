/* For each mangled symbol on standard input, prints its short name by the tree, and by its text. */
#include <stdio.h>

#include "symbols/name.h"

int main(void)
{
	g_autofree char *symbol = NULL;
	for (size_t size = 0; getline(&symbol, &size, stdin) > 0;) {
		g_autofree char *full = st_name_demangle(g_strchomp(symbol));
		if (!full)
			continue;
		g_autofree char *by_tree = st_name_shorten(full, symbol);
		g_autofree char *by_text = st_name_shorten(full, "");
		printf("%s\t%s\t%s\n", by_tree ? by_tree : full, by_text ? by_text : full, full);
	}
	return 0;
}
