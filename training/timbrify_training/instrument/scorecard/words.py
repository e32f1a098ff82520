"""Whether opposite words move the sound the right way, by a plainly audible amount."""

from collections.abc import Iterator

import numpy as np

from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.panel import held_and_released, played
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.wordings import OPPOSITES, POLES, choices, worded

_SOUNDS = {
    "brightness_hz": ("synth bass", "pad", "piano", "bell", "pluck", "electric guitar"),
    "attack_s": ("synth lead", "strings", "synth bass", "pad", "organ", "synth brass"),
    "decay_s": ("synth bass", "bell", "electric piano", "synth lead", "poly synth", "808"),
    "release_s": ("pluck", "pad", "synth lead", "electric piano", "strings", "synth bass"),
    "vibrato_cents": ("synth lead", "flute", "strings", "organ", "pad", "choir"),
    "noise_db": ("pad", "flute", "synth lead", "choir", "organ", "poly synth"),
    "width_db": ("synth lead", "electric piano", "pad", "pluck", "organ", "reese bass"),
}
_AUDIBLE = {
    "brightness_hz": (1.3, 0),
    "attack_s": (2, 0.03),
    "decay_s": (1.7, 0.1),
    "release_s": (1.8, 0.1),
    "vibrato_cents": (1, 8),
    "noise_db": (0, 6),
    "width_db": (0, 6),
}
"""The least ratio and the least difference. Decibels have only a difference."""
_FAINTEST_DB = {"noise_db": -45, "width_db": -25}
"""Less noise or width than this is as good as none."""


def audibly_more(quality: str, more: float, less: float) -> bool:
    ratio, difference = _AUDIBLE[quality]
    if quality in _FAINTEST_DB:
        return more >= max(less, _FAINTEST_DB[quality]) + difference
    return more >= max(less * ratio, less + difference)


def opposite_rows(bench: Bench) -> Iterator[Row]:
    """The same pairs are tried in trained wordings too, which tells a deaf model from an unknown word."""
    for title, reserved in (("reserved wordings", True), ("trained wordings", False)):
        tallies, misses = {}, []
        for pair in OPPOSITES:
            quality, right = POLES[pair[0]].quality, []
            for number, sound in enumerate(_SOUNDS[quality][: bench.size(6 if reserved else 3, 2 if reserved else 1)]):
                key, prompts, values = 36 if "bass" in sound or sound == "808" else 60, [], []
                for pole in (POLES[name] for name in pair):
                    wordings = choices(pole.reserved if reserved else pole.wordings)
                    prompts.append(worded(sound, [wordings[number % len(wordings)]]))
                    play = played(bench.from_text(prompts[-1], seed=number))
                    values.append(getattr(measure(*held_and_released(play, key), key), quality))
                right.append(audibly_more(quality, *values))
                if not right[-1]:
                    misses.append(f"{prompts[0]} {values[0]:.3g} / {prompts[1]} {values[1]:.3g}")
            tallies["/".join(pair)] = right
        yield Row(
            f"Opposite words, in {title}",
            100 * float(np.mean(list(tallies.values()))),
            "%",
            least=90,
            note=", ".join(f"{pair} {sum(right)} of {len(right)}" for pair, right in tallies.items()),
            misses=tuple(misses),
        )
