"""Where OSC replies go, and the state that surfaces watch."""

from collections.abc import Hashable
from typing import TypeVar

from timbrify.errors import InputError
from timbrify.knobs import KNOBS, MORPH
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.tickets import PREFIX, Atom, Client, Ticket

MOST_SENDERS = 64
_T = TypeVar("_T")


class Replies:
    """A reply only ever goes to the host that the request came from."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._ports: dict[Hashable, int] = {}
        self._watchers: dict[Hashable, Client] = {}
        self._told: dict[str, Atom] = {}
        desk.watchers.append(self._changed)

    def port_for(self, host: str, port: int) -> int:
        chosen = self._ports.get((host, port), self._ports.get(host, self._desk.settings.reply_port))
        return chosen or port

    def pad_states(self) -> list[str]:
        desk = self._desk
        busy = {job.place for job in desk.lane.jobs}
        return [
            state if state != "stopped" else "busy" if f"pad {pad}" in busy else "ready" if slot.take else "empty"
            for pad, (slot, (state, _)) in enumerate(zip(desk.session.pads, desk.report.pads, strict=True), 1)
        ]

    # Verbs

    def set_port(self, ticket: Ticket, port: int) -> str:
        """It holds for the whole host, because `oscsend` and its like use a new socket for each message."""
        if not isinstance(name := ticket.client.name, tuple):
            raise InputError("A reply port is for OSC senders only.")
        for key in (name, name[0]) if port else (name,):
            _put(self._ports, key, port)
        return ""

    def watch(self, ticket: Ticket) -> str:
        self._changed("pulse")
        name = ticket.client.name
        _put(self._watchers, (name[0], self.port_for(*name)) if isinstance(name, tuple) else name, ticket.client)
        self._told = self._state()
        for address, value in self._told.items():
            ticket.client.send(address, value)
        return ""

    def _state(self) -> dict[str, Atom]:
        session = self._desk.session
        state: dict[str, Atom] = {"tempo": float(session.bpm), "rolling": int(self._desk.report.rolling)}
        for pad, (slot, word) in enumerate(zip(session.pads, self.pad_states(), strict=True), 1):
            state |= {f"pad/{pad}": word, f"pad/{pad}/prompt": slot.prompt}
        for channel, positions in session.knobs.items():
            state |= {f"knob/{channel}/{name}": float(positions.get(name, 0)) for name in (*KNOBS, MORPH)}
        return {f"{PREFIX}state/{name}": value for name, value in state.items()}

    def _changed(self, news: object) -> None:
        if self._watchers and news == "pulse":
            before, self._told = self._told, self._state()
            for address, value in self._told.items() - before.items():
                for client in self._watchers.values():
                    client.send(address, value)


def _put(table: dict[Hashable, _T], key: Hashable, value: _T) -> None:
    """The oldest entry makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > MOST_SENDERS:
        del table[next(iter(table))]
