"""The tree against `uftrace graph`, and rows and pprof against our own Chrome JSON."""

from bench_lttng import EVENTS, THREADS, Workload
from harness import build, need, run
from recorder import Lttng


def compare(work, label):
    bench = work.bench

    def ours(sink):
        return lambda: work.ours(sink, repeats=1)[0]
    data = bench.directory / f"uftrace-{label}"
    run(need("uftrace"), "record", "--no-libcall", "--no-event", "-d", data, *work.command)
    graph = ("uftrace", "graph", "--no-pager", "-d", data)
    cost, peer = bench.in_turns(ours("tree"), lambda: bench.measure(*graph, repeats=1))
    bench.row(f"tree, {label}", cost, "`uftrace graph`", peer, work.summary)
    for sink in "calls", "pprof":
        cost, peer = bench.in_turns(ours(sink), ours("chrome"))
        bench.row(f"{sink}, {label}", cost, "chrome", peer, work.summary)


def main(bench):
    lttng = Lttng()
    try:
        flags = ("-g", "-O1", "-finstrument-functions", "-pthread")
        for label, more in ("100 functions", ()), ("10,000 functions", ("-DDIGITS=4", "-O0")):
            program = build(lttng.directory() / "busy", "lttng-busy.c", *more, flags=flags)
            with Workload(bench, lttng, program, THREADS, bench.size(EVENTS)) as work:
                compare(work, label)
    finally:
        lttng.close()
