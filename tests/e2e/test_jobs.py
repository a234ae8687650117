"""The number of threads changes no byte of any output.

CI also runs these under ThreadSanitizer.
"""

import pytest


import uftracedata
from command import command
from harness import WRITERS, build
from recorder import FAST, VERBOSE


def written(directory, name, *words):
    output = directory / "out"
    command(name, *words, "-o", output, *(["--overwrite"] if output.is_dir() else []))
    files = sorted(output.rglob("*")) if output.is_dir() else [output]
    return [(file.name, file.read_bytes()) for file in files if file.is_file()]


@pytest.fixture(scope="module", params=["fast", "lossy", "arguments"])
def inputs(request, lttng):
    if request.param == "arguments":
        program = uftracedata.build_tour(lttng.directory() / "tour")
        return [uftracedata.record(program.parent / name, "-a", program, "busy", 17)
                for name in ("first", "second")]
    program = build(lttng.directory() / "flood", "flood.c")
    if request.param == "fast":
        return [lttng.record(program, 4, 1000, preload=[FAST])]
    return [lttng.record(program, 4, 5000, preload=[VERBOSE],
                         channel=["--subbuf-size=16k", "--num-subbuf=2"])]


@pytest.mark.parametrize("name", WRITERS)
def test_any_number_of_jobs_gives_the_same_bytes(inputs, tmp_path, name):
    alone = written(tmp_path, name, *inputs, "--jobs", 1)
    assert alone == written(tmp_path, name, *inputs, "--jobs", 2)
    assert alone == written(tmp_path, name, *inputs, "--jobs", 4)


def test_a_selection_that_stops_early_stops_every_thread(inputs, tmp_path):
    assert (written(tmp_path, "text", *inputs, "--end", "100us", "--jobs", 1) ==
            written(tmp_path, "text", *inputs, "--end", "100us", "--jobs", 4))


def test_threads_that_are_renamed_often_give_the_same_bytes(tmp_path):
    trace = tmp_path / "profile.txt"
    trace.write_text("".join(f"name{i} 7/7 [000] 1.{i:06}: 1 cycles:\n\t1000 f+0x1 (/a)\n\n"
                             for i in range(1, 300)))
    alone = written(tmp_path, "text", trace, "--jobs", 1)
    assert alone == written(tmp_path, "text", trace, "--jobs", 2) and b"name299" in alone[0][1]
