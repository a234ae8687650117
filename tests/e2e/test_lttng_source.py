"""source.stacktrace.lttng gives what source.ctf.fs gives, and says what is wrong with the rest."""

import os
import random
import re
import shutil

import pytest

from command import command
from differential import compare, compare_calls, details, trace_directories
from harness import (ON_ONE_CPU, PROGRAMS, babeltrace, build, calls, chrome_calls, message, shared,
                     sink, source)
from lttng_layouts import ENTRY, EXIT, UUID, Layout
from recorder import FAST, ROOMY, VERBOSE

TINY = ("--subbuf-size=4096", "--num-subbuf=2")
SMALL = ("--subbuf-size=4096", "--num-subbuf=256")
FUNCTIONS = "lttng_ust_cyg_profile*"


@pytest.fixture(scope="module")
def busy(lttng):
    return build(lttng.directory() / "busy", "lttng-busy.c")


@pytest.fixture(scope="module")
def recorded(lttng, busy):
    return lttng.record(busy, 4, 4000, channel=SMALL)


@pytest.fixture
def copy(recorded, tmp_path):
    return shutil.copytree(trace_directories(recorded)[0], tmp_path / "trace")


def header_of(trace):
    text = (trace_directories(trace)[0] / "metadata").read_text(errors="replace")
    return re.search(r"event.header := struct event_header_(\w+)", text)[1]


def read(*inputs, check=True):
    return babeltrace(*source("lttng", *inputs), "-c", "sink.text.details", "-p",
                      "compact=true,with-metadata=false", check=check)


def can_read(path):
    text = babeltrace("query", "source.stacktrace.lttng", "stacktrace.can-read", "-p",
                      f'inputs=["{path}"]').stdout
    return dict(re.findall(r"(\w+): (.*)", text))


@pytest.mark.parametrize("name", ["glxgears-cyg-profile", "glxgears-cyg-profile-fast"])
def test_lttng_2_3_trace(name):
    assert compare(shared(f"data/lttng/glxgears/{name}")).count(":func_entry` (Class") > 2400


def test_two_sessions_are_merged():
    assert "{Trace 1," in compare(shared("data/lttng/glxgears"))


def test_large_headers(recorded):
    assert header_of(recorded) == "large"
    assert compare(recorded).count(":func_exit` (Class") > 2000


def test_no_contexts(lttng, busy):
    text = compare(lttng.record(busy, 2, 200, contexts=(), events=FUNCTIONS, preload=[VERBOSE]))
    assert "call_site: 0x" in text and "Common context" not in text


def test_every_context(lttng, busy):
    contexts = ("vpid vtid pthread_id procname ip cgroup_ns ipc_ns mnt_ns net_ns pid_ns user_ns "
                "uts_ns vuid veuid vsuid vgid vegid vsgid $app.shop:order").split()
    assert "_app_shop_order: Empty" in compare(lttng.record(busy, 2, 200, contexts=contexts))


def test_every_field_type(lttng):
    program = build(lttng.directory() / "fields", "lttng-fields.c", f"-I{PROGRAMS}", "-llttng-ust")
    text = compare(lttng.record(program))
    assert all(part in text for part in ("i64: -9,223,372,036,854,775,797", "[3]: -40,000",
                                         "single: 0.333333", "EMF URI", " text: \n"))


def test_discarded_events(lttng, busy):
    trace = lttng.record(busy, 4, 200000, channel=(*TINY, "--read-timer=20000"))
    assert "Discarded events (" in compare(trace) and '"cat":"gap"' in compare_calls(trace)


def test_overwritten_packets(lttng, busy):
    """Each stop has the daemon save the last packets, however little it got to run before."""
    with lttng.session(channel=(*TINY, "--overwrite", "--read-timer=2000"), start=False) as trace:
        for _ in range(2):
            lttng("start")
            lttng.run(*ON_ONE_CPU, busy, 4, 100000)
            lttng("stop")
    assert "Discarded packets (" in compare(trace)


def test_overlapping_snapshots_give_each_event_once(lttng, busy):
    with lttng.session(create=["--snapshot"], channel=SMALL) as trace:
        for _ in range(3):
            lttng.run(busy, 1, 200)
            lttng("snapshot", "record")
    assert len(trace_directories(trace)) == 3
    assert compare(trace).count(":func_entry` (Class") == 3 * 102


def test_rotation_chunks_are_one_trace(lttng, busy):
    with lttng.session(channel=SMALL) as trace:
        lttng.run(busy, 2, 200)
        lttng("rotate")
        lttng.run(busy, 2, 200, preload=[VERBOSE])
    first, second = trace_directories(trace)
    assert "{Trace 1," not in compare(second, first)
    assert "call_site" in compare(second)


def test_stream_split_over_files(lttng, busy):
    trace = lttng.record(*ON_ONE_CPU, busy, 1, 3000, channel=(*SMALL, "--tracefile-size=8192"))
    assert len(list(trace.rglob("calls_*_5"))) and compare(trace).count("Packet end") > 11


def test_per_pid_buffers_and_two_channels(lttng, busy):
    with lttng.session(channel=(*SMALL, "--buffers-pid"), start=False) as trace:
        lttng("enable-channel", "-u", "--buffers-pid", *SMALL, "again")
        lttng("enable-event", "-u", "-c", "again", FUNCTIONS)
        lttng("start")
        lttng.run("sh", "-c", f"{busy} 2 400 & {busy} 2 400; wait")
    assert "{Trace 2, Stream class ID 1," in compare(trace)


@pytest.mark.parametrize("layout", [
    *(Layout(bits, order, aligned, large) for bits in (32, 64) for order in ("little", "big")
      for aligned in (False, True) for large in (False, True)),
    Layout(frequency=1000), Layout(frequency=999999937)], ids=repr)
def test_layouts_of_other_machines(layout, tmp_path):
    seeded = random.Random(repr(layout))
    layout.write(tmp_path, *(layout.random_stream(cpu, seeded) for cpu in range(5)))
    assert "Event `app:rare`" in compare(tmp_path) and '"app:rare"' in compare_calls(tmp_path)


def test_old_tracer_may_write_events_after_the_packets_end(tmp_path):
    layout = Layout(minor=10)
    layout.write(tmp_path, layout.packet(0, 10, 20, [(ENTRY, 15), (EXIT, 25)]) +
                 layout.packet(0, 30, 40, [], 1))
    assert "func_exit` (Class" in compare(tmp_path)


def test_packet_that_lttng_crash_left_open(tmp_path):
    Layout().write(tmp_path, Layout().packet(0, 10, 0, [(ENTRY, 15), (EXIT, 25)]))
    assert "func_exit` (Class" in compare(tmp_path)


def test_seeking(recorded):
    times = re.findall(r"^\[([\d.]+)\]", babeltrace("--clock-seconds", recorded).stdout, re.M)
    options = f"--begin={times[1000]}", f"--end={times[2000]}"
    text = babeltrace(*options, *source("lttng", recorded)).stdout
    assert text == babeltrace(*options, recorded).stdout and 1001 <= text.count("\n") < 1100


@pytest.mark.parametrize("before", [[], ["--debug-info"]])
def test_sinks_give_the_same_calls(recorded, before):
    assert calls([*before, *source("lttng", recorded)]) == calls([*before, recorded])


def test_second_iterator_reads_ahead_without_disturbing_the_first(lttng, busy):
    """With no state dump, the sink looks for one through the whole trace."""
    trace = lttng.record(busy, 2, 4000, env={"LTTNG_UST_WITHOUT_BADDR_STATEDUMP": "1"},
                         events=FUNCTIONS)
    assert sink("text", source("lttng", trace)).stdout == sink("text", trace).stdout
    assert len(chrome_calls(compare_calls(trace))) == 2003


def test_input_given_twice_is_read_once(recorded):
    assert read(recorded, recorded, *trace_directories(recorded)).stdout == read(recorded).stdout


def test_never_claims_a_trace(recorded):
    assert "stacktrace.lttng" not in babeltrace("convert", "--run-args", recorded).stdout


def test_query_accepts_lttng(recorded):
    assert can_read(recorded) == {"accepted": "yes", "damaged": "no", "reason": ""}


def test_query_declines_the_filters_output(recorded, tmp_path):
    babeltrace(recorded, "-c", "sink.ctf.fs", "-p", f'path="{tmp_path}"')
    assert can_read(tmp_path)["accepted"] == "no"


@pytest.mark.parametrize("old, new, reason", [
    ('"lttng-ust"', '"barectf"', "the tracer is `barectf`"),
    ("string _text;", "struct { string a; } _text;",
     "event `app:note`: fields: field `text`: a nested type is not supported"),
    ("string _text;", "integer { size = 3; } _text;", "field `text`: an integer of this size"),
    ("string _text;", "string _last;", "field `last`: a repeated name"),
    ("[ __n ]", "[ _text ]", "field `list`: a length that is no unsigned member"),
    (" cpu_id;", " core;", "stream 0: packet.context: `core` is unknown"),
    (" compact;", " small;", "stream 0: event.header is neither of LTTng's two"),
    ("id = 1;", "id = 0;", "its id is repeated"),
    ("freq = 1000000000", "freq = 0", "no clock with a name and a frequency"),
])
def test_unknown_layout_is_declined_by_name(tmp_path, old, new, reason):
    (tmp_path / "metadata").write_text(Layout().metadata().replace(old, new))
    answer = can_read(tmp_path)
    assert answer["accepted"] == "no" and reason in answer["reason"]
    assert "try source.ctf.fs" in message(read(tmp_path, check=False))


def test_missing_and_empty_directories_are_errors(tmp_path):
    assert "No such file" in message(read(tmp_path / "absent", check=False))
    assert "no trace is here" in message(read(tmp_path, check=False))


def test_cut_metadata_is_an_error(copy):
    (copy / "metadata").write_bytes((copy / "metadata").read_bytes()[:2000])
    result = read(copy, check=False)
    assert result.returncode == 1 and "the packet at byte 0 is damaged or cut" in message(result)


def test_stray_file_is_an_error(copy):
    (copy / "notes.txt").write_text("Recorded on Tuesday, before the fix went in.\n")
    assert "notes.txt: byte 0: no packet begins" in message(read(copy, check=False))


@pytest.mark.parametrize("size, problem", [
    (0, "the file is empty, though its index lists packets; move the file away"),
    (20, "the file ends inside a packet's header; move the file away"),
    (8192, "the file ends before the packets that its index lists")])
def test_the_command_tells_of_a_file_that_lacks_whole_packets(copy, size, problem):
    os.truncate(max(copy.glob("calls_*"), key=lambda path: path.stat().st_size), size)
    result = command("report", copy, "--budgets=function=*,calls=99999", check=False)
    assert result.returncode == 1 and problem in result.stderr


def two_calls(layout, cpu, start, sequence):
    events = [(id, start + 10 * (i + 1)) for i, id in enumerate((ENTRY, EXIT, ENTRY, EXIT))]
    return layout.packet(cpu, start, start + 100, events, sequence)


def story(result):
    """The messages of stream 0, each as its time and the first letters of what it is."""
    found = re.findall(r"^\[(\d+).*\{0 0 0\} (Event|Discarded|Packet .)", result.stdout, re.M)
    return " ".join(f"{time}{what[0] + what[7:8] if what[0] == 'P' else what[0]}"
                    for time, what in found)


@pytest.fixture
def damage(tmp_path):
    """Reads three packets of two calls each, after `change`, beside a whole and longer stream."""
    def read_damaged(change):
        layout = Layout()
        data = bytearray(b"".join(two_calls(layout, 0, 100 * i, i) for i in (1, 2, 3)))
        change(data, len(data) // 3)
        layout.write(tmp_path, data, layout.packet(1, 100, 900, []))
        return read(tmp_path, check=False)
    return read_damaged


# In a generated packet.
BEGIN_AT, SIZE_AT, THIRD_EVENT_AT = 32, 56, 84 + 24 + 16
FIRST = "100Pb 110E 120E 130E 140E 200Pe"


def test_cut_stream_gives_its_whole_events_then_a_gap(damage, tmp_path):
    result = damage(lambda data, size: data.__delitem__(slice(size + THIRD_EVENT_AT + 9, None)))
    assert (result.returncode, story(result)) == (0, f"{FIRST} 200Pb 210E 220E 220Pe 220D")
    assert re.search(r"\[900 .*Discarded events", result.stdout)
    assert "calls_0: byte 325: the file ends inside a packet" in result.stderr


def test_bad_event_costs_the_rest_of_its_packet(damage):
    result = damage(lambda data, size: data.__setitem__(size + THIRD_EVENT_AT, 29))
    assert story(result) == (f"{FIRST} 200Pb 210E 220E 220Pe 220D "
                             "300Pb 310E 320E 330E 340E 400Pe")
    assert "byte 316: an event has an id that the metadata lacks" in result.stderr


@pytest.mark.parametrize("offset, problem", [
    (0, "no packet begins"), (4 + len(UUID.bytes) - 1, "another trace's UUID"),
    (SIZE_AT, "size is impossible"), (BEGIN_AT + 7, "times are impossible")])
def test_bad_packet_costs_the_rest_of_its_file(damage, offset, problem):
    result = damage(lambda data, size: data.__setitem__(size + offset, 0x77))
    assert story(result) == f"{FIRST} 200D" and problem in result.stderr


def test_packet_that_goes_back_in_time_is_an_error(damage):
    result = damage(lambda data, size: data.__setitem__(size + BEGIN_AT, 5))
    assert result.returncode == 1 and "begins before the one before it" in message(result)


def test_calls_open_at_a_cut_are_marked(damage, tmp_path):
    damage(lambda data, size: data.__delitem__(slice(THIRD_EVENT_AT + 30, None)))
    text = sink("chrome", source("lttng", tmp_path)).stdout
    assert [call.end for call in chrome_calls(text)] == ["seen", "cut"]
    assert text.count('"reason":"the trace is damaged"') == 1


@pytest.mark.parametrize("seed", range(20))
def test_random_damage_gives_ordered_messages_or_an_error(copy, seed):
    seeded = random.Random(seed)
    path = copy / "metadata" if seed % 2 else max(copy.glob("calls_*"),
                                                  key=lambda path: path.stat().st_size)
    data = bytearray(path.read_bytes())
    for _ in range(seeded.choice((1, 3, 50))):
        data[seeded.randrange(len(data))] = seeded.randrange(256)
    path.write_bytes(data)
    _, error = details(source("lttng", copy))
    assert error is None or (error.startswith("status 1") and str(copy) in "".join(error.split()))


@pytest.mark.parametrize("contexts", [("vpid", "vtid"), ("procname", "ip", "vtid", "vpid"), ()])
@pytest.mark.parametrize("helper", [FAST, VERBOSE])
@pytest.mark.parametrize("channel", [ROOMY, ["--subbuf-size=16k", "--num-subbuf=2"]])
def test_calls_decoded_in_bulk_are_those_that_ctf_fs_gives(lttng, contexts, helper, channel):
    program = build(lttng.directory() / "flood", "flood.c")
    trace = lttng.record(program, 3 if contexts else 1, 2000, preload=[helper], contexts=contexts,
                         channel=channel)
    assert command("text", trace).stdout == sink("text", trace).stdout
