"""What a MIDI clip plays, as a MIDI file. Times are in quarter notes."""

from __future__ import annotations

import math
import struct
from typing import Any, NamedTuple

TICKS_PER_BEAT = 15360
LONGEST_REST_S = 30
"""A render does not count a longer closing rest as part of a loop."""
_LOOP_METERS = {(4, 4): "4/4", (2, 4): "4/4", (2, 2): "4/4", (3, 4): "3/4", (6, 8): "6/8", (12, 8): "6/8"}


class Region(NamedTuple):
    """How an audio clip plays its file: from `start` to `end`, and then from `loop_start` if it has one."""

    start: float
    end: float
    loop_start: float | None


class Performance(NamedTuple):
    midi: bytes
    region: Region | None
    """`None` to play the whole file once."""
    folded: bool = False
    """The render must fold its tail onto its start."""


def loop_meter(meter: tuple[int, int]) -> str | None:
    """The meter of loops that fit a project's bars, if there is one."""
    return _LOOP_METERS.get(meter)


def performance(clip: Any, meter: tuple[int, int], bpm: float) -> Performance | None:
    """`None` if no note sounds."""
    # With Loop off, Live gives the start and end markers as `loop_start` and `loop_end`.
    first, loop = clip.start_marker if clip.looping else clip.loop_start, clip.loop_end - clip.loop_start
    region, folded = None, False
    if clip.is_arrangement_clip:
        length = clip.end_time - clip.start_time
    elif not clip.looping:
        length = loop
    else:
        rest_s = (loop - max((end for _, end, _, _ in _played(clip, clip.loop_start, loop)), default=0)) * 60 / bpm
        folded = first >= clip.loop_start and loop % 0.5 == 0 and rest_s < LONGEST_REST_S
        if folded:
            meter = meter if loop % (4 * meter[0] / meter[1]) == 0 and meter[1] <= 8 else (1, 8)
            first, length, region = clip.loop_start, loop, Region(first - clip.loop_start, loop, 0.0)
        else:  # A lead-in, or a loop off the grid: the second time round is looped, under the first one's tail.
            length = clip.loop_end - first + loop
            region = Region(0.0, length, length - loop)
    notes = _played(clip, first, length)
    return Performance(_midi_file(notes, length, meter), region, folded) if notes else None


def _played(clip: Any, first: float, length: float) -> list[tuple[float, float, int, int]]:
    """Start, end, key and velocity, for `length` from the clip's beat `first`. An edge cuts the notes across it."""
    notes, played, now = [note for note in clip.get_all_notes_extended() if not note.mute], [], 0.0
    first = first if first < clip.loop_end else clip.loop_start
    while length - now > 1 / TICKS_PER_BEAT:
        last = min(clip.loop_end, first + length - now)
        for note in notes:
            start, end = max(note.start_time, first), min(note.start_time + note.duration, last)
            if end - start > 1 / TICKS_PER_BEAT:
                played.append((now + start - first, now + end - first, note.pitch, max(round(note.velocity), 1)))
        now, first = now + last - first if clip.looping else length, clip.loop_start
    return played


def _midi_file(notes: list[tuple[float, float, int, int]], length: float, meter: tuple[int, int]) -> bytes:
    """On one tick, note-offs sort before note-ons, and the end of the track last."""
    events = [(length, b"\xff\x2f\x00")]
    for start, end, key, velocity in notes:
        events += [(start, bytes([0x90, key, velocity])), (end, bytes([0x80, key, 0]))]
    track, now = [b"\x00\xff\x58\x04" + bytes([meter[0], int(math.log2(meter[1])), 24, 8])], 0
    for tick, message in sorted((round(min(beat, length) * TICKS_PER_BEAT), message) for beat, message in events):
        wait, now = tick - now, tick
        track.append(bytes([*(0x80 | wait >> bits & 0x7F for bits in (21, 14, 7) if wait >> bits), wait & 0x7F]))
        track.append(message)
    body = b"".join(track)
    return struct.pack(">4sI3H4sI", b"MThd", 6, 0, 1, TICKS_PER_BEAT, b"MTrk", len(body)) + body
