"""Timing commands against their peers. Each bench_NAME.py has `def main(bench)`."""

import collections
import concurrent.futures
import os
import pathlib
import subprocess
import threading

from harness import component, babeltrace_command

Cost = collections.namedtuple("Cost", "cpu_s peak_mb")


def summarize(costs):
    return Cost(min(cost.cpu_s for cost in costs), max(cost.peak_mb for cost in costs))


def median_round(rounds):
    """The pair of costs whose ratio is the median."""
    return sorted(rounds, key=lambda pair: pair[0].cpu_s / pair[1].cpu_s)[len(rounds) // 2]


class Bench:
    def __init__(self, directory, scale, repeats):
        self.directory = pathlib.Path(directory)
        self.scale = scale
        self.repeats = repeats

    def size(self, full):
        """A workload's size: `full` unless --scale asks for a quick look."""
        return max(1, int(full * self.scale))

    def measure(self, *command, output="/dev/null", repeats=None, **options):
        """The lowest user plus system CPU time (noise only adds), and the highest memory."""
        costs = []
        report = self.directory / f"time-{threading.get_ident()}.txt"
        for _ in range(repeats or self.repeats):
            with open(output, "wb") as stdout:
                # A child of Python would count Python's memory as its own.
                result = subprocess.run(
                    ["/usr/bin/time", "-o", report, "-f", "%U %S %M", *map(str, command)],
                    stdout=stdout, stderr=subprocess.PIPE, **options)
            assert result.returncode == 0, (command, result.stderr[-2000:])
            user, system, peak_kb = map(float, report.read_text().split())
            costs.append(Cost(max(user + system, 0.01), peak_kb / 1024))
        return summarize(costs)

    def in_turns(self, first, second):
        """Two steps that each measure once. The machine's speed drifts over minutes."""
        return median_round([(first(), second()) for _ in range(2 * self.repeats + 1)])

    def in_warm_turns(self, first, second):
        """For steps that write large files: what one frees would slow the other's next run."""
        return self.in_turns(lambda: (first(), first())[1], lambda: (second(), second())[1])

    def side_by_side(self, first, second):
        """Costs that are nearly equal: sharing one CPU at one time, they meet the same drift."""
        def pinned(step):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
            return step()
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            rounds = [list(pool.map(pinned, (first, second))) for _ in range(self.repeats)]
        return median_round(rounds)

    def sink(self, name, graph, output="/dev/null", repeats=None, **params):
        before = graph if isinstance(graph, list) else [graph]
        return self.measure(*babeltrace_command(*before, *component("sink", name, **params)),
                            output=output, repeats=repeats)

    def row(self, what, ours, peer_name=None, peer=None, note=""):
        """Prints a row of a Markdown table."""
        against = (f"{peer_name} | {peer.cpu_s:.2f} | {peer.cpu_s / ours.cpu_s:.2f}" if peer
                   else " | | ")
        print(f"| {what} | {ours.cpu_s:.2f} | {ours.peak_mb:.0f} | {against} | {note} |",
              flush=True)
