"""One call for each job, on a shared engine. The options are those of the requests, and of the command."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, TypedDict, Unpack

from timbrify.engine import Engine, Progress
from timbrify.errors import InputError
from timbrify.requests import ExportRequest, LoopRequest, RenderRequest
from timbrify.result import Result

File = str | PathLike[str]

_ENGINE = Engine()


class _Options(TypedDict, total=False):
    seed: int
    steps: int | None
    sample_rate: int
    model: File | None
    device: str


class _TimbreOptions(_Options, total=False):
    timbre: str | None
    like: File | None
    preset: File | None
    glide: float | None
    knob: Mapping[str, float]
    morph_to: str | None
    morph_like: File | None
    morph_preset: File | None
    morph: float | None


class RenderOptions(_TimbreOptions, total=False):
    bpm: float | None
    loop: bool
    stems: File | None
    track: Mapping[str, str]
    track_like: Mapping[str, File]
    track_preset: Mapping[str, File]


class LoopOptions(_Options, total=False):
    bpm: float | None
    bars: int | None
    key: str | None
    meter: str | tuple[int, int] | None
    stems: File | None
    take: File | None
    reroll: str | None
    vary: float | None
    accompany: File | None
    accompany_as: str | None


class ExportOptions(_TimbreOptions, total=False):
    name: str | None


def render(midi: File, out: File, *, progress: Progress | None = None, **options: Unpack[RenderOptions]) -> Result:
    """Render a MIDI file to a WAV or FLAC file."""
    return _run(RenderRequest, progress, midi=midi, out=out, **options)


def loop(prompt: str | None, out: File, *, progress: Progress | None = None, **options: Unpack[LoopOptions]) -> Result:
    """Make a loop, with its MIDI file and its take beside it. To go on from a `take`, the prompt may be `None`."""
    return _run(LoopRequest, progress, prompt=prompt, out=out, **options)


def export(out: File, *, progress: Progress | None = None, **options: Unpack[ExportOptions]) -> Result:
    """Write a preset and an SFZ instrument into the folder `out`."""
    return _run(ExportRequest, progress, out=out, **options)


def _run(kind: type[RenderRequest | LoopRequest | ExportRequest], progress: Progress | None, **options: Any) -> Result:
    if options.get("takes", 1) != 1:
        raise InputError("This call makes one take. For several, call it with other seeds, or use Engine.run.")
    return _ENGINE.run(kind(**options), progress)[0]
