"""`record --emulate` on a whole machine: the bare-metal guest of tests/programs/guest."""

import collections
import json

import pytest

from command import command
from direct import behind_ctf_fs
from guests import COMPILERS, MOVE, SECOND_STAGE, Guest
from harness import ROOT, calls, chrome_calls, run, trees

# SeaBIOS alone makes more calls than the guest.
STAGES = ("--functions", "first_stage")


@pytest.fixture(scope="module", params=list(COMPILERS))
def guest(request, tmp_path_factory):
    return Guest(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def arm_guest(tmp_path_factory):
    return Guest(tmp_path_factory.mktemp("arm"), "aarch64")


def record(trace, qemu, *options, **more):
    return command("record", "--emulate", "-o", trace, *options, "--", *qemu, input="", **more)


def found(trace, *options):
    return chrome_calls(command("chrome", trace, *STAGES, *options).stdout)


def numbers(line):
    return [int(word, 16) for word in line.split()]


class Boot:
    def __init__(self, guest):
        self.guest = guest
        self.trace = guest.first.parent / "trace"
        self.result = record(self.trace, guest.command("-nographic"))
        self.struck_at, self.counts = map(numbers, self.result.stdout.splitlines()[-2:])
        self.calls = found(self.trace)


@pytest.fixture(scope="module")
def boot(guest):
    return Boot(guest)


def test_the_guest_has_the_calls_and_interrupts_that_it_counts(boot):
    counts = collections.Counter(call.name for call in boot.calls)
    assert [counts["fib"], counts["on_tick"], counts["on_syscall"]] == boot.counts
    assert min(boot.counts) > 100
    assert {call.end for call in boot.calls if call.name == "fib"} == {"seen"}


def test_interrupts_nest_where_they_struck(boot):
    """Only the target of an indirect call is unknown until it runs."""
    listing = run("nm", "-n", boot.guest.second).stdout.splitlines()
    starts = [(int(line[:16], 16) - SECOND_STAGE[boot.guest.architecture], line[19:])
              for line in listing if line[17] in "tT"]
    stack, parents = [], []
    for call in boot.calls:
        stack[call.depth:] = [call.name]
        if call.name == "on_tick":
            assert stack[-2] == "timer_entry"
            parents.append(stack[-3])
    for offset, parent in zip(boot.struck_at, parents, strict=True):
        start, name = max(pair for pair in starts if pair[0] <= offset)
        assert parent == name or (offset, name, parent) == (start, "fib", "round_of_work")
    assert {"fib", "round_of_work"} <= set(parents)


def test_system_calls_and_interrupts_have_their_kinds(boot):
    rows = command("calls", boot.trace, *STAGES, "--format", "jsonl").stdout.splitlines()
    kinds = {row["name"]: row["kind"] for row in map(json.loads, rows)}
    assert (kinds["timer_entry"], kinds["syscall_entry"], kinds["on_tick"]) == (
        "interrupt", "system call", "function")


def test_each_stage_is_named_from_its_own_file_though_one_was_moved(boot):
    (tree,) = trees([call for call in boot.calls if call.depth < 2]).values()
    assert tree == "first_stage[cut](print move start[tail call] second_stage[tail call,cut])"
    links = command("chrome", boot.trace, "--functions", "print", "--source-url",
                    "template=https://one.example/{file},binary=first.elf", "--source-url",
                    "template=https://two.example/{file},binary=second.elf").stdout
    assert [call.args["url"].split("/")[2] for call in chrome_calls(links)][:2] == [
        "one.example", "two.example"]


def test_the_console_reaches_the_user_and_the_viewer(boot):
    assert "second stage\n" in boot.result.stdout
    lines = (boot.trace / "console.log").read_text().splitlines()
    (time,) = (line[1:line.index("]")] for line in lines if line.endswith("] second stage"))
    second = next(call for call in boot.calls if call.name == "second_stage")
    # The margin is for the two ways to read the host's clock.
    assert -1e5 < int(time.replace(".", "")) - second.start < second.duration + 1e5
    command("viewer", boot.trace, "-o", boot.trace.parent / "site")
    shown = (boot.trace.parent / "site/console.js").read_text()
    assert '"second stage"' in shown and time not in shown


def test_counting_instructions_gives_the_same_boot_every_time(arm_guest, tmp_path):
    outputs = []
    for trace in (tmp_path / "one", tmp_path / "two"):
        record(trace, arm_guest.command("-display", "none", "-serial", f"file:{trace}.txt"),
               "--clock", "instructions")
        outputs.append((command("text", trace).stdout, (trace / "console.log").read_text()))
        assert trace.with_suffix(".txt").read_text().startswith("first stage\n")
    assert outputs[0] == outputs[1] and "] first stage\n" in outputs[0][1]


def test_a_listing_names_a_raw_stage_at_its_address(arm_guest, tmp_path):
    raw, listing = tmp_path / "second.bin", tmp_path / "second.nm"
    run("aarch64-linux-gnu-objcopy", "-O", "binary", arm_guest.second, raw)
    listing.write_text(run("nm", arm_guest.second).stdout)
    qemu = arm_guest.command("-display", "none", "-chardev", "stdio,id=a", "-serial", "chardev:a",
                             second=f"loader,file={raw},addr={SECOND_STAGE['aarch64']}")
    result = record(tmp_path / "trace", qemu, "--images", f"path={listing},address={MOVE}",
                    "--functions", "first_stage,on_tick")
    listing.unlink()
    ticks = numbers(result.stdout.splitlines()[-1])[1]
    assert sum(call.name == "on_tick" for call in found(tmp_path / "trace")) == ticks
    assert "] second stage" in (tmp_path / "trace/console.log").read_text()


def test_a_file_that_is_no_image_is_refused_before_the_boot(arm_guest, tmp_path):
    result = record(tmp_path / "trace", arm_guest.command("-nographic"), "--images", __file__,
                    check=False)
    assert result.returncode and not result.stdout
    assert "must be an ELF file or a listing" in " ".join(result.stderr.split())


def test_a_recording_of_the_first_layout_still_reads():
    """It is the AArch64 guest, named by listings, with only these functions selected."""
    fixture = ROOT / "tests/data/emulated-layout-1"
    stored = chrome_calls(command("chrome", fixture).stdout)
    assert collections.Counter((call.name, call.depth) for call in stored) == {
        ("print", 0): 4, ("timer_entry", 0): 300, ("on_tick", 1): 300}
    assert stored == calls(behind_ctf_fs(fixture))
