"""Expression and voice handling, measured from the audio."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.signal import butter, hilbert, sosfiltfilt

from timbrify.codec.kernel import BLOCKS_PER_S
from timbrify.playback import player, render_track, tracks
from timbrify.score import Curve, Expression

RATE = 48_000


def cut(audio, start_s, end_s):
    return audio[..., round(start_s * RATE) : round(end_s * RATE)]


def level_db(audio, start_s, end_s):
    return 10 * np.log10(np.square(cut(audio, start_s, end_s)).sum() / (end_s - start_s) / RATE + 1e-20)


def keys_over_time(audio):
    """A sine's pitch at each sample."""
    hz = np.gradient(np.unwrap(np.angle(hilbert(audio[0].astype(float))))) * RATE / (2 * np.pi)
    return 69 + 12 * np.log2(np.maximum(np.convolve(hz, np.ones(240) / 240, "same"), 1) / 440)


def key_db(audio, key, start_s, end_s):
    part = cut(audio[0], start_s, end_s)
    probe = np.exp(2j * np.pi * 440 * 2 ** ((key - 69) / 12) * np.arange(len(part)) / RATE) * np.hanning(len(part))
    return 20 * np.log10(abs(part @ probe) / len(part) + 1e-12)


def click_db(audio, start_s, end_s):
    """The highest peak above 3 kHz, where a low sine has nothing, against the sine's own peak."""
    treble = sosfiltfilt(butter(6, 3000, "high", fs=RATE, output="sos"), audio)
    return 20 * np.log10(np.abs(cut(treble, start_s, end_s)).max() / np.abs(audio).max())


def curve(*steps):
    return Curve(*np.array(steps, float).T)


def mono(instrument, glide_s=0.1):
    return replace(instrument, glide_s=glide_s)


@pytest.mark.parametrize("start", [1, 12_345, tracks.BLOCK - 1, tracks.BLOCK])
def test_onsets_are_exact_to_the_sample(track_of, pluck, start):
    audio = render_track(track_of((start / RATE, 1.0, 60)), pluck)
    assert np.argmax(audio[0] != 0) == start


def test_threads_change_no_bit_and_block_size_no_sound(track_of, synth, monkeypatch):
    random = np.random.default_rng(0)
    notes = [(start, start + random.random(), random.integers(40, 70)) for start in random.random(40) * 2]
    track = track_of(*notes, bend_semitones=curve((0, 0), (0.7, 1), (0.72, 2)), pan=curve((0, 0), (1.36, 1)))
    for instrument in (synth, mono(synth)):
        one, three = (render_track(track, instrument, threads=threads) for threads in (1, 3))
        assert np.array_equal(one, three)
        with monkeypatch.context() as patch:
            patch.setattr(tracks, "BLOCK", 1000)
            np.testing.assert_allclose(render_track(track, instrument), one, atol=1e-4)


def test_a_note_depends_on_the_seed_and_on_no_other_note(track_of, pad):
    alone = render_track(track_of((5, 5.5, 60)), pad)
    after_another = render_track(track_of((0, 0.1, 72), (5, 5.5, 60)), pad)
    assert np.array_equal(cut(alone, 5, 6), cut(after_another, 5, 6))
    assert not np.allclose(alone[:, : 6 * RATE], render_track(track_of((5, 5.5, 60)), pad, seed=1)[:, : 6 * RATE])


@pytest.mark.parametrize("name", ["bend_semitones", "gain", "pan", "modulation", "pressure"])
@pytest.mark.parametrize("gap_s", [0.001, 0.0107, 0.21])
def test_no_controller_clicks(track_of, sine, name, gap_s):
    times_s = np.arange(0, 1, gap_s)
    jumps = Curve(times_s, np.random.default_rng(0).permutation(len(times_s)) % 2.0)
    assert click_db(render_track(track_of((0, 1, 57), **{name: jumps}), sine), 0.1, 0.95) < -50


def test_a_coarse_sweep_comes_out_as_a_line(track_of, sine):
    times_s = np.arange(0, 1.01, 0.05)
    pitch = keys_over_time(render_track(track_of((0, 1, 57), bend_semitones=Curve(times_s, 12 * times_s)), sine))
    assert np.abs(cut(pitch[:RATE] - 57 - 12 * np.arange(RATE) / RATE, 0.1, 0.9)).max() < 0.1


def test_a_note_starts_with_the_bend_and_volume_sent_with_it(track_of, pluck):
    late = track_of((0.5, 1, 57), bend_semitones=curve((0, 2), (0.5, 0)), gain=curve((0, 0), (0.5, 1)))
    np.testing.assert_allclose(render_track(late, pluck), render_track(track_of((0.5, 1, 57)), pluck), atol=1e-6)


def test_volume_pan_and_pressure_set_the_levels(track_of, sine):
    track = track_of(
        (0, 2, 57), gain=curve((0, 1), (0.5, 0.5)), pan=curve((0, 0), (1, -1)), pressure=curve((0, 0), (1.5, 1))
    )
    audio = render_track(track, sine)
    levels = np.array([level_db(audio, start + 0.1, start + 0.4) for start in (0, 0.5, 1, 1.5)])
    assert np.diff(levels) == pytest.approx([-6, 0, 3], abs=0.2)
    assert level_db(audio[1], 1.1, 2) < levels[2] - 100


@pytest.mark.parametrize("name", ["modulation", "pressure"])
def test_the_wheel_and_aftertouch_bring_in_vibrato(track_of, sine, name):
    pitch = keys_over_time(render_track(track_of((0, 2, 69), **{name: curve((0, 0), (1, 1))}), sine))
    assert np.ptp(cut(pitch, 0.2, 0.9)) < 0.05
    assert np.ptp(cut(pitch, 1.1, 1.9)) == pytest.approx(1, abs=0.1)


def test_mpe_bends_one_note_and_leaves_a_released_one_alone(track_of, sine):
    track = track_of((0, 1, 60, 100, 1), (0, 0.5, 72, 100, 2), (0.5, 1, 48, 100, 2))
    track = replace(track, expression={2: Expression(bend_semitones=curve((0, 3), (0.5, -2)))})
    audio = render_track(track, sine)
    assert min(key_db(audio, 60, 0.1, 0.45), key_db(audio, 75, 0.1, 0.45)) > key_db(audio, 63, 0.1, 0.45) + 40
    assert key_db(audio, 75, 0.52, 0.65) > key_db(audio, 70, 0.52, 0.65) + 30
    assert key_db(audio, 46, 0.6, 1) > key_db(audio, 48, 0.6, 1) + 20


def test_overlapping_notes_glide_there_and_back(track_of, sine):
    audio = render_track(track_of((0, 1.5, 57), (0.5, 1, 69)), mono(sine))
    times_s = np.arange(audio.shape[1]) / RATE - 1 / BLOCKS_PER_S  # a voice reaches a bend one of its blocks later
    expected = np.interp(times_s, [0.5, 0.6, 1, 1.1], [57, 69, 69, 57])
    assert np.abs(cut(keys_over_time(audio) - expected, 0.1, 1.4)).max() < 0.3
    assert click_db(audio, 0.1, 1.4) < -60


def test_a_glide_has_no_second_attack_but_a_detached_note_has(track_of, synth):
    def attack_db(first_end_s, key=62):
        audio = render_track(track_of((0, first_end_s, 57), (0.5, 1, key)), mono(synth))
        return level_db(audio, 0.5, 0.55) - level_db(audio, 0.4, 0.45)

    assert abs(attack_db(0.51)) < 0.5
    assert attack_db(0.5) > 5
    assert attack_db(0.51, key=57) > 5


def test_a_legato_line_outlives_a_sound_that_decays(track_of, pluck):
    audio = render_track(track_of(*((n, n + 1.1, 50 + n) for n in range(4))), mono(pluck))
    assert level_db(audio, 3, 4) == pytest.approx(level_db(audio, 0, 1), abs=2)


def test_a_chord_sent_to_a_mono_sound_keeps_every_note(track_of, sine):
    chords = [(0.004 * n, 0.55, key) for n, key in enumerate((60, 64, 67))] + [(0.5, 1.2, key) for key in (62, 65, 69)]
    audio = render_track(track_of(*chords), mono(sine))
    for span, sounding, absent in (((0.1, 0.5), (60, 64, 67), 62), ((0.7, 1.1), (62, 65, 69), 60)):
        assert min(key_db(audio, key, *span) for key in sounding) > key_db(audio, absent, *span) + 30


@pytest.mark.parametrize("length_s", [0.2, 0.253, 4.0], ids=["detached", "touching", "pedalled"])
@pytest.mark.parametrize("key", [28, 36, 43])
def test_repeated_low_notes_are_even_and_hold_in_mono(track_of, sine, synth, key, length_s):
    starts_s = 0.253 * np.arange(10) + np.random.default_rng(0).uniform(0, 0.01, 10)
    for instrument in (sine, synth, mono(sine)):
        audio = render_track(track_of(*((start, min(start + length_s, 3), key) for start in starts_s)), instrument)
        assert np.ptp([level_db(audio, start, start + 0.2) for start in starts_s]) < 1
        assert level_db(audio, 0, 3) - level_db(np.stack([audio.mean(axis=0)] * 2), 0, 3) < 1


def test_a_key_struck_again_under_the_pedal_neither_piles_up_nor_clicks(track_of, sine):
    audio = render_track(track_of(*((0.11 * n, 4, 64) for n in range(30))), sine)
    assert level_db(audio, 3.6, 4) == pytest.approx(level_db(audio, 0.02, 0.1), abs=0.5)
    assert level_db(audio, 1, 3) < level_db(audio, 0.02, 0.1) + 4
    assert click_db(audio, 3.22, 4) < -60


def test_a_key_pressed_twice_sounds_until_its_last_lift(track_of, sine):
    audio = render_track(track_of((0, 2, 60), (0.5, 0.5, 60), (1, 1.2, 60)), sine)
    assert level_db(audio, 1.6, 2) == pytest.approx(level_db(audio, 0.1, 0.5), abs=0.5)


def test_a_note_of_no_length_is_a_short_hit(track_of, pluck):
    hit, note = (render_track(track_of((0, end_s, 60)), pluck) for end_s in (0, 1))
    assert level_db(hit, 0, 0.03) == pytest.approx(level_db(note, 0, 0.03), abs=0.1)
    assert level_db(hit, 0.3, 0.4) < level_db(note, 0.3, 0.4) - 30


def test_stealing_takes_the_oldest_note_but_spares_the_bass(track_of, sine, monkeypatch):
    monkeypatch.setattr(player, "POLYPHONY", 3)
    notes = (0, 2, 48), (0.1, 1, 60), (0.2, 0.6, 64), (0.3, 2, 67), (0.7, 2, 60)
    audio = render_track(track_of(*notes), sine)
    assert min(key_db(audio, key, 0.35, 0.6) for key in (48, 64, 67)) > key_db(audio, 60, 0.35, 0.6) + 40
    assert np.ptp([key_db(audio, key, 1.5, 2) for key in (48, 60, 67)]) < 3


def test_no_tangle_of_notes_leaves_a_voice_stuck(track_of, sine, monkeypatch):
    monkeypatch.setattr(player, "POLYPHONY", 3)
    random = np.random.default_rng(0)
    for case in range(40):
        starts_s, lengths_s = random.integers(0, 12, (2, 20)) * 0.02
        notes = zip(
            starts_s,
            starts_s + lengths_s,
            random.integers(52, 57, 20),
            [100] * 20,
            random.integers(0, 2, 20),
            strict=True,
        )
        instrument, loop_s = mono(sine) if case % 2 else sine, 0.25 if case % 4 > 1 else None
        blocks = tracks.render_blocks([track_of(*notes)], [instrument], 16_000, loop_s=loop_s, threads=1)
        assert len(list(islice(blocks, 5))) == 1


@pytest.mark.parametrize(("ringing", "choked"), [(46, True), (49, False)])
def test_a_closed_hat_chokes_the_open_one_and_nothing_else(track_of, kit, ringing, choked):
    alone = render_track(track_of((0, 0.1, ringing)), kit)
    followed = render_track(track_of((0, 0.1, ringing), (0.2, 0.3, 42)), kit)
    loss_db = level_db(alone, 0.35, 0.5) - level_db(followed, 0.35, 0.5)
    assert loss_db > 40 if choked else abs(loss_db) < 0.1


def test_keys_that_a_kit_lacks_and_empty_tracks_are_silent(track_of, kit):
    assert render_track(track_of((0, 1, 100)), kit).shape == render_track(track_of(), kit).shape == (2, 0)


def test_a_loop_is_what_the_clip_sounds_like_when_it_repeats(track_of, sine, kit, monkeypatch):
    monkeypatch.setattr(tracks, "note_seed", lambda *note: 0)
    notes = (0, 0.2, 36), (0.5, 0.97, 36), (0.3, 1, 60)
    looped = render_track(track_of(*notes), sine, loop_s=1.0)
    twice = [(lap + start, lap + end, key) for lap in (0, 1) for start, end, key in notes]
    np.testing.assert_allclose(looped, cut(render_track(track_of(*twice), sine), 1, 2), atol=1e-5)
    hats = render_track(track_of((0, 0.1, 42), (0.75, 0.8, 46)), kit, loop_s=1.0)
    assert level_db(hats, 0.2, 0.7) < level_db(hats, 0.75, 1) - 60
