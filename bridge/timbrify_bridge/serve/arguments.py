"""A message's atoms to a verb's arguments, forgiving the habits of real clients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from timbrify.errors import InputError
from timbrify_bridge.serve.tickets import Atom

NOTE_FIELDS = 4
MOST_ID_LETTERS = 200


@dataclass(frozen=True)
class Argument:
    """`text` takes all the words that are there, and `notes` all the numbers that end the message, in fours."""

    name: str
    kind: Literal["id", "word", "path", "text", "whole", "number", "notes"]
    required: bool = True
    low: float = 0
    high: float = math.inf
    meaning: str = ""

    def read(self, atom: Atom) -> Atom:
        if self.kind not in ("whole", "number"):
            return as_text(atom)
        number = _as_number(atom)
        if number is None or not self.low <= number <= self.high or (self.kind == "whole" and number % 1):
            sort = "a whole number" if self.kind == "whole" else "a number"
            span = f"from {self.low:.10g} " + (f"to {self.high:.10g}" if self.high < math.inf else "up")
            raise InputError(f"Bad {self.name} {as_text(atom)[:40]!r}: it must be {sort} {span}.")
        return int(number) if self.kind == "whole" else number


def as_text(atom: Atom) -> str:
    """Pure Data sends the 808 of "808 bass" as a float."""
    return atom if isinstance(atom, str) else f"{_as_number(atom) or 0:.10g}"


def atoms_of(values: Sequence[object]) -> list[Atom]:
    """OSC's true and false are 1 and 0, and its nil is nothing."""
    atoms: list[Atom] = []
    for value in values:
        if isinstance(value, str):
            atoms.append(value.encode(errors="replace").decode().replace("\0", ""))
        elif isinstance(value, int | float) and abs(value) < 2**63:
            atoms.append(int(value) if isinstance(value, bool) else value)
        elif value is not None:
            raise InputError(f"Arguments must be text or finite numbers, not {repr(value)[:40]}.")
    return atoms


def is_press(atoms: Sequence[Atom]) -> bool | None:
    """For the lone number that a button sends, whether it went down; for anything else, `None`."""
    return bool(atoms[0]) if len(atoms) == 1 and not isinstance(atoms[0], str) else None


def read_arguments(atoms: Sequence[Atom], arguments: Sequence[Argument], options: Sequence[Argument]) -> dict[str, Any]:
    """By name, with those that were not given left out. Options come after the id, anywhere, as `name=value`."""
    values: dict[str, Any] = {}
    known, rest = {option.name: option for option in options}, []
    for index, atom in enumerate(atoms):
        name, equals, value = as_text(atom).partition("=") if isinstance(atom, str) else ("", "", "")
        if equals and name in known and (index or not arguments or arguments[0].kind != "id"):
            values[name] = known[name].read(value)
        else:
            rest.append(atom)
    for index, argument in enumerate(arguments):
        count = len(rest) if argument.kind == "notes" else 1
        if argument.kind == "text":
            count = len(rest) - _owed(rest[argument.required :], arguments[index + 1 :])
        taken, rest = rest[:count], rest[count:]
        if not taken and argument.required:
            raise InputError(f"Give {argument.name}.")
        if argument.kind == "notes":
            values[argument.name] = _notes(taken)
        elif taken:
            values[argument.name] = argument.read(" ".join(map(as_text, taken)) if len(taken) > 1 else taken[0])
    if rest:
        raise InputError(f"There is an argument too many: {as_text(rest[0])[:40]!r}.")
    return values


def _owed(atoms: Sequence[Atom], later: Sequence[Argument]) -> int:
    """How many of the last atoms are numbers that belong to the arguments after a text."""
    numbers = next((n for n, atom in enumerate(reversed(atoms)) if _as_number(atom) is None), len(atoms))
    return numbers - numbers % NOTE_FIELDS if later and later[0].kind == "notes" else min(numbers, len(later))


_NOTE = (
    Argument("start", "number", high=1e6),
    Argument("length", "number", high=1e6),
    Argument("key", "whole", high=127),
    Argument("velocity", "number", low=1, high=127),
)


def _notes(atoms: Sequence[Atom]) -> list[tuple[Atom, ...]]:
    if len(atoms) % NOTE_FIELDS:
        raise InputError("Each note is four numbers: start and length in beats, key and velocity.")
    values = [_NOTE[index % NOTE_FIELDS].read(atom) for index, atom in enumerate(atoms)]
    return [tuple(values[first : first + NOTE_FIELDS]) for first in range(0, len(values), NOTE_FIELDS)]


def _as_number(atom: Atom) -> float | None:
    """OSC's floats have seven digits: 97.3 arrives as 97.30000305."""
    try:
        number = float(atom)
    except ValueError:
        return None
    if not math.isfinite(number):
        return None
    return number if number % 1 == 0 else float(f"{number:.7g}")
