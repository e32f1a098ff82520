"""Labelled audio on disk: MagnaTagATune as it is published, and any list of paths, labels and groups."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random

from timbrify.audio_files import read_audio
from timbrify.errors import InputError
from timbrify_training.probe.clips import Clip, DataSet, Label

_TAGS: dict[str, dict[str, tuple[str, ...]]] = {
    "instrument": {
        "guitar": ("guitar", "guitars", "acoustic guitar", "electric guitar", "classical guitar"),
        "piano": ("piano", "piano solo"),
        "violin": ("violin", "violins", "fiddle"),
        "drums": ("drums", "drum", "percussion"),
        "synth": ("synth", "synthesizer"),
        "flute": ("flute", "flutes"),
        "harpsichord": ("harpsichord", "harpsicord"),
        "sitar": ("sitar",),
    },
    "timbre": {"airy": ("airy",), "dark": ("dark",), "soft": ("soft",), "hard": ("hard",)},
    "tempo": {"slow": ("slow",), "fast": ("fast", "quick", "fast beat"), "upbeat": ("upbeat",)},
    "loudness": {"loud": ("loud",), "quiet": ("quiet",)},
    "octave": {"low register": ("low", "deep", "bass"), "middle or high register": ()},
    "chorus": {"chorus": ("chorus", "choir", "choral"), "no chorus": ()},
}
"""MagnaTagATune's tags for each class. A class with none is for tagged clips that have no other class's."""
_TEMPLATES = ("{0} music", "a recording, {0}", "music: {0}", "an excerpt, {0}", "{0}")
_SEPARATORS = ",;\t"

Entry = tuple[Path, str, dict[str, Label]]
"""A file, its group and its labels."""


def _table(path: Path, needed: tuple[str, ...]) -> list[dict[str, str]]:
    """Rows by lower-case heading, with whichever separator gives the `needed` headings. Empty cells are left out."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        for separator in _SEPARATORS:
            rows = csv.reader(io.StringIO(text.lstrip(), newline=""), delimiter=separator, skipinitialspace=True)
            if set(needed) <= set(names := [name.strip().lower() for name in next(rows, [])]):
                return [{n: cell.strip() for n, cell in zip(names, row, strict=False) if cell.strip()} for row in rows]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path} is not a table in UTF-8. Save it as "CSV UTF-8".') from error
    raise InputError(f"{path} needs a first row with the columns {', '.join(needed)}.")


def _clips(entries: list[Entry], unreadable: Callable[[InputError], None] | None = None) -> Iterator[Clip]:
    for path, group, labels in entries:
        try:
            audio, sample_rate = read_audio(path)
        except InputError as error:
            if unreadable is None:
                raise
            unreadable(error)
        else:
            yield Clip(audio, sample_rate, group, labels)


def listed(path: Path) -> DataSet:
    """The columns are `path`, `label` and `group`, and optionally `attribute` and `text`."""
    entries: dict[Path, Entry] = {}
    for number, row in enumerate(_table(path, needed := ("path", "label", "group")), 2):
        if not row:
            continue
        if missing := [name for name in needed if name not in row]:
            raise InputError(f"{path}, row {number}: the {missing[0]} is empty.")
        file = path.parent / Path(row["path"].replace("\\", "/")).expanduser()
        if not file.is_file():
            raise InputError(f"{path}, row {number}: there is no file {file}.")
        # "Bach" and "bach " are one artist, and must not be on both sides of a fold.
        name, group = (" ".join(row[column].casefold().split()) for column in ("label", "group"))
        label = Label(name, row.get("text") or Random(number).choice(_TEMPLATES).format(name))
        _, first_group, labels = entries.setdefault(file.resolve(), (file, group, {}))
        if first_group != group or labels.setdefault(row.get("attribute", "label"), label).name != name:
            raise InputError(f"{path}, row {number}: {row['path']} is listed before, with another group or label.")
    attributes = tuple(dict.fromkeys(name for _, _, labels in entries.values() for name in labels))
    return DataSet(path.name, attributes, _clips(list(entries.values())))


def magnatagatune(folder: Path, clips: int, seed: int, unreadable: Callable[[InputError], None]) -> DataSet:
    """Up to `clips` for each attribute, grouped by artist. A few of the published files are empty, and are skipped."""
    about = _table(folder / "clip_info_final.csv", ("clip_id", "artist"))
    artists = {row["clip_id"]: row["artist"].casefold() for row in about if row.keys() >= {"clip_id", "artist"}}
    tagged = [
        (
            row["mp3_path"],
            artists[row["clip_id"]],
            [tag for tag, cell in row.items() if cell == "1" and tag != "clip_id"],
        )
        for row in _table(folder / "annotations_final.csv", ("clip_id", "mp3_path"))
        if "mp3_path" in row and row.get("clip_id") in artists
    ]
    homes = [home for home in (folder, folder / "mp3") if any((home / file).exists() for file, _, _ in tagged[:50])]
    if not homes:
        raise InputError(f"{folder} has no audio. Unpack mp3.zip there, so that it holds the folders 0 to f.")
    rng = Random(seed)
    rng.shuffle(tagged)
    entries: dict[str, Entry] = {}
    for attribute, classes in _TAGS.items():
        members = defaultdict(list)
        for clip in tagged:
            if name := _class_of(clip[2], classes):
                members[name].append((name, *clip))
        # The classes take turns, so they are even until one runs out.
        for name, file, artist, tags in islice(filter(None, chain(*zip_longest(*members.values()))), clips):
            others = [tag for tag in tags if not any(tag in own for own in classes.values())]
            prompt = ", ".join([rng.choice(_TEMPLATES).format(name), *rng.sample(others, min(len(others), 3))])
            entries.setdefault(file, (homes[0] / file, artist, {}))[2][attribute] = Label(name, prompt)
    return DataSet("MagnaTagATune", tuple(_TAGS), _clips(list(entries.values()), unreadable))


def _class_of(tags: list[str], classes: dict[str, tuple[str, ...]]) -> str | None:
    """A clip with the tags of two classes is in neither, and one that nobody tagged says nothing."""
    found = [name for name, own in classes.items() if any(tag in tags for tag in own)]
    found = found or [name for name, own in classes.items() if tags and not own]
    return found[0] if len(found) == 1 else None
