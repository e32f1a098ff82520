"""A drum hit as layers of falling tones and shaped noise. `decay_s` is the time to -60 dB."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from timbrify.arrays import Audio, Floats
from timbrify_training.instrument.sources.source import RATE

_LONGEST_S = 5.0


@dataclass(frozen=True)
class Tone:
    """A sine that starts `drop` times too high and falls to `hz`; `snap` is a second, much faster fall."""

    hz: float
    decay_s: float
    level: float = 1.0
    drop: float = 1.0
    fall_s: float = 0.02
    snap: float = 0.0
    hold_s: float = 0.0
    attack_s: float = 0.0002


@dataclass(frozen=True)
class Hiss:
    """A band of noise, of which the share `metal` is the odd harmonics of the square waves at `squares_hz`."""

    low_hz: float
    high_hz: float
    decay_s: float
    level: float = 1.0
    hold_s: float = 0.0
    attack_s: float = 0.0003
    metal: float = 0.0
    squares_hz: tuple[float, ...] = ()
    bursts: int = 0
    """Short bursts before the last one, as in a clap."""
    gap_s: float = 0.01
    width: float = 0.0


@dataclass(frozen=True)
class Drum:
    layers: tuple[Tone | Hiss, ...]
    peak_db: float
    drive: float = 0.0
    pan: float = 0.0


def _envelope(layer: Tone | Hiss, time_s: Floats) -> Floats:
    fade = np.exp(-6.9 * np.maximum(time_s - layer.hold_s, 0) / layer.decay_s)
    return layer.level * np.minimum(time_s / layer.attack_s, 1) * fade


def _tone(tone: Tone, time_s: Floats, force: float) -> Floats:
    cycles = time_s.copy()
    for extra, fall_s in ((tone.drop - 1, tone.fall_s), (tone.snap, 0.0025)):
        cycles -= extra * (0.55 + 0.55 * force) * fall_s * np.expm1(-time_s / fall_s)
    return np.sin(2 * np.pi * tone.hz * cycles) * _envelope(tone, time_s)


def _hiss(hiss: Hiss, time_s: Floats, force: float, rng: np.random.Generator) -> Floats:
    size = fft.next_fast_len(max(len(time_s), 8192), real=True)
    hz = np.maximum(fft.rfftfreq(size, 1 / RATE), 1).astype(np.float32)
    band = 1 / np.sqrt((1 + (hiss.low_hz / hz) ** 6) * (1 + (hz / (hiss.high_hz * (0.6 + 0.5 * force))) ** 4))
    spectra = band * rng.standard_normal((2, 2 * len(hz)), np.float32).view(np.complex64)
    spectra /= np.linalg.norm(spectra[0])
    if hiss.metal:
        lines = np.zeros(len(hz), np.complex64)
        for square_hz in hiss.squares_hz:
            n = np.arange(1, 20000 / square_hz, 2)
            lines[np.round(n * square_hz * size / RATE).astype(int)] += np.exp(2j * np.pi * n * rng.random()) / n
        lines *= band
        spectra[0] = np.sqrt(1 - hiss.metal) * spectra[0] + np.sqrt(hiss.metal) * lines / np.linalg.norm(lines)
    mid, side = 0.5 * size * fft.irfft(spectra, size)[:, : len(time_s)]
    lead_s = hiss.bursts * hiss.gap_s
    envelope = _envelope(hiss, np.maximum(time_s - lead_s, 0))
    envelope += hiss.level * (time_s < lead_s) * np.exp(-3 * (time_s / hiss.gap_s % 1))
    return (mid + hiss.width * np.array([[1], [-1]]) * side) * envelope * (0.55 + 0.55 * force)


def strike(drum: Drum, velocity: int, samples: int, seed: int) -> Audio:
    force = velocity / 127
    out = np.zeros((2, max(samples, RATE // 4)))
    for number, layer in enumerate(drum.layers):
        time_s = np.arange(int(RATE * min(0.05 + layer.hold_s + 1.4 * layer.decay_s, _LONGEST_S))) / RATE
        rng = np.random.default_rng([seed, number])
        sound = _tone(layer, time_s, force) if isinstance(layer, Tone) else _hiss(layer, time_s, force, rng)
        out[:, : len(time_s)] += sound[..., : out.shape[1]]
    out /= np.abs(out[:, : RATE // 4]).max()
    if drum.drive:
        gain = drum.drive * (0.5 + 0.6 * force)
        out = np.tanh(gain * out) / np.tanh(gain)
    level = 0.7 * 10 ** (drum.peak_db / 20) * (0.06 + 0.94 * force**1.6)
    return (out[:, :samples] * level * np.sqrt([[1 - drum.pan], [1 + drum.pan]])).astype(np.float32)
