"""Loops against the host's transport."""

import numpy as np
import pytest
from plugin_hosts import Clap, DawDreamer, notes, worst_lag

RATE = 48_000


@pytest.mark.parametrize(("rate", "block"), [(44_100, 37), (48_000, 1021), (96_000, 333)])
def test_a_loop_is_within_a_sample_of_the_bar_at_97_bpm(host, ticks, rate, block):
    state, audio = ticks
    heard = host(DawDreamer, rate=rate, block=block, state=state).play(40, bpm=97)
    print(f"lag {worst_lag(heard, audio[97], 97, 8, rate)} samples")
    assert worst_lag(heard, audio[97], 97, 8, rate) < 1


def test_it_plays_the_file_itself_from_the_downbeat(host, ticks):
    state, audio = ticks
    assert np.allclose(host(DawDreamer, state=state).play(8), np.tile(audio[120], 2), atol=3e-4)


def test_it_follows_jumps_tempos_and_meters_with_no_click(host, ticks):
    state, audio = ticks
    plugin, pieces = host(Clap, state=state), []
    for bpm, beat, meter in [(97, 1.1, (4, 4)), (97, 1.1, (4, 4)), (97, 803.37, (6, 8)), (120, 2.9, (7, 8))]:
        pieces.append(plugin.play(1.1, bpm=bpm, beat=beat, meter=meter, fresh=False))
        assert worst_lag(pieces[-1], audio[bpm], bpm, 8, beat=beat) < 1
    pieces.append(plugin.play(0.1, fresh=False))
    assert not pieces[-1][:, RATE // 100 :].any()
    assert np.abs(np.diff(np.hstack(pieces), 2)).max() < 1.5 * np.abs(np.diff(audio[97], 2)).max()


@pytest.mark.parametrize("bpm", [70, 108, 150])
def test_at_a_tempo_that_it_lacks_it_keeps_time_and_pitch(host, ticks, bpm):
    heard = host(Clap, state=ticks[0]).play(60 / bpm * 4, bpm=bpm, beat=0)[0]
    rises = np.flatnonzero(np.diff((np.convolve(heard, np.ones(64) / 64, "same") > 0.25).astype(int)))
    starts, ends = rises.reshape(-1, 2).T
    assert starts == pytest.approx(np.arange(16) * 15 / bpm * RATE + 155, abs=25)
    assert np.median(ends - starts) == pytest.approx(300, abs=12)


def test_a_key_plays_it_while_the_song_is_stopped(host, ticks):
    state, audio = ticks
    heard = host(Clap, state=state).play(2, notes((0.5, 1.5, 60)))
    assert np.allclose(heard[:, RATE // 2 : RATE * 3 // 2], audio[120][:, :RATE], atol=3e-4)
    assert not heard[:, : RATE // 2].any() and not heard[:, -RATE // 4 :].any()
