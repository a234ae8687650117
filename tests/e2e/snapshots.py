"""Registers, stack and true callers at every instruction of a program, from QEMU's debugger."""

import collections
import contextlib
import os
import re
import socket
import struct
import subprocess

from harness import TIMEOUT_S, build, need, run, until
from perfdata import CALLCHAIN, IP, PERIOD, REGS_USER, STACK_USER, TID, TIME, PerfData

# `registers` are in perf's order. `truth` is innermost first, and ends with stepped().
Snapshot = collections.namedtuple("Snapshot", "pc registers stack truth")
Run = collections.namedtuple("Run", "arch program maps snapshots")
Arch = collections.namedtuple("Arch", "compiler options mask sp pc")
ARM_ROOT = "/usr/aarch64-linux-gnu"
ARCHES = {
    "x86_64": Arch("gcc", [], 0xff0fff, 7, 16),
    "aarch64": Arch("aarch64-linux-gnu-gcc", ["-cpu", "max,sve=off", "-L", ARM_ROOT],
                    2**33 - 1, 31, 32),
}
GDB_SIGUSR1 = "1e"


class Debugger:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        until(lambda: not self.socket.connect_ex(path), "QEMU's debugger")
        self.socket.settimeout(TIMEOUT_S)

    def ask(self, request):
        self.socket.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            part = self.socket.recv(1 << 16)
            assert part, "QEMU is gone"
            reply += part
        self.socket.sendall(b"+")
        return reply[reply.index(b"$") + 1:-3].decode()

    def registers(self, arch):
        return struct.unpack_from(f"<{arch.pc + 1}Q", bytes.fromhex(self.ask("g")))

    def memory(self, start, end):
        return b"".join(bytes.fromhex(self.ask(f"m{at:x},{min(end - at, 2000):x}"))
                        for at in range(start, end, 2000))


def _step_through(debugger, arch):
    """Calls are told by what the instructions do, with no unwind information."""
    is_x86 = arch.pc == 16
    registers = debugger.registers(arch)
    top = registers[arch.sp]
    while top < registers[arch.sp] + 1024 and len(debugger.ask(f"m{top:x},40")) == 128:
        top += 64
    # The return address, the stack pointer on return, and the address that a stack shows.
    callers, snapshots, before, interrupted = [], [], None, None
    while True:
        pc, sp = registers[arch.pc], registers[arch.sp]
        stack = debugger.memory(sp, top)
        link, link_sp = (int.from_bytes(stack[:8], "little"), sp + 8) if is_x86 else (
            registers[30], sp)
        # A step over sigreturn() can run one instruction more.
        if callers and callers[-1][0] is None and sp >= callers[-1][1]:
            callers.pop()
        if interrupted:
            callers += [(None, interrupted[1], interrupted[0]), (link, link_sp, link)]
        elif callers and callers[-1][:2] == (pc, sp):
            callers.pop()
            if not callers:
                return snapshots
        elif not before or (0 < link - before[0] <= (7 if is_x86 else 4) and link_sp == before[1]
                            and pc != link):
            callers.append((link, link_sp, link - 1))
        ordered = registers[:8] + (pc, 0, 0, 0) + registers[8:16] if is_x86 else registers
        snapshots.append(Snapshot(pc, ordered, stack, [pc] + [row[2] for row in callers[:0:-1]]))

        before, interrupted = (pc, sp), None
        if debugger.ask("s")[1:3] == GDB_SIGUSR1:
            registers = debugger.registers(arch)
            interrupted = registers[arch.pc], registers[arch.sp]
            debugger.ask(f"Z0,{debugger.handler:x},1")
            debugger.ask("C" + GDB_SIGUSR1)
            debugger.ask(f"z0,{debugger.handler:x},1")
        registers = debugger.registers(arch)


def take(directory, arch_name, *flags):
    arch = ARCHES[arch_name]
    program = build(directory / "snapshots", "snapshots.c", compiler=arch.compiler,
                    flags=("-O2", "-no-pie", *flags))
    symbols = {name: int(address, 16) for address, name in
               re.findall(r"(\w+) [tT] (\w+)", run(need("nm"), program).stdout)}
    # A socket's path must be short.
    with contextlib.chdir(directory), subprocess.Popen(
            [need(f"qemu-{arch_name}"), *arch.options, "-g", "gdb.socket", program],
            stdout=subprocess.PIPE, text=True, env={}) as qemu:
        try:
            debugger = Debugger("gdb.socket")
            debugger.handler = symbols["handler"]
            for request in ("Z0,{:x},1", "c", "z0,{:x},1"):
                debugger.ask(request.format(symbols["stepped"]))
            snapshots = _step_through(debugger, arch)
            debugger.socket.close()
        finally:
            qemu.kill()
        lines = [line.split() for line in qemu.stdout]

    # QEMU does not show x86-64 code as executable.
    maps = [(words[5] if words[5:] and os.path.isfile(words[5]) else "//anon",
             *(int(number, 16) for number in (*words[0].split("-"), words[2])))
            for words in lines if "w" not in words[1] and "r" in words[1]]
    return Run(arch_name, program, maps, snapshots)


def perf_data(taken, snapshots=None, **sample):
    data = PerfData(taken.arch)
    data.event(regs=ARCHES[taken.arch].mask,
               sample_type=IP | TID | TIME | PERIOD | CALLCHAIN | REGS_USER | STACK_USER)
    data.comm("snapshots", exec=True)
    for path, start, end, offset in taken.maps:
        data.mmap(path, start, end - start, offset)
    for index, snapshot in enumerate(snapshots or taken.snapshots):
        data.sample(snapshot.pc, regs=snapshot.registers, stack=snapshot.stack,
                    time=(index + 1) * 1000000, **sample)
    return data
