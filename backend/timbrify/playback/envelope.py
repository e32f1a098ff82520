"""How a held note rises and falls, read from its latent."""

from dataclasses import dataclass

import numpy as np

from timbrify.codec import layout
from timbrify.instrument import Instrument

FADED_DB = 24.0
STEADY_DB_PER_S = 1.5


@dataclass(frozen=True)
class Envelope:
    attack_s: float
    """Until it is within 6 dB of its peak."""
    life_s: float
    """Until it has faded for good by `FADED_DB`; infinite for a sound that sustains."""

    @classmethod
    def of(cls, instrument: Instrument, key: int) -> "Envelope":
        times_s = layout.FRAME_TIMES_S
        power = layout.power_of(layout.frames(instrument.note(key, 100))[:, layout.LEVELS]) @ layout.COLUMN_COUNTS
        levels_db = 10 * np.log10((power + 1e-20) / (power.max() + 1e-20))
        life_s = times_s[np.flatnonzero(levels_db > -FADED_DB)[-1]]
        if life_s == times_s[-1]:
            fall_db_per_s = (levels_db[-5] - levels_db[-1]) / (times_s[-1] - times_s[-5])
            life_s += (FADED_DB + levels_db[-1]) / fall_db_per_s if fall_db_per_s > STEADY_DB_PER_S else np.inf
        return cls(float(times_s[np.argmax(levels_db > -6)]), float(life_s))
