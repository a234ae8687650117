#include "read/dtrace/frames.h"

#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

static bool is_hex(const char *text)
{
	return text[0] == '0' && text[1] == 'x' && text[2] &&
	       !text[2 + strspn(text + 2, HEX_DIGITS)];
}

bool st_dtrace_frames_is_symbol(const char *text)
{
	const char *tick = text + strcspn(text, "` \t");
	return *tick == '`' ? tick > text && tick[1] && !strchr(tick + 1, '`') : is_hex(text);
}

void st_dtrace_frames_add(StTextFrames *frames, const char *text)
{
	g_autofree char *copy = g_strdup(text);
	char *offset = strrchr(copy, '+');
	if (offset && offset > copy && is_hex(offset + 1))
		*offset = '\0';
	char *tick = strchr(copy, '`');
	if (tick) {
		*tick = '\0';
		st_text_frames_add(frames, tick + 1, copy);
	} else {
		st_text_frames_add(frames, copy, NULL);
	}
}

void st_dtrace_frames_add_key(StTextFrames *frames, const char *text)
{
	StLocation key = {.name = g_string_chunk_insert(frames->strings, text), .category = "key"};
	g_array_append_val(frames->locations, key);
}
