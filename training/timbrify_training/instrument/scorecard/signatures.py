"""The measures that a producer's words promise: a sub's low end, a reese's beating, an acid line's falling peak."""

from dataclasses import asdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from timbrify.arrays import Audio, Floats
from timbrify.codec.layout import key_hz
from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.measures import db
from timbrify_training.instrument.sources.source import RATE

_FRAMES_PER_S = 100
_TINY = 1e-20


def _harmonic_tracks(held: Audio, f0_hz: float) -> Floats:
    """Power (frames, harmonics) around each harmonic up to 10 kHz. A frame starts at its time and spans 4 periods."""
    size = max(round(4 * RATE / f0_hz), 1024)
    frames = sliding_window_view(held, size, axis=1)[:, :: RATE // _FRAMES_PER_S] * np.hanning(size).astype(np.float32)
    padded = fft.next_fast_len(2 * size, real=True)
    power = np.square(np.abs(fft.rfft(frames, padded))).sum(axis=0)
    edges = np.round(np.arange(0.5, 10000 / f0_hz, 1) * f0_hz * padded / RATE).astype(int)
    return np.add.reduceat(power, edges, axis=1)[:, :-1] + _TINY


def _span(track: Floats, start_s: float, end_s: float) -> Floats:
    return track[round(start_s * _FRAMES_PER_S) : round(end_s * _FRAMES_PER_S)]


def _swing(track: Floats, low_hz: float, high_hz: float) -> Floats:
    """The peak-to-peak size of each column's strongest cycle between two rates, after its trend is taken out."""
    taper = np.hanning(len(track))[:, None]
    sizes = 4 * np.abs(fft.rfft(signal.detrend(track.reshape(len(track), -1), axis=0) * taper, 1024, axis=0))
    rates = fft.rfftfreq(1024, 1 / _FRAMES_PER_S)
    peaks = (sizes[1:-1] > sizes[:-2]) & (sizes[1:-1] >= sizes[2:])
    return (sizes[1:-1] * peaks)[(rates[1:-1] >= low_hz) & (rates[1:-1] <= high_hz)].max(axis=0) / taper.sum()


def _spectrum(held: Audio, f0_hz: float) -> dict[str, float]:
    power = np.square(np.abs(fft.rfft(held * signal.windows.tukey(held.shape[1], 0.002)))).sum(axis=0)
    share = power / (power.sum() + _TINY)
    hz = fft.rfftfreq(held.shape[1], 1 / RATE)
    ratio = hz / f0_hz
    nearest = np.round(ratio).astype(int)
    harmonics = np.bincount(nearest, share)
    overtones = (ratio > 1.5) & (ratio < 12.5)
    between = overtones & (np.abs(ratio - nearest) > 0.1)
    return {
        "sub_share": float(share[hz < 120].sum()),
        "overtones_db": float(db(share[ratio > 1.5].sum())),
        "presence_db": float(db(share[hz > 2000].sum())),
        "air_db": float(db(share[hz > 6000].sum())),
        "even_db": float(db(harmonics[2:7:2].sum() / (harmonics[3:8:2].sum() + _TINY))),
        "inharmonic_share": float(share[between].sum() / (share[overtones].sum() + _TINY)),
    }


def _peak_fall(tracks: Floats) -> dict[str, float]:
    """A resonance is the harmonic that stands highest over a sawtooth's slope."""
    numbers = np.arange(1, tracks.shape[1] + 1)
    odd = numbers % 2 == 1  # a square wave has no others
    early, late = ((_span(tracks, *span).mean(axis=0) * numbers**2)[odd] for span in ((0, 0.03), (0.5, 0.7)))
    return {
        "resonance_db": float(db(late.max() / late[0])),
        "resonance_fall_octaves": float(np.log2(numbers[odd][early.argmax()] / numbers[odd][late.argmax()])),
    }


def _movement(tracks: Floats) -> dict[str, float]:
    magnitude = np.sqrt(np.maximum(tracks - 1e-6 * tracks.max(axis=1, keepdims=True), 0))
    centroid = np.log2(magnitude @ np.arange(1, tracks.shape[1] + 1) / magnitude.sum(axis=1))
    level_db = db(tracks.sum(axis=1) / tracks.sum(axis=1).max())
    faded = min(np.flatnonzero(level_db > -25)[-1], _FRAMES_PER_S)
    steady = _span(tracks, 0.4, 2.9)
    low = steady[:, :6][:, steady[:, :6].mean(axis=0) >= 1e-3 * steady[:, :6].mean(axis=0).max()]
    # Beating moves the harmonics against each other, where a tremolo moves them together.
    against_db = db(low / low.sum(axis=1, keepdims=True))
    return {
        "closing_octaves": float(centroid[:2].mean() - centroid[max(faded - 3, 0) : faded + 1].mean()),
        "opening_octaves": float(_span(centroid, 1, 2.9).max() - _span(centroid, 0.1, 0.4).max()),
        "sustain_db": float(_span(level_db, 2, 3).max()),
        "wobble_octaves": float(_swing(_span(centroid, 0.2, 2.9), 1.2, 9)[0]),
        "tremolo_db": float(_swing(_span(level_db, 0.2, 2.9), 2, 9)[0]),
        "beating_db": float(np.median(_swing(against_db, 0.5, 8))),
    }


def drop_semitones(held: Audio, f0_hz: float) -> float:
    """How much faster than `f0_hz` the first cycle of a bass or a kick goes by."""
    low = signal.sosfiltfilt(signal.butter(2, 5 * f0_hz, fs=RATE, output="sos"), held[:, : RATE // 4].sum(axis=0))
    strong = np.flatnonzero(np.abs(low) > 0.1 * np.abs(low).max())
    crossings = strong[1:][np.diff(np.sign(low[strong])) != 0]
    return float(12 * np.log2(RATE / f0_hz / (crossings[2] - crossings[0]))) if len(crossings) > 2 else 0.0


def signature(held: Audio, released: Audio, key: int) -> dict[str, float]:
    """Every measure of a note by name. `brightness` is the centroid over the fundamental; decibels are of the whole."""
    f0_hz = key_hz(key)
    qualities, tracks = measure(held, released, key), _harmonic_tracks(held, f0_hz)
    return {
        **asdict(qualities),
        **_spectrum(held, f0_hz),
        **_peak_fall(tracks),
        **_movement(tracks),
        "brightness": qualities.brightness_hz / f0_hz,
        "drop_semitones": drop_semitones(held, f0_hz),
    }
