"""sink.stacktrace.pprof, as the real pprof reads it."""

import collections
import json
import random
import re

import pytest

import synthetic
from harness import build, message, need, run, sink
from samples import perf_record
from synthetic import call, sample


class Profile:
    def __init__(self, directory, trace, **params):
        self.path = directory / "profile.pb.gz"
        self.result = sink("pprof", trace, path=self.path, **params)

    def pprof(self, *options):
        whole = ("-nodefraction=0", "-edgefraction=0", "-nodecount=100000", "-unit=ns")
        return run(need("go"), "tool", "pprof", *whole, *options, self.path).stdout

    def top(self, index, *options):
        """{name: (flat, cum)}"""
        lines = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*?)(?: \(\S*inline\))?$",
                           self.pprof("-top", f"-sample_index={index}", *options), re.M)
        return {name: (int(flat), int(cum)) for flat, cum, name in lines}

    def edges(self, index):
        """{(caller, callee): weight}, from -tree."""
        found = {}
        for block in self.pprof("-tree", f"-sample_index={index}").split("-+-")[2:-1]:
            lines = re.findall(r"^ *(\d+).*\| (  )?(.*?)(?: \(\S*inline\))?$", block, re.M)
            own = next(i for i, line in enumerate(lines) if not line[1])
            found.update({(name, lines[own][2]): int(weight) for weight, _, name in lines[:own]})
        return found


def report(trace, **params):
    return json.loads(sink("report", trace, format="json", **params).stdout)["functions"]


def report_top(trace, own, total):
    top = collections.defaultdict(lambda: (0, 0))
    for row in report(trace):
        top[row["name"]] = (top[row["name"]][0] + row[own], top[row["name"]][1] + row[total])
    return {name: figures for name, figures in top.items() if figures[1]}


def report_edges(trace, figure):
    return {(caller["name"], row["name"]): caller[figure] for row in report(trace, focus="*")
            for caller in row["callers"] if caller["name"] not in (None, row["name"])}


@pytest.fixture(scope="module")
def indexer(lttng):
    program = build(lttng.directory() / "indexer", "indexer.c", "-D_GNU_SOURCE", "-llttng-ust")
    return program, lttng.record(program, 4)


def test_its_top_and_tree_equal_the_report_of_a_real_program(indexer, tmp_path):
    _, trace = indexer
    profile = Profile(tmp_path, trace)
    assert profile.top("time") == report_top(trace, "self", "total")
    assert {name: flat for name, (flat, _) in profile.top("calls").items()} == {
        row["name"]: row["calls"] for row in report(trace)}
    assert profile.edges("time") == report_edges(trace, "total") != {}


def test_mappings_build_ids_and_threads(indexer, tmp_path):
    program, trace = indexer
    build_id = re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", program).stdout)[1]
    profile = Profile(tmp_path, trace)
    assert f"File: indexer\nBuild ID: {build_id}\nType: time\n" in profile.pprof("-top")
    assert re.search(r"0x[1-9a-f]\w* M=1 hash_word \S*/indexer.c:15 ", profile.pprof("-raw"))
    assert "main" not in profile.top("time", "-tagfocus=thread=worker")
    assert list(profile.top("time", "-tagignore=thread=worker")) == ["main"]
    assert "thread:" not in Profile(tmp_path, trace, per_thread=False).pprof("-raw")


def test_calls_are_placed_on_their_callers_lines(lttng, tmp_path):
    program = build(lttng.directory() / "indexer", "indexer.c", "-D_GNU_SOURCE", "-llttng-ust")
    trace = lttng.record(program, 5, preload=["liblttng-ust-cyg-profile.so"])
    profile = Profile(tmp_path, trace)
    assert profile.top("time") == report_top(trace, "self", "total")
    lines = profile.top("calls", "-lines", "-focus=read_block")
    assert [cum for name, (_, cum) in lines.items() if name.endswith("indexer.c:44")] == [1]


@pytest.mark.parametrize("seed", range(2))
def test_its_top_equals_the_report_of_a_lossy_recursive_trace(seed, tmp_path):
    rng = random.Random(seed)
    trace = synthetic.write(tmp_path / "trace", *(synthetic.random_calls(rng, tid)
                                                  for tid in (1, 2, 3)))
    assert Profile(tmp_path, trace).top("time") == report_top(trace, "self", "total")


def test_real_samples_keep_their_lines_and_inlined_frames(tmp_path):
    program = build(tmp_path / "sampled", "sampled.c", flags=("-g", "-O2", "-pthread"))
    trace = tmp_path / "perf.data"
    perf_record(trace, "--call-graph", "dwarf", "--", program, 100)
    profile = Profile(tmp_path, trace)
    own = ("main", "work", "recurse", "leaf", "stir")
    for index, figures in [("samples", ("self_samples", "samples")),
                           ("sampled_time", ("sampled_self", "sampled_total"))]:
        top, expected = profile.top(index), report_top(trace, *figures)
        assert [top[name] for name in own] == [expected[name] for name in own]
        assert sum(flat for flat, _ in top.values()) == sum(flat for flat, _ in expected.values())
    assert re.search(r" stir \S*sampled.c:2[12] s=\d+\n +leaf \S*sampled.c:27 ",
                     profile.pprof("-raw"))


def test_calls_and_samples_have_values_of_their_own(tmp_path):
    profile = Profile(tmp_path, synthetic.write(
        tmp_path / "trace", call("main", 0, 100), sample(10, "main;work", count=3, tid=2),
        sample(20, "work", problem="stack copy too short", tid=2)))
    assert "calls/count time/nanoseconds[dflt] samples/count\n" in profile.pprof("-raw")
    assert profile.top("time") == {"main": (100, 100)}
    assert profile.top("samples") == {"work": (4, 4), "main": (0, 3), "[incomplete stack]": (0, 1)}


def test_guesses_and_caveats_are_shown(tmp_path):
    profile = Profile(tmp_path, synthetic.write(
        tmp_path / "trace", call("main", 0, None, call("f", 1000, 3000)), synthetic.caveats(3000)))
    assert profile.top("time", "-tagfocus=untimed=true") == {"main": (1000, 1000)}
    shown = profile.pprof("-top")
    assert "Incomplete: the disk was full" in shown and "Filtered: calls under 1us" in shown


def test_hostile_names_stay_text(tmp_path):
    profile = Profile(tmp_path, synthetic.write(tmp_path / "trace", synthetic.hostile()))
    assert len(profile.top("calls")) == len(synthetic.HOSTILE_NAMES)
    assert not set("\x1b\x07\u202e") & set(profile.pprof("-raw"))


def test_a_deep_stack_ends_in_one_frame(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.nested(["f"] * 1000))
    profile = Profile(tmp_path, trace, max_levels=200)
    assert profile.top("calls") == {"[deeper]": (800, 800), "f": (200, 1000)}
    assert "more than 200 levels" in message(profile.result)
