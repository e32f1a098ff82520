"""One channel's state over time, in musical units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timbrify.arrays import Floats
from timbrify.midi.settings import ROLAND, Kind, Settings
from timbrify.score import Curve, Expression

DRUM_CHANNEL = 9
NO_PROGRAM = -1
DEFAULT_VOLUME = 100
LONGEST_GLIDE_S = 2.0
"""What portamento time's highest value means; the law is a square."""

DEFAULTS: dict[int, float] = {
    Kind.VOLUME: DEFAULT_VOLUME,
    Kind.EXPRESSION: 127,
    Kind.PAN: 64,
    Kind.BEND_RANGE: 2,
    Kind.MODULATION_RANGE: 0.5,
    Kind.MASTER_VOLUME: 1,
    Kind.PROGRAM: NO_PROGRAM,
    Kind.DRUM_PART: -1,
}
RESETTABLE = (
    Kind.MODULATION,
    Kind.EXPRESSION,
    Kind.SUSTAIN,
    Kind.PORTAMENTO,
    Kind.SOSTENUTO,
    Kind.PRESSURE,
    Kind.BEND,
)
_XG_DRUM_BANKS, _GM2_DRUM_BANK, _GM2_MELODY_BANK = (126, 127), 120, 121


def value_at(curve: Curve, times_s: Floats) -> Floats:
    return curve.values[np.searchsorted(curve.times_s, times_s, "right") - 1]


def combine(law: Callable[..., Floats], *curves: Curve) -> Curve:
    """A function of several curves, with one step for each change of its value."""
    times_s = np.unique(np.concatenate([curve.times_s for curve in curves]))
    values = law(*(value_at(curve, times_s) for curve in curves))
    changes = np.concatenate([[True], values[1:] != values[:-1]])
    return Curve(times_s[changes], values[changes])


def unless_neutral(curve: Curve, neutral: float = 0.0) -> Curve | None:
    return None if np.all(curve.values == neutral) else curve


@dataclass(frozen=True)
class Channel:
    number: int
    settings: Settings
    """In order of time."""
    master: "Channel | None" = None
    """The master channel of the MPE zone that this is a member of."""

    def steps(self, kind: int) -> Curve:
        """Every value that a setting takes, from its default on, resets included."""
        kinds, default = self._kinds, DEFAULTS.get(kind, 0.0)
        wanted = kinds == kind
        resets = kinds == Kind.SYSTEM_RESET
        if kind in RESETTABLE or kind >= Kind.KEY_PRESSURE:
            resets |= kinds == Kind.RESET_CONTROLLERS
        rows = np.flatnonzero(wanted | resets)
        values = np.where(wanted[rows], self.settings["value"][rows], default)
        return Curve(np.concatenate([[0.0], self.settings["time_s"][rows]]), np.concatenate([[default], values]))

    def of(self, *kinds: int) -> Settings:
        return self.settings[np.isin(self._kinds, kinds)]

    def pedal(self, kind: Kind) -> list[Curve]:
        """The pedals of this kind that hold this channel's notes."""
        return [self.steps(kind), *(self.master.pedal(kind) if self.master else [])]

    def drums_at(self, times_s: Floats) -> NDArray[np.bool_]:
        """Channel 10, unless a bank or a part mode says otherwise. In GS, XG's drum banks are melodic."""
        if self.master:
            return np.zeros(len(times_s), bool)
        bank, part = value_at(self.steps(Kind.BANK), times_s), value_at(self.steps(Kind.DRUM_PART), times_s)
        gs = self.of(Kind.SYSTEM_RESET)["value"][-1:].tolist() == [ROLAND]
        by_bank = (bank == _GM2_DRUM_BANK) | (np.isin(bank, _XG_DRUM_BANKS) & (not gs))
        return np.where(part >= 0, part > 0, by_bank | ((self.number == DRUM_CHANNEL) & (bank != _GM2_MELODY_BANK)))

    def program_at(self, times_s: Floats) -> Floats:
        return value_at((self.master or self).steps(Kind.PROGRAM), times_s)

    def transposition_at(self, times_s: Floats) -> Floats:
        """Coarse tuning belongs to a note from its start, so that a change does not bend the last note's tail."""
        return value_at(combine(np.add, *map(self.steps, (Kind.MASTER_COARSE_TUNING, Kind.COARSE_TUNING))), times_s)

    def scale_tuning_at(self, times_s: Floats, keys: NDArray[np.uint8]) -> Floats:
        semitones = np.zeros(len(keys))
        for pitch_class in np.flatnonzero(np.isin(Kind.SCALE_TUNING + np.arange(12), self._present)).tolist():
            chosen = keys % 12 == pitch_class
            semitones[chosen] = value_at(self.steps(Kind.SCALE_TUNING + pitch_class), times_s[chosen])
        return semitones

    def pressed(self, keys: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Which of these keys have aftertouch of their own."""
        return np.isin(keys.astype(int) + Kind.KEY_PRESSURE, self._present)

    def glide_s(self, times_s: Floats) -> float | None:
        """The portamento time, if the channel is in mono mode for all of these notes."""
        modes = self.of(Kind.MONO, Kind.POLY)
        mono = Curve(np.concatenate([[0.0], modes["time_s"]]), np.concatenate([[0.0], modes["kind"] == Kind.MONO]))
        if self.master or not value_at(mono, times_s).all():
            return None
        glides = value_at(self.steps(Kind.PORTAMENTO_TIME), times_s)[self.portamento_at(times_s)]
        return LONGEST_GLIDE_S * float(np.median(glides) / 127) ** 2 if len(glides) else 0.0

    def portamento_at(self, times_s: Floats) -> NDArray[np.bool_]:
        return value_at(self.steps(Kind.PORTAMENTO), times_s) >= 64

    def expression(self, detune_semitones: float = 0.0, pressed_key: int | None = None) -> Expression:
        bend, gain, pan, modulation, pressure = self._curves
        if detune_semitones:
            bend = Curve(bend.times_s, bend.values + detune_semitones)
        if pressed_key is not None:
            own = self.steps(Kind.KEY_PRESSURE + pressed_key)
            pressure = combine(lambda shared, own: np.maximum(shared, own / 127), pressure, own)
        return Expression(
            unless_neutral(bend), unless_neutral(gain, 1.0), *map(unless_neutral, (pan, modulation, pressure))
        )

    @cached_property
    def _kinds(self) -> NDArray[np.int16]:
        return np.ascontiguousarray(self.settings["kind"])

    @cached_property
    def _present(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.bincount(self._kinds))

    @cached_property
    def _curves(self) -> list[Curve]:
        """Bend, gain, pan, modulation and pressure. A member's are laid over its master's."""
        curves = [combine(law, *map(self.steps, kinds)) for law, kinds in LAWS]
        if self.master is None:
            return curves
        return [combine(*parts) for parts in zip(OVER_MASTER, curves, self.master._curves, strict=True)]


LAWS: list[tuple[Callable[..., Floats], tuple[Kind, ...]]] = [
    (
        lambda wheel, reach, fine, master: wheel * reach + fine + master,
        (Kind.BEND, Kind.BEND_RANGE, Kind.FINE_TUNING, Kind.MASTER_FINE_TUNING),
    ),
    (
        lambda volume, expression, master: (volume / DEFAULT_VOLUME * expression / 127 * master) ** 2,
        (Kind.VOLUME, Kind.EXPRESSION, Kind.MASTER_VOLUME),
    ),
    (lambda pan: np.maximum((pan - 64) / 63, -1), (Kind.PAN,)),
    (lambda wheel, reach: wheel / 127 * reach / 0.5, (Kind.MODULATION, Kind.MODULATION_RANGE)),
    (lambda pressure: pressure / 127, (Kind.PRESSURE,)),
]
OVER_MASTER: list[Callable[..., Floats]] = [
    np.add,
    np.multiply,
    lambda member, master: np.clip(member + master, -1, 1),
    np.maximum,
    np.maximum,
]
