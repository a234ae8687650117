"""Recording with LTTng must not change what the program does."""

import json
import os

import pytest

from harness import babeltrace, build, run

SMALL = ("--buffer-size", "1M")


@pytest.fixture(scope="module")
def program(open_root):
    return build(open_root / "unguarded", "unguarded.c")


def record(cli, *words):
    result = cli("record", *SMALL, *words)
    assert result.stdout == "ok\n" and ", 0 lost" in result.stderr
    return cli.shown("trace")


@pytest.mark.parametrize("hooks, link, name", [
    ("fast", ["-Wl,-rpath,$ORIGIN/plug"], "liba.so"),
    ("exact", ["-Wl,-rpath,$ORIGIN/plug,--disable-new-dtags"], "liba.so"),
    ("verbose", [], "$ORIGIN/plug/liba.so"),
    ("fast", [], "plug/liba.so"),
])
def test_a_library_is_found_as_usual_and_named_from_its_constructor_to_its_destructor(
        cli, hooks, link, name):
    (cli.directory / "plug").mkdir()
    build(cli.directory / "plug/liba.so", "library.c", "-shared", "-fPIC")
    opener = build(cli.directory / "opener", "unguarded.c", *link)
    assert record(cli, "--hooks", hooks, opener, "dlopen", name) == [
        "main(open_library(a_init entry(a_work))) a_fini"]


def test_a_raw_clone_ends_with_its_status(cli, program):
    assert sorted(record(cli, program, "clone")) == ["child(leaf)", "main(run_clone)"]


@pytest.mark.parametrize("how", ["thread_exit", "thrd_exit", "cancel"])
def test_a_process_ends_after_its_main_thread_has_left(cli, program, how):
    assert sorted(record(cli, program, "end_main", how)) == [
        "main[unwound](leave_early[unwound])", "outlive"]


@pytest.mark.parametrize("hooks, how, calls", [
    ("fast", "thread_exit", "leave_early[unwound]"),
    ("exact", "cancel", "leave_early[unwound]"),
    ("verbose", "thrd_exit", "leave_early_in_c11[unwound](leave_early[unwound])"),
])
def test_the_calls_of_a_thread_that_has_ended_do_not_look_hung(cli, program, hooks, how, calls):
    assert sorted(record(cli, "--hooks", hooks, program, "end_thread", how)) == [
        calls, "main(end_thread)"]
    rows = json.loads(cli("report", "trace", "--format", "json").stdout)["functions"]
    total_ns, = (row["total"] for row in rows if row["name"] == "leave_early")
    cli("report", "trace", "--budgets", f"function=leave_early,total={total_ns}ns")


@pytest.mark.parametrize("how", ["close_range", "closefrom", "syscall", "dup2"])
def test_lttng_never_writes_into_the_programs_files(cli, program, how):
    assert run(program, how, **cli.options).stdout == "ok\n"
    assert record(cli, program, how) == [f"main(reuse_descriptors({' '.join(['leaf'] * 20000)}))"]


def test_a_thread_that_renames_itself_is_recorded_under_its_new_name(cli, program):
    record(cli, program, "rename", "renamed")
    assert babeltrace(cli.directory / "trace").stdout.count('procname = "renamed" }, {') == 3


def test_the_places_of_another_lttng_reach_neither_the_daemon_nor_the_program(cli):
    daemon = cli.directory / "lttng-sessiond"
    daemon.write_text(f'#!/bin/sh\nenv >{cli.directory}/seen\nPATH=${{PATH#*:}} '
                      'exec lttng-sessiond "$@"\n')
    daemon.chmod(0o755)
    theirs = dict.fromkeys(["LTTNG_RUNDIR", "LTTNG_UST_APP_PATH", "LTTNG_UST_CTL_PATH"], "/theirs")
    result = cli("record", *SMALL, "env", env={
        **cli.options["env"], **theirs, "PATH": f"{cli.directory}:{os.environ['PATH']}"})
    seen = (cli.directory / "seen").read_text()
    assert "LTTNG_HOME=" in result.stdout and "/theirs" not in result.stdout + seen
    assert "LTTNG_SESSIOND_DEFAULT_TRACE_FORMAT=ctf-1.8\n" in seen


def test_an_old_lttng_is_refused_by_its_version(cli):
    daemon = cli.directory / "lttng-sessiond"
    daemon.write_text("#!/bin/sh\necho 2.9.14\n")
    daemon.chmod(0o755)
    result = cli("record", "/bin/true", env={"PATH": str(cli.directory)}, check=False)
    assert result.returncode == 1 and "LTTng 2.9.14 is too old" in result.stderr
    assert "2.13 or later" in result.stderr
