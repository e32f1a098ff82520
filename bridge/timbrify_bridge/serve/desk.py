"""What every part of the studio shares: the engines, the lanes, the live process, the session and the tempo."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec

from timbrify.engine import Engine
from timbrify.errors import InputError
from timbrify.loops.prompt import parse_key
from timbrify_bridge.serve.folders import Folders
from timbrify_bridge.serve.lanes import Lane, log
from timbrify_bridge.serve.session import Item, Session, load_session
from timbrify_bridge.serve.tickets import Atom, Client, Ticket
from timbrify_host.live.drivers import Devices
from timbrify_host.live.process import Live
from timbrify_host.live.stage import Report, Stage

HISTORY = 200
Topic = Literal["setup", "knobs", "pads", "takes", "jobs", "pulse"]
_P = ParamSpec("_P")


@dataclass(frozen=True)
class Settings:
    out: Path
    port: int = 0
    host: str = "127.0.0.1"
    reply_port: int | None = None
    folders: tuple[Path, ...] = ()
    mapping: str | None = None
    devices: Devices = field(default_factory=Devices)
    options: dict[str, Any] = field(default_factory=dict)
    """For every request: its sample rate, steps, model and device."""


class Desk:
    live: Live

    def __init__(self, settings: Settings, make_engine: Callable[[], Engine]) -> None:
        self.settings = settings
        self.folders = Folders(settings.out, settings.folders)
        self.watchers: list[Callable[[Topic | tuple[Atom, ...] | bytes], None]] = []
        """Each is told the topics that change, the studio's own replies, and sound that no device plays."""
        self.problems: list[str] = []
        self.session = self._load()
        # A new sound has an engine and a lane of its own, so that it never waits for a long render.
        self.engine, self.sound_engine = make_engine(), make_engine()
        self.lane, self.sound_lane = (Lane(lambda: self.changed("jobs")) for _ in range(2))
        self.report = Report()
        self.bpm_in_force: float | None = None
        """The tempo that a DAW or a surface has given. Until then, files and prompts keep their own."""
        self.house = Client("house", self._announce)
        """Asks for what no sender did: a mapped key's verb, or a pad at a new tempo."""
        self._saving: asyncio.TimerHandle | None = None

    def send(
        self, action: Callable[Concatenate[Stage, _P], None], *arguments: _P.args, **named: _P.kwargs
    ) -> "Future[None]":
        return self.live.send(action, *arguments, **named)

    def changed(self, topic: Topic) -> None:
        if topic != "jobs" and self._saving is None:
            self._saving = asyncio.get_running_loop().call_later(0.5, self.save)
        self.broadcast(topic)

    def broadcast(self, news: Topic | tuple[Atom, ...] | bytes) -> None:
        for watcher in self.watchers:
            watcher(news)

    def problem(self, text: str) -> None:
        """Something that the user should know of, and that no request caused."""
        if text not in self.problems:
            log.warning(text)
            self.problems = [*self.problems[-7:], text]
            self.broadcast("setup")

    def save(self) -> None:
        if self._saving:
            self._saving.cancel()
        self._saving = None
        try:
            self.session.save(self.folders.own / "session.json")
        except InputError as error:
            self.problem(f"The pads cannot be saved. {error}")

    def remember(self, item: Item) -> str:
        """Put a file in the history, and give its absolute path. What drops out of the history stays on disk."""
        history = self.session.history
        history.insert(0, item)
        if len(history) > HISTORY:
            history.remove(next((old for old in reversed(history[1:]) if not old.kept), history[-1]))
        self.changed("takes")
        return str(self.folders.out / item.path)

    def set_bpm(self, bpm: float) -> None:
        self.session.bpm = bpm
        self.send(Stage.set_bpm, bpm)
        self.changed("setup")

    # Verbs

    def tempo(self, ticket: Ticket, bpm: float) -> str:
        if self.report.clocked:
            raise InputError(f"The tempo follows the MIDI clock, at {self.report.bpm:g} bpm.")
        if 0 < bpm < 10:
            raise InputError("Bad bpm: it must be from 10 to 999, or 0.")
        self.bpm_in_force = bpm or None
        self.set_bpm(bpm or self.session.bpm)
        return ""

    def meter(self, ticket: Ticket, count: int, unit: int) -> str:
        if unit not in (2, 4, 8, 16):
            raise InputError(f"Bad unit {unit}: it must be 2, 4, 8 or 16.")
        self.session.meter = count, unit
        self.send(Stage.set_bar, 4 * count / unit)
        self.changed("setup")
        return ""

    def key(self, ticket: Ticket, key: str = "") -> str:
        self.session.key = str(parse_key(key)) if key.strip() else None
        self.changed("setup")
        return self.session.key or ""

    def _announce(self, *message: Atom) -> None:
        self.broadcast(message)

    def _load(self) -> Session:
        path = self.folders.own / "session.json"
        if (session := load_session(path)) is None:
            aside = path.rename(self.folders.fresh("session-unread", ".json", path.parent))
            self.problem(f"The saved pads are damaged, or from another version. They are set aside in {aside}.")
            return Session()
        session.history = [item for item in session.history if (self.folders.out / item.path).exists()]
        return session
