"""A track as the piano roll that the structure encoder reads."""

import numpy as np

from timbrify.arrays import Floats
from timbrify.score import Track

KEYS = 128
ROWS = 2 * KEYS


def piano_roll(track: Track, start_s: float, column_s: float, columns: int) -> Floats:
    """(ROWS, columns), from 0 to 1: the velocity of each key while it is held, then of each key as it is struck.

    Without the second plane, a repeated note would read as one long one. A note counts by the share of a column that
    it covers and a strike is spread over two, which keeps timing finer than a column. A bent note lies between rows.
    """
    notes = track.notes
    notes = notes[(notes["end_s"] > start_s - column_s) & (notes["start_s"] < start_s + (columns + 1) * column_s)]
    edges = np.arange(columns)
    starts, ends = ((notes[name][:, None] - start_s) / column_s for name in ("start_s", "end_s"))
    held = np.minimum(ends, edges + 1) - np.maximum(starts, edges)
    struck = 1 - np.abs(starts - edges)

    pitches = np.repeat(notes["key"][:, None].astype(float), columns, axis=1)
    for channel, expression in track.expression.items():
        if (bend := expression.bend_semitones) is not None:
            steps = np.searchsorted(bend.times_s, start_s + (edges + 0.5) * column_s, "right") - 1
            pitches[notes["channel"] == channel] += bend.values[np.maximum(steps, 0)]

    roll = np.zeros((2, KEYS + 1, columns), np.float32)
    for plane, amounts in zip(roll, (held, struck), strict=True):
        note, column = np.nonzero(amounts > 0)
        row, above = np.divmod(pitches[note, column].clip(0, KEYS - 1), 1)
        levels = amounts[note, column] * notes["velocity"][note] / 127
        np.add.at(plane, (row.astype(int), column), levels * (1 - above))
        np.add.at(plane, (row.astype(int) + 1, column), levels * above)
    return roll[:, :KEYS].reshape(ROWS, columns).clip(max=1)
