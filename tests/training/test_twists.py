"""A twisted note, decoded and measured, has the quality that its caption claims."""

import numpy as np
import pytest
import torch

from timbrify.codec import layout
from timbrify.codec.analysis import analyse
from timbrify.instrument import Instrument
from timbrify.timbre.latents import Examples
from timbrify_training.instrument.captions import caption
from timbrify_training.instrument.qualities import measure
from timbrify_training.instrument.scorecard.panel import held_and_released, played
from timbrify_training.instrument.scorecard.words import audibly_more
from timbrify_training.instrument.sources.patches import generated_patches
from timbrify_training.instrument.twists import TWISTS, apply_twists, draw_twists
from timbrify_training.instrument.wordings import POLES, choices

KEY = 57


def measured(note):
    return measure(*held_and_released(played(Instrument.from_note(note, KEY)), KEY), KEY)


@pytest.fixture(scope="module")
def note():
    """Halfway along every quality, so that it can be moved both ways."""
    rng, rate = np.random.default_rng(0), layout.ANALYSIS_RATE
    t = np.arange(round(layout.HOLD_S * rate)) / rate
    cycles = layout.key_hz(KEY) * (t + 0.0055 * np.sin(2 * np.pi * 5.5 * t) / (2 * np.pi * 5.5))
    tone = sum(np.sin(2 * np.pi * k * cycles) / k**1.4 for k in range(1, 40))
    audio = (tone + 0.025 * rng.standard_normal((2, len(t)))) * np.minimum(t / 0.09, 1) * 10 ** (-t / 2.5)
    note = analyse(0.2 * audio.astype(np.float32), KEY)
    note[layout.STATIC["damping"]] = np.tile(10**-layout.RELEASE_TIMES_S, 2)
    note[layout.STATIC["width"]] = 0.42
    return note


@pytest.mark.parametrize("pole", TWISTS)
def test_a_twist_is_audible_and_spares_other_notes(note, pole):
    examples = Examples.whole(torch.tensor(np.array([note, note])), torch.tensor([KEY] * 2), torch.tensor([100] * 2))
    apply_twists(examples, torch.tensor([[0.5 * (name == pole) for name in TWISTS], [0.0] * len(TWISTS)]))
    twisted, spared = examples.notes.numpy()
    quality = POLES[pole].quality
    after, before = (getattr(measured(each), quality) for each in (twisted, note))
    assert TWISTS[pole].suits(measured(note))
    assert audibly_more(quality, *(after, before)[:: POLES[pole].sign]), (after, before)
    assert (spared == note).all()


def test_a_caption_says_every_twist(note):
    rng, source, qualities = np.random.default_rng(0), generated_patches()[0], measured(note)
    for _ in range(200):
        twists = draw_twists(qualities, rng)
        text = caption(source, qualities, rng, held_out_wording=True, twists=twists)
        assert len({POLES[pole].quality for pole in twists}) == len(twists) > 0
        for pole in twists:
            assert any(" ".join(words.split()[-2:]) in text for words in choices(POLES[pole].reserved)), text
