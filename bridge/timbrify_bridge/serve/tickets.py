"""Who asked, and the answer that they are owed."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

PREFIX = "/timbrify/"
Atom = str | int | float
_MOST_LETTERS = 600
"""REAPER takes packets of up to 1,024 bytes."""


@dataclass(frozen=True)
class Client:
    name: Hashable
    """An OSC sender's is its host and port."""
    send: Callable[..., None]
    """Takes an address and its arguments."""
    trusted: bool = False
    """Whether it may name files outside the served folders."""


class Ticket:
    """One request. Whatever happens to it, it ends once."""

    def __init__(self, client: Client, id: Atom) -> None:
        self.client, self.id = client, id
        self.ended = False

    def tell(self, word: str, *arguments: Atom) -> None:
        if not self.ended:
            self.client.send(PREFIX + word, self.id, *arguments)

    def done(self, value: str = "") -> None:
        self.tell("done", value)
        self.ended = True

    def fail(self, message: str) -> None:
        self.tell("error", message[:_MOST_LETTERS])
        self.ended = True
