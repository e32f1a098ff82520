"""Measures of a drum hit, and classifiers that name its class and its kit."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from sklearn.ensemble import ExtraTreesClassifier

from timbrify.arrays import Audio, Floats
from timbrify.codec.layout import triangles
from timbrify_training.instrument.scorecard.signatures import drop_semitones
from timbrify_training.instrument.sources.archives import fitted
from timbrify_training.instrument.sources.source import RATE

SHAPE = ("attack", "crest factor", "decay")
_SIZE = 1024
_FRAME_STARTS = (RATE * np.array([0, 0.012, 0.025, 0.045, 0.07, 0.1, 0.15, 0.22, 0.32, 0.46, 0.66, 0.95])).astype(int)
_BANDS = triangles(np.log(np.geomspace(140, 14000, 20)), np.log(fft.rfftfreq(_SIZE, 1 / RATE) + 100))
_LONG = 8192
_LONG_HZ = fft.rfftfreq(_LONG, 1 / RATE)
_LOW_BANDS = triangles(np.log(np.geomspace(35, 450, 16)), np.log(_LONG_HZ + 1)) * (_LONG_HZ < 500)
_OCTAVES = triangles(np.log(np.geomspace(200, 12800, 7)), np.log(_LONG_HZ + 1))
_RANGE_DB = 50


def _from_onset(hit: Audio) -> Floats:
    """1.2 s of the mid from its onset, with a peak of 1."""
    mid = hit.sum(axis=0, keepdims=True)
    mid = mid / (np.abs(mid).max() + 1e-12)
    return fitted(mid[:, int(np.argmax(np.abs(mid[0]) > 0.03)) :], round(1.2 * RATE))[0]


def shape(hit: Audio) -> Floats:
    """Attack (seconds to half the peak), crest factor (dB, over the first 100 ms) and decay (seconds to -20 dB)."""
    mid = _from_onset(hit)
    power = maximum_filter1d(uniform_filter1d(np.square(mid), RATE // 100, mode="constant"), RATE // 100)
    crest_db = -10 * np.log10(np.square(mid[: RATE // 10]).mean() + 1e-12)
    return np.array(
        [np.argmax(np.abs(mid) >= 0.5) / RATE, crest_db, np.flatnonzero(power >= power.max() / 100)[-1] / RATE]
    )


def kick_drop_semitones(hit: Audio) -> float:
    """The first cycle's pitch over the strongest one after 60 ms."""
    settled = np.abs(fft.rfft(_from_onset(hit)[RATE * 3 // 50 :], RATE))  # one bin a hertz
    return drop_semitones(hit, 30 + float(settled[30:200].argmax()))


def features(hit: Audio) -> Floats:
    """A level-free coarse spectrogram and its margins, its low end, its tonality, and last the log of its `shape`."""
    mid = np.pad(_from_onset(hit), (_SIZE // 4, 0))
    starts = _FRAME_STARTS[:, None] + np.array([0, _SIZE // 4])
    power = (
        np.square(np.abs(fft.rfft(sliding_window_view(mid, _SIZE)[starts] * np.hanning(_SIZE)))).mean(axis=1) + 1e-12
    )
    bands = power @ _BANDS.T
    ring = np.square(np.abs(fft.rfft(mid[:_LONG] * np.hanning(_LONG)))) + 1e-12
    flatness = np.log(ring) @ _OCTAVES.T / _OCTAVES.sum(axis=1) - np.log(ring @ _OCTAVES.T / _OCTAVES.sum(axis=1))
    lows = ring @ _LOW_BANDS.T
    coarse = np.add.reduceat(np.add.reduceat(bands, range(0, 12, 2), axis=0), range(0, 20, 2), axis=1)
    shares = (
        coarse.ravel() / coarse.max(),
        lows / ring.sum(),
        *(sums / sums.max() for sums in (bands.sum(0), bands.sum(1))),
    )
    levels = np.maximum(10 * np.log10(np.concatenate(shares)), -_RANGE_DB)
    return np.concatenate([levels, flatness, [np.log(_LONG_HZ[ring.argmax()] + 20)], np.log(shape(hit) + 1e-3)])


def classifier(examples: Sequence[Floats] | Floats, labels: Sequence[str] | np.ndarray) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(200, class_weight="balanced", random_state=0).fit(examples, labels)
