"""Fitting a direction, and the gate that a knob must pass."""

import json
from dataclasses import replace

import numpy as np
import pytest

from timbrify import InputError
from timbrify.codec import layout
from timbrify.instrument import Instrument
from timbrify.knobs import CANDIDATES, DIRECTIONS
from timbrify.knobs.envelopes import levels_of
from timbrify_training.instrument.sources.catalogue import held_out
from timbrify_training.instrument.sources.patches import generated_patches
from timbrify_training.probe import directions, gate
from timbrify_training.probe.held_out import notes
from timbrify_training.probe.trials import Sweep, Timbre, Verdict, try_knobs

GOOD = Verdict(0.31, [Sweep("a", [], 0.91, True, 4.9, 1.9)], 0)


def organ(db_per_octave=-6.0):
    note = np.zeros(layout.NOTE_SIZE, np.float32)
    whole = np.flatnonzero(layout.SLOT_RATIOS % 1 == 0)
    levels_of(note)[:, whole] = 10 ** (db_per_octave * np.log2(layout.SLOT_RATIOS[whole]) / 100)
    return note


def test_the_fit_finds_a_planted_direction_and_not_a_quality_that_goes_with_it():
    rng = np.random.default_rng(0)
    octaves = rng.uniform(0, 2, 200)
    qualities = rng.uniform(0.1, 1, (200, 7))
    qualities[:, 0], qualities[:, 5] = 440 * 2**octaves, octaves + rng.normal(size=200)
    sounds = np.array(
        [organ(-12 + 3 * each + 0.5 * noise) for each, noise in zip(octaves, qualities[:, 5], strict=True)]
    )
    fitted = directions._brightness(directions.Measured(sounds, np.full(200, 69), qualities))
    assert fitted["tilt_db"] == pytest.approx(3 * np.log2(directions.TILT_RATIOS), abs=0.05)


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"spearman": 0.89}, "order"),
        ({"audible": False}, "amount"),
        ({"cents": 5.1}, "pitch"),
        ({"decibels": 2.1}, "loudness"),
    ],
)
def test_each_limit_can_fail(change, failure):
    assert GOOD.failures == []
    assert replace(GOOD, sweeps=[GOOD.sweeps[0]._replace(**change)]).failures == [failure]


def test_only_knobs_that_pass_are_written(tmp_path):
    backwards = {"brightness": DIRECTIONS["brightness"] | {"darker_octaves": -1, "brighter_octaves": -0.3}}
    tried, timbre = DIRECTIONS | backwards, Timbre("organ", Instrument.from_note(organ(), 60), 60)
    verdicts = try_knobs([timbre], tried, {"brightness": 0.5, "attack": 0.5, "noise": 0.29}, count=1)
    assert [verdict.failures for verdict in verdicts.values()] == [["order", "amount"], [], ["probe"]]
    gate.write_verdicts(verdicts, tried, tmp_path)
    assert json.loads((tmp_path / "directions.json").read_text())["knobs"] == {"attack": DIRECTIONS["attack"]}
    assert "fails: probe" in gate.table(verdicts)


def test_a_probe_that_only_names_the_common_class_does_not_open_the_gate(tmp_path):
    with pytest.raises(InputError, match="timbrify-train probe"):
        gate.read_margins(tmp_path)
    finding = {"chance": 0.5, "audio": {"accuracy": 0.9, "balanced": 0.5}}
    (tmp_path / "probe.json").write_text(json.dumps({"version": 1, "findings": dict.fromkeys(CANDIDATES, finding)}))
    assert gate.read_margins(tmp_path) == dict.fromkeys(CANDIDATES, 0)


def test_held_out_notes_keep_their_source_as_their_group_and_state_their_labels():
    source = next(each for each in generated_patches() if held_out(each) and each.family == "synth bass")
    clips = list(notes([source]))
    assert {clip.group for clip in clips} == {source.group}
    assert [clip.labels["instrument"].name for clip in clips[:3]] == ["bass"] * 3
    assert [label.name for clip in clips[3:] for label in clip.labels.values()] == ["quiet", "loud", "low", "not low"]
    assert np.abs(clips[3].audio).max() < np.abs(clips[4].audio).max()
