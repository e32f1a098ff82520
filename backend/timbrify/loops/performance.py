"""Plays an arrangement in a key: degrees become MIDI keys, and steps become swung times in beats."""

import numpy as np
from numpy.typing import NDArray

from timbrify.loops.arrangement import FLAT, SLIDE, SNARE, STEPS, Arrangement, Event, chord_under
from timbrify.loops.harmony import Chord, Key, voicing
from timbrify.loops.header import Header

BEAT_NOTE = np.dtype([("start", "f8"), ("length", "f8"), ("key", "u1"), ("velocity", "u1"), ("slide", "?")])
"""A note in quarter-note beats. With `slide`, the pitch glides in from the note before."""
Notes = NDArray[np.void]

LOWEST_BASS_ROOT = 29
LOWEST_MELODY_TONIC = 61
_LAG_BEATS = 0.04
_STRUM_BEATS = 0.035
_Row = tuple[float, float, int, int, bool]


def perform(arrangement: Arrangement, tonic: int) -> dict[str, Notes]:
    """Each playing part's notes, in order of start. None starts or ends outside the loop."""
    key = Key(tonic, arrangement.header.mode)
    parts = {}
    for part, events in arrangement.events.items():
        rows = _drums(arrangement, events) if part == "drums" else _pitched(arrangement, part, key)
        if rows:
            notes = np.array(sorted(rows), BEAT_NOTE)
            notes["length"] = np.minimum(notes["length"], len(arrangement.harmony) - notes["start"])
            parts[part] = notes
    return parts


def step_beats(step: float, header: Header, triplets: set[int]) -> float:
    """When a step, or a place between two, falls."""
    beat, within = divmod(step, STEPS)
    if beat in triplets:
        return beat + min(within / 3, 1)
    half = 0.5 + header.swing_8th / 6
    share = 0.5 + header.swing_16th / 6
    edges = (0, half * share, half, half + (1 - half) * share, 1)
    index = int(within)
    return beat + edges[index] + (within - index) * (edges[index + 1] - edges[index])


def _drums(arrangement: Arrangement, events: list[Event]) -> list[_Row]:
    header, triplets = arrangement.header, arrangement.triplets.get("drums", set())
    rows = []
    for step, key, velocity, _, roll in events:
        late = _LAG_BEATS * header.lag * (key in (SNARE, 37, 39) and step > 0)
        for hit in range(roll + 1):
            start = step_beats(step + hit / (roll + 1), header, triplets) + late
            rows.append((start, 0.2 / (roll + 1), key, round(velocity * (0.82 if hit else 1)), False))
    return rows


def _pitched(arrangement: Arrangement, part: str, key: Key) -> list[_Row]:
    header, harmony, events = arrangement.header, arrangement.harmony, arrangement.events[part]
    triplets = arrangement.triplets.get(part, set())
    rows: list[_Row] = []
    ringing: dict[int, int] = {}
    for index, event in enumerate(events):
        following = events[index + 1] if index + 1 < len(events) else Event(STEPS * len(harmony), 0)
        beat = chord_under(event, harmony)
        start = step_beats(event.step, header, triplets)
        end = step_beats(_last_step(event, following, beat, arrangement, part), header, triplets)
        if part == "chords":
            centre, tones = arrangement.register[beat], harmony[beat].pitch_classes(key)
            voices = voicing(tones, centre, spread=header.spread, rootless=header.rootless)
            octave, voice = divmod(event.value - 1, len(voices))
            keys = [voices[voice] + 12 * octave] if event.value else list(voices)
            if header.strum > 0.3 and event.step % STEPS and event.length < 4:
                keys.reverse()  # Off the beat, a strumming hand is on its way up.
            start += _LAG_BEATS * header.lag * (event.step > 0)
        else:
            keys = [line_key(event, harmony[beat], key, part, header.follows)]
        for order, pitch in enumerate(keys):
            onset = start + min(order * _STRUM_BEATS * header.strum, max(end - start, 0) / 2)
            if pitch in ringing:
                earlier = rows[ringing[pitch]]
                rows[ringing[pitch]] = (earlier[0], max(min(earlier[1], onset - earlier[0]), 0.01), *earlier[2:])
            ringing[pitch] = len(rows)
            velocity = event.velocity - (0 if pitch == max(keys) else 7)
            rows.append((onset, max(end - onset, 0.05), pitch, velocity, event.ornament == SLIDE and index > 0))
    return rows


def _last_step(event: Event, following: Event, beat: int, arrangement: Arrangement, part: str) -> float:
    """A note stops at the next one (unless it is a picked chord tone) and when the chord that it spells is over."""
    harmony = arrangement.harmony
    limit = STEPS * len(harmony) if part == "chords" and event.value else following.step
    if part != "melody" or arrangement.header.follows:
        change = next((later for later in range(beat, len(harmony)) if harmony[later].root != harmony[beat].root), None)
        limit = limit if change is None else min(limit, STEPS * change)
    enough = 0.55 if event.length > 6 and part != "melody" else 0.87  # A pad that stops short sounds like a slip.
    legato = event.length > enough * (limit - event.step) or following.ornament == SLIDE
    return limit if legato else event.step + event.length


def line_key(event: Event, chord: Chord, key: Key, part: str, follows: bool) -> int:
    """The MIDI key of a bass or melody note."""
    if part == "bass":
        root = chord.semitones(chord.root, key.mode)
        pitch = LOWEST_BASS_ROOT + (key.tonic + root - LOWEST_BASS_ROOT) % 12
        pitch += chord.semitones(chord.root + event.value, key.mode) - root
        pitch += 12 * (pitch < LOWEST_BASS_ROOT - 1)
    else:
        degree = event.value + (chord.nearest_root if follows else 0)
        pitch = LOWEST_MELODY_TONIC + (key.tonic - LOWEST_MELODY_TONIC) % 12 + chord.semitones(degree, key.mode)
    return pitch - (event.ornament == FLAT)
