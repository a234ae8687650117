"""Seeded programs of functions with random signatures, which print the values that they pass."""

import collections
import random
import struct

# `literal` is the C expression, and `format` how the program prints it. With no format, the value
# is one that the hooks do not copy.
Value = collections.namedtuple("Value", "type literal format")

INTEGERS = {"signed char": (8, "%d"), "short": (16, "%d"), "int": (32, "%d"), "long": (64, "%ld"),
            "unsigned char": (8, "%u"), "unsigned short": (16, "%u"), "unsigned": (32, "%u"),
            "unsigned long": (64, "%lu")}
PRELUDE = r"""
#include <stdbool.h>
#include <stdio.h>
enum colour { RED, GREEN = 7, BLACK = -3 };
#define NAME_OF_enum(x) ((x) == RED ? "RED" : (x) == GREEN ? "GREEN" : "BLACK")
#define NAME_OF_bool(x) ((x) ? "true" : "false")
struct two_words { long a, b; };
struct mixed { int a; float b; double c; };
struct floats { float a[3]; };
struct bits { unsigned a : 3, b : 20; float c; };
struct large { long a[5]; };
struct __attribute__((packed)) packed { char a; long b; };
struct wide { long double a; int b; };
union either { double a; char b[12]; };
static void use(const void *value) { __asm__ volatile("" : : "r"(value) : "memory"); }
/* The optimiser must not know the values, or it would fold them into the functions. */
#define HIDDEN(type, value) ({ type hidden = value; use(&hidden); hidden; })
"""
OTHERS = ["struct two_words", "struct mixed", "struct floats", "struct bits", "struct large",
          "struct packed", "struct wide", "union either", "long double", "double _Complex"]


def _integer(rng):
    name, (bits, form) = rng.choice(list(INTEGERS.items()))
    number = rng.choice([0, 2**bits - 1, 2**(bits - 1), rng.getrandbits(bits)])
    return Value(name, f"({name}){number}ul", form)


def _real(rng):
    number = rng.uniform(-1, 1) * 10**rng.randint(-9, 9)
    if rng.random() < 0.5:
        return Value("double", number.hex(), "%.17g")
    return Value("float", struct.unpack("f", struct.pack("f", number))[0].hex(), "%.17g")


def _rare(rng):
    text = "".join(rng.choices("abc XYZ019_-/", k=rng.randint(0, 40)))
    return rng.choice([Value("bool", rng.choice(["true", "false"]), "%s"),
                       Value("enum colour", rng.choice(["RED", "GREEN", "BLACK"]), "%s"),
                       Value("const char *", f'"{text}"', "%s"),
                       Value("void *", f"(void *){rng.getrandbits(64) | 1}ul", "%p")])


def _other(rng):
    return Value(rng.choice(OTHERS), "{0}", None)


def _print(function, name, value):
    if not value.format:
        return f'use(&{name}); puts("{function}\\t{name}\\t{value.type}\\t");'
    kind = value.type.split()[0]
    shown = f"NAME_OF_{kind}({name})" if kind in ("enum", "bool") else name
    return f'printf("{function}\\t{name}\\t{value.type}\\t{value.format}\\n", {shown});'


def program(seed, count, storage=""):
    """C source that prints a line of function, name, type and value for all that it passes."""
    rng = random.Random(seed)
    functions, calls = [], []
    for name in (f"f{number}" for number in range(count)):
        makers = [_integer, _real, _rare, _other]
        weights = [rng.randint(1, 6), rng.randint(1, 6), 2, rng.choice([0, 0, 1, 2])]
        *values, result = [make(rng) for make in rng.choices(makers, weights,
                                                             k=rng.randint(1, 25))]
        declared = ", ".join(f"{value.type} a{i}" for i, value in enumerate(values)) or "void"
        body = "\n".join(_print(name, f"a{i}", value) for i, value in enumerate(values))
        functions.append(f"__attribute__((noinline)) {storage} {result.type} {name}({declared})\n"
                         f"{{\n{body}\nreturn HIDDEN({result.type}, {result.literal});\n}}")
        passed = ", ".join(f"HIDDEN({value.type}, {value.literal})" for value in values)
        calls.append(f"{{ {result.type} retval = {name}({passed}); "
                     f"{_print(name, 'retval', result)} }}")
    return "\n".join([PRELUDE, *functions, "int main(void) {", *calls, "}\n"])
