"""A small arrangement written out by hand, so that loops are tested with no model and no style book."""

import pytest

from timbrify.loops.arrangement import FLAT, SLIDE, Arrangement, Event, encode
from timbrify.loops.harmony import Chord
from timbrify.loops.header import PARTS, TIMBRE_SIZE, Channel, Header, Palette
from timbrify.loops.mix import Loop
from timbrify.loops.take import Take


@pytest.fixture(scope="session")
def palette():
    return Palette({part: {"dark": [-1.0] * TIMBRE_SIZE, "bright": [1.0] * TIMBRE_SIZE} for part in PARTS})


@pytest.fixture(scope="session")
def arrangement():
    """One bar: i7, then a major V."""
    channels = {
        "drums": Channel("dark", 0, 0, 0.25),
        "bass": Channel("bright", -2, 0, duck=0.5),
        "chords": Channel("dark", -4, -0.3, 0.5, duck=0.5),
        "melody": Channel("bright", -6, 0.3, 0.5, 0.5),
    }
    drums = [Event(step, 36, 116) for step in (0, 4, 8, 12)] + [Event(2, 46, 80), Event(14, 42, 64, ornament=1)]
    events = {
        "drums": sorted(drums),
        "bass": [Event(0, 0, 100, 4), Event(6, 7, 90, 2, SLIDE), Event(8, 0, 100, 8)],
        "chords": [Event(0, 0, 90, 4), Event(8, 0, 80, 8)],
        "melody": [Event(0, 4, 90, 2), Event(2, 4, 70, 1, FLAT), Event(12, 6, 100, 4)],
    }
    harmony = [Chord(0, (2, 6))] * 2 + [Chord(4, (2,), (0, 0, 0, 0, 0, 0, 1))] * 2
    return Arrangement(Header(120, "minor", bars=1, room=0.75, channels=channels), harmony, [62] * 4, events)


@pytest.fixture(scope="session")
def take(arrangement, palette):
    """In A minor."""
    return Take.from_latent(encode(arrangement, palette), palette, prompt="a test", seed=3, tonic=9)


@pytest.fixture(scope="session")
def loop(take, kit, sine, pad, pluck):
    return Loop(take, {"drums": kit, "bass": sine, "chords": pad, "melody": pluck})
