import json
import sys

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from timbrify.audio_files import write_audio
from timbrify.codec.layout import key_hz
from timbrify.errors import InputError
from timbrify.full.clap import tiny_clap
from timbrify.score import NOTE
from timbrify_training.cli import app
from timbrify_training.embedders import Embedder
from timbrify_training.full.measures import panel
from timbrify_training.full.measures.panel import RATE, Clip, Panel, on_pitch

TIME_S = np.arange(RATE) / RATE
KEYS = {"low": 48, "middle": 60, "high": 72}


def tones(*keys):
    return np.float32([sum(0.2 * np.sin(2 * np.pi * key_hz(key) * TIME_S) for key in keys)] * 2)


def notes(*keys):
    return np.array([(0.2, 0.8, key, 100, 0) for key in keys], NOTE)


def test_a_note_is_on_pitch_only_at_its_own_semitone_and_octave():
    assert [on_pitch(tones(key), notes(60)) for key in (60, 61, 59, 72)] == [[True], [False], [False], [False]]
    assert on_pitch(tones(48, 64, 68), notes(48, 64, 67)) == [True, True, False]
    assert on_pitch(0 * tones(21), notes(21)) == [False]


def test_the_panel_tells_right_clips_from_wrong_ones(tmp_path, monkeypatch):
    def hear(clips, rate):
        return np.array([[on_pitch(clip, notes(key))[0] for key in KEYS.values()] for clip in clips], float)

    class Transcriber:
        def __init__(self, folder):
            pass

        def transcribe(self, audio):
            return [(0.23, 0.8, key) for key in KEYS.values() if on_pitch(audio, notes(key))[0]]

    exact = Embedder("exact", lambda texts: np.array([[text == word for word in KEYS] for text in texts], float), hear)
    monkeypatch.setattr(panel, "load_embedder", lambda name, device: exact)
    monkeypatch.setattr(panel, "Judges", Transcriber)
    for word, key in KEYS.items():
        write_audio(tmp_path / f"{word}.wav", tones(key), RATE)
    true = [Clip(tmp_path / f"{word}.wav", word, notes(key)) for word, key in KEYS.items()]
    always_low = [Clip(true[0].path, clip.path, clip.notes) for clip in true]

    def figures(clips):
        return [row.value for row in Panel(["exact"], tmp_path).rows("made", clips, true)]

    assert figures(list(true)) == pytest.approx([0, 1, 0, 100, 0, 1, 0], abs=1e-9)
    assert figures(always_low) == pytest.approx([5 / 3, 1 / 3, 1 / 3, 100 / 3, 100 / 3, 1 / 3, 1 / 3])


def test_the_shipped_loop_model_is_measured_on_a_folder_of_captions(tmp_path):
    tiny_clap().save(tmp_path / "clap")
    (data := tmp_path / "data").mkdir()
    for key, caption in ((48, "house, 1 bar"), (60, "trap, 1 bar")):
        soundfile.write(data / f"{key}.wav", tones(key).T, RATE)
        (data / f"{key}.txt").write_text(caption)
    command = f"measure-loops {data} -o {tmp_path}/card --embedder clap:{tmp_path}/clap --seconds 3 --steps 1".split()
    assert "Only one clip" in str(CliRunner().invoke(app, command).exception)
    CliRunner().invoke(app, [*command, "--whole"], catch_exceptions=False)
    rows = json.loads((tmp_path / "card/scorecard.json").read_text())["sections"]["loops"]["rows"]
    figures = {row["label"]: row["value"] for row in rows}
    assert figures["Clips"] == 2 and figures["FAD (CLAP), loops"] > 0 and abs(figures["CLAP score, loops"]) <= 1
    assert soundfile.info(tmp_path / "card/0001-made.flac").duration == 3


def test_aesthetics_name_their_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "audiobox_aesthetics.model.aes", None)
    with pytest.raises(InputError, match=r"\[aesthetics\]"):
        Panel([], aesthetics="facebook/audiobox-aesthetics")
