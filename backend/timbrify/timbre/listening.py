"""Pick the clearest note out of an example, which may be a note, a phrase or a chord, and analyse it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from timbrify.arrays import Audio, Floats
from timbrify.codec import layout
from timbrify.codec.analysis import analyse
from timbrify.codec.layout import ANALYSIS_RATE, STATIC
from timbrify.errors import InputError
from timbrify.timbre.pitches import find_pitches, power_spectrum, without

LISTENED_S = 30
"""How much of an example is searched, from its first sound on."""
Hops = NDArray[np.intp]
_HOP = 220
_HOP_S = _HOP / ANALYSIS_RATE
_SHORTEST_S = 0.1
_SILENCE = 1e-5


@dataclass(frozen=True)
class Heard:
    note: Floats
    key: int
    frames: int
    """How many of the latent's frames the audio covered."""
    release: bool
    """Whether the note was heard being let go."""
    rough: bool
    """Whether other notes were played too."""


def hear(audio: Audio, sample_rate: int) -> Heard:
    audio = _prepared(audio, sample_rate)
    mono = audio.mean(0)
    level_db = _level_db(mono, 0.025)
    sounding = np.flatnonzero(level_db > _quiet_db(level_db))
    starts = _new_notes(mono, level_db, _onsets(mono, int(sounding[0]), int(sounding[-1])), int(sounding[-1]))
    ends = np.append(starts[1:], sounding[-1] + 1)
    if len(starts) > 1:
        # A phrase's last note runs on into the room. It counts as long as the others, unless it holds its level.
        ending_db = level_db[starts[-1] :]
        holds = np.flatnonzero(ending_db > ending_db.max() - 6)[-1]
        ends[-1] = min(ends[-1], starts[-1] + max(holds, int(np.median(np.diff(starts)))))
    tops_db = np.array([level_db[start:end].max() for start, end in zip(starts, ends, strict=True)])
    clear_db = np.append(40, tops_db[1:] - level_db[starts[1:] - 6]).clip(0, 40)
    chosen = int(np.argmax(8 * np.log2(np.minimum((ends - starts) * _HOP_S, 1.5)) + 0.35 * clear_db + 0.5 * tops_db))
    start, hops = _first_sample(mono, int(starts[chosen]), chosen == 0), int(ends[chosen] - starts[chosen])
    alone = len(starts) == 1
    envelope_db = level_db[starts[chosen] : ends[chosen] - (0 if alone else 4)]

    loud = start + _HOP * min(max(int(np.argmax(envelope_db > envelope_db.max() - 6)), 4), hops // 3)
    power = power_spectrum(mono[loud : min(loud + ANALYSIS_RATE * 2 // 3, start + max(hops - 4, 12) * _HOP)])
    before = power_spectrum(mono[max(start - 8192, 0) : start]) if clear_db[chosen] < 25 else 0 * power
    fundamental_hz, *others_hz = find_pitches(np.maximum(power - before, 0.003 * power))
    if before.any():
        others_hz += find_pitches(before)
    key = 69 + 12 * np.log2(fundamental_hz / 440)

    let_go = _note_off(envelope_db)
    faded = alone and let_go is None and envelope_db[-8:].max() < envelope_db.max() - 35
    held_s = layout.HOLD_S if faded else np.clip((let_go or len(envelope_db)) * _HOP_S, _SHORTEST_S, layout.HOLD_S)
    held = np.zeros((2, int(held_s * ANALYSIS_RATE)), np.float32)
    piece = audio[:, start : start + min(held.shape[1], hops * _HOP)]
    held[:, : piece.shape[1]] = without(piece, others_hz, fundamental_hz) if others_hz else piece
    note = analyse(held, key)
    if others_hz:
        layout.frames(note)[:, np.flatnonzero(layout.SLOT_RATIOS % 1)] = layout.FLOOR
        layout.frames(note)[:, layout.PITCH] = note[STATIC["offsets"]] = 0
    if let_go is not None:
        note[STATIC["damping"]] = np.tile(_damping(envelope_db[let_go:]), 2)
    note[STATIC["pan"]] = 0
    frames = int(np.searchsorted(layout.FRAME_TIMES_S, held_s))
    rough = bool(others_hz) or not alone
    return Heard(note, int(np.clip(round(key), 12, 115)), frames, let_go is not None and alone, rough)


def _prepared(audio: Audio, sample_rate: int) -> Audio:
    """At the codec's rate and full scale, centred on zero, and with silence before and after."""
    moving = np.abs(audio - np.median(audio, axis=1, keepdims=True)).max(0) if audio.size else np.zeros(1)
    if moving.max() < _SILENCE:
        raise InputError("the example is silent")
    first = max(0, int(np.argmax(moving > 0.003 * moving.max())) - sample_rate // 10)
    audio = audio[:, first : first + LISTENED_S * sample_rate]
    audio = (audio - audio.mean(1, keepdims=True)) / np.float32(moving.max())
    if audio[0] @ audio[1] < -0.25 * (audio**2).sum():
        audio = audio * np.array([[1], [-1]], np.float32)  # One channel is inverted, and would cancel the other.
    return np.pad(soxr.resample(audio.T, sample_rate, ANALYSIS_RATE).T, ((0, 0), (20 * _HOP, 20 * _HOP)))


def _level_db(mono: Floats, window_s: float) -> Floats:
    """For each hop."""
    hops = mono[: len(mono) // _HOP * _HOP].reshape(-1, _HOP).astype(np.float64)
    power = ndimage.uniform_filter1d((hops**2).mean(1), max(1, round(window_s / _HOP_S)))
    return 10 * np.log10(np.maximum(power, 1e-12))


def _quiet_db(level_db: Floats) -> float:
    """The level under which nothing is playing: above the hiss, where the example has a stretch of it."""
    hiss_db, top_db = np.percentile(level_db[22:-22], 3) if len(level_db) > 44 else -120, level_db.max()
    return float(max(top_db - 60, hiss_db + 6) if hiss_db < top_db - 32 else top_db - 60)


def _onsets(mono: Floats, first: int, last: int) -> Hops:
    """The hops where notes start: where new partials take over, or the level jumps."""
    size = 2048
    spectra = fft.rfft(sliding_window_view(np.pad(mono, size // 2), size)[::_HOP] * np.hanning(size).astype("f4"))
    power = np.abs(spectra[:, : size // 6]) ** 2

    def recent(values: Floats, hops: int, lag: int) -> Floats:
        highest = ndimage.maximum_filter1d(values, hops, axis=0, origin=(hops - 1) // 2)
        return np.concatenate([0 * highest[:lag], highest[:-lag]])

    known = recent(np.maximum(power, 0.3 * ndimage.maximum_filter1d(power, 3, axis=1)), 80, 8)
    fresh = np.maximum(power - 4 * known, 0).sum(1) / (power.sum(1) + 1e-4 * power.sum(1).max())
    edge_db = _level_db(np.diff(mono, append=0), 0.01)
    jumps = (edge_db - recent(edge_db + 120, 10, 3) > 5 - 120) & (edge_db > edge_db.max() - 25)
    starts, settled = [first], first
    for hop in np.flatnonzero((fresh[: len(jumps)] > 0.15) | jumps):
        if hop - settled > 16 and hop - starts[-1] > _SHORTEST_S / _HOP_S and hop < last - 10:
            starts.append(int(hop))
        settled = max(settled, int(hop))
    return np.array(starts)


def _new_notes(mono: Floats, level_db: Floats, onsets: Hops, last: int) -> Hops:
    """The onsets that bring another pitch, or strike again. A swell, a scoop or a vibrato that sets in does neither."""
    edges = [*onsets, last + 1]
    pitches = [
        12 * np.log2(find_pitches(power_spectrum(mono[start * _HOP : min(end, start + 100) * _HOP])))
        for start, end in pairwise(edges)
    ]
    starts = [onsets[0]]
    for index, start in enumerate(onsets[1:], 1):
        moved = np.abs((pitches[index][:, None] - pitches[index - 1] + 6) % 12 - 6).min(1).max() > 0.7
        dip_db, before_db = level_db[start - 10 : start].min(), level_db[starts[-1] : start - 10].max()
        top_db = level_db[start : start + 14].max()
        swelling = start - onsets[0] < 80 and len(starts) == 1 and dip_db > before_db - 6 and top_db > before_db + 1
        if (moved and not swelling) or min(before_db, top_db) > dip_db + 4:
            starts.append(start)
    return np.array(starts)


def _first_sample(mono: Floats, hop: int, from_silence: bool) -> int:
    """Where, near this hop, the wave rises clear of what came before."""
    begin = max(hop - 4, 0) * _HOP
    near = np.abs(np.diff(mono[begin : begin + 12 * _HOP + 1]))
    floor = 0 if from_silence else np.abs(np.diff(mono[max(begin - 6 * _HOP, 0) : begin])).max()
    rising = near > max(0.05 * near.max(), 1.2 * floor)
    return begin + (int(rising.argmax()) if rising.any() else 4 * _HOP)


def _note_off(envelope_db: Floats) -> int | None:
    """The hop where a level that was holding, or falling slowly, turns and falls away."""
    first = int(np.argmax(envelope_db > envelope_db.max() - 6))
    tail = np.flatnonzero(envelope_db > envelope_db.max() - 50)[-1] + 2
    levels_db = envelope_db[first:tail]
    times_s = np.arange(len(levels_db)) * _HOP_S
    fits = []
    for knee in range(20, len(levels_db) - 3, 1 + len(levels_db) // 400):
        basis = np.array(
            [times_s * 0 + 1, np.minimum(times_s - times_s[knee], 0), np.maximum(times_s - times_s[knee], 0)]
        )
        line = np.linalg.solve(basis @ basis.T, basis @ levels_db)
        fits.append((float(((line @ basis - levels_db) ** 2).sum()), knee, line[1], line[2]))
    if not fits:
        return None
    _, knee, before, after = min(fits)
    falls = after < 3 * min(before, 0) - 6 and after * (times_s[-1] - times_s[knee]) < -12
    return first + knee - 2 if falls and knee > 20 else None


def _damping(release_db: Floats) -> Floats:
    times_s = np.arange(len(release_db)) * _HOP_S
    falls_db = np.minimum.accumulate(release_db - release_db[0])
    onward_db = falls_db[-1] * layout.RELEASE_TIMES_S / times_s[-1]
    heard = layout.RELEASE_TIMES_S < times_s[-1]
    return layout.level_of(
        10 ** (np.where(heard, np.interp(layout.RELEASE_TIMES_S, times_s, falls_db), onward_db) / 10)
    )
