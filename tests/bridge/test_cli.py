"""The command, end to end. Tests that give words or an example use the shipped weights."""

import subprocess
import sys
from pathlib import Path

import mido
import numpy as np
import pytest
import soundfile
import torch

import timbrify
from timbrify.midi import read_midi
from timbrify_bridge.demo import BAND, demo_score

PRESET = ("--preset", "pluck.timbre")
QUICK = ("--sample-rate", 16000)


def audio(path):
    return soundfile.read(path)[0]


def notes_by_track(path):
    return {track.name.lower(): track.notes[["start_s", "key"]].tolist() for track in read_midi(path).tracks}


def modules_loaded_by(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from timbrify_bridge import cli; cli.main()"
    )
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    ).stdout.split()


def test_help_loads_nothing_heavy():
    assert not {"numpy", "torch", "rich"} & set(modules_loaded_by("render", "--help"))


def test_a_preset_plays_without_torch(studio):
    assert "torch" not in modules_loaded_by("render", "clip.mid", "-o", "a.wav", *PRESET)
    info = soundfile.info("a.wav")
    assert (info.samplerate, info.channels, info.subtype) == (48000, 2, "PCM_24")


def test_a_loop_of_a_clip_is_whole_bars_and_an_assumed_tempo_is_said(studio, command):
    status, said = command("render", "clip.mid", "-o", "a.flac", *PRESET, "--loop")
    assert status == 0 and "120 bpm was assumed" in said and len(audio("a.flac")) == 96000
    status, said = command("render", "clip.mid", "-o", "a.flac", *PRESET, "--loop", "--bpm", 96)
    assert "assumed" not in said and len(audio("a.flac")) == 120000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("render", "gone.mid", "-o", "a.wav"), "gone.mid: No such file"),
        (("render", "tone.wav", "-o", "a.wav"), "WAV audio"),
        (("render", "rests.mid", "-o", "a.wav"), "no notes"),
        (("render", "clip.mid", "-o", "a.wav", "--timbre", ""), "empty"),
        (("render", "clip.mid", "-o", "a.wav", "--like", "silent.wav"), "silent"),
        (("render", "clip.mid", "-o", "a.wav", "--preset", "clip.mid"), "not a timbrify preset"),
        (("render", "clip.mid", "-o", "a.wav", "--model", "nowhere"), "not a folder of timbrify weights"),
        (("render", "clip.mid", "-o", "a.wav", "--device", "abacus"), "abacus"),
        (("render", "clip.mid", "-o", "clip.mid/a.wav", *PRESET), "Cannot write"),
        (("render", "clip.mid", "-o", "./tone.wav", "--like", "link.wav"), "is an input"),
        (("render", "clip.mid", "-o", "a.wav", "--like", "01 track.wav", "--stems", "."), "is an input"),
        (("loop", "house", "-o", "clip.wav"), "written over clip.mid"),
        (("loop", "house", "-o", "clip.wav", "--accompany", "clip.mid"), "is an input"),
        (("loop", "-o", "a.wav", "--take", "clip.mid"), "take"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(studio, command, arguments, cause):
    for name, level in (("tone.wav", 0.3), ("01 track.wav", 0.3), ("silent.wav", 0)):
        soundfile.write(name, level * np.sin(np.arange(16000) * 0.1), 16000)
    Path("link.wav").symlink_to("tone.wav")
    mido.MidiFile(tracks=[mido.MidiTrack()]).save("rests.mid")
    before = {path: path.read_bytes() for path in studio.iterdir()}
    status, said = command(*arguments)
    assert status == 1 and said.startswith("timbrify: ") and cause in said and "\n" not in said
    assert {path: path.read_bytes() for path in studio.iterdir()} == before


def test_a_cancelled_render_leaves_nothing(studio):
    def cancel(stage, share):
        if stage == "Rendering":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        timbrify.render("clip.mid", "a.wav", preset="pluck.timbre", progress=cancel)
    assert sorted(path.name for path in studio.iterdir()) == ["clip.mid", "pluck.timbre"]


def test_an_edited_example_is_heard_afresh(studio):
    for name, shape in (("sine.wav", np.sin), ("square.wav", lambda phase: np.sign(np.sin(phase)))):
        soundfile.write("example.wav", 0.3 * shape(np.arange(32000) * 0.0864), 16000)
        timbrify.render("clip.mid", name, like="example.wav", sample_rate=16000)
    assert np.diff(audio("square.wav")[:4000, 0]).std() > 1.5 * np.diff(audio("sine.wav")[:4000, 0]).std()


def test_every_interface_gives_the_same_audio_on_any_number_of_threads(studio, command):
    Path("jobs.csv").write_text("midi,timbre,prompt,bars,seed,out\nclip.mid,marimba,,,4,a\n,,techno,1,4,b\n")
    assert command("batch", "jobs.csv", "-o", "out", "--workers", 1, *QUICK)[0] == 0
    assert (
        command("render", "clip.mid", "--timbre", "marimba", "-o", "a.wav", "--seed", 3, "--takes", 2, *QUICK)[0] == 0
    )
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        timbrify.render("clip.mid", "a.wav", timbre="marimba", seed=4, sample_rate=16000)
        timbrify.loop("techno", "b.wav", bars=1, seed=4, sample_rate=16000)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    first, second, by_api, by_batch = (Path(name).read_bytes() for name in ("a-1.wav", "a-2.wav", "a.wav", "out/a.wav"))
    assert first != second == by_api == by_batch
    assert Path("b.wav").read_bytes() == Path("out/b.wav").read_bytes()


def test_an_exported_preset_plays_as_its_words_did(studio, command):
    assert command("export", "--timbre", "woodblock", "--name", "block", "-o", "sounds", "--sample-rate", 8000)[0] == 0
    command("render", "clip.mid", "--timbre", "woodblock", "-o", "a.wav", *QUICK)
    command("render", "clip.mid", "--preset", "sounds/block.timbre", "-o", "b.wav", *QUICK)
    assert Path("sounds/block.sfz").exists() and np.array_equal(audio("a.wav"), audio("b.wav"))


def test_going_on_from_a_take(studio, command):
    assert command("loop", "deep house", "-o", "a.wav", "--bpm", 120, "--bars", 2, "--key", "A minor", *QUICK)[0] == 0
    command("loop", "--take", "a.take", "-o", "same.wav", *QUICK)
    assert len(audio("a.wav")) == 64000 and np.array_equal(audio("a.wav"), audio("same.wav"))

    said = command("loop", "--take", "a.take", "-o", "moved.wav", "--bpm", 60, "--key", "B minor", *QUICK)[1]
    before, moved = notes_by_track("a.mid"), notes_by_track("moved.mid")
    assert "B minor" in said and len(audio("moved.wav")) == 128000
    assert [key + 2 for _, key in before["bass"]] == [key for _, key in moved["bass"]]

    command("loop", "--take", "a.take", "-o", "rolled.wav", "--reroll", "bass", *QUICK)
    rolled = notes_by_track("rolled.mid")
    assert [part for part in before if rolled[part] != before[part]] == ["bass"]

    command("loop", "--take", "a.take", "-o", "varied.wav", "--vary", 0.9, *QUICK)
    assert notes_by_track("varied.mid") != before and len(audio("varied.wav")) == 64000


def test_accompaniment_keeps_the_users_notes(studio, command):
    arguments = ("--accompany", "clip.mid", "--accompany-as", "bass", "--bpm", 100, "--stems", "stems", *QUICK)
    assert command("loop", "deep house", "-o", "a.wav", *arguments)[0] == 0
    assert notes_by_track("a.mid")["bass"] == [(0, 57)]
    np.testing.assert_allclose(sum(map(audio, Path("stems").iterdir())), audio("a.wav"), atol=1e-5)


def test_the_demo_clip_is_eight_bars_and_a_last_chord():
    for track in demo_score().tracks:
        assert 7 <= track.notes["start_s"].max() * 84 / 240 < 8 and track.notes["velocity"].max() < 128
    assert [track.name for track in demo_score().tracks] == list(BAND)


def test_exporting_a_preset_into_its_own_folder_leaves_it_alone(studio, command, pluck_preset):
    assert "is an input" in command("export", *PRESET, "-o", ".", "--name", "pluck", "--glide", 50)[1]
    assert command("export", *PRESET, "-o", ".", "--glide", 50, "--sample-rate", 8000)[0] == 0
    assert Path("pluck.sfz").exists() and Path("pluck.timbre").read_bytes() == pluck_preset
