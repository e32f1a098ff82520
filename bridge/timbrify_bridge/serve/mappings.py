"""Which MIDI notes, controllers and foreign OSC addresses stand for which of our messages."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from timbrify.errors import InputError
from timbrify.knobs import position_of
from timbrify.midi import smf
from timbrify_bridge.serve.arguments import is_press
from timbrify_bridge.serve.desk import Desk
from timbrify_bridge.serve.tickets import PREFIX, Atom, Ticket
from timbrify_host.live.stage import Stage

GENERIC = Path(__file__).with_name("generic-pads.json")
MOST_MAPPINGS = 512
_FAMILIES = {"note": smf.NOTE_ON, "cc": smf.CONTROL}
_KNOB = re.compile(rf"{PREFIX}knob/(\w+)")
_MIDI = re.compile(r"(note|cc) ([1-9]|1[0-6]) ([1-9]?[0-9]|1[01][0-9]|12[0-7])")


class _File(BaseModel):
    version: Literal[1]
    mappings: dict[str, str]


class Mappings:
    def __init__(self, desk: Desk, is_verb: Callable[[str], bool]) -> None:
        self.learning: tuple[Ticket, str] | None = None
        self._desk, self._is_verb = desk, is_verb

    def read(self, name: str) -> None:
        """A file's mappings replace the saved ones."""
        path = GENERIC if name == "generic" else Path(name)
        try:
            mappings = _File.model_validate_json(path.read_text("utf-8-sig")).mappings
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"][-1:]), fault["msg"]])
            raise InputError(f"{path} is not a mapping file. {cause}. {GENERIC} is an example.") from error
        self._set(mappings)

    def restore(self) -> None:
        found = (_MIDI.fullmatch(trigger) for trigger in self._desk.session.mappings)
        starts = frozenset(bytes([_FAMILIES[m[1]] + int(m[2]) - 1, int(m[3])]) for m in found if m)
        self._desk.send(Stage.set_mapped, starts)

    def message_for(self, trigger: str, atoms: Sequence[Atom]) -> list[Atom] | None:
        """A mapping with arguments of its own is a button. One with none passes on what it is given.

        A knob's is a fader, from 0 to 1 over the knob's whole travel.
        """
        message: list[Atom] = [*self._desk.session.mappings.get(trigger, "").split()]
        if message and (knob := _KNOB.fullmatch(str(message[0]))) and all("=" in str(word) for word in message[1:]):
            shares = [min(max(atom, 0), 1) for atom in atoms if not isinstance(atom, str)]
            return [*message, *(position_of(share, knob[1]) for share in shares)]
        if len(message) == 1:
            return [*message, *atoms]
        return message if message and is_press(atoms) is not False else None

    def hear(self, midi: bytes) -> tuple[str, float] | None:
        """The trigger that a MIDI message is, with its value from 0 to 1, if it is mapped."""
        kind = next((kind for kind, family in _FAMILIES.items() if family == midi[0] & 0xF0), None)
        if kind is None:
            return None
        trigger = f"{kind} {(midi[0] & 15) + 1} {midi[1]}"
        if self.learning and midi[2]:
            (ticket, message), self.learning = self.learning, None
            self._set(self._desk.session.mappings | {trigger: message})
            ticket.done(trigger)
            return None
        return (trigger, midi[2] / 127) if trigger in self._desk.session.mappings else None

    def cancel(self, reason: str) -> None:
        if self.learning:
            self.learning[0].fail(reason)
        self.learning = None

    # Verbs

    def map(self, ticket: Ticket, words: str) -> str:
        trigger, prefix, rest = f" {words}".partition(f" {PREFIX}")
        mappings = {old: message for old, message in self._desk.session.mappings.items() if old != trigger.strip()}
        self._set(mappings | ({trigger.strip(): PREFIX + rest} if prefix else {}))
        return trigger.strip()

    def learn(self, ticket: Ticket, message: str) -> None:
        self._check({f"/{number}": message for number in range(len(self._desk.session.mappings) + 1)})
        self.cancel("Cancelled: another control is being learned.")
        self.learning = ticket, message
        ticket.tell("progress", "Listening", 0.0)

    def _set(self, mappings: dict[str, str]) -> None:
        self._check(mappings)
        self._desk.session.mappings = mappings
        self.restore()
        self._desk.changed("setup")

    def _check(self, mappings: dict[str, str]) -> None:
        if len(mappings) > MOST_MAPPINGS:
            raise InputError(f"There can be {MOST_MAPPINGS} mappings.")
        for trigger, message in mappings.items():
            if not _MIDI.fullmatch(trigger) and (
                not re.fullmatch(r"/\S{1,200}", trigger) or trigger.startswith(PREFIX)
            ):
                raise InputError(f'Bad control {trigger[:40]!r}: write "note 16 36", "cc 1 20" or an OSC address.')
            if len(message) > 1200 or not self._is_verb(next(iter(message.split()), "")):
                raise InputError(f"Bad mapping {message[:40]!r}: it must be one of timbrify's OSC messages.")
