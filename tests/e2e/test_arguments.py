"""`record --arguments`: values are those that the program prints, or are marked."""

import re
import struct

import pytest

import signatures
from command import command
from harness import ROOT, perfetto, run, sink
from optimised import behind_ctf_fs, build_optimised, calls_of, record
from outputs import bodies, uftrace

UNKNOWN = "<unknown>"
FIRST_NAMES = ["retval", "a0", "a1", "a2"]


def as_printed(value, kind):
    """The text that printf() gives for a value of Chrome JSON."""
    if kind == "float":
        value = struct.unpack("f", struct.pack("f", float(value)))[0]
    return "%.17g" % float(value) if kind in ("float", "double") else str(value)


@pytest.mark.parametrize("seed, compiler, flags, storage", [
    (1, "gcc", ["-O2"], ""), (2, "gcc", ["-O0"], "static"), (3, "g++", ["-xc++", "-gdwarf-4"], ""),
    (4, "clang", ["-O2"], ""), (5, "clang++", ["-xc++", "-O0"], "static"),
    (6, "gcc", ["-O3"], "static"), (7, "clang", ["-O3"], "static"), (8, "clang", ["-Os"], ""),
], ids=str)
def test_random_signatures_give_what_the_program_prints(tmp_path, seed, compiler, flags, storage):
    (tmp_path / "random.c").write_text(signatures.program(seed, 30, storage))
    program = build_optimised(tmp_path / "random", compiler, "-w", *flags, tmp_path / "random.c")
    recording = record(tmp_path, "--arguments", "f*", program)
    assert recording.output == run(program).stdout
    found = calls_of(recording)
    assert behind_ctf_fs(recording) == found

    args = {re.match(r"\w+", call.name)[0]: call.args for call in found}
    n_compared = 0
    for function, name, kind, text in (line.split("\t") for line in recording.output.splitlines()):
        value = args[function][name]
        # Only where the optimiser knows all the callers may it have changed a signature.
        # clang also gives a bool on the stack no location, as if it were unused.
        maybe_lost = (compiler, kind) == ("clang", "bool") and name not in FIRST_NAMES
        if value == UNKNOWN and ("-O3" in flags or maybe_lost):
            continue
        expected = "{...}" if kind in signatures.OTHERS else text
        assert as_printed(value, kind) == expected, (function, name)
        n_compared += kind not in signatures.OTHERS
    assert n_compared > 150


@pytest.fixture(scope="module", params=["g++", "clang++"])
def values(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("values")
    program = build_optimised(directory / "values", request.param, "-std=c++17",
                              "optimised-values.cc")
    return record(directory, "--arguments", "*", program)


def args_of(recording, glob):
    others = ("end", "source", "binary")
    return [{name: value for name, value in call.args.items() if name not in others}
            for call in calls_of(recording, "--functions", glob, "--max-depth", "1")]


def test_no_pointer_makes_the_program_fault(values):
    """The program does all this twice: with one thread, and with two."""
    expected = [text for edge in values.output.split() for text in [
        "", '"quoted" \\n <b>\n\x1b[1m \ufffd é', "0x0", "0xdeadbeef000", "0xffffffffffffffff",
        95 * "x" + "...", "xxx...", "end", "across", "on the stack", 95 * "x", edge]]
    assert args_of(values, "show") == [{"text": text, "retval": text} for text in expected]


def test_another_thread_may_unmap_a_string_at_any_moment(tmp_path):
    (tmp_path / "race.c").write_text("""#include <pthread.h>
        #include <sys/mman.h>
        static char *page;
        __attribute__((noipa)) void show(const char *text) {}
        static void *flip(void *unused) {
            for (;;) { mprotect(page, 4096, PROT_NONE); mprotect(page, 4096, PROT_READ); } }
        int main(void) {
            page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            *page = 'x';
            pthread_create(&(pthread_t){0}, 0, flip, 0);
            for (int i = 0; i < 20000; i++) show(page);
            return 0; }""")
    program = build_optimised(tmp_path / "race", "gcc", tmp_path / "race.c")
    found = args_of(record(tmp_path, "--arguments", "show", program), "show")
    assert len(found) == 20000
    assert all(re.fullmatch(r"x|0x\w+000", args["text"]) for args in found)


def test_a_method_that_returns_a_class_has_its_arguments_after_the_hidden_one(values):
    first, second = args_of(values, "Table::find*")
    assert (first["limit"], first["mode"], first["retval"]) == (10, "Write", "{...}")
    assert second["mode"] == 3 and second["this"].startswith("0x7")


def test_classes_are_marked_and_do_not_displace_their_neighbours(values):
    assert args_of(values, "classes") == [{
        "point": "{...}", "first": 11, "owner": "{...}", "second": 0.25, "text": "{...}",
        "third": 13, "retval": 0.25}]


def test_each_value_of_a_parameter_pack_has_a_name_of_its_own(values):
    assert [list(args.values()) for args in args_of(values, "pack")] == [[1, 2, 3]]


def test_what_the_optimiser_dropped_is_marked(values):
    assert args_of(values, "changed*") == [{"unused": UNKNOWN, "kept": kept, "retval": UNKNOWN}
                                           for kept in (6, 8)]
    assert "have values that show as <unknown>" in values.notes
    assert "such as _Z" not in values.notes


def test_a_parameter_that_gcc_lists_twice_shows_once(tmp_path):
    (tmp_path / "a.c").write_text("""#include <stdarg.h>
        #include <stdio.h>
        __attribute__((noinline)) static void say(const char *format, ...) {
            va_list more; va_start(more, format); vprintf(format, more); va_end(more); }
        int main(int count, char **words) { say("%d", count); return 0; }""")
    program = build_optimised(tmp_path / "a", "gcc", tmp_path / "a.c")
    (args,) = args_of(record(tmp_path, "--arguments", "*", program), "say.constprop*")
    assert list(args) == ["format"]


def test_another_calling_convention_is_not_read_by_the_usual_one(values):
    (args,) = args_of(values, "foreign")
    assert (args["first"], args["second"]) == (1, 2)


def test_a_bool_shows_as_a_word(values):
    assert args_of(values, "negate") == [{"truth": "true", "retval": "false"}]


def test_a_tail_call_has_no_return_value(values):
    assert args_of(values, "hands_on") == [{"number": 21}]
    assert args_of(values, "last") == [{"number": 42, "retval": 43}]


def test_babeltrace_shows_values_without_the_plugin(values):
    text = run("babeltrace2", values.path).stdout
    assert 'limit = 10, mode = ( "Write" : container = 200 )' in text
    assert 'text = { "across" }' in text and "args = { retval = 0.25 }" in text
    assert behind_ctf_fs(values) == calls_of(values)


def test_text_and_uftrace_show_values(values, tmp_path):
    lines = [line.strip() for line in bodies(command("text", values.path).stdout)]
    assert 'show(text="across") = "across";' in lines and "last(number=42) = 43;" in lines
    command("uftrace", values.path, "-o", tmp_path / "uftrace.data")
    replay = uftrace("replay", tmp_path / "uftrace.data")
    assert 'show("across") = "across";' in replay and "last(42) = 43;" in replay
    assert re.search(r"find\(0x\w+, 0x\w+, 10, Write\)", replay)


def test_text_shows_a_string_as_c_would_write_it(values):
    literal = r'"\"quoted\" \\n <b>\n\x1b[1m � é"'
    line = f"show(text={literal}) = {literal};"
    assert line in command("text", values.path).stdout
    ctf_fs = ["-c", "source.ctf.fs", "-p", f'inputs=["{values.path / "calls"}"]']
    assert line in sink("text", ctf_fs).stdout
    assert line in sink("text", [*ctf_fs, "-c", "filter.stacktrace.callstack"]).stdout
    assert literal in command("explain", values.path, "--call", "show", "--top", "30").stdout


def test_perfetto_shows_values(values, tmp_path):
    command("perfetto", values.path, "-o", tmp_path / "trace.pftrace")
    (rows,) = perfetto(tmp_path / "trace.pftrace",
                       "select extract_arg(arg_set_id, 'debug.number') as number, "
                       "extract_arg(arg_set_id, 'debug.retval') as result "
                       "from slice where name = 'last'")
    assert rows == [{"number": 42, "result": 43}]


@pytest.mark.parametrize("options", [[], ["--flight-recorder"]], ids=["all", "ring"])
def test_a_coroutine_has_its_values_and_other_functions_have_none(tmp_path, options):
    program = build_optimised(tmp_path / "flow", "g++", "optimised-flow.cc")
    recording = record(tmp_path, *options, "--arguments", "leaf", program, "coroutines")
    assert args_of(recording, "leaf") == [{"number": 0, "retval": 1}]
    assert args_of(recording, "after") == [{}]
    assert behind_ctf_fs(recording) == calls_of(recording)


def test_only_the_slow_request_is_kept_with_its_name(tmp_path):
    (tmp_path / "serve.c").write_text("""#include <unistd.h>
        __attribute__((noipa)) int serve(const char *name, int wait) {
            return wait ? usleep(wait) + 1 : 0; }
        int main(void) { for (int i = 0; i < 1000; i++) serve(i == 500 ? "slow" : "quick",
                                                              i == 500 ? 500000 : 0); }""")
    program = build_optimised(tmp_path / "serve", "gcc", tmp_path / "serve.c")
    recording = record(tmp_path, "--arguments", "serve", "--min-duration", "400ms", program)
    assert args_of(recording, "serve") == [{"name": "slow", "wait": 500000, "retval": 1}]


@pytest.mark.parametrize("level, advice", [
    ("-g0", "no arguments for a, which has no debug information"),
    ("-g1", "the debug information lists none")], ids=["none", "lines"])
def test_a_program_without_debug_information_is_told_so(tmp_path, level, advice):
    (tmp_path / "a.c").write_text("int main(int count, char **words) { return 0; }")
    program = build_optimised(tmp_path / "a", "gcc", tmp_path / "a.c", level)
    recording = record(tmp_path, "--arguments", "main", program)
    assert advice in recording.notes
    assert args_of(recording, "main") == [{}]


def test_a_stored_recording_keeps_its_values():
    trace = ROOT / "tests/data/arguments-layout-1"
    assert bodies(command("text", trace).stdout) == (
        trace.with_suffix(".txt").read_text().splitlines())
