"""ftrace on real recordings: one run of a real kernel, saved in every layout and as trace.dat."""

import random
import re

import pytest

from harness import calls, chrome_calls, message, need, run, sink, source, trees
from kernel import CONSUMER, recorded, truth
from records import lacks, records


def timed_calls(graph):
    """Those that ended. A trace.dat has exact times, whereas text has microseconds."""
    return sorted((call.name, call.depth, call.duration) for call in calls(graph)
                  if call.end == "seen")


def printed_calls(name):
    found = re.findall(r"([\d.]+) us +\|  ( *)(?:([\w.]+)\(\);|\} /\* ([\w.]+) \*/)",
                       recorded(name).read_text())
    return sorted((leaf or caller, len(indent) // 2, round(float(duration) * 1000))
                  for duration, indent, leaf, caller in found)


def same_calls(found, printed):
    """Text drops the last digits of a long duration."""
    return len(found) == len(printed) > 50 and all(
        ours[:2] == theirs[:2] and 0 <= ours[2] - theirs[2] <= theirs[2] // 10**6 * 10
        for ours, theirs in zip(found, printed))


def report(tmp_path, name, *options):
    (tmp_path / "report").write_text(
        run(need("trace-cmd"), "report", *options, "-i", recorded(name)).stdout)
    return tmp_path / "report"


@pytest.mark.parametrize("name", [
    "graph.txt", "graph-usual.txt", "graph-default.txt", "graph-abstime.txt", "graph-flags.txt",
    "graph-no-cpu.txt", "graph-overrun.txt", "graph.dat"])
def test_each_form_gives_the_printed_calls(name):
    assert same_calls(timed_calls(recorded(name)), printed_calls("graph.txt"))
    assert "skipped" not in sink("text", recorded(name)).stderr and not lacks(recorded(name))


@pytest.mark.parametrize("options", ["", "-l", "-t", "--ts-diff", "-N",
                                     "-O fgraph:tailprint -O fgraph:depth"])
def test_each_report_gives_the_printed_calls(tmp_path, options):
    path = report(tmp_path, "graph.dat", *options.split())
    assert same_calls(timed_calls(path), printed_calls("graph.txt"))
    assert "skipped" not in sink("text", path).stderr


@pytest.mark.parametrize("name", ["graph.txt", "graph-default.txt", "graph-no-duration.txt",
                                  "graph.dat"])
def test_a_blocked_read_is_on_its_own_thread(name):
    tree = trees(calls(recorded(name), functions="ksys_read",
                       max_depth=3))[truth(name)[CONSUMER].tid]
    assert re.sub(r"\[.*?\]", "", tree).startswith("ksys_read(fdget_pos(")
    assert "vfs_read(rw_verify_area pipe_read)" in tree


@pytest.mark.parametrize("name, text", [("log-dmesg.txt", "log.txt"), ("tsc.dat", "tsc.txt"),
                                        ("thresh.txt", "thresh.txt"), ("thresh.dat", "thresh.txt")])
def test_log_dump_counter_clock_and_threshold(name, text):
    found, printed = timed_calls(recorded(name)), printed_calls(text)
    assert same_calls(found * 3, printed * 3)


def test_ticks_are_not_taken_for_nanoseconds():
    assert "a trace_clock that counts nanoseconds" in sink("text", recorded("tsc.dat")).stderr
    assert not records(recorded("tsc.dat"), "state")


def test_events_of_trace_dat_are_marks():
    assert ': the start" */' in sink("text", recorded("graph.dat")).stdout


def test_compressed_trace_dat_and_standard_input(tmp_path):
    run(need("trace-cmd"), "convert", "--file-version", "7", "--compression", "zstd",
        "-i", recorded("graph.dat"), "-o", tmp_path / "7")
    assert calls(tmp_path / "7") == calls(recorded("graph.dat")) and not lacks(tmp_path / "7")
    with open(tmp_path / "7") as file:
        found = records(source("ftrace", "-"), "entry", stdin=file)
    assert found == records(tmp_path / "7", "entry")


def test_overwritten_start_is_told():
    assert "ftrace overwrote" in lacks(recorded("lossy.txt"))[0]
    assert "ftrace overwrote" not in str(lacks(recorded("events-latency.txt")))
    assert sum(gap.count or 0 for gap in records(recorded("lossy.dat"), "gap")) > 400


def test_cut_trace_dat_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(recorded("graph.dat").read_bytes()[:-5000])
    result = sink("text", tmp_path / "cut", check=False)
    assert result.returncode and "is damaged or cut short" in message(result)


@pytest.mark.parametrize("seed", range(4))
def test_damaged_trace_dat_keeps_what_can_be_read(tmp_path, seed):
    rng, data = random.Random(seed), bytearray(recorded("graph.dat").read_bytes())
    at = len(data) - 8192 + rng.randrange(500, 3000)
    data[at:at + 200] = rng.randbytes(200)
    (tmp_path / "bad").write_bytes(data)
    assert len(chrome_calls(sink("chrome", tmp_path / "bad").stdout)) > 5
    assert "bad is damaged or cut short" in lacks(tmp_path / "bad")[0]
