"""Timbre knobs: which there are, and how their positions are written. `turning.py` applies them."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from timbrify.errors import InputError

DIRECTIONS_VERSION = 1
MORPH = "morph"
MORPH_CONTROLLER = 70
HALF_WAY = 0.5
_PAIR = re.compile(r"[\s,;|]*+([^=|\n]+)=\s*((?:[^\s,;|]|,(?=\d+(?![^\s,;|%])))+)")
"""A comma that only digits follow is a decimal comma."""

Directions = Mapping[str, Mapping[str, Any]]
"""What was fitted for each knob. `timbrify-train knobs` writes it, and leaves out a knob that fails its tests."""
DIRECTIONS: Directions = json.loads(Path(__file__).with_name("directions.json").read_bytes())["knobs"]


class Knob(NamedTuple):
    low: str
    high: str
    """What -1 and 1 make a sound."""
    controller: int
    """One of MIDI's sound controllers, with General MIDI 2's meaning where that has one."""


CANDIDATES = {
    "brightness": Knob("dark", "bright", 74),
    "attack": Knob("sharp", "slow", 73),
    "decay": Knob("short", "long", 75),
    "release": Knob("cut off", "ringing", 72),
    "noise": Knob("clean", "breathy", 71),
    "vibrato": Knob("steady", "wavering", 77),
    "width": Knob("mono", "wide", 79),
}
KNOBS = {name: knob for name, knob in CANDIDATES.items() if name in DIRECTIONS}


def split_name(name: str) -> tuple[str, str]:
    """The track, if any, and the knob of `brightness` or `bass:brightness`."""
    track, _, knob = name.rpartition(":")
    return track.strip(), knob.strip().lower()


def read_knobs(given: Any, tracks: bool = True) -> dict[str, float]:
    """Positions by `[TRACK:]NAME`, from a mapping, or from `NAME=VALUE` in a list or between spaces, commas or bars."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [pair for text in (given if isinstance(given, list | tuple) else [given]) for pair in _pairs(str(text))]
    positions: dict[str, float] = {}
    for written, value in pairs:
        track, knob = split_name(str(written))
        if knob == MORPH:
            raise InputError("morph is an option of its own, with morph-to for the other sound")
        if knob not in KNOBS:
            raise InputError(f'there is no knob "{knob[:40]}". The knobs are {", ".join(KNOBS)}')
        if track and not tracks:
            raise InputError(f"there are no tracks here, so write {knob} alone")
        if (name := f"{track}:{knob}" if track else knob) in positions:
            raise InputError(f"{name} is given twice")
        positions[name] = _position(knob, value)
    return positions


def _pairs(text: str) -> list[tuple[str, str]]:
    pairs, start = [], 0
    while rest := text[start:].strip(" \t\r\n,;|"):
        if not (match := _PAIR.match(text, start)):
            raise InputError(f'write a name, "=" and a number, as in "brightness=0.5", not {rest[:40]!r}')
        pairs.append((match[1], match[2]))
        start = match.end()
    return pairs


def _position(knob: str, value: Any) -> float:
    text = str(value).strip().replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    try:
        position = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        position = float("nan")
    if not -1 <= position <= 1:
        raise InputError(f"{knob} goes from -1 to 1, and cannot be {str(value)[:40]!r}")
    return position


def position_of(share: float, name: str) -> float:
    """Where a fader at `share`, from 0 to 1, puts a knob. MIDI's 64 is exactly the centre, and so is a half."""
    if name == MORPH:
        return share
    off_centre = share * 127 - 63.5
    return round(math.copysign(max(abs(off_centre) - 0.5, 0) / 63, off_centre), 4) + 0.0
