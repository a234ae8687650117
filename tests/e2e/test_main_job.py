"""From a real LTTng recording of a program with a known call tree to each sink."""

import collections
import itertools
import os
import random
import re
import shutil

import pytest

from harness import (babeltrace, build, calls, callstack, chrome_calls, need, need_headers,
                     perfetto, run, shared, sink, strict_json, trees)
from outputs import by_track, entries, stacks, uftrace
from recorder import FAST, VERBOSE


def generate(seed, threads=4, functions=30):
    """C source, and each thread's true [(name, depth)]."""
    dice = random.Random(seed)
    callees = [[dice.randrange(functions) for _ in range(dice.randint(1, 3))]
               for _ in range(functions)]

    def walk(index, budget, depth):
        yield f"f{index}", depth
        for callee in callees[index] if budget else ():
            yield from walk(callee, budget - 1, depth + 1)

    source = ["#define _GNU_SOURCE", "#include <pthread.h>", "#include <sched.h>"]
    source += [f"static void f{i}(int);" for i in range(functions)]
    for i in range(functions):
        body = "".join(f"f{callee}(n - 1);" for callee in callees[i])
        source.append(f"static void f{i}(int n) {{ if (n) {{ {body} }} else sched_yield(); }}")
    source += [f"static void *t{i}(void *p) {{ f{i}(7); return p; }}" for i in range(threads)]
    source += [f"int main(void) {{ pthread_t t[{threads}];",
               *(f"pthread_create(t + {i}, 0, t{i}, 0);" for i in range(threads)),
               *(f"pthread_join(t[{i}], 0);" for i in range(threads)), "}"]
    truth = [[(f"t{i}", 0), *walk(i, 7, 1)] for i in range(threads)]
    return "\n".join(source), sorted([[("main", 0)]] + truth)


def build_generated(lttng, seed=7, threads=4):
    directory = lttng.directory()
    source, truth = generate(seed, threads)
    (directory / "tree.c").write_text(source)
    return build(directory / "tree", directory / "tree.c"), truth


@pytest.fixture(scope="module")
def generated(lttng):
    return build_generated(lttng)


@pytest.fixture(scope="module", params=[FAST, VERBOSE], ids=["fast", "verbose"])
def routes(request, lttng):
    """Each way to a sink, and the truth. The saved CTF is of a program that is then deleted."""
    program, truth = build_generated(lttng)
    trace = lttng.record(program, preload=[request.param])
    gone = shutil.copy(program, program.with_name("gone"))
    saved = program.with_name("saved")
    babeltrace(lttng.record(gone, preload=[request.param]), *callstack(),
               "-c", "sink.ctf.fs", "-p", f'path="{saved}"')
    os.unlink(gone)
    return {"alone": [trace], "debug-info": ["--debug-info", trace],
            "filter": [trace, *callstack()], "both": ["--debug-info", trace, *callstack()],
            "saved": [saved]}, truth


@pytest.mark.parametrize("route", ["alone", "debug-info", "filter", "saved"])
def test_every_call_has_its_true_name_depth_and_order(routes, route, tmp_path):
    graph, truth = routes[0][route], routes[1]
    assert sum(map(len, truth)) > 500
    for options in ({}, {"group": True}):
        result = sink("text", graph, **options)
        assert sorted(entries(result.stdout).values()) == truth and result.stderr == ""
    assert sorted(by_track(calls(graph)).values()) == truth
    sink("uftrace", graph, path=tmp_path / "data")
    assert sorted(entries(uftrace("replay", tmp_path / "data")).values()) == truth


@pytest.mark.parametrize("name", ["text", "chrome"])
def test_every_route_gives_the_same_bytes(routes, name, tmp_path):
    graphs = routes[0]
    babeltrace(*graphs["filter"], "-c", "sink.ctf.fs", "-p", f'path="{tmp_path}/ctf"')
    expected = sink(name, graphs["alone"]).stdout
    for graph in (graphs["alone"], graphs["debug-info"], graphs["filter"], graphs["both"],
                  [tmp_path / "ctf"], [tmp_path / "ctf", *callstack()]):
        assert sink(name, graph).stdout == expected


def test_perfetto_counts_the_same_calls(routes, tmp_path):
    sink("chrome", routes[0]["both"], path=tmp_path / "t.json")
    summary = perfetto(tmp_path / "t.json")
    assert (summary["slices"], summary["errors"]) == (sum(map(len, routes[1])), [])
    ours = chrome_calls((tmp_path / "t.json").read_text())
    rows, threads = perfetto(
        tmp_path / "t.json",
        "select tid, s.name, depth, dur from slice s join thread_track t on track_id = t.id "
        "join thread using (utid) order by tid, ts",
        "select distinct t.name t, p.name p from thread t join process p using (upid) where tid")
    # The importer reads microseconds as doubles, and rounds down.
    assert [tuple(row.values()) for row in rows] == [
        (call.track, call.name, call.depth, pytest.approx(call.duration, abs=1)) for call in ours]
    assert threads == [{"t": "tree", "p": "tree"}]


def test_chrome_has_exact_times_and_source_lines(routes):
    trace = routes[0]["alone"]
    main = next(call for call in calls(trace) if call.name == "main")
    first = re.search(r"\[(\d+)\.(\d+)\].*func_entry", babeltrace("--clock-seconds", *trace).stdout)
    assert main.start == int(first[1] + first[2])
    path, line = main.args["source"].rsplit(":", 1)
    assert open(path).read().splitlines()[int(line) - 1].startswith("int main")


def test_uftrace_commands_work_without_the_binary(routes, tmp_path):
    data = tmp_path / "data"
    sink("uftrace", routes[0]["saved"], path=data)
    total = sum(map(len, routes[1]))
    assert re.search(r"main\(\)(;| \{) /\* \S+/tree\.c:\d+ \*/",
                     uftrace("replay", data, "--srcline"))
    assert sum(int(line.split()[0]) for line in
               uftrace("report", data, "-f", "call").splitlines()[2:]) == total
    assert "(1) t3" in uftrace("graph", data)
    assert uftrace("dump", data).count("[entry]") == total
    events = strict_json(uftrace("dump", data, "--chrome"))["traceEvents"]
    assert sum(event["ph"] == "B" for event in events) == total
    assert re.search(r"number of tasks\s*: 5", uftrace("info", data))
    screen = run(need("script"), "-qec", f"{need('uftrace')} tui -d {data}", "/dev/null",
                 input="q", env={**os.environ, "TERM": "xterm"}).stdout
    assert "t3" in screen or "gone" in screen


SUBSETS = [subset for size in range(4)
           for subset in itertools.combinations(["ip", "vpid", "vtid"], size)]


@pytest.mark.parametrize("contexts", SUBSETS, ids=lambda subset: "+".join(subset) or "none")
def test_any_subset_of_contexts_works(lttng, generated, contexts):
    program, truth = generated
    if "vtid" not in contexts:
        source, truth = generate(3, threads=1)
        source = re.sub(r"int main.*", "int main(void) { t0(0); }", source, flags=re.S)
        program = lttng.directory() / "single"
        program.with_suffix(".c").write_text(source)
        build(program, program.with_suffix(".c"))
        truth = [[("main", 0)] + [(name, depth + 1) for name, depth in truth[1]]]
    result = sink("text", lttng.record(program, contexts=contexts))
    assert sorted(entries(result.stdout).values()) == truth
    assert ("--type=vtid" in result.stderr) == ("vtid" not in contexts)


def test_mixed_threads_are_warned_of_even_once_saved(lttng, generated, tmp_path):
    trace = lttng.record(generated[0], contexts=["ip", "vpid"])
    babeltrace(trace, *callstack(), "-c", "sink.ctf.fs", "-p", f'path="{tmp_path}/ctf"')
    for graph in (trace, [trace, *callstack()], tmp_path / "ctf"):
        assert sink("text", graph).stderr.count("right only if one thread ran") == 1


def test_several_traces_keep_their_own_threads(lttng, generated):
    program, truth = generated
    traces = [lttng.record(program, contexts=["vtid", "vpid"]) for _ in range(2)]
    assert sorted(by_track(calls(traces)).values()) == sorted(2 * truth)


def test_call_counts_equal_those_of_uftrace_record(lttng):
    need_headers("stb/stb_image_write.h", "nlohmann/json.hpp")
    program = build(lttng.directory() / "foreign", "foreign.cc", compiler="g++")
    theirs = program.with_name("theirs")
    run(need("uftrace"), "record", "--no-libcall", "--no-event", "-d", theirs, program)
    report = uftrace("report", theirs, "--demangle=no", "-f", "call").splitlines()[2:]
    expected = collections.Counter()
    for count, name in map(str.split, report):
        expected[name] += int(count)
    found = calls(lttng.record(program), demangle=False)
    ours = collections.Counter(call.name for call in found)

    # A constructor or destructor has two names for one address.
    def merged(counts):
        return sorted((re.sub(r"(CI?|D)[12]", r"\1", name), n) for name, n in counts.items())
    assert len(expected) > 300 and merged(ours) == merged(expected)


@pytest.mark.parametrize("name, times", [
    ("glxgears-cyg-profile", [1378850463600000000, 1378850463770000000, 1378850463868753000]),
    ("glxgears-cyg-profile-fast", [1379361250310000000, 1379361250498400000, 1379361250499759000]),
])
def test_glxgears_has_its_published_stacks(name, times):
    data = shared("data/lttng/glxgears")
    found = calls(data / name, symbol_map=data / "cyg-profile-mapping.txt")
    assert [" ".join(call.name for call in found if 0 <= time - call.start <= call.duration)
            for time in times] == [
        "main make_window", "main init gear", "main event_loop draw_frame current_time"]
    assert [call.name for call in found if call.end == "cut"] == [
        "main", "event_loop", "draw_frame"]
    assert len(found) == (2582 if "fast" in name else 2490) and len(trees(found)) == 1
    assert all(stack.startswith("main") for stack in stacks(found))
