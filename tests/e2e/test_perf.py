"""source.stacktrace.perf: the container, and samples in each kind of sink."""

import os
import random
import re
import shutil
import struct
import subprocess

import pytest

import perfdata
from harness import (babeltrace_command, build, calls, component, message, need, plugin_env, run,
                     shared, sink, skip, source, trees)
from outputs import lacks
from perfdata import CALLCHAIN, CONTEXT_KERNEL, CONTEXT_USER, KERNEL, PerfData, record, words
from samples import perf_record, piped, source_samples, stacks

MS = 1000000
TEXT = 0xffffffff81000000
FIELDS = perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.CPU | perfdata.PERIOD
CHAINS = FIELDS | perfdata.IDENTIFIER | CALLCHAIN


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("perf") / "sampled", "sampled.c",
                 flags=("-g", "-O2", "-fomit-frame-pointer", "-pthread"))


@pytest.fixture(scope="module")
def recorded(program):
    perf_record(program.with_name("perf.data"), "--call-graph", "dwarf", program, "50", "50")
    return program.with_name("perf.data")


class Made(PerfData):
    """A recording of `sampled`, loaded at its own addresses, whose stacks are given by name."""

    def __init__(self, program, **event):
        super().__init__()
        self.symbols = {name.split(".")[0]: int(address, 16) for address, name in
                        re.findall(r"(\w+) [tT] (\S+)", run(need("nm"), program).stdout)}
        self.event(**{"sample_type": CHAINS, **event})
        self.comm("sampled", exec=True)
        self.mmap_elf(program)

    def stack(self, names, time_ms, **at):
        inner, *callers = [self.symbols[name] for name in reversed(names.split(";"))]
        self.sample(inner, [CONTEXT_USER, inner, *(caller + 1 for caller in callers)],
                    time=int(time_ms * MS), **at)


@pytest.fixture
def made(program):
    return Made(program)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "perf.data"


@pytest.mark.parametrize("name, count", [
    ("armv7.perf_3.14-3.8", 700), ("i686-3.4", 703), ("callgraph-3.8", 1768),
    ("lost_samples-4.4", 191), ("piped.lost_samples-4.4", 191), ("piped.no_attr_ids-4.14", 7),
    ("piped.header_features-4.16", 2), ("ctx_switch_namespaces-4.14", 2), ("group_desc-4.14", 13),
    ("hybrid_topology", 7)])
def test_public_recordings_have_their_known_samples(name, count):
    found = source_samples(shared(f"data/perf/perf.data.{name}"))
    assert len(found) == count
    assert [one.time for one in found] == sorted(one.time for one in found)


def test_recorded_chains_are_as_long_as_perf_says():
    recording = shared("data/perf/perf.data.callgraph-3.8")
    theirs = run(need("perf"), "script", "-f", "-i", recording, "-F", "ip").stdout
    lengths = [len([word for word in block.split() if int(word, 16)])
               for block in theirs.strip().split("\n\n")]
    assert sorted(len(one.frames) for one in source_samples(recording)) == sorted(lengths)


def test_a_compressed_pipe_of_a_newer_perf_is_read():
    assert len(stacks(shared("data/perf/sleep.compressed.pipe.data"))) == 8


def test_compression_changes_no_sample(program, path):
    perf_record(path, "-z", "--call-graph", "dwarf", program, "100")
    times = run(need("perf"), "script", "-i", path, "--ns", "-F", "time").stdout
    found = source_samples(path)
    assert [one.time for one in found] == [int(re.sub(r"\D", "", word)) for word in times.split()]
    assert sum(not one.problem for one in found) > 0.95 * len(found) > 100


def test_a_live_pipe_is_unwound_through_the_vdso(program, path):
    path.write_bytes(perf_record("-", "--call-graph", "dwarf", program, "100").stdout)
    text = piped("perf", path)
    assert text == sink("text", path).stdout
    through_vdso = [block for block in text.split("/* sample") if "[vdso]" in block]
    assert through_vdso and all("#" in block and " main " in block for block in through_vdso)


def test_a_fifo_gives_samples_before_its_writer_ends(made, tmp_path):
    made.stack("main;work", 1)
    made.finish_round()
    made.finish_round()
    os.mkfifo(tmp_path / "fifo")
    command = babeltrace_command(*source("perf", tmp_path / "fifo"), *component("sink", "text"))
    with subprocess.Popen(["timeout", "100", *command], stdout=subprocess.PIPE,
                          env=plugin_env()) as reader, open(tmp_path / "fifo", "wb", 0) as fifo:
        fifo.write(made.pipe(tmp_path / "pipe").read_bytes())
        assert any(b"#1 main" in line for line in reader.stdout)


def test_a_file_can_come_through_a_pipe(recorded):
    assert piped("perf", recorded) == sink("text", recorded).stdout


def test_threads_children_and_new_programs_have_whole_stacks(recorded):
    found = stacks(recorded, inlines=False)
    routes = {re.sub(r".*?(main|in_thread)", r"\1", stack.partition(";work;")[0], 1)
              for stack in found if stack.endswith(";recurse;leaf")}
    assert {route.rpartition("main;")[2] if "in_child" in route else route.rpartition(";")[2]
            for route in routes} == {"main", "in_thread", "in_child"}
    assert sum("!" in stack for stack in found) <= len(found) / 100
    assert any(re.search("work;signal_self;.*;handler;leaf$", stack) for stack in found)


def test_inlined_frames_are_shown_unless_refused(recorded):
    assert any(stack.endswith(";aligned;leaf;stir") for stack in stacks(recorded))
    assert not any("stir" in stack for stack in stacks(recorded, inlines=False))


def test_the_running_kernel_names_its_part_of_a_stack(program, path):
    with open("/proc/kallsyms") as listing:
        if not int(listing.readline().split()[0], 16) and os.geteuid():
            skip("kernel addresses are hidden from this user")
    perf_record(path, "--call-graph", "dwarf", program, "200", event="cpu-clock")
    assert any(re.search(";signal_self;.*;do_syscall_64;", stack) for stack in stacks(path))


@pytest.fixture
def with_kernel(made):
    made.mmap("[kernel.kallsyms]_text", TEXT, 0x1000000, TEXT, KERNEL, pid=-1)
    made.build_id("[kernel.kallsyms]", "12" * 20, KERNEL)
    made.sample(TEXT + 0x100, [CONTEXT_KERNEL, TEXT + 0x100, TEXT + 0x100, CONTEXT_USER,
                               made.symbols["work"], made.symbols["main"] + 1], misc=KERNEL, time=9)
    return made


def test_another_kernel_gets_no_names_from_this_one(with_kernel, path):
    assert stacks(with_kernel.file(path)) == [
        "main;work;[kernel.kallsyms]+0xff;[kernel.kallsyms]+0x100"]
    assert "for names alone, a copy of that boot's /proc/kallsyms with `symbol-map`" in message(
        sink("text", path))


def test_a_copy_of_kallsyms_names_another_kernel(with_kernel, path, tmp_path):
    (tmp_path / "kallsyms").write_text(f"{TEXT:x} T entry\n{TEXT + 0x100:x} T sys_read\n")
    assert stacks(with_kernel.file(path), symbol_map=tmp_path / "kallsyms") == [
        "main;work;entry;sys_read"]


def test_vmlinux_names_a_relocated_kernel(made, program, path, tmp_path):
    shutil.copy(program, tmp_path / "vmlinux")
    code = int(re.search(r"LOAD +\w+ (\w+).* R E", run("readelf", "-lW", program).stdout)[1], 16)
    made.mmap("[kernel.kallsyms]_text", TEXT, 0x10000, TEXT, KERNEL, pid=-1)
    made.build_id("[kernel.kallsyms]", perfdata.build_id(program), KERNEL)
    address = TEXT + made.symbols["work"] - code
    made.sample(address, [CONTEXT_KERNEL, address], misc=KERNEL, time=9)
    assert stacks(made.file(path), debug_info_dir=tmp_path) == ["work"]


def test_records_of_several_cpus_are_put_in_time_order(made, program, path):
    """The mapping that the first sample needs is in the next round, as it can be in perf's."""
    made.symbols["moved"] = made.symbols["work"] + 0x100000
    made.stack("main;moved", 3)
    made.finish_round()
    made.stack("main", 1, cpu=1)
    made.mmap_elf(program, 0x100000, time=2 * MS, cpu=1)
    made.finish_round()
    assert stacks(made.file(path)) == stacks(made.pipe(path)) == ["main", "main;work"]


def test_mappings_follow_fork_exec_and_replacement(made, path):
    made.fork(100, pid=200, time=MS)
    made.mmap("/other.so", 0, 0x10000, time=2 * MS)
    made.stack("main", 3, pid=200)
    made.stack("main", 4)
    made.comm("next", exec=True, pid=200, time=5 * MS)
    made.stack("main", 6, pid=200)
    address = made.symbols["main"]
    assert stacks(made.file(path)) == ["main", f"other.so+{address:#x}", f"{address:#x}"]


def test_a_rebuilt_binary_gives_no_names(made, program, path):
    made.build_id(program, "34" * 20)
    made.stack("main", 1)
    assert stacks(made.file(path)) == [f"sampled+{made.symbols['main']:#x}"]
    assert "is another build" in message(sink("text", path))


def test_a_perf_map_names_generated_code(made, path, tmp_path):
    (tmp_path / "perf-100.map").write_bytes(
        b"700000 40 old\r\n0x700040 0x10 JS:*draw app.js:1\r\n\r\n700000 20 new\r\n")
    made.symbols.update(first=0x700004, second=0x700044)
    for time in 1, 3:
        made.mmap("//anon", 0x700000, 0x1000, 0x700000, time=time * MS)
        made.stack("main;first;second", time + 1)
    assert stacks(source("perf", made.file(path), debug_info_dir=tmp_path)) == [
        "main;new;JS:*draw app.js:1"] * 2


def test_events_are_told_apart_and_can_be_chosen(made, path):
    faults = made.event("page-faults", config=2, sample_type=CHAINS & ~perfdata.CPU)
    made.stack("main", 1)
    made.stack("work", 2, event=faults)
    assert [one.event for one in source_samples(made.file(path))] == ["cpu-clock", "page-faults"]
    assert "mixes the samples of cpu-clock, page-faults" in message(sink("text", path))
    assert stacks(source("perf", path, events="page*")) == ["work"]
    assert "matches none" in message(sink("text", source("perf", path, events="x"), check=False))


def test_fields_before_the_registers_are_passed(program, path):
    made = Made(program, read_format=0b11101, branches=1 << 17 | 1 << 11,
                sample_type=CHAINS | perfdata.READ | perfdata.RAW | perfdata.BRANCH_STACK)
    made.sample(made.symbols["work"], time=9, read=words(2, 7, 1, 1, 0, 2, 2, 0),
                raw=struct.pack("<I4x", 4), branch_stack=words(1, 0, made.symbols["main"], 0, 0))
    assert stacks(made.file(path)) == ["main;work !LBR keeps only the innermost calls"]


def test_stacks_that_perf_left_unfinished_are_marked(made, path):
    plain = made.event("cycles", type=0)
    made.stack("work", 1, event=plain)
    made.stack(";".join(["work"] * 127), 2)
    made.sample(9, [2**64 - 2560, 9], misc=5, time=3 * MS)
    assert [stack.rpartition(";")[2] for stack in stacks(made.file(path))] == [
        "work !recorded without --call-graph", "work !call chain at perf_event_max_stack",
        "[guest]"]


def test_samples_without_times_are_counted(program, path):
    made = Made(program, sample_type=CHAINS & ~perfdata.TIME)
    made.stack("main", 0)
    made.stack("work", 0)
    assert [one.time for one in source_samples(made.file(path))] == [1, 2]
    assert "times are counts of records" in message(sink("text", path))
    assert [(call.name, call.duration) for call in calls(path)] == [("main", 1), ("work", 1)]


def test_each_event_of_a_sampled_group_has_perfs_samples(path):
    perf_record(path, "--call-graph", "dwarf", "--", "/usr/bin/python3", "-c",
                "for _ in range(20): b'x' * 50_000_000", event="{cpu-clock,page-faults}:Su")
    theirs = run(need("perf"), "script", "-i", path, "-G", "-F", "event").stdout.split()
    assert set(theirs) == {"cpu-clock:", "page-faults:"}
    assert [one.event + ":" for one in source_samples(path)] == theirs


def test_lost_samples_are_gaps_and_are_counted_once(made, path):
    made.stack("main", 1)
    made.lost(5, time=3 * MS // 2)
    made.stack("main", 2)
    made.add(13, words(5), time=0)
    assert trees(calls(made.file(path))) == {100: "main[sampled] main[sampled]"}
    assert "5 events lost" in message(sink("text", path))


@pytest.fixture
def timeline(made, path):
    for time, names in enumerate(["main;work", "main;work", "main;work;sort", "main;sort"], 1):
        made.stack(names, time)
    made.stack("main;sort", 50)
    return made.file(path)


def test_text_prints_each_stack(timeline):
    assert stacks(timeline) == ["main;work"] * 2 + ["main;work;sort"] + ["main;sort"] * 2


def test_timelines_merge_samples_until_the_thread_goes_quiet(timeline):
    found = calls(timeline)
    assert [(call.name, call.start / MS, call.duration / MS) for call in found] == [
        ("main", 1, 4), ("work", 1, 3), ("sort", 3, 1), ("sort", 4, 1), ("main", 50, 1),
        ("sort", 50, 1)]
    assert {(call.begin, call.end) for call in found} == {("sampled", "sampled")}


def test_uftrace_reports_the_sampled_time(timeline, tmp_path):
    sink("uftrace", timeline, path=tmp_path / "out")
    report = run(need("uftrace"), "report", "-d", tmp_path / "out", "-f", "total,call").stdout
    assert re.findall(r"(\S+) ms +(\d+) +(\w+)", report) == [
        ("5.000", "2", "main"), ("3.000", "3", "sort"), ("3.000", "1", "work")]


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_a_recording_cut_short_gives_the_samples_before_the_cut(made, path, form):
    for time in 1, 2, 3:
        made.stack("main;work", time)
    whole = getattr(made, form)(path).read_bytes()
    path.write_bytes(whole[:whole.index(made.records[-1]) + 20])
    assert stacks(path) == ["main;work"] * 2
    assert "perf.data is cut short at byte" in lacks(path)[0]


def test_the_file_of_a_killed_perf_is_still_unwound(recorded, path):
    whole = recorded.read_bytes()
    path.write_bytes(whole[:48] + bytes(8) + whole[56:len(whole) // 2])
    found = stacks(path, inlines=False)
    assert sum(stack.endswith(";work;aligned;leaf") for stack in found) > 5
    assert "is cut short" in lacks(path)[0]


def test_text_after_a_pipe_and_unknown_records_do_no_harm(made, path):
    made.records.append(record(99, bytes(8)))
    made.stack("main", 1)
    made.records.append(b"[ perf record: Woken up 1 times to write data ]\n")
    assert stacks(made.pipe(path)) == ["main"]
    assert "is damaged at byte" in lacks(path)[0]


def test_an_overwritten_ring_buffer_is_incomplete_and_a_plain_recording_is_not(recorded, path):
    assert lacks(recorded) == []
    perf_record(path, "--overwrite", "--", need("true"))
    assert "holds only the latest samples" in lacks(path)[0]


@pytest.mark.parametrize("data, reason", [
    (b"", "is empty"), (b"main 12 cycles:\n", "is no perf.data"), (b"2ELIFREP" * 9, "big-endian"),
    (b"PERFILE2" + words(104, 0), "header is damaged or cut short")])
def test_other_input_is_refused_with_the_reason(path, data, reason):
    path.write_bytes(data)
    result = sink("text", source("perf", path), check=False)
    assert result.returncode and reason in message(result)


def test_one_part_of_a_threaded_recording_is_refused(program, tmp_path):
    perf_record(tmp_path / "parts", "--threads", program, "10")
    assert "perf inject" in message(sink("text", tmp_path / "parts", check=False))
    with open(tmp_path / "joined", "wb") as joined:
        run("perf", "inject", "-i", tmp_path / "parts", "-o", "-", stdout=joined)
    assert stacks(tmp_path / "joined")


def test_random_damage_never_crashes(timeline):
    rng, whole = random.Random(1), timeline.read_bytes()
    for _ in range(15):
        timeline.write_bytes(bytes(rng.randrange(256) if at > 8 and rng.random() < 0.01 else byte
                                   for at, byte in enumerate(whole)))
        result = sink("text", timeline, check=False)
        assert result.returncode == 0 or "perf.data" in result.stderr


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_a_binary_newer_than_a_recording_without_build_ids_gets_a_warning(made, path, form):
    made.stack("main;work", 1)
    getattr(made, form)(path)
    assert "newer" not in sink("text", path).stderr
    os.utime(path, (1_500_000_000, 1_500_000_000))
    warning = sink("text", path).stderr
    assert "sampled is newer than the trace" in warning and "--buildid-mmap" in warning
