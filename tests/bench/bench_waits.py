"""What `record --waits` adds to a recording, `record` itself included; and kernel traces."""

from command import COMMAND
from harness import build, shared


def measure_kernel(bench):
    trace = shared("data/lttng-kernel/many-threads")
    for sink in ("text", "perfetto", "report"):
        ours, dummy = bench.in_turns(
            lambda: bench.measure(COMMAND, sink, trace, "-o", "/dev/null", repeats=1),
            lambda: bench.measure("babeltrace2", trace, "-o", "dummy", repeats=1))
        bench.row(f"{sink} of a kernel's trace", ours, "`-o dummy`", dummy)


def measure_recording(bench):
    calls = bench.size(2_000_000)
    busy = build(bench.directory / "busy", "busy-threads.c")
    locker = build(bench.directory / "locker", "lock-often.c", flags=("-O2", "-pthread"))

    def record(name, *words):
        return lambda: bench.measure(COMMAND, "record", "--overwrite", "-o",
                                     bench.directory / name, *words, repeats=1)

    for what, words in [
        ("LTTng, one busy thread", [busy, 1, calls]),
        ("the direct hooks, one busy thread", ["--hooks", "direct", busy, 1, calls * 10]),
        ("--sample, one busy thread", ["--sample", busy, 1, calls * 100]),
        (f"--sample, {calls * 20:,} free locks and nothing else", ["--sample", locker, calls * 20]),
    ]:
        ours, plain = bench.side_by_side(record("with", "--waits", *words),
                                         record("without", *words))
        bench.row(f"record --waits: {what}", ours, "without --waits", plain,
                  note=f"{100 * (ours.cpu_s / plain.cpu_s - 1):+.1f}%")


def main(bench):
    measure_recording(bench)
    measure_kernel(bench)
