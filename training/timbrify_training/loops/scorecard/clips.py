"""A few bars of notes by part, from a take or from a real song, and two ways to spoil them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timbrify.errors import InputError
from timbrify.loops.harmony import beats_per_bar
from timbrify.loops.performance import BEAT_NOTE, Notes
from timbrify.loops.take import Take
from timbrify.midi import read_midi
from timbrify.score import Track

_BARS = 4
_CLIPS_PER_SONG = 4


class Clip(NamedTuple):
    notes: dict[str, Notes]
    beats: int
    per_bar: int

    @classmethod
    def of(cls, take: Take) -> "Clip":
        return cls(take.notes, take.beats, beats_per_bar(take.header.meter))


def with_shuffled_melodies(clips: Sequence[Clip]) -> list[Clip]:
    """The same rhythms and pitches, with the pitches in random order."""
    rng, spoiled = np.random.default_rng(0), []
    for clip in clips:
        notes = {part: played.copy() for part, played in clip.notes.items()}
        if "melody" in notes:
            notes["melody"]["key"] = rng.permutation(notes["melody"]["key"])
        spoiled.append(clip._replace(notes=notes))
    return spoiled


def with_swapped_parts(clips: Sequence[Clip]) -> list[Clip]:
    """Each clip's bass and melody come from the next clip of its length. Clips should share a scale, or it is easy."""
    spoiled = []
    for index, clip in enumerate(clips):
        others = [other for other in [*clips[index + 1 :], *clips[:index]] if other.beats == clip.beats]
        notes = dict(clip.notes)
        for part in notes.keys() & {"bass", "melody"}:
            notes[part] = next((other.notes[part] for other in others if part in other.notes), notes[part])
        spoiled.append(clip._replace(notes=notes))
    return spoiled


def song_clips(folder: Path) -> list[Clip]:
    """Four-bar stretches of the General MIDI songs in `folder` where drums, bass, chords and a tune all play."""
    clips = [clip for path in sorted(folder.glob("*.mid")) for clip in list(_clips_of(path))[::2][:_CLIPS_PER_SONG]]
    if not clips:
        raise InputError(f"There are no full-band MIDI songs in {folder}. Debian's simutrans-data has some.")
    return clips


def _clips_of(path: Path) -> Iterator[Clip]:
    score = read_midi(path)
    per_bar, beat_s = beats_per_bar(score.meter), 60 / score.bpm
    beats = _BARS * per_bar
    for first in range(0, min(int(score.loop_s / beat_s), 24 * beats) - beats, beats):
        roles: dict[str, list[Notes]] = {}
        for track in score.tracks:
            notes = _window(track, first, beats, beat_s)
            if len(notes) >= 6:
                roles.setdefault(_role(track, notes), []).append(notes)
        if roles.keys() >= {"drums", "bass", "chords", "melody"}:
            parts = {part: np.sort(np.concatenate(roles[part]), order="start") for part in ("drums", "chords")}
            parts["bass"] = max(roles["bass"], key=len)
            parts["melody"] = max(roles["melody"], key=lambda notes: float(notes["key"].mean()))
            yield Clip(parts, beats, per_bar)


def _window(track: Track, first: int, beats: int, beat_s: float) -> Notes:
    starts = track.notes["start_s"] / beat_s - first
    inside = (starts > -0.05) & (starts < beats - 0.05)
    played, notes = track.notes[inside], np.zeros(inside.sum(), BEAT_NOTE)
    notes["start"], notes["key"], notes["velocity"] = starts[inside].clip(0), played["key"], played["velocity"]
    notes["length"] = np.minimum((played["end_s"] - played["start_s"]) / beat_s, beats - notes["start"])
    return notes


def _role(track: Track, notes: Notes) -> str:
    if track.drums:
        return "drums"
    if track.program in range(32, 40):
        return "bass"
    together = np.mean(np.diff(notes["start"]) < 0.06)
    return "chords" if together > 0.4 else "melody" if together < 0.1 and notes["key"].mean() > 57 else "other"
