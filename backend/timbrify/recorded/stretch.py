"""Changes timing and not pitch: a phase vocoder that locks each peak's bins together and leaves attacks whole.

Round each attack the audio runs at its own speed, and the bins that it raises take their own phases again. The
stretching is done between attacks. Both channels turn by the same angles, which keeps the stereo image.
"""

from bisect import bisect

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from timbrify.arrays import Audio, Floats

_WINDOW_S, _OVERLAP = 0.046, 4
_RAISED = 1.5


def stretch(audio: Audio, sample_rate: int, source: Floats, target: Floats, attacks: Floats) -> Audio:
    """`target[-1]` samples, in which sample `source[i]` of `audio` has moved to `target[i]`. `target[0]` is 0.

    `attacks` are samples of `audio`, the strongest first. Beyond its ends, `audio` is silent.
    """
    length = round(target[-1])
    if np.ptp(source - target) < 1:
        return excerpt(audio, round(source[0]), length)
    hop = next_fast_len(round(_WINDOW_S * sample_rate / _OVERLAP), real=True)
    size = _OVERLAP * hop
    window = np.hanning(size + 1)[:-1].astype(np.float32)

    def spectrum(middle: float) -> Floats:
        return rfft(window * excerpt(audio, round(middle) - size // 2, size))

    def strength(middle: float) -> Floats:
        return np.convolve(np.abs(spectrum(middle)).sum(0), np.ones(3), "same")

    held, moved = _spaced(attacks, source, target, 1.5 * size)
    raised = [strength(attack + hop) > _RAISED * strength(attack - size // 2) for attack in held]
    middles = np.arange(-hop, length + size // 2, hop)
    readings = _readings(middles, source, target, held, moved, size // 2)
    out = np.zeros((len(audio), len(middles) * hop + size), np.float32)
    turn, bins = np.zeros(size // 2 + 1), np.arange(size // 2 + 1)
    for frame, (middle, reading) in enumerate(zip(middles, readings, strict=True)):
        now = spectrum(reading)
        if frame and reading != readings[frame - 1] + hop:
            turn += np.angle((spectrum(readings[frame - 1] + hop) * now.conj()).sum(0))
        level = np.pad(np.abs(now).sum(0), 1, constant_values=-1)
        peaks = bins[(level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])]
        turn = turn[peaks[np.searchsorted((peaks[:-1] + peaks[1:]) / 2, bins)]]
        for near in np.flatnonzero(np.abs(moved - middle) <= size // 2):
            turn[raised[near]] = 0
        out[:, frame * hop :][:, :size] += window * irfft(now * np.exp(1j * turn).astype(np.complex64))
    return out[:, hop + size // 2 :][:, :length] * np.float32(hop / np.square(window).sum())


def excerpt(audio: Audio, first: int, length: int) -> Audio:
    """`length` samples from `first`, with silence wherever `audio` has none."""
    out = np.zeros((len(audio), length), np.float32)
    part = audio[:, max(first, 0) : max(first + length, 0)]
    out[:, max(-first, 0) :][:, : part.shape[1]] = part
    return out


def _spaced(attacks: Floats, source: Floats, target: Floats, gap: float) -> tuple[Floats, Floats]:
    """The strongest attacks that are `gap` apart both before and after the stretch, and where they move to."""
    kept: list[tuple[int, int]] = []
    for attack in attacks[(source[0] <= attacks) & (attacks <= source[-1])]:
        pair = round(attack), round(np.interp(attack, source, target))
        place = bisect(kept, pair)
        if all(np.abs(np.subtract(pair, other)).min() >= gap for other in kept[max(place - 1, 0) : place + 1]):
            kept.insert(place, pair)
    held, moved = np.reshape(kept, (-1, 2)).T
    return held, moved


def _readings(middles: Floats, source: Floats, target: Floats, held: Floats, moved: Floats, reach: int) -> Floats:
    """The sample to read at each of `middles`. Within `reach` of an attack, it is as far from the attack."""
    clear = (np.abs(target[:, None] - moved) > 1.5 * reach) & (np.abs(source[:, None] - held) > 1.5 * reach)
    free = clear.all(1)
    at = np.concatenate([target[free], moved - reach, moved + reach])
    lag = np.concatenate([(source - target)[free], held - moved, held - moved])
    return middles + np.rint(np.interp(middles, np.sort(at), lag[np.argsort(at)]))
