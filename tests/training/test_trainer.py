from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from timbrify.diffusion import flow
from timbrify.errors import InputError
from timbrify_training.recipe import FlowLoss, Recipe
from timbrify_training.trainer import Objective, Settings, average_snapshots, train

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
