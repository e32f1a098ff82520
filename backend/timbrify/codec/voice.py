"""One sounding note: a latent decoded at any pitch, length and sample rate."""

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify.codec import kernel, layout
from timbrify.codec.kernel import BEND, LEFT, RIGHT, VIBRATO
from timbrify.codec.layout import STATIC
from timbrify.codec.noise import noise_tables

__all__ = ["BEND", "LEFT", "RIGHT", "VIBRATO", "Tone", "Voice"]

_RATIOS = np.concatenate([layout.SLOT_RATIOS, np.arange(layout.GROUP_EDGES[0], layout.GROUP_EDGES[-1])])
_COLUMNS = np.interp(np.log(_RATIOS), np.log(layout.PARTIAL_RATIOS), np.arange(layout.PARTIALS.stop))
_SIDE_SIGNS = np.random.default_rng(1).choice([-1.0, 1.0], len(_RATIOS))
_SWAYS = np.append([0.3, 0.4], np.random.default_rng(2).normal(0.5, 0.9, len(_RATIOS) - 2)).clip(-1.5, 1.5)
"""Vibrato sweeps each partial over its own slope of the body's resonances."""
_DETUNES = np.array([0, 1, -0.83, 0.41, -1.37])
"""The beating voices' places, in units of the note's detune. No two gaps are alike, so the beating never repeats."""
_FALLS = np.linspace(0, 1, 101)[:, None] ** (2 * np.arange(kernel.VOICES))
_SHARES = _FALLS / _FALLS.sum(1, keepdims=True)
_VARIANCES = 1 - (_SHARES**2).sum(1)
"""The variance in power that voices give when they have each row of shares."""
_FASTEST_BEAT_HZ = 70
_SOLID_HZ = (70, 160)
"""Under the first frequency nothing beats or is wide, so that a bass is steady and holds in mono."""
_LOW_NOTE_HZ = (130, 200)
"""A note under the first frequency loses less than 1 dB in mono, and is alike at every strike."""
_SLOPES = [np.polyfit(layout.FRAME_TIMES_S[-count:], np.eye(count), 1)[0] for count in (5, 10)]
"""Weights that give the slope of a line through the last frames."""
_NEVER_S = 1e9
_DEAD_ZONE = 0.12
"""Offsets, depths and widths under this are a model's error around zero."""


def _depth(root: Floats) -> Floats:
    """Undo a signed square root, fading to exactly zero inside the dead zone."""
    return root * np.abs(root) * np.clip(2 * np.abs(root) / _DEAD_ZONE - 1, 0, 1)


def _decay_per_s(power: Floats, unison: float) -> float:
    """How fast the level goes on falling after the last frame. Slow beating in a held sound is not a decay."""
    if power[-1] < 1e-7:
        return 2
    levels_db = 10 * np.log10(power + 1e-12)
    db_per_s = min(-slope @ levels_db[-len(slope) :] for slope in _SLOPES)
    steady_db_per_s = (1 + 3 * unison) * np.clip(power[-5:].mean() / power.max() / 0.05, 0.1, 1)
    return db_per_s * np.log(10) / 100 if db_per_s > steady_db_per_s else 0


def _sways(note: Floats) -> Floats:
    """How far the vibrato moves each partial's level, as a share of it."""
    return _SWAYS * float(_depth(note[STATIC["sway"]].clip(0, 1))[0]) * np.log(10) / 10


def sway_powers(note: Floats) -> Floats:
    """What the sway does to each level column's mean power: the mean of (1 + a sin)^10, to its fourth order."""
    squares, means = _sways(note) ** 2, np.zeros(layout.LEVELS.stop)
    means[layout.SLOTS], means[layout.GROUPS] = squares[layout.SLOTS], squares.mean()
    return 1 + 22.5 * means + 78.75 * means**2


class Tone:
    """A latent made ready to sound on one key, or as a drum when the key is `None`. Voices share it."""

    def __init__(self, note: Floats, key: float | None, sample_rate: int) -> None:
        def value(name: str) -> float:
            return float(note[STATIC[name]][0])

        def depth(name: str) -> Floats:
            return _depth(np.maximum(note[STATIC[name]], 0))

        self.sample_rate = sample_rate
        self.frames = np.maximum(layout.frames(note), 0, dtype=np.float32)
        self.frames[:, layout.PITCH] = _depth(2 * layout.frames(note)[:, layout.PITCH]) / 4
        damping = np.clip(note[STATIC["damping"]].reshape(2, -1), layout.FLOOR, 1)
        self.damping = np.minimum.accumulate(np.pad(damping, ((0, 0), (1, 0)), constant_values=1), 1, dtype=np.float32)
        self.drum = key is None
        fundamental_hz = layout.DRUM_HZ * 2 ** value("drum_pitch") if key is None else layout.key_hz(key)

        # Partials up to an octave past hearing are kept, for a note that is bent down.
        nominal = _RATIOS[: max(2, int(np.searchsorted(_RATIOS, 40000 / fundamental_hz)))]
        ratios = layout.stretched(nominal, float(depth("stretch")[0]) / 1000)
        offsets = _depth(note[STATIC["offsets"]])[: len(ratios)]
        ratios[: len(offsets)] += offsets
        hz = np.maximum(ratios * fundamental_hz, 1)
        unison = np.minimum(note[STATIC["unison"]].clip(0) ** 2, _VARIANCES[-1])
        variances = np.interp(layout.highness(nominal), [0, 1], unison) * np.interp(hz, _SOLID_HZ, [0, 1]) ** 2
        shares = np.array([np.interp(variances, _VARIANCES, column) for column in _SHARES.T])
        detunes = (_DETUNES[:, None] - _DETUNES @ shares) * layout.DETUNE_CENTS * 2 ** value("detune") / 1731
        even = 1 - np.clip(value("hollow"), 0, 1)
        grouped = np.where(nominal % 2, 1, even) * np.sqrt(2 / (1 + even**2))

        widest = 1.1 if self.drum else np.interp(fundamental_hz, _LOW_NOTE_HZ, (0.45, 1.1))

        def sides(at_hz: Floats) -> Floats:
            width = np.interp(np.log(at_hz), np.log(layout.WIDTH_HZ), depth("width").clip(max=widest))
            return width * np.interp(at_hz, _SOLID_HZ, [0, 1])

        def tremolos(at_ratios: Floats) -> Floats:
            depths = depth("tremolo").clip(max=2.5) * np.log(10) / 10
            return np.interp(np.log(at_ratios), np.log(layout.TREMOLO_RATIOS), depths)

        self.partials = np.zeros((kernel.PARTIAL_ROWS, len(ratios)), np.float32)
        self.partials[kernel.RATIO] = ratios
        self.partials[kernel.COLUMN] = _COLUMNS[: len(ratios)]
        self.partials[kernel.GAIN] = np.where(nominal > layout.SLOT_RATIOS[-1], grouped, 1) * (hz > 18)
        self.partials[kernel.SIDE] = sides(hz) * _SIDE_SIGNS[: len(ratios)]
        self.partials[kernel.HIGH] = layout.highness(nominal)
        self.partials[kernel.START] = layout.start_cycles(nominal, np.clip(value("scatter"), 0, 1))
        self.partials[kernel.TREMOLO] = tremolos(nominal)
        self.partials[kernel.SWAY] = _sways(note)[: len(ratios)]
        self.partials[kernel.WEIGHTS : kernel.BEATS] = np.sqrt(shares)
        self.partials[kernel.BEATS :] = np.tanh(detunes * hz / _FASTEST_BEAT_HZ) * _FASTEST_BEAT_HZ / fundamental_hz
        self.looseness = float(np.interp(fundamental_hz, _LOW_NOTE_HZ, (0, 1)))
        """How much two strikes may differ: low notes start their beating from the same place each time."""

        self.state = state = np.zeros(1, kernel.STATE)
        power = layout.power_of(self.frames[:, layout.LEVELS]) @ layout.COLUMN_COUNTS
        state["sample_rate"], state["fundamental_hz"] = sample_rate, fundamental_hz
        state["pan"] = np.clip(value("pan"), -1, 1)
        state["decay_per_s"] = max(_decay_per_s(power, unison.max()), 0.5 * self.drum)
        state["vibrato_cents"], state["vibrato_delay_s"] = 50 * depth("vibrato"), max(value("vibrato_delay"), 0.02)
        state["band_tremolo"] = tremolos(layout.BAND_HZ / fundamental_hz)
        state["vibrato_hz"], state["tremolo_hz"] = (
            layout.LFO_HZ * 2 ** value(n) for n in ("vibrato_rate", "tremolo_rate")
        )
        state["released_s"] = state["choked_s"] = _NEVER_S
        state["beating"] = (shares.max(1) > 1e-3).sum()
        state["band_side"] = sides(layout.BAND_HZ)
        state["band_high"] = layout.highness(layout.BAND_HZ / fundamental_hz)


class Voice:
    """A tone being played. The seed makes it differ a little from other strikes of the same key."""

    def __init__(self, tone: Tone, gain: float = 1, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        noise, lengths = noise_tables(tone.sample_rate)
        self._drum = tone.drum
        self._state = state = tone.state.copy()
        state["gain"], state["vibrato_start"] = gain, rng.random()
        state["vibrato_hz"] *= rng.uniform(0.96, 1.04)
        state["voice_cycles"] = [0, 0.237, 0.611, 0.829, 0.447] + tone.looseness * rng.random(kernel.VOICES) * (
            _DETUNES != 0
        )
        state["band_place"] = rng.random((2, len(lengths))) * lengths
        partials = tone.partials.copy()
        partials[kernel.GAIN] *= 1 + 0.06 * partials[kernel.HIGH] * rng.standard_normal(partials.shape[1], np.float32)
        partials[kernel.BEATS :] *= 1 + tone.looseness * rng.uniform(-0.15, 0.15)
        work = np.zeros((12, max(partials.shape[1], layout.COLUMNS)), np.float32)
        block = np.zeros((4, 32 * max(1, round(tone.sample_rate / kernel.BLOCKS_PER_S / 32))), np.float32)
        waves = np.empty((partials.shape[1], 2, block.shape[1]), np.float32)
        self._arrays = (state, tone.frames, tone.damping, partials, work, waves, block, noise, lengths)
        self.done = False

    def render(self, out: Audio, controls: Floats, start: int, stop: int) -> None:
        """Add the next samples to `out[:, start:stop]`. `controls` (4, samples) is indexed like `out`."""
        self.done = kernel.render(*self._arrays, out, controls, start, stop)

    def follow(self, tone: Tone, louder: float) -> None:
        """Go on in another tone of the same key, `louder` times as strong. Frequencies stay, so no phase jumps."""
        state, _, damping, partials, *buffers = self._arrays
        frames = tone.frames.copy()
        frames[:, layout.LEVELS] *= louder**0.2
        for rows in (kernel.SIDE, kernel.SWAY, kernel.TREMOLO, slice(kernel.WEIGHTS, kernel.BEATS)):
            partials[rows] = tone.partials[rows]
        idle = () if state["vibrato_cents"][0] else ("vibrato_hz", "vibrato_delay_s")
        for name in ("decay_per_s", "vibrato_cents", "beating", "band_side", "band_tremolo", *idle):
            state[name] = tone.state[name]
        held = state["released_s"][0] == _NEVER_S
        self._arrays = (state, frames, tone.damping if held else damping, partials, *buffers)  # type: ignore[assignment]

    def release(self) -> None:
        """Let go of the key. A drum rings on."""
        if not self._drum:
            self._state["released_s"] = np.minimum(self._state["released_s"], self._state["time_s"])

    def choke(self) -> None:
        """Fade out in a few milliseconds."""
        self._state["choked_s"] = np.minimum(self._state["choked_s"], self._state["time_s"])

    def play(self, hold: int, tail: int) -> Audio:
        """The whole note with no expression, held and then released for these numbers of samples."""
        out, controls = np.zeros((2, hold + tail), np.float32), np.zeros((4, hold + tail), np.float32)
        controls[[LEFT, RIGHT]] = 1
        self.render(out, controls, 0, hold)
        self.release()
        self.render(out, controls, hold, hold + tail)
        return out
