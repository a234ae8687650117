"""uftrace directories against `uftrace dump --chrome`, and the readers of text."""

import json
import math

import uftracedata
from command import COMMAND
from harness import need

GOLDEN_RATIO = (1 + 5**0.5) / 2
# No other number of the text has these digits.
START_S = 987651
FUNCTIONS = [f"subsystem_{number}_do_work" for number in range(200)]


def walk(calls):
    """(time in ns, CPU, depth, arrow, function): a call with two leaves, on four CPUs in turn."""
    for index in range(calls // 3):
        outer, first, second = (FUNCTIONS[(index * 7 + i) % len(FUNCTIONS)] for i in range(3))
        steps = [(0, "->", outer), (1, "->", first), (1, "<-", first), (1, "->", second),
                 (1, "<-", second), (0, "<-", outer)]
        for offset, step in enumerate(steps):
            yield (START_S * 10**9 + (index * 6 + offset) * 400, index // 10 % 4, *step)


def flow_line(time, cpu, depth, arrow, function):
    return f"{cpu:3} {'  ' * depth + ' ' + arrow + ' ' + function:41} \n"


def script_line(time, cpu, depth, arrow, function):
    return f"{time} {cpu} 77 {100 + cpu} fbt:kernel:{function}:" \
           f"{'entry' if arrow == '->' else 'return'} cat\n"


def json_lines(time, cpu, depth, arrow, function):
    return json.dumps(dict(timestamp=time, cpu=cpu, id=1, provider="fbt", module="kernel",
                           function=function, name="entry" if arrow == "->" else "return",
                           output=[]), indent=2) + ",\n"


def graph_columns(depth, arrow, function):
    if depth:
        return arrow == "->" and f"  0.400 us    |    {function}();\n"
    return f"              |  {function}() {{\n" if arrow == "->" else "  2.000 us    |  }\n"


def tracefs_line(time, cpu, *step):
    rest = graph_columns(*step)
    return f"{time / 1e9:12.6f} |   {cpu})    cat-{100 + cpu}    | {rest}" if rest else ""


def report_line(time, cpu, depth, arrow, function):
    rest = graph_columns(depth, arrow, function)
    event = "funcgraph_entry:" if arrow == "->" else "funcgraph_exit: "
    return f"{'cat':>16}-{100 + cpu}   [{cpu:03}] {time / 1e9:.6f}: {event} {rest}" if rest else ""


def sample_lines(time, cpu, depth, arrow, function):
    """One sample of ten frames for each outer call."""
    if depth or arrow == "<-":
        return ""
    return f"cat {100 + cpu} [{cpu:03}] {time / 1e9:.6f}:     250000 cpu-clock: \n" + "".join(
        f"\t{0x401000 + 64 * level:16x} {name}+0x1c (/usr/bin/cat)\n"
        for level, name in enumerate([function] + FUNCTIONS[:9])) + "\n"


def folded_line(time, cpu, depth, arrow, function):
    return ";".join(FUNCTIONS[:9] + [function]) + " 3\n" if arrow == "->" else ""


def measure_text(bench, what, line, calls):
    """A repeated block keeps the generator out of the way; only its timestamps move on."""
    block = "".join(line(*step) for step in walk(min(calls, 30_000)))
    path = bench.directory / "trace.txt"
    repeats = max(1, calls // 30_000)
    with open(path, "w") as file:
        for second in range(START_S, START_S + repeats):
            file.write(block.replace(str(START_S), str(second)))
    lines = repeats * block.count("\n")
    cost = bench.sink("chrome", path)
    bench.row(f"{what} to chrome", cost,
              note=f"{lines:,} lines, {lines / cost.cpu_s / 1e6:.2f} million a second")


def measure_threads(bench):
    """What a thread costs, which is also how soon one too many is refused."""
    path, count = bench.directory / "threads.txt", min(bench.size(1_000_000), 1_000_000)
    path.write_text("".join(script_line(tid, 0, 0, "->", "f").replace(" 100 ", f" {tid} ", 1)
                            for tid in range(1000, 1000 + count)))
    cost = bench.measure(COMMAND, "text", path)
    bench.row("one open call in each thread, to text", cost, note=f"{count:,} threads")


def measure_uftrace(bench):
    program = uftracedata.build_tour(bench.directory / "tour")

    def record(name, calls, *options):
        # fib(n) makes about 1.447 × φ^n calls.
        argument = round(math.log(calls / 1.447, GOLDEN_RATIO))
        directory = uftracedata.record(bench.directory / name, "--no-sched", *options, program,
                                       "busy", argument)
        return directory, f"{round(1.447 * GOLDEN_RATIO**argument, -3):,.0f} calls"

    for what, calls, options in (("uftrace", 1_600_000, []), ("uftrace -a", 600_000, ["-a"])):
        directory, size = record("data", bench.size(calls), *options)
        ours, peer = bench.in_turns(
            lambda: bench.measure(COMMAND, "chrome", directory, "-o", "-", repeats=1),
            lambda: bench.measure(need("uftrace"), "dump", "--chrome", "-d", directory, repeats=1))
        bench.row(f"{what} to chrome", ours, "uftrace dump --chrome", peer, size)
    directory, size = record("data", bench.size(11_000_000))
    bench.row("uftrace to chrome", bench.sink("chrome", directory, repeats=1), note=size)


def main(bench):
    measure_uftrace(bench)
    measure_threads(bench)
    for what, line, calls in (("dtrace -F", flow_line, 1_000_000),
                              ("record-calls.d", script_line, 1_000_000),
                              ("record-calls.d", script_line, 4_000_000),
                              ("DTrace's indented JSON", json_lines, 120_000),
                              ("tracefs", tracefs_line, 1_500_000),
                              ("tracefs", tracefs_line, 4_500_000),
                              ("trace-cmd report", report_line, 1_500_000),
                              ("perf script", sample_lines, 600_000),
                              ("folded stacks", folded_line, 300_000)):
        measure_text(bench, what, line, bench.size(calls))
