import numpy as np
import pytest

from timbrify.codec import layout
from timbrify.errors import InputError
from timbrify.timbre.listening import hear


def played(notes, rate=48000, weights=(1, 0.6, 0.4, 0.3, 0.2, 0.15, 0.1), release_s=0.03):
    """Stereo audio of (start_s, key, hold_s), after a second of silence."""
    t = np.arange(6 * rate) / rate - 1
    wave = np.zeros_like(t)
    for start_s, key, hold_s in notes:
        own = t - start_s
        envelope = (own >= 0) * np.exp(-0.5 * own - np.maximum(own - hold_s, 0) / release_s)
        wave += envelope * sum(w * np.sin(2 * np.pi * k * layout.key_hz(key) * own) for k, w in enumerate(weights, 1))
    return np.array([wave, wave], np.float32) / 8


@pytest.mark.parametrize("seed", range(5))
def test_a_note_is_found_at_any_pitch_level_and_rate(seed):
    rng = np.random.default_rng(seed)
    key, rate = int(rng.integers(26, 82)), int(rng.choice([22050, 44100, 96000]))
    heard = hear(played([(0, key + rng.uniform(-0.3, 0.3), 1.5)], rate) * np.float32(10 ** rng.uniform(-3, 0)), rate)
    assert (heard.key, heard.rough, heard.release) == (key, False, True)
    assert 1.1 < layout.FRAME_TIMES_S[heard.frames - 1] < 1.6
    assert layout.frames(heard.note)[4, 1] > 0.9


def test_a_missing_fundamental_is_not_an_octave_error():
    assert hear(played([(0, 36, 2)], weights=(0, 1, 0.8, 0.6, 0.5, 0.4, 0.3)), 48000).key == 36


def test_a_chord_gives_one_of_its_notes_and_none_of_the_others():
    heard = hear(played([(0, key, 2) for key in (60, 64, 67)]), 48000)
    assert heard.key in (60, 64, 67) and heard.rough
    levels_db = 100 * np.log10(layout.frames(heard.note)[20, : layout.SLOTS.stop])
    assert levels_db[5] - levels_db[1] == pytest.approx(20 * np.log10(0.4), abs=3)
    assert levels_db[[0, 2, 4]].max() < -60


def test_a_phrase_gives_its_longest_note():
    heard = hear(played([(0, 60, 0.2), (0.25, 62, 0.2), (0.5, 67, 1.2), (1.75, 64, 0.2)]), 48000)
    assert heard.key == 67 and heard.rough


def test_an_inverted_channel_does_not_cancel():
    assert hear(played([(0, 57, 1)]) * np.array([[1], [-1]], np.float32), 48000).key == 57


@pytest.mark.parametrize("audio", [np.zeros((2, 48000)), np.full((2, 48000), 0.5), np.zeros((2, 0))])
def test_silence_is_refused(audio):
    with pytest.raises(InputError, match="silent"):
        hear(audio.astype(np.float32), 48000)


@pytest.mark.parametrize("samples", [2, 50, 2000, 48000])
def test_a_burst_of_noise_still_gives_a_note(samples):
    noise = np.random.default_rng(samples).normal(size=(2, samples)).astype(np.float32)
    assert np.isfinite(hear(noise, 48000).note).all()
