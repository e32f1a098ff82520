"""TaVIG's structure encoder: convolutions over a note's piano roll."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.codec.layout import HOLD_S, triangles

ROLL_COLUMNS = 8
ROLL_S = 4.0
TOKENS = 2
_PITCH_STEP = 6


def piano_rolls(keys: Tensor, velocities: Tensor, drums: Tensor, length_s: float = HOLD_S) -> Tensor:
    """Rolls (batch, 2, 128, ROLL_COLUMNS) of one note each, from time zero. The second plane is the drum channel."""
    rolls = torch.zeros(len(keys), 2, 128, ROLL_COLUMNS, device=keys.device)
    held = round(length_s / ROLL_S * ROLL_COLUMNS)
    rolls[torch.arange(len(keys)), drums.long(), keys, :held] = velocities[:, None] / 127
    return rolls


class ConvBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.BatchNorm1d(channels), nn.SiLU(), nn.Conv1d(channels, channels, 3, padding=1), nn.Dropout(0.05)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class StructureEncoder(nn.Module):
    """Piano rolls to (batch, TOKENS, width). Neighbouring pitches share weights, so that they sound alike."""

    ramps: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        ramps = torch.from_numpy(triangles(np.arange(18.0, 115, _PITCH_STEP), np.arange(128.0))).cumsum(0) - 0.5
        self.register_buffer("ramps", ramps, persistent=False)
        self.rows = nn.Conv1d(len(ramps) + 128 + 2, channels, 1)
        self.blocks = nn.Sequential(ConvBlock(channels), ConvBlock(channels))
        self.out = nn.Conv1d(channels, width, ROLL_COLUMNS // TOKENS, stride=ROLL_COLUMNS // TOKENS)

    def forward(self, rolls: Tensor) -> Tensor:
        pitched, drums = (rolls > 0).float().unbind(1)
        rows = torch.cat([self.ramps @ pitched, 4 * drums, 4 * rolls.sum(2) - 3 * (rolls.sum(2) > 0)], 1)
        tokens = self.out(self.blocks(self.rows(rows))).transpose(1, 2)
        # Unbounded tokens could defeat the predictor just by growing.
        return F.rms_norm(tokens, tokens.shape[2:])
