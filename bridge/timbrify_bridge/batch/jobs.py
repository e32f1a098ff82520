"""A job list or a folder to requests, and the checks that need all of them at once."""

import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timbrify import InputError, LoopRequest, RenderRequest
from timbrify.hub import hub_name
from timbrify.whole_files import safe_name
from timbrify_bridge.batch.sheet import Row, read_sheet

MIDI_SUFFIXES = (".mid", ".midi", ".rmi", ".kar", ".smf")
COLUMNS = {*RenderRequest.model_fields, *LoopRequest.model_fields}
_SOURCES = ("timbre", "like", "preset")
_MORPHS = ("morph_to", "morph_like", "morph_preset")
_FILES = ("midi", "like", "preset", "morph_like", "morph_preset", "model", "take", "accompany")
_TRACK_FILES = ("track_like", "track_preset")
_YES, _NO = ("yes", "y", "true", "1", "x", "on"), ("no", "n", "false", "0", "off")


@dataclass(frozen=True)
class Job:
    name: str
    """Its row, or its place in the folder."""
    request: RenderRequest | LoopRequest | None = None
    """With absolute paths. A job has a request or a fault."""
    fault: str | None = None


def read_jobs(source: Path, out: Path, defaults: dict[str, Any]) -> tuple[list[Job], list[str]]:
    """The jobs, and notices about the list. `defaults` are options by name, with `stems` as a switch and `format`."""
    defaults = _rooted(defaults, Path.cwd())
    suffix = "." + defaults.pop("format", "wav").lower().lstrip(".")
    _check_defaults(defaults, out / f"job{suffix}")
    if source.is_dir():
        files = sorted(_midi_files(source))
        if not files:
            raise InputError(f"There are no MIDI files in {source} or its subfolders.")
        jobs = [({"midi": source.absolute() / file}, file.with_suffix(suffix), str(file)) for file in files]
        return [Job(name, _request(cells, defaults, out, out / to)) for cells, to, name in jobs], []

    rows, notices = read_sheet(source, COLUMNS)
    if not rows:
        raise InputError(f"{source} has a header but no jobs.")
    taken = Counter(_plain_name(row).casefold() for row in rows if "out" not in row.cells)
    return [_job(row, taken, defaults, source.absolute().parent, out, suffix) for row in rows], notices


def check_clashes(jobs: Sequence[Job], also_read: Sequence[Path], also_written: Sequence[Path]) -> None:
    """Names that differ only by case clash too, as they would on Windows and macOS."""
    requests = [(job.name, job.request) for job in jobs if job.request]
    read = {_identity(path) for path in {*also_read, *(path for _, request in requests for path in request.inputs)}}
    writers = {_identity(path): "the batch itself" for path in also_written}
    clashes = [
        f"{path} is an input, and the batch writes its own there" for path in also_written if _identity(path) in read
    ]
    for name, request in requests:
        for path in (*request.outputs, *(take.stems for take in request.each_take() if take.stems)):
            identity = _identity(path)
            if identity in read:
                clashes.append(f"{name} would write over the input {path}")
            elif writers.setdefault(identity, name) != name:
                clashes.append(f"{writers[identity]} and {name} both write {path}")
            else:
                continue
            break
    if clashes:
        more = f"; and {len(clashes) - 5} more" if len(clashes) > 5 else ""
        raise InputError(f"Nothing was made: {'; '.join(clashes[:5])}{more}.")


def _identity(path: Path) -> str:
    return os.path.realpath(path).casefold()


def _midi_files(folder: Path) -> Iterator[Path]:
    """Hidden files and folders are left out: macOS leaves a `._clip.mid` beside every clip on a foreign disk."""
    for path in folder.rglob("*"):
        file = path.relative_to(folder)
        if path.suffix.lower() in MIDI_SUFFIXES and not path.is_dir() and not any(p[0] == "." for p in file.parts):
            yield file


def _check_defaults(defaults: dict[str, Any], out: Path) -> None:
    """A bad option would fail every job, so it stops the batch instead."""
    _request({"midi": "any"}, defaults, out.parent, out)
    _request({"prompt": "any"}, {name: defaults[name] for name in defaults.keys() - {"bpm"}}, out.parent, out)


def _job(row: Row, taken: Counter[str], defaults: dict[str, Any], inputs: Path, out: Path, suffix: str) -> Job:
    name, cells = f"row {row.number}", dict[str, Any](row.cells)
    try:
        if row.fault:
            raise InputError(row.fault)
        if not cells.keys() & {"midi", "prompt", "take"}:
            raise InputError("It needs a midi file to render or a prompt to make a loop of.")
        to = cells.pop("out", None) or _made_up_name(row, taken) + suffix
        if not Path(to).suffix[1:].isalnum() or Path(to).suffix[1].isdigit():
            to += suffix
        for column in cells.keys() & {"track", *_TRACK_FILES}:
            cells[column] = [pair for pair in cells[column].replace("\n", "|").split("|") if pair.strip()]
        for column in cells.keys() & {"loop", "stems"}:
            word = cells[column].lower()
            cells[column] = True if word in _YES else False if word in _NO else cells[column]
        return Job(name, _request(_rooted(cells, inputs), defaults, out, _inside(out, to)))
    except InputError as error:
        return Job(name, fault=str(error))


def _request(cells: dict[str, Any], defaults: dict[str, Any], folder: Path, out: Path) -> RenderRequest | LoopRequest:
    kind = LoopRequest if cells.keys() & {"prompt", "take"} else RenderRequest
    if kind is LoopRequest and isinstance(cells.get("loop"), bool):
        cells = {name: cell for name, cell in cells.items() if name != "loop"}
    replaced: tuple[str, ...] = (
        _SOURCES if cells.keys() & set(_SOURCES) else ("bars", "meter") * bool(cells.keys() & {"take", "accompany"})
    )
    replaced += _MORPHS * bool(cells.keys() & set(_MORPHS))
    options = {name: value for name, value in defaults.items() if name in kind.model_fields and name not in replaced}
    options |= cells
    if stems := options.pop("stems", None):
        options["stems"] = out.with_name(f"{out.stem} stems") if stems is True else _inside(folder, stems)
    return kind(out=out, **options)


def _rooted(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Input paths made absolute, since a worker may have another working folder."""
    rooted = {name: folder / _path(options[name]) for name in options.keys() & set(_FILES)}
    if "model" in rooted and not os.path.exists(rooted["model"]) and hub_name(_path(options["model"])):  # noqa: PTH110
        rooted["model"] = _path(options["model"])
    pairs = {name: [pair.partition("=") for pair in options[name]] for name in options.keys() & set(_TRACK_FILES)}
    tracks = {
        name: [track + sign + str(folder / _path(path)) * len(sign) for track, sign, path in pairs[name]]
        for name in pairs
    }
    return options | rooted | tracks


def _path(text: str | Path) -> Path:
    """A list made on Windows has backslashes."""
    path = Path(text.strip().replace("\\", "/")) if isinstance(text, str) else text
    return path.expanduser() if path.parts[:1] == ("~",) else path


def _inside(folder: Path, text: str) -> Path:
    path = Path(os.path.normpath(folder / _path(text)))
    if not path.is_relative_to(folder):
        raise InputError(f"{text} is outside the output folder. Give a name within it.")
    return path


def _plain_name(row: Row) -> str:
    file = row.cells.get("midi") or row.cells.get("take")
    return _path(file).stem if file else safe_name(row.cells.get("prompt", ""), "loop")


def _made_up_name(row: Row, taken: Counter[str]) -> str:
    """The clip's or the prompt's name. Rows that would share it add their timbre and a digest of their cells."""
    name = _plain_name(row)
    if taken[name.casefold()] == 1:
        return name
    digest = zlib.crc32(repr(sorted(row.cells.items())).encode())
    return " ".join(filter(None, (name, safe_name(row.cells.get("timbre", ""), ""), f"{digest:08x}")))
