from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from timbrify.loops.arrangement import LANES, TOKEN_SIZE, Event, decode, encode, known, part_mask
from timbrify.loops.harmony import BARS, METERS, MODES, Chord, Key, voicing
from timbrify.loops.header import PARTS
from timbrify.loops.performance import perform
from timbrify.loops.take import Take


def test_the_lanes_fill_a_token():
    assert LANES["melody"].stop == TOKEN_SIZE


def test_an_arrangement_survives_its_latent(arrangement, palette):
    decoded = decode(encode(arrangement, palette), palette)
    assert (decoded.harmony, decoded.register) == (arrangement.harmony, arrangement.register)
    assert decoded.header.channels["melody"].pan == pytest.approx(0.3)
    for part, events in arrangement.events.items():
        np.testing.assert_allclose(decoded.events[part], events, atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_noise_changes_no_note_chord_or_timbre(arrangement, palette, seed):
    latent = encode(arrangement, palette)
    decoded = decode(latent + np.random.default_rng(seed).uniform(-0.3, 0.3, latent.shape), palette)
    assert decoded.harmony == arrangement.harmony
    for part, events in arrangement.events.items():
        assert [(e.step, e.value, e.ornament) for e in decoded.events[part]] == [
            (e.step, e.value, e.ornament) for e in events
        ]
        assert decoded.header.channels[part].timbre == arrangement.header.channels[part].timbre


@pytest.mark.parametrize(("meter", "bars"), list(product(METERS, BARS)))
def test_any_latent_is_a_take_that_stays_inside_its_bars(palette, meter, bars):
    fixed, mask = known(meter, bars, bpm=84, mode="dorian")
    for scale in (0.0, 1.0, 5.0):
        noise = scale * np.random.default_rng(bars).standard_normal(fixed.shape)
        take = Take.from_latent(np.where(mask, fixed, noise), palette, prompt="", seed=0)
        assert (take.header.meter, take.header.bars, take.bpm, take.key.mode) == (meter, bars, 84, "dorian")
        assert take.notes and take.notes.keys() == take.header.channels.keys()
        for notes in take.notes.values():
            assert (notes["start"] >= 0).all() and (notes["length"] > 0).all() and notes["key"].max() < 128
            assert (notes["start"] + notes["length"] <= take.beats + 1e-9).all()


def test_part_masks_do_not_overlap():
    assert sum(part_mask([lane], 4).astype(int) for lane in LANES).max() == 1
    assert part_mask(LANES, 4)[1:].all()


def test_degrees_become_the_notes_that_a_musician_would_name(take):
    assert take.notes["bass"]["key"].tolist() == [33, 45, 40]
    assert take.notes["melody"]["key"].tolist() == [76, 75, 80]
    first, second = np.split(take.notes["chords"]["key"] % 12, [4])
    assert (set(first), set(second)) == ({9, 0, 4, 7}, {4, 8, 11})
    assert take.notes["drums"]["start"][take.notes["drums"]["key"] == 42].tolist() == [3.5, 3.625]


@pytest.mark.parametrize(
    ("feel", "triplets", "starts"),
    [
        ({}, set(), [0, 1 / 4, 1 / 2]),
        ({"swing_16th": 1}, set(), [0, 1 / 3, 1 / 2]),
        ({"swing_8th": 1}, set(), [0, 1 / 3, 2 / 3]),
        ({"swing_16th": 0.5}, {0}, [0, 1 / 3, 2 / 3]),
    ],
)
def test_swing_and_triplets(arrangement, feel, triplets, starts):
    hats = {"drums": [Event(step, 42) for step in range(3)]}
    played = replace(arrangement, header=replace(arrangement.header, **feel), events=hats, triplets={"drums": triplets})
    assert perform(played, 0)["drums"]["start"].tolist() == pytest.approx(starts)


def test_a_pushed_chord_is_the_next_one(arrangement):
    pushed = perform(replace(arrangement, events={"chords": [Event(6, 0, 90, 6)]}), 9)["chords"]
    assert set(pushed["key"] % 12) == {4, 8, 11}


@pytest.mark.parametrize("mode", MODES)
def test_voices_move_little_and_stay_clear_of_the_bass(mode):
    chords = [Chord(root, (2, 6)).pitch_classes(Key(5, mode)) for root in (0, 3, 6, 2, 5, 1, 4, 0)]
    voicings = [voicing(tones, 62, spread=False, rootless=False) for tones in chords]
    assert [{key % 12 for key in keys} for keys in voicings] == [set(tones) for tones in chords]
    assert np.mean([np.abs(np.subtract(*pair)).mean() for pair in pairwise(voicings)]) < 3
    assert not any(high - low <= 2 and low < 58 for keys in voicings for low, high in pairwise(keys))


def test_another_key_moves_all_but_the_drums(take):
    moved = take.at(bpm=90, key=Key(11, "minor"))
    assert (moved.bpm, str(moved.key), take.bpm) == (90, "B minor", 120)
    for part in PARTS:
        assert (moved.notes[part]["key"] == take.notes[part]["key"] + 2 * (part != "drums")).all()
    assert set(take.at(key=Key(9, "major")).notes["chords"]["key"][:4] % 12) == {9, 1, 4, 8}


def test_kept_parts_bring_their_notes_mix_and_seed(take):
    other = replace(take.at(key=Key(0, "minor")), seed=8)
    mixed = other.keeping(take, ["bass"])
    assert mixed.notes["bass"] is take.notes["bass"] and mixed.notes["melody"] is other.notes["melody"]
    assert (mixed.timbre_seed("bass"), mixed.timbre_seed("melody")) == (3, 8)


def test_a_held_clash_is_read_as_a_neighbour_and_a_passing_one_is_kept(arrangement, palette):
    sixth = {"melody": [Event(0, 5, 90, 4), Event(5, 5, 90, 1)]}
    latent = encode(replace(arrangement, events=sixth), palette)
    held, passing = decode(latent, palette).events["melody"]
    assert held.value in (3, 7) and passing.value == 5


def test_a_held_chord_survives_the_loss_of_its_onset(arrangement, palette):
    latent = encode(replace(arrangement, events={"chords": [Event(0, 0, 90, 8)]}), palette)
    latent[1, LANES["chords"].start + 2] = 0
    assert decode(latent, palette).events["chords"] == [Event(0, 0, 90, pytest.approx(8))]
