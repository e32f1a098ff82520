"""An instrument whose tones are made elsewhere, since a chord of new ones would take longer than an audio block."""

import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from timbrify.codec.voice import Tone
from timbrify.instrument import LAYER_STEP, Instrument
from timbrify.playback.envelope import Envelope

Prepared = list[tuple[int, int, tuple[Tone, float], Envelope | None]]
"""Keys and velocity layers, each with its tone and gain, and in the first layer with the key's envelope."""
Layers = dict[int, tuple[Tone, float]]

_FIRST_LAYER = 96
_AT_ONCE = 8

discarded: deque[Layers] = deque()
"""The tones of keyboards that are gone. Freeing them all at once would stall the audio, so empty it by degrees."""


class Tones:
    def __init__(self) -> None:
        self.by_key: list[Layers] = [{} for _ in range(128)]
        self.envelopes: dict[int, Envelope] = {}
        weakref.finalize(self, discarded.extend, self.by_key)

    def add(self, prepared: Prepared) -> None:
        for key, layer, tone, envelope in prepared:
            self.by_key[key][layer] = tone
            if envelope:
                self.envelopes[key] = envelope


@dataclass(frozen=True, eq=False)
class Keyboard(Instrument):
    """Until all its layers have come, a note takes the nearest one, at its own level."""

    tones: Tones = field(default_factory=Tones)

    @classmethod
    def of(cls, instrument: Instrument) -> "Keyboard":
        return cls(**{each.name: getattr(instrument, each.name) for each in fields(Instrument) if each.init})

    def envelope(self, key: int) -> Envelope:
        return self.tones.envelopes.get(key) or Envelope.of(self, key)

    def tone(self, key: int, layer: int, sample_rate: int) -> tuple[Tone, float]:
        layers = self.tones.by_key[key]
        if not layers:
            return super().tone(key, layer, sample_rate)
        return layers.get(layer) or layers[min(layers, key=lambda other: abs(other - layer))]


def layers_of(instrument: Instrument) -> list[int]:
    """The layers that differ in tone. The first makes it playable, and each next one fills the widest gap."""
    low, high = instrument.velocities[0], instrument.velocities[-1]
    left = [*range(low - low % LAYER_STEP, high + LAYER_STEP, LAYER_STEP)] if low < high else [_FIRST_LAYER]
    order = [min(left, key=lambda layer: abs(layer - _FIRST_LAYER))]
    while left := [layer for layer in left if layer not in order]:
        order.append(max(left, key=lambda layer: min(abs(layer - done) for done in order)))
    return order


def prepare(instrument: Instrument, layer: int, sample_rate: int) -> Iterator[Prepared]:
    """One layer of every key, in pieces that the audio process can take in between two blocks."""
    keys = instrument.keys if instrument.kit else range(128)
    envelopes = layer == layers_of(instrument)[0] and not instrument.kit
    for first in range(0, len(keys), _AT_ONCE):
        yield [
            (
                key,
                layer,
                instrument.new_tone(key, layer, sample_rate),
                Envelope.of(instrument, key) if envelopes else None,
            )
            for key in keys[first : first + _AT_ONCE]
        ]
