"""What recording costs two real programs at -O2: beside uftrace, and in each way that we have."""

import functools
import shutil

from command import COMMAND
from harness import build, need
from measure import Cost
from optimised import hook_flags

DUKTAPE = ["optimised-duktape.c", "/usr/share/duktape/duktape.c", "-lm"]
# Each has its sources, its compilers, its rounds, and what to select with XRay: a function that
# runs now and then by itself, and one that runs once with all beneath it.
PROGRAMS = {
    "Duktape": (DUKTAPE, "gcc", "clang", 200,
                [["duk_bi_json_parse_helper", "--max-depth", "1"], ["duk_create_heap"]]),
    "nlohmann/json": (["optimised-json.cc"], "g++", "clang++", 300,
                      [["*::basic_json::dump", "--max-depth", "1"]]),
}


class Program:
    def __init__(self, bench, name):
        self.bench, self.name = bench, name
        self.sources, self.gcc, self.clang, rounds, self.selections = PROGRAMS[name]
        self.rounds = bench.size(rounds)
        self.trace = bench.directory / "trace"
        self.record = [COMMAND, "record", "-o", self.trace]

    @functools.cache
    def built(self, kind):
        compiler = self.clang if kind == "xray" else self.gcc
        flags = {"plain": [], "pg": ["-pg"], "instrumented": ["-finstrument-functions"]}.get(kind)
        return build(self.bench.directory / f"{self.gcc}-{kind}", *self.sources,
                     *(hook_flags(compiler) if flags is None else flags), compiler=compiler,
                     flags=["-O2", "-g"])

    def once(self, kind, *recorder, rounds=None):
        shutil.rmtree(self.trace, ignore_errors=True)
        return self.bench.measure(*recorder, self.built(kind), rounds or self.rounds, repeats=1,
                                  cwd=self.bench.directory)

    @functools.cache
    def round_s(self, kind):
        """One round with no recorder, from a run that is long enough to time."""
        return self.bench.measure(self.built(kind), 10 * self.rounds).cpu_s / (10 * self.rounds)

    def beside_uftrace(self, what, ours=(), theirs=(), before=()):
        """Costs are those of the whole command, less that of the build without hooks."""
        uftrace = [need("uftrace"), "record", "--no-libcall", "--no-event", "-d", self.trace]
        peer, cost = (Cost(one.cpu_s - self.rounds * self.round_s("plain"), one.peak_mb)
                      for one in self.bench.in_warm_turns(
                          lambda: self.once("pg", *before, *uftrace, *theirs),
                          lambda: self.once("calls", *before, *self.record, *ours)))
        self.bench.row(f"{self.name}, {what}", cost, " ".join(["uftrace", *theirs]), peer,
                       f"{cost.cpu_s / peer.cpu_s:.2f} of what uftrace adds")

    def one_xray_function(self, selection):
        work = [self.built("xray"), 25 * self.rounds]
        cost, alone = self.bench.side_by_side(
            lambda: self.bench.measure(*self.record, "--overwrite", "--functions", *selection,
                                       *work, repeats=1),
            lambda: self.bench.measure(*work, repeats=1))
        self.bench.row(f"{self.name}, XRay with --functions {' '.join(selection)}", cost,
                       "untraced", alone, f"{100 * (cost.cpu_s / alone.cpu_s - 1):+.1f}%")

    def slowdown(self, kind, options, share):
        """A recorder's start is left out: this is the cost of more rounds."""
        rounds = max(2, int(share * self.rounds))
        short, long = (min(self.once(kind, *self.record, *options, rounds=count)
                           for _ in range(self.bench.repeats)) for count in (1, rounds))
        alone_s = (rounds - 1) * self.round_s("xray" if kind == "xray" else "plain")
        self.bench.row(" ".join([f"{self.name}, {kind} build", *options]), long,
                       note=f"{(long.cpu_s - short.cpu_s) / alone_s:.2f} times its time alone")


def main(bench):
    programs = [Program(bench, name) for name in PROGRAMS]
    for program in programs:
        program.beside_uftrace("gcc's calls")
        program.beside_uftrace("every function's arguments", ["--arguments", "*"], ["-a"])
        for selection in program.selections:
            program.one_xray_function(selection)
    programs[1].beside_uftrace("the same arguments, with threads", ["--arguments", "*"], ["-a"],
                               before=["env", "WITH_THREAD=1"])
    for kind, options, share in [
            ("plain", ["--sample"], 15), ("calls", [], 1), ("xray", [], 1),
            ("instrumented", ["--hooks", "direct"], 0.15), ("instrumented", [], 0.02),
            ("plain", ["--emulate"], 0.15)]:
        programs[0].slowdown(kind, options, share)
    bench.row("Duktape, calls build, not recorded", bench.measure(programs[0].built("calls"), 2000),
              "plain build", bench.measure(programs[0].built("plain"), 2000))
