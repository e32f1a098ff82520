import numpy as np
import pytest
import soundfile

from timbrify_training.instrument.scorecard.drum_judge import features, kick_drop_semitones, shape
from timbrify_training.instrument.scorecard.real_hits import drum_class, real_hits
from timbrify_training.instrument.sources.source import RATE
from timbrify_training.instrument.sources.synth.drums import Drum, Hiss, Tone, strike


def hit(layer):
    return strike(Drum((layer,), 0), 100, RATE, seed=0)


def test_shape_of_a_known_tone():
    attack_s, crest_db, decay_s = shape(hit(Tone(1000, decay_s=0.6, attack_s=0.01, hold_s=0.1)))
    assert attack_s == pytest.approx(0.005, abs=0.001)
    assert crest_db == pytest.approx(3.3, abs=0.2)
    assert decay_s == pytest.approx(0.3, abs=0.01)


def test_features_ignore_level_and_leading_silence():
    hat = hit(Hiss(3000, 9000, 0.3))
    np.testing.assert_allclose(features(np.pad(0.125 * hat, ((0, 0), (500, 0)))), features(hat), atol=1e-3)


def test_only_a_swept_kick_drops():
    assert abs(kick_drop_semitones(hit(Tone(50, 0.5)))) < 0.5
    assert kick_drop_semitones(hit(Tone(50, 0.5, drop=4))) > 12


@pytest.mark.parametrize(
    ("name", "drum"),
    [
        ("BassDrum", "kick"),
        ("Hat Semi-Open", None),
        ("Ride (Custom)", "ride"),
        ("Ride Bell", None),
        ("Hat 1 Op", "open hat"),
    ],
)
def test_classes_from_names(name, drum):
    assert drum_class(name) == drum


def test_hydrogen_kits_are_read_at_the_corpus_rate(tmp_path):
    with pytest.raises(FileNotFoundError, match="hydrogen-drumkits"):
        list(real_hits(tmp_path))
    (tmp_path / "kit").mkdir()
    soundfile.write(tmp_path / "kit" / "k.wav", hit(Tone(100, 0.6)).T, RATE // 2)
    (tmp_path / "kit" / "drumkit.xml").write_text(
        '<kit xmlns="x"><instrument><name>Kick</name><layer><filename>k.wav</filename></layer></instrument></kit>'
    )
    ((kit, drum, audio),) = real_hits(tmp_path)
    assert (kit, drum) == ("kit", "kick")
    assert shape(audio)[2] == pytest.approx(0.4, abs=0.03)
