"""Finding a sampled program's files: split DWARF, deleted binaries, and very many binaries."""

import re
import resource
import shutil

import pytest

from harness import babeltrace, build, component, message, need, run, sink
from perfdata import PerfData, build_id
from samples import stacks

BIAS = 0x555500000000


def functions(program):
    """{name: (address, size)}"""
    return {name: (int(address, 16), int(size, 16)) for address, size, name in
            re.findall(r"(\w+) (\w+) [tT] (\w+)", run("nm", "-S", program).stdout)}


def sampled_everywhere(program, name=None, identity=None):
    """A perf.data with a sample at every byte of every function."""
    data = PerfData()
    data.event()
    data.mmap_elf(program, BIAS, name=name)
    if identity:
        data.build_id(name, identity)
    for address, size in functions(program).values():
        for offset in range(size):
            data.sample(BIAS + address + offset)
    return data.file(program.with_name("perf.data"))


def split_program(directory, compiler, version):
    """Two units, each with inlined functions. Returns the program and its .dwo files."""
    flags = (f"-gdwarf-{version}", "-O2", "-gsplit-dwarf", "-pthread")
    units = {"symbols": ["-Dmain=other", "-ffunction-sections"], "sampled": []}
    objects = [build(directory / f"{name}.o", "-c", f"{name}.c", *extra, compiler=compiler,
                     flags=flags) for name, extra in units.items()]
    program = build(directory / "app", *objects, compiler=compiler, flags=flags)
    return program, [path.with_suffix(".dwo") for path in objects]


@pytest.mark.parametrize("compiler, version, packer", [
    ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp"), ("gcc", 4, "dwp")])
def test_a_package_gives_what_its_dwo_files_gave(tmp_path, compiler, version, packer):
    program, parts = split_program(tmp_path, compiler, version)
    data = sampled_everywhere(program)
    expected = sink("text", data).stdout
    assert "#0 stir at" in expected and "#0 hidden at" in expected

    run(need(packer), "-o", tmp_path / "app.dwp", *parts)
    for part in parts:
        part.unlink()
    assert sink("text", data).stdout == expected
    (tmp_path / "debug").mkdir()
    shutil.move(tmp_path / "app.dwp", tmp_path / "debug")
    assert sink("text", data, debug_info_dir=tmp_path / "debug").stdout == expected


@pytest.mark.parametrize("version", [4, 5])
def test_moved_dwo_files_are_missed_and_then_found(tmp_path, version):
    program, parts = split_program(tmp_path, "gcc", version)
    data = sampled_everywhere(program)
    expected = sink("text", data).stdout
    (tmp_path / "debug").mkdir()
    for part in parts:
        shutil.move(part, tmp_path / "debug")

    lacking = sink("text", data)
    assert "stir" not in lacking.stdout and message(lacking).count("its split DWARF") == 1
    found = sink("text", data, debug_info_dir=tmp_path / "debug")
    assert found.stdout == expected and "split DWARF" not in message(found)


def test_a_deleted_binary_is_found_by_its_old_name_but_not_at_its_old_place(tmp_path):
    program = build(tmp_path / "app", "symbols.c", flags=())
    expected = stacks(sampled_everywhere(program))
    data = sampled_everywhere(program, f"{program} (deleted)")
    result = sink("text", data)
    assert "exported" not in result.stdout and "deleted or replaced" in message(result)
    assert stacks(data, debug_info_dir=tmp_path) == expected
    identified = sampled_everywhere(program, f"{program} (deleted)", build_id(program))
    assert stacks(identified) == expected


@pytest.mark.parametrize("has_debug_file, hard_limit, n_with_lines", [
    (False, 256, 300), (True, 1024, 300), (True, 256, None)])
def test_there_may_be_more_binaries_than_open_files(tmp_path, has_debug_file, hard_limit,
                                                    n_with_lines):
    library = build(tmp_path / "lib.so", "-shared", "-fPIC", "symbols.c", flags=("-g",))
    if has_debug_file:
        run("objcopy", "--only-keep-debug", library, tmp_path / "lib.debug")
        run("objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path}/lib.debug", library)
    address = functions(library)["exported"][0]
    data = PerfData()
    data.event()
    for index in range(300):
        data.mmap(shutil.copy(library, tmp_path / f"lib{index}.so"), BIAS + (index << 20), 1 << 20)
        data.sample(BIAS + (index << 20) + address)

    result = babeltrace(
        data.file(tmp_path / "perf.data"), *component("sink", "text"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard_limit)))
    assert result.stdout.count("#0 exported") == 300
    if n_with_lines:
        assert result.stdout.count("symbols.c:") == n_with_lines
    assert ("ulimit -n" in message(result)) == (not n_with_lines)
