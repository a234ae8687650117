"""Recording optimised builds: gcc's entry and return calls, and clang's XRay sleds."""

import functools
import math
import os
import re
import shutil

import pytest

from command import command, install
from harness import BUILD, build, need, need_headers, run, skip, trees
from optimised import behind_ctf_fs, build_optimised, calls_of, hook_flags, record
from outputs import entries, uftrace

COMPILERS = pytest.mark.parametrize("compiler", ["g++", "clang++"])
TAIL_CALLS = "main(tail_calls(hop[tail call] leaf maybe_hop maybe_hop[tail call] leaf after))"


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    @functools.cache
    def built(compiler, *flags):
        return build_optimised(tmp_path_factory.mktemp("flow") / "flow", compiler,
                               "optimised-flow.cc", *flags)
    return built


def shown(recording, *options):
    return sorted(trees(calls_of(recording, *options)).values())


@COMPILERS
@pytest.mark.parametrize("scenario, expected", [
    ("tail_calls", [TAIL_CALLS]),
    ("cold_parts", ["main(cold_parts(has_cold_part(complain leaf) after))"]),
    ("jumps", ["main(jumps(descend(descend(descend[unwound](descend[unwound]) after))))"]),
    ("exceptions", ["main(exceptions(guarded[unwound](fail[unwound] leaf) after))"]),
    ("coroutines", ["main(coroutines(resume after resume))", "task(pause_here leaf)"]),
    ("signals", ["main(signals(handler(leaf) handler(leaf) after))"]),
    ("threads", ["main(threads)", "worker(leaf)"]),
    ("crashes", ["main[cut](crashes[cut](after))"]),
])
def test_a_plain_record_gives_true_stacks(flow, tmp_path, compiler, scenario, expected):
    recording = record(tmp_path, flow(compiler), scenario, check=scenario != "crashes")
    assert shown(recording) == expected


def test_gcc_did_split_off_the_cold_part(flow):
    assert "has_cold_part.cold" in run("nm", flow("g++")).stdout


def test_a_split_function_shows_the_part_that_ran(flow, tmp_path):
    assert shown(record(tmp_path, flow("g++"), "split_parts")) == [
        "main(split_parts(grow.part.0(leaf) grow grow[tail call] grow.part.0(leaf)))"]


def test_a_thunk_with_only_a_return_call_ends_nothing(flow, tmp_path):
    recording = record(tmp_path, flow("g++", "-fno-inline"), "thunks")
    assert shown(recording, "--hide", "Both::Both", "--hide", "First::*", "--hide",
                 "Second::*") == ["main(thunks(Both::second()(leaf) after))"]


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-fno-pie", "-no-pie", "-fcf-protection"]),
    ("g++", ["-flto", "-fno-ipa-sra", "-Wl,--gc-sections,-z,now", "-fuse-ld=gold"]),
    ("clang++", ["-Os", "-fno-pie", "-no-pie", "-fcf-protection"]),
], ids=["fixed", "gold", "conditional-jump"])
def test_other_ways_to_compile_and_link(flow, tmp_path, compiler, flags):
    recording = record(tmp_path, "--exclude", "after", "--exclude", "leaf", flow(compiler, *flags),
                       "tail_calls")
    assert shown(recording) == [TAIL_CALLS.replace(" after", "").replace(" leaf", "")]


@COMPILERS
def test_a_library_is_followed_each_time_it_is_opened(flow, tmp_path, compiler):
    library = flow(compiler, "-shared", "-fPIC")
    recording = record(tmp_path, "--arguments", "leaf", flow(compiler), "libraries", library)
    found = calls_of(recording)
    assert list(trees(found).values()) == [
        "main(libraries(hop[tail call] leaf hop[tail call] leaf))"]
    assert [call.args["number"] for call in found if call.name == "leaf"] == [40, 42]


@COMPILERS
def test_a_program_whose_hooks_are_all_in_a_library_just_works(flow, tmp_path, compiler):
    (tmp_path / "main.c").write_text("int hop(int); int main(void) { return hop(1) - 3; }")
    program = build(tmp_path / "main", tmp_path / "main.c", flow(compiler, "-shared", "-fPIC"),
                    flags=[])
    recording = record(tmp_path, program)
    assert shown(recording) == ["hop[tail call] leaf"] and "no hooks" not in recording.notes


@pytest.mark.parametrize("launcher", [["env", "A=b", "{}", "tail_calls"],
                                      ["sh", "-c", "true|{} tail_calls|cat"]], ids=["env", "sh"])
def test_a_build_is_seen_behind_the_command_that_starts_it(flow, tmp_path, launcher):
    assert shown(record(tmp_path, *(word.format(flow("g++")) for word in launcher))) == [TAIL_CALLS]


@COMPILERS
def test_without_record_a_program_runs_as_usual_and_writes_nothing(flow, tmp_path, compiler):
    assert run(flow(compiler), "split_parts", cwd=tmp_path).stdout.count("\n") == 10
    assert os.listdir(tmp_path) == []
    assert "stacktrace" not in run("ldd", flow(compiler)).stdout


@COMPILERS
@pytest.mark.parametrize("options", [
    ["--exclude", "hop", "--hide", "maybe_*"], ["--max-depth", "2"], ["--min-duration", "100s"],
    ["--functions", "exceptions", "--hide", "guarded"],
    ["--functions", "tail_calls", "--hide", "tail_calls", "--max-depth", "1"],
], ids=" ".join)
def test_selection_gives_the_calls_that_converting_does(flow, tmp_path, compiler, options):
    scenario = "exceptions" if "exceptions" in options else "tail_calls"
    expected = shown(record(tmp_path, flow(compiler), scenario), *options)
    assert shown(record(tmp_path, *options, flow(compiler), scenario)) == expected


@pytest.mark.parametrize("scenario", ["jumps", "coroutines", "signals", "libraries"])
def test_xray_records_all_beneath_a_selected_function(flow, tmp_path, scenario):
    program = [flow("clang++"), scenario, flow("clang++", "-shared", "-fPIC")]
    options = ["--functions", scenario, "--functions", "task"]
    expected = shown(record(tmp_path, *program), *options)
    assert "(" in expected[0] and shown(record(tmp_path, *options, *program)) == expected


@pytest.fixture(scope="module", params=["-O2", "-Os"])
def switched(request, tmp_path_factory):
    return build_optimised(tmp_path_factory.mktemp("switched") / "switched", "clang",
                           "optimised-switched.c", request.param)


@pytest.mark.parametrize("options, states", [
    ([], "off on off on off on off"),
    (["--max-depth", "1"], "off off off off off off off"),
    (["--patch", "*"], "on on on on on on on"),
], ids=["beneath", "alone", "always"])
def test_xray_patches_the_others_only_while_a_selected_call_needs_them(switched, tmp_path, options,
                                                                       states):
    recording = record(tmp_path, "--functions", "selected", *options, switched, "look")
    assert recording.output.split() == states.split()


def test_xray_loses_no_call_while_other_threads_turn_the_sleds_off(switched, tmp_path):
    recording = record(tmp_path, "--functions", "selected", switched, "race")
    assert shown(recording) == 3 * [" ".join(100 * ["selected(maybe[tail call] leaf)"])]


def test_xray_says_so_if_the_program_forbids_patching_later(switched, tmp_path):
    recording = record(tmp_path, "--functions", "selected", switched, "forbid")
    assert shown(recording) == ["selected"]
    assert "Incomplete: the XRay sleds of switched" in command("text", recording.path).stdout


def test_xray_patches_only_what_is_named_and_says_so(flow, tmp_path):
    recording = record(tmp_path, "--functions", "tail_calls", "--patch", "leaf", flow("clang++"),
                       "tail_calls")
    assert shown(recording) == ["tail_calls(leaf leaf)"]
    assert "not all that they call" in command("text", recording.path).stdout
    recording = record(tmp_path, "--patch", "main", "--patch", "leaf", flow("clang++"),
                       "tail_calls")
    assert shown(recording) == ["main(leaf leaf)"]


def test_xray_leaves_no_code_writable(tmp_path):
    (tmp_path / "maps.c").write_text(
        '#include <stdio.h>\nint main(void) { FILE *maps = fopen("/proc/self/maps", "r");'
        "for (int c; (c = getc(maps)) != EOF;) putchar(c); }")
    program = build_optimised(tmp_path / "maps", "clang", tmp_path / "maps.c")
    recording = record(tmp_path, program)

    def modes(maps):
        return {line.split()[1] for line in maps.splitlines() if line.endswith(str(program))}
    assert shown(recording) == ["main"] and modes(recording.output) == modes(run(program).stdout)


def test_a_glob_that_matches_nothing_is_named(flow, tmp_path):
    notes = record(tmp_path, "--hide", "leaf", "--hide", "lief", flow("g++"), "tail_calls").notes
    assert "--hide `lief` matches no function" in notes and "`leaf`" not in notes


def test_a_glob_that_misses_a_clone_is_named(flow, tmp_path):
    def notes(*options):
        return record(tmp_path, *options, flow("g++"), "split_parts").notes
    assert "`grow` does not match grow.part.0" in notes("--functions", "grow")
    assert "not match" not in notes("--functions", "grow", "--functions", "grow.*",
                                    "--hide", "has_cold_part")


@pytest.mark.parametrize("options", [[], ["--arguments", "*"]], ids=["plain", "arguments"])
def test_every_register_survives(tmp_path, options):
    if " xsave " not in open("/proc/cpuinfo").read():
        skip("the CPU has no XSAVE")
    program = build_optimised(tmp_path / "registers", "gcc", "optimised-registers.c")
    recording = record(tmp_path, *options, program)
    assert recording.output == run(program).stdout == "4 0.33333333333333333334 28\n"
    assert re.search(r" 200,?000 .*hooked", command("report", recording.path).stdout)
    outer, nested = calls_of(recording, "--functions", "outer")
    assert (outer.end, nested.name, nested.depth, nested.end) == ("seen", "nested.0", 1, "seen")
    assert not options or (nested.args["on_stack"], nested.args["retval"]) == (7, 27)


def test_the_resolver_of_an_ifunc_may_have_hooks(tmp_path):
    (tmp_path / "ifunc.c").write_text(
        "static int chosen(void) { return 0; } static void *resolve(void) { return chosen; }"
        'int f(void) __attribute__((ifunc("resolve"))); int main(void) { return f(); }')
    program = build_optimised(tmp_path / "ifunc", "gcc", tmp_path / "ifunc.c", "-Wl,-z,now")
    assert shown(record(tmp_path, program)) == ["main[tail call] chosen"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_static_program_can_have_the_hooks_linked_in(tmp_path, compiler):
    (tmp_path / "a.c").write_text("int main(int count, char **words) { return count - 1; }")
    program = build_optimised(tmp_path / "a", compiler, tmp_path / "a.c", "-static",
                              "-Wl,-u,bt2_stacktrace_on_entry",
                              BUILD / "libbt2-stacktrace-direct.a")
    (main,) = calls_of(record(tmp_path, "--arguments", "main", program))
    assert (main.name, main.args["count"], main.args["retval"]) == ("main", 1, 0)


def test_processes_that_ask_at_once_each_get_their_answer(flow, tmp_path):
    copies = [shutil.copy(flow(compiler), tmp_path / f"{compiler}-{i}")
              for compiler in ("g++", "clang++") for i in range(4)]
    recording = record(tmp_path, "--functions", "hop", "sh", "-c",
                       'for each; do "$each" tail_calls & done; wait', "sh", *copies)
    assert shown(recording) == 8 * ["hop[tail call]"]


STB = """#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>
int main(int argc, char **argv) {
    unsigned char pixels[24 * 24 * 3];
    for (unsigned i = 0; i < sizeof(pixels); i++) pixels[i] = i * i / 7;
    return !stbi_write_png(argv[1], 24, 24, 3, pixels, 24 * 3) ||
           !stbi_write_jpg(argv[2], 24, 24, 3, pixels, 80);
}"""


def test_a_real_library_has_the_calls_that_uftrace_finds(tmp_path):
    need_headers("stb/stb_image_write.h")
    (tmp_path / "stb.c").write_text(STB)
    ours = build_optimised(tmp_path / "ours", "gcc", tmp_path / "stb.c", "-lm")
    theirs = build(tmp_path / "theirs", tmp_path / "stb.c", "-lm", flags=["-O2", "-g", "-pg"])
    recording = record(tmp_path, ours, "a.png", "a.jpg", cwd=tmp_path)
    run(need("uftrace"), "record", "--no-libcall", "--no-event", theirs, "b.png", "b.jpg",
        cwd=tmp_path)
    for kind in "png", "jpg":
        assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()

    found = calls_of(recording)
    (judged,) = entries(uftrace("replay", tmp_path / "uftrace.data")).values()
    assert len(found) == len(judged) > 1000 and behind_ctf_fs(recording) == found
    # uftrace keeps a function open after its tail call, though its frame is gone.
    # Two events may have one time, and then only our order of them can tell which came first.
    their_stack, our_stack = [], []
    for index, (call, (name, depth)) in enumerate(zip(found, judged)):
        assert call.name == name
        left = call.start + call.duration if call.end == "tail call" else math.inf
        their_stack[depth:], our_stack[call.depth:] = [(index, left)], [index]
        assert our_stack == [each for each, left in their_stack
                             if left > call.start or (left == call.start and each in our_stack)]


@pytest.mark.parametrize("flags, options, advice", [
    (["-pg"], [], "was built with -pg"),
    ([], [], "has no hooks"),
    ([], ["--hooks", "direct"], "has no hooks"),
    (["-finstrument-functions"], ["--arguments", "*"], "hides the arguments"),
    (None, ["--hooks", "fast"], "--hooks direct"),
    ("-static", [], "linked statically"),
    ("-finstrument-functions", ["--hooks", "direct"], "two kinds of hooks"),
], ids=["gprof", "plain", "plain-direct", "instrumented", "lttng", "static", "both"])
def test_a_program_that_cannot_be_recorded_is_told_before_it_runs(tmp_path, flags, options, advice):
    (tmp_path / "a.c").write_text('#include <stdio.h>\nint main() { fputs("RUNS", stderr); }')
    if not isinstance(flags, list):
        flags = hook_flags("gcc") + ([flags] if flags else [])
    program = build(tmp_path / "a", tmp_path / "a.c", *flags, flags=[])
    before, _ = record(tmp_path, *options, program, cwd=tmp_path).notes.split("RUNS")
    assert advice in before


@pytest.mark.parametrize("starter", [["sh", "-c"], ["env"], ["timeout", "1000"]], ids=" ".join)
def test_a_program_that_only_starts_another_needs_no_hooks(tmp_path, starter):
    (tmp_path / "a.c").write_text("int main() {}")
    program = build(tmp_path / "a", tmp_path / "a.c")
    assert "hooks" not in command("record", "-o", tmp_path / "t", "--", *starter,
                                  program).stderr.replace(str(tmp_path), "")
    notes = command("record", "-o", tmp_path / "u", "--", *starter, "true").stderr
    assert f"neither {starter[0]} nor what it started ran code with hooks" in notes


def test_an_installation_that_was_moved_builds_and_records(tmp_path):
    install(tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    (pc,) = prefix.rglob("bt2-stacktrace-hooks.pc")
    (tmp_path / "a.c").write_text("int main(int count, char **words) { return 0; }")
    # The flags come first here, as some build systems put them.
    program = build(tmp_path / "a", tmp_path / "a.c", flags=["-g", *hook_flags("gcc", pc.parent)])
    installed = prefix / "bin/bt2-stacktrace"
    run(installed, "record", "--arguments", "main", program, cwd=tmp_path)
    assert re.search(r"main\(count=1, words=0x\w+\) = 0;",
                     run(installed, "text", "trace", cwd=tmp_path).stdout)
