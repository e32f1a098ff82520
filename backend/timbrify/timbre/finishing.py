"""Hold generated notes to what the codec's analysis guarantees of real ones, and keep an instrument in tune."""

import numpy as np

from timbrify.arrays import Floats
from timbrify.codec import layout
from timbrify.codec.layout import STATIC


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


def finished_bank(notes: Floats) -> Floats:
    """Notes (keys, velocities, NOTE_SIZE), changed in place."""
    offsets, pan = notes[..., STATIC["offsets"]], notes[..., STATIC["pan"]]
    offsets *= (offsets**2 > layout.LEAST_OFFSETS) & (layout.SLOT_RATIOS != 1)
    pan -= pan.mean()
    pitch = layout.frames(notes)[..., layout.PITCH]
    pitch *= np.interp(layout.FRAME_TIMES_S, [0.2, 0.5], [1, 0]).astype(np.float32)
    return _within_range(notes)
