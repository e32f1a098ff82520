"""The shipped loop model."""

import numpy as np
import pytest

from timbrify.errors import InputError
from timbrify.loops.generator import LoopModel
from timbrify.loops.harmony import Key
from timbrify.loops.header import PARTS
from timbrify.score import NOTE, Score, Track

BAND = "deep house with drums, bass, organ chords and a flute melody"


@pytest.fixture(scope="module")
def model():
    return LoopModel.load()


@pytest.fixture(scope="module")
def take(model):
    return model.generate(BAND)


def shared(one, other):
    first, second = (
        {(part, round(4 * start), key) for part, notes in take.notes.items() for start, _, key, *_ in notes.tolist()}
        for take in (one, other)
    )
    return len(first & second) / len(first | second)


def test_a_seed_repeats_and_another_differs(model, take):
    assert np.array_equal(model.generate(BAND).latent, take.latent)
    assert shared(model.generate(BAND, seed=1), take) < 0.5


@pytest.mark.parametrize(
    ("meter", "bars", "beats"), [((4, 4), 1, 4), ((3, 4), 2, 6), ((6, 8), 8, 24), ((4, 4), 16, 64)]
)
def test_any_length_and_meter_is_filled(model, meter, bars, beats):
    take = model.generate("rock", meter=meter, bars=bars, steps=4)
    assert (take.header.meter, take.header.bars, take.beats) == (meter, bars, beats)
    assert beats - 2 <= max(notes["start"].max() for notes in take.notes.values()) < beats


def test_options_win_over_the_prompt_and_the_prompt_over_the_model(model):
    stated = model.generate("techno at 91.5 bpm in F# dorian, 2 bars", steps=2)
    assert (stated.bpm, stated.key, stated.beats) == (91.5, Key(6, "dorian"), 8)
    chosen = model.generate("120 bpm, A minor", bpm=240, key=Key(2, "major"), steps=2)
    assert (chosen.bpm, chosen.key) == (240, Key(2, "major"))


def test_the_words_choose_the_tempo_the_meter_and_the_parts(model, take):
    assert model.generate("drum and bass").bpm > 155 > take.bpm > 110 > model.generate("boom bap").bpm
    assert (model.generate("a piano waltz").header.meter, take.header.meter) == ((3, 4), (4, 4))
    assert list(take.notes) == list(PARTS)
    assert "flute" in take.header.channels["melody"].timbre
    assert "drums" not in model.generate("funk, no drums").notes
    assert list(model.generate("techno, bass only").notes) == ["bass"]


@pytest.mark.parametrize("part", ["drums", "melody"])
def test_a_reroll_changes_one_part_even_with_the_takes_own_seed(model, take, part):
    rolled = model.reroll(take, part, seed=take.seed)
    assert [name for name in PARTS if not np.array_equal(rolled.notes[name], take.notes[name])] == [part]
    assert (rolled.bpm, rolled.key) == (take.bpm, take.key)


def test_a_reroll_adds_a_missing_part(model):
    assert list(model.reroll(model.generate("techno, bass only"), "melody", seed=0).notes) == ["bass", "melody"]


def test_a_variation_keeps_the_sound_and_strays_with_its_amount(model, take):
    near, far = (model.vary(take, seed=5, amount=amount) for amount in (0.2, 1))
    assert 1 > shared(near, take) > shared(far, take) + 0.2
    assert [channel.timbre for channel in far.header.channels.values()] == [
        channel.timbre for channel in take.header.channels.values()
    ]
    assert far.timbre_seed("bass") == take.timbre_seed("bass")


def test_an_accompaniment_keeps_the_users_chords_and_its_bass_follows_them(model):
    chords = [(57, 60, 64), (53, 57, 60), (48, 52, 55), (55, 59, 62)]
    notes = np.array([(2 * bar, 2 * bar + 2, key, 90, 0) for bar, keys in enumerate(chords) for key in keys], NOTE)
    take = model.accompany("rock with bass and drums", Score((Track("keys", notes),), loop_s=8))
    assert take.notes["chords"]["key"].tolist() == notes["key"].tolist()
    bass = take.notes["bass"]
    in_chord = [key % 12 in np.mod(chords[int(start // 4)], 12) for start, _, key, *_ in bass.tolist()]
    assert np.mean(in_chord) > 0.7


def test_bad_requests_are_refused(model, take, tmp_path):
    calls = {
        "empty": lambda: model.generate(" "),
        "steps": lambda: model.generate("rock", steps=0),
        "no part": lambda: model.reroll(take, "vocals", seed=0),
        "amount": lambda: model.vary(take, seed=0, amount=2),
        "no loop model": lambda: LoopModel.load(tmp_path),
    }
    for cause, call in calls.items():
        with pytest.raises(InputError, match=cause):
            call()
