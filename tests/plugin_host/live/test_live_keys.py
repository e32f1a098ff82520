import gc
from dataclasses import replace

import mido
import numpy as np
import pytest

from timbrify.midi import read_midi
from timbrify.playback import render_track
from timbrify_host.live import keyboard
from timbrify_host.live.stage import CEILING

RATE = 48_000


def cut(audio, start_s, stop_s):
    return audio[:, round(start_s * RATE) : round(stop_s * RATE)]


def hz(audio):
    return np.abs(np.fft.rfft(audio[0] * np.hanning(audio.shape[1]), 4 * RATE)).argmax() / 4


def level(audio):
    return np.sqrt(np.mean(audio**2, axis=1))


def roughness(audio):
    """A click stands out in the third difference, where low sines all but vanish."""
    return np.abs(np.diff(audio, 3)).max()


def test_live_is_the_offline_render_of_the_same_messages(rig, sine, tmp_path):
    events = [(0, 0xB0, 7, 80), (0, 0xB0, 10, 30), (0, 0xE0, 0, 80), (0.05, 0x90, 57, 100), (0.1, 0xB0, 64, 127)]
    events += [(0.15, 0x80, 57, 0), (0.2, 0x90, 64, 60), (0.25, 0x90, 57, 110), (0.3, 0x90, 57, 0)]
    events += [(0.35, 0x80, 64, 0), (0.45, 0xB0, 64, 0)]
    ticks = np.diff([0] + [round(at * 960) for at, *_ in events]).tolist()
    track = mido.MidiTrack(mido.Message.from_bytes(data, time) for (_, *data), time in zip(events, ticks, strict=True))
    mido.MidiFile(tracks=[track]).save(tmp_path / "a.mid")
    offline = render_track(read_midi(tmp_path / "a.mid").tracks[0], sine)
    rig.sound(sine)
    live = rig.play(1.2, events)
    assert np.abs(offline).max() > 0.05
    np.testing.assert_allclose(live[:, : offline.shape[1]], offline, atol=2e-4)


def test_each_channel_has_its_sound_or_else_the_first_one(rig, sine, twelfth):
    rig.sound(sine)
    rig.sound(twelfth, 1)
    audio = rig.play(1.5, [e for n in range(3) for e in ((n / 2, 0x90 + n, 57, 100), (n / 2 + 0.3, 0x80 + n, 57, 0))])
    assert [hz(cut(audio, n / 2, n / 2 + 0.3)) for n in range(3)] == pytest.approx([220, 660, 220], abs=1)


def test_a_new_sound_takes_over_with_no_click_and_no_stuck_note(rig, sine, twelfth):
    rig.sound(sine)
    before = rig.play(0.3, [(0, 0x90, 57, 100)])
    rig.sound(twelfth)
    held = rig.play(0.2)
    assert roughness(np.hstack([before[:, -2000:], held])) < 2 * roughness(before[:, -2000:])
    after = rig.play(1.2, [(0, 0x80, 57, 0), (0.2, 0x90, 57, 100), (0.5, 0x80, 57, 0)])
    assert hz(cut(after, 0.25, 0.5)) == pytest.approx(660, abs=1)
    assert rig.stage.report().voices == 0


def test_controllers_move_without_a_click(rig, sine):
    rig.sound(sine)
    moves = [(0.2, 0xB0, 7, 50), (0.2, 0xB0, 10, 0), (0.4, 0xB0, 101, 0), (0.4, 0xB0, 100, 0), (0.4, 0xB0, 6, 12)]
    audio = rig.play(0.8, [(0, 0x90, 57, 100), *moves, (0.4, 0xE0, 0, 0)])
    assert level(cut(audio, 0.3, 0.4)) == pytest.approx([level(cut(audio, 0.1, 0.2))[0] * 2**0.5 / 4, 0], abs=1e-3)
    assert hz(cut(audio, 0.5, 0.8)) == pytest.approx(110, abs=1)
    assert roughness(cut(audio, 0.15, 0.8)) < 2e-4


def test_an_mpe_zone_bends_each_note_alone_in_the_masters_sound(rig, sine, twelfth):
    rig.sound(sine)
    rig.sound(twelfth, 9)
    zone = [(0, 0xB0, 101, 0), (0, 0xB0, 100, 6), (0, 0xB0, 6, 15)]
    audio = rig.play(0.4, [*zone, (0, 0xE1, 0, 0), (0, 0xE9, 0, 80), (0.01, 0x99, 57, 100)])
    assert hz(audio) == pytest.approx(440, abs=1)


def test_mono_mode_glides_one_voice(rig, sine):
    rig.sound(sine)
    audio = rig.play(0.6, [(0, 0xB0, 126, 1), (0.01, 0x90, 57, 100), (0.2, 0x90, 69, 100)])
    assert rig.stage.report().voices == 1
    assert hz(cut(audio, 0.3, 0.6)) == pytest.approx(440, abs=1)


def test_sostenuto_holds_only_the_keys_that_were_down(rig, sine):
    rig.sound(sine)
    events = [(0, 0x90, 57, 100), (0.05, 0xB0, 66, 127), (0.1, 0x90, 69, 127), (0.15, 0x80, 57, 0), (0.15, 0x80, 69, 0)]
    assert hz(cut(rig.play(1, events), 0.7, 1)) == pytest.approx(220, abs=1)
    assert rig.stage.report().voices == 1


@pytest.mark.parametrize("ending", ["stop", "panic", [0xFC], [0xB0, 120, 0]])
def test_stop_and_panic_silence_held_and_pedalled_notes(rig, sine, ending):
    rig.sound(sine)
    rig.play(0.2, [(0, 0xB0, 64, 127), (0, 0x90, 57, 100), (0, 0x90, 57, 100), (0, 0x90, 60, 100), (0.1, 0x80, 60, 0)])
    if isinstance(ending, str):
        rig.stage.stop(ending == "panic")
    audio = rig.play(0.8, [] if isinstance(ending, str) else [(0, *ending)])
    assert not cut(audio, 0.03 if ending == "panic" else 0.7, 0.8).any()


def test_a_mapped_note_makes_no_sound_but_is_reported(rig, sine):
    rig.sound(sine)
    rig.stage.set_mapped(frozenset([b"\x9f\x24"]))
    assert not rig.play(0.1, [(0, 0x9F, 36, 100)]).any()
    assert [heard.message for heard in rig.stage.report().heard] == [b"\x9f\x24\x64"]


def test_any_bytes_leave_it_sound_and_under_the_ceiling(rig, sine):
    rng = np.random.default_rng(0)
    rig.sound(sine)
    rig.sound(replace(sine, glide_s=0.05), 3)
    controls = [1, 5, 6, 7, 38, 64, 65, 66, 100, 101, 121, 123, 126, 127]
    messages = [rng.integers(256, size=rng.integers(5)).tolist() for _ in range(600)]
    messages += [[0xB0 + rng.integers(16), rng.choice(controls), rng.choice([0, 2, 6, 127])] for _ in range(1500)]
    messages += [[rng.choice([0x80, 0x90]) + rng.integers(16), rng.integers(70, 76), 127] for _ in range(600)]
    gc.disable()
    try:
        # A kernel's first compilation, or a thread of an earlier test, also makes cycles, but not in every round.
        for _ in range(4):
            gc.collect()
            audio = rig.play(0.6, [(rng.uniform(0, 0.5), *message) for message in messages])
            rig.stage.stop(False)
            rig.play(0.8)
            if (cycles := gc.collect()) == 0:
                break
        assert cycles == 0, "the audio process never collects cycles"
    finally:
        gc.enable()
    assert np.abs(audio).max() == pytest.approx(CEILING)
    assert rig.stage.report().voices == 0


def test_a_keyboard_plays_the_nearest_layer_until_the_right_one_comes(sine):
    layered = replace(sine, notes=np.repeat(sine.notes, 2, axis=1), velocities=(36, 124))
    layers = keyboard.layers_of(layered)
    assert layers[:2] == [96, 32]
    assert sorted(layers) == [*range(32, 129, 8)]
    board = keyboard.Keyboard.of(layered)
    loud, soft = (next(keyboard.prepare(layered, layer, RATE)) for layer in (96, 32))
    board.tones.add(loud)
    assert board.tone(3, 32, RATE) is loud[3][2]
    board.tones.add(soft)
    assert board.tone(3, 32, RATE) is soft[3][2]
