"""Measures of rendered audio at `RATE`. They share no analysis with the codec."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, signal

from timbrify.arrays import Audio, Floats
from timbrify.codec.layout import key_hz
from timbrify_training.instrument.sources.source import RATE

TEXTURE_LIMITS_DB = {"slow": 3, "fast": 3, "air": 3, "side": 3, "crest": 2}
"""Modulation at 0.5-12 Hz and 12-80 Hz, energy above 8 kHz, side over mid, and crest factor."""
_STILL_DB = 0.2
"""Modulation under this RMS depth cannot be heard, so two stiller sounds count as alike."""
_TINY = 1e-20
_SLANEY_HZ = np.concatenate([np.arange(15) * 200 / 3, 1000 * 6.4 ** (np.arange(0, 50, 0.05) / 27)])
_SLANEY_MELS = np.concatenate([np.arange(15), 15 + np.arange(0, 50, 0.05)])


def db(power: Floats | float) -> Floats:
    return 10 * np.log10(np.maximum(power, _TINY))


def triangular_bands(edges_hz: Floats, size: int, rate: int) -> Floats:
    """Weights (bins, bands). Band `i` rises from edge `i` to 1 at edge `i + 1`, and ends at edge `i + 2`."""
    hz = fft.rfftfreq(size, 1 / rate)
    return np.stack([np.interp(hz, edges, (0, 1, 0)) for edges in sliding_window_view(edges_hz, 3)], 1).astype("f4")


@cache
def mel_bands(size: int, bands: int, rate: int = RATE) -> Floats:
    """Slaney's mel bands, each of unit area."""
    edges = np.interp(
        np.linspace(0, np.interp(rate / 2, _SLANEY_HZ, _SLANEY_MELS), bands + 2), _SLANEY_MELS, _SLANEY_HZ
    )
    return triangular_bands(edges, size, rate) * (2 / (edges[2:] - edges[:-2])).astype("f4")


def magnitudes(mono: Floats, size: int, hop: int, window: int | None = None) -> Floats:
    """A spectrogram (frames, bins) whose frames are centred on multiples of `hop`."""
    window = window or size
    frames = sliding_window_view(np.pad(mono.astype("f4"), window // 2), window)[::hop]
    return np.abs(fft.rfft(frames * signal.windows.hann(window, sym=False).astype("f4"), size))


def mel_db(audio: Audio, size: int, bands: int) -> Floats:
    """The mel spectrogram (frames, bands) of the mid channel, scaled to unit power."""
    mid = audio.mean(axis=0)
    return db(magnitudes(mid / (mid.std() + 1e-12), size, size // 4) ** 2 @ mel_bands(size, bands))


def distance_db(audio: Audio, true: Audio) -> float:
    """The mean gap between level-matched mel spectrograms, over cells within 60 dB of the true note's peak."""
    gaps = []
    for size, bands in ((512, 32), (2048, 128)):
        heard, wanted = mel_db(audio, size, bands), mel_db(true, size, bands)
        gaps.append(np.abs(np.maximum(heard, wanted.max() - 80) - wanted)[wanted >= wanted.max() - 60].mean())
    return float(np.mean(gaps))


def movement_db(levels_db: Floats) -> Floats:
    """The strong bands of a spectrogram (frames, bands), less their trend."""
    strong = levels_db[:, levels_db.max(axis=0) >= levels_db.max() - 30]
    strong = np.maximum(strong, strong.max(axis=0) - 50)
    time = np.linspace(-1, 1, len(strong))
    return strong - np.vander(time, 3) @ np.polyfit(time, strong, 2)


def modulation_db(audio: Audio) -> dict[str, float]:
    """The variance of the strong mel bands' levels at slow and fast rates, in dB over the least that is audible."""
    moves = movement_db(mel_db(audio, 512, 32)[2:-2])
    rates, power = signal.periodogram(moves, RATE / 128, ("tukey", 0.3), axis=0)
    variances = power.mean(axis=1) * rates[1]
    return {
        name: float(db(1 + variances[(rates >= low) & (rates < high)].sum() / _STILL_DB**2))
        for name, low, high in (("slow", 0.5, 12), ("fast", 12, 80))
    }


def _texture_db(audio: Audio, sounding: slice) -> dict[str, float]:
    power = (magnitudes(audio[0], 1024, 512) ** 2).sum(axis=0)
    mid, side = audio[0] + audio[1], audio[0] - audio[1]
    return modulation_db(audio[:, sounding]) | {
        "air": float(db(1e-6 + power[fft.rfftfreq(1024, 1 / RATE) > 8000].sum() / (power.sum() + _TINY))),
        "side": float(db(1e-3 + side.var() / (mid.var() + _TINY))),
        "crest": float(db(np.abs(audio).max() ** 2 / (audio.var() + _TINY))),
    }


def levels_db(audio: Audio, block_s: float) -> Floats:
    """The power of each whole block."""
    size = round(block_s * RATE)
    return db(np.square(audio[:, : audio.shape[1] // size * size]).reshape(2, -1, size).mean(axis=(0, 2)))


def texture_gaps_db(audio: Audio, true: Audio, hold_s: float) -> dict[str, float]:
    """How much more `audio` has of each of `TEXTURE_LIMITS_DB` than `true`.

    Modulation is measured after the first 50 ms, while the key is down and the true note is within 30 dB of its peak.
    """
    levels = levels_db(true, 0.05)
    start, end = 0.05 * np.flatnonzero(levels > levels.max() - 30)[[0, -1]] + 0.05
    sounding = slice(round(start * RATE), round(max(min(end, hold_s), start + 0.25) * RATE))
    heard, wanted = _texture_db(audio, sounding), _texture_db(true, sounding)
    return {name: heard[name] - wanted[name] for name in TEXTURE_LIMITS_DB}


def _power_spectrum(audio: Audio) -> tuple[Floats, Floats]:
    return signal.periodogram(audio.mean(axis=0), RATE, ("tukey", 0.1), nfft=4 * RATE)


def cents_off(audio: Audio, key: int) -> float:
    """The mean frequency of the energy within a semitone of the first three harmonics, against the key's."""
    hz, power = _power_spectrum(audio)
    ratios = np.maximum(hz / key_hz(key), 1e-3)
    cents = 1200 * np.log2(ratios / np.clip(np.round(ratios), 1, 3))
    near = np.abs(cents) < 100
    return float(cents[near] @ power[near] / (power[near].sum() + _TINY))


def octave_off(audio: Audio, key: int) -> int:
    """1 when a note has nearly no odd harmonics, -1 when it has a series on the octave below, and otherwise 0."""
    hz, power = _power_spectrum(audio)
    halves = 2 * hz / key_hz(key)
    near = (np.abs(halves - np.round(halves)) < 0.2) & (halves > 0.5) & (halves < 16.5)
    between_1, odd, between_2, even = np.roll(np.bincount(np.round(halves[near]).astype(int) % 4, power[near], 4), -1)
    if between_1 + between_2 > 0.15 * (odd + even):
        return -1
    return int(odd < 0.02 * even)


def onset_s(audio: Audio) -> float:
    """When the waveform first reaches a tenth of its peak."""
    level = np.abs(audio).max(axis=0)
    return float(np.argmax(level >= 0.1 * level.max()) / RATE)


def click_db(audio: Audio) -> float:
    """How far the sharpest corner in any 20 ms stands over the median of those in the second around it."""
    size = RATE // 50
    corners = np.abs(np.diff(audio, 3)).max(axis=0)
    peaks = db(corners[: len(corners) // size * size].reshape(-1, size).max(axis=1).astype(float) ** 2)
    return float((peaks[25:-25] - np.median(sliding_window_view(peaks, 51), axis=1)).max())


def repetition(audio: Audio) -> float:
    """The highest correlation of a long note's movement with itself, from 1 s to half its length later. A loop is 1."""
    moves = movement_db(mel_db(audio, 2048, 64)[4:-4])
    lags = np.arange(round(RATE / 512), len(moves) // 2)
    products = fft.irfft((np.abs(fft.rfft(moves, 2 * len(moves), axis=0)) ** 2).sum(axis=1))
    return float((products[lags] / (len(moves) - lags)).max() * len(moves) / (products[0] + _TINY))
