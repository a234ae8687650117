"""The report's `baseline` and `budgets`."""

import json
import os

import pytest

from harness import BUILD, ROOT, message, need, run, sink
from synthetic import HOSTILE_NAMES, call, calls_lasting, gap, hostile, sample, write

# Written by the first release, from `stored_trace`. Never write it again: add a file beside it.
VERSION_1 = ROOT / "tests/data/report-v1.json"
BEFORE = calls_lasting("parse", [1000] * 10)
AFTER = calls_lasting("parse", [1200] * 11)


def store(path, *records, unit="ns", **params):
    sink("report", write(path.with_suffix(""), *records, unit=unit), format="json", path=path,
         **params)
    return path


def judge(trace, *budgets, **params):
    """The failures, which the exit status and standard error must agree with."""
    result = sink("report", trace, format="json", budgets=budgets, check=False, **params)
    gate = json.loads(result.stdout)["gate"]
    assert gate["passed"] == (not gate["failures"]) == (result.returncode == 0)
    assert all(" ".join(line.split()) in message(result) for line in gate["failures"][:10])
    return gate["failures"]


def refusal(trace, **params):
    result = sink("report", trace, check=False, **params)
    assert result.returncode and not result.stdout
    return message(result)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return store(tmp_path_factory.mktemp("gate") / "before.json", BEFORE)


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    return write(tmp_path_factory.mktemp("after"), AFTER)


@pytest.mark.parametrize("figure, enough, too_little, found", [
    ("calls", 11, 10, "11"),
    ("total", "13.2us", "13199ns", "13.200 us"),
    ("p99", "1.2us", "1us", "1.200 us"),
    ("calls", "+10%", "+9.99%", "11 (baseline 10, +10.0%)"),
    ("calls", "+1", "+0", "11 (baseline 10, +10.0%)"),
    ("mean", "+20%", "-5%", "1.200 us (baseline 1.000 us, +20.0%)"),
    ("self", "+3.2us", "+0", "13.200 us (baseline 10.000 us, +32.0%)"),
])
def test_a_budget_fails_just_past_its_limit(before, after, figure, enough, too_little, found):
    assert judge(after, {"function": "parse", figure: enough},
                 {"function": "p*", figure: too_little}, baseline=before) == [
        f"parse: {figure} is {found}, over the budget of {too_little}"]


def test_a_met_budget_passes(after):
    assert sink("report", after, budgets=dict(function="parse", calls=11)).stdout.endswith(
        "All budgets are met.\n")


def test_a_budget_can_demand_an_improvement(before, tmp_path):
    write(tmp_path, calls_lasting("parse", [500] * 10))
    assert not judge(tmp_path, dict(function="parse", total="-50%"), baseline=before)
    assert judge(tmp_path, dict(function="parse", total="-51%"), baseline=before)


def test_the_report_is_written_though_the_gate_fails(after, tmp_path):
    result = sink("report", after, budgets=dict(function="*", calls=1), path=tmp_path / "report",
                  check=False)
    assert result.returncode and "FAILED: parse: calls is 11" in (tmp_path / "report").read_text()


def test_top_and_focus_hide_nothing_from_budgets(tmp_path):
    write(tmp_path, call("big", 0, 100, call("small", 1, 2), call("small", 3, 4)))
    assert judge(tmp_path, dict(function="small", calls=1), top=1, focus="big", per_thread=True)


@pytest.mark.parametrize("records, budget, reason", [
    (AFTER, dict(function="prase", calls=99), "matches no function"),
    (AFTER, dict(function="parse", max=5000), "needs a unit"),
    (AFTER, dict(function="parse", samples=5), "no samples"),
    (sample(1, "parse"), dict(function="parse", total="1s"), "only samples"),
    (call("parse", 0, None), dict(function="parse", max="1s"), "no call with both ends seen"),
    (call("new", 0, 1), dict(function="new", calls="+10%"), "baseline has no such figure"),
], ids=["misspelt", "unitless", "unsampled", "sampled", "untimed", "new"])
def test_a_budget_that_judges_nothing_fails(before, tmp_path, records, budget, reason):
    failure, = judge(write(tmp_path, records), budget, baseline=before)
    assert reason in failure


def test_a_wide_budget_passes_over_new_functions_and_says_so(before, tmp_path):
    write(tmp_path, BEFORE, call("new", 20000, 20001))
    result = sink("report", tmp_path, baseline=before, budgets=dict(function="*", calls="+0"))
    assert "passes over 1 function: the baseline has no such figure for new" in result.stderr


@pytest.mark.parametrize("figure, enough, too_little, found", [
    ("calls", 2, 0, "2 (new; the whole baseline has 10)"),
    ("calls", "+20%", "+19%", "2 (new; the whole baseline has 10)"),
    ("self", "+90us", "89us", "90.000 us (new; the whole baseline has 10.000 us)"),
    ("total", "+900%", "+10%", "90.000 us (new; the whole baseline has 10.000 us)"),
])
def test_a_budget_can_judge_new_functions(before, tmp_path, figure, enough, too_little, found):
    write(tmp_path, AFTER, call("validate", 20000, 65000), call("validate", 65000, 110000))
    assert judge(tmp_path, {"function": "*", "new": True, figure: enough},
                 {"function": "*", "new": True, figure: too_little}, baseline=before) == [
        f"validate: {figure} is {found}, over the budget of {too_little}"]


def test_a_budget_for_new_functions_passes_without_any_but_needs_a_whole_baseline(
        before, after, tmp_path):
    nothing_new = dict(function="*", new=True, calls=0)
    assert not judge(after, nothing_new, baseline=before)
    assert "matches no function" in judge(after, {**nothing_new, "function": "x"},
                                          baseline=before)[0]
    partial = store(tmp_path / "top.json", BEFORE, call("small", 20000, 20001), top=1)
    assert "cannot tell what is new" in judge(after, nothing_new, baseline=partial)[0]


def sampled(period, **milliseconds):
    return [record for name, time in milliseconds.items() for record in
            sample(1, f"main;{name}", count=time * 10**6 // period, period=time * 10**6)]


def test_samples_are_compared_at_one_rate(tmp_path):
    old = store(tmp_path / "old.json", sampled(1000000, steady=100, slower=10))
    trace = write(tmp_path / "new", sampled(250000, steady=100, slower=21))
    assert sink("report", trace, baseline=old, sort="change").stdout == """\
  Samples   Change  Self samples   Change  Function
       84  +110.0%            84  +110.0%  slower
      484   +10.0%             0        =  main
      400        =           400        =  steady

484 samples of 3 functions.
The baseline was sampled at another rate: each of its samples counts as 4.
"""
    assert judge(trace, dict(function="*", samples="+10%"), baseline=old) == [
        "slower: samples is 84 (baseline 40, +110.0%), over the budget of +10%"]
    report = json.loads(sink("report", trace, baseline=old, format="json").stdout)
    assert report["baseline"]["sample_scale"] == 4
    assert report["functions"][0]["baseline"]["samples"] == 110


def test_gaps_fail_unless_allowed(after, tmp_path):
    lossy = store(tmp_path / "lossy.json", AFTER, gap(50000))
    loose = dict(function="parse", calls="+50%")
    assert ["the trace has gaps" in line for line in judge(
        lossy.with_suffix(""), dict(function="parse", calls=99))] == [True]
    assert ["is of a trace with gaps" in line for line in judge(after, loose, baseline=lossy)] == [
        True]
    assert not judge(lossy.with_suffix(""), loose, baseline=lossy, allow_gaps=True)


def test_budgets_without_a_clock_are_plain_numbers(before, tmp_path):
    write(tmp_path, AFTER, unit="instructions")
    over, misfit = judge(tmp_path, dict(function="parse", total=100, max="1s"))
    assert over == "parse: total is 13200 instructions, over the budget of 100"
    assert "no clock" in misfit
    assert "`time_unit` is not this trace's" in refusal(tmp_path, baseline=before)


def test_samples_can_have_budgets(tmp_path):
    write(tmp_path, sample(1, "main;f", count=7))
    assert judge(tmp_path, dict(function="*", self_samples=6)) == [
        "f: self-samples is 7, over the budget of 6"]


@pytest.mark.parametrize("budget, problem", [
    (dict(function="f"), "has no limit"),
    (dict(calls=1), "`function` is missing"),
    (dict(function="f", calls="10%"), "not `10%`"),
    (dict(function="f", calls="1ms"), "not `1ms`"),
    (dict(function="f", calls="+-1"), "not `+-1`"),
    (dict(function="f", p95="1ms"), "unknown parameter `p95`"),
    (dict(function="f", total="+10%"), "give `baseline`"),
    (dict(function="f", new=True, calls=0), "give `baseline`"),
])
def test_a_malformed_budget_is_refused(after, budget, problem):
    assert problem in refusal(after, budgets=budget)


def test_the_table_shows_what_changed(tmp_path):
    old = store(tmp_path / "old.json", BEFORE, call("gone", 20000, 20001),
                call("steady", 30000, 90000))
    write(tmp_path / "new", AFTER, call("fresh", 20000, 20500), call("steady", 30000, 90000))
    assert sink("report", tmp_path / "new", baseline=old, sort="change").stdout == """\
      Total  Change       Self  Change  Calls  Change        p50  Change        p99  Change  Function
  13.200 us  +32.0%  13.200 us  +32.0%     11  +10.0%   1.200 us  +20.0%   1.200 us  +20.0%  parse
   0.500 us     new   0.500 us     new      1     new   0.500 us     new   0.500 us     new  fresh
  60.000 us       =  60.000 us       =      1       =  60.000 us       =  60.000 us       =  steady

13 calls of 3 functions.
Only in the baseline: gone.
"""  # noqa: E501


def test_functions_are_matched_though_their_code_has_moved(tmp_path):
    def program(root, line):
        return [call("init", 0, 10, file=f"{root}/a.c", binary=f"{root}/app{line}", line=line),
                call("init", 10, 30, file=f"{root}/b.c", binary=f"{root}/app{line}", line=line),
                call("run", 30, 70, file=f"{root}/run{line}.c")]
    old = store(tmp_path / "old.json", *program("/ci/1", 5))
    new = store(tmp_path / "new.json", *program("/ci/2", 9), baseline=old)
    assert [(row["total"], row["baseline"]["total"])
            for row in json.loads(new.read_text())["functions"]] == [(40, 40), (20, 20), (10, 10)]


def test_hostile_names_match_their_baseline_and_stay_text_in_the_verdict(tmp_path):
    old = store(tmp_path / "old.json", hostile())
    failures = judge(tmp_path / "old", dict(function="*", calls="-1"), baseline=old)
    assert len(failures) == len(HOSTILE_NAMES) and all(map(str.isprintable, failures))


def stored_trace(path):
    return write(path, call("main", None, 9000, call("parse", 10, 2010), call("parse", 3000, 4000),
                            binary="/usr/bin/app", file="src/main.c", line=7),
                 sample(5000, "main;parse", count=3, period=3000, tid=2))


def test_a_report_of_version_1_is_still_read(tmp_path):
    result = sink("report", stored_trace(tmp_path), format="json", baseline=VERSION_1)
    stored = json.loads(VERSION_1.read_text())["functions"]
    for row, old in zip(json.loads(result.stdout)["functions"], stored, strict=True):
        assert row["baseline"].items() <= old.items() and len(row["baseline"]) >= 13


def test_every_key_of_version_1_keeps_its_value(tmp_path):
    def is_within(old, new):
        if isinstance(old, dict):
            return all(is_within(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(is_within, old, new))
        return old == new
    result = sink("report", stored_trace(tmp_path), format="json", per_thread=True, focus="*")
    assert is_within(json.loads(VERSION_1.read_text()), json.loads(result.stdout))


def test_a_baseline_may_be_reformatted_and_have_later_keys(before, after, tmp_path):
    report = json.loads(before.read_text())
    report["later"] = report["functions"][0]["later"] = [1.5]
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(report, indent="\t", sort_keys=True), "utf-8-sig", newline="\r\n")
    assert len(judge(after, dict(function="parse", calls="+0"), baseline=path)) == 1


@pytest.mark.parametrize("edit, problem", [
    (lambda text: "", "is not JSON"),
    (lambda text: text[:-20], "is not JSON"),
    (lambda text: "[]", "is not a report"),
    (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade bt2-stacktrace"),
    (lambda text: text.replace('"functions"', '"rows"'), "is damaged"),
    (lambda text: text.replace('"total": 10000', '"total": -5'), "has a wrong `total`"),
], ids=["empty", "cut", "other", "newer", "damaged", "negative"])
def test_a_bad_baseline_is_refused_and_the_old_report_kept(before, after, tmp_path, edit, problem):
    (tmp_path / "bad.json").write_text(edit(before.read_text()))
    (tmp_path / "report").write_text("old")
    text = refusal(after, baseline=tmp_path / "bad.json", path=tmp_path / "report")
    assert problem in text and "bad.json" in text and (tmp_path / "report").read_text() == "old"


def test_a_missing_baseline_says_how_to_make_one(after, tmp_path):
    assert 'format="json"' in refusal(after, baseline=tmp_path / "none.json")


@pytest.mark.parametrize("cflags, status, verdict", [
    ("", 0, "All budgets are met."),
    ("-DSLOW", 1, "FAILED: compare: calls is 30299 (baseline 2220, "),
], ids=["passes", "fails"])
def test_the_example_job(tmp_path, cflags, status, verdict):
    need("lttng-sessiond")
    result = run(ROOT / "examples/ci-gate/job", tmp_path, check=False,
                 env={**os.environ, "CFLAGS": cflags, "BT2_STACKTRACE": BUILD / "bt2-stacktrace"})
    assert result.returncode == status, result.stderr
    assert result.stdout.splitlines()[-1].startswith(verdict)
    assert (tmp_path / "report.json").exists() and (tmp_path / "flamegraph.svg").exists()


def test_a_time_budget_on_a_call_that_never_ends_passes_with_a_warning(tmp_path):
    trace = write(tmp_path, call("hang", 0, None))
    assert "a call of hang was not seen" in sink(
        "report", trace, budgets=dict(function="hang", total="1ms")).stderr
    assert "was not seen" not in sink(
        "report", trace, budgets=dict(function="hang", calls=1)).stderr
