/*
 * Takes a demangled name apart. The grammar is that of the GNU and LLVM demanglers, and of Rust:
 *
 *   name = [role] [return type] part {"::" part} [" [clone ...]"] ["@" suffix]
 *   part = word {"[" tag "]"} ["<" arguments ">"] ["(" parameters ")" {qualifier}]
 *
 * A return type can hold any expression, in which "<" need not be a bracket, and it can wrap the
 * name, as in "void (*pick<int>(int))(char)". So it is never parsed. Instead, each place where a
 * name could begin is tried in turn, and the first from which the rest fits the grammar is taken.
 */
#include "symbols/name.h"

#define RUST_HASH_DIGITS 16
/* How many times over the text may be read in all: a hostile one would take quadratic time. */
#define MAX_PASSES 200

typedef struct {
	StName *name;
	const char *at;
	bool has_arguments;
} Parser;

static bool is_word(char c)
{
	return g_ascii_isalnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *skip_word(const char *at)
{
	while (is_word(*at))
		at++;
	return at;
}

/* The first of `texts` that begins at `at`, or "". */
static const char *find_prefix(const char *at, const char *const *texts)
{
	for (; *texts; texts++)
		if (**texts == *at && !strncmp(at, *texts, strlen(*texts)))
			return *texts;
	return "";
}

size_t st_name_operator_length(const char *text, const char *at)
{
	static const char *const signs[] = {
		" new[]", " delete[]", "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>",
		"<=",	  ">=",	       "==",  "!=",  "&&",  "||",  "++", "--", "->", "+=",
		"-=",	  "*=",	       "/=",  "%=",  "&=",  "|=",  "^=", NULL,
	};
	const size_t keyword = strlen("operator");
	if (*at != 'o' || (at > text && is_word(at[-1])) || strncmp(at, "operator", keyword) != 0)
		return 0;

	const char *sign = at + keyword;
	/* LLVM's demangler writes "operator<<int>" for the instance "operator< <int>". */
	if (sign[0] == '<' && sign[1] == '<' && is_word(sign[2]))
		return keyword + 1;
	if (*find_prefix(sign, signs))
		return keyword + strlen(find_prefix(sign, signs));
	if (sign[0] == '"' && sign[1] == '"')
		return skip_word(sign + 2 + (sign[2] == ' ')) - at;
	if (sign[0] == ' ' && is_word(sign[1]))
		return skip_word(sign + 1) - at;
	/* In a list of names, "operator,next" is two names. */
	if (sign[0] == ',' && !is_word(sign[1]))
		return keyword + 1;
	return *sign && strchr("+-*/%^&|~!=<>", *sign) ? keyword + 1 : 0;
}

static bool take(Parser *parser, const char *text)
{
	bool is_there = *parser->at == *text && !strncmp(parser->at, text, strlen(text));
	parser->at += is_there ? strlen(text) : 0;
	return is_there;
}

/* Steps over "(...)", "[...]" or "{...}". These three always balance, unlike "<...>". */
static bool skip_brackets(Parser *parser)
{
	size_t depth = 0;
	for (; *(parser->at += strcspn(parser->at, "([{}])")); parser->at++) {
		if (strchr("([{", *parser->at)) {
			depth++;
		} else if (!--depth) {
			parser->at++;
			return true;
		}
	}
	return false;
}

/* The GNU demangler writes expressions as "(a)<(b)", "(a)>>(b)" or "((a)>(b))". */
static size_t comparison_length(const char *at, size_t depth)
{
	static const char *const signs[] = {"<<", "<", ">=", NULL};
	if (at[-1] != ')')
		return 0;
	/* At depth 2, this is more likely the end of "f<g<void ()>>(int)". */
	if (depth != 2 && !strncmp(at, ">>(", 3))
		return 2;
	return strlen(find_prefix(at, signs));
}

/* Steps over "<...>". */
static bool skip_arguments(Parser *parser)
{
	const char *start = parser->at++, *operator_end = NULL;
	for (size_t depth = 1; *parser->at;) {
		const char *at = parser->at;
		if (st_name_operator_length(start, at)) {
			parser->at = operator_end = at + st_name_operator_length(start, at);
		} else if (at != operator_end && comparison_length(at, depth)) {
			parser->at += comparison_length(at, depth);
		} else if (*at == '(' || *at == '[' || *at == '{') {
			skip_brackets(parser);
		} else if (!take(parser, "->")) {
			parser->at++;
			depth += *at == '<';
			if (*at == '>' && !--depth)
				return true;
		}
	}
	return false;
}

/* Copies one character of a type, or skips the template arguments or tag that begin there. */
static bool copy_type(Parser *parser, GString *word)
{
	const char *at = parser->at;
	if (*at == '<' && (is_word(at[-1]) || at[-1] == ']' || at[-1] == ':'))
		return skip_arguments(parser);
	if (*at == '[' && is_word(at[-1]))
		return skip_brackets(parser);
	if (*at)
		g_string_append_c(word, *parser->at++);
	return *at != '\0';
}

/* The rest of the type in "operator char const*()" or "operator void (*)(int)()". */
static bool take_conversion(Parser *parser, GString *word)
{
	for (size_t depth = 0; *parser->at && *parser->at != '@';) {
		const char *at = parser->at;
		if (!depth && *at == '(' && at[1] == ')' && at[2] != '(')
			break;
		depth += *at == '(';
		depth -= *at == ')' && depth;
		parser->has_arguments |= *at == '<';
		if (!copy_type(parser, word))
			return false;
	}
	return true;
}

/* Keeps only the last part of the path that runs from `start` to the end of `word`. */
static void cut_path(GString *word, size_t start)
{
	const char *last = g_strrstr(word->str + start, "::");
	if (last)
		g_string_erase(word, (gssize)start, last + 2 - (word->str + start));
}

/* Rust's "<Type>", "<Type as Trait>", "<impl Trait for Type>", or the arguments in "f::<T>". */
static bool take_rust_type(Parser *parser, GString *word)
{
	parser->at++;
	size_t trait = 0;
	for (size_t depth = 1;;) {
		if (depth == 1 && !trait && take(parser, " as ")) {
			trait = g_string_append(word, " as ")->len;
		} else if (depth == 1 && g_str_has_prefix(word->str, "impl ") &&
			   take(parser, " for ")) {
			cut_path(word, strlen("impl "));
			g_string_append(word, " for ");
		} else if (take(parser, "->")) {
			g_string_append(word, "->");
		} else if (take(parser, "::<")) {
			parser->at--;
		} else if (*parser->at == '>' && !--depth) {
			break;
		} else {
			size_t length = word->len;
			if (!copy_type(parser, word))
				return false;
			depth += word->len > length && word->str[length] == '<';
		}
	}
	parser->at++;
	if (trait)
		cut_path(word, trait);
	if (!word->len || !is_word(word->str[0]) || strchr(word->str, ' '))
		g_string_append_c(g_string_prepend_c(word, '<'), '>');
	return true;
}

/* "{lambda(int)#2}", "{{closure}}", or a word such as "{unnamed type#1}" that stays as it is. */
static bool take_braces(Parser *parser, GString *word)
{
	const char *start = parser->at;
	if (!skip_brackets(parser))
		return false;
	const char *number = memrchr(start, '#', parser->at - start);
	if (number && !strncmp(start, "{lambda", strlen("{lambda")))
		g_string_append_len(g_string_append(word, ST_NAME_LAMBDA), number + 1,
				    parser->at - number - 1);
	else if (start[1] == '{')
		g_string_append_len(word, start + 1, parser->at - start - 2);
	else
		g_string_append_len(word, start, parser->at - start);
	return true;
}

static bool take_word(Parser *parser, GString *word)
{
	const char *start = parser->at;
	size_t operator_length = st_name_operator_length(start, start);
	if (operator_length) {
		g_string_append_len(word, start, (gssize)operator_length);
		parser->at += operator_length;
		bool is_conversion = start[strlen("operator")] == ' ' &&
				     !g_str_has_prefix(word->str, "operator new") &&
				     !g_str_has_prefix(word->str, "operator delete");
		parser->at += parser->at[0] == ' ' && parser->at[1] == '<';
		return !is_conversion || take_conversion(parser, word);
	}
	if (*start == '{')
		return take_braces(parser, word);
	/* LLVM's demangler counts lambdas as 'lambda', 'lambda0', 'lambda1'. */
	if (take(parser, "'lambda")) {
		char *end;
		guint64 number = g_ascii_strtoull(parser->at, &end, 10);
		g_string_printf(word, ST_NAME_LAMBDA "%u}",
				end == parser->at ? 1 : (unsigned)number + 2);
		parser->at = end;
		return take(parser, "'");
	}
	if (!take(parser, ST_NAME_ANONYMOUS)) {
		take(parser, "~");
		parser->at = skip_word(parser->at);
	}
	g_string_append_len(word, start, parser->at - start);
	return word->len && !g_str_equal(word->str, "~");
}

static bool is_rust_hash(const char *word)
{
	return word[0] == 'h' && strlen(word + 1) == RUST_HASH_DIGITS &&
	       strspn(word + 1, "0123456789abcdef") == RUST_HASH_DIGITS;
}

static bool take_part(Parser *parser)
{
	static const char *const qualifiers[] = {" const", " volatile", " restrict",
						 " &&",	   " &",	NULL};
	StName *name = parser->name;
	g_autoptr(GString) word = g_string_new(NULL);
	bool is_inner = name->parts->len > 0;
	if (*parser->at == '<' && is_inner && strncmp(parser->at, "<impl ", strlen("<impl ")) != 0)
		return skip_arguments(parser);
	if (*parser->at == '<' ? !take_rust_type(parser, word) || *parser->at != ':'
			       : !take_word(parser, word))
		return false;
	if (!is_inner || !is_rust_hash(word->str))
		g_ptr_array_add(name->parts, g_strdup(word->str));

	/* An ABI tag, or the hash of a Rust crate. */
	while (*parser->at == '[')
		if (!skip_brackets(parser))
			return false;
	name->arguments = parser->at;
	parser->has_arguments |= *parser->at == '<';
	if (*parser->at == '<' && !skip_arguments(parser))
		return false;
	name->parameters = parser->at;
	if (*parser->at != '(')
		return true;
	if (!skip_brackets(parser))
		return false;
	while (*find_prefix(parser->at, qualifiers))
		parser->at += strlen(find_prefix(parser->at, qualifiers));
	return true;
}

/* Whether the text from `parser->at` on is a name, before which is at most a return type. */
static bool take_name(Parser *parser, bool has_return_type)
{
	StName *name = parser->name;
	name->start = parser->at;
	g_ptr_array_set_size(name->parts, 0);
	do {
		if (!take_part(parser))
			return false;
	} while (take(parser, "::"));

	if (has_return_type) {
		/* Only a template's instance shows one. */
		if (!parser->has_arguments || *name->parameters != '(')
			return false;
		if (take(parser, ")(") || take(parser, ") [") || take(parser, "))"))
			return true;
	}
	/* Plain words with brackets are of other languages: "array[3]", "sort[int]". */
	if (name->parts->len == 1 && !parser->has_arguments && *name->parameters != '(' &&
	    name->parameters[-1] == ']' && !g_str_has_prefix(name->start, "operator"))
		return false;
	return !*parser->at || *parser->at == '@' || take(parser, " [clone ") ||
	       take(parser, " (.") || take(parser, ".llvm.");
}

bool st_name_parse_text(StName *name, const char *text)
{
	static const char *const roles[] = {
		"non-virtual thunk to ",      "virtual thunk to ",
		"covariant return thunk to ", "transaction clone for ",
		"non-transaction clone for ", "TLS wrapper function for ",
		"TLS init function for ",     NULL,
	};
	st_name_clear(name);
	*name = (StName){find_prefix(text, roles), g_ptr_array_new_with_free_func(g_free)};
	text += strlen(name->role);

	size_t budget = MAX_PASSES * strlen(text);
	for (const char *start = text; *start; start++) {
		if (start > text && !strchr(" *&", start[-1]))
			continue;
		Parser parser = {name, start};
		if (take_name(&parser, start > text))
			return true;
		if ((size_t)(parser.at - start) > budget)
			break;
		budget -= parser.at - start;
	}
	return false;
}
