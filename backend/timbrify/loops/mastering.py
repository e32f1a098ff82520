"""Glue, loudness and a limiter, as one gain curve round the loop. Every stem takes it, so they still sum to the mix."""

from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from timbrify.arrays import Audio, Floats
from timbrify.loudness import loudness_lufs, true_peak

TARGET_LUFS = -14.0
CEILING = 10 ** (-1.1 / 20)
_LIMIT = 10 ** (-1.5 / 20)
"""For samples: it leaves a little room for the peaks between them."""
_MOST_LIMITING_DB = 7.0
"""A loop that would need more, such as a bare and sparse drum part, stays quieter instead."""
_BLOCK_S = 0.001
_GLUE_RATIO = 1.6
_EDGE = 32


def loop_loudness_lufs(audio: Audio, sample_rate: int) -> float:
    """The loudness of audio that repeats; a very short loop is heard a few times."""
    return loudness_lufs(np.tile(audio, -(-2 * sample_rate // audio.shape[1])), sample_rate)


def loop_true_peak(audio: Audio) -> float:
    """Across the seam too."""
    return true_peak(np.concatenate([audio, audio[:, :_EDGE]], axis=1))


def master_gain(mix: Audio, stems: Iterable[Audio], sample_rate: int) -> NDArray[np.float32]:
    """The gain for each sample, shape (samples,), that brings `mix` to `TARGET_LUFS` with no peak over `CEILING`."""
    frames = mix.shape[1]
    edges = np.linspace(0, frames, max(round(frames / sample_rate / _BLOCK_S), 1) + 1).astype(int)
    highest = np.abs(mix).max(0)
    for stem in stems:  # Parts can cancel in the mix, and a stem must not clip either.
        np.maximum(highest, 0.9 * np.abs(stem).max(0), out=highest)
    peaks = np.maximum.reduceat(highest, edges[:-1]).astype(float)
    if not peaks.any():
        return np.ones(frames, np.float32)
    glue = _glue(np.add.reduceat(np.square(mix).sum(0), edges[:-1]) / np.diff(edges))
    peaks *= glue
    most = _LIMIT / peaks.max() * 10 ** (_MOST_LIMITING_DB / 20)

    def curve(drive: float) -> NDArray[np.float32]:
        return _spread(drive * glue * _limiter(drive * peaks), frames).astype(np.float32, copy=False)

    drive = _LIMIT / peaks.max()
    for eagerness in (1.0, 1.2):  # Limiting takes back some of each rise in the drive.
        missing_db = TARGET_LUFS - loop_loudness_lufs(mix * curve(drive), sample_rate)
        drive = min(drive * 10 ** (eagerness * missing_db / 20), most)
    gain = curve(drive)
    return gain * np.float32(min(CEILING / loop_true_peak(mix * gain), 1.0))


def _glue(power: Floats) -> Floats:
    """A slow, gentle compressor on whatever rises over the loop's mean level. It lets each attack through."""
    level = _follow(power, 1 / 25, 1 / 160) / power.mean()
    return np.maximum(level, 1) ** (0.5 / _GLUE_RATIO - 0.5)


def _limiter(peaks: Floats) -> Floats:
    """Gain by block. It is down before each peak arrives, and holds long enough not to ride a bass note's cycles."""
    needed = 1 - np.minimum(_LIMIT / np.maximum(peaks, 1e-9), 1)
    held = _follow(np.max([np.roll(needed, shift) for shift in range(-3, 14)], axis=0), 1.0, 1 / 45)
    return 1 - np.mean([np.roll(held, shift) for shift in range(-2, 3)], axis=0)


@njit(cache=True, nogil=True)
def _follow(values: Floats, rise: float, fall: float) -> Floats:
    """An envelope follower that has been round the loop twice before."""
    out, level = np.empty_like(values), 0.0
    for _ in range(3):
        for i in range(len(values)):
            level += (rise if values[i] > level else fall) * (values[i] - level)
            out[i] = level
    return out


@njit(cache=True, nogil=True)
def _spread(blocks: Floats, frames: int) -> Floats:
    """Straight lines between the middles of the blocks, round the circle."""
    out = np.empty(frames, np.float32)
    for i in range(frames):
        place = (i + 0.5) * len(blocks) / frames + 0.5
        after = int(place)
        out[i] = blocks[after - 1] + (place - after) * (blocks[after % len(blocks)] - blocks[after - 1])
    return out
