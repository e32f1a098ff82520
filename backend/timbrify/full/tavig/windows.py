"""A sequence of any length, sampled by a network that sees a window of it.

Every window takes each step together, and where they overlap their predictions are cross-faded. So there is only ever
one sequence, and nothing is left to join.
"""

from collections.abc import Callable

import torch
from torch import Tensor

AT_ONCE = 16


def covering(length: int, window: int) -> list[int]:
    """The starts of windows that overlap by half and cover at least `length`."""
    hop = window // 2
    return list(range(0, max(length - window, 0) + hop, hop))


def cross_faded(predict: Callable[[Tensor, slice], Tensor], x: Tensor, window: int) -> Tensor:
    """`predict` is given some windows of `x` (length, channels), and which they are. `x` ends where a window does."""
    rows = torch.tensor(covering(len(x), window), device=x.device)[:, None] + torch.arange(window, device=x.device)
    fade = torch.sin(torch.pi * (rows[0, :, None] + 0.5) / window) ** 2
    total, weight = torch.zeros_like(x), x.new_zeros(len(x), 1)
    for first in range(0, len(rows), AT_ONCE):
        batch = slice(first, first + AT_ONCE)
        for places, predicted in zip(rows[batch], predict(x[rows[batch]], batch), strict=True):
            total[places] += fade * predicted
            weight[places] += fade
    return total / weight
