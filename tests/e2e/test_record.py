"""`bt2-stacktrace record`, installed under an awkward prefix and run by an ordinary user."""

import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from command import AWKWARD, COMMAND, command, in_namespace, shown
from harness import PROGRAMS, TIMEOUT_S, babeltrace, build, chrome_calls, run, until
from outputs import stacks
from recorder import USER

SMALL = ("--buffer-size", "1M")


@pytest.fixture(scope="module")
def root(open_root):
    build(open_root / "recorded", "recorded.c")
    build(open_root / "plain", "recorded.c", flags=("-g",))
    build(open_root / "busy", "busy-threads.c")
    return open_root


def counts(result):
    found = re.search(r"recorded (\d+) \w+ in \S(?:.*, (?:more than )?(\d+) lost)?", result.stderr)
    return int(found[1]), found[2] and int(found[2])


def processes_of(home):
    """The daemons, and anything else that a recording started."""
    found = []
    for path in pathlib.Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"LTTNG_HOME={home}\0".encode() in path.read_bytes():
                found.append(path.parent.name)
        except OSError:
            pass
    return found


def linger(cli, root, *flags, **options):
    """Returns once the program runs: the command's process, and its private directory."""
    process = cli.spawn("record", *SMALL, *flags, root / "recorded", "linger", **options)
    home, _ = process.stdout.readline().split()
    return process, home


def assert_clean(home):
    assert not os.path.exists(home) and not processes_of(home)


def test_arguments_streams_status_and_paths_arrive_unchanged(cli, root):
    program = shutil.copy(root / "recorded", cli.directory / f"{AWKWARD} program")
    words = [AWKWARD, "", "-o", "--", "*", os.fsdecode(b"\xff")]
    result = cli("record", *SMALL, "-o", AWKWARD, "--", program, "echo", *words, input="input",
                 check=False)
    assert result.stdout == "".join(f"<{word}>" for word in words) + "input"
    assert result.stderr.startswith("to stderr\n") and result.returncode == 7
    assert cli.shown(AWKWARD) == ["main(echo)"]
    assert counts(result) == (len(babeltrace(cli.directory / AWKWARD).stdout.splitlines()), 0)


def test_children_are_recorded(cli, root):
    cli("record", *SMALL, "sh", "-c", '"$0" fork; "$0"', root / "recorded")
    assert sorted(cli.shown("trace")) == ["leaf", "main(in_child)", "main(leaf)"]


def test_sixteen_busy_threads_lose_nothing(cli, root):
    result = cli("record", root / "busy", "16", "400000")
    recorded, lost = counts(result)
    assert lost == 0 and 800034 < recorded < 800200 and "early" not in result.stderr


@pytest.mark.parametrize("flags", [[], ["--per-process"], ["--flight-recorder"]])
def test_a_death_inside_an_event_costs_the_other_processes_nothing(cli, root, flags):
    faulty = build(cli.directory / "faulty", "faulty-event.c", f"-I{PROGRAMS}", "-llttng-ust",
                   flags=())
    result = cli("record", *SMALL, *flags, "-e", "faulty:*", *cli.on_one_cpu,
                 "sh", "-c", '"$0"; "$1"', faulty, root / "recorded")
    assert cli.shown("trace") == ["main(leaf)"] and "incomplete" not in result.stderr
    assert "faulty:copy" not in babeltrace(cli.directory / "trace").stdout


def test_the_loss_is_the_one_that_babeltrace_reports(cli, root):
    result = cli("record", "--buffer-size", "8K", *cli.on_one_cpu,
                 root / "busy", "16", "1600")
    warnings = babeltrace(cli.directory / "trace").stderr
    lost = sum(map(int, re.findall(r"discarded (\d+) event", warnings))) % 2**64
    assert counts(result)[1] == lost and ("--buffer-size" in result.stderr) == bool(lost)


@pytest.mark.parametrize("hooks, provider", [("verbose", "lttng_ust_cyg_profile:"),
                                             ("exact", "bt2_stacktrace:")])
def test_other_hooks(cli, root, hooks, provider):
    cli("record", *SMALL, "--hooks", hooks, root / "recorded")
    assert cli.shown("trace") == ["main(leaf)"]
    assert babeltrace(cli.directory / "trace").stdout.count(provider) == 4


def test_extra_events_and_contexts(cli, root):
    cli("record", *SMALL, "--events", "malloc,locks", "-e", "app:*", "--contexts", "pid_ns,vtid",
        root / "recorded", "allocate")
    events = babeltrace(cli.directory / "trace").stdout
    assert re.search(r"libc:malloc: .*pid_ns = .*size = 4321", events)
    assert "pthread_mutex_lock_acq" in events


def test_a_flight_recorder_names_the_calls_before_a_crash(cli, root):
    result = cli("record", "--flight-recorder", "--buffer-size", "64K", root / "recorded", "crash",
                 check=False)
    assert result.returncode == -signal.SIGABRT
    assert 500 < counts(result)[0] < 100000
    text = cli("text", "trace").stdout
    assert "leaf();" in text and "0x" not in text
    gate = ("report", "trace", "--budgets", "function=leaf,calls=100000")
    assert cli(*gate, check=False).returncode == 1 and cli(*gate, "--allow-gaps")


def test_a_flight_recording_that_is_whole_passes_a_gate(cli, root):
    cli("record", "--flight-recorder", *SMALL, root / "recorded")
    assert cli("report", "trace", "--budgets", "function=leaf,calls=1").stderr == ""


def test_a_program_built_with_addresssanitizer_is_recorded(cli):
    program = build(cli.directory / "asan", "recorded.c", "-fsanitize=address")
    cli("record", *SMALL, program, env={**cli.options["env"], "ASAN_OPTIONS": "detect_leaks=0"})
    assert any("main(leaf)" in tree for tree in cli.shown("trace"))


def test_kept_binaries_survive_a_rebuild_and_a_move(cli, root):
    program = shutil.copy(root / "recorded", cli.directory / "program")
    cli("record", *SMALL, "--keep-binaries", program)
    shutil.copy(root / "busy", program)
    (cli.directory / "trace").rename(cli.directory / "moved, far")
    for trace in "moved, far", "moved, far/ust", ".":
        assert cli.shown(trace) == ["main(leaf)"]


def test_kept_binaries_do_not_look_rebuilt(cli, perf):
    program = build(cli.directory / "anonymous", "recorded.c", "-Wl,--build-id=none", flags=("-g",))
    cli("record", "--sample", "--keep-binaries", program, "spin")
    result = cli("report", "trace", "--cpus=0-9999")
    assert "spin" in result.stdout and "newer" not in result.stderr
    kept = {path.name for path in (cli.directory / "trace/kept-binaries").rglob("*")}
    assert {"anonymous", "libc.so.6"} <= kept and "bt2-stacktrace" not in kept


def test_a_directory_that_cannot_be_read_is_named(cli):
    (cli.directory / "trace/ust").mkdir(mode=0, parents=True)
    assert "cannot read trace/ust: Permission denied" in cli("text", "trace", check=False).stderr
    (cli.directory / "trace/ust").rmdir()


def test_an_uninstrumented_program_is_told_what_it_lacks(cli, root):
    result = cli("record", *SMALL, root / "plain")
    assert "plain was built without -finstrument-functions" in result.stderr


def test_a_static_program_is_told_so(cli, root):
    program = build(cli.directory / "static", "recorded.c", "-static")
    assert "linked statically" in cli("record", *SMALL, program).stderr


@pytest.mark.parametrize("number, send", [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_a_signal_ends_the_program_and_keeps_the_trace(cli, root, number, send):
    process, home = linger(cli, root, start_new_session=True,
                           preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    send(process.pid, number)
    assert process.wait(TIMEOUT_S) == -number
    assert f"incomplete: the program was ended by signal {number}" in process.communicate()[1]
    assert cli.shown("trace") == ["main[cut](linger[cut])"]
    assert_clean(home)


def test_nothing_is_left_when_the_command_is_killed(cli, root):
    process, home = linger(cli, root)
    process.kill()
    process.communicate(timeout=TIMEOUT_S)

    def left():
        return [*processes_of(home), *filter(os.path.exists, [home]), *cli.directory.iterdir()]
    until(lambda: not left(), lambda: f"{left()} to go")


def test_recordings_at_the_same_time_keep_apart(cli, root, lttng):
    with lttng.session() as theirs:
        process, _ = linger(cli, root, "-o", "first")
        cli("record", *SMALL, "-o", "second", root / "recorded", "allocate")
        lttng.run(root / "recorded")
        process.communicate(timeout=TIMEOUT_S)
    assert cli.shown("first") == ["main(linger)"]
    assert cli.shown("second") == ["main(allocate)"]
    assert shown(theirs) == ["main(leaf)"]


def test_whoever_runs_the_tests_records_too_from_the_build_tree(root, tmp_path):
    """For root, which keeps its daemon apart by another way."""
    result = command("record", *SMALL, "-o", tmp_path / "trace", root / "recorded", "linger",
                     input="")
    assert shown(tmp_path / "trace") == ["main(linger)"]
    assert {path.stat().st_uid for path in tmp_path.rglob("*")} == {os.geteuid()}
    assert_clean(result.stdout.split()[0])


def test_an_old_recording_goes_only_for_a_whole_new_one(cli, root):
    run("mkdir", "-p", "trace/old", **cli.options)
    assert "--overwrite" in cli("record", root / "recorded", check=False).stderr
    failed = cli("record", *SMALL, "--overwrite", "./missing", check=False)
    assert failed.returncode == 127 and "cannot run ./missing: No such file" in failed.stderr
    assert [path.name for path in cli.directory.rglob("*")] == ["trace", "old"]
    cli("record", *SMALL, "--overwrite", root / "recorded")
    assert [path.name for path in (cli.directory / "trace").iterdir()] == ["ust"]


@pytest.mark.parametrize("words, status, text", [
    ([], 2, "name a program"),
    (["no-such-program"], 127, "write ./no-such-program"),
    (["--pid", "1"], 2, "--pid needs --sample or --hardware"),
    (["--sample", "--hooks", "exact", "true"], 2, "--hooks is for LTTng"),
    (["--buffer-size", "12", "true"], 2, "a size such as"),
    (["--events", "maloc", "true"], 2, "malloc, locks, tracef or PROVIDER:EVENT"),
    (["--contexts", "colour", *SMALL, "true"], 1, "colour"),
])
def test_bad_usage_names_its_cause_and_writes_nothing(cli, words, status, text):
    result = cli("record", *words, check=False)
    assert result.returncode == status and text in result.stderr
    assert not list(cli.directory.iterdir())


def test_sampling_an_uninstrumented_program_and_its_children(cli, root, perf):
    result = cli("record", "--sample", "--keep-binaries", "sh", "-c", '"$0" spin; exit 5',
                 root / "plain", check=False)
    assert result.returncode == 5 and counts(result)[0] > 10
    found = chrome_calls(cli("chrome", "trace").stdout)
    assert {call.begin for call, stack in zip(found, stacks(found))
            if stack.endswith(" main spin")} == {"sampled"}
    assert (cli.directory / f"trace/kept-binaries{root}/plain").exists()


def test_sampling_a_running_process_leaves_it_running(cli, perf):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **USER) as target:
        result = cli("record", "--sample", "--pid", target.pid, "--duration", "50ms")
        assert target.poll() is None and "samples in trace, 0 lost" in result.stderr


@pytest.mark.parametrize("units, flags, expected", [
    ("cpu cs_etm", [], "no trace hardware (Intel PT, CoreSight or SPE), or its hypervisor hides"),
    ("intel_pt", [], "--event=intel_pt//u "),
    ("cs_etm/cpu0 arm_spe_0", [], "--event=cs_etm//u "),
    ("cs_etm arm_spe_0", [], "--event=arm_spe_0//u "),
    ("cs_etm/cpu0 arm_spe_0 arm_spe_1", ["--trace-unit", "arm_spe_1"], "--event=arm_spe_1//u "),
    ("cs_etm/cpu3", ["--trace-unit", "cs_etm/@tmc_etr0"], "--event=cs_etm/@tmc_etr0/u "),
    ("cs_etm arm_spe_0", ["--trace-unit", "cs_etm"], "no trace unit `cs_etm`; it has arm_spe_0"),
])
def test_the_trace_unit_is_one_that_the_machine_has(tmp_path, units, flags, expected):
    """The units are empty directories, and perf only repeats its arguments."""
    for unit in units.split():
        (tmp_path / "units" / unit).mkdir(parents=True)
    (tmp_path / "perf").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "perf").chmod(0o755)
    script = 'mount --bind units /sys/bus/event_source/devices && PATH=$PWD:$PATH "$@"'
    result = in_namespace("sh", "-c", script, "sh", COMMAND, "record", "--hardware", *flags, "true",
                          cwd=tmp_path, check=False)
    assert result.returncode == 1 and expected in result.stderr


def test_kept_binaries_include_the_names_of_compiled_code(cli, perf):
    program = build(cli.directory / "jit", "jit.c", flags=())
    names = pathlib.Path(cli("record", "--sample", "--keep-binaries", program).stdout.strip())
    names.unlink()
    assert "compiled_loop" in cli("report", "trace").stdout


def test_a_running_program_is_kept_though_its_file_was_replaced(cli, root, perf):
    program = pathlib.Path(shutil.copy(root / "recorded", cli.directory / "program"))
    with subprocess.Popen([program, "linger"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **USER) as target:
        target.stdout.readline()
        program.unlink()
        shutil.copy(root / "busy", program)
        cli("record", "--sample", "--keep-binaries", "--pid", target.pid, "--duration", "10ms")
    kept = cli.directory / f"trace/kept-binaries{program} (deleted)"
    assert kept.read_bytes() == (root / "recorded").read_bytes()
