"""States and wake-ups from ftrace and perf, against what the traced program measured itself."""

import random
import re

import pytest

from harness import babeltrace, build, need, run, shared, sink, source, strict_json
from kernel import CONSUMER, SLEEPER, intervals, recorded, total, truth
from records import records
from samples import perf_record

WITH_WAKERS = ["events.txt", "events-tgid.txt", "events-latency.txt", "events.dat", "graph.txt",
               "graph-flags.txt", "graph.dat", "thresh.dat", "instance.dat", "sched.data",
               "stacks.data", "stacks.script", "piped.data"]
WITHOUT_FLAGS = ["events-no-flags.txt", "graph-usual.txt", "graph-no-cpu.txt", "sched.script"]
BUSY = ("producer", "rival 1", "rival 2")


def check_states(graph, threads):
    spans = intervals(graph)
    for name in BUSY:
        thread, own = threads[name], spans[threads[name].tid]
        assert total(own, "running") == pytest.approx(thread.cpu_ns, rel=0.05)
        assert total(own, "unknown") == 0
    for name, thread in threads.items():
        states = [state for state, _, _ in spans[thread.tid]]
        # A thread may switch once more after it has counted.
        assert 0 <= states.count("blocked") - thread.blocks <= 1, name
        assert 0 <= states.count("preempted") - thread.preemptions <= 1, name
    assert total(spans[threads[SLEEPER].tid], "blocked") > 20_000_000


def last_wake(graph, thread):
    wake = [record for record in records(graph, "wake") if record.tid == thread.tid][-1]
    return wake.waker_tid, wake.cause


@pytest.mark.parametrize("name", WITH_WAKERS + WITHOUT_FLAGS + ["switches.data", "switches.script"])
def test_states_agree_with_each_threads_own_counters(name):
    check_states(recorded(name), truth(name))


@pytest.mark.parametrize("name", WITH_WAKERS)
def test_a_writer_wakes_its_reader_but_a_timer_is_nobodys_work(name):
    threads = truth(name)
    assert last_wake(recorded(name), threads[CONSUMER]) == (threads["producer"].tid, None)
    assert last_wake(recorded(name), threads[SLEEPER]) == (None, "interrupt")


@pytest.mark.parametrize("name", WITHOUT_FLAGS)
def test_a_waker_is_not_guessed_from_text_with_no_flags(name):
    assert last_wake(recorded(name), truth(name)[SLEEPER])[0] is None
    assert "wakers are unknown" in babeltrace(recorded(name)).stderr


@pytest.mark.parametrize("name", ["graph.txt", "graph.dat"])
def test_a_wait_is_charged_to_its_call_and_names_its_waker(name):
    threads = truth(name)
    chosen = dict(functions="ksys_read", threads=threads[CONSUMER].tid)
    assert f"blocked, woken by producer ({threads['producer'].tid})" in sink(
        "text", recorded(name), **chosen).stdout
    rows = strict_json(sink("report", recorded(name), format="json", **chosen).stdout)["functions"]
    (read,) = (row for row in rows if row["name"] == "ksys_read")
    assert read["running"] + read["blocked"] + read["preempted"] == read["total"]
    assert read["blocked"] > 0.99 * read["total"] > 25_000_000


def test_open_calls_tell_a_waker_where_flags_are_missing():
    def lines(*functions):
        texts = [f"{'  ' * depth}{name}() {{" for depth, name in enumerate(functions)]
        texts.append("/* sched_waking: comm=b pid=2 prio=120 target_cpu=000 */")
        return "".join(f"1.000001 |  0)  a-1  |     |  {text}\n" for text in texts)
    assert [(wake.waker_tid, wake.cause)
            for text in (lines("ksys_write", "try_to_wake_up"), lines("try_to_wake_up"),
                         lines("ksys_write", "__sysvec_apic_timer_interrupt", "try_to_wake_up"))
            for wake in records(source("ftrace", "-"), "wake", input=text)] == [
        (1, None), (None, None), (None, "interrupt")]


@pytest.mark.parametrize("name, options", [("events.dat", "-l"), ("events.dat", "-R"),
                                           ("instance.dat", "-l")])
def test_layouts_of_trace_cmd_report(tmp_path, name, options):
    (tmp_path / "report").write_text(
        run(need("trace-cmd"), "report", *options.split(), "-i", recorded(name)).stdout)
    check_states(tmp_path / "report", truth(name))
    waker = truth(name)["producer"].tid if options == "-l" else None
    assert last_wake(tmp_path / "report", truth(name)[CONSUMER])[0] == waker
    names = {record.tid: record.name for record in records(tmp_path / "report", "thread_name")}
    assert {name: names[thread.tid] for name, thread in truth(name).items()} == {
        name: name for name in truth(name)}


def is_within(span, spans):
    state, start, end = span
    return any(other == state and first <= start and end <= last for other, first, last in spans)


@pytest.mark.parametrize("seed", range(6))
def test_lost_switches_make_a_state_unknown_never_wrong(seed):
    rng = random.Random(seed)
    lines = recorded("events.txt").read_text().splitlines(keepends=True)
    cpu, first = rng.randrange(2), rng.randrange(20, len(lines) - 40)
    lost = [i for i in range(first, first + rng.randrange(10, 40)) if f" [00{cpu}] " in lines[i]]
    resumed = next((i for i in range(lost[-1] + 1, len(lines)) if f" [00{cpu}] " in lines[i]), -1)
    lines[resumed] = f"CPU:{cpu} [LOST {len(lost)} EVENTS]\n" + lines[resumed]
    whole = intervals(recorded("events.txt"))
    found = intervals(source("ftrace", "-"),
                      input="".join(line for i, line in enumerate(lines) if i not in lost))
    known = [(tid, span) for tid in found for span in found[tid] if span[0] != "unknown"
             and span[2] <= whole[tid][-1][2]]
    assert len(known) > 20 and found != whole
    assert [(tid, span) for tid, span in known if not is_within(span, whole[tid])] == []


@pytest.mark.parametrize("name", ["lossy.txt", "lossy.dat", "pipe.txt"])
def test_no_thread_waits_before_every_cpus_buffer_has_begun(name):
    text = recorded(name.replace("dat", "txt")).read_text()
    begun = max(float(re.search(rf"\[00{cpu}\] \S+ +([\d.]+):", text)[1]) for cpu in (0, 1))
    waits = [start for spans in intervals(recorded(name)).values() for state, start, _ in spans
             if state in ("blocked", "preempted")]
    assert waits and min(waits) >= begun * 10**9 - 1000


@pytest.mark.parametrize("name", ["lost.data", "lost.script"])
def test_no_thread_waits_while_perf_loses_records(name):
    last, losses = {}, []
    for cpu, time, event in re.findall(r"\[(\d+)\] +([\d.]+): +(\S+)",
                                       recorded("lost.script").read_text()):
        if event == "PERF_RECORD_LOST":
            losses.append((last[cpu], int(time.replace(".", ""))))
        last[cpu] = int(time.replace(".", ""))
    waits = [(start, end) for spans in intervals(recorded(name)).values()
             for state, start, end in spans if state in ("blocked", "preempted")]
    assert losses and waits
    assert not any(first < end and start < last for first, last in waits for start, end in losses)


@pytest.mark.parametrize("name", ["own.data", "own.script"])
def test_a_return_to_the_cpu_that_was_not_recorded_is_unknown(name):
    """Without -a, the tracepoint fires only when one of the program's threads leaves a CPU."""
    spans, producer = intervals(recorded(name)), truth(name)["producer"]
    assert total(spans[producer.tid], "unknown") > 20_000_000
    assert total(spans[producer.tid], "preempted") < 1_000_000


def test_a_wake_up_that_overtakes_its_switch_is_kept():
    text = ("a-1 [000] d..2 1.000001: sched_switch: b:2 [120] R ==> a:1 [120]\n"
            "c-3 [001] d..2 1.000002: sched_waking: comm=a pid=1 prio=120 target_cpu=000\n"
            "a-1 [000] d..2 1.000003: sched_switch: a:1 [120] S ==> b:2 [120]\n"
            "b-2 [000] d.h2 1.000004: sched_wakeup: a:1 [120] CPU:000\n")
    (wake,) = records(source("ftrace", "-"), "wake", input=text)
    assert (wake.tid, wake.waker_tid, wake.time) == (1, 3, 1_000_004_000)


def test_switch_records_of_an_ordinary_user(tmp_path, perf):
    program = build(tmp_path / "waits", "kernel-waits.c", flags=("-O1", "-pthread"))
    printed = perf_record(tmp_path / "data", "--switch-events", program, event="dummy:u").stdout
    spans = intervals(tmp_path / "data")
    (sleeper,) = (int(line.split()[0]) for line in printed.decode().splitlines() if SLEEPER in line)
    assert total(spans[sleeper], "blocked") >= 19_000_000 and not total(spans[sleeper], "unknown")


def test_an_old_kernels_switch_records_do_not_tell_blocked_from_preempted():
    found = records(shared("data/perf/perf.data.ctx_switch_namespaces-4.14"), "state")
    assert {record.state for record in found} == {"running", None}
