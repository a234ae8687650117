/*
 * Short names for C++ and Rust functions. This is the one place that knows how such names are
 * spelt. A short name has no return type, parameters, template arguments, ABI tags or namespaces,
 * anonymous namespaces or hashes:
 *
 *   void ns::(anonymous namespace)::Cart<int>::add<long>(long) const   ns::Cart::add
 *   main::{lambda(int)#1}::operator()(int) const                       main::{lambda#1}
 *   <alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop   <alloc::vec::Vec as Drop>::drop
 *
 * A mangled C++ symbol is taken apart by the demangler's tree (name.c). Rust, for which libiberty
 * has no tree, and names that a tracer has demangled already are parsed as text (name-text.c).
 * Both ways give the same parts. A name of any other language is left as it is.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The whole readable name of a C++ or Rust symbol, or NULL if it is neither. Free it. */
char *st_name_demangle(const char *symbol);
/*
 * The short form of `name`, or NULL if it has none. `symbol` is what `name` was demangled from,
 * or "". Free the result.
 */
char *st_name_shorten(const char *name, const char *symbol);

/*
 * If the name of a C++ operator begins at `at` in `text`, this is its length; otherwise it is 0.
 * Code that counts brackets or splits at commas must step over it: "operator<", "operator,".
 * Of a conversion such as "operator unsigned int", only the first word of the type is counted.
 */
size_t st_name_operator_length(const char *text, const char *at);

/* How these two kinds of part are spelt. A lambda's number, from 1, and "}" follow the second. */
#define ST_NAME_ANONYMOUS "(anonymous namespace)"
#define ST_NAME_LAMBDA "{lambda#"

/* A name that has been taken apart. Start from zeros. */
typedef struct {
	const char *role; /* Such as "virtual thunk to ", or "". */
	GPtrArray *parts; /* The scopes, outermost first, then the function's own name. */
	/* Places in the text; only st_name_parse_text() sets them. */
	const char *start;	/* The name begins here, after any return type. */
	const char *arguments;	/* The function's own template arguments, else `parameters`. */
	const char *parameters; /* Its parameters, or the name's end if it has none. */
} StName;

/* Each returns false if its input is not a C++ (or, as text, Rust) name. */
bool st_name_parse_symbol(StName *name, const char *symbol);
bool st_name_parse_text(StName *name, const char *text);
void st_name_clear(StName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StName, st_name_clear)
