"""Directories that earlier releases of `record` wrote still open, whole.

`first-release` has an LTTng trace and a kept binary. `companions` also has `waits/` and
`incomplete/`, in layout 1. Never write these again: add others beside them.
"""

import pytest

from command import command
from harness import ROOT, run


@pytest.mark.parametrize("name", ["first-release", "companions"])
def test_a_stored_directory_gives_the_same_text(tmp_path, name):
    run("tar", "-xf", ROOT / "tests/data/record-directories.tar.xz", "-C", tmp_path)
    assert command("text", tmp_path / name).stdout == (tmp_path / f"{name}.txt").read_text()
