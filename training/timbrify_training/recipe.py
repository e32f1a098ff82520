"""The text-to-music paper's flow-matching loss, each part a switch."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

BINS = 100
BIN_DECAY = 0.99


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's. It gives no figure for the temperature or the length of the start."""

    min_snr_gamma: float | None = 5.0
    adaptive_times: bool = True
    adaptive_after: int = 5000
    """Samples to draw from the logit-normal before the bins take over."""
    temperature: float = 1.0
    logit_mean: float = -0.4
    logit_std: float = 1.0
    loss_clamp: float | None = 20.0
    condition_dropout: float = 0.15


class FlowLoss(nn.Module):
    """Draws times and reduces errors. Make it a submodule of the objective, so that its bins resume with the run."""

    bin_losses: Tensor
    bin_weights: Tensor
    seen: Tensor
    tally: Tensor
    """Each bin's count and summed loss since the last `settle`, shape (2, BINS)."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.register_buffer("bin_losses", torch.zeros(BINS))
        self.register_buffer("bin_weights", torch.zeros(BINS))
        self.register_buffer("seen", torch.zeros((), dtype=torch.int64))
        self.register_buffer("tally", torch.zeros(2, BINS), persistent=False)

    def draw_times(self, count: int, generator: torch.Generator) -> Tensor:
        """(count,) in (0, 1]. In eval mode they are evenly spaced, so that validation compares any two recipes."""
        recipe = self.recipe
        if not self.training:
            t = (torch.randperm(count, generator=generator) + 0.5) / count
        elif recipe.adaptive_times and self.seen >= recipe.adaptive_after:
            bins = torch.multinomial(self.bin_probabilities().cpu(), count, replacement=True, generator=generator)
            t = (bins + 1 - torch.rand(count, generator=generator)) / BINS
        else:
            t = torch.sigmoid(recipe.logit_mean + recipe.logit_std * torch.randn(count, generator=generator))
        return t.to(self.seen.device)

    def draw_dropped(self, count: int, generator: torch.Generator) -> Tensor:
        """(count,), true for the samples that get the null condition. None do in eval mode."""
        share = self.recipe.condition_dropout if self.training else 0.0
        return (torch.rand(count, generator=generator) < share).to(self.seen.device)

    def forward(self, errors: Tensor, t: Tensor) -> Tensor:
        """Each sample's mean squared velocity error (batch,) -> the loss."""
        recipe = self.recipe
        if recipe.min_snr_gamma is not None:
            errors = errors * min_snr_weight(t, recipe.min_snr_gamma)
        if recipe.loss_clamp is not None:
            # Unlike `clamp`, whose gradient is zero past the limit, this still learns from an outlier.
            errors = errors * (recipe.loss_clamp / errors.detach().clamp(min=recipe.loss_clamp))
        if self.training:
            bins = (t * BINS).long().clamp(max=BINS - 1)
            self.tally.index_add_(1, bins, torch.stack([torch.ones_like(errors), errors.detach()]).float())
        return errors.mean()

    def bin_probabilities(self) -> Tensor:
        """Proportional to each bin's recent loss, as weighted and clamped. A bin not yet drawn counts as average."""
        losses = self.bin_losses / self.bin_weights
        losses = torch.where(self.bin_weights > 0, losses, losses.nanmean()).nan_to_num(1.0)
        return torch.softmax(losses.clamp(min=1e-12).log() / self.recipe.temperature, dim=0)

    def settle(self, tally: Tensor) -> None:
        """The trainer ends each step with every process's tally, so that all passes of a step see the same bins."""
        counts, sums = tally
        means = sums / counts.clamp(min=1)
        rates = (1 - BIN_DECAY) * (counts > 0).float()
        self.bin_losses.lerp_(means, rates)
        self.bin_weights.lerp_(torch.ones_like(rates), rates)
        self.seen += counts.sum().long()
        self.tally.zero_()


def min_snr_weight(t: Tensor, gamma: float) -> Tensor:
    """min(SNR, gamma) / SNR, where SNR = ((1 - t) / t)^2."""
    return (gamma * (t / (1 - t)) ** 2).clamp(max=1)
