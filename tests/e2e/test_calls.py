"""sink.stacktrace.calls"""

import csv
import io
import json
import re

import pytest

import synthetic
import uftracedata
from command import COMMAND
from harness import ROOT, build, calls, need, run, sink
from synthetic import call, sample
from timelines import stormy


def table(trace, **params):
    return list(csv.DictReader(io.StringIO(sink("calls", trace, **params).stdout)))


def objects(trace, **params):
    lines = sink("calls", trace, format="jsonl", **params).stdout.split("\n")[:-1]
    return sorted(map(json.loads, lines), key=lambda row: row["id"])


def test_a_row_for_each_call(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.thread(1, "app"), call(
        "main", 0, 100, call("open", 10, 40, args=[("path", "/a", "text")],
                             results=[("retval", "-1", "integer")])))
    assert sink("calls", trace).stdout.splitlines() == [
        "id,parent,process,thread,thread_name,depth,name,kind,start,duration,self,running,blocked,"
        "preempted,begin,end,args,time_unit,incomplete,filtered",
        '2,1,1,1,"app",1,"open",function,10,30,30,,,,seen,seen,"{""path"":""/a"",""retval"":-1}",'
        "ns,,",
        '1,,1,1,"app",0,"main",function,0,100,70,,,,seen,seen,{},ns,,']


@pytest.mark.parametrize("seed, n_threads", [(1, 5), (2, 40)])
def test_the_rows_of_a_lossy_trace_are_its_calls(seed, n_threads, tmp_path):
    trace = synthetic.write(tmp_path / "trace", stormy(seed, n_threads))
    rows = objects(trace, timestamps=True)
    assert [row["id"] for row in rows] == list(range(1, len(rows) + 1))
    stacks = {None: ()}
    for row in rows:
        stacks[row["id"]] = (*stacks[row["parent"]], row["name"])
    assert sorted((row["thread"], stacks[row["id"]], row["depth"], row["start"], row["duration"],
                   row["self"], row["begin"], row["end"]) for row in rows) == sorted(
        (one.track, stack, one.depth, one.start, one.duration, own, one.begin, one.end)
        for stack, one, own in synthetic.stacks_of(calls(trace)))

    keys = ("id", "parent", "thread", "name", "start", "duration", "self", "begin", "end")
    assert sorted([row[key] for key in keys] for row in table(trace, timestamps=True)) == sorted(
        ["" if row[key] is None else str(row[key]) for key in keys] for row in rows)


def test_real_arguments_keep_their_types(tmp_path):
    program = uftracedata.build_tour(tmp_path / "tour")
    trace = uftracedata.record(tmp_path / "data", "-a", program, "values")
    rows = objects(trace, source_lines=True)
    assert [list(row["args"].values()) for row in rows if row["name"] == "add"] == [
        [-1, 200000, 199999], [2, 3, 5]]
    (describe,) = (row for row in rows if row["name"] == "describe")
    assert describe["args"]["retval"] == "two\nlines"
    assert describe["file"].endswith("uftrace-tour.c") and describe["line"] in (30, 32)


def test_samples_become_sampled_calls(tmp_path):
    trace = synthetic.write(tmp_path / "trace", sample(0, "main;a", period=10),
                            sample(10, "main;a", period=10), sample(20, "main;b", period=10))
    assert [(row["name"], row["parent"], row["duration"], row["begin"]) for row in
            objects(trace)] == [("main", None, 30, "sampled"), ("a", 1, 20, "sampled"),
                                ("b", 1, 10, "sampled")]


def test_the_first_row_has_the_caveats(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.calls_lasting("f", [1, 2]),
                            synthetic.caveats(9))
    for rows in table(trace), objects(trace):
        assert [(row.get("incomplete") or None, row.get("filtered") or None) for row in rows] == [
            ("the disk was full", "calls under 1us were left out"), (None, None)]


def test_hostile_text_stays_text(tmp_path):
    args = [(name, name, "text") for name in synthetic.HOSTILE_NAMES]
    trace = synthetic.write(tmp_path / "trace", synthetic.hostile(), call("f", 900, 901, args=args))
    assert [row["name"] for row in objects(trace)] == [*synthetic.HOSTILE_NAMES, "f"]
    rows = table(trace, source_lines=True)
    assert json.loads(rows[-1]["args"]) == objects(trace)[-1]["args"] == {
        name: name for name in synthetic.HOSTILE_NAMES}
    for cell in (cell for row in rows for cell in row.values()):
        assert not re.search(r'(^|;)[\s"]*[=+@-]|[\x00-\x1f]', cell)


def test_the_question_in_the_manual_is_answered(lttng, tmp_path):
    program = build(lttng.directory() / "indexer", "indexer.c", "-D_GNU_SOURCE", "-llttng-ust")
    (tmp_path / "trace").symlink_to(lttng.record(program, 5))
    script = re.search(r"```sh\n(.*?sqlite3.*?)```", (ROOT / "docs/calls.md").read_text(), re.S)[1]
    need("sqlite3")
    output = run("sh", "-ec", script.replace("bt2-stacktrace", str(COMMAND)), cwd=tmp_path).stdout
    rows = objects(tmp_path / "trace")
    shard = max((row for row in rows if row["name"] == "index_shard"),
                key=lambda row: row["duration"])
    reads = [row for row in rows if row["parent"] == shard["id"] and row["name"] == "read_block"]
    assert re.search(rf"^{shard['id']} .* read_block +{len(reads)} ", output, re.M)


def test_a_row_splits_its_duration_by_the_threads_state(tmp_path):
    trace = synthetic.write(tmp_path / "trace", call("main", 0, 100, call("query", 20, 80)),
                            synthetic.state(10, "running"), synthetic.blocked(30, 70))
    assert [(row["running"], row["blocked"], row["preempted"]) for row in objects(trace)] == [
        (None, None, None), (20, 40, 0)]


def test_large_figures_and_deep_entries_are_kept_whole(tmp_path):
    nest = call("f", 1000, 1001)
    for level in range(1, 300):
        nest = call("f", 1000 - level, 1001 + level, nest)
    long = 5 * 10**9
    trace = synthetic.write(tmp_path / "trace", call("f", 0, 1), nest, call("f", 2000, 2000 + long),
                            call("f", 3 * long, 3 * long + 1))
    assert [(row["parent"], row["depth"], row["start"], row["duration"], row["self"])
            for row in objects(trace)] == [
        (None, 0, 0, 1, 1),
        *((depth + 1 if depth else None, depth, 701 + depth, 599 - 2 * depth, 1 + (depth < 299))
          for depth in range(300)),
        (None, 0, 2000, long, long), (None, 0, 3 * long, 1, 1)]


def test_a_call_keeps_its_arguments_past_its_callees(tmp_path):
    def one(name):
        return [(name, "1", "integer")]
    trace = synthetic.write(tmp_path / "trace", call("f", 0, 1), call(
        "f", 10, 90, call("f", 20, 30), call("f", 40, 50, results=one("retval")),
        call("f", 60, 70, args=one("inner")), args=one("outer")))
    assert [[*row["args"]] for row in objects(trace)] == [[], ["outer"], [], ["retval"], ["inner"]]


def test_a_scratch_file_that_cannot_be_made_is_an_error(tmp_path):
    trace = synthetic.write(tmp_path / "trace", synthetic.calls_lasting("f", [1] * 10000))
    result = run("env", f"TMPDIR={tmp_path}/none", COMMAND, "calls", trace, check=False)
    assert result.returncode and "cannot write a scratch file in" in result.stderr
    assert result.stdout == ""
