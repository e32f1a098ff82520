"""Two-bar grooves from Magenta's Groove MIDI Dataset (CC BY 4.0), with the drummers' own dynamics."""

import csv
import io
import tarfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

import mido
import numpy as np

from timbrify.errors import InputError
from timbrify.loops.arrangement import KICK, SNARE, Event

_TO_GENERAL_MIDI = {36: 36, 38: 38, 40: 38, 37: 37, 42: 42, 22: 42, 44: 42, 46: 46, 26: 46, 51: 51, 59: 51, 53: 51}
_TO_GENERAL_MIDI |= {48: 48, 50: 48, 45: 45, 47: 45, 43: 45, 58: 45}
_SPAN = 32
_MOST_FROM_ONE_FILE = 3


@dataclass(frozen=True)
class Grooves:
    by_genre: dict[str, list[tuple[float, list[Event]]]] = field(default_factory=dict)
    """Each groove with the tempo that it was played at."""

    @classmethod
    def read(cls, archive: Path, genres: set[str]) -> Self:
        """Reads the training split's 4/4 beats from a tar archive of the data set's MIDI files."""
        try:
            with tarfile.open(archive) as tar:
                files = {PurePosixPath(entry.name): file.read() for entry in tar if (file := tar.extractfile(entry))}
            index = next(path for path in files if path.name == "info.csv")
        except (OSError, tarfile.TarError, StopIteration) as error:
            raise InputError(f"{archive} is not a tar archive of the Groove MIDI Dataset with its info.csv.") from error
        grooves = cls()
        for row in csv.DictReader(io.StringIO(files[index].decode())):
            genre = row["style"].partition("/")[0]
            if genre in genres and (row["beat_type"], row["time_signature"], row["split"]) == ("beat", "4-4", "train"):
                midi = mido.MidiFile(file=io.BytesIO(files[index.parent / row["midi_filename"]]))
                grooves.by_genre.setdefault(genre, []).extend(
                    (float(row["bpm"]), hits) for hits in steady_grooves(midi)
                )
        return grooves

    def near(self, genres: list[str], bpm: float) -> list[list[Event]]:
        return [hits for genre in genres for played, hits in self.by_genre.get(genre, ()) if 0.8 < played / bpm < 1.25]


def steady_grooves(midi: mido.MidiFile) -> list[list[Event]]:
    """The stretches that sit near the sixteenth grid, start on a kick and are not fills."""
    played = []
    for track in midi.tracks:
        for tick, message in zip(np.cumsum([message.time for message in track]), track, strict=True):
            if message.type == "note_on" and message.velocity >= 24 and message.note in _TO_GENERAL_MIDI:
                played.append((4 * tick / midi.ticks_per_beat, _TO_GENERAL_MIDI[message.note], message.velocity))
    places, keys, velocities = np.array(played).reshape(-1, 3).T
    steps = np.round(places).astype(int)
    found = []
    for start in range(0, steps.max(initial=0) - _SPAN + 4, _SPAN):
        inside = (steps >= start) & (steps < start + _SPAN)
        if (
            inside.sum() < 16
            or np.abs(places - steps)[inside].mean() > 0.17
            or np.isin(keys[inside], (45, 48)).sum() > 2
        ):
            continue
        hits = {}
        for step, key, velocity in zip(steps[inside] - start, keys[inside], velocities[inside], strict=True):
            level = (
                60 + 56 * velocity / velocities[inside & (keys == KICK)].max() if key == KICK else 18 + 0.78 * velocity
            )
            hits[step, key] = Event(int(step), int(key), int(level))
        if (0, KICK) in hits and sum(hit.value in (SNARE, 37) and hit.velocity > 80 for hit in hits.values()) in range(
            2, 9
        ):
            found.append(sorted(hits.values()))
    return found[:: max(len(found) // _MOST_FROM_ONE_FILE, 1)][:_MOST_FROM_ONE_FILE]
