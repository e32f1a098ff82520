"""Generated kits against recorded hits: each drum's class, the kind of kit, and the shape of each hit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

from timbrify.arrays import Audio, Floats
from timbrify.codec.analysis import analyse
from timbrify.codec.layout import HOLD_S
from timbrify.instrument import Instrument
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.drum_judge import SHAPE, classifier, features, kick_drop_semitones
from timbrify_training.instrument.scorecard.panel import VELOCITY, Play, played, shuffled
from timbrify_training.instrument.scorecard.real_hits import HIT_S, real_hits
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.sheets import draw_sheets
from timbrify_training.instrument.sources.source import RATE, Source

_DRUMS = {36: "kick", 38: "snare", 39: "clap", 45: "tom", 42: "closed hat", 46: "open hat", 49: "crash", 51: "ride"}
_TELLING_KEYS = (36, 38, 42, 46)
_KINDS = {
    "TR-808": ("classic TR-808 beat", "808 drum machine for an electro track", "old Roland 808 kit"),
    "TR-909": ("punchy 909", "TR-909 for a warehouse party", "909 drum machine for a house track"),
    "brushed": ("brushed jazz kit", "quiet drummer playing with brushes", "brush kit for a slow ballad"),
}
_OTHER_PROMPTS = (
    "dusty boom bap kit",
    "drums for a hard trap beat",
    "live rock drummer in a studio",
    "pounding techno drums",
    "big eighties drums",
    "fast jungle breakbeat drums",
    "sleepy lo-fi drum kit",
)
_KNOWN_KITS = {
    "TR-808": ("fluid/128/25", *(f"hits/tr808/{number}" for number in range(6))),
    "TR-909": tuple(f"kit/909/{number}" for number in range(7)),
    "brushed": ("fluid/128/40", "fluid/128/42", "muse/128/41"),
}
"""No recording of a whole TR-909 is packaged, so that kind is known from the generated kits."""
_UNSEEN_KITS = {"TR-808": "tim/128/25", "brushed": "tim/128/40"}
_PLAIN_TIM_KITS = ("tim/128/0", "tim/128/8", "tim/128/16", "tim/128/24", "tim/128/25", "tim/128/32")
_USUAL_PERCENT = (2.5, 97.5)


@dataclass(frozen=True)
class Hits:
    classes: np.ndarray
    features: Floats
    """(hits, features); the last columns are the logarithms of `SHAPE`."""

    @classmethod
    def of(cls, hits: Iterable[tuple[str, Audio]]) -> "Hits":
        rows = [(drum, features(hit)) for drum, hit in hits]
        return cls(np.array([drum for drum, _ in rows]), np.array([row for _, row in rows]))


def _hit(play: Play, key: int, velocity: int = VELOCITY) -> Audio:
    return play(key, velocity, HIT_S, 0)


def _hits(kits: Iterable[Play]) -> Iterator[tuple[str, Audio]]:
    return ((drum, _hit(play, key)) for play in kits for key, drum in _DRUMS.items())


def _through_codec(kit: Source) -> Play:
    keys = tuple(sorted(_DRUMS))
    notes = np.stack([analyse(kit.play(key, VELOCITY, HOLD_S, 0), key, drum=True) for key in keys])
    return played(Instrument(notes[:, None], keys, (VELOCITY,), kit=True))


def _named_row(label: str, classes: np.ndarray, named: np.ndarray, least: float | None = None) -> Row:
    wrong = Counter(f"{true} as {heard}" for true, heard in zip(classes, named, strict=True) if true != heard)
    note = ", ".join(f"{mistake} x{count}" for mistake, count in wrong.most_common(6))
    return Row(
        label, 100 * float(np.mean(classes == named)), "%", least, note=f"of {len(classes)}; {note}".rstrip("; ")
    )


def _shape_rows(system: str, hits: Hits, real: Hits) -> Iterator[Row]:
    shapes, real_shapes = hits.features[:, -len(SHAPE) :], real.features[:, -len(SHAPE) :]
    ranges = {drum: np.percentile(real_shapes[real.classes == drum], _USUAL_PERCENT, 0) for drum in _DRUMS.values()}
    low, high = np.array([ranges[drum] for drum in hits.classes]).swapaxes(0, 1)
    sides = (shapes > high).astype(int) - (shapes < low)
    for name, side in zip(SHAPE, sides.T, strict=True):
        outside = Counter(
            f"{drum} {'high' if s > 0 else 'low'}" for drum, s in zip(hits.classes, side, strict=True) if s
        )
        note = ", ".join(f"{fault} x{count}" for fault, count in outside.most_common(4))
        yield Row(f"{system}: {name} in the middle 95% of real hits", 100 * float(np.mean(side == 0)), "%", note=note)


def _class_rows(bench: Bench, generated: list[Play]) -> Iterator[Row]:
    recorded = [*real_hits(), *(("tim", *hit) for hit in _hits(bench.sources[name].play for name in _PLAIN_TIM_KITS))]
    real = Hits.of((drum, hit) for _, drum, hit in recorded)
    named = real.classes.copy()
    for known, left_out in LeaveOneGroupOut().split(real.features, groups=[kit for kit, *_ in recorded]):
        named[left_out] = classifier(real.features[known], real.classes[known]).predict(real.features[left_out])
    yield _named_row("Real hits: class named, each kit left out in turn", real.classes, named)

    judge = classifier(real.features, real.classes)
    corpus = [kit for kit in shuffled(bench.sources.values()) if kit.kit and not kit.group.startswith("tim/")]
    corpus = [kit for kit in corpus if set(_DRUMS) <= set(kit.keys)][: bench.size(24, 8)]
    systems = {
        "Corpus kits": (kit.play for kit in corpus),
        "Corpus kits through the codec": map(_through_codec, corpus),
        "Generated kits": generated,
    }
    for system, kits in systems.items():
        hits = Hits.of(_hits(kits))
        least = 90 if kits is generated else None
        yield _named_row(f"{system}: class named, of {len(_DRUMS)}", hits.classes, judge.predict(hits.features), least)
        yield from _shape_rows(system, hits, real)


def _kind_rows(bench: Bench, generated: list[tuple[str, Play]]) -> Iterator[Row]:
    """One classifier a drum; a kit is named by the sum of their probabilities."""
    known = [(kind, bench.sources[name].play) for kind, names in _KNOWN_KITS.items() for name in names]
    judges = {}
    for key in _TELLING_KEYS:
        hits = Hits.of((kind, _hit(play, key, velocity)) for kind, play in known for velocity in (70, 100, 127))
        judges[key] = classifier(hits.features, hits.classes)
    kinds = np.array(sorted(_KNOWN_KITS))

    def row(label: str, kits: list[tuple[str, Play]], least: float | None = None) -> Row:
        votes = sum(judges[key].predict_proba([features(_hit(play, key)) for _, play in kits]) for key in judges)
        return _named_row(label, np.array([kind for kind, _ in kits]), kinds[np.argmax(votes, axis=1)], least)

    unseen = [(kind, bench.sources[name].play) for kind, name in _UNSEEN_KITS.items()]
    yield row("TimGM6mb: 808 and brushed kits told apart", unseen)
    yield row("Generated kits: 808, 909 and brushed told apart", generated, 85)
    for system, kits in (("Corpus", known), ("Generated", generated)):
        drops = [kick_drop_semitones(_hit(play, 36)) for kind, play in kits if kind == "TR-909"]
        yield Row(f"{system} 909 kicks: first cycle over the final pitch", float(np.median(drops)), "semitones")


def drum_rows(bench: Bench) -> Iterator[Row]:
    kinds = {prompt: kind for kind, prompts in _KINDS.items() for prompt in prompts}
    requests = [(prompt, seed) for prompt in (*kinds, *_OTHER_PROMPTS) for seed in range(bench.size(4, 1))]
    pitched = [request for request in requests if not bench.from_text(*request).kit]
    note = ", ".join(dict.fromkeys(prompt for prompt, _ in pitched))
    yield Row("Drum prompts that give a kit unasked", 100 - 100 * len(pitched) / len(requests), "%", note=note)

    kits = {request: played(bench.from_text(*request)) for request in requests}
    kits |= {(prompt, seed): played(bench.model.from_text(prompt, seed=seed, kit=True)) for prompt, seed in pitched}
    shown = {prompt: play for (prompt, seed), play in kits.items() if seed == 0}
    draw_sheets(
        bench.out / "drums",
        {
            prompt: {_DRUMS[key]: _hit(play, key)[:, : RATE * 3 // 5] for key in (*_TELLING_KEYS, 39)}
            for prompt, play in shown.items()
        },
    )
    yield from _class_rows(bench, list(kits.values()))
    yield from _kind_rows(bench, [(kinds[prompt], play) for (prompt, _), play in kits.items() if prompt in kinds])
