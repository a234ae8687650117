"""The browser on 100 million calls and on a deep stack: its start, memory and slowest key."""

import os
import pathlib
import pty
import select
import subprocess
import termios
import time

from harness import BUILD, build, run
from measure import Cost

CALLS = 100_000_000
THREADS = 4
COMMAND = BUILD / "bt2-stacktrace"
DOWN, UP, PAGE_DOWN, PAGE_UP, HOME, END = "j", "k", " ", "\x1b[5~", "\x1bOH", "\x1bOF"
KEYS = ["E", END, PAGE_UP, "C", "2", "E", "s", "3", "s", END, "g", "m", "\r", UP, PAGE_UP,
        PAGE_DOWN, "u", "u", "\r", DOWN, END, PAGE_UP, "C", HOME, "m", "d", "4", END, "E", "t",
        DOWN, "\r", "3", "m", "a", "4", "/", "_", "9", "9", "\r", "n", "N"]
DEPTH = 105_000
DEEP_KEYS = ["E", END, "C", "2", "E", "3", "g", "E", END, "m", "4", END, PAGE_UP, "d", "4", "C",
             "/", "d", "e", "s", "\r", HOME, "N", UP, PAGE_UP, "u", "d", END, "\r", "C", "E",
             END, HOME]
QUIET_S = 0.3


def read_until_quiet(terminal):
    """What was drawn, and when its last byte came."""
    text, last = b"", time.monotonic()
    while select.select([terminal], [], [], QUIET_S if text else 2)[0]:
        text += os.read(terminal, 1 << 16)
        last = time.monotonic()
    return text, last


def cpu_s(process):
    """Of its main thread. Unlike the wait for a key, it does not depend on the machine's load."""
    return int(pathlib.Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9


def measure(bench, what, trace, keys):
    terminal, inside = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 160))
    start = time.monotonic()
    process = subprocess.Popen(["setsid", "--ctty", COMMAND, "browse", trace], stdin=inside,
                               stdout=inside, stderr=inside, env={**os.environ, "TERM": "xterm"})
    shown = b""
    while b"q quit" not in shown:
        assert process.poll() is None, shown
        text, ready = read_until_quiet(terminal)
        shown += text

    waits, costs = [], []
    for key in keys:
        pressed, used = time.monotonic(), cpu_s(process)
        os.write(terminal, key.encode())
        waits.append((read_until_quiet(terminal)[1] - pressed, key))
        costs.append(cpu_s(process) - used)
    status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
    peak_kb = int(status.split("VmHWM:")[1].split()[0])
    os.write(terminal, b"q")
    usage = os.wait4(process.pid, 0)[2]

    waits.sort()
    bench.row(f"browse, {what}", Cost(usage.ru_utime + usage.ru_stime, peak_kb / 1024),
              note=f"ready after {ready - start:.1f} s, with {shown.count(b'% of')} bars; of "
                   f"{len(waits)} keys, the median took {waits[len(waits) // 2][0] * 1000:.0f} ms "
                   f"and the slowest ({waits[-1][1]!r}) {waits[-1][0] * 1000:.0f} ms; "
                   f"the most CPU for one was {max(costs) * 1000:.0f} ms")


def main(bench):
    def record(name, sources, *arguments):
        program = build(bench.directory / f"{name}-program", *sources,
                        flags=("-g", "-O1", "-finstrument-functions", "-pthread"))
        run(COMMAND, "record", "--hooks", "direct", "-o", bench.directory / name, "--", program,
            *arguments)
        return bench.directory / name
    calls = bench.size(CALLS)
    measure(bench, f"{calls:,} calls", record("busy", ["lttng-busy.c"], THREADS, 2 * calls), KEYS)
    measure(bench, f"a stack {DEPTH:,} deep",
            record("deep", ["scenarios.c", "-llttng-ust"], "deep", DEPTH), DEEP_KEYS)
