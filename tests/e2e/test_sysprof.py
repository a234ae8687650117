"""source.stacktrace.sysprof, with Sysprof's own library as writer and judge."""

import gzip
import struct

import pytest

import snapshots
from harness import build, message, need, run, shared, sink, skip, source
from perfdata import CONTEXT_KERNEL, CONTEXT_USER, padded, words
from records import lacks, records
from samples import piped, source_samples, stacks

HEADER = padded(struct.pack("<IBB", 0xFDCA975E, 1, 1), 256)
KERNEL = 0xffffffff81000000


def frame(kind, body, time=1000, pid=7):
    return struct.pack("<HhiqB7x", 24 + len(padded(body)), 0, pid, time, kind) + padded(body)


def sample(*addresses, tid=7, **at):
    return frame(2, struct.pack("<H2xi", len(addresses), tid) + words(*addresses), **at)


def embedded(path, data):
    parts = [data[:10], data[10:]]
    return b"".join(frame(13, struct.pack("<HH256s", last, len(part), path) + part)
                    for last, part in enumerate(parts))


def capture(directory, *frames):
    (directory / "made.syscap").write_bytes(HEADER + b"".join(frames))
    return directory / "made.syscap"


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    found = run(need("pkg-config"), "--cflags", "--libs", "sysprof-4", check=False)
    if found.returncode:
        skip("libsysprof-4-dev is not installed")
    return build(tmp_path_factory.mktemp("sysprof") / "syscap", "syscap.c", *found.stdout.split(),
                 flags=())


@pytest.fixture(scope="module")
def written(judge):
    """Its program is gone, so only the capture has its names."""
    copy = judge.with_name("gone")
    copy.write_bytes(judge.read_bytes())
    copy.chmod(0o755)
    run(copy, "write", judge.with_name("own.syscap"))
    copy.unlink()
    return judge.with_name("own.syscap")


@pytest.mark.parametrize("name", ["plain", "dbus"])
def test_every_sample_is_read_past_unknown_frames(name):
    path = shared(f"data/sysprof/{name}.syscap")
    assert len(stacks(path)) == 20
    assert piped("sysprof", path) == sink("text", path).stdout


def test_samples_equal_those_that_sysprof_reads(judge):
    path = shared("data/sysprof/plain.syscap")
    rows = [list(map(int, line.split())) for line in run(judge, "list", path).stdout.splitlines()]
    assert [(found.time, found.tid, found.frames) for found in source_samples(path)] == [
        (time, tid, [first] + [caller - 1 for caller in callers])
        for time, tid, first, *callers in rows]


def test_embedded_symbols_and_the_jit_map_name_frames_in_time_order(written):
    assert stacks(written) == ["main;draw;take_sample", "main;draw;take_sample;on_click"]


def test_marks_and_log_messages_are_shown(written):
    text = sink("text", written).stdout
    assert 'layout: group="gtk", message="two rows", duration_ns=700' in text
    assert 'log: domain="Gtk", message="too wide"' in text


def test_a_process_is_named_after_its_program(written):
    assert '"paint"' in sink("chrome", written).stdout


@pytest.mark.parametrize("name, pack", [(b"/proc/kallsyms", bytes),
                                        (b"/proc/kallsyms.gz", gzip.compress)])
def test_embedded_kallsyms_names_kernel_frames(tmp_path, name, pack):
    listing = b"ffffffff81000000 T entry\nffffffff81000100 t sys_read\nffffffff81000200 T end\n"
    path = capture(tmp_path, sample(CONTEXT_KERNEL, KERNEL + 0x100, KERNEL + 0x100, CONTEXT_USER,
                                    0x1234), embedded(name, pack(listing)))
    assert stacks(path) == ["0x1234;entry;sys_read"]


def test_raw_stacks_are_unwound_from_a_file_or_a_stream(tmp_path):
    taken = snapshots.take(tmp_path, "x86_64", "-fomit-frame-pointer", "-Wl,-z,now")
    maps = [frame(3, words(start, end, offset, 0) + path.encode() + b"\0")
            for path, start, end, offset in taken.maps]
    raw = [frame(18, struct.pack("<Qi4x", len(one.stack), 7) + one.stack + struct.pack("<II", 17, 2)
                 + words(*one.registers[:9], *one.registers[12:]), time=1000 + index)
           for index, one in enumerate(taken.snapshots)]
    path = capture(tmp_path, *maps, *raw)
    assert [(found.frames[:-4], found.problem) for found in source_samples(path)] == [
        (one.truth, None) for one in taken.snapshots]
    assert piped("sysprof", path) == sink("text", path).stdout


def test_a_mapping_with_a_build_id_refuses_another_build(tmp_path, judge):
    mapping = frame(3, words(0x1000, 0x9000, 0, 0) + bytes(judge) + b"\0@0123abcd\0")
    result = sink("text", capture(tmp_path, mapping, sample(0x2000)))
    assert "is another build (the trace has build id 0123abcd)" in message(result)


@pytest.mark.parametrize("tail, damage", [(sample(3)[:30], "is cut short"), (b"\1", "is cut short"),
                                          (bytes(64), "is damaged")])
def test_a_broken_capture_gives_the_samples_before_and_a_warning(tmp_path, tail, damage):
    result = sink("text", capture(tmp_path, sample(1), sample(2), tail))
    assert result.stdout.count("/* sample") == 2
    assert f"made.syscap {damage} at byte 336" in lacks(tmp_path / "made.syscap")[0]


@pytest.mark.parametrize("data, reason", [(b"", "is empty"), (b"PERFILE2", "is no Sysprof capture"),
                                          (HEADER[:99], "header ends after 99 of 256 bytes")])
def test_other_input_is_refused_with_the_reason(tmp_path, data, reason):
    (tmp_path / "bad").write_bytes(data)
    result = sink("text", source("sysprof", tmp_path / "bad"), check=False)
    assert result.returncode and reason in message(result)


def mapping(path, **at):
    return frame(3, words(0x1000, 0x2000, 0, 0) + path + b"\0", **at)


def fork(parent, child, time):
    return frame(5, struct.pack("<i", child), time, parent)


@pytest.mark.parametrize("frames", [
    [mapping(b"/app"), sample(0x1010, tid=8, time=2000), fork(8, 9, 3000)],
    [fork(7, 8, 1500), sample(1, time=1600), mapping(b"/app", time=2000), fork(8, 9, 3000)],
    [mapping(b"/shell"), fork(7, 9, 2000), mapping(b"/app", time=3000, pid=9)],
    [mapping(b"/shell"), mapping(b"/app", time=3000, pid=9), sample(1), fork(7, 9, 2000)],
    [mapping(b"/gone", pid=9), mapping(b"/app"), sample(1), fork(7, 9, 2000)],
], ids=["by a thread", "by an unsampled thread", "before the first sample", "later in the file",
        "pid used again"])
def test_a_forked_process_has_the_right_mappings(tmp_path, frames):
    path = capture(tmp_path, *frames, sample(0x1010, pid=9, tid=9, time=5000))
    assert stacks(path)[-1] == "app+0x10"


def test_a_bundled_function_ends_before_its_end(tmp_path):
    rows = struct.pack("<QQIIII", 0x1000, 0x1010, 7, 64, 0, 0) + bytes(32) + b"first\0"
    path = capture(tmp_path, sample(0x100f), sample(0x1010), sample(0xfff),
                   embedded(b"__symbols__", rows))
    assert stacks(path) == ["first", "0x1010", "0xfff"]


def test_lost_samples_are_a_gap(tmp_path):
    log = frame(12, struct.pack("<H6x32s", 8, b"Sampler") + b"Lost 500 samples\0", 1500, -1)
    result = sink("text", capture(tmp_path, sample(1), log, sample(1, time=2000)))
    assert "500 events lost" in result.stderr and "gap: Sysprof lost samples" in result.stdout


def test_marks_at_the_end_of_a_file_come_at_their_times(tmp_path):
    samples = [sample(1, time=second * 10**9) for second in (100, 115, 130)]
    marks = [frame(10, struct.pack("<q24s40s", 0, b"g", b"m") + b"\0", second * 10**9)
             for second in (120, 101, 131, 99)]
    found = records(capture(tmp_path, *samples, *marks), "sample", "mark")
    assert [record.time // 10**9 for record in found] == [99, 100, 101, 115, 120, 130, 131]
