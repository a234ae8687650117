"""Intel PT, raw and in perf.data, against real executions and against perf."""

import random
import re

import pytest

import intelpt
from command import shown
from harness import (babeltrace, calls, chrome_calls, component, message, need, run, shared, sink,
                     source, trees)
from intelpt import Execution, build_program
from outputs import lacks

PSB = b"\x02\x82" * 8
FIELDS = "comm,pid,tid,flags,ip,sym,symoff,dso,addr"
OWN = ("main fib ping pong indirect leaf library compare dive signals on_signal crash catcher "
       "guarded thrower").split()
RECURSION = ("main[inferred,cut](fib(fib(fib fib) fib) ping[tail call] pong[tail call] "
             "ping[tail call] pong[tail call] ping[tail call] "
             "indirect[tail call](leaf) leaf[tail call])")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("program") / "flow")


@pytest.fixture(scope="module")
def everything(program):
    return Execution(program.parent / "everything", program, "rljs", "9")


def own_tree(found):
    """Without the C library's functions, which differ between versions."""
    kept, depths = [], []
    for call in found:
        depths = [depth for depth in depths if depth < call.depth]
        if call.name in OWN:
            kept.append(call._replace(depth=len(depths)))
            depths.append(call.depth)
    [tree] = trees(kept).values()
    return tree


def frames(found):
    """[start, end, depth] of each machine frame under main(): tail calls share one."""
    result, last_at = [], {}
    for call in found:
        if call.begin == "tail call":
            last_at[call.depth][1] = call.start + call.duration
        elif call.depth and call.name != "[syscall]":
            last_at[call.depth] = [call.start, call.start + call.duration, call.depth - 1]
            result.append(last_at[call.depth])
    return result


def assert_true_depths(found, execution):
    assert [depth for _, _, depth in frames(found)] == [call.depth for call in execution.calls]


def assert_true(found, execution):
    assert_true_depths(found, execution)
    # The kernel runs no counted instruction, so what follows it is moved to keep its order.
    for (start, end, _), true in zip(frames(found), execution.calls):
        assert 0 <= start - true.start <= 2 and 0 <= end - true.end <= 2, true


def perf_script(path, fields=FIELDS):
    text = run(need("perf"), "script", "-i", path, "--ns", "--itrace=be", "-F", fields,
               env={"HOME": str(path.parent), "PATH": "/usr/bin:/bin"}).stdout
    assert "instruction trace error" not in text
    path.with_suffix(".txt").write_text(text)
    return path.with_suffix(".txt")


@pytest.mark.parametrize("part, tree", [
    ("r", RECURSION),
    ("l", "main[inferred,cut](library(compare compare))"),
    ("j", "main[inferred,cut](dive(dive(dive[unwound](dive[unwound]) leaf)))"),
    ("s", "main[inferred,cut](signals(on_signal(leaf) crash[unwound](on_signal[unwound](leaf)) "
          "leaf))"),
], ids=["recursion and tail calls", "library", "longjmp", "signals"])
def test_tree_is_that_of_the_source(program, tmp_path, part, tree):
    assert own_tree(calls(Execution(tmp_path / "run", program, part).source())) == tree


def test_every_frame_equals_the_stack_pointers(everything):
    assert len(everything.calls) > 130
    assert_true(calls(everything.source()), everything)


@pytest.mark.parametrize("period", [23, 37, 101])
def test_signals_at_any_instruction_nest_where_they_occur(program, tmp_path, period):
    execution = Execution(tmp_path / "run", program, "rlj", "6", signals=period)
    assert sum(call.kind == "signal" for call in execution.calls) > 20
    assert_true(calls(execution.source()), execution)


def test_plt_stubs_give_way_to_the_function(everything):
    found = calls(everything.source())
    assert not [call for call in found if "@plt" in call.name]
    assert [call.begin for call in found if call.name == "qsort"] == ["tail call", "seen"]


def test_exception_unwinds_to_its_handler(tmp_path):
    execution = Execution(tmp_path / "run", build_program(tmp_path / "throw", "x86-throw.cc"))
    found = calls(execution.source())
    assert own_tree(found) == ("main[inferred,cut](catcher(guarded[unwound](thrower[unwound] leaf) "
                               "leaf))")
    assert_true(found, execution)


@pytest.mark.parametrize("kind", ["thunk", "thunk-inline"])
def test_retpolines_change_nothing(tmp_path, kind):
    flags = [f"-mindirect-branch={kind}", f"-mfunction-return={kind}"]
    program = build_program(tmp_path / "flow", "x86-flow.c", *flags)
    found = calls(Execution(tmp_path / "run", program, "r").source())
    assert own_tree(found) == RECURSION
    assert {call.name for call in found} <= {*OWN, "[syscall]"}


def test_stripped_program_has_true_frames(tmp_path):
    program = build_program(tmp_path / "flow", "x86-flow.c", "-s")
    execution = Execution(tmp_path / "run", program, "rls")
    assert_true(calls(execution.source()), execution)


def test_stripped_cold_part_is_no_tail_call(tmp_path):
    program = build_program(tmp_path / "cold", "x86-cold.c")
    assert "choose.cold" in run("nm", program).stdout
    run("strip", program)
    found = calls(Execution(tmp_path / "run", program).source())
    assert [(call.depth, call.end) for call in found if "+0x" in call.name] == [
        (0, "cut"), (1, "seen"), (1, "seen"), (2, "seen"), (1, "seen")]


def test_wrong_load_address_is_suspected(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r")
    code = next(row[1] for row in execution.maps if "x" in row[4])
    result = sink("text", execution.source(images=[dict(path=program, address=code)]))
    assert "was it loaded elsewhere?" in result.stderr and "stripped" not in result.stderr


def test_memory_dump_gives_frames_without_names(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r")
    _, start, end, offset, _ = next(row for row in execution.maps if "x" in row[4])
    (tmp_path / "dump").write_bytes(program.read_bytes()[offset:offset + end - start])
    found = calls(execution.source(images=[dict(path=tmp_path / "dump", address=start)]))
    assert_true(found, execution)
    assert all(call.name.startswith(("0x", "[")) for call in found)


def test_without_a_clock_time_is_instructions(everything):
    assert "times are counts of instructions" in sink("text", everything.source()).stderr


def test_clock_parameters_give_nanoseconds(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r", "8", tsc=2_000_000_000)
    found = frames(calls(execution.source(**intelpt.CLOCK)))
    assert len(found) == len(execution.calls)
    # An instruction takes 4 ns, and an MTC packet comes every 64 ns.
    for (start, end, _), true in zip(found, execution.calls):
        assert -128 <= start - (1_000_000_000 + 4 * true.start) <= 64 and end > start


def test_overflow_is_a_gap_and_decoding_goes_on(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r", "8", overflow=200)
    result = sink("chrome", execution.source())
    assert "1 gap cut" in result.stderr and "overflowed" in result.stderr
    assert own_tree(chrome_calls(result.stdout)).endswith("(leaf) leaf[tail call])")


def test_long_trace_is_decoded_across_windows(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r", "16")
    assert len(execution.data) > 1024
    # Padding makes it long without making it slow; each round has PSB packets inside calls.
    (tmp_path / "long").write_bytes(execution.data.replace(PSB, bytes(100_000) + PSB) * 5)
    result = sink("chrome", execution.source(tmp_path / "long"))
    assert "gap" not in result.stderr
    assert [depth for _, _, depth in frames(chrome_calls(result.stdout))] == 5 * [
        call.depth for call in execution.calls]


def test_raw_stream_is_recognized_and_read_from_a_pipe(everything):
    expected = trees(calls(everything.source())).popitem()[1]
    images = component("source", "intel-pt", images=everything.images)[2:]
    assert trees(calls([everything.path, *images])).popitem()[1] == expected
    with everything.path.open("rb") as stdin:
        piped = babeltrace(*everything.source("-"), *component("sink", "chrome"), stdin=stdin)
    assert trees(chrome_calls(piped.stdout)).popitem()[1] == expected


def test_wrapped_buffer_is_recognized_and_decoded_from_its_first_psb(everything, tmp_path):
    (tmp_path / "ring").write_bytes(everything.data[30:200] + everything.data)
    images = component("source", "intel-pt", images=everything.images)[2:]
    assert_true(calls([tmp_path / "ring", *images]), everything)
    assert lacks([tmp_path / "ring", *images]) == [
        f"the start of {tmp_path}/ring is missing: a ring buffer overwrote it"]
    assert lacks(everything.source()) == []


def test_the_command_tells_images_to_decode_from_images_to_select(everything):
    flags = [f"--images=path={row['path']},address={row['address']}" for row in everything.images]
    selected = calls(everything.source(), images="libc*")
    assert selected and shown(everything.path, *flags, "--images=libc*") == list(
        trees(selected).values())


def test_missing_image_is_named_by_its_addresses(everything):
    result = sink("chrome", everything.source(images=everything.images[:1]))
    # Binding is lazy, so the first call that leaves the program goes to the loader.
    start, end = next(row[1:3] for row in everything.maps if "ld-linux" in row[0] and "x" in row[4])
    first, last = re.search(r"no code for 0x(\w+)-0x(\w+)", result.stderr).groups()
    assert start <= int(first, 16) <= int(last, 16) < end
    assert "add the file that was loaded there to `images`" in result.stderr
    assert "LTTng" not in result.stderr
    assert "fib" in {call.name for call in chrome_calls(result.stdout)}


def test_truncated_trace_gives_its_start_and_a_warning(everything, tmp_path):
    (tmp_path / "cut").write_bytes(everything.data[:len(everything.data) // 2])
    result = sink("chrome", everything.source(tmp_path / "cut"))
    depths = [depth for _, _, depth in frames(chrome_calls(result.stdout))]
    assert len(depths) > 50 and depths == [call.depth for call in everything.calls[:len(depths)]]
    assert lacks(everything.source(tmp_path / "cut")) == [
        f"{tmp_path}/cut ends while tracing is on; it may be cut short"]


def test_damage_is_a_gap_until_the_next_psb(everything, tmp_path):
    (tmp_path / "bad").write_bytes(everything.data[:60] + b"\x02\xff" * 4 + everything.data)
    result = sink("chrome", everything.source(tmp_path / "bad"))
    assert "1 Intel PT decoding error" in result.stderr and "1 gap" in result.stderr
    assert "on_signal" in {call.name for call in chrome_calls(result.stdout)}


def test_random_damage_never_crashes(everything, tmp_path):
    choose = random.Random(1)
    data = bytearray(everything.data * 100)
    for _ in range(300):
        data[choose.randrange(len(data))] = choose.randrange(256)
    (tmp_path / "bad").write_bytes(data)
    assert calls(everything.source(tmp_path / "bad"))


def test_endless_loop_in_the_wrong_code_is_an_error_not_a_hang(everything, tmp_path):
    _, start, end, _, _ = next(row for row in everything.maps if "x" in row[4])
    (tmp_path / "dump").write_bytes((b"\x90" * 14 + b"\xeb\xfe") * ((end - start) // 16))
    result = sink("text", everything.source(images=[dict(path=tmp_path / "dump", address=start)]))
    assert "decoding error" in result.stderr


@pytest.mark.parametrize("params, text", [
    (dict(images=[]), "without the code that ran; give `images`"),
    (dict(images=["/no/such"]), "/no/such is not found"),
    (dict(images=[__file__]), "give its `address`"),
    (dict(cpu_model="Skylake"), "FAMILY/MODEL/STEPPING"),
    (dict(tsc_ctc_ratio="2"), "EBX/EAX"),
    (dict(mtc_period=16), "0 to 15"),
    (dict(path=__file__), "no Intel PT synchronisation packet"),
])
def test_bad_input_is_explained(everything, params, text):
    result = sink("text", everything.source(**params), check=False)
    assert result.returncode and text in message(result)


def test_position_independent_image_needs_its_address(everything, program):
    result = sink("text", everything.source(images=[program]), check=False)
    assert "is position-independent: give the `address`" in message(result)


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_perf_data_per_thread(everything, tmp_path, form):
    data = intelpt.per_thread(everything)
    found = calls(getattr(data, form)(tmp_path / "perf.data"))
    assert_true(found, everything)
    assert {call.track for call in found} == {data.pid}


def test_perf_decodes_the_same_stream_to_the_same_calls(everything, tmp_path):
    path = intelpt.per_thread(everything).file(tmp_path / "perf.data")
    text = perf_script(path)
    assert text.read_text().count(" call ") == sum(call.kind == "call" for call in everything.calls)
    assert own_tree(calls(text)) == own_tree(calls(path))


@pytest.fixture(scope="module")
def two_processes(program):
    return {pid: Execution(program.parent / str(pid), program, parts, "7", tsc=tsc, slice=300)
            for pid, parts, tsc in [(100, "rlj", 10_000_000), (200, "rs", 10_500_000)]}


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_perf_data_per_cpu_follows_context_switches(two_processes, tmp_path, form):
    found = calls(getattr(intelpt.per_cpu(two_processes), form)(tmp_path / "perf.data"))
    for pid, execution in two_processes.items():
        own = [call for call in found if call.track == pid]
        assert_true_depths(own, execution)
        assert 0 <= own[1].start - intelpt.time_of(execution.slices[0][0]) < 100


def test_perf_agrees_on_threads_and_times(two_processes, tmp_path):
    path = intelpt.per_cpu(two_processes).file(tmp_path / "perf.data")
    ours, theirs = ([call for call in calls(graph) if call.name in OWN[1:]]
                    for graph in (path, perf_script(path, FIELDS + ",time")))
    assert [call[:3] for call in ours] == [call[:3] for call in theirs]
    assert max(abs(a.start - b.start) for a, b in zip(ours, theirs)) <= 128


@pytest.mark.parametrize("loss", ["truncated", "skipped"])
def test_lost_aux_data_is_a_gap(everything, tmp_path, loss):
    data = intelpt.recording()
    everything.announce(data, data.pid)
    data.aux(0, 64, flags=loss == "truncated")
    data.auxtrace(everything.data[:64], tid=data.pid)
    data.auxtrace(everything.data, 64 if loss == "truncated" else 4096, tid=data.pid)
    result = sink("chrome", data.file(tmp_path / "perf.data"))
    assert "1 gap" in result.stderr and "decoding error" not in result.stderr
    assert "on_signal" in {call.name for call in chrome_calls(result.stdout)}


def test_overlapping_snapshots_show_each_call_once(program, tmp_path):
    execution = Execution(tmp_path / "run", program, "r", "8", tsc=10_000_000, slice=200)
    data = intelpt.recording(cpus=1, snapshot=True)
    execution.announce(data, data.pid)
    data.switch(time=intelpt.TIME_ZERO + 2)
    pieces = [piece for _, piece in execution.slices]
    data.auxtrace(b"".join(pieces[:3]), reference=1, cpu=0)
    data.auxtrace(b"".join(pieces[1:]), 4096, reference=2, cpu=0)
    found = calls(data.file(tmp_path / "perf.data"))
    assert sum(call.begin == "seen" and call.name == "fib" for call in found) == 67


@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14"])
def test_real_recording_names_the_binaries_that_are_missing(name):
    result = sink("text", source("perf", shared("data/perf") / name))
    assert "no code for [kernel.kallsyms]" in result.stderr
    assert "decoding error" not in result.stderr


@pytest.fixture
def system(tmp_path):
    """A source for packets; and, by symbol, the packets TIP, TIP.PGE, TIP.PGD and FUP."""
    program = build_program(tmp_path / "system", "x86-system.S", "-nostdlib", "-static")
    symbols = {line.split()[2]: int(line.split()[0], 16)
               for line in run(need("nm"), program).stdout.splitlines()}

    def decode(*packets):
        (tmp_path / "trace").write_bytes(b"".join([PSB, b"\x02\x23\x99\x01", *packets]))
        return source("intel-pt", tmp_path / "trace", images=[program])
    return decode, *(
        lambda name, opcode=opcode: bytes([opcode]) + symbols[name].to_bytes(6, "little")
        for opcode in (0x6d, 0x71, 0x61, 0x7d))


def test_filtered_function_is_not_put_under_its_first_caller(system):
    decode, _, enable, disable, _ = system
    graph = decode(enable("service"), disable("after_call"), enable("service"), disable("aborted"))
    assert list(trees(calls(graph)).values()) == ["service service"]


def test_kernel_address_filter_ptwrite_and_aborted_transaction(system):
    decode, tip, enable, disable, fup = system
    graph = decode(
        enable("_start"), tip("entry"), fup("interrupted"), tip("irq"),
        tip("interrupted"), tip("service"), b"\x06", tip("after_syscall"), disable("filtered"),
        enable("after_call"), b"\x02\x32" + (42).to_bytes(8, "little"),
        b"\x99\x22", fup("aborted"), tip("fallback"), b"\x01")
    assert list(trees(calls(graph)).values()) == [
        "_start[cut](entry(irq service) filtered speculate[unwound])"]
    assert "payload=42" in sink("text", graph).stdout.replace(" ", "")


def test_branches_saved_as_ctf_give_the_same_calls(everything, tmp_path):
    babeltrace(*everything.source(), "-o", "ctf", "-w", tmp_path / "ctf")
    assert_true(calls(tmp_path / "ctf"), everything)
