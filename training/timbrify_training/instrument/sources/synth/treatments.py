"""What producers do to a drum hit, with the words that each makes true. `amount` runs from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import soxr
from scipy import signal

from timbrify.arrays import Floats
from timbrify_training.instrument.sources.source import RATE


@dataclass(frozen=True)
class Treatment:
    apply: Callable[[Floats, float], Floats]
    """(hit with a peak of 1, amount) to the treated hit."""
    words: str
    belies: str = ""
    styles: str = ""


def _pass(hit: Floats, kind: str, hz: float, order: int = 2) -> Floats:
    return signal.sosfilt(signal.butter(order, hz, kind, fs=RATE, output="sos"), hit)


def _time_s(hit: Floats) -> Floats:
    return np.arange(hit.shape[1]) / RATE


def _clip(hit: Floats, gain: float) -> Floats:
    return np.tanh(gain * hit) / np.tanh(gain)


def _crush(hit: Floats, hold: int, steps: float) -> Floats:
    return np.round(hit[:, np.arange(hit.shape[1]) // hold * hold] * steps) / steps


def _dusty(hit: Floats, amount: float) -> Floats:
    sampled = _crush(_pass(_clip(0.7 * hit + 0.3 * hit[::-1], 1.4 + amount), "low", 11000, 4), 2, 1024)
    return _pass(sampled, "low", 7500 - 2500 * amount, 4)


def _punchy(hit: Floats, amount: float) -> Floats:
    return _clip(hit * (0.5 + (0.7 + 0.5 * amount) * np.exp(-_time_s(hit) / 0.03)), 1.5)


def _tight(hit: Floats, amount: float) -> Floats:
    energy = np.cumsum(np.square(hit[:, : RATE // 4]).sum(0))
    body_s = max(np.searchsorted(energy, 0.8 * energy[-1]) / RATE, 0.02)
    return hit * np.exp(-np.maximum(_time_s(hit) - 0.015, 0) / (body_s * (1.2 - 0.5 * amount)))


def _boomy(hit: Floats, amount: float) -> Floats:
    bass = _pass(hit, "low", 150)
    bass_share = np.square(bass).sum() / (np.square(hit).sum() + 1e-12)  # so that only kicks and toms ring
    ring = signal.lfilter(*signal.iirpeak(58 - 8 * amount, 12 + 8 * amount, fs=RATE), bass)
    return hit + 4 * bass_share**2 * ring + 0.4 * _pass(hit, "low", 200, 1)


def _tuned(hit: Floats, semitones: float) -> Floats:
    return soxr.resample(hit.T, RATE * 2 ** (semitones / 12), RATE).T


TREATMENTS = {
    "dusty": Treatment(
        _dusty, "dusty, lo-fi, vintage, sampled, old-school, vinyl", "crisp, bright, clean", "boom bap, lo-fi"
    ),
    "punchy": Treatment(_punchy, "punchy, hard-hitting, snappy, knocking, slamming", "soft, gentle, brush"),
    "tight": Treatment(_tight, "tight, short, dry, damped, clipped", "boom, big, long, room, gated"),
    "dark": Treatment(
        lambda hit, amount: _pass(hit, "low", 4000 - 2000 * amount),
        "dark, muffled, filtered, dull, murky",
        "crisp, bright",
    ),
    "crisp": Treatment(
        lambda hit, amount: 0.8 * hit + (0.7 + 0.6 * amount) * _pass(hit, "high", 4500, 1),
        "crisp, bright, sharp, sizzling, modern",
        "dark, dusty, lo-fi, dull",
    ),
    "boomy": Treatment(_boomy, "boomy, deep, heavy, bass-heavy, fat", "tight, thin, short"),
    "crushed": Treatment(
        lambda hit, amount: _crush(hit, 3 + round(amount), 32 - 16 * amount),
        "crushed, bitcrushed, crunchy, low-bit, grainy",
        "clean",
    ),
    "distorted": Treatment(
        lambda hit, amount: 0.6 * _clip(hit, 5 + 9 * amount),
        "distorted, overdriven, dirty, gritty, saturated",
        "clean, soft, gentle",
        "industrial",
    ),
    "low": Treatment(lambda hit, amount: _tuned(hit, -2.5 - 2.5 * amount), "pitched-down, low-tuned, slowed", "high"),
    "high": Treatment(
        lambda hit, amount: _tuned(hit, 2.5 + 2.5 * amount),
        "pitched-up, high-tuned, sped-up",
        "boom, deep, low",
        "jungle",
    ),
}
