"""cs_etm data in perf.data, made from a real AArch64 execution. perf decodes the same files."""

import re

import pytest

import etm
import perfdata
from harness import babeltrace, calls, component, chrome_calls, message, need, run, sink, source
from outputs import lacks

PMU = 8
CONTEXT_IDS, TIMESTAMPS = 1 << 14, 1 << 28
TRUNCATED, OVERWRITE, PARTIAL, COLLISION, UNFRAMED = 1, 2, 4, 8, 0x100
ETM4_MAGIC, ETE_MAGIC = 0x4040404040404040, 0x5050505050505050


def recording(arm_run, per_cpu=False, clock=False, ete=False, libraries=True, snapshot=False):
    """With `clock`, the units say that their timestamps are the CPU's counter."""
    data = perfdata.PerfData("aarch64", "0x00000000410fd030", cpus=2)
    fields = perfdata.IP | perfdata.TID | perfdata.IDENTIFIER
    data.event("cs_etm//u", PMU, (CONTEXT_IDS | TIMESTAMPS) * per_cpu, 1, perfdata.EXCLUDE_KERNEL,
               sample_type=fields | (perfdata.TIME | perfdata.CPU) * per_cpu)
    data.time_conv(mult=10)
    config = 1 | (etm.CONTEXT_IDS | etm.TIMESTAMPS) * per_cpu
    info = [1, PMU << 32 | 2, snapshot]
    for cpu in (0, 1):
        registers = [config, 0x10 + 2 * cpu, *etm.ID_REGISTERS.values(), 0xCC]
        if ete:
            registers[2:5] = [0x2801CEA1, 0x4100FFF0, 0xD0001088]
            registers.append(0x47705A13)
        registers += [1] * clock
        info += [ETE_MAGIC if ete else ETM4_MAGIC, cpu, len(registers), *registers]
    data.auxtrace_info(3, *info)
    data.comm("arm-flow", exec=True)
    for file, bias in arm_run.biases.items():
        data.mmap_elf(file, bias, name=None if libraries or file == arm_run.program else "/gone.so")
    data.fork(100, tid=101)
    return data


def add_trace(data, pieces, idx=0, cpu=-1, tid=-1):
    """Each piece is its bytes and its AUX record's fields."""
    offset = 0
    for piece, fields in pieces:
        data.aux(offset, len(piece), cpu=max(cpu, 0), **fields)
        offset += len(piece)
    data.auxtrace(b"".join(piece for piece, _ in pieces), idx=idx, cpu=cpu, tid=tid)


def our_branches(path, steps):
    """Without the return that ends the trace, which perf does not always print."""
    return [(branch["tid"], branch["kind"], branch["from"], branch["to"])
            for branch in etm.branches([path], "call|return") if branch["from"] != steps[-2].pc]


def perf_branches(path, steps):
    """perf takes any BR for a return too, such as a PLT stub's."""
    jumps = {pc for pc, word in steps if not etm.is_call(word) and not etm.is_return(word)}
    jumps.add(steps[-2].pc)
    text = run(need("perf"), "script", "-i", path, "--itrace=b", "-F", "tid,flags,ip,addr").stdout
    return [(int(tid), kind, int(source, 16), int(target, 16)) for tid, kind, source, target in
            re.findall(r"(\d+) +(call|return) +(\w+) => +(\w+)", text)
            if int(source, 16) not in jumps]


def shape(found, thread):
    return [(call.name, call.depth, call.begin, call.end) for call in found
            if call.track == thread and call.name != "[interrupt]"]


@pytest.fixture(scope="module")
def steps(arm_run):
    return arm_run.span("work")


@pytest.fixture(scope="module")
def work(arm_run, steps):
    """The calls of work(), from a raw dump."""
    (arm_run.directory / "work.bin").write_bytes(etm.Stream().execute(steps, thread=1).data)
    found = shape(calls(source("coresight", arm_run.directory / "work.bin",
                               images=arm_run.images())), 1)
    assert len(found) > 30
    return found


def migrating_thread(arm_run, steps):
    data = recording(arm_run)
    add_trace(data, [(etm.frames((0x10, etm.Stream().execute(steps[:101]).data)), {}),
                     (etm.frames((0x12, etm.Stream().execute(steps[100:]).data)), {})], tid=100)
    data.exit()
    return data


def test_a_thread_that_changes_cpus_equals_perf_script(arm_run, steps, work, tmp_path):
    path = migrating_thread(arm_run, steps).file(tmp_path / "perf.data")
    assert [call[:3] for call in shape(calls(path), 100)] == [call[:3] for call in work]
    assert our_branches(path, steps) == perf_branches(path, steps)


def test_a_pipe_gives_what_the_file_gives(arm_run, steps, tmp_path):
    data = migrating_thread(arm_run, steps)
    piped = babeltrace(*source("perf", "-"), *component("sink", "chrome"), text=False,
                       input=data.pipe(tmp_path / "pipe.data").read_bytes())
    assert chrome_calls(piped.stdout.decode()) == calls(data.file(tmp_path / "perf.data"))


def two_cpus(arm_run, steps, clock, ete=False):
    """Thread 100 starts on CPU 1 and ends on CPU 0, while thread 101 takes its place."""
    def piece(cpu, part, thread, start):
        stream = etm.Stream(ticks=1, time=start).execute(part, thread)
        return (bytes(stream.data) if ete else etm.frames((0x10 + 2 * cpu, stream.data)),
                {"time": 10 * stream.time + 5, "tid": thread, "flags": UNFRAMED * ete})
    data = recording(arm_run, per_cpu=True, clock=clock, ete=ete)
    add_trace(data, [piece(0, steps[100:], 100, 2000)], idx=0, cpu=0)
    add_trace(data, [piece(1, steps[:101], 100, 1000), piece(1, steps, 101, 1900)], idx=1, cpu=1)
    data.finish_round()
    return data


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize("ete", [False, True])
def test_threads_on_two_cpus_equal_perf_script(arm_run, steps, work, tmp_path, clock, ete):
    path = two_cpus(arm_run, steps, clock, ete).file(tmp_path / "perf.data")
    found = calls(path)
    assert shape(found, 100) == shape(found, 101) == work
    assert sorted(our_branches(path, steps)) == sorted(perf_branches(path, steps))
    assert ("counts of instructions" in message(sink("text", path))) != clock


def test_timestamps_of_the_cpus_counter_become_perfs_time(arm_run, steps, tmp_path):
    found = calls(two_cpus(arm_run, steps, clock=True).file(tmp_path / "perf.data"))
    assert [(call.track, call.start, call.start + call.duration) for call in found
            if call.name == "work"] == [(100, 10010, 10 * (1900 + len(steps) - 1)),
                                        (101, 19010, 10 * (1900 + len(steps) - 1))]


def test_code_that_is_mapped_during_the_trace_is_decoded(arm_run, steps, work, tmp_path):
    data = recording(arm_run, per_cpu=True, clock=True, libraries=False)
    for file, bias in arm_run.biases.items():
        data.mmap_elf(file, bias, time=10500)
    first = etm.Stream(ticks=1, time=1000).execute(steps[:21], 100)
    second = etm.Stream(ticks=1, time=1100).execute(steps[20:], 100)
    add_trace(data, [(etm.frames((0x10, first.data + second.data)), {"time": 30000})], cpu=0)
    assert shape(calls(data.file(tmp_path / "perf.data")), 100) == work


def test_trace_ids_come_from_hardware_id_records(arm_run, steps, work, tmp_path):
    data = recording(arm_run, per_cpu=True)
    data.add(21, perfdata.words(3), cpu=1)
    stream = etm.Stream(ticks=1).execute(steps, 101)
    add_trace(data, [(etm.frames((3, stream.data)), {"time": 30000})], idx=1, cpu=1)
    assert shape(calls(data.file(tmp_path / "perf.data")), 101) == work


def test_a_truncated_buffer_is_a_gap(arm_run, steps, tmp_path):
    data = recording(arm_run)
    add_trace(data, [(etm.frames((0x10, etm.Stream().execute(steps[:60]).data)), {}),
                     (etm.frames((0x10, etm.Stream().execute(steps).data)), {"flags": TRUNCATED})],
              tid=100)
    path = data.file(tmp_path / "perf.data")
    assert [call.end for call in calls(path) if call.name == "work"] == ["cut", "seen"]
    assert "trace buffer overflow" in sink("text", path).stdout


@pytest.mark.parametrize("flag", [TRUNCATED, PARTIAL, COLLISION])
@pytest.mark.parametrize("snapshot", [False, True])
def test_a_trbe_that_wraps_leaves_a_gap(arm_run, steps, tmp_path, flag, snapshot):
    pieces = [bytes(etm.Stream().execute(steps[:61], 100).data[:-5]),
              bytes(etm.Stream().execute(steps, 100).data)]
    data = recording(arm_run, per_cpu=True, ete=True, snapshot=snapshot)
    for start, piece, extra in zip((0, len(pieces[0])), pieces, (flag, 0)):
        data.aux(start + len(piece) * snapshot, len(piece), UNFRAMED | OVERWRITE * snapshot | extra)
    data.auxtrace(b"".join(pieces), cpu=0)
    path = data.file(tmp_path / "perf.data")
    assert [call.end for call in calls(path) if call.name == "work"] == ["cut", "seen"]
    assert "trace buffer overflow" in sink("text", path).stdout


@pytest.mark.parametrize("spare_bytes", [0, 3])
def test_a_snapshots_pieces_are_known_by_their_ends(arm_run, steps, work, tmp_path, spare_bytes):
    trace = bytes(etm.Stream(ticks=1).execute(steps, 100).data)
    trace = b"\x70" * ((spare_bytes - len(trace)) % 8) + trace
    data = recording(arm_run, per_cpu=True, ete=True, snapshot=True)
    data.aux(4096 + len(trace), len(trace), UNFRAMED | OVERWRITE, time=30000)
    data.auxtrace(trace, offset=4096, cpu=0)
    path = data.file(tmp_path / "perf.data")
    assert shape(calls(path), 100) == work
    assert lacks(path) == [f"{path} holds only snapshots of a ring buffer"]


@pytest.mark.parametrize("framed", [False, True])
def test_a_dump_of_a_wrapped_buffer_is_incomplete(arm_run, steps, tmp_path, framed):
    trace, path = bytes(etm.Stream().execute(steps).data), tmp_path / "dump"
    graph = source("coresight", path, images=arm_run.images(),
                   framing="memory" if framed else "none")
    for lead, expected in [
            (bytes(5), []),
            (trace[-40:], [f"the start of {path} is missing: a ring buffer overwrote it"])]:
        path.write_bytes(etm.frames((1, lead + trace)) if framed else lead + trace)
        assert lacks(graph) == expected


def test_a_missing_library_is_named_with_its_range(arm_run, steps, tmp_path):
    data = recording(arm_run, libraries=False)
    add_trace(data, [(etm.frames((0x10, etm.Stream().execute(steps).data)), {})], tid=100)
    libc = next(bias for file, bias in arm_run.biases.items() if file.name == "libc.so.6")
    assert f"no code for /gone.so at {libc:#x}-" in message(sink("text", data.file(tmp_path / "p")))


def test_an_unknown_kind_of_unit_is_an_error(arm_run, tmp_path):
    path = recording(arm_run).file(tmp_path / "perf.data")
    path.write_bytes(path.read_bytes().replace(perfdata.words(ETM4_MAGIC), bytes(8)))
    assert "CoreSight unit 0 is damaged" in message(sink("text", path, check=False))
