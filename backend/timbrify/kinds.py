"""The kinds of full-scale model: how a folder of each is known, and which module answers requests for it.

A kind's module has `run(request, progress) -> Result`, for one take. Sizes, codecs and encoders are its business.
"""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from timbrify.hub import hub_name, local_folder
from timbrify.requests import LoopRequest, RenderRequest, Request
from timbrify.result import Result

RECORDING_INDEX = "recording.json"
"""The member that marks a saved take as audio rather than notes."""


class Kind(NamedTuple):
    answers: type[Request]
    marks: tuple[str, ...]
    """A folder is of this kind if any of these patterns matches a file in it."""
    module: str


MUSIC = Kind(
    LoopRequest,
    ("music.safetensors", "model_index.json", "acestep-v*/config.json", "silence_latent.pt"),
    "timbrify.recorded.job",
)
TAVIG = Kind(RenderRequest, ("tavig.safetensors",), "timbrify.full.tavig.job")
KINDS = (MUSIC, TAVIG)


def kinds_in(folder: Path) -> list[Kind]:
    with suppress(OSError):
        return [kind for kind in KINDS if any(any(folder.glob(mark)) for mark in kind.marks)]
    return []


def is_large(model: Path | None) -> bool:
    """Whether one copy of `model` is all that a machine should be asked to hold. It fetches nothing."""
    return bool(model and (hub_name(model) or kinds_in(model)))


def runner(request: LoopRequest | RenderRequest) -> Callable[[Any, Callable[[str, float], None]], Result] | None:
    """What answers `request` in the shipped models' place, if anything. A saved take goes on as the kind that it is."""
    if isinstance(request, LoopRequest) and request.take:
        kinds = [MUSIC] if _is_recording(request.take) else []
    elif request.model and not (isinstance(request, RenderRequest) and is_only_loops(request.model)):
        kinds = kinds_in(local_folder(request.model))
    else:
        kinds = []
    return next((import_module(kind.module).run for kind in kinds if isinstance(request, kind.answers)), None)


def is_only_loops(model: Path) -> bool:
    """ACE-Step's own repositories hold no instrument, so a render need not fetch them to find that out."""
    name = hub_name(model)
    return name is not None and name[0].startswith("ACE-Step/")


def _is_recording(take: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(take) as archive:
        return RECORDING_INDEX in archive.namelist()
    return False
