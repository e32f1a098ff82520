"""How generated instruments behave under the hands: level, long notes, tuning and onset."""

from collections.abc import Iterator

import numpy as np

from timbrify.loudness import loudness_lufs
from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.measures import (
    cents_off,
    click_db,
    levels_db,
    modulation_db,
    onset_s,
    repetition,
)
from timbrify_training.instrument.scorecard.panel import VELOCITY, Play, held_and_released, played, shuffled
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.sheets import draw_sheets
from timbrify_training.instrument.scorecard.songs import rendered
from timbrify_training.instrument.sources.source import RATE

_PITCHED = ("grand piano", "analog synth bass", "flute", "warm pad", "marimba", "trumpet", "supersaw", "nylon guitar")
_STRUCK = ("grand piano", "marimba", "rhodes electric piano", "synth pluck", "vibraphone", "harpsichord")
_PADS = ("warm pad", "lush string ensemble", "airy choir pad", "dark drone")
_PIANOS = ("grand piano", "upright piano", "rhodes electric piano")
_SWELLS = ("pad that takes four seconds to swell in", "strings fading in very slowly", "synth with a very long swell")
_TAILS = ("pad that takes five seconds to fade out", "lead with a very long release", "bell that rings on for ages")


def _worst(
    label: str, values: dict[str, float], unit: str, least: float | None = None, most: float | None = None
) -> Row:
    """The value furthest towards its bound, with the few that come next."""
    order = sorted(values, key=values.__getitem__, reverse=least is None)
    note = ", ".join(f"{name} {values[name]:.3g}" for name in order[:4])
    return Row(label, values[order[0]], unit, least, most, note)


def _lufs(play: Play, key: int, velocity: int = VELOCITY, hold_s: float = 2) -> float:
    return loudness_lufs(play(key, velocity, hold_s, 0), RATE)


def level_rows(bench: Bench) -> Iterator[Row]:
    steps, rises = {}, {}
    for prompt in _PITCHED[: bench.size(None, 2)]:
        play = played(bench.from_text(prompt))
        gaps = np.abs(np.diff([_lufs(play, key) for key in range(24, 97)]))
        steps[f"{prompt} at key {24 + gaps.argmax()}"] = float(gaps.max())
        rises[prompt] = float(np.diff([_lufs(play, 60, velocity) for velocity in range(15, 128, 16)]).min())
    yield _worst("Neighbouring keys from 24 to 96, largest step", steps, "dB", most=2)
    yield _worst("Loudness gained by 16 more of velocity, least", rises, "dB", least=0.1)
    sources = shuffled(bench.panel)[:50]
    lufs = {bench.caption(each): _lufs(played(bench.from_text(bench.caption(each))), each.home_key) for each in sources}
    middle = float(np.median(list(lufs.values())))
    gaps_lu = {f"{prompt} ({'+' if level > middle else '-'})": abs(level - middle) for prompt, level in lufs.items()}
    yield _worst(f"Loudness of {len(sources)} prompts, furthest from their median", gaps_lu, "LU", most=3)


def long_note_rows(bench: Bench) -> Iterator[Row]:
    count = bench.size(None, 1)
    pads = {prompt: played(bench.from_text(prompt))(57, VELOCITY, 20, 0) for prompt in _PADS[:count]}
    late = {prompt: audio[:, 4 * RATE :] for prompt, audio in pads.items()}
    moving = {prompt: modulation_db(audio[:, -8 * RATE :])["slow"] for prompt, audio in pads.items()}
    kept = {prompt: float(levels_db(audio, 4)[-1] - levels_db(audio, 4).max()) for prompt, audio in pads.items()}
    yield _worst("A 20 s pad: movement in its last 8 s, over the least audible", moving, "dB", least=6)
    yield _worst("A 20 s pad: level of its last 4 s", kept, "dB", least=-6)
    yield _worst(
        "A 20 s pad: sharpest click", {name: click_db(audio[:, RATE:]) for name, audio in pads.items()}, "dB", most=10
    )
    yield _worst("A 20 s pad: repetition", {name: repetition(audio) for name, audio in late.items()}, "", most=0.8)

    pianos = {prompt: played(bench.from_text(prompt))(48, VELOCITY, 12, 0) for prompt in _PIANOS[:count]}
    falls = {}
    for prompt, audio in pianos.items():
        levels = levels_db(audio, 3)
        falls[prompt] = float(-np.diff(levels)[levels[:-1] > levels[0] - 60].max())
    yield _worst("A piano held for 12 s: least fall in 3 s", falls, "dB", least=2)

    plays = {prompt: played(bench.from_text(prompt)) for prompt in (*_SWELLS[:count], *_TAILS[:count])}
    heard = {prompt: measure(*held_and_released(play, 60), 60) for prompt, play in plays.items()}
    swells = {prompt: heard[prompt].attack_s for prompt in _SWELLS[:count]}
    tails = {prompt: heard[prompt].release_s for prompt in _TAILS[:count]}
    yield _worst("A slow swell: time to half its amplitude", swells, "s", least=1)
    yield _worst("A release of several seconds: time to fall 30 dB", tails, "s", least=1.5)
    slow = {prompt: play(60, VELOCITY, 5, 7) for prompt, play in plays.items()}
    draw_sheets(bench.out / "long-notes", {"pads": pads, "pianos": pianos} | {
        title: {prompt: slow[prompt] for prompt in prompts} for title, prompts in (("swells", swells), ("tails", tails))
    })  # fmt: skip


def tuning_rows(bench: Bench) -> Iterator[Row]:
    errors = {
        f"{prompt} at key {key}": abs(cents_off(played(bench.from_text(prompt))(key, VELOCITY, 2, 0), key))
        for prompt in _PITCHED[: bench.size(None, 3)]
        for key in (36, 49, 62, 75, 88)
    }
    yield _worst("Tuning, worst note", errors, "cents", most=5)
    yield Row("Tuning, mean", float(np.mean(list(errors.values()))), "cents")
    delays = {
        f"{prompt} at key {key}": 1000
        * abs(onset_s(rendered(bench.from_text(prompt), ((0.25, 0.5, key, 100),), 0.6)) - 0.25)
        for prompt in _STRUCK[: bench.size(None, 2)]
        for key in (48, 60, 72)
    }
    yield _worst("Onset of a struck sound, worst note", delays, "ms", most=2)
