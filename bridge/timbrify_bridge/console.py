"""What the command says. Results go to standard output; progress and notices go to standard error."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from timbrify import Result
from timbrify_host import speakers

_out, _err = (
    Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True) for stderr in (False, True)
)


def say(text: str) -> None:
    _out.print(_printable(text))


def warn(text: str) -> None:
    _err.print(_printable(text), style="yellow")


def _printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or letters that the terminal's encoding lacks."""
    text = "".join(letter if letter.isprintable() else "?" for letter in text)
    return text.encode(_out.encoding, "replace").decode(_out.encoding)


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """A bar for one request's stages, on a terminal only."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_err, transient=True, disable=not _err.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)

        def update(stage: str, share: float) -> None:
            if stage != bar.tasks[0].description:
                bar.reset(task, description=stage)
            bar.update(task, completed=share)

        yield update


@contextmanager
def job_counter(total: int) -> Iterator[Callable[[], None]]:
    """A bar of jobs with the time left. A log gets it as a line at every twentieth of the way."""
    columns = BarColumn(), MofNCompleteColumn(), TextColumn("jobs,"), TimeRemainingColumn(), TextColumn("left")
    with Progress(*columns, console=_err, speed_estimate_period=600, disable=not (total and _err.is_terminal)) as bar:
        task = bar.add_task("", total=total)

        def advance() -> None:
            bar.advance(task)
            if not _err.is_terminal and bar.tasks[0].completed % (total // 20 + 1) == 0:
                _err.print(bar)

        yield advance


def show(results: Sequence[Result]) -> None:
    for notice in dict.fromkeys(notice for result in results for notice in result.notices):
        warn(f"Note: {notice}")
    for result in results:
        length = result.duration_s and f"{result.duration_s:.2f} s"
        facts = length, result.bpm and f"{result.bpm:g} bpm", result.key, f"seed {result.seed}"
        say(f"{result.path}  ({', '.join(fact for fact in facts if fact)})")
        for number, (name, sound) in enumerate(result.sounds, 1):
            say(f"  {number:2} {sound}" if name in ("", sound) else f"  {number:2} {name}: {sound}")
        for path in result.others:
            say(str(path))
        if result.stems:
            say(f"{result.stems[0].parent}  ({len(result.stems)} stem{'s' * (len(result.stems) > 1)})")


def play(results: Sequence[Result]) -> None:
    """A loop plays twice, so that its seam is heard. With no device, the files are still there."""
    try:
        for result in results:
            speakers.play(result.path, times=2 if result.loops else 1)
    except speakers.NoDeviceError as error:
        warn(f"Note: The audio is saved, but cannot be played: {error}.")
