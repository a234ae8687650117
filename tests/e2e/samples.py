"""Recording samples with perf, and reading back ours and perf's."""

import collections
import os
import re
import resource
import subprocess

from harness import babeltrace, component, need, run, sink, skip, source

# `frames` are innermost first: addresses, and as `places`, files with offsets.
Sample = collections.namedtuple("Sample", "time tid event frames places problem")
SOURCE_EVENT = re.compile(r"\[(\d+)\] stacktrace:(\w+): \{(.*)\}")


def buffer_bytes():
    """For each CPU. perf's own 512 KiB hold just 16 ms of samples with copies of the stack."""
    allowed = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if not os.geteuid() or not 0 <= allowed < 16 << 20:
        allowed = 16 << 20
    return 1 << max(allowed // os.cpu_count(), 512 << 10).bit_length() - 1


def perf_record(path, *arguments, event="cpu-clock:u", check=True, before=(), **options):
    """Stack copies hold the environment, so it is empty. perf's cache is left alone.
    A recording is made again if perf says that it fell behind, as it may have lost a mapping."""
    for _ in range(5):
        result = run(*before, need("perf"), "record", "--no-buildid-cache", "--no-bpf-event",
                     f"--mmap-pages={buffer_bytes()}B", "-e", event, "-o", path, *arguments,
                     env={}, check=False, text=False, **options)
        if not re.search(rb"Processed \d+ \w+ and lost", result.stderr):
            break
    if result.returncode and b"perf_event_paranoid" in result.stderr:
        skip("kernel.perf_event_paranoid forbids this recording")
    assert not check or result.returncode == 0, result.stderr
    return result


def source_samples(graph, **options):
    """What a source emits, before any naming."""
    output = babeltrace(*(graph if isinstance(graph, list) else [graph]), "--clock-cycles",
                        "--no-delta", **options).stdout
    maps, found = collections.defaultdict(list), []
    for time, kind, text in SOURCE_EVENT.findall(output):
        fields = dict(re.findall(r'(\w+) = "?([^",]*[^", ])', text))
        own = maps[fields.get("pid")]
        if kind == "map":
            own.append([int(fields.get(name, "0"), 16) for name in ("address", "size", "offset")]
                       + [fields["path"]])
        elif kind == "exec":
            own.clear()
        elif kind == "fork":
            own[:] = maps[fields["parent_pid"]]
        elif kind == "sample":
            frames = [int(word, 16) for word in re.findall(r"\] = (0x\w+)", text)]
            places = [next(((path, frame - start + offset) for start, size, offset, path
                            in reversed(own) if 0 <= frame - start < size), (None, frame))
                      for frame in frames]
            found.append(Sample(int(time), int(fields.get("tid", -1)), fields.get("name"), frames,
                                places, fields.get("problem")))
    return found


def stacks(graph, **params):
    """From the text sink: "main;parse;next" for each sample, then " !PROBLEM" if it has one."""
    found = []
    for block in sink("text", graph, **params).stdout.split("/* sample: ")[1:]:
        names = re.findall(r"\|\s+#\d+ (.*?)(?: (?:at|in) .*| \(inlined\))?$", block, re.M)
        problem = re.match(r".*incomplete: (.*) \*/", block)
        found.append(";".join(reversed(names)) + (f" !{problem[1]}" if problem else ""))
    return found


def perf_script_places(path):
    """{(time, tid): places} of user stacks."""
    output = run(need("perf"), "script", "-i", path, "--no-inline", "--ns", "--max-stack=1000",
                 "-F", "tid,time,ip,dso").stdout
    found = {}
    for block in output.strip().split("\n\n"):
        tid, time = block.split()[:2]
        found[int(time.strip(":").replace(".", "")), int(tid)] = [
            (name, int(offset, 16)) for offset, name in re.findall(r"^\s+(\w+) \((.*)\)$", block,
                                                                   re.M)
            if offset != "f" * 16]
    return found


def differences_from_perf(path):
    """The number of samples, and our and perf's places for those whose stacks differ."""
    ours, theirs = source_samples(path), perf_script_places(path)
    assert {(sample.time, sample.tid) for sample in ours} == set(theirs)
    # perf takes 1 from a signal trampoline's address too, though no call precedes it.
    libc = next(name for places in theirs.values() for name, _ in places
                if os.path.basename(name).startswith("libc.so"))
    with open(libc, "rb") as file:
        trampoline = file.read().find(bytes.fromhex("48c7c00f0000000f05"))
    different = []
    for sample in ours:
        expected = [(name, offset + ((name, offset) == (libc, trampoline - 1)))
                    for name, offset in theirs[sample.time, sample.tid]]
        # perf cannot leave some kernels' vDSO; then our stack must go on to its end.
        if expected and expected[-1][0] == "[vdso]" and not sample.problem:
            expected += sample.places[len(expected):] or [None]
        if sample.places != expected:
            different.append((sample, expected))
    return len(ours), different


def piped(name, path):
    """The text sink's output when the source reads a pipe."""
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as writer:
        return babeltrace(*source(name, "-"), *component("sink", "text"),
                          stdin=writer.stdout).stdout
