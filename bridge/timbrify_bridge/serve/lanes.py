"""Bounded queues of slow work, each with a thread."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from timbrify.engine import Progress
from timbrify.errors import InputError
from timbrify_bridge.serve.tickets import Ticket

MOST_WAITING = 128
CANCELLED = "Cancelled."
_PROGRESS_S = 0.1

log = logging.getLogger("timbrify")


@dataclass(eq=False)
class Job:
    ticket: Ticket
    title: str
    work: Callable[[Progress], Any]
    """Runs on the lane's thread, and touches nothing of the studio's."""
    finish: Callable[[Any], str]
    """Runs on the event loop with what `work` made, and gives the value of `done`."""
    place: str = ""
    """The pad or channel that it is for."""
    stage: str = field(default="Waiting", init=False)
    share: float = field(default=0.0, init=False)


class Lane:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.running: Job | None = None
        self._chores: dict[Hashable, Iterator[None]] = {}
        self._waiting: deque[Job] = deque()
        self._changed = changed
        self._wake = asyncio.Event()
        self._thread = ThreadPoolExecutor(1)

    @property
    def jobs(self) -> list[Job]:
        return [job for job in (self.running, *self._waiting) if job and not job.ticket.ended]

    def check_room(self) -> None:
        if len(self._waiting) >= MOST_WAITING:
            raise InputError(f"The queue is full: {MOST_WAITING} jobs are waiting. Try again when some are done.")

    def add(self, job: Job, *, first: bool = False) -> None:
        """A job that goes `first` is never refused, so its caller must not have many."""
        if not first:
            self.check_room()
        self._waiting.insert(0 if first else len(self._waiting), job)
        job.ticket.tell("queued", (0 if first else len(self._waiting) - 1) + (self.running is not None))
        self._wake.set()
        self._changed()

    def set_chore(self, name: Hashable, steps: Iterator[None]) -> None:
        """Work for the lane's thread to do a step at a time while no job waits, in place of any with this name."""
        self._chores[name] = steps
        self._wake.set()

    def cancel(self, job: Job, reason: str = CANCELLED) -> None:
        """A job that has begun stops at its next report of progress."""
        job.ticket.fail(reason)
        if job in self._waiting:
            self._waiting.remove(job)
        self._changed()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while True:
                if self._waiting:
                    await self._do(self._waiting.popleft())
                elif self._chores:
                    name, steps = next(iter(self._chores.items()))
                    more = await loop.run_in_executor(self._thread, _step, steps)
                    if (newest := self._chores.pop(name)) is not steps or more:
                        self._chores[name] = newest  # Chores take turns.
                else:
                    self._wake.clear()
                    await self._wake.wait()
        finally:
            for job in self.jobs:
                job.ticket.fail("The server has stopped.")
            self._thread.shutdown(wait=False)

    async def _do(self, job: Job) -> None:
        loop, told_s = asyncio.get_running_loop(), 0.0

        def progress(stage: str, share: float) -> None:
            nonlocal told_s
            if job.ticket.ended:
                raise InputError(CANCELLED)
            if stage != job.stage or time.monotonic() - told_s > _PROGRESS_S:
                job.stage, job.share, told_s = stage, share, time.monotonic()
                loop.call_soon_threadsafe(job.ticket.tell, "progress", stage, float(share))
                loop.call_soon_threadsafe(self._changed)

        self.running = job
        for ahead, waiting in enumerate(self._waiting, 1):
            waiting.ticket.tell("queued", ahead)
        try:
            made = await loop.run_in_executor(self._thread, job.work, progress)
            if not job.ticket.ended:
                job.ticket.done(job.finish(made))
        except Exception as error:
            job.ticket.fail(explain(error))
        self.running = None
        self._changed()


def _step(steps: Iterator[None]) -> bool:
    """Whether there may be more."""
    try:
        return next(steps, False) is None
    except Exception as error:
        explain(error)
        return False


def explain(error: Exception) -> str:
    """What to tell the sender. A fault of ours also goes to the log, with its traceback."""
    if isinstance(error, InputError):
        return str(error)
    log.error("A request failed.", exc_info=error)
    return f"It failed unexpectedly ({type(error).__name__}: {error}). The server's log has the details."
