"""Our own sounds that training never saw, labelled by how they were made or by what was measured in them."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from timbrify.audio_files import SILENCE
from timbrify.codec.layout import HOLD_S, SHORT_HOLD_S, TAIL_S
from timbrify.instrument import Instrument
from timbrify_training.instrument.captions import true_poles
from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.panel import VELOCITY, keys_near, shuffled
from timbrify_training.instrument.sources.catalogue import catalogue, evaluation_only, held_out
from timbrify_training.instrument.sources.source import RATE, Source
from timbrify_training.instrument.wordings import OPPOSITES, POLES, choices, worded
from timbrify_training.probe.clips import Clip, DataSet, Label

QUALITIES = dict(zip(("brightness", "attack", "decay", "release", "vibrato", "noise", "width"), OPPOSITES, strict=True))
"""Each measured quality's high and low pole."""

_INSTRUMENTS = {
    "keys": ("piano", "electric piano", "keys"),
    "mallets": ("mallet", "bell"),
    "organ": ("organ",),
    "guitar": ("guitar",),
    "bass": ("bass", "synth bass"),
    "strings": ("strings",),
    "brass": ("brass",),
    "wind": ("wind",),
}
"""General MIDI's instrument families, by ours. Pads, leads and other synths are no one instrument."""
_TIMBRES = {"airy": {"noisy"}, "dark": {"dark"}, "soft": {"slow attack"}, "hard": {"bright", "fast attack"}}
"""The paper's four words, by the poles that have to be true of a note."""
_WORDINGS = {
    "airy": "airy, breathy, with an airy tone",
    "dark": "dark, muffled, with a dark tone",
    "soft": "soft, gentle, with a soft attack",
    "hard": "hard, harsh, with a hard tone",
    "quiet": "quiet, softly played, with a low volume",
    "loud": "loud, loudly played, with a high volume",
    "low": "low, low-pitched, with low notes",
    "not low": "high, high-pitched, with high notes",
    "slow": "slow, sluggish, with a slow tempo",
    "medium": "mid-tempo, moderately paced, with a medium tempo",
    "fast": "fast, speedy, with a fast tempo",
}
_VELOCITIES = {"quiet": 30, "loud": 124}
_BPM = {"slow": (68, 84), "medium": (104, 120), "fast": (144, 168)}
_HIGHEST_LOW_KEY, _LOWEST_OTHER_KEY = 47, 55
_NOTE_TAIL_S = 1.5
_LOOP_RATE = 32000
_NO_CHORUS = "There are no sections and no singers."


def unseen_sources(data: Path) -> list[Source]:
    """Every pitched source that training never saw, in a fixed order."""
    sources = (*catalogue(data), *evaluation_only())
    return shuffled(each for each in sources if held_out(each) and each.family not in ("kit", "percussion"))


def instruments(data: Path) -> DataSet:
    unlabelled = {"tempo": "A single note has no tempo.", "chorus": _NO_CHORUS}
    attributes = ("instrument", "timbre", "loudness", "octave", *QUALITIES)
    return DataSet("held-out instruments", attributes, notes(unseen_sources(data)), unlabelled)


def _label(name: str, thing: str, rng: Random, wordings: str | None = None) -> Label:
    return Label(name, worded(thing, [rng.choice(choices(wordings or _WORDINGS[name]))]))


def notes(sources: list[Source]) -> Iterator[Clip]:
    """Three keys of each source. Every third one also plays softly and hard, and low and not low if it can."""
    for number, source in enumerate(sources):
        rng = Random(source.name)
        plan = [(key, VELOCITY, _measured(source, key, rng)) for key in keys_near(source, (-7, 0, 7))]
        if number % 3 == 0:
            home, thing = keys_near(source, [0])[0], rng.choice(source.names)
            if not source.velocities:
                plan += [(home, each, {"loudness": _label(name, thing, rng)}) for name, each in _VELOCITIES.items()]
            registers = {
                "low": [key for key in source.keys if 33 <= key <= _HIGHEST_LOW_KEY],
                "not low": [key for key in source.keys if _LOWEST_OTHER_KEY <= key <= 84],
            }
            if all(registers.values()):
                plan += [
                    (rng.choice(keys), VELOCITY, {"octave": _label(n, thing, rng)}) for n, keys in registers.items()
                ]
        for key, velocity, labels in plan:
            if labels and np.abs(audio := source.play(key, velocity, HOLD_S, _NOTE_TAIL_S)).max() > SILENCE:
                yield Clip(audio, RATE, source.group, labels)


def _measured(source: Source, key: int, rng: Random) -> dict[str, Label]:
    """A quality is labelled only where a caption could say it, and then in a wording that no caption has."""
    held, released = source.play(key, VELOCITY, HOLD_S, 0), source.play(key, VELOCITY, SHORT_HOLD_S, TAIL_S)
    if np.abs(held).max() <= SILENCE:
        return {}
    true, thing = true_poles(source, measure(held, released, key)).keys(), rng.choice(source.names)
    labels = {
        quality: _label(pole, thing, rng, POLES[pole].reserved)
        for quality, pair in QUALITIES.items()
        for pole in pair
        if pole in true
    }
    for name, families in _INSTRUMENTS.items():
        if source.family in families:
            labels["instrument"] = Label(name, thing)
    if len(timbres := [name for name, poles in _TIMBRES.items() if poles <= true]) == 1:
        labels["timbre"] = _label(timbres[0], thing, rng)
    return labels


def loops(model: Path | None, device: str = "cpu") -> DataSet:
    unlabelled = {
        "instrument": "A loop mixes several, and our own model makes them from the very words that would label them.",
        "timbre": "Its parts differ, and nothing measures a mix as airy, dark, soft or hard.",
        "loudness": "Every loop is mastered to one loudness.",
        "chorus": _NO_CHORUS,
    }
    return DataSet("held-out loops", ("tempo", "octave"), _loop_clips(model, device), unlabelled)


def _loop_clips(model: Path | None, device: str) -> Iterator[Clip]:
    """One new piece in each style, which is its group. It is played at three tempos, so its style tells nothing."""
    from timbrify.loops.mix import mix_loop
    from timbrify.loops.outputs import cast_loop
    from timbrify.models import instrument_model
    from timbrify_training.loops.book import styles
    from timbrify_training.loops.reserved import reserved_prompts
    from timbrify_training.loops.scorecard.evaluate import composed_take

    @cache
    def make(words: str, kit: bool | None) -> Instrument:
        with instrument_model(model, device) as loaded:
            return loaded.from_text(words, kit=kit)

    for seed, trial in enumerate(reserved_prompts(len(styles()))):
        rng, style, take = Random(seed), trial.brief.style, composed_take(trial, seed)
        for pace, (least, most) in _BPM.items():
            loop = cast_loop(take.at(bpm=rng.randint(least, most)), lambda words, _, kit: make(words, kit))
            mix = mix_loop(loop, _LOOP_RATE)
            yield Clip(mix.audio, _LOOP_RATE, style.name, {"tempo": _label(pace, rng.choice(style.names), rng)})
        for part in [part for part in take.notes if part != "drums"]:
            key = np.median(take.notes[part]["key"])
            if not _HIGHEST_LOW_KEY < key < _LOWEST_OTHER_KEY:
                label = _label("low" if key <= _HIGHEST_LOW_KEY else "not low", f"{rng.choice(style.names)} part", rng)
                yield Clip(mix.stems[part], _LOOP_RATE, style.name, {"octave": label})
