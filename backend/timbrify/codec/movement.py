"""Measure how a note moves around its slow envelope: vibrato, tremolo and beating."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.bands import Bands, span_means
from timbrify.codec.tuning import TRACK_RATE, harmonic_corners, track_edges

_KNOTS_S = np.array([0.0, 0.1, 0.25, 0.5, 1.0, 1.9, 3.0])
_SETTLED_S = 0.1
_PADDED = 4096
_RATES_HZ = fft.rfftfreq(_PADDED, 1 / TRACK_RATE)


@dataclass(frozen=True)
class Vibrato:
    cents: float
    rate_hz: float
    delay_s: float
    octaves: Floats
    """Its share of the pitch track."""


@dataclass(frozen=True)
class Shimmer:
    tremolo_db: Floats
    """For low and high partials."""
    tremolo_hz: float
    wave: Floats
    """The tremolo's sinusoid at `TRACK_RATE`, of height 1."""
    unison: Floats
    detune_cents: float


def _times(count: int) -> Floats:
    return (np.arange(count) + 0.5) / TRACK_RATE


def _detrended(values: Floats, weights: Floats) -> Floats:
    """What is left of rows of values after a slow piecewise-linear trend, fitted where the weights are."""
    basis = layout.triangles(_KNOTS_S, _times(len(weights))).astype(np.float64)
    gram = (basis * weights) @ basis.T + 1e-6 * np.eye(len(basis))
    return values - np.linalg.solve(gram, (basis * weights) @ values.T).T @ basis


def presence(power: Floats) -> Floats:
    """Weights over time that favour the settled part of a note, within 40 dB of its peak."""
    loud = np.clip(1 + np.log10(power / (power.max() + 1e-30) + 1e-12) / 4, 0, 1)
    return loud * (_times(len(power)) > _SETTLED_S) * (np.arange(len(power)) < len(power) - 8) + 1e-9


def find_vibrato(octaves: Floats, weights: Floats) -> Vibrato:
    spectrum = fft.fft(_detrended(octaves, weights) * (weights > 0.15), _PADDED)[: len(_RATES_HZ)]
    power = np.abs(spectrum) ** 2
    rate_hz = float(_RATES_HZ[np.argmax(power * (_RATES_HZ > 3) * (_RATES_HZ < 10))])
    near = np.clip(2.2 - np.abs(_RATES_HZ - rate_hz), 0, 1)
    swing = 2 * fft.ifft(spectrum * near, _PADDED)[: len(octaves)]
    depth = np.abs(swing) * 1200
    cents = float(np.average(depth**2, weights=weights * depth + 1e-12) ** 0.5)
    if cents < 2 or (weights > 0.15).sum() < 0.4 * TRACK_RATE or power @ near < 0.6 * power[_RATES_HZ > 1.5].sum():
        return Vibrato(0, layout.LFO_HZ, 0, np.zeros_like(octaves))
    return Vibrato(cents, rate_hz, max(0, float(np.argmax(depth > cents / 2)) / TRACK_RATE - _SETTLED_S), swing.real)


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
    return power, _scatter(np.abs(moment), np.angle(moment) / (2 * np.pi), ratios)


def _scatter(amplitudes: Floats, cycles: Floats, ratios: Floats) -> float:
    """The least scatter that makes the wave no peakier than it is with these phases."""
    candidates = np.linspace(0, 1, 11)
    phases = np.vstack([cycles, layout.start_cycles(ratios, candidates[:, None])])
    peaks = np.abs(fft.fft(amplitudes**0.6 * np.exp(2j * np.pi * phases), 128)).max(-1)
    return float(np.interp(-1.03 * peaks[0], -np.minimum.accumulate(peaks[1:]), candidates))


def find_shimmer(power: Floats, fundamental_hz: float) -> Shimmer:
    """Tremolo is what the harmonics do together at one rate; beating is the rest."""
    weights = presence(power.sum(0))
    times_s, ratios = _times(len(weights)), np.arange(1.0, len(power) + 1)
    if weights.sum() < 0.1 * TRACK_RATE:
        return Shimmer(np.zeros(2), layout.LFO_HZ, np.zeros(len(weights)), np.zeros(2), layout.DETUNE_CENTS)
    audible = np.maximum(power, 1e-5 * power.sum(0) + 1e-30)
    moves_db = _detrended(10 * np.log10(audible), weights)
    strength = (power @ weights / (power @ weights).max()) ** 0.3
    strength *= strength > 0.05
    sides = np.array([ratios < 4, ratios >= 4]) * strength + 1e-9 * strength
    sides /= sides.sum(1, keepdims=True)

    common = sides @ moves_db
    swings = fft.rfft(common * weights, _PADDED) * 2 / weights.sum()
    index = int(np.argmax((np.abs(swings) ** 2).sum(0) * (_RATES_HZ > 1) * (_RATES_HZ < 14)))
    leader = int(np.abs(swings[:, index]).argmax())
    wave = np.cos(2 * np.pi * _RATES_HZ[index] * (times_s - times_s[0]) + np.angle(swings[leader, index]))
    depths_db = moves_db @ (wave * weights) / (wave**2 @ weights)
    tremolo_db = np.maximum(sides @ depths_db, 0)
    explained = tremolo_db[leader] ** 2 / 2 / (sides[leader] @ (moves_db**2 @ weights) / weights.sum() + 1e-9)
    cycles = _RATES_HZ[index] * (weights > 0.15).sum() / TRACK_RATE
    if explained < 0.45 or tremolo_db[leader] < 0.3 or cycles < 2.5:
        tremolo_db, wave = np.zeros(2), np.zeros_like(wave)

    relative = 10 ** (np.minimum(moves_db - depths_db[:, None] * wave, 10) / 10)
    relative = (relative / (relative @ weights / weights.sum())[:, None] - 1) * np.sqrt(weights)
    # The covariance one step apart leaves out the noise around each harmonic, which has its own bands.
    variance = np.clip((relative[:, 1:] * relative[:, :-1]).sum(1) / weights.sum(), 0, 1)
    below = (np.abs(fft.rfft(relative, 1024)) ** 2).cumsum(1)
    beats_hz = (1 + (below < below[:, -1:] / 2).sum(1)) * TRACK_RATE / 1024
    cents = 1731 * beats_hz / (ratios * fundamental_hz)
    detune_cents = np.exp(np.average(np.log(cents), weights=strength * variance + 1e-9))
    tremolo_hz = float(_RATES_HZ[index]) if tremolo_db.any() else layout.LFO_HZ
    return Shimmer(tremolo_db, tremolo_hz, wave, sides @ variance, float(np.clip(detune_cents, 1, 60)))
