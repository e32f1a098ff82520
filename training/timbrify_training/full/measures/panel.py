"""The judges of a set of clips, and the rows that they give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from timbrify.arrays import Audio, Floats
from timbrify.codec.layout import key_hz
from timbrify.errors import InputError
from timbrify_training.embedders import Embedder, load_embedder
from timbrify_training.full.measures.aesthetics import AXES, Aesthetics
from timbrify_training.instrument.scorecard.judges import Judges
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.taggers import frechet_distance
from timbrify_training.instrument.scorecard.transcription import note_f1
from timbrify_training.instrument.sources.source import RATE

TRUE = "true audio"
CUT_S = 0.1
"""A note that starts before this was already sounding when its clip began, and is not scored."""
_LONGEST_HEARD_S, _SHORTEST_HEARD_S = 0.5, 0.05
_PIANO_KEYS = np.arange(21, 109)


@dataclass(frozen=True)
class Clip:
    """A stereo file at `RATE`, and what was asked of it."""

    path: Path
    prompt: str | Path | None
    """Words, or an example's file."""
    notes: NDArray[np.void] | None = None


def read(path: Path) -> Audio:
    return soundfile.read(path, dtype="float32", always_2d=True)[0].T


def on_pitch(audio: Audio, notes: NDArray[np.void], sample_rate: int = RATE) -> list[bool]:
    """For each note, whether its key is among the strongest semitones, as many of them as there are notes sounding."""
    mono, found = audio.mean(0), []
    edges = (key_hz(_PIANO_KEYS[0]) * 2 ** ((np.arange(len(_PIANO_KEYS) + 1) - 0.5) / 12)).round().astype(int)
    for start_s, end_s, key in notes[["start_s", "end_s", "key"]].tolist():
        end_s = min(end_s, start_s + _LONGEST_HEARD_S)
        heard = mono[round(start_s * sample_rate) : round(end_s * sample_rate)]
        if start_s < CUT_S or len(heard) < _SHORTEST_HEARD_S * sample_rate:
            continue
        by_hertz = np.abs(np.fft.rfft(heard * np.hanning(len(heard)), sample_rate))
        levels = np.maximum.reduceat(np.pad(by_hertz, (0, edges[-1])), edges)[:-1]
        middle_s = (start_s + end_s) / 2
        sounding = np.unique(notes["key"][(notes["start_s"] <= middle_s) & (notes["end_s"] > middle_s)])
        found.append(bool(levels.any()) and key in _PIANO_KEYS[np.argsort(-levels)[: len(sounding)]])
    return found


class Panel:
    """Everything loads at once, so that a missing judge is known before any audio is made."""

    def __init__(
        self, embedders: Sequence[str], judges: Path | None = None, aesthetics: str | None = None, device: str = "cpu"
    ) -> None:
        self._embedders = [load_embedder(name, device) for name in embedders]
        self._judges = Judges(judges) if judges else None
        self._aesthetics = Aesthetics(aesthetics, device) if aesthetics else None
        self._embedded = cache(_embedded)

    def rows(self, system: str, clips: Sequence[Clip], true: Sequence[Clip]) -> Iterator[Row]:
        """Each control is the same measure, with every clip judged by what was asked of the one before it."""
        for embedder in self._embedders:
            sounds = np.array([self._embedded(embedder, clip.path) for clip in clips])
            if clips is not true:
                reference = np.array([self._embedded(embedder, clip.path) for clip in true])
                yield Row(f"FAD ({embedder.name}), {system}", frechet_distance(sounds, reference))
            prompted = [isinstance(clip.prompt, Path) or bool(clip.prompt and embedder.embed_text) for clip in clips]
            if sum(prompted) > 1:
                asked = [self._embedded(embedder, c.prompt) for c, known in zip(clips, prompted, strict=True) if known]
                heard, wanted = _unit(sounds[prompted]), _unit(np.array(asked))
                scores = [float((heard * np.roll(wanted, shift, 0)).sum(1).mean()) for shift in (0, 1)]
                yield from _controlled(f"{embedder.name} score, {system}", *scores)
        if written := [clip.notes for clip in clips if clip.notes is not None]:
            yield from self._note_rows(system, clips, (written, [written[-1], *written[:-1]]))
        if self._aesthetics:
            ratings = [self._aesthetics(read(clip.path), RATE) for clip in clips]
            for axis in AXES.values():
                yield Row(f"{axis} (AudioBox), {system}", float(np.mean([each[axis] for each in ratings])))

    def _note_rows(
        self, system: str, clips: Sequence[Clip], orders: Sequence[Sequence[NDArray[np.void]]]
    ) -> Iterator[Row]:
        hits: list[list[bool]] = [[] for _ in orders]
        f1s: list[list[float]] = [[] for _ in orders]
        for clip, *asked in zip(clips, *orders, strict=True):
            audio = read(clip.path)
            heard = [note for note in self._judges.transcribe(audio) if note[0] >= CUT_S] if self._judges else []
            for notes, own_hits, own_f1s in zip(asked, hits, f1s, strict=True):
                own_hits += on_pitch(audio, notes)
                if self._judges and (struck := notes[notes["start_s"] >= CUT_S].tolist()):
                    own_f1s.append(note_f1(heard, struck))
        if all(hits):
            yield from _controlled(
                f"Notes on pitch, {system}", *(100 * float(np.mean(each)) for each in hits), unit="%"
            )
        if all(f1s):
            yield from _controlled(f"Onset F1, {system}", *(float(np.mean(each)) for each in f1s))


def _embedded(embedder: Embedder, source: str | Path | None) -> Floats:
    if isinstance(source, str) and embedder.embed_text:
        return embedder.embed_text([source])[0]
    if not (isinstance(source, Path) and embedder.embed_audio):
        raise InputError(f"{embedder.name} does not hear audio, so it cannot judge it.")
    return embedder.embed_audio([read(source)], RATE)[0]


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _controlled(label: str, *values: float, unit: str = "") -> Iterator[Row]:
    return (Row(label + kind, value, unit) for kind, value in zip(("", ", shuffled"), values, strict=True))
