"""Writes perf.data, as a file or a pipe, that perf itself reads."""

import pathlib
import re
import struct

from harness import need, run

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << n for n in range(11))
BRANCH_STACK, REGS_USER, STACK_USER = 1 << 11, 1 << 12, 1 << 13
IDENTIFIER = 1 << 16
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
KERNEL, USER, EXACT_IP = 1, 2, 1 << 14
# Bits of an attribute's flags.
EXCLUDE_USER, EXCLUDE_KERNEL, FREQ = 1 << 4, 1 << 5, 1 << 10
SAMPLE_ID_ALL, CONTEXT_SWITCH = 1 << 18, 1 << 26
ATTR_BYTES = 128


def words(*values):
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


def padded(data, unit=8):
    return data + bytes(-len(data) % unit)


def string(text):
    data = padded(text.encode() + b"\0", 64)
    return struct.pack("<I", len(data)) + data


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id(path):
    return re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", path).stdout)[1]


class PerfData:
    """Add events, then records in the order of the file, then call `file` or `pipe`.

    A record's `**at` are pid, tid, time, cpu and event (an index); by default the first event of
    thread `self.pid`, at time 1 on CPU 0. `self.records` takes any other bytes.
    """

    def __init__(self, arch="x86_64", cpuid=None, cpus=1, pid=100):
        self.pid = pid
        self.events = []
        self.records = []
        self.build_ids = []
        self.features = {6: string(arch), 7: struct.pack("<II", cpus, cpus)}
        if cpuid:
            self.features[9] = string(cpuid)

    def event(self, name="cpu-clock", type=1, config=0, period=1000000, flags=0, regs=0,
              sample_type=IP | TID | TIME | CPU | PERIOD | IDENTIFIER, read_format=0, branches=0):
        attr = struct.pack("<II5Q", type, ATTR_BYTES, config, period, sample_type, read_format,
                           flags | SAMPLE_ID_ALL)
        attr += bytes(24) + struct.pack("<QQI", branches, regs, 8192 if regs else 0)
        self.events.append((name, padded(attr, ATTR_BYTES), sample_type))
        return len(self.events) - 1

    def _fields(self, order, pid=None, tid=None, time=1, cpu=0, event=0, **others):
        pid = self.pid if pid is None else pid
        values = {TID: struct.pack("<ii", pid, pid if tid is None else tid), TIME: words(time),
                  CPU: words(cpu), **dict.fromkeys((ID, STREAM_ID, IDENTIFIER), words(event + 1)),
                  **{globals()[name.upper()]: value for name, value in others.items()}}
        return b"".join(values[bit] for bit in order if self.events[event][2] & bit)

    def _ids(self, at):
        pid = at.get("pid", self.pid)
        return struct.pack("<ii", pid, at.get("tid", pid))

    def add(self, kind, body=b"", misc=0, **at):
        """A record of the kernel's, which ends with its time and thread."""
        trailer = self._fields((TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER), **at)
        self.records.append(record(kind, body + trailer, misc))

    def comm(self, name, exec=False, **at):
        self.add(3, self._ids(at) + padded(name.encode() + b"\0"), exec << 13, **at)

    def mmap(self, path, address, size, offset=0, misc=USER, prot=5, **at):
        """With misc=KERNEL and pid=-1, the kernel or one of its modules."""
        body = self._ids(at) + words(address, size, offset, 0, 0, 0) + struct.pack("<II", prot, 2)
        self.add(10, body + padded(str(path).encode() + b"\0"), misc, **at)

    def mmap_elf(self, path, bias=0, name=None, **at):
        """The executable segments of a file that was loaded `bias` above its own addresses."""
        for line in run(need("readelf"), "-lW", path).stdout.splitlines():
            if re.match(r"\s*LOAD .* R.E ", line):
                offset, address, _, size = (int(word, 16) for word in line.split()[1:5])
                slack = address % 4096
                self.mmap(name or path, bias + address - slack, (size + slack + 4095) & -4096,
                          offset - slack, **at)

    def _task(self, kind, parent_pid, parent_tid, at):
        pid = at.get("pid", self.pid)
        self.add(kind, struct.pack("<4iQ", pid, parent_pid, at.get("tid", pid), parent_tid,
                                   at.get("time", 1)), **at)

    def fork(self, parent_pid, parent_tid=None, **at):
        self._task(7, parent_pid, parent_tid or parent_pid, at)

    def exit(self, **at):
        self._task(4, 1, 1, at)

    def lost(self, count, **at):
        self.add(2, words(at.get("event", 0) + 1, count), **at)

    def sample(self, ip, chain=(), regs=(), stack=b"", period=1000000, misc=USER, abi=2, **at):
        """`regs` are the values of the event's mask. `at` may hold read, raw and branch_stack."""
        copy = words(len(padded(stack))) + padded(stack) + (words(len(stack)) if stack else b"")
        self.records.append(record(9, self._fields(
            (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD, READ, CALLCHAIN, RAW,
             BRANCH_STACK, REGS_USER, STACK_USER),
            ip=words(ip), addr=words(0), period=words(period), callchain=words(len(chain), *chain),
            regs_user=words(abi, *regs) if regs else words(0), stack_user=copy, **at), misc))

    def finish_round(self):
        self.records.append(record(68))

    def switch(self, out=False, other=None, **at):
        """With `other`, the (pid, tid) that comes next or came before: a CPU-wide record."""
        self.add(15 if other else 14, struct.pack("<ii", *other) if other else b"", out << 13, **at)

    def itrace_start(self, **at):
        self.add(12, self._ids(at), **at)

    def aux(self, offset, size, flags=0, **at):
        self.add(11, words(offset, size, flags), **at)

    def time_conv(self, shift=0, mult=1, zero=0):
        self.records.append(record(79, words(shift, mult, zero)))

    def auxtrace_info(self, type, *private):
        self.records.append(record(70, words(type, *private)))

    def auxtrace(self, data, offset=0, reference=0, idx=0, tid=-1, cpu=-1):
        data = padded(data)
        body = words(len(data), offset, reference) + struct.pack("<Iiii", idx, tid, cpu, 0)
        self.records.append(record(71, body) + data)

    def build_id(self, path, digits, misc=USER):
        raw = bytes.fromhex(digits)
        body = struct.pack("<i20sB3x", -1, raw, len(raw)) + padded(str(path).encode() + b"\0", 64)
        self.build_ids.append(record(67, body, misc | 1 << 15))

    def _all_features(self):
        names = struct.pack("<II", len(self.events), ATTR_BYTES) + b"".join(
            attr + struct.pack("<I", 1) + string(name) + words(index + 1)
            for index, (name, attr, _) in enumerate(self.events))
        return {**self.features, 12: names}

    def _aux_index(self, start):
        rows = []
        for data in self.records:
            if data[0] == 71:
                rows += [start, 48]
            start += len(data)
        return {18: words(len(rows) // 2, *rows)} if rows else {}

    def file(self, path):
        count = len(self.events)
        attrs = b"".join(attr + words(104 + 8 * index, 8)
                         for index, (_, attr, _) in enumerate(self.events))
        data, start = b"".join(self.records), 104 + 8 * count + len(attrs)
        features = {**self._all_features(), **self._aux_index(start)}
        if self.build_ids:
            features[2] = b"".join(self.build_ids)
        table, bodies = b"", b""
        for bit in sorted(features):
            table += words(start + len(data) + 16 * len(features) + len(bodies), len(features[bit]))
            bodies += features[bit]
        header = b"PERFILE2" + words(104, ATTR_BYTES + 16, 104 + 8 * count, len(attrs), start,
                                     len(data), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
        path = pathlib.Path(path)
        path.write_bytes(header + words(*range(1, count + 1)) + attrs + data + table + bodies)
        return path

    def pipe(self, path):
        attrs = [record(64, attr + words(index + 1))
                 for index, (_, attr, _) in enumerate(self.events)]
        features = [record(80, words(bit) + padded(body))
                    for bit, body in sorted(self._all_features().items())]
        path = pathlib.Path(path)
        path.write_bytes(b"".join([b"PERFILE2", words(16), *attrs, *features, *self.build_ids,
                                   *self.records]))
        return path
