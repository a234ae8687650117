"""The real kernel recordings of tests/data/kernel, and what their program said of itself."""

import atexit
import collections
import functools
import pathlib
import tarfile
import tempfile

from harness import ROOT
from records import records

Truth = collections.namedtuple("Truth", "tid cpu_ns blocks preemptions")
CONSUMER, SLEEPER = "(a|b) => c-1", "nap [1] 2.5: x"


@functools.cache
def _folder():
    folder = tempfile.TemporaryDirectory(prefix="stacktrace-kernel-")
    for name, inner in (("recordings", ""), ("lttng", "lttng")):
        with tarfile.open(ROOT / f"tests/data/kernel/{name}.tar.xz") as archive:
            archive.extractall(pathlib.Path(folder.name, inner))
    atexit.register(folder.cleanup)
    return pathlib.Path(folder.name)


def recorded(name):
    return _folder() / name


def truth(name):
    """{thread's name: Truth} for the run that the file `name` is of."""
    run = name.replace(".", "-").split("-")[0]
    rows = (line.split(" ", 4) for line in recorded(f"{run}.truth").read_text().splitlines())
    return {row[4]: Truth(*map(int, row[:4])) for row in rows}


def intervals(graph, **options):
    """{tid: [(state, start, end)]}. A thread's last state has no end, and is left out."""
    found, last = collections.defaultdict(list), {}
    for record in records(graph, "state", **options):
        before = last.get(record.tid)
        if before and record.time > before.time:
            found[record.tid].append((before.state or "unknown", before.time, record.time))
        last[record.tid] = record
    return found


def total(spans, state):
    return sum(end - start for name, start, end in spans if name == state)
