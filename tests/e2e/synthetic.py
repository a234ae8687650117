"""Traces with exact times for the aggregates: stacktrace:* records, written as CTF.

    write(path, call("main", 0, 100, call("parse", 10, 40)), sample(200, "main;idle"))
"""

import struct

PLACE = "string name; string binary; string file; u64 line; string url;"
ARGS = "u64 n; struct { string name; string value; string type; } args[n];"
EVENTS = {
    "entry": PLACE + ARGS,
    "exit": PLACE + ARGS,
    "sample": "string name; u64 count; u64 period_ns; string problem; u64 n; "
              f"struct {{ {PLACE} }} frames[n];",
    "mark": "string name;" + ARGS,
    "gap": "string reason;",
    "thread_name": "string name;",
    "incomplete": "string reason;",
    "filtered": "string description;",
    "state": "string state;",
    "wake": "u64 waker_pid; u64 waker_tid; u64 object; u64 duration_ns;",
    "wait": "string cause; u64 object;",
}
METADATA = """/* CTF 1.8 */
typealias integer { size = 64; align = 8; } := u64;
trace { major = 1; minor = 8; byte_order = le; };
env { stacktrace_format = 1; stacktrace_content = "records"; stacktrace_time_unit = "%s"; };
clock { name = c; freq = 1000000000; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream { event.header := struct { u64 id; time timestamp; }; };
""" + "".join(f'event {{ name = "stacktrace:{name}"; id = {number}; '
              f"fields := struct {{ u64 pid; u64 tid; {fields} }}; }};\n"
              for number, (name, fields) in enumerate(EVENTS.items()))

HOSTILE_NAMES = [
    '<script>alert("x")</script>', "]]></text></svg><!--", "a&b &amp; 'c'", "one;two", "tab\there",
    "two\nlines\r", "\x1b[31mred\x07", "\u202eleft", "end\uffff", "=cmd|' /C calc'!A0", "+1", "-1",
    "@SUM(A1)", " =1+1", "x;=1+1", 'say "hi", twice', "back\\slash", "%s%n", "level 42", "日本語",
]


def _pack(*values):
    return b"".join(value.encode() + b"\0" if isinstance(value, str) else struct.pack("<Q", value)
                    for value in values)


def _place(name, binary="", file="", line=0, url=""):
    return _pack(name, binary, file, line, url)


def _args(args):
    """Each is (name, value, type)."""
    return _pack(len(args)) + b"".join(_pack(*arg) for arg in args)


def call(name, start, end, *inner, tid=1, args=(), results=(), **place):
    """With None for `start` or `end`, that record is missing. `inner` calls take its thread."""
    return ([(start, "entry", tid, _place(name, **place) + _args(args))] * (start is not None)
            + [(time, kind, tid, data) for records in inner for time, kind, _, data in records]
            + [(end, "exit", tid, _place(name, **place) + _args(results))] * (end is not None))


def calls_lasting(name, durations, **place):
    records, time = [], 0
    for duration in durations:
        records += call(name, time, time + duration, **place)
        time += duration + 1
    return records


def sample(time, stack, count=1, period=0, problem="", event="cpu-clock", tid=1):
    frames = stack.split(";")
    data = _pack(event, count, period, problem, len(frames)) + b"".join(map(_place, frames[::-1]))
    return [(time, "sample", tid, data)]


def mark(time, name, *args, tid=1):
    return [(time, "mark", tid, _pack(name) + _args(args))]


def say(time, text, tid=1):
    return mark(time, "lttng_ust_tracef:event", ("msg", text, "text"), tid=tid)


def gap(time, tid=1):
    return [(time, "gap", tid, _pack("records were lost"))]


def state(time, name, tid=1):
    return [(time, "state", tid, _pack(name))]


def blocked(start, end, tid=1, waker=0, woken=None):
    """The thread runs again at `end`. Its waker, if it has one, woke it then or at `woken`."""
    wake = [(woken or end, "wake", tid, _pack(1, waker, 0, 0))] if waker else []
    return state(start, "blocked", tid) + wake + state(end, "running", tid)


def lock_wait(cause, start, end=None, waker=0, released=0, tid=1):
    """The thread has the lock at `end`, or never. `waker` let go of it at `released`."""
    wake = [(end, "wake", tid, _pack(1, waker, 0x10, end - released))] if end else []
    return [(start, "wait", tid, _pack(cause, 0x10))] + wake


def thread(tid, name):
    return [(0, "thread_name", tid, _pack(name))]


def caveats(time):
    """The recorder says that it stopped early, and that it left calls out."""
    return [(time, "incomplete", 1, _pack("the disk was full")),
            (time, "filtered", 1, _pack("calls under 1us were left out"))]


def hostile():
    """A call of each hostile name, the first also naming the thread, its binary and its file."""
    evil = HOSTILE_NAMES[0]
    return thread(1, evil) + [record for i, name in enumerate(HOSTILE_NAMES) for record in
                              call(name, 10 * i, 10 * i + 5, binary=evil, file=evil, line=1)]


def nested(names, enters=True):
    """Each name calls the next; without `enters`, the trace begins in the innermost."""
    entries = [record for i, name in enumerate(names) for record in call(name, i, None)]
    return entries * enters + [record for i, name in enumerate(reversed(names))
                               for record in call(name, None, len(names) + i)]


def write(path, *parts, unit="ns"):
    path.mkdir(exist_ok=True)
    (path / "metadata").write_text(METADATA % unit)
    numbers = {kind: number for number, kind in enumerate(EVENTS)}
    records = sorted((record for part in parts for record in part), key=lambda record: record[0])
    (path / "stream").write_bytes(b"".join(struct.pack("<4Q", numbers[kind], time, 1, tid) + data
                                           for time, kind, tid, data in records))
    return path


def random_calls(rng, tid=1):
    """Recursive calls of a few functions, from a window that misses both ends and has gaps."""
    records, stack, time = [], list(rng.choices("abcd", k=6)), 10
    for _ in range(rng.randrange(50, 200)):
        time += rng.randrange(1, 50)
        if rng.random() < 0.02:
            records += gap(time, tid)
        elif stack and rng.random() < 0.5:
            records += call(stack.pop(), None, time, tid=tid)
        else:
            stack.append(rng.choice("abcd"))
            records += call(stack[-1], time, None, tid=tid)
    return records


def stacks_of(calls):
    """For each of harness.calls(): its stack of names, the call, and its self time."""
    found, stack = [], []
    for one in calls:
        del stack[one.depth:]
        if stack:
            stack[-1][2] -= one.duration
        stack.append([(*(stack[-1][0] if stack else ()), one.name), one, one.duration])
        found.append(stack[-1])
    return found
