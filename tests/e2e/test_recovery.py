"""Traces that lose events, start late, or are still being written."""

import collections
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import (TIMEOUT_S, babeltrace, babeltrace_command, build, calls, callstack,
                     chrome_calls, component, need, perfetto, plugin_env, run, sink, skip,
                     strict_json, trees, until)
from outputs import bodies, entries, uftrace
from recorder import FAST, USER, VERBOSE

TINY = ["--subbuf-size=4k", "--num-subbuf=2"]
COUNTDOWN = [levels * "countdown(" + "leaf" + levels * ")" for levels in (1, 2, 3)]
WHOLE = {"leaf", "pair(leaf leaf)", *COUNTDOWN,
         f"round_trip(pair(leaf leaf) {COUNTDOWN[2]} pair(leaf leaf))"}
CALLEES = {"flood": {"round_trip"}, "round_trip": {"pair", "countdown"}, "pair": {"leaf"},
           "countdown": {"countdown", "leaf"}, "leaf": set()}


@pytest.fixture(scope="module")
def flood(lttng):
    return build(lttng.directory() / "flood", "flood.c", "-no-pie")


def wrong_calls(found):
    """Those said to be seen whose insides are not their function's."""
    wrong = []
    for index, call in enumerate(found):
        if (call.begin, call.end) == ("seen", "seen") and call.name != "flood":
            end = index + 1
            while end < len(found) and found[end].depth > call.depth:
                end += 1
            inside = [each._replace(depth=each.depth - call.depth) for each in found[index:end]]
            wrong += [tree for tree in trees(inside).values() if tree not in WHOLE]
    return wrong


def wrong_callers(found):
    """Calls, timed or not, inside a function that never calls theirs."""
    stack, wrong = [], []
    for call in found:
        stack[call.depth:] = [call.name]
        if call.depth and call.name not in CALLEES[stack[-2]]:
            wrong.append(" ".join(stack))
    return wrong


def record_flood(lttng, flood, *arguments, helper=FAST, channel=TINY):
    """The state dump has a channel of its own, so that only function events are lost."""
    with lttng.session(channel=channel, events="lttng_ust_cyg_profile*", start=False) as trace:
        lttng("enable-channel", "-u", "state")
        lttng("enable-event", "-u", "-c", "state", "lttng_ust_statedump:*")
        lttng("add-context", "-u", "-c", "state", "-t", "vpid", "-t", "vtid")
        lttng("start")
        lttng.run(flood, *arguments, preload=[helper])
        # The last losses are counted in a further packet, for which a full ring has no room.
        lttng("stop")
        lttng("start")
    return trace


@pytest.fixture(scope="module", params=[FAST, VERBOSE], ids=["fast", "verbose"])
def lossy(request, lttng, flood):
    return record_flood(lttng, flood, 4, 20000, helper=request.param)


def test_the_count_of_lost_events_is_true(lossy):
    kept = babeltrace(lossy).stdout.count("cyg_profile")
    notes = sink("text", lossy).stderr
    assert f"stacktrace: {4 * 2 * (1 + 20000 * 11) - kept} events lost" in notes
    assert "--subbuf-size=4M --num-subbuf=" in notes


def test_calls_seen_around_gaps_are_whole(lossy):
    found = calls(lossy)
    assert wrong_calls(found) == wrong_callers(found) == []
    # A call is untimed only if it was open at a gap, and no stack is deeper than six.
    gaps = sink("text", lossy).stdout.count("/* gap: ")
    ends = collections.Counter(call.end for call in found if call.end != "seen")
    begins = collections.Counter(call.begin for call in found if call.begin != "seen")
    assert set(ends) == {"cut"} and set(begins) <= {"inferred"}
    assert max(ends["cut"], begins["inferred"]) <= 6 * (gaps + 4)
    kept = babeltrace(lossy).stdout
    assert len(found) - begins["inferred"] == kept.count(":func_entry:")
    # An exit that slipped into a full packet may have lost its entry, and is not believed.
    assert 0 <= kept.count(":func_exit:") - (len(found) - ends["cut"]) <= gaps


def test_every_sink_shows_the_gaps(lossy, tmp_path):
    text = sink("text", lossy)
    gaps = int(re.search(r"(\d+) gaps? cut", text.stderr)[1])
    assert text.stdout.count("/* gap: ") == gaps
    assert sink("text", [lossy, *callstack()]).stdout == text.stdout
    sink("chrome", lossy, path=tmp_path / "t.json")
    assert perfetto(tmp_path / "t.json", "select count(*) n from slice where category = 'gap'",
                    "select count(*) n from slice where dur < 0") == [[{"n": gaps}], [{"n": 0}]]
    sink("uftrace", lossy, path=tmp_path / "data")
    assert uftrace("replay", tmp_path / "data").count("/* stacktrace:gap */") == gaps
    assert strict_json(uftrace("dump", tmp_path / "data", "--chrome"))["traceEvents"]


def test_a_thread_on_a_calm_cpu_is_left_alone(lttng, flood):
    if len(os.sched_getaffinity(0)) < 2:
        skip("there is only one CPU")
    trace = record_flood(lttng, flood, 2, 100000, "calm",
                         channel=["--subbuf-size=8k", "--num-subbuf=2"])
    result = sink("chrome", trace, functions="calm")
    assert "events lost" in result.stderr
    assert list(trees(chrome_calls(result.stdout)).values()) == [f"calm({' '.join(50 * ['doze'])})"]


def test_overwritten_packets_are_gaps(lttng, flood):
    trace = record_flood(lttng, flood, 2, 20000,
                         channel=[*TINY, "--overwrite", "--read-timer=5000"])
    result = sink("chrome", trace)
    found = chrome_calls(result.stdout)
    assert re.search("incomplete: (whole packets|the start of the run)", result.stderr)
    assert wrong_calls(found) == wrong_callers(found) == []
    assert sum(call.begin == "seen" for call in found) == babeltrace(trace).stdout.count(
        ":func_entry:")


class Phases:
    """Runs main(phases(first(leaf | leaf) | second(| after))), pausing at each bar."""

    def __init__(self, lttng, program, helper=FAST):
        self.process = lttng.spawn(program, "phases", preload=[helper])
        self.process.stdout.readline()

    def go(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        self.process.stdout.readline()

    def finish(self):
        self.process.communicate("\n\n\n")


def tree_of(graph, **params):
    return " | ".join(trees(calls(graph, **params)).values())


def test_a_late_start_infers_the_callers(lttng, scenarios, tmp_path):
    program = Phases(lttng, scenarios)
    with lttng.session() as trace:
        lttng.settle()
        program.finish()
    tree = "main[inferred](phases[inferred](first[inferred](leaf) second(after)))"
    assert tree_of(trace) == tree_of([trace, *callstack()]) == tree
    assert bodies(sink("text", trace).stdout)[:3] == [
        "leaf();", "/* the calls above ran inside first */", "} /* first: entry inferred */"]
    assert bodies(sink("text", trace, group=True).stdout)[2:4] == [
        "    first() { /* entry inferred */", "      leaf();"]
    sink("uftrace", trace, path=tmp_path / "data")
    assert "      leaf();" in bodies(uftrace("replay", tmp_path / "data"))
    sink("chrome", trace, path=tmp_path / "t.json")
    assert perfetto(tmp_path / "t.json", "select depth from slice order by ts") == [
        [{"depth": depth} for depth in (0, 1, 2, 3, 2, 3)]]


def test_binaries_announced_at_the_end_name_earlier_calls(lttng, scenarios):
    with lttng.session(create=["--snapshot"], events="lttng_ust_cyg_profile*") as trace:
        program = Phases(lttng, scenarios)
        program.go()
        lttng("enable-event", "-u", "-c", "calls", "lttng_ust_statedump:*")
        lttng("regenerate", "statedump")
        lttng.settle()
        lttng("snapshot", "record")
        program.finish()
    for graph in ([trace], ["--debug-info", trace], [trace, *callstack()]):
        assert tree_of(graph) == "main[cut](phases[cut](first(leaf leaf)))"


def test_a_snapshot_of_migrating_threads_has_no_wrong_call(lttng, flood):
    with lttng.session(create=["--snapshot"], channel=["--subbuf-size=32k"]) as trace:
        lttng.run(flood, 8, 3000)
        lttng("snapshot", "record")
    # The state dump was overwritten, so only the listing names them.
    listing = trace.parent / "symbols"
    listing.write_text(run("nm", flood).stdout)
    found = calls(trace, symbol_map=listing)
    assert {call.name for call in found} == set(CALLEES)
    assert "inferred" in {call.begin for call in found}
    assert wrong_calls(found) == wrong_callers(found) == []


def test_rotation_chunks_read_alone_and_together(lttng, scenarios):
    with lttng.session() as trace:
        program = Phases(lttng, scenarios)
        lttng("rotate")
        program.finish()
    assert tree_of(trace) == "main(phases(first(leaf leaf) second(after)))"
    lone = sink("chrome", sorted((trace / "archives").iterdir())[1])
    assert [(call.depth, call.begin) for call in chrome_calls(lone.stdout)] == [
        (0, "inferred"), (1, "inferred"), (2, "inferred"), (3, "seen"), (2, "seen"), (3, "seen")]
    assert "regenerate statedump" in lone.stderr


def test_stop_and_start_is_a_gap_but_a_new_state_dump_is_not(lttng, scenarios):
    with lttng.session() as trace:
        program = Phases(lttng, scenarios)
        lttng("regenerate", "statedump")
        lttng.settle()
        program.go()
        lttng("stop")
        program.go()
        lttng("start")
        lttng.settle()
        program.finish()
    assert tree_of(trace) == ("main[cut](phases[cut](first(leaf leaf))) "
                              "main[inferred](phases[inferred](second[inferred](after)))")
    assert "/* gap: tracing was stopped */" in sink("text", trace).stdout


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture
def relay(lttng):
    ports = free_ports(3)
    urls = [f"--{name}-port=tcp://127.0.0.1:{port}"
            for name, port in zip(("control", "data", "live"), ports)]
    daemon = subprocess.Popen([need("lttng-relayd"), *urls, "-o", lttng.directory()],
                              env=lttng.env, cwd=lttng.home, stderr=subprocess.DEVNULL, **USER)

    def listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    until(lambda: all(map(listens, ports)), "the relay daemon")
    yield ports
    daemon.kill()
    daemon.wait()


def await_viewer(port):
    until(lambda: "1 client(s)" in babeltrace("-i", "lttng-live", f"net://127.0.0.1:{port}",
                                              env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout,
          "the viewer to attach")


@pytest.mark.parametrize("filters", [[], callstack()], ids=["alone", "filter"])
def test_live_text_appears_while_the_program_runs(lttng, scenarios, relay, tmp_path, filters):
    control, data, live = relay
    output = tmp_path / "live.txt"
    create = ["--live=100000", f"--set-url=net://127.0.0.1:{control}:{data}"]
    with lttng.session(create=create) as trace:
        url = f"net://127.0.0.1:{live}/host/{socket.gethostname()}/s{trace.parent.name}"
        viewer = subprocess.Popen(
            babeltrace_command("-i", "lttng-live", url, *filters, *component("sink", "text")),
            stdout=output.open("w"), stderr=subprocess.PIPE,
            env=plugin_env(ASAN_OPTIONS="detect_leaks=0"))
        try:
            await_viewer(live)
            program = Phases(lttng, scenarios)
            until(lambda: "leaf();" in output.read_text(), "the first call")
            assert bodies(output.read_text()) == ["main() {", "  phases() {", "    first() {",
                                                  "      leaf();"]
            program.finish()
            until(lambda: "/* main */" in output.read_text(), "the last call")
        finally:
            viewer.send_signal(signal.SIGINT)
            viewer.communicate()
    assert "gap" not in output.read_text()


def test_end_stops_the_reading_of_a_live_trace(lttng, scenarios, relay):
    """With no state dump, the second counts from main's entry, however slow the start was."""
    control, data, live = relay
    create = ["--live=100000", f"--set-url=net://127.0.0.1:{control}:{data}"]
    with lttng.session(create=create, events="lttng_ust_cyg_profile*") as trace:
        url = f"net://127.0.0.1:{live}/host/{socket.gethostname()}/s{trace.parent.name}"
        viewer = subprocess.Popen(
            babeltrace_command("-i", "lttng-live", url, *component("sink", "text", end="1s")),
            stdout=subprocess.PIPE, text=True, env=plugin_env(ASAN_OPTIONS="detect_leaks=0"))
        try:
            await_viewer(live)
            program = Phases(lttng, scenarios)
            text = viewer.communicate(timeout=TIMEOUT_S)[0]
            program.finish()
        finally:
            viewer.kill()
    assert viewer.returncode == 0
    assert [depth for found in entries(text).values() for _, depth in found] == [0, 1, 2, 3]
