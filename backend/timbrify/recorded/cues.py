"""Which of several grids at one tempo is the beat, and which of its beats starts a bar.

The strongest onsets are often off the beat, so the choice weighs many cues. Their weights are a logistic regression on
music with known bars, which `timbrify-train beat-cues` repeats.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from timbrify.arrays import Floats
from timbrify.recorded.hearing import Heard, mean_between

WEIGHTS_FILE = Path(__file__).with_name("cues.json")
_REGISTERS = [0, 1, 2, 3, 8, 16]
"""The first band of each: sub-bass, bass, low middle, middle, presence and treble."""
_BASS_NOTES = 24


@cache
def weights() -> Floats:
    return np.ravel(json.loads(WEIGHTS_FILE.read_text()))


def evidence(heard: Heard, grids: Floats, period: float, per_bar: int) -> Floats:
    """Frames (grids, beats) -> (grids, per_bar, 3 * cues), for each grid and each beat that its bars could start on.

    The values are each cue's mean over the beats, its spread, and how much higher it is on the bar lines.
    """
    cues = _cues(heard, grids.ravel(), period).reshape(*grids.shape, -1)
    cues /= np.sqrt(np.square(cues).mean((0, 1))) + 1e-9
    on_lines = np.stack([cues[:, first::per_bar].mean(1) for first in range(per_bar)], axis=1)
    on_lines -= on_lines.mean(1, keepdims=True)
    return np.concatenate(np.broadcast_arrays(cues.mean(1)[:, None], cues.std(1)[:, None], on_lines), axis=2)


def _cues(heard: Heard, beats: Floats, period: float) -> Floats:
    """(beats, cues). Times are in beats from each of `beats`."""

    def means(values: Floats, *spans: tuple[float, float]) -> Floats:
        starts, ends = beats + period * np.array(spans).T[..., None]
        return mean_between(values, starts.ravel(), ends.ravel()).reshape(len(spans), len(beats), -1)

    def distance(one: Floats, other: Floats) -> Floats:
        return np.linalg.norm(one - other, axis=1)

    onsets = np.column_stack([np.add.reduceat(heard.hits, _REGISTERS, axis=1), heard.rises.sum(1)])
    cues = [mean_between(onsets, beats - 2, beats + 5)]
    attack, decay, last_attack = means(np.sqrt(heard.bands), (0, 0.25), (0.25, 0.5), (-1, -0.75))
    cues += [np.add.reduceat(level, _REGISTERS, axis=1) for level in (attack, decay)] + [distance(attack, last_attack)]

    # Above their neighbours, the semitones hold the notes without the drums.
    pitched = np.maximum(heard.notes - uniform_filter1d(heard.notes, 7, axis=1), 0)
    for notes in heard.notes, pitched:
        sides = means(notes, *(span for reach in (0.5, 1, 2) for span in ((-reach, 0), (0, reach))))
        for register in np.split(sides, [_BASS_NOTES], axis=2):
            pairs = zip(register[::2], register[1::2], strict=True)
            cues += [distance(before, after) / (distance(before, -after) + 1e-9) for before, after in pairs]
    earlier, before, after, later = means(pitched, (-1, -0.5), (-0.5, 0), (0, 0.5), (0.5, 1))
    begun, ended = (
        np.minimum(after, later) - np.maximum(earlier, before),
        np.minimum(earlier, before) - np.maximum(after, later),
    )
    cues += [np.maximum(moved, 0).sum(1) for moved in (begun, ended, after - before, before - after)]
    return np.column_stack([*cues, distance(after, earlier)])
