import json
import math

import pytest
import torch
from safetensors.torch import save_file

from timbrify.diffusion import flow
from timbrify.diffusion.checkpoint import load_checkpoint, save_checkpoint
from timbrify.diffusion.layers import Block, Shape, TimeEmbedder
from timbrify.diffusion.sampler import guided, sample, schedule
from timbrify.errors import InputError


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_the_path_runs_from_data_to_noise_and_a_clean_latent_gives_its_velocity():
    clean, noise, t = randn(3, 4, 5), randn(3, 4, 5, seed=1), torch.tensor([0.0, 0.3, 1.0])
    noisy = flow.interpolate(clean, noise, t)
    assert torch.equal(noisy[0], clean[0]) and torch.equal(noisy[2], noise[2])
    velocity = flow.velocity_from_clean(noisy, clean, t)
    torch.testing.assert_close(velocity[1:], flow.velocity_target(clean, noise)[1:])
    assert velocity.isfinite().all()


def test_the_shifted_schedule_is_ace_steps():
    assert schedule(8, shift=3) == pytest.approx([1, 0.9545, 0.9, 0.8333, 0.75, 0.6429, 0.5, 0.3, 0], abs=1e-4)
    with pytest.raises(InputError, match="steps"):
        schedule(0)


def test_euler_converges_at_first_order_on_a_known_integral():
    errors = [abs(sample(lambda x, t: x, torch.ones(1), schedule(n)).item() - 1 / math.e) for n in (50, 100)]
    assert errors[0] / errors[1] == pytest.approx(2, rel=0.02)


def test_guidance_acts_only_inside_its_interval():
    calls = []

    def unconditional(x, t):
        calls.append(t)
        return x + 1

    field = guided(lambda x, t: x + 2, unconditional, 3, (0.1, 0.9))
    assert [field(torch.zeros(1), t).item() for t in (1, 0.9, 0.5, 0.05)] == [2, 4, 4, 2]
    assert calls == [0.9, 0.5]


def test_inpainting_holds_kept_values_on_their_path():
    source, noise, keep = randn(1, 6), randn(1, 6, seed=1), torch.arange(6) < 3

    def towards_five(x, t):
        torch.testing.assert_close(x[:, :3], flow.interpolate(source, noise, t)[:, :3])
        return flow.velocity_from_clean(x, torch.full_like(x, 5), t)

    result = sample(towards_five, noise, schedule(4, start=0.7), source=source, keep=keep)
    torch.testing.assert_close(result, torch.where(keep, source, 5))


def test_a_new_block_is_the_identity_but_its_gates_learn():
    block, embedder, x = Block(Shape(16, 32, 4, 2, 4)), TimeEmbedder(16), randn(2, 5, 16)
    y = block(x, embedder(torch.tensor([0.2, 0.8]), randn(2, 16))[1])
    assert torch.equal(y, x)
    y.square().sum().backward()
    assert block.scale_shift_table.grad[0].any(dim=1).tolist() == [False, False, True] * 2


def test_a_checkpoint_round_trips_in_half_precision(tmp_path):
    weights = {"floats": randn(3, 4).T, "integers": torch.arange(3, dtype=torch.int8)}
    save_checkpoint(tmp_path / "m", "loop", {"sizes": [1, 2]}, weights)
    config, loaded = load_checkpoint(tmp_path / "m", "loop")
    assert config == {"sizes": [1, 2]}
    torch.testing.assert_close(loaded, {**weights, "floats": weights["floats"].half().float()}, rtol=0, atol=0)
    with pytest.raises(ValueError, match="not finite"):
        save_checkpoint(tmp_path / "m", "loop", {}, {"huge": torch.tensor([1e6])})
    assert load_checkpoint(tmp_path / "m", "loop")[0] == config


def test_a_wrong_file_is_named_as_such(tmp_path):
    save_checkpoint(tmp_path / "text", "text", {}, {"w": torch.ones(99)})
    (tmp_path / "cut").write_bytes((tmp_path / "text").read_bytes()[:-9])
    save_file({"w": torch.ones(1)}, tmp_path / "foreign")
    header = json.dumps({"version": 99, "kind": "loop", "config": {}})
    save_file({"w": torch.ones(1)}, tmp_path / "newer", {"timbrify": header})
    causes = {"absent": "no loop model", "text": "holds the text", "cut": "damaged", "foreign": "not a", "newer": "99"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load_checkpoint(tmp_path / name, "loop")
