"""source.stacktrace.ftrace: recorded excerpts, and one graph printed with each set of columns."""

import itertools
import random
import re
import textwrap

import pytest

from harness import calls, chrome_calls, message, shared, sink, source, strict_json, trees
from records import lacks

# Time, duration and text of each line.
GRAPH = [("100.000001", "", "vfs_read() {"),
         ("100.000001", "0.250", "  rw_verify_area();"),
         ("100.000002", "", "  ext4_read [ext4]() {"),
         ("100.000003", "12.500", "    copy_page.isra.0();"),
         ("100.000016", "14.125", "  }"),
         ("100.000017", "16.000", "}")]
SHAPE = "vfs_read(rw_verify_area ext4_read(copy_page.isra.0))"
DURATIONS = [16000, 250, 14125, 12500]


def duration_column(duration):
    return f"{'+' if float(duration) > 10 else ' '} {duration + ' us':<12}|  " if duration \
        else " " * 14 + "|  "


def tracefs(time=True, cpu=True, task=True, flags=False, duration=True):
    return "".join((f"{at:>12} |  " if time else "") + (" 3) " if cpu else "")
                   + ("  my cat-42   | " if task else "") + (" d..1. | " if flags else "")
                   + (duration_column(took) if duration else "") + text + "\n"
                   for at, took, text in GRAPH)


def report(columns):
    return "cpus=4\n" + "".join(
        f"  kworker/3:1-42 {columns} {at}: funcgraph_{'exit: ' if '}' in text else 'entry:'}  "
        f"{duration_column(took)}{text}\n" for at, took, text in GRAPH)


def read(text, name="chrome", check=True, **params):
    return sink(name, source("ftrace", "-"), input=text, check=check, **params)


def parse(text, **params):
    return chrome_calls(read(text, **params).stdout)


def shapes(text):
    return list(trees(parse(text)).values())


def marks(text):
    return [(event["name"], event.get("args", {}))
            for event in strict_json(read(text).stdout)["traceEvents"] if event["ph"] in "iI"]


@pytest.mark.parametrize("columns", itertools.product((True, False), repeat=5))
def test_any_optional_columns(columns):
    time, _, task, _, duration = columns
    found = parse(tracefs(*columns))
    # A leaf has one timestamp, so only a duration tells when it ended.
    untimed = "vfs_read(rw_verify_area[inferred] ext4_read(copy_page.isra.0[inferred]))"
    assert list(trees(found).values()) == [untimed if time and not duration else SHAPE]
    assert not duration or [call.duration for call in found] == DURATIONS
    assert not time or found[0].start // 1000 == 100_000_001
    assert not task or found[0].track == 42


@pytest.mark.parametrize("columns", ["[003]", "[003] d..1.", "  3d..1"])
def test_trace_cmd_report(tmp_path, columns):
    (tmp_path / "report").write_text(report(columns))
    found = calls(tmp_path / "report", cpus=3)
    assert trees(found) == {42: SHAPE}
    assert [call.duration for call in found] == DURATIONS


@pytest.mark.parametrize("name", ["(udev-w", "a|b", "x-1", "[1] 2.5: x", "1) 2 us", "a => b"])
def test_any_task_name(name):
    banner = f" 3)   sh-1  =>  {name}-42\n"
    for text in (tracefs().replace("my cat", name), banner + tracefs(task=False),
                 report("[003]").replace("kworker/3:1", name)):
        result = read(text, "text")
        assert f"42] is {name}\n" in result.stdout and not result.stderr
        assert trees(parse(text)) == {42: SHAPE}


@pytest.mark.parametrize("text", [
    tracefs(flags=True).replace(" d..1. | ", " d..1"),
    report("[003]").replace("funcgraph_entry", "fgraph_retaddr_entry").replace(
        "() {", "() /* <-ksys_read */ {").replace("();", "(); /* <-vfs_read */"),
    report("(     40) [003] d..1."), report("[003]").replace(" 100.0000", " 1000000"),
], ids=["flags with no bar", "callers", "tgid", "ticks"])
def test_rarer_columns(text):
    found = parse(text)
    assert trees(found) == {42: SHAPE} and [call.duration for call in found] == DURATIONS
    assert "skipped" not in read(text).stderr


def test_cut_text_is_incomplete_but_a_prompt_is_not():
    graph = source("ftrace", "-")
    assert lacks(graph, input=tracefs() + "$ ") == lacks(graph, input=tracefs().rstrip()) == []
    assert "line 6: it ends in the middle" in lacks(graph, input=tracefs()[:-30])[0]
    assert "line 1: it begins in the middle" in lacks(graph, input=tracefs()[4:])[0]


def test_missing_clock_is_told():
    assert "laid end to end" in read(tracefs(time=False)).stderr
    assert "counts of records" in read(tracefs(time=False, duration=False)).stderr
    assert read(tracefs()).stderr == ""


def test_relative_time_column():
    found = parse("   5 us |   0)  a-1  |  d..1 |   0.500 us    |  f();\n"
                  "  70 us |   0)  a-1  |  d..1 |   2.000 us    |  g();\n")
    assert [(call.start, call.duration) for call in found] == [(5000, 500), (70000, 2000)]


def test_module_is_the_binary():
    assert [call.name for call in parse(tracefs(), images="ext4")] == ["ext4_read"]


@pytest.mark.parametrize("text, args", [
    ("f(); /* = 0x0 */", {"retval": "0x0"}), ("f() {\n|  } /* f = -22 */", {"retval": -22}),
    ("f(); /* <-g+0x1/0x2 ret=0x1 */", {"retval": "0x1"}), ("f(); (ret=0x2)", {"retval": "0x2"}),
    ("f(rq=0xff, n=3) { /* <-g+0x1/0x2 */\n|  } /* f ret=true */",
     {"rq": "0xff", "n": 3, "retval": "true"}),
    ("f(0x1, 0x2) {\n|  } (ret=0x0)", {"arg1": "0x1", "arg2": "0x2", "retval": "0x0"})])
def test_arguments_and_return_values(text, args):
    (call,) = parse(("|  " + text).replace("|", " 0)   1.000 us    |") + "\n")
    assert (call.name, call.end) == ("f", "seen") and args.items() <= call.args.items()


def test_interrupts_and_events_are_marks():
    text = (" 0)               |  f() {\n"
            " 0)   ==========> |\n"
            " 0)               |  do_IRQ() {\n"
            " 0)               |  /* irq_handler_entry: irq=21 name=sata */\n"
            " 0)   1.000 us    |    ack();\n"
            " 0)   2.000 us    |  }\n"
            " 0)   <========== |\n"
            " 0)               |  /* hello there */\n"
            " 0)   5.000 us    |  }\n")
    assert shapes(text) == ["f(do_IRQ(ack))"]
    assert marks(text) == [("interrupt", {}),
                           ("irq_handler_entry", {"message": "irq=21 name=sata"}),
                           ("print", {"message": "hello there"})]
    assert marks("  Xorg-4 [001] 21.5: sched_waking:    comm=a pid=3\n") == [
        ("sched_waking", {"message": "comm=a pid=3"})]


def test_task_keeps_its_stack_across_switches_and_cpus():
    rule = " " + "-" * 42 + "\n"
    text = (" 0)               |  schedule() {\n"
            " 1)   1.000 us    |  tick();\n"
            f"{rule} 0)   cat-7    =>   <idle>-0   \n{rule}\n"
            " 0)   2.000 us    |  rest();\n"
            f"{rule} 1)  <idle>-0  =>    cat-7     \n{rule}\n"
            " 1) + 50.000 us   |  }\n")
    found = parse(text)
    assert sorted(trees(found).values()) == ["rest", "schedule", "tick"]
    assert [(call.track, call.duration) for call in found if call.name == "schedule"] == [
        (7, 50000)]
    assert "skipped" not in read(text).stderr


@pytest.mark.parametrize("loss, note", [("CPU:3 [LOST 11 EVENTS]", "11 events lost"),
                                        ("CPU:3 [11 EVENTS DROPPED]", "11 events lost"),
                                        ("CPU:3 [LOST EVENTS]", "1 gap cut 2 calls")])
def test_lost_events_cut_only_their_cpu(loss, note):
    lines = tracefs().splitlines()
    other = [line.replace(" 3)", " 1)").replace("-42", "-43") for line in lines]
    text = "\n".join(lines[:3] + other[:3] + [loss] + other[3:] + [lines[5] + " /* vfs_read */\n"])
    assert trees(parse(text)) == {
        42: "vfs_read[cut](rw_verify_area ext4_read[cut]) vfs_read[inferred]", 43: SHAPE}
    assert note in read(text).stderr


def test_indentation_shows_missing_lines():
    lines = tracefs().splitlines(keepends=True)
    assert shapes("".join(lines[:4] + lines[5:])) == [
        "vfs_read(rw_verify_area ext4_read[cut](copy_page.isra.0))"]
    assert shapes("".join(lines[3:])) == ["?[inferred](?[inferred](copy_page.isra.0))"]


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text.rstrip(),
    lambda text: text.replace("\n", "\r"),
    lambda text: text.replace("\n", "\n\n"), lambda text: re.sub(" +", " ", text),
    lambda text: "$ cat trace\nIt runs this:\nvfs_read() {\n}\n" + text + "^C\nkfree();\n",
    lambda text: "00.000000 |   3)   my cat-42   |   0.100 us    |  early();\n" + text,
    lambda text: "0 us    |  early();\n" + text + text[:45]])
def test_text_as_people_keep_it(change):
    assert parse(change(tracefs())) == parse(tracefs())


def slow_calls(seed):
    """Closing lines of three tasks, and each call's (tid, name, depth, start, duration)."""
    rng, truth, lines = random.Random(seed), [], []

    def call(tid, depth, start):
        name, place, end = f"f{len(truth)}", len(truth), start + rng.randrange(2000, 2500)
        truth.append(None)
        for _ in range(rng.randrange(4) if depth < 4 else 0):
            end = call(tid, depth + 1, end - rng.choice((0, 1900)) if len(truth) == place + 1
                       else end) + rng.choice((50, 700, 90_000))
        truth[place] = (tid, name, depth, start, end - start)
        lines.append((end, tid, (end - start) / 1000, f"{'  ' * depth}}} /* {name} */"))
        return end

    for tid in (1, 2, 3):
        now = 10**11
        for _ in range(20):
            now = call(tid, 0, now + rng.choice((50, 30_000, 10**9)))
    return closing_lines(sorted(lines)), truth


def closing_lines(lines):
    return "".join(f"{end // 10**9}.{end // 1000 % 10**6:06} |   0)  a-{tid}  | "
                   f"{duration_column(took and f'{took:.3f}')}{text}\n"
                   for end, tid, took, text in lines)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("timestamps", [True, False])
def test_closing_lines_alone_give_every_call_exactly(seed, timestamps):
    text, truth = slow_calls(seed)
    found = parse(text if timestamps else re.sub(r"(?m)^[\d.]+ \|", "", text))
    assert sorted((*call[:3], call.duration, call.begin, call.end) for call in found) == sorted(
        (*call[:3], call[4], "seen", "seen") for call in truth)
    starts = {name: start for _, name, _, start, _ in truth}
    assert not timestamps or all(abs(call.start - starts[call.name]) < 2000 for call in found)


SLOW = [(100_000_150_000, 1, 150, "    } /* ext4_read */"),
        (100_000_155_000, 1, 160, "  } /* vfs_read */"),
        (100_000_160_000, 1, 170, "} /* ksys_read */"),
        (105_000_250_000, 1, 250, "  } /* vfs_write */"),
        (105_000_260_000, 1, 270, "} /* ksys_write */")]


def test_closing_lines_that_lost_their_indentation_nest_by_time():
    assert shapes(re.sub(" +", " ", closing_lines(SLOW))) == [
        "ksys_read(vfs_read(ext4_read)) ksys_write(vfs_write)"]


def test_closing_line_takes_no_callee_that_ended_before_it_began():
    assert shapes(closing_lines(SLOW[:2] + SLOW[3:])) == [
        "vfs_read(ext4_read) ksys_write(vfs_write)"]


def test_events_between_closing_lines_keep_their_times():
    times = [101_000_000_000, 104_999_995_000, 105_000_100_000]
    text = closing_lines(SLOW[:3] + [(time, 1, "", "/* tick: */") for time in times] + SLOW[3:])
    assert parse(text) == parse(closing_lines(SLOW))
    assert [round(event["ts"] * 1000) for event in strict_json(read(text).stdout)["traceEvents"]
            if event["ph"] in "iI"] == times


def test_closing_line_takes_no_callee_from_before_a_gap():
    text = closing_lines(SLOW[:4]) + "CPU:0 [LOST 5 EVENTS]\n" + closing_lines(SLOW[4:])
    assert shapes(text) == ["ksys_read(vfs_read(ext4_read)) vfs_write ksys_write[inferred]"]


@pytest.mark.parametrize("between, last", [
    (60_000, "ksys_write(vfs_write)"), (70_000, "vfs_write ksys_write[inferred]")])
def test_caller_too_far_from_its_callee_is_admitted(between, last):
    other = " 1)   1.000 us    |  } /* other */\n"
    lines = re.sub(r"(?m)^.*a-1  \| ", " 0) ", closing_lines(SLOW)).splitlines(keepends=True)
    result = read("".join(lines[:4] + [other * between] + lines[4:]), exclude="other")
    assert list(trees(chrome_calls(result.stdout)).values()) == [
        f"ksys_read(vfs_read(ext4_read)) {last}"]
    assert ("shown before them: 1;" in result.stderr) == ("inferred" in last)


def test_missing_opening_line_keeps_the_callees():
    lines = tracefs().splitlines(keepends=True)
    found = parse("".join(lines[:2] + lines[3:]))
    assert trees(found) == {42: SHAPE.replace("ext4_read", "?")}
    assert [call.duration for call in found] == DURATIONS


@pytest.mark.parametrize("prefix", [
    "[  123.456789] ", "<0>[  123.456789][ T6164] ", "<0>", "[Fri Dec 25 15:00:00 2026] ",
    "Dec 25 15:00:00 host kernel: ", "Dec 25 15:00:00 host kernel: [  123.456789] ",
    "[  123.456789] host kernel: "])
@pytest.mark.parametrize("time", [True, False])
def test_dump_in_the_kernels_log(tmp_path, prefix, time):
    log = f"usb-1 3 1: reset\nCPU: 0 PID: 1\nDumping ftrace buffer:\n{'-' * 33}\n{tracefs(time)}"
    (tmp_path / "log").write_text(textwrap.indent(log, prefix))
    assert calls(tmp_path / "log") == parse(tracefs(time))


@pytest.mark.parametrize("text", [tracefs().replace(" ", "\u00a0"), "\0" + tracefs()],
                         ids=["web page", "serial console"])
def test_odd_bytes_hide_no_trace(tmp_path, text):
    (tmp_path / "trace").write_text(text, encoding="utf-8")
    assert calls(tmp_path / "trace") == parse(tracefs())


def test_trace_is_found_after_a_long_log(tmp_path):
    (tmp_path / "log").write_text("[    1.000000] nothing to see here\n" * 30_000 + tracefs())
    assert trees(calls(tmp_path / "log")) == {42: SHAPE}


@pytest.mark.parametrize("text", [
    "# tracer: function\n  bash-19  [000] .... 17.993652: sys_close <-system_call_fastpath\n",
    "  bash-19  [000] 17.993652: ext4_read [ext4] <-vfs_read\n" * 2,
    "cpus=4\n" + "  bash-19  [000] 17.993652: function:             sys_close\n" * 2,
    "[  123.456789]   <idle>-0       0d..1 1792us+: rcu_idle_exit <-cpu_idle\n" * 2])
def test_function_tracer_is_refused_by_name(tmp_path, text):
    (tmp_path / "trace").write_text(text)
    result = sink("text", tmp_path / "trace", check=False)
    assert result.returncode and "records no returns; use function_graph" in message(result)
    (tmp_path / "good").write_text(tracefs())
    assert calls(tmp_path) == calls(tmp_path / "good")


def test_skipped_lines_are_counted():
    assert "skipped 2 lines that are no records; the first is line 2" in read(
        "# tracer: function_graph\n$ cat trace\n" + tracefs() + "^C\n").stderr


@pytest.mark.parametrize("text", ["", "hello\n", "int main() {\n}\n"])
def test_no_usable_line_is_an_error(text):
    result = read(text, check=False)
    assert result.returncode and "expected function_graph text" in message(result)


def printed_calls(path):
    """(name, duration) of each call that begins and ends in the file, by counting braces."""
    found, stack = [], []
    for line in path.read_text().splitlines():
        duration = re.search(r"([\d.]+) us", line)
        duration = duration and round(float(duration[1]) * 1000)
        name = re.search(r"([\w.]+)\(\)", line)
        if "=>" in line:
            stack = []
        elif line.endswith("{"):
            stack.append(name[1])
        elif line.endswith(";"):
            found.append((name[1], duration))
        elif "}" in line and stack and ("/*" not in line or f" {stack[-1]} " in line):
            found.append((stack.pop(), duration))
        elif "}" in line and stack:
            found.append((line.split()[-2], duration))
    return found


@pytest.mark.parametrize("name, count", [("nanosleep", 82), ("nanosleep-depth3", 8),
                                         ("vfs_read-abstime", 983)])
def test_recorded_calls_have_the_printed_durations(name, count):
    path = shared(f"data/ftrace/{name}.txt")
    found = [(call.name, call.duration) for call in calls(path) if call.begin == call.end == "seen"]
    assert sorted(found) == sorted(printed_calls(path))
    assert len(found) == count


def test_timestamps_outrank_durations_that_leave_out_sleep():
    path = shared("data/ftrace/vfs_read-abstime-oncpu.txt")
    found = [(call.name, call.duration) for call in calls(path) if call.begin == call.end == "seen"]
    slept = [name for name, duration in found if duration > 263_000_000]
    assert slept == "vfs_read tty_read n_tty_read schedule_timeout schedule __schedule".split()
    assert sorted(call for call in found if call[0] not in slept) == sorted(
        call for call in printed_calls(path) if call[0] not in slept)


def test_recording_that_begins_inside_calls():
    found = calls(shared("data/ftrace/vfs_read-abstime.txt"))
    assert [(call.name, call.begin) for call in found[:7]] == [
        *((name, "inferred") for name in
          "vfs_read tty_read n_tty_read schedule_timeout schedule __schedule".split()),
        ("finish_task_switch", "seen")]
    assert found[0].duration == 19_354_058_000


def test_recording_with_a_task_switch():
    assert trees(calls(shared("data/ftrace/nanosleep.txt"), max_depth=2)) == {
        2854: "do_nanosleep[cut](hrtimer_start_range_ns)",
        3210: "do_nanosleep[cut](hrtimer_start_range_ns schedule[cut])"}


def test_recording_with_no_durations():
    assert list(trees(calls(shared("data/ftrace/open-noduration.txt"))).values()) == [
        "do_sys_open(getname(getname_flags) get_unused_fd_flags(__alloc_fd) do_filp_open("
        "path_openat) __fsnotify_parent fsnotify fd_install(__fd_install) putname(final_putname))"]
