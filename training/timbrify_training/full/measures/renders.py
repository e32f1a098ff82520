"""TaVIG's Table 1, for any model that renders MIDI: held-out passages played from their captions and by example."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import timbrify
from timbrify.audio_files import write_audio
from timbrify.errors import InputError
from timbrify.midi import write_midi
from timbrify.score import Score, Track
from timbrify_training.full.measures.panel import CUT_S, TRUE, Clip, Panel, read
from timbrify_training.full.tavig.data_sets import find_recordings
from timbrify_training.full.tavig.recordings import TEST, Passages, Recording
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.sources.source import RATE
from timbrify_training.report import report

_LEAD_S = 2.5 * CUT_S
_AUDIBLE = 1e-3


def measure_renders(
    data: Sequence[Path], out: Path, panel: Panel, count: int, length_s: float, options: Mapping[str, Any]
) -> None:
    """A section for each data set's test split. `options` go to every render."""
    by_set = defaultdict(list)
    for recording in find_recordings(data):
        if recording.split == TEST:
            by_set[recording.data_set].append(recording)
    if not by_set:
        raise InputError("None of these recordings is in a test split. Put some in a folder named test.")
    sections = {
        name: partial(_rows, recordings, out / name, panel, count, length_s, options)
        for name, recordings in by_set.items()
    }
    report(sections, out, quick=False)


def _rows(
    recordings: Sequence[Recording], folder: Path, panel: Panel, count: int, length_s: float, options: Mapping[str, Any]
) -> Iterator[Row]:
    passages, rng = Passages(recordings, TEST, length_s), np.random.default_rng(0)
    kin = defaultdict(list)
    for row in range(len(passages)):
        kin[passages[row][0].instrument].append(row)

    def excerpt(row: int, name: str) -> Path | None:
        """A passage's audio as a file, unless it is silent."""
        recording, start_s = passages[row]
        mono = recording.crop(RATE, start_s - _LEAD_S, round(length_s * RATE))
        if np.abs(mono).max() < _AUDIBLE:
            return None
        write_audio(folder / name, np.stack([mono, mono]), RATE)
        return folder / name

    true: list[Clip] = []
    made: dict[str, list[Clip]] = {"words": [], "an example": []}
    for row in rng.permutation(len(passages)).tolist():
        (recording, start_s), name = passages[row], f"{len(true):04}"
        # Another passage of the instrument, where it has one: the clip itself would give its notes away.
        other = rng.choice([each for each in kin[recording.instrument] if each != row] or [row])
        track = _cut(recording.track, start_s - _LEAD_S, length_s)
        if not ((heard := excerpt(row, f"{name}-true.flac")) and (example := excerpt(other, f"{name}-example.flac"))):
            continue
        write_midi(Score((track,)), midi := folder / f"{name}.mid")
        words = next(iter(recording.captions), None)
        true.append(Clip(heard, words, track.notes))
        for source, option, prompt in (("words", "timbre", words), ("an example", "like", example)):
            if prompt:
                path = folder / f"{name}-{option}.flac"
                timbrify.render(midi, path, **{**options, option: prompt, "sample_rate": RATE, "seed": len(true)})
                samples = round(length_s * RATE)
                write_audio(path, np.pad(read(path), ((0, 0), (0, samples)))[:, :samples], RATE)
                made[source].append(Clip(path, prompt, track.notes))
        if len(true) == count:
            break
    yield Row("Clips", len(true), note="" if len(true) > 1 else "too few to measure")
    if len(true) > 1:
        yield from panel.rows(TRUE, true, true)
    for source, clips in made.items():
        if len(clips) > 1:
            yield from panel.rows(f"from {source}", clips, true)


def _cut(track: Track, start_s: float, length_s: float) -> Track:
    """The notes that sound in a stretch, from time zero. A model is given nothing but them."""
    notes = track.notes[(track.notes["end_s"] > start_s + 1e-3) & (track.notes["start_s"] < start_s + length_s - 1e-3)]
    for name in ("start_s", "end_s"):
        notes[name] = (notes[name] - start_s).clip(0, length_s)
    notes["channel"] = 0
    return Track("", notes)
