"""What `record --waits` adds to the CPU time of a recording, that of `record` itself included."""

from command import COMMAND
from harness import build


def main(bench):
    calls = bench.size(100_000_000)
    busy = build(bench.directory / "busy", "busy-threads.c")
    locker = build(bench.directory / "locker", "lock-often.c", flags=("-O2", "-pthread"))

    def record(*words):
        return lambda: bench.measure(COMMAND, "record", "--overwrite", "-o",
                                     bench.directory / "trace", *words, repeats=1)

    for what, words in [
        ("LTTng, one busy thread", [busy, 1, calls // 20]),
        ("--sample, one busy thread", ["--sample", busy, 1, calls * 2]),
        (f"--sample, {calls:,} free locks and nothing else", ["--sample", locker, calls]),
    ]:
        ours, plain = bench.in_turns(record("--waits", *words), record(*words))
        bench.row(f"record --waits: {what}", ours, "without --waits", plain,
                  note=f"{100 * (ours.cpu_s / plain.cpu_s - 1):+.1f}%")
