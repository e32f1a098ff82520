"""The held-out instruments that the scorecard plays, and the ways of playing them back."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify.codec.analysis import analyse
from timbrify.codec.layout import HOLD_S, SHORT_HOLD_S, TAIL_S
from timbrify.instrument import Instrument
from timbrify_training.instrument.sources.archives import fitted, repitched
from timbrify_training.instrument.sources.source import RATE, Source

Play = Callable[[int, int, float, float], Audio]
"""As `Source.play`."""
Note = tuple[float, float, int, int]
"""(start_s, end_s, key, velocity)."""

VELOCITY = 100
NOTE_S = (2.0, 1.0)
"""The hold and the tail of the notes that are compared. The codec is given neither length."""


def shuffled(sources: Iterable[Source]) -> list[Source]:
    """A fixed order that owes nothing to the catalogue's."""
    return sorted(sources, key=lambda source: zlib.crc32(source.name.encode()))


def multi_sampled(source: Source) -> bool:
    """Whether this is a real instrument with many samples. TimGM6mb stretches one over many keys."""
    return source.group.startswith(("tonejs/", "gm/")) and source.origin != "synthesized"


def by_family(sources: Iterable[Source], each: int) -> list[Source]:
    """Up to `each` of every family, recorded and generated in turn, with multi-sampled instruments first."""
    families: dict[str, tuple[list[Source], list[Source]]] = defaultdict(lambda: ([], []))
    for source in sorted(shuffled(sources), key=lambda source: not multi_sampled(source)):
        families[source.family][source.name.startswith("patch/")].append(source)
    turns = ([source for source in chain(*zip_longest(*families[name])) if source] for name in sorted(families))
    return [source for turn in turns for source in turn[:each]]


def keys_near(source: Source, intervals: Iterable[int]) -> list[int]:
    """The source's keys nearest to these distances from its home key."""
    return sorted({min(source.keys, key=lambda key: abs(key - source.home_key - step)) for step in intervals})


def note(play: Play, key: int) -> Audio:
    return play(key, VELOCITY, *NOTE_S)


def held_and_released(play: Play, key: int) -> tuple[Audio, Audio]:
    """The two playings that the codec and `qualities.measure` take."""
    return play(key, VELOCITY, HOLD_S, 0), play(key, VELOCITY, SHORT_HOLD_S, TAIL_S)


def played(instrument: Instrument) -> Play:
    return lambda key, velocity, hold_s, tail_s: instrument.play(key, velocity, hold_s, tail_s, RATE, seed=key)


def latent(source: Source, key: int) -> Floats:
    held, released = held_and_released(source.play, key)
    return analyse(held, key, released=released)


def through_codec(source: Source, keys: list[int]) -> Instrument:
    """The source's own notes on these keys, analysed."""
    return Instrument(np.stack([latent(source, key) for key in keys])[:, None], tuple(keys), (VELOCITY,))


def sampler(source: Source) -> Play:
    """The home key, re-pitched. It has perfect loops: note-off still comes on time."""

    def play(key: int, velocity: int, hold_s: float, tail_s: float) -> Audio:
        speed = 2 ** ((key - source.home_key) / 12)
        audio = source.play(source.home_key, velocity, hold_s * speed, tail_s * speed + 0.01)
        return fitted(repitched(audio, key - source.home_key), round((hold_s + tail_s) * RATE))

    return play


def perform(play: Play, notes: Iterable[Note], length_s: float) -> Audio:
    """Each note gets a 1 s tail."""
    out = np.zeros((2, round(length_s * RATE)), np.float32)
    for start_s, end_s, key, velocity in notes:
        rest = out[:, round(start_s * RATE) :]
        audio = play(key, velocity, end_s - start_s, 1.0)
        rest += fitted(audio, rest.shape[1])
    return out
