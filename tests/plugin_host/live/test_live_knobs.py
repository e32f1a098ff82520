from dataclasses import replace

import numpy as np
import pytest

from timbrify.knobs.turning import turned
from timbrify_host.live.keyboard import Keyboard, layers_of, prepare, renewal

RATE = 48_000


def harmonics(audio):
    window = audio[0, -RATE // 2 :] * np.hanning(RATE // 2)
    return np.abs(np.fft.rfft(window))[[110, 330]]


def turn(rig, instrument, number):
    """Only the first piece, as while a knob keeps turning."""
    rig.stage.renew_tones(0, next(renewal(instrument, [(57, 100)], RATE)), number)


def test_a_held_note_follows_a_sweep_without_a_click_and_ends_as_a_new_note_would(rig, twelfth):
    rig.sound(twelfth)
    heard = [rig.play(0.6, [(0, 0x90, 57, 100)])]
    for number, position in enumerate(np.linspace(0, -1, 21)[1:], 1):
        turn(rig, turned(twelfth, {"brightness": position}), number)
        heard.append(rig.play(0.02))
    heard.append(rig.play(0.6))
    before, after = harmonics(heard[0]), harmonics(heard[-1])
    assert after[1] / after[0] < 0.4 * before[1] / before[0]
    fresh = rig.play(1.6, [(0, 0x80, 57, 0), (0.5, 0x90, 57, 100)])
    assert harmonics(fresh) == pytest.approx(after, rel=0.1)
    corners = np.abs(np.diff(np.concatenate(heard, axis=1)[:, RATE // 4 :], 2))
    assert corners.max() < 1.5 * corners[:, : RATE // 4].max()


def test_the_release_knob_reaches_a_held_note_and_wakes_no_released_one(rig, sine):
    rig.sound(sine)
    ringing = turned(sine, {"release": 1})
    rig.play(0.3, [(0, 0x90, 57, 100), (0.2, 0x80, 57, 0)])
    turn(rig, ringing, 1)
    assert np.abs(rig.play(0.3)[:, 4800:]).max() < 1e-4
    turn(rig, sine, 2)
    rig.play(0.2, [(0, 0x90, 57, 100)])
    turn(rig, ringing, 3)
    assert np.abs(rig.play(0.4, [(0, 0x80, 57, 0)])[:, -4800:]).max() > 0.01


def test_a_turn_ousts_every_older_layer_and_in_the_end_renews_them_all(sine):
    layered = replace(sine, notes=sine.notes.repeat(2, 1), velocities=(88, 104))
    board, wide = Keyboard.of(layered), turned(layered, {"width": 1})
    for layer in layers_of(layered):
        board.tones.add(next(prepare(layered, layer, RATE)))
    pieces = renewal(wide, [(3, 104), (60, 1)], RATE)
    board.tones.add(next(pieces), 1)
    assert [list(board.tones.by_key[key]) for key in (3, 60)] == [[104], [88]]
    for piece in pieces:
        board.tones.add(piece, 1)
    assert all(sorted(layers) == [88, 96, 104] for layers in board.tones.by_key)
    assert all(tone.state["band_side"].any() for layers in board.tones.by_key for tone, _ in layers.values())
