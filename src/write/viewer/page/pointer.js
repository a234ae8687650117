// A pointer is a mark that the page adds to a part as it hands it to Perfetto.
//
// Perfetto unfolds and scrolls to the thread of the slice that its address selects. But it finds
// that slice by its time alone, and takes the first. So where a moment has no mark on a thread, or
// has several, the page puts one of its own first in the file, on a lane beside the thread.
'use strict';

// Field numbers, as in src/write/perfetto/fields.h.
const TRACE_PACKET = 1;
const PACKET = {timestamp: 8, sequence: 10, event: 11, track: 60};
const TRACK = {uuid: 1, name: 2, process: 3, thread: 4, parent: 5};
const EVENT = {type: 9, track: 11, name: 23};
const PID = 1, TID = 2, INSTANT = 3;

const POINTER_SEQUENCE = 1 << 20;
const POINTER_UUID = 2 ** 40;

function varint(number) {
  const bytes = [];
  let rest = BigInt(number);
  for (; rest > 127n; rest >>= 7n)
    bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

// A protocol buffer, from an object whose keys are field numbers. Undefined fields are left out.
function protobuf(fields) {
  return Object.entries(fields).flatMap(([field, value]) => {
    if (value === undefined)
      return [];
    if (typeof value === 'number' || typeof value === 'bigint')
      return [...varint(field << 3), ...varint(value)];
    const bytes = typeof value === 'string' ? new TextEncoder().encode(value) : protobuf(value);
    return [...varint(field << 3 | 2), ...varint(bytes.length), ...bytes];
  });
}

// Yields [number, value] for each varint and each run of bytes in a protocol buffer.
function* fieldsOf(bytes) {
  let at = 0;
  const next = () => {
    let value = 0;
    for (let unit = 1, byte = 128; byte > 127; unit *= 128)
      value += ((byte = bytes[at++]) & 127) * unit;
    return value;
  };
  while (at < bytes.length) {
    const key = next(), value = next();
    yield [key >> 3, (key & 7) === 2 ? bytes.subarray(at, at += value) : value];
  }
}

function fieldOf(bytes, wanted) {
  for (const [number, value] of fieldsOf(bytes)) {
    if (number === wanted)
      return value;
  }
}

// The uuid that the part gives to the thread; or without `tid`, to the process.
function findOwner(part, pid, tid) {
  const [kind, field, id] = tid ? [TRACK.thread, TID, tid] : [TRACK.process, PID, pid];
  for (const [, packet] of fieldsOf(new Uint8Array(part))) {
    const track = fieldOf(packet, PACKET.track), owner = track && fieldOf(track, kind);
    if (owner && fieldOf(owner, field) === id)
      return fieldOf(track, TRACK.uuid);
  }
}

// Returns a copy of `part`, an ArrayBuffer, with a mark called `name` at Perfetto's time `ts`.
function withPointer(part, {ts, name, lane, pid, tid}) {
  const packet = fields =>
    protobuf({[TRACE_PACKET]: {[PACKET.sequence]: POINTER_SEQUENCE, ...fields}});
  const parent = pid && findOwner(part, pid, tid);
  const track = {[TRACK.uuid]: POINTER_UUID, [TRACK.name]: lane, [TRACK.parent]: parent};
  const mark = {[EVENT.type]: INSTANT, [EVENT.track]: POINTER_UUID, [EVENT.name]: name};
  const pointer = [...packet({[PACKET.track]: track}),
                   ...packet({[PACKET.timestamp]: ts, [PACKET.event]: mark})];
  const whole = new Uint8Array(pointer.length + part.byteLength);
  whole.set(pointer);
  whole.set(new Uint8Array(part), pointer.length);
  return whole.buffer;
}
