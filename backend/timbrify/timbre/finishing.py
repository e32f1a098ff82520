"""Hold generated notes to what analysis guarantees of real ones, and make a bank one instrument, in tune."""

import numpy as np

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.layout import STATIC

_SHARED = ("tremolo", "tremolo_rate", "vibrato", "vibrato_rate", "vibrato_delay", "sway", "unison", "width")
_LEAST_DEPTH = 0.2
"""Two cents of vibrato, or 0.4 dB of tremolo."""


def _within_range(notes: Floats) -> Floats:
    levels = layout.frames(notes)[..., layout.LEVELS]
    np.clip(levels, 0, 1.1, out=levels)
    levels /= ((layout.power_of(levels) @ layout.COLUMN_COUNTS).max(-1) + 1e-9)[..., None, None] ** 0.1
    return notes


def finished_kit(notes: Floats) -> Floats:
    """Notes (keys, velocities, NOTE_SIZE), changed in place."""
    layout.frames(notes)[..., layout.GROUPS] = 0
    for name in ("unison", "tremolo", "vibrato", "sway", "stretch"):
        notes[..., STATIC[name]] = 0
    notes[..., STATIC["offsets"]][..., 1] = 0
    return _within_range(notes)


def finished_bank(notes: Floats, example: Floats | None) -> Floats:
    """Notes (keys, velocities, NOTE_SIZE), changed in place. Every key moves as a clearly heard `example` does."""
    for name in _SHARED:
        values = notes[..., STATIC[name]]
        values[:] = values.mean((0, 1)) if example is None else example[STATIC[name]]
    for name in ("vibrato", "tremolo"):
        notes[..., STATIC[name]] *= notes[..., STATIC[name]] > _LEAST_DEPTH
    notes[..., STATIC["sway"]] *= notes[..., STATIC["vibrato"]] > 0
    offsets, pan = notes[..., STATIC["offsets"]], notes[..., STATIC["pan"]]
    offsets *= (offsets**2 > layout.LEAST_OFFSETS) & (layout.SLOT_RATIOS != 1)
    pan -= pan.mean()
    pitch = layout.frames(notes)[..., layout.PITCH]
    pitch *= np.interp(layout.FRAME_TIMES_S, [0.2, 0.5], [1, 0]).astype(np.float32)
    return _within_range(notes)
