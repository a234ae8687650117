"""Reads our text and uftrace's replay, which are laid out alike."""

import collections
import contextlib
import os
import pty
import re
import subprocess

from harness import babeltrace, babeltrace_command, component, need, plugin_env, run

LINE = re.compile(r"^(.*?)\[\s*(\d+)\] \| ( *)(.*)$")


def entries(text):
    """{tid: [(name, depth)]}, in the order of the entries."""
    found = collections.defaultdict(list)
    for match in filter(None, map(LINE.match, text.splitlines())):
        call = re.match(r"(.*?)(\(\))?(;| \{)( /\*.*\*/)?$", match[4])
        if call and not match[4].startswith(("}", "/*", "#")):
            found[int(match[2])].append((call[1], len(match[3]) // 2))
    return dict(found)


def bodies(text):
    """The lines without their columns, which differ from run to run."""
    return [match[3] + match[4] for match in filter(None, map(LINE.match, text.splitlines()))]


def by_track(calls):
    found = collections.defaultdict(list)
    for call in calls:
        found[call.track].append((call.name, call.depth))
    return dict(found)


def stacks(calls):
    """The whole stack at each entry, as "main parse next"."""
    stack = []
    for call in calls:
        stack[call.depth:] = [call.name]
        yield " ".join(stack)


def uftrace(command, directory, *options):
    return run(need("uftrace"), command, "--no-pager", "--color=no", "-d", directory,
               *options).stdout


def on_terminal(name, trace, env=None, **params):
    """What a sink writes when its standard output is a terminal."""
    reader, writer = pty.openpty()
    text = b""
    with subprocess.Popen(babeltrace_command(trace, *component("sink", name, **params)),
                          stdout=writer, env=plugin_env(TERM="xterm", **(env or {}))) as process:
        os.close(writer)
        # A terminal passes its text on piece by piece, and ends it with EIO.
        with open(reader, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(65536):
                text += piece
    assert process.returncode == 0
    return text.decode().replace("\r\n", "\n")


def lacks(graph):
    """What a source says that its recording lacks, besides its gaps."""
    text = babeltrace(*(graph if isinstance(graph, list) else [graph])).stdout
    return re.findall(r'stacktrace:incomplete: .*reason = "(.*)"', text)
