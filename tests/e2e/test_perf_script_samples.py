"""Samples in the text of `perf script`: real recordings in each layout, and text as it is kept."""

import collections
import types

import pytest

from command import command
from harness import build, calls, message, need, run, sink, source, strict_json
from records import lacks
from samples import perf_record, stacks

TEXT = """\
demo  4242 100.001000:    1000000 cpu-clock:u: \n\
\t          401150 solve+0x10 (/opt/demo)
\t          401190 main+0x20 (/opt/demo)

demo  4242 100.002000:    1000000 cpu-clock:u: \n\
\t          401130 a::load(int, char (*)[2])+0x10 (/opt/demo (deleted))
\t          401190 main+0x20 (/opt/demo)

demo  4242 100.003000:    1000000 cpu-clock:u: \n\
\t          401150 solve+0x10 (/opt/demo)
\t          401190 main+0x20 (/opt/demo)

"""
FOLDED = "main;a::load(int, char (*)[2]) 1\nmain;solve 2\n"
HEAD = "demo  4242 {}:    1000000 cpu-clock:u:"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    program = build(folder / "a (b) 1", "sampled.c",
                    flags=("-g", "-O2", "-fno-omit-frame-pointer", "-pthread"))
    for name, *options in (("dwarf", "--call-graph", "dwarf"), ("fp", "-g", "-k", "mono", "-d"),
                           ("flat", "-e", "page-faults:u", "-d")):
        perf_record(folder / name, "-F", "500", "--sample-cpu", *options, program, "100")

    def script(name, *options):
        path = folder / "script.txt"
        path.write_text(run(need("perf"), "script", "-i", folder / name, *options).stdout)
        return path
    return types.SimpleNamespace(folder=folder, script=script)


def saved(tmp_path, text):
    (tmp_path / "perf.txt").write_bytes(text.encode())
    return tmp_path / "perf.txt"


def fold(graph, **params):
    return sink("flamegraph", graph, format="folded", **params)


def test_stacks_are_those_of_perfs_own_report(recorded):
    report = run(need("perf"), "report", "-i", recorded.folder / "fp", "--stdio", "--no-children",
                 "--no-inline", "-s", "comm", "-g", "folded,0,caller,function,count").stdout

    def from_main(stack):
        return tuple(name for name in stack.partition("main;")[2].split(";")
                     if name in ("work", "leaf", "handler", "signal_self", "recurse"))
    theirs, ours = collections.Counter(), collections.Counter()
    for count, _, stack in (line.partition(" ") for line in report.splitlines()):
        if count.isdigit():
            theirs[from_main(stack)] += int(count)
    for stack in stacks(recorded.script("fp", "--no-inline")):
        ours[from_main(stack)] += 1
    assert ours == theirs and len(ours) > 1


@pytest.mark.parametrize("options", [
    "-F +pid,+misc,+tod --ns --header", "-F -symoff,-period,-cpu", "-F ip,sym,dso",
    "-F comm,tid,ip,sym,dso", "-F comm,pid,tid,period,event,ip,sym,dso", "-F time,ip,sym,dso",
    "-F +addr,+insnlen --show-task-events --show-mmap-events --reltime",
])
def test_any_fields_give_the_same_stacks(recorded, options):
    expected = stacks(recorded.script("fp", "--no-inline"))
    result = sink("text", recorded.script("fp", "--no-inline", *options.split()))
    assert stacks(recorded.folder / "script.txt") == expected and "skipped" not in result.stderr


def test_thread_time_and_period_are_those_of_perf_data(recorded):
    def summary(graph):
        report = strict_json(sink("report", graph, format="json", functions="leaf").stdout)
        (leaf,) = (row for row in report["functions"] if row["name"] == "leaf")
        found = next(call for call in calls(graph) if call.name == "leaf")
        return leaf["samples"], leaf["sampled_total"], found.track, found.start
    path = recorded.script("dwarf", "--ns", "--no-inline")
    assert summary(path) == summary(recorded.folder / "dwarf")
    assert "is a (b) 1" in sink("text", path).stdout


def test_inlined_frames_and_source_lines(recorded):
    path = recorded.script("dwarf", "-F", "+srcline,+uregs")
    result = sink("text", path)
    assert "skipped" not in result.stderr
    assert "#0 stir at sampled.c:2" in result.stdout
    assert "#1 leaf at sampled.c:27\n" in result.stdout
    assert ";leaf;stir " in fold(path).stdout and "stir" not in fold(path, inlines=False).stdout


@pytest.mark.parametrize("options", ["", "-F +addr", "-F ip,sym", "-F comm,tid,event,ip,sym,dso"])
def test_samples_with_no_call_chains_stay_apart(recorded, options):
    names = run(need("perf"), "script", "-i", recorded.folder / "flat", "-F", "ip,sym").stdout
    expected = [line.split(None, 1)[1] for line in names.splitlines()]
    found = stacks(source("perf-script", recorded.script("flat", *options.split())))
    assert len(found) == len(expected) and "leaf" in expected
    assert all(name == "[unknown]" or stack == f"{name} !recorded without --call-graph"
               for name, stack in zip(expected, found))


def test_events_chooses_among_several(recorded):
    path = recorded.script("flat")
    assert "different events" in fold(path).stderr
    chosen = stacks(source("perf-script", path, events="page-faults*"))
    assert len(chosen) == path.read_text().count("page-faults:u")
    result = sink("text", source("perf-script", path, events="cycles"), check=False)
    assert "matches none of its events" in result.stderr


def test_text_with_no_places_is_refused(recorded):
    path = recorded.script("flat", "-F", "comm,tid,time,event")
    result = sink("text", source("perf-script", path), check=False)
    assert result.returncode and "add `ip` and `sym`" in message(result)


@pytest.mark.parametrize("comm", ["dd", "cc1", "bc", "call 1", "tmux: server", "x [1] y",
                                  "a => b", "7/8"])
@pytest.mark.parametrize("head", ["{} 42 [001] 5.000001: cycles:", "{}    42 cycles:",
                                  "{} 41/42    250000 cpu/event=0x3c,name=x/pp:"])
def test_any_thread_name(comm, head):
    text = f"{head.format(comm)}\n\t 4011 f (/a)\n\t 4012 main (/a)\n\n" * 2
    result = sink("flamegraph", source("perf-script", "-"), input=text, format="folded",
                  per_thread=True)
    assert result.stdout == f"{comm} (42);main;f 2\n"


@pytest.mark.parametrize("text", [
    "\ufeff$ perf script\r\n" + TEXT.replace("\n", "\r\n") + "$ ",
    TEXT.replace("\n", "\n\n"), TEXT.replace("\n\n", "\n"), TEXT.rstrip(), TEXT.expandtabs(4),
    "\n".join(" ".join(line.split()) for line in TEXT.splitlines()),
    TEXT.replace("\t          401190", "Failed to open /a, continuing\n\t          401190", 1),
], ids=["session", "spaced", "packed", "trimmed", "spaces", "bare", "stderr"])
def test_text_as_it_is_kept(tmp_path, text):
    path = saved(tmp_path, text)
    assert fold(path).stdout == FOLDED and lacks(path) == []


@pytest.mark.parametrize("text, last", [
    (TEXT[:TEXT.rindex("\t")], "[incomplete stack];solve 1\n"),
    (TEXT[:TEXT.rindex("in+0x20")], "[incomplete stack];solve 1\n"),
    (TEXT[TEXT.index("\t          401190"):], ""),
    (TEXT.replace(HEAD.format("100.003000"), "dem"), ""),
], ids=["head", "bytes", "tail", "garbled"])
def test_a_cut_stack_never_passes_for_whole(tmp_path, text, last):
    path = saved(tmp_path, text)
    caveat, rest = fold(path).stdout.split("\n", 1)
    assert rest == last + FOLDED.replace("solve 2", "solve 1")
    assert caveat.startswith("[Incomplete: perf.txt is cut or damaged at line")


def test_names_of_other_languages_and_of_unknown_code(tmp_path):
    frames = ["Lb;::x->Lc;::y+0x4 (/tmp/perf-1.map)", "[unknown] (/lib/libc.so.6)",
              "[unknown] ([unknown])", "_ZN1a1fEv.cold+0x1 (/a)", "net/http.(*conn).serve (/a)"]
    text = HEAD.format("1.000000") + "".join(f"\n\t 4011 {frame}" for frame in frames) + "\n"
    assert stacks(saved(tmp_path, text)) == [
        "net/http.(*conn).serve;a::f();[unknown];[libc.so.6];Lb;::x;Lc;::y"]


def test_a_stack_at_the_depth_limit_is_marked(tmp_path):
    text = HEAD.format("1.000000") + "\n\t 4011 f (/a)" * 127 + "\n\n"
    assert stacks(saved(tmp_path, text))[0].endswith("f !call chain at perf_event_max_stack")


def test_branches_outrank_the_samples_before_them(tmp_path):
    path = saved(tmp_path, " 7/7 1.000000: 50 branch-misses:u: 0 4011 idle+0x2 (/a)\n" * 300
                 + " 7/7 2.000000: 1 branches:u: call 4011 main+0x1 (/a) => 5000 f+0x0 (/a)\n"
                 " 7/7 3.000000: 1 branches:u: return 5008 f+0x8 (/a) => 4016 main+0x6 (/a)\n")
    assert [call.name for call in calls(path)] == ["main", "f"]
    assert "300 samples are left out" in command("text", path).stderr


@pytest.mark.parametrize("head", ["demo  7 ", ""], ids=["comm,tid,ip,sym", "ip,sym"])
def test_stacks_with_only_their_names_are_recognised(tmp_path, head):
    path = saved(tmp_path, f"{head}\n\t{0x1150:16x} solve\n\t{0x1190:16x} main\n\n" * 2)
    assert command("flamegraph", path, "--format", "folded").stdout == "main;solve 2\n"


def test_a_log_with_times_is_not_claimed(tmp_path):
    path = saved(tmp_path, "server 12 100.000001: error: no such file\n" * 9)
    assert "no trace is recognised" in command("text", path, check=False).stderr
