#!/usr/bin/python3
"""A CI check on the filter's events: fails unless FUNCTION is only ever called beneath CALLER.

Usage: examples/assert_calls.py TRACE FUNCTION CALLER
"""

import collections
import os
import pathlib
import sys

import bt2  # type: ignore[import]


def check(trace: str, function: str, caller: str) -> str:
    """Returns what is wrong, or nothing."""
    # On this path, the plugin's sources are also asked whether they can read the trace.
    default = pathlib.Path(__file__).resolve().parents[1] / "plugins"
    path = [os.environ.get("ST_PLUGIN_DIR", str(default)), os.environ.get("BABELTRACE_PLUGIN_PATH")]
    os.environ["BABELTRACE_PLUGIN_PATH"] = ":".join(filter(None, path))
    plugin = bt2.find_plugin("stacktrace")
    if plugin is None:
        return "the stacktrace plugin was not found; build or install it first"
    callstack = bt2.ComponentSpec(plugin.filter_component_classes["callstack"])

    stacks: dict[int, list[str]] = collections.defaultdict(list)
    strays: dict[int, str] = {}
    count = 0
    for message in bt2.TraceCollectionMessageIterator(trace, callstack):
        if not isinstance(message, bt2._EventMessageConst):
            continue
        event = message.event
        if event.name == "stacktrace:gap":
            return f"the trace has a gap: {event['reason']}"
        if event.name == "stacktrace:exit":
            stacks[int(event["track"])].pop()
        elif event.name == "stacktrace:entry":
            track = int(event["track"])
            stack = stacks[track]
            stack.append(str(event["name"]))
            count += stack[-1] == function
            # A caller that was running before the trace is learnt only when it returns.
            if stack[-1] == caller and "encloses" in event.payload_field:
                strays.pop(track, None)
            elif stack[-1] == function and caller not in stack[:-1]:
                strays.setdefault(track, " > ".join(stack))
    if strays:
        return f"{function} is called outside {caller}: {next(iter(strays.values()))}"
    print(f"{count} calls of {function}, all beneath {caller}")
    return "" if count else f"{function} is never called"


if __name__ == "__main__":
    try:
        sys.exit((check(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__) or 0)
    except (bt2._Error, RuntimeError) as error:
        sys.exit(f"cannot read {sys.argv[1]}: {error}")
