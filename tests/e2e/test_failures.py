"""Wrong input, wrong parameters and interruptions: a clear message, and nothing damaged."""

import os
import re
import signal
import subprocess

import pytest

from harness import (ROOT, TIMEOUT_S, babeltrace, babeltrace_command, build, callstack,
                     chrome_calls, component, feed, message, need, plugin_env, run, sink, skip)
from outputs import uftrace

SINKS = re.findall(r"^ST_WRITER\((\w+)\)", (ROOT / "src/writers.def").read_text(), re.M)
WRITERS = [name for name in SINKS if name != "browse"]
SOURCES = [name.replace("_", "-") for name in
           re.findall(r"^ST_READER\((\w+)\)", (ROOT / "src/readers.def").read_text(), re.M)]
FOLDERS = {"uftrace", "viewer"}


@pytest.fixture(scope="module")
def trace(lttng):
    return lttng.record(build(lttng.directory() / "flood", "flood.c"), 2, 10000)


@pytest.fixture(scope="module")
def idle(lttng, scenarios):
    return lttng.record(scenarios, "marks", preload=[])


def existing(name, directory):
    """An output to protect, and its parameters."""
    if name not in FOLDERS:
        (directory / "out").write_text("precious")
        return directory / "out", {"path": directory / "out"}
    (directory / "out").mkdir()
    (directory / "out/old").write_text("precious")
    return directory / "out/old", {"path": directory / "out", "overwrite": True}


def fails(name, graph, **params):
    result = sink(name, graph, check=False, **params)
    assert result.returncode == 1
    return message(result)


@pytest.mark.parametrize("name", WRITERS)
def test_no_function_events_is_an_error_that_keeps_the_old_output(idle, name, tmp_path):
    old, params = existing(name, tmp_path)
    assert "no function events" in fails(name, idle, **params)
    assert old.read_text() == "precious" and os.listdir(tmp_path) == ["out"]


def test_the_filter_refuses_a_trace_with_no_function_events(idle):
    result = babeltrace(idle, *callstack(), check=False)
    assert result.returncode == 1 and "-finstrument-functions" in message(result)


@pytest.mark.parametrize("params, cause", [
    ({"colour": "never"}, "unknown parameter `colour`; the known ones are path, timestamps"),
    ({"color": "pink"}, "must be one of auto|always|never, not `pink`"),
    ({"min_duration": 50}, "a duration with its unit"),
    ({"max_depth": -1}, "0 or more"),
    ({"begin": "soon"}, "`begin` cannot be `soon`"),
    ({"begin": "2s", "end": "1s"}, "`end` comes before `begin`"),
    ({"cpus": "all"}, "numbers or ranges"),
    ({"functions": {"a": 1}}, "a string or a list of strings"),
    ({"source_url": "javascript:{file}"}, "must be an https"),
    ({"symbol_map": "/no/such/file"}, "cannot read /no/such/file"),
], ids=str)
def test_a_wrong_parameter_is_named(trace, params, cause):
    assert cause in fails("text", trace, **params)


@pytest.mark.parametrize("name", SINKS)
def test_an_unwritable_path_is_named(trace, name):
    assert "/no/such/place: No such file or directory" in fails(name, trace, path="/no/such/place")


def test_a_directory_is_replaced_only_with_overwrite(trace, tmp_path):
    old, params = existing("uftrace", tmp_path)
    assert "set overwrite=true" in fails("uftrace", trace, path=params["path"]) and old.exists()
    sink("uftrace", trace, **params)
    assert not old.exists() and os.listdir(tmp_path) == ["out"]
    assert "round_trip" in uftrace("report", params["path"])


def test_a_replaced_file_keeps_its_mode_and_its_link(trace, tmp_path):
    old, _ = existing("text", tmp_path)
    old.chmod(0o600)
    (tmp_path / "link").symlink_to(old)
    sink("text", trace, path=tmp_path / "link", max_depth=1)
    assert "flood" in old.read_text() and old.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_fails_and_keeps_the_old_output(trace, name, tmp_path):
    unshare = [need("unshare"), "--mount"] + (["--map-root-user"] if os.geteuid() else [])
    if run(*unshare, "true", check=False).returncode:
        skip("this user cannot mount a small file system")
    old = "out/old" if name in FOLDERS else "out"
    params = {"overwrite": True} if name in FOLDERS else {}
    env = plugin_env()
    preload = env.pop("LD_PRELOAD", "")
    result = run(*unshare, "sh", "-c",
                 f'mount -t tmpfs -o size=4k none "$0" && cd "$0" && mkdir -p "$(dirname {old})" &&'
                 f' echo precious >{old} && "$@"; echo $? $(cat {old}) $(ls -A)',
                 tmp_path, "env", f"LD_PRELOAD={preload}",
                 *babeltrace_command(trace, *component("sink", name, path="out", **params)),
                 env=env)
    assert result.stdout == "1 precious out\n" and "No space left on device" in message(result)


def test_a_full_standard_output_fails(trace):
    with open("/dev/full", "w") as full:
        result = babeltrace(trace, *component("sink", "text"), stdout=full, check=False)
    assert result.returncode == 1 and "standard output: No space left" in message(result)


def start(trace, name, **params):
    return subprocess.Popen(babeltrace_command(trace, *component("sink", name, **params)),
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                            env=plugin_env())


def test_a_closed_pipe_ends_the_text_quietly(trace):
    process = start(trace, "text")
    assert process.stdout.readline().startswith("# DURATION")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_ctrl_c_leaves_valid_shorter_json(trace):
    process = start(trace, "chrome")
    first = process.stdout.read(1)
    process.send_signal(signal.SIGINT)
    found = chrome_calls(first + process.stdout.read())
    assert 0 < len(found) < 220000 and found[0].end == "cut"
    assert "interrupted" in process.stderr.read() and process.wait() == 2


def test_ctrl_c_leaves_a_valid_directory(tmp_path):
    process = subprocess.Popen(
        babeltrace_command(*component("source", "ftrace", inputs="-"),
                           *component("sink", "uftrace", path=tmp_path / "data")),
        stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env=plugin_env())
    feed(process.stdin,
         b" 0)               |  outer() {\n" + 20000 * b" 0)   0.500 us    |    f();\n")
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT_S) == 2 and os.listdir(tmp_path) == ["data"]
    assert "outer" in uftrace("report", tmp_path / "data")


@pytest.mark.parametrize("name", [f"sink.stacktrace.{name}" for name in SINKS] +
                         [f"source.stacktrace.{name}" for name in SOURCES] +
                         ["filter.stacktrace.callstack"])
def test_help_describes_every_parameter(trace, name):
    text = babeltrace("help", name).stdout
    before = [] if name.startswith("source") else [trace]
    error = message(babeltrace(*before, "-c", name, "-p", "wrong=1", check=False))
    known = re.search(r"known ones are ([\w, -]*[a-z])", error)[1].split(", ")
    assert len(known) >= 2 and all(f"\n  {parameter}=" in text for parameter in known)
    assert re.search(r"Description: \w", text)


def test_list_plugins_lists_every_component():
    text = babeltrace("list-plugins").stdout
    assert len(re.findall(r"'\w+\.stacktrace\.[\w-]+': \w", text)) == len(SINKS + SOURCES) + 2
