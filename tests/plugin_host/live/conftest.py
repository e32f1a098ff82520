"""A stage that is stepped by hand, so that every test is exact and none waits."""

import numpy as np
import pytest

from timbrify.codec.analysis import analyse
from timbrify.instrument import Instrument
from timbrify_host.live.stage import Stage

RATE = 48_000


def steady(harmonic):
    times_s = np.arange(3 * 44100) / 44100
    held = np.float32([0.2 * np.sin(2 * np.pi * 220 * harmonic * times_s)] * 2)
    held += np.float32(0.05 * np.sin(2 * np.pi * 220 * times_s))
    released = (held * np.exp(-70 * np.maximum(times_s - 0.5, 0), dtype=np.float32))[:, : round(2.5 * 44100)]
    return Instrument.from_note(analyse(held, 57, released=released), 57)


@pytest.fixture(scope="session")
def sine():
    return steady(1)


@pytest.fixture(scope="session")
def twelfth():
    return steady(3)


class Rig:
    def __init__(self, block=256):
        self.stage, self.block, self.now = Stage(RATE), block, 0

    def sound(self, instrument, channel=0):
        self.stage.offer_sound(channel, instrument)
        self.stage.take_sound(channel)

    def play(self, seconds, events=()):
        """Events are (seconds from now, bytes...). Gives the audio, in whole blocks."""
        due = sorted(((self.now + round(at * RATE), bytes(data)) for at, *data in events), key=lambda pair: pair[0])
        blocks, times = [], np.array([at for at, _ in due])
        for _ in range(-(-round(seconds * RATE) // self.block)):
            inside = due[slice(*np.searchsorted(times, (self.now, self.now + self.block)))]
            blocks.append(self.stage.process(self.now, self.block, [(at - self.now, data) for at, data in inside]))
            self.now += self.block
        assert not self.stage.faults
        return np.concatenate(blocks, axis=1)


@pytest.fixture
def rig():
    return Rig()
