"""The REAPER script's other end: a job file in, audio in the project's folder and a log out.

Each line of the log is a word, a tab and text: `progress`, `notice`, `audio` with a file's seconds and its path,
`error` and, last, `done`.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

import timbrify
from timbrify.errors import InputError
from timbrify.whole_files import writing
from timbrify_bridge.daw_items import Part, write_part
from timbrify_bridge.serve.folders import Folders
from timbrify_host.daws.live.clips import loop_meter
from timbrify_host.daws.live.files import copy_take

Log = Callable[[str, str], None]


class Grid(BaseModel):
    bpm: float
    meter: tuple[int, int]


class Job(BaseModel):
    version: Literal[1]
    words: str
    seed: str
    folder: Path
    parts: list[Part] = []
    loop: Grid | None = None


def run_job(path: Path) -> None:
    last = ""

    def log(word: str, text: str) -> None:
        nonlocal last
        if (line := f"{word}\t{' '.join(text.splitlines())}\n") != last:
            with writing(path), path.with_suffix(".log").open("ab") as file:
                file.write(line.encode(errors="replace"))
        last = line

    log("progress", "Loading")
    try:
        with TemporaryDirectory() as scratch:
            _do(_read(path), Folders(Path(scratch)), log)
    except Exception as error:
        log("error", str(error) if isinstance(error, InputError) else f"It failed unexpectedly: {error!r}")
    log("done", "")


def _read(path: Path) -> Job:
    try:
        return Job.model_validate_json(path.read_text("utf-8", "replace"))
    except ValidationError as error:
        raise InputError("The script is from another release. Run `timbrify daw install reaper` again.") from error


def _do(job: Job, scratch: Folders, log: Log) -> None:
    words, requests = job.words.strip(), list[timbrify.AnyRequest]()
    options: dict[str, Any] = {"seed": job.seed.strip() or 0}
    if job.loop:
        options |= {"bpm": job.loop.bpm, "meter": loop_meter(job.loop.meter)}
        requests.append(timbrify.LoopRequest(prompt=words, out=scratch.fresh(words, ".wav"), **options))
    for number, part in enumerate(job.parts):
        midi, out = (
            scratch.own / f"{number}.mid",
            scratch.fresh(f"{part.name} {words}", ".wav", scratch.out / str(number)),
        )
        write_part(part, midi)
        requests.append(timbrify.RenderRequest(midi=midi, timbre=words or None, out=out, **options))
    engine = timbrify.Engine()
    for request in requests:
        (result,) = engine.run(request, lambda stage, share: log("progress", f"{stage} {share:.0%}"))
        for notice in result.notices:
            log("notice", notice)
        with writing(job.folder):
            path = copy_take(scratch.labelled(result).path if job.loop else result.path, job.folder)
        log("audio", f"{result.duration_s} {path}")
