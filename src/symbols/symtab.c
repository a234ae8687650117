#include "symbols/symtab.h"

#include "symbols/ranges.h"

struct StSymtab {
	GArray *symbols;
	GStringChunk *strings;
	bool needs_sorting;
};

StSymtab *st_symtab_new(void)
{
	StSymtab *symtab = g_new0(StSymtab, 1);
	symtab->symbols = g_array_new(FALSE, FALSE, sizeof(StSymbol));
	symtab->strings = g_string_chunk_new(4096);
	return symtab;
}

void st_symtab_free(StSymtab *symtab)
{
	g_array_unref(symtab->symbols);
	g_string_chunk_free(symtab->strings);
	g_free(symtab);
}

void st_symtab_add(StSymtab *symtab, StSymbol symbol)
{
	if (symbol.name)
		symbol.name = g_string_chunk_insert(symtab->strings, symbol.name);
	if (symbol.module)
		symbol.module = g_string_chunk_insert_const(symtab->strings, symbol.module);
	g_array_append_val(symtab->symbols, symbol);
	symtab->needs_sorting = true;
}

/* The best of several aliases comes first: `malloc` before `__libc_malloc`. */
static int compare(const void *left, const void *right)
{
	const StSymbol *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (!a->name || !b->name)
		return !a->name - !b->name;
	if (a->sized != b->sized)
		return b->sized - a->sized;
	if (a->rank != b->rank)
		return b->rank - a->rank;
	int order = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
	if (!order)
		order = (int)strlen(a->name) - (int)strlen(b->name);
	return order ? order : strcmp(a->name, b->name);
}

void st_symtab_sort(StSymtab *symtab)
{
	g_array_sort(symtab->symbols, compare);
	StSymbol *symbols = (StSymbol *)symtab->symbols->data;
	size_t kept = 0;
	for (size_t i = 0; i < symtab->symbols->len; i++) {
		StSymbol *last = kept ? &symbols[kept - 1] : NULL;
		if (last && symbols[i].start < last->end) {
			if (symbols[i].start == last->start || (last->sized && !symbols[i].sized))
				continue;
			if (!last->sized)
				last->end = symbols[i].start;
		}
		if (symbols[i].name)
			symbols[kept++] = symbols[i];
	}
	g_array_set_size(symtab->symbols, kept);
	symtab->needs_sorting = false;
}

const StSymbol *st_symtab_find(const StSymtab *symtab, uint64_t address)
{
	g_assert(!symtab->needs_sorting);
	return st_ranges_find(symtab->symbols, address);
}

const StSymbol *st_symtab_list(const StSymtab *symtab, size_t *count)
{
	*count = symtab->symbols->len;
	return (const StSymbol *)symtab->symbols->data;
}

size_t st_symbol_hot_length(const char *name)
{
	const char *cold = strstr(name, ".cold");
	return cold && !cold[5 + strspn(cold + 5, ".0123456789")] ? (size_t)(cold - name)
								  : strlen(name);
}
