"""Recording with the direct hooks, and checking a recording against tests/programs/counted.c."""

import collections
import json
import os
import struct

from command import command
from harness import BUILD, calls, chrome_calls, run, trees

LIBRARY = BUILD / "libbt2-stacktrace-direct.so"


def record(trace, *program, options=(), **keywords):
    return command("record", "--hooks", "direct", "-o", trace, *options, "--", *program,
                   **keywords)


def variables(trace, **settings):
    """What a program needs to record itself, with no `record`."""
    return {"LD_PRELOAD": str(LIBRARY), "BT2_STACKTRACE_OUTPUT": str(trace),
            **{f"BT2_STACKTRACE_{name.upper()}": value for name, value in settings.items()}}


def preloaded(trace, *program, settings={}, **keywords):
    return run(*program, env={**os.environ, **variables(trace, **settings)}, **keywords)


def behind_ctf_fs(trace):
    """A graph in which Babeltrace's own source reads the recording."""
    (metadata,) = trace.rglob("metadata")
    return ["-c", "source.ctf.fs", "-p", f'inputs=["{metadata.parent}"]']


def read(trace, *options):
    return chrome_calls(command("chrome", trace, *options).stdout)


def read_both_ways(trace):
    """The calls, once it is certain that our reader and ctf.fs agree on them."""
    found = read(trace)
    assert found == calls(behind_ctf_fs(trace))
    return found


def shapes(found):
    return sorted(trees(found).values())


def report(trace, *options):
    return json.loads(command("report", trace, "--format", "json", *options).stdout)


def counts(summary):
    return collections.Counter({row["name"]: row["calls"] for row in summary["functions"]})


def logged(log):
    """({tid: finished calls of leaf}, calls of in_handler), as the program counted them."""
    first, *rows = struct.iter_unpack("3q", log.read_bytes())
    leaves = collections.Counter()
    for tid, n_leaves, _ in rows[:first[0]]:
        leaves[tid] += n_leaves
    return leaves, sum(row[2] for row in rows)


def check_counts(trace, log, slack=0):
    """Each thread has its calls, and at most `slack` that it had not yet counted when it died."""
    summary = report(trace, "--per-thread")
    found = collections.Counter({thread["id"]: counts(thread)["leaf"]
                                 for thread in summary["threads"]})
    leaves, _ = logged(log)
    assert leaves and (summary["gaps"], summary["incomplete"]) == (0, [])
    assert {tid: (count, found[tid]) for tid, count in leaves.items()
            if not count <= found[tid] <= count + slack} == {}
    return counts(summary)
