"""source.stacktrace.spe, and arm_spe data in perf.data."""

import collections
import re
import struct

import pytest

import etm
import perfdata
from harness import babeltrace, message, need, run, shared, sink, source
from outputs import lacks

PMU, TIMESTAMPS = 9, 1
NON_SECURE = 1 << 63
NOT_TAKEN = 1 << 6
ANY_THREAD = -2


def spe(pc, target=None, taken=True, ticks=None, thread=None):
    """One record."""
    data = struct.pack("<BQ", 0xB0, pc % 2**56 | NON_SECURE | (pc >> 63) << 61)
    if thread is not None:
        data += struct.pack("<BI", 0x64, thread)
    data += bytes([0x4A, 0x01] if target else [0x48, 0x00])
    data += struct.pack("<BHBH", 0x52, 2 | (0 if taken else NOT_TAKEN), 0x98, 40)
    if target:
        data += struct.pack("<BQ", 0xB1, target | NON_SECURE)
    return data + (b"\x01" if ticks is None else struct.pack("<BQ", 0x71, ticks))


def raw(directory, *records, **params):
    (directory / "spe.bin").write_bytes(b"".join(records))
    return source("spe", directory / "spe.bin", **params)


def samples(graph):
    """(time, thread, address) of each sample that the source emits."""
    rows = re.findall(r"\[([\d.]+)\].* stacktrace:sample: (.*)",
                      babeltrace(*graph, "--clock-seconds").stdout)
    return [(int(time.replace(".", "")), int(re.search(r"tid = (-?\d+)", rest)[1]),
             int(re.search(r"\[0\] = (\w+)", rest)[1], 16)) for time, rest in rows]


def functions(graph):
    return collections.Counter(re.findall(r"#0 (\S+)", sink("text", graph).stdout))


def test_a_recorded_branch_is_found_automatically_with_its_target():
    text = sink("text", shared("data/spe/spe-b1-ts1.data")).stdout
    assert "#0 0x7ffdbf2143e0" in text
    assert "arm_spe:branch: from=0x7ffdbf2143e0, to=0x7ffdbf214408" in text
    assert "times are counts of records" in text


def test_a_recorded_timestamp_becomes_time_with_its_frequency():
    graph = source("spe", shared("data/spe/spe-b1-ts1.data"), timestamp_frequency=10**9)
    assert samples(graph) == [(3913207673451, ANY_THREAD, 0x7FFDBF2143E0)]
    without = source("spe", shared("data/spe/spe-b1-ts0.data"), timestamp_frequency=10**9)
    assert "records without timestamps" in message(sink("text", without))


def test_samples_of_an_execution_are_named(arm_run, tmp_path):
    steps = [step for step in arm_run.span("work") if arm_run.name_of(step.pc)]
    graph = raw(tmp_path, *(spe(step.pc) for step in steps * 5), images=arm_run.images())
    assert functions(graph) == collections.Counter(arm_run.name_of(step.pc) for step in steps * 5)


def test_only_a_taken_branch_has_a_mark(arm_run, tmp_path):
    work, leaf = arm_run.addresses["work"], arm_run.addresses["leaf"]
    graph = raw(tmp_path, spe(work, leaf), spe(work, work + 4, taken=False),
                images=arm_run.images())
    mark, = re.findall(r"arm_spe:branch.*", sink("text", graph).stdout)
    assert f"to={leaf:#x}" in mark and "leaf" in mark


def test_a_report_makes_no_microseconds_of_counted_records(tmp_path):
    table = sink("report", raw(tmp_path, spe(0x1000) * 3)).stdout
    assert table.splitlines()[1].split() == ["3", "100.00%", "3", "100.00%", "3", "3", "0x1000"]


def test_contexts_are_threads_and_kernel_addresses_are_whole(tmp_path):
    graph = raw(tmp_path, spe(0x1000, thread=7), bytes(9), spe(0xFFFF800008001000, thread=8))
    assert samples(graph) == [(0, 7, 0x1000), (1, 8, 0xFFFF800008001000)]


def test_hwts_contexts_are_processes(arm_run, tmp_path):
    leaf = arm_run.addresses["leaf"]
    graph = raw(tmp_path, spe(leaf, thread=7), spe(leaf, thread=8), contexts="processes",
                images=arm_run.images())
    assert re.findall(r"stacktrace:sample: .*pid = (\d+)", babeltrace(*graph).stdout) == ["7", "8"]
    assert [thread for _, thread, _ in samples(graph)] == [ANY_THREAD] * 2
    assert functions(graph) == {"leaf": 2}


def test_concatenated_buffers_follow_one_another(tmp_path):
    graph = raw(tmp_path, *(spe(0x1000, ticks=ticks) for ticks in (100, 130, 110, 115)),
                timestamp_frequency=10**9)
    assert [time for time, _, _ in samples(graph)] == [100, 130, 130, 135]
    assert "one after the other" in message(sink("text", graph))


def test_damaged_and_cut_records_are_left_out_and_counted(tmp_path):
    graph = raw(tmp_path, spe(0x1000), b"\xfe" + spe(0x2000), spe(0x3000), spe(0x4000)[:5])
    assert [address for _, _, address in samples(graph)] == [0x1000, 0x3000]
    assert lacks(graph) == [f"{tmp_path}/spe.bin: left out 2 damaged or cut SPE records"]


def test_other_bytes_are_neither_claimed_nor_read(tmp_path):
    graph = raw(tmp_path, b"Some text.\n" * 50)
    assert "holds no whole SPE record" in message(sink("text", graph, check=False))
    assert "No trace was found" in babeltrace(tmp_path / "spe.bin", check=False).stderr


def recording(arm_run, timestamps):
    data = perfdata.PerfData("aarch64", "0x00000000410fd0c0", cpus=2)
    fields = perfdata.IP | perfdata.TID | perfdata.IDENTIFIER
    data.event("arm_spe_0//", PMU, TIMESTAMPS * timestamps, 1024, perfdata.CONTEXT_SWITCH,
               sample_type=fields | (perfdata.TIME | perfdata.CPU) * timestamps)
    data.time_conv(mult=10)
    data.auxtrace_info(4, PMU, timestamps)
    data.comm("arm-flow", exec=True)
    data.mmap_elf(arm_run.program, arm_run.biases[arm_run.program])
    data.fork(100, tid=101)
    return data


def perf_samples(path):
    text = run(need("perf"), "script", "-i", path, "--itrace=i1i", "--ns",
               "-F", "time,tid,ip").stdout
    return [(int(time.replace(".", "")), int(tid), int(ip, 16))
            for tid, time, ip in re.findall(r"(\d+) +([\d.]+): +(\w+)", text)]


def two_cpus(arm_run, pcs, contexts):
    data = recording(arm_run, timestamps=True)
    for cpu in (0, 1):
        thread = 100 + cpu if contexts else None
        records = b"".join(spe(pc, ticks=100 + 2 * index + cpu, thread=thread)
                           for index, pc in enumerate(pcs))
        data.aux(0, len(records), time=2000, cpu=cpu)
        data.auxtrace(records, idx=cpu, cpu=cpu)
    return data


def test_without_contexts_threads_come_from_switches(arm_run, tmp_path):
    data = two_cpus(arm_run, [0x1000] * 2, contexts=False)
    data.switch(time=5, cpu=0)
    data.switch(out=True, time=1005, cpu=0)
    data.switch(time=1006, cpu=1)
    data.switch(time=1015, cpu=0, tid=101)
    assert [thread for _, thread, _ in samples([data.file(tmp_path / "perf.data")])] == \
        [100, 100, 101, 100]


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_perf_data_of_two_cpus_equals_perf_script(arm_run, tmp_path, form):
    pcs = [step.pc for step in arm_run.span("work") if etm.is_call(step.word)][:20]
    data = two_cpus(arm_run, pcs, contexts=True)
    path = getattr(data, form)(tmp_path / "perf.data")
    ours = samples([path])
    assert ours[:2] == [(1000, 100, pcs[0]), (1010, 101, pcs[0])]
    assert ours == perf_samples(data.file(tmp_path / "judged.data"))
    names = [arm_run.name_of(pc) for pc in pcs]
    assert functions(path)["fibonacci"] == 2 * names.count("fibonacci")


def test_perf_data_of_a_thread_counts_records_and_tells_of_loss(arm_run, tmp_path):
    data = recording(arm_run, timestamps=False)
    records = spe(arm_run.addresses["leaf"]) * 3
    data.aux(0, len(records), flags=1, tid=101)
    data.auxtrace(records, tid=101)
    data.exit(tid=101)
    path = data.file(tmp_path / "perf.data")
    assert samples([path]) == [(time, 101, arm_run.addresses["leaf"]) for time in range(3)]
    assert functions(path) == {"leaf": 3}
    assert "lost to a full buffer" in lacks(path)[0]
