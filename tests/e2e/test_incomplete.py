"""What a recording lacks is found by the readers, shown by every output, and fails the gate."""

import gzip
import os
import shutil

import pytest

import synthetic
from command import command
from harness import (ON_ONE_CPU, WRITERS, babeltrace, build, callstack, ctf_directory, message,
                     sink, strict_json)
from synthetic import call

# browse needs a terminal, and is tested with one.
PACKET_BYTES = 4096
ROOMY = [f"--subbuf-size={PACKET_BYTES}", "--num-subbuf=256"]


def judge(trace, function="leaf", **params):
    """What the report says is lacking, and whether a budget that is met passes."""
    result = sink("report", trace, format="json", check=False,
                  budgets={"function": function, "max": "1000s"}, **params)
    return strict_json(result.stdout)["incomplete"], result.returncode == 0


def assert_fails_unless_allowed(trace, words):
    lacks, passes = judge(trace)
    assert words in " ".join(lacks) and not passes
    assert judge(trace, allow_gaps=True) == (lacks, True)
    assert f"incomplete: {lacks[0]}" in command("text", trace).stderr


@pytest.fixture(scope="module")
def flood(lttng):
    return build(lttng.directory() / "flood", "flood.c")


@pytest.fixture(scope="module")
def whole(lttng, flood):
    return lttng.record(*ON_ONE_CPU, flood, 1, 200, channel=ROOMY)


@pytest.fixture
def copy(whole, tmp_path):
    """The trace without its index, and its longest stream file."""
    trace = shutil.copytree(ctf_directory(whole), tmp_path / "t",
                            ignore=shutil.ignore_patterns("index"))
    return trace, max(trace.glob("*_*"), key=lambda path: path.stat().st_size)


def test_a_whole_recording_raises_no_alarm(whole, copy):
    assert judge(whole) == judge(copy[0]) == ([], True)


def test_nor_does_a_program_that_exits_inside_a_function(lttng):
    source = lttng.directory() / "exits.c"
    source.write_text("#include <stdlib.h>\nvoid leaf(void) {}\nvoid quit(void) { exit(0); }\n"
                      "int main(void) { leaf(); quit(); }\n")
    assert judge(lttng.record(build(source.with_suffix(""), source))) == ([], True)


@pytest.mark.parametrize("n_packets", [12, 25, 40])
def test_a_stream_cut_at_a_packets_end(copy, n_packets):
    trace, stream = copy
    os.truncate(stream, n_packets * PACKET_BYTES)
    assert_fails_unless_allowed(trace, "ends early")


def list_streams(trace):
    streams = sorted(trace.glob("*_*"), key=lambda path: int(path.name.rpartition("_")[2]))
    if len(streams) < 2:
        pytest.skip("needs two CPUs")
    return streams


def lacks_stream(trace, *options):
    """By the command, whose gate must agree."""
    result = command("report", trace, "--format", "json", *options, "--budgets",
                     "function=leaf,max=1000s", check=False)
    lacks = "stream file is missing or empty" in " ".join(strict_json(result.stdout)["incomplete"])
    assert lacks == bool(result.returncode)
    return lacks


@pytest.fixture(scope="module")
def on_each_cpu(flood):
    """A command that makes calls on the first and the last CPU that it may use."""
    cpus = os.sched_getaffinity(0)
    return ["sh", "-c", f"for cpu in {min(cpus)} {max(cpus)}; do taskset -c $cpu {flood} 1 9; done"]


def test_a_stream_file_that_is_gone_from_a_trace_made_by_hand(lttng, on_each_cpu, tmp_path):
    trace = shutil.copytree(ctf_directory(lttng.record(*on_each_cpu)), tmp_path / "t")
    first, *_, last = list_streams(trace)
    assert not lacks_stream(trace)

    saved = last.rename(tmp_path / "saved")
    assert lacks_stream(trace), "its index is left"
    shutil.rmtree(trace / "index")
    last.touch()
    assert lacks_stream(trace), "it is empty"
    saved.replace(last)
    assert not lacks_stream(trace)
    first.unlink()
    assert lacks_stream(trace) and lacks_stream(trace, "--input-format", "ctf.fs")


@pytest.mark.parametrize("options", [[], ["--flight-recorder"], ["--per-process"]])
def test_record_keeps_the_number_of_its_streams(on_each_cpu, tmp_path, options):
    trace = tmp_path / "t"
    command("record", "--buffer-size", "1M", *options, "-o", trace, "--", *on_each_cpu)
    readers = [[], ["--input-format", "ctf.fs"], ["--end", "1000s"]]
    assert [lacks_stream(trace, *reader) for reader in readers] == [False] * 3
    directory = max(trace.rglob("metadata")).parent
    shutil.rmtree(directory / "index", ignore_errors=True)
    list_streams(directory)[-1].unlink()
    assert [lacks_stream(trace, *reader) for reader in readers] == [True] * 3


def test_record_keeps_the_number_of_the_direct_hooks_streams(flood, tmp_path):
    trace = tmp_path / "t"
    command("record", "--hooks", "direct", "--waits", "-o", trace, flood, 1, 9)
    readers = [[], ["--input-format", "ctf.fs"], ["--end", "1000s"]]
    assert [lacks_stream(trace, *reader) for reader in readers] == [False] * 3
    for stream in trace / "calls/stream-0", trace / "waits/losses":
        saved = stream.rename(tmp_path / "saved")
        assert [lacks_stream(trace, *reader) for reader in readers] == [True] * 3
        stream.touch()
        assert lacks_stream(trace)
        saved.replace(stream)


@pytest.mark.parametrize("offset", [0, 2000])
def test_a_damaged_packet(copy, offset):
    trace, stream = copy
    with stream.open("r+b") as file:
        file.seek(20 * PACKET_BYTES + offset)
        file.write(b"\xff" * 200)
    result = command("report", trace, "--budgets", "function=leaf,max=1000s", check=False)
    assert result.returncode and "damaged or cut short" in message(result)


def test_a_snapshot_whose_start_is_missing(lttng, flood):
    with lttng.session(create=["--snapshot"], channel=["--subbuf-size=32k"]) as trace:
        lttng.run(flood, 1, 3000)
        lttng("snapshot", "record")
    lacks, passes = judge(trace, "*")
    assert "the start of the run is missing" in " ".join(lacks) and not passes


def test_a_call_that_hung_past_its_budget(tmp_path):
    trace = synthetic.write(tmp_path, call("query", 0, 10), call("query", 20, None),
                            call("tick", 5_000_000, 5_000_010, tid=2))
    result = sink("report", trace, budgets={"function": "query", "max": "1ms"}, check=False)
    assert result.returncode and "had not ended after 4.999 ms" in message(result)
    sink("report", trace, budgets={"function": "query", "max": "5ms"})
    sink("report", trace, budgets={"function": "query", "min": "1ms"})
    sink("report", trace, budgets={"function": "query", "max": "1ms"}, allow_gaps=True)


@pytest.mark.parametrize("figure", ["total", "self", "max"])
def test_a_call_that_the_baseline_left_open_too_has_not_hung(tmp_path, figure):
    """As with a pool's idle thread, or one that called pthread_exit()."""
    rest = call("idle", 0, 10) + call("main", 0, 5_000_000, tid=2)
    traces = {"open": synthetic.write(tmp_path / "open", rest, call("idle", 20, None)),
              "ended": synthetic.write(tmp_path / "ended", rest, call("idle", 20, 30))}
    for name, trace in traces.items():
        baseline = tmp_path / f"{name}.json"
        sink("report", trace, format="json", path=baseline)
        result = sink("report", traces["open"], baseline=baseline, check=False,
                      budgets={"function": "*", figure: "+10%"})
        assert (result.returncode == 0) == (name == "open")


@pytest.fixture
def stopped(tmp_path):
    return synthetic.write(tmp_path / "t", call("main", 0, 100, call("leaf", 10, 20)),
                           synthetic.caveats(100))


@pytest.mark.parametrize("name", WRITERS)
def test_every_output_says_what_is_lacking(stopped, tmp_path, name):
    (reason,), _ = judge(stopped)
    output = tmp_path / "out"
    assert reason in command(name, stopped, "-o", output).stderr
    files = [path for path in (output, *output.rglob("*")) if path.is_file()]
    data = b"".join(path.read_bytes() for path in files)
    assert reason.encode() in (gzip.decompress(data) if name == "pprof" else data)


def test_saved_events_keep_it(stopped, tmp_path):
    babeltrace(stopped, *callstack(), "-o", "ctf", "-w", tmp_path / "saved")
    assert judge(tmp_path / "saved") == judge(stopped) != ([], True)


def test_ctf_2_is_named_as_the_cause(tmp_path):
    (tmp_path / "metadata").write_text('\x1e{"type": "preamble", "version": 2}\n')
    result = command("text", tmp_path, check=False)
    assert result.returncode and "CTF 2" in message(result) and "1.8" in message(result)
