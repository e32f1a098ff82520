"""Labelled files, the embedders and the command."""

import json
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import soundfile
from typer.testing import CliRunner

from timbrify import InputError
from timbrify_training.embedders import load_embedder
from timbrify_training.probe.commands import app
from timbrify_training.probe.files import listed, magnatagatune

TIMES_S = np.arange(4000) / 16000


def tone(level=0.5, hz=440):
    return np.float32(level * np.sin(2 * np.pi * hz * TIMES_S))


def meter(path, shape):
    """An ONNX model whose embedding is a waveform's mean magnitude."""
    graph = f"""<ir_version: 8, opset_import: ["": 13]> meter (float[{shape}] wave) => (float[1, 1] embedding) {{
        size = Abs(wave)
        embedding = ReduceMean<axes=[-1]>(size)
    }}"""
    onnx.save(onnx.parser.parse_model(graph), path)
    return path


def test_a_list_as_a_spreadsheet_saves_it_is_probed_through_an_onnx_model(tmp_path):
    (tmp_path / "clips").mkdir()
    lines = ["Group ; Path;Label"]
    for number in range(12):
        soundfile.write(tmp_path / "clips" / f"{number}.wav", tone((0.01, 0.5)[number % 2]), 16000)
        lines.append(
            f"{('Band', 'band')[number % 2]} {number // 2} ;clips\\{number}.wav; {('Quiet', 'loud')[number % 2]}"
        )
    (tmp_path / "list.csv").write_text("\r\n".join([*lines, ";;"]), "utf-8-sig")
    embedder = f"onnx:{meter(tmp_path / 'meter.onnx', '1, N')}@8000"
    ran = CliRunner().invoke(app, ["probe", str(tmp_path / "list.csv"), "--embedder", embedder, "-o", str(tmp_path)])
    assert ran.exit_code == 0 and "meter on list.csv" in ran.output
    found = json.loads((tmp_path / "probe.json").read_text())["findings"]["label"]
    assert (found["classes"], found["groups"]) == ({"loud": 6, "quiet": 6}, 6)
    assert (found["audio"]["accuracy"], found["text"], found["transfer"]) == (1, None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\na.wav,x", "columns path, label, group"),
        ("path,label,group\na.wav,x,", "row 2: the group is empty"),
        ("path,label,group\nb.wav,x,1", "row 2: there is no file"),
        ("path,label,group\na.wav,x,1\n./a.wav,x,2", "row 3: ./a.wav is listed before"),
        ("path,label,group\na.wav,caf\xe9,1", "UTF-8"),
    ],
)
def test_a_bad_list_names_its_fault(tmp_path, text, cause):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text(text, "latin-1")
    with pytest.raises(InputError, match=cause):
        listed(tmp_path / "list.csv")


def test_magnatagatune_is_read_in_its_published_layout(tmp_path):
    tags = ["no voice", "guitar", "violins", "loud", "quiet", "chorus", "low"]
    tagged = [
        ["guitar"],
        ["guitar", "loud"],
        ["violins", "quiet", "low"],
        ["guitar", "violins"],
        [],
        ["chorus"],
        ["low"],
    ]
    (tmp_path / "f").mkdir()

    def write(name, table):
        (tmp_path / name).write_text("".join("\t".join(f'"{cell}"' for cell in row) + "\n" for row in table))

    paths = [f"f/song-{number}-0-29.mp3" for number in range(len(tagged))]
    for path in paths[:-1]:
        soundfile.write(tmp_path / path, tone(), 16000)
    (tmp_path / paths[-1]).touch()
    about = [[number, 1, "Song, op. 1", f"Artist {number // 2}", path] for number, path in enumerate(paths)]
    write(
        "clip_info_final.csv",
        [["clip_id", "track_number", "title", "artist", "mp3_path"], *about, [99, 1, "", "X", ""]],
    )
    rows = [[number, *(int(tag in own) for tag in tags), paths[number]] for number, own in enumerate(tagged)]
    write("annotations_final.csv", [["clip_id", *tags, "mp3_path"], *rows])

    skipped = []
    data = magnatagatune(tmp_path, 500, 0, skipped.append)
    clips = list(data.clips)
    assert data.attributes == ("instrument", "timbre", "tempo", "loudness", "octave", "chorus")
    assert len(clips) == 5 and len(skipped) == 1 and "empty" in str(skipped[0])

    def labelled(attribute):
        return Counter((clip.labels[attribute].name, clip.group) for clip in clips if attribute in clip.labels)

    assert labelled("instrument") == {("guitar", "artist 0"): 2, ("violin", "artist 1"): 1}
    assert labelled("loudness") == {("loud", "artist 0"): 1, ("quiet", "artist 1"): 1}
    assert labelled("chorus") == {("chorus", "artist 2"): 1, ("no chorus", "artist 0"): 2, ("no chorus", "artist 1"): 2}
    two = magnatagatune(tmp_path, 2, 0, skipped.append).clips
    assert sorted(clip.labels["instrument"].name for clip in two if "instrument" in clip.labels) == ["guitar", "violin"]


def test_an_onnx_model_of_fixed_length_hears_every_window_and_one_of_mel_bands_is_refused(tmp_path):
    clip = np.float32([[0.0] * 1000 + [0.5] * 1000] * 2)
    (row,) = load_embedder(f"onnx:{meter(tmp_path / 'a.onnx', '1, 1000')}").embed_audio([clip], 16000)
    assert row == pytest.approx([0.25], abs=0.01)
    with pytest.raises(InputError, match="not one mono waveform"):
        load_embedder(f"onnx:{meter(tmp_path / 'b.onnx', '96, 64')}")
    for name, cause in ((f"onnx:{tmp_path / 'none.onnx'}", "Cannot load"), ("vggish", "There is no embedder")):
        with pytest.raises(InputError, match=cause):
            load_embedder(name)


def test_ours_puts_a_sound_nearer_its_own_words():
    times_s = np.arange(32000) / 16000
    sub = np.float32([0.5 * np.sin(2 * np.pi * 55 * times_s)] * 2)
    ours = load_embedder("ours")
    bass, bell = ours.embed_text(["pure sine sub bass", "bright glockenspiel"]) @ ours.embed_audio([sub], 16000)[0]
    assert bass > bell + 0.2


def test_musiccoca_is_given_one_clip_at_a_time_with_channels_last(monkeypatch):
    monkeypatch.setitem(sys.modules, "magenta_rt.audio", None)
    with pytest.raises(InputError, match=r"\[musiccoca\]"):
        load_embedder("musiccoca")
    model = SimpleNamespace(embed_batch_audio=lambda batch: np.array([[len(batch), *batch[0]]]))
    waveform = SimpleNamespace(Waveform=lambda samples, rate: (*samples.shape, rate))
    monkeypatch.setitem(sys.modules, "magenta_rt.audio", waveform)
    monkeypatch.setitem(sys.modules, "magenta_rt.musiccoca", SimpleNamespace(MusicCoCa=lambda folder, lazy: model))
    rows = load_embedder("musiccoca").embed_audio([np.zeros((2, 5)), np.zeros((2, 7))], 8000)
    assert rows.tolist() == [[1, 5, 2, 8000], [1, 7, 2, 8000]]


def test_clap_gives_both_sides_in_one_space(tmp_path):
    from timbrify.full.clap import tiny_clap

    tiny_clap().save(tmp_path)
    clap = load_embedder(f"clap:{tmp_path}")
    text, audio = (
        clap.embed_text(["flute", "bass"]),
        clap.embed_audio([np.stack([tone(hz=hz)] * 2) for hz in (60, 3000)], 16000),
    )
    assert text.shape == audio.shape and not np.allclose(*audio) and not np.allclose(*text)
    assert np.linalg.norm(audio, axis=1) == pytest.approx(1, abs=1e-4)
