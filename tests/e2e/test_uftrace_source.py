"""source.stacktrace.uftrace, against uftrace itself; and the way back through our uftrace sink."""

import collections
import random
import re
import resource
import shutil
import struct

import pytest

import synthetic
import uftracedata
from harness import (babeltrace, build, calls, callstack, message, need, run, shared, sink, source,
                     strict_json, trees)
from records import lacks, records
from uftracedata import ENTRY, EVENT, EXIT, LEAF, LOST, MAIN, WORK, pack, record, write

SIMPLE = [(10, ENTRY, 0, MAIN), (20, ENTRY, 1, WORK), (30, EXIT, 1, WORK), (40, EXIT, 0, MAIN)]
NOISE = ["linux:schedule*", "__monstartup", "__cxa_atexit"]


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    return uftracedata.build_tour(tmp_path_factory.mktemp("uftrace") / "tour")


@pytest.fixture(scope="module")
def values(tour):
    return record(tour.parent / "values", "-a", "--srcline", "-T", "scale@read=page-fault", tour,
                  "values")


@pytest.fixture(scope="module")
def jumps(tour):
    return record(tour.parent / "jumps", "-a", tour, "jumps")


def uftrace(command, directory, *options):
    return run(need("uftrace"), command, "-d", directory, "--no-pager", *options).stdout


def shapes(directory, **params):
    return list(trees(calls(directory, exclude=NOISE, **params)).values())


def arguments(directory, name):
    return [{key: value for key, value in call.args.items() if re.match("(fp)?arg|retval", key)}
            for call in calls(directory) if call.name == name]


def marks(directory):
    events = strict_json(sink("chrome", directory).stdout)["traceEvents"]
    return [(event["name"], event.get("args", {})) for event in events if event["ph"] in "iI"]


def convert(directory, output, **params):
    sink("uftrace", directory, path=output, **params)
    return output


def as_uftrace_prints(time_ns):
    for unit, size in (("s", 10**6), ("ms", 10**3), ("us", 1)):
        if time_ns >= 1000 * size or size == 1:
            return f"{time_ns // size // 1000}.{time_ns // size % 1000:03} {unit}"


def our_report(directory):
    total, own, count = (collections.Counter() for _ in range(3))
    stack = []
    for call in calls(directory):
        del stack[call.depth:]
        total[call.name] += 0 if call.name in stack else call.duration
        own[call.name] += call.duration
        if stack:
            own[stack[-1]] -= call.duration
        count[call.name] += 1
        stack.append(call.name)
    return {name: (as_uftrace_prints(total[name]), as_uftrace_prints(own[name]), count[name])
            for name in count}


def its_report(directory):
    rows = re.findall(r"(\S+) +(\w?s) +(\S+) +(\w?s) +(\d+)  (.*)", uftrace("report", directory))
    return {name: (f"{total} {unit}", f"{own} {own_unit}", int(count))
            for total, unit, own, own_unit, count, name in rows}


def test_calls_and_times_equal_uftrace_report(values):
    report = our_report(values)
    assert report == its_report(values)
    assert report["fib"][2] == 25


@pytest.mark.parametrize("flags, options", [
    (["-no-pie"], []), (["-O2"], ["--no-libcall"]), ([], ["-D", "3"]), ([], ["-F", "worker"]),
    ([], ["--nest-libcall"])])
def test_other_builds_and_filters_equal_uftrace_report(tmp_path, flags, options):
    program = uftracedata.build_tour(tmp_path / "tour", *flags)
    directory = record(tmp_path / "data", "--no-sched", *options, program, "values")
    assert our_report(directory) == its_report(directory) != {}


def test_threads_are_named_tracks(values, perf):
    text = sink("chrome", values).stdout
    names = [event["args"]["name"] for event in strict_json(text)["traceEvents"]
             if event.get("name") == "thread_name"]
    assert {name for name in names if not name.endswith(": state")} == {"tour", "helper"}
    _, helper = sorted(shapes(values, max_depth=2))
    assert helper == "worker(prctl fib)"


def test_automatic_arguments_are_shown(values):
    assert arguments(values, "add") == [{"arg1": -1, "arg2": "0x30d40", "retval": "0x30d3f"},
                                        {"arg1": 2, "arg2": 3, "retval": 5}]
    assert list(arguments(values, "scale")[0].items())[:3] == [
        ("fparg1", 1.5), ("fparg2", 0.25), ("fparg3", -3)]
    assert arguments(values, "describe") == [
        {"arg1": "two\nlines", "arg2": "'x'", "arg3": "BLUE", "arg4": "point{...}", "arg5": "&add",
         "retval": "two\nlines"}]
    assert arguments(values, "open")[0]["arg2"] == "O_CLOEXEC|O_RDWR"


@pytest.mark.parametrize("options, expected", [
    (["-A", "^ad@arg1/i32", "-R", "add@retval/x16"], {"arg1": -1, "retval": "0xd3f"}),
    (["--match", "glob", "-A", "a?d@arg2/u,arg1/c"], {"arg2": "0x30d40", "arg1": "'\\xff'"}),
    (["-A", "add@arg1/x8", "-A", "^a..$@arg1/i64,arg2/i64"], {"arg1": "0xff", "arg2": 200000}),
    (["-A", "add@libc,arg2", "-A", "add@tour,arg1/i32"], {"arg1": -1}),
    (["-A", "add"], {"arg1": -1, "arg2": "0x30d40"})])
def test_arguments_follow_the_patterns_of_the_recording(tour, tmp_path, options, expected):
    directory = record(tmp_path / "data", *options, tour, "values")
    assert arguments(directory, "add")[0] == expected


def test_cxx_functions_match_by_their_simple_names(tmp_path):
    program = build(tmp_path / "names", "uftrace-names.cc", compiler="g++", flags=("-g", "-pg"))
    directory = record(tmp_path / "data", "-A", "shop::Cart::total@arg2,arg3/i32", "-A",
                       "shop::label@arg1/S", program)
    assert arguments(directory, "shop::Cart<long>::total(long, int)") == [{"arg2": 7, "arg3": 3}]
    assert '("pears")' in sink("text", directory, functions="shop::label*").stdout.replace(
        "arg1=", "")


def test_source_lines_come_from_the_directory(values, tmp_path):
    replay = uftrace("replay", convert(values, tmp_path / "out"), "--srcline", "-F", "add")
    assert re.search(r"uftrace-tour\.c:2\d", replay)


def test_events_with_counters_are_marks(values):
    assert [sorted(args) for name, args in marks(values) if name == "read:page-fault"] == [
        ["major", "minor"]]


def test_longjmp_fork_and_exec(jumps, perf):
    assert sorted(shapes(jumps, hide=["strcmp", "strtol"])) == [
        "main(jumps(_setjmp fail[unwound](longjmp[unwound]) _setjmp[inferred] fork wait vfork "
        "wait))",
        "main[inferred,unwound](jumps[inferred,unwound](fork[inferred] add execl[unwound])) "
        "main(fib)",
        "main[inferred](jumps[inferred](vfork[inferred]))"]


def test_dlopened_library_is_named(tour, tmp_path):
    library = uftracedata.build_tour(tmp_path / "plugin.so", "-shared", "-fPIC")
    directory = record(tmp_path / "data", tour, "load", library)
    library.unlink()
    assert shapes(directory, images="plugin.so") == ["fib"]


def test_depth_goes_past_the_ten_bits_of_a_record(tour, tmp_path):
    directory = record(tmp_path / "data", "--max-stack", "2000", "-D", "2000", tour, "deep", "1500")
    found = [call for call in calls(directory) if call.name == "descend"]
    assert [(call.depth, call.end) for call in found] == [(i, "seen") for i in range(1, 1501)]


def test_estimated_returns_are_not_passed_off_as_seen(tour, tmp_path):
    directory = record(tmp_path / "data", "--estimate-return", tour, "busy", "2")
    assert {call.end for call in calls(directory) if call.name == "fib"} == {"inferred"}


def test_without_sym_files_the_binary_gives_the_names(tour, tmp_path):
    directory = record(tmp_path / "data", tour, "busy", "2")
    (directory / "tour.sym").unlink()
    assert shapes(directory, functions="fib")[0].endswith("fib(fib fib)")


def test_round_trip_replays_and_reports_the_same(values, tmp_path):
    output = convert(values, tmp_path / "out")
    assert "point{...}, &add)" in uftrace("replay", output)
    for command in ("replay", "report"):
        assert uftrace(command, output) == uftrace(command, values)
    assert strict_json(uftrace("dump", output, "--chrome"))["traceEvents"]


def test_round_trip_replays_cxx_the_same(tmp_path):
    program = build(tmp_path / "names", "uftrace-names.cc", compiler="g++", flags=("-g", "-pg"))
    directory = record(tmp_path / "data", "-a", "--no-sched", program)
    output = convert(directory, tmp_path / "out")
    # A std::string comes back as a C string.
    assert uftrace("replay", output) == uftrace("replay", directory).replace('"s)', '")')
    assert uftrace("report", output) == uftrace("report", directory)
    assert [call.name for call in calls(output)] == [call.name for call in calls(directory)]
    assert [args["arg1"] for args in arguments(directory, "shop::call(int (*)(int))")] == [
        "&shop::tax", "&_GLOBAL__N_1::discount", "&main::$_0::_FUN"]


def test_round_trip_keeps_every_whole_call_around_jumps(jumps, tmp_path):
    def whole_calls(directory):
        return re.findall(r".*\d \w?s .*\);$|.*\d \w?s .*\) = .*;$",
                          uftrace("replay", directory, "--no-event"), re.M)
    assert whole_calls(convert(jumps, tmp_path / "out")) == whole_calls(jumps) != []


def test_our_own_directory_reads_back_the_same(values, tmp_path):
    def essence(directory):
        return [(*call[:7], [value for key, value in call.args.items() if "arg" in key])
                for call in calls(directory)]
    assert essence(convert(values, tmp_path / "out")) == essence(values)


def test_sink_shortens_values_that_uftrace_cannot_show(tmp_path):
    text = struct.pack("<H", 3000) + "é\"".encode() * 1000 + b"\0\0"
    directory = write(tmp_path / "in", {"7.dat": pack((10, ENTRY, 0, MAIN, text * 9), SIMPLE[3])},
                      specs=["argspec:main@" + ",".join(f"arg{i}/s" for i in range(1, 10))])
    assert len(arguments(directory, "main")[0]["arg9"]) == 2000
    result = sink("uftrace", directory, path=tmp_path / "out")
    assert "1 calls have more values" in result.stderr
    assert '..."' in uftrace("replay", tmp_path / "out")
    assert strict_json(uftrace("dump", tmp_path / "out", "--chrome"))["traceEvents"]


@pytest.mark.parametrize("order, bits", [("<", 32), (">", 32), (">", 64)])
def test_byte_orders_and_word_sizes(tmp_path, order, bits):
    payload = struct.pack(order + "iq"[bits // 64] + "H2sd", -5, 2, b"hi", 0.5)
    counters = struct.pack(order + "HQQ", 16, 1, 2)
    data = pack((10, ENTRY, 0, MAIN, payload), (15, EVENT, 1, 100002, counters), *SIMPLE[1:],
                order=order)
    directory = write(tmp_path, {"7.dat": data}, order, bits,
                      specs=["argspec:main@arg1,arg2/s,fparg1"])
    assert shapes(directory) == ["main(work)"]
    assert arguments(directory, "main") == [{"arg1": -5, "arg2": "hi", "fparg1": 0.5}]
    assert marks(directory) == [("read:page-fault", {"major": 1, "minor": 2})]


def test_symbols_with_sizes(tmp_path):
    symbols = "# path name: /opt/app\n0000000000000100 00000020 T main\n" \
              "0000000000000200 00000004 d data\n"
    assert shapes(write(tmp_path, {"7.dat": pack(*SIMPLE), "app.sym": symbols})) == [
        "main(app+0x208)"]


def test_old_directory_with_absolute_symbols_and_no_retspec(tmp_path):
    files = {"7.dat": pack(*SIMPLE[:3], (40, EXIT, 0, MAIN, struct.pack("<q", 3))),
             "app.sym": uftracedata.SYMBOLS.replace("00000", "00010"),
             "task.txt": uftracedata.TASKS.replace("pid=7 sid", "tid=7 sid")}
    directory = write(tmp_path, files, version=3, features=0, specs=["argspec:main@retval"])
    assert shapes(directory) == ["main(work)"]
    assert arguments(directory, "main") == [{"retval": 3}]


def test_two_binaries_with_one_base_name(tmp_path):
    files = {"7.dat": pack((10, ENTRY, 0, MAIN), (20, ENTRY, 1, 0x30100)),
             "sid-ab.map": uftracedata.MAP + "30000-40000 r-xp 00000000 00:00 0 /b/app\n",
             "app.sym": "# path name: /opt/app\n" + uftracedata.SYMBOLS,
             f"app-{sum(b'/b/app'):04x}.sym": "00000100 00000010 T other\n"}
    assert shapes(write(tmp_path, files)) == ["main[cut](other[cut])"]


def test_lost_records_are_a_gap(tmp_path):
    data = pack(*SIMPLE[:2], (0, LOST, 0, 12), (50, ENTRY, 2, LEAF), (60, EXIT, 2, LEAF),
                (70, EXIT, 1, WORK), (80, EXIT, 0, MAIN))
    directory = write(tmp_path, {"7.dat": data})
    assert shapes(directory) == ["main[cut](work[cut]) main[inferred](work[inferred](leaf))"]
    assert "12 events lost" in sink("text", directory).stderr


def test_user_events_and_messages_survive_the_round_trip(tmp_path):
    files = {"7.dat": pack(SIMPLE[0], (12, EVENT, 1, 1000000), *SIMPLE[1:]),
             "events.txt": "EVENT: 1000000 shop:sale\n", "extern.dat": "# note\n0.000000025 hi\n"}
    directory = write(tmp_path / "in", files)
    expected = [("shop:sale", {}), ("external-data", {"msg": "hi"})]
    assert marks(directory) == marks(convert(directory, tmp_path / "out")) == expected


def test_undeclared_payload_is_skipped(tmp_path):
    directory = write(tmp_path, {"7.dat": pack((*SIMPLE[0], b"\xff" * 24), *SIMPLE[1:])})
    assert shapes(directory) == ["main(work)"]
    assert "values recorded for main were skipped" in sink("text", directory).stderr


@pytest.mark.parametrize("data, shape, note", [
    (pack(*SIMPLE)[:-5], "main[cut](work)", "ends inside a record"),
    (pack(*SIMPLE[:2]) + b"\xff" * 24 + pack(SIMPLE[3]), "main[cut](work[cut]) main[inferred]",
     "is damaged")])
def test_damage_is_told(tmp_path, data, shape, note):
    directory = write(tmp_path, {"7.dat": data})
    assert shapes(directory) == [shape]
    assert note in sink("text", directory).stderr


def until_task_exit(*events):
    """perf's records of thread 7: each is (time, type, misc), and its exit at 90 follows."""
    return b"".join(struct.pack("<IHH24xIIQ", kind, misc, 48, 7, 7, time)
                    for time, kind, misc in (*events, (90, 4, 0)))


OFF_CPU = [(50, 14, 1 << 13), (60, 14, 0)]


@pytest.mark.parametrize("data", [
    pytest.param(pack(*SIMPLE)[:-5], id="record"),
    pytest.param(pack(*SIMPLE[:2], (*SIMPLE[2], bytes(8)))[:-5], id="payload")])
def test_a_file_cut_inside_a_record_cuts_its_calls_there(tmp_path, data):
    directory = write(tmp_path, {"7.dat": data, "perf-cpu0.dat": until_task_exit(*OFF_CPU)},
                      specs=["retspec:work@retval"])
    assert [(call.name, call.begin, call.end, call.duration) for call in calls(directory)] == [
        ("main", "seen", "cut", 20), ("work", "seen", "seen", 10)]
    assert "gap: the file is cut short" in sink("text", directory).stdout


@pytest.mark.parametrize("files", [
    pytest.param({"perf-cpu0.dat": until_task_exit()}, id="thread's end"),
    pytest.param({"task.txt": uftracedata.TASKS + uftracedata.TASKS.replace("001", "090"),
                  "8.dat": pack((95, ENTRY, 0, LEAF), (96, EXIT, 0, LEAF))}, id="exec")])
def test_a_file_that_stops_inside_calls_may_be_cut_short(tmp_path, files):
    directory = write(tmp_path / "in", {"7.dat": pack(*SIMPLE[:2]), **files})
    assert shapes(directory)[0] == "main[inferred](work[inferred])"
    assert [call.end for call in calls(directory)[:2]] == ["inferred", "inferred"]
    notes = sink("text", directory).stderr
    assert "thread 7 stop inside calls" in notes and "cut short" in notes and "longjmp" not in notes


@pytest.mark.parametrize("name, end", [("pthread_exit", "unwound"), ("pause", "inferred")])
def test_calls_open_at_the_threads_end_are_as_in_uftrace(tmp_path, name, end):
    directory = write(tmp_path / "in", {
        "7.dat": pack(*SIMPLE[:2]), "perf-cpu0.dat": until_task_exit(),
        "app.sym": uftracedata.SYMBOLS.replace("work", name)})
    for data in (directory, convert(directory, tmp_path / "out")):
        assert [(call.end, call.duration) for call in calls(data)] == [(end, 80), (end, 70)]
        assert ("cut short" in sink("text", data).stderr) == (end == "inferred")
    assert "exit:" not in uftrace("replay", tmp_path / "out")


@pytest.mark.parametrize("content", [None, b""], ids=["missing", "empty"])
def test_a_listed_thread_with_no_records_is_told(tmp_path, content):
    tasks = uftracedata.TASKS + "TASK timestamp=0.000000015 tid=8 pid=7\n" \
                                "FORK timestamp=0.000000016 pid=9 ppid=7\n"
    directory = write(tmp_path, {"7.dat": pack(*SIMPLE), "8.dat": content, "task.txt": tasks})
    assert "has no records of threads 8, 9, which" in sink("text", directory).stderr


def test_whole_recordings_are_not_doubted(values):
    for directory in (values, shared("data/qemu/aarch64-nonpie-levels")):
        assert ".dat" not in sink("text", directory).stderr.replace(str(directory), "")


def test_a_cut_file_of_the_kernels_events_is_told(tmp_path):
    write(tmp_path, {"7.dat": pack(*SIMPLE), "perf-cpu0.dat": until_task_exit()[:-5]})
    assert "perf-cpu0.dat is cut short or damaged" in lacks(tmp_path)[0]


@pytest.mark.parametrize("files, cause", [
    ({"info": None}, "has no file `info`"), ({"task.txt": None}, "has no file `task.txt`"),
    ({"info": b"Ftrace!\0\4"}, "ends inside its header"), ({"info": "hello"}, "is not uftrace's"),
    ({"7.dat": b""}, "holds no calls")])
def test_unusable_directory_is_an_error(tmp_path, files, cause):
    write(tmp_path, {"7.dat": pack(*SIMPLE), **files})
    result = sink("text", source("uftrace", tmp_path), check=False)
    assert result.returncode and cause in message(result)


def test_more_threads_than_file_descriptors(tmp_path):
    write(tmp_path, {f"{tid}.dat": pack(*SIMPLE) for tid in range(100, 400)})
    result = babeltrace(tmp_path, "-c", "sink.stacktrace.text",
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert len(set(re.findall(r"^ +\[ *(\d+)\] \|", result.stdout, re.M))) == 300


def test_two_recordings_merge_with_a_clock_offset(tmp_path):
    first = write(tmp_path / "first", {"7.dat": pack(*SIMPLE)})
    second = shutil.copytree(first, tmp_path / "second")
    found = calls(source("uftrace", first) + source("uftrace", second, clock_offset="1us"))
    assert [(call.name, call.start) for call in found] == [
        ("main", 10), ("work", 20), ("main", 1010), ("work", 1020)]
    assert len({call.track for call in found}) == 2


def test_merged_recordings_interleave_call_by_call(tmp_path):
    def leaves(tid, first):
        return {f"{tid}.dat": pack(*((time + kind, kind, 0, LEAF) for time in range(first, 900, 6)
                                     for kind in (ENTRY, EXIT)))}
    one = write(tmp_path / "one", {**leaves(7, 6), **leaves(9, 10)})
    other = write(tmp_path / "other", leaves(8, 8))
    tids = re.findall(r"us \[ *(\d+)\]", sink("text", [one, other]).stdout)
    assert tids == ["7", "8", "9"] * 149


@pytest.mark.parametrize("filters", [[], callstack()], ids=["records", "calls"])
def test_saved_as_ctf_it_gives_the_same_calls(tour, tmp_path, filters):
    directory = record(tmp_path / "data", tour, "values")
    babeltrace(directory, *filters, "-o", "ctf", "-w", tmp_path / "ctf")
    assert calls(tmp_path / "ctf") == calls(directory)


def test_recording_merges_with_an_lttng_trace(lttng, tmp_path):
    trace = lttng.record(build(lttng.directory() / "threads", "recursive-threads.c"))
    alone = calls(trace)
    start = min(call.start for call in alone)
    directory = write(tmp_path, {"7.dat": pack(*SIMPLE)})
    merged = calls([trace] + source("uftrace", directory, clock_offset=start))
    assert [call.start - start for call in merged if call.track == 7] == [10, 20]
    assert [call for call in merged if call.track != 7] == alone


@pytest.mark.parametrize("name", ["aarch64", "aarch64-dynamic", "aarch64-nonpie-levels"])
def test_qemu_user_mode_gives_its_known_calls(name):
    directory = shared(f"data/qemu/{name}")
    found = calls(directory)
    seen = collections.Counter(call.name for call in found if call.begin == call.end == "seen")
    assert (seen["fib"], seen["leaf"], seen["worker"], seen["main"]) == (244, 123, 2, 1)
    assert not [call for call in found if call.name in ("<0>", "?")]
    level = " S-EL0" if "levels" in name else ""
    assert re.findall(r"\] is (cpu[^,\n]*)", sink("text", directory).stdout) == [
        f"cpu{cpu}{level}" for cpu in range(3)]
    # A new thread begins with its parent's stack, which it never called.
    assert {(call.begin, call.end) for call in calls(directory, cpus=1)
            if call.name == "main"} <= {("inferred", "cut")}


def qemu_system(directory, levels, exit_depth=0):
    """Firmware at address 0 calls into a kernel, in which one function has no symbol."""
    firmware, kernel = levels
    start = 0xffff800080000000

    def leave(time, depth, address):
        return time, EXIT, depth - exit_depth, address
    return write(directory, {
        "task.txt": "".join(f'SESS timestamp=0.0 pid={tid} sid=0 exename="cpu0 {level}"\n'
                            f"TASK timestamp=0.0 tid={tid} pid={tid}\n"
                            for tid, level in ((109, firmware), (104, kernel), (101, "unused"))),
        "sid-0.map": "# map stack on highest address possible, to prevent uftrace\n"
                     "ffffffffffff-ffffffffffff rw-p 00000000 00:00 0 [stack]\n"
                     "000000000000-000000000200 r--p 00000000 00:00 0 /fw/bl1.elf\n"
                     "000000000000-800080000200 r--p 00000000 00:00 0 /fw/vmlinux\n"
                     "000060000000-000060000100 r--p 00000000 00:00 0 /fw/u-boot\n",
        "bl1.elf.sym": "000000000000 000000000100 T reset\n000000000100 000000000100 T setup\n",
        "u-boot.sym": "000000000000 000000000100 T boot\n",
        "vmlinux.sym": "800080000000 000000000100 T start_kernel\n",
        "101.dat": b"",
        "109.dat": pack((10, ENTRY, 1, 0), (20, ENTRY, 2, 0x104), leave(30, 2, 0x104),
                        (40, ENTRY, 2, 0x60000010), (50, EXIT, 2, 0x60000010), (50, EXIT, 1, 0)),
        "104.dat": pack((50, ENTRY, 1, start + 8), (60, ENTRY, 2, start + 0x1008),
                        leave(70, 2, start + 0x1008))})


@pytest.mark.parametrize("levels, exit_depth", [(("EL3", "NS-EL1"), 0), (("RealMode", "Ring0"), 1)])
def test_qemu_system_mode_names_firmware_and_kernel(tmp_path, levels, exit_depth):
    directory = qemu_system(tmp_path / "data", levels, exit_depth)
    listing = tmp_path / "System.map"
    listing.write_text("ffff800080001000 T setup_arch\n")
    assert trees(calls(directory, symbol_map=listing)) == {
        104: "start_kernel[inferred,cut](setup_arch)", 109: "reset[inferred,cut](setup boot[cut])"}
    assert re.findall(r"\] is (cpu[^,\n]*)", sink("text", directory).stdout) == [
        f"cpu0 {level}" for level in levels]


@pytest.mark.parametrize("seed", range(5))
def test_gaps_and_guesses_survive_our_own_directory(tmp_path, seed):
    def facts(graph):
        found = calls(graph)
        return [(*one[1:3], *one[4:7], one.start - found[0].start) for one in found]

    def gaps(graph):
        return sink("text", graph).stdout.count("/* gap: ")
    trace = synthetic.write(tmp_path / "ctf", synthetic.random_calls(random.Random(seed)),
                            synthetic.gap(500), synthetic.sample(20, "a;b", tid=2),
                            synthetic.sample(30, "a;c", tid=2))
    sink("uftrace", trace, path=tmp_path / "data")
    assert facts(tmp_path / "data") == facts(trace) and gaps(tmp_path / "data") == gaps(trace) > 0


def test_python_functions_are_named_from_their_own_listing(tmp_path):
    directory = write(tmp_path, {
        "7.dat": pack((10, ENTRY, 0, 1), (20, ENTRY, 1, 2), (30, EXIT, 1, 2), (40, EXIT, 0, 1)),
        "python.fake.sym": "# path name: python.fake\n0000000000000001 T __main__.<module>\n"
                           "0000000000000002 P time.sleep\n0000000000000003 ? __sym_end\n",
        "python.fake.dbg": "F: 1 __main__.<module>\nL: 4 ./w.py\n"})
    assert shapes(directory) == ["__main__.<module>(time.sleep)"]
    assert [(symbol.file, symbol.line) for symbol in records(directory, "symbol")] == [
        ("./w.py", 4), (None, None)]


OUT, PREEMPTED, IN, OVERFLOW = (14, 1 << 13), (14, 3 << 13), (14, 0), (2, 0)


@pytest.mark.parametrize("events, states", [
    ([(22, *OUT), (24, *IN), (26, *PREEMPTED), (28, *IN)],
     "10 running, 22 blocked, 24 running, 26 preempted, 28 running"),
    ([(22, *OUT)], "10 running, 22 blocked, 22 None, 30 running"),
    ([(22, *OUT), (35, *OVERFLOW), (35, *IN)], "10 running, 22 blocked, 22 None, 35 running"),
    ([], "")], ids=["whole", "no return", "overflow", "--no-sched"])
def test_switches_give_states(tmp_path, events, states):
    directory = write(tmp_path, {"7.dat": pack(*SIMPLE), "perf-cpu0.dat": until_task_exit(*events)})
    assert ", ".join(f"{one.time} {one.state}" for one in records(directory, "state")) == states


def test_each_recorded_schedule_is_also_a_state(values, perf):
    waits = {(call.track, call.start, "preempted" if "pre" in call.name else "blocked")
             for call in calls(values) if call.name.startswith("linux:schedule")}
    assert waits and waits <= {(one.tid, one.time, one.state) for one in records(values, "state")}


def test_a_program_that_a_signal_ended_is_incomplete(tmp_path):
    (tmp_path / "a.c").write_text("#include <signal.h>\n#include <stdlib.h>\n"
                                  "int main(int n) { n > 1 ? raise(SIGTERM) : exit(3); }\n")
    program = build(tmp_path / "a", tmp_path / "a.c", flags=("-pg",))
    for arguments, count in (([], 0), (["kill"], 1)):
        run(need("uftrace"), "record", "-d", "data", program, *arguments, cwd=tmp_path, check=False)
        assert ["ended by signal 15" in lack for lack in lacks(tmp_path / "data")] == [True] * count
