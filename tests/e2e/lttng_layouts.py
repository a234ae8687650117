"""Generated traces in the layouts that LTTng-UST has on machines other than this one."""

import dataclasses
import re
import uuid

UUID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
ENTRY, EXIT, NOTE, RARE = 0, 1, 2, 70000


@dataclasses.dataclass
class Layout:
    word_bits: int = 64
    order: str = "little"
    aligned: bool = False
    large: bool = False
    frequency: int = 10**9
    minor: int = 13
    uuid = UUID

    def integer(self, bits, extra=""):
        align = 1 if bits % 8 else bits if self.aligned else 8
        return f"integer {{ size = {bits}; align = {align}; {extra}}}"

    def events(self):
        u8, u32, u64, word = map(self.integer, (8, 32, 64, self.word_bits))
        return {
            ENTRY: ("lttng_ust_cyg_profile_fast:func_entry", f"{word} _addr;"),
            EXIT: ("lttng_ust_cyg_profile_fast:func_exit", ""),
            NOTE: ("app:note", f"string _text; {u8} __n; {u32} _list[ __n ]; {u64} _last;"),
            RARE: ("app:rare", f"{u8} _small; struct {{ }} align(32) _pad; {u64} _wide;"),
        }

    def metadata(self):
        u8, u32, u64, word = map(self.integer, (8, 32, 64, self.word_bits))
        id_bits, time_bits = (16, 32) if self.large else (5, 27)
        short_time, time = (self.integer(bits, "map = clock.monotonic.value; ")
                            for bits in (time_bits, 64))
        return f"""/* CTF 1.8 */
trace {{ major = 1; minor = 8; uuid = "{self.uuid}"; byte_order = {self.order[0]}e;
    packet.header := struct {{
        {u32} magic; {u8} uuid[16]; {u32} stream_id; {u64} stream_instance_id; }}; }};
env {{ hostname = "board"; domain = "ust"; tracer_name = "lttng-ust"; tracer_major = 2;
    tracer_minor = {self.minor}; }};
clock {{ name = "monotonic"; freq = {self.frequency}; offset = {1700000000 * self.frequency + 5};
    }};
stream {{ id = 0;
    event.header := struct {{
        enum : {self.integer(id_bits)} {{
            compact = 0 ... {2**id_bits - 2}, extended = {2**id_bits - 1} }} id;
        variant <id> {{
            struct {{ {short_time} timestamp; }} compact;
            struct {{ {u32} id; {time} timestamp; }} extended; }} v;
    }} align({self.header_align() * 8});
    packet.context := struct {{ {time} timestamp_begin; {time} timestamp_end; {u64} content_size;
        {u64} packet_size; {u64} packet_seq_num; {word} events_discarded; {u32} cpu_id; }};
    event.context := struct {{ {self.integer(32, "signed = 1; ")} _vtid; {word} _ip; }}; }};
""" + "".join(f'event {{ name = "{name}"; id = {id}; stream_id = 0;\n'
              f"    fields := struct {{ {fields} }}; }};\n"
              for id, (name, fields) in self.events().items())

    def header_align(self):
        return 1 if not self.aligned else 2 if self.large else 4

    def align(self, data, size):
        data += bytes(-len(data) % size if self.aligned else 0)

    def put(self, data, size, *values):
        self.align(data, size)
        for value in values:
            data += value.to_bytes(size, self.order)

    def put_header(self, data, id, time, previous):
        self.align(data, self.header_align())
        time_bits = 32 if self.large else 27
        low = time % 2**time_bits
        if id == RARE or time - previous >= 2**time_bits:
            data += b"\xff\xff" if self.large else b"\x1f" if self.order == "little" else b"\xf8"
            self.align(data, 8)
            self.put(data, 4, id)
            self.put(data, 8, time)
        elif self.large:
            self.put(data, 2, id)
            self.put(data, 4, low)
        else:
            self.put(data, 4, low << 5 | id if self.order == "little" else id << 27 | low)

    def put_event(self, data, id, tid):
        word = self.word_bits // 8
        self.align(data, word)
        self.put(data, 4, tid)
        self.put(data, word, 0x1000)
        if id == ENTRY:
            self.put(data, word, 0x1000)
        elif id == NOTE:
            self.align(data, 8)
            data += b"note\0\2"
            self.put(data, 4, 7, 8)
            self.put(data, 8, 2**63)
        elif id == RARE:
            self.align(data, 8)
            data += bytes(-len(data) % 4) + b"\1\0\0\0"
            self.put(data, 8, 9)

    def packet(self, cpu, begin, end, events, sequence=0, discarded=0):
        """`events` holds (id, time) pairs, all of thread 100 + cpu."""
        def head(content_bytes, size_bytes):
            data = bytearray()
            self.put(data, 4, 0xC1FC1FC1)
            data += self.uuid.bytes
            self.put(data, 4, 0)
            self.put(data, 8, cpu, begin, end, content_bytes * 8, size_bytes * 8, sequence)
            self.put(data, self.word_bits // 8, discarded)
            self.put(data, 4, cpu)
            return data

        data, previous = head(0, 0), begin
        for id, time, *values in events:
            self.put_header(data, id, time, previous)
            self.put_event(data, id, 100 + cpu, *values)
            previous = time
        padding = bytes(-len(data) % 64)
        start = head(len(data), len(data) + len(padding))
        return bytes(start + data[len(start):] + padding)

    def write(self, directory, *streams):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "metadata").write_text(self.metadata())
        for cpu, stream in enumerate(streams):
            (directory / f"calls_{cpu}").write_bytes(stream)
        return directory

    def random_stream(self, cpu, random, packets=4):
        """Has equal times, wrapping times, long pauses, empty packets and both kinds of loss."""
        data, time, sequence, discarded = b"", 1000, 0, 0
        for _ in range(packets):
            begin, events = time, []
            for _ in range(random.choice((0, 5, 20))):
                time += random.choice((0, 0, 0, 1, 2**26, 2**27 - 1, 2**27, 2**32 - 1, 2**32))
                events.append((random.choice((ENTRY, EXIT, NOTE, RARE)), time))
            time += random.choice((0, 3))
            sequence += random.choice((1, 1, 3))
            discarded += random.choice((0, 0, 17))
            data += self.packet(cpu, begin, time, events, sequence, discarded)
        return data


class KernelLayout(Layout):
    """An event is (id, time, values of its fields...). No context says which thread it is of."""

    SWITCH, WAKING, READ, READ_DONE, INTERRUPT, INTERRUPT_DONE = range(6)
    uuid = uuid.UUID(int=1)

    def events(self):
        number = self.integer(64, "signed = 1; ")
        classes = [
            ("sched_switch", "prev_tid", "prev_state", "next_tid"),
            ("sched_waking", "tid"), ("syscall_entry_read", "fd"), ("syscall_exit_read", "ret"),
            ("irq_softirq_entry", "vec"), ("irq_softirq_exit", "vec")]
        return {id: (name, "".join(f"{number} _{field}; " for field in fields))
                for id, (name, *fields) in enumerate(classes)}

    def metadata(self):
        text = super().metadata().replace('"ust"', '"kernel"').replace("lttng-ust", "lttng-modules")
        return text.replace(re.search(r"event\.context := .*?_ip; };", text)[0], "")

    def put_event(self, data, id, tid, *values):
        self.put(data, 8, *values)
