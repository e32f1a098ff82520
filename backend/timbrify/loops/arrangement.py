"""The arrangement latent: a header token, then one token for each quarter note, shape (1 + beats, TOKEN_SIZE).

A beat has four steps (sixteenths, or three eighth triplets and an unused step). Pitches are scale degrees, and the
bass counts them from the chord's root, so a latent has no key of its own and a pattern looks the same on every chord.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timbrify.arrays import Floats
from timbrify.loops.harmony import CLASH, MEMBERS, Chord, Meter, beats_per_bar, fits
from timbrify.loops.header import (
    FIELDS,
    HEADER_SIZE,
    ON,
    PARTS,
    Header,
    Palette,
    decode_header,
    encode_field,
    encode_header,
    lay_out,
)

ARRANGEMENT_VERSION = 1
STEPS = 4
KICK, SNARE, HAT = 36, 38, 42
DRUM_LANES = ((KICK, 35), (SNARE, 37), (39, 56), (HAT, 46), (51, 49), (70, 54), (45, 48), (64, 63))
"""General MIDI keys. Two drums that seldom sound together share a lane: the first above zero, the second below."""
SLIDE, FLAT = 1, -1
DEGREES = np.arange(-7, 19)

LANES = lay_out(
    {
        "harmony": 7 + len(MEMBERS) + 7,  # root, members, accidentals
        "drums": 1 + STEPS * (len(DRUM_LANES) + 1),  # triplet; each step: the lanes, a roll
        "bass": 1 + STEPS * 6,  # triplet; each step: onset, length, ornament, three for pitch
        "chords": 2 + STEPS * 3,  # triplet, register; each step: onset, length, voice
        "melody": 1 + STEPS * 6,
    }
)
TOKEN_SIZE = HEADER_SIZE
Mask = NDArray[np.bool_]

_THIRDS = 2 * np.pi * 4 * DEGREES / 7
_HELIX = np.stack([0.3 * (DEGREES - 2), 1.4 * np.cos(_THIRDS), 1.4 * np.sin(_THIRDS)], axis=1)
"""Each degree's height and place on the circle of thirds, where a near miss is most often another chord tone."""
_DRUM_PLACES = {
    key: (lane, sign) for lane, keys in enumerate(DRUM_LANES) for key, sign in zip(keys, (1, -1), strict=True)
}
_ROLL_SIGNS = {HAT: 1, SNARE: -1}
_THRESHOLD = 0.75
_SOFTEST_NOTE = 56
_REPEAT_PULL = 1.6
"""Less than the least squared distance on the helix, so it never moves a pitch that lies on its own code."""


class Event(NamedTuple):
    step: int
    value: int
    """Drums: a key of `DRUM_LANES`. Bass and melody: a degree. Chords: 0 for all voices, or n for the nth lowest."""
    velocity: int = 100
    length: float = 1.0
    """In steps."""
    ornament: int = 0
    """Bass and melody: `SLIDE` into the note, or `FLAT` by a semitone. Hat and snare: 1 or 2 more hits in the step."""


@dataclass(frozen=True)
class Arrangement:
    header: Header
    harmony: list[Chord]
    """One for each beat."""
    register: list[int]
    """The MIDI key that each beat's chord is voiced round."""
    events: dict[str, list[Event]]
    """By part, in order of step. Only drums have several in a step."""
    triplets: dict[str, set[int]] = field(default_factory=dict)
    """The beats that each part divides in three."""


def encode(arrangement: Arrangement, palette: Palette) -> Floats:
    beats = len(arrangement.harmony)
    latent = np.zeros((1 + beats, TOKEN_SIZE), np.float32)
    latent[0] = encode_header(arrangement.header, palette)
    codes = {chord: _encode_chord(chord) for chord in set(arrangement.harmony)}
    latent[1:, LANES["harmony"]] = [codes[chord] for chord in arrangement.harmony]
    for part, events in arrangement.events.items():
        if not events:
            continue
        lane = latent[1:, LANES[part]]
        grid = _encode_drums(events, beats) if part == "drums" else _encode_notes(events, beats, part)
        lane[:, -STEPS * grid.shape[1] :] = grid.reshape(beats, -1)
        lane[list(arrangement.triplets.get(part, ())), 0] = ON
        if part == "chords":
            lane[:, 1] = (np.array(arrangement.register) - 62) / 5
    return latent


def decode(latent: Floats, palette: Palette) -> Arrangement:
    """The valid arrangement nearest to any finite latent. A part that plays has at least one note."""
    header, beats = decode_header(latent[0], palette), len(latent) - 1
    per_bar = beats_per_bar(header.meter)
    bars = [latent[1 + start : 1 + start + per_bar, LANES["harmony"]] for start in range(0, beats, per_bar)]
    harmony = [chord for bar in bars for chord in _decode_chords(bar)]
    events, triplets = {}, {}
    for part in header.channels:
        lane = latent[1:, LANES[part]]
        grid = lane[:, 2 if part == "chords" else 1 :].reshape(beats * STEPS, -1)
        thirds = triplets[part] = set(np.flatnonzero(lane[:, 0] > ON / 2).tolist())
        found = _decode_drums(grid) if part == "drums" else _decode_notes(grid, part, header, harmony)
        events[part] = [event for event in found if event.step % STEPS < 3 or event.step // STEPS not in thirds]
        events[part] = events[part] or [Event(0, KICK if part == "drums" else 0, length=STEPS)]
    centres = 62 + 5 * latent[1:, LANES["chords"].start + 1].reshape(-1, per_bar).mean(1)
    register = np.clip(np.round(centres), 45, 80).astype(int).repeat(per_bar).tolist()
    return Arrangement(header, harmony, register, events, triplets)


def chord_under(event: Event, harmony: list[Chord]) -> int:
    """The beat whose chord an event takes. A note pushed ahead of a beat and held into it takes that beat's."""
    beat, within = divmod(event.step, STEPS)
    ahead = STEPS - within
    return beat + 1 if within >= 2 and event.length >= ahead + 0.9 and beat + 1 < len(harmony) else beat


def clear_length(event: Event, degree: int, harmony: list[Chord], mode: str) -> float:
    """How long a note on a degree of the key can last before a new chord would clash with it."""
    own = chord_under(event, harmony)
    for beat in range(own + 1, min(int(event.step + event.length - 1) // STEPS + 1, len(harmony))):
        chord, first = harmony[beat], harmony[own]
        altered = chord.accidentals[degree % 7] != first.accidentals[degree % 7]
        if chord != first and (altered or fits(chord, mode)[degree % 7] == CLASH):
            return STEPS * beat - event.step
    return event.length


def known(meter: Meter, bars: int, *, bpm: float | None = None, mode: str | None = None) -> tuple[Floats, Mask]:
    """A latent holding only what a request fixes, and the mask of those values."""
    latent = np.zeros((1 + bars * beats_per_bar(meter), TOKEN_SIZE), np.float32)
    mask = np.zeros(latent.shape, np.bool_)
    for name, value in {"meter": meter, "bars": bars, "bpm": bpm, "mode": mode}.items():
        if value is not None:
            latent[0, FIELDS[name]], mask[0, FIELDS[name]] = encode_field(name, value), True
    return latent, mask


def part_mask(lanes: Iterable[str], beats: int) -> Mask:
    """The values that belong to some of `LANES`: their notes and, for parts, their timbre and mix."""
    mask = np.zeros((1 + beats, TOKEN_SIZE), np.bool_)
    for lane in lanes:
        mask[1:, LANES[lane]] = True
        owned = {"chords": ["spread", "rootless", "strum"], "melody": ["follows"]}.get(lane, [])
        for name in [lane, *owned] if lane in PARTS else []:
            mask[0, FIELDS[name]] = True
    return mask


def _strength(velocity: Floats | float) -> Floats | float:
    return 1 + 1.5 * velocity / 127


def _velocity(strength: float) -> int:
    return int(min(max(round((abs(strength) - 1) / 1.5 * 127), 24), 127))


def _encode_chord(chord: Chord) -> list[float]:
    root = [1.5 * ON * (degree == chord.root) for degree in range(7)]
    return root + [ON * (member in chord.members) for member in MEMBERS] + [ON * shift for shift in chord.accidentals]


def _decode_chords(rows: Floats) -> list[Chord]:
    """Beats that nearly agree share one chord, so that a stray value cannot make the harmony flicker."""
    mean = rows.mean(0)
    if np.abs(rows - mean).max() > 0.45 * ON:
        return _decode_chords(rows[: len(rows) // 2]) + _decode_chords(rows[len(rows) // 2 :])
    members = tuple(member for member, code in zip(MEMBERS, mean[7:-7], strict=True) if code > ON / 2)
    accidentals = (np.sign(mean[-7:]) * (np.abs(mean[-7:]) > 0.6 * ON)).astype(int).tolist()
    return [Chord(int(mean[:7].argmax()), members, tuple(accidentals))] * len(rows)


def _encode_drums(events: list[Event], beats: int) -> Floats:
    grid = np.zeros((beats * STEPS, len(DRUM_LANES) + 1), np.float32)
    for step, key, velocity, _, roll in events:
        lane, sign = _DRUM_PLACES[key]
        grid[step, lane] = sign * _strength(velocity)
        if roll:
            grid[step, -1] = _ROLL_SIGNS[key] * (0.5 + roll)
    return grid


def _decode_drums(grid: Floats) -> list[Event]:
    events = []
    for step, lane in np.argwhere(np.abs(grid[:, :-1]) > _THRESHOLD).tolist():
        key = DRUM_LANES[lane][int(grid[step, lane] < 0)]
        roll = int(min(max(_ROLL_SIGNS.get(key, 0) * grid[step, -1], 0), 2))
        events.append(Event(step, key, _velocity(grid[step, lane]), ornament=roll))
    return events


def _encode_notes(events: list[Event], beats: int, part: str) -> Floats:
    """Length and pitch hold until the next onset, so that a note that the model moves by a step is still a good one."""
    steps, values, velocities, lengths, ornaments = np.array(events).T
    steps, values = steps.astype(int), values.astype(int)
    latest = np.searchsorted(steps, np.arange(beats * STEPS), side="right") - 1
    grid = np.zeros((beats * STEPS, 3 if part == "chords" else 6), np.float32)
    grid[steps, 0] = _strength(velocities)
    grid[:, 1] = np.log2(lengths[latest] / 2) / 1.5
    if part == "chords":
        grid[:, 2] = np.where(values > 0, 1 + 0.5 * values, 0)[latest]
    else:
        grid[steps, 2] = ON * ornaments
        grid[:, 3:] = _HELIX[values[latest] - DEGREES[0]]
    return grid


def _strengths(onsets: Floats, lengths: Floats, span: int) -> Floats:
    """The onsets that count, and zero elsewhere.

    A held chord rests on one value. So a silent `span` whose lengths speak of long notes is struck.
    """
    strengths = np.where(onsets > min(_THRESHOLD, max(0.6 * onsets.max(), 0.2)), onsets, 0)
    for start in range(0, len(onsets), span):
        rings = any(step + lengths[step] > start + span / 4 for step in np.flatnonzero(strengths[:start]))
        if not rings and not strengths[start : start + span].any() and np.median(lengths[start : start + span]) > 4.5:
            strengths[start] = _strength(90)
    return strengths


def _decode_notes(grid: Floats, part: str, header: Header, harmony: list[Chord]) -> list[Event]:
    """An unsure pitch repeats the note two bars before it. A tune's held and on-beat notes are never a clash."""
    events: dict[int, Event] = {}
    bar_steps = STEPS * beats_per_bar(header.meter)
    lengths = 2 * 2 ** np.clip(1.5 * grid[:, 1], -2.5, 5)
    strengths = _strengths(grid[:, 0], lengths, bar_steps if part != "melody" else len(grid))
    for step, following in pairwise([*np.flatnonzero(strengths).tolist(), len(grid)]):
        third = float(grid[step, 2])
        event = Event(
            step, 0, max(_velocity(strengths[step]), _SOFTEST_NOTE), float(np.median(lengths[step:following]))
        )
        if part == "chords":
            events[step] = event._replace(value=min(max(round(2 * (third - 1)), 1), 6) if third > 1.25 else 0)
            continue
        costs = np.square(_HELIX - grid[step : min(following, step + 2), 3:].mean(0)).sum(1)
        if earlier := events.get(step - 2 * bar_steps):
            costs[earlier.value - DEGREES[0]] -= _REPEAT_PULL
        if part == "melody" and (event.length > 2.5 or step % STEPS == 0):
            chord = harmony[chord_under(event, harmony)]
            costs[np.take(fits(chord, header.mode), (DEGREES + chord.root * header.follows) % 7) == CLASH] = np.inf
        degree = int(DEGREES[costs.argmin()])
        if part == "melody" and not header.follows:
            event = event._replace(length=clear_length(event, degree, harmony, header.mode))
        ornament = SLIDE if third > ON / 2 else FLAT if third < -0.7 * ON else 0
        events[step] = event._replace(value=degree, ornament=ornament)
    return list(events.values())
