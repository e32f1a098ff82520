import numpy as np
import pytest

from timbrify.errors import InputError
from timbrify.loops.arrangement import decode
from timbrify.loops.guide import guide_from_score
from timbrify.loops.harmony import Key
from timbrify.loops.take import Take
from timbrify.score import Score

CHORDS = [(53, 56, 60, 63), (49, 53, 56), (51, 55, 58), (48, 52, 55, 58)]
"""Fm7, Db, Eb, C7."""


@pytest.fixture
def score_of(track_of):
    """From (start, length, key) in beats."""

    def make(notes, bars=4, meter=(4, 4)):
        track = track_of(*((start / 2, (start + length) / 2, key) for start, length, key in notes))
        return Score((track,), 120, meter, 2.0 * bars)

    return make


def chords(shift=0):
    return [(4 * bar, 3.9, key + shift) for bar, keys in enumerate(CHORDS) for key in keys]


@pytest.mark.parametrize("shift", range(12))
def test_chords_give_their_key_and_harmony(score_of, palette, shift):
    guide = guide_from_score(score_of(chords(shift)))
    assert (guide.part, guide.key, guide.bars) == ("chords", Key((5 + shift) % 12, "minor"), 4)
    heard = [set(chord.pitch_classes(guide.key)) for chord in decode(guide.latent, palette).harmony]
    assert heard == [{(key + shift) % 12 for key in keys} for keys in CHORDS for _ in range(4)]


def test_a_bass_line_gives_roots_and_comes_back_as_played(score_of, palette):
    notes = [
        (4 * bar + beat, 0.9, root + up)
        for bar, root in enumerate((36, 33, 29, 31))
        for beat, up in ((0, 0), (2, 7), (3.52, 12))
    ]
    guide = guide_from_score(score_of(notes), bpm=90)
    assert (guide.part, guide.key, guide.bpm) == ("bass", Key(0, "major"), 90)
    assert [chord.root for chord in decode(guide.latent, palette).harmony[::2]] == [0, 0, 5, 5, 3, 3, 4, 4]
    take = Take.from_latent(guide.latent, palette, prompt="", seed=0, tonic=0)
    assert take.notes["bass"]["key"].tolist() == [key for *_, key in notes]
    np.testing.assert_allclose(guide.apply(take).notes["bass"]["start"], [start for start, *_ in notes])


def test_swing_is_heard_and_held(score_of, palette):
    guide = guide_from_score(score_of([(beat + late, 0.3, 36) for beat in range(16) for late in (0, 2 / 3)]))
    assert decode(guide.latent, palette).header.swing_8th == pytest.approx(1)


def test_what_cannot_be_accompanied(score_of):
    for score, key, cause in [
        (Score(()), None, "no pitched notes"),
        (score_of(chords()[:10], bars=3), None, "3 bars long"),
        (score_of([(0, 1, 40), (70, 1, 40)], bars=18), None, "18 bars long"),
        (score_of(chords(), meter=(5, 4)), None, "meter"),
        (score_of(chords()), Key(4, "major"), "looks like F minor"),
    ]:
        with pytest.raises(InputError, match=cause):
            guide_from_score(score, key=key)
