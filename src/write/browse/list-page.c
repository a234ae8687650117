#include "write/browse/list-page.h"

#define WRAP_LETTERS 72

typedef struct {
	StListRow row;
	char *text;
} Item;

typedef struct {
	StPage page;
	GArray *items;
} List;

static const Item *item_at(const StPage *page, StRowId row)
{
	return &g_array_index(((const List *)page)->items, Item, row);
}

static StRowId step(StPage *page, StRowId row, bool is_forward)
{
	StRowId count = ((List *)page)->items->len;
	if (row == ST_NO_ROW)
		row = is_forward ? 0 : count - 1;
	else
		row = is_forward ? row + 1 : row - 1;
	return row < count ? row : ST_NO_ROW;
}

static void describe(StPage *page, StRowId row, StPageLine *line)
{
	const Item *item = item_at(page, row);
	g_string_append(line->text, item->text);
	line->depth = item->row.depth;
	line->text_style = item->row.style;
	line->function = item->row.function;
}

static bool search(StPage *page, StRowId *row, bool is_forward, StQuery *query)
{
	*row = step(page, *row, is_forward);
	return *row != ST_NO_ROW && st_query_matches(query, item_at(page, *row)->text);
}

static StPage *follow(StPage *page, StRowId id)
{
	const StListRow *row = &item_at(page, id)->row;
	switch (row->link) {
	case ST_LINK_NONE:
		break;
	case ST_LINK_EVENT:
		return st_page_new_calls(page->trace, row->track, row->number);
	case ST_LINK_FILTER:
		page->trace->filter = row->track;
		page->is_done = true;
		break;
	}
	return NULL;
}

static void item_clear(Item *item)
{
	g_free(item->text);
}

static void list_free(StPage *page)
{
	g_array_unref(((List *)page)->items);
	g_free(page);
}

StPage *st_list_page_new(StBrowsed *trace, const char *heading, const char *keys)
{
	static const StPageClass class = {list_free, step, describe, search, .follow = follow};
	List *list = g_new(List, 1);
	*list = (List){{&class, trace, g_string_new("  "), keys, .selected = ST_NO_ROW},
		       g_array_new(FALSE, FALSE, sizeof(Item))};
	st_text_append_printable(list->page.heading, heading);
	g_array_set_clear_func(list->items, (GDestroyNotify)item_clear);
	return &list->page;
}

void st_list_page_add(StPage *page, StListRow row, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	Item item = {row, st_text_printable(text)};
	g_array_append_val(((List *)page)->items, item);
}

void st_list_page_add_wrapped(StPage *page, StListRow row, const char *text)
{
	g_autofree char *printable = st_text_printable(text);
	for (const char *start = printable, *end; *start; start = end) {
		const char *word = NULL;
		end = start;
		for (size_t i = 0; i < WRAP_LETTERS && *end; i++, end = g_utf8_next_char(end))
			if (*end == ' ')
				word = end + 1;
		if (*end && word)
			end = word;
		st_list_page_add(page, row, "%.*s", (int)(end - start), start);
	}
}

void st_list_page_select_last(StPage *page)
{
	page->selected = step(page, ST_NO_ROW, false);
	page->selected_y = 8;
}
