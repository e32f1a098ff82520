"""Finds the beats and the bar lines of music whose tempo is nearly steady, and roughly known or not known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from timbrify.arrays import Floats
from timbrify.recorded import cues
from timbrify.recorded.hearing import FPS, LATE_S, Heard

TRUSTED = 8.0
USUAL_BPM = 115.0
_USUAL_SPREAD, _HINT_SPREAD = 0.8, 0.3
"""How far a tempo is expected to be from the usual one, and from a hint, in octaves."""
_FAINT = 4e-4
"""Onsets that repeat less strongly than this are only the ripple of held tones, however regular."""
_STIFFNESS = 0.03
"""The cost of moving a beat by one frame against the last, where a clear beat in its place earns about 1."""
_WORTH_FOLLOWING = 1.15
"""A grid that wanders has to agree with the onsets this much better than a steady one."""


@dataclass(frozen=True, eq=False)
class Beats:
    times_s: Floats
    """From before the audio starts until after it ends."""
    downbeat: int
    """The number of a beat that starts a bar."""
    clarity: float
    """How far this tempo stands out from all others, in median deviations. Under `TRUSTED`, chance might do as well."""


class Grids(NamedTuple):
    frames: Floats
    """(grids, beats): one tempo, laid on each place in the beat that has onsets."""
    inside: NDArray[np.intp]
    """The beats that have sound on both sides."""
    period: float
    clarity: float


def find_beats(heard: Heard, bpm: float | None, per_bar: int) -> Beats:
    """The tempo found is within half an octave of `bpm`."""
    frames, inside, period, clarity = find_grids(heard, bpm, per_bar)
    if len(inside) < per_bar:
        return Beats(frames[0] / FPS, 0, 0.0)
    scores = cues.evidence(heard, frames[:, inside], period, per_bar) @ cues.weights()
    grid, first = np.unravel_index(np.argmax(scores), scores.shape)
    return Beats(frames[grid] / FPS - LATE_S, int(inside[first] % per_bar), clarity)


def find_grids(heard: Heard, bpm: float | None, per_bar: int) -> Grids:
    period, clarity = _period(heard, bpm, per_bar)
    onsets, (start_s, end_s) = heard.onsets(), heard.audible()
    grid, shifts = _follow(onsets, period), np.linspace(0, period, round(period), endpoint=False)
    folded = _at(onsets, grid[:, None] + shifts).mean(0)
    peaks = np.flatnonzero(folded == maximum_filter1d(folded, len(shifts) // 8, mode="wrap"))
    inside = np.flatnonzero((grid > start_s * FPS + period / 2) & (grid < end_s * FPS - 2 * period))
    return Grids(grid + shifts[peaks[np.argsort(-folded[peaks])[:4]], None], inside, period, clarity)


def _period(heard: Heard, bpm: float | None, per_bar: int) -> tuple[float, float]:
    """The beat in frames, by how each band's onsets repeat after whole beats and bars; and its clarity."""
    frames = len(heard.rises)
    rises = gaussian_filter1d(heard.rises + 2 * heard.hits, 1.5, axis=0)
    rises -= uniform_filter1d(rises, FPS // 5, axis=0)
    size = next_fast_len(2 * frames, real=True)
    likeness = irfft(np.square(np.abs(rfft(rises, size, axis=0))).sum(1), size)[:frames] / frames
    reach, spread = (0.5, _HINT_SPREAD) if bpm else (0.75, _USUAL_SPREAD)
    octaves = np.arange(-reach, reach, 1 / 2400)
    periods = 60 * FPS / (bpm or USUAL_BPM) * 2**octaves
    counts = np.arange(1, 4 * per_bar + 1)
    weights = (1 + (counts % per_bar == 0)) / np.sqrt(counts)
    scores = _at(likeness, periods[:, None] * counts) @ weights / weights.sum()
    scores -= np.median(scores)
    likeliest = np.argmax(scores * np.exp(-0.5 * (octaves / spread) ** 2))
    best = np.argmax(np.where(np.abs(octaves - octaves[likeliest]) < 0.01, scores, -np.inf))
    return periods[best], float(scores[best] / (np.median(np.abs(scores)) + _FAINT))


def _follow(onsets: Floats, period: float) -> Floats:
    """Frames a beat apart, at no particular place in the beat, that keep in step if the music pushes and drags.

    Each beat is moved to where it looks most like the mean beat, along the smoothest such path.
    """
    beats, size = np.arange(int(len(onsets) // period) + 6), round(period)
    even, moves = (beats - 3) * period, np.arange(size) - size // 2
    windows = sliding_window_view(_at(onsets, even[:, None] + moves[0] + np.arange(2 * size - 1)), size, axis=1)
    costs = _STIFFNESS * np.square(moves[:, None] - moves)
    path = np.full(len(beats), size // 2)
    for _ in range(3):
        pattern = windows[beats, path].mean(0)
        gains = windows @ pattern / (pattern @ pattern + 1e-9)
        totals = [gains[0]]
        for gain in gains[1:]:
            totals.append(gain + (totals[-1] - costs).max(1))
        path[-1] = np.argmax(totals[-1])
        for beat in beats[-2::-1]:
            path[beat] = np.argmax(totals[beat] - costs[path[beat + 1]])
    line = np.polyval(np.polyfit(beats, moves[path], 1), beats)
    wandering = even + line + gaussian_filter1d(moves[path] - line, 2.0, mode="nearest")
    tilts = np.linspace(-0.004, 0.004, 33)[:, None] * (even - even.mean())
    lines = even + np.concatenate([tilts + line, tilts + line.mean()]) + np.arange(-4, 5)[:, None, None]
    lines, likeness = lines.reshape(-1, len(beats)), np.correlate(onsets, pattern, "full")[size - 1 :]
    steady = lines[np.argmax(_at(likeness, lines).sum(1))]
    return wandering if _at(likeness, wandering).sum() > _WORTH_FOLLOWING * _at(likeness, steady).sum() else steady


def _at(values: Floats, frames: Floats) -> Floats:
    return np.interp(frames, np.arange(len(values)), values, left=0, right=0)
