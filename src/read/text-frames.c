#include "read/text-frames.h"

#include "base/error.h"

#define HEX_DIGITS "0123456789abcdef"
#define RUST_HASH "::h"
#define RUST_HASH_DIGITS 16

void st_text_frames_init(StTextFrames *frames)
{
	*frames = (StTextFrames){g_array_new(FALSE, FALSE, sizeof(StLocation)),
				 g_string_chunk_new(16384)};
}

void st_text_frames_clear(StTextFrames *frames)
{
	g_array_unref(frames->locations);
	g_string_chunk_free(frames->strings);
}

void st_text_frames_empty(StTextFrames *frames)
{
	frames->locations->len = 0;
	g_string_chunk_clear(frames->strings);
}

/* Where "::h0123456789abcdef", and perhaps " (.llvm.123)" after it, begins; or NULL. */
static char *find_rust_hash(char *name)
{
	for (char *at = name; (at = strstr(at, RUST_HASH)); at++) {
		const char *digits = at + strlen(RUST_HASH);
		if (strspn(digits, HEX_DIGITS) == RUST_HASH_DIGITS &&
		    (!digits[RUST_HASH_DIGITS] || digits[RUST_HASH_DIGITS] == ' '))
			return at;
	}
	return NULL;
}

/* A tracer that demangles Rust as C++ leaves its escapes. This mangles the name again. */
static const char *restore_rust(StTextFrames *frames, char *name)
{
	char *hash = find_rust_hash(name);
	if (!hash)
		return name;
	*hash = '\0';
	if (!strchr(name, '$') || strpbrk(name, " <{"))
		return name;

	g_autoptr(GString) mangled = g_string_new("_ZN");
	g_auto(GStrv) parts = g_strsplit(name, "::", -1);
	for (char **part = parts; *part; part++)
		g_string_append_printf(mangled, "%zu%s", strlen(*part), *part);
	g_string_append_printf(mangled, "17h%.16sE", hash + strlen(RUST_HASH));
	return g_string_chunk_insert(frames->strings, mangled->str);
}

static void append(StTextFrames *frames, StLocation location)
{
	if (frames->locations->len < ST_MAX_DEPTH)
		g_array_append_val(frames->locations, location);
}

void st_text_frames_add(StTextFrames *frames, const char *name, const char *binary)
{
	if (frames->locations->len >= ST_MAX_DEPTH)
		return;
	char *copy = g_string_chunk_insert(frames->strings, name);
	if (binary)
		binary = g_string_chunk_insert(frames->strings, binary);
	if (strstr(copy, "->") && !strstr(copy, "operator->") && !strchr(copy, ' '))
		for (char *arrow; (arrow = g_strrstr(copy, "->"));) {
			*arrow = '\0';
			append(frames,
			       (StLocation){.name = arrow + 2, .binary = binary, .inlined = 1});
		}
	append(frames, (StLocation){.name = restore_rust(frames, copy), .binary = binary});
}
