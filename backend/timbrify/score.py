"""A performance in seconds: what every reader makes and the renderer plays."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from timbrify.arrays import Floats

NOTE = np.dtype([("start_s", "f8"), ("end_s", "f8"), ("key", "u1"), ("velocity", "u1"), ("channel", "u1")])
"""One note. `end_s` is when the sound is let go, so the pedals are already in it."""


@dataclass(frozen=True)
class Curve:
    """A controller's steps: `values[i]` holds from `times_s[i]` on, and `times_s[0]` is zero."""

    times_s: Floats
    values: Floats


@dataclass(frozen=True)
class Expression:
    """One channel's controllers in musical units. `None` is a controller that stays neutral."""

    bend_semitones: Curve | None = None
    gain: Curve | None = None
    """Volume times expression, as a factor on amplitude; 1 at General MIDI's defaults."""
    pan: Curve | None = None
    """From -1 (left) to 1 (right)."""
    modulation: Curve | None = None
    """The mod wheel, from 0 to 1; more where the file widens the wheel's range past half a semitone."""
    pressure: Curve | None = None
    """Aftertouch, from 0 to 1."""


@dataclass(frozen=True)
class Track:
    """The notes of one instrument, in order of start. An MPE zone is one track over many channels."""

    name: str
    notes: NDArray[np.void]
    program: int | None = None
    drums: bool = False
    expression: dict[int, Expression] = field(default_factory=dict)
    """By the notes' `channel`."""
    glide_s: float | None = None
    """Set when the file itself asks for one voice at a time, with this much glide."""


@dataclass(frozen=True)
class Score:
    """Tracks that play together."""

    tracks: tuple[Track, ...]
    bpm: float = 120.0
    """The tempo at the start."""
    meter: tuple[int, int] = (4, 4)
    loop_s: float = 0.0
    """The clip's length in whole bars."""
    tempo_assumed: bool = False
    warnings: tuple[str, ...] = ()
