"""The straight path from data (t = 0) to noise (t = 1). Latents are (batch, ...); `t` is a float or (batch,)."""

import torch
from torch import Tensor

MIN_T = 1e-3


def interpolate(clean: Tensor, noise: Tensor, t: Tensor | float) -> Tensor:
    """x_t = (1 - t) clean + t noise."""
    return torch.lerp(clean, noise, per_sample(t, clean))


def velocity_target(clean: Tensor, noise: Tensor) -> Tensor:
    """dx/dt = noise - clean, the same all along the path."""
    return noise - clean


def velocity_from_clean(noisy: Tensor, clean: Tensor, t: Tensor | float) -> Tensor:
    """(x_t - clean) / t, for a network that predicts the clean latent. Finite at t = 0."""
    return (noisy - clean) / per_sample(t, noisy).clamp(min=MIN_T)


def per_sample(values: Tensor | float, like: Tensor) -> Tensor:
    """One value for each sample, or one for all, shaped (batch, 1, ...) to broadcast against `like`."""
    return torch.as_tensor(values, dtype=like.dtype, device=like.device).reshape(-1, *[1] * (like.ndim - 1))
