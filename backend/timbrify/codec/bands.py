"""Follow a sound through time, band by band, from one Fourier transform of all of it."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from timbrify.arrays import Floats
from timbrify.codec.layout import ANALYSIS_RATE

Phasors = NDArray[np.complex64]
Corners = tuple[float, float, float, float]
_LEAD = 4410
_SUBSONIC_HZ = 25


class Bands:
    """Analytic band signals of mono audio, each at a rate that just holds it. An offset or rumble is left out."""

    def __init__(self, signal: Floats) -> None:
        self._samples = len(signal)
        self.duration_s = len(signal) / ANALYSIS_RATE
        self._size = fft.next_fast_len(len(signal) + 2 * _LEAD, real=True)
        padded = np.zeros(self._size, np.float32)
        padded[_LEAD : _LEAD + len(signal)] = signal
        self.bin_hz = ANALYSIS_RATE / self._size
        self.spectrum = fft.rfft(padded) * np.float32(2 / self._size)
        subsonic = int(_SUBSONIC_HZ / self.bin_hz) + 1
        self.spectrum[:subsonic] *= np.sin(np.linspace(0, np.pi / 2, subsonic)) ** 4

    def band(self, corners_hz: Corners, rate: float = 0) -> tuple[Floats, Phasors, float]:
        """Times, phasors and the frequency that was shifted to zero, for a trapezium of power over frequency.

        Trapezia whose slopes overlap share the power out exactly. Times start before zero, where the filter rings.
        """
        first, part, angles = self._cut(corners_hz)
        size = fft.next_fast_len(int(max(rate or len(part) * self.bin_hz, 400) / self.bin_hz))
        phasors = fft.ifft(part * np.sin(angles), size, norm="forward")
        return (np.arange(size) * (self._size / size) - _LEAD) / ANALYSIS_RATE, phasors, first * self.bin_hz

    def without(self, corners_hz: Corners) -> Floats:
        """The audio with the power of this band taken out."""
        first, part, angles = self._cut(corners_hz)
        spectrum = self.spectrum.copy()
        spectrum[first : first + len(part)] *= np.cos(angles)
        return self.audio(spectrum)

    def audio(self, spectrum: Phasors) -> Floats:
        return fft.irfft(spectrum, self._size, norm="forward")[_LEAD : _LEAD + self._samples] / 2

    def _cut(self, corners_hz: Corners) -> tuple[int, Phasors, Floats]:
        first = int(np.clip(corners_hz[0] / self.bin_hz, 0, len(self.spectrum) - 1))
        part = self.spectrum[first : max(first + 1, int(corners_hz[3] / self.bin_hz))]
        low, rise, fall, high = (np.float32(hz / self.bin_hz - first) for hz in corners_hz)
        bins = np.arange(len(part), dtype=np.float32)
        slopes = np.minimum((bins - low) / (rise - low), (high - bins) / (high - fall))
        return first, part, slopes.clip(0, 1) * np.float32(np.pi / 2)

    def powers(self, centres_hz: Floats, edges_s: Floats) -> Floats:
        """Mean squared amplitude (bands, spans) between the edges. Each band reaches its neighbours' centres."""
        corners = [-2.0, *centres_hz, ANALYSIS_RATE]
        rows = []
        for low, centre, high in zip(corners, corners[1:], corners[2:], strict=False):
            flat = (-1.0 if low < 0 else centre, ANALYSIS_RATE - 1 if high == ANALYSIS_RATE else centre)
            times_s, phasors, _ = self.band((low, *flat, high))
            rows.append(span_means(times_s, phasors.real**2 + phasors.imag**2, edges_s[:-1], edges_s[1:]))
        return np.array(rows)

    def phase_at(self, shift_hz: float, time_s: float) -> complex:
        """The factor that undoes a band's shift at this time."""
        return complex(np.exp(2j * np.pi * shift_hz * (time_s + _LEAD / ANALYSIS_RATE)))


def span_means(times_s: Floats, values: Floats, starts_s: Floats, ends_s: Floats) -> Floats:
    """Means (..., spans) of evenly sampled values (..., times) over each span."""
    step_s = times_s[1] - times_s[0]
    starts, ends = ((at_s - times_s[0]) / step_s + 0.5 for at_s in (starts_s, ends_s))
    rows = np.ascontiguousarray(values.reshape(-1, values.shape[-1]), np.float32)
    return _span_means(rows, starts, ends).reshape(*values.shape[:-1], -1)


@njit(cache=True, nogil=True, fastmath=True)
def _span_means(rows: Floats, starts: Floats, ends: Floats) -> Floats:
    means = np.zeros((len(rows), len(starts)))
    for row in range(len(rows)):
        for span in range(len(starts)):
            start, end = starts[span], ends[span]
            total = 0.0
            for index in range(max(int(start), 0), min(int(end) + 1, rows.shape[1])):
                total += rows[row, index] * (min(index + 1, end) - max(index, start))
            means[row, span] = total / (end - start)
    return means


def spans(centres_s: Floats, shortest_s: float, duration_s: float) -> tuple[Floats, Floats]:
    """Starts and ends of a span around each centre, as wide as the centres' spacing, and kept inside the sound."""
    widths_s = np.minimum(np.maximum(np.gradient(centres_s), shortest_s), duration_s)
    starts_s = np.clip(centres_s - widths_s / 2, 0, duration_s - widths_s)
    return starts_s, starts_s + widths_s
