"""Measure how a note moves around its slow envelope: vibrato, tremolo and beating."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.bands import Bands, Phasors, span_means
from timbrify.codec.tuning import TRACK_RATE, harmonic_corners, track_edges

_KNOTS_S = np.array([0.0, 0.1, 0.25, 0.5, 1.0, 1.9, 3.0])
_FADING_KNOTS_S = np.array([0.0, 0.1, 0.15, 0.21, 0.3, 0.41, 0.59, 0.83, 1.15, 1.5, 1.85, 2.2, 2.6, 3.0])
"""For a partial that dies away. A closing filter, or a string's slow beats, are the same at every strike."""
_SETTLED_S = 0.1
_PADDED = 4096
_RATES_HZ = fft.rfftfreq(_PADDED, 1 / TRACK_RATE)


@dataclass(frozen=True)
class Vibrato:
    cents: float
    rate_hz: float
    delay_s: float
    swing: Phasors
    """Its share of the pitch track, in octaves, as an analytic signal."""


@dataclass(frozen=True)
class Tremolo:
    depths_db: Floats
    """At `TREMOLO_RATIOS`."""
    rate_hz: float
    wave: Floats
    """Its sinusoid at `TRACK_RATE`, of height 1, or zeros if there is none."""

    def fitted_db(self, power: Floats, weights: Floats) -> Floats:
        """How deep it is in each row of power (rows, times), down to 60 dB under the row's peak."""
        moves_db = _detrended(10 * np.log10(power + 1e-6 * power.max(1, keepdims=True) + 1e-30), weights)
        return moves_db @ (self.wave * weights) / (self.wave**2 @ weights + 1e-9)


@dataclass(frozen=True)
class Beating:
    unison: Floats
    """For low and high partials."""
    detune_cents: float
    sway_db: float


def _times(count: int) -> Floats:
    return (np.arange(count) + 0.5) / TRACK_RATE


def _detrended(values: Floats, weights: Floats, knots_s: Floats = _KNOTS_S) -> Floats:
    """What is left of rows of values after a slow piecewise-linear trend, fitted where the weights are."""
    basis = layout.triangles(knots_s, _times(len(weights))).astype(np.float64)
    gram = (basis * weights) @ basis.T + 1e-6 * np.eye(len(basis))
    return values - np.linalg.solve(gram, (basis * weights) @ values.T).T @ basis


def presence(power: Floats) -> Floats:
    """Weights over time that favour the settled part of a note, within 40 dB of its peak."""
    loud = np.clip(1 + np.log10(power / (power.max() + 1e-30) + 1e-12) / 4, 0, 1)
    return loud * (_times(len(power)) > _SETTLED_S) * (np.arange(len(power)) < len(power) - 8) + 1e-9


def find_tremolo(bands: Bands, fundamental_hz: float, weights: Floats) -> Tremolo:
    """One steady rate that explains most of the movement of a broad band."""
    centres_hz = np.minimum(layout.TREMOLO_RATIOS * fundamental_hz, [5000, 7000, 10000, 14000])
    power = bands.powers(centres_hz, track_edges(bands.duration_s))
    power = uniform_filter1d(power, max(3, round(2 * TRACK_RATE / fundamental_hz))).clip(0)
    moves_db = _detrended(10 * np.log10(power + 1e-6 * power.sum(0) + 1e-30), weights)
    swings = fft.rfft(moves_db * weights, _PADDED) * 2 / weights.sum() * (_RATES_HZ > 0.9) * (_RATES_HZ < 14)
    explained = np.abs(swings) ** 2 / 2 / (moves_db**2 @ weights / weights.sum() + 0.02)[:, None]
    leader, index = np.unravel_index(np.argmax(explained * np.abs(swings) ** 0.2), explained.shape)
    rate_hz = float(_RATES_HZ[index])
    if explained[leader, index] < 0.65 or rate_hz * (weights > 0.15).sum() < 2.5 * TRACK_RATE:
        return no_tremolo(len(weights))
    phase = np.angle(swings[leader, index])
    wave = np.cos(2 * np.pi * rate_hz * np.arange(len(weights)) / TRACK_RATE + phase)
    depths_db = np.clip((swings[:, index] * np.exp(-1j * phase)).real, 0, 25)
    heard = power.max(1) > 1e-5 * power.max()
    return Tremolo(np.interp(centres_hz, centres_hz[heard], depths_db[heard]), rate_hz, wave)


def no_tremolo(count: int) -> Tremolo:
    return Tremolo(np.zeros(len(layout.TREMOLO_RATIOS)), layout.LFO_HZ, np.zeros(count))


def find_vibrato(octaves: Floats, weights: Floats) -> Vibrato:
    spectrum = fft.fft(_detrended(octaves, weights) * (weights > 0.15), _PADDED)[: len(_RATES_HZ)]
    power = np.abs(spectrum) ** 2
    rate_hz = float(_RATES_HZ[np.argmax(power * (_RATES_HZ > 3) * (_RATES_HZ < 10))])
    near = np.clip(2.2 - np.abs(_RATES_HZ - rate_hz), 0, 1)
    swing = 2 * fft.ifft(spectrum * near, _PADDED)[: len(octaves)]
    depth = np.abs(swing) * 1200
    cents = float(np.average(depth**2, weights=weights * depth + 1e-12) ** 0.5)
    if cents < 2 or (weights > 0.15).sum() < 0.4 * TRACK_RATE or power @ near < 0.6 * power[_RATES_HZ > 1.5].sum():
        return Vibrato(0, layout.LFO_HZ, 0, np.zeros(len(octaves), np.complex64))
    return Vibrato(cents, rate_hz, max(0, float(np.argmax(depth > cents / 2)) / TRACK_RATE - _SETTLED_S), swing)


def harmonic_powers(bands: Bands, fundamental_hz: float, stiffness: float) -> tuple[Floats, float]:
    """The first harmonics' power (harmonics, times) at `TRACK_RATE`, and how scattered their phases are."""
    ratios = np.arange(1.0, 1 + np.clip(12000 // fundamental_hz, 1, 16))
    signals = [
        bands.band(harmonic_corners(hz, fundamental_hz), 1.1 * fundamental_hz)
        for hz in fundamental_hz * layout.stretched(ratios, stiffness)
    ]
    times_s, phasors = signals[0][0], np.array([signal[1] for signal in signals])
    edges_s = track_edges(bands.duration_s)
    power = span_means(times_s, phasors.real**2 + phasors.imag**2, edges_s[:-1], edges_s[1:])
    loudest = int(np.searchsorted(times_s, max(edges_s[power.sum(0).argmax()], 2 / fundamental_hz, 0.01)))
    loudest = min(loudest, len(times_s) - 1)
    moment = phasors[:, loudest] * np.array([bands.phase_at(signal[2], times_s[loudest]) for signal in signals])
    return power, _scatter(np.abs(moment), np.angle(moment) / (2 * np.pi) + 0.25, ratios)


def _scatter(amplitudes: Floats, cycles: Floats, ratios: Floats) -> float:
    """The scatter whose wave is most like the one with these phases, in its crest and in the peak of its buzz."""
    candidates = np.linspace(0, 1, 11)
    phases = np.vstack([cycles, layout.start_cycles(ratios, candidates[:, None])])
    turns = np.pad(np.exp(2j * np.pi * phases), ((0, 0), (1, 0)))
    amplitudes = np.append(0, amplitudes + 1e-12)
    crests = np.log(np.abs(fft.ifft(amplitudes * turns, 128).imag).max(-1))
    buzzes = np.log(np.abs(fft.ifft(amplitudes**0.6 * turns, 128)).max(-1))
    return float(candidates[np.argmin(abs(crests[1:] - crests[0]) + abs(buzzes[1:] - buzzes[0]) / 2 + candidates / 12)])


def _variance(moves_db: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row's weighted power around its mean, as a share of that mean, and the variance of that."""
    relative = 10 ** (np.minimum(moves_db, 10) / 10)
    relative = (relative / (relative @ weights / weights.sum())[:, None] - 1) * np.sqrt(weights)
    # The covariance one step apart leaves out the noise around each harmonic, which has its own bands.
    return relative, np.clip((relative[:, 1:] * relative[:, :-1]).sum(1) / weights.sum(), 0, 1)


def find_beating(power: Floats, fundamental_hz: float, vibrato: Vibrato, tremolo: Tremolo) -> Beating:
    """Sway is what each harmonic does in step with the vibrato; beating is the rest, less the tremolo."""
    weights = presence(power.sum(0))
    ratios = np.arange(1.0, len(power) + 1)
    if weights.sum() < 0.1 * TRACK_RATE:
        return Beating(np.zeros(2), layout.DETUNE_CENTS, 0)
    audible = np.maximum(power, 1e-5 * power.sum(0) + 1e-30)
    levels_db = 10 * np.log10(audible)
    fading = power[:, -TRACK_RATE // 2 :].mean(1) < 0.15 * power[:, : TRACK_RATE // 2].mean(1)
    moves_db = np.where(
        fading[:, None], _detrended(levels_db, weights, _FADING_KNOTS_S), _detrended(levels_db, weights)
    )
    strength = (power @ weights / (power @ weights).max()) ** 0.3
    strength *= strength > 0.05
    sides = np.array([ratios < 4, ratios >= 4]) * strength + 1e-9 * strength
    sides /= sides.sum(1, keepdims=True)

    moves_db -= tremolo.fitted_db(audible, weights)[:, None] * tremolo.wave
    swing = vibrato.swing / (vibrato.cents / 1200 + 1e-9)
    sways_db = 2 * moves_db @ (swing.conj() * weights) / (np.abs(swing) ** 2 @ weights + 1e-9)
    moves_db -= (sways_db[:, None] * swing).real
    sway_db = float(np.sqrt(np.average(np.abs(sways_db) ** 2, weights=strength**2)))

    relative, variance = _variance(moves_db, weights)
    # Beating goes on to the end of the note. A resonance that sweeps past early does not.
    variance = np.minimum(variance, 1.5 * _variance(moves_db, weights * (weights.cumsum() > 0.35 * weights.sum()))[1])
    below = (np.abs(fft.rfft(relative, 1024)) ** 2).cumsum(1)
    beats_hz = (1 + (below < below[:, -1:] / 2).sum(1)) * TRACK_RATE / 1024
    cents = 1731 * beats_hz / (ratios * fundamental_hz)
    detune_cents = np.exp(np.average(np.log(cents), weights=strength * variance + 1e-9))
    return Beating(sides @ variance, float(np.clip(detune_cents, 1, 60)), sway_db)
