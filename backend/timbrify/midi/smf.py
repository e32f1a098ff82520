"""The bytes of a Standard MIDI File to a table of events. What cannot be read is skipped and counted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from timbrify.errors import InputError
from timbrify.midi import limits

Events = NDArray[np.void]
EVENT = np.dtype(
    [("tick", "i8"), ("value", "i4"), ("size", "i4"), ("track", "i2"), ("status", "u1"), ("number", "u1")], align=True
)
"""`number` is the first data byte, or a meta event's type. `value` is the second, or where a payload starts."""

NOTE_OFF, NOTE_ON, KEY_PRESSURE, CONTROL, PROGRAM, PRESSURE, BEND, SYSEX = range(0x80, 0x100, 0x10)
SYSEX_MORE, META = 0xF7, 0xFF
TRACK_NAME, INSTRUMENT_NAME, PORT, END_OF_TRACK, TEMPO, METER = 0x03, 0x04, 0x21, 0x2F, 0x51, 0x58

_OTHER_FORMATS = {
    rb"RIFF....WAVE|RF64": "WAV audio",
    rb"FORM....AIF": "AIFF audio",
    rb"fLaC": "FLAC audio",
    rb"OggS": "Ogg audio",
    rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]": "MP3 audio",
    rb"....ftyp": "M4A or MP4 audio",
    rb"SMF2CLIP": "a MIDI 2.0 clip",
    rb"PK\x03\x04|\x1f\x8b": "an archive or a DAW project",
    rb"(?i)\s*<(!doctype html|html)": "a web page",
}


@dataclass(frozen=True)
class MidiFile:
    data: bytes
    events: Events
    """In order of tick, then of track, then as written."""
    end_ticks: list[int]
    """By track."""
    division: int
    warnings: tuple[str, ...]

    def metas(self, kind: int, least_size: int = 1) -> Events:
        metas = self.events[self.events["status"] == META]
        return metas[(metas["number"] == kind) & (metas["size"] >= least_size)]

    def payload(self, event: np.void) -> bytes:
        return self.data[event["value"] : event["value"] + event["size"]]

    def payload_byte(self, events: Events, index: int) -> NDArray[np.int64]:
        return np.frombuffer(self.data, np.uint8)[events["value"] + index].astype(np.int64)

    def first_by_track(self, kind: int) -> dict[int, bytes]:
        """The payload of each track's first meta event of this kind."""
        metas = self.metas(kind)
        firsts = metas[np.unique(metas["track"], return_index=True)[1]]
        return {int(event["track"]): self.payload(event) for event in firsts}


def decode(data: bytes) -> MidiFile:
    data = _unwrap(data)
    in_sequence, division = data[8:10] == b"\0\2", int.from_bytes(data[12:14])
    raw, events = np.frombuffer(data, np.uint8), np.empty(len(data) // 2, EVENT)
    count, skipped, cut_short = 0, 0, False
    end_ticks: list[int] = []
    for track, (start, stop) in enumerate(_track_chunks(data)):
        tick = end_ticks[-1] if in_sequence and end_ticks else 0
        count, tick, stray, ended = _decode_track(raw, start, stop, track, tick, events, count)
        end_ticks.append(tick)
        skipped += stray
        cut_short |= not ended
    if not end_ticks:
        raise InputError("it has a MIDI header but no tracks; export it again")
    events = events[:count]
    limits.NOTES.check(np.count_nonzero(is_note_on(events)))
    warnings = [f"Skipped {skipped} damaged or misplaced MIDI messages."] if skipped else []
    if cut_short:
        warnings.append("A track is cut short; it plays up to where it ends.")
    return MidiFile(data, events.take(np.argsort(events["tick"], kind="stable")), end_ticks, division, tuple(warnings))


def is_note_on(events: Events) -> NDArray[np.bool_]:
    return (events["status"] & 0xF0 == NOTE_ON) & (events["value"] > 0)


def _unwrap(data: bytes) -> bytes:
    """The file from its header on, without an RMID or MacBinary wrapper."""
    if not data:
        raise InputError("it is empty")
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, data, re.DOTALL):
            hint = "; audio goes in as the timbre's example (--like)" if kind.endswith("audio") else ""
            raise InputError(f"it is {kind}, not a Standard MIDI File{hint}")
    limits.FILE_BYTES.check(len(data))
    if data[8:12] == b"RMID" and (chunk := re.search(rb"data(....)(?=MThd)", data, re.DOTALL)):
        data = data[chunk.end() :][: int.from_bytes(chunk[1], "little")]
    start = data.find(b"MThd", 0, 1024)
    if start < 0:
        raise InputError("it is not a MIDI file: it has no MThd header")
    return data[start:]


def _track_chunks(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each track's events lie. A stated length is believed when a chunk or the file's end follows it."""
    at, chunks = 0, 0
    while at + 8 <= len(data):
        limits.CHUNKS.check(chunks := chunks + 1)
        stop = at + 8 + int.from_bytes(data[at + 4 : at + 8])
        if stop != len(data) and not re.fullmatch(rb"[A-Z][\w ]{3}", data[stop : stop + 4]):
            found = data.find(b"MTrk", at + 8)
            stop = found if found >= 0 else len(data)
        if data[at : at + 4] == b"MTrk":
            yield at + 8, stop
        at = stop


@njit(cache=True, nogil=True)
def _quantity(raw: NDArray[np.uint8], at: int, stop: int) -> tuple[int, int]:
    """A variable-length number of at most four bytes, and the position after it."""
    value = 0
    for position in range(at, min(at + 4, stop)):
        value = value << 7 | raw[position] & 0x7F
        if raw[position] < 0x80:
            return value, position + 1
    return value, min(at + 4, stop)


@njit(cache=True, nogil=True)
def _decode_track(
    raw: NDArray[np.uint8], at: int, stop: int, track: int, tick: int, events: Events, count: int
) -> tuple[int, int, int, bool]:
    """Append to `events[:count]`. Returns the new count, the last tick, the messages skipped, and whether it ended."""
    running, skipped = 0, 0
    while at < stop:
        delta, at = _quantity(raw, at, stop)
        if at >= stop:
            break
        tick += delta
        status, number, value, size = running, 0, 0, 0
        if raw[at] >= 0x80:
            status = raw[at]
            at += 1
        if status in (META, SYSEX, SYSEX_MORE):
            if status == META and at < stop:
                number = raw[at]
                at += 1
                if number == END_OF_TRACK:
                    return count, tick, skipped, True
            size, value = _quantity(raw, at, stop)
            at = value + size
        elif status > SYSEX or status == 0:  # A message meant for a cable, or data with no status before it.
            at += 2 if status == 0xF2 else 1 if status in (0, 0xF1, 0xF3) else 0
            skipped += 1
            continue
        else:
            running, length = status, 1 if PROGRAM <= status < BEND else 2
            at += length
            if at <= stop:
                number, value = raw[at - length], min(raw[at - 1], 127)
            if number > 127:
                skipped += 1
                continue
        if at <= stop:
            event = events[count]
            event["tick"], event["track"], event["status"] = tick, track, status
            event["number"], event["value"], event["size"] = number, value, size
            count += 1
    return count, tick, skipped, False
