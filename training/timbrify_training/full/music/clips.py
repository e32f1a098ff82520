"""Finds a folder's audio and its captions: beside each file, in a table, or from MTG-Jamendo's tags."""

import csv
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from timbrify.arrays import Audio
from timbrify.errors import InputError
from timbrify.loops.prompt import Stated, read_prompt

SUFFIXES = (".wav", ".flac", ".aif", ".aiff", ".ogg", ".opus", ".mp3")
HELD_OUT = 0.02
JAMENDO_S, LONGEST_S = 30.0, 600.0
_JAMENDO_TABLES = ("autotagging.tsv", "raw_30s_cleantags*.tsv", "raw_30s.tsv", "autotagging_*.tsv")
_CAPTION_FIELDS = ("caption", "text", "prompt", "description")


@dataclass(frozen=True)
class Clip:
    path: Path
    name: str
    """Its path inside the data folder."""
    caption: str
    longest_s: float = LONGEST_S
    """Of a longer file, this much is taken from the middle."""

    @property
    def stated(self) -> Stated:
        """The caption as a prompt would be read. A tempo or meter that no loop can have stays among the words."""
        try:
            return read_prompt(self.caption)
        except InputError:
            return Stated(self.caption)

    def audio(self, sample_rate: int, at_least: int) -> Audio:
        """Stereo. A file of fewer than `at_least` samples is taken for a loop, and repeats so that crops vary."""
        try:
            with soundfile.SoundFile(self.path) as file:
                wanted = round(self.longest_s * file.samplerate)
                file.seek(max(file.frames - wanted, 0) // 2)
                frames = file.read(wanted, "float32", always_2d=True)
                frames = frames[:, [0, min(1, file.channels - 1)]]
                if not (len(frames) and np.isfinite(frames).all()):
                    raise InputError(f"{self.path} is empty or damaged. Repair it or take it out.")
                turns = at_least * file.samplerate / sample_rate / len(frames)
                frames = np.tile(frames, (int(turns) + 2 if turns > 1 else 1, 1))
                return soxr.resample(frames, file.samplerate, sample_rate).T
        except soundfile.SoundFileError as error:
            raise InputError(f"{self.path} is damaged, or not audio. Repair it or take it out.") from error


def find_clips(folder: Path, skipping: Path | None = None) -> tuple[list[Clip], int]:
    """Every audio file under `folder`, and how many of them had only their names for a caption."""
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not (skipping and skipping != folder and path.is_relative_to(skipping))
    )
    if len(paths) < 2:
        raise InputError(f"{folder} has to hold at least two audio files ({', '.join(SUFFIXES)}).")
    listed, tagged = dict(_listed(folder)), _jamendo(folder)
    clips, unnamed = [], 0
    for path in paths:
        template = tagged.get(f"{path.parent.name}/{path.name.replace('.low.', '.')}")
        caption = _beside(path) or listed.get(path) or template
        if tagged and not caption:  # The table is of a subset.
            continue
        unnamed += not caption
        caption = " ".join((caption or re.sub(r"[_-]+", " ", path.stem)).split())
        clips.append(Clip(path, path.relative_to(folder).as_posix(), caption, JAMENDO_S if template else LONGEST_S))
    if len(clips) < 2:
        raise InputError(f"Fewer than two of the tracks in the MTG-Jamendo table are under {folder}.")
    return clips, unnamed


def split(clips: Sequence[Clip]) -> tuple[list[int], list[int]]:
    """The rows to train on and the 2% held out, which is at least one. Names decide, so it is the same anywhere."""
    rows = sorted(range(len(clips)), key=lambda row: zlib.crc32(clips[row].name.encode(errors="replace")))
    held = max(round(HELD_OUT * len(rows)), 1)
    return sorted(rows[held:]), sorted(rows[:held])


def template_caption(tags: Sequence[str]) -> str:
    """From tags such as `genre---rock`, the paper's form: "an atmospheric rock track with guitar"."""
    pairs = [tag.strip().partition("---") for tag in tags]
    moods, genres, instruments = (
        [name for kind, _, name in pairs if kind == wanted] for wanted in ("mood/theme", "genre", "instrument")
    )
    words = " ".join(filter(None, (", ".join(moods), _listing(genres), "track")))
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}" + (f" with {_listing(instruments)}" if instruments else "")


def _listing(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _jamendo(folder: Path) -> dict[str, str]:
    """By the path that the table gives, such as 56/1376256.mp3. A row has as many columns as it has tags."""
    tables = (
        table for name in _JAMENDO_TABLES for place in (folder, folder / "data") for table in sorted(place.glob(name))
    )
    for table in tables:
        rows = [line.split("\t") for line in read_text(table).splitlines()]
        if rows and rows[0][0] == "TRACK_ID":  # Where git has no links, autotagging.tsv holds only a file's name.
            return {row[3]: template_caption(row[5:]) for row in rows[1:] if len(row) > 3}
    return {}


def _listed(folder: Path) -> Iterator[tuple[Path, str]]:
    """From tables in the layout of Hugging Face's audio folders, which name a file in `file_name`."""
    for table in sorted([*folder.rglob("metadata.csv"), *folder.rglob("metadata.jsonl")]):
        text = read_text(table)
        if table.suffix == ".csv":
            delimiter = max(",;\t", key=text.partition("\n")[0].count)
            rows: list[Any] = list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))
        else:
            rows = [_json(line, table) for line in text.split("\n") if line.strip()]
        for row in map(_lowered, rows):
            if "file_name" not in row or not row.keys() & set(_CAPTION_FIELDS):
                raise InputError(f"{table} needs the columns file_name and caption.")
            if name := str(row["file_name"] or "").strip():
                if not (path := table.parent / name.replace("\\", "/")).is_file():
                    raise InputError(f"{table} names {name}, which is not there.")
                yield path, _caption(row)


def _beside(path: Path) -> str:
    """ACE-Step's own data sets use NAME.caption.txt and NAME.json, and may keep lyrics in NAME.txt."""
    written, fields, plain = (path.with_suffix(suffix) for suffix in (".caption.txt", ".json", ".txt"))
    row = _lowered(_json(read_text(fields), fields)) if fields.is_file() else {}
    if written.is_file() or (plain.is_file() and not _caption(row)):
        row["caption"] = read_text(written if written.is_file() else plain)
    return _caption(row)


def _caption(row: dict[str, Any]) -> str:
    words = next((str(row[field]).strip() for field in _CAPTION_FIELDS if row.get(field)), "")
    bpm, key, meter = (str(row.get(field) or "").strip() for field in ("bpm", "keyscale", "timesignature"))
    key, meter = key or str(row.get("key") or "").strip(), {"3": "3/4", "4": "4/4", "6": "6/8"}.get(meter, meter)
    facts = bpm.replace(",", "."), key, meter if "/" in meter else ""
    said = (
        form.format(fact)
        for form, fact in zip(("{} bpm", "key of {}", "{}"), facts, strict=True)
        if fact not in ("", "N/A")
    )
    return words and ", ".join([words, *said])


def _lowered(row: dict[Any, Any]) -> dict[str, Any]:
    return {str(name).strip().lower(): value for name, value in row.items()}


def _json(text: str, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} does not hold JSON objects: {error}.") from error


def read_text(path: Path) -> str:
    """As Notepad and Excel save it, too."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        return data.decode("cp1252", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
