"""What the end-to-end tests share: running the real babeltrace2, and reading its outputs back."""

import collections
import decimal
import fcntl
import json
import os
import pathlib
import re
import shutil
import subprocess
import termios
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("ST_BUILD_DIR", ROOT / "build")).resolve()
PLUGINS = pathlib.Path(os.environ.get("ST_PLUGIN_DIR", ROOT / "plugins")).resolve()
SHARED = pathlib.Path(os.environ.get("ST_SHARED_DIR", ROOT.parent / "shared"))
PROGRAMS = ROOT / "tests" / "programs"
TIMEOUT_S = 300
ON_ONE_CPU = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
SINKS = re.findall(r"^ST_WRITER\((\w+)\)", (ROOT / "src/writers.def").read_text(), re.M)
WRITERS = [name for name in SINKS if name != "browse"]

# `track` is the id that every output gives the thread; times are nanoseconds.
Call = collections.namedtuple("Call", "track name depth start duration begin end args")


def skip(reason):
    """Skips for a missing judge or data set, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"nothing may be skipped in CI: {reason}")
    pytest.skip(reason)


def need(program):
    return shutil.which(program) or skip(f"{program} is not installed")


def shared(path):
    """A file or directory of the reference data, such as "data/perf"."""
    if not SHARED.exists():
        skip(f"the public recordings are not in {SHARED}")
    return SHARED / path if (SHARED / path).exists() else skip(f"{SHARED / path} is missing")


def need_headers(*headers):
    for header in headers:
        if not os.path.exists(f"/usr/include/{header}"):
            skip(f"{header} is not installed")


def run(*command, check=True, **options):
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    options.setdefault("timeout", TIMEOUT_S)
    if options.setdefault("text", True):
        options.setdefault("errors", "surrogateescape")
    result = subprocess.run([str(word) for word in command], **options)
    assert not check or result.returncode == 0, f"{command}: {result.returncode}\n{result.stderr}"
    return result


def until(attempt, what, timeout_s=TIMEOUT_S):
    """The first true result of `attempt`. Tests wait with this, and never for a fixed time.
    `what` says what is awaited, or is a function that says so."""
    deadline = time.monotonic() + timeout_s
    while not (result := attempt()):
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.05)
    return result


def feed(pipe, data):
    """Writes bytes, and returns once the other end has read them all."""
    pipe.write(data)
    pipe.flush()
    until(lambda: not any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))), "a pipe to be read")


def plugin_env(**extra):
    """The environment for a process that loads the plugin, which may be a sanitized build."""
    env = {**os.environ, "BABELTRACE_TERM_COLOR": "NEVER", **extra}
    if os.environ.get("ST_PRELOAD"):
        env["LD_PRELOAD"] = os.environ["ST_PRELOAD"]
    return env


def babeltrace_command(*args):
    return ["babeltrace2", "--plugin-path", str(PLUGINS), *map(str, args)]


def babeltrace(*args, env=None, **options):
    result = run(*babeltrace_command(*args), env=plugin_env(**(env or {})), **options)
    assert 0 <= result.returncode <= 2, f"crashed: {args}\n{result.stderr}"
    return result


def message(result):
    """Standard error on one line: babeltrace2 folds its error messages."""
    return " ".join(result.stderr.split())


def _value(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"+{value}" if value >= 2**63 else str(value)
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(_value, value)) + "]"
    if isinstance(value, dict):
        return "{" + _pairs(value) + "}"
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _pairs(params):
    return ",".join(f"{name.replace('_', '-')}={_value(value)}" for name, value in params.items())


def component(kind, name, **params):
    """Arguments for one of our components. Underscores in parameter names become hyphens."""
    return ["-c", f"{kind}.stacktrace.{name}"] + (["-p", _pairs(params)] if params else [])


def source(name, *inputs, **params):
    return component("source", name, inputs=list(inputs), **params)


def callstack(**params):
    return component("filter", "callstack", **params)


def sink(name, graph, check=True, input=None, **params):
    """Runs a sink after `graph`: a path, or a list of babeltrace2 arguments."""
    before = graph if isinstance(graph, list) else [graph]
    return babeltrace(*before, *component("sink", name, **params), check=check, input=input)


def strict_json(text):
    def refuse(constant):
        raise ValueError(constant)
    return json.loads(text.encode(), parse_float=decimal.Decimal, parse_constant=refuse)


def chrome_calls(text):
    """The calls of Chrome JSON in the trace's own time: by track, in the order of their entries."""
    trace = strict_json(text)
    origin = int(trace["otherData"]["origin_ns"])
    events = [event for event in trace["traceEvents"]
              if event["ph"] in "BEX" and event.get("cat") != "state"]
    events.sort(key=lambda event: (event["tid"], event["ts"]))
    found, stack = [], []
    for event in events:
        time = origin + int(event["ts"] * 1000)
        args = event.get("args", {})
        if event["ph"] != "E":
            stack.append((len(found), event, time))
            found.append(None)
        if event["ph"] != "B":
            index, entry, start = stack.pop()
            assert entry["tid"] == event["tid"]
            args = {**entry.get("args", {}), **args}
            found[index] = Call(entry["tid"], entry["name"], len(stack), start,
                                time - start + int(event.get("dur", 0) * 1000),
                                args.get("begin", "seen"), args.get("end", "seen"), args)
    assert not stack
    return found


def calls(graph, **params):
    return chrome_calls(sink("chrome", graph, **params).stdout)


def trees(found):
    """{track: "main(parse(next) run)"}: short enough to judge by eye. "f[cut]" is not seen."""
    result = {}
    for track in dict.fromkeys(call.track for call in found):
        text, depth = "", 0
        for call in (call for call in found if call.track == track):
            text += "(" if call.depth > depth else ")" * (depth - call.depth) + " "
            ends = [how for how in dict.fromkeys((call.begin, call.end)) if how != "seen"]
            text += call.name + (f"[{','.join(ends)}]" if ends else "")
            depth = call.depth
        result[track] = text[1:] + ")" * depth
    return result


def perfetto(trace, *queries):
    """Rows from Perfetto's own importer for each query; with none, its summary."""
    if not os.environ.get("PERFETTO_DIST"):
        skip("PERFETTO_DIST does not name Perfetto's web build")
    output = run(need("node"), shared("tools/perfetto-query"), trace, *queries).stdout
    return [json.loads(line) for line in output.splitlines()] if queries else json.loads(output)


def build(output, *arguments, compiler="gcc", flags=("-g", "-finstrument-functions", "-pthread")):
    """Compiles a program. A bare file name is looked up in tests/programs."""
    words = [PROGRAMS / word if (PROGRAMS / word).is_file() else word for word in arguments]
    run(need(compiler), *flags, "-o", output, *words)
    return pathlib.Path(output)


def python(script, *args, **options):
    """Runs a Python program that loads the plugin. The interpreter's own leaks are not ours."""
    env = plugin_env(ST_PLUGIN_DIR=str(PLUGINS), ASAN_OPTIONS="detect_leaks=0:exitcode=99")
    return run("/usr/bin/python3", script, *args, env=env, **options)


def ctf_directory(trace):
    """The directory of an LTTng recording that holds its one `metadata` file."""
    (metadata,) = pathlib.Path(trace).rglob("metadata")
    return metadata.parent
