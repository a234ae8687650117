"""Programs that jump, fork, load code and crash, recorded for real."""

import re
import shutil

import pytest

from harness import (BUILD, ON_ONE_CPU, PROGRAMS, build, calls, chrome_calls, need, run, sink, skip,
                     trees)
from outputs import bodies, stacks, uftrace
from recorder import DL, FAST, FORK, ROOMY, VERBOSE

EXACT = "exact"
HELPERS = pytest.mark.parametrize("helper", [FAST, VERBOSE, EXACT], ids=["fast", "verbose", EXACT])


@pytest.fixture(scope="module")
def hooks(lttng):
    return shutil.copy(BUILD / "libbt2-stacktrace-hooks.so", lttng.directory())


@pytest.fixture(scope="module")
def record(lttng, scenarios, hooks):
    def record(*arguments, helper=VERBOSE, also=(), before=(), **options):
        preload = [hooks if helper == EXACT else helper, *also]
        if before:
            before, preload = [*before, "env", f"LD_PRELOAD={' '.join(preload)}"], []
        return lttng.record(*before, scenarios, *arguments, preload=preload, **options)
    return record


def result_of(trace, **params):
    result = sink("chrome", trace, **params)
    return sorted(trees(chrome_calls(result.stdout)).values()), result.stderr


@pytest.mark.parametrize("helper, tree", [
    (EXACT, "main(d1(d2[unwound](d3[unwound]) after))"),
    (VERBOSE, "main(d1(d2[unwound](d3[unwound]) after))"),
    (FAST, "main(d1(d2[unwound](d3[unwound](after))))"),
])
def test_longjmp_unwinds_as_soon_as_the_trace_shows_it(record, helper, tree):
    found, notes = result_of(record("d1", helper=helper))
    assert found == [tree] and "2 calls unwound" in notes
    assert ("1 jump showed only at a later exit" in notes) == (helper == FAST)


@pytest.mark.parametrize("helper", [VERBOSE, EXACT])
def test_a_loop_of_jumps_makes_no_staircase(record, helper):
    assert result_of(record("retry", helper=helper))[0] == [
        "main(retry(d3[unwound] d3[unwound] d3[unwound]))"]
    assert result_of(record("dispatch", helper=helper))[0] == ["main(dispatch(d3[unwound] leaf))"]


def interpret(lttng, helper, compiler, level):
    language = ["-x", "c++"] if "++" in compiler else []
    program = build(lttng.directory() / "interpreter", level, *language, "interpreter.c",
                    compiler=compiler)
    result = sink("chrome", lttng.record(program, preload=[helper]))
    found = [call._replace(name=call.name.split("(")[0]) for call in chrome_calls(result.stdout)]
    return found, lttng.output.splitlines(), result.stderr


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_our_hooks_make_jumps_and_exceptions_exact(lttng, hooks, compiler, level):
    found, truth, notes = interpret(lttng, hooks, compiler, level)
    assert len(truth) > 500 and list(stacks(found)) == truth
    assert {call.begin for call in found} == {"seen"}
    assert {call.end for call in found} == ({"seen"} if compiler == "g++" else {"seen", "unwound"})
    assert "may be wrong" not in notes


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_gcc_exceptions_are_exact_with_lttngs_helper(lttng, level):
    found, truth, notes = interpret(lttng, VERBOSE, "g++", level)
    assert list(stacks(found)) == truth and notes == ""


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
def test_a_jump_into_recursion_is_admitted_to_be_a_guess(lttng, compiler):
    found, truth, notes = interpret(lttng, VERBOSE, compiler, "-O0")
    assert [call.name for call in found] == [stack.split()[-1] for stack in truth]
    assert "inferred" in {call.end for call in found}
    assert "depths there may be wrong; record with libbt2-stacktrace-hooks.so" in notes


@pytest.mark.parametrize("helper", [FAST, VERBOSE])
def test_a_jump_within_one_recursive_function_is_not_passed_off_as_seen(record, helper):
    _, notes = result_of(record("rebounds", helper=helper))
    assert "record with libbt2-stacktrace-hooks.so" in notes


@HELPERS
def test_exit_leaves_frames_open_around_its_handler(record, helper):
    found, notes = result_of(record("quit", helper=helper))
    assert found == ["main[cut](quit[cut](after))"] and "2 calls still open" in notes


def test_a_crash_gets_its_backtrace(record):
    line = 1 + next(number for number, text in enumerate(open(PROGRAMS / "scenarios.c"))
                    if "crash here" in text)
    text = sink("text", record("crash", check=False)).stdout
    assert re.search(r"Still open at the end.*\n#   #0 fault in \S+\n"
                     rf"#   #1 crash at \S+\.c:{line}\n"
                     r"#   #2 main at \S+\n$", text)


def test_pthread_exit_leaves_its_frame_open(record):
    assert result_of(record("thread_exit"))[0] == ["leave_early[cut](leaf)", "main(thread_exit)"]


@HELPERS
def test_a_signal_handler_nests_even_on_another_stack(record, helper):
    assert result_of(record("signals", helper=helper)) == (
        ["main(signals(interrupted(handler(leaf) after) interrupted(handler(leaf) after)))"], "")


@HELPERS
def test_a_forked_child_learns_its_callers_from_their_exits(record, helper):
    assert result_of(record("forks", helper=helper, also=[FORK]))[0] == [
        "main(forks)", "main[inferred](forks[inferred](in_child))"]


def test_a_child_under_its_parents_ids_is_reported(record):
    found, notes = result_of(record("forks"))
    assert found == ["main(forks(in_child)) main[inferred](forks[inferred])"]
    assert "liblttng-ust-fork.so" in notes


def test_a_vfork_child_does_not_stay_on_its_parents_stack(record):
    assert result_of(record("vforks", also=[FORK]))[0] == [
        "main(leaf)", "main(vforks(replace[unwound] after))"]


@pytest.mark.parametrize("options", [{}, {"channel": [*ROOMY, "--buffers-pid"]},
                                     {"contexts": ["vpid", "vtid"]}], ids=["uid", "pid", "no-ip"])
def test_exec_ends_the_old_program(lttng, scenarios, record, options):
    # With per-PID buffers, a program of the same name would overwrite the first one's trace.
    other = shutil.copy(scenarios, lttng.directory() / "other")
    assert result_of(record("replace", other, helper=FAST, **options))[0] == [
        "main[unwound](replace[unwound]) main(leaf)"]


@pytest.fixture(scope="module")
def libraries(lttng):
    return [build(lttng.directory() / f"lib{name}.so", "-shared", "-fPIC", f"-DPREFIX={name}",
                  "library.c") for name in "ab"]


def test_libraries_at_one_address_keep_their_own_names(lttng, record, libraries):
    trace = record("plugins", *libraries, also=[DL])
    assert len(set(lttng.output.split())) == 1
    assert result_of(trace) == (
        ["main(plugins(a_init entry(a_work) a_fini b_init entry(b_work) b_fini))"], "")


def test_a_snapshot_of_a_dlopen_loop_gives_no_wrong_name(lttng, scenarios, libraries):
    with lttng.session(create=["--snapshot"], channel=["--subbuf-size=4k"]) as trace:
        lttng.run(*ON_ONE_CPU, scenarios, "plugins", *libraries * 100, preload=[FAST, DL])
        lttng("snapshot", "record")
    letters = [call.name[0] for call in calls(trace) if re.match("[ab]_", call.name)]
    assert len(letters) > 10 and "".join(letters) in "aaabbb" * 100


def unshare(lttng):
    command = [need("unshare"), "--map-current-user", "--keep-caps", "--pid", "--fork",
               "--mount-proc"]
    if lttng.run(*command, "true", preload=[], check=False).returncode:
        skip("this user cannot make namespaces")
    return command


def test_pid_namespaces_keep_equal_ids_apart(lttng, scenarios):
    command = [*unshare(lttng), "env", f"LD_PRELOAD={FAST}", scenarios, "phases"]
    with lttng.session(contexts=["vpid", "vtid", "ip", "pid_ns"]) as trace:
        programs = [lttng.spawn(*command, preload=[]) for _ in range(2)]
        for program in programs:
            program.stdout.readline()
        for program in programs:
            program.communicate("\n\n\n")
    assert result_of(trace) == (2 * ["main(phases(first(leaf leaf) second(after)))"], "")


@pytest.mark.parametrize("helper", [VERBOSE, EXACT])
def test_a_reused_thread_id_starts_a_new_stack(lttng, record, helper):
    assert result_of(record("reuse_tid", helper=helper, before=unshare(lttng)))[0] == [
        "leave_early[unwound](leaf) worker(leaf)", "main(reuse_tid)"]


def test_a_second_channel_with_the_same_events_is_ignored(lttng, scenarios):
    with lttng.session(contexts=[], start=False) as trace:
        lttng("enable-channel", "-u", "again")
        lttng("enable-event", "-u", "-c", "again", "*")
        lttng("add-context", "-u", "-t", "vpid", "-t", "vtid")
        lttng("start")
        lttng.run(scenarios, "marks")
    found, notes = result_of(trace)
    assert found == ["main(marks(allocate))"] and "7 events ignored as copies" in notes
    assert sink("text", trace).stdout.count("tracef") == 1


def test_70000_levels_are_kept(record, tmp_path):
    trace = record("deep", helper=FAST)
    assert [call.depth for call in calls(trace)] == list(range(70002))
    assert bodies(sink("text", trace).stdout)[70001].strip() == "<depth 70001> descend();"
    assert "68978 calls deeper than uftrace's 1024" in sink("uftrace", trace, path=tmp_path).stderr
    assert re.search(r"1022\s+descend", uftrace("report", tmp_path))


def test_each_coroutine_has_a_stack_of_its_own(record):
    trace = record("coroutines", "two", helper=EXACT)
    assert result_of(trace) == (["coro(yield leaf)", "coro(yield leaf)",
                                 "main(coroutines(resume resume resume resume))"], "")
    text = sink("text", trace, backtrace="*tracef*").stdout
    assert re.findall(r'msg="(\w+).*\n.*#0 (\w+)', text) == [
        ("back", "resume"), ("back", "resume"), ("in", "coro"), ("back", "resume"),
        ("in", "coro"), ("back", "resume")]


def test_a_coroutine_reached_by_uc_link_has_its_own_stack(record):
    assert result_of(record("chain", helper=EXACT)) == (
        ["after", "leaf", "main(chain(resume))"], "")


def test_coroutines_without_our_hooks_are_marked_as_guesses(record):
    found, notes = result_of(record("coroutines", helper=FAST))
    assert found == ["main(coroutines(resume(coro[unwound](yield[unwound])) "
                     "resume(yield[inferred] leaf coro[inferred])))"]
    assert "as coroutines do" in notes


def test_the_hooks_export_nothing_of_their_own(hooks):
    assert not re.search(r" st_", run("nm", "-D", "--defined-only", hooks).stdout)
