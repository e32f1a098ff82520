import io
import os
import tarfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile

from timbrify_training.instrument.sources.archives import archive
from timbrify_training.instrument.sources.catalogue import catalogue, evaluation_only, held_out
from timbrify_training.instrument.sources.recordings import recorded_instruments
from timbrify_training.instrument.sources.soundfonts import FOLDER, TIM
from timbrify_training.instrument.sources.source import RATE

SOURCES = catalogue(Path("nowhere"))


def strongest_hz(audio):
    return np.abs(np.fft.rfft(audio.mean(axis=0), 4 * RATE)).argmax() / 4


def test_names_are_unique_and_home_keys_playable():
    assert len({source.name for source in SOURCES}) == len(SOURCES)
    assert all(source.home_key in source.keys and source.names for source in SOURCES)


def test_groups_are_held_out_whole_and_every_family_is_trained_on():
    sides = defaultdict(set)
    for source in SOURCES:
        sides[source.group].add(held_out(source))
    assert all(len(side) == 1 for side in sides.values())
    assert 0.03 < np.mean([held_out(source) for source in SOURCES]) < 0.06
    assert {source.family for source in SOURCES if not held_out(source)} == {source.family for source in SOURCES}
    assert all(held_out(source) and source.group not in sides for source in evaluation_only())


def test_a_recording_is_trimmed_repitched_prolonged_and_damped(tmp_path):
    path, file = archive(tmp_path, "cello"), io.BytesIO()
    tone = 0.5 * np.sin(2 * np.pi * 65.406 * np.arange(2 * 48000) / 48000)
    soundfile.write(file, np.concatenate([np.zeros(5000), tone]), 48000, format="WAV")
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as tar:
        member = tarfile.TarInfo("package/C2.wav")
        member.size = file.tell()
        tar.addfile(member, io.BytesIO(file.getvalue()))
    cello = next(source for source in recorded_instruments(tmp_path) if source.name == "tonejs/cello")
    audio = cello.play(35, 100, 3, 1)
    assert audio.shape == (2, 4 * RATE)
    assert np.abs(audio[:, :60]).max() > 0.1
    assert strongest_hz(audio) == pytest.approx(61.74, abs=0.3)
    assert np.abs(audio[:, 3 * RATE - 1000 : 3 * RATE]).max() > 0.45
    assert np.abs(np.diff(audio)).max() < 0.006
    assert np.abs(audio[:, -1000:]).max() < 1e-4


@pytest.mark.skipif(not (FOLDER / TIM.file).exists() and not os.environ.get("CI"), reason="needs TimGM6mb")
def test_a_soundfont_preset_starts_at_once_in_tune_and_stops():
    vibraphone = next(source for source in evaluation_only() if source.name == "tim/0/11")
    held, released = vibraphone.play(69, 100, 3, 0), vibraphone.play(69, 100, 0.5, 2)
    assert strongest_hz(held) == pytest.approx(440, abs=2)
    assert np.abs(held[:, :130]).max() > 0.1 * np.abs(held).max()
    np.testing.assert_allclose(held[:, : RATE // 2], released[:, : RATE // 2], atol=1e-3)
    assert np.abs(released[:, -RATE // 2 :]).max() < 0.1 * np.abs(held[:, 2 * RATE :]).max()
