"""What tracing under QEMU costs, beside the same run in plain QEMU."""

import functools
import json
import os
import pathlib
import re
import subprocess

from command import COMMAND, command
from harness import ROOT, build, run

ARM_FIRMWARE = "usr/lib/u-boot/qemu_arm64"
MACHINES = {
    "arm64": ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57", "-bios",
              f"{ARM_FIRMWARE}/u-boot.bin", "-append", "console=ttyAMA0 nokaslr panic=-1"],
    "amd64": ["qemu-system-x86_64", "-append", "console=ttyS0 nokaslr panic=-1"],
}
COMMON = ["-m", "512", "-nic", "none", "-nographic", "-no-reboot", "-kernel", "vmlinuz",
          "-initrd", "root.cpio"]


def describe(trace):
    report = json.loads(command("report", trace, "--format", "json").stdout)
    calls = sum(function["calls"] for function in report["functions"])
    size = sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())
    return f"{calls / 1e6:.1f} million calls, {size / calls:.1f} bytes each"


def compare(bench, what, plain, traced, trace, note="", **options):
    measure = functools.partial(bench.measure, repeats=1, stdin=subprocess.DEVNULL, **options)
    ours, theirs = bench.in_turns(lambda: measure(*traced), lambda: measure(*plain))
    bench.row(what, ours, "plain QEMU", theirs,
              f"{ours.cpu_s / theirs.cpu_s:.2f} times its cost; {describe(trace)}{note}")


def recording(trace, *options):
    return [COMMAND, "record", "--emulate", "--overwrite", "-o", trace, *options, "--"]


def boot(bench, architecture):
    """ST_BOOT_DIR keeps the downloaded guests from one run to the next."""
    directory = pathlib.Path(os.environ.get("ST_BOOT_DIR", bench.directory)) / architecture
    if not (directory / "kallsyms").exists():
        run(ROOT / "examples/record-boot", architecture, directory, input="")
    images = ["--images", "kallsyms"]
    if architecture == "arm64":
        images += ["--images", f"{ARM_FIRMWARE}/uboot.elf"]
    trace = bench.directory / "boot"
    qemu = MACHINES[architecture] + COMMON
    traced = recording(trace, *images) + qemu
    said = " ".join(run(*traced, cwd=directory, input="").stderr.split())
    counts = re.search(r"\d+ of \d+ returns", said)
    compare(bench, f"Booting {architecture}", qemu, traced, trace,
            f"; {counts[0] if counts else 'no returns'} unmatched", cwd=directory)


def main(bench):
    program = build(bench.directory / "flood", "flood.c", compiler="aarch64-linux-gnu-gcc",
                    flags=("-O0", "-static", "-pthread"))
    plain = ["qemu-aarch64", program, 1, bench.size(200_000)]
    trace = bench.directory / "calls"
    compare(bench, "A program of tiny calls", plain, recording(trace) + plain, trace)
    # QEMU builds that plugin from version 10.2 on, and needs frame pointers for it.
    if peer := os.environ.get("ST_QEMU_UFTRACE_PLUGIN"):
        ours, theirs = bench.in_turns(
            lambda: bench.measure(*recording(trace), *plain, repeats=1),
            lambda: bench.measure(plain[0], "-plugin", peer, *plain[1:], repeats=1,
                                  cwd=bench.directory))
        bench.row("The same", ours, "QEMU's uftrace plugin", theirs)
    for architecture in MACHINES:
        boot(bench, architecture)
