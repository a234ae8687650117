"""The direct hooks give true stacks, whatever the program does to its own."""

import bisect
import pathlib
import re
import shutil

import pytest

from aarch64 import SYSROOT
from command import command
from direct import (LIBRARY, check_counts, preloaded, read, read_both_ways, record, shapes,
                    variables)
from harness import BUILD, PROGRAMS, ROOT, build, need, run, skip
from outputs import stacks

DUKTAPE = pathlib.Path("/usr/share/duktape")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    build(folder / "scenarios", "scenarios.c", "-llttng-ust")
    build(folder / "tasks", "tasks.c")
    for name in "ab":
        build(folder / f"lib{name}.so", "-shared", "-fPIC", f"-DPREFIX={name}", "library.c")
    return folder


TASKS = {
    "clones 0": ["child(step)", "main(clones(leaf after))"],
    "clones 1": ["child(step)", "main(clones(leaf after))"],
    "clones 2": ["child(step)", "main(clones(leaf after))"],
    "forks": ["main(forks)", "main[inferred](forks[inferred](step))"],
    "forks raw": ["main(forks)", "main[inferred](forks[inferred](step))"],
    "migrates": ["main(migrates(resume))", "resume", "wander(leaf step)"],
}
SCENARIOS = {
    "d1": ["main(d1(d2[unwound](d3[unwound]) after))"],
    "retry": ["main(retry(d3[unwound] d3[unwound] d3[unwound]))"],
    "dispatch": ["main(dispatch(d3[unwound] leaf))"],
    "rebounds": ["main(rebounds(rebound(rebound[unwound](rebound[unwound]) after)))"],
    "quit": ["main[cut](quit[cut](after))"],
    "crash": ["main[cut](crash[cut](leaf fault[cut]))"],
    "thread_exit": ["leave_early[unwound](leaf)", "main(thread_exit)"],
    "signals": ["main(signals(interrupted(handler(leaf) after) interrupted(handler(leaf) after)))"],
    "vforks": ["main(vforks(after))",
               "main[inferred,unwound](vforks[inferred,unwound](replace[unwound])) main(leaf)"],
    "replace": ["main[unwound](replace[unwound]) main(leaf)"],
    "coroutines two": ["coro(yield leaf)", "coro(yield leaf)",
                       "main(coroutines(resume resume resume resume))"],
    "chain": ["after", "leaf", "main(chain(resume))"],
    "plugins ./liba.so ./libb.so ./liba.so": [
        "main(plugins(a_init entry(a_work) a_fini b_init entry(b_work) b_fini "
        "a_init entry(a_work) a_fini))"],
}


@pytest.mark.parametrize("words", [*TASKS, *SCENARIOS])
def test_odd_control_flow_gives_its_true_calls(programs, tmp_path, words):
    program = programs / ("tasks" if words in TASKS else "scenarios")
    preloaded(tmp_path, program, *words.split(), cwd=programs, check=False)
    assert shapes(read_both_ways(tmp_path)) == {**TASKS, **SCENARIOS}[words]


def interpret(trace, compiler, *flags, start=preloaded):
    language = ["-x", "c++"] if "++" in compiler else []
    program = build(trace.with_name("interpreter"), *language, "interpreter.c", "-x", "none",
                    *flags, compiler=compiler)
    truth = start(trace, program).stdout.splitlines()
    found = [call._replace(name=call.name.split("(")[0]) for call in read_both_ways(trace)]
    assert len(truth) > 500 and list(stacks(found)) == truth
    assert {call.begin for call in found} == {"seen"}
    assert {call.end for call in found} == ({"seen"} if compiler == "g++" else {"seen", "unwound"})


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_jumps_and_exceptions_are_exact(tmp_path, compiler, level):
    interpret(tmp_path / "trace", compiler, level)


def test_a_static_program_records_itself(tmp_path):
    static = ["-O2", "-static", BUILD / "libbt2-stacktrace-direct.a"]
    interpret(tmp_path / "trace", "gcc", *static)
    program = build(tmp_path / "tasks", "tasks.c", *static)
    record(tmp_path / "recorded", program, "migrates")
    assert shapes(read(tmp_path / "recorded")) == TASKS["migrates"]


def test_a_function_that_gcc_has_split_is_one_call(tmp_path):
    program = build(tmp_path / "split", "-O2", "split.c")
    assert "grow.part.0" in run("nm", program).stdout
    preloaded(tmp_path / "trace", program)
    assert shapes(read(tmp_path / "trace")) == ["main(first(grow) first(grow) second(grow))"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_an_inlined_call_just_after_its_own_copy_is_no_jump(tmp_path, compiler):
    source = tmp_path / "tight.c"
    source.write_text("static inline __attribute__((always_inline)) void tiny(void) {}\n"
                      "__attribute__((noinline)) void host(void) { tiny(); }\n"
                      "int main(void) { host(); }\n")
    program = build(tmp_path / "tight", "-Os", "-fno-pie", "-no-pie", source, compiler=compiler)
    preloaded(tmp_path / "trace", program)
    assert shapes(read(tmp_path / "trace")) == ["main(host(tiny))"]


def test_a_call_has_its_line_in_the_caller(programs, tmp_path):
    line = 1 + next(number for number, text in enumerate(open(PROGRAMS / "scenarios.c"))
                    if "crash here" in text)
    preloaded(tmp_path, programs / "scenarios", "crash", check=False)
    assert re.search(rf"#1 crash at \S+\.c:{line}\n", command("text", tmp_path).stdout)


def test_a_stack_too_deep_to_list_in_a_packet_is_whole(programs, tmp_path):
    preloaded(tmp_path, programs / "scenarios", "deep")
    found = read(tmp_path)
    assert [call.depth for call in found] == list(range(70002))
    assert {(call.begin, call.end) for call in found} == {("seen", "seen")}


def test_the_handler_of_a_stack_overflow_is_recorded(programs, tmp_path):
    assert preloaded(tmp_path, programs / "tasks", "overflows", check=False).returncode == 11
    *_, last = stacks(read(tmp_path))
    assert re.fullmatch("main overflows( sink){1000,} last_words", last)


def test_thread_names_survive_a_kill(programs, tmp_path):
    preloaded(tmp_path, programs / "tasks", "names", check=False)
    text = command("chrome", tmp_path).stdout
    assert '"by pthread' in text and '"by prctl' in text


@pytest.mark.parametrize("name", ["liba.so", "./plug/liba.so"], ids=["runpath", "relative"])
def test_dlopen_finds_what_it_finds_without_tracing(programs, tmp_path, name):
    (tmp_path / "plug").mkdir()
    shutil.copy(programs / "liba.so", tmp_path / "plug")
    program = build(tmp_path / "tasks", "tasks.c", "-Wl,-rpath,$ORIGIN/plug")
    record(tmp_path / "trace", program, "opens", name, cwd=tmp_path)
    assert shapes(read(tmp_path / "trace")) == ["main(opens(a_init entry(a_work))) a_fini"]


def test_the_program_finds_nothing_changed(programs, tmp_path):
    alone = run(programs / "tasks", "looks_round").stdout
    assert alone.startswith("0 errors, 0 bytes")
    assert preloaded(tmp_path, programs / "tasks", "looks_round").stdout == alone
    assert re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARY).stdout) == ["libc.so.6"]
    assert " st_" not in run("nm", "-D", "--defined-only", LIBRARY).stdout


def test_a_real_interpreter_has_the_stacks_that_it_logs(tmp_path):
    if not DUKTAPE.exists():
        skip("duktape-dev is not installed")
    program = build(tmp_path / "js", "-no-pie", "javascript.c", DUKTAPE / "duktape.c", "-lm")
    logged = [[int(word, 16) - 1 for word in line.split()] for line in
              record(tmp_path / "trace", program).stdout.splitlines()]
    # The last three frames start the C library, and addr2line adds what is inlined.
    addresses = sorted({address for stack in logged for address in stack[:-3]})
    answers = run("addr2line", "-afie", program, *map(hex, addresses)).stdout.split("0x0000")[1:]
    names = [answer.splitlines()[1::2][::-1] for answer in answers]
    truth = [" ".join(name for address in stack[-4::-1]
                      for name in names[bisect.bisect_left(addresses, address)])
             for stack in logged]
    found = read(tmp_path / "trace")
    assert len(truth) > 1000 and sum(call.end == "unwound" for call in found) > 100
    assert [stack for stack in stacks(found) if stack.endswith(" allocate")] == truth


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """Runs an AArch64 program with the hooks, which are built for it here."""
    hooks = ROOT / "src/hooks"
    common = re.findall(r"src/hooks/([\w-]+\.c)\b", (hooks / "direct/direct.cmake").read_text())
    library = build(tmp_path_factory.mktemp("aarch64") / LIBRARY.name, f"-I{ROOT}/src",
                    *hooks.glob("direct/*.c"), *hooks.glob("ctf/*.c"),
                    *(hooks / name for name in common), compiler="aarch64-linux-gnu-gcc",
                    flags=["-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", "-fvisibility=hidden",
                           "-ftls-model=initial-exec", "-static-libgcc"])

    def emulated(trace, *program, **options):
        settings = {**variables(trace), "LD_PRELOAD": library}
        return run(need("qemu-aarch64"), "-L", SYSROOT,
                   *(word for pair in settings.items() for word in ("-E", "%s=%s" % pair)),
                   *program, **options)
    return emulated


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_jumps_are_exact_on_aarch64(emulated, tmp_path, level):
    interpret(tmp_path / "trace", "aarch64-linux-gnu-gcc", level, start=emulated)


def test_tasks_signals_and_deaths_on_aarch64(emulated, tmp_path):
    tasks, counted = (build(tmp_path / name, "-O2", f"{name}.c", compiler="aarch64-linux-gnu-gcc")
                      for name in ("tasks", "counted"))
    for words in ("forks", "migrates"):
        emulated(tmp_path / words, tasks, words)
        assert shapes(read(tmp_path / words)) == TASKS[words]
    for mode, number in (("kill", 3), ("signals", 50)):
        emulated(tmp_path / "trace", counted, mode, number, tmp_path / "log", check=False)
    found = check_counts(tmp_path / "trace", tmp_path / "log", slack=1)
    assert found["fatal_call"] == 1 and found["in_handler"] >= 50
