"""Which pitches sound in a stretch of audio."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from timbrify.arrays import Floats
from timbrify.codec.layout import ANALYSIS_RATE

_WINDOW = 8192
_PADDED = 4 * _WINDOW
_HZ = fft.rfftfreq(_PADDED, 1 / ANALYSIS_RATE)
_LOWEST_HZ, _HIGHEST_HZ = 25.0, 4500.0
_OCTAVES = np.arange(np.log2(20), np.log2(12000), 1 / 240)
"""The axis on which peaks are sought, in steps of five cents."""


def power_spectrum(signal: Floats) -> Floats:
    size = min(len(signal), _WINDOW)
    pieces = np.lib.stride_tricks.sliding_window_view(signal, size)[:: max(size // 4, 1)]
    return (np.abs(fft.rfft(pieces * np.hanning(size), _PADDED)) ** 2).mean(0) / size**2


def _peaks(power: Floats) -> tuple[Floats, Floats]:
    """Frequencies, rising, and amplitudes over the strongest. Detuned voices and a vibrato's sidebands count as one."""
    level = np.sqrt(np.interp(2**_OCTAVES, _HZ, ndimage.maximum_filter1d(power, 3)) / (power[_HZ > 20].max() + 1e-30))
    around = np.interp(
        2**_OCTAVES, _HZ[::4], np.sqrt(ndimage.percentile_filter(power[::4], 25, 41) / (power.max() + 1e-30))
    )
    found = (level == ndimage.maximum_filter1d(level, 27)) & (level > 0.002) & (level > 4 * around)
    found[0] = found[-1] = False
    found[1:] &= ~found[:-1]
    hz, heights = 2 ** _OCTAVES[found], level[found]
    # A window's side lobes are not peaks.
    shadowed = (np.abs(hz[:, None] - hz) < 20) & (heights[:, None] < 0.08 * heights)
    return hz[~shadowed.any(1)], heights[~shadowed.any(1)]


def _on_comb(hz: Floats, fundamental_hz: float) -> NDArray[np.bool_]:
    ratios = hz / fundamental_hz
    return (np.abs(ratios - ratios.round()) < np.minimum(0.028 * ratios + 1.5 / fundamental_hz, 0.25)) & (ratios > 0.8)


def find_pitches(power: Floats) -> list[float]:
    """Fundamentals in Hz, the clearest first: one for a note, several for a chord."""
    all_hz, all_heights = _peaks(power)
    strong = np.flatnonzero(all_heights > 0.04 * all_heights.max(initial=0))[:14]
    if not len(strong):
        return [float(np.clip(_HZ[power.argmax()], _LOWEST_HZ, _HIGHEST_HZ))]
    hz, heights = all_hz[strong], all_heights[strong]

    def sounds(at_hz: float) -> bool:
        return bool((np.abs(all_hz - at_hz) < 0.025 * at_hz + 1.5).any())

    for candidate in sorted({peak / divisor for peak in hz[:4] for divisor in (1, 2, 3, 4)}, reverse=True):
        on_comb = _on_comb(hz, candidate)
        if not (_LOWEST_HZ < candidate < _HIGHEST_HZ and on_comb.any()):
            continue
        sub_oscillator = (np.abs(hz / candidate - 0.5) < 0.02) & (heights < 0.9 * heights[on_comb][0])
        # A chord's notes are also harmonics of a root far below, but of one with gaps in its series.
        needed = [(1,)] if hz[on_comb][0] < 2.5 * candidate else [(1, 2, 3)]
        whole = any(all(sounds(harmonic * candidate) for harmonic in series) for series in (*needed, (2, 3, 5, 7)))
        if not (heights[on_comb & (hz < 1.5 * candidate)] > 0.2).any():
            # A faint fundamental may be rumble, unless the series is filled in up to the loudest partial.
            series = range(1, round(hz[heights.argmax()] / candidate) + 3)
            whole &= sum((np.abs(hz / candidate - harmonic) < 0.25).any() for harmonic in series) > 0.45 * len(series)
        if whole and heights[on_comb].sum() > 0.9 * heights[~sub_oscillator].sum():
            low = on_comb & (hz < 6.5 * candidate)
            return [float(np.average(hz[low] / (hz[low] / candidate).round(), weights=heights[low] * hz[low]))]

    notes: list[tuple[float, float]] = []
    for peak_hz, height in zip(hz, heights, strict=True):
        semitones = 12 * np.log2(peak_hz / notes[0][0]) if notes else 0
        tempered = abs(semitones - round(semitones)) < 0.35 and semitones < 29
        if (
            height > (0.06 if sounds(2 * peak_hz) and peak_hz > 40 else 0.2)
            and tempered
            and not any(_on_comb(np.array(peak_hz), note_hz) for note_hz, _ in notes)
        ):
            notes.append((float(min(peak_hz, _HIGHEST_HZ)), float(height)))
    # A higher note shares only faint harmonics of the lower ones.
    notes.sort(key=lambda note: -note[1] * note[0] ** 2 if note[0] < 2.8 * hz[0] else 0)
    return [note_hz for note_hz, _ in notes] or [float(min(hz[0], _HIGHEST_HZ))]


def without(audio: Floats, others_hz: list[float], fundamental_hz: float) -> Floats:
    """The audio with narrow notches at the other notes' harmonics, except where the wanted note has one too."""
    size = fft.next_fast_len(audio.shape[1] + ANALYSIS_RATE // 2, real=True)
    hz = fft.rfftfreq(size, 1 / ANALYSIS_RATE)

    def near(note_hz: float) -> Floats:
        distance_hz = np.abs(hz - note_hz * np.maximum((hz / note_hz).round(), 1))
        return np.clip(2 - distance_hz / np.minimum(5 + 0.008 * hz, note_hz / 8), 0, 1)

    kept = np.maximum(np.prod([1 - near(other) for other in others_hz], axis=0), near(fundamental_hz))
    return fft.irfft(fft.rfft(audio, size) * kept.astype(np.float32), size)[:, : audio.shape[1]]
