"""Find a note's fundamental, the stretch of its harmonics, and how its pitch moves."""

import numpy as np
from scipy import fft

from timbrify.arrays import Floats
from timbrify.codec.bands import Bands, Corners, span_means
from timbrify.codec.layout import ANALYSIS_RATE, stretched

TRACK_RATE = 200
"""Pitch and movement are followed at this rate."""
_STIFFNESS = np.concatenate([[0], np.geomspace(3e-5, 2.5e-3, 25)])


def fit_comb(signal: Floats, nominal_hz: float) -> tuple[float, float]:
    """The fundamental within 60 cents of the nominal one, and the stiffness that best places the harmonics."""
    size = min(len(signal), int(max(24 / nominal_hz, 0.05) * ANALYSIS_RATE))
    pieces = np.lib.stride_tricks.sliding_window_view(signal, size)[:: size // 2]
    pieces = pieces[np.argsort(-np.einsum("ij,ij->i", pieces, pieces))[:8]]
    padded = fft.next_fast_len(3 * size, real=True)
    power = (np.abs(fft.rfft(pieces * np.hanning(size).astype(np.float32), padded)) ** 2).sum(0)
    hz = fft.rfftfreq(padded, 1 / ANALYSIS_RATE)
    strength = (power / (power.max() + 1e-30)) ** 0.25

    def best(fundamentals_hz: Floats, stiffness: Floats, harmonics: int) -> tuple[float, float]:
        combs = fundamentals_hz[:, None, None] * stretched(np.arange(1.0, harmonics + 1), stiffness[:, None])
        scores = np.interp(combs, hz, strength, right=0).sum(-1) * np.where(stiffness > 0, 0.95, 1)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return float(fundamentals_hz[row]), float(stiffness[column])

    fundamental_hz, stiffness = best(nominal_hz * 2 ** (np.linspace(-60, 60, 61) / 1200), _STIFFNESS, 14)
    finer = stiffness * np.linspace(0.8, 1.25, 30) if stiffness else np.concatenate([[0], np.geomspace(1e-5, 6e-5, 12)])
    return best(fundamental_hz * 2 ** (np.linspace(-3, 3, 25) / 1200), finer, 32)


def track_edges(duration_s: float) -> Floats:
    return np.arange(int(duration_s * TRACK_RATE) + 1) / TRACK_RATE


def harmonic_corners(centre_hz: float, fundamental_hz: float) -> Corners:
    return (
        centre_hz - 0.5 * fundamental_hz,
        centre_hz - 0.2 * fundamental_hz,
        centre_hz + 0.2 * fundamental_hz,
        centre_hz + 0.5 * fundamental_hz,
    )


def band_frequency(
    bands: Bands, corners_hz: Corners, starts_s: Floats, ends_s: Floats, strongest: bool = False
) -> tuple[Floats, Floats]:
    """A band's frequency and its power over each span.

    The frequency is the centroid, or with `strongest` the count of turns, which fainter partials do not pull.
    """
    times_s, phasors, shift_hz = bands.band(corners_hz, 2.2 * (corners_hz[3] - corners_hz[0]))
    turns = phasors[1:] * phasors[:-1].conj()
    step_s, power = times_s[1] - times_s[0], np.abs(turns)
    weights = np.ones_like(power) if strongest else power
    values = np.array([power, weights, weights * np.angle(turns) / (2 * np.pi * step_s)])
    power, weights, moment = span_means(times_s[:-1] + step_s / 2, values, starts_s, ends_s)
    return shift_hz + moment / (weights + 1e-20), power


def pitch_track(bands: Bands, fundamental_hz: float, stiffness: float) -> Floats:
    """The pitch's deviation in octaves at `TRACK_RATE`. It fades to zero where the note is too faint to follow."""
    centres_s = track_edges(bands.duration_s)[1:] - 0.5 / TRACK_RATE
    half_s = np.ceil(0.022 * fundamental_hz) / fundamental_hz / 2
    starts_s = np.clip(centres_s - half_s, 0.5 / fundamental_hz, max(bands.duration_s - 3 * half_s, 0.02))
    ends_s = starts_s + 2 * half_s
    centres_hz = fundamental_hz * stretched(np.arange(1.0, 7), stiffness)
    corners = [harmonic_corners(hz, fundamental_hz) for hz in centres_hz if hz < 8000 or hz == centres_hz[0]]
    hz, power = np.array([band_frequency(bands, corner, starts_s, ends_s) for corner in corners]).swapaxes(0, 1)
    if fundamental_hz < 135 and power[0].sum() > 0.8 * power.sum():
        # A nearly pure bass may fall an octave or more, far outside its harmonic's band.
        wide = (0, 0.5 * fundamental_hz, 2.5 * fundamental_hz, 4 * fundamental_hz)
        early = centres_s < 0.2
        hz[0, early], power[0, early] = band_frequency(bands, wide, starts_s[early], ends_s[early], strongest=True)
        hz[0, early] = np.minimum.accumulate(hz[0, early]).clip(fundamental_hz)
        power[1:, early] = 0
    octaves = np.log2(np.maximum(hz, 0.5 * fundamental_hz))
    steady = (power + 1e-20) ** 0.25 * (power > 1e-4 * power.max(1, keepdims=True)) + 1e-20
    order = np.argsort(octaves, axis=1)
    ranks = np.take_along_axis(steady, order, 1).cumsum(1)
    middle = np.take_along_axis(order, (ranks >= ranks[:, -1:] / 2).argmax(1)[:, None], 1)
    octaves -= np.take_along_axis(octaves, middle, 1)
    weights = power**0.5 * np.arange(1, len(power) + 1)[:, None] ** 0.5
    total = weights.sum(0)
    mean = (octaves * weights).sum(0) / (total + 0.01 * total.max() + 1e-20)
    # A hammer's thump throws each harmonic a different way; a real glide takes them all along.
    spread = ((octaves - mean) ** 2 * weights).sum(0) / (total + 1e-20)
    return np.where(centres_s < 0.15, np.sign(mean) * np.maximum(np.abs(mean) - 2 * np.sqrt(spread), 0), mean)


def steadied(signal: Floats, octaves: Floats) -> Floats:
    """The signal replayed at the speed that cancels its pitch track, so that its partials stand still."""
    samples = np.arange(len(signal))
    cycles = np.cumsum(np.interp(samples, (np.arange(len(octaves)) + 0.5) * ANALYSIS_RATE / TRACK_RATE, 2**octaves))
    size = fft.next_fast_len(len(signal) + 64, real=True)
    finer = fft.irfft(fft.rfft(signal, size), 4 * size) * 4
    place = 4 * np.interp(samples, cycles - cycles[0], samples)
    whole = place.astype(int)
    return finer[whole] + (place - whole).astype(np.float32) * (finer[whole + 1] - finer[whole])
