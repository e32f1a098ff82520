"""Captions: a source's names and traits, and the measured qualities that are true of it, as producers type them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Self, TypeVar

import numpy as np

from timbrify_training.instrument.qualities import Qualities
from timbrify_training.instrument.sources.source import Source
from timbrify_training.instrument.thesaurus import rarer
from timbrify_training.instrument.twists import aimed_at, disturbed
from timbrify_training.instrument.wordings import MONO_WORDINGS, OPPOSITES, POLES, choices, worded

T = TypeVar("T")

SAYS_MONO = re.compile(r"\b(mono|glid|sliding|slides|legato|portamento)", re.IGNORECASE)
_OPPOSITE = {one: other for pair in OPPOSITES for one, other in (pair, pair[::-1])}
_MENTIONS = (0.22, 0.33, 0.26, 0.13, 0.06)
"""How often a caption has 0, 1, 2, 3 and 4 qualities or traits."""
_RARER_SHARE = 0.5
_SMALLEST_KIND = 12
_AUDIBLE_RATIO = {"brightness_hz": 1.3, "attack_s": 3.0, "decay_s": 1.7, "release_s": 1.8, "vibrato_cents": 3.0}
_AUDIBLE_DB = 9.0
"""How far from its kind's median a sound must be to stand out."""


def _values(source: Source, qualities: Qualities) -> dict[str, float]:
    # A bass is not dark just for being low: half of the way to middle C is forgiven.
    return asdict(qualities) | {"brightness_hz": qualities.brightness_hz * 2 ** ((60 - source.home_key) / 24)}


@dataclass(frozen=True)
class Norms:
    """What is usual for each kind of sound: each quality's 30th, 50th and 70th percentile."""

    by_kind: dict[tuple[str, str], dict[str, tuple[float, ...]]]

    @classmethod
    def of(cls, measured: Iterable[tuple[Source, Qualities]]) -> Self:
        kinds = defaultdict(list)
        for source, qualities in measured:
            for name in (source.names[0].lower(), ""):
                kinds[source.family, name].append(_values(source, qualities))
        return cls(
            {
                kind: {field: tuple(np.percentile([row[field] for row in rows], (30, 50, 70))) for field in rows[0]}
                for kind, rows in kinds.items()
                if len(rows) >= _SMALLEST_KIND
            }
        )

    def standing(self, source: Source, field: str, value: float) -> int:
        """1 or -1 for a value that is audibly above or below those of the source's kind, and otherwise 0."""
        usual = self.by_kind.get((source.family, source.names[0].lower())) or self.by_kind.get((source.family, ""))
        if usual is None:
            return 0
        low, median, high = usual[field]
        if ratio := _AUDIBLE_RATIO.get(field):
            return int(value > max(high, median * ratio)) - int(value < min(low, median / ratio))
        return int(value > max(high, median + _AUDIBLE_DB)) - int(value < min(low, median - _AUDIBLE_DB))


def true_poles(source: Source, qualities: Qualities, norms: Norms | None = None) -> dict[str, float]:
    """The poles that are true of a sound, each with how likely it is to be mentioned."""
    values, true = _values(source, qualities), {}
    for name, pole in POLES.items():
        value = values[pole.quality]
        standing = pole.sign * norms.standing(source, pole.quality, value) if norms else 0
        if standing >= 0 and pole.sign * value > pole.sign * pole.limits[0 if standing else 1]:
            true[name] = max(2 * pole.weight, 1.5) if standing else pole.weight
    if qualities.vibrato_cents > 9 or qualities.decay_s < 0.6 or source.home_key < 48:
        true.pop("noisy", None)  # Moving, brief or dense partials also fill the gaps between partials.
    if qualities.decay_s < 1.5:
        true.pop("steady", None)
    if qualities.attack_s > 0.2:
        true.pop("short", None)
    return true


def _pick(options: Sequence[T], rng: np.random.Generator) -> T:
    return options[int(rng.integers(len(options)))]


@cache
def _implied(words: str) -> frozenset[str]:
    """The poles that a name or a trait already speaks of."""
    return frozenset(
        name
        for name, pole in POLES.items()
        if any(f" {wording} " in f" {words.lower()} " for wording in choices(pole.wordings) + choices(pole.very))
    )


def _pole_wordings(name: str, value: float, held_out_wording: bool, rng: np.random.Generator) -> list[str]:
    pole = POLES[name]
    if held_out_wording:
        return choices(pole.reserved)
    if rng.random() < _RARER_SHARE:
        return _pick(rarer(name), rng)
    return choices(pole.wordings) + (choices(pole.very) if pole.sign * value > pole.sign * pole.limits[2] else [])


def _layout(source: Source, name: str, said: list[str], rng: np.random.Generator) -> str:
    style, form = _pick(source.styles or ("",), rng), rng.random()
    if form < 0.1:
        # The paper's template: A {source} {family} with {qualities} playing in {style}.
        origin = "" if re.search("acoustic|electr|synth", name) else f"{source.origin} "
        tone = " and ".join(words for words in said if not words.startswith("with "))
        phrases = [*([f"with {tone} tone"] if tone else []), *(words for words in said if words.startswith("with "))]
        text = worded(origin + name, phrases) + (f" playing in {style}" if style else "")
        return f"{'An' if text[0].lower() in 'aeiou8' else 'A'} {text}"
    if form < 0.2 and style and style not in name:
        return worded(f"{style} {name}", said) if rng.random() < 0.65 else f"{worded(name, said)} for {style}"
    if form < 0.5:
        first = [words for words in said[:1] if not words.startswith("with ") and rng.random() < 0.75]
        rest = [re.sub("^with (an? |the )?", "", words) for words in said[len(first) :]]
        return ", ".join([worded(name, first), *rest])
    return worded(name, said)


def caption(
    source: Source,
    qualities: Qualities | None,
    rng: np.random.Generator,
    *,
    norms: Norms | None = None,
    held_out_wording: bool = False,
    twists: dict[str, float] | None = None,
) -> str:
    """One of the many true things to type for `source`.

    With `norms`, a quality is also true of a sound that has it more than others of its kind: a bright bass.
    `held_out_wording` says the measured qualities in words that no training caption has. The caption always says
    the poles in `twists`, which the source's notes are to be given.
    """
    twists = twists or {}
    unsure = disturbed(twists)
    true = true_poles(source, qualities, norms) if qualities else {}
    true = {name: weight for name, weight in true.items() if POLES[name].quality not in unsure}
    false = {_OPPOSITE[name] for name in (*true, *twists)}
    names = [name for name in source.names if source.mono or not SAYS_MONO.search(name)]
    names = [name for name in names if not _implied(name) & false] or names
    name = names[0] if rng.random() < 0.25 else _pick(names, rng)

    options: list[tuple[Sequence[str], float]] = [
        (trait, 0.8) for trait in source.traits if not SAYS_MONO.search(trait[0])
    ]
    given = []
    if qualities:
        values = _values(source, aimed_at(qualities, twists))
        given = [
            _pick(_pole_wordings(pole, values[POLES[pole].quality], held_out_wording, rng), rng) for pole in twists
        ]
        options += [
            (_pole_wordings(pole, values[POLES[pole].quality], held_out_wording, rng), weight)
            for pole, weight in true.items()
        ]
    said = [_pick(choices(MONO_WORDINGS), rng)] if source.mono and not SAYS_MONO.search(name) else []
    # Where the name alone implies one voice, as an acid line does, it is often left at that.
    if said and not any(SAYS_MONO.search(trait[0]) for trait in source.traits) and rng.random() < 0.4:
        said = []
    said += given
    count = int(rng.choice(len(_MENTIONS), p=_MENTIONS))
    # Sorting by exponential draws over the weights samples without replacement.
    for wordings, _ in sorted(options, key=lambda option: rng.exponential() / option[1]):
        words, so_far = _pick(wordings, rng), " ".join([name, *said]).lower()
        if len(said) < count and words.lower() not in so_far and not _implied(words) & false:
            said.append(words)
    return _layout(source, name, [said[index] for index in rng.permutation(len(said))], rng)
