"""A recording has every call of a program that died, and says what it lacks."""

import json
import pathlib
import re
import signal
import struct
import subprocess

import pytest

from command import COMMAND, command, in_namespace
from harness import PROGRAMS, TIMEOUT_S, babeltrace, build, until

SMALL = ("--buffer-size", "1M")


@pytest.fixture(scope="module")
def dying(open_root):
    return build(open_root / "dying", "dying.c")


@pytest.fixture(scope="module")
def busy(open_root):
    return build(open_root / "busy-threads", "busy-threads.c")


def reasons(trace):
    """What the recording says that it lacks, read with no code of ours."""
    if not (trace / "incomplete").exists():
        return []
    return re.findall(r'stacktrace:incomplete: .* reason = "(.*)"', babeltrace(trace).stdout)


def calls_of(name, functions):
    return sum(row["calls"] for row in functions if row["name"] == name)


@pytest.mark.parametrize("how, flags, status", [
    ("segv", [], -signal.SIGSEGV),
    ("segv", ["--per-process"], -signal.SIGSEGV),
    ("kill", ["--hooks", "exact"], -signal.SIGKILL),
    ("exit", [], 3),
    ("exec", [], 0),
])
def test_busy_threads_keep_every_call_up_to_the_end(cli, dying, how, flags, status):
    result = cli("record", "--buffer-size", "32M", *flags, dying, how, "counts", check=False)
    assert result.returncode == status
    report = json.loads(cli("report", "trace", "--format", "json", "--per-thread").stdout)
    assert calls_of("last_call", report["functions"]) == 1 and report["gaps"] == 0
    found = {thread["id"]: calls_of("leaf", thread["functions"]) for thread in report["threads"]}
    for tid, count in struct.iter_unpack("qq", (cli.directory / "counts").read_bytes()):
        assert found[tid] - count in (0, 1)

    expected = [f"the program was ended by signal {-status} ({signal.strsignal(-status)})"
                for _ in range(status < 0)]
    assert reasons(cli.directory / "trace") == expected
    assert report["incomplete"] == expected
    assert (", 0 lost" in result.stderr) == (not expected)


def test_streams_that_were_all_torn_end_together(cli):
    """About every other run tears the last packet of each CPU, so that none shows the end."""
    program = build(cli.directory / "dying", "dying.c", "-DWORK=0", "-DCALLS=20000")
    for _ in range(4):
        cli("record", "--overwrite", "--buffer-size", "32M", "--per-process", program, "segv",
            "counts", check=False)
        report = json.loads(cli("report", "trace", "--format", "json").stdout)
        assert calls_of("leaf", report["functions"]) > 0 and report["gaps"] == 0
        assert not [sentence for sentence in report["incomplete"] if "ends early" in sentence]


def record_behind_a_torn_event(cli, busy, n_calls):
    faulty = build(cli.directory / "faulty", "faulty-event.c", f"-I{PROGRAMS}", "-llttng-ust",
                   flags=())
    return cli("record", *SMALL, "-e", "faulty:*", *cli.on_one_cpu,
               "sh", "-c", f'"$0"; "$0"; "$1" 1 {n_calls}', faulty, busy)


def test_the_sub_buffers_behind_a_torn_event_are_saved_as_ctf(cli, busy):
    record_behind_a_torn_event(cli, busy, 8000)
    result = babeltrace(cli.directory / "trace")
    assert result.stdout.count("func_entry") == result.stdout.count("func_exit") == 8002
    assert result.stderr == "" and "stacktrace:incomplete" not in result.stdout


def test_a_ring_that_filled_up_behind_a_torn_event_is_told(cli, busy):
    result = record_behind_a_torn_event(cli, busy, 20000)
    (reason,) = reasons(cli.directory / "trace")
    assert "1 CPU ends early" in reason and reason in result.stderr
    assert ", 0 lost" not in result.stderr


@pytest.mark.parametrize("how", ["daemon", "titled"])
def test_a_child_that_lives_on_is_told(cli, dying, how):
    process = cli.spawn("record", *SMALL, dying, how)
    assert process.wait(TIMEOUT_S) == 0
    process.communicate()
    (reason,) = reasons(cli.directory / "trace")
    assert re.match(r"1 process that the program started \(dying, pid \d+\) lived on", reason)


def test_a_sampled_program_that_is_killed_says_so_beside_its_perf_data(cli, perf):
    cli("record", "--sample", "sh", "-c", "kill -9 $$", check=False)
    assert (cli.directory / "trace/perf.data").exists()
    assert reasons(cli.directory / "trace") == ["the program was ended by signal 9 (Killed)"]


def test_children_that_are_killed_as_they_start_spoil_nothing(cli, busy):
    script = '"$0" 1 7; for s in 2 4 6 9; do sleep 9 & sleep 0.00$s; kill $!; wait; done; true'
    result = cli("record", "--per-process", "--buffer-size", "8M", "sh", "-c", script, busy)
    assert "incomplete" not in result.stderr
    assert babeltrace(cli.directory / "trace").stdout.count("func_entry") == 9


def test_a_full_disk_stops_the_recording_and_the_advice_works(tmp_path, busy):
    """The program's calls would take 25 MB. It ends only once `record` has noticed."""
    script = '''mkdir small && mount -t tmpfs -o size=6m none small || exit
        "$0" record --buffer-size 1M -o small/t sh -c '"$0" 1 300000
            until grep -q "nearly full" first; do sleep 0.1; done' "$1" 2>first
        cp -r small/t whole && rm -r small/t
        "$0" record --flight-recorder -o small/t "$1" 1 300000 2>second && cp -r small/t flight'''
    in_namespace("sh", "-c", script, COMMAND, busy, cwd=tmp_path)
    assert "--flight-recorder would keep" in (tmp_path / "first").read_text()
    assert "since the disk was nearly full" in reasons(tmp_path / "whole")[0]
    gate = command("report", tmp_path / "whole", "--budgets", "function=leaf,calls=300000",
                   check=False)
    assert gate.returncode == 1 and "nearly full" in gate.stderr
    assert reasons(tmp_path / "flight") == []
    assert "leaf();" in command("text", tmp_path / "flight").stdout


def test_a_second_recording_to_one_directory_is_refused_before_its_program_runs(cli):
    first = cli.spawn("record", *SMALL, "sh", "-c", "echo running; cat")
    assert first.stdout.readline() == "running\n"
    second = cli("record", "--overwrite", "touch", "ran", check=False)
    first.communicate(timeout=TIMEOUT_S)
    assert second.returncode == 1 and "another run is writing trace" in second.stderr
    assert first.returncode == 0 and [path.name for path in cli.directory.iterdir()] == ["trace"]


@pytest.mark.parametrize("kind", ["text", "uftrace"])
def test_the_draft_of_a_killed_run_goes_with_the_next_and_a_live_one_stays(tmp_path, kind):
    def convert(name):
        process = subprocess.Popen([COMMAND, kind, "-", "-i", "folded", "-o", name], cwd=tmp_path,
                                   stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        until(lambda: re.search(rf"FLOCK +ADVISORY +WRITE {process.pid} ",
                                pathlib.Path("/proc/locks").read_text()), "a draft to be locked")
        drafts.extend(set(tmp_path.glob(".stacktrace-*")) - set(drafts))
        return process

    drafts = []
    with convert("live") as live, convert("killed") as killed:
        killed.kill()
        killed.wait()
        assert [path.exists() for path in drafts] == [True, True]
        command("text", "-", "-i", "folded", "-o", "next", input="main;f 1\n", cwd=tmp_path)
        assert [path.exists() for path in drafts] == [True, False]
        live.kill()
