import numpy as np
import pytest

from timbrify_training.instrument.sources.kits import generated_kits, treated
from timbrify_training.instrument.sources.source import RATE

KITS = {kit.name: kit for kit in generated_kits()}


def centroid_hz(hit):
    return np.average(np.fft.rfftfreq(hit.shape[1], 1 / RATE), weights=np.square(np.abs(np.fft.rfft(hit))).sum(0))


def centre_s(hit):
    return np.average(np.arange(hit.shape[1]) / RATE, weights=np.square(hit).sum(0))


@pytest.mark.parametrize("name", [name for name in KITS if name.endswith("/0")])
def test_drums_sit_on_their_general_midi_keys(name):
    kick, snare, closed, opened = (KITS[name].play(key, 100, 0, 0.5) for key in (36, 38, 42, 46))
    assert len(KITS[name].keys) >= 20
    assert centroid_hz(kick) < 200 < centroid_hz(snare) < centroid_hz(closed)
    assert centre_s(opened) > 2 * centre_s(closed)
    assert np.std(closed) < 0.3 * np.std(kick)


def test_every_key_sounds_at_once():
    kit = KITS["kit/house/0"]
    for key in kit.keys:
        hit = kit.play(key, 100, 0.1, 0.1)
        assert hit.shape == (2, RATE // 5) and hit.dtype == np.float32
        assert np.abs(hit[:, : RATE // 100]).max() > 0.1 * np.abs(hit).max() > 0


def test_a_909_kick_falls_in_pitch():
    crossings = np.flatnonzero(np.diff(np.signbit(KITS["kit/909/0"].play(36, 100, 0, 0.25)[0, 200:])))
    half_periods = np.diff(crossings)
    assert half_periods[-1] > 2 * half_periods[0]


def test_treatments_do_what_their_words_say():
    kit = KITS["kit/linn/0"]
    variants = {variant.traits[0][0]: variant for variant in (treated(kit, seed) for seed in range(10))}
    assert all(variant.group == kit.group and variant.names[0].startswith(word) for word, variant in variants.items())

    def ratio(measure, word, key):
        return measure(variants[word].play(key, 100, 0, 0.6)) / measure(kit.play(key, 100, 0, 0.6))

    assert max(ratio(centroid_hz, word, 42) for word in ("dark", "dusty", "pitched-down")) < 0.9
    assert min(ratio(centroid_hz, word, 38) for word in ("crisp", "pitched-up")) > 1.1
    assert ratio(centre_s, "punchy", 45) < 0.9
    assert ratio(centre_s, "distorted", 36) > 1.2
