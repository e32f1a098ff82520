"""Split a sound into partials and noise, frame by frame."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.bands import span_means
from timbrify.codec.layout import ANALYSIS_RATE

_CHUNK = 16


@lru_cache(maxsize=256)
def _window(size: int) -> Floats:
    window = np.kaiser(size, 9)
    return (window * 2 / np.sqrt(size * (window**2).sum())).astype(np.float32)


def split(signal: Floats, window_s: float, starts_s: Floats, ends_s: Floats) -> tuple[Floats, Floats, Floats]:
    """Frequencies, and the tonal and the noisy power (spans, bins) at each.

    Windows stay inside the sound, since one that straddles the onset sees noise that is not there. The noise floor is
    read from the faintest quarter of every 16 bins, so it needs no knowledge of where the partials lie.
    """
    size = 2 * _CHUNK * fft.next_fast_len(int(window_s * ANALYSIS_RATE / (2 * _CHUNK)) + 1, real=True)
    hop = size // 3
    signal = np.pad(signal, (0, max(0, size + hop - len(signal))))
    spectra = fft.rfft(np.lib.stride_tricks.sliding_window_view(signal, size)[::hop] * _window(size))[:, :-1]
    power = spectra.real**2 + spectra.imag**2
    floor = 4 * np.sort(power.reshape(len(power), -1, _CHUNK))[..., :4].mean(-1)

    times_s = (np.arange(len(power)) * hop + size / 2) / ANALYSIS_RATE
    half_s = np.maximum(ends_s - starts_s, hop / ANALYSIS_RATE) / 2
    centres_s = np.clip((starts_s + ends_s) / 2, times_s[0], times_s[-1])
    weights = span_means(times_s, np.eye(len(times_s)), centres_s - half_s, centres_s + half_s).T.astype(np.float32)
    power, floor = weights @ power, weights @ floor

    beside = np.pad(floor, ((0, 0), (1, 1)), mode="edge")
    floor = np.repeat(np.sqrt(floor) * np.sqrt(np.sqrt(beside[:, :-2]) * np.sqrt(beside[:, 2:])), _CHUNK, axis=1)
    tonal = np.clip((power / (floor + 1e-30) - 4) / 6, 0, 1) * (power - floor)
    return np.arange(size // 2) * ANALYSIS_RATE / size, tonal, power - tonal


def _cell_sums(hz: Floats, power: Floats, edges_hz: Floats) -> Floats:
    return span_means(hz, power, edges_hz[:-1], edges_hz[1:]) * np.diff(edges_hz) / hz[1]


def partial_powers(
    hz: Floats, tonal: Floats, fundamental_hz: float, stiffness: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """Power (frames, partial columns), for a group that of one harmonic, and the bins that no column reaches."""
    slots = layout.SLOT_RATIOS
    edges = np.array([0.25, *(slots[1:] + slots[:-1]) / 2, *layout.GROUP_EDGES - 0.5])
    edges_hz = fundamental_hz * layout.stretched(edges, stiffness)
    power = _cell_sums(hz, tonal, edges_hz)
    power[:, layout.GROUPS] /= np.diff(layout.GROUP_EDGES)
    return power, (hz < edges_hz[0]) | (hz > edges_hz[-1])


def slot_offsets(hz: Floats, tonal: Floats, fundamental_hz: float, stiffness: float) -> Floats:
    """How far each slot's strongest peak lies from its place, in fundamentals. Faint or nearly exact ones give zero."""
    slots = layout.SLOT_RATIOS
    places = layout.stretched(slots, stiffness)
    edges = np.concatenate([[0.25], (places[1:] + places[:-1]) / 2, [places[-1] + 0.5]]) * fundamental_hz / hz[1]
    power = tonal.sum(0)
    offsets = np.zeros(len(slots))
    for slot, (first, last) in enumerate(
        zip(edges[:-1].round().astype(int), edges[1:].round().astype(int), strict=True)
    ):
        if first >= min(last, len(power)):
            continue
        peak = first + int(power[first:last].argmax())
        reach = max(3, int(0.02 * peak))
        near = slice(max(first - 1, peak - reach, 0), min(last + 1, peak + reach + 1))
        if power[peak] > 2e-5 * power.max():
            offsets[slot] = np.average(hz[near], weights=power[near]) / fundamental_hz - places[slot]
    return np.where(np.abs(offsets) > layout.LEAST_OFFSETS, offsets, 0)


def hollowness(slot_power: Floats) -> float:
    """How far the upper slots' even harmonics lie under their odd ones: 0 for a sawtooth, 1 for a square."""
    power = slot_power.sum(0)[-12:]
    odd, even = power[0::2].sum(), power[1::2].sum()
    return float(np.clip(1 - np.sqrt((even + 1e-12) / (odd + 1e-12)) / 0.8, 0, 1))
