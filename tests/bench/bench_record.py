"""`bt2-stacktrace record` on sixteen threads that do nothing but call, three runs in a row."""

import json
import re
import shutil

from command import COMMAND, command
from harness import build

THREADS = 16


def main(bench):
    calls = bench.size(10_000_000 // THREADS) * THREADS
    program = build(bench.directory / "busy", "busy-threads.c")
    trace = bench.directory / "trace"
    summary = bench.directory / "summary.txt"
    for number in (1, 2, 3):
        cost = bench.measure("sh", "-c", '"$@" 2>&1', "sh", COMMAND, "record", "-o", trace, "--",
                             program, THREADS, calls, output=summary, repeats=1)
        recorded, lost = re.search(r"recorded (.*) in .*, (.*) lost",
                                   summary.read_text()).groups()
        report = json.loads(command("report", trace, "--format", "json").stdout)
        seen, = (row["calls"] for row in report["functions"] if row["name"] == "leaf")
        bench.row(f"record {calls:,} calls of {THREADS} threads, run {number}", cost,
                  note=f"{recorded}, {lost} lost; {seen:,} calls read back")
        assert (lost, seen) == ("0", calls)
        shutil.rmtree(trace)
