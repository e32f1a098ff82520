"""What the beat tracker listens to: where sounds start, and how the spectrum and the harmony change."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from timbrify.arrays import Audio, Floats

FPS = 250
"""Frames in a second."""
_RATE, _WINDOW, _LONG_WINDOW = 16_000, 384, 2048
_EDGES_HZ = np.array([20, 100, 180, *np.geomspace(300, 8000, 20)])
_LAG = 3
"""The frames over which a rise is measured."""
LATE_S = 0.003
"""How long after a sound starts its rise peaks."""
_RIPPLE = 7
"""A rise counts from the highest of this many frames, so that partials which beat in one band make none."""
_SUDDEN = 0.1
_THINNING = 8


@dataclass(frozen=True, eq=False)
class Heard:
    """Each is (frames, ...), for audio brought to one level."""

    bands: Floats
    """Amplitudes. The first two bands are the bass."""
    rises: Floats
    """Of each band's logarithm, so that a hi-hat counts as much as a kick."""
    hits: Floats
    """Of each band's square root, in which it does not."""
    notes: Floats
    """The strength of each semitone from A1 up."""

    @property
    def level(self) -> Floats:
        return np.sqrt(np.square(self.bands).sum(1))

    def onsets(self) -> Floats:
        """How much starts in each frame, above its surroundings, in standard deviations of both kinds of rise."""
        kinds = gaussian_filter1d(np.stack([self.rises.mean(1), self.hits.mean(1)]), 1.0)
        kinds -= uniform_filter1d(kinds, FPS // 5)
        return (kinds / (kinds.std(1, keepdims=True) + 1e-9)).sum(0)

    def attacks_s(self) -> Floats:
        """When the sudden sounds start, the strongest first."""
        onsets = self.onsets()
        sudden = (onsets > 2) & (self.rises.mean(1) > _SUDDEN)
        frames = np.flatnonzero(sudden & (onsets == maximum_filter1d(onsets, FPS // 20)))
        return frames[np.argsort(-onsets[frames])] / FPS - LATE_S

    def audible(self) -> tuple[float, float]:
        """When the sound starts and ends, in seconds."""
        frames = np.flatnonzero(self.level >= 0.03 * np.percentile(self.level, 98))
        return frames[0] / FPS, frames[-1] / FPS


def hear(audio: Audio, sample_rate: int) -> Heard:
    # Channels are heard apart, since a wide sound can cancel in their sum.
    channels = soxr.resample(audio.T, sample_rate, _RATE).T
    hop = _RATE // FPS
    starts = np.ceil(_EDGES_HZ[:-1] * _WINDOW / _RATE).astype(int)
    bands = np.sqrt(np.add.reduceat(_power(channels, _WINDOW, hop), starts, axis=1))
    bands /= max(np.sqrt(np.square(bands).sum(1).mean()), 1e-9)

    def rise(values: Floats) -> Floats:
        before = sliding_window_view(np.pad(values, ((_LAG + _RIPPLE - 1, 0), (0, 0))), _RIPPLE, axis=0)
        return np.maximum(values - before[: len(values)].max(-1), 0)

    semitones = 12 * np.log2(np.arange(1, _LONG_WINDOW // 2 + 1) * _RATE / _LONG_WINDOW / 55)
    weights = np.maximum(1 - np.abs(semitones[:, None] - np.arange(60)), 0).astype(np.float32)
    notes = (_power(channels, _LONG_WINDOW, hop * _THINNING)[:, 1:] @ weights) ** 0.25
    notes = notes[np.minimum((np.arange(len(bands)) + _THINNING // 2) // _THINNING, len(notes) - 1)]
    return Heard(bands, rise(np.log1p(60 * bands)), rise(np.sqrt(bands)), notes)


def mean_between(values: Floats, starts: Floats, ends: Floats) -> Floats:
    """Of rows of (frames, n). There is silence outside them."""
    sums = np.pad(np.cumsum(values, axis=0, dtype=float), ((1, 0), (0, 0)))
    first, last = (np.clip(np.rint(edges), 0, len(values)).astype(int) for edges in (starts, ends))
    return (sums[last] - sums[first]) / np.maximum(np.rint(ends) - np.rint(starts), 1)[:, None]


def _power(channels: Audio, size: int, hop: int) -> Floats:
    frames = sliding_window_view(np.pad(channels, ((0, 0), (size // 2, size // 2))), size, axis=1)[:, ::hop]
    return np.square(np.abs(rfft(frames * np.hanning(size).astype(np.float32)))).sum(0)
