from dataclasses import replace
from pathlib import Path

import numpy as np

from timbrify_training.instrument.captions import SAYS_MONO, Norms, caption, true_poles
from timbrify_training.instrument.qualities import Qualities
from timbrify_training.instrument.sources.catalogue import catalogue
from timbrify_training.instrument.wordings import POLES, choices, worded

SOURCES = catalogue(Path("nowhere"))
PLAIN = Qualities(1000, 0.01, 3, 0.3, 4, -45, -20)
RESERVED = [words.removeprefix("with ") for pole in POLES.values() for words in choices(pole.reserved)]


def random_qualities(rng):
    return Qualities(*np.exp(rng.uniform([5, -7, -2, -4, -2], [8.5, 1, 3.4, 1.5, 4])), *rng.uniform([-60, -40], 0))


def test_wordings_go_before_and_after_the_name():
    assert worded("pad", ["with vibrato", "dark", "with a slow attack"]) == "dark pad with vibrato and a slow attack"


def test_captions_are_short_say_mono_only_when_true_and_keep_the_reserved_wordings_out():
    rng = np.random.default_rng(0)
    texts = [caption(source, None if source.kit else random_qualities(rng), rng) for source in SOURCES]
    says_mono = np.array([bool(SAYS_MONO.search(text)) for text in texts])
    mono = np.array([source.mono for source in SOURCES])
    assert np.mean([len(text.split()) for text in texts]) < 9
    assert says_mono[mono].mean() > 0.8
    assert not says_mono[~mono].any()
    vocabulary = {words for source in SOURCES for words in (*source.names, *source.styles, *sum(source.traits, ()))}
    everything = "\n".join([*texts, *vocabulary, *(pole.wordings + pole.very for pole in POLES.values())]).lower()
    assert [words for words in RESERVED if words in everything] == []


def test_only_true_qualities_are_said():
    rng, source = np.random.default_rng(0), replace(SOURCES[0], traits=(), styles=())
    texts = " ".join(caption(source, replace(PLAIN, release_s=3), rng) for _ in range(200))
    assert "long release" in texts
    assert not any(word in texts for word in ("short", "bright", "dark", "vibrato", "attack", "wide"))
    assert "lingering" in " ".join(
        caption(source, replace(PLAIN, release_s=3), rng, held_out_wording=True) for _ in range(50)
    )


def test_brightness_is_also_relative_to_a_sound_s_kind():
    source = SOURCES[0]
    norms = Norms.of((source, replace(PLAIN, brightness_hz=hz)) for hz in np.linspace(150, 350, 20))
    stands_out = replace(PLAIN, brightness_hz=450)
    assert set(true_poles(source, stands_out)) == {"dark"}
    assert set(true_poles(source, stands_out, norms)) == {"bright"}
