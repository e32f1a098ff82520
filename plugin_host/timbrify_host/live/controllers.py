"""One MIDI channel's controllers as they move, under the laws that a MIDI file's follow."""

from functools import lru_cache

import numpy as np

from timbrify.arrays import Floats
from timbrify.codec.voice import BEND
from timbrify.midi.channel import DEFAULTS, LAWS, OVER_MASTER, RESETTABLE
from timbrify.midi.settings import Kind, Parameters
from timbrify.playback.expression import STEP_S, Controls, vibrato_and_gains

AUDIBLE = frozenset(kind for _, kinds in LAWS for kind in kinds)
"""The settings that the voices' controls follow."""
_LAG_S = STEP_S / 5
_SETTLED = 1e-5
_AT_REST = np.zeros((4, 2), np.float32)


class Controllers:
    def __init__(self, sample_rate: int) -> None:
        self.master: Controllers | None = None
        """Set for a member of an MPE zone."""
        self.mpe = False
        self.parameters = Parameters()
        self.values: dict[int, float] = {}
        self._lag = _LAG_S * sample_rate
        self._target = self._aim()
        self._motion: Floats | None = None
        """Each row's distance from its target, and the rate of its approach; shape (4, 2). `None` is at rest."""
        self._stale = False
        self._resting: Controls = np.empty((4, 0), np.float32)

    def __getitem__(self, kind: int) -> float:
        return self.values.get(kind, DEFAULTS.get(kind, 0.0))

    def reset(self) -> None:
        for kind in RESETTABLE:
            self.values.pop(kind, None)

    def pedal(self, kind: Kind) -> bool:
        return self[kind] >= 64 or (self.master is not None and self.master.pedal(kind))

    def moved(self) -> None:
        self._stale = True

    def jump(self) -> None:
        """With nothing sounding there is nothing to smooth, and a note starts with its bend and volume at once."""
        if self._stale or self._motion is not None:
            self._target, self._motion, self._stale = self._aim(), None, False
            self._resting = self._resting[:, :0]

    def controls(self, frames: int) -> Controls:
        """The next samples. The future is not known, so each step is a critically damped approach, with no corner."""
        if self._stale:
            before, self._target, self._stale = self._target, self._aim(), False
            self._motion = (before - self._target)[:, None] + (_AT_REST if self._motion is None else self._motion)
            self._resting = self._resting[:, :0]
        if self._motion is None:
            if self._resting.shape[1] != frames:
                self._resting = np.repeat(self._target[:, None], frames, axis=1)
            return self._resting
        curves, step = _approach(frames, self._lag)
        controls, motion = self._target[:, None] + self._motion @ curves, self._motion @ step
        self._motion = motion if np.abs(motion).max() > _SETTLED else None
        return controls.astype(np.float32, copy=False)

    def _expression(self) -> list[Floats]:
        own = [law(*(self[kind] for kind in kinds)) for law, kinds in LAWS]
        if self.master is None:
            return own
        return [law(*pair) for law, *pair in zip(OVER_MASTER, own, self.master._expression(), strict=True)]

    def _aim(self) -> Floats:
        bend, gain, pan, wheel, pressure = self._expression()
        rows = {BEND: bend} | vibrato_and_gains(gain, pan, wheel, pressure, self.mpe)
        return np.array([rows[row] for row in range(4)], np.float32)


@lru_cache(16)
def _approach(frames: int, lag: float) -> tuple[Floats, Floats]:
    """For a distance of (a + bt)exp(-t): the two curves (2, frames), and the matrix that moves (a, b) on."""
    t, end = np.arange(frames) / lag, frames / lag
    curves, step = np.exp(-t) * [np.ones(frames), t], np.exp(-end) * np.array([[1, 0], [end, 1]])
    return curves.astype(np.float32), step.astype(np.float32)
