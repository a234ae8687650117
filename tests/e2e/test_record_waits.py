"""The events of `record --waits`, as babeltrace2 prints them, on programs with planted causes."""

import collections
import re
import signal

import pytest

from harness import TIMEOUT_S, babeltrace, build, run

SMALL = ("--buffer-size", "1M")
WORK_NS = 50_000_000
Event = collections.namedtuple("Event", "time name fields")


@pytest.fixture(scope="module")
def program(open_root, perf):
    return build(open_root / "waits", "waits.c")


@pytest.fixture(scope="module")
def results(open_root):
    return build(open_root / "lock-results", "lock-results.c", flags=("-pthread",))


def read_events(trace):
    events = []
    words = ("--clock-seconds", "--no-delta", trace)
    result = babeltrace(*words) if (trace / "perf.data").exists() else run("babeltrace2", *words)
    for line in result.stdout.splitlines():
        seconds, fraction, name = re.match(r"\[(\d+)\.(\d+)\] .*?:(\w+): ", line).groups()
        fields = {key: word or int(number, 0) for key, word, number in
                  re.findall(r'(\w+) = (?:(?:\( )?"(\w+)"|(-?\w+))', line)}
        events.append(Event(int(seconds + fraction), name, fields))
    return events


class Run:
    """`tids` and `cpu_ns` are by role, as the program prints them."""

    def __init__(self, cli, program, cause, *flags):
        result = cli("record", "--waits", *(flags or SMALL), program, cause)
        self.notes = result.stderr
        rows = [line.split() for line in result.stdout.splitlines()]
        self.tids = {role: int(tid) for role, tid, _ in rows}
        self.cpu_ns = {role: int(cpu_ns) for role, _, cpu_ns in rows}
        self.events = read_events(cli.directory / "trace")

    def span(self, role):
        """Of the role's function, by LTTng's events. Those of `query` lie inside main's."""
        times = [event.time for event in self.events
                 if event.name.startswith("func_") and event.fields["vtid"] == self.tids[role]]
        return (times[1], times[-2]) if role == "query" else (times[0], times[-1])

    def of(self, role, name):
        return [event for event in self.events
                if event.name == name and event.fields.get("tid") == self.tids[role]]

    def inside(self, role, name):
        start, end = self.span(role)
        return [event for event in self.of(role, name) if start <= event.time <= end]

    def states(self, role):
        """Nanoseconds in each state, inside the role's function."""
        start, end = self.span(role)
        changes = self.of(role, "state")
        assert changes[0].time <= start
        totals = collections.Counter()
        for change, until in zip(changes, [event.time for event in changes[1:]] + [end]):
            totals[change.fields["state"]] += max(0, min(until, end) - max(change.time, start))
        return totals

    def assert_woken(self, role, cause, waker):
        (wait,), (wake,) = self.inside(role, "wait"), self.inside(role, "wake")
        assert wait.fields["cause"] == wake.fields["cause"] == cause
        assert wait.fields["object"] == wake.fields["object"] != 0
        assert (wake.fields["waker_tid"], wake.fields["waker_pid"]) == (self.tids[waker],
                                                                        self.tids["query"])
        assert wait.time + WORK_NS <= wake.time - wake.fields["duration_ns"] <= wake.time

    def assert_running_is_cpu_time(self, role):
        """Running also holds the time that interrupts and a hypervisor took from the thread, and
        lacks any that they took while it was being switched. The work takes WORK_NS of the
        thread's CPU clock; what the thread prints also holds its first hook, which can be slow."""
        assert self.states(role)["running"] >= 0.8 * WORK_NS and self.cpu_ns[role] >= WORK_NS


@pytest.mark.parametrize("cause, waker", [("mutex", "holder"), ("rwlock", "holder"),
                                          ("condition", "producer"), ("join", "worker"),
                                          ("semaphore", "poster")])
def test_a_wait_names_the_thread_that_ended_it(cli, program, cause, waker):
    recorded = Run(cli, program, cause)
    recorded.assert_woken("query", cause, waker)
    recorded.assert_running_is_cpu_time(waker)
    assert recorded.states("query")["blocked"] >= WORK_NS


def test_a_chain_can_be_followed_through_three_threads(cli, program):
    recorded = Run(cli, program, "chain")
    recorded.assert_woken("query", "mutex", "middle")
    recorded.assert_woken("middle", "mutex", "holder")


@pytest.mark.parametrize("cause", ["sleep", "pipe"])
def test_a_wait_for_no_lock_is_only_blocked(cli, program, cause):
    recorded = Run(cli, program, cause)
    states = recorded.states("query")
    assert states["blocked"] >= 0.9 * WORK_NS and not states["unknown"]
    assert recorded.inside("query", "wait") == []


def test_rivals_on_one_cpu_preempt_each_other(cli, program):
    recorded = Run(cli, program, "rivals")
    states = recorded.states("query")
    recorded.assert_running_is_cpu_time("query")
    assert states["preempted"] >= WORK_NS > states["blocked"]


def test_a_free_lock_writes_nothing(cli, program):
    recorded = Run(cli, program, "free")
    assert recorded.inside("query", "wait") == recorded.inside("query", "wake") == []


def test_samples_and_waits_share_a_clock(cli, program):
    recorded = Run(cli, program, "mutex", "--sample")
    wait = next(event for event in recorded.of("query", "wait"))
    wake = next(event for event in recorded.of("query", "wake"))
    assert wake.fields["waker_tid"] == recorded.tids["holder"]
    assert recorded.of("query", "state")[0].fields["state"] == "running"
    during = [event for event in recorded.of("holder", "sample")
              if wait.time < event.time < wake.time]
    assert len(during) > len(recorded.of("holder", "sample")) / 2


@pytest.mark.parametrize("flags", [[], ["--flight-recorder"], ["--events", "locks", *SMALL]])
def test_waits_lie_inside_the_calls_of_the_direct_hooks(cli, program, flags):
    recorded = Run(cli, program, "mutex", "--hooks", "direct", *flags)
    calls = [event.time for event in recorded.events if event.name in ("entry", "exit")
             and event.fields["vtid"] == recorded.tids["query"]]
    (wake,) = [event for event in recorded.of("query", "wake") if calls[1] < event.time < calls[2]]
    assert wake.fields["waker_tid"] == recorded.tids["holder"]


@pytest.mark.parametrize("flags", [SMALL, ["--sample"]])
def test_the_wrappers_return_what_the_c_library_returns(cli, results, perf, flags):
    assert cli("record", "--waits", *flags, results).stdout == run(results).stdout
    events = read_events(cli.directory / "trace/waits")
    unwoken = [event.fields["cause"] for event in events
               if event.name == "wake" and event.fields["waker_tid"] == -1]
    # Two timeouts and a cancellation.
    assert unwoken.count("condition") == 3
    # Only the main thread and the cancelled one count: LTTng's may be waiting as the process ends.
    own = {event.fields["tid"] for event in events if event.fields.get("cause") == "condition"}
    assert len(own) == 2
    for tid in own:
        names = [event.name for event in events
                 if event.name in ("wait", "wake") and event.fields["tid"] == tid]
        assert names == ["wait", "wake"] * (len(names) // 2)


def test_lost_switches_make_every_state_unknown(cli, results, perf):
    process = cli.spawn("record", "--waits", *SMALL, *cli.on_one_cpu, results, "switch")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGSTOP)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGCONT)
    assert "states are unknown for" in process.communicate(timeout=TIMEOUT_S)[1]

    states = [event.fields for event in read_events(cli.directory / "trace/waits")
              if event.name == "state"]
    (loss,) = [index for index, fields in enumerate(states) if fields["tid"] == -1]
    assert states[loss]["state"] == "unknown" and 20000 < loss < 30000


def test_where_perf_events_are_forbidden_the_locks_are_still_recorded(cli, program):
    forbid = build(cli.directory / "forbid", "forbid-perf.c", flags=())
    result = run(forbid, cli.path, "record", "--waits", *SMALL, program, "mutex", **cli.options)
    assert "perf events are refused: Permission denied; waits for locks are" in result.stderr
    assert {event.name for event in read_events(cli.directory / "trace/waits")} == {"wait", "wake"}
