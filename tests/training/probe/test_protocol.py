"""The probe on vectors whose answer is known."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timbrify import InputError
from timbrify_training.embedders import Embedder
from timbrify_training.probe import protocol
from timbrify_training.probe.clips import Clip, DataSet, Label
from timbrify_training.probe.protocol import FOLDS, Rows, examine, folds_of, probe
from timbrify_training.probe.tables import write_results

GROUPS = np.repeat(np.arange(60), 5)
LABELS = np.array(list("abc"))[GROUPS % 3]


def vectors(signal=0.0, artist=0.0, turn=0, seed=0):
    """The label is on an axis of its own, and each group has a place of its own."""
    rng = np.random.default_rng(seed)
    return (
        signal * np.eye(80)[(GROUPS + turn) % 3]
        + artist * rng.normal(size=(60, 80))[GROUPS]
        + rng.normal(size=(300, 80))
    )


def rows(text, audio):
    return Rows(LABELS, GROUPS.astype(str), text, audio)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 11)), max_size=60), st.integers(0, 9))
def test_no_group_is_in_two_folds(more, seed):
    labels, groups = np.array([*((label, group) for label in range(3) for group in range(FOLDS)), *more]).astype(str).T
    folds = folds_of(labels, groups, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert set(folds) == set(range(FOLDS))


def test_an_embedder_that_knows_only_the_artist_is_at_chance_unless_groups_leak(monkeypatch):
    artists = rows(None, vectors(artist=5))
    honest = examine(artists)
    assert honest.audio.accuracy < 0.5 and honest.shuffled == pytest.approx(1 / 3, abs=0.1)
    monkeypatch.setattr(protocol, "folds_of", lambda labels, groups, seed: np.arange(len(labels)) % FOLDS)
    leaking = examine(artists)
    assert leaking.audio.accuracy > 0.9 and leaking.shuffled > 0.9


def test_the_gap_and_transfer_tell_three_embedders_apart():
    text = vectors(20, seed=1)
    aligned, turned, deaf = (examine(rows(text, audio)) for audio in (vectors(20), vectors(20, turn=1), vectors()))
    assert aligned.text.accuracy == deaf.text.accuracy > 0.95
    assert aligned.audio.margin == pytest.approx(aligned.audio.accuracy - 1 / 3)
    assert abs(aligned.gap) < 0.05 and aligned.transfer.accuracy > 0.95
    assert abs(turned.gap) < 0.05 and turned.transfer.accuracy < 0.05
    assert deaf.gap > 0.5 and deaf.audio.spread > 0
    assert aligned.shuffled == pytest.approx(1 / 3, abs=0.1)


def test_a_common_class_shows_in_the_majority_and_not_in_the_balanced_accuracy():
    labels = np.where(GROUPS == 0, "rare", np.where(GROUPS % 10 == 1, "few", "most"))
    found = examine(Rows(labels, GROUPS.astype(str), None, vectors()))
    assert (found.classes, found.dropped, found.chance) == ({"few": 30, "most": 265}, ("rare",), 0.5)
    assert found.majority == pytest.approx(265 / 295, abs=0.01)
    assert found.audio.accuracy > 0.7 and found.audio.balanced < 0.6


def test_a_data_set_goes_to_a_table_json_and_two_plots(tmp_path):
    heard, audio = [], vectors(20)[::3]
    clips = [
        Clip(vector, 1, str(group), {"$kind$": Label(label, label), "lonely": Label("one", "one")})
        for vector, group, label in zip(audio, GROUPS[::3], LABELS[::3], strict=True)
    ]
    data = DataSet("made up", ("$kind$", "lonely"), clips, {"tempo": "It has none."})
    embedder = Embedder(
        "toy", lambda texts: np.eye(80)[[ord(t[0]) % 97 for t in texts]], lambda c, _: heard.extend(c) or c
    )
    write_results(probe(embedder, data), tmp_path)
    saved = json.loads((tmp_path / "probe.json").read_text())
    assert len(heard) == len(clips) and saved["findings"]["$kind$"]["text"]["accuracy"] == 1
    assert list(saved["unlabelled"]) == ["tempo", "lonely"]
    assert "Not probed: tempo. It has none." in (tmp_path / "probe.md").read_text()
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["accuracy", "margin"]
    with pytest.raises(InputError, match=r'no "tempo". It has none'):
        probe(embedder, data, ["tempo"])
    with pytest.raises(InputError, match="no attribute that can be probed"):
        probe(embedder, data, ["lonely"])
