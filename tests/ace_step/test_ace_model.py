import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file, save_file

from timbrify.errors import InputError
from timbrify.full.ace import codec
from timbrify.full.ace.model import MusicModel
from timbrify.full.ace.wording import Wording
from timbrify.loops.prompt import read_prompt

PROMPT = "dusty hip hop at 84 bpm in F# minor, 4/4"
THEIRS = {"prompt": "dusty hip hop", "bpm": 84, "keyscale": "F# minor", "timesignature": "4"}
INSTRUMENTAL = {"lyrics": "[Instrumental]", "vocal_language": "unknown"}


@pytest.fixture(scope="module", params=["official_folder", "diffusers_folder"])
def model(request):
    return MusicModel(request.getfixturevalue(request.param), dtype=torch.float32)


@pytest.fixture
def copy(official_folder, tmp_path):
    return shutil.copytree(official_folder, tmp_path / "copy")


@pytest.mark.parametrize("frames", [1, 51, 275])
def test_conditions_velocities_and_eight_step_latents_match_diffusers(model, pipeline, frames):
    seconds, seen = (frames - 0.5) / 25, []
    noise, (text, shortened) = model.noise(seconds, 3), model.text(read_prompt(PROMPT), seconds)
    with pipeline.transformer.register_forward_hook(lambda _, __, *call: seen.append(call), with_kwargs=True):
        options = {"latents": torch.tensor(noise)[None], "output_type": "latent", "guidance_scale": 1}
        expected = pipeline(**THEIRS, **INSTRUMENTAL, **options, audio_duration=seconds).audios[0]
    (given, (velocity, *_)), condition = seen[3], model.condition(text)
    ours = model.dit(given["hidden_states"], given["timestep"], given["context_latents"], model.dit.remember(condition))
    assert (len(noise), len(seen), shortened) == (frames, 8, False)
    assert (expected - torch.tensor(noise)).std() > 0.3
    pairs = (condition, given["encoder_hidden_states"]), (ours, velocity), (model.sample(text, noise), expected)
    assert max(np.abs(np.array(one.tolist()) - other.numpy()).max() for one, other in pairs) < 1e-4


def test_the_window_is_active_in_that_comparison(model, monkeypatch):
    noise = model.noise(2, 0)
    windowed = model.sample("a", noise)
    monkeypatch.setattr(model.dit, "config", replace(model.dit.config, window=128))
    assert np.abs(model.sample("a", noise) - windowed).max() > 1e-3


@pytest.mark.parametrize("tile", [1, 2**21])
def test_the_rearranged_decoder_matches_diffusers_in_tiles_or_whole(model, pipeline, monkeypatch, tile):
    monkeypatch.setattr(codec, "_TILE", tile)
    latent = model.noise(8.2, 0)
    expected = pipeline.vae.decode(torch.tensor(latent).T[None]).sample[0].numpy()
    assert np.abs(model.decode(latent) - expected).max() < 1e-4 * expected.std()


def test_bfloat16_stays_near(official_folder):
    exact, rough = (
        MusicModel(official_folder, dtype=dtype).clip(PROMPT, 1) for dtype in (torch.float32, torch.bfloat16)
    )
    assert 0 < (rough - exact).std() < 0.1 * exact.std()


def test_a_long_prompt_loses_its_end_and_not_its_tempo(model):
    text, shortened = model.text(read_prompt("zq " * 300 + "at 97 bpm"), 10)
    assert shortened and "zq zq" in text and "- bpm: 97\n" in text
    assert 250 < model.reader.states(text).shape[1] <= 256


def test_windows_carry_on_from_one_another(model, monkeypatch):
    noise = model.noise(3, 0)
    first = model.sample("a", noise[:30])
    monkeypatch.setattr(model, "card", replace(model.card, window_frames=30))
    whole = model.sample("a", noise)
    np.testing.assert_array_equal(whole[:30], first)
    assert (whole[30:] - noise[30:]).std(1).min() > 0.01
    assert (model.sample("a", np.r_[-noise[:15], noise[15:]])[30:45] != whole[30:45]).any()


def test_wordings():
    stated = read_prompt("funk in D dorian, 6/8, 101.6 bpm")
    assert "funk, dorian mode\n\n# Metas\n- bpm: 102\n- timesignature: 6\n- keyscale: D minor\n" in Wording().text(
        stated, 9
    )
    assert Wording(False).text(stated, 9) == "funk, 102 bpm, 6/8, D dorian"
    assert Wording(False, ("bpm",)).text(stated, 9) == "funk, 102 bpm"


def test_a_pickle_that_would_run_code_is_refused(copy, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Touches(), copy / "acestep-v15-turbo/silence_latent.pt")
    with pytest.raises(InputError, match="more than a tensor"):
        MusicModel(copy)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "lost",
    [
        "vae/config.json",
        "vae/diffusion_pytorch_model.safetensors",
        "Qwen3-Embedding-0.6B/model.safetensors",
        "Qwen3-Embedding-0.6B/tokenizer.json",
        "acestep-v15-turbo/silence_latent.pt",
        "acestep-v15-turbo/model.safetensors",
    ],
)
def test_a_file_that_is_cut_short_or_missing_is_named_as_the_folders_fault(copy, lost):
    for spoil in (lambda path: path.write_bytes(path.read_bytes()[:100]), Path.unlink):
        spoil(copy / lost)
        with pytest.raises(InputError, match="incomplete or damaged"):
            MusicModel(copy)


def test_a_model_that_is_not_quite_ace_step_is_refused(copy):
    path, config = copy / "acestep-v15-turbo/model.safetensors", copy / "acestep-v15-turbo/config.json"
    save_file(load_file(path) | {"decoder.layers.0.self_attn.q_proj.bias": torch.ones(64)}, other := copy / "new")
    other.replace(path)
    with pytest.raises(InputError, match=r"unknown weight dit\.layers\.0\.self_attn\.q_proj\.bias"):
        MusicModel(copy)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"layer_types": ["full_attention"] * 4}))
    with pytest.raises(InputError, match="not set as ACE-Step"):
        MusicModel(copy)


def test_too_little_memory_is_said_before_and_during(model, official_folder, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(InputError, match=r"needs .* GB of memory on cpu"):
        MusicModel(official_folder)
    monkeypatch.setattr(model.dit, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(InputError, match="not enough memory on cpu"):
        model.clip("a", 1)
