"""sink.stacktrace.flamegraph"""

import collections
import pathlib
import random
import xml.etree.ElementTree as ElementTree

import pytest

import synthetic
from harness import calls, message, need, run, sink, skip
from synthetic import HOSTILE_NAMES, call, gap, sample, thread, write

SVG = "{http://www.w3.org/2000/svg}"
FLAMEGRAPH_PL = pathlib.Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")

PROGRAM = call("main", 0, 1000,
               call("parse", 100, 400, call("next", 150, 200), call("next", 250, 300),
                    file="src/parse.c", line=12),
               call("run", 400, 900, call("next", 500, 600), call("operator()", 600, 700)))
SAMPLES = (sample(10, "main;work", count=3, period=3000) + sample(20, "main", period=1000)
           + sample(30, "main;work", count=2, period=2000))


def folded(trace, **params):
    return sink("flamegraph", trace, format="folded", **params).stdout.splitlines()


def frames(svg):
    """Each frame's element, by the lines of its tooltip."""
    return {tuple(element.find(f"{SVG}title").text.split("\n")): element
            for element in ElementTree.fromstring(svg).iter(f"{SVG}svg")
            if "data-span" in element.attrib}


def summary(svg):
    return ElementTree.fromstring(svg).find(".//*[@id='summary']").text


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return write(tmp_path_factory.mktemp("program"), PROGRAM)


def test_folded_stacks_weigh_self_time(program):
    assert folded(program) == ["main 200", "main;parse 200", "main;parse;next 100", "main;run 300",
                               "main;run;next 100", "main;run;operator() 100"]


def test_weight_can_be_calls(program):
    assert folded(program, weight="calls")[:3] == ["main 1", "main;parse 1", "main;parse;next 2"]


def test_inverted_stacks_start_with_the_innermost_function(program):
    assert folded(program, inverted=True)[:3] == [
        "main 200", "next;parse;main 100", "next;run;main 100"]


def test_threads_are_added_up_unless_asked_for(tmp_path):
    write(tmp_path, thread(2, "worker"), call("f", 0, 10, call("g", 2, 5)), call("f", 0, 20, tid=2))
    assert folded(tmp_path) == ["f 27", "f;g 3"]
    assert folded(tmp_path, per_thread=True) == [
        "thread_1;f 7", "thread_1;f;g 3", "worker (2);f 20"]
    assert folded(tmp_path, per_thread=True, inverted=True)[1] == "thread_1;g;f 3"


def test_callers_learnt_late_become_roots_back_to_the_last_gap(tmp_path):
    write(tmp_path, call("lone", 10, 20), gap(30),
          call("main", None, 100, call("loop", None, 60, call("f", 40, 50)), call("f", 70, 80)))
    assert folded(tmp_path, weight="calls") == [
        "lone 1", "main 1", "main;f 1", "main;loop 1", "main;loop;f 1"]


@pytest.mark.parametrize("selection", [
    {}, dict(hide="a", max_depth=4, begin="500ns", end="2us"), dict(functions="b", exclude="c"),
    dict(min_duration="60ns")], ids=["all", "window", "subtrees", "long"])
def test_stacks_equal_the_timeline_on_random_broken_traces(tmp_path, selection):
    rng = random.Random(1)
    write(tmp_path, *(synthetic.random_calls(rng, tid) for tid in range(1, 40)))
    expected = collections.Counter()
    for stack, _, self_time in synthetic.stacks_of(calls(tmp_path, **selection)):
        expected[stack] += self_time
    for order in 1, -1:
        lines = [f"{';'.join(stack[::order])} {time}" for stack, time in expected.items() if time]
        assert sorted(folded(tmp_path, inverted=order < 0, **selection)) == sorted(lines)


def test_samples_use_their_weights(tmp_path):
    write(tmp_path, SAMPLES)
    assert folded(tmp_path) == ["main 1", "main;work 5"]
    assert folded(tmp_path, weight="time") == ["main 1000", "main;work 5000"]


def test_an_unfinished_stack_does_not_pass_for_a_root(tmp_path):
    write(tmp_path, sample(1, "work;leaf", problem="stack copy too short"))
    assert folded(tmp_path) == ["[incomplete stack];work;leaf 1"]


def test_samples_of_two_events_are_flagged_and_can_be_told_apart(tmp_path):
    write(tmp_path, sample(1, "f", event="cycles"), sample(2, "g", event="faults"))
    assert 'choose one with samples="cycles"' in sink("flamegraph", tmp_path).stderr
    assert folded(tmp_path, samples="fault*") == ["g 1"]


def test_calls_and_samples_are_never_added_up(tmp_path):
    write(tmp_path, call("f", 0, 50), SAMPLES)
    assert folded(tmp_path) == ["f 50"]
    assert folded(tmp_path, weight="samples") == ["main 1", "main;work 5"]


@pytest.mark.parametrize("records, weight, problem", [
    (PROGRAM, "samples", "no samples"),
    (SAMPLES, "calls", "do not count calls"),
    (sample(1, "f"), "time", "how much time"),
], ids=["samples", "calls", "time"])
def test_a_weight_that_the_trace_lacks_is_refused(tmp_path, records, weight, problem):
    result = sink("flamegraph", write(tmp_path, records), weight=weight, check=False)
    assert result.returncode and problem in message(result) and not result.stdout


def test_functions_of_one_name_share_a_line_but_not_a_frame(tmp_path):
    write(tmp_path, call("init", 0, 10, file="a.c"), call("init", 10, 30, file="b.c"))
    assert folded(tmp_path) == ["init 30"]
    assert [lines[2:] for lines in frames(sink("flamegraph", tmp_path).stdout)] == [
        (), ("a.c",), ("b.c",)]


def test_frames_lie_on_their_callers_in_proportion(program):
    places = [(lines[0], float(element.get("x")[:-1]), float(element.get("width")[:-1]),
               int(element.get("y")))
              for lines, element in frames(sink("flamegraph", program).stdout).items()]
    assert places[:3] == [("all", 0, 100, -18), ("main", 0, 100, -36), ("parse", 0, 30, -54)]
    assert places[4:] == [("run", 30, 50, -54), ("operator()", 40, 10, -72)]


def test_a_tooltip_has_times_and_the_source(program):
    assert ("parse", "0.300 us (30.00%), self 0.200 us", "src/parse.c:12") in frames(
        sink("flamegraph", program).stdout)


def test_the_picture_owns_up_to_gaps_and_unseen_ends(tmp_path):
    svg = sink("flamegraph", write(tmp_path, call("f", 0, None, call("g", 1, 9)), gap(20))).stdout
    assert "the trace has 1 gap" in summary(svg)
    assert [lines[0] for lines in frames(svg) if "was not seen" in lines[-1]] == ["f"]


def test_what_the_recording_lacks_is_shown_and_survives_folding(tmp_path):
    trace = write(tmp_path / "trace", call("f", 0, 9, call("g", 1, 2)), synthetic.caveats(20))
    said = ["Incomplete: the disk was full", "Filtered: calls under 1us were left out"]
    assert folded(trace) == [*(f"[{line}] 0" for line in said), "f 8", "f;g 1"]
    sink("flamegraph", trace, format="folded", path=tmp_path / "stacks")
    for source in trace, tmp_path / "stacks":
        svg = ElementTree.fromstring(sink("flamegraph", source).stdout)
        assert [line.text for line in svg.findall(f".//*[@class='caveat']/{SVG}text")] == said


def test_labels_are_short_and_folded_stacks_full_unless_asked(tmp_path):
    name = "int Cart<int>::add(long)"
    write(tmp_path, call(name, 0, 9))
    for params, label in ({}, "Cart::add"), (dict(names="full"), name):
        lines, frame = list(frames(sink("flamegraph", tmp_path, **params).stdout).items())[1]
        assert (lines[0], lines[-1]) == ("Cart::add", f"full name: {name}")
        assert "".join(frame.find(f"{SVG}text").itertext()) == label
    assert folded(tmp_path) + folded(tmp_path, names="short") == [f"{name} 9", "Cart::add 9"]


def test_a_trace_without_a_clock_says_its_unit(tmp_path):
    svg = sink("flamegraph", write(tmp_path, PROGRAM, unit="instructions")).stdout
    assert summary(svg) == "1000 instructions in all"


def test_an_empty_selection_gives_a_picture_that_says_so(program):
    assert summary(sink("flamegraph", program, functions="none").stdout) == "Nothing to draw"


def test_the_widest_frames_are_kept_with_their_callers(tmp_path):
    write(tmp_path, call("a", 0, 10, call("b", 0, 10, call("c", 0, 10))), call("d", 10, 30))
    svg = sink("flamegraph", tmp_path, max_frames=3).stdout
    assert [lines[0] for lines in frames(svg)] == ["all", "a", "b", "d"]
    assert "leaves out the narrowest 1" in summary(svg)


def test_frames_link_to_their_source_but_never_to_a_script(tmp_path):
    write(tmp_path, PROGRAM, call("evil", 2000, 2010, url="javascript:alert(1)"),
          call("sly", 2020, 2030, url=" JavaScript:alert(1)"))
    svg = sink("flamegraph", tmp_path, source_url="https://code.test/{file}?a&b#L{line}").stdout
    assert [link.get("href") for link in ElementTree.fromstring(svg).iter(f"{SVG}a")] == [
        "https://code.test/src/parse.c?a&b#L12"]


def test_levels_beyond_the_limit_become_one_frame(tmp_path):
    write(tmp_path, synthetic.nested("abcd"))
    assert folded(tmp_path, max_levels=2, weight="calls") == ["a 1", "a;b 1", "a;b;[deeper] 2"]
    assert folded(tmp_path, max_levels=3, weight="calls", inverted=True)[-1] == "d;c;b;[deeper] 1"


@pytest.mark.parametrize("enters", [True, False], ids=["entered", "learnt late"])
def test_70000_levels_need_no_deep_c_stack(tmp_path, enters):
    write(tmp_path, synthetic.nested(["f"] * 70000, enters))
    result = sink("flamegraph", tmp_path, format="folded", weight="calls")
    assert result.stdout.endswith(f"{'f;' * 2048}[deeper] {70000 - 2048}\n")
    assert "max-levels=0" in result.stderr
    whole = sink("flamegraph", tmp_path, weight="calls", max_levels=0, max_frames=0).stdout
    assert whole.count("data-span") == 70001


def test_hostile_names_are_one_frame_each_for_flamegraph_pl(tmp_path):
    lines = folded(write(tmp_path, synthetic.hostile()))
    assert len(lines) == len(HOSTILE_NAMES)
    assert all(line.isprintable() and ";" not in line and line.endswith(" 5") for line in lines)
    if not FLAMEGRAPH_PL.exists():
        skip("flamegraph.pl (libdevel-nytprof-perl) is not installed")
    drawn = run(need("perl"), FLAMEGRAPH_PL, input="\n".join(lines) + "\n")
    assert drawn.stdout.count("(5 samples, 5.00%)</title>") == len(lines) and not drawn.stderr
