import numpy as np
import pytest

from timbrify_training.instrument.qualities import Qualities, measure
from timbrify_training.instrument.sources.source import RATE


def note(hold_s, tail_s, *, key=57, attack_s=0.001, decay_s=1e9, release_s=0.05, cents=0, detune=0, noise=0, tilt=1):
    time = np.arange(round((hold_s + tail_s) * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((key - 69) / 12 + cents / 1200 * np.sin(11 * np.pi * time))) / RATE
    wave = sum(np.sin(n * phase * 2 ** (side / 1200)) / n**tilt for n in range(1, 9) for side in {detune, -detune})
    wave = wave / wave.std() + noise * np.random.default_rng(0).standard_normal(len(time))
    level = np.minimum(time / attack_s, 1) * 10 ** (-time / decay_s - 1.5 * np.maximum(time - hold_s, 0) / release_s)
    return np.tile(0.1 * wave * level, (2, 1)).astype(np.float32)


def measured(**settings):
    return measure(note(3, 0, **settings), note(0.5, 2, **settings), settings.get("key", 57))


@pytest.mark.parametrize(
    ("settings", "field", "expected"),
    [
        ({"attack_s": 0.8}, "attack_s", 0.4),
        ({"decay_s": 0.5}, "decay_s", 0.5),
        ({"decay_s": 8}, "decay_s", 8),
        ({"release_s": 0.7}, "release_s", 0.7),
        ({"release_s": 4}, "release_s", 4),
        ({"cents": 25}, "vibrato_cents", 25),
        ({"cents": 25, "key": 45}, "vibrato_cents", 25),
        ({"noise": 0.1}, "noise_db", -20),
        ({"tilt": 0}, "brightness_hz", 220 * 4.5),
    ],
)
def test_a_known_setting_is_recovered(settings, field, expected):
    assert getattr(measured(**settings), field) == pytest.approx(expected, rel=0.12)


@pytest.mark.parametrize("detune", [2, 7, 20])
def test_beating_is_no_decay_swell_or_vibrato(detune):
    beating = measured(detune=detune)
    assert beating.decay_s > 8
    assert beating.attack_s < 0.02
    assert beating.vibrato_cents < 6


def test_width_is_decorrelation_and_not_panning():
    held, released = note(3, 0), note(0.5, 2)
    panned = held * np.array([[1], [0.2]], np.float32)
    unrelated = np.stack([held[0], note(3, 0, key=58)[0]])
    assert measure(panned, released, 57).width_db == -40
    assert measure(unrelated, released, 57).width_db > -1


def test_silence_measures_as_finite_and_vectors_round_trip():
    vector = measure(0 * note(3, 0), 0 * note(0.5, 2), 60).vector()
    assert np.isfinite(vector).all()
    assert (Qualities.from_vector(vector).vector() == vector).all()
