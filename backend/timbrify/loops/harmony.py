"""Keys, meters and chords, spelled in scale degrees so that one arrangement plays in every key."""

from functools import cache
from itertools import product
from typing import NamedTuple

MODES = {
    "major": (0, 2, 4, 5, 7, 9, 11),
    "minor": (0, 2, 3, 5, 7, 8, 10),
    "dorian": (0, 2, 3, 5, 7, 9, 10),
    "phrygian": (0, 1, 3, 5, 7, 8, 10),
    "mixolydian": (0, 2, 4, 5, 7, 9, 10),
    "lydian": (0, 2, 4, 6, 7, 9, 11),
}
TONICS = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
METERS = ((4, 4), (3, 4), (6, 8))
BARS = (1, 2, 4, 8, 16)
BPM_RANGE = (40.0, 240.0)
MEMBERS = (1, 2, 3, 5, 6)
"""What a chord may hold beside its root and fifth, in steps above the root: the 9th, 3rd, 4th, 6th and 7th."""

CHORD_TONE, TENSION, CLASH = range(3)

Meter = tuple[int, int]


class Key(NamedTuple):
    tonic: int
    """A pitch class; C is 0."""
    mode: str

    def __str__(self) -> str:
        return f"{TONICS[self.tonic]} {self.mode}"

    @property
    def pitch_classes(self) -> tuple[int, ...]:
        return tuple((self.tonic + step) % 12 for step in MODES[self.mode])


class Chord(NamedTuple):
    root: int = 0
    """A scale degree; the tonic is 0."""
    members: tuple[int, ...] = (2,)
    accidentals: tuple[int, ...] = (0,) * 7
    """Semitones added to each degree of the key while the chord lasts: a secondary dominant raises one."""

    def semitones(self, degree: int, mode: str) -> int:
        """How far `degree` of the key lies above the tonic under this chord."""
        octave, step = divmod(degree, 7)
        return 12 * octave + MODES[mode][step] + self.accidentals[step]

    @property
    def nearest_root(self) -> int:
        """The root as the degree nearest the tonic, from -3 to 3."""
        return (self.root + 3) % 7 - 3

    def pitch_classes(self, key: Key) -> tuple[int, ...]:
        """The root, the fifth, then the other members."""
        return tuple((key.tonic + self.semitones(self.root + step, key.mode)) % 12 for step in (0, 4, *self.members))


def spell(root: int, root_semitones: int, tones: dict[int, int], mode: str) -> Chord:
    """The chord on degree `root`, so many semitones over the tonic. `tones` maps steps above the root to semitones."""
    accidentals = [0] * 7
    for step, semitones in tones.items():
        degree = (root + step) % 7
        accidentals[degree] = (root_semitones + semitones - MODES[mode][degree] + 6) % 12 - 6
    return Chord(root, tuple(sorted(tones.keys() - {0, 4})), tuple(accidentals))


@cache
def fits(chord: Chord, mode: str) -> tuple[int, ...]:
    """How each degree of the key sits on a chord. A semitone above a chord tone is a clash."""
    tones = {chord.semitones(chord.root + step, mode) % 12 for step in (0, 4, *(chord.members or (2,)))}
    pitches = [chord.semitones(degree, mode) % 12 for degree in range(7)]
    return tuple(CHORD_TONE if pitch in tones else CLASH if (pitch - 1) % 12 in tones else TENSION for pitch in pitches)


def beats_per_bar(meter: Meter) -> int:
    """Quarter notes in a bar. Tempos count quarter notes in every meter, as a DAW's do."""
    return meter[0] * 4 // meter[1]


@cache
def voicing(pitch_classes: tuple[int, ...], centre: int, *, spread: bool, rootless: bool) -> tuple[int, ...]:
    """The inversion of a chord (root and fifth first) that lies nearest MIDI key `centre` and is clear in the bass.

    Chords voiced round a slowly moving centre keep their common tones and move the rest by step.
    """
    root, fifth, *colour = pitch_classes
    if not colour:
        low = centre - 11 + (root - centre + 11) % 12
        return low, low + (fifth - root) % 12, low + 12
    tones = [*colour, fifth, root]
    if rootless and len(tones) > 3:
        tones.remove(root)
    if len(tones) > 4:
        tones.remove(fifth)
    tones = list(dict.fromkeys(tones))
    span = (16 if spread else 7) + len(tones) - 3

    def cost(keys: list[int]) -> float:
        pairs = [(low, high - low) for index, low in enumerate(keys) for high in keys[index + 1 :]]
        mud = sum((gap <= 2 and low < 58) or (gap <= 4 and low < 49) or gap == 13 for low, gap in pairs)
        rub = sum(gap == 1 for _, gap in pairs) + 3 * (keys[-1] - keys[-2] == 1)
        return abs(sum(keys) / len(keys) - centre) + 0.6 * abs(keys[-1] - keys[0] - span) + 12 * mud + 2 * rub

    placings = [range(centre - 14 + (tone - centre + 14) % 12, centre + 15, 12) for tone in tones]
    return tuple(min((sorted(keys) for keys in product(*placings)), key=cost))
