"""No output replaces what its own run reads."""

import shutil

import pytest

import synthetic
import uftracedata
from command import COMMAND, command
from harness import build, message, run, sink, source
from uftracedata import ENTRY, EXIT, MAIN, pack

DTRACE = "CPU FUNCTION\n  0  -> read\n  0  <- read\n"


def snapshot(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def inputs(tmp_path):
    """Checks at the end that nothing in the directory has changed."""
    (tmp_path / "all").mkdir()
    synthetic.write(tmp_path / "all/ctf", synthetic.call("main", 0, 10))
    (tmp_path / "all/calls").write_text(DTRACE)
    uftracedata.write(tmp_path / "all/uftrace",
                      {"7.dat": pack((10, ENTRY, 0, MAIN), (20, EXIT, 0, MAIN))})
    (tmp_path / "listing").write_text("1000 T main\n")
    (tmp_path / "link").symlink_to("all/calls")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/boot").write_text("[ 0.000001] hello\n")
    sink("report", tmp_path / "all/ctf", format="json", path=tmp_path / "baseline.json")
    shutil.copy(shutil.which("true"), tmp_path / "logs/program")
    before = snapshot(tmp_path)
    yield tmp_path
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("words, text", [
    ("text all/calls -o link", "link is an input"),
    ("text all -o all/calls", "all/calls is an input"),
    ("text all/ctf -o all/ctf/metadata", "all/ctf/metadata lies inside an input"),
    ("viewer all/ctf -o all/ctf --overwrite", "all/ctf is an input"),
    ("uftrace all/ctf -o all --overwrite", "all holds an input"),
    ("report all/ctf --baseline baseline.json -o baseline.json", "baseline.json is an input"),
    ("text all/ctf --symbol-map listing -o listing", "listing is an input"),
    ("viewer all/ctf --console logs/boot -o logs --overwrite", "logs holds an input"),
    ("record -o logs --overwrite -- logs/program", "logs holds an input"),
])
def test_the_command_refuses(inputs, words, text):
    result = command(*words.split(), cwd=inputs, check=False)
    assert result.returncode == 2 and text in result.stderr


@pytest.mark.parametrize("name, read, path, text", [
    ("text", "all/calls", "link", "is an input"),
    ("chrome", "all/ctf", "all/ctf/stream", "is an input"),
    ("uftrace", "all/ctf", "all", "holds an input"),
    ("uftrace", "all/uftrace", "all/uftrace", "is an input"),
    ("text", "all/uftrace", "all/uftrace/task.txt", "lies inside an input"),
])
def test_a_sink_refuses(inputs, name, read, path, text):
    overwrite = {"overwrite": True} if name == "uftrace" else {}
    result = sink(name, inputs / read, path=inputs / path, check=False, **overwrite)
    assert result.returncode and text in message(result)


def test_the_traced_program_and_a_mapped_trace_are_inputs(lttng):
    program = build(lttng.directory() / "recorded", "recorded.c")
    trace = lttng.record(program)
    assert "is an input" in command("text", trace, "-o", program, check=False).stderr
    assert "holds an input" in message(sink("viewer", source("lttng", trace), path=trace,
                                            overwrite=True, check=False))
    assert "leaf();" in command("text", trace).stdout


def test_a_new_file_may_lie_beside_an_input(tmp_path):
    (tmp_path / "calls").write_text(DTRACE)
    for _ in range(2):
        command("flamegraph", tmp_path, "--format=folded", "-o", tmp_path / "folded")
    assert (tmp_path / "folded").read_text() == "read 1\n"


def test_a_lock_on_the_output_is_no_input(tmp_path):
    trace, output = synthetic.write(tmp_path / "t", synthetic.call("main", 0, 10)), tmp_path / "out"
    run("flock", output, COMMAND, "text", trace, "-o", output)
    assert "main();" in output.read_text()
