"""source.stacktrace.dtrace: published output, and one run printed in each layout."""

import collections
import json
import os
import re
import select
import subprocess
import textwrap

import pytest

from command import command
from harness import (ROOT, TIMEOUT_S, babeltrace_command, calls, chrome_calls, message, perfetto,
                     plugin_env, shared, sink, source, strict_json, trees)
from records import lacks

# Provider, module, function and name.
PROBES = [("syscall", "freebsd", "read", "entry"), ("fbt", "kernel", "vm_fault", "entry"),
          ("kinst", "kernel", "vm_fault", "4"), ("fbt", "kernel", "vm_fault", "return"),
          ("syscall", "freebsd", "read", "return")]
START_NS = 123_000_000_000
DEFAULT = "CPU     ID                    FUNCTION:NAME\n" + "".join(
    f"{2:3} {500 + i:6} {function + ':' + name:>32} \n"
    for i, (_, _, function, name) in enumerate(PROBES))
FLOW = ("CPU FUNCTION\n  2  => read\n  2    -> vm_fault\n  2     | vm_fault:4\n"
        "  2     | vm_fault:return\n  2    <- vm_fault\n  2  <= read\n")


def script_output(tids=(100123,)):
    """What examples/record-calls.d would print, by its own format strings."""
    header, line = (text.replace("\\n", "\n") for text in re.findall(
        r'printf\("(.*?)"', (ROOT / "examples/record-calls.d").read_text()))
    return header + "".join(line % (START_NS + 10 * i, i % 2, 77, tid, *probe, "my cat")
                            for i, probe in enumerate(PROBES) for tid in tids)


def json_output(probes=(), **style):
    usual = [dict(timestamp=START_NS + 10 * i, cpu=2, id=i, provider=provider, module=module,
                  function=function, name=name, output=[])
             for i, (provider, module, function, name) in enumerate(PROBES)]
    return json.dumps({"dtrace": {"probes": list(probes) or usual}}, **style) + "\n"


LAYOUTS = {"default": DEFAULT, "flow": FLOW, "script": script_output(),
           "json": json_output(separators=(",", ":")), "pretty": json_output(indent=2)}


def read(text, name="chrome", check=True, columns=(), **params):
    graph = source("dtrace", "-", **({"columns": columns} if columns else {}))
    return sink(name, graph, input=text, check=check, **params)


def parse(text, **params):
    return chrome_calls(read(text, **params).stdout)


def shapes(text, **params):
    return list(trees(parse(text, **params)).values())


def events(text):
    return strict_json(read(text).stdout)["traceEvents"]


def folded(text):
    """Folded stacks as a counter, without inferno's modules, offsets and suffixes."""
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(re.sub(r"^.*`|\+0x\w+$|_\[\w\]$", "", frame)
                     for frame in stack.split(";"))] += int(count)
    return stacks


def sampled(text):
    return read(text, "flamegraph", format="folded", weight="samples").stdout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_found_and_read(tmp_path, layout):
    (tmp_path / "out").write_text(LAYOUTS[layout])
    assert list(trees(calls(tmp_path / "out")).values()) == ["read(vm_fault)"]
    assert [event["name"] for event in events(LAYOUTS[layout]) if event["ph"] in "iI"] == [
        "vm_fault:4"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n\r\n"), lambda text: "\ufeff" + text.rstrip(),
    lambda text: text.replace("\n", "\r"), lambda text: re.sub(" +", " ", text),
    lambda text: "# dtrace -s a.d\nfbt:::entry\n{\n\ttrace(1);\n}\n"
                 "dtrace: script 'a.d' matched 5 probes\n" + text + "^C\nThat was 1 read: fine.\n",
    lambda text: text[text.index("\n") - 5:] if text[0] != "{" else text[5:-4]],
    ids=["crlf", "bom", "cr", "spacing", "prose", "cut"])
def test_text_as_people_keep_it(layout, change):
    assert parse(change(LAYOUTS[layout])) == parse(LAYOUTS[layout])


def test_merging_counted_with_real_time_is_admitted(tmp_path):
    for name, text in [("counted", FLOW), ("timed", script_output()), ("too", script_output())]:
        (tmp_path / name).write_text(text)
    note = "count time in different units (ns and records)"
    assert sink("report", [tmp_path / "counted", tmp_path / "timed"]).stderr.count(note) == 1
    assert note not in sink("report", [tmp_path / "timed", tmp_path / "too"]).stderr


def test_begin_after_the_end_is_named_as_the_cause():
    assert "`begin` lies after the last event" in read(script_output(), begin="1s").stderr
    assert "patterns are globs" in read(script_output(), begin="1ns", functions="x").stderr


def test_line_that_is_cut_invents_nothing():
    assert shapes(FLOW[:-3]) == shapes(DEFAULT[:-5]) == ["read[cut](vm_fault)"]
    assert shapes(LAYOUTS["json"][:-20]) == ["read[cut](vm_fault)"]
    cut = script_output().split("\n", 1)[1][1:]
    assert [(call.name, call.start > START_NS) for call in parse(cut)] == [
        ("read", True), ("vm_fault", True)]


def test_provider_is_the_category():
    for layout in ("script", "json"):
        assert {event["name"]: event["cat"] for event in events(LAYOUTS[layout])
                if event["ph"] in "BX"} == {"read": "syscall", "vm_fault": "fbt"}


def test_threads_are_tracks_whatever_their_cpu():
    found = parse(script_output((101, 102)))
    assert trees(found) == {101: "read(vm_fault)", 102: "read(vm_fault)"}
    assert [(call.start - START_NS, call.duration) for call in found[:2]] == [(0, 40), (10, 20)]
    assert "is my cat" in read(script_output(), "text").stdout


def test_cpus_are_tracks_however_many():
    text = "".join(f"{cpu:3}  {arrow} f\n" for arrow in ("->", "<-") for cpu in range(1100))
    assert shapes(text) == ["f"] * 1100


def test_without_timestamps_time_is_the_records_number():
    assert [(call.start, call.duration) for call in parse(DEFAULT)] == [(1, 4), (2, 2)]
    assert "counts of records" in read(DEFAULT).stderr


@pytest.mark.parametrize("columns, text", [
    ("CPU FUNCTION TIME(us) TID", "CPU FUNCTION\n 0 -> f 5 9\n 1 <- f 7 9\n"),
    (["tid", "time(us)", "function", "name"], "0x9 5 f entry\n0x9 7 f return\n"),
    ("", "PID/LWP TIME(ms) FUNCTION:NAME\n4/9 0.005 f:entry\n4/9 0.007 f:return\n")])
def test_columns_of_a_script(columns, text):
    assert [call[:5] for call in parse(text, columns=columns)] == [(9, "f", 0, 5000, 2000)]


def test_other_columns_and_output_are_arguments():
    (call,) = parse("CPU FD FUNCTION\n0 3 -> f  /etc/motd\n0 3 <- f  -1\n")
    assert {"fd": 3, "output": "/etc/motd", "return_output": "-1"}.items() <= call.args.items()


@pytest.mark.parametrize("name", ["main.(*T).Run", "ns::f(int, char) const", "-[NSView draw:]",
                                  "operator new(unsigned long)", "std::map<a, b>::at"])
def test_names_with_blanks_and_colons(name):
    assert shapes(f"0 -> {name} 1\n0 <- {name}\n") == [name]
    assert shapes(f"0 1 {name}:entry a:b\n0 2 {name}:return\n") == [name]


def test_drops_are_gaps_on_their_cpu():
    text = "0 -> f\n1 -> g\ndtrace: 7 drops on CPU 0\n1 <- g\n0 <- f\n"
    assert shapes(text) == ["f[cut] f[inferred]", "g"]
    assert "7 events lost" in read(text).stderr
    assert shapes(text.replace("7 drops on CPU 0", "1 dynamic variable drop")) == [
        "f[cut] f[inferred]", "g[cut] g[inferred]"]


def test_message_in_the_middle_of_a_line():
    assert shapes("0 -> vm_fdtrace: 2 drops on CPU 1\nault\n0 <- vm_fault\n") == ["vm_fault"]


def test_json_output_drops_and_stacks():
    def probe(time, name, *output):
        return dict(timestamp=time, cpu=0, id=1, provider="fbt", module="kernel", function="f",
                    name=name, output=output)
    stack = {"stack-frames": [{"symbol": "kernel`f+0x4"}, {"symbol": "kernel`g+0x8"}]}
    text = json_output([
        probe(1, "entry", {"message": 'a "{" b'}, {"value": 0}, stack),
        dict(cpu=0, id=-1, provider="dtrace", module="INTERNAL", function="INTERNAL", name="DROP",
             timestamp=2, count=3, total=3, kind=0, msg="3 drops on CPU 0\n"),
        probe(3, "END", {"aggregation-data": [{"keys": [stack], "count": 4}]})])
    assert parse(text)[0].args["output"] == 'a "{" b'
    assert "3 events lost" in read(text).stderr
    assert folded(sampled(text)) == {("g", "f"): 5}


def test_shuffled_output_is_told():
    assert "time goes back on a thread" in read("TID TIME FUNC\n1 9 <- f\n1 5 -> f\n").stderr


def test_stack_actions_keys_and_unfinished_stacks():
    frames = f"{'':14}k`f+0x1\n{'':14}k`g+0x2\n"
    text = f"0 1 f:entry\n{frames}\n0 2 f:return\n\n  bash\n{frames}{7:17}\n\n{frames}"
    assert folded(sampled(text)) == {("g", "f"): 1, ("bash", "g", "f"): 7}
    assert "skipped 2 lines that are no records; the first is line 12" in read(text).stderr


TITLE = f"\n{'value':>16} {'------------- Distribution -------------':>41} count    \n"
HISTOGRAMS = {
    "quantize": [(256, "|", 0), (512, "|@@@", 3), (1024, "|@@@@", 4), (2048, "|", 0)],
    "lquantize": [("< 0", "|@", 1), (0, "|", 0), (">= 10", "|██████▌", 6)],
    "negative": [(-4, "|", 0), (-2, "@@|", -2), (-1, "|@@@@@@@@@", 9), (0, "|", 0)]}


def row(keys, value):
    """An aggregation's row as libdtrace prints it. A list is a stack, and a float has 64 bits."""
    formats = {str: "  {:50}", int: " {:8}", float: " {:16.0f}"}
    text = "".join("\n" + "".join(f"{'':14}m`{name}+0x1\n" for name in key)
                   if isinstance(key, list) else formats[type(key)].format(key) for key in keys)
    if value in HISTOGRAMS:
        return text + TITLE + "".join(f"{label:>16} {bar:41} {count:<9}\n"
                                      for label, bar, count in HISTOGRAMS[value]) + "\n"
    return text + f" {value:16}\n"


def json_row(keys, value):
    return {"keys": [{"stack-frames": [{"symbol": f"m`{name}+0x1"} for name in key]}
                     if isinstance(key, list) else {"value": key if isinstance(key, str)
                                                    else int(key)} for key in keys],
            **({"buckets": [{"value": 0, "count": count} for *_, count in HISTOGRAMS[value]]}
               if value in HISTOGRAMS else {"count": value})}


@pytest.mark.parametrize("keys, outer", [
    ([["f", "g"]], ""), ([["f", "g"], "Web Content"], "Web Content;"), ([["f", "g"], 12], "12;"),
    ([["f", "g"], 123.0], "123;"), ([["f", "g"], "sh", 12], "sh;12;"),
    (["sh", 12, ["f", "g"]], "sh;12;"), ([123.0, ["f", "g"]], "123;"),
    ([12, "sh", ["f", "g"], "read"], "12;sh;read;"), (["sh", [], ["f", "g"]], "sh;"),
    ([["f"], "sh", ["g"]], "sh;"), ([["f"], 12, ["g"]], "12;"), ([["f", "g"], [], "sh"], "sh;"),
    (["k`read", ["f", "g"]], "k`read;"), ([["f", "g"], "k`read"], "k`read;")])
def test_keys_are_outer_frames_and_values_or_histograms_weights(keys, outer):
    values = [7, 7, *HISTOGRAMS, 7]
    text = "\n" + "".join(row(keys, value) for value in values)
    document = json_output([{"aggregation-data": [json_row(keys, value) for value in values]}])
    for form in (text, document):
        result = read(form, "flamegraph", format="folded", weight="samples")
        assert result.stdout == f"{outer}g;f 42\n" and "skipped" not in result.stderr


@pytest.mark.parametrize("text", [
    row([["f"]], 3), row([["f"], "sh"], 3), row([["f"], "sh"], "quantize"),
    json_output([{"aggregation-data": [json_row([["f"]], 3)]}])], ids=range(4))
def test_one_aggregated_frame_is_found(tmp_path, text):
    (tmp_path / "out").write_text(textwrap.indent("$ dtrace -s a.d\n^C" + text, "    "))
    output = sink("flamegraph", tmp_path / "out", format="folded").stdout
    assert re.fullmatch(r"(sh;)?f \d\n", output)


@pytest.mark.parametrize("text", [
    row([], "quantize"), row(["sh"], "lquantize"), row(["k`f"], 3) * 2,
    row([["f"]], "quantize").rsplit("2048")[0],
    json_output([{"aggregation-data": [json_row(["sh"], "quantize")]}])], ids=range(5))
def test_aggregation_with_no_whole_stack_is_an_error(text):
    result = read(text, check=False)
    assert result.returncode and "no usable line" in message(result)


def test_rows_with_no_stack_lend_nothing_to_their_neighbours():
    text = ("0 1 f:entry" + row([["h"]], 1).rsplit("\n", 2)[0] + "\n\n\n" + row([], "quantize")
            + row(["sh"], 5) + row([["f", "g"]], 3) + row([], "quantize"))
    assert folded(sampled(text)) == {("h",): 1, ("g", "f"): 3}
    assert "skipped 11 lines" in read(text).stderr


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\r\r\n"])
def test_json_lines_are_counted_whatever_ends_them(end):
    lines = LAYOUTS["pretty"].splitlines()
    damaged = lines.index('        "name": "4",')
    lines[damaged] = lines[damaged][:-2]
    assert "skipped 11 lines that are no records; the first is line 24" in read(
        end.join([*lines, "done", ""])).stderr


@pytest.mark.parametrize("text", ["", "hello\n", "dtrace: failed to initialize dtrace\n"])
def test_no_usable_line_is_an_error(text):
    result = read(text, check=False)
    assert result.returncode and "expected DTrace's output" in message(result)


def test_columns_without_a_function_are_an_error():
    assert "one of them FUNCTION" in message(read(FLOW, check=False, columns="cpu time"))


def test_pipe_streams():
    command = babeltrace_command(*source("dtrace", "-"), "-c", "sink.stacktrace.text")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env=plugin_env()) as process:
        process.stdin.write(script_output().encode())
        process.stdin.flush()
        seen = b""
        while b"vm_fault" not in seen:
            assert select.select([process.stdout], [], [], TIMEOUT_S)[0]
            seen += os.read(process.stdout.fileno(), 4096) or pytest.fail("ended early")
        process.communicate()
    assert process.returncode == 0


def test_script_pipes_into_perfetto(tmp_path):
    read(script_output(), "perfetto", path=tmp_path / "trace.pftrace")
    (rows,) = perfetto(tmp_path / "trace.pftrace", "select name, dur, depth from slice order by ts")
    assert [list(row.values()) for row in rows] == [
        ["read", 40, 0], ["vm_fault", 20, 1], ["vm_fault:4", 0, 2]]


@pytest.mark.parametrize("name, depth, expected", [
    ("fbt", 4, ["ioctl(ioctl(getf(set_active_fd) fop_ioctl(sock_ioctl) releasef(clear_active_fd "
                "cv_broadcast)))"]),
    ("anon", 3, ["iprbattach[cut](gld_mac_alloc(kmem_zalloc) kmem_zalloc[cut](kmem_alloc[cut]))"]),
    ("spec", 4, ["open(open(copen(falloc vn_openat setf unfalloc set_errno)))"]),
    ("go-sort", 2, ["sort.Sort(sort.pdqsort[unwound]) " * 2 + "sort.Sort[cut](sort.pdqsort[cut])"]),
    ("go-goroutines", 3, ["main.main[cut](main.main[cut](main.Foo main.Foo.gowrap1 "
                          "runtime.gdestroy))", "main.main[inferred]"])])
def test_published_flows(name, depth, expected):
    path = shared(f"data/dtrace/flow/{name}.txt")
    assert list(trees(calls(path, max_depth=depth)).values()) == expected
    assert [call.name for call in calls(path) if call.begin == "seen"] == re.findall(
        r"[-=]> (\S+)", path.read_text())


@pytest.mark.parametrize("name, func_c_us", [("py_flowinfo", 1009739), ("py_flowtime", 1000174)])
def test_published_scripts_nest_as_they_are_indented(name, func_c_us):
    path = shared(f"data/dtrace/scripted/{name}_example.txt")
    arrows = re.findall(r"^ *0 \d+ .*?\S( +)-> (\S+)", path.read_text(), re.M)
    found = calls(path)
    assert [(call.depth, call.name) for call in found] == [
        ((len(indent) - len(arrows[0][0])) // 2, function) for indent, function in arrows]
    assert {(call.begin, call.end) for call in found} == {("seen", "seen")}
    assert (found[-1].name, found[-1].duration) == ("func_c", func_c_us * 1000)


@pytest.mark.parametrize("name", ["flamegraph-bug", "hex-addresses", "java", "rust-names",
                                  "scope_with_no_argument_list", "stack-ustack"])
def test_published_aggregations(name):
    path = shared(f"data/dtrace/aggregations/{name}.txt")
    ours = folded(sink("flamegraph", path, format="folded", weight="samples").stdout)
    known = folded(path.with_suffix(".folded").read_text())

    def fits(stack, wanted):
        # inferno cuts a C++ name at its parameters, and some Rust names at their generics.
        return len(stack) == len(wanted) and all(
            mine == its or mine.replace("::{{", "::_{{") == its
            or mine.startswith((its + "(", its + "<")) for mine, its in zip(stack, wanted))
    assert {wanted: sum(count for stack, count in ours.items() if fits(stack, wanted))
            for wanted in known} == known
    assert sum(ours.values()) == sum(known.values())


def test_published_header_with_no_stacks():
    output = sink("text", shared("data/dtrace/aggregations/only-header-lines.txt")).stdout
    assert "tick-60s" in output and "sample" not in output


def test_what_a_clause_prints_after_its_stack_is_no_weight(tmp_path):
    firing = ("  0  12345                  read:entry \n              libc.so.7`read+0xa\n"
              "              cat`main+0x10\n  size 4096\n")
    (tmp_path / "trace").write_text("CPU     ID                    FUNCTION:NAME\n" + 3 * firing)
    assert sink("flamegraph", tmp_path / "trace", format="folded",
                weight="samples").stdout == "main;read 3\n"


def found_and_read(tmp_path, text):
    (tmp_path / "out").write_text(text)
    assert "skipped" not in sink("text", tmp_path / "out").stderr
    return calls(tmp_path / "out")


@pytest.mark.parametrize("title", ["-- SUB", "-- CLASS::METHOD", "ROUTINE"])
@pytest.mark.parametrize("line", ["{}\n", "\033[2;32m{}\033[0m\n",
                                  "\033]0;root@host\a\033[?2004l\033[38:5:2m{}\033(B\033[m\x0f\n"],
                         ids=["plain", "coloured", "captured by script"])
def test_a_header_may_call_the_function_anything(tmp_path, title, line):
    rows = ["0 42 1000 -> outer", "0 42 1010 -> inner", "0 42 1020 <- inner", "0 42 1030 <- outer"]
    found = found_and_read(tmp_path, f" C PID TIME(us) {title}\n" + "".join(map(line.format, rows)))
    assert [call[1:5] for call in found] == [("outer", 0, 1_000_000, 30_000),
                                             ("inner", 1, 1_010_000, 10_000)]


def test_a_tables_header_does_not_hide_the_probes_after_it():
    lines = DEFAULT.splitlines(keepends=True)
    assert shapes("".join(lines[:3] + ["PID CMD COUNT\n"] + lines[3:])) == ["read(vm_fault)"]


def test_a_bare_arrow_is_an_entry_only_where_it_has_returns():
    text = "C -- CALL\n0 > if\n0 -> f\n0 > echo\n0 < echo\n0 <- f\n0 < if\n"
    assert shapes(text) == ["if(f(echo))"]
    alone = re.sub("0 < .*\n", "", text)
    assert shapes(alone) == ["f"]
    assert [event["name"] for event in events(alone) if event["ph"] in "iI"] == ["if", "echo"]


def test_a_number_is_not_taken_for_the_cpu(tmp_path):
    rows = "1000 -> outer(0x1)\n1010  -> inner(0x2, 3)\n1020  <- inner = 5\n1030 <- outer = 0\n"
    result = read(rows, check=False)
    assert result.returncode and "its first column is not the CPU" in message(result)
    assert shapes(rows, columns="TIME FUNCTION") == shapes("CPU CALL(args)\n" + rows) == [
        "outer(inner)"]
    _, inner = found_and_read(tmp_path, "RELATIVE CALL(args) \t = return\n" + rows)
    assert (inner.duration, inner.args["output"]) == (10_000, "0x2, 3")


@pytest.mark.parametrize("entry, leave", [
    ("0 7 Perl_pp_entersub:sub-entry", "0 8 Perl_pp_leavesub:sub-return"),
    ("0 -> dtrace_function_entry", "0 <- dtrace_function_return")])
def test_static_probes_pair_whatever_function_holds_them(entry, leave):
    text = f"{entry} main\n{entry} a\n{leave} a\n{entry} b\n{leave}\n{leave} main\n"
    assert shapes(text) == ["main(a b)"] and "gap" not in read(text).stderr


def test_any_message_may_break_a_line_but_output_is_no_message():
    error = "dtrace: error on enabled probe ID 3 (ID 9: fbt:k:x:entry): invalid address (0x0)\n"
    assert shapes(f"0 -> vm_fa{error}ult\n0 <- vm_fault\n") == ["vm_fault"]
    assert shapes("0 -> f dtrace: \udcf0\udcf3\n0 <- f\n") == ["f"]
    assert parse("0 -> f dtrace: hello\n0 <- f\n")[0].args["output"] == "dtrace: hello"


def test_failed_speculations_are_a_gap():
    assert shapes("0 -> f\ndtrace: 2 failed speculations (no speculative buffer available)\n"
                  "0 <- f\n") == ["f[cut] f[inferred]"]


def test_a_stack_helpers_annotation_is_a_frame_in_json_as_in_text():
    frames = [{"symbol": "py`eval+0x1", "annotation": "a.py:7 (f)"}, {"symbol": "py`main+0x5"}]
    document = json_output([{"aggregation-data": [{"keys": [{"ustack-frames": frames}],
                                                   "count": 3}]}])
    text = f"\n{'':14}py`eval+0x1\n{'':16}[ a.py:7 (f) ]\n{'':14}py`main+0x5\n{3:17}\n"
    assert sampled(document) == sampled(text) == "main;[ a.py:7 (f) ];eval 3\n"


@pytest.mark.parametrize("text, lack", [
    (FLOW, None), (FLOW + "^C", None), (LAYOUTS["pretty"], None),
    (FLOW[:-3], "it ends in the middle"), (LAYOUTS["json"][:-4], "its JSON has no end"),
    (LAYOUTS["json"][:-20], "a probe's JSON is broken"),
    (FLOW + "dtrace: 3 aggregation drops on CPU 0\n", "lack 3 dropped values")], ids=range(7))
def test_what_the_output_lacks_is_told(text, lack):
    found = lacks(source("dtrace", "-"), input=text)
    assert [lack in sentence for sentence in found] == [True] * bool(lack)


def test_the_script_uses_just_the_arguments_that_its_usage_requires():
    script = (ROOT / "examples/record-calls.d").read_text()
    required = re.search(r"dtrace -s .*\] (.*)", script)[1].split()
    assert sorted(set(re.findall(r"::\$(\d):", script))) == ["1", "2"] and required == [
        "FUNCTIONS", "FUNCTION"]


def test_more_threads_than_the_limit_are_refused_and_leave_no_output(tmp_path):
    text = tmp_path / "threads.txt"
    text.write_text("TID FUNCTION:NAME\n" + "".join(f"{i + 1} f:entry\n" for i in range(1_000_001)))
    result = command("tree", text, "-o", tmp_path / "out", check=False)
    assert result.returncode and "the limit of 1,000,000 tracks" in result.stderr
    assert list(tmp_path.iterdir()) == [text]
