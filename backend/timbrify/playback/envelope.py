"""How an instrument's notes rise and fall, measured by playing one."""

from dataclasses import dataclass

import numpy as np

from timbrify.arrays import Audio, Floats
from timbrify.instrument import Instrument

FRAME_S = 0.025
"""One period of a low E, so that a bass note's level does not ripple with its waveform."""
PROBE_S = 6.0
PROBE_RATE = 12_000
FADED_DB = 24.0


def levels_db(audio: Audio, sample_rate: int, frame_s: float = FRAME_S) -> Floats:
    """The power in each whole frame."""
    size = round(frame_s * sample_rate)
    frames = audio[:, : audio.shape[1] // size * size].reshape(2, -1, size)
    return 10 * np.log10(np.square(frames).mean(axis=(0, 2)) + 1e-20)


@dataclass(frozen=True)
class Envelope:
    """A held note's outline."""

    attack_s: float
    """Until it is within 6 dB of its peak."""
    life_s: float
    """Until it has faded for good by `FADED_DB`; infinite if it outlasts the probe."""

    @classmethod
    def of(cls, instrument: Instrument, key: int) -> "Envelope":
        levels = levels_db(instrument.play(key, 100, PROBE_S, 0.0, PROBE_RATE), PROBE_RATE)
        levels -= levels.max()
        alive = np.flatnonzero(levels > -FADED_DB)[-1] + 1
        return cls(float(np.argmax(levels > -6)) * FRAME_S, np.inf if alive == len(levels) else float(alive * FRAME_S))
