"""No death loses a call of the direct hooks, and what they do lose is counted."""

import os
import re
import signal
import subprocess
import time

import pytest

from command import COMMAND, command, in_namespace
from direct import (behind_ctf_fs, check_counts, counts, logged, preloaded, read, read_both_ways,
                    record, report, variables)
from harness import build, run, until
from outputs import stacks


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    return build(tmp_path_factory.mktemp("counted") / "counted", "-O2", "counted.c")


@pytest.fixture
def paths(tmp_path):
    return tmp_path / "trace", tmp_path / "log"


def is_valid(trace):
    """Babeltrace reads it to its end with no plugin of ours, and has no complaint."""
    return not run("babeltrace2", *behind_ctf_fs(trace), "-c", "sink.utils.dummy").stderr


@pytest.mark.parametrize("mode", ["segv", "kill", "abort", "_exit", "exit", "exec"])
def test_a_hundred_deaths_lose_no_call(counted, paths, mode):
    trace, log = paths
    record(trace, "sh", "-c", 'for i in $(seq 100); do "$@"; done; true', "sh", counted, mode, 2,
           log)
    assert check_counts(trace, log, slack=1)["fatal_call"] == 100
    files = list(trace.rglob("stream-*"))
    assert len(files) <= 10 and not any(file.stat().st_size % 4096 for file in files)
    assert is_valid(trace)


def test_a_kill_never_tears_the_block_that_a_file_grows_by(counted, paths, tmp_path):
    trace, log = paths
    preloaded(trace, counted, "work", 1, log)
    program = build(tmp_path / "stillborn", "stillborn.c")
    assert preloaded(trace, program, cwd=tmp_path).stdout == "0 torn\n"


def test_children_killed_from_outside_lose_no_call(counted, paths):
    trace, log = paths
    record(trace, counted, "kill-children", 3, log)
    check_counts(trace, log, slack=1)
    assert is_valid(trace)


@pytest.mark.parametrize("settings", [{}, {"flight_recorder": "256K"}], ids=["whole", "ring"])
def test_the_trace_is_valid_whenever_the_program_is_stopped(counted, paths, settings):
    trace, log = paths
    with subprocess.Popen([counted, "threads", "4000", log],
                          env=variables(trace, **settings)) as program:
        until(log.exists, "the program to start")
        for _ in range(25):
            program.send_signal(signal.SIGSTOP)
            if os.waitid(os.P_PID, program.pid, os.WSTOPPED | os.WEXITED |
                         os.WNOWAIT).si_code != os.CLD_STOPPED:
                break
            stopped_well = is_valid(trace)
            program.send_signal(signal.SIGCONT if stopped_well else signal.SIGKILL)
            assert stopped_well
            time.sleep(0.001)
        program.kill()
    assert is_valid(trace)


@pytest.mark.parametrize("mode", ["close", "closefrom", "close_range", "dup2"])
def test_a_program_may_close_every_descriptor(counted, paths, tmp_path, mode):
    trace, log = paths
    assert record(trace, counted, mode, 100000, log, cwd=tmp_path).stdout == ""
    check_counts(trace, log)
    assert [file.stat().st_size for file in tmp_path.glob("mine.*")] == 16 * [0]


def test_a_daemon_is_recorded_after_record_has_ended(counted, paths):
    trace, log = paths
    with subprocess.Popen([COMMAND, "record", "--hooks", "direct", "-o", trace, counted, "daemon",
                           "100000", log],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        assert process.wait() == 0
        assert b"the recording may still grow" in process.communicate(b"\n")[1]
    assert check_counts(trace, log)["leaf"] == 101100


def test_the_recording_survives_a_kill_of_record_itself(counted, paths):
    trace, log = paths
    with subprocess.Popen([COMMAND, "record", "--hooks", "direct", "-o", trace, "--", "sh", "-c",
                           '"$@"; echo; read line', "sh", counted, "work", "1000", log],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    until(trace.exists, "the recording")
    summary = report(trace)
    assert counts(summary)["leaf"] == 1000 and "was killed" in summary["incomplete"][0]


@pytest.mark.parametrize("mode", ["signals", "signals-apart"])
def test_a_handler_that_interrupts_a_hook_is_recorded_in_its_place(counted, paths, mode):
    trace, log = paths
    preloaded(trace, counted, mode, 30, log)
    assert check_counts(trace, log)["in_handler"] == logged(log)[1]
    for stack in command("flamegraph", trace, "--format", "folded").stdout.splitlines():
        assert re.search(r"main(;take_signals(;work(;leaf)?)?(;handler(;in_handler)?)*)? ", stack)
    assert is_valid(trace)


def test_a_handler_may_jump_out_of_a_hook(counted, paths):
    trace, log = paths
    preloaded(trace, counted, "timeouts", 50, log)
    leaves, n_handlers = logged(log)
    assert check_counts(trace, log, slack=n_handlers)["in_handler"] == n_handlers
    for stack in command("flamegraph", trace, "--format", "folded").stdout.splitlines():
        assert re.search(r"main(;take_signals(;work(;leaf)?)?(;handler(;in_handler)?)*)? ", stack)
    assert is_valid(trace)


def test_a_child_that_a_handler_forks_may_go_on_with_the_interrupted_hook(counted, paths):
    trace, log = paths
    preloaded(trace, counted, "forks", 30, log)
    found = {thread["id"]: counts(thread)["leaf"]
             for thread in report(trace, "--per-thread")["threads"]}
    _, *children = logged(log)[0]
    assert len(children) >= 30 and all(100 <= found[tid] <= 202 for tid in children)
    assert is_valid(trace)


def test_later_threads_take_the_files_of_ended_ones(counted, paths):
    trace, log = paths
    preloaded(trace, counted, "threads", 500, log)
    check_counts(trace, log)
    files = list(trace.glob("stream-*"))
    assert len(files) == 3 and sum(file.stat().st_size for file in files) < 500 * 500
    assert len(read_both_ways(trace)) == 1 + 500 * 12


@pytest.mark.parametrize("mode, reason", [("no-descriptors", "the trace was out of reach"),
                                          ("no-growth", "the disk was full")])
def test_a_file_that_cannot_grow_costs_events_that_are_counted(counted, paths, mode, reason):
    trace, log = paths
    told = record(trace, counted, mode, 6000, log).stderr
    found = read_both_ways(trace)
    n_ends = sum((call.begin == "seen") + (call.end == "seen") for call in found)
    n_calls = sum(logged(log)[0].values()) + 7
    # The end of the thread is an event too.
    assert int(re.search(r"(\d+) lost", told)[1]) == 2 * n_calls - n_ends + 1
    assert report(trace)["gaps"] == 2 and reason in command("text", trace).stdout
    assert set(stacks(found)) >= {"main shut_doors work leaf"} and found[-1].end == "seen"
    assert all(stack.startswith("main") for stack in stacks(found))


def test_a_full_disk_does_not_stop_the_program(counted, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=600k none disk && "$@" && cp -r disk/trace .'
    told = in_namespace("sh", "-c", script, "sh", COMMAND, "record", "--hooks", "direct", "-o",
                        "disk/trace", counted, "work", 100000, "log", cwd=tmp_path).stderr
    found = read(tmp_path / "trace")
    n_ends = sum((call.begin == "seen") + (call.end == "seen") for call in found)
    assert int(re.search(r"(\d+) lost", told)[1]) == 2 * 100002 - n_ends
    assert counts(report(tmp_path / "trace"))["leaf"] > 10000 and is_valid(tmp_path / "trace")


@pytest.mark.parametrize("settings, complaint", [
    ({"min_duration": "5"}, "MIN_DURATION: give a whole number of ns"),
    ({"flight_recorder": "99999999999999G"}, "FLIGHT_RECORDER: give a whole number of K"),
    ({"output": "missing/trace"}, "the folder above it does not exist"),
    ({"output": "foreign"}, "it holds another trace"),
])
def test_a_wrong_variable_is_named_and_the_program_runs(counted, paths, tmp_path, settings,
                                                        complaint):
    trace, log = paths
    (tmp_path / "foreign").mkdir()
    (tmp_path / "foreign/metadata").write_text("theirs")
    result = preloaded(trace, counted, "work", 5, log, settings=settings, cwd=tmp_path)
    assert complaint in result.stderr and sum(logged(log)[0].values()) == 5
    assert not trace.exists() and os.listdir(tmp_path / "foreign") == ["metadata"]
    assert (tmp_path / "foreign/metadata").read_text() == "theirs"
