"""source.stacktrace.coresight on recorded hardware, and on traces of a real AArch64 execution."""

import collections
import random
import re
import shutil

import pytest

import etm
from harness import babeltrace, calls, message, shared, sink, source, trees
from outputs import lacks

WORK = ("work(fibonacci(fibonacci(fibonacci(fibonacci(fibonacci(fibonacci fibonacci) fibonacci) "
        "fibonacci(fibonacci fibonacci)) ")


@pytest.fixture(scope="module")
def whole(arm_run):
    """A snapshot of the whole arm_run."""
    trace = etm.frames((0x10, etm.Stream().execute(arm_run.steps).data))
    return etm.snapshot(arm_run.directory / "whole", trace, arm_run.segments)


@pytest.fixture(scope="module")
def whole_calls(whole):
    return calls(whole)


def dump(directory, data, arm_run, without=(), **params):
    (directory / "trace.bin").write_bytes(data)
    return source("coresight", directory / "trace.bin", images=arm_run.images(without), **params)


def own_tree(arm_run, found, name):
    """The first call of `name`, without the frames of libraries."""
    start = next(index for index, call in enumerate(found) if call.name == name)
    kept, depths = [], []
    for call in found[start:]:
        if kept and call.depth <= found[start].depth:
            break
        depths = [depth for depth in depths if depth < call.depth]
        if call.name in arm_run.addresses:
            kept.append(call._replace(depth=len(depths)))
            depths.append(call.depth)
    return trees(kept)[found[start].track]


def gaps(graph):
    return collections.Counter(re.findall(r'stacktrace:gap: { reason = "(.*?)"',
                                          babeltrace(*graph).stdout))


@pytest.mark.parametrize("name, n_calls, n_returns", [
    ("etm4-juno-cc1", 107738, 107743), ("etm4-juno-kernel", 1558, 629), ("etm3-ptm-tc2", 780, 563),
    ("ete-exceptions", 1635, 1359), ("ete-timestamps", 37, 27)])
def test_calls_and_returns_equal_trc_pkt_listers(name, n_calls, n_returns):
    directory = shared(f"data/coresight/{name}")
    theirs = collections.defaultdict(list)
    for unit, kind, address in etm.lister_calls_and_returns(directory):
        theirs[unit].append((kind, address))
    ours = collections.defaultdict(list)
    for branch in etm.branches([directory], "call|return"):
        ours[branch["cpu"]].append((branch["kind"], branch["from"]))

    assert sorted(ours.values()) == sorted(theirs.values())
    kinds = collections.Counter(kind for unit in ours.values() for kind, _ in unit)
    assert kinds == {"call": n_calls, "return": n_returns}


def test_a_recorded_compiler_has_its_known_depth_and_instruction_count():
    found = calls(shared("data/coresight/etm4-juno-cc1"))
    made = [call for call in found if call.begin == "seen" and not call.name.startswith("[")]
    assert len(made) == 107738
    assert not [call for call in found if call.end == "unwound"]
    assert max(call.start + call.duration for call in found) in range(7581461, 7581464)


def test_trc_pkt_lister_decodes_our_stream_to_the_execution(arm_run, whole):
    decoded = [pc for _, start, end in etm.lister_ranges(whole) for pc in range(start, end, 4)]
    assert decoded == [arm_run.steps[index].pc for index in arm_run.completed()]


def test_stacks_equal_the_true_ones_at_every_instruction(arm_run, whole_calls):
    truths = list(arm_run.true_stacks())
    upcoming = collections.deque(call for call in whole_calls if not call.name.startswith("["))
    stack, quiet_until, compared = [], 0, 0
    for time, index in enumerate(arm_run.completed()):
        stack = [call for call in stack if call.start + call.duration > time]
        while upcoming and upcoming[0].start <= time:
            stack.append(upcoming.popleft())
        # The kernel's part takes no instructions here, but is given a width.
        before = arm_run.steps[index - 1]
        if not etm.is_waypoint(before.word) and before.pc + 4 != truths[index][-1] or \
                before.word == etm.SVC:
            quiet_until = time + 3
        if time < quiet_until or arm_run.is_in_stub(truths[index][-1]):
            continue
        ours = [call.name if call.name in arm_run.addresses else None for call in stack]
        assert ours == [arm_run.name_of(pc) for pc in truths[index]], f"at instruction {time}"
        compared += 1
    assert compared > 0.98 * len(truths)


@pytest.mark.parametrize("name, tree", [
    ("recurse", "recurse(recurse(recurse(leaf)))"),
    ("sort", "sort(compare compare compare)"),
    ("interrupt", "interrupt(on_signal(leaf))"),
    ("jump", "jump(dive[unwound](dive[unwound](dive[unwound])) leaf)"),
    ("survive", "survive(crash[unwound](on_fault[unwound]) leaf)")])
def test_calls_are_those_of_the_source(arm_run, whole_calls, name, tree):
    assert own_tree(arm_run, whole_calls, name) == tree


def test_tail_calls_replace_their_caller(whole_calls):
    start = next(index for index, call in enumerate(whole_calls) if call.name == "ping")
    chain = whole_calls[start:start + 5]
    assert [call.name for call in chain] == ["ping", "pong", "ping", "pong", "leaf"]
    assert len({call.depth for call in chain}) == 1


def test_a_plt_stub_is_no_frame_and_a_foreign_library_has_names(whole_calls):
    names = {call.name for call in whole_calls}
    assert {"qsort", "kill", "printf"} <= names
    assert not [name for name in names if "plt" in name or name.startswith("arm-flow+")]


def test_a_dump_like_hwts_gives_the_same_calls(arm_run, whole_calls, tmp_path):
    stream = etm.Stream(return_stack=True, ticks=1).execute(arm_run.steps)
    found = calls(dump(tmp_path, etm.frames((1, stream.data)), arm_run, tracks="thread"))
    assert [call[1:7] for call in found] == [call[1:7] for call in whole_calls]
    assert {call.track for call in found} == {1}


@pytest.mark.parametrize("framing", ["auto", "memory", "port", "dstream", "none"])
def test_each_framing_is_read(arm_run, tmp_path, framing):
    stream = etm.Stream()
    for _ in range(8):
        stream.execute(arm_run.span("work"))
    data = bytes(stream.data) if framing in ("auto", "none") else etm.frames((5, stream.data))
    if framing in ("port", "dstream"):
        data = b"".join(b"\xff\xff\xff\x7f" + data[at:at + 16] for at in range(0, len(data), 16))
    if framing == "dstream":
        data = b"".join(data[at:at + 504] + b"footer.." for at in range(0, len(data), 504))
        data = data.removesuffix(b"footer..")
    found = calls(dump(tmp_path, data, arm_run, framing=framing))
    assert [call.name for call in found].count("fibonacci") == 8 * 25


def test_a_raw_dump_is_found_automatically_and_read_from_a_pipe(arm_run, tmp_path):
    data = etm.frames((1, etm.Stream().execute(arm_run.span("work")).data))
    graph = dump(tmp_path, data, arm_run)
    found = calls(graph)
    assert own_tree(arm_run, found, "work").startswith(WORK)
    parameters = graph[-1].replace(f'inputs=["{tmp_path}/trace.bin"],', "")
    assert calls([tmp_path / "trace.bin", "-p", parameters]) == found
    with open(tmp_path / "trace.bin", "rb") as file:
        piped = babeltrace(*source("coresight", "-", images=arm_run.images()), stdin=file)
    assert piped.stdout == babeltrace(*graph).stdout


def test_context_ids_are_threads_that_keep_their_stacks_across_cpus(arm_run, tmp_path):
    steps = arm_run.span("work")
    half = len(steps) // 4
    first, second = etm.Stream(ticks=1), etm.Stream(ticks=1, time=5000)
    first.execute(steps[:half + 1], thread=7).execute(steps, thread=8)
    second.execute(steps[half:], thread=7)
    # The later CPU's bytes come first, so only the timestamps can put them in order.
    trace = etm.frames((2, second.data[:70]), (1, first.data), (2, second.data[70:]))
    found = calls(dump(tmp_path, trace, arm_run))
    moved, stayed = ([(call.name, call.depth, call.begin, call.end) for call in found
                      if call.track == thread and call.name != "[interrupt]"] for thread in (7, 8))
    assert len(stayed) > 30 and moved == stayed
    assert len(trees(calls(dump(tmp_path, trace, arm_run, tracks="cpu")))) == 2


def test_other_cpus_do_not_lengthen_a_count_of_instructions(arm_run, tmp_path):
    steps = arm_run.span("work")
    data = etm.Stream().execute(steps).data
    trace = etm.frames(*((unit, data[at:at + 14]) for at in range(0, len(data), 14)
                         for unit in (1, 2)))
    found = calls(dump(tmp_path, trace, arm_run))
    assert [call.duration for call in found if call.name == "work"] == [len(steps) - 2] * 2


def test_timestamps_give_real_time_with_their_frequency(arm_run, tmp_path):
    steps = arm_run.span("work")
    data = etm.Stream(ticks=2, time=50_000_000).execute(steps).data
    graph = dump(tmp_path, data, arm_run, timestamp_frequency=50_000_000)
    work, = (call for call in calls(graph) if call.name == "work")
    assert (work.start, work.duration) == (1_000_000_040, 40 * (len(steps) - 2))
    said = message(sink("text", dump(tmp_path, data, arm_run)))
    assert "counts of instructions" in said and "give `timestamp-frequency`" in said


def test_an_overflow_is_a_gap_and_decoding_goes_on(arm_run, tmp_path):
    steps = arm_run.span("work")
    stream = etm.Stream().execute(steps[:60])
    stream.overflow()
    stream.execute(steps)
    graph = dump(tmp_path, stream.data, arm_run)
    assert gaps(graph) == {"trace overflow": 1}
    assert [call.end for call in calls(graph) if call.name == "work"] == ["cut", "seen"]


@pytest.mark.parametrize("packets", [
    pytest.param("00 44 8f 8f", id="reserved"), pytest.param("95 00 30", id="stray mispredict"),
    pytest.param("06 1d 2d 01", id="stray commit")])
def test_a_bad_packet_is_a_gap_and_decoding_goes_on(arm_run, tmp_path, packets):
    steps = arm_run.span("work")
    stream = etm.Stream().execute(steps[:60])
    # The rest of the frame is lost too, so the next synchronisation must lie beyond it.
    stream.packet(*bytes.fromhex(packets), *[0xF6] * 16)
    stream.execute(steps)
    graph = dump(tmp_path, etm.frames((1, stream.data)), arm_run)
    assert gaps(graph) == {"damaged trace": 1}
    assert [call.end for call in calls(graph) if call.name == "work"] == ["cut", "seen"]


class Speculating(etm.Stream):
    """Also traces paths that are not taken, and commits the rest late."""

    def __init__(self):
        super().__init__(ticks=1)
        self.chance, self.pending = random.Random(1), 0

    def commit(self, count):
        self.packet(0x2D, count)
        self.pending -= count

    def exception(self, kind, address):
        super().exception(kind, address)
        self.pending += 1
        self.commit(self.pending)

    def branch(self, pc, word, after):
        if etm.is_conditional(word) and self.chance.random() < 0.5:
            self.atoms.append(int(after == pc + 4))
            self.address(pc, 0x9D)
            self.packet(0x30)
        else:
            super().branch(pc, word, after)
        self.pending += 1
        if self.chance.random() < 0.3:
            self.atoms += [1, 0]
            self.address(pc, 0x9D)
            self.timestamp()
            self.packet(0x2E, 2)
        if self.pending > 20 or self.chance.random() < 0.2:
            self.commit(self.chance.randint(1, self.pending))


def test_a_speculative_trace_gives_the_same_calls(arm_run, whole_calls, tmp_path):
    graph = dump(tmp_path, Speculating().execute(arm_run.steps).data, arm_run,
                 registers=["TRCIDR8=32"])
    assert [call[1:7] for call in calls(graph)] == [call[1:7] for call in whole_calls]


@pytest.mark.parametrize("packets", [
    pytest.param("2d 01 95 00 30", id="commit of nothing"),
    pytest.param("2e ff ff ff ff 0f", id="cancel of nothing"),
    pytest.param("95 00 30", id="mispredict of nothing"),
    pytest.param("95 00 02 01 02 01 02 01 02 01 30", id="mispredict behind timestamps"),
    pytest.param("06 1d 2d 01", id="exception with no address"),
    pytest.param("f7 06 1d 95 00 30 2d 02", id="exception whose address is mispredicted"),
    pytest.param("95 00 f7 b4 04 2f 01", id="cancel of a source address"),
    pytest.param("ac 01 2d 01", id="Q with no address")])
def test_speculation_that_does_not_add_up_is_a_gap(arm_run, tmp_path, packets):
    steps = arm_run.span("work")
    stream = Speculating().execute(steps[:60])
    stream.packet(*bytes.fromhex(packets))
    graph = dump(tmp_path, stream.execute(steps).data, arm_run, protocol="ete",
                 registers=["TRCIDR8=32"])
    assert gaps(graph) == {"damaged trace": 1}
    assert [call.end for call in calls(graph) if call.name == "work"] == ["cut", "seen"]


@pytest.mark.parametrize("most, depth", [(0, 1), (32, 33), (2**32 - 1, 0)])
def test_an_impossible_speculation_depth_is_skipped(arm_run, tmp_path, most, depth):
    stream = Speculating() if most else etm.Stream()
    stream.packet(*bytes(11), 0x80, 0x01, 0x04, depth, 0x06, 0x1D, 0x00, 0x03)
    stream.execute(arm_run.span("work"))
    graph = dump(tmp_path, stream.data, arm_run, registers=[f"TRCIDR8={most}"])
    assert own_tree(arm_run, calls(graph), "work").startswith(WORK)


def test_an_exception_after_an_underflow_of_the_return_stack_is_a_gap(arm_run, tmp_path):
    steps = arm_run.span("work")
    stream = etm.Stream()
    stream.synchronize()
    stream.start(steps[-2].pc)
    stream.atoms.append(1)
    stream.exception(etm.IRQ, steps[-1].pc)
    stream.execute(steps)
    graph = dump(tmp_path, stream.data, arm_run)
    assert gaps(graph) == {"damaged trace": 1}
    assert own_tree(arm_run, calls(graph)[1:], "work").startswith(WORK)


def test_a_missing_image_is_named_with_its_range(arm_run, tmp_path):
    steps = arm_run.span("work")
    graph = dump(tmp_path, etm.Stream().execute(steps).data, arm_run, without=["libc.so.6"])
    first, last = (int(address, 16) for address in re.search(
        r"no code for (\w+)-(\w+),.*`images`", message(sink("text", graph))).groups())
    assert first < last
    assert arm_run.segment_of(first).file.name == arm_run.segment_of(last).file.name == \
        "libc.so.6"
    assert set(gaps(graph)) == {"code is missing"}


def test_a_call_that_returns_from_missing_code_keeps_the_stack(arm_run, tmp_path):
    steps = arm_run.span("main")
    end = next(index for index, step in enumerate(steps) if step.pc == arm_run.addresses["ping"])
    graph = dump(tmp_path, etm.Stream().execute(steps[:end]).data, arm_run,
                 without=["libc.so.6", "ld-linux-aarch64.so.1"])
    assert own_tree(arm_run, calls(graph), "recurse") == "recurse(recurse(recurse(leaf)))"
    assert [call.depth for call in calls(graph) if call.name == "recurse"] == [1, 2, 3]


@pytest.mark.parametrize("return_stack", [False, True])
def test_missing_libraries_never_make_up_a_branch(arm_run, tmp_path, return_stack):
    steps = arm_run.span("main")
    graph = dump(tmp_path, etm.Stream(return_stack).execute(steps).data, arm_run,
                 without=["libc.so.6", "ld-linux-aarch64.so.1"])
    ours = [(branch["from"], branch["to"]) for branch in etm.branches(graph, "call|return")
            if "to" in branch]
    truth = iter([(step.pc, after.pc) for step, after in zip(steps, steps[1:])])
    assert len(ours) > 20 and all(branch in truth for branch in ours)
    assert set(gaps(graph)) == {"code is missing"}


def test_an_interrupt_into_a_missing_kernel_keeps_the_stack(arm_run, tmp_path):
    steps = arm_run.span("work")
    stream = etm.Stream().execute(steps[:61])
    stream.context(0xFFFF800008011480, level=1)
    stream.atoms += [1, 0, 1]
    stream.context(steps[60].pc)
    stream.follow(steps[60:])
    graph = dump(tmp_path, stream.data, arm_run)
    found = calls(graph)
    assert not gaps(graph) and own_tree(arm_run, found, "work").startswith(WORK)
    assert [call.end for call in found if call.name == "0xffff800008011480"] == ["seen"]


def test_code_that_was_patched_since_the_dump_gives_gaps():
    found = gaps([shared("data/coresight/etm4-juno-kernel")])
    assert found["the code does not match the trace"] >= 115 + 819 + 316 + 133


def test_a_call_out_of_an_address_filter_is_named(arm_run, tmp_path):
    steps = arm_run.span("work")
    inside = [index for index, step in enumerate(steps) if arm_run.name_of(step.pc) == "work"]
    stream = etm.Stream()
    stream.synchronize()
    for index in inside:
        if index - 1 not in inside:
            stream.start(steps[index].pc)
        if etm.is_waypoint(steps[index].word):
            stream.branch(*steps[index], steps[index + 1].pc)
    stream.packet()
    assert list(trees(calls(dump(tmp_path, stream.data, arm_run))).values()) == \
        ["work(fibonacci ping sort)"]


def test_a_cut_or_damaged_dump_gives_what_it_can(arm_run, tmp_path):
    data = etm.frames((1, etm.Stream().execute(arm_run.span("work")).data))
    cut = dump(tmp_path, data[:100], arm_run)
    assert "fibonacci" in sink("text", cut).stdout and "ends 4 bytes into a frame" in lacks(cut)[0]

    chance = random.Random(1)
    damaged = bytearray(data * 50)
    for _ in range(200):
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
    found = calls(dump(tmp_path, bytes(damaged) + data, arm_run))
    assert [call for call in found if call.name == "work" and call.end == "seen"]


def test_a_snapshot_saved_on_windows_reads_the_same(tmp_path):
    original = shared("data/coresight/ete-timestamps")
    copy = shutil.copytree(original, tmp_path / "copy", copy_function=shutil.copyfile)
    for file in copy.glob("*.ini"):
        text = file.read_text().replace("=", " = ").replace("/", "\\").replace("\n", " # c\n")
        file.write_bytes(("\ufeff; Saved by a debugger\n\n" + text).replace("\n", "\r\n").encode())
    assert calls(copy) == calls(copy / "snapshot.ini") == calls(original)


@pytest.mark.parametrize("file, old, new, complaint", [
    ("trace.ini", "trace.bin", "gone.bin", "gone.bin: no such file"),
    ("trace.ini", "=coresight", "=tape", "has the format `tape`"),
    ("trace.ini", "etm0=ETR", "", "there is no instruction trace"),
    ("etm0.ini", "TRCTRACEIDR=0x10", "TRCTRACEIDR=ten", "TRCTRACEIDR is `ten`"),
    ("etm0.ini", "TRCTRACEIDR=0x10", "TRCTRACEIDR=0", "trace id 0x0 is reserved"),
    ("cpu0.ini", "address=", "place=", "[dump0] has no `address`")])
def test_a_broken_snapshot_is_explained(arm_run, tmp_path, file, old, new, complaint):
    directory = etm.snapshot(tmp_path / "s", b"", arm_run.segments)
    (directory / file).write_text((directory / file).read_text().replace(old, new))
    result = sink("text", directory, check=False)
    assert result.returncode and complaint in message(result)


def test_a_raw_dump_needs_images_and_known_registers(arm_run, tmp_path):
    graph = dump(tmp_path, bytes(16), arm_run, registers="TRCIDR99=1")
    assert "`TRCIDR99=1` is not NAME=NUMBER" in message(sink("text", graph, check=False))
    bare = source("coresight", tmp_path / "trace.bin")
    assert "give it as images=" in message(sink("text", bare, check=False))
    assert "no instruction could be decoded" in message(
        sink("text", dump(tmp_path, bytes(16), arm_run), check=False))


def test_a_raw_ptm_dump_equals_its_unit_in_the_snapshot():
    directory = shared("data/coresight/etm3-ptm-tc2")
    raw = source("coresight", directory / "cstrace.bin", protocol="ptm",
                 registers=["ETMCR=0x10001000", "etmtraceidr = 0x13"],
                 images=[{"path": directory / "kernel_dump.bin", "address": 0xC0008000}])
    in_snapshot = [{**branch, "cpu": 0x12} for branch in etm.branches([directory])
                   if branch["cpu"] == 3]
    assert len(in_snapshot) > 100 and etm.branches(raw) == in_snapshot


def test_a_raw_ete_dump_equals_its_snapshot():
    directory = shared("data/coresight/ete-timestamps")
    raw = source("coresight", directory / "session1.bin", protocol="ete", framing="none",
                 registers=["TRCDEVARCH=0x47715a13", "TRCIDR0=0x2881cea1"],
                 images=[{"path": directory / "bindir_64/OTHERS_exec", "address": 0x60000},
                         {"path": directory / "bindir_64/VAL_NON_DET_CODE_exec",
                          "address": 0x10000}])
    assert calls(raw) == calls(directory)
