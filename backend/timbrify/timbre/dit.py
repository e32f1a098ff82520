"""The instrument DiT. The timbre is its global AdaLN-Zero condition, and the structure's tokens are prepended.

It predicts the clean latent as a correction plus a gated mix of the example's own latent, moved to the new key in two
ways. The noisy frames reach the result only through the network, which keeps them from fluttering.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timbrify.codec.layout import COLUMNS, FRAME_SIZE, FRAMES
from timbrify.diffusion.layers import Block, FinalNorm, Shape, TimeEmbedder
from timbrify.timbre import structure
from timbrify.timbre.latents import STATIC_SIZE, Examples, frames_of, transposed
from timbrify.timbre.space import TIMBRE_WIDTH


@dataclass(frozen=True)
class Config:
    width: int = 208
    mlp_width: int = 512
    layers: int = 5
    heads: int = 4
    patch: int = 4
    structure_channels: int = 64


class Context(NamedTuple):
    """All that stays the same from step to step."""

    condition: Tensor
    tokens: Tensor
    example_frames: Tensor
    example_statics: Tensor


class InstrumentDiT(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.patch, width = config, config.patch, config.width
        self.timbre_encoder = nn.Sequential(nn.Linear(TIMBRE_WIDTH, 2 * width), nn.SiLU(), nn.Linear(2 * width, width))
        self.structure_encoder = structure.StructureEncoder(config.structure_channels, width)
        self.circumstances = nn.Sequential(nn.Linear(9, width), nn.SiLU(), nn.Linear(width, width))
        self.structure_in = nn.Linear(width, width)
        self.condition_in = nn.Linear(width, width)
        self.positions = nn.Parameter(0.3 * torch.randn(structure.TOKENS + 1 + FRAMES // config.patch, width))
        self.frames_in = nn.Linear(config.patch * COLUMNS, width)
        self.statics_in = nn.Linear(STATIC_SIZE, width)
        self.example_frames_in = nn.Linear(config.patch * (2 * COLUMNS + 1), width, bias=False)
        self.example_statics_in = nn.Linear(STATIC_SIZE, width, bias=False)
        self.time = TimeEmbedder(width)
        shape = Shape(width, config.mlp_width, config.heads, config.heads, width // config.heads)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(config.layers))
        self.final_norm = FinalNorm(width)
        self.frames_out = nn.Linear(width, (config.patch + 2) * COLUMNS)
        self.statics_out = nn.Linear(width, 3 * STATIC_SIZE)
        for layer in (self.frames_out, self.statics_out):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def encode_timbre(self, timbres: Tensor) -> Tensor:
        """Points of the timbre space, or zeros for none, to the paper's u_t."""
        encoded = self.timbre_encoder(timbres * TIMBRE_WIDTH**0.5)
        return F.rms_norm(encoded, encoded.shape[1:])

    def context(self, timbre: Tensor, notes: Tensor, keys: Tensor, velocities: Tensor, examples: Examples) -> Context:
        """From the encoded `timbre` and `notes` (u_t and u_s), and an example for each of these keys."""
        latents, octaves = examples.latents(), (keys - examples.keys) / 12
        facts = [
            *(torch.ones_like(octaves), octaves, octaves.abs(), octaves.abs().clamp(max=0.25) * 4),
            *((examples.keys - 60) / 12, (velocities - examples.velocities) / 32),
            *(examples.heard_frames / FRAMES, examples.heard_release, examples.rough),
        ]
        condition = timbre + self.circumstances(torch.stack(facts, 1) * (examples.heard_frames > 0)[:, None])
        condition = condition + self.structure_in(
            notes[:, 0]
        )  # A small model is slow to learn keys by attention alone.
        frames, statics = transposed(frames_of(latents), keys - examples.keys), latents[:, FRAME_SIZE:]
        beside = torch.cat([frames[:, 0], frames[:, 1], examples.heard[..., None]], -1)
        tokens = torch.cat(
            [notes, self.example_statics_in(statics)[:, None], self.example_frames_in(self._patches(beside))], 1
        )
        return Context(condition, tokens + self.positions + self.condition_in(condition)[:, None], frames, statics)

    def forward(self, noisy: Tensor, t: Tensor, context: Context) -> Tensor:
        """The clean latent (batch, NOTE_SIZE), from the one at time `t` (batch,)."""
        statics = noisy[:, FRAME_SIZE:]
        own = torch.cat([self.statics_in(statics)[:, None], self.frames_in(self._patches(frames_of(noisy)))], 1)
        # Near t = 1 the latent is all noise, and is better not heard.
        x = context.tokens + F.pad(own * (3 * (1 - t)).clamp(max=1.5)[:, None, None], (0, 0, structure.TOKENS, 0))
        embedding, modulation = self.time(t, context.condition)
        for block in self.blocks:
            x = block(x, modulation)
        x = self.final_norm(x[:, structure.TOKENS :], embedding / 4)

        out = self.frames_out(x[:, 1:]).unflatten(-1, (-1, COLUMNS)) / 2
        copies = context.example_frames.unflatten(2, (-1, self.patch))
        frames = out[:, :, 2:] + (0.6 + out[:, :, :1]) * copies[:, 0] + (0.35 + out[:, :, 1:2]) * copies[:, 1]
        correction, copied, kept = self.statics_out(x[:, 0]).chunk(3, 1)
        statics = correction + (0.8 + copied) * context.example_statics + kept * (1 - t)[:, None] * statics
        return torch.cat([frames.flatten(1), statics], 1)

    def _patches(self, frames: Tensor) -> Tensor:
        return frames.unflatten(1, (-1, self.patch)).flatten(2)
