"""An instrument as samples, for players that cannot run its voices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify.instrument import Instrument

ROOT_KEYS = range(26, 103, 4)
"""Each covers two keys below it and one above; the outer ones reach the ends of the keyboard."""
LAYERS = {40: range(1, 56), 72: range(56, 88), 100: range(88, 112), 124: range(112, 128)}
"""The velocity that is sampled, and the velocities that play it."""
CURVE_VELOCITIES = (1, 12, 24, 40, 56, 72, 88, 100, 112, 124, 127)
FRAME_S = 0.025
PROBE_RATE = 12_000
LONGEST_S = 8.0
SILENT_DB = -60.0
ROUND_ROBIN_S = 3.0
"""A sound that dies sooner than this is sampled twice, because it is the kind that is heard repeated."""
SETTLED_S = 3.0
LOOP_S = (1.5, 2.5)
CROSSFADE_S = 0.4
GUARD_FRAMES = 128
"""The loop's start is repeated after its end, where a player's interpolator reads."""


@dataclass(frozen=True)
class Zone:
    """One sample, and the notes that play it."""

    audio: Audio
    """At the level of velocity 127: a player scales it by `velocity_curve`."""
    root_key: int
    keys: range
    velocities: range
    variant: int
    variants: int
    loop: range | None
    """The frames that a sustained sound repeats."""
    release_db_per_s: float | None
    """How fast it falls once the key is up. Drums have none."""


def velocity_curve(instrument: Instrument, sample_rate: int) -> dict[int, float]:
    """Amplitude by velocity, as a share of velocity 127's."""
    key = min(instrument.keys, key=lambda key: abs(key - 38)) if instrument.kit else 60
    levels = {v: float(instrument.play(key, v, 1.5, 0.0, sample_rate).std()) + 1e-9 for v in CURVE_VELOCITIES}
    return {velocity: min(1.0, level / levels[127]) for velocity, level in levels.items()}


def zones(instrument: Instrument, sample_rate: int, curve: dict[int, float]) -> Iterator[tuple[float, Zone]]:
    """Render the samples one at a time, each with the share of the keys done so far."""
    spans = _key_spans(instrument, sample_rate)
    for done, (root, keys) in enumerate(spans.items()):
        held = instrument.play(root, 100, LONGEST_S, 0.0, sample_rate)
        sustains = not instrument.kit and _sustains(instrument, root)
        length_s = SETTLED_S + LOOP_S[1] if sustains else _audible_s(held, sample_rate)
        release = None if instrument.kit else _release_db_per_s(instrument, root, held, sample_rate)
        variants = 2 if length_s < ROUND_ROBIN_S else 1
        for velocity, velocities in LAYERS.items():
            for variant in range(variants):
                audio = instrument.play(root, velocity, length_s, 0.0, sample_rate, variant) / curve[velocity]
                audio, loop = _looped(audio, sample_rate) if sustains else (_faded(audio), None)
                yield done / len(spans), Zone(audio, root, keys, velocities, variant, variants, loop, release)


def levels_db(audio: Audio, sample_rate: int, frame_s: float = FRAME_S) -> Floats:
    """The power in each whole frame."""
    size = round(frame_s * sample_rate)
    frames = audio[:, : audio.shape[1] // size * size].reshape(2, -1, size)
    return 10 * np.log10(np.square(frames).mean(axis=(0, 2)) + 1e-20)


def _key_spans(instrument: Instrument, sample_rate: int) -> dict[int, range]:
    if instrument.kit:
        return {key: range(key, key + 1) for key in range(128) if instrument.voice(key, 100, sample_rate, 0)}
    edges = [0, *(root - 2 for root in ROOT_KEYS[1:]), 128]
    return {root: range(edges[index], edges[index + 1]) for index, root in enumerate(ROOT_KEYS)}


def _sustains(instrument: Instrument, key: int) -> bool:
    """Whether it holds an audible level, over spans so long that slow beating cannot pass for a decay."""
    first, earlier, later = levels_db(instrument.play(key, 100, 21.0, 0.0, PROBE_RATE), PROBE_RATE, 7.0)
    return bool(later > earlier - 3 and later > first - 30)


def _audible_s(held: Audio, sample_rate: int) -> float:
    levels = levels_db(held, sample_rate)
    return min(LONGEST_S, float(np.flatnonzero(levels > levels.max() + SILENT_DB)[-1] + 2) * FRAME_S)


def _release_db_per_s(instrument: Instrument, key: int, held: Audio, sample_rate: int) -> float:
    """The slope of a released note against the same note held, over its first 20 dB."""
    frame_s, tail_s = 0.005, 3.0
    levels = levels_db(held, sample_rate, frame_s)
    up = min(round(SETTLED_S / frame_s), int(np.flatnonzero(levels > levels.max() - 12)[-1]) + 1)
    up_s = up * round(frame_s * sample_rate) / sample_rate
    released = levels_db(instrument.play(key, 100, up_s, tail_s, sample_rate), sample_rate, frame_s)[up:]
    reference = levels[up : up + len(released)]
    drop = reference - released
    frame = int(np.argmax(np.append((drop > 20)[:-1] | (reference < levels.max() + SILENT_DB)[:-1], True)))
    return float(np.clip(drop[frame], 1.0, 40.0) / ((frame + 0.5) * frame_s))


def _faded(audio: Audio) -> Audio:
    """Bring the last quarter down to nothing, for a sound that is cut before it has quite died."""
    fade = audio.shape[1] // 4
    audio[:, -fade:] *= np.cos(np.linspace(0, np.pi / 2, fade)) ** 2
    return audio


def _looped(audio: Audio, sample_rate: int) -> tuple[Audio, range]:
    """Cut where the sound is most like it was at the loop's start, and crossfade into what came before that start."""
    fade = round(CROSSFADE_S * sample_rate)
    start = _settled(audio, sample_rate) + fade
    shortest, longest = (round(seconds * sample_rate) for seconds in LOOP_S)
    lead_in = audio[:, start - fade : start].astype(float)
    likeness = _correlation(audio[:, start + shortest - fade : start + longest].astype(float), lead_in)
    end = start + shortest + int(likeness.argmax())
    looped = audio[:, :end].copy()
    # Take out any drift in level, which would pump once a lap.
    drift = (lead_in.std() + 1e-9) / (audio[:, end - fade : end].std() + 1e-9)
    looped[:, start : end - fade] *= np.geomspace(1, drift, end - fade - start)
    looped[:, -fade:] = _crossfade(drift * looped[:, -fade:], lead_in)
    return np.hstack([looped, looped[:, start : start + GUARD_FRAMES]]), range(start, end)


def _crossfade(leaving: Floats, arriving: Floats) -> Floats:
    """Like signals add by amplitude and unlike ones by power, so each octave gets the gain that keeps it steady."""
    size = leaving.shape[1]
    rising = np.sin(np.linspace(0, np.pi / 2, size)) ** 2
    mixed = leaving * (1 - rising) + arriving * rising
    old, new = np.fft.rfft(np.stack([leaving, arriving]) * np.hanning(size))
    spectrum, octaves = np.fft.rfft(mixed), np.log2(np.maximum(np.arange(old.shape[1]), 16)).astype(int)
    for band in octaves == np.unique(octaves)[:, None]:
        power = np.linalg.norm(old[:, band]) * np.linalg.norm(new[:, band])
        likeness = max(0.0, np.vdot(old[:, band], new[:, band]).real / (power + 1e-20))
        gain = (1 - 2 * (1 - likeness) * rising * (1 - rising)) ** -0.5
        mixed += np.fft.irfft(spectrum * band, size) * (gain - 1)
    return mixed


def _settled(audio: Audio, sample_rate: int) -> int:
    """The frame from which no strong octave band strays further than it does in the steady part."""
    size = sample_rate // 5
    frames = audio[:, : audio.shape[1] // size * size].reshape(2, -1, size)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))).sum(axis=0)
    bands = np.add.reduceat(power, 2 ** np.arange(2, int(np.log2(size))), axis=1)
    levels = 10 * np.log10(bands + 1e-4 * bands.max() + 1e-20)
    steady = levels[round(SETTLED_S * sample_rate) // size :]
    moving = ((levels > steady.max(axis=0) + 1) | (levels < steady.min(axis=0) - 1)).any(axis=1)
    return min(max(1, len(np.trim_zeros(moving, "b"))) * size, round((SETTLED_S - CROSSFADE_S) * sample_rate))


def _correlation(audio: Floats, pattern: Floats) -> Floats:
    """Normalised, from -1 to 1, at each offset where `pattern` fits in `audio`."""
    size, width = 2 ** audio.shape[1].bit_length(), pattern.shape[1]
    products = np.fft.irfft((np.fft.rfft(audio, size) * np.fft.rfft(pattern, size).conj()).sum(axis=0))
    energy = np.append(0, np.square(audio).sum(axis=0).cumsum())
    energy = energy[width:] - energy[:-width]
    return products[: len(energy)] / np.sqrt(energy * np.square(pattern).sum() + 1e-20)
