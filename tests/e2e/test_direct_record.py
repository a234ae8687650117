"""What `record --hooks direct` selects and saves, and how its recordings are read."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from command import COMMAND, command, in_namespace, open_directory
from direct import (behind_ctf_fs, counts, preloaded, read, read_both_ways, record, report,
                    shapes)
from harness import ROOT, build, calls
from outputs import stacks

FIXTURE = ROOT / "tests/data/direct-layout-1"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    build(folder / "scenarios", "scenarios.c", "-llttng-ust")
    build(folder / "interpreter", "-O2", "interpreter.c")
    for name in ("tasks", "busy-threads"):
        build(folder / name, f"{name}.c")
    record(folder / "whole", folder / "interpreter")
    return folder


@pytest.mark.parametrize("options", [
    "--functions wide", "--exclude stretchy --exclude c*e", "--hide eval", "--max-depth 3",
    "--functions stretchy --hide eval --exclude guard --max-depth 2",
    "--functions eval --hide eval", "--min-duration 1000s --max-depth 4",
])
def test_selecting_while_recording_gives_the_calls_of_selecting_later(programs, tmp_path, options):
    command("record", "-o", tmp_path, *options.split(), "--", programs / "interpreter")
    found = shapes(read_both_ways(tmp_path))
    assert found == shapes(read(programs / "whole", *options.split()))
    assert found != shapes(read(programs / "whole"))
    shown = command("report", tmp_path).stdout
    assert all(word in shown for word in options.split())


def test_globs_reach_cpp_names_and_libraries_that_are_opened_later(programs, tmp_path):
    library = build(tmp_path / "liba.so", "-shared", "-fPIC", "library.c")
    told = record(tmp_path / "c", programs / "tasks", "opens", library,
                  options=["--functions", "entry", "--hide", "nowhere"]).stderr
    assert shapes(read(tmp_path / "c")) == ["entry(a_work)"] and "`nowhere` matches no" in told
    program = build(tmp_path / "cpp", "-x", "c++", "interpreter.c", compiler="g++")
    record(tmp_path / "trace", program, options=["--functions", "compare"])
    assert {call.name for call in read(tmp_path / "trace")} == {"compare(void const*, void const*)"}


def serve(programs, trace, script, *options):
    return record(trace, programs / "tasks", "serves", options=options, input=script)


def test_short_calls_are_taken_back(programs, tmp_path):
    serve(programs, tmp_path, "20000 0\n2 30000\n20000 0\n", "--min-duration", "20ms")
    found = read_both_ways(tmp_path)
    assert all(call.duration > 19_900_000 for call in found)
    assert list(stacks(found)).count("main serves request") >= 2
    assert sum(file.stat().st_size for file in tmp_path.rglob("stream-*")) <= 3 * 4096


def test_calls_are_taken_back_across_many_packets(programs, tmp_path):
    """Under a limit that about half of them meet, each packet ends among calls of both kinds."""
    serve(programs, tmp_path / "all", "100 0\n")
    durations = sorted(call.duration for call in read(tmp_path / "all") if call.name == "request")
    limit = durations[25]
    serve(programs, tmp_path / "some", "30000 0\n", "--min-duration", f"{limit}ns",
          "--flight-recorder", "--buffer-size", "256K")
    assert [call for call in read(tmp_path / "some") if call.duration < 0.99 * limit - 2] == []


def test_a_short_fatal_call_is_not_taken_back(programs, tmp_path):
    preloaded(tmp_path, programs / "scenarios", "crash", settings={"min_duration": "100s"},
              check=False)
    assert shapes(read(tmp_path)) == ["main[cut](crash[cut](fault[cut]))"]
    assert "--min-duration 100s" in command("text", tmp_path).stdout


def test_a_ring_keeps_the_last_calls_with_their_callers(programs, tmp_path):
    serve(programs, tmp_path, "20000 0\n", "--flight-recorder", "--buffer-size", "256K")
    found = read_both_ways(tmp_path)
    assert 9000 < len(found) < 14000
    assert [(call.name, call.begin, call.end) for call in found[:2]] == [
        ("main", "inferred", "seen"), ("serves", "inferred", "seen")]
    assert set(list(stacks(found))[2:]) == {"main serves request", "main serves request leaf"}
    summary = report(tmp_path)
    assert summary["gaps"] == 0 and "overwritten" in summary["incomplete"][0]


def test_a_trigger_saves_the_calls_round_each_slow_one(programs, tmp_path):
    told = serve(programs, tmp_path, 3 * "10000 0\n1 300000\n" + "10000 0\n", "--buffer-size",
                 "256K", "--trigger", "function=req*,duration=250ms,count=2").stderr
    assert re.search(r"saved the rings 2 times, for [3-9] slow calls", told)
    found = read_both_ways(tmp_path)
    assert sum(call.name == "request" and call.duration > 249e6 for call in found) == 2
    assert len(found) < 3 * 14000 and report(tmp_path)["gaps"] in (1, 2)
    text = command(*re.search(r"`bt2-stacktrace (text .*)` shows each", told)[1].split()).stdout
    assert re.findall(r"#0 (\w+)", text) == ["request", "request"] and text.count("\n") < 100


def test_a_signal_to_record_saves_the_rings(programs, tmp_path):
    with subprocess.Popen([COMMAND, "record", "--hooks", "direct", "--flight-recorder",
                           "--buffer-size", "256K", "-o", tmp_path, programs / "tasks", "serves"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, bufsize=1) as process:
        process.stdin.write("1 300000\n")
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        assert "saved the rings on SIGUSR1 (save 1)" in process.stderr.readline()
        process.communicate("20000 0\n")
    first = read(tmp_path)[2]
    assert process.returncode == 0 and first.name == "request" and first.duration > 299e6
    assert "the ring was overwritten" in command("text", tmp_path).stdout


@pytest.mark.parametrize("options, complaint", [
    ("--trigger duration=1ms", "`function`"),
    ("--trigger function=f,duration=1", "`duration` must be"),
    ("--trigger function=f,speed=1", "speed"),
    ("--max-depth 0", "1 or more"),
    ("--hooks exact --hide f", "--hide is for --hooks direct"),
])
def test_a_wrong_option_is_refused_before_the_program_runs(tmp_path, options, complaint):
    result = command("record", "-o", tmp_path / "trace", *options.split(), "--", "true",
                     check=False)
    assert result.returncode == 2 and complaint in result.stderr and not any(tmp_path.iterdir())


def test_a_glob_on_a_stripped_program_names_that_cause(tmp_path):
    program = build(tmp_path / "tasks", "tasks.c", "-s")
    told = command("record", "-o", tmp_path / "trace", "--functions", "request", program, "serves",
                   input="1 0\n").stderr
    assert "`request` matches no function" in told and "its binary stripped" in told


def test_lttng_events_fall_among_the_calls(programs):
    with open_directory() as folder:
        record(folder / "marks", programs / "scenarios", "marks", options=["--events", "malloc"])
        text = command("text", folder / "marks", "--marks", "*:malloc").stdout
        assert re.search(r"allocate\(\) \{\n.*size=4242.*\n.*\} /\* allocate", text)
        record(folder / "turns", programs / "scenarios", "coroutines", "two",
               options=["--events", "tracef"])
        text = command("text", folder / "turns", "--backtrace", "*tracef*").stdout
    assert re.findall(r'msg="(\w+).*\n.*#0 (\w+)', text) == [
        ("back", "resume"), ("back", "resume"), ("in", "coro"), ("back", "resume"),
        ("in", "coro"), ("back", "resume")]


def test_record_names_the_small_functions_that_made_it_slow(programs, tmp_path):
    program = programs / "busy-threads", 1, 300000
    told = record(tmp_path, *program).stderr
    assert told.endswith("of the events; to leave them out, add --hide leaf\n")
    assert abs(int(re.search(r"recorded about (\d+) events", told)[1]) - 600000) < 30000
    # At 15 ns an event, tracing took a quarter or more of any time under 36 ms.
    time_ns = sum(row["self"] for row in report(tmp_path)["functions"])
    assert "tracing probably took" in told or time_ns > 30e6
    told = record(tmp_path, *program, options=["--overwrite", "--hide", "leaf"]).stderr
    assert "tracing" not in told and "--hide leaf\n" not in told
    assert counts(report(tmp_path)) == {"main": 1, "worker": 1}


def test_the_instances_of_a_small_template_are_named_as_one(tmp_path):
    source = tmp_path / "sum.cc"
    source.write_text("namespace shop { template <class T> T twice(T x) { return x + x; } }\n"
                      "int main() { for (int i = 0; i < 150000; i++)"
                      " shop::twice(i), shop::twice(1.0); }")
    program, trace = build(tmp_path / "sum", source, compiler="g++"), tmp_path / "trace"
    assert record(trace, program).stderr.endswith("add --hide 'shop::twice'\n")
    record(trace, program, options=["--overwrite", "--hide", "shop::twice"])
    assert counts(report(trace)) == {"main": 1}


def test_the_installed_command_keeps_binaries_and_records_waits(cli, perf):
    program = build(cli.directory / "tasks", "tasks.c")
    told = cli("record", "--hooks", "direct", "--keep-binaries", "--waits", program, "serves",
               input="1 50000\n").stderr
    assert "kept 1 binary in" in told
    program.unlink()
    (request,) = (row for row in json.loads(cli("report", "trace", "--format", "json").stdout)[
        "functions"] if row["name"] == "request")
    assert 45e6 < request["blocked"] <= request["total"]


def test_processes_of_pid_namespaces_stay_apart(programs, tmp_path):
    script = 'unshare --pid --fork unshare --pid --fork "$@"; unshare --pid --fork "$@"'
    in_namespace(COMMAND, "record", "--hooks", "direct", "-o", tmp_path, "--", "sh", "-c", script,
                 "sh", programs / "scenarios", "leaf")
    assert shapes(read_both_ways(tmp_path)) == ["main(leaf)", "main(leaf)"]


def test_a_program_without_hooks_is_told_how_to_build(tmp_path):
    assert "built without -finstrument-functions" in record(tmp_path, "true").stderr


def test_skipping_to_a_moment_changes_nothing(programs, tmp_path):
    preloaded(tmp_path, programs / "busy-threads", 3, 450000)
    (worker,) = (row for row in report(tmp_path)["functions"] if row["name"] == "worker")
    moment = worker["max_at"] + worker["max"] - 100000
    window = dict(begin=f"{moment}ns", end=f"{moment + 50000}ns")
    found = read(tmp_path, "--begin", window["begin"], "--end", window["end"])
    assert found and found == calls(behind_ctf_fs(tmp_path), **window)


def test_a_recording_of_layout_1_stays_readable():
    """It has the scenarios d1, forks, signals, coroutines, thread_exit and crash."""
    found = read(FIXTURE / "trace", "--symbol-map", FIXTURE / "symbols")
    assert found == calls(behind_ctf_fs(FIXTURE), symbol_map=FIXTURE / "symbols")
    assert shapes(found) == [
        "coro(yield leaf)", "coro(yield leaf)", "leave_early[unwound](leaf)",
        "main(coroutines(resume resume resume resume))",
        "main(d1(d2[unwound](d3[unwound]) after))", "main(forks)",
        "main(signals(interrupted(handler(leaf) after) interrupted(handler(leaf) after)))",
        "main(thread_exit)", "main[cut](crash[cut](leaf fault[cut]))",
        "main[inferred](forks[inferred](in_child))"]
    assert [call.duration for call in found if call.name == "d1"] == [26249]


@pytest.mark.parametrize("damage, complaint", [
    (lambda data: data[:len(data) // 2], "is cut short"),
    (lambda data: data[:5000] + b"\xfe" * 100 + data[5100:], "is damaged"),
])
def test_a_damaged_file_gives_its_start_and_says_so(programs, tmp_path, damage, complaint):
    shutil.copytree(programs / "whole", tmp_path / "trace")
    file = max(tmp_path.rglob("stream-*"), key=lambda file: file.stat().st_size)
    file.write_bytes(damage(file.read_bytes()))
    summary = report(tmp_path / "trace")
    assert counts(summary)["guard"] > 5 and f"{file.name} {complaint}" in summary["incomplete"][0]


def test_a_later_layout_is_left_to_ctf_fs(programs, tmp_path):
    shutil.copytree(programs / "whole", tmp_path / "trace")
    (metadata,) = tmp_path.rglob("metadata")
    metadata.write_text(metadata.read_text().replace("stream layout 1", "stream layout 2"))
    assert read(tmp_path / "trace") == read(programs / "whole")
