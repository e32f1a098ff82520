import pytest
import torch

from timbrify_training.recipe import FlowLoss, Recipe, min_snr_weight


def seeded():
    return torch.Generator().manual_seed(0)


def test_min_snr_follows_the_papers_formula():
    t = torch.linspace(0.01, 0.99, 50)
    snr = ((1 - t) / t) ** 2
    torch.testing.assert_close(min_snr_weight(t, 5), snr.clamp(max=5) / snr)
    assert min_snr_weight(torch.tensor([0.0, 1.0]), 5).tolist() == [0, 1]


def test_the_clamp_scales_a_weighted_outlier_down_without_silencing_it():
    errors = torch.tensor([1.0, 80.0, 80.0], requires_grad=True)
    t = torch.tensor([0.5, 0.5, 0.1])
    loss = FlowLoss(Recipe())(errors, t)
    loss.backward()
    assert 3 * loss.item() == pytest.approx(1 + 20 + 80 * 5 / 81)
    assert (3 * errors.grad).tolist() == pytest.approx([1, 0.25, 5 / 81])
    assert FlowLoss(Recipe(min_snr_gamma=None, loss_clamp=None))(errors, t) == errors.mean()


@pytest.mark.parametrize(("adaptive", "share"), [(True, 0.9), (False, 0.345)])
def test_times_start_logit_normal_then_follow_the_loss(adaptive, share):
    loss = FlowLoss(Recipe(adaptive_times=adaptive, adaptive_after=1000, min_snr_gamma=None))
    logits = loss.draw_times(20_000, seeded()).logit()
    assert (logits.mean().item(), logits.std().item()) == pytest.approx((-0.4, 1), abs=0.03)
    t = (torch.arange(1000) + 0.5) / 1000
    loss(torch.where(t > 0.5, 9.0, 1.0), t)
    loss.settle(loss.tally)
    assert (loss.draw_times(20_000, seeded()) > 0.5).float().mean().item() == pytest.approx(share, abs=0.01)


def test_conditions_drop_and_bins_learn_only_in_training():
    loss = FlowLoss(Recipe())
    assert loss.draw_dropped(20_000, seeded()).float().mean().item() == pytest.approx(0.15, abs=0.01)
    assert not loss.eval().draw_dropped(100, seeded()).any()
    t = loss.draw_times(4, seeded())
    assert sorted(t.tolist()) == [0.125, 0.375, 0.625, 0.875]
    loss(torch.ones(4), t)
    assert not loss.tally.any()
