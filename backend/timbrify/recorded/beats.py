"""Finds the beats and the bar lines of music whose tempo is nearly steady, and roughly known or not known."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from timbrify.arrays import Floats
from timbrify.recorded.hearing import FPS, LATE_S, Heard, change, mean_between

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
_BEAT_CUES = np.array([-0.6, 0.7, 1.6, 2.9, 4.7, 1.2, 3.2, 1.1, 4.1, -4.4, 1.1])
_BAR_CUES = np.array([-0.7, 0.7, -0.4, 0.4, 0.6, 3.2, 0.5, 3.6, 2.8, 2.4, -0.4])
"""How far each of `_cues` speaks for a beat, and for a bar line: a logistic regression on music with known bars."""


@dataclass(frozen=True, eq=False)
class Beats:
    times_s: Floats
    """From before the audio starts until after it ends."""
    downbeat: int
    """The number of a beat that starts a bar."""
    clarity: float
    """How far this tempo stands out from all others, in median deviations. Under `TRUSTED`, chance might do as well."""


def find_beats(heard: Heard, bpm: float | None, per_bar: int) -> Beats:
    """The tempo found is within half an octave of `bpm`."""
    period, clarity = _period(heard, bpm, per_bar)
    onsets = heard.onsets()
    grid = _follow(onsets, period)
    start_s, end_s = heard.audible()
    inside = np.flatnonzero((grid > start_s * FPS + period / 2) & (grid < end_s * FPS - 2 * period))
    if len(inside) < per_bar:
        return Beats(grid / FPS, 0, 0.0)

    # The strongest onsets are often off the beat, so each place in the beat that has any is tried.
    shifts = np.linspace(0, period, round(period), endpoint=False)
    folded = _at(onsets, grid[:, None] + shifts).mean(0)
    peaks = np.flatnonzero(folded == maximum_filter1d(folded, len(shifts) // 8, mode="wrap"))
    choices = grid + shifts[peaks[np.argsort(-folded[peaks])[:4]], None]
    cues = _cues(heard, choices[:, inside].ravel(), period).reshape(len(choices), len(inside), -1)
    cues /= np.sqrt(np.square(cues).mean((0, 1))) + 1e-9
    by_place = np.stack([cues[:, inside % per_bar == place].mean(1) for place in range(per_bar)], axis=1)
    by_place -= by_place.mean(1, keepdims=True)
    scores = (np.sqrt(np.square(cues).mean(1)) @ _BEAT_CUES)[:, None] + by_place @ _BAR_CUES
    choice, downbeat = np.unravel_index(np.argmax(scores), scores.shape)
    return Beats(choices[choice] / FPS - LATE_S, int(downbeat), clarity)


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


def _cues(heard: Heard, beats: Floats, period: float) -> Floats:
    """(beats, cues): what is struck, which notes change, how loud the bass and the middle are, and what differs."""
    hits, notes = heard.hits, heard.notes
    struck = heard.rises.mean(1), hits[:, :2].mean(1), hits[:, 2:8].mean(1), hits[:, 8:].mean(1)
    changing = (notes, period / 2), (notes, 2 * period), (notes[:, :24], period), (notes[:, 24:], period)
    sound, last_sound = (mean_between(np.sqrt(heard.bands), at, at + period / 4) for at in (beats, beats - period))
    cues = [_at(uniform_filter1d(onsets, 7), beats + 1) for onsets in struck]
    cues += [change(values, beats, span) for values, span in changing]
    return np.stack([*cues, sound[:, 0], sound[:, 2:8].mean(1), np.linalg.norm(sound - last_sound, axis=1)], axis=1)


def _at(values: Floats, frames: Floats) -> Floats:
    return np.interp(frames, np.arange(len(values)), values, left=0, right=0)
