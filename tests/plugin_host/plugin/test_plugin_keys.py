"""Notes, against the voices that `timbrify render` plays."""

import subprocess
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from plugin_hosts import ATTACK, BEND_RANGE, BRIGHTNESS, GAIN, GLIDE, RELEASE, VOICES, Clap, DawDreamer, chunk_of, notes
from scipy.signal import hilbert

from timbrify.codec import layout
from timbrify.playback import render_track
from timbrify.sample_bank import levels_db
from timbrify.score import NOTE, Track
from timbrify_training.instrument.scorecard.measures import RATE as SCORECARD_RATE
from timbrify_training.instrument.scorecard.measures import distance_db

RATE = 48_000


def keys_over_time(audio, step_s=0.05, rate=RATE):
    hz = np.diff(np.unwrap(np.angle(hilbert(audio[0])))[:: round(rate * step_s)]) / step_s / (2 * np.pi)
    return 69 + 12 * np.log2(np.maximum(hz, 1) / 440)


def tenths_db(audio):
    return levels_db(audio, RATE, 0.1)


@pytest.mark.parametrize(("rate", "block"), [(44_100, 37), (48_000, 1021), (96_000, 333)])
def test_notes_start_on_their_sample_and_in_tune_at_any_rate_and_block(host, state_of, sine, rate, block):
    start = 10_007
    rows = [((start + 0.1) / rate, 1, 64)]
    audio, other = (
        host(DawDreamer, rate=rate, block=each, state=state_of(sine)).play(1, rows) for each in (block, 512)
    )
    assert np.flatnonzero(audio[0])[0] == pytest.approx(start, abs=1)
    assert keys_over_time(audio, rate=rate)[7:16] == pytest.approx(64, abs=0.01)
    assert np.array_equal(audio, other)


@pytest.mark.parametrize(("name", "hold_s"), [("pluck", 0.3), ("pad", 20)])
def test_it_is_as_near_to_a_render_as_another_render_is(request, host, state_of, name, hold_s):
    instrument, seconds = request.getfixturevalue(name), hold_s + 1.5
    rows = [(0, hold_s, 45, 90), (0, hold_s, 61, 50), (0.1, hold_s + 0.1, 64, 120), (0.5, hold_s + 0.5, 71, 75)]
    heard = host(DawDreamer, rate=SCORECARD_RATE, state=state_of(instrument)).play(seconds, rows)
    track, frames = Track("", np.array([(*row, 0) for row in rows], NOTE)), heard.shape[1]
    renders = [
        np.pad(render_track(track, instrument, SCORECARD_RATE, seed), ((0, 0), (0, frames)))[:, :frames]
        for seed in range(3)
    ]
    variants_db = np.mean([distance_db(*pair) for pair in combinations(renders, 2)])
    assert np.mean([distance_db(heard, true) for true in renders]) < variants_db + 0.5
    assert 20 * np.log10(heard.std() / np.std(renders)) == pytest.approx(0, abs=1.5)


def test_a_swell_stops_rising_when_its_key_is_let_go(host, state_of, sine):
    swell = replace(sine, notes=sine.notes.copy())
    layout.frames(swell.notes)[..., layout.LEVELS] *= np.minimum(layout.FRAME_TIMES_S, 1)[:, None] ** 0.2
    heard = host(Clap, state=state_of(swell)).play(0.5, notes((0, 0.1, 60)))
    assert tenths_db(heard) == pytest.approx(tenths_db(swell.play(60, 100, 0.1, 0.4)), abs=1)


def test_a_new_instance_plays_at_once_and_every_bounce_is_the_same(host):
    plugin, rows = host(DawDreamer), [(0, 0.2, 60), (1, 1.2, 60), (2, 2.2, 60)]
    audio = plugin.play(3, rows)
    first, second, third = audio.reshape(2, 3, -1)[:, :, : RATE // 5].swapaxes(0, 1)
    assert first.std() > 0.01 and 1e-3 < (first - second).std() / first.std() < 0.5
    assert np.allclose(first, third, atol=1e-4)
    assert np.array_equal(audio, plugin.play(3, rows))


def test_velocity_sets_the_level_as_in_a_render(host, pluck):
    plugin = host(DawDreamer)
    for velocity in (1, 20, 64, 127):
        heard, true = plugin.play(0.3, [(0, 0.3, 60, velocity)]), pluck.play(60, velocity, 0.3, 0)
        assert tenths_db(heard) == pytest.approx(tenths_db(true), abs=0.5)


def test_a_held_note_loops_with_no_click_and_far_keys_do_not_alias(host, state_of, sine):
    plugin = host(Clap, state=state_of(sine))
    audio = plugin.play(9, notes((0, 9, 59)))[:, RATE // 2 :]
    assert np.ptp(tenths_db(audio)) < 0.3 and np.abs(np.diff(audio, 3)).max() < 1e-3 * np.abs(audio).max()
    spectrum = np.abs(np.fft.rfft(plugin.play(2, notes((0, 2, 126)))[0, RATE:] * np.blackman(RATE)))
    assert spectrum.argmax() == pytest.approx(440 * 2 ** (57 / 12), abs=10)
    assert spectrum[:10_000].max() < 1e-3 * spectrum.max()


def test_pedals_hold_notes_and_all_notes_off_ends_them(host, state_of, sine):
    plugin = host(Clap, state=state_of(sine))
    held = plugin.play(2, notes((0, 1, 60)))
    assert tenths_db(held)[9] > -30 > tenths_db(held)[15] + 30
    for pedal in (64, 66):
        assert np.array_equal(
            held, plugin.play(2, [*notes((0, 0.2, 60)), (0.1, 0xB0, pedal, 127), (1, 0xB0, pedal, 0)])
        )
    assert np.array_equal(held, plugin.play(2, [(0, 0xB0, 66, 127), *notes((0, 1, 60))]))
    assert np.array_equal(held, plugin.play(2, [(0, 0x90, 60, 100), (1, 0xB0, 123, 0)]))
    assert not plugin.play(2, [(0, 0x90, 60, 100), (1, 0xB0, 120, 0)])[:, RATE + 500 :].any()


def test_wheels_bend_and_add_vibrato(host, state_of, sine):
    plugin = host(Clap, state=state_of(sine))
    events = [*notes((0, 3, 60)), (0.5, 0xE0, 0, 0), (1, BEND_RANGE, 24), (1, 0xE0, 127, 127)]
    events += [(1.5, 0xE0, 0, 64), (2, 0xB0, 1, 127)]
    keys = keys_over_time(plugin.play(3, events), 0.01)
    assert keys[[25, 75, 125, 175]] == pytest.approx([60, 58, 84, 60], abs=0.03)
    assert np.ptp(keys[220:280]) == pytest.approx(1, abs=0.1)


def test_a_mono_sound_glides_up_and_back_and_any_sound_can_be_made_mono(host, state_of, sine):
    line = notes((0, 1.5, 57), (0.5, 1, 64))
    mono = host(Clap, state=state_of(replace(sine, glide_s=0.2)))
    audio = mono.play(1.5, line)
    assert keys_over_time(audio)[[8, 11, 12, 16, 26]] == pytest.approx([57, 59.6, 61.4, 64, 57], abs=0.1)
    assert np.ptp(tenths_db(audio)[1:]) < 0.5
    assert np.allclose(audio, host(Clap, state=state_of(sine)).play(1.5, [(0, VOICES, 2), (0, GLIDE, 200), *line]))
    assert tenths_db(mono.play(1.5, [(0, VOICES, 1), *line]))[7] == pytest.approx(tenths_db(audio)[7] + 3, abs=0.5)


def test_a_kit_ignores_note_off_and_chokes_its_hats(host, state_of, kit):
    plugin = host(Clap, state=state_of(kit))
    ringing = tenths_db(plugin.play(0.6, notes((0, 0.05, 46))))
    assert ringing == pytest.approx(tenths_db(kit.play(46, 100, 0.6, 0)), abs=1)
    assert tenths_db(plugin.play(0.6, notes((0, 0.05, 46), (0.2, 0.25, 42))))[4] < ringing[4] - 40
    assert not plugin.play(0.2, notes((0, 0.1, 60))).any()


def test_each_knob_does_its_job_and_moves_with_no_click(host, state_of, sine):
    def played(key, *events):
        return host(Clap, state=state_of(sine)).play(2, [*events, *notes((0, 1, key))])

    plain, high = tenths_db(played(48)), tenths_db(played(108))
    quieter = played(48, (0.5, GAIN, -12))
    assert tenths_db(quieter)[[3, 7]] == pytest.approx(plain[[3, 7]] - (0, 12), abs=0.01)
    assert np.abs(np.diff(quieter[:, RATE // 4 : RATE], 2)).max() < 5e-3 * np.abs(quieter).max()
    assert tenths_db(played(108, (0, BRIGHTNESS, -9)))[5] == pytest.approx(high[5] - 9, abs=0.3)
    assert tenths_db(played(48, (0, BRIGHTNESS, -9)))[5] == pytest.approx(plain[5], abs=0.1)
    assert tenths_db(played(48, (0, ATTACK, 500)))[[2, 7]] == pytest.approx(plain[[2, 7]] - (12, 0), abs=1)
    assert tenths_db(played(48, (0, RELEASE, 300)))[14] == pytest.approx(plain[11], abs=3)


def test_a_vst3s_first_parameter_is_its_gain(host):
    plugin = host(DawDreamer)
    loud = plugin.play(0.5, [(0, 0.5, 60)])
    plugin.set("Gain", 40 / 72)
    assert tenths_db(plugin.play(0.5, [(0, 0.5, 60)]))[2:] == pytest.approx(tenths_db(loud)[2:] - 20, abs=0.1)


def test_a_flood_of_notes_keeps_the_bass_and_leaves_nothing_stuck(host, state_of, sine):
    random = np.random.default_rng(0)
    starts, keys = random.uniform(0.05, 0.5, 400).tolist(), random.integers(60, 128, 400).tolist()
    rows = [(0, 1, 36), *((start, start + 0.3, key, 20) for start, key in zip(starts, keys, strict=True))]
    audio = host(Clap, state=state_of(sine)).play(3, notes(*rows))
    assert np.abs(np.fft.rfft(audio[0, RATE // 2 : RATE])).argmax() == round(65.4 / 2)
    assert np.isfinite(audio).all() and not audio[:, -RATE // 10 :].any()


def test_held_keys_go_on_in_a_new_sound_and_instances_are_independent(host, state_of, sine):
    plugin, other = host(Clap), host(Clap)
    before = other.play(0.5, notes((0, 1, 60)))
    plugin.play(0.5, [(0, 0x90, 60, 100)])
    plugin.load(chunk_of(state_of(sine)))
    after = tenths_db(plugin.play(2, fresh=False))
    assert after[1:] == pytest.approx(tenths_db(sine.play(60, 100, 2, 0))[1:], abs=0.5)
    assert np.array_equal(before, other.play(0.5, notes((0, 1, 60))))


def test_the_voices_call_nothing_that_allocates_locks_or_does_io(bundles):
    objects = [bundles.parent / "objects" / f"{name}.cpp.o" for name in ("Keys", "Voice", "Looper", "Interpolator")]

    def symbols(option):
        return set(subprocess.check_output(["nm", option, "--format=just-symbols", *objects], text=True).split())

    maths = "exp expf exp2 sin cos cosf tanf sqrt sqrtf fmod remainder floor memcpy memmove memset"
    assert symbols("-u") - symbols("--defined-only") <= {*maths.split(), "_GLOBAL_OFFSET_TABLE_", "__stack_chk_fail"}
