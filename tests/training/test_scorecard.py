import json

import numpy as np
import pytest

from timbrify.errors import InputError
from timbrify_training.instrument.scorecard import measures
from timbrify_training.instrument.scorecard.bench import Bench
from timbrify_training.instrument.scorecard.evaluate import evaluate
from timbrify_training.instrument.scorecard.examples import reverberant_mp3
from timbrify_training.instrument.scorecard.judges import Judges
from timbrify_training.instrument.scorecard.row import Row
from timbrify_training.instrument.scorecard.taggers import frechet_distance, reciprocal_ranks
from timbrify_training.instrument.scorecard.transcription import note_f1, notes_from
from timbrify_training.instrument.scorecard.words import audibly_more
from timbrify_training.instrument.sources.catalogue import held_out
from timbrify_training.instrument.sources.source import RATE

RNG = np.random.default_rng(0)


def tone(hz=220.0, seconds=2.0, am_hz=0.0, depth=0.0):
    time = np.arange(round(seconds * RATE)) / RATE
    wave = sum(np.sin(2 * np.pi * n * hz * time) / n for n in range(1, 12))
    return np.tile(0.2 * wave * (1 + depth * np.sin(2 * np.pi * am_hz * time)), (2, 1)).astype(np.float32)


def noise(seconds=2.0):
    return RNG.standard_normal((2, round(seconds * RATE)), np.float32)


def test_distance_ignores_level_and_sees_pitch():
    assert measures.distance_db(0.1 * tone(), tone()) < 0.01
    assert measures.distance_db(tone(233), tone()) > 5


@pytest.mark.parametrize(
    ("faulty", "measure"),
    [
        (tone(am_hz=4, depth=0.15), "slow"),
        (tone(am_hz=25, depth=0.15), "fast"),
        (tone() + 0.002 * noise()[0], "air"),
        (tone() + np.array([[0.2], [-0.2]]) * tone(), "side"),
    ],
)
def test_each_fault_moves_its_own_texture_measure(faulty, measure):
    gaps = measures.texture_gaps_db(faulty, tone(), 2)
    assert [name for name, gap in gaps.items() if abs(gap) > measures.TEXTURE_LIMITS_DB[name]] == [measure]


def test_tuning_octave_and_onset():
    assert measures.cents_off(tone(220 * 2 ** (7 / 1200)), 57) == pytest.approx(7, abs=0.2)
    assert [measures.octave_off(tone(hz), 57) for hz in (110, 220, 440)] == [-1, 0, 1]
    assert measures.onset_s(np.pad(tone(), ((0, 0), (441, 0)))) == pytest.approx(0.01, abs=2e-4)


def test_clicks_and_loops_are_found():
    spliced = np.concatenate([tone()[:, :-70], tone()], axis=1)
    assert measures.click_db(tone()) < 2 < 10 < measures.click_db(spliced)
    assert measures.repetition(noise(8)) < 0.2 < 0.9 < measures.repetition(np.tile(noise()[:, : 512 * 150], 5))


def test_an_untidy_example_has_a_tail_and_keeps_its_pitch():
    heard = reverberant_mp3(tone(seconds=1))
    assert -40 < measures.levels_db(heard, 0.1)[12] - measures.levels_db(heard, 0.1).max() < -5
    assert abs(measures.cents_off(heard, 57)) < 3


def test_frechet_distance_of_a_shifted_and_scaled_set():
    rows = RNG.standard_normal((40, 100))
    rows -= rows.mean(axis=0)
    assert frechet_distance(rows, 3 * rows + 0.5) == pytest.approx(25 + 4 * rows.var(axis=0, ddof=1).sum())


def test_ties_earn_no_rank():
    assert reciprocal_ranks(np.eye(4)).tolist() == [1] * 4
    assert reciprocal_ranks(np.ones((4, 4))).tolist() == [0.25] * 4


def test_notes_are_read_with_or_without_an_onset_and_scored():
    sounding, onsets = np.zeros((2, 200, 88))
    sounding[20:60, 30], onsets[20, 30], sounding[150:155, 10] = 0.9, 0.9, 0.9
    sounding[90:130, 50] = np.linspace(0.1, 0.6, 40)
    assert sorted(notes_from(sounding, onsets)) == [(20, 60, 30), (106, 129, 50)]
    assert note_f1([(0, 1, 60), (1.2, 2, 62)], [(0.02, 0.5, 60, 100), (1, 2, 62, 100)]) == 0.5


def test_an_inaudible_change_or_a_missing_value_meets_no_target():
    assert audibly_more("attack_s", 0.2, 0.01)
    assert not audibly_more("attack_s", 0.004, 0.001)
    assert not audibly_more("noise_db", -50, -60)
    assert [Row("", value, most=2).met for value in (1, 3, np.nan)] == [True, False, False]


def test_the_codec_rows_are_measured_on_held_out_sources_and_saved(tmp_path):
    bench = Bench(tmp_path, tmp_path)
    assert all(map(held_out, bench.panel))
    bench.panel = [source for source in bench.panel if source.name.startswith("patch/") and source.family == "pluck"][
        :1
    ]
    evaluate(bench, ["codec"])
    mean = json.loads((tmp_path / "scorecard.json").read_text())["sections"]["codec"]["rows"][0]
    assert 0 < mean["value"] < 5
    assert (tmp_path / "codec-worst-1.png").exists()


def test_missing_inputs_are_named_before_any_work(tmp_path):
    with pytest.raises(InputError, match="Choose from codec"):
        evaluate(Bench(tmp_path, tmp_path), ["kodek"])
    with pytest.raises(InputError, match="--judges"):
        evaluate(Bench(tmp_path, tmp_path), ["songs"])
    with pytest.raises(InputError, match=r"nmp\.onnx"):
        Judges(tmp_path)
