"""Notes from basic-pitch's activations, by its published method and default thresholds, and their F1."""

from collections.abc import Sequence

import numpy as np
from mir_eval.transcription import precision_recall_f1_overlap
from mir_eval.util import midi_to_hz
from scipy.signal import argrelmax

from timbrify.arrays import Floats

_ONSET, _SOUNDING = 0.5, 0.3
_GAP_FRAMES = _SHORTEST_FRAMES = 11


def _reach(activation: Floats) -> int:
    """How many frames a note goes on for, bridging short gaps."""
    ends = np.concatenate([[0], np.flatnonzero(activation >= _SOUNDING) + 1])
    breaks = np.flatnonzero(np.diff(ends) > _GAP_FRAMES)
    return int(ends[breaks[0] if len(breaks) else -1])


def notes_from(sounding: Floats, onsets: Floats) -> list[tuple[int, int, int]]:
    """(first frame, last frame, pitch) from two activations of shape (frames, pitches)."""
    rises = np.zeros_like(sounding)
    rises[2:] = np.maximum(sounding[2:] - np.maximum(sounding[1:-1], sounding[:-2]), 0)
    onsets = np.maximum(onsets, rises * onsets.max() / (rises.max() + 1e-9))
    left, notes = sounding[:-1].copy(), []

    def claim(start: int, end: int, pitch: int) -> None:
        left[start:end, max(pitch - 1, 0) : pitch + 2] = 0

    for start, pitch in np.transpose(argrelmax(onsets))[::-1]:
        end = start + 1 + _reach(left[start + 1 :, pitch])
        if onsets[start, pitch] >= _ONSET and end - start > _SHORTEST_FRAMES:
            notes.append((start, end, pitch))
            claim(start, end, pitch)
    # What still sounds had no clear onset: grow a note both ways from each strongest point.
    while left.max() > _SOUNDING:
        middle, pitch = divmod(int(left.argmax()), left.shape[1])
        start, end = middle - _reach(left[:middle, pitch][::-1]), middle + _reach(left[middle + 1 :, pitch])
        claim(max(start - _GAP_FRAMES, 0), end + _GAP_FRAMES + 1, pitch)
        if end - start > _SHORTEST_FRAMES:
            notes.append((start, end, pitch))
    return notes


def note_f1(heard: Sequence[Sequence[float]], written: Sequence[Sequence[float]]) -> float:
    """mir_eval's F1 of notes (start_s, end_s, key, ...): the right key within 50 ms, whatever the length."""
    if not heard:
        return 0.0
    reference, estimate = ((notes[:, :2], midi_to_hz(notes[:, 2])) for notes in (np.array(written), np.array(heard)))
    return float(precision_recall_f1_overlap(*reference, *estimate, offset_ratio=None)[2])
