"""Unwinding, against the true callers at every instruction and against `perf script`."""

import collections
import functools
import pathlib
import random
import shutil

import pytest

import snapshots
from harness import build, message, need, run, sink, source
from perfdata import EXACT_IP, USER
from samples import differences_from_perf, perf_record, source_samples, stacks

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,-z,now")
BUILDS = {
    "eh_frame": ("-fomit-frame-pointer", "-Wl,-z,now"),
    "lazy binding": ("-fomit-frame-pointer", "-Wl,-z,lazy"),
    "debug_frame": ("-g", "-fomit-frame-pointer", *NO_TABLES),
    "frame pointers": ("-fno-omit-frame-pointer", *NO_TABLES),
    "signed returns": ("-mbranch-protection=standard", "-Wl,-z,now"),
}
# Around stepped(): main, two functions of libc, and _start.
OUTER = 4
SYSCALL = b"\x0f\x05"


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return functools.cache(lambda arch, kind: snapshots.take(
        tmp_path_factory.mktemp("snapshots"), arch, *BUILDS[kind]))


def write(taken, chosen=None, **sample):
    return snapshots.perf_data(taken, chosen, **sample).file(taken.program.with_name("perf.data"))


def mistakes(taken):
    found = source_samples(write(taken))
    assert len(found) == len(taken.snapshots) > 400
    return [(true.truth, ours) for true, ours in zip(taken.snapshots, found)
            if ours.problem or ours.frames[:-OUTER] != true.truth]


@pytest.mark.parametrize("arch, kind", [
    ("x86_64", "lazy binding"), ("x86_64", "debug_frame"), ("aarch64", "eh_frame"),
    ("aarch64", "debug_frame"), ("aarch64", "frame pointers"), ("aarch64", "signed returns")])
def test_the_stack_is_true_at_every_instruction(take, arch, kind):
    assert mistakes(take(arch, kind)) == []


@pytest.mark.parametrize("kind", ["lazy binding", "debug_frame"])
def test_a_precise_sample_has_the_registers_from_after_its_instruction(take, kind):
    taken = take("x86_64", kind)
    pairs = list(zip(taken.snapshots, taken.snapshots[1:]))
    late = [one._replace(registers=(*after.registers[:8], one.pc, *after.registers[9:]),
                         stack=after.stack) for one, after in pairs]
    found = source_samples(write(taken, late, misc=USER | EXACT_IP))
    assert len(found) == len(pairs) > 400
    content = functools.cache(lambda path: pathlib.Path(path).read_bytes())
    for (one, after), ours in zip(pairs, found):
        path, offset = ours.places[0]
        # A step over a system call runs more than that one instruction.
        if content(path).startswith(SYSCALL, offset):
            continue
        if len(after.truth) < len(one.truth):
            assert (ours.frames, ours.problem) == ([one.pc], "precise sample at a return")
        else:
            assert (ours.frames[:-OUTER], ours.problem) == (one.truth, None)


def test_aarch64_lazy_binding_is_true_or_marked(take):
    """glibc's rules for the resolver's first instruction are wrong, beyond recognition."""
    wrong = mistakes(take("aarch64", "lazy binding"))
    assert len({truth[0] for truth, _ in wrong}) <= 1
    assert all(ours.problem and ours.frames == truth for truth, ours in wrong)


def test_x86_frame_pointers_invent_no_caller_and_are_owned_up_to(take):
    taken = take("x86_64", "frame pointers")
    wrong = mistakes(taken)
    assert len(wrong) < len(taken.snapshots) / 10
    outer = source_samples(write(taken))[0].frames[-OUTER:]
    assert all(set(ours.frames) <= {*truth, *outer} for truth, ours in wrong)
    assert "followed frame pointers" in message(sink("text", write(taken)))


def test_aarch64_frames_get_their_names(take):
    found = stacks(write(take("aarch64", "debug_frame")))
    inner = {stack.partition(";main;")[2] for stack in found}
    assert {"stepped;recurse;recurse;recurse;leaf", "stepped;sort;qsort@plt"} <= inner


def test_a_short_copy_keeps_the_inner_frames_and_is_counted(take):
    taken = take("aarch64", "eh_frame")
    deepest = max(taken.snapshots, key=lambda one: len(one.truth))
    path = write(taken, [deepest._replace(stack=deepest.stack[:size]) for size in (0, 128)]
                 + [deepest])
    empty, short, whole = source_samples(path)
    assert 0 < len(empty.frames) < len(short.frames) < len(whole.frames)
    assert short.frames == whole.frames[:len(short.frames)]
    text = message(sink("text", path))
    assert "2 of 3 sampled stacks are incomplete (stack copy too short: 2 stacks)" in text
    assert "--call-graph dwarf,65528" in text


@pytest.mark.parametrize("arch, kind", [("x86_64", "debug_frame"), ("aarch64", "eh_frame"),
                                        ("aarch64", "frame pointers")])
def test_corrupt_stacks_end_the_unwind_and_not_the_run(take, arch, kind):
    taken, rng = take(arch, kind), random.Random(5)

    def spoil(one):
        values = [0, 2**64 - 1, rng.getrandbits(64), *one.registers, *one.truth]
        stack = b"".join(rng.choice(values).to_bytes(8, "little") if rng.random() < 0.3
                         else one.stack[at:at + 8] for at in range(0, len(one.stack), 8))
        return one._replace(stack=stack, registers=[
            rng.choice(values) if rng.random() < 0.1 else value for value in one.registers])

    found = source_samples(write(taken, [spoil(one) for one in taken.snapshots]))
    assert len(found) == len(taken.snapshots)
    assert collections.Counter(one.problem for one in found)["corrupt stack"] > 10


@pytest.mark.parametrize("parameter", ["target_prefix", "debug_info_dir"])
def test_a_moved_binary_is_given_to_the_source_alone(take, tmp_path, parameter):
    taken = take("aarch64", "eh_frame")
    expected = stacks(write(taken))
    moved = taken._replace(maps=[(path.replace(str(taken.program), "/app/snapshots"), *rest)
                                 for path, *rest in taken.maps])
    path = write(moved)
    assert "cannot unwind through /app/snapshots" in message(sink("text", path))

    shutil.copy(taken.program, tmp_path)
    (tmp_path / "app").symlink_to(".")
    (tmp_path / "usr").symlink_to("/usr")
    assert stacks(source("perf", path, **{parameter: tmp_path})) == expected


def test_a_separate_debug_file_gives_the_rules_and_the_names(take, tmp_path):
    taken = take("x86_64", "debug_frame")
    expected = stacks(write(taken))
    (tmp_path / "debug").mkdir()
    debug, stripped = tmp_path / "debug" / "stripped.debug", tmp_path / "stripped"
    run(need("objcopy"), "--only-keep-debug", taken.program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", taken.program, stripped)
    path = write(taken._replace(maps=[(path.replace(str(taken.program), str(stripped)), *rest)
                                      for path, *rest in taken.maps]))
    found = stacks(source("perf", path, debug_info_dir=debug.parent))
    assert found == [stack.replace("snapshots", "stripped") for stack in expected]


@pytest.mark.parametrize("program", ["own", "xz"])
def test_real_stacks_equal_those_of_perf_script(tmp_path, program):
    if program == "own":
        flags = ("-O2", "-fomit-frame-pointer", "-pthread")
        command = [build(tmp_path / "sampled", "sampled.c", flags=flags), "100", "100"]
    else:
        command = [need("xz"), "-c", "-6", need("bash")]
    # perf keeps a process's old mappings after exec, and fails when the new ones lie higher.
    perf_record(tmp_path / "perf.data", "--call-graph", "dwarf", "--", *command,
                before=(need("setarch"), "--addr-no-randomize"))
    count, different = differences_from_perf(tmp_path / "perf.data")
    assert count > 200 and len(different) <= count * 0.005, different[:3]
