"""The generated patches: seeded draws from the recipes in `synth/recipes`."""

import random
import re
from dataclasses import replace
from functools import partial

from timbrify_training.instrument.sources.source import Source
from timbrify_training.instrument.sources.synth.dice import (
    Recipe,
    draw_tables,
    phrases,
    read_recipes,
    says,
    with_tables,
)
from timbrify_training.instrument.sources.synth.patch import Fm, Modes, Patch, Wave
from timbrify_training.instrument.sources.synth.traits import patch_traits
from timbrify_training.instrument.sources.synth.voice import play

_BOOKS = ("basses", "plucks", "pads", "polys", "leads", "keys", "mallets")
_OSCILLATORS = {"wave": Wave, "fm": Fm, "modes": Modes}
_KEYS = tuple(range(21, 109))
_DRAWS = 30
_GLIDE = ("mono", "sliding", "gliding", "legato", "portamento", "monophonic")
_SAYS_MONO = re.compile(r"\b(mono|glid|slid|legato|portamento|acid|303)")


def _twisted(patch: Patch, twist: Recipe, rng: random.Random) -> Patch:
    """`patch` with an off-type setting."""
    for section, settings in draw_tables(twist, rng).items():
        now = getattr(patch, section)
        scaled = {name: getattr(now, name) * factor for name, factor in settings.pop("times", {}).items()}
        patch = replace(patch, **{section: replace(now, **settings, **scaled)})
    if isinstance(body := patch.oscillator, Modes):  # a body dies away by itself: the attack and breath must fit in
        amp = replace(patch.amp, attack_s=min(patch.amp.attack_s, body.decay_s / 8))
        patch = replace(patch, amp=amp, breath=replace(patch.breath, fall_s=body.decay_s / 8))
    return patch


def _source(name: str, recipe: Recipe, twists: list[Recipe]) -> Source:
    rng = random.Random(name)
    tables = draw_tables(recipe, rng)
    (oscillator,) = (kind(**tables.pop(section)) for section, kind in _OSCILLATORS.items() if section in tables)
    patch = with_tables(Patch(oscillator, rng.getrandbits(31), recipe["home_key"]), tables)

    names = phrases(recipe["names"])
    fitting = [twist for twist in twists if not says(twist.get("unless", ""), names[0])]
    for twist in rng.sample(fitting, rng.choices((0, 1, 2), (0.65, 0.2, 0.15))[0]):
        patch = _twisted(patch, twist, rng)
        names = tuple(name for name in names if not says(twist.get("unless", ""), name))

    traits = patch_traits(patch, recipe["family"])
    if rng.random() < recipe.get("glide_chance", 0):
        traits = (_GLIDE, *traits)
    return Source(
        name=name,
        group=name,
        family=recipe["family"],
        origin=recipe.get("origin", "synthesized"),
        names=names,
        play=partial(play, patch),
        keys=_KEYS,
        home_key=patch.home_key,
        traits=traits,
        styles=phrases(recipe["styles"]),
        mono=_GLIDE in traits or bool(_SAYS_MONO.search(names[0])),
    )


def generated_patches() -> list[Source]:
    """Every patch. Each is seeded by its own name, so a new recipe changes no other."""
    twists = list(read_recipes("twists").values())
    return [
        _source(f"patch/{name}/{number}", recipe, twists)
        for book in _BOOKS
        for name, recipe in read_recipes(book).items()
        for number in range(recipe.get("draws", _DRAWS))
    ]
