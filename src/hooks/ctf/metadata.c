#include "hooks/ctf/metadata.h"

#define SECOND_NS 1000000000
#define NUMBER_WIDTH 12

const StCtfClass st_ctf_classes[ST_CTF_EVENTS] = {
#define ST_CTF_FIELD(type, name) {ST_CTF_##type, name},
#define ST_CTF_WORD(name, words) {ST_CTF_U8, name, words},
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define ST_CTF_EVENT(id, name, fields) {name, {fields{0}}},
#include "hooks/ctf/events.def"
};

static const char stream_text[] =
	"typealias integer { size = 8; align = 8; } := u8;\n"
	"typealias integer { size = 16; align = 8; } := u16;\n"
	"typealias integer { size = 32; align = 8; } := u32;\n"
	"typealias integer { size = 64; align = 8; } := u64;\n"
	"typealias integer { size = 32; align = 8; signed = true; } := i32;\n"
	"typealias integer { size = 48; align = 8; base = 16; } := x48;\n"
	"typealias integer { size = 48; align = 8; base = 16; signed = true; } := s48;\n"
	"typealias integer { size = 64; align = 8; base = 16; } := x64;\n"
	"typealias integer { size = 5; align = 1; } := u5;\n"
	"typealias integer { size = 27; align = 1; map = clock.main.value; } := time27;\n"
	"typealias integer { size = 64; align = 8; map = clock.main.value; } := time64;\n"
	"\n"
	"trace {\n"
	"\tmajor = 1;\n"
	"\tminor = 8;\n"
	"\tbyte_order = le;\n"
	"\tpacket.header := struct { u32 magic; u32 stream_instance_id; };\n"
	"};\n"
	"\n"
	"stream {\n"
	"\tpacket.context := struct {\n"
	"\t\ttime64 timestamp_begin; u32 content_size; u32 packet_size;\n"
	"\t\ti32 vpid; i32 vtid; u32 pid_ns; u32 flags;\n"
	"\t};\n"
	"\tevent.header := struct {\n"
	"\t\tenum : u5 { compact = 0 ... 29, wide = 30, extended = 31 } id;\n"
	"\t\tvariant <id> {\n"
	"\t\t\tstruct { time27 timestamp; } compact;\n"
	"\t\t\tstruct { time27 timestamp; integer { size = 16; align = 1; } id; } wide;\n"
	"\t\t\tstruct { u16 id; time64 timestamp; } extended;\n"
	"\t\t} v;\n"
	"\t} align(8);\n"
	"};\n";

void st_ctf_metadata_add_head(StFixedText *text, const StCtfState *state)
{
	st_line_add(text, ST_CTF_SIGNATURE);
	st_line_add_number(text, ST_CTF_VERSION, 0);
	st_line_add(text, " */\n\nclock {\n\tname = main;\n\tabsolute = true;\n\tfreq = ");
	st_line_add_number(text, state->frequency, NUMBER_WIDTH);
	st_line_add(text, ";\n\toffset_s = ");
	st_line_add_number(text, state->origin_ns / SECOND_NS, NUMBER_WIDTH);
	st_line_add(text, ";\n\toffset = ");
	st_line_add_number(text, state->origin_ns % SECOND_NS * state->frequency / SECOND_NS,
			   NUMBER_WIDTH);
	st_line_add(text, ";\n};\n\n");
}

static const char *type_name(StCtfType type)
{
	switch (type) {
	case ST_CTF_U8:
		return "u8";
	case ST_CTF_U32:
		return "u32";
	case ST_CTF_U64:
		return "u64";
	case ST_CTF_ID:
		return "i32";
	case ST_CTF_ADDRESS48:
		return "x48";
	case ST_CTF_SIGNED48:
		return "s48";
	case ST_CTF_ADDRESS:
		return "x64";
	case ST_CTF_STRING:
		return "string";
	case ST_CTF_ADDRESSES:
		break;
	}
	return "u32 _length; x64";
}

/* Readers drop a name's first underscore, which keeps it apart from the language's own words. */
void st_ctf_metadata_add_class(StFixedText *text, unsigned id, StCtfEvent base, const char *more)
{
	const StCtfClass *class = &st_ctf_classes[base];
	st_line_add(text, "\nevent {\n\tname = \"stacktrace:");
	st_line_add(text, class->name);
	st_line_add(text, "\";\n\tid = ");
	st_line_add_number(text, id, 0);
	st_line_add(text, ";\n\tfields := struct {");
	for (const struct StCtfField *field = class->fields; field->name; field++) {
		st_line_add(text, field->words ? " enum : " : " ");
		st_line_add(text, type_name(field->type));
		if (field->words) {
			st_line_add(text, " { ");
			st_line_add(text, field->words);
			st_line_add(text, " }");
		}
		st_line_add(text, " _");
		st_line_add(text, field->name);
		st_line_add(text, field->type == ST_CTF_ADDRESSES ? "[_length];" : ";");
	}
	st_line_add(text, more);
	st_line_add(text, " };\n};\n");
}

void st_ctf_metadata_add_rest(StFixedText *text, const StCtfOptions *options)
{
	st_line_add(text, "env {\n\ttracer_name = \"bt2-stacktrace\";\n\tstacktrace_format = 1;\n"
			  "\tstacktrace_content = \"records\";\n\tstacktrace_time_unit = \"");
	st_line_add(text, options->clock == ST_CTF_CLOCK_INSTRUCTIONS ? "instructions" : "ns");
	st_line_add(text, "\";\n");
	st_line_add(text, options->environment ? options->environment : "");
	st_line_add(text, "};\n\n");
	st_line_add(text, stream_text);
	for (StCtfEvent id = 0; id < ST_CTF_EVENTS; id++)
		st_ctf_metadata_add_class(text, id, id, "");
}
