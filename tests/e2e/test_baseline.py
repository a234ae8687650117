"""Recordings and folded stacks as baselines: the differential flame graph, and the report."""

import collections
import json
import random
import xml.etree.ElementTree as ElementTree

import pytest

import synthetic
from command import command
from harness import build, message, need, run, sink, skip
from synthetic import call, gap, sample, write
from test_flamegraph import FLAMEGRAPH_PL, SVG, folded

BEFORE = call("main", 0, 1000, call("parse", 0, 200), call("run", 200, 600, call("old", 200, 400)),
              call("save", 600, 900))
AFTER = call("main", 0, 1000, call("parse", 0, 500), call("run", 500, 650, call("new", 500, 550)),
             call("save", 650, 950))


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return write(tmp_path_factory.mktemp("runs") / "before", BEFORE)


@pytest.fixture(scope="module")
def after(before):
    return write(before.with_name("after"), AFTER)


class Picture:
    """`frames` holds each frame's name, the legend's word for its colour, and its figures."""

    def __init__(self, trace, baseline, **params):
        self.root = ElementTree.fromstring(
            sink("flamegraph", trace, baseline=baseline, **params).stdout)
        legend = self.root.find(".//*[@id='legend']")
        words = {box.get("fill"): text.text for box, text in zip(legend[::2], legend[1::2])}
        self.basis = legend[-1].text
        self.elements = list(self.root.find(".//*[@id='frames']"))
        self.frames = [(lines[0], words.get(element.find(f"{SVG}rect").get("fill")), lines[1])
                       for element in self.elements
                       for lines in [element.find(f"{SVG}title").text.split("\n")]]
        self.colours = {name: colour for name, colour, _ in self.frames if colour}


def sampled(path, period, **milliseconds):
    return write(path, *(sample(1, f"main;{name}", time * 10**6 // period, time * 10**6)
                         for name, time in milliseconds.items()))


def test_frames_are_coloured_by_their_change_and_gone_stacks_stand_beside_them(before, after):
    picture = Picture(after, before)
    assert picture.frames == [
        ("all", "same", "1.000 us (100.00%); baseline 1.000 us, +0.0%"),
        ("[only in the baseline]", None, "its gone stacks had 0.200 us"),
        ("main", "same", "1.000 us (100.00%), self 0.050 us; baseline 1.000 us, +0.0%"),
        ("parse", "+100%", "0.500 us (50.00%), self 0.500 us; baseline 0.200 us, +150.0%"),
        ("run", "−50%", "0.150 us (15.00%), self 0.100 us; baseline 0.400 us, -62.5%"),
        ("new", "new", "0.050 us (5.00%), self 0.050 us; new"),
        ("save", "same", "0.300 us (30.00%), self 0.300 us; baseline 0.300 us, +0.0%"),
        ("main", None, "its gone stacks had 0.200 us"),
        ("run", None, "its gone stacks had 0.200 us"),
        ("old", "gone", "gone; baseline 0.200 us")]
    assert picture.elements[-1].get("data-span") == "3 1000 200"
    assert picture.basis == "Change since before"


@pytest.mark.parametrize("shape", [{}, dict(inverted=True), dict(hide="a", weight="calls")],
                         ids=["upright", "inverted", "selected"])
def test_a_comparison_holds_every_stack_of_both_runs(tmp_path, shape):
    rng = random.Random(4)
    runs = [write(tmp_path / name, *(synthetic.random_calls(rng, tid) for tid in range(1, 6)))
            for name in "ab"]
    expected = collections.defaultdict(lambda: ["0", "0"])
    for column, trace in enumerate(runs):
        for stack, weight in map(str.split, folded(trace, **shape)):
            expected[stack][column] = weight
    caveat, *lines = folded(runs[1], baseline=runs[0], **shape)
    assert caveat.startswith("[Baseline: Incomplete") and sorted(lines) == sorted(
        " ".join([stack, *weights]) for stack, weights in expected.items())


def test_flamegraph_pl_takes_a_folded_comparison(before, after):
    if not FLAMEGRAPH_PL.exists():
        skip("flamegraph.pl (libdevel-nytprof-perl) is not installed")
    drawn = run(need("perl"), FLAMEGRAPH_PL, input="\n".join(folded(after, baseline=before)) + "\n")
    assert "parse (500 samples, 50.00%; +30.00%)" in drawn.stdout


def test_another_sampling_rate_is_no_change_and_few_samples_are_not_sure(tmp_path):
    picture = Picture(sampled(tmp_path / "b", 250_000, steady=500, slower=300, rare=2),
                      sampled(tmp_path / "a", 1_000_000, steady=500, slower=200, rare=1))
    assert picture.colours == {"all": "+5%", "main": "+5%", "steady": "same", "slower": "+25%",
                               "rare": "+100%"}
    assert "multiplied by 4 for its other rate" in picture.basis
    assert [name for name, _, figures in picture.frames if "too few samples" in figures] == ["rare"]


def test_folded_stacks_are_compared_by_share_unless_their_unit_is_given(after, tmp_path):
    (tmp_path / "old.folded").write_text("main 2\nmain;parse 10\nmain;save 6\nmain;run 2\n")
    picture = Picture(after, tmp_path / "old.folded")
    assert picture.basis.startswith("Change of share") and picture.colours["parse"] == "same"
    assert picture.frames[2][2].endswith("; baseline 50.00%, +0.0%")
    assert Picture(after, tmp_path / "old.folded", baseline_period="100ns").colours[
        "parse"] == "−50%"
    assert Picture(after, tmp_path / "old.folded", compare="amounts").colours["parse"] == "+100%"


def test_names_match_their_folded_spelling(tmp_path):
    trace = write(tmp_path / "trace", synthetic.hostile())
    sink("flamegraph", trace, format="folded", path=tmp_path / "old.folded")
    picture = Picture(trace, tmp_path / "old.folded")
    assert {colour for _, colour, _ in picture.frames} == {"same"}


def test_a_run_with_nothing_left_shows_what_is_gone(before, after):
    assert Picture(after, before, functions="old").colours["old"] == "gone"
    assert Picture(after, before, functions="new").colours["new"] == "new"


def test_what_the_baseline_lacks_is_shown_and_fails_the_gate(after, tmp_path):
    lossy = write(tmp_path, BEFORE, gap(2000))
    line, = Picture(after, lossy).root.findall(f".//*[@class='caveat']/{SVG}text")
    assert line.text.startswith("Baseline: Incomplete: calls are missing in 1 gap")
    result = sink("report", after, baseline=lossy, budgets=dict(function="main", calls="+0"),
                  check=False)
    assert result.returncode == 1 and "FAILED: the baseline" in result.stdout
    assert "stacktrace: baseline: " in result.stderr


def test_an_unfit_baseline_is_refused_and_the_old_picture_kept(before, after, tmp_path):
    sink("report", before, format="json", path=tmp_path / "report.json")
    (tmp_path / "words").write_text("no stacks here\n")
    (tmp_path / "flame.svg").write_text("main 1\n")
    for params, problem in [(dict(baseline=tmp_path / "report.json"), "has no stacks"),
                            (dict(baseline=tmp_path / "words"), "cannot use the baseline"),
                            (dict(baseline=tmp_path / "absent"), "cannot use the baseline"),
                            (dict(baseline=tmp_path / "flame.svg"), "flame.svg"),
                            (dict(baseline=before, weight="samples"), "no samples"),
                            (dict(baseline=before, per_thread=True), "cannot go with")]:
        result = sink("flamegraph", after, path=tmp_path / "flame.svg", check=False, **params)
        assert result.returncode == 1 and problem in message(result)
        assert (tmp_path / "flame.svg").read_text() == "main 1\n"


def test_a_report_against_a_recording_equals_one_against_its_json(before, after, tmp_path):
    sink("report", before, format="json", path=tmp_path / "old.json", hide="save")
    assert len({sink("report", after, baseline=baseline, hide="save").stdout
                for baseline in (before, tmp_path / "old.json")}) == 1


def test_a_report_compares_folded_times_once_it_is_told_that_they_are(before, after, tmp_path):
    sink("flamegraph", before, format="folded", path=tmp_path / "old")
    assert 'baseline-period="1ns"' in sink("report", after, baseline=tmp_path / "old").stderr
    report = json.loads(sink("report", after, baseline=tmp_path / "old", baseline_period="1ns",
                             format="json").stdout)
    assert {row["name"]: row.get("baseline", {}).get("total") for row in report["functions"]} == {
        "main": 1000, "parse": 200, "save": 300, "run": 400, "new": None}
    assert report["baseline"]["gone"] == ["old"]


def test_a_report_compares_folded_samples(tmp_path):
    trace = sampled(tmp_path / "trace", 1_000_000, work=40)
    (tmp_path / "old").write_text("main;work 4\n")
    result = sink("report", trace, baseline=tmp_path / "old")
    assert "+900.0%  work" in result.stdout and "give `baseline-period`" in result.stderr
    assert "=  work" in sink("report", trace, baseline=tmp_path / "old",
                             baseline_period="10ms").stdout


def test_each_recording_is_named_from_its_own_kept_binary(tmp_path):
    need("lttng-sessiond")
    for name in "old", "new":
        (tmp_path / "app.c").write_text(f"void {name}(void) {{}} int main() {{ {name}(); }}")
        build(tmp_path / "app", tmp_path / "app.c", "-Wl,--build-id=none")
        command("record", "--keep-binaries", "-o", tmp_path / name, tmp_path / "app")
    assert command("flamegraph", tmp_path / "new", "--baseline", tmp_path / "old", "--format",
                   "folded", "--weight", "calls").stdout.splitlines() == [
        "main 1 1", "main;new 0 1", "main;old 1 0"]


def test_a_sampled_baseline_is_unwound_through_its_own_kept_binary(tmp_path, perf):
    for name in "old", "new":
        (tmp_path / "app.c").write_text(f"""#include <time.h>
            void {name}(clock_t end) {{ while (clock() < end); }}
            int main() {{ {name}(clock() + CLOCKS_PER_SEC / 20); }}""")
        build(tmp_path / "app", tmp_path / "app.c", flags=["-g"])
        command("record", "--sample", "--keep-binaries", "-o", tmp_path / name, tmp_path / "app")
    stacks = command("flamegraph", tmp_path / "new", "--baseline", tmp_path / "old", "--format",
                     "folded").stdout
    assert ";main;old" in stacks and ";main;new" in stacks


def test_the_command_takes_any_ctf_as_a_baseline_for_a_run_that_needs_no_graph(before, tmp_path):
    (tmp_path / "now").write_text("main;parse 400\n")
    assert "main;parse 200 400" in command("flamegraph", tmp_path / "now", "--period", "1ns",
                                           "--weight", "time", "--baseline", before, "--format",
                                           "folded").stdout.splitlines()


def test_a_baseline_that_babeltrace_cannot_read_is_named(after, tmp_path):
    (write(tmp_path, BEFORE) / "stream").write_bytes(b"\xff" * 64)
    result = command("report", after, "--baseline", tmp_path, check=False)
    assert result.returncode == 1 and f"cannot use the baseline: {tmp_path}: " in result.stderr


def test_a_comparison_can_be_searched_and_zoomed_in_a_browser(before, after, tmp_path, visit):
    sink("flamegraph", after, baseline=before, path=tmp_path / "flame.svg")
    page = visit(tmp_path / "flame.svg")
    page.press("/")
    page.type("run")
    assert page.text("#matched") == "Matched 15.00% of this run" and page.shows("#basis")
    page.click("[data-span='3 1000 200'] rect")
    assert page.text("#matched") == "Matched 100.00% of this zoom, 15.00% of this run"
    page.click("#reset")
    assert page.box("[data-span='0 1000 200'] rect")["width"] == pytest.approx(1254 / 6, abs=2)
    page.resize(375, 667)
    page.wait("innerWidth == 375 && document.getElementById('bar').offsetHeight == "
              "document.querySelector('foreignObject').height.baseVal.value")
    assert page.shows("#wrapped-basis") and page.text("#wrapped-basis") == page.text("#basis")
    assert page.box("#legend rect:last-of-type")["right"] <= 375


def test_the_heaviest_gone_functions_are_named_first_and_briefly(tmp_path):
    before = synthetic.write(tmp_path / "before", call("a(int)", 0, 1), call("z(int)", 10, 90),
                             call("int sum<int>()", 100, 110), call("long sum<long>()", 200, 210))
    after = synthetic.write(tmp_path / "after", call("int sum<int>()", 0, 10))
    assert "Only in the baseline: z, sum [long], a.\n" in sink(
        "report", after, baseline=before, names="short").stdout
