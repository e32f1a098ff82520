"""One instrument's recording with its notes and its words, and the passages of it that hold notes."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile
import soxr

from timbrify.arrays import Floats
from timbrify.errors import InputError
from timbrify.score import Track

TRAIN, VALIDATION, TEST = SPLITS = "train", "validation", "test"
T = TypeVar("T")


@dataclass(frozen=True)
class Recording:
    data_set: str
    path: Path
    track: Track
    captions: tuple[str, ...]
    """The fullest first. It may have none."""
    split: str
    instrument: str
    """Recordings that share this may stand as each other's example."""

    def excerpt(self, sample_rate: int, start_s: float = 0.0, length_s: float | None = None) -> Floats:
        """Mono audio, which stops short at the end of the file."""
        try:
            with soundfile.SoundFile(self.path) as file:
                file.seek(min(round(start_s * file.samplerate), file.frames))
                frames = -1 if length_s is None else math.ceil(length_s * file.samplerate)
                blocks = [block.mean(1) for block in file.blocks(2**20, frames=frames, dtype="float32", always_2d=True)]
                mono = soxr.resample(np.concatenate([np.zeros(0, "f4"), *blocks]), file.samplerate, sample_rate)
        except soundfile.SoundFileError as error:
            raise InputError(f"{self.path} is damaged, or not audio. Repair it or take it out.") from error
        if not np.isfinite(mono).all():
            raise InputError(f"{self.path} is damaged: some of its samples are not numbers.")
        return mono if len(mono) else np.zeros(sample_rate // 10, "f4")

    def crop(self, sample_rate: int, start_s: float, samples: int) -> Floats:
        """Exactly `samples` of mono audio. What lies outside the file is silence."""
        mono = self.excerpt(sample_rate, max(start_s, 0), samples / sample_rate)
        return np.pad(mono, (max(round(-start_s * sample_rate), 0), samples))[:samples]


def captions(family: str, source: str = "", qualities: Sequence[str] = (), style: str = "") -> tuple[str, ...]:
    """The paper's "a SOURCE FAMILY with QUALITY playing in STYLE", less what is not known, then its shorter forms."""
    name = f"{source} {family}".strip()
    named = f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
    described = f"{named} with {' and '.join(qualities)}" if qualities else named
    return tuple(dict.fromkeys([f"{described} playing in {style}" if style else described, described, named]))


def split_by_name(name: str) -> str:
    """For data with no published split: a twentieth each for validation and test, whatever else is in the folder."""
    return {0: VALIDATION, 1: TEST}.get(zlib.crc32(name.encode(errors="replace")) % 20, TRAIN)


def passage_starts(track: Track, length_s: float) -> Floats:
    """The first moment that a note sounds in each stretch of `length_s` that has one."""
    starts_s, ends_s = track.notes["start_s"], np.maximum.accumulate(track.notes["end_s"])
    edges_s = np.arange(0, ends_s[-1], length_s)
    firsts_s = np.maximum(starts_s[np.searchsorted(ends_s, edges_s, "right")], edges_s)
    return firsts_s[firsts_s < edges_s + length_s]


class Passages:
    """All the passages of one split, in one sequence, so that a recording counts by how long it plays."""

    def __init__(self, recordings: Sequence[Recording], split: str, length_s: float) -> None:
        self.recordings = [recording for recording in recordings if recording.split == split]
        starts = [passage_starts(recording.track, length_s) for recording in self.recordings]
        self.owners = np.repeat(np.arange(len(starts)), np.array([len(each) for each in starts], int))
        self._starts_s = np.concatenate([np.zeros(0), *starts])

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, row: int) -> tuple[Recording, float]:
        return self.recordings[self.owners[row]], float(self._starts_s[row])


def pick(choices: Sequence[T], die: float) -> T:
    """The choice that a uniform draw from 0 to 1 falls on."""
    return choices[int(die * len(choices))]
