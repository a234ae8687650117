"""LTTng traces: each sink against Babeltrace alone, and against uftrace on the same program."""

import functools
import re
import shutil
import statistics
import time

from harness import BUILD, babeltrace, babeltrace_command, build, need, run, source
from measure import median_round
from recorder import Lttng

EVENTS = 5_000_000
THREADS = 4
# What uftrace does for the sinks that have a counterpart there.
UFTRACE = {"text": ("replay",), "chrome": ("dump", "--chrome"),
           "flamegraph": ("dump", "--flame-graph"), "report": ("report",)}
SINKS = (*UFTRACE, "uftrace", "perfetto", "viewer")
FOLDERS = ("uftrace", "viewer")
# With many threads LTTng drops events unless its buffers are large, even when it blocks.
LOSSLESS = ("--subbuf-size=8M", "--num-subbuf=32", "--blocking-timeout=inf")
LOSSY = ("--subbuf-size=64K", "--num-subbuf=4", "--read-timer=4000")


class Workload:
    """A recording of the busy program, which goes away with the block that uses it."""

    def __init__(self, bench, lttng, program, threads, events, channel=LOSSLESS):
        self.bench = bench
        self.command = (program, threads, events)
        self.trace = lttng.record(*self.command, channel=channel,
                                  env={"LTTNG_UST_ALLOW_BLOCKING": "1"})
        counts = babeltrace(*source("lttng", self.trace), "-c", "sink.utils.counter", "-p",
                            "step=+0").stdout
        self.events = int(re.search(r"(\d+) Event message", counts)[1])
        self.summary = f"{self.events:,} events, {max(0, 1 - self.events / events):.0%} lost"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.trace)

    def each(self, cost):
        return f"{cost.cpu_s / self.events * 1e9:.0f} ns an event"

    def dummy(self):
        return self.bench.measure("babeltrace2", self.trace, "-o", "dummy", repeats=1)

    def output(self, sink, keep):
        return self.bench.directory / sink if keep or sink in FOLDERS else None

    def discard(self, output):
        """Removes an output and returns its size in bytes."""
        files = [file for file in (output, *output.rglob("*")) if file.is_file()]
        size = sum(file.stat().st_size for file in files)
        shutil.rmtree(output) if output.is_dir() else output.unlink()
        return size

    def behind_ctf_fs(self, sink):
        output = self.output(sink, False)
        cost = self.bench.sink(sink, self.trace, repeats=1, **(
            dict(path=output, overwrite=True) if output else dict(path="-")))
        if output:
            self.discard(output)
        return cost

    def ours(self, sink, keep=False, repeats=None):
        """The command's cost, and the size of its output if that is a folder or is kept."""
        output = self.output(sink, keep)
        cost = self.bench.measure(BUILD / "bt2-stacktrace", sink, self.trace, "-o", output or "-",
                                  *(["--overwrite"] if sink in FOLDERS else []), repeats=repeats)
        return cost, output and self.discard(output)


def against_babeltrace(work, label, sinks):
    for sink in sinks:
        dummy, cost = work.bench.side_by_side(work.dummy,
                                              functools.partial(work.behind_ctf_fs, sink))
        work.bench.row(f"{sink} behind ctf.fs, {label}", cost, "`-o dummy`", dummy,
                       f"{cost.cpu_s / dummy.cpu_s:.2f} times its CPU; {work.summary}")
    return dummy


def against_uftrace(work, label, sinks=tuple(UFTRACE)):
    bench = work.bench
    data = bench.directory / "uftrace.data"
    run(need("uftrace"), "record", "--no-libcall", "--no-event", "-d", data, *work.command)
    costs = {}
    for sink in sinks:
        command = UFTRACE[sink]
        costs[sink], peer = bench.in_turns(
            lambda: work.ours(sink, repeats=1)[0],
            lambda: bench.measure("uftrace", *command, "--no-pager", "-d", data, repeats=1))
        bench.row(f"{sink}, {label}", costs[sink], f"`uftrace {' '.join(command)}`", peer,
                  f"{work.each(costs[sink])}; {work.summary}")
    shutil.rmtree(data)
    return costs


def second_core(work):
    """The median wall time with two jobs, and with one."""
    def seconds(sink, jobs):
        start = time.monotonic()
        run(BUILD / "bt2-stacktrace", sink, work.trace, "-o", "/dev/null", "--jobs", jobs)
        return time.monotonic() - start
    for sink in ("text", "chrome", "perfetto"):
        rounds = [(seconds(sink, 2), seconds(sink, 1)) for _ in range(2 * work.bench.repeats + 1)]
        two, one = map(statistics.median, zip(*rounds))
        work.bench.row(f"{sink}, two jobs", work.ours(sink)[0],
                       note=f"{two:.2f} s of wall time, {two / one:.2f} of that with one job")


def main_job(work):
    bench = work.bench
    dummy = against_babeltrace(work, "4 threads", SINKS)
    alone = bench.measure(*babeltrace_command(*source("lttng", work.trace), "-o", "dummy"))
    bench.row("source.stacktrace.lttng, `-o dummy`", alone, "source.ctf.fs", dummy,
              work.each(alone))
    costs = against_uftrace(work, "4 threads")
    bench.row("report, 4 threads", costs["report"], "`-o dummy`", dummy)
    for sink in ("text", "chrome", "uftrace", "perfetto", "viewer"):
        cost, size = work.ours(sink, keep=True)
        bench.row(f"{sink}, written to disk", cost,
                  note=f"{size / 2**20:.0f} MB, {size / (work.events / 2):.1f} bytes a call")


def ten_times(work, usual):
    """Against ten runs on the usual trace, which last as long and so meet as much of the drift."""
    def ten_runs(sink):
        costs = [usual.ours(sink, repeats=1)[0] for _ in range(10)]
        return costs[0]._replace(cpu_s=sum(cost.cpu_s for cost in costs) / 10)
    for sink in SINKS:
        cost, small = median_round([(work.ours(sink, repeats=1)[0], ten_runs(sink))
                                    for _ in range(work.bench.repeats)])
        work.bench.row(f"{sink}, ten times the events", cost,
                       note=f"{cost.cpu_s / small.cpu_s:.1f} times the CPU and "
                            f"{cost.peak_mb - small.peak_mb:+.0f} MB; {work.summary}")


def main(bench):
    lttng = Lttng()
    try:
        flags = ("-g", "-O1", "-finstrument-functions", "-pthread")
        program = build(lttng.directory() / "busy", "lttng-busy.c", flags=flags)
        wide = build(lttng.directory() / "wide", "lttng-busy.c", "-DDIGITS=4", "-O0", flags=flags)
        scattered = build(lttng.directory() / "scattered", "lttng-busy.c", "-DSCATTER", flags=flags)
        events = bench.size(EVENTS)
        with Workload(bench, lttng, program, THREADS, events) as work:
            main_job(work)
            second_core(work)
            with Workload(bench, lttng, program, THREADS, 10 * events) as large:
                ten_times(large, work)
        with Workload(bench, lttng, program, THREADS, events, LOSSY) as work:
            against_babeltrace(work, "lossy", ("text", "chrome", "uftrace"))
        with Workload(bench, lttng, wide, THREADS, events) as work:
            against_uftrace(work, "10,000 functions")
        with Workload(bench, lttng, scattered, THREADS, events) as work:
            against_uftrace(work, "800,000 stacks", ["flamegraph"])
        with Workload(bench, lttng, program, 200, events) as work:
            against_uftrace(work, "200 threads")
    finally:
        lttng.close()
