"""A playable sound: a bank of note latents by key and velocity."""

from dataclasses import dataclass, field

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify.codec import layout
from timbrify.codec.layout import STATIC
from timbrify.codec.voice import Tone, Voice, sway_powers

LAYER_STEP = 8
"""Tone changes too little with velocity to be worth preparing at every value."""
MOST_TRIM_DB = 12.0
_NOTE_LUFS = -23.0
_KIT_GAIN = 0.4
_REFERENCE_VELOCITY = 100
_KEPT_TONES = 1024


def layer_of(velocity: int) -> int:
    return LAYER_STEP * round(velocity / LAYER_STEP)


@dataclass(frozen=True, eq=False)
class Instrument:
    """Notes (keys, velocities, NOTE_SIZE). A key between two is interpolated; a kit has only the keys it lists."""

    notes: Floats
    keys: tuple[int, ...]
    velocities: tuple[int, ...]
    prompt: str = ""
    seed: int = 0
    kit: bool = False
    glide_s: float | None = None
    """`None` plays chords; a time plays one note at once, and slides between notes that overlap."""
    nearest: str | None = None
    """The nearest sound that the model knows, when the prompt was far from all of them."""
    trims_db: Floats | None = None
    """(keys, velocities). Knobs leave these, to keep each note as loud as it was."""
    _tones: dict[tuple[int, int, int], tuple[Tone, float]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_note(cls, note: Floats, key: int) -> "Instrument":
        """One analysed note over the whole keyboard."""
        return cls(note[None, None], (key,), (_REFERENCE_VELOCITY,))

    def note(self, key: int, velocity: int) -> Floats:
        """The latent that this key and velocity sound."""
        return self._between(self.notes, key, velocity)

    def trim_db(self, key: int, velocity: int) -> float:
        return 0.0 if self.trims_db is None else float(self._between(self.trims_db[..., None], key, velocity)[0])

    def _between(self, table: Floats, key: int, velocity: int) -> Floats:
        layers = layout.triangles(np.array(self.velocities, float), np.array([velocity], float))[:, 0]
        keys = layout.triangles(np.array(self.keys, float), np.array([key], float))[:, 0]
        near = np.flatnonzero(keys)
        return keys[near] @ (layers @ table[near])

    def voice(self, key: int, velocity: int, sample_rate: int, seed: int = 0) -> Voice | None:
        """A new voice, or `None` for a key that a kit lacks."""
        if self.kit and key not in self.keys:
            return None
        tone, gain = self.tone(key, layer_of(velocity), sample_rate)
        return Voice(tone, gain * (velocity / _REFERENCE_VELOCITY) ** 1.7, seed)

    def tone(self, key: int, layer: int, sample_rate: int) -> tuple[Tone, float]:
        """What the voices of one key and velocity layer share, and its gain. It is slow to make, so it is kept."""
        prepared = self._tones.get((key, layer, sample_rate))
        if prepared is None:
            if len(self._tones) >= _KEPT_TONES:
                self._tones.clear()
            prepared = self._tones[key, layer, sample_rate] = self.new_tone(key, layer, sample_rate)
        return prepared

    def new_tone(self, key: int, layer: int, sample_rate: int) -> tuple[Tone, float]:
        note = self.note(key, layer)
        gain = _drum_gain(note) if self.kit else _even_gain(_weighted_powers(note, key))
        return Tone(note, None if self.kit else key, sample_rate), gain * 10 ** (self.trim_db(key, layer) / 20)

    def play(
        self, key: int, velocity: int, hold_s: float, tail_s: float, sample_rate: int = 48000, seed: int = 0
    ) -> Audio:
        """One note, held and then released."""
        hold, tail = round(hold_s * sample_rate), round(tail_s * sample_rate)
        voice = self.voice(int(key), int(velocity), sample_rate, seed)
        return voice.play(hold, tail) if voice else np.zeros((2, hold + tail), np.float32)


_SPANS_S = np.gradient(layout.FRAME_TIMES_S)


def _moments(starts_s: Floats) -> Floats:
    """Weights that average the frames over 400 ms from each start, as a loudness meter does."""
    ends_s = np.cumsum(_SPANS_S)
    overlaps_s = np.minimum(ends_s, starts_s[:, None] + 0.4) - np.maximum(ends_s - _SPANS_S, starts_s[:, None])
    return np.clip(overlaps_s, 0, None) / 0.4


_MOMENTS = _moments(np.arange(0, 2.7, 0.1))
_MOMENTS_AFTER_A_REST = _moments(np.arange(-0.3, 2.7, 0.1))


def metered_lufs(note: Floats, key: int) -> float:
    """What a BS.1770 meter would read of a pitched note that is held for 3 s after a rest, from its latent."""
    weighted = _weighted_powers(note, key)
    moments = _MOMENTS_AFTER_A_REST @ weighted * _even_gain(weighted) ** 2 + 1e-12
    moments = moments[moments >= min(10 ** ((-70 + 0.691) / 10), moments.max())]
    # The meter's gate is a step. Here it is a ramp, so that a knob's sweep has no step in it.
    return float(10 * np.log10(np.average(moments, weights=np.clip(10 * moments / moments.mean() - 0.5, 0, 1))) - 0.691)


def _powers(note: Floats) -> Floats:
    return layout.power_of(layout.frames(note)[:, layout.LEVELS]) * layout.COLUMN_COUNTS


def _drum_gain(note: Floats) -> float:
    """Drums keep their balance."""
    return _KIT_GAIN * float(
        np.clip(note[STATIC["drum_gain"]][0], 0.3, 1.05) ** 5 / np.sqrt(_powers(note).sum(1).max())
    )


def _weighted_powers(note: Floats, key: int) -> Floats:
    """Each frame's, as a loudness meter hears it."""
    hz = np.concatenate([layout.PARTIAL_RATIOS * layout.key_hz(key), layout.BAND_HZ])
    # BS.1770's weighting, with its bass cut limited so that the lowest keys do not take all the headroom.
    weights = (1 + 2.5 * (hz / 1680) ** 4) / (1 + (hz / 1680) ** 4) * np.maximum((hz**2 / (hz**2 + 38**2)) ** 2, 0.4)
    sides = np.interp(np.log(hz), np.log(layout.WIDTH_HZ), note[STATIC["width"]].clip(0, 1.05)) ** 4 * (hz > 120)
    depths = note[STATIC["tremolo"]].clip(0, 1.58) ** 2 * np.log(10)
    tremolos = np.interp(np.log(hz / layout.key_hz(key)), np.log(layout.TREMOLO_RATIOS), np.log(np.i0(depths)))
    return _powers(note) @ (weights * (1 + sides) * np.exp(tremolos) * sway_powers(note) * (hz > 18) * (hz < 20000))


def _even_gain(weighted: Floats) -> float:
    """The gain that makes every key of every timbre equally loud."""
    # Short notes are heard at the loudest moment and long ones at the meter's gated mean, so aim between the two.
    moments = _MOMENTS @ weighted
    gated = moments[moments >= 0.1 * moments.mean()].mean()
    # A very short sound would need a huge peak to move a meter as far.
    loudest = max(np.sqrt(moments.max() * gated), 0.05 * weighted.max(), 1e-6)
    return float(np.sqrt(10 ** ((_NOTE_LUFS + 0.691) / 10) / loudest))
