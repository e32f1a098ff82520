"""Knobs and the morph, judged by the audio that they give."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrify import ExportRequest, InputError, LoopRequest, RenderRequest
from timbrify.casting import cast
from timbrify.codec.layout import NOTE_SIZE, STATIC
from timbrify.knobs import DIRECTIONS, KNOBS, position_of, read_knobs
from timbrify.knobs.morph import morphed
from timbrify.knobs.turning import turned
from timbrify.loudness import loudness_lufs
from timbrify.preset import preset_bytes, preset_from_bytes
from timbrify.score import NOTE, Track
from timbrify_training.instrument.scorecard.measures import cents_off
from timbrify_training.probe.trials import MOST_CENTS, MOST_DB, Timbre, read, sweep

RATE = 44100
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)
positions = st.dictionaries(st.sampled_from(list(KNOBS)), st.floats(-1, 1))


def harmonics(instrument, count=4):
    audio = instrument.play(57, 100, 0.5, 0, RATE)
    return np.abs(np.fft.rfft(audio[0] * np.hanning(audio.shape[1])))[110 * np.arange(1, count + 1)]


@pytest.mark.parametrize("knob", KNOBS)
@pytest.mark.parametrize("sound", ["sine", "pluck"])
def test_a_knob_moves_its_quality_in_order_and_keeps_pitch_and_loudness(request, sound, knob):
    instrument = request.getfixturevalue(sound)
    found = sweep(Timbre(sound, instrument, 57), read(instrument, 57), knob, DIRECTIONS)
    assert found.audible
    assert np.diff(found.values).min() >= -0.01 * np.ptp(found.values)
    assert found.cents < MOST_CENTS
    assert found.decibels < MOST_DB


def test_knobs_at_zero_change_nothing_and_turning_leaves_the_original(pad):
    before = preset_bytes(pad)
    assert turned(pad, {}) is turned(pad, dict.fromkeys(KNOBS, 0.0)) is pad
    one, other = (turned(pad, dict.fromkeys(names, 0.5)) for names in (KNOBS, reversed(KNOBS)))
    assert preset_bytes(one) == preset_bytes(other) != before == preset_bytes(pad)


@pytest.mark.parametrize("knob", KNOBS)
def test_a_knob_has_no_step_at_zero(pad, pluck, knob):
    for instrument in (pad, pluck):
        plain = instrument.play(57, 100, 0.6, 0.4)
        for position in (-1e-4, 1e-4):
            nudged = turned(instrument, {knob: position}).play(57, 100, 0.6, 0.4)
            assert np.abs(nudged - plain).max() < 0.02 * np.abs(plain).max()


@seeded
@given(positions, positions)
def test_any_knobs_on_any_sound_give_a_preset_that_plays_the_same_bits(pad, synth, kit, first, second):
    for instrument, key in ((pad, 30), (synth, 90), (kit, 36)):
        shaped = turned(turned(instrument, first), second)
        audio = shaped.play(key, 100, 0.3, 0.1)
        assert np.isfinite(audio).all() and 0 < np.abs(audio).max() < 4
        assert np.array_equal(preset_from_bytes(preset_bytes(shaped)).play(key, 100, 0.3, 0.1), audio)


def test_a_silent_note_stays_silent(sine):
    silent = replace(sine, notes=np.zeros((1, 1, NOTE_SIZE), np.float32))
    assert not turned(silent, dict.fromkeys(KNOBS, 1.0)).play(60, 100, 0.2, 0).any()
    assert np.isfinite(morphed(silent, silent, 0.5).notes).all()


def test_only_a_trimmed_sound_needs_the_second_preset_format(pluck):
    assert preset_bytes(pluck).startswith(b"timbrify preset 1\n")
    assert preset_bytes(replace(pluck, trims_db=np.ones((1, 1)))).startswith(b"timbrify preset 2\n")
    with pytest.raises(InputError, match="damaged"):
        preset_from_bytes(preset_bytes(replace(pluck, trims_db=np.full((1, 1), 60.0))))


def test_a_kit_takes_knobs(kit):
    def tail(knobs):
        return np.abs(turned(kit, knobs).play(46, 100, 2, 0)[:, 60_000:]).mean()

    assert 3 * tail({"decay": -1}) < tail({}) < tail({"decay": 1}) / 3
    assert 3 * tail({"release": -1}) < tail({}) < tail({"release": 1}) / 3


def test_a_morph_goes_evenly_from_one_sound_to_the_other_in_tune(sine, pluck):
    pluck = replace(pluck, keys=(48, 72), notes=pluck.notes.repeat(2, 0))
    assert morphed(sine, pluck, 0) is sine and morphed(sine, pluck, 1) is pluck
    steps = [morphed(sine, pluck, amount) for amount in (0, 0.001, 0.25, 0.5, 0.75, 0.999, 1)]
    seconds = [heights[1] / heights[0] for heights in map(harmonics, steps)]
    assert (np.diff(seconds) > -1e-3).all() and 0.1 < seconds[3] / seconds[-1] < 0.7
    assert seconds[1] == pytest.approx(seconds[0], abs=0.01) and seconds[-2] == pytest.approx(seconds[-1], abs=0.01)
    notes = [step.play(57, 100, 2, 0, RATE) for step in steps]
    assert (np.diff([np.abs(note[:, -9000:]).max() for note in notes[1:]]) < 0).all()
    assert max(abs(cents_off(note, 57)) for note in notes) < 1
    assert np.ptp([loudness_lufs(note, RATE) for note in notes]) < 3


def test_a_morph_takes_a_rate_only_from_the_side_that_has_the_depth(sine):
    wavering, steady = turned(sine, {"vibrato": 1}), replace(sine, notes=sine.notes.copy())
    steady.notes[..., STATIC["vibrato_rate"]] = -3
    rate = morphed(steady, wavering, 0.3).notes[..., STATIC["vibrato_rate"]]
    assert rate == pytest.approx(wavering.notes[..., STATIC["vibrato_rate"]], abs=0.01)


def test_kits_morph_only_with_kits_and_keep_every_drum(kit, sine):
    with pytest.raises(InputError, match="only into another kit"):
        morphed(kit, sine, 0.5)
    assert morphed(replace(kit, notes=kit.notes[:2], keys=kit.keys[:2]), kit, 0.5).keys == kit.keys


@pytest.mark.parametrize(
    "written",
    [
        "brightness=0.5 attack=-0.25",
        "Brightness = +0,5, ATTACK = \N{MINUS SIGN}0,25",
        "brightness=.5,attack=-.25;",
        " brightness=50% | attack=-25%\n",
        ["brightness=0.5", "attack=-0.25"],
        {"brightness": 0.5, "attack": "-0.25"},
    ],
)
def test_knobs_are_read_as_people_write_them(written):
    assert read_knobs(written) == {"brightness": 0.5, "attack": -0.25}


@seeded
@given(positions, st.sampled_from([" ", ",", ", ", "|", ";"]), st.sampled_from(["", "2:", "Lead Vox:"]))
def test_written_knobs_read_back(knobs, between, track):
    knobs = {track + name: position for name, position in knobs.items()}
    assert read_knobs(between.join(f"{name}={position}" for name, position in knobs.items())) == knobs


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        (RenderRequest, {"knob": ["shine=1"]}, 'no knob "shine". The knobs are brightness, attack'),
        (RenderRequest, {"knob": ["brightness"]}, "as in"),
        (RenderRequest, {"knob": ["brightness=50"]}, "from -1 to 1"),
        (RenderRequest, {"knob": {"noise": float("nan")}}, "from -1 to 1"),
        (RenderRequest, {"knob": ["noise=1", "Noise=0"]}, "given twice"),
        (RenderRequest, {"knob": ["morph=1"]}, "morph-to"),
        (RenderRequest, {"morph": 0.3}, "needs one other sound"),
        (RenderRequest, {"morph_to": "pad", "morph_like": "a.wav"}, "needs one other sound"),
        (ExportRequest, {"knob": ["bass:noise=1"]}, "no tracks here"),
        (LoopRequest, {"knob": ["noise=1"]}, "does not apply"),
    ],
)
def test_bad_knobs_name_their_cause(kind, options, cause):
    subject = {RenderRequest: {"midi": "a.mid"}, ExportRequest: {"timbre": "pad"}, LoopRequest: {"prompt": "house"}}
    with pytest.raises(InputError, match=cause):
        kind(out="a.wav", **subject[kind], **options)


def test_a_controller_reaches_both_ends_and_the_exact_centre():
    assert [position_of(share, "noise") for share in (0, 63 / 127, 0.5, 64 / 127, 1)] == [-1, 0, 0, 0, 1]
    assert position_of(0.25, "morph") == 0.25


def test_which_tracks_the_knobs_turn(pluck, kit):
    notes = np.array([(0, 1, 36, 100, 0)], NOTE)
    tracks = [Track("Low end", notes, 35), Track("Lead", notes, 73), Track("", notes, 0, True)]

    def make(sound):
        return kit if sound.kit or "909" in str(sound) else pluck

    def widths(**options):
        roles = cast(tracks, RenderRequest(midi="a.mid", out="a.wav", **options), make, lambda share: None)
        return [round(float(role.instrument.notes[..., STATIC["width"]].max()), 1) for role in roles]

    plain, (half, full) = widths(), (widths(knob={"width": position})[0] for position in (0.5, 1))
    assert plain[0] < half < full
    assert widths(knob="width=1") == [full, full, plain[2]]
    assert widths(knob="width=1", timbre="909") == [*plain[:2], full]
    assert widths(knob="width=1", timbre="pad", track={"lead": "flute"}) == [full, *plain[1:]]
    assert widths(knob="low end:width=0.5 width=1 drums:width=1") == [half, full, full]
    with pytest.raises(InputError, match='no track "tuba"'):
        widths(knob="tuba:width=1")
