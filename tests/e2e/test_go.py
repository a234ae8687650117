"""Go programs, sampled by perf: named and unwound by the runtime's own table."""

import os
import re

import pytest

from harness import PROGRAMS, need, run, sink
from samples import perf_record, stacks

STRIP = "-ldflags=-s -w"


@pytest.mark.parametrize("flags", [[], [STRIP], [STRIP, "-buildmode=pie"],
                                   [STRIP + " -linkmode=external"]],
                         ids=["plain", "stripped", "pie", "external"])
def test_a_goroutines_stack_is_whole_and_named(tmp_path, flags):
    program, data = tmp_path / "spin", tmp_path / "perf.data"
    run(need("go"), "build", *flags, "-o", program, PROGRAMS / "spin.go",
        env={**os.environ, "GOCACHE": str(tmp_path.parent / "go-cache"), "HOME": str(tmp_path)})
    perf_record(data, "--call-graph", "dwarf,1024", "--", program)
    found = stacks(data)
    # A few samples fall in the runtime's signal handler, which interrupts main.leaf.
    busy = [stack for stack in found if "main.leaf" in stack and "main.leaf;" not in stack]
    assert len(busy) > 10
    for stack in busy:
        assert re.fullmatch(r"runtime\.goexit(\.abi0)?;main\.main\.\w+;main\.\(\*worker\)\.run;"
                            r"main\.leaf", stack)
    assert not [stack for stack in found if "runtime." in stack and "!corrupt" in stack]
    report = sink("report", data, format="csv").stdout
    assert re.search(r'^"main\.leaf",[^,]*,[^,]*spin\.go",7,', report, re.M)
