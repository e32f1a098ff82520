import json
import typing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from timbrify.errors import InputError
from timbrify.full.ace.layouts import open_model
from timbrify.full.ace.model import MusicModel
from timbrify.loops.dit import ConditionEncoder, DiT
from timbrify_training.full.music.cache import Encoded
from timbrify_training.full.music.cli import SizeName
from timbrify_training.full.music.clips import Clip, find_clips, split
from timbrify_training.full.music.objective import Examples, MusicObjective
from timbrify_training.full.music.run import Plan
from timbrify_training.full.music.sizes import SIZES
from timbrify_training.recipe import Recipe
from timbrify_training.trainer import Settings, train

QUICK = "--steps", 4, "--batch", 4, "--crop-seconds", 1


def write(path, seconds=0.2, rate=8000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(0).uniform(-0.5, 0.5, (round(seconds * rate), channels)), rate)


@pytest.fixture
def data(tmp_path):
    for number, seconds in enumerate((0.3, 1.0, 1.51, 2.0)):
        write(tmp_path / f"data/{number}.wav", seconds, 11_025, 1 + number % 3)
        (tmp_path / f"data/{number}.txt").write_text(f"hiss number {number} at {100 + number} bpm")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("efficiency", 434_265_024),
        ("performance", 2_183_828_544),
        ("efficiency-text-only", 305_580_864),
        ("efficiency-text-only-deep", 429_520_064),
        ("performance-text-only", 1_577_558_080),
    ],
)
def test_sizes_have_ace_steps_counts(name, size):
    config = SIZES[name].network
    with torch.device("meta"):
        weights = [*DiT(config).parameters(), *ConditionEncoder(config).parameters()]
    unused_special_token = config.encoder_shape.width * bool(config.timbre_layers)
    assert sum(weight.numel() for weight in weights) + unused_special_token == size
    assert set(typing.get_args(SizeName)) == SIZES.keys()


def test_the_defaults_are_the_papers_batches_on_any_number_of_devices():
    passes = [Plan(size).settings(54_586, count).accumulation for size in (None, "performance") for count in (1, 2, 8)]
    assert passes == [4, 2, 1, 8, 4, 1]
    assert Plan().settings(54_586, 1).snapshot_every == 1000


def test_from_a_folder_to_a_checkpoint_to_a_loop(command, data, official_folder):
    parts = "--vae", official_folder / "vae", "--text-encoder", official_folder / "Qwen3-Embedding-0.6B"
    arguments = "timbrify-train", "music", data, "-o", "run", *parts, *QUICK, "--config"
    status, said = command(*arguments, "small")
    assert status == 0 and "3 clips to train on and 1 held out" in said and list(Path().glob("run/tensorboard/events*"))
    card = open_model(Path("run")).card
    assert (card.wording.hints, card.window_frames, card.timbre_frames, card.sampling.guidance) == (("bpm",), 25, 0, 7)
    status, said = command(
        "timbrify", "loop", "hiss in C minor", "--bpm", 120, "--bars", 1, "--steps", 2, "--model", "run", "-o", "a.wav"
    )
    assert status == 0 and "named no keys" in said and soundfile.info("a.wav").frames == 96_000

    before = MusicModel(Path("run")).condition("hiss")[0]
    assert "Encoding" not in command(*arguments, "small", "--zero", "timbre")[1]
    assert (MusicModel(Path("run")).condition("hiss")[0] != before).any(1).sum() == 1
    (data / "0.txt").write_text("something else at 90 bpm")
    assert "Encoding" in command(*arguments, "small")[1]
    assert "run of another model" in command(*arguments, "efficiency")[1]


def test_fine_tuning_starts_as_the_public_weights_and_moves_away(command, data, official_folder):
    public, found = MusicModel(official_folder).clip("hiss", 1), []
    for out, rate in ("still", 1e-9), ("moved", 1e-2):
        arguments = "-o", out, "--start-from", official_folder, "--learning-rate", rate
        assert command("timbrify-train", "music", data, *arguments, *QUICK)[0] == 0
        found.append((MusicModel(Path(out)).clip("hiss", 1) - public).std() / public.std())
    assert found[0] < 1e-3 and found[1] > 20 * found[0]
    assert open_model(Path("moved")).card == open_model(official_folder).card
    assert "already holds a model" in command("timbrify-train", "music", data, "-o", official_folder)[1]


def test_it_learns_its_captions_and_accumulation_changes_nothing(tmp_path):
    def objective():
        torch.manual_seed(0)
        config = replace(SIZES["small"].network, latent_size=4, context_size=8, text_width=6)
        clips = [Encoded(2 * torch.randn(4).expand(5 + n, 4), torch.randn(1 + n, 6)) for n in range(4)]
        constants = torch.randn(1, 2, 6), torch.zeros(1, 1, 4), torch.randn(1, 1, 4)
        examples = Examples(clips, clips, crop_frames=4, batch=8, at_once=64)
        return MusicObjective(DiT(config), ConditionEncoder(config), Recipe(adaptive_after=16), examples, *constants)

    figures = train(objective(), tmp_path / "long", Settings(100, 5e-3, warmup_steps=5))
    assert figures["error"] < 0.5 * figures["error_with_other_captions"]
    for passes in 1, 4:
        train(objective(), tmp_path / str(passes), Settings(5, accumulation=passes, gradient_checkpointing=passes > 1))
    whole, divided = (load_file(tmp_path / f"{passes}/snapshots/0000005.safetensors") for passes in (1, 4))
    torch.testing.assert_close(divided, whole, rtol=1e-5, atol=1e-6)


def test_captions_come_from_files_tables_or_names(tmp_path):
    for name in ("a.wav", "b.FLAC", "c.wav", "more/d e.ogg", "more/f.wav", "Dark_Trap_140bpm.wav", "._a.wav"):
        write(tmp_path / name)
    (tmp_path / "a.txt").write_text("café\r\njazz\r\n", "utf-16")
    (tmp_path / "b.txt").write_text("la la la, the lyrics")
    (tmp_path / "b.caption.txt").write_text("a ballad", "utf-8-sig")
    (tmp_path / "c.json").write_text(json.dumps({"caption": "funk", "bpm": 92, "keyscale": "Am", "timesignature": 3}))
    (tmp_path / "metadata.csv").write_text('File_Name;Caption\nmore\\d e.ogg;"über; fast"\n', "cp1252")
    (tmp_path / "more/metadata.jsonl").write_text('{"file_name": "f.wav", "text": "prog in 7/8"}\n')
    clips, unnamed = find_clips(tmp_path)
    captions = [
        "Dark Trap 140bpm",
        "café jazz",
        "a ballad",
        "funk, 92 bpm, key of Am, 3/4",
        "über; fast",
        "prog in 7/8",
    ]
    assert ([clip.caption for clip in clips], unnamed) == (captions, 1)
    assert tuple(vars(clips[3].stated).values()) == ("funk", 92, 9, "minor", (3, 4), None)
    assert (clips[0].stated.bpm, clips[5].stated.words) == (140, "prog in 7/8")
    (tmp_path / "more/f.wav").unlink()
    with pytest.raises(InputError, match=r"names f\.wav, which is not there"):
        find_clips(tmp_path)


def test_mtg_jamendos_layout(tmp_path):
    for name, seconds in ("14/214.mp3", 33), ("15/215.low.mp3", 1), ("16/216.mp3", 1):
        write(tmp_path / "raw_30s/audio" / name, seconds)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/autotagging.tsv").write_text("raw_30s_cleantags_50artists.tsv")
    (tmp_path / "data/raw_30s_cleantags_50artists.tsv").write_text(
        "TRACK_ID\tARTIST_ID\tALBUM_ID\tPATH\tDURATION\tTAGS\r\n"
        "track_0000214\tartist_000014\talbum_000031\t14/214.mp3\t33.0\tgenre---rock\tinstrument---guitar\t"
        "mood/theme---atmospheric\r\n"
        "track_0000215\tartist_000014\talbum_000031\t15/215.mp3\t151.4\tgenre---pop\tgenre---folk\tgenre---jazz\r\n"
        "track_0000217\tartist_000014\talbum_000031\t17/217.mp3\t127.9\tgenre---metal\r\n"
    )
    clips, _ = find_clips(tmp_path)
    assert [clip.caption for clip in clips] == ["an atmospheric rock track with guitar", "a pop, folk and jazz track"]
    assert clips[0].audio(4000, 1).shape == (2, 120_000)


def test_a_damaged_file_is_named_and_two_percent_is_held_out(tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"bad\.wav is damaged"):
        Clip(tmp_path / "bad.wav", "bad.wav", "a").audio(8000, 1)
    training, held_out = split([Clip(Path(), f"{number}.wav", "a") for number in range(500)])
    assert len(held_out) == 10 and sorted(training + held_out) == list(range(500))
