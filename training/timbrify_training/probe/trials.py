"""The tests that a knob must pass to be offered: its probe, and what it does to the sound of unseen timbres."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.signal.windows import tukey
from scipy.stats import spearmanr

from timbrify.arrays import Floats
from timbrify.codec.layout import HOLD_S
from timbrify.instrument import Instrument
from timbrify.knobs import Directions
from timbrify.knobs.turning import turned
from timbrify.loudness import loudness_lufs
from timbrify_training.instrument.qualities import Qualities, measure
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.panel import VELOCITY, held_and_released, played, shuffled
from timbrify_training.instrument.scorecard.words import audibly_more
from timbrify_training.instrument.sources.source import RATE
from timbrify_training.instrument.wordings import POLES
from timbrify_training.probe.held_out import QUALITIES

TIMBRES = 50
POSITIONS = np.linspace(-1, 1, 9)
LEAST_MARGIN = 0.3
LEAST_SPEARMAN = 0.9
LEAST_AUDIBLE = 0.9
MOST_CENTS = 5.0
MOST_DB = 2.0
_STRIKES = 3
_REST = np.zeros((2, round(0.4 * RATE)), np.float32)
"""Before each strike. A short note at time zero is in only one or two of the meter's blocks, which differ by 3 dB."""
_HZ = rfftfreq(round(HOLD_S * RATE), 1 / RATE)
_WINDOW = tukey(round(HOLD_S * RATE), 0.1).astype(np.float32)
_VIBRATO_NEEDS_S = 0.6
"""The meter reads vibrato over half a second, from a quarter of a second in, and reads zero on a briefer note."""


class Timbre(NamedTuple):
    name: str
    instrument: Instrument
    key: int


class Reading(NamedTuple):
    qualities: Qualities
    spectrum: Floats
    lufs: float

    def cents_from(self, hz: float) -> float:
        """The mean frequency of the energy within a semitone of `hz`."""
        near = slice(*np.searchsorted(_HZ, hz * 2 ** (np.array([-1, 1]) / 12)))
        return float(np.average(1200 * np.log2(_HZ[near] / hz), weights=self.spectrum[near] + 1e-20))


class Sweep(NamedTuple):
    """One knob on one timbre, from end to end."""

    name: str
    values: list[float]
    spearman: float
    audible: bool
    cents: float
    decibels: float
    """These two are the furthest that the strongest partial's pitch, and the loudness, go from where they were."""


@dataclass(frozen=True)
class Verdict:
    margin: float
    """The audio probe's, by the lesser of its plain and its balanced accuracy."""
    sweeps: list[Sweep]
    passed_over: int
    """Timbres too brief for the meter, which others replaced."""

    @property
    def figures(self) -> dict[str, float]:
        spearmans = [sweep.spearman for sweep in self.sweeps]
        return {
            "margin": self.margin,
            "spearman": float(np.mean(spearmans)),
            "least_spearman": min(spearmans),
            "in_order": float(np.mean(np.array(spearmans) >= LEAST_SPEARMAN)),
            "audible": float(np.mean([sweep.audible for sweep in self.sweeps])),
            "cents": max(sweep.cents for sweep in self.sweeps),
            "decibels": max(sweep.decibels for sweep in self.sweeps),
        }

    @property
    def failures(self) -> list[str]:
        found = self.figures
        holds = {
            "probe": found["margin"] >= LEAST_MARGIN,
            "order": found["spearman"] >= LEAST_SPEARMAN,
            "amount": found["audible"] >= LEAST_AUDIBLE,
            "pitch": found["cents"] <= MOST_CENTS,
            "loudness": found["decibels"] <= MOST_DB,
        }
        return [name for name, held in holds.items() if not held]


def unseen_timbres(bench: Bench) -> Iterator[Timbre]:
    """Held-out sources, a family at a time, as the model makes them from an example and from a caption in turn."""
    sources = shuffled(bench.unseen)
    families = [[each for each in sources if each.family == name] for name in sorted({s.family for s in sources})]
    for number, source in enumerate(filter(None, chain(*zip_longest(*families)))):
        if number % 2:
            yield Timbre(bench.caption(source), bench.from_text(bench.caption(source)), source.home_key)
        else:
            yield Timbre(f"like {source.name}", bench.from_example(source), source.home_key)


def read(instrument: Instrument, key: int) -> Reading:
    """Beating and vibrato start anywhere in their cycles, so pitch and loudness are taken over several strikes."""
    held, released = held_and_released(played(instrument), key)
    strikes = [held, *(instrument.play(key, VELOCITY, HOLD_S, 0, RATE, seed) for seed in range(1, _STRIKES))]
    spectrum = np.sum([np.abs(rfft((left + right) * _WINDOW)) ** 2 for left, right in strikes], axis=0)
    line = np.concatenate([part for strike in strikes for part in (_REST, strike)], axis=1)
    return Reading(measure(held, released, key), spectrum, loudness_lufs(line, RATE))


def sweep(timbre: Timbre, centre: Reading, knob: str, directions: Directions) -> Sweep:
    quality = POLES[QUALITIES[knob][0]].quality
    readings = [
        read(turned(timbre.instrument, {knob: position}, directions), timbre.key) if position else centre
        for position in POSITIONS
    ]
    values = [getattr(reading.qualities, quality) for reading in readings]
    strongest_hz = max(_HZ[centre.spectrum.argmax()], 20)
    return Sweep(
        timbre.name,
        values,
        float(spearmanr(POSITIONS, values).statistic) if np.ptp(values) else 0.0,
        bool(audibly_more(quality, values[-1], values[0])),
        max(abs(reading.cents_from(strongest_hz) - centre.cents_from(strongest_hz)) for reading in readings),
        max(abs(reading.lufs - centre.lufs) for reading in readings),
    )


def try_knobs(
    timbres: Iterable[Timbre], directions: Directions, margins: Mapping[str, float], count: int = TIMBRES
) -> dict[str, Verdict]:
    """Each knob of `margins`, on the first `count` timbres in which its quality can be measured."""
    sweeps: dict[str, list[Sweep]] = {knob: [] for knob in margins}
    passed_over = dict.fromkeys(margins, 0)
    for timbre in timbres:
        centre = read(timbre.instrument, timbre.key)
        for knob in [knob for knob, done in sweeps.items() if len(done) < count]:
            if knob == "vibrato" and centre.qualities.decay_s < _VIBRATO_NEEDS_S:
                passed_over[knob] += 1
            else:
                sweeps[knob].append(sweep(timbre, centre, knob, directions))
        if all(len(done) == count for done in sweeps.values()):
            break
    return {knob: Verdict(margins[knob], sweeps[knob], passed_over[knob]) for knob in margins}
