"""The first token of a loop: its tempo, feel, and each part's timbre and place in the mix."""

from dataclasses import dataclass, field
from math import log2
from typing import Any, NamedTuple

import numpy as np

from timbrify.arrays import Floats
from timbrify.loops.harmony import BARS, BPM_RANGE, METERS, MODES, Meter

PARTS = ("drums", "bass", "chords", "melody")
TIMBRE_SIZE = 19
ON = 2.0
"""A switch is 0 or `ON` in the latent."""


class Dial(NamedTuple):
    """A setting between `low` and `high`, which the latent holds between -2 and 2."""

    name: str
    low: float
    high: float

    def encode(self, value: float) -> float:
        return 4 * (value - self.low) / (self.high - self.low) - 2

    def decode(self, code: float) -> float:
        """Codes close to the low end land on it, so that straight is dead straight and dry is bone dry."""
        share = min((float(code) + 2) / 4, 1.0)
        return self.low + (self.high - self.low) * (share if share > 0.07 else 0.0)


@dataclass(frozen=True)
class Channel:
    """One part's instrument and mixer strip."""

    timbre: str
    """The words that the instrument model is given."""
    level_db: float = 0.0
    """Loudness beside the other parts."""
    pan: float = 0.0
    reverb: float = 0.0
    delay: float = 0.0
    duck: float = 0.0
    """How far each kick pushes the part down, from 0 to 1."""


@dataclass(frozen=True)
class Header:
    bpm: float = 120.0
    mode: str = "minor"
    meter: Meter = (4, 4)
    bars: int = 4
    swing_8th: float = 0.0
    """0 is straight and 1 is a triplet."""
    swing_16th: float = 0.0
    lag: float = 0.0
    """How far behind the beat the snare and chords sit, from 0 to 1."""
    strum: float = 0.0
    room: float = 0.3
    """The reverb's size, from a booth at 0 to a cathedral at 1."""
    dust: float = 0.0
    """How much top end the mix has lost, from 0 to 1."""
    spread: bool = False
    """Chords are in open position."""
    rootless: bool = False
    follows: bool = False
    """The melody's degrees count from each chord's root, as a riff's or arpeggio's do, and not from the tonic."""
    channels: dict[str, Channel] = field(default_factory=dict)
    """The parts that play."""


@dataclass(frozen=True)
class Palette:
    """The timbres that a model can ask for: `codes[part][description]` has `TIMBRE_SIZE` values."""

    codes: dict[str, dict[str, list[float]]]

    def nearest(self, part: str, code: Floats) -> str:
        entries = self.codes[part]
        return list(entries)[int(np.square(np.array(list(entries.values())) - code).sum(1).argmin())]


FEEL = tuple(Dial(name, 0, 1) for name in ("swing_8th", "swing_16th", "lag", "strum", "room", "dust"))
SWITCHES = ("spread", "rootless", "follows")
STRIP = (
    Dial("level_db", -14, 2),
    Dial("pan", -0.6, 0.6),
    Dial("reverb", 0, 1),
    Dial("delay", 0, 1),
    Dial("duck", 0, 1),
)
_SIZES = {"bpm": 1, "mode": len(MODES), "meter": len(METERS), "bars": 1}
_SIZES |= dict.fromkeys([dial.name for dial in FEEL] + list(SWITCHES), 1)
_SIZES |= dict.fromkeys(PARTS, 1 + len(STRIP) + TIMBRE_SIZE)


def lay_out(sizes: dict[str, int]) -> dict[str, slice]:
    """Places fields of the given sizes end to end."""
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


FIELDS = lay_out(_SIZES)
HEADER_SIZE = sum(_SIZES.values())
_CHOICES: dict[str, tuple[Any, ...]] = {"mode": tuple(MODES), "meter": METERS}
_BPM_CODE_PER_OCTAVE = 4.0
_MODE_DOUBTS = np.array([0.0 if mode in ("major", "minor") else 0.6 * ON for mode in MODES])
"""The rarer modes need a clear vote."""


def encode_field(name: str, value: Any) -> Floats:
    """The code of `bpm`, `mode`, `meter` or `bars`: the fields that a request may fix."""
    if name in _CHOICES:
        return ON * np.array([choice == value for choice in _CHOICES[name]])
    return np.array([_BPM_CODE_PER_OCTAVE * log2(value / 112) if name == "bpm" else log2(value / 4)])


def encode_header(header: Header, palette: Palette) -> Floats:
    token = np.zeros(HEADER_SIZE, np.float32)
    for name in ("bpm", "mode", "meter", "bars"):
        token[FIELDS[name]] = encode_field(name, getattr(header, name))
    for dial in FEEL:
        token[FIELDS[dial.name]] = dial.encode(getattr(header, dial.name))
    for name in SWITCHES:
        token[FIELDS[name]] = ON * getattr(header, name)
    for part, channel in header.channels.items():
        strip = [dial.encode(getattr(channel, dial.name)) for dial in STRIP]
        token[FIELDS[part]] = [2 * ON, *strip, *palette.codes[part][channel.timbre]]
    return token


def decode_header(token: Floats, palette: Palette) -> Header:
    """The nearest valid header, with a whole-number tempo. At least one part plays."""
    first = {name: float(token[where.start]) for name, where in FIELDS.items()}
    playing = [part for part in PARTS if first[part] > ON] or [max(PARTS, key=first.__getitem__)]
    channels = {}
    for part in playing:
        strip, timbre = np.split(token[FIELDS[part]][1:], [len(STRIP)])
        dials = {dial.name: dial.decode(code) for dial, code in zip(STRIP, strip, strict=True)}
        channels[part] = Channel(palette.nearest(part, timbre), **dials)
    settings: dict[str, Any] = {"meter": METERS[token[FIELDS["meter"]].argmax()]}
    settings["mode"] = list(MODES)[(token[FIELDS["mode"]] - _MODE_DOUBTS).argmax()]
    settings |= {dial.name: dial.decode(first[dial.name]) for dial in FEEL}
    settings |= {name: first[name] > ON / 2 for name in SWITCHES}
    bpm = np.clip(np.round(112 * np.exp2(first["bpm"] / _BPM_CODE_PER_OCTAVE)), *BPM_RANGE)
    bars = min(BARS, key=lambda count: abs(log2(count / 4) - first["bars"]))
    return Header(bpm=float(bpm), bars=bars, channels=channels, **settings)
