"""Directories that earlier releases of `record` wrote still open, whole.

`first-release` has an LTTng trace and a kept binary. `companions` also has `waits/` and
`incomplete/`, in layout 1. In the second archive, `thread-ends` has the guard's event and a count
of its streams, and `sampled-waits` the stacks of waits. Never write these again: add others.
"""

import re

import pytest

from command import command
from harness import ROOT, run


@pytest.fixture
def stored(tmp_path):
    for archive in "record-directories.tar.xz", "record-directories-2.tar.xz":
        run("tar", "-xf", ROOT / "tests/data" / archive, "-C", tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["first-release", "companions", "thread-ends"])
def test_a_stored_directory_gives_the_same_text(stored, name):
    assert command("text", stored / name).stdout == (stored / f"{name}.txt").read_text()


def test_stored_waits_keep_their_stacks(stored):
    """Only the program was kept, so the frames of libraries may have no names."""
    folded = command("flamegraph", stored / "sampled-waits", "--weight", "waiting",
                     "--format", "folded", "-o", "-").stdout
    assert sorted(re.findall(r";(main;hold|main|query);[^;\n]+ (\d+)$", folded, re.M)) == [
        ("main", "571259"), ("main;hold", "50163040"), ("query", "47950316")]
