"""LTTng's kernel traces, and perf's CTF."""

import collections
import re

import pytest

from command import command
from harness import babeltrace, chrome_calls, shared, sink, source, strict_json
from kernel import recorded
from lttng_layouts import ENTRY, EXIT, KernelLayout, Layout
from outputs import bodies


def trace(name):
    return shared(f"data/lttng-kernel/{name}")


def test_each_system_call_event_begins_or_ends_a_call():
    calls = [call for call in chrome_calls(command("chrome", trace("many-threads")).stdout)
             if call.name.startswith("sys_")]
    assert sum(call.begin == "seen" for call in calls) == 78_085
    assert sum(call.end == "seen" for call in calls) == 78_086


@pytest.mark.parametrize("name, n_switches", [("many-threads", 28_325), ("perf-taskset2", 562)])
def test_a_thread_runs_from_each_switch_to_it_until_the_next(name, n_switches):
    printed = babeltrace(trace(name), "--clock-seconds", "--no-delta").stdout
    switches = re.findall(r"\[(\d+)\.(\d+)\].* \S*sched_switch: .*?(?:cpu_id|perf_cpu) = (\d+)"
                          r".*prev_[tp]id = (\d+).*next_[tp]id = (\d+)", printed)
    assert len(switches) == n_switches
    expected, since = set(), {}
    for seconds, fraction, cpu, before, after in switches:
        time = int(seconds + fraction)
        if cpu in since and before != "0":
            expected.add((int(before), since[cpu], time - since[cpu]))
        since[cpu] = time

    document = strict_json(command("chrome", trace(name)).stdout)
    origin = int(document["otherData"]["origin_ns"])
    found = {(event["tid"] ^ 1 << 30, origin + int(event["ts"] * 1000), int(event["dur"] * 1000))
             for event in document["traceEvents"] if event.get("name") == "running"}
    assert expected <= found


def test_an_old_trace_with_overlapping_packets_and_loss_is_read():
    """ctf.fs gives up after the first of its ten packets."""
    def events(*graph):
        printed = babeltrace(*graph, "--no-delta", check=False).stdout
        return re.findall(r"^(\S+) .*?(sched_switch|sched_wakeup):", printed, re.M)

    first, whole = events(trace("scp_src")), events(*source("lttng", trace("scp_src")))
    assert collections.Counter(name for _, name in first) == {"sched_switch": 74,
                                                              "sched_wakeup": 103}
    assert whole[:len(first)] == first and len(whole) == 594 + 471
    assert "blocked, woken by lttng-consumerd (2302)" in command("text", trace("scp_src")).stdout


@pytest.mark.parametrize("name", ["many-threads", "perf-taskset2"])
def test_the_command_agrees_with_babeltraces_own_reader(name):
    assert command("text", trace(name)).stdout == sink("text", trace(name)).stdout


@pytest.fixture
def session(tmp_path):
    """Thread 100 reads a pipe inside a function. Thread 101, on the other CPU, wakes it."""
    def write(waker_events):
        user, kernel, k = Layout(), KernelLayout(), KernelLayout
        user.write(tmp_path / "ust", user.packet(0, 0, 9000, [(ENTRY, 1000), (EXIT, 8000)]),
                   user.packet(1, 0, 9000, [(ENTRY, 1500), (EXIT, 7500)]))
        kernel.write(tmp_path / "kernel", kernel.packet(0, 0, 9000, [
            (k.SWITCH, 500, 0, 0, 100), (k.READ, 2000, 3), (k.SWITCH, 3000, 100, 1, 0),
            (k.SWITCH, 6000, 0, 0, 100), (k.READ_DONE, 7000, 12)]),
            kernel.packet(1, 0, 9000, [(k.SWITCH, 600, 0, 0, 101), *waker_events]))
        (tmp_path / "symbols").write_text("1000 T work\n")
        return tmp_path, "--symbol-map", tmp_path / "symbols"
    return write


@pytest.mark.parametrize("options", [(), ("--input-format", "ctf.fs")], ids=["ours", "ctf.fs"])
def test_a_system_call_lies_inside_the_programs_function(session, options):
    directory, *names = session([(KernelLayout.WAKING, 5000, 100)])
    inputs = (directory / "kernel", directory / "ust", *names, *options)
    assert bodies(command("text", *inputs, "--threads", 100).stdout) == [
        "work() {", "  sys_read(fd=3) {", "    /* blocked, woken by thread 101 */",
        "  } = 12; /* sys_read */", "} /* work */"]
    (call,) = strict_json(command("explain", *inputs, "--call", "work", "--top", 1, "--format",
                                  "json").stdout)["calls"]
    wait = call["parts"][0]
    assert (call["running"], call["blocked"], wait["stack"]) == (4000, 3000, ["work", "sys_read"])
    assert (wait["waker"]["thread"], wait["waker"]["parts"][0]["stack"]) == (101, ["work"])


def test_a_wake_up_inside_an_interrupt_is_no_threads_work(session):
    k = KernelLayout
    text = command("text", *session([(k.INTERRUPT, 4900, 1), (k.WAKING, 5000, 100),
                                     (k.INTERRUPT_DONE, 5100, 1)])).stdout
    assert "/* blocked until an interrupt */" in text and "  softirq_TIMER();" in text


def real_session(cause):
    """Both domains of a real session of tests/programs/waits.c; and {role: (tid, CPU time)}."""
    rows = map(str.split, recorded(f"lttng/{cause}.truth").read_text().splitlines())
    return ((recorded(f"lttng/{cause}"), "--symbol-map", recorded("lttng/symbols")),
            {role: (int(tid), int(cpu_ns)) for role, tid, cpu_ns in rows})


@pytest.mark.parametrize("cause, expected", [
    ("pipe", {"query": "query receive sys_read", "writer": "writer rebuild"}),
    ("chain", {"query": "query sys_futex", "middle": "middle fetch sys_futex",
               "holder": "holder rebuild"})])
def test_a_real_kernel_names_the_wakers_of_a_programs_functions(cause, expected):
    inputs, truth = real_session(cause)
    (account,) = strict_json(command("explain", *inputs, "--call", "query", "--format",
                                     "json").stdout)["calls"]
    for role, stack in expected.items():
        longest = account["parts"][0]
        assert (account["thread"], " ".join(longest["stack"])) == (truth[role][0], stack)
        account = longest.get("waker")
    assert longest["state"] == "running"


def test_a_real_kernels_running_time_is_the_threads_cpu_time():
    inputs, truth = real_session("pipe")
    report = strict_json(command("report", *inputs, "--format", "json").stdout)
    rows = {row["name"]: row for row in report["functions"]}
    for role, (_, cpu_ns) in truth.items():
        assert rows[role]["running"] == pytest.approx(cpu_ns, rel=0.05)
        assert sum(rows[role][key] for key in ("running", "blocked", "preempted")) == (
            rows[role]["total"])
    assert report["incomplete"] == []


@pytest.mark.parametrize("options", [(), ("--input-format", "ctf.fs")], ids=["ours", "ctf.fs"])
def test_the_system_call_that_times_an_event_is_one_call(options):
    """The guest has no clock that a program can read by itself. The domains' clocks differ by
    0.9 us, which puts the first of these calls just after its event."""
    inputs, _ = real_session("pipe")
    result = command("chrome", *inputs, "--functions", "query", *options)
    assert [(call.begin, call.end) for call in chrome_calls(result.stdout)
            if call.name == "sys_clock_gettime"] == [("seen", "seen"), *[("seen", "inferred")] * 2]
    assert "reads the clock by a system call" in result.stderr
