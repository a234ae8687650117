"""Selection, marks, and the layout of the text."""

import json
import re

import pytest

import synthetic
from harness import (PROGRAMS, ROOT, build, calls, callstack, chrome_calls, python, sink,
                     strict_json, trees)
from outputs import bodies, on_terminal, uftrace
from recorder import FAST, VERBOSE


def script(tid, text, cpu=0):
    """"a( b( ) )" as records 10 ns apart. A function named x_y is in the binary x."""
    for number, word in enumerate(text.split(), 1):
        place = {"pid": 1, "tid": tid, "cpu": cpu}
        if word == ")":
            yield "exit", 10 * number, place
        elif word.endswith("("):
            yield "entry", 10 * number, {**place, "name": word[:-1],
                                         "binary": f"/lib/{word.split('_')[0]}.so"}
        else:
            yield "mark", 10 * number, {**place, "name": word}


#                10    20     30   40 50 60   70    80   90 100 110 120 130
MAIN = script(1, "main( parse( io_read( ) ) run( io_read( tick ) step( ) ) )")
RECORDS = sorted([("thread_name", 0, {"pid": 1, "tid": 2, "name": "helper-1"}), *MAIN,
                  *script(2, "work( step( ) )", cpu=3)], key=lambda record: record[1])


def output_of(records, tmp_path, name, params):
    (tmp_path / "records").write_text(json.dumps(records))
    return python(ROOT / "tests/e2e/graphs.py", "records", tmp_path / "records", name,
                  json.dumps(params)).stdout


@pytest.mark.parametrize("params, expected", [
    ({}, "main(parse(io_read) run(io_read step)) | work(step)"),
    ({"threads": 2}, "work(step)"),
    ({"threads": ["help*"]}, "work(step)"),
    ({"cpus": "2-3"}, "work(step)"),
    ({"functions": ["run", "st?p"]}, "run(io_read step) | step"),
    ({"images": "io.so"}, "io_read io_read"),
    ({"exclude": "run"}, "main(parse(io_read)) | work(step)"),
    ({"hide": ["run", "work"]}, "main(parse(io_read) io_read step) | step"),
    ({"max-depth": 2}, "main(parse run) | work(step)"),
    ({"functions": "run", "max-depth": 1}, "run"),
    ({"min-duration": "20ns"}, "main(parse run(io_read)) | work"),
    ({"begin": 75, "end": 95}, "main[cut](run[cut](io_read[cut]))"),
    ({"begin": "45ns"}, "main[cut](run(io_read step))"),
    ({"end": "0.000000025"}, "main[cut](parse[cut]) | work[cut](step[cut])"),
    ({"functions": "nothing"}, ""),
], ids=str)
def test_selection_is_the_same_on_the_filter_and_a_sink(tmp_path, params, expected):
    output = output_of(RECORDS, tmp_path, "chrome", params)
    assert " | ".join(trees(chrome_calls(output)).values()) == expected
    assert chrome_calls(output_of(RECORDS, tmp_path, "chrome", {"filter": params})) == \
        chrome_calls(output)


@pytest.mark.parametrize("records, params, expected", [
    ([*script(2, "worker( lock("), *list(script(1, "a( ) b( ) c( )"))[2:]], {"begin": 45},
     {1: "c", 2: "worker[cut](lock[cut])"}),
    ([*script(1, "main( slow( ) )")], {"filter": {"begin": 29}, "min-duration": "15ns"},
     {1: "main[cut](slow[cut])"}),
    ([("other:event", 0, {}), *script(1, "a( ) b( )")], {"marks": "", "begin": "25ns"}, {1: "b"}),
    ([("sample", 10, {"tid": 1, "name": "cycles"}), ("sample", 20, {"tid": 2, "name": "faults"})],
     {"samples": "cycles"}, {1: "?[sampled]"}),
], ids=["blocked-thread", "cut-entry", "dropped-mark", "samples"])
def test_selection_at_its_edges(tmp_path, records, params, expected):
    assert trees(chrome_calls(output_of(records, tmp_path, "chrome", params))) == expected


def test_text_is_laid_out_as_documented(tmp_path):
    assert output_of(RECORDS, tmp_path, "text", {"threads": 1, "timestamps": True, "deltas": True,
                                                 "begin": 55}) == """\
# DURATION             TIMESTAMP      DELTA     TID     FUNCTION
                     0.000000055   0.000 us [      1] | main() { /* entry cut */
                     0.000000060   0.005 us [      1] |   run() {
                     0.000000070   0.010 us [      1] |     io_read() {
                     0.000000080   0.010 us [      1] |       /* tick */
   0.020 us          0.000000090   0.010 us [      1] |     } /* io_read */
   0.010 us          0.000000100   0.010 us [      1] |     step();
   0.060 us          0.000000120   0.020 us [      1] |   } /* run */
>  0.075 us          0.000000130   0.010 us [      1] | } /* main: entry cut */
"""


@pytest.mark.parametrize("group, threads", [(False, "12121211111111"), (True, "11111111111222")])
def test_threads_are_interleaved_or_grouped(tmp_path, group, threads):
    text = output_of(RECORDS, tmp_path, "text", {"group": group})
    assert "".join(re.findall(r"(\d)\] \|", text)) == threads


def test_a_run_of_identical_calls_folds(tmp_path):
    records = list(script(1, "main( " + 3 * "a( b( ) b( ) ) " + "a( b( ) ) c( ) c( ) tick c( ) )"))
    text = output_of(records, tmp_path, "text", {"fold": True})
    assert bodies(text) == [
        "main() {", "  a() {", "    b(); /* 6 calls */", "  } /* a: 3 calls */", "  a() {",
        "    b();", "  } /* a */", "  c(); /* 2 calls */", "  /* tick */", "  c();", "} /* main */"]
    assert re.search(r"0\.150 us .*a: 3 calls", text)


@pytest.fixture(scope="module")
def naps(lttng, scenarios):
    return lttng.record(scenarios, "naps")


@pytest.mark.parametrize("env, params, is_red", [
    ({"NO_COLOR": ""}, {}, True), ({"NO_COLOR": "1"}, {}, False),
    ({"NO_COLOR": "1"}, {"color": "always"}, True), ({}, {"color": False}, False),
])
def test_slow_calls_are_coloured_on_a_terminal(naps, env, params, is_red):
    text = on_terminal("text", naps, env, **params)
    assert bool(re.search(r"\x1b\[1;31m.* m?s\x1b\[0m .*nap\(\);", text)) == is_red
    assert ("\x1b" in text) == is_red and "\x1b" not in sink("text", naps).stdout


def test_min_duration_finds_the_slow_call(naps):
    """On a busy machine, a call of leaf may be slow too."""
    slow = [call for call in calls(naps) if call.duration >= 100_000_000]
    assert calls(naps, min_duration="100ms") == slow
    assert [call.name for call in slow if call.name != "leaf"] == ["main", "naps", "nap"]


@pytest.fixture(scope="module")
def marked(lttng, scenarios):
    return lttng.record(scenarios, "marks", preload=[VERBOSE, "liblttng-ust-libc-wrapper.so",
                                                     "liblttng-ust-pthread-wrapper.so"])


def line_of(text):
    return next(number for number, line in enumerate(open(PROGRAMS / "scenarios.c"), 1)
                if text in line)


@pytest.mark.parametrize("filters", [[], callstack()], ids=["alone", "filter"])
def test_backtrace_tells_who_allocated_and_who_locked(marked, filters):
    text = sink("text", [marked, *filters], backtrace=["*:malloc", "*mutex_lock_acq"]).stdout
    assert re.search(rf"malloc: size=4242, ptr=0x\w+ \*/\n"
                     rf".*#0 allocate at \S+scenarios.c:{line_of('allocated here')}\n"
                     rf".*#1 marks at \S+:{line_of('calls allocate')}\n.*#2 main at ", text)
    assert re.search(rf"lock_acq.*\n.*#0 marks at \S+:{line_of('pthread_mutex_lock')}\n", text)
    assert text.count("size=4242") == 1


def test_marks_can_be_narrowed(marked):
    assert sink("text", marked, marks="*tracef*").stdout.count("/* lttng") == 1
    assert "lttng_ust" not in sink("text", marked, marks=[]).stdout


def test_a_marks_text_stays_text_in_every_sink(marked, tmp_path):
    assert r'msg=""quoted"\n</script>\x1b[2J� end"' in sink("text", marked).stdout
    events = strict_json(sink("chrome", marked).stdout)["traceEvents"]
    assert [event["args"] for event in events if event.get("name") == "lttng_ust_tracef:event"] == [
        {"msg": '"quoted"\n</script>\x1b[2J� end'}]
    sink("uftrace", marked, path=tmp_path / "data")
    replay = uftrace("replay", tmp_path / "data")
    assert "    /* lttng_ust_tracef:event */" in bodies(replay) and r"\x1b[2J" in replay
    assert strict_json(uftrace("dump", tmp_path / "data", "--chrome"))["traceEvents"]


def test_a_call_longer_than_2_to_the_32_ns_keeps_its_duration(tmp_path):
    start = 1_700_000_000_123_456_789
    records = [("entry", start, {"tid": 1, "name": 'a"b\x07'}),
               ("exit", start + 2**33 + 1, {"tid": 1})]
    (call,) = chrome_calls(output_of(records, tmp_path, "chrome", {}))
    assert (call.name, call.start, call.duration) == ('a"b\x07', start, 2**33 + 1)
    assert '   8.589  s [      1] | a"b\\x07();' in output_of(records, tmp_path, "text", {})


def test_begin_keeps_names_where_babeltraces_own_trimming_does_not(lttng):
    trace = lttng.record(build(lttng.directory() / "app", "symbols.c"), preload=[FAST])
    start = next(call.start for call in calls(trace) if call.name == "hidden")
    assert list(trees(calls(trace, begin=start)).values()) == ["main[cut](exported[cut](hidden))"]
    trimmed = sink("text", [trace, f"--begin={start // 10**9}.{start % 10**9:09}"])
    assert "trim with `begin`" in trimmed.stderr


@pytest.mark.parametrize("params", [
    {"functions": "io_read"}, {"min-duration": "50ns"}, {"max-depth": 1}, {"hide": "run"},
    {"hide": "run", "group": True}, {"hide": "run", "fold": True}], ids=str)
def test_a_backtrace_is_whole_whatever_is_selected(tmp_path, params):
    text = output_of(RECORDS, tmp_path, "text", {"backtrace": "tick", **params})
    assert re.findall(r"#\d (\w+)", text) == ["io_read", "run", "main"]


@pytest.mark.parametrize("layout", [{}, {"group": True}, {"fold": True}], ids=str)
def test_a_selected_function_gets_its_whole_backtrace(tmp_path, layout):
    text = output_of(RECORDS, tmp_path, "text",
                     {"backtrace": "io_read", "functions": "io_read", **layout})
    assert re.findall(r"#\d (\w+)", text) == "io_read parse main io_read run main".split()


@pytest.mark.parametrize("params, unit, note", [
    ({"functions": "mai"}, "ns", "matches nothing; patterns are globs"),
    ({"images": "none"}, "ns", "matches only marks; patterns are globs"),
    ({"cpus": 0}, "ns", "matches nothing; the trace does not say which CPU"),
    ({"begin": "1s"}, "ns", "matches nothing; `begin` lies after the last event"),
    ({"end": 999_000}, "ns", "matches nothing; `end` lies before the first event"),
    ({"min_duration": "1s"}, "ns", "matches nothing; no call meets all its conditions"),
    ({"begin": 20}, "ns", "`begin` has no unit"),
    ({"end": 20}, "ns", "`end` has no unit"),
    ({"min_duration": "5us"}, "records", '"1us" stands for 1,000 records'),
    ({"marks": "malloc"}, "ns", "`marks` matches nothing; patterns are globs on whole names, "
                                "such as libc:malloc"),
    ({"backtrace": "malloc"}, "ns", "`backtrace` matches no function or event"),
    ({"marks": "", "begin": 1_000_000, "backtrace": "main"}, "ns", None),
], ids=str)
def test_a_parameter_that_misses_is_explained(tmp_path, params, unit, note):
    main = synthetic.call("main", 1_000_000, 1_000_100, synthetic.mark(1_000_050, "libc:malloc"))
    notes = sink("text", synthetic.write(tmp_path, main, unit=unit), **params).stderr
    assert note in notes if note else not notes


def test_a_timeline_says_that_it_drops_weights(tmp_path):
    trace = synthetic.write(tmp_path, synthetic.sample(1, "a", count=17), synthetic.sample(2, "b"))
    assert "a flame graph or a report does" in sink("chrome", trace).stderr


@pytest.mark.parametrize("layout", ["group", "fold"])
def test_a_selection_that_drops_nothing_leaves_backtraces_alone(tmp_path, layout):
    leaves = synthetic.calls_lasting("leaf", [5, 5, 5])
    trace = synthetic.write(tmp_path, leaves, synthetic.call("main", None, 99))
    params = {"backtrace": "leaf", layout: True}
    assert sink("text", trace, threads="*", **params).stdout == sink("text", trace, **params).stdout


def test_inputs_on_clocks_that_are_years_apart_are_pointed_out(tmp_path):
    trace = synthetic.write(tmp_path, synthetic.call("a", 0, 1),
                            synthetic.call("b", 10**18, 10**18 + 1, tid=2))
    assert "`clock-offset`" in sink("text", trace).stderr


def test_a_trace_of_marks_alone_needs_no_calls_selected(tmp_path):
    assert sink("text", synthetic.write(tmp_path, synthetic.mark(1, "m")), threads=1).stderr == ""
