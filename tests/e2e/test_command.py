"""The converting subcommands of bt2-stacktrace, and what it says about itself."""

import gzip
import lzma
import os
import pty
import re
import select
import shlex
import shutil
import signal
import subprocess

import pytest

import synthetic
from command import AWKWARD, COMMAND, command, shown
from harness import ROOT, SINKS, WRITERS, babeltrace, build, feed, run, shared, sink, source


@pytest.fixture(scope="module")
def program(lttng):
    return build(lttng.directory() / "recorded", "recorded.c")


@pytest.fixture(scope="module")
def trace(lttng, program):
    return lttng.record(program, "allocate")


def contents(path):
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(file.relative_to(path), file.read_bytes()) for file in files if file.is_file()]


@pytest.mark.parametrize("name", WRITERS)
def test_a_subcommand_writes_what_its_sink_writes(name, trace, tmp_path):
    output = tmp_path / AWKWARD
    command(name, trace, "-o", output, "--max-depth=1")
    ours = contents(output)
    sink(name, trace, path=output, max_depth=1, **({"overwrite": True} if output.is_dir() else {}))
    assert ours and ours == contents(output)


@pytest.mark.parametrize("name", SINKS)
def test_every_parameter_of_a_sink_is_a_flag(name):
    parameters = re.findall(r"^  ([\w-]+)=", babeltrace("help", f"sink.stacktrace.{name}").stdout,
                            re.M)
    flags = re.findall(r"^  (?:-\w, )?--(?:\[no-\])?([\w-]+)", command(name, "--help").stdout, re.M)
    assert "min-duration" in parameters and set(parameters) <= set(flags)


@pytest.mark.parametrize("name", WRITERS)
def test_the_examples_in_the_help_run(name, trace, tmp_path):
    (tmp_path / "trace").symlink_to(trace)
    examples = re.findall(r"^  bt2-stacktrace (.*)", command(name, "--help").stdout, re.M)
    assert examples
    for example in examples:
        command(*shlex.split(example), cwd=tmp_path)


@pytest.mark.parametrize("flags, expected", [
    (["--hide", "main"], ["allocate"]),
    (["--hide=main,allocate"], []),
    (["--hide", "main", "--hide", "allocate"], []),
    (["--hide", "f(int,main,int)"], ["main(allocate)"]),
    (["--no-demangle", "--inlines", "false", "--max-depth", "9", "--max-depth", "1"], ["main"]),
    (["--input-format", "ctf.fs"], ["main(allocate)"]),
])
def test_forms_of_flags(trace, flags, expected):
    assert shown(*flags, trace) == expected


def test_a_map_is_given_by_its_fields(trace):
    url = "template=https://host/a,b/{line}/{file},binary=recorded"
    assert re.search(r"host/a,b/\d+", command("chrome", trace, "--source-url", url).stdout)


def test_a_sources_parameters_are_flags_and_its_images_select_nothing(program):
    stream, address = shared("data/spe/spe-b1-ts1.data"), 0x7ffdbf213000
    ours = command("text", stream, "-i", "spe", "--images", f"path={program},address={address:#x}",
                   "--clock-offset", "-1s", "--timestamps")
    graph = source("spe", stream, images=dict(path=program, address=address), clock_offset="-1s")
    assert str(program) in ours.stdout or "recorded.c" in ours.stdout
    assert ours.stdout == sink("text", graph, timestamps=True).stdout


def test_directories_are_searched_and_each_trace_is_read_once(lttng, program, trace, tmp_path):
    shutil.copytree(trace, tmp_path / AWKWARD / "deep")
    shutil.copytree(lttng.record(program), tmp_path / "other")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert sorted(shown(tmp_path, tmp_path / "other")) == ["main(allocate)", "main(leaf)"]


def test_an_output_inside_its_recording_is_pointed_out(trace, tmp_path):
    shutil.copytree(trace, tmp_path / "trace")
    assert "several kinds" not in command("uftrace", "trace", "-o", "trace/u", cwd=tmp_path).stderr
    assert "trace holds several kinds of trace" in command("text", "trace", cwd=tmp_path).stderr
    assert shown(tmp_path / "trace", "--input-format=ctf.fs") == ["main(allocate)"]


@pytest.mark.parametrize("given", [[], ["--input-format=dtrace"]], ids=["found", "named"])
@pytest.mark.parametrize("save, remedy", [
    (lambda text: text.encode("utf-16"), "iconv"),
    (lambda text: gzip.compress(text.encode()), "gunzip"),
    (lambda text: lzma.compress(text.encode()), "unxz"),
    (lambda text: b"", "is empty")], ids=["utf-16", "gzip", "xz", "empty"])
def test_text_in_another_form_gets_its_remedy(tmp_path, given, save, remedy):
    (tmp_path / "calls").write_bytes(save("CPU FUNCTION\n  0  -> read\n  0  <- read\n"))
    result = command("text", tmp_path / "calls", *given, check=False)
    assert result.returncode == 1 and remedy in result.stderr


def test_a_repeated_field_begins_another_map(trace):
    result = command("report", trace, "--budgets",
                     "function=main,calls=0,function=allocate,calls=0", check=False)
    assert re.findall(r"FAILED: (\w+)", result.stdout) == ["main", "allocate"]


def test_a_comma_separates_after_an_operator_but_not_in_brackets(tmp_path):
    names = ["operator<(A)", "operator->(B)", "f(int, int)", "an_operator<a, b>()", "other"]
    synthetic.write(tmp_path, *(synthetic.call(name, i, i) for i, name in enumerate(names)))
    hidden = "operator<,operator->,f(int, int),an_operator<a, b>"
    assert shown(tmp_path, "--hide", hidden) == ["other"]


def test_standard_input_reads_as_the_file_does():
    path = shared("data/perf/perf.data.piped.lost_samples-4.4")
    with open(path, "rb") as stream:
        piped = command("text", "-", "--input-format", "perf", stdin=stream)
    assert piped.stdout and piped.stdout == command("text", path).stdout


@pytest.mark.parametrize("words, status, text", [
    (["frobnicate"], 2, "unknown command `frobnicate`"),
    (["text"], 2, "name an input"),
    (["text", "-"], 2, "standard input needs --input-format"),
    (["text", "missing"], 1, "cannot read missing: No such file"),
    (["text", "old"], 1, "no trace is recognised in old"),
    (["text", "old", "-i", "nonsense"], 2, "unknown input format `nonsense`; the known ones are"),
    (["text", "old", "-i", "perf"], 2, "old is an input, which the output would replace"),
    (["text", "trace", "--depth", "1"], 2, "unknown option --depth; the known ones are --path"),
    (["text", "trace", "--min-duration", "5"], 2, "`min-duration` must be a duration"),
    (["text", "trace", "--clock-offset", "1s"], 2, "--clock-offset does not apply to trace"),
    (["text", "trace", "--max-depth=0"], 2, "`max-depth` must be 1 or more"),
    (["report", "trace", "--budgets", "function=f"], 2, "the budget of `f` has no limit"),
    (["text", "trace", "--max-depth"], 2, "--max-depth needs a value"),
    (["text", "\x1b[31m"], 1, "cannot read \\x1b[31m"),
])
def test_a_mistake_is_named_and_keeps_the_old_output(trace, tmp_path, words, status, text):
    (tmp_path / "trace").symlink_to(trace)
    (tmp_path / "old").write_text("old")
    result = command(words[0], "-o", "old", *words[1:], cwd=tmp_path, check=False)
    assert result.returncode == status and text in result.stderr
    assert (tmp_path / "old").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("size", [0, 100])
def test_metadata_that_is_cut_short_is_named(trace, tmp_path, size):
    metadata, = shutil.copytree(trace, tmp_path / "trace").rglob("metadata")
    metadata.write_bytes(metadata.read_bytes()[:size])
    result = command("text", tmp_path, check=False, timeout=60)
    assert result.returncode == 1
    assert str(metadata.parent) in result.stderr and "cut short" in result.stderr


def test_a_terminal_shows_progress_until_a_signal_ends_the_work(tmp_path):
    """One input is a pipe that stays silent, so the work lasts as long as is needed."""
    data = shared("data/perf/perf.data.callgraph-3.8")
    os.mkfifo(tmp_path / "silent")
    terminal, slave = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", COMMAND, "text", "-i", "perf", "silent", data, "-o", "out"],
        stdin=slave, stdout=slave, stderr=slave, cwd=tmp_path, env={**os.environ, "TERM": "xterm"})
    os.close(slave)
    with open(terminal, "rb", buffering=0) as screen:
        assert select.select([screen], [], [], 60)[0]
        text = screen.read(4096)
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
    assert re.match(rb"\[ {20}\]  0% of [\d.]+\S* ?kB", text)


@pytest.mark.parametrize("closes", [True, False], ids=["writer-ends", "writer-stays"])
def test_an_interrupt_keeps_what_the_reader_of_a_pipe_held_back(tmp_path, closes):
    os.mkfifo(tmp_path / "pipe")
    process = subprocess.Popen([COMMAND, "flamegraph", "-i", "ftrace", "pipe", "--format=folded",
                                "-o", "out"], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    with open(tmp_path / "pipe", "wb") as pipe:
        feed(pipe, b" 0)   1.000 us    |  leaf();\n" * 3)
        process.send_signal(signal.SIGINT)
        if closes:
            pipe.close()
        assert process.wait(60) == -signal.SIGINT
    caveat, stack = (tmp_path / "out").read_text().splitlines()
    assert "the reading was interrupted" in caveat and stack == "leaf 3000"
    assert "interrupted" in process.stderr.read()


def test_the_version_is_the_projects():
    version = re.search(r"project\(\S+ VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert command("--version").stdout.startswith(f"bt2-stacktrace {version} ")


def test_the_table_of_parameters_is_current():
    """To rewrite it: build/bt2-stacktrace generate parameters docs/parameters.md"""
    current = command("generate", "parameters", "-").stdout
    assert (ROOT / "docs/parameters.md").read_text() == current


@pytest.mark.parametrize("line, expected", [
    ("rec", "record"),
    ("record --keep", "--keep-binaries"),
    ("record --hooks ex", "exact"),
    ("text trace --color = al", "always"),
    ("text trace --no-dem", "--no-demangle"),
    ("record -- ./program --keep", ""),
])
def test_bash_completion(line, expected):
    script = command("generate", "completion", "-").stdout + """
        COMP_WORDS=(bt2-stacktrace "$@") COMP_CWORD=$#
        _bt2_stacktrace; echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", script, "bash", *line.split()).stdout.strip() == expected


def test_inputs_whose_clocks_cannot_be_compared_are_refused_with_the_remedy(tmp_path):
    """A synthetic trace's clock has no origin, and that of the plugin's own sources has one."""
    trace = synthetic.write(tmp_path / "t", synthetic.call("from_ctf", 0, 10))
    text = tmp_path / "calls.txt"
    text.write_text("TIME FUNCTION:NAME\n20 from_text:entry\n30 from_text:return\n")
    refusal = command("text", trace, text, check=False)
    assert refusal.returncode and "their clocks cannot be compared" in refusal.stderr
    assert "--clock-force-correlate" in refusal.stderr
    merged = babeltrace("--clock-force-correlate", trace, text, "-c", "sink.stacktrace.text").stdout
    assert re.findall(r"from_\w+", merged) == ["from_ctf", "from_text"]
