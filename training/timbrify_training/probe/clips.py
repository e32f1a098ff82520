"""What a data set gives the probes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from timbrify.arrays import Audio


class Label(NamedTuple):
    name: str
    prompt: str
    """Words for the clip that state this label. The text probe reads them in place of the audio."""


@dataclass(frozen=True)
class Clip:
    audio: Audio
    sample_rate: int
    group: str
    """The artist or source. A group is never on both sides of a fold."""
    labels: Mapping[str, Label]
    """By attribute, for those that this clip has."""


@dataclass(frozen=True)
class DataSet:
    name: str
    attributes: tuple[str, ...]
    clips: Iterable[Clip]
    """Read once, and made as they are asked for."""
    unlabelled: Mapping[str, str] = field(default_factory=dict)
    """The paper's attributes that it cannot honestly label, each with the reason."""
