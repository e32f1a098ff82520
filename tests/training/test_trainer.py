import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from timbrify.diffusion import flow
from timbrify.diffusion.layers import Block, Shape
from timbrify.errors import InputError
from timbrify_training.recipe import FlowLoss, Recipe
from timbrify_training.trainer import Objective, Settings, Share, average_snapshots, train

SETTINGS = Settings(steps=20, learning_rate=0.03, warmup_steps=3, snapshot_every=5, checkpoint_every_s=0)


class TowardsOnes(Objective):
    def __init__(self, crash_at=None, width=16):
        super().__init__()
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Linear(3, width), nn.Dropout(0.1), nn.SiLU(), nn.Linear(width, 2))
        self.flow_loss = FlowLoss(Recipe(adaptive_after=100))
        self.crash_at = crash_at

    def forward(self, step, generator):
        if step == self.crash_at:
            raise KeyboardInterrupt
        clean, noise = torch.ones(32, 2), torch.randn(32, 2, generator=generator)
        t = self.flow_loss.draw_times(32, generator)
        velocity = self.network(torch.cat([flow.interpolate(clean, noise, t), t[:, None]], dim=1))
        return {"loss": self.flow_loss((velocity - flow.velocity_target(clean, noise)).square().mean(1), t)}

    def validate(self, generator):
        return {"loss": self(-1, generator)["loss"].item()}


class Alternating(Objective):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList([torch.ones(()), torch.ones(())])
        self.history = []

    def forward(self, step, generator):
        self.history.append([weight.item() for weight in self.weights])
        return {"loss": self.weights[step % 2].square()}


class Shared(Objective):
    """Draws one batch of 12 for the step, and computes its share."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.block, self.flow_loss = Block(Shape(8, 8, 2, 1, 4)), FlowLoss(Recipe(adaptive_after=24))
        self.data, self.calls = torch.randn(20, 5, 8), []
        self.block.mlp.register_forward_pre_hook(lambda _, inputs: self.calls.append(len(inputs[0])))

    def forward(self, step, generator):
        share = self.share
        clean = self.data[share.of(share.rows(12, len(self.data)))]
        t = share.of(self.flow_loss.draw_times(12, share.generator()))
        return {"loss": self.flow_loss(self.block(clean, flow.per_sample(t, clean)).square().mean((1, 2)), t)}


def test_accumulation_and_checkpointing_leave_the_update_as_it_is(tmp_path):
    whole, divided, settings = Shared(), Shared(), replace(SETTINGS, steps=6)
    train(whole, tmp_path / "whole", settings)
    train(divided, tmp_path / "divided", replace(settings, accumulation=3, gradient_checkpointing=True))
    torch.testing.assert_close(divided.state_dict(), whole.state_dict(), rtol=0, atol=1e-5)
    assert (whole.calls, divided.calls) == ([12] * 6, [4] * 6 * 3 * 2)
    with pytest.raises(InputError, match="does not divide into 5"):
        train(Shared(), tmp_path / "odd", replace(settings, accumulation=5))


def test_two_processes_equal_one_and_resume_exactly_after_a_kill(tmp_path):
    """They are given the variables that torchrun gives, and run this file."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    ranks = [os.environ | place | {"RANK": rank, "LOCAL_RANK": rank, "OMP_NUM_THREADS": "1"} for rank in "01"]
    for process in [subprocess.Popen([sys.executable, __file__, tmp_path], env=env) for env in ranks]:
        assert process.wait(300) != 0
    train(alone := Shared(), tmp_path / "alone", SETTINGS)
    together = load_file(tmp_path / "together/snapshots/0000020.safetensors")
    torch.testing.assert_close(together, alone.state_dict(), rtol=0, atol=1e-5)
    assert (tmp_path / "together/log.txt").read_text().count("train") == 1

    assert torch.load(tmp_path / "killed/state.pt")["step"] == 11
    train(resumed := Shared(), tmp_path / "killed", replace(SETTINGS, accumulation=2))
    torch.testing.assert_close(resumed.state_dict(), together, rtol=0, atol=0)


@pytest.mark.parametrize(("batch", "total"), [(4, 10), (10, 4), (5, 5)])
def test_every_epoch_takes_each_row_once(batch, total):
    epochs = torch.cat([Share(step=step).rows(batch, total) for step in range(total)]).view(batch, total)
    assert epochs.sort().values.tolist() == [list(range(total))] * batch
    assert len(epochs.unique(dim=0)) > 1


def test_training_lowers_the_validation_loss_and_logs_it(tmp_path):
    before = TowardsOnes().eval().validate(torch.Generator().manual_seed(0))["loss"]
    after = train(TowardsOnes(), tmp_path, replace(SETTINGS, steps=60, checkpoint_every_s=60))["loss"]
    assert after < before / 2
    assert f"validation  loss {after:.4g}" in (tmp_path / "log.txt").read_text()
    assert list(tmp_path.glob("tensorboard/events*"))


def test_an_interrupted_run_resumes_exactly(tmp_path):
    whole, resumed = TowardsOnes(), TowardsOnes()
    train(whole, tmp_path / "whole", SETTINGS)
    with pytest.raises(KeyboardInterrupt):
        train(TowardsOnes(crash_at=11), tmp_path / "cut", SETTINGS)
    resumed.crash_at = 10
    train(resumed, tmp_path / "cut", SETTINGS)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_finished_run_goes_on_when_given_more_steps(tmp_path):
    train(Alternating(), tmp_path, replace(SETTINGS, steps=4))
    longer = Alternating()
    train(longer, tmp_path, replace(SETTINGS, steps=6))
    assert len(longer.history) == 2
    assert max(longer.history[0]) < 1


def test_parameters_without_a_gradient_do_not_move(tmp_path):
    objective = Alternating()
    train(objective, tmp_path, replace(SETTINGS, steps=7))
    assert (torch.tensor(objective.history).diff(dim=0) != 0).tolist() == [[True, False], [False, True]] * 3


def test_a_new_run_starts_from_given_weights(tmp_path):
    objective = Alternating()
    train(objective, tmp_path, replace(SETTINGS, steps=1), start_from={"weights.1": torch.tensor(5.0)})
    assert objective.history == [[1, 5]]


def test_weights_of_another_model_are_refused(tmp_path):
    with pytest.raises(InputError, match="unknown weights"):
        train(Alternating(), tmp_path, SETTINGS, start_from={"other": torch.ones(1)})
    train(TowardsOnes(), tmp_path, replace(SETTINGS, steps=1))
    with pytest.raises(InputError, match="do not fit"):
        train(TowardsOnes(width=8), tmp_path, SETTINGS)


def test_averaging_takes_only_the_window(tmp_path):
    train(TowardsOnes(), tmp_path, SETTINGS)
    biases = [load_file(tmp_path / f"snapshots/{step:07}.safetensors")["network.0.bias"] for step in (10, 15, 20)]
    torch.testing.assert_close(average_snapshots(tmp_path, 0.5)["network.0.bias"], sum(biases) / 3)
    torch.testing.assert_close(average_snapshots(tmp_path, 0)["network.0.bias"], biases[-1])


def test_the_learning_rate_warms_up_then_follows_a_cosine():
    settings = Settings(steps=110, learning_rate=1, warmup_steps=10)
    assert [settings.learning_rate_at(step) for step in (0, 9, 60, 110)] == pytest.approx([0.1, 1, 0.5, 0])
    assert replace(settings, cosine=False).learning_rate_at(100) == 1


if __name__ == "__main__":
    train(Shared(), Path(sys.argv[1], "together"), SETTINGS)
    doomed = Shared()
    doomed.register_forward_pre_hook(lambda _, inputs: os.kill(os.getpid(), 9) if inputs[0] == 11 else None)
    train(doomed, Path(sys.argv[1], "killed"), SETTINGS)
