"""sink.stacktrace.tree"""

import collections
import json
import random

import pytest

import synthetic
from harness import build, calls, message, sink
from synthetic import call, sample


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return synthetic.write(
        tmp_path_factory.mktemp("tree") / "trace", synthetic.thread(2, "worker"),
        call("main", 0, 10000,
             call("parse", 1000, 5000, call("read", 2000, 4000), call("tiny", 4100, 4110)),
             call("run", 5000, 6000, call("read", 5200, 5700))),
        call("parse", 0, 2000, call("read", 500, 1500), tid=2))


def text(trace, **params):
    return sink("tree", trace, **params).stdout


def rows(trace, **params):
    """{path: row}. A path starts with the tree's first level."""
    found, todo = {}, [((), json.loads(text(trace, format="json", **params)))]
    for path, row in todo:
        found[path] = row
        todo += [((*path, child["name"]), child) for child in row["children"]]
    del found[()]
    return found


def test_from_the_top_down(trace):
    assert text(trace) == """\
  Share        Total         Self      Calls  Function
 83.33%    10.000 us     5.000 us          1  main
 33.33%     4.000 us     1.990 us          1    parse
 16.67%     2.000 us     2.000 us          1      read
  0.08%     0.010 us     0.010 us          1      [1 more]
  8.33%     1.000 us     0.500 us          1    run
  4.17%     0.500 us     0.500 us          1      read
 16.67%     2.000 us     1.000 us          1  parse
  8.33%     1.000 us     1.000 us          1    read
"""


def test_inverted(trace):
    assert text(trace, inverted=True, min_share="10%") == """\
  Share         Self      Calls  Function, and under it its callers
 41.67%     5.000 us          1  main
 29.17%     3.500 us          3  read
 25.00%     3.000 us          2    parse
 16.67%     2.000 us          1      main
  4.17%     0.500 us          1    [1 more]
 24.92%     2.990 us          2  parse
 16.58%     1.990 us          1    main
  4.25%     0.510 us          2  [2 more]
"""


def test_a_focus_joins_a_function_from_all_its_paths(trace):
    def totals(**params):
        return {" ".join(path): row["total"] for path, row in rows(trace, **params).items()}
    assert totals(focus="pars*") == {"parse": 6000, "parse read": 3000, "parse tiny": 10}
    assert totals(focus="parse", inverted=True) == {"parse": 6000, "parse main": 4000}
    assert totals(focus="run", per_thread=True) == {
        "thread 1": 1000, "thread 1 run": 1000, "thread 1 run read": 500}


def test_a_small_focus_is_still_shown_with_its_callers(trace):
    assert [line.split()[-1] for line in text(trace, focus="tiny", inverted=True).splitlines()] == [
        "callers", "tiny", "parse", "main"]


def test_a_focus_that_matches_nothing_says_so(trace):
    assert "`focus` matches no function" in message(sink("tree", trace, focus="pars"))


@pytest.mark.parametrize("sort, order", [
    ("total", "main read parse run tiny"), ("calls", "read parse main run tiny"),
    ("name", "main parse read run tiny")])
def test_sorting(trace, sort, order):
    assert [path[0] for path in rows(trace, inverted=True, sort=sort)][:5] == order.split()


@pytest.mark.parametrize("seed", range(3))
def test_every_view_adds_up_the_calls_of_a_lossy_recursive_trace(seed, tmp_path):
    rng = random.Random(seed)
    trace = synthetic.write(tmp_path / "trace", *(synthetic.random_calls(rng, tid)
                                                  for tid in (1, 2, 3)))
    down, up, into = (collections.defaultdict(lambda: [0, 0, 0]) for _ in range(3))
    for stack, one, own in synthetic.stacks_of(calls(trace)):
        down[stack] = [a + b for a, b in zip(down[stack], (1, one.duration, own))]
        to_a = stack[:len(stack) - stack[::-1].index("a")] if "a" in stack else ()
        for tree, path in (up, stack), (into, to_a):
            for size in range(1, len(path) + 1):
                tree[path[::-1][:size]][0] += path == stack
                tree[path[::-1][:size]][1] += own

    def figures(**params):
        return {path: [row["calls"], row["total"], row["self"] or 0]
                for path, row in rows(trace, **params).items()}
    assert figures() == down
    assert figures(inverted=True) == up
    assert figures(inverted=True, focus="a") == into
    report = json.loads(sink("report", trace, format="json", focus="a").stdout)["functions"][0]
    assert into["a",][:2] == [report["calls"], report["total"]]
    assert figures(focus="a")["a",][1] == report["total"]


def test_samples(tmp_path):
    trace = synthetic.write(tmp_path / "trace", sample(1, "main;work", count=3, period=3000),
                            sample(2, "work", period=1000, problem="stack copy too short"))
    assert text(trace) == """\
  Share        Total         Self  Function
 75.00%            3            0  main
 75.00%            3            3    work
 25.00%            1               [incomplete stack]
 25.00%            1            1    work

The figures count samples.
"""
    assert {path: (row["total"], row["calls"]) for path, row in
            rows(trace, weight="time", inverted=True).items()} == {
        ("work",): (4000, None), ("work", "main"): (3000, None),
        ("work", "[incomplete stack]"): (1000, None)}


def test_waiting_time(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.state(0, "running"),
                            call("main", 0, 100, call("query", 20, 80)), synthetic.blocked(30, 70))
    assert [(row["total"], row["self"]) for row in rows(trace, weight="waiting").values()] == [
        (40, 0), (40, 40)]
    assert "The figures count waiting time." in text(trace, weight="waiting")


def test_guesses_and_caveats_are_shown(tmp_path):
    trace = synthetic.write(tmp_path / "trace", call("main", 0, None, call("f", 1000, 3000)),
                            synthetic.caveats(3000))
    shown = text(trace)
    assert "~3.000 us" in shown and "~2.000 us" not in shown and "A time with ~" in shown
    assert "Incomplete: the disk was full." in shown and "Filtered: calls under 1us" in shown
    tree = json.loads(text(trace, format="json"))
    assert "the disk was full" in tree["incomplete"] and len(tree["filtered"]) == 1
    assert tree["children"][0]["has_untimed"]


def test_hostile_names_stay_text(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.hostile())
    assert sorted(name for name, in rows(trace)) == sorted(synthetic.HOSTILE_NAMES)
    lines = text(trace, per_thread=True).split("\n")
    assert len(lines) == len(synthetic.HOSTILE_NAMES) + 3
    assert not set("\x1b\x07\r\t\u202e") & set("".join(lines))


def test_overloads_with_one_short_name_stay_apart(lttng):
    trace = lttng.record(build(lttng.directory() / "names", "names.cc", compiler="g++"))
    shown = text(trace, names="short", min_share="0")
    assert "geo::f [int]\n" in shown and "geo::f [double]\n" in shown
    assert ("main", "geo::f(double)") in rows(trace)


def test_a_deep_stack_is_summed_up_below_max_levels(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.nested(["f"] * 20000))
    for inverted in False, True:
        lines = text(trace, inverted=inverted).splitlines()
        assert len(lines) == 258 and lines[-1].endswith("[1 more]")


@pytest.mark.parametrize("share", ["", "half", "-1%", "101", "1%%", "nan"])
def test_a_wrong_share_is_named(trace, share):
    result = sink("tree", trace, check=False, min_share=share)
    assert result.returncode == 1 and "`min-share` must be a percentage" in message(result)
