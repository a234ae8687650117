"""source.stacktrace.folded: our own folded stacks, and those that other profilers write."""

import pytest

from command import command
from harness import ROOT, calls, message, sink, source, strict_json

STACKS = "main 1\nmain;parse(char const*, int) 20\nmain;parse(char const*, int);next 300\n"


def fold(text, check=True, **params):
    return sink("flamegraph", source("folded", "-", **params), input=text, check=check,
                format="folded")


def saved(tmp_path, text, name="profile.txt"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_our_own_output_comes_back_unchanged(tmp_path):
    first = command("flamegraph", ROOT / "tests/data/calls-format-1", "--format", "folded").stdout
    assert ";" in first
    assert command("flamegraph", saved(tmp_path, first), "--format", "folded").stdout == first


@pytest.mark.parametrize("text", [
    "\ufeff" + STACKS.replace("\n", " \r\n\r\n"),
    "# mode: wall\n$ cat profile | head -n 20\n" + STACKS.rstrip(),
    STACKS.replace(" 20", "\t20").replace("main;", "  main;").replace("next", "\033[1mnext\033[0m"),
    "main;parse(char const*, int);next 100\nmain;never 0\n" + STACKS.replace("300", "200.0"),
], ids=["windows", "pasted", "spacing", "repeated"])
def test_files_as_they_are_kept(tmp_path, text):
    assert sink("flamegraph", saved(tmp_path, text), format="folded").stdout == STACKS


def test_an_incomplete_stack_stays_marked():
    result = fold("[incomplete stack];f 2\nmain;f 1\n")
    assert result.stdout == "[incomplete stack];f 2\nmain;f 1\n"
    assert "folded as an incomplete stack" in result.stderr


def test_fractions_are_rounded_with_a_note_or_scaled():
    result = fold("a;b 1.75\na;c 0.25\n")
    assert result.stdout == "a;b 2\n" and "scale=1000" in result.stderr
    result = fold("a;b 1.75\na;c 0.25\n", scale=100)
    assert result.stdout == "a;b 175\na;c 25\n" and "rounded" not in result.stderr


def test_a_period_turns_weights_into_time(tmp_path):
    graph = source("folded", saved(tmp_path, STACKS), period="10ms")
    report = strict_json(sink("report", graph, format="json").stdout)
    main = next(row for row in report["functions"] if row["name"] == "main")
    assert (main["samples"], main["sampled_total"]) == (321, 3_210_000_000)
    assert [call.duration // 10**7 for call in calls(graph)] == [321, 320, 300]


def test_a_comparison_is_refused_but_a_name_may_end_in_a_number():
    result = fold("a;b 1 2\na;c 3 4\n", check=False)
    assert result.returncode and "two weights on every line" in message(result)
    assert fold("a;Thread 1 2\na;c 3\n").stdout == "a;Thread_1 2\na;c 3\n"


@pytest.mark.parametrize("text", ["figs 3\npears 4\n", "a = 1; b = 2\n", "x;y 1\n" + "text\n" * 9])
def test_other_text_is_not_claimed(tmp_path, text):
    assert "no trace is recognised" in command("text", saved(tmp_path, text), check=False).stderr


def test_flat_profile_is_recognised_by_its_name(tmp_path):
    path = saved(tmp_path, "a 3\nb 4\n", "flat.folded")
    assert sink("flamegraph", path, format="folded").stdout == "a 3\nb 4\n"


@pytest.mark.parametrize("tail, status", [("", 0), ("main;pa", 1)])
def test_the_gate_fails_on_a_file_that_is_cut(tmp_path, tail, status):
    result = sink("report", saved(tmp_path, STACKS + tail), check=False,
                  budgets=[dict(function="main", samples=1000)])
    assert result.returncode == status
    assert ("cut or damaged at line 4" in message(result)) == bool(status)


def test_a_weight_may_have_an_exponent_as_awk_prints_it():
    assert fold("a;b 1.5e+06\na;c 2E+01\na;d 30e-01\n").stdout == "a;b 1500000\na;c 20\na;d 3\n"


@pytest.mark.parametrize("line", ["main;save 1,500", "main;save -3", "main;save"])
def test_the_gate_fails_on_a_stack_whose_weight_cannot_be_read(tmp_path, line):
    result = sink("report", saved(tmp_path, f"main 1\n{line}\n{STACKS}"), check=False,
                  budgets=[dict(function="main", samples=1000)])
    assert result.returncode and "at line 2: a stack has no weight" in message(result)
