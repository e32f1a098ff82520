"""A take's files, into a project's folder. The REAPER script's jobs use this too."""

import shutil
from itertools import count
from pathlib import Path

_SUFFIXES = (".wav", ".mid", ".take")


def copy_take(audio: Path, folder: Path) -> Path:
    """With a loop's MIDI file and take, under a name that replaces nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    stems = (audio.stem if number == 1 else f"{audio.stem}-{number}" for number in count(1))
    stem = next(stem for stem in stems if not any((folder / (stem + suffix)).exists() for suffix in _SUFFIXES))
    for suffix in _SUFFIXES:
        if audio.with_suffix(suffix).exists():
            shutil.copyfile(audio.with_suffix(suffix), folder / (stem + suffix))
    return folder / (stem + audio.suffix)
