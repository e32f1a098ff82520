"""The export, played by sfizz and set against our own render."""

import re
from dataclasses import replace

import numpy as np
import pysfizz
import pytest
import soundfile
from scipy.signal import hilbert

from timbrify import sample_bank, sfz
from timbrify.codec import layout
from timbrify.preset import load_preset
from timbrify.sample_bank import levels_db
from timbrify.sfz import export

RATE, BLOCK = 48_000, 240
SFIZZ_HEADROOM_DB = 11.5


@pytest.fixture(autouse=True)
def few_roots(monkeypatch):
    monkeypatch.setattr(sfz, "ROOT_KEYS", range(54, 67, 4))


def sampler_for(instrument, folder):
    sampler = pysfizz.Synth(RATE, BLOCK)
    assert sampler.load_sfz_file(export(instrument, folder)[1])
    return sampler


def play(sampler, seconds, *notes):
    """Notes are (start_s, end_s, key, velocity). The result is at our own level."""
    synth, blocks = sampler._synth, []
    for block in range(round(seconds * RATE / BLOCK)):
        for start_s, end_s, key, velocity in notes:
            if block == round(end_s * RATE / BLOCK):
                synth.note_off(0, key, 0)
            if block == round(start_s * RATE / BLOCK):
                synth.note_on(0, key, velocity)
        blocks.append(np.array(synth.render_block()))
    synth.all_sound_off()
    return np.concatenate(blocks, axis=1) * 10 ** (SFIZZ_HEADROOM_DB / 20)


def spectrum_db(audio):
    return 20 * np.log10(np.abs(np.fft.rfft(audio[0] * np.hanning(audio.shape[1]), 4 * RATE)) + 1e-9)


@pytest.mark.parametrize("name", ["pluck", "synth"])
def test_sfizz_plays_our_pitch_tone_level_and_release(request, tmp_path, name):
    instrument = request.getfixturevalue(name)
    sampler = sampler_for(instrument, tmp_path)
    assert sampler.playable_keys == list(range(128))
    for key, velocity in ((58, 100), (56, 30), (59, 64), (64, 127), (61, 88)):
        theirs, ours = play(sampler, 1, (0, 0.5, key, velocity)), instrument.play(key, velocity, 0.5, 0.5)
        gaps_db = levels_db(theirs, RATE, 0.05) - levels_db(ours, RATE, 0.05)
        assert np.abs(gaps_db[:10]).max() < 2
        assert np.abs(gaps_db[10:13]).max() < 4
        theirs, ours = spectrum_db(theirs[:, : RATE // 2]), spectrum_db(ours[:, : RATE // 2])
        assert abs(1200 * np.log2(theirs.argmax() / ours.argmax())) < 3
        harmonics = ours.argmax() * np.arange(1, 5)
        assert np.abs(theirs - ours)[harmonics].max() < 2


def test_a_steady_sound_loops_with_no_click_or_dip(tmp_path, sine):
    audio = play(sampler_for(sine, tmp_path), 12, (0, 12, 59, 100))[:, RATE // 2 :]
    assert np.ptp(levels_db(audio, RATE, 0.1)) < 0.3
    assert np.abs(np.diff(audio, 3)).max() < 1e-3 * np.abs(audio).max()


def test_a_beating_pad_moves_no_more_in_its_loop_than_it_does_anyway(tmp_path, pad):
    theirs = play(sampler_for(pad, tmp_path), 20, (0, 20, 58, 100))[:, 3 * RATE :]
    ours = pad.play(58, 100, 20, 0)[:, 3 * RATE :]
    assert np.abs(np.diff(theirs, 3)).max() < 1.5 * np.abs(np.diff(ours, 3)).max()
    theirs, ours = levels_db(theirs, RATE, 0.1), levels_db(ours, RATE, 0.1)
    assert theirs.mean() == pytest.approx(ours.mean(), abs=1)
    assert 0.5 < theirs.std() / ours.std() < 1.3


def test_a_slow_fade_goes_on_past_the_end_of_its_sample(tmp_path, sine):
    notes = sine.notes.copy()
    layout.frames(notes)[..., layout.LEVELS] *= 10 ** (-3 * layout.FRAME_TIMES_S[:, None] / 100)
    fading = replace(sine, notes=notes)
    theirs, ours = play(sampler_for(fading, tmp_path), 12, (0, 12, 58, 100)), fading.play(58, 100, 12, 0)
    assert np.ptp(levels_db(ours, RATE, 1)) > 30
    assert levels_db(theirs, RATE, 1) == pytest.approx(levels_db(ours, RATE, 1), abs=1)


def test_a_crossfade_holds_a_tone_and_the_hiss_above_it_steady():
    hiss = np.diff(np.random.default_rng(0).normal(0, 0.01, (2, 2, RATE + 1)))
    tone = np.sin(2 * np.pi * 100 * np.arange(RATE) / RATE)
    mixed = sample_bank._crossfade(*(tone + hiss))
    assert np.ptp(levels_db(mixed, RATE, 0.1)) < 0.1
    assert np.ptp(levels_db(np.diff(mixed, 2), RATE, 0.1)) < 0.7


def test_a_sound_that_dies_has_round_robins_and_no_loop(tmp_path, pluck):
    sampler = sampler_for(pluck, tmp_path)
    first, second = (play(sampler, 4, (0, 4, 58, 100)) for _ in range(2))
    assert not first[:, 3 * RATE :].any()
    assert 1e-3 < (first - second).std() / first.std() < 0.3
    for sample in tmp_path.glob("*/*.wav"):
        audio = np.abs(soundfile.read(sample)[0])
        assert audio.max() < 1 and audio[-20:].max() < 1e-5


def test_a_mono_sound_glides_with_no_second_attack(tmp_path, synth, sine):
    notes = (0, 0.6, 57, 100), (0.5, 1, 64, 100)
    audio = play(sampler_for(replace(sine, glide_s=0.2), tmp_path / "sine"), 1, *notes)
    hz = np.diff(np.unwrap(np.angle(hilbert(audio[0])))[:: RATE // 20]) * 20 / (2 * np.pi)
    assert 69 + 12 * np.log2(hz[[8, 11, 12, 16]] / 440) == pytest.approx([57, 59.6, 61.4, 64], abs=0.3)
    levels = levels_db(play(sampler_for(replace(synth, glide_s=0.2), tmp_path / "synth"), 1, *notes), RATE, 0.05)
    assert levels[10:].max() < levels[8] + 2


def test_a_kit_ignores_note_off_and_chokes_its_hats(tmp_path, kit):
    sampler = sampler_for(kit, tmp_path)
    assert sampler.playable_keys == list(kit.keys)
    ringing = levels_db(play(sampler, 0.6, (0, 0.05, 46, 100)), RATE, 0.1)
    assert ringing == pytest.approx(levels_db(kit.play(46, 100, 0.6, 0), RATE, 0.1), abs=1)
    assert levels_db(play(sampler, 0.6, (0, 0.05, 46, 100), (0.2, 0.25, 42, 100)), RATE, 0.1)[4] < ringing[4] - 40


def test_a_prompt_becomes_neither_a_path_nor_an_opcode(tmp_path, kit):
    prompt = '../up $HOME\r\n<region> sample=*sine\u2028#include "x" ünï'
    preset, path = export(replace(kit, prompt=prompt, seed=3), tmp_path / "out")
    assert [each.name for each in tmp_path.iterdir()] == ["out"]
    assert re.fullmatch(r"[\w-]+-seed-3", path.stem) and load_preset(preset).prompt == prompt
    comment, *rest = path.read_text("utf-8").splitlines()
    assert comment.startswith("//") and comment.endswith("ünï") and "*sine" not in "".join(rest)
    sampler = pysfizz.Synth(RATE, BLOCK)
    assert sampler.load_sfz_file(path) and sampler.playable_keys == list(kit.keys)
