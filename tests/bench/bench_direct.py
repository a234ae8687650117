"""What the direct hooks cost beside uftrace, and how fast their recordings are read."""

import os
import platform
import shutil
import time

from command import COMMAND
from direct import report
from harness import build, need, run
from measure import Cost

EVENTS_EACH_ROUND = 22


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*"))


class Recorders:
    def __init__(self, bench):
        self.bench = bench
        self.trace = bench.directory / "trace"
        self.ours = [COMMAND, "record", "--hooks", "direct", "-o", self.trace]
        self.uftrace = [need("uftrace"), "record", "--no-libcall", "--no-event", "-d", self.trace]

    def afresh(self, *command):
        shutil.rmtree(self.trace, ignore_errors=True)
        return self.bench.measure(*command, repeats=1)

    def compare(self, what, program, threads, events, ours=(), theirs=()):
        """Costs are those of the whole command, less that of the program alone."""
        rounds = events // EVENTS_EACH_ROUND // threads
        work = [program, threads, rounds]
        events = rounds * EVENTS_EACH_ROUND * threads
        alone = self.bench.measure(*work)
        peer, cost = (Cost(max(one.cpu_s - alone.cpu_s, 0.01), one.peak_mb) for one in
                      self.bench.in_warm_turns(lambda: self.afresh(*self.uftrace, *theirs, *work),
                                               lambda: self.afresh(*self.ours, *ours, *work)))
        self.bench.row(f"{events:,} events, {what}", cost, "uftrace", peer,
                       f"{1e9 * cost.cpu_s / events:.1f} ns and {size(self.trace) / events:.1f} "
                       f"bytes an event; uftrace {1e9 * peer.cpu_s / events:.0f} ns")

    def least_elapsed(self, *command):
        times = []
        for _ in range(3 * self.bench.repeats):
            shutil.rmtree(self.trace, ignore_errors=True)
            start = time.monotonic()
            run(*command)
            times.append(time.monotonic() - start)
        return min(times)


def main(bench):
    recorders = Recorders(bench)
    trace = recorders.trace
    flood = build(bench.directory / "flood", "flood.c", "-O2", "-fno-inline")
    events = bench.size(22_000_000)
    for threads in (1, 4, 200):
        recorders.compare(f"{threads} thread{'s' * (threads > 1)}", flood, threads, events)
    recorders.compare("--flight-recorder", flood, 1, events, ["--flight-recorder"])
    recorders.compare("--min-duration 1ms", flood, 1, events, ["--min-duration", "1ms"],
                      ["-t", "1ms"])

    counter = bench.directory / "counter.c"
    counter.write_text(f"int main(void) {{ for (long i = 0; i < {events}; i++) "
                       "__builtin_ia32_rdtsc(); }")
    if platform.machine() == "x86_64":
        cost = bench.measure(build(bench.directory / "counter", counter, flags=["-O2"]))
        bench.row("Only reading the CPU's counter as often", cost,
                  note=f"{1e9 * cost.cpu_s / events:.1f} ns an event")

    empty = [flood, 1, 0]
    elapsed = recorders.least_elapsed(*recorders.ours, *empty)
    bench.row("A program that does nothing", recorders.afresh(*recorders.ours, *empty),
              note=f"{1000 * elapsed:.0f} ms elapsed, {size(trace) // 1024} KiB on disk")
    fifty = ["sh", "-c", 'for i in $(seq 50); do "$@"; done', "sh", flood, 1, 10]
    alone, elapsed = (recorders.least_elapsed(*before, *fifty) for before in ([], recorders.ours))
    bench.row("50 short processes", recorders.afresh(*recorders.ours, *fifty),
              note=f"{elapsed:.3f} s elapsed, against {alone:.3f} s alone")

    recorders.afresh(*recorders.ours, flood, 1, bench.size(10**8) // EVENTS_EACH_ROUND)
    os.sync()
    begin = f"{max(row['total'] for row in report(trace)['functions']) * 99 // 100}ns"
    end, whole = bench.in_turns(
        lambda: bench.measure(COMMAND, "text", trace, "--begin", begin, repeats=1),
        lambda: bench.measure(COMMAND, "text", trace, repeats=1))
    bench.row(f"text of the last hundredth of {size(trace) / 1e9:.2f} GB", end, "all of it", whole)
