"""The clock, the transport and the pads."""

from types import SimpleNamespace

import mido
import numpy as np
import pytest

from timbrify_host.live.clock import Clock
from timbrify_host.live.inbox import Inbox
from timbrify_host.live.pads import HEADROOM, Clip

RATE = 48_000
TICK, START, CONTINUE, STOP, POSITION = 0xF8, 0xFA, 0xFB, 0xFC, 0xF2


def tick_times(bpm, count, start=0.0):
    return start + np.arange(count) * 60 * RATE / bpm / 24


def followed(times):
    clock = Clock(RATE)
    clock.restart(round(times[0]), 0)
    for at in times[1:]:
        clock.tick(round(at))
    return clock


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("bpm", [61.5, 97, 174])
def test_a_clock_that_jitters_by_a_block_gives_the_tempo_and_the_phase(bpm, seed):
    exact = tick_times(bpm, 400)
    clock = followed(exact + np.random.default_rng(seed).uniform(-128, 128, len(exact)))
    assert clock.bpm == pytest.approx(bpm, abs=0.05)
    assert abs(clock.beat_at(exact[-1]) - 399 / 24) * 60 / bpm < 0.002


@pytest.mark.parametrize("jitter", [0, 200])
@pytest.mark.parametrize("bpm", [48.5, 96, 98, 120, 194])
def test_a_new_tempo_is_followed_without_losing_count(bpm, jitter):
    first = tick_times(97, 200)
    exact = np.concatenate([first[:-1], tick_times(bpm, 300, first[-1])])
    clock = followed(exact + np.random.default_rng(0).uniform(-jitter, jitter, len(exact)))
    assert clock.bpm == pytest.approx(bpm, abs=0.1)
    assert clock.count == len(exact) - 1


@pytest.mark.parametrize("lost", [[100], [100, 101, 102], [100, 103], [100, 106], [100, 107], [100, 108, 110, 111]])
def test_lost_and_doubled_ticks_do_not_shift_the_bar(lost):
    exact = tick_times(97, 200)
    for times in (np.delete(exact, lost), np.insert(exact, lost, exact[lost])):
        clock = followed(times)
        assert (clock.bpm, clock.count) == (97, 199)


def ramp(bpm, beats=4):
    """A loop whose left side says how far through it is."""
    frames = round(beats * 60 / bpm * RATE)
    return Clip(np.float32([np.arange(frames) / frames, np.ones(frames)]), beats)


def loop_beat(audio, at_s, beats=4):
    left, right = audio[:, round(at_s * RATE)] / HEADROOM
    assert 0.9 < right < 1.001
    return left / right * beats


def ticks(bpm, start_s, stop_s):
    return [(at_s, TICK) for at_s in np.arange(start_s, stop_s, 60 / bpm / 24)]


def test_a_launch_and_a_stop_wait_for_the_bar(rig):
    rig.stage.load_pad(0, ramp(120), False)
    rig.stage.roll()
    early = rig.play(0.7)
    rig.stage.launch_pad(0)
    audio = np.hstack([early, rig.play(1.8)])
    rig.stage.stop_pad(0)
    assert rig.stage.report().pads[0] == ("stopping", 4)
    audio = np.hstack([audio, rig.play(2)])
    assert not audio[:, : 2 * RATE - 200].any()
    np.testing.assert_array_equal(audio[:, 2 * RATE : 4 * RATE - 200], HEADROOM * ramp(120).audio[:, :-200])
    assert not audio[:, 4 * RATE :].any()
    assert np.abs(np.diff(audio[1])).max() < 0.01


def test_with_the_transport_at_rest_a_launch_begins_the_bar(rig):
    rig.play(0.1)
    rig.stage.load_pad(0, ramp(120), False)
    rig.stage.launch_pad(0)
    assert loop_beat(rig.play(0.6), 0.5) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("jump", [[(STOP,), (POSITION, 6, 0), (CONTINUE,)], [(POSITION, 6, 0)]])
def test_a_loop_stays_in_phase_when_the_daw_jumps(rig, jump):
    beat_s = 60 / 97
    rig.stage.load_pad(0, ramp(97), False)
    rig.stage.launch_pad(0)
    events = [(0.1, START), *ticks(97, 0.1, 1.99), *((2, *message) for message in jump), *ticks(97, 2.003, 4)]
    audio = rig.play(4.3, [*events, (4, STOP)])
    assert loop_beat(audio, 0.1 + 2.5 * beat_s) == pytest.approx(2.5, abs=0.003)
    assert loop_beat(audio, 2.013) == pytest.approx(1.5 + 0.01 / beat_s, abs=0.001)
    assert loop_beat(audio, 2.003 + 3 * beat_s) == pytest.approx(0.5, abs=0.001)
    assert not audio[:, round(4.01 * RATE) :].any()
    assert rig.stage.report().pads[0][0] == "playing"


def test_old_audio_keeps_to_the_grid_at_a_new_tempo_until_the_new_arrives(rig):
    rig.stage.load_pad(0, ramp(120), False)
    rig.stage.set_bpm(150)
    rig.stage.launch_pad(0)
    old = rig.play(1)
    assert [loop_beat(old, 0.1 * step) for step in range(1, 9)] == pytest.approx(np.arange(1, 9) / 4, abs=0.001)
    rig.stage.load_pad(0, ramp(150), True)
    audio = np.hstack([old, rig.play(0.5)])
    assert loop_beat(audio, 1.38) == pytest.approx(3.45, abs=0.001)
    assert audio[1, 200:].min() == pytest.approx(HEADROOM, abs=0.001)


def test_another_take_comes_in_on_the_bar(rig):
    rig.stage.load_pad(0, ramp(120), False)
    rig.stage.launch_pad(0)
    first = rig.play(0.5)
    rig.stage.load_pad(0, Clip(-ramp(120).audio, 4), False)
    audio = np.hstack([first, rig.play(2)])
    assert audio[1, 2 * RATE - 300] == -audio[1, 2 * RATE] == HEADROOM


def test_a_daw_whose_clock_runs_fast_never_leaves_the_loop_behind(rig):
    rig.block = 4096
    rig.stage.load_pad(0, ramp(97), False)
    rig.stage.launch_pad(0)
    audio = rig.play(60, [(0, START), *ticks(97.02, 0, 60)])
    assert abs(loop_beat(audio, 95.1 * 60 / 97.02) - 3.1) * 60 / 97 < 0.002


def test_stamped_midi_keeps_its_spacing_though_callbacks_come_late(rig, monkeypatch):
    rng, inbox, block_s = np.random.default_rng(0), Inbox(), 256 / RATE
    callbacks_s = np.arange(400) * block_s + rng.uniform(0, 0.8 * block_s, 400) * (np.arange(400) % 5 > 0)
    arrivals_s = np.sort(rng.uniform(0.1, 2, 50))
    for now_s, is_note in sorted([(at_s, False) for at_s in callbacks_s] + [(at_s, True) for at_s in arrivals_s]):
        monkeypatch.setattr("timbrify_host.live.inbox.time", SimpleNamespace(perf_counter=lambda s=now_s: 100 + s))
        inbox.receive(mido.Message("note_on")) if is_note else inbox.play(rig.stage, 256)
    played_s = [heard.time_s for heard in rig.stage.report().heard]
    np.testing.assert_allclose(played_s, arrivals_s + block_s, atol=1.5 / RATE)
