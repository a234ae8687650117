"""filter.stacktrace.callstack, and the scripted graphs of examples/."""

import collections
import json
import os
import re
import shutil

import pytest

import synthetic
import uftracedata
from harness import (PLUGINS, ROOT, babeltrace, build, calls, callstack, chrome_calls,
                     ctf_directory, message, plugin_env, python, run, sink, trees)
from outputs import bodies
from recorder import USER

GRAPHS = ROOT / "tests/e2e/graphs.py"
STORED = ROOT / "tests/data/calls-format-1"


@pytest.fixture(scope="module")
def sample(lttng):
    return build(lttng.directory() / "sample", ROOT / "examples/sample.c", "-llttng-ust")


@pytest.fixture(scope="module")
def trace(lttng, sample):
    return lttng.record(sample)


@pytest.fixture(scope="module")
def lossy(lttng):
    return lttng.record(build(lttng.directory() / "flood", "flood.c"), 3, 60,
                        channel=["--subbuf-size=4k", "--num-subbuf=2", "--read-timer=500"])


def events_of(trace, **params):
    return json.loads(python(GRAPHS, "messages", ctf_directory(trace), json.dumps(params)).stdout)


@pytest.mark.parametrize("params", [{}, {"min-duration": "1ms"}, {"begin": "100us", "end": "1ms"}],
                         ids=["all", "min-duration", "window"])
@pytest.mark.parametrize("which", ["trace", "lossy"])
def test_messages_keep_the_order_and_clock_rules_and_can_seek(request, which, params):
    stacks = collections.defaultdict(list)
    events = events_of(request.getfixturevalue(which), **params)
    for event in events:
        stack = stacks[event.get("track")]
        if event["event"] == "stacktrace:entry":
            assert int(event["depth"]) == len(stack)
            stack.append(event["name"])
        elif event["event"] == "stacktrace:exit":
            assert (stack.pop(), len(stack)) == (event["name"], int(event["depth"]))
    assert not any(stacks.values()) and any(e["event"] == "stacktrace:input" for e in events)


def test_an_entry_that_was_held_back_keeps_its_own_time(trace):
    slow = [event for event in events_of(trace, **{"min-duration": "1ms"})
            if event["event"] == "stacktrace:entry"]
    starts = {call.start for call in calls(trace)}
    assert len(slow) >= 4 and all(e["time"] in starts and e["late_ns"] == "0" for e in slow)


def test_other_events_pass_and_function_events_do_not(trace):
    before, after = babeltrace(trace).stdout, babeltrace(trace, *callstack()).stdout

    def others(text):
        return re.findall(r"^(\S+) .* (lttng_ust_(?!cyg).*)$", re.sub(".*stacktrace:.*", "", text),
                          re.M)
    assert others(after) == others(before) != [] and "cyg_profile" not in after
    assert after.count("stacktrace:entry") == before.count("func_entry")
    assert after.count("stacktrace:mark") == before.count("tracef") > 0


def test_a_trimmer_after_the_filter_keeps_names(trace):
    last = max(calls(trace), key=lambda call: call.start)
    found = calls([trace, *callstack(), "-c", "filter.utils.trimmer",
                   "-p", f'begin="{last.start // 10**9}.{last.start % 10**9:09}"'])
    assert {("main", "inferred"), (last.name, "seen")} <= {(c.name, c.begin) for c in found}


@pytest.mark.parametrize("filtered", [{}, {"filter": {}}], ids=["alone", "filter"])
def test_another_plugin_can_emit_records_and_say_again(tmp_path, filtered):
    (tmp_path / "records").write_text(json.dumps([
        ["symbol", 5, {"pid": 7, "address": 0x1000, "size": 16, "name": "by_address"}],
        ["entry", 10, {"pid": 7, "tid": 8, "name": "outer"}],
        ["entry", 20, {"pid": 7, "tid": 8, "address": 0x1004}],
        ["exit", 30, {"pid": 7, "tid": 8}],
        ["gap", 40, {"count": 3}],
        ["exit", 50, {"pid": 7, "tid": 8, "name": "outer"}],
    ]))
    result = python(GRAPHS, "records", tmp_path / "records", "chrome", json.dumps(filtered))
    assert trees(chrome_calls(result.stdout)) == {8: "outer[cut](by_address) outer[inferred]"}
    assert result.stderr.count("3 events lost") == 1


def test_events_saved_in_format_1_still_read_whole():
    assert sink("text", STORED, group=True, source_lines=True, timestamps=True,
                backtrace="*tracef*").stdout == STORED.with_suffix(".txt").read_text()


def test_events_of_a_later_format_are_refused(tmp_path):
    shutil.copytree(STORED, tmp_path / "later")
    metadata = tmp_path / "later/metadata"
    metadata.write_text(metadata.read_text().replace("stacktrace_format = 1",
                                                     "stacktrace_format = 2"))
    assert "use a newer one" in message(sink("text", tmp_path / "later", check=False))


def test_the_run_example_writes_its_json(trace, tmp_path):
    run(ROOT / "examples/run-graph", ctf_directory(trace), tmp_path / 'a "b".json',
        env=plugin_env(ST_PLUGIN_DIR=str(PLUGINS), ASAN_OPTIONS="detect_leaks=0"))
    assert {call.name for call in chrome_calls((tmp_path / 'a "b".json').read_text())} == {
        "main", "worker", "lookup", "read_disk"}


def test_the_python_example_passes_and_fails(trace):
    script = ROOT / "examples/assert_calls.py"
    assert python(script, trace, "hash", "worker").stdout == "4 calls of hash, all beneath worker\n"
    result = python(script, trace, "hash", "main", check=False)
    assert (result.returncode, result.stderr) == (
        1, "hash is called outside main: worker > lookup > hash\n")


def test_the_python_example_waits_for_a_caller_that_is_learnt_late(tmp_path):
    trace = synthetic.write(tmp_path, synthetic.call("hash", 10, 20),
                            synthetic.call("worker", None, 30))
    result = python(ROOT / "examples/assert_calls.py", trace, "hash", "worker")
    assert result.stdout == "1 calls of hash, all beneath worker\n"


def test_the_python_example_reads_what_our_sources_read(tmp_path):
    entry, leave, work, leaf = (uftracedata.ENTRY, uftracedata.EXIT, uftracedata.WORK,
                                uftracedata.LEAF)
    trace = uftracedata.write(tmp_path / "data", {"7.dat": uftracedata.pack(
        (10, entry, 0, work), (20, entry, 1, leaf), (30, leave, 1, leaf), (40, leave, 0, work))})
    script = ROOT / "examples/assert_calls.py"
    assert python(script, trace, "leaf", "work").stdout == "1 calls of leaf, all beneath work\n"
    result = python(script, tmp_path / "absent", "leaf", "work", check=False)
    assert result.returncode == 1 and result.stderr.startswith("cannot read ")


def test_the_recording_example_stops_the_daemon_that_it_starts(lttng, sample):
    home = lttng.directory()
    script = shutil.copy(ROOT / "examples/record-lttng", home)
    run(script, home / "trace", sample, cwd=home, **USER,
        env={"PATH": os.environ["PATH"], "HOME": str(home), "LTTNG_HOME": str(home)})
    assert "main() {" in bodies(sink("text", home / "trace").stdout)
    assert not (home / ".lttng/lttng-sessiond.pid").exists()
