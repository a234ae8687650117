"""`record --emulate` on programs, under qemu-user. test_emulate_system.py has whole machines."""

import collections
import json
import os
import resource
import shutil
import signal

import pytest

from command import AWKWARD, Installed, command, install, open_directory
from direct import behind_ctf_fs
from guests import COMPILERS
from harness import BUILD, build, calls, chrome_calls, need, run, trees

PLAIN = ("-g", "-O2", "-pthread", "-fomit-frame-pointer")


class Programs:
    """The test programs for one architecture, each built at its first use."""

    def __init__(self, directory, architecture):
        need(f"qemu-{architecture}")
        self.directory, self.architecture = directory, architecture

    def build(self, name, *arguments, flags=PLAIN):
        compiler = COMPILERS[self.architecture]
        if arguments[0].endswith(".cc"):
            compiler = compiler.replace("gcc", "g++")
        if not (self.directory / name).exists():
            build(self.directory / name, *arguments, compiler=compiler, flags=flags)
        return self.directory / name

    @property
    def dynamic(self):
        return self.build("dynamic", "emulated.c")

    @property
    def static(self):
        return self.build("static", "emulated.c", "-static")


@pytest.fixture(scope="module", params=list(COMPILERS))
def programs(request, tmp_path_factory):
    return Programs(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("native"), "x86_64")


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


def record(trace, *words, options=(), **more):
    def forbid_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return command("record", "--emulate", "--overwrite", "-o", trace, *options, "--", *words,
                   preexec_fn=forbid_core, **more)


def found(trace, *options):
    return chrome_calls(command("chrome", trace, *options).stdout)


def own(all_calls, *names):
    """The trees of these functions alone, one for each thread that has any."""
    kept, depths = [], collections.defaultdict(list)
    for call in all_calls:
        around = depths[call.track]
        around[:] = [depth for depth in around if depth < call.depth]
        if call.name in names:
            kept.append(call._replace(depth=len(around)))
            around.append(call.depth)
    return list(trees(kept).values())


def shape(all_calls):
    return [(call.name, call.depth, call.duration) for call in all_calls]


def report(trace):
    return json.loads(command("report", trace, "--format", "json").stdout)


def functions_of(program):
    listing = run("nm", program).stdout.splitlines()
    return {int(line[:16], 16): line[19:] for line in listing if line[17] in "tT"}


@pytest.mark.parametrize("mode", ["plain", "jumps"])
def test_a_program_without_hooks_has_the_calls_that_its_instrumented_build_logs(programs, trace,
                                                                                mode):
    logging = programs.build("logging", "emulated.c", "log-calls.c",
                             flags=("-O0", "-static", "-finstrument-functions"))
    names = functions_of(logging)
    base = next(int(line[:16], 16) for line in run("nm", logging).stdout.splitlines()
                if line.endswith(" __executable_start"))
    logged, frames = [], []
    for line in run(f"qemu-{programs.architecture}", logging, mode).stdout.splitlines():
        offset, frame = (int(word, 16) for word in line.split())
        frames[:] = [outer for outer in frames if outer > frame]
        if offset:
            logged.append((names[base + offset], len(frames)))
            frames.append(frame)

    program = programs.build("unhooked", "emulated.c",
                             flags=(*PLAIN, "-fno-optimize-sibling-calls"))
    record(trace, program, mode)
    wanted = {name for name, _ in logged}
    stack, seen = [], []
    for call in found(trace):
        stack[call.depth:] = [call.name]
        if call.name in wanted:
            seen.append((call.name, sum(name in wanted for name in stack) - 1))
            assert call.begin == "seen" and call.end in ("seen", "unwound")
    assert len(logged) > 30 and seen == logged


def test_tail_calls_and_calls_through_libc_are_seen(programs, trace):
    record(trace, programs.dynamic, "plain")
    all_calls = found(trace)
    assert own(all_calls, "ping", "pong") == [
        "ping[tail call] pong[tail call] ping[tail call] pong[tail call] ping[tail call]"]
    (tree,) = own(all_calls, "sort", "qsort_r", "compare")
    assert tree.startswith("sort(qsort_r[tail call](compare compare ")
    assert not [call for call in all_calls if call.name.endswith("@plt")]
    assert all_calls == calls(behind_ctf_fs(trace))


def test_stripping_changes_only_the_names(programs, trace):
    stripped = programs.directory / "strips"
    run(COMPILERS[programs.architecture].replace("gcc", "strip"), "-o", stripped, programs.static)
    shapes = []
    for program in (programs.static, stripped):
        record(trace, program, "jumps")
        all_calls = found(trace)
        first = next(i for i, call in enumerate(all_calls) if call.end == "unwound" and
                     call.start + call.duration < all_calls[-1].start)
        shapes.append([(call.depth, call.begin, call.end) for call in all_calls[first:]])
    assert shapes[0] == shapes[1] and len(shapes[0]) > 100
    assert any(call.name.startswith("strips+0x") for call in all_calls)


def test_an_exception_lands_in_the_right_recursive_call(programs, trace):
    record(trace, programs.build("throw", "emulated-throw.cc", "-static"))
    assert own(found(trace), "descend", "tidy", "caught") == [
        "descend(descend(descend[unwound](descend[unwound](descend[unwound]) tidy) caught))"]


COROUTINE_FUNCTIONS = ("resume", "pass", "body", "descend", "left", "right")
COROUTINES = ["body(descend(pass left))", "body(descend(descend(pass right) right))"]


@pytest.mark.parametrize("how", ["swapcontext", "threads"])
def test_each_coroutine_has_its_own_stack(programs, trace, how):
    record(trace, programs.build("coroutines", "emulated-coroutines.c"), how)
    *threads, first, second = own(found(trace), *COROUTINE_FUNCTIONS)
    assert " ".join(threads).split() == ["resume(pass)"] * 8
    assert [first, second] == [f"{tree} {tree}" for tree in COROUTINES]
    assert found(trace) == calls(behind_ctf_fs(trace))
    assert report(trace)["incomplete"] == []


@pytest.mark.parametrize("how", ["longjmp", "assembly"])
def test_coroutines_that_switch_in_other_ways_are_followed(programs, trace, how):
    record(trace, programs.build("coroutines", "emulated-coroutines.c"), how)
    assert own(found(trace), "resume", "body", "left", "right") == [
        " ".join(["resume"] * 8), "body[unwound](left) body[cut](left)",
        "body[unwound](right right) body[cut](right right)"]


def test_stripped_coroutines_have_the_same_calls(programs, trace):
    shapes = []
    for name, flags in (("coroutines-whole", ()), ("coroutines-strip", ("-s",))):
        record(trace, programs.build(name, "emulated-coroutines.c", "-static", *flags))
        all_calls = found(trace)
        shapes.append([(call.depth, call.begin, call.end) for call in all_calls
                       if call.track != all_calls[0].track])
    assert shapes[0] == shapes[1] and len(shapes[0]) > 20


def test_a_flight_recorder_keeps_the_callers_of_a_suspended_coroutine(programs, trace):
    record(trace, programs.build("coroutines", "emulated-coroutines.c"), "swapcontext", "often",
           options=("--flight-recorder", "--buffer-size", "256K"))
    folded = command("flamegraph", trace, "--format", "folded", "--weight", "calls").stdout
    stacks = {line.split()[0] for line in folded.splitlines()}
    assert "overwritten" in folded
    leaves = [stack for stack in stacks if stack.endswith(("left", "right"))]
    assert {stack[stack.index("body"):] for stack in leaves} == {
        "body;descend;left", "body;descend;right", "body;descend;descend;right"}


def test_selecting_while_recording_keeps_coroutines_apart(programs, trace):
    program = programs.build("coroutines", "emulated-coroutines.c")
    record(trace, program, options=("--functions", "body"))
    assert own(found(trace), *COROUTINE_FUNCTIONS) == [f"{tree} {tree}" for tree in COROUTINES]
    record(trace, program, options=("--min-duration", "10s"))
    assert own(found(trace), "body", "descend", "left", "right") == [
        "body(descend) body(descend)", "body(descend(descend)) body(descend(descend))"]


def test_signal_handlers_nest_where_they_struck(programs, trace):
    record(trace, programs.static, "signals")
    assert own(found(trace), "signals", "raise", "on_signal", "fault", "on_fault", "leaf") == [
        "signals(raise(on_signal(leaf)) fault[unwound](on_fault[unwound]) leaf)"]


def test_a_storm_of_signals_costs_no_call(programs, trace):
    ticks, rounds = map(int, record(trace, programs.static, "storm").stdout.split())
    all_calls = found(trace, "--functions", "storm")
    counts = collections.Counter(call.name for call in all_calls)
    assert ticks and (counts["on_tick"], counts["fib"]) == (ticks, 9 * rounds)
    assert {(call.begin, call.end) for call in all_calls if call.name in ("fib", "on_tick")} == {
        ("seen", "seen")}


def test_threads_have_their_own_stacks_and_names(programs, trace):
    record(trace, programs.static, "threads")
    assert own(found(trace), "work", "fib") == ["work(fib(fib fib))"] * 2
    events = json.loads(command("chrome", trace).stdout)["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events
             if event.get("name") == "thread_name"}
    assert sorted(names.values()) == ["first", "second", "static"]


def test_a_child_goes_on_in_its_parents_calls_and_its_exec_is_followed(programs, trace):
    record(trace, programs.static, "fork", programs.static, "threads")
    assert sorted(own(found(trace), "spawn", "leaf", "sys_execve", "threads")) == [
        "spawn", "spawn[inferred,unwound](leaf sys_execve sys_execve[unwound]) threads"]
    assert report(trace)["incomplete"] == []


def test_a_script_is_followed_through_its_interpreter(native, trace, tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#! {native.static}  echo\n")
    script.chmod(0o755)
    output = record(trace, native.static, "fork", script, "word", input="").stdout
    assert output.startswith(f"[{native.static}][echo][{script}][word] ")
    assert own(found(trace), "echo") == ["echo"]


def test_an_exec_that_cannot_be_followed_makes_the_recording_incomplete(trace, tmp_path):
    foreign = Programs(tmp_path, "aarch64").static
    result = record(trace, foreign, "fork", shutil.which("echo"), "native")
    assert result.stdout == "native\n" and "1 program started by an exec" in result.stderr
    assert report(trace)["incomplete"] == [
        f"{shutil.which('echo')} was started by an exec, and ran untraced"]


def test_libraries_that_take_turns_at_one_address_keep_their_names(programs, trace):
    libraries = []
    for name in ("one", "two"):
        source = programs.directory / f"{name}.c"
        source.write_text(f"void {name}(void) {{}} void enter(void) {{ {name}(); }}")
        libraries.append(programs.build(f"{name}.so", str(source), flags=("-shared", "-fPIC")))
    for clock in ("host", "instructions"):
        record(trace, programs.dynamic, "load", *libraries, options=("--clock", clock))
        assert own(found(trace), "enter", "one", "two") == [
            "enter(one[tail call]) enter(two[tail call])"]


def test_arguments_input_output_descriptors_and_status_pass_through(programs, tmp_path):
    trace = tmp_path / f"a,b {AWKWARD}"
    result = record(trace, programs.dynamic, "echo", "-L", AWKWARD, input="in\n", check=False)
    assert (result.returncode, result.stdout) == (
        7, f"in\n[{programs.dynamic}][echo][-L][{AWKWARD}] 3\n")
    assert own(found(trace, "--functions", "echo"), "sys_read", "sys_openat") == [
        "sys_read sys_read sys_openat"]


def test_a_flight_recorder_keeps_the_fatal_call_and_its_callers(programs, trace):
    result = record(trace, programs.static, "long", check=False,
                    options=("--flight-recorder", "--buffer-size", "256K"))
    assert result.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    all_calls = found(trace)
    assert own(all_calls, "main", "fault") == ["main[inferred,cut](fault[cut])"]
    assert 5000 < sum(call.name == "fib" for call in all_calls) < 10000
    assert "overwritten" in report(trace)["incomplete"][0]


def test_counting_instructions_gives_the_same_report_every_time(programs, trace):
    reports = []
    for _ in range(2):
        record(trace, programs.static, "mixed", options=("--clock", "instructions"))
        reports.append(command("report", trace).stdout)
    assert reports[0] == reports[1]
    disassembly = run(COMPILERS[programs.architecture].replace("gcc", "objdump"),
                      "--disassemble=leaf", programs.static).stdout
    assert found(trace, "--functions", "leaf")[0].duration == disassembly.count(":\t")


@pytest.mark.parametrize("selection", [
    ("--min-duration", "2us"), ("--min-duration", "40ns"), ("--functions", "brief_then_slow"),
    ("--functions", "slow", "--functions", "leaf", "--functions", "sys_*"),
    ("--functions", "fib", "--min-duration", "100ns")])
def test_selecting_while_recording_gives_the_calls_of_selecting_later(programs, trace, selection):
    clock = ("--clock", "instructions")
    record(trace, programs.static, "mixed", options=clock)
    later = found(trace, *selection)
    record(trace, programs.static, "mixed", options=(*clock, *selection))
    assert later and shape(found(trace)) == shape(later)
    assert report(trace)["filtered"] == [" ".join(selection)]


def test_a_foreign_program_takes_a_root_for_its_libraries(trace, tmp_path):
    program = Programs(tmp_path, "aarch64").dynamic
    result = record(trace, program, options=("--target-prefix", tmp_path), check=False)
    assert result.returncode and "ld-linux-aarch64.so.1, which is not in" in result.stderr
    (tmp_path / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    record(trace, program, "plain", options=("--target-prefix", tmp_path))
    assert own(found(trace), "sort", "qsort") == ["sort(qsort[tail call])"]


def test_what_is_wrong_with_qemu_is_said_before_anything_runs(native, trace, tmp_path):
    def refusal():
        result = record(trace, native.static, check=False, env={**os.environ, "PATH": tmp_path})
        assert result.returncode and not trace.exists()
        return " ".join(result.stderr.split())
    assert "qemu-x86_64 is not found: install QEMU (on Debian, qemu-user)" in refusal()

    fake = tmp_path / "qemu-x86_64"
    fake.write_text("#!/bin/sh\necho \"qemu: unknown option 'plugin'\" >&2; exit 1\n")
    fake.chmod(0o755)
    assert "(qemu: unknown option 'plugin'): install a QEMU" in refusal()

    wanted = run("nm", "-Du", "--just-symbols", BUILD / "libbt2-stacktrace-qemu.so").stdout
    build(fake, "future-qemu.c", flags=["-rdynamic", *(
        f"-Wl,--defsym={name}=main" for name in wanted.split() if name.startswith("qemu_"))])
    assert "its plugin API is version 99, and only 1 to 5 are known" in refusal()


def test_no_output_advises_the_waits_that_an_emulator_refuses(native, trace):
    record(trace, native.static, "plain")
    for words in (["explain"], ["flamegraph", "--weight", "waiting", "--format", "folded"],
                  ["report", "--budgets", "function=fib,running=1s"]):
        said = " ".join(command(*words, trace, check=False).stderr.split())
        assert "record natively" in said and "--waits" not in said


def test_a_program_that_cannot_be_emulated_is_refused(trace, tmp_path):
    assert record(trace, tmp_path / "missing", check=False).returncode == 127
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\n")
    script.chmod(0o755)
    result = record(trace, script, check=False)
    assert result.returncode and "name its interpreter" in " ".join(result.stderr.split())


def test_an_ordinary_user_records_with_the_installed_command(native):
    with open_directory() as directory:
        install(directory / "prefix")
        installed = Installed(directory / "prefix", directory)
        installed("record", "--emulate", "--", shutil.copy(native.static, directory), "plain")
        assert installed.shown("trace", "--functions", "sort")[0].startswith("sort(qsort")
