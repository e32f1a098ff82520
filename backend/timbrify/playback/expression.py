"""A channel's stepped controllers as smooth per-sample voice controls."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timbrify.arrays import Floats
from timbrify.codec.voice import BEND, LEFT, RIGHT, VIBRATO
from timbrify.score import Curve, Expression

Controls = NDArray[np.float32]
"""What a voice reads, shape (4, samples): rows `BEND`, `VIBRATO`, `LEFT` and `RIGHT`."""

STEP_S = 0.012
"""The time that a lone controller step takes."""
SWEEP_GAP_S = 0.08
"""Steps closer than this are samples of one sweep, and are joined by straight lines."""
MIN_GAP_S = 0.006
CORNER_S = np.array([0.0, 0.0004, 0.0009, 0.0015])
"""A ramp is averaged with itself this much later, because even a sharp corner in a gain ticks faintly."""
VIBRATO_CENTS = 50.0
"""General MIDI's depth for a full mod wheel."""
PRESSURE_DB = 3.0


@dataclass(frozen=True)
class Ramps:
    """Straight lines between points, level before the first and after the last."""

    samples: Floats
    values: Floats

    @classmethod
    def through(cls, curve: Curve | None, neutral: float, sample_rate: int) -> "Ramps":
        """Each step is reached at its own time, so a note that starts with a new bend or volume has it at once."""
        if curve is None:
            return cls(np.zeros(1), np.array([neutral]))
        kept = _thin(curve.times_s)
        times_s, values = curve.times_s[kept], curve.values[kept]
        lone = np.flatnonzero(np.diff(times_s) > SWEEP_GAP_S) + 1
        times_s = np.insert(times_s, lone, times_s[lone] - STEP_S)
        values = np.insert(values, lone, values[lone - 1])
        knots_s = np.unique(times_s[:, None] - CORNER_S)
        rounded = np.interp(knots_s + CORNER_S[:, None], times_s, values).mean(axis=0)
        return cls(knots_s * sample_rate, rounded.astype(np.float32))

    def over(self, start: int, stop: int) -> Floats:
        """The value at each sample, or one value where it does not move."""
        first, last = np.searchsorted(self.samples, (start, stop), "right")
        near = slice(max(first - 1, 0), last + 1)
        values = self.values[near]
        if (values == values[0]).all():
            return values[:1].astype(np.float32)
        return np.interp(np.arange(start, stop, dtype=float), self.samples[near], values).astype(np.float32)


def _thin(times_s: Floats) -> list[int]:
    """The indices to keep. Of steps too close together to ramp between, the last wins."""
    kept, next_s = [], np.inf
    for index, time_s in reversed(list(enumerate(times_s.tolist()))):
        if next_s - time_s >= MIN_GAP_S:
            kept.append(index)
            next_s = time_s
    return kept[::-1]


class Channel:
    """One channel's expression over time."""

    def __init__(self, expression: Expression, sample_rate: int, mpe: bool = False) -> None:
        self._bend = Ramps.through(expression.bend_semitones, 0.0, sample_rate)
        self._gain = Ramps.through(expression.gain, 1.0, sample_rate)
        self._pan = Ramps.through(expression.pan, 0.0, sample_rate)
        self._modulation = Ramps.through(expression.modulation, 0.0, sample_rate)
        self._pressure = Ramps.through(expression.pressure, 0.0, sample_rate)
        self._mpe = mpe

    def controls(self, start: int, stop: int) -> Controls:
        """Pan keeps the power constant. Pressure swells, and adds vibrato except in MPE, where it never rests."""
        pressure = self._pressure.over(start, stop)
        gain = 2**0.5 * self._gain.over(start, stop) * np.exp(float(np.log(10)) * PRESSURE_DB / 20 * pressure)
        angle = (self._pan.over(start, stop) + 1) * (np.pi / 4)
        depth = self._modulation.over(start, stop)
        controls = np.empty((4, stop - start), np.float32)
        controls[BEND] = self._bend.over(start, stop)
        controls[VIBRATO] = VIBRATO_CENTS * (depth if self._mpe else np.maximum(depth, pressure))
        controls[LEFT] = gain * np.cos(angle)
        controls[RIGHT] = gain * np.sin(angle)
        return controls
