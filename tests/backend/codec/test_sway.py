import numpy as np
import pytest

from timbrify.codec import layout
from timbrify.instrument import Instrument
from timbrify.loudness import loudness_lufs

KEY, RATE = 57, 16000


def played(sway):
    """The fundamental alone, with 30 cents of vibrato."""
    note = np.zeros(layout.NOTE_SIZE, np.float32)
    layout.frames(note)[:, 1] = 1
    note[layout.STATIC["vibrato"]], note[layout.STATIC["sway"]] = 0.77, sway
    return Instrument.from_note(note, KEY).play(KEY, 100, 6, 0, RATE)


def test_sway_makes_a_note_neither_sharp_nor_louder():
    plain, swaying = played(0), played(1)
    power = np.abs(np.fft.rfft(swaying[0] * np.hanning(swaying.shape[1]))) ** 2
    hz = np.average(np.fft.rfftfreq(swaying.shape[1], 1 / RATE), weights=power)
    assert np.abs(swaying).max() > 1.2 * np.abs(plain).max()
    assert 1200 * np.log2(hz / layout.key_hz(KEY)) == pytest.approx(0, abs=1)
    assert loudness_lufs(swaying, RATE) == pytest.approx(loudness_lufs(plain, RATE), abs=0.3)
