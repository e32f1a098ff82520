"""Reads the user's own chords, bass line or tune into the arrangement latent, for the model to fill in round it."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify.loops.arrangement import DEGREES, FLAT, LANES, STEPS, Arrangement, Event, Mask, chord_under, encode, known
from timbrify.loops.harmony import BARS, MEMBERS, MODES, Chord, Key, Meter, beats_per_bar, spell
from timbrify.loops.header import FEEL, FIELDS, ON, Header, Palette
from timbrify.loops.performance import BEAT_NOTE, Notes, line_key, step_beats
from timbrify.loops.prompt import check_limits
from timbrify.loops.take import Take
from timbrify.score import Score

_HIGHEST_BASS = 52
_LEAST_IN_KEY = 0.8
_INTERVALS = {1: (2,), 2: (3, 4), 3: (5,), 5: (9,), 6: (10, 11)}
"""The semitones that each of `MEMBERS` may lie above the root."""


@dataclass(frozen=True, eq=False)
class Guide:
    part: str
    notes: Notes
    key: Key
    meter: Meter
    bars: int
    bpm: float
    latent: Floats
    mask: Mask

    def apply(self, take: Take) -> Take:
        """`take` with the user's notes, exactly as they were played, in place of the latent's version of them."""
        return replace(take, notes=take.notes | {self.part: self.notes}, own_part=self.part)


def guide_from_score(
    score: Score, *, part: str | None = None, key: Key | None = None, bpm: float | None = None
) -> Guide:
    """All the pitched notes of `score` become one part. Unless `part` and `key` are given, the notes decide them."""
    bpm = bpm or score.bpm
    check_limits(bpm, score.meter, None)
    per_bar = beats_per_bar(score.meter)
    notes, bars = _notes_and_bars(score, per_bar)
    part, key = part or _likely_part(notes), _checked_key(notes, key)
    harmony = _bass_harmony(notes, key, per_bar, bars) if part == "bass" else _harmony(notes, key, per_bar, bars)
    swing = _swing(notes["start"])
    header = Header(bpm, key.mode, score.meter, bars, swing.get("swing_8th", 0), swing.get("swing_16th", 0))
    register = [int(np.clip(np.median(notes["key"]), 50, 72))] * len(harmony)
    latent = encode(
        Arrangement(header, harmony, register, {part: _events(notes, part, key, header, harmony)}), Palette({})
    )

    _, mask = known(score.meter, bars, bpm=bpm, mode=key.mode)
    mask[1:, LANES[part]] = mask[1:, LANES["harmony"]] = True
    if part == "bass":  # A bass line names the roots, and leaves the chords' colours open.
        mask[1:, 7 : 7 + len(MEMBERS)] = False
    latent[0, FIELDS[part].start], mask[0, FIELDS[part].start] = 2 * ON, True
    for name in [dial.name for dial in FEEL if dial.name in swing] + ["follows"] * (part == "melody"):
        mask[0, FIELDS[name]] = True
    return Guide(part, notes, key, score.meter, bars, bpm, latent, mask)


def _notes_and_bars(score: Score, per_bar: int) -> tuple[Notes, int]:
    pitched = [track.notes for track in score.tracks if not track.drums and len(track.notes)]
    if not pitched:
        raise InputError("The MIDI file has no pitched notes to accompany. Give it chords or a bass line.")
    played = np.sort(np.concatenate(pitched), order="start_s")
    notes = np.zeros(len(played), BEAT_NOTE)
    notes["start"], notes["key"], notes["velocity"] = (
        played["start_s"] * score.bpm / 60,
        played["key"],
        played["velocity"],
    )
    ends = played["end_s"] * score.bpm / 60
    started = int((notes["start"].max() + 0.1) // per_bar) + 1
    lasts = max(started, round(ends.max() / per_bar), round(score.loop_s * score.bpm / 60 / per_bar))
    bars = next((count for count in BARS if count >= started), None)
    if bars is None or bars > lasts:
        raise InputError(f"The MIDI file is {lasts} bars long. To be accompanied it must be 1, 2, 4, 8 or 16.")
    bars = lasts if lasts in BARS and ends.max() > bars * per_bar + 1 else bars
    notes["length"] = np.maximum(np.minimum(ends, bars * per_bar) - notes["start"], 0.02)
    return notes, bars


def _likely_part(notes: Notes) -> str:
    sounding = np.searchsorted(notes["start"], notes["start"] + 0.75 * notes["length"]) - np.arange(len(notes))
    if sounding.mean() > 1.4:
        return "chords"
    return "bass" if np.median(notes["key"]) <= _HIGHEST_BASS else "melody"


def _chroma(notes: Notes, start: float, end: float) -> Floats:
    """Each pitch class's share of the sound between two beats."""
    heard = np.clip(np.minimum(notes["start"] + notes["length"], end) - np.maximum(notes["start"], start), 0, None)
    chroma = np.bincount(notes["key"] % 12, heard * (heard > 0.15 * np.minimum(notes["length"], 2)), 12)
    return chroma / max(chroma.sum(), 1e-9)


def _checked_key(notes: Notes, stated: Key | None) -> Key:
    """The key whose scale holds the notes, and among those the one whose tonic chord is heard most and first."""
    chroma = _chroma(notes, 0, np.inf)
    first = int(notes["key"][notes["start"] < notes["start"][0] + 0.25].min()) % 12

    def held(key: Key) -> float:
        return float(chroma[list(key.pitch_classes)].sum())

    def fit(key: Key) -> float:
        return 4 * held(key) + chroma[list(Chord().pitch_classes(key))].sum() + 0.25 * (key.tonic == first)

    found = max((Key(*pair) for pair in product(range(12), ("minor", "major"))), key=fit)
    if stated and held(stated) < _LEAST_IN_KEY * held(found):
        raise InputError(
            f"The MIDI file is not in {stated}: it looks like {found}. Leave the key out, or transpose the file."
        )
    return stated or found


def _harmony(notes: Notes, key: Key, per_bar: int, bars: int) -> list[Chord]:
    """A chord for each half of a 4/4 bar, or for a whole bar of three. Silence keeps the chord before it."""
    span = 2 if per_bar == 4 else 3
    harmony: list[Chord] = []
    for start in range(0, bars * per_bar, span):
        chroma = np.roll(_chroma(notes, start, start + span), -key.tonic)
        before = harmony[-1] if harmony else Chord()
        fresh = set(np.flatnonzero(chroma).tolist()) - set(before.pitch_classes(Key(0, key.mode)))
        if not chroma.any() or (start % per_bar and not fresh):
            harmony += [before] * span
            continue
        under = notes[(notes["start"] < start + span - 0.6) & (notes["start"] + notes["length"] > start + 0.1)]
        lowest = (int(under["key"].min()) - key.tonic) % 12 if len(under) else -1
        harmony += [_name_chord(chroma, lowest, key.mode)] * span
    return harmony


def _name_chord(chroma: Floats, lowest: int, mode: str) -> Chord:
    """`chroma` and `lowest` count from the tonic."""

    def fit(root: int, third: int, fifth: int) -> float:
        triad = [(root + interval) % 12 for interval in (0, third, fifth)]
        present = float(np.minimum(chroma[triad], 0.15) @ (1.3, 1.0, 0.7))
        return (
            present
            + 0.11 * (root == lowest)
            - 0.02 * sum(tone not in MODES[mode] for tone in triad)
            - 0.01 * (fifth == 6)
        )

    shapes = ((root, *shape) for root in range(12) for shape in ((3, 7), (4, 7), (3, 6)))
    root, third, fifth = max(shapes, key=lambda shape: fit(*shape))
    above = np.roll(chroma, -root)
    tones = {step: max(options, key=above.__getitem__) for step, options in _INTERVALS.items()}
    tones = {step: semitones for step, semitones in tones.items() if above[semitones] > 0.06}
    if not tones.keys() & {1, 2, 3}:
        tones[2] = third
    scale = MODES[mode]
    degree = min(range(7), key=lambda degree: (scale[degree] - root) % 12 if root < 11 or 11 in scale else 6 - degree)
    return spell(degree, root, {0: 0, 4: fifth} | tones, mode)


def _bass_harmony(notes: Notes, key: Key, per_bar: int, bars: int) -> list[Chord]:
    """A bar's first note is its root. Mid-bar, a new one comes if the line leaves the chord and stays."""
    harmony: list[Chord] = []
    span = 2 if per_bar == 4 else 3
    for start in range(0, bars * per_bar, span):
        chord = harmony[-1] if harmony else Chord()
        ahead = notes[(notes["start"] + notes["length"] > start + 0.2) & (notes["start"] < start + span - 0.1)]
        if len(ahead):
            on_the_beat = np.abs(ahead["start"] - start) < 0.15
            first = int(ahead["key"][on_the_beat.argmax()]) % 12
            stays = _chroma(notes, start, start + span)[first] > 0.7 and first not in chord.pitch_classes(key)
            if start % per_bar == 0 or stays:
                root = (first - key.tonic) % 12
                chord = _name_chord(np.eye(12)[root], root, key.mode)
        harmony += [chord] * span
    return harmony


def _swing(starts: Floats) -> dict[str, float]:
    """The swing that the off-beats show. A dial that they say nothing of is left out."""
    within = starts % 1
    eighths = within[(within > 0.44) & (within < 0.7)]
    sixteenths = within[((within > 0.2) & (within < 0.37)) | ((within >= 0.7) & (within < 0.88))] % 0.5
    swing = {"swing_8th": 6 * (float(np.median(eighths)) - 0.5)} if len(eighths) else {}
    if len(sixteenths):
        swing = {"swing_8th": 0.0} | swing | {"swing_16th": 12 * (float(np.median(sixteenths)) - 0.25)}
    return {name: min(amount, 1.0) if amount > 0.15 else 0.0 for name, amount in swing.items()}


def _events(notes: Notes, part: str, key: Key, header: Header, harmony: list[Chord]) -> list[Event]:
    """The nearest that the latent can come to the notes: one event a step."""
    grid = np.array([step_beats(step, header, set()) for step in range(STEPS * len(harmony))])
    steps = np.searchsorted((grid[1:] + grid[:-1]) / 2, notes["start"])
    events = []
    for step in np.unique(steps).tolist():
        together = np.sort(notes[steps == step], order="key")
        _, length, pitch, velocity, _ = together[-1 if part == "melody" else 0].item()
        event = Event(step, 0, velocity, max(STEPS * length, 0.5))
        if part != "chords":
            chord = harmony[chord_under(event, harmony)]
            spellings = [
                event._replace(value=degree, ornament=ornament) for ornament in (0, FLAT) for degree in DEGREES.tolist()
            ]
            gaps = [abs(line_key(spelling, chord, key, part, False) - pitch) for spelling in spellings]
            event = min(
                zip(gaps, spellings, strict=True),
                key=lambda pair: (pair[0] % 12, -pair[1].ornament, pair[0] + abs(pair[1].value)),
            )[1]
        events.append(event)
    return events
