"""One run of a batch, and its report."""

import csv
import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from timbrify import LoopRequest, RenderRequest
from timbrify.kinds import is_large
from timbrify.whole_files import whole_file
from timbrify_bridge import console
from timbrify_bridge.batch.jobs import Job, check_clashes, read_jobs
from timbrify_bridge.batch.ledger import Ledger
from timbrify_bridge.batch.workers import run_here, run_on_cluster

REPORT_NAME = "timbrify-report.csv"
_COLUMNS = ("job", "status", "file", "seconds", "seed", "bpm", "tempo_assumed", "key", "sounds", "message")

Cells = dict[str, Any]


def run_batch(
    source: Path, out: Path, defaults: dict[str, Any], *, workers: int | None = None, cluster: str | None = None
) -> bool:
    """Make whatever is missing or changed. Returns whether every job is now made."""
    report_path, out, started_s = out / REPORT_NAME, Path(os.path.abspath(out)), time.time()  # noqa: PTH100
    jobs, notices = read_jobs(source, out, defaults)
    check_clashes(jobs, [source], [out / REPORT_NAME])
    for notice in notices:
        console.warn(f"Note: {notice}")
    ledger = Ledger(out)
    report: dict[str, tuple[str, list[Cells]]] = {}

    def fail(job: Job, cause: str) -> None:
        report[job.name] = "failed", [{"message": cause}]
        console.warn(f"Failed: {job.name}: {cause}")

    for job in jobs:
        if job.request is None:
            fail(job, str(job.fault))
        elif entry := ledger.finished(job.request):
            report[job.name] = "up to date", entry.takes
    due = [job for job in jobs if job.name not in report]
    if not workers and any(map(is_large, {job.request.model for job in due if job.request})):
        workers = 1  # Each would hold a copy of the model.
    outcomes = run_on_cluster(due, cluster) if cluster and due else run_here(due, workers)
    try:
        with console.job_counter(len(due)) as advance:
            for job, outcome in outcomes:
                if isinstance(outcome, str):
                    fail(job, outcome)
                elif job.request:
                    try:
                        report[job.name] = "made", ledger.finish(job.request, outcome).takes
                    except FileNotFoundError as error:
                        fail(job, f"Its worker wrote {error}, but it is not here. Do all machines share that folder?")
                advance()
    finally:
        _write_report(out / REPORT_NAME, jobs, report, ledger)
    _sweep({out, *(path.parent for job in due if job.request for path in _places(job.request))}, started_s)
    _summarise(report.values(), report_path)
    return all(status != "failed" for status, _ in report.values())


def _places(request: RenderRequest | LoopRequest) -> list[Path]:
    return [request.out, *(take.stems / "stem" for take in request.each_take() if take.stems)]


def _sweep(folders: Iterable[Path], before_s: float) -> None:
    """Remove the half-written files that a killed run left."""
    for folder in folders:
        with suppress(OSError):
            for path in folder.glob(f".{'[0-9a-f]' * 12}.partial"):
                if path.stat().st_mtime < before_s:
                    path.unlink()


def _summarise(outcomes: Iterable[tuple[str, list[Cells]]], report_path: Path) -> None:
    firsts = [{"status": status, **takes[0]} for status, takes in outcomes]
    made, kept, failed = (sum(job["status"] == each for job in firsts) for each in ("made", "up to date", "failed"))
    if assumed := sum(job.get("tempo_assumed") == "yes" for job in firsts):
        console.warn(f"Note: {assumed} of the clips had no tempo, so it came from the file's name or 120 was assumed.")
    console.say(f"{made} made, {kept} up to date, {failed} failed. Report: {report_path}")


def _write_report(path: Path, jobs: Sequence[Job], report: dict[str, tuple[str, list[Cells]]], ledger: Ledger) -> None:
    with whole_file(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, [*_COLUMNS, "request", "model"])
        writer.writeheader()
        for job in jobs:
            status, takes = report.get(job.name, ("not run", [{}]))
            cells: Cells = {"job": job.name, "status": status}
            if job.request:
                options = job.request.model_dump(exclude_defaults=True)
                cells["request"] = "; ".join(f"{name}={_shown(value)}" for name, value in sorted(options.items()))
                cells["model"] = ledger.model(job.request)
            writer.writerows({name: _as_text(cell) for name, cell in (cells | take).items()} for take in takes)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return " | ".join(f"{track}={sound}" for track, sound in value.items())
    return "/".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
